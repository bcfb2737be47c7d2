"""Watch the 2017 encoder-decoder learn to copy, reverse or sort."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bertviz_core.exercises import bert
from bertviz_core.training.job import TrainingJob
from bertviz_core.training.recipe import SEQUENCE_TASKS, Recipe
from bertviz_core.training.tasks.sequences import label_smoothing_loss
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.page import Page
from bertviz_core.ui.training.deck_step import folded_player, is_deck_step, offers_training, results_come_first
from bertviz_core.ui.training.launch import LEARNING_RATES, RUN_SETTINGS, recipe_controls, shown_runs, train_button
from bertviz_core.ui.training.lesson import (
    LESSON_SETTINGS,
    before_training,
    choose_part,
    is_at_start,
    offer_training,
    recording,
)
from bertviz_core.ui.training.player import player, run_actions, run_settings
from bertviz_core.ui.training.run_list import run_list
from bertviz_core.ui.view import View
from pages.copy_task.architectures import show_architectures
from pages.copy_task.checks import CHECKS
from pages.copy_task.decoding_view import show_decoding
from pages.copy_task.readings import read_runs

POSITIONS_EXPERIMENT = "With and without positions"
POSITIONS = {"sinusoidal": "Sinusoidal", "learned": "Learned", "none": "None"}
SIZES = {"small": "Small: width 32", "medium": "Medium: width 64", "full": "Full: width 512"}
RESET_DECODING = dict.fromkeys(("which", "written", "maps"))  # the decoder's settings that depend on the run


def _with_and_without_positions(recipe: Recipe) -> list[Recipe]:
    kind = "sinusoidal" if recipe.positions == "none" else recipe.positions
    return [replace(recipe, positions=kind), replace(recipe, positions="none")]


def _experiment_button(view: View, label: str, twice: bool = False, **choices: Any) -> None:
    """A button that sets the controls, and trains."""
    recipe = Recipe.preset(**choices)
    changes = RESET_DECODING | dict.fromkeys(("positions", "size", "steps", "lr", "seed")) | choices
    train_button(view, label, _with_and_without_positions(recipe) if twice else [recipe], changes=changes)


def _recipe_row(view: View) -> Recipe:
    with view.row(align="bottom"):
        task = view.menu("Task", "task", {task: task.capitalize() for task in SEQUENCE_TASKS}, width=115)
        positions = view.menu("Positions", "positions", POSITIONS, width=130)
        recipe = recipe_controls(view, task, SIZES, positions=positions)
        train_button(view, "Train", [recipe], changes=RESET_DECODING, variant="primary")
    return recipe


def _recipe_labels(recipe: Recipe) -> dict[str, str]:
    return {"Task": recipe.task.capitalize(), "Positions": POSITIONS[recipe.positions], "Size": SIZES[recipe.size]}


def _show_player(view: View, part: str, shown: Sequence[TrainingJob], waiting: bool, trains: bool) -> None:
    if part == "watch":
        offer_training(view, Recipe.preset("copy"))
        view.explain(view.prose["What to watch"])
    player(view, shown, at_start=part if waiting else "")
    with view.group("start" if waiting else "outcome"):
        if waiting:
            before_training(view, shown, part)
        else:
            view.read(read_runs([job.run for job in shown], training=any(job.active for job in shown)))
    if part == "train":
        run_actions(view, shown)
        run_settings(view, shown, _recipe_labels)
    else:
        show_prose(view, "What training is", "How to read the three maps", *([] if waiting else ["What just happened"]))
    # With Guess first it stays open, since a clicker must reach the button that reveals the answer.
    is_folded = is_deck_step(view) and not waiting and not view.settings.flag("guess")
    decoding = view.box("fold", "Give it a sequence of your own") if is_folded else view.group("decoding")
    if "sequence" in view.settings.from_link and not view.settings.change_count:  # the link is about that
        view.memory["scroll to"] = "decoding"
    if trains:
        show_prose(view, "What you can change")
        run_list(view, SEQUENCE_TASKS, shown)
    if not waiting:
        with decoding:
            show_decoding(view, shown)


def _show_runs(view: View, part: str) -> None:
    code = bert.DecoderBlock, bert.EncoderDecoder, bert.train_step, bert.greedy_decode, label_smoothing_loss
    view.code(*code, formula=view.prose["Formula"])
    shown = shown_runs(view, SEQUENCE_TASKS, recording="copy") if part == "train" else [recording(view, "copy")]
    waiting = is_at_start(view, part)
    can_decode = not waiting and not any(job.active for job in shown)
    if results_come_first(view, can_decode and any(name in view.settings for name in ("sequence", *RESET_DECODING))):
        decoding = view.group("decoding")
        with folded_player(view):
            player(view, shown)
        with decoding:
            return show_decoding(view, shown)
    trains = part == "train" and offers_training(view)
    _experiments(view, _recipe_row(view) if trains else None)
    return _show_player(view, part, shown, waiting, trains)


def _experiments(view: View, recipe: Recipe | None) -> None:
    with view.slots["try_this"], view.row():
        if recipe:
            train_button(view, POSITIONS_EXPERIMENT, _with_and_without_positions(recipe), changes=RESET_DECODING)
        else:
            _experiment_button(view, POSITIONS_EXPERIMENT, twice=True, task="copy")
        _experiment_button(view, "Reverse: what becomes of the diagonal?", task="reverse")
        _experiment_button(view, "Sort: does it need positions?", twice=True, task="sort")
        _experiment_button(view, "The highest learning rate: is it faster?", task="copy", lr=max(LEARNING_RATES))


def show(view: View) -> None:
    part = choose_part(view, "copy-task")
    view.notes("What to know about this model")
    if part == "designs":
        _experiments(view, None)
        show_architectures(view)
    else:
        _show_runs(view, part)


PAGE = Page(
    "Can a Transformer learn to copy?",
    show,
    settings=f"{LESSON_SETTINGS} {RUN_SETTINGS} task positions size sequence which written maps",
    resumed_settings=f"{LESSON_SETTINGS} {RUN_SETTINGS} task positions size sequence",
    sample_queries="ending=true part=designs part=train",
    minimap="layers",
    checks=CHECKS,
    uses_sidebar_model=False,
)
