"""From text to ids."""

import streamlit as st

from bertviz_core.analysis.pieces import Search, alternating, longest_match, runs
from bertviz_core.api import Model
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui.browser import WEB, component
from bertviz_core.ui.charts import palette
from bertviz_core.ui.page import fold, show_code
from bertviz_core.ui.safe import say
from bertviz_core.ui.tokens.choosing import choose
from bertviz_core.viewer import assets

BYTE_PAIRS = "{word} becomes {pieces}. This tokenizer has no longest-match search: it merges bytes, pair by pair."


def show_pieces(model: Model, encoded: Encoded, token: int) -> None:
    found = runs(model.tokenizer, encoded)
    word = [word for run in found for word, _ in run.words][encoded.words[token]]
    searches = longest_match(model.tokenizer, word)
    positions = encoded.word_positions[encoded.words[token]]

    def clicked() -> None:
        if (position := st.session_state["ladder"]["click"]) in range(len(encoded)):
            choose(position)

    colours = vars(palette())
    shades = alternating(encoded)
    used = ("paper", "faint", "rule", "chosen", "chosen_ink", "segment_a", "segment_b")
    data = {
        "runs": [vars(run) for run in found],
        "tokens": [
            {"label": label, "id": encoded.ids[at], "segment": encoded.segments[at]}
            | {"special": encoded.special[at], "alternate": shades[at]}
            for at, label in enumerate(encoded.labels)
        ],
        "chosen": positions,
        "searches": [vars(search) for search in searches],
        "style": {f"--{name.replace('_', '-')}": colours[name] for name in used},
    }
    component("ladder", assets.text(WEB / "ladder.css"))(key="ladder", data=data, on_click_change=clicked)

    say(
        (BYTE_PAIRS if word and model.tokenizer.byte_level else _outcome(word, searches)) + " Click another piece.",
        word=word[:40] or encoded.labels[token],
        pieces=" + ".join(encoded.tokens[position] for position in positions),
    )
    show_code(longest_match)
    with fold("What tutorials often get wrong"):
        st.markdown(
            """
- **[SEP] does not follow every sentence.** It ends each *segment*, and BERT has at most two. A segment may hold many
  sentences: here, each box is one segment.
- **A and B are not added as constants.** They are the ids 0 and 1, and pick one of two learned vectors.
- **Pieces are not syllables or meanings.** WordPiece takes the longest start that its vocabulary has, and never goes
  back on a choice.
"""
        )


def _outcome(word: str, searches: list[Search]) -> str:
    if not word:
        return "{word} is no word: the tokenizer adds it, to open the input or to end a segment."
    if not searches:
        return "{word} becomes {pieces} with no search: the word is too long, or this tokenizer is no WordPiece."
    if searches[-1].token_id is None:
        return "For part of {word} no piece fits, so the whole word becomes {pieces}."
    if len(searches) == 1:
        return "{word} is in the vocabulary, so it stays whole."
    return "{word} is not in the vocabulary, so it is cut at each longest match: {pieces} (## continues a word)."
