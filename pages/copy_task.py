"""Watch the 2017 encoder-decoder learn to copy, reverse or sort."""

from dataclasses import replace

import streamlit as st

from bertviz_core.training.recipe import SEQUENCE_TASKS
from bertviz_core.ui import controls
from bertviz_core.ui.lesson import next_lesson
from bertviz_core.ui.page import title
from bertviz_core.ui.training.launch import recipe_controls, shown_runs, train_button
from bertviz_core.ui.training.player import player
from bertviz_core.ui.training.shelf import shelf

POSITIONS = {"sinusoidal": "Sinusoidal", "learned": "Learned", "none": "None"}
SIZES = {"small": "Small: width 32", "medium": "Medium: width 64", "full": "Full: width 512"}

title("Can a Transformer learn to copy?")
with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
    task = controls.menu("Task", "task", {task: task.capitalize() for task in SEQUENCE_TASKS}, width=115)
    positions = controls.menu("Positions", "positions", POSITIONS, width=130)
    recipe = recipe_controls(task, SIZES, positions=positions)
    train_button("Train", [recipe], type="primary")
    train_button("With and without positions", [replace(recipe, positions=kind) for kind in ("sinusoidal", "none")])

shown = shown_runs(SEQUENCE_TASKS, recording="copy")
player(shown)
shelf(SEQUENCE_TASKS, shown)
next_lesson()
