"""A training page as a lesson: its parts, and a recording whose results stay hidden until it is played or skipped."""

from collections.abc import Sequence

from bertviz_core.server.runs import access
from bertviz_core.training.job import TrainingJob
from bertviz_core.training.recipe import Recipe
from bertviz_core.ui.lesson import choose_view
from bertviz_core.ui.settings import COMMON_SETTINGS
from bertviz_core.ui.training.deck_step import is_deck_step, offers_training
from bertviz_core.ui.training.launch import train_button
from bertviz_core.ui.training.readings import read_start
from bertviz_core.ui.view import View

LESSON_SETTINGS = "part ending"


def _link_has_recipe(view: View) -> bool:
    """A link with a recipe, data or a run, and no part, is for the trainer and its results."""
    own = view.settings.values.keys() - COMMON_SETTINGS - {"ending"}
    return bool(own) and "part" not in own


def choose_part(view: View, path: str) -> str:
    """The part of the lesson at `path` to show. Each such lesson has the part "train"."""
    was_setup, view.memory["setup"] = view.memory.get("setup"), _link_has_recipe(view)
    if was_setup and not view.memory["setup"] and "part" not in view.settings:  # its last setting is gone
        view.settings.put(part="train", ending=True)
    return choose_view(view, path, default="train" if view.memory["setup"] else None)


def offer_training(view: View, recipe: Recipe, refusal: str = "") -> None:
    """Above a lesson's recording: the button that trains the same model live. `refusal` says why it cannot."""
    with view.row():
        if offers_training(view) and not is_deck_step(view):
            train_button(view, "Train", [recipe], refusal or None)
            view.caption("Play the recording below, or press Train for a live run of your own.")


def recording(view: View, name: str) -> TrainingJob:
    return access(view.caller).open(name)


def is_at_start(view: View, part: str) -> bool:
    """Whether the player holds the page's recording, and nobody has yet seen or asked for its end."""
    asked = view.settings.flag("ending", view.memory["setup"]) or view.screen.offline
    if asked and part != "train":
        view.settings.put(part=part)  # or a control among the results would make this a link to the trainer
    return not (asked or (part == "train" and "run" in view.settings))


def before_training(view: View, shown: Sequence[TrainingJob], part: str) -> None:
    """Shown in place of the results until the recording has been played."""
    left, right = view.columns(5, 1)
    with left:
        view.read(read_start(shown[0].run))
    with right:
        view.button("Skip to the end", {"part": part, "ending": True})
