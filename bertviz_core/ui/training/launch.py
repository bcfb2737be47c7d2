"""The controls that make a recipe, and the buttons that start runs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from bertviz_core.checkpoints.home import RUN_PREFIX
from bertviz_core.errors import RunError
from bertviz_core.server.runs import access, jobs
from bertviz_core.training.access import MAX_CLASS_STEPS
from bertviz_core.training.job import TrainingJob
from bertviz_core.training.recipe import CHOICES, Recipe
from bertviz_core.training.run import TrainingData
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import View

MAX_STEPS, MAX_SHOWN_RUNS = 5000, 3
LEARNING_RATES = (1e-5, 3e-5, 1e-4, 3e-4, 5e-4, 1e-3, 2e-3, 3e-3, 1e-2, 3e-2, 0.1, 1.0, 10.0)
RUN_SETTINGS = "run score steps lr seed"  # of every training page


def format_lr(rate: float) -> str:
    return np.format_float_positional(rate, trim="-")


def max_steps(view: View, with_more: bool = False) -> int:
    return MAX_STEPS * (4 if with_more else 1) if view.caller.is_owner else MAX_CLASS_STEPS


def recipe_controls(view: View, task: str, sizes: Mapping[str, str] | None = None, **choices: Any) -> Recipe:
    """The steps in place, and the rest folded away. Steps and rate follow the preset until they are set."""
    with view.further_settings(), view.row():
        if sizes:
            allowed = {size: label for size, label in sizes.items() if size != "full" or view.caller.is_owner}
            choices["size"] = view.menu("Size", "size", allowed, width=190)
        preset = Recipe.preset(task, **choices)
        rates = {rate: format_lr(rate) for rate in sorted({*LEARNING_RATES, preset.lr})}
        rate = view.menu("Learning rate", "lr", rates, preset.lr, width=115)
        seed = view.number_box("Seed", "seed", 0, 0, 9999, width=90)
    steps = view.number_box("Steps", "steps", preset.steps, 1, max_steps(view), step=100, width=90)
    return Recipe.preset(task, **choices, steps=steps, lr=rate, seed=seed)


def show_runs(settings: Settings, memory: dict[str, Any], ids: Sequence[str], score: str | None = None) -> None:
    """Put these runs in the player. `score` is the one that tells them apart."""
    settings.change(part="train", run=",".join(ids) or None, score=score)
    memory.update({"autoplay": False, "scroll to": "player"})


def restore_recipe(settings: Settings, job: TrainingJob) -> None:
    """Set the controls as they were for this run, so that Train would repeat it."""
    recipe = job.run.recipe
    choices = {name: getattr(recipe, name) for name in (*CHOICES, "base")}
    defaults = asdict(Recipe.preset(**choices)) | {name: getattr(Recipe, name, None) for name in choices}
    own = choices | {"steps": recipe.stage_bounds(0)[1], "lr": float(recipe.lr), "seed": recipe.seed}
    values = {name: None if value == defaults[name] else value for name, value in own.items()}
    values |= dict.fromkeys(("data", "corpus"), "own" if job.data_summary.characters else None)
    settings.put(**{name: value for name, value in values.items() if name in settings.names})


def play(view: View, from_start: bool) -> None:
    view.memory.update(autoplay=from_start, plays=view.memory.get("plays", 0) + 1)


def train_button(
    view: View,
    label: str,
    recipes: Sequence[Recipe],
    data: TrainingData | str | None = None,
    changes: Mapping[str, object] | None = None,
    score: str | None = None,
    variant: str = "",
) -> None:
    """Starts a run for each recipe, side by side. `data` is the user's own, or the reason why training cannot start.

    `changes` put the page's settings in step with the recipes.
    """

    def start() -> None:
        view.settings.put(**changes or {})
        if isinstance(data, str):
            raise RunError(data)
        started = access(view.caller).start(recipes, data or TrainingData())
        show_runs(view.settings, view.memory, [job.id for job in started], score)
        play(view, from_start=True)

    view.action(label, start, variant)


def shown_runs(view: View, tasks: Sequence[str], recording: str) -> list[TrainingJob]:
    """The runs that the URL names, or else the recording that ships with the package."""
    run_access, ids = access(view.caller), dict.fromkeys((view.settings.text("run") or recording).split(","))
    try:
        shown = [run_access.open(run_id) for run_id in list(ids)[:MAX_SHOWN_RUNS]]
        if len(ids) > MAX_SHOWN_RUNS or any(job.run.recipe.task not in tasks for job in shown):
            raise RunError(
                f"The link's run was ignored: it must be the ids of up to {MAX_SHOWN_RUNS} of this page's runs."
            )
    except RunError as error:
        view.screen.report_missing(RUN_PREFIX + view.settings.text("run"))
        view.settings.notify(str(error))
        view.settings.put(run=None)
        shown = [run_access.open(recording)]
    if view.screen.tab:
        jobs().warm_up()
        for job in shown:
            if job.active:
                job.watchers.add(view.screen.tab)
    return shown
