"""A view's parts as HTML. A figure becomes an empty holder, which figures.js fills."""

import re
from collections.abc import Iterator
from html import escape

from markdown_it import MarkdownIt

from bertviz_core.export.bundle import AssetBundle
from bertviz_core.export.offline_view import OfflineView
from bertviz_core.export.redaction import without_paths
from bertviz_core.export.tables import table_html
from bertviz_core.figures.sizing import min_width
from bertviz_core.figures.tags import reading_html, tag
from bertviz_core.figures.theme import themed
from bertviz_core.ui import parts
from bertviz_core.wording import Reading

MARKDOWN = MarkdownIt("commonmark").enable("table")
FORMULA = re.compile(r"\$\$(.+?)\$\$|\$([^$\n]+)\$", re.DOTALL)
ABOUT_LABELS = {"pair": "Second text"}  # the other keys of `view.about` are only capitalised
LINK_INTO_THE_APP = re.compile(r'<a href="(?!https://)[^"]*"')


def fold(label: str, inside: str, css_class: str = "") -> str:
    return tag("details", [tag("summary", escape(label)), tag("div", inside, {"class": "stack"})], {"class": css_class})


def named_value(label: str, value: str) -> str:
    return tag("p", [tag("span", escape(label)), " ", tag("bdi", escape(value))], {"class": "value"})


def notice(text: str, level: str) -> str:
    return tag("p", escape(text), {"class": f"notice {level}"})


class HtmlRenderer:
    def __init__(self, offline: OfflineView, bundle: AssetBundle) -> None:
        self.offline, self.view, self.bundle = offline, offline.light, bundle
        self.dark_figures = {
            (type(part), part.key): part for part in offline.dark.parts if isinstance(part, parts.Chart | parts.Picture)
        }

    def html(self) -> str:
        """Try this, Check yourself and the code are left out, since they need the app."""
        view = self.view
        notices = [notice(without_paths(text), "warning") for text in view.settings.notices]
        body, further, notes = (self._children_html(view.slots[name]) for name in ("body", "further", "notes"))
        numbers = [
            fold(f"Table: {table.title}", table_html(table))
            for table in view.all(parts.Table)
            if not table.shown and table.rows.size
        ]
        folds = tag("div", [further, *numbers, notes], {"class": "folds"})
        return "".join([*notices, tag("div", body, {"class": "stack st-key-body"}), folds])

    def _descendants(self, box: parts.Box) -> Iterator[parts.Part]:
        for part in self.offline.children[box]:
            yield from self._descendants(part) if isinstance(part, parts.Box) else [part]

    def _has_figure(self, box: parts.Box) -> bool:
        return any(isinstance(part, parts.Chart | parts.Picture) for part in self._descendants(box))

    def _children_html(self, box: parts.Box) -> str:
        inside = self.offline.children[box]
        return "".join(
            self._part(part)
            for part, following in zip(inside, [*inside[1:], None], strict=False)
            if not (box.kind == "row" and self._is_redundant_label(part, following))
        )

    def _is_redundant_label(self, part: parts.Part, following: parts.Part | None) -> bool:
        """Whether it is the caption of a control that is left out, or that names itself in the same words."""
        if not (isinstance(part, parts.Text) and isinstance(following, parts.Control | parts.ButtonGroup)):
            return False
        is_left_out = isinstance(following, parts.Control) and not self._control(following)
        if part.kind == "plain":
            return following.label.startswith(part.text) and isinstance(following, parts.Control)
        return part.kind == "caption" and (is_left_out or part.text == following.label)

    def _is_only_controls(self, box: parts.Box) -> bool:
        """Whether it is of no use in a file: it holds only controls, or an upload box and the help for that."""
        inside = list(self._descendants(box))
        takes_files = any(isinstance(part, parts.Control) and part.kind == "upload" for part in inside)
        return takes_files or all(isinstance(part, parts.Control | parts.Button) for part in inside)

    def _box(self, box: parts.Box) -> str:
        if box.kind == "columns":
            return self._columns(box)
        if (box.kind == "popover" and self._is_only_controls(box)) or not (inside := self._children_html(box)):
            return ""
        if box.kind in ("fold", "popover"):
            return fold(box.name, inside, "with-figure" if self._has_figure(box) else "")
        css_class = f"row {box.options['align']}" if box.kind == "row" else "stack"
        return tag("div", inside, {"class": f"{css_class} st-key-{box.name}" if box.name else css_class})

    def _columns(self, box: parts.Box) -> str:
        """An empty column keeps its room beside a figure, since the figure was laid out for its own column's width."""
        columns = [
            self._children_html(column) for column in self.offline.children[box] if isinstance(column, parts.Box)
        ]
        kept = [
            tag("div", inside, {"class": "stack", "style": f"flex-grow: {100 * width:g}"})
            for inside, width in zip(columns, box.options["widths"], strict=True)
            if inside or self._has_figure(box)
        ]
        return tag("div", kept, {"class": "columns"}) if kept else ""

    def _part(self, part: parts.Part) -> str:
        match part:
            case parts.Box():
                return self._box(part)
            case Reading():
                return reading_html(part)
            case parts.Feedback():
                return reading_html(part.reading)
            case parts.Explanation():
                return "".join(tag("p", escape(text), {"class": "explanation"}) for text in part.text.split("\n\n"))
            case parts.Text():
                return self._text(part)
            case parts.Table(shown=True):
                return table_html(part)
            case parts.Chart() | parts.Picture():
                return self._figure(part)
            case parts.Control():
                return self._control(part)
            case parts.ButtonGroup(segmented=True):
                chosen = [button.label for button in part.buttons if "chosen" in button.variant.split()]
                return named_value(part.label, ", ".join(chosen)) if chosen else ""
        return ""

    def _text(self, part: parts.Text) -> str:
        if part.kind in parts.LEVELS:
            return notice(without_paths(part.text), part.kind)
        if part.kind == "markdown":
            marked = FORMULA.sub(lambda found: self._formula(found[1] or found[2], bool(found[1])), part.text)
            return tag("div", LINK_INTO_THE_APP.sub("<a", MARKDOWN.render(marked)), {"class": "markdown"})
        if part.kind == "formula":
            return self._formula(part.text, True)
        name = "h3" if part.kind == "heading" else "p"
        text = without_paths(part.text) if part.kind == "caption" else part.text
        return tag(name, escape(text), {"class": part.kind}) if text else ""

    def _formula(self, latex: str, display: bool) -> str:
        self.bundle.has_formulas = True
        inert = "".join(
            letter if letter.isalnum() else f"&#{ord(letter)};" for letter in latex
        )  # or Markdown would read it
        return tag("span", inert, {"class": "formula alone" if display else "formula"})

    def _control(self, control: parts.Control) -> str:
        value = control.value
        if control.kind == "upload" or value in ("", None) or value in self.view.about.values():
            return ""
        if isinstance(value, tuple):  # a range slider, whose label already says what is chosen
            return tag("p", escape(control.label), {"class": "value"})
        if control.kind == "menu":
            value = control.options["choices"][value]
        elif control.kind == "switch":
            value = "on" if value else "off"
        elif isinstance(value, int | float):
            value = control.options.get("format", "%.10g") % value
        return named_value(control.label, str(value))

    def _figure(self, part: parts.Chart | parts.Picture) -> str:
        data = {}
        pair = (part, self.view), (self.dark_figures.get((type(part), part.key), part), self.offline.dark)
        for theme, (figure, view) in zip(("light", "dark"), pair, strict=True):
            content = themed(figure.figure, view.palette) if isinstance(figure, parts.Chart) else figure.data
            data[theme] = self.bundle.add_data(content, self.offline.redactor)
        if isinstance(part, parts.Picture):
            data |= self.bundle.add_script(part)
            return tag("div", "", {"class": f"picture st-key-{part.key}"}, key=part.key, title=part.title, **data)
        self.bundle.has_charts = True
        attributes = {"class": f"chart st-key-chart_{part.key}", "role": "img", "aria-label": part.title}
        if not (width := min_width(part.figure)):
            return tag("div", "", attributes, title=part.title, **data)
        holder = tag("div", "", attributes | {"style": f"min-width: {width}px"}, title=part.title, **data)
        return tag("div", holder, {"class": "scrolling"})


def view_html(offline: OfflineView, bundle: AssetBundle) -> str:
    """One view, under a line that names its model and texts. Put it inside an element of its `page_class`."""
    bundle.pages[offline.folder] = None
    models_first = sorted(offline.light.about.items(), key=lambda item: "model" not in item[0])
    about = [named_value(ABOUT_LABELS.get(name, name.capitalize()), text) for name, text in models_first if text]
    inside = tag("div", about, {"class": "about"}) + HtmlRenderer(offline, bundle).html()
    return offline.redactor.redact(tag("div", inside, {"class": "view stack"}))
