"""From text to ids, from ids to vectors, a token's neighbours, and a vocabulary of one's own."""

from pathlib import Path

import pandas as pd
from torch import Tensor

from bertviz_core.analysis.pretokenization import with_pretokenized_words
from bertviz_core.api import Model
from bertviz_core.figures.base import bars
from bertviz_core.figures.strips import VectorStrip, strip_chart, visible_range
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.wordpiece import train_wordpiece
from bertviz_core.ui.lesson import mistakes_fold
from bertviz_core.ui.lesson_code import readable_code
from bertviz_core.ui.parts import Precomputed
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.ui.widgets.selection import token_click_handler
from bertviz_core.wording import counted
from pages.tokens import readings
from pages.tokens.embeddings import (
    embedding_steps,
    nearest_neighbours,
    position_ids,
    segment_ids,
    summand_lengths,
    token_label,
)
from pages.tokens.figures import growth_curve, similarity_histogram
from pages.tokens.tokenization import (
    algorithm,
    alternating_shades,
    encode_with,
    grow_vocabulary,
    longest_match,
    text_chunks,
    three_tokenizations,
    tokens_per_word,
)

LADDER_SCRIPT = Path(__file__).with_name("ladder.js")
STEPS = {"tokens": "Token", "positions": "+ Position", "segments": "+ Segment", "sum": "= Sum"}
SCALES = {"none": "1, as BERT does", "sqrt": "√d, as in the 2017 paper", "inverse-sqrt": "1/√d, as tutorials say"}
MAX_CHIPS = 400
MAX_BARS = 9
GRANULARITIES = {"words": "Whole words only", "letters": "Letters", "pieces": "Subwords, as the model reads it"}


def _segment_colour(view: View, encoded: Encoded, at: int) -> str:
    """Special tokens have no colour."""
    return "" if encoded.special[at] else (view.palette.segment_a, view.palette.segment_b)[encoded.segments[at]]


def _token_chips(view: View, encoded: Encoded, chosen: int) -> None:
    row = [
        Chip(label, colour=_segment_colour(view, encoded, at), chosen=at == chosen, hover=f"token {at}")
        for at, label in enumerate(encoded.labels)
    ]
    chips(view, row, "token", "Choose a token", token_click_handler(view), height=68)


def show_tokenization(view: View, model: Model, encoded: Encoded, token: int) -> None:
    encoded = with_pretokenized_words(model.tokenizer, encoded)
    chunks = text_chunks(model.tokenizer, encoded)
    word = [word for chunk in chunks for word, _ in chunk.words][encoded.words[token]]
    searches = longest_match(model.tokenizer, word)
    positions = encoded.word_positions[encoded.words[token]]
    if (ids := [search.token_id for search in searches]) != [encoded.ids[at] for at in positions] and None not in ids:
        searches = []  # an added token is matched before WordPiece sees it

    table = pd.DataFrame({"label": encoded.labels, "id": encoded.ids, "segment": encoded.segments})
    used = ("paper", "faint", "rule", "chosen", "chosen_ink", "segment_a", "segment_b")
    data = {
        "runs": [vars(chunk) for chunk in chunks],
        "tokens": table.assign(special=encoded.special, alternate=alternating_shades(encoded)).to_dict("records"),
        "positionRows": position_ids(model, encoded),
        "segmentRows": segment_ids(model, encoded),
        "knowsSegments": model.is_native or model.uses_segment_ids,
        "chosen": positions,
        "searches": [vars(search) for search in searches],
        "style": {f"--{name.replace('_', '-')}": getattr(view.palette, name) for name in used},
    }
    is_control = word == encoded.tokens[token] and encoded.ids[token] in model.tokenizer.control_ids
    how = "special" if is_control and not searches else algorithm(model.tokenizer)
    view.picture(
        LADDER_SCRIPT, data, "From text to ids", click=Precomputed(token_click_handler(view), range(len(encoded)))
    )
    view.read(readings.tokenization(encoded, token, word, searches, how))
    view.data("Tokens", table)
    view.code(longest_match if algorithm(model.tokenizer) == "wordpiece" else text_chunks)
    view.notes("What tutorials often get wrong about tokens")


def show_granularities(view: View, model: Model, encoded: Encoded) -> None:
    tokenized = three_tokenizations(model.tokenizer, encoded)
    if not tokenized["pieces"]:
        return view.notice("This text has only special tokens, so there is nothing to cut. Type a sentence.")
    unknown = model.tokenizer.special.unknown or "[UNK]"
    for name, tokens in tokenized.items():
        row = [
            Chip(unknown, colour=view.palette.faint, tint=1, hover="unknown") if token is None else Chip(token)
            for token in tokens[:MAX_CHIPS]
        ]
        first = f" (the first {MAX_CHIPS} are shown)" if len(row) < len(tokens) else ""
        view.heading(f"{GRANULARITIES[name]}: {counted(len(tokens), 'token')}, {tokens.count(None):,} unknown{first}")
        chips(view, row, name, GRANULARITIES[name], height=76)
    rows = [(name, len(tokens), tokens.count(None), len(tokens) ** 2) for name, tokens in tokenized.items()]
    scores = [row[-1] for row in rows]
    figure = bars(["words", "letters", "subwords"], scores, view.palette.faint, "attention scores: tokens × tokens")
    figure.update_traces(text=[f"{count:,}" for count in scores])
    view.chart(figure, "links", "The attention scores of each tokenization")
    view.read(readings.granularities(tokenized))
    view.data("Three ways to cut", pd.DataFrame(rows, columns=["cut into", "tokens", "unknown", "links"]))
    return view.code(three_tokenizations)


def _length_chart(view: View, vectors: dict[str, Tensor], encoded: Encoded, token: int) -> None:
    """The length of each summand of the token's input. If nothing is summed, its neighbours' lengths instead."""
    if "sum" in vectors:
        lengths, title = summand_lengths(vectors, token), "The length of each part of the chosen token's input"
        names = [name.removesuffix("s") for name in lengths]
        figure = bars(names, list(lengths.values()), view.palette.chosen, "length of the vector")
    else:
        shown = range(len(encoded))[visible_range(len(encoded), token, MAX_BARS)]
        title = "The length of each token's embedding"
        colours = [view.palette.chosen if at == token else view.palette.faint for at in shown]
        own = [summand_lengths(vectors, at)["tokens"] for at in shown]
        figure = bars([encoded.labels[at] for at in shown], own, colours, "length of the vector")
    view.chart(figure.update_layout(margin_r=40), "lengths", title)


def show_embeddings(view: View, model: Model, encoded: Encoded, token: int) -> None:
    config, embeddings = model.config, model.network.embeddings  # a bridged model raises its refusal here
    _token_chips(view, encoded, token)
    with view.further_settings():
        scale = view.menu("Multiply token embeddings by", "scale", SCALES, width=260)
    left, right = view.columns(3, 1)
    with right:
        dimension = view.slider("Dimension", "dimension", 0, 0, config.embedding_width - 1)
        vectors = view.compute(embedding_steps, model, encoded, scale)
        _length_chart(view, vectors, encoded, token)
    has_projection, norm = embeddings.projection is not None, "RMSNorm" if config.norm == "rms" else "LayerNorm"
    with left:
        rows = [VectorStrip(label, vectors[name]) for name, label in STEPS.items() if name in vectors]
        if config.embedding_norm:
            rows.append(VectorStrip(norm, vectors["narrow" if has_projection else "output"], own_scale=True))
        figure = strip_chart(rows, encoded.labels, token, dimension, view.palette, height=375)
        view.chart(figure, "vectors", "The vectors that make up each token's input, step by step")

    label = encoded.labels[token]
    view.read(readings.vector_sum(vectors, label, token, dimension, scale, not model.uses_segment_ids, norm))
    if has_projection:
        figure = strip_chart(
            [VectorStrip("Projected", vectors["output"])], encoded.labels, token, 0, view.palette, height=190
        )
        view.chart(figure, "widened", "Each token's embedding after the projection")
    own = pd.DataFrame({name: pd.Series(rows[token].numpy()) for name, rows in vectors.items()})
    view.data("The chosen token's vectors", own.rename_axis("dimension").reset_index())
    formula = readings.vector_formula(vectors, scale, norm, biased="norm" not in config.no_bias)
    view.code(*readable_code(model, type(embeddings)), formula=formula)
    fading = {"Shrink a token's embedding by 1/√d, and it fades away": {"scale": "inverse-sqrt"}}
    mistakes_fold(view, "What tutorials often get wrong about vectors", fading if "positions" in vectors else {})


def show_neighbours(view: View, model: Model, encoded: Encoded, token: int) -> None:
    _token_chips(view, encoded, token)
    with view.group() if view.settings.flag("centred") else view.further_settings():
        centred = view.switch("Subtract the average embedding first", "centred")
    found = view.compute(nearest_neighbours, model, encoded.ids[token], centred)
    left, right = view.columns(1, 1)
    with left:
        figure = bars(found.tokens, found.similarities, view.palette.faint, "cosine similarity with the chosen token")
        view.chart(figure, "neighbours", "The tokens whose embeddings are nearest to the chosen one")
    with right:
        view.chart(
            similarity_histogram(found, view.palette), "crowd", "How similar all other tokens are to the chosen one"
        )
    own = token_label(model.tokenizer, encoded.ids[token])
    view.read(readings.neighbours(own, found))
    if any("␣" in name for name in (own, *found.tokens)):
        view.caption("␣ is a space. In this vocabulary, the same letters with and without one are different tokens.")
    view.data("Neighbours", pd.DataFrame({"token": found.tokens, "cosine": found.similarities}))
    view.code(nearest_neighbours, formula=r"\cos(a, b) = \frac{a \cdot b}{\lVert a \rVert \, \lVert b \rVert}")
    view.notes("How to read the neighbours")


def show_vocabulary(view: View, text: str, pair: str) -> None:
    picture = view.group()  # the box is drawn first, so that a refusal leaves it there to be corrected
    default = " ".join(view.prose["Training text"].split())
    corpus = view.text_box("Training text: paste your own", "corpus", default, "text", height=120)
    growth = view.compute(grow_vocabulary, corpus)
    smallest, largest = growth.sizes[0], growth.sizes[-1]
    with picture:
        left, right = view.columns(5, 3)
        with left, view.group():
            size = view.slider("Vocabulary size", "size", (smallest + largest) // 2, smallest, largest)
            known = growth.vocabulary[:size]
            sentence, trained = encode_with(known, text, pair), encode_with(known, corpus)
            _subword_chips(view, sentence, "own", "Your sentence", height=100)
            _subword_chips(view, trained, "corpus", "The training text", height=128)
        with right:
            figure = growth_curve(growth, size, tokens_per_word(trained), view.palette)
            view.chart(figure, "growth", "Tokens per word, against the size of the vocabulary")
        view.read(readings.vocabulary_size(sentence, known, size == smallest))
        if sentence.unknown:
            view.notice(
                "A word is [UNK] if the training text never uses one of its characters that way, or if it is very long."
            )
    view.data("Vocabulary", pd.DataFrame({"id": range(size), "token": known}))
    view.code(train_wordpiece)
    view.notes("How the vocabulary is learned")


def _subword_chips(view: View, encoded: Encoded, key: str, caption: str, height: int) -> None:
    shades = alternating_shades(encoded)
    positions = [position for position, special in enumerate(encoded.special) if not special]
    row = [
        Chip(encoded.labels[at], colour=_segment_colour(view, encoded, at), tint=0.4 if shades[at] else 0.16)
        for at in positions[:MAX_CHIPS]
    ]
    is_cut = len(row) < len(positions)
    view.caption(f"{caption}: the first {MAX_CHIPS} of {len(positions):,} tokens" if is_cut else caption)
    chips(view, row, key, caption, height=height)
