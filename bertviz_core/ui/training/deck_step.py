"""A training page as a deck's step. The page is far taller than a projector's screen, so a step shows one part of it.

What a step is about is settled as it opens, so that the layout does not change while it is presented.
"""

from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View


def is_deck_step(view: View) -> bool:
    return view.settings.flag("present") and "deck" in view.settings


def _is_about(view: View, subject: str, holds: bool) -> bool:
    return is_deck_step(view) and view.memory.setdefault(f"step is about {subject}", holds) and holds


def offers_training(view: View) -> bool:
    """Whether to show the controls for a new run. Beside a stored run, they would be mistaken for its settings."""
    return not (view.screen.offline or _is_about(view, "a run", "run" in view.settings))


def results_come_first(view: View, asked_for: bool) -> bool:
    """Whether the results take the player's place. `asked_for` says that the link leads to them."""
    return _is_about(view, "results", asked_for)


def folded_player(view: View) -> Box:
    return view.box("fold", "How it was trained")
