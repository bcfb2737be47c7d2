"""Two sentences, or two models, side by side."""

import streamlit as st

from bertviz_core.analysis.examples import FULL, THIRSTY
from bertviz_core.ui import controls
from bertviz_core.ui.compare import views
from bertviz_core.ui.compare.sides import BANK, before_and_after_button, two_models, two_sentences
from bertviz_core.ui.lesson import try_this
from bertviz_core.ui.page import fold, title

SIDES = {"sentences": "Two sentences", "models": "Two models"}
VIEWS = {"attention": "Attention", "path": "One word's path"}

title("What changes between the two?")
with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    kind = controls.buttons("Compare", "sides", SIDES, label_visibility="collapsed")
    view = controls.buttons("View", "view", VIEWS, label_visibility="collapsed")
    st.space("stretch")
    before_and_after_button()

sides = two_sentences() if kind == "sentences" else two_models()
(views.attention_view if view == "attention" else views.path_view)(sides, sides.compare())

with fold("How the two are lined up"):
    st.markdown(
        """
- **Two sentences** are matched word by word, as a diff does. A word that only one has gets an empty row in the other.
- **Two tokenizers** are matched by characters, and pieces are merged until both sides cover the same text.
- **Model A** is the one in the sidebar. If B was trained on from it, each head is compared with itself. Otherwise head
  numbers mean nothing across the two, and each of A's heads is set against the one in B that is most like it.
- **The flat picture of a path** keeps only two directions out of hundreds. The cosines use them all.
"""
    )
try_this(
    {
        "Where do the two banks part?": {"text": BANK.text, "view": "path"},
        "Thirsty or full: which head notices?": {"text": THIRSTY.text, "other": FULL.text, "layer": None, "head": None},
    }
)
