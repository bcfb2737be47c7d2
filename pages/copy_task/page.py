"""Watch the 2017 encoder-decoder learn to copy, reverse or sort."""

from dataclasses import replace
from typing import Any

from bertviz_core.analysis.decoding import decode
from bertviz_core.model.encoder_decoder import DecoderBlock
from bertviz_core.training.loop import Trainer
from bertviz_core.training.recipe import SEQUENCE_TASKS, Recipe
from bertviz_core.training.tasks.sequences import smoothed_loss
from bertviz_core.ui.page import Page
from bertviz_core.ui.training.launch import RATES, RUN_SETTINGS, recipe_controls, shown_runs, train_button
from bertviz_core.ui.training.player import player, run_actions
from bertviz_core.ui.training.shelf import shelf
from bertviz_core.ui.view import View
from pages.copy_task.decoder import decoder
from pages.copy_task.readings import read_runs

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


def show(view: View) -> None:
    with view.row(align="bottom"):
        task = view.menu("Task", "task", {task: task.capitalize() for task in SEQUENCE_TASKS}, width=115)
        positions = view.menu("Positions", "positions", POSITIONS, width=130)
        recipe = recipe_controls(view, task, SIZES, positions=positions)
        train_button(view, "Train", [recipe], changes=AFRESH, look="primary")
        train_button(view, "With and without positions", _with_and_without(recipe), changes=AFRESH, look="tall")
    with view.slots["try_this"], view.row():
        _experiment(view, "Reverse: what becomes of the diagonal?", task="reverse")
        _experiment(view, "Sort: does it need positions?", twice=True, task="sort")
        _experiment(view, "The highest learning rate: is it faster?", task="copy", lr=max(RATES))

    player(view, shown := shown_runs(view, SEQUENCE_TASKS, recording="copy"))
    with view.group("outcome"):
        view.read(read_runs([job.run for job in shown], training=any(job.active for job in shown)))
    run_actions(view, shown)
    decoding = view.group()
    shelf(view, SEQUENCE_TASKS, shown)
    view.code(DecoderBlock, smoothed_loss, Trainer.train_step, decode, formula=view.prose["Formula"])
    view.notes("What to know about this model")
    with decoding:
        decoder(view, shown)


PAGE = Page(
    "Can a Transformer learn to copy?",
    show,
    settings=f"{RUN_SETTINGS} task positions size sequence which written maps",
    resumes=f"{RUN_SETTINGS} task positions size sequence",
)
