"""Draws a view's parts as Streamlit elements."""

from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from bertviz_core import streamlit_internals
from bertviz_core.figures.sizing import min_width
from bertviz_core.figures.tags import reading_html, tag
from bertviz_core.figures.theme import LARGE_HEIGHT_SCALE, themed
from bertviz_core.ui import glossary, markup, parts
from bertviz_core.ui.session import ANY_SENTENCE, SAME_LESSON, Session
from bertviz_core.ui.streamlit.controls import ControlTracker
from bertviz_core.ui.view import Screen
from bertviz_core.viewer import assets
from bertviz_core.viewer.palette import DARK, LIGHT
from bertviz_core.wording import Reading

HTML_TEXT = {"caption": ("p", "caption"), "heading": ("h3", "heading"), "plain": ("p", "plain")}
# Streamlit has no least width for an element. A style sheet takes no place in the layout.
SCROLLING_CHART = (
    "#root .st-key-{key} {{ overflow: auto hidden; scrollbar-width: thin; }}"
    "#root .st-key-{key} > * {{ min-width: {width}px; }}"
)


def component(script: Path, style: str = "") -> Callable[..., Any]:
    """The function that mounts a script. Registering the same source again costs nothing."""
    css = style or (assets.read_text(sheet) if assets.exists(sheet := script.with_suffix(".css")) else None)
    name = f"bert_explorer_{script.parent.parent.name}_{script.parent.name}_{script.stem}"
    return st.components.v2.component(name, js=assets.bundle(script), css=css)


def _with_terms(reading: Reading) -> Reading:
    return Reading(glossary.mark_terms(reading.template), reading.values)


class StreamlitScreen(Screen):
    def __init__(self, session: Session, controls: ControlTracker) -> None:
        self.session, self.controls = session, controls
        self.memory, self.pressed = session.memory, session.pressed
        self.palette, self.tab = DARK if st.context.theme.type == "dark" else LIGHT, streamlit_internals.tab_id()
        self.containers: dict[parts.Box | str, Any] = {}
        self.progress: DeltaGenerator | None = None
        self.progress_text = ""

    def link(self, path: str, **settings: object) -> dict[str, str]:
        drawn_for = self.session.sentence_id if "text" in settings else ANY_SENTENCE if settings else ""
        if settings and path == self.session.path and self.session.names_a_view(settings):
            drawn_for = SAME_LESSON
        return {"href": self.session.href(path, settings), "data-follow": "true", "data-sentence": drawn_for}

    def user_sentence(self) -> Mapping[str, str]:
        return self.session.user_sentence()

    def show_progress(self, text: str, fraction: float = 0.0, can_cancel: bool = False) -> None:
        if text == self.progress_text or self.progress is None:
            streamlit_internals.stop_if_superseded()
            return
        self.progress_text, memory, settings = text, self.memory, self.session.settings
        self.session.click_handlers["Cancel"] = lambda: memory.update(cancelled=settings.change_count)
        bar = tag("progress", "", {"value": fraction or None, "aria-label": "Progress"})
        cancel = markup.plain_button("Cancel", press="Cancel") if can_cancel else ""
        inside = [tag("span", escape(text)), bar, cancel]
        self.progress.html(tag("div", inside, {"class": "waiting", "role": "status"}) if text else "<i></i>")

    def draw(self, box: parts.Box, part: parts.Part) -> None:
        parent = self.containers[box.name if box.kind == "slot" else box]
        if box.kind == "columns":
            assert isinstance(part, parts.Box)
            self.containers[part] = parent[part.options["index"]]
            return
        show = partial(parent.html, width="content" if box.kind == "row" else "stretch")
        match part:
            case parts.Box():
                self.containers[part] = self._draw_box(parent, part)
            case Reading():
                parent.html(reading_html(_with_terms(part)))
            case parts.Feedback():
                parent.html(reading_html(_with_terms(part.reading), "feedback right" if part.right else "feedback"))
            case parts.Explanation():
                parent.html(glossary.paragraphs(part.text, part.css_class))
            case parts.Text():
                self._draw_text(parent, part, show)
            case parts.Button():
                self.session.click_handlers[part.key] = part.on_click
                show(markup.button(part))
            case parts.ButtonGroup():
                self.session.click_handlers |= {button.key: button.on_click for button in part.buttons}
                show(markup.buttons(part))
            case parts.Link():
                show(markup.link(part.label, self.link(part.path, **part.settings)))
            case parts.Download(button=True):
                show(markup.plain_button(part.title, download=part.title))
            case parts.Table(shown=True):
                formats = part.options.get("formats", {}).items()
                columns = {name: st.column_config.NumberColumn(alignment="left", format=form) for name, form in formats}
                height = part.options.get("height", "auto")
                parent.dataframe(part.rows, hide_index=True, height=height, column_config=columns, placeholder="")
            case parts.Code():  # only once it is open: colouring code takes a browser longer than drawing a page
                if (fold := parent.expander(part.title, type="compact", on_change="rerun", key=part.title)).open:
                    if part.formula:
                        fold.latex(part.formula)
                    fold.code(part.source(), language="python")
            case parts.Chart() | parts.Picture() | parts.Control():
                with parent:
                    self._draw_interactive(part)

    def _draw_box(self, parent: DeltaGenerator, box: parts.Box) -> Any:
        if box.kind == "columns":
            return parent.columns(box.options["widths"], gap=box.options["gap"])
        if box.kind in ("fold", "popover"):
            is_fold = box.kind == "fold"
            return parent.expander(box.name, type="compact") if is_fold else parent.popover(box.name)
        row: dict[str, Any] = (
            {"horizontal": True, "vertical_alignment": box.options["align"]} if box.kind == "row" else {}
        )
        return parent.container(key=box.name or None, gap="xsmall", **row)

    def _draw_text(self, parent: DeltaGenerator, part: parts.Text, show: Callable[[str], object]) -> None:
        if part.kind in HTML_TEXT:
            name, css_class = HTML_TEXT[part.kind]
            show(tag(name, escape(part.text), {"class": css_class}))
        elif part.kind in parts.LEVELS:
            getattr(parent, part.kind)(markup.markdown_literal(part.text))
        elif part.kind == "spacer":
            parent.space("stretch")
        elif part.kind == "markdown":
            parent.markdown(glossary.mark_terms(part.text), unsafe_allow_html=True)
        else:
            parent.latex(part.text)

    def _draw_interactive(self, part: parts.Chart | parts.Picture | parts.Control) -> None:
        if isinstance(part, parts.Control):
            self.controls.draw(part)
        elif isinstance(part, parts.Picture):
            events: dict[str, Any] = {
                f"on_{name}_change": partial(self._queue_event, part.key, name, on) for name, on in part.on.items()
            }
            for name, on_change in part.on_state.items():
                self.controls.track_state(part.key, name, on_change)
                events[f"on_{name}_change"] = lambda: None
            component(part.script, part.style)(key=part.key, data=part.data, **events)
        else:
            key, on_point = f"chart_{part.key}", part.on_point
            clicks: dict[str, Any] = {}
            if on_point:
                clicks = {"on_select": partial(self._queue_point_click, key, on_point), "selection_mode": "points"}
            large = self.session.settings.flag("present")
            if width := round(min_width(part.figure) * (LARGE_HEIGHT_SCALE if large else 1)):
                st.html(tag("style", SCROLLING_CHART.format(key=key, width=width)))
            figure = streamlit_internals.PrebuiltFigure(themed(part.figure, self.palette, large))
            st.plotly_chart(figure, theme=None, key=key, alt=part.title, config={"displayModeBar": False}, **clicks)

    def _queue_event(self, key: str, name: str, handler: parts.Handler) -> None:
        if key in st.session_state:  # an event can arrive just after a run has taken its picture away
            self.session.pending_callbacks.append(partial(handler, st.session_state[key][name]))

    def _queue_point_click(self, key: str, handler: parts.Handler) -> None:
        self.session.pending_callbacks += [
            partial(handler, point) for point in st.session_state[key]["selection"]["points"][:1]
        ]
