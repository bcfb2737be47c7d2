"""The controls that make a recipe, and the buttons that start runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from bertviz_core.errors import ExplorerError
from bertviz_core.training import access as limits
from bertviz_core.training.job import Job
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import Data
from bertviz_core.ui import classroom, controls, state
from bertviz_core.ui.training.service import access, jobs

MOST_STEPS, MOST_SHOWN = 5000, 3
RATES = (1e-5, 3e-5, 1e-4, 3e-4, 5e-4, 1e-3, 2e-3, 3e-3, 1e-2, 3e-2, 0.1, 1.0, 10.0)


def most_steps(with_more: bool = False) -> int:
    return MOST_STEPS * (4 if with_more else 1) if classroom.caller().is_owner else limits.MOST_STEPS


def recipe_controls(task: str, sizes: Mapping[str, str] | None = None, **choices: Any) -> Recipe:
    """Size, steps, learning rate and seed, for a horizontal container. Steps and rate follow the preset until set."""
    if sizes:
        sizes = {size: label for size, label in sizes.items() if size != "full" or classroom.caller().is_owner}
        choices["size"] = controls.menu("Size", "size", sizes, width=190)
    preset = Recipe.preset(task, **choices)
    steps = controls.number_box("Steps", "steps", preset.steps, 1, most_steps(), step=100, width=90)
    rates = {rate: f"{rate:.5f}".rstrip("0").rstrip(".") for rate in sorted({*RATES, preset.lr})}
    rate = controls.menu("Learning rate", "lr", rates, preset.lr, width=115)
    seed = controls.number_box("Seed", "seed", 0, 0, 9999, width=70)
    return Recipe.preset(task, **choices, steps=steps, lr=rate, seed=seed)


def guarded(action: Callable[[], object]) -> Callable[[], None]:
    """A widget's callback whose refusal becomes a notice."""

    def callback() -> None:
        try:
            action()
        except ExplorerError as error:
            state.tell(str(error))
            state.show_top()

    return callback


def show_runs(shown: Sequence[Job], focus: str | None = None, play: bool = False) -> None:
    """For a callback: put these runs in the player."""
    state.change(run=",".join(job.id for job in shown) or None, score=focus)
    st.session_state["autoplay"] = play
    st.session_state["plays"] = st.session_state.get("plays", 0) + play
    state.show_top()


def train_button(
    label: str,
    recipes: Sequence[Recipe],
    data: Data | None = None,
    focus: str | None = None,
    settings: Mapping[str, object] | None = None,
    **options: Any,
) -> None:
    """Starts a run for each recipe, to be shown side by side.

    `focus` is the score that tells them apart. `settings` put the page's controls in step with the recipes.
    """

    def start() -> None:
        show_runs(access().start(recipes, data or Data()), focus, play=True)
        state.put(**settings or {})

    st.button(label, on_click=guarded(start), **options)


def shown_runs(tasks: Sequence[str], recording: str) -> list[Job]:
    """The runs that the URL names, or else the recording that ships with the package."""
    jobs().warm_up()

    def parse(value: str) -> list[Job]:
        try:
            found = [access().open(run_id) for run_id in dict.fromkeys(value.split(","))]
        except ExplorerError as error:
            state.tell(str(error))
            raise ValueError from error
        if len(found) > MOST_SHOWN or any(job.run.recipe.task not in tasks for job in found):
            raise ValueError
        return found

    shown = state.parsed("run", [jobs().get(recording)], parse, f"the ids of up to {MOST_SHOWN} of this page's runs")
    if context := get_script_run_ctx():
        for job in shown:
            if job.active:
                job.watchers.add(context.session_id)
    return shown
