"""`bv.show`: from a route with Python values for its settings, or from a result, to that page's view."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import Any

import pandas as pd

from bertviz_core.analysis.evaluation.evaluate import as_files
from bertviz_core.analysis.trace import Trace
from bertviz_core.api import Model, load
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.export.cell import ShownView
from bertviz_core.export.offline_view import MissingModel, OfflineView, compute_view
from bertviz_core.server import upload_store
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.text.files.decoding import File
from bertviz_core.ui.needed_models import MODEL_SETTINGS
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Text
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.settings import COMMON_SETTINGS, SCREEN_SETTINGS, Settings, format_value
from bertviz_core.ui.view import Screen, View
from bertviz_core.viewer.notebook import NotebookViewer


class _WrongArgument(Exception):
    """Not an ExplorerError, which the page would turn into a notice."""


@dataclass
class _Arguments(Settings):
    """Settings from a call. Where a link's wrong value is ignored, an argument's is refused."""

    given: dict[str, Any] = field(default_factory=dict)

    def reject(self, name: str, expected: str) -> None:
        raise _WrongArgument(f"{name}={self.values[name]!r:.80} cannot be shown: it must be {expected}.")

    def files(self, name: str) -> KeyedArgument[Sequence[File]] | None:
        """What a page takes as an upload is a path here, several, a table or a list of texts."""
        if name in self.given:
            self.put(**{name: upload_store.put(self.caller, tuple(as_files(self.given.pop(name))))})
        return super().files(name)


def _page(route: str) -> Page:
    if route not in ROUTES:
        choices = ", ".join(f'"{path}"' for path in ROUTES)
        raise ExplorerError(f'There is no page {quoted(route)}. The routes are {choices}; "" is Attention.')
    return ROUTES[route].page


def _refuse_unknown_settings(page: Page, settings: Mapping[str, object]) -> None:
    known = (page.setting_names | COMMON_SETTINGS) - SCREEN_SETTINGS
    if unknown := sorted(set(settings) - known):
        raise ExplorerError(f"This page has no setting {quoted(unknown[0])}. It has {', '.join(sorted(known))}.")


def _named_for_a_link(model: Model, taken: Mapping[str, Model]) -> Model:
    """Pages tell models apart by name. One from memory has that of the checkpoint that it may be trained on from."""
    name = model.name if model.sentence_files.folders else f"{model.name} (in memory)"
    if taken.get(name, model) is not model:
        name = f"{name} (second)"
    return model if name == model.name else replace(model, name=name)


def _link_value(value: object) -> str:
    """A link lists whole numbers, such as those of rows, with commas."""
    if isinstance(value, list | tuple | pd.Series) and all(isinstance(one, Integral) for one in value):
        return ",".join(map(str, value))
    return format_value(value)


def _compute(page: Page, show_page: Callable[[View], None], settings: Mapping[str, Any]) -> OfflineView:
    _refuse_unknown_settings(page, settings)
    given, caller = {name: value for name, value in settings.items() if value is not None}, Caller(OWNER)
    models: dict[str, Model] = {}
    for setting in (name for name in MODEL_SETTINGS if name in given):
        model = _named_for_a_link(value if isinstance(value := given[setting], Model) else load(value), models)
        models[model.name], given[setting] = model, model.name
    if own := given.get("tuned") or given.get("writer"):  # so that the page does not wait for the default model
        given.setdefault("model", own)
    link = {name: _link_value(value) for name, value in given.items()}

    def make_view(screen: Screen) -> View:
        arguments = _Arguments.from_query(link, page.setting_names, caller)
        arguments.given = dict(given)
        return page.build(arguments, screen, show_page)

    while True:
        try:
            with ExitStack() as stack:
                for name, model in models.items():
                    stack.enter_context(MODEL_STORE.lent(name, model))
                return compute_view(page.folder, make_view, link, caller)
        except _WrongArgument as error:
            raise ExplorerError(str(error)) from None
        except MissingModel as missing:  # one of the page's own, which the app would offer to download
            if (name := missing.args[0]) in models:
                raise ExplorerError(f"{quoted(name)} cannot be shown. {missing.args[1]}") from None
            models[name] = load(name)


def _shown(page: Page, offline: OfflineView) -> ShownView:
    view = offline.light
    has_failed = any(part.kind == "error" for part in view.all(Text))
    if has_failed or (view.notices and not (view.figures or view.tables or view.reading)):
        raise ExplorerError(view.notices)
    return ShownView(page.question, offline)


def show(subject: Any, /, **settings: Any) -> ShownView | NotebookViewer:
    """A view of the app, for a notebook's cell or for `.save("picture.html")`.

    `subject` is a route, such as "what-matters", with the settings of its links. A model may be a `Model` or a name,
    and an upload a path. Or it is a result of a `Model`, with the settings that choose among its pictures.
    """
    if isinstance(subject, str):
        page = _page(subject.strip("/"))
        return _shown(page, _compute(page, page.show, settings))
    if isinstance(subject, Trace):
        return subject.show(**settings)
    for page in (route.page for route in ROUTES.values()):
        if draw := page.results.get(type(subject)):
            return _shown(page, _compute(page, partial(_draw_result, draw, subject), settings))
    raise ExplorerError(
        f'There is no picture of {type(subject).__name__}. Give a route, such as "what-matters", or the result of '
        "trace, evaluate, against, compare, similarity, generate or attribute."
    )


def _draw_result(draw: Callable[[View, Any], None], result: object, view: View) -> None:
    draw(view, result)
    if unused := sorted(view.settings.from_link - view.settings.read):
        raise _WrongArgument(
            f"This picture of a result has no setting {quoted(unused[0])}. "
            f"It has {', '.join(sorted(view.settings.read - SCREEN_SETTINGS)) or 'none'}."
        )
