"""Watch the 2017 encoder-decoder learn to copy, reverse or sort."""

from dataclasses import replace
from typing import Any

from bertviz_core.analysis.decoding import decode
from bertviz_core.model.encoder_decoder import DecoderBlock
from bertviz_core.training.loop import Trainer
from bertviz_core.training.recipe import SEQUENCE_TASKS, Recipe
from bertviz_core.training.tasks.sequences import smoothed_loss
from bertviz_core.ui.lesson import lead_on, teach
from bertviz_core.ui.page import Page
from bertviz_core.ui.training.launch import RATES, RUN_SETTINGS, recipe_controls, shown_runs, train_button
from bertviz_core.ui.training.lesson import LESSON_SETTINGS, before_training, choose_part, recording, stands_at_start
from bertviz_core.ui.training.player import player, run_actions
from bertviz_core.ui.training.shelf import shelf
from bertviz_core.ui.view import View
from pages.copy_task.checks import CHECKS
from pages.copy_task.decoder import decoder
from pages.copy_task.designs import designs
from pages.copy_task.readings import read_runs

PARTS = {"watch": "Watch it learn", "designs": "Beside BERT and GPT", "train": "Train your own"}
TWICE = "With and without positions"
POSITIONS = {"sinusoidal": "Sinusoidal", "learned": "Learned", "none": "None"}
SIZES = {"small": "Small: width 32", "medium": "Medium: width 64", "full": "Full: width 512"}
AFRESH = dict.fromkeys(("which", "written", "maps"))  # the decoder's settings that depend on the run


def _with_and_without(recipe: Recipe) -> list[Recipe]:
    kind = "sinusoidal" if recipe.positions == "none" else recipe.positions
    return [replace(recipe, positions=kind), replace(recipe, positions="none")]


def _experiment(view: View, label: str, twice: bool = False, **choices: Any) -> None:
    """A button that sets the controls, and trains."""
    recipe = Recipe.preset(**choices)
    changes = AFRESH | dict.fromkeys(("positions", "size", "steps", "lr", "seed")) | choices
    train_button(view, label, _with_and_without(recipe) if twice else [recipe], changes=changes)


def _recipe(view: View) -> Recipe:
    with view.row(align="bottom"):
        task = view.menu("Task", "task", {task: task.capitalize() for task in SEQUENCE_TASKS}, width=115)
        positions = view.menu("Positions", "positions", POSITIONS, width=130)
        recipe = recipe_controls(view, task, SIZES, positions=positions)
        train_button(view, "Train", [recipe], changes=AFRESH, look="primary")
    return recipe


def _play(view: View, part: str, recipe: Recipe | None) -> None:
    view.code(DecoderBlock, smoothed_loss, Trainer.train_step, decode, formula=view.prose["Formula"])
    if part == "watch":
        view.explain(view.prose["What to watch"])
    shown = shown_runs(view, SEQUENCE_TASKS, recording="copy") if recipe else [recording(view, "copy")]
    waiting = stands_at_start(view, part)
    player(view, shown, at_start=part * waiting)
    with view.group("start" if waiting else "outcome"):
        if waiting:
            before_training(view, shown, part)
        else:
            view.read(read_runs([job.run for job in shown], training=any(job.active for job in shown)))
    if recipe:
        run_actions(view, shown)
    else:
        teach(view, "What training is", "How to read the three maps", *["What just happened"] * (not waiting))
    decoding = view.group("decoding")
    if "sequence" in view.settings.from_link and not view.settings.changes:  # the link is about that
        view.memory["scroll to"] = "decoding"
    if recipe:
        teach(view, "What you can change")
        shelf(view, SEQUENCE_TASKS, shown)
    if not waiting:
        with decoding:
            decoder(view, shown)


def show(view: View) -> None:
    part = choose_part(view, PARTS)
    recipe = _recipe(view) if part == "train" else None
    with view.slots["try_this"], view.row():
        if recipe:
            train_button(view, TWICE, _with_and_without(recipe), changes=AFRESH)
        else:
            _experiment(view, TWICE, twice=True, task="copy")
        _experiment(view, "Reverse: what becomes of the diagonal?", task="reverse")
        _experiment(view, "Sort: does it need positions?", twice=True, task="sort")
        _experiment(view, "The highest learning rate: is it faster?", task="copy", lr=max(RATES))
    view.notes("What to know about this model")
    if part == "designs":
        designs(view)
    else:
        _play(view, part, recipe)
    lead_on(view, PARTS, part, "part")


PAGE = Page(
    "Can a Transformer learn to copy?",
    show,
    settings=f"{LESSON_SETTINGS} {RUN_SETTINGS} task positions size sequence which written maps",
    resumes=f"{LESSON_SETTINGS} {RUN_SETTINGS} task positions size sequence",
    samples="ending=true part=designs part=train",
    place="layers",
    checks=CHECKS,
)
