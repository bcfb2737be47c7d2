"""Parts as HTML, in which users' text is always escaped. streamlit/web/frame.js answers their clicks."""

import re
from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from bertviz_core.figures.tags import tag
from bertviz_core.ui.course import Lesson
from bertviz_core.viewer import assets
from bertviz_core.wording import counted

if TYPE_CHECKING:  # the splash screen must not wait for pandas
    from bertviz_core.ui.parts import Button, ButtonGroup


def script_tag(entry: Path) -> str:
    """A script with all that it imports, as an inline <script> with a scope of its own."""
    source = re.sub("^export default ", "void ", assets.bundle(entry), flags=re.MULTILINE)
    return tag("script", f"(() => {{\n{source}\n}})();")


def markdown_literal(text: str) -> str:
    """For a Markdown argument: a code span, the one place where nothing is interpreted. overrides.css unstyles it."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(text.split())} {fence}"


def plain_button(label: str, variant: str = "", name: str = "", **data: object) -> str:
    return tag("button", escape(label), {"type": "button", "class": f"button {variant}", "aria-label": name}, **data)


def button(part: "Button", among_choices: bool = False) -> str:
    variants = part.variant.split()
    attributes = {"type": "button", "class": f"button {part.variant}", "title": part.tooltip}
    attributes["disabled"] = "disabled" if "disabled" in variants else ""
    if among_choices or "pill" in variants:
        attributes["aria-pressed"] = "true" if "chosen" in variants else "false"
    return tag("button", escape(part.label), attributes, press=part.key, action=None if part.on_click else "true")


def buttons(part: "ButtonGroup") -> str:
    attributes = {"class": "buttons joined" if part.segmented else "buttons", "role": "group", "aria-label": part.label}
    group = tag("div", (button(one, part.segmented) for one in part.buttons), attributes, name=part.key)
    return tag("span", escape(part.label), {"class": "label"}) + group if part.label_visible else group


def link(label: str, attributes: Mapping[str, str], variant: str = "") -> str:
    return tag("a", escape(label), {"class": f"button link {variant}".strip(), **attributes})


def next_link(label: str, attributes: Mapping[str, str], steps_left: int) -> str:
    """While a view has steps left, its own button is the one that stands out."""
    if steps_left:
        return link(f"Next: {label} (skips {counted(steps_left, 'step')})", attributes, "tall")
    return link(f"Next: {label}", attributes, "primary")


def lesson_label(lesson: Lesson) -> str:
    """It opens a lesson's Intro."""
    return tag("span", f"Lesson {lesson.number} · {lesson.minutes} min", {"class": "lesson"}) + " "


def minimap(marked: str, attributes: Mapping[str, str]) -> str:
    """The whole model in four steps, with a lesson's own place marked. It leads to the large picture."""
    steps = ("tokens", "vectors", "layers", "answer")
    boxes = [tag("span", step, {"class": f"{step} here" if step in marked else step}) for step in steps]
    name = f"The whole model. This lesson is about: {marked.replace(' ', ', ')}"
    return tag("a", boxes, {"class": "map", "aria-label": name, "title": name, **attributes})
