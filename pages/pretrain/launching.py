"""The recipe's controls, and the buttons that train one model or two."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from bertviz_core.analysis.pretraining import EXPERIMENTS
from bertviz_core.errors import TextError
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import Data
from bertviz_core.training.tasks.pretrain import SIZES
from bertviz_core.ui import controls, state
from bertviz_core.ui.pretrain.documents import desk
from bertviz_core.ui.training.launch import guarded, recipe_controls, show_runs
from bertviz_core.ui.training.service import access

CORPORA = {"stories": "The stories", "own": "Your documents"}
SCHEDULES = {"joint": "MLM + NSP at once", "mlm-first": "MLM, then NSP"}
SIZE_LABELS = {name: f"{layers} layers, width {width}" for name, (layers, width) in SIZES.items()}
DECIDING_SCORE = {"direction": "right_clue", "masking": "without_mask", "schedule": "masked_accuracy"}


def recipe_row() -> Recipe:
    """For a horizontal container."""
    schedule = controls.menu("Schedule", "schedule", SCHEDULES, width=185)
    return recipe_controls("pretrain", SIZE_LABELS, schedule=schedule)


def _train(recipes: Sequence[Recipe], corpus: str, focus: str | None) -> None:
    own, data = desk(), Data()
    if corpus == "own":
        if not (own.corpus and own.ready):
            state.change(view="documents")
            raise TextError("There are no documents to train on yet. Add some here, then press Train again.")
        data = Data(own.corpus.documents)
    show_runs(access().start(recipes, data), focus, play=True)
    state.put(view=None, corpus=None if corpus == "stories" else corpus)


def train_button(label: str, recipe: Recipe, corpus: str, disabled: bool = False) -> None:
    st.button(label, on_click=guarded(lambda: _train([recipe], corpus, None)), type="primary", disabled=disabled)


def experiment_button(label: str, choice: str, recipe: Recipe, corpus: str) -> None:
    """Trains two models that differ in that one choice: BERT's way, and the other."""
    ways: tuple = getattr(Recipe.preset("pretrain"), choice), EXPERIMENTS[choice]
    recipes = [replace(recipe, **{choice: way}) for way in ways]
    start = guarded(lambda: _train(recipes, corpus, DECIDING_SCORE[choice]))
    st.button(label, on_click=start, help="Trains two models from the same start, side by side.", wrap=True)
