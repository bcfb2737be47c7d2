"""Two texts that differ in a word: which heads, and which tokens' vectors, carry that difference to the answer."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from bertviz_core.analysis import circuit_readings as readings
from bertviz_core.analysis.contrast import Contrast, contrast, lined_up, patched_task
from bertviz_core.analysis.contrast_examples import MILK_LABEL, Case, cases_for
from bertviz_core.analysis.patching import Patcher, Patching, labels_apart, patching
from bertviz_core.analysis.trace import trace
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import CIRCUIT_MODEL
from bertviz_core.errors import TextError
from bertviz_core.figures.base import attention_map
from bertviz_core.figures.circuits import patched_tokens
from bertviz_core.ui import picker, selection
from bertviz_core.ui.head_grid import HeadMap, head_chooser, head_grid, top_head
from bertviz_core.ui.parts import Box, Button, Buttons
from bertviz_core.ui.sentences import text_notices
from bertviz_core.ui.view import View
from bertviz_core.wording import joined

SETTINGS = ("clean", "corrupt", "wanted", "rival")  # in the order of a Case
WAYS = {"head": "By head", "residual": "By layer and token"}
MAX_TOKENS = 64  # by layer and token, the work grows with the square of this
MAX_DRAWN = 40  # tokens of a head's attention


class Boxes:
    """The two texts, the answer and its rival. A change of one puts all into the link, so that they stay together."""

    def __init__(self, view: View, model: Model) -> None:
        self.view, self.model, settings = view, model, view.settings
        self.task = patched_task(model, settings.text("clean"))
        self.cases = cases_for(model, self.task)
        usual = next(iter(self.cases.values()))
        self.typed = dict(zip(SETTINGS, map(settings.text, SETTINGS, usual), strict=True))
        self.beside: dict[str, Box] = {}
        for name, word, role in (("clean", "wanted", "Answer"), ("corrupt", "rival", "Rival")):
            with view.row(f"patch_{name}", "top") as self.beside[word]:
                view.plain(name.capitalize())
                self._box("sentence", f"{name.capitalize()} text", name, self.typed[name])
                view.plain(role)
                if self.task != "label":
                    self._box("line", role, word, self.typed[word], width=150)

    def _box(self, kind: str, label: str, name: str, value: str, **options: object) -> None:
        typed, settings = self.typed, self.view.settings

        def change(new: str) -> None:
            typed[name] = new
            settings.change(**{key: text if text or key == name else None for key, text in typed.items()})

        self.view.control(kind, label, name, value, change, label_visibility="collapsed", **options)

    def examples(self) -> None:
        """A button for each; one for the user's sentence; and one for the example of the literature, in its model."""
        view, settings, showing = self.view, self.view.settings, Case(*self.typed.values())

        def pick(case: Case) -> None:
            settings.change(**{name: text or None for name, text in zip(SETTINGS, case, strict=True)}, **unchosen)

        def open_circuit() -> None:
            picker.switch_to(settings, view.model_settings, CIRCUIT_MODEL)
            settings.put(**dict.fromkeys(SETTINGS), **unchosen)

        def pill(label: str, on_click: Callable[[], None], chosen: bool = False) -> Button:
            return Button(f"example {label}", label, on_click, "pill" + " chosen" * chosen)

        view.examples |= {case.clean for case in self.cases.values()}
        unchosen = {"layer": None, "head": None}
        pills = [pill(label, partial(pick, case), case[:2] == showing[:2]) for label, case in self.cases.items()]
        if (own := settings.text("text")).strip():
            pills.append(pill("My sentence", partial(pick, showing._replace(clean=own, corrupt=own))))
        if self.model.name != CIRCUIT_MODEL:
            label = picker.with_cost(
                view, "…in GPT-2" if MILK_LABEL in self.cases else "GPT-2's circuit", CIRCUIT_MODEL
            )
            pills += [pill(label, open_circuit)] if label else []
        view.add(Buttons("examples", "Examples", pills))

    def case(self) -> Case:
        """A classifier's answer and rival are, unless chosen, the labels that the change of text moves furthest."""
        case = Case(*self.typed.values())
        if self.task != "label":
            return case
        labels, chosen = self.model.config.labels, list[str]()
        usual = self.view.compute(labels_apart, self.model, *lined_up(self.model, self.task, *case[:2])[:2])
        for (name, beside), role in zip(self.beside.items(), ("Answer", "Rival"), strict=True):
            taken = chosen[0] if chosen else self.typed["rival"]
            chosen.append(self.view.settings.choice(name, labels, usual[usual[0] == taken]))
            with beside:
                self._box("menu", role, name, chosen[-1], choices={label: label for label in labels}, width=150)
        return Case(*case[:2], *chosen)


def _heads(view: View, model: Model, asked: Contrast, found: Patching) -> None:
    layer, head = at = selection.one_head(view, model, top_head(found.restored))
    grid, looks = view.columns(4, 5)
    with grid:
        head_grid(view, HeadMap("gap restored", found.restored, "+z.1%", True), head_chooser(view), at, height=215)
        view.read(joined(readings.gap(asked, found), readings.patched_heads(found.restored, layer, head)))
    clean = asked.clean
    first = max(0, min(asked.question.position - MAX_DRAWN // 2, len(clean) - MAX_DRAWN))
    drawn = slice(first, first + MAX_DRAWN)
    weights = view.compute(trace, model, clean).attention[layer - 1, head - 1, drawn, drawn]
    with looks:
        figure = attention_map(weights, clean.labels[drawn], view.palette, 380)
        view.chart(figure, "patched_head", f"Head {layer}-{head} on the clean text")
        where = {"text": clean.texts[0], "pair": "".join(clean.texts[1:]), "token": asked.question.position}
        cut = f" (above, {MAX_DRAWN} tokens from position {first})" * (len(clean) > MAX_DRAWN)
        view.link(f"Open head {layer}-{head} on the clean text{cut}", "", layer=layer, head=head, **where)


def _tokens(view: View, asked: Contrast, found: Patching) -> None:
    labels = list(asked.clean.labels)
    for position in asked.changed:
        labels[position] += f" / {asked.corrupt.labels[position]}"
    view.chart(patched_tokens(found.restored, labels, view.palette), "patched_tokens", "What each vector restores")
    view.read(joined(readings.gap(asked, found), readings.patched_tokens(found)))


def _patched(view: View, model: Model, boxes: Boxes, by: str) -> tuple[Case, Contrast, Patching]:
    case = boxes.case()
    asked = contrast(model, *case)
    if by == "residual" and len(asked.clean) > MAX_TOKENS:
        raise TextError(
            f"By layer and token, this page takes {MAX_TOKENS} tokens at most, and the texts have "
            f"{len(asked.clean):,}. Shorten them, patch by head, or use model.patch in Python."
        )
    text_notices(view, model, asked.clean if asked.clean.unknown else asked.corrupt)
    for note in asked.notes:
        view.notice(note)
    return case, asked, view.work("Patching", patching, model, asked, by)


def show(view: View, model: Model, boxes: Boxes, toolbar: Box) -> None:
    with toolbar:
        view.spacer()
        by = view.choices("Patch", "by", WAYS)
    try:
        case, asked, found = _patched(view, model, boxes, by)
    except TextError as error:  # halfway through an edit, two texts seldom line up
        view.notice(str(error), "warning")
        return
    view.about |= case._asdict()
    _heads(view, model, asked, found) if by == "head" else _tokens(view, asked, found)
    with view.fold("Every patch, ranked"):
        table = found.table()
        view.table("Patching", table, height=215, formats=dict.fromkeys(table.select_dtypes("number"), "%.6g"))
    ends = {"run": ["clean", "corrupt"], "logit_difference": [found.clean, found.corrupt]}
    view.data("Without a patch", pd.DataFrame(ends))
    view.python(
        model,
        f"clean = {case.clean!r}",
        f"corrupt = {case.corrupt!r}",
        f"restored = model.patch(clean, corrupt, {case.answer!r}, {case.rival!r}, by={by!r})"
        f"  # (layers, {'heads' if by == 'head' else 'tokens'}), from 0",
    )
    view.code(Patcher)
