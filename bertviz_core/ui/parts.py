"""What a view is made of. Each is a plain value; a renderer (ui/streamlit or export) draws it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

import pandas as pd

from bertviz_core.figures.spec import Figure
from bertviz_core.wording import Reading

Handler = Callable[[Any], None]  # runs before the next view is made, and changes its settings
Level = Literal["info", "warning", "error"]
LEVELS = get_args(Level)


@dataclass(eq=False)
class Box:
    """A container. Inside `with box:`, new parts are added to it."""

    kind: str  # "slot", "row", "group", "columns", "column", "fold" or "popover"
    name: str
    options: Mapping[str, Any]
    box_stack: list["Box"] = field(repr=False)

    def __enter__(self) -> "Box":
        self.box_stack.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        self.box_stack.pop()


@dataclass(frozen=True)
class Text:
    kind: str  # "markdown" and "formula" must be trusted; "caption", "heading", "plain" and each Level are escaped
    text: str


@dataclass(frozen=True)
class Explanation:
    """Plain text of ours, in which the glossary's terms get a tooltip."""

    text: str
    css_class: str


@dataclass(frozen=True)
class Feedback:
    reading: Reading
    right: bool


@dataclass(frozen=True)
class Chart:
    key: str
    title: str
    figure: Figure
    on_point: Handler | None = None


@dataclass(frozen=True)
class Precomputed:
    """A picture's handler, with the values that its script may send. The static site computes their views ahead."""

    handler: Handler
    values: Sequence[Any]

    def __call__(self, value: Any) -> None:
        self.handler(value)


@dataclass(frozen=True)
class Picture:
    """Drawn by a script of our own, with the style sheet of the same name if there is one."""

    key: str
    title: str  # empty if it is nothing to export
    script: Path
    data: Any
    on: Mapping[str, Handler]  # by the name in the script's setTriggerValue
    on_state: Mapping[str, Handler]  # by the name in its setStateValue
    style: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    rows: pd.DataFrame
    shown: bool = False  # otherwise it is only exported: the numbers behind a figure
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Download:
    title: str
    name: str
    mime: str
    write: Callable[[], bytes]
    button: bool = False  # whether it has a button on the page, besides its entry under Export


@dataclass(frozen=True)
class Code:
    title: str
    source: Callable[[], str]
    formula: str = ""


@dataclass(frozen=True)
class Control:
    kind: str  # "slider", "number", "switch", "menu", "line", "sentence", "text" or "upload"
    name: str
    label: str
    value: Any
    on_change: Handler
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Button:
    key: str
    label: str
    on_click: Callable[[], None] | None  # None for an action, which runs while the next view is made
    variant: str = ""  # "primary", "pill", "curtain", "chosen" or "disabled", with spaces between
    tooltip: str = ""


@dataclass(frozen=True)
class ButtonGroup:
    """Several that belong together, such as the choices of one setting."""

    key: str
    label: str
    buttons: Sequence[Button]
    segmented: bool = False
    label_visible: bool = False  # otherwise it is for screen readers


@dataclass(frozen=True)
class Link:
    label: str
    path: str
    settings: Mapping[str, object]


TextPart = Text | Explanation | Reading | Feedback
Part = Box | TextPart | Chart | Picture | Table | Download | Code | Control | Button | ButtonGroup | Link
