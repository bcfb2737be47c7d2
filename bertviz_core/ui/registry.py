"""The app's pages in the order of the sidebar, and the one way to a page's view."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from bertviz_core.server import host
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.ui.course import LESSONS, Lesson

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
    follows: bool = True  # Next leads to it

    @property
    def lesson(self) -> Lesson | None:
        return LESSONS.get(self.path)

    @property
    def start_query(self) -> dict[str, str]:
        return self.lesson.start_query if self.lesson else {}

    @property
    def key(self) -> str:
        """A name that is never empty, unlike Attention's path."""
        return self.path or "attention"

    @cached_property
    def folder(self) -> Path:
        return host.APP_FOLDER / "pages" / self.key.replace("-", "_")

    @cached_property
    def page(self) -> Page:
        return import_module(f"pages.{self.folder.name}.page").PAGE


ROUTES = {
    route.path: route
    for route in (
        *(Route("Course", f"{lesson.number} {lesson.title}", path) for path, lesson in LESSONS.items()),
        Route("Course", "Build BERT", "build"),
        Route("Course", "Glossary", "glossary", follows=False),
        Route("Investigate", "Head atlas", "atlas"),
        Route("Investigate", "What matters", "what-matters"),
        Route("Investigate", "Compare", "compare"),
        Route("Investigate", "Tasks", "tasks"),
        Route("Investigate", "Your data", "data"),
        Route("Teach", "Decks", "deck", follows=False),
    )
}


def route_of(folder: Path) -> str:
    """The path of the page in this folder."""
    return "" if folder.name == "attention" else folder.name.replace("_", "-")


def next_route(path: str, step: int = 1) -> Route:
    """The next page, or with −1 the one before; after the last comes the first."""
    paths = [other for other, route in ROUTES.items() if route.follows or other == path]
    return ROUTES[paths[(paths.index(path) + step) % len(paths)]]


def next_stop(path: str, query: Mapping[str, str], step: int = 1) -> tuple[str, str, dict[str, str]]:
    """Where Next leads from a link, or with −1 Back: a label, a path, and the settings that name a view there."""
    if (lesson := ROUTES[path].lesson) and (name := lesson.neighbour(query, step)):
        return lesson.core[name], path, lesson.query(name)
    route = next_route(path, step)
    if not (lesson := route.lesson):
        return route.title, route.path, {}
    return lesson.title, route.path, lesson.query(list(lesson.core)[-1]) if step < 0 else {}


def view(path: str, query: Mapping[str, object], caller: Caller | None = None, screen: Screen | None = None) -> View:
    """What the link `/path?query` shows, without a browser."""
    from bertviz_core.ui.settings import Settings

    page = ROUTES[path].page
    link = {name: str(value) for name, value in query.items()}
    return page.build(Settings.from_query(link, page.setting_names, caller or Caller(OWNER)), screen)
