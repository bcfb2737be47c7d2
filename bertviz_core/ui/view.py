"""A view is a value: settings go in, and figures, tables and a reading come out. Nothing here knows Streamlit.

A page's function fills a `View`. A control is a part like any other: it returns its setting's value at once, and says
what a click would change. With a `Screen`, each part is also drawn as it is added, so a wait hides nothing before it.
"""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import CATALOGUE, short_name
from bertviz_core.checkpoints.home import SHIPPED_MODELS
from bertviz_core.errors import ExplorerError
from bertviz_core.server import host
from bertviz_core.server.queue_job import JobStatus
from bertviz_core.server.upload_store import is_key
from bertviz_core.server.work_queue import QUEUE
from bertviz_core.ui.layout import Layout
from bertviz_core.ui.parts import LEVELS, Box, Button, ButtonGroup, Code, Control, Handler, Part, Text
from bertviz_core.ui.prediction import Prediction
from bertviz_core.ui.settings import COMMON_SETTINGS, Number, Settings
from bertviz_core.ui.snippet import picture_call, snippet
from bertviz_core.ui.waiting import waiting_text
from bertviz_core.viewer.palette import LIGHT, Palette

T = TypeVar("T")

TOP = "title_row"  # memory["scroll to"] names the key of a part, which the browser then brings into view
BACK_TO_EXAMPLE = "Back to the example"


class StopPage(Exception):
    """Ends a page's function early. The view already holds a notice that says why."""


class RerunPage(Exception):
    """The settings changed while the view was being built, so it must be built again."""


class Screen:
    """Where a view is shown. This one shows nothing, for the tests and for decks."""

    palette: Palette = LIGHT
    tab = ""  # the id of the browser's tab
    offline = False  # the view goes into a file, so no server will answer its pictures
    on_projector = False  # the view is not shown, but the presented step needs it

    def __init__(self) -> None:
        self.memory: dict[str, Any] = {}  # lasts until the user leaves the page or reloads; it is in no link
        self.pressed: set[str] = set()  # the keys of actions that were clicked

    def draw(self, box: Box, part: Part) -> None:
        pass

    def link(self, path: str, **settings: object) -> dict[str, str]:
        """The attributes of an <a> that leads to another page, for a picture that draws its own links."""
        return {"href": f"./{path}?{urlencode(settings)}"}

    def user_sentence(self) -> Mapping[str, str]:
        """What the user last typed, on any page, as the settings `text` and `pair`."""
        return {}

    def show_progress(self, text: str, fraction: float = 0.0, can_cancel: bool = False) -> None:
        """Called often during a wait, and with no text at its end. It raises if the user has moved on."""

    def report_missing(self, name: str, reason: str = "") -> None:
        """The view needs this model or run, and is about to say that it is not here. An export raises instead."""


class View(Layout):
    def __init__(self, settings: Settings, prose: Mapping[str, str], screen: Screen | None = None) -> None:
        self.settings, self.screen = settings, screen or Screen()
        super().__init__(prose, self.screen.draw)
        self.palette, self.memory, self.caller = self.screen.palette, self.screen.memory, settings.caller
        self.route = ""  # its page's path
        self.about: dict[str, str] = {}  # the model and the text, by which exports name themselves
        self.examples: set[str] = set()  # texts that the page offers, which do not follow the user to other pages
        self.has_small_vocabulary = False  # the model was trained here, and cannot read the page's examples
        self.checks_passed = False  # every question of Check yourself has its right answer
        self.prediction: Prediction | None = None  # what a class could guess before it sees this view
        self.model_settings: Sequence[str] = ()
        self.text_settings: Sequence[str] = ()  # choices within the sentence, such as the word to hide
        self.exit_stack = ExitStack()  # keeps the models that it uses in memory
        self.acquired_models: list[str] = []
        self.started = time.monotonic()

    @property
    def notices(self) -> str:
        return " ".join([*self.settings.notices, *(part.text for part in self.all(Text) if part.kind in LEVELS)])

    @property
    def is_presented(self) -> bool:
        """Whether a room waits for it. Its work then goes before all other."""
        return self.screen.on_projector or (self.caller.can_teach and self.settings.flag("present"))

    @property
    def has_own_model(self) -> bool:
        """Whether a chosen model is the user's, and none that comes with the app."""
        values = self.settings.values
        names = [values.get("model") or host.start_model(), values.get("tuned"), values.get("writer")]
        return any(short_name(name) not in (*CATALOGUE, *SHIPPED_MODELS) for name in names if name)

    def compute(self, function: Callable[..., T], *args: Hashable) -> T:
        """`function(*args)`, through the queue and the cache. A model runs only here or in `compute_long`."""
        return self._run_queued("Working", function, args, long=False)

    def compute_long(self, description: str, function: Callable[..., T], *args: Hashable) -> T:
        """The same for a long job, `function(*args, progress=…)`. It waits its turn, and can be cancelled."""
        if self.memory.get("cancelled") == self.settings.change_count:
            with self.row():
                self.notice(f"Cancelled: {description[0].lower()}{description[1:]}.")
                self.button("Start again")
            raise StopPage
        return self._run_queued(description, function, args, long=True)

    def _run_queued(self, description: str, function: Callable[..., T], args: tuple[Hashable, ...], long: bool) -> T:
        def waiting(status: JobStatus) -> None:
            text = waiting_text(description, status, time.monotonic() - self.started)
            self.screen.show_progress(text, min(1.0, status.done / max(1, status.total)), long)

        result = QUEUE.result(function, args, long, self.started, waiting, self.is_presented)
        self.screen.show_progress("")
        return result

    def control(
        self, kind: str, label: str, name: str, value: T, on_change: Handler | None = None, **options: Any
    ) -> T:
        """Any widget. A change goes to `on_change`, or else to the setting `name`. `options` are Streamlit's."""
        settings = self.settings
        self.add(Control(kind, name, label, value, on_change or (lambda new: settings.change(**{name: new})), options))
        return value

    def slider(self, label: str, name: str, default: Number, low: Number, high: Number, **options: Any) -> Number:
        value = self.settings.number(name, default, low, high)
        return self.control("slider", label, name, value, min_value=low, max_value=high, **options)

    def number_box(self, label: str, name: str, default: Number, low: Number, high: Number, **options: Any) -> Number:
        value = self.settings.number(name, default, low, high)
        return self.control("number", label, name, value, min_value=low, max_value=high, **options)

    def switch(self, label: str, name: str, default: bool = False, **options: Any) -> bool:
        return self.control("switch", label, name, self.settings.flag(name, default), **options)

    def menu(self, label: str, name: str, choices: Mapping[T, str], default: T | None = None, **options: Any) -> T:
        """`choices` maps each value, as the URL spells it, to its label, which may be anyone's text."""
        value = self.settings.choice(name, list(choices), default)
        return self.control("menu", label, name, value, choices=choices, **options)

    def text_box(self, label: str, name: str, default: str = "", kind: str = "line", **options: Any) -> str:
        """A "line", a "sentence", which grows, or a "text", in which Enter starts a new line."""
        return self.control(kind, label, name, self.settings.text(name, default), **options)

    def private_text(self, label: str, name: str, default: str = "", **options: Any) -> str:
        """For pasted data. It stays with its owner across pages and reloads, and the link only names it."""
        keep = partial(self.settings.change_privately, name)
        return self.control("text", label, name, self.settings.text(name, default), keep, **options)

    def choices(
        self, label: str, name: str, choices: Mapping[T, str], default: T | None = None, label_visible: bool = False
    ) -> T:
        """A few choices side by side, such as the view switch. The label is for screen readers, unless `shown`."""
        value, change = self.settings.choice(name, list(choices), default), self.settings.change
        buttons = [
            Button(f"{name}={choice}", text, partial(change, **{name: choice}), "chosen" if choice == value else "")
            for choice, text in choices.items()
        ]
        self.add(ButtonGroup(name, label, buttons, segmented=True, label_visible=label_visible))
        return value

    def button(
        self, label: str, changes: Mapping[str, object] | None = None, variant: str = "", tooltip: str = ""
    ) -> None:
        """A button that changes settings. With no changes, it only builds the view again."""
        self.add(Button(label, label, partial(self.settings.change, **changes or {}), variant, tooltip))

    def action(
        self, label: str, callback: Callable[[], object], variant: str = "", tooltip: str = "", key: str = ""
    ) -> None:
        """A button that does more. `callback` runs in the next run, so it sees all that was typed before."""
        if (key := key or label) in self.screen.pressed:
            self.screen.pressed.discard(key)
            self.settings.change()
            try:
                callback()
            except ExplorerError as error:
                self.settings.notify(str(error))
                self.memory["scroll to"] = TOP
            raise RerunPage
        self.add(Button(key, label, None, variant, tooltip))

    def try_this(self, experiments: Mapping[str, Mapping[str, object]], keep: Sequence[str] = ()) -> None:
        """A button for each experiment, which resets the page's settings and then applies the experiment's.

        An experiment without a text keeps the choices within the user's sentence, and the settings in `keep`.
        One with a text belongs to the page's example, so it is left out beside the user's own text or model.
        """
        settings, memory, kept = self.settings, self.memory, {*keep, *self.text_settings}

        def start(changes: Mapping[str, object]) -> None:
            own = [name for name, value in settings.values.items() if name not in COMMON_SETTINGS and not is_key(value)]
            cleared = [*own, "pair", "token"] if "text" in changes else [name for name in own if name not in kept]
            settings.change(**dict.fromkeys(cleared) | dict(changes))
            memory["scroll to"] = TOP

        self.examples |= {str(changes.get(name)) for changes in experiments.values() for name in ("text", "pair")}
        has_own_text = settings.values.get("text", "").strip() and settings.values["text"] not in self.examples
        has_own_model = self.has_own_model or self.has_small_vocabulary
        buttons = [
            Button(label, label, partial(start, changes))
            for label, changes in experiments.items()
            if not ((has_own_text or has_own_model) and "text" in changes)
        ]
        if len(buttons) < len(experiments) and not has_own_model:
            buttons.append(Button(BACK_TO_EXAMPLE, BACK_TO_EXAMPLE, partial(start, {"text": None})))
        if buttons:
            self.add(ButtonGroup("try_this", "Try this", buttons), self.slots["try_this"])

    def python(self, model: Model, *lines: str) -> None:
        """The lines that print every figure of the view's reading, given `model`. Write users' text with `!r`."""
        name, route, settings = model.name, self.route, self.settings
        setting = own.setting if (own := self.memory.get("own model")) else "model"
        source = Code("The same in Python", lambda: snippet(name, lines, picture_call(route, settings, setting)))
        self.add(source, self.slots["formula"])

    def hidden_for_guess(self, *question: Hashable) -> bool:
        """Whether the answer to `question` is hidden until the class has guessed. If so, a button reveals it."""
        asked, settings = hash(question), self.settings
        if not (settings.flag("present") and settings.flag("guess")) or self.memory.get("revealed") == asked:
            return False
        reveal = partial(self.memory.update, revealed=asked)
        self.add(Button("guess_first", "What will the model say? Guess, then click", reveal, "curtain"))
        return True

    def guess_first(self, *question: Hashable) -> None:
        if self.hidden_for_guess(*question):
            raise StopPage
