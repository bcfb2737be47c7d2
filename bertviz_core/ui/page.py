"""What a folder under pages/ declares: its question, its settings and the function that makes its view."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.errors import EmptyTextError, ExplorerError, MissingHeadError
from bertviz_core.model.device import is_out_of_memory
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.server.work_queue import QueueFullError
from bertviz_core.ui import prose
from bertviz_core.ui.checks import Check, add_check
from bertviz_core.ui.needed_models import ParsedLink
from bertviz_core.ui.registry import route_of
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import RerunPage, Screen, StopPage, View
from bertviz_core.ui.widgets import picker


@dataclass(frozen=True)
class Page:
    """Its folder also holds prose.md, and may hold page.css."""

    question: str
    show: Callable[[View], None]
    settings: str = ""  # the names that its links may hold, besides those of every page
    model_settings: str = ""  # more names, of settings that are cleared when the model changes
    resumed_settings: str = ""  # those that are restored when the user returns through the sidebar
    sample_queries: str = ""  # query strings that lead to each of its other pictures, for the tests and the benchmarks
    minimap: str = ""  # for a lesson: which of "tokens vectors layers answer" it is about
    checks: Sequence[Check] = ()
    uses_sidebar_model: bool = True  # False if it runs no model, or has a model menu of its own
    own_models: Callable[[ParsedLink], list[str]] = lambda link: []  # the other models that a link needs, for decks
    results: Mapping[type, Callable[[View, Any], None]] = field(default_factory=dict)  # how `bv.show` draws each kind

    @cached_property
    def folder(self) -> Path:
        return Path(inspect.getfile(self.show)).parent

    @cached_property
    def setting_names(self) -> frozenset[str]:
        return frozenset([*self.settings.split(), *self.model_settings.split()])

    @cached_property
    def prose(self) -> dict[str, str]:
        """The frame itself shows "Intro", "Terms" and "Tour"."""
        return prose.sections(self.folder)

    def prose_items(self, heading: str) -> list[tuple[str, str]]:
        return prose.list_items(self.prose.get(heading, ""))

    def build(self, settings: Settings, screen: Screen | None, show: Callable[[View], None] | None = None) -> View:
        """The view, made again as often as the page changes its own settings."""
        screen = screen or Screen()  # one for all tries, since it holds the page's memory
        while True:
            with suppress(RerunPage):
                return self.fill(View(settings, self.prose, screen), show)

    def fill(self, view: View, show: Callable[[View], None] | None = None) -> View:
        """With `show`, the view holds only what that adds."""
        view.route, view.model_settings = route_of(self.folder), self.model_settings.split()
        with view.exit_stack:
            with _errors_as_notices(view):
                (show or self.show)(view)
            done = 0
            for number in range(0 if show else len(self.checks)):
                with view.slots["checks"], _errors_as_notices(view):
                    done += add_check(view, self.checks, number)
        view.checks_passed = 0 < done == len(self.checks)
        return view


@contextmanager
def _errors_as_notices(view: View) -> Iterator[None]:
    """An error that the user can do something about becomes a notice in the view."""
    try:
        yield
    except StopPage:
        pass
    except MissingHeadError as error:
        view.notice(str(error), "warning")
        picker.offer_model(view, DEFAULT_MODEL)
    except QueueFullError as error:
        view.notice(str(error), "warning")
        view.button("Try again")
    except ExplorerError as error:
        view.notice(str(error), "info" if isinstance(error, EmptyTextError) else "error")
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        if MODEL_STORE.fall_back_to_cpu():
            raise RerunPage from error
        view.notice("The computer ran out of memory. Try a shorter text or a smaller model.", "error")
