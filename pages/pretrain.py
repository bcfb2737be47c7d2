"""Watch a small BERT pre-train from random weights."""

from dataclasses import replace

import streamlit as st

from bertviz_core.ui.lesson import next_lesson
from bertviz_core.ui.page import title
from bertviz_core.ui.training.launch import recipe_controls, shown_runs, train_button
from bertviz_core.ui.training.player import player
from bertviz_core.ui.training.shelf import shelf

SIZES = {"small": "2 layers, width 64", "medium": "2 layers, width 128", "full": "4 layers, width 256"}

title("What does BERT learn from plain text?")
with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
    recipe = recipe_controls("pretrain", SIZES)
    train_button("Train", [recipe], type="primary")
    train_button(
        "Both directions against left to right",
        [recipe, replace(recipe, direction="left-to-right")],
        focus="right_clue",
    )

shown = shown_runs(["pretrain"], recording="toy")
player(shown)
shelf(["pretrain"], shown)
next_lesson()
