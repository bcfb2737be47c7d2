"""A view's parts on Streamlit's screen."""

from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from bertviz_core.figures.theme import themed
from bertviz_core.server import internals
from bertviz_core.server.internals import repeated
from bertviz_core.ui import glossary, markup, parts
from bertviz_core.ui.session import ANY_SENTENCE, Session
from bertviz_core.ui.view import Screen
from bertviz_core.ui.widgets import Widgets
from bertviz_core.viewer import assets
from bertviz_core.viewer.palette import DARK, LIGHT
from bertviz_core.wording import Reading

HTML_TEXT = {"caption": ("p", "caption"), "heading": ("h3", "heading"), "plain": ("p", "plain")}


def container(place: Any = internals.PAGE, **options: Any) -> Any:
    return repeated(place, "container", **options)


def html(place: Any, body: str, width: str = "stretch") -> None:
    repeated(place, "html", body, width=width)


def component(script: Path, style: str = "") -> Callable[..., Any]:
    """The function that mounts a script. Registering the same source again costs nothing."""
    css = style or (assets.text(sheet) if assets.exists(sheet := script.with_suffix(".css")) else None)
    name = f"bert_explorer_{script.parent.name}_{script.stem}"
    return st.components.v2.component(name, js=assets.script(script), css=css)


def _with_terms(reading: Reading) -> Reading:
    return Reading(glossary.marked(reading.template), reading.values)


class LiveScreen(Screen):
    def __init__(self, session: Session, widgets: Widgets) -> None:
        self.session, self.widgets = session, widgets
        self.memory, self.pressed = session.memory, session.pressed
        self.palette, self.tab = DARK if st.context.theme.type == "dark" else LIGHT, internals.tab_id()
        self.places: dict[parts.Box | str, Any] = {}
        self.progress: DeltaGenerator | None = None
        self.showing = ""

    def link(self, path: str, **settings: object) -> dict[str, str]:
        drawn_for = self.session.sentence_id if "text" in settings else ANY_SENTENCE if settings else ""
        return {"href": self.session.href(path, settings), "data-follow": "true", "data-sentence": drawn_for}

    def own_sentence(self) -> Mapping[str, str]:
        return self.session.own_sentence()

    def waiting(self, text: str, share: float = 0.0, can_cancel: bool = False) -> None:
        if text == self.showing or self.progress is None:
            st.session_state.get("waiting")  # here Streamlit stops a run whose user has moved on
            return
        self.showing, memory, settings = text, self.memory, self.session.settings
        self.session.buttons["Cancel"] = lambda: memory.update(cancelled=settings.changes)
        bar = markup.tag("progress", "", {"value": share or None, "aria-label": "Progress"})
        inside = [markup.tag("span", escape(text)), bar, markup.plain_button("Cancel", press="Cancel") * can_cancel]
        html(self.progress, markup.tag("div", inside, {"class": "waiting", "role": "status"}) if text else "<i></i>")

    def draw(self, box: parts.Box, part: parts.Part) -> None:
        place = self.places[box.name if box.kind == "slot" else box]
        if box.kind == "columns":
            assert isinstance(part, parts.Box)
            self.places[part] = place[part.options["index"]]
            return
        show = partial(html, place, width="content" if box.kind == "row" else "stretch")
        match part:
            case parts.Box():
                self.places[part] = self._box(place, part)
            case Reading():
                html(place, markup.reading(_with_terms(part)))
            case parts.Feedback():
                html(place, markup.reading(_with_terms(part.reading), "feedback" + " right" * part.right))
            case parts.Explanation():
                html(place, glossary.paragraphs(part.text, part.look))
            case parts.Text():
                self._text(place, part, show)
            case parts.Button():
                self.session.buttons[part.key] = part.on_click
                show(markup.button(part))
            case parts.Buttons():
                self.session.buttons |= {button.key: button.on_click for button in part.buttons}
                show(markup.buttons(part))
            case parts.Link():
                show(markup.link(part.label, self.link(part.path, **part.settings)))
            case parts.File(button=True):
                show(markup.plain_button(part.title, download=part.title))
            case parts.Table(shown=True):
                formats = part.options.get("formats", {}).items()
                columns = {name: st.column_config.NumberColumn(alignment="left", format=form) for name, form in formats}
                height = part.options.get("height", "auto")
                place.dataframe(part.rows, hide_index=True, height=height, column_config=columns, placeholder="")
            case parts.Code():  # only once it is open: colouring code takes a browser longer than drawing a page
                if (fold := place.expander(part.title, type="compact", on_change="rerun", key=part.title)).open:
                    fold.latex(part.formula) if part.formula else None
                    fold.code(part.source(), language="python")
            case parts.Chart() | parts.Picture() | parts.Control():
                with place:
                    self._interactive(part)

    def _box(self, place: DeltaGenerator, box: parts.Box) -> Any:
        if box.kind == "columns":
            return place.columns(box.options["widths"], gap=box.options["gap"])
        if box.kind in ("fold", "popover"):
            is_fold = box.kind == "fold"
            return repeated(place, "expander", box.name, type="compact") if is_fold else place.popover(box.name)
        row = {"horizontal": True, "vertical_alignment": box.options["align"]} if box.kind == "row" else {}
        return container(place, key=box.name or None, gap="xsmall", **row)

    def _text(self, place: DeltaGenerator, part: parts.Text, show: Callable[[str], object]) -> None:
        if part.kind in HTML_TEXT:
            name, look = HTML_TEXT[part.kind]
            show(markup.tag(name, escape(part.text), {"class": look}))
        elif part.kind in parts.LEVELS:
            getattr(place, part.kind)(markup.literal(part.text))
        elif part.kind == "spacer":
            repeated(place, "space", "stretch")
        elif part.kind == "markdown":
            repeated(place, "markdown", glossary.marked(part.text), True)
        else:
            repeated(place, "latex", part.text)

    def _interactive(self, part: parts.Chart | parts.Picture | parts.Control) -> None:
        if isinstance(part, parts.Control):
            self.widgets.draw(part)
        elif isinstance(part, parts.Picture):
            events: dict[str, Any] = {
                f"on_{name}_change": partial(self._event, part.key, name, on) for name, on in part.on.items()
            }
            for name, on_change in part.on_state.items():
                self.widgets.watch(part.key, name, on_change)
                events[f"on_{name}_change"] = lambda: None
            component(part.script, part.style)(key=part.key, data=part.data, **events)
        else:
            key, on_point = f"chart_{part.key}", part.on_point
            clicks: dict[str, Any] = {}
            if on_point:
                clicks = {"on_select": partial(self._point, key, on_point), "selection_mode": "points"}
            drawn = internals.FinishedFigure(themed(part.figure, self.palette, self.session.settings.flag("present")))
            st.plotly_chart(drawn, theme=None, key=key, alt=part.title, config={"displayModeBar": False}, **clicks)

    def _event(self, key: str, name: str, handler: parts.Handler) -> None:
        self.session.events.append(partial(handler, st.session_state[key][name]))

    def _point(self, key: str, handler: parts.Handler) -> None:
        self.session.events += [partial(handler, point) for point in st.session_state[key]["selection"]["points"][:1]]
