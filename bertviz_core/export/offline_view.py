"""A step's view, made for a file: once in each theme, with the box of every part noted."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bertviz_core.checkpoints.catalogue import CATALOGUE
from bertviz_core.checkpoints.home import RUN_PREFIX
from bertviz_core.checkpoints.hub import cache
from bertviz_core.decks.deck import Deck, DeckStep
from bertviz_core.errors import DeckError, quoted
from bertviz_core.export.redaction import PathRedactor
from bertviz_core.server import host
from bertviz_core.server.identity import Caller
from bertviz_core.server.runs import access
from bertviz_core.ui import registry
from bertviz_core.ui.lecture.presenting import PROJECTOR_SETTINGS, query_of
from bertviz_core.ui.needed_models import MODEL_SETTINGS
from bertviz_core.ui.parts import Box, Part
from bertviz_core.ui.view import Screen, View
from bertviz_core.viewer.palette import DARK, LIGHT, Palette


class _MissingModel(Exception):
    """Not an ExplorerError, which the page would turn into a notice."""


class OfflineScreen(Screen):
    offline = True

    def __init__(self, palette: Palette, waiting: Callable[[str], None], refuse: Callable[[str, str], None]) -> None:
        super().__init__()
        self.palette, self.on_wait, self.refuse = palette, waiting, refuse
        self.children: dict[Box, list[Part]] = defaultdict(list)

    def draw(self, box: Box, part: Part) -> None:
        self.children[box].append(part)

    def link(self, path: str, **settings: object) -> dict[str, str]:
        return {}

    def show_progress(self, text: str, fraction: float = 0.0, can_cancel: bool = False) -> None:
        self.on_wait(text)

    def report_missing(self, name: str, reason: str = "") -> None:
        self.refuse(name, reason)


@dataclass(frozen=True)
class OfflineView:
    light: View
    dark: View
    children: dict[Box, list[Part]]  # of the light view's boxes
    redactor: PathRedactor


def _step_name(number: int, step: DeckStep) -> str:
    return f"Step {number}" + f", {quoted(step.title)}," * bool(step.title)


def check_pages(deck: Deck) -> None:
    for number, step in enumerate(deck.steps, 1):
        if step.path not in registry.ROUTES:
            raise DeckError(
                f"{_step_name(number, step)} leads to {quoted('/' + step.path)}, which is no page of this app. "
                "Mend its link or remove the step. If the deck is from a newer BERT Explorer, update this one."
            )
        if registry.ROUTES[step.path].group == "Teach":
            raise DeckError(
                f"{_step_name(number, step)} leads to a teacher's page, which has private notes. Remove it."
            )


def _what_is_missing(name: str, reason: str) -> str:
    if name.startswith(RUN_PREFIX):
        return (  # a run that is loaded gets a new id, which the old link does not hold
            "a training run that is not here. Remove the step. "
            "Load the run on its page, or train it again, and add that view in its place."
        )
    model = f"the model {quoted(name)}, which"
    if reason:
        return f"{model} could not be opened. {reason} Then export again, or remove the step."
    if host.is_class():
        return f"{model} is not one of this class's. Start the class with --offer for it, or remove the step."
    if name in CATALOGUE or (cache.is_repo_id(name) and not Path(name).is_dir()):
        return f"{model} is not on this computer. Fetch it with “bert-explorer download {name}”, or remove the step."
    return (
        f"{model} is not open. If it is a folder of yours, open it in the app and hand the deck out from Decks. "
        "Or name it with --model, which the steps that name no model then use too."
    )


def step_view(number: int, step: DeckStep, caller: Caller, waiting: Callable[[str], None]) -> OfflineView:
    """The second theme costs little, since every result is in the cache by then."""

    def refuse(name: str, reason: str) -> None:
        raise _MissingModel(f"{_step_name(number, step)} needs {_what_is_missing(name, reason)}")

    query = {name: value for name, value in query_of(step).items() if name not in PROJECTOR_SETTINGS}
    first, second = OfflineScreen(LIGHT, waiting, refuse), OfflineScreen(DARK, waiting, refuse)
    try:
        light = registry.view(step.path, query, caller, first)
        second.memory = dict(first.memory)
        dark = registry.view(step.path, query, caller, second)
    except _MissingModel as missing:
        raise DeckError(str(missing)) from None
    models = [host.start_model(), *host.class_models(), *(query.get(name, "") for name in MODEL_SETTINGS)]
    models += light.acquired_models
    has_runs = "run" in query or any(name.startswith(RUN_PREFIX) for name in models)
    bases = [job.run.recipe.base for job in access(caller).own_runs()] if has_runs else []
    return OfflineView(light, dark, first.children, PathRedactor([*models, *bases]))
