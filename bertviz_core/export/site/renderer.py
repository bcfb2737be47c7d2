"""One state's parts as HTML. A control becomes a link to the state that it leads to, or is left out."""

import json
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from bertviz_core.export.bundle import AssetBundle
from bertviz_core.export.offline_view import OfflineView
from bertviz_core.export.renderer import HtmlRenderer, fold
from bertviz_core.export.site.instructions import LeftOut
from bertviz_core.export.site.moves import MoveKey, button_key, control_key, control_values, descendants
from bertviz_core.export.site.states import Course, State, Target
from bertviz_core.export.tables import table_html
from bertviz_core.figures.tags import reading_html, tag
from bertviz_core.ui import glossary, markup, parts
from bertviz_core.wording import Reading

TEXT_KINDS = ("line", "sentence", "text")


def reading_with_terms(reading: Reading, css_class: str = "reading") -> str:
    return reading_html(Reading(glossary.mark_terms(reading.template), reading.values), css_class)


class SiteRenderer(HtmlRenderer):
    def __init__(self, course: Course, state: State, offline: OfflineView, bundle: AssetBundle) -> None:
        super().__init__(offline, bundle)
        self.course, self.state = course, state
        targets = {key: course.target(state, key) for key in state.moves}
        self.targets: dict[MoveKey, Target] = {key: target for key, target in targets.items() if target}
        self.clicks = {picture.key: self._clicks(picture.key) for picture in self.view.all(parts.Picture)}
        self.left_out = self._find_left_out()

    def _way(self, key: MoveKey) -> dict[str, Any]:
        """What site.js needs to make a move."""
        target = self.targets[key]
        return {"href": target.file, "resets": target.resets, "scrolls": self.state.moves[key].scrolls}

    def _clicks(self, picture: str) -> list[dict[str, Any]]:
        moves = [(key, self.state.moves[key]) for key in self.targets if key[0] == picture]
        return [self._way(key) | move.value for key, move in moves if move.kind == "picture"]

    def _choices(self, control: parts.Control) -> list[Any]:
        """The values that it can take here, or none if it could not be changed."""
        values = [value for value in control_values(control) if control_key(control, value) in self.targets]
        return values if len(values) > 1 else []

    def _find_left_out(self) -> LeftOut:
        body = list(descendants(self.offline, self.view.slots["body"]))
        clickable = {key[0] for key, move in self.state.moves.items() if move.kind == "picture"}
        kinds = {part.kind for part in body if isinstance(part, parts.Control) and not self._choices(part)}
        has_chart_clicks = any(isinstance(part, parts.Chart) and part.on_point for part in body)
        if has_chart_clicks or not all(self.clicks[key] for key in clickable):
            kinds.add("click")
        return LeftOut(kinds - {*TEXT_KINDS, "upload"})

    def slot(self, name: str) -> str:
        inside = self._children_html(self.view.slots[name])
        return tag("div", inside, {"class": f"stack st-key-{name}"}) if inside else ""

    def folds(self) -> str:
        hidden = [table for table in self.view.all(parts.Table) if not table.shown and table.rows.size]
        numbers = [fold(f"Table: {table.title}", table_html(table)) for table in hidden]
        inside = [self.slot("further"), self.slot("formula"), self.slot("notes"), *numbers]
        return tag("div", inside, {"class": "folds"})

    def _is_redundant_label(self, part: parts.Part, following: parts.Part | None) -> bool:
        """A control that works keeps its caption."""
        if isinstance(following, parts.ButtonGroup) and self._live_buttons(following):
            return False
        works = isinstance(following, parts.Control) and self._choices(following)
        return not works and super()._is_redundant_label(part, following)

    def _is_only_controls(self, box: parts.Box) -> bool:
        return any(isinstance(part, parts.Control) and part.kind == "upload" for part in descendants(self.offline, box))

    def _box(self, box: parts.Box) -> str:
        inside = list(descendants(self.offline, box))
        if box.name == "Further settings":
            buttons = "".join(self._part(part) for part in inside if isinstance(part, parts.Button | parts.ButtonGroup))
            return fold(box.name, buttons) if buttons else ""
        return super()._box(box)

    def _part(self, part: parts.Part) -> str:
        match part:
            case Reading():
                return reading_with_terms(Reading(self.left_out.prose(part.template), part.values))
            case parts.Explanation():
                return glossary.paragraphs(text, part.css_class) if (text := self.left_out.prose(part.text)) else ""
            case parts.Button():
                return self._button(part)
            case parts.ButtonGroup():
                return self._buttons(part)
            case parts.Link():
                href = LeftOut().prose(part.label) and self.course.link(self.state, part.path, part.settings)
                return markup.link(part.label, {"href": href}) if href else ""
            case parts.Code():
                formula = self._formula(part.formula, True) if part.formula else ""
                return fold(part.title, formula + tag("pre", tag("code", escape(part.source())), {"tabindex": 0}))
        return super()._part(part)

    def _text(self, part: parts.Text) -> str:
        if part.kind in ("formula", "plain", "spacer"):
            return super()._text(part)
        text = self.left_out.prose(part.text)
        marked = glossary.mark_terms(text) if part.kind == "markdown" else text
        return super()._text(parts.Text(part.kind, marked)) if text else ""

    def _button(self, button: parts.Button) -> str:
        if (key := button_key(button)) not in self.targets:
            return ""
        way, is_chosen = self._way(key), self.state.moves[key].is_current
        if way["href"] == self.state.file and not is_chosen:
            return ""
        attributes = {"class": f"button {button.variant}", "href": way["href"], "title": button.tooltip}
        attributes["aria-current"] = "true" if is_chosen else ""
        return tag("a", escape(button.label), attributes, control=button.key, way=json.dumps(way))

    def _live_buttons(self, group: parts.ButtonGroup) -> list[str]:
        """None if only the chosen one is left."""
        buttons = {html: button for button in group.buttons if (html := self._button(button))}
        return [] if all(self.state.moves[button_key(one)].is_current for one in buttons.values()) else [*buttons]

    def _buttons(self, group: parts.ButtonGroup) -> str:
        if not (buttons := self._live_buttons(group)):
            return super()._part(group)
        css_class = "buttons joined" if group.segmented else "buttons"
        html = tag("div", buttons, {"class": css_class, "role": "group", "aria-label": group.label}, name=group.key)
        return tag("span", escape(group.label), {"class": "label"}) + html if group.label_visible else html

    def _control(self, control: parts.Control) -> str:
        if control.kind in TEXT_KINDS:
            attributes = {"class": "given", "dir": "auto", "title": control.label}
            return tag("p", escape(control.value), attributes) if control.value else ""
        if not (values := self._choices(control)):
            return super()._control(control)
        ways = [self._way(control_key(control, value)) for value in values]
        data = {"data-control": control.name, "data-ways": json.dumps(ways), "autocomplete": "off"}
        if control.kind == "switch":
            state = {"type": "checkbox", "role": "switch", "checked": "checked" if control.value else ""}
            return tag("label", [_input(state | data), escape(control.label)], {"class": "switch"})
        is_named = control.options.get("label_visibility", "visible") == "visible"
        name = tag("span", escape(control.label), {"class": "label"}) if is_named else ""
        field = _menu if control.kind == "menu" else _slider
        return tag("label", [name, field(control, values, data | {"aria-label": control.label})], {"class": "field"})


def _input(attributes: Mapping[str, object]) -> str:
    return tag("input", "", attributes).removesuffix("</input>")


def _menu(control: parts.Control, values: Sequence[Any], attributes: Mapping[str, object]) -> str:
    labels = control.options["choices"]
    options = [tag("option", escape(labels[one]), {"selected": "selected" * (one == control.value)}) for one in values]
    return tag("select", options, attributes)


def _slider(control: parts.Control, values: Sequence[Any], attributes: Mapping[str, object]) -> str:
    labels = [control.options.get("format", "%.10g") % value for value in values]
    at = values.index(control.value)
    stops = {"type": "range", "min": 0, "max": len(values) - 1, "value": at, "aria-valuetext": labels[at]}
    return _input({**stops, **attributes, "data-labels": json.dumps(labels)}) + tag("b", escape(labels[at]))
