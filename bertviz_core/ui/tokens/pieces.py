"""From text to ids."""

import streamlit as st

from bertviz_core.analysis.input_vectors import position_rows, segment_rows
from bertviz_core.analysis.pieces import alternating, longest_match, runs
from bertviz_core.api import Model
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui.browser import WEB, component
from bertviz_core.ui.charts import palette
from bertviz_core.ui.page import fold, show_code
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.tokens import readings
from bertviz_core.ui.tokens.choosing import choose
from bertviz_core.viewer import assets


def show_pieces(model: Model, encoded: Encoded, token: int) -> None:
    found = runs(model.tokenizer, encoded)
    word = [word for run in found for word, _ in run.words][encoded.words[token]]
    searches = longest_match(model.tokenizer, word)
    positions = encoded.word_positions[encoded.words[token]]
    if (ids := [search.token_id for search in searches]) != [encoded.ids[at] for at in positions] and None not in ids:
        searches = []  # an added token is matched before WordPiece sees it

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
        "positionRows": position_rows(model, encoded),
        "segmentRows": segment_rows(model, encoded),
        "chosen": positions,
        "searches": [vars(search) for search in searches],
        "style": {f"--{name.replace('_', '-')}": colours[name] for name in used},
    }
    component("ladder", assets.text(WEB / "ladder.css"))(key="ladder", data=data, on_click_change=clicked)

    read_out(readings.pieces(encoded, token, word, searches, model.tokenizer.byte_level))
    show_code(longest_match)
    with fold("What tutorials often get wrong"):
        st.markdown(
            """
- **[SEP] does not follow every sentence.** It ends each *segment*, and BERT has at most two. A segment may hold many
  sentences: here, each box is one segment.
- **A and B are not added as constants.** In BERT they are the ids 0 and 1, and pick one of two learned vectors.
  RoBERTa gives both sentences A, and DistilBERT and GPT-2 have no such vectors.
- **Pieces are not syllables or meanings.** WordPiece takes the longest start that its vocabulary has, and never goes
  back on a choice.
"""
        )
