"""A view computed for a file: once in each theme, and with the tree of its parts."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bertviz_core.checkpoints.home import RUN_PREFIX
from bertviz_core.export.redaction import PathRedactor
from bertviz_core.server import host
from bertviz_core.server.identity import Caller
from bertviz_core.server.runs import access
from bertviz_core.ui import registry
from bertviz_core.ui.needed_models import MODEL_SETTINGS
from bertviz_core.ui.parts import Box, Part
from bertviz_core.ui.view import Screen, View
from bertviz_core.viewer.palette import DARK, LIGHT, Palette


class MissingModel(Exception):
    """Its arguments are the model's name and the reason, if any. A page would turn an ExplorerError into a notice."""


class OfflineScreen(Screen):
    offline = True

    def __init__(self, palette: Palette, on_status: Callable[[str], object]) -> None:
        super().__init__()
        self.palette, self.on_status = palette, on_status
        self.children: dict[Box, list[Part]] = defaultdict(list)

    def draw(self, box: Box, part: Part) -> None:
        self.children[box].append(part)

    def link(self, path: str, **settings: object) -> dict[str, str]:
        return {}

    def show_progress(self, text: str, fraction: float = 0.0, can_cancel: bool = False) -> None:
        self.on_status(text)

    def report_missing(self, name: str, reason: str = "") -> None:
        raise MissingModel(name, reason)


@dataclass(frozen=True)
class OfflineView:
    folder: Path  # of its page
    light: View
    dark: View
    children: dict[Box, list[Part]]  # of the light view's boxes
    redactor: PathRedactor


MakeScreen = Callable[[Palette, Callable[[str], object]], OfflineScreen]


def compute_view(
    folder: Path,
    make_view: Callable[[Screen], View],
    query: Mapping[str, str],
    caller: Caller,
    on_status: Callable[[str], object] = str,
    screen: MakeScreen = OfflineScreen,
) -> OfflineView:
    """The second theme costs little, since every result is in the cache by then."""
    light_screen, dark_screen = screen(LIGHT, on_status), screen(DARK, on_status)
    light = make_view(light_screen)
    dark_screen.memory = dict(light_screen.memory)
    dark = make_view(dark_screen)
    models = [host.start_model(), *host.class_models(), *(query.get(name, "") for name in MODEL_SETTINGS)]
    models += [*light.acquired_models, *(name for key, name in light.about.items() if "model" in key)]
    has_runs = "run" in query or any(name.startswith(RUN_PREFIX) for name in models)
    bases = [job.run.recipe.base for job in access(caller).own_runs()] if has_runs else []
    return OfflineView(folder, light, dark, light_screen.children, PathRedactor([*models, *bases]))


def build_view(
    path: str,
    query: Mapping[str, str],
    caller: Caller,
    on_status: Callable[[str], object] = str,
    screen: MakeScreen = OfflineScreen,
) -> OfflineView:
    """The view of the link `/path?query`."""
    make_view = partial(registry.view, path, query, caller)
    return compute_view(registry.ROUTES[path].folder, make_view, query, caller, on_status, screen)
