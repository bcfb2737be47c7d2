"""Which views the site holds. A state is one link of the app, and becomes one HTML file.

Each view of a lesson is a state, and so is all that one use of a control leads to from there. Their product would be
too large, so a second change usually starts again from the lesson's view.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urlencode

from bertviz_core.checkpoints.home import SHIPPED_MODELS
from bertviz_core.errors import COMMAND, ExplorerError, quoted
from bertviz_core.export.offline_view import MissingModel, OfflineScreen, OfflineView, build_view
from bertviz_core.export.site.frame import digest
from bertviz_core.export.site.instructions import LeftOut
from bertviz_core.export.site.moves import Move, MoveKey, find_moves
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.ui.course import Lesson
from bertviz_core.ui.needed_models import MODEL_SETTINGS
from bertviz_core.ui.parts import Control
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.settings import format_value
from bertviz_core.ui.view import View
from bertviz_core.viewer.palette import Palette

GLOSSARY, VIEWER = "glossary", ""
LIVE_SETTINGS = ("text", "pair", "layer", "head", "token", "target")
EVERY_MOVE = frozenset(["example", "button", "picture", "switch", "menu", "slider"])
MAX_REPEATS = 5  # of a button such as "Draw again"

Query = Mapping[str, str]
StateKey = tuple[str, str]  # the path, and the settings in a fixed order


def live_link(query: Query) -> str:
    """After a "#", so that the host never sees the text."""
    settings = urlencode({name: query[name] for name in LIVE_SETTINGS if query.get(name)})
    return f"live.html#{settings}" if settings else "live.html"


def site_views(lesson: Lesson) -> list[str]:
    return [name for name in lesson.views if name not in lesson.app_only]


def _needs_app(view: View) -> bool:
    """Whether it has a box for the user's own documents or files, or a notice that asks for what only the app has."""
    has_box = any(control.kind in ("text", "upload") for control in view.all(Control))
    return has_box or LeftOut().prose(view.notices) != view.notices


@dataclass(eq=False)
class State:
    path: str
    query: dict[str, str]
    file: str
    expands: frozenset[str] = frozenset()  # the kinds of its moves that get states of their own
    parent: "State | None" = None  # the state that it is one move away from
    route: tuple[MoveKey, ...] = ()  # the moves that led here
    moves: dict[MoveKey, Move] = field(default_factory=dict)
    texts: tuple[str, ...] = ()
    needs_app: bool = False


@dataclass(frozen=True)
class Target:
    file: str
    resets: bool = False  # an earlier choice is lost on the way


class SiteScreen(OfflineScreen):
    def __init__(self, link: Callable[..., str], palette: Palette, on_status: Callable[[str], object]) -> None:
        super().__init__(palette, on_status)
        self.find_link = link

    def link(self, path: str, **settings: object) -> dict[str, str]:
        return {"href": href} if (href := self.find_link(path, settings)) else {}


class Course:
    def __init__(self, lessons: Sequence[Lesson], on_status: Callable[[str], object] = str) -> None:
        self.lessons, self.on_status = {lesson.path: lesson for lesson in lessons}, on_status
        self.states: dict[StateKey, State] = {}  # a state may have several keys
        self.waiting: list[State] = []
        self.dead_ends: set[StateKey] = set()  # reached by a control such as "My file"
        self.views: dict[tuple[str, str], State] = {}  # by path and name: the state in which each view opens
        for lesson in lessons:
            for place, name in enumerate(site_views(lesson)):
                stem = f"{ROUTES[lesson.path].key}-{name}" if place else ROUTES[lesson.path].key
                file = f"{stem}.html" if self.states else "index.html"
                self.views[lesson.path, name] = self._add(State(lesson.path, lesson.query(name), file, EVERY_MOVE))
        self.glossary = self._add(State(GLOSSARY, {}, "glossary.html", EVERY_MOVE))

    def view_name(self, path: str, query: Query) -> str:
        return query.get(lesson.setting, lesson.default_view) if (lesson := self.lessons.get(path)) else ""

    def start(self, path: str) -> State:
        """Where the list of lessons and Next lead."""
        return self.views[path, next(iter(self.lessons[path].core))] if path in self.lessons else self.glossary

    def _key(self, path: str, query: Query) -> StateKey:
        named = {lesson.setting: self.view_name(path, query)} if (lesson := self.lessons.get(path)) else {}
        return path, urlencode(sorted({**query, **named}.items()))

    def _add(self, state: State) -> State:
        self.states[self._key(state.path, state.query)] = state
        self.waiting.append(state)
        return state

    def _add_new(self, path: str, query: Query, expands: frozenset[str], parent: State | None) -> State:
        file = f"{ROUTES[path].key}-{digest(self._key(path, query)[1])}.html"
        return self._add(State(path, dict(query), file, expands, parent))

    def _can_hold(self, path: str, query: Query, source: State) -> bool:
        """Not a view that only the app has, nor one that needs a further model."""
        models = {query[name] for name in MODEL_SETTINGS if name in query and query[name] != source.query.get(name)}
        is_known = (path, self.view_name(path, query)) in self.views or path == GLOSSARY
        return is_known and models <= {*SHIPPED_MODELS} and self._key(path, query) not in self.dead_ends

    def link(self, source: State, path: str, settings: Mapping[str, object]) -> str:
        """The file for a link to another page, or nothing if the site does not hold it."""
        query = {name: format_value(value) for name, value in settings.items() if value not in (None, "")}
        if not (query or path not in self.lessons):
            return self.start(path).file
        if not self._can_hold(path, query, source):
            return ""
        if known := self._find(path, query):
            return known.file
        if "picture" in source.expands or (source.parent and source.parent.expands == EVERY_MOVE):
            return self._add_new(path, query, frozenset(), None).file
        return live_link(query) if path == VIEWER and "text" in query else ""

    def _find(self, path: str, query: Query) -> State | None:
        """A link that only names a view leads to where that view opens."""
        if (lesson := self.lessons.get(path)) and query.keys() == {lesson.setting}:
            return self.views.get((path, query[lesson.setting]))
        return self.states.get(self._key(path, query))

    def _only_changes_view(self, state: State, move: Move) -> bool:
        changed = {name for name, _ in state.query.items() ^ move.query.items()}
        return state.path in self.lessons and changed == {self.lessons[state.path].setting}

    def _expand(self, state: State) -> None:
        """A core view's examples also get their pictures' clicks, and each of its states gets its switches."""
        lesson, is_view = self.lessons.get(state.path), state.expands == EVERY_MOVE
        is_core = is_view and lesson is not None and self.view_name(state.path, state.query) in lesson.core
        for move in state.moves.values():
            if move.is_current:
                self.states.setdefault(self._key(state.path, move.query), state)
        for key, move in state.moves.items():
            is_repeated = move.kind == "button" and set(state.route) == {key} and len(state.route) < MAX_REPEATS
            is_new = not (self._find(state.path, move.query) or self._only_changes_view(state, move))
            if (move.kind in state.expands or is_repeated) and is_new and self._can_hold(state.path, move.query, state):
                further = ["switch", "picture"] if move.kind == "example" else ["switch"]
                added = self._add_new(state.path, move.query, frozenset(further if is_core else []), state)
                added.route = (*state.route, key)

    def target(self, state: State, key: MoveKey) -> Target | None:
        """Where a move leads: to its own state, or else to that of the same move from an earlier state."""
        if not (move := state.moves.get(key)):
            return None
        if found := state if move.is_current else self._find(state.path, move.query):
            return Target(found.file)
        if self._only_changes_view(state, move):
            found = self.views.get((state.path, self.view_name(state.path, move.query)))
            return Target(found.file) if found else None
        for earlier in (state.parent, self.views.get((state.path, self.view_name(state.path, state.query)))):
            # A click in a picture, or a menu's choice, names a place in the text.
            if not earlier or (move.kind in ("picture", "menu") and earlier.texts != state.texts):
                continue
            if (same := earlier.moves.get(key)) and (found := self._find(state.path, same.query)):
                return Target(found.file, resets=True)
        return None

    def compute(self, state: State, **more: str) -> OfflineView:
        screen = partial(SiteScreen, partial(self.link, state))
        try:
            return build_view(state.path, state.query | more, Caller(OWNER), self.on_status, screen)
        except MissingModel as missing:
            name, reason = missing.args
            advice = reason or f"Fetch it with “{COMMAND} download {name}”."
            title = ROUTES[state.path].title
            raise ExplorerError(f"The lesson {quoted(title)} needs the model {quoted(name)}. {advice}") from None

    def _visit(self, state: State, offline: OfflineView) -> bool:
        """Add the states that it leads to. Returns False for a dead end, which is taken out."""
        view = offline.light
        state.texts = view.about.get("text", ""), view.about.get("pair", "")
        state.needs_app = _needs_app(view)
        parent, name = state.parent, self.view_name(state.path, state.query)
        if parent and state.needs_app and not self.views.get((state.path, name), parent).needs_app:
            self.dead_ends.add(key := self._key(state.path, state.query))
            del self.states[key]
            return False
        self.states.setdefault(self._key(state.path, view.settings.values), state)
        state.query, state.moves = dict(view.settings.values), find_moves(offline)
        self._expand(state)
        return True

    def explore(self) -> Iterator[tuple[State, OfflineView]]:
        """Every state with its view. A lesson's come only once all are known, so that `target` is final."""
        while self.waiting:
            path, computed = self.waiting[0].path, list[tuple[State, OfflineView]]()
            while state := next((one for one in self.waiting if one.path == path), None):
                self.waiting.remove(state)
                self.on_status(f"{ROUTES[path].title}, view {len(computed) + 1}")
                if self._visit(state, offline := self.compute(state)):
                    computed.append((state, offline))
            yield from computed
