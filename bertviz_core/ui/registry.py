"""The app's pages in the order of the sidebar, and the one way to a page's view."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from bertviz_core.server import host
from bertviz_core.server.identity import OWNER, Caller

if TYPE_CHECKING:  # the pages are listed before torch is imported
    from bertviz_core.ui.page import Page
    from bertviz_core.ui.view import Screen, View

if str(host.APP_FOLDER) not in sys.path:
    sys.path.insert(0, str(host.APP_FOLDER))


@dataclass(frozen=True)
class Route:
    group: str
    title: str
    path: str  # in the URL; the folder is pages/PATH, with "_" for "-"
    in_course: bool = True  # Next leads to it
    first_view: str = ""  # where the sidebar and Next lead, if the bare path must keep another view

    @cached_property
    def folder(self) -> Path:
        return host.APP_FOLDER / "pages" / (self.path.replace("-", "_") or "attention")

    @cached_property
    def page(self) -> Page:
        return import_module(f"pages.{self.folder.name}.page").PAGE


ROUTES = {
    route.path: route
    for route in (
        Route("Explore", "The whole model", "model"),
        Route("Explore", "Attention", ""),
        Route("Explore", "Writing", "write", in_course=False),
        Route("Explore", "Glossary", "glossary", in_course=False),
        Route("Learn", "1 Tokens", "tokens"),
        Route("Learn", "2 Positions", "positions"),
        Route("Learn", "3 Inside a layer", "layer", first_view="hand"),
        Route("Learn", "4 Masking", "masking"),
        Route("Learn", "5 Fill the mask", "fill-mask"),
        Route("Learn", "6 Next sentence", "next-sentence"),
        Route("Train", "7 Copy task", "copy-task"),
        Route("Train", "8 Pre-train", "pretrain"),
        Route("Train", "9 Fine-tune", "finetune"),
        Route("Investigate", "Head atlas", "atlas"),
        Route("Investigate", "What matters", "what-matters"),
        Route("Investigate", "Compare", "compare"),
        Route("Investigate", "Tasks", "tasks"),
        Route("Investigate", "Your data", "data"),
        Route("Teach", "Decks", "deck", in_course=False),
    )
}


def next_route(path: str, step: int = 1) -> Route:
    """The next page, or with −1 the one before; after the last comes the first."""
    paths = [other for other, route in ROUTES.items() if route.in_course or other == path]
    return ROUTES[paths[(paths.index(path) + step) % len(paths)]]


def view(path: str, query: Mapping[str, object], caller: Caller | None = None, screen: Screen | None = None) -> View:
    """What the link `/path?query` shows, without a browser."""
    from bertviz_core.ui.settings import Settings
    from bertviz_core.ui.view import RerunPage, View

    page = ROUTES[path].page
    link = {name: str(value) for name, value in query.items()}
    settings = Settings.from_query(link, page.setting_names, caller or Caller(OWNER))
    while True:
        with suppress(RerunPage):
            return page.fill(View(settings, page.prose, screen))
