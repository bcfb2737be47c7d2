"""One browser tab: its page, the settings that carry over to the next page, and its history."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from bertviz_core.decks import lecture
from bertviz_core.server.identity import Caller
from bertviz_core.ui.lecture import presenting
from bertviz_core.ui.registry import ROUTES, next_stop
from bertviz_core.ui.settings import COMMON_SETTINGS, Settings, format_value
from bertviz_core.ui.widgets.sentences import HAS_SENTENCE_BOX

SENTENCE_SETTINGS = ("text", "pair")
ANY_SENTENCE = "any"  # the sentence id of a link that has settings of its own, but no text
SAME_LESSON = "lesson"  # and that of a link to another view of this lesson


def relative_url(path: str, query: Mapping[str, str]) -> str:
    """Relative to any page, so that a proxy's prefix stays."""
    return f"./{path}?{urlencode(query, errors='replace')}" if query else f"./{path}"


def parse_url(url: str) -> tuple[str, dict[str, str]]:
    parts = urlsplit(url)
    path = parts.path.rstrip("/").rpartition("/")[2]
    return path if path in ROUTES else "", dict(parse_qsl(parts.query, keep_blank_values=True))


@dataclass
class Session:
    caller: Caller
    path: str = field(init=False)
    settings: Settings = field(init=False)
    memory: dict[str, Any] = field(default_factory=dict)  # the page's `view.memory`
    click_handlers: dict[str, Callable[[], None] | None] = field(default_factory=dict)  # on the screen, by key
    pressed: set[str] = field(default_factory=set)  # actions that wait for the next view
    pending_callbacks: list[Callable[[], None]] = field(default_factory=list)  # clicks, run after the typed input
    saved_settings: dict[str, dict[str, str]] = field(default_factory=dict)  # by page: the settings that it resumes
    examples: set[str] = field(default_factory=set)  # every text that a page has offered
    typed: dict[str, str] = field(default_factory=dict)  # the user's own sentence, while an example stands in its box
    rewritten: set[str] = field(default_factory=set)  # what links made of that sentence, such as its masked version
    page_loads: int = 0
    url_is_current: bool = False  # after a restart, a tab's first run has the URL that it was loaded with long ago
    history_steps: int = 0  # before this page was loaded
    previous_url: str = ""  # the last page's, with all that was typed on it

    def load_page(self, path: str, query: Mapping[str, str]) -> None:
        if self.page_loads:
            self.typed = self.user_sentence()
            page, own = ROUTES[self.path].page, self.page_settings()
            resumed = {name: own[name] for name in page.resumed_settings.split() if name in own}
            self.saved_settings[self.path] = {} if self.examples.issuperset(resumed.values()) else resumed
            if query.get("model") != self.settings.values.get("model"):
                self._clear_model_settings()
        self.path, self.settings = path, Settings.from_query(query, ROUTES[path].page.setting_names, self.caller)
        self.memory, self.click_handlers, self.pressed, self.previous_url = {}, {}, set(), ""
        self.url_is_current = bool(self.page_loads)
        self.page_loads += 1

    @property
    def url(self) -> str:
        return relative_url(self.path, self.settings.values)

    @property
    def history_index(self) -> int:
        """The browser adds an entry to its history whenever this grows."""
        return self.history_steps + self.settings.change_count

    @property
    def sentence_id(self) -> str:
        """Tells whether a link was drawn for the sentence that is in the boxes now."""
        return f"{hash(tuple(map(self.settings.values.get, SENTENCE_SETTINGS))):x}"

    def page_settings(self) -> dict[str, str]:
        return {name: value for name, value in self.settings.values.items() if name not in COMMON_SETTINGS}

    def user_sentence(self) -> dict[str, str]:
        """The sentence that carries over to other pages: what was typed, not an example or a rewritten version."""
        values, from_link = self.settings.values, self.settings.from_link
        given = {name: values[name] for name in SENTENCE_SETTINGS if values.get(name, "").strip()}
        own = {
            name: text
            for name, text in given.items()
            if text not in self.examples and not (name in from_link and text in self.rewritten)
        }
        if "text" in values and "text" not in given:  # the user emptied the box
            return own
        is_new = "text" in own and (own == given or own["text"] != self.typed.get("text"))
        return own if is_new else self.typed | own

    def _note_rewritten(self, texts: Mapping[str, str], original: Mapping[str, str]) -> None:
        self.rewritten |= {
            texts[name] for name in SENTENCE_SETTINGS if name in texts and texts[name] != original.get(name)
        }

    def _clear_model_settings(self) -> None:
        for path, settings in self.saved_settings.items():
            for name in ROUTES[path].page.model_settings.split():
                settings.pop(name, None)

    def names_a_view(self, settings: Mapping[str, object]) -> bool:
        lesson = ROUTES[self.path].lesson
        return lesson is not None and any(settings == lesson.query(name) for name in lesson.views)

    def href(self, path: str, own: Mapping[str, object] | None = None) -> str:
        """A link that holds all its state. One to another model, or with a text of its own, opens on that."""
        own, values = own or {}, self.settings.values
        other_model = "model" in own and own["model"] != values.get("model")
        carried = ["present", "guess", "deck", *([] if other_model else ["model", "layer", "head"])]
        query = {name: values[name] for name in carried if name in values}
        query |= {} if other_model or "text" in own else self.user_sentence()
        if not own:
            query |= self.page_settings() if path == self.path else self.saved_settings.get(path, {})
            query |= ROUTES[path].start_query if path != self.path else {}
        elif path == self.path and self.names_a_view(own):  # as the view switch would, it keeps all else
            query = dict(values)
        linked = Settings(frozenset(), self.caller, query)
        linked.put(**{name: None if value in (None, "") else format_value(value) for name, value in own.items()})
        return relative_url(path, linked.values)

    def navigate(self, url: str) -> None:
        step, previous_url = self.history_index, self.url
        self.load_page(*parse_url(url))
        self.history_steps, self.previous_url = step + 1, previous_url

    def move_in_deck(self, move: Callable[[int], None], direction: int) -> None:
        """Move the lecture on from the step that this tab shows, and follow it."""
        if choose_class := self.memory.pop("choose class", None):  # the projector asks whether a new class begins
            choose_class(direction > 0)
        elif current := presenting.presented_step(self.settings):
            lecture.go_to(current.deck_id, current.step.id)
            move(direction)
            self.sync_with_lecture()

    def sync_with_lecture(self) -> None:
        """Go to the step that the teacher chose on another screen, and run the student's sentence that they picked."""
        if not (shown := self.memory.get("on the projector")) or not (current := lecture.current_step()):
            return
        pinned = self.memory.get("chosen tokens", {}).get("token", (None, None))[1]
        if (sentence := presenting.pop_requested_sentence()) or presenting.step_url(
            current.deck_id, current.step
        ) != shown:
            self.navigate(presenting.step_url(current.deck_id, current.step))
        if sentence:
            self.settings.put(**presenting.settings_for_sentence(sentence, current.step, self.caller))
            self.memory |= {"chosen tokens": {}, "pin again": pinned}

    def leave_deck(self) -> None:
        lecture.end()
        self.navigate(relative_url("deck", {"open": self.settings.text("deck").partition("-")[0]}))

    def handle_event(self, event: Mapping[str, Any]) -> None:
        """Handle one event that events.js sent. Whatever the user typed before it is already applied."""
        self.typed = self.user_sentence()  # the click may put an example in its place
        match event:
            case {"typed": dict(typed)}:  # after a reload, from the browser's history
                self.typed = {name: typed[name] for name in SENTENCE_SETTINGS if isinstance(typed.get(name), str)}
                self._note_rewritten(self.settings.values, self.typed)
            case {"went": str(url)}:  # Back or Forward
                self.load_page(*parse_url(url))
            case {"room": True}:
                self.url_is_current = True
                self.sync_with_lecture()
            case {"turn": -1 | 1 as step} if "deck" in self.settings:
                self.move_in_deck(lecture.advance, step)
            case {"turn": -1 | 1 as step}:
                self.navigate(self.href(*next_stop(self.path, self.settings.values, step)[1:]))
            case {"follow": str(url), "sentence": str(drawn_for)}:
                path, query = parse_url(url)
                if not drawn_for:  # it has no settings of its own
                    url = self.href(path)
                elif drawn_for == SAME_LESSON and (lesson := ROUTES[path].lesson):
                    url = self.href(path, lesson.query(query.get(lesson.setting, lesson.default_view)))
                elif drawn_for == ANY_SENTENCE:
                    url = self.href(
                        path, {name: value for name, value in query.items() if name not in SENTENCE_SETTINGS}
                    )
                elif drawn_for != self.sentence_id:
                    fresh = {name: self.settings.values.get(name) for name in SENTENCE_SETTINGS}
                    url = self.href(path, query | fresh | {"token": None, "target": None})
                elif self.memory.get(HAS_SENTENCE_BOX):
                    self._note_rewritten(query, self.settings.values)
                self.navigate(url)
            case {"press": str(key)} if key in self.click_handlers:
                if on_click := self.click_handlers[key]:
                    on_click()
                else:
                    self.pressed.add(key)
                self.sync_with_lecture()
