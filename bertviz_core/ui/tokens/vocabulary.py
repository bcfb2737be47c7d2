"""Train a vocabulary, and watch words break up as it shrinks."""

import streamlit as st

from bertviz_core.analysis.pieces import alternating, grow_vocabulary, read_with, tokens_per_word
from bertviz_core.figures.tokens import growth_curve
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.wordpiece import train_wordpiece
from bertviz_core.ui import controls
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.page import fold, show_code
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.safe import notice
from bertviz_core.ui.tokens import readings
from bertviz_core.ui.tokens.choosing import segment_colour

CORPUS = (
    "The beekeeper keeps her bees behind the garden. She kept two hives last year, and she is keeping five this year. "
    "The bees are working from morning until evening, flying between the flowers and the hives. A worker visits "
    "hundreds of flowers, and the other workers follow her dancing. The keeper isn't hurried and she isn't worried. "
    "She was stung once, quickly and unexpectedly, when she was unlocking the garden gate. Her neighbour Zoë calls "
    "her unflappable! The jars of honey are stacked in boxes, unopened and unlabelled, waiting for the market."
)
MOST_CHIPS = 400


def show_vocabulary(text: str, pair: str) -> None:
    picture = st.container(gap="xsmall")  # the box is drawn first, so that a refusal leaves it there to be mended
    corpus = controls.text_box("Training text: paste your own", "corpus", CORPUS, tall=True, height=120)
    growth = remembered(grow_vocabulary)(corpus)
    smallest, largest = growth.sizes[0], growth.sizes[-1]

    with picture:
        left, right = st.columns([5, 3])
        with left, st.container(gap="xsmall"):
            size = controls.slider("Vocabulary size", "size", (smallest + largest) // 2, smallest, largest)
            vocabulary = growth.vocabulary[:size]
            own, trained = read_with(vocabulary, text, pair), read_with(vocabulary, corpus)
            _pieces(own, "own", "Your sentence", height=100)
            _pieces(trained, "corpus", "The training text", height=128)
        with right:
            figure = growth_curve(growth, size, tokens_per_word(trained), palette())
            show(figure, "growth", "Tokens per word, against the size of the vocabulary")
        read_out(readings.vocabulary_size(own, vocabulary, size == smallest))
        if own.unknown:
            notice(
                "A word is [UNK] if the training text never uses one of its characters that way, or if it is very long."
            )

    show_code(train_wordpiece)
    with fold("How the vocabulary is learned"):
        st.markdown(
            """
- It starts with five special tokens and every character. Then the commonest pair of neighbouring pieces is joined,
  again and again, until every word of the training text is whole.
- That is how the `tokenizers` library trains WordPiece. Google's own trainer, which made BERT's vocabulary, was not
  released with BERT.
- This vocabulary is yours alone: the model in the sidebar has no vectors for it.
"""
        )


def _pieces(encoded: Encoded, key: str, caption: str, height: int) -> None:
    shades = alternating(encoded)
    positions = [position for position, special in enumerate(encoded.special) if not special]
    row = [
        Chip(encoded.labels[at], colour=segment_colour(encoded, at), tint=0.4 if shades[at] else 0.16)
        for at in positions[:MOST_CHIPS]
    ]
    st.caption(
        caption + (f": the first {MOST_CHIPS} of {len(positions):,} tokens" if len(row) < len(positions) else "")
    )
    chips(row, key, caption, height=height)
