"""Activation patching: which heads and which tokens' vectors carry the difference between two texts to the answer."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from bertviz_core.analysis.interventions.activation_patching import (
    ActivationPatcher,
    PatchingResult,
    activation_patching,
    most_contrasting_labels,
)
from bertviz_core.analysis.interventions.patching_pair import (
    PatchingPair,
    encode_aligned,
    make_patching_pair,
    patching_task,
)
from bertviz_core.analysis.trace import trace
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import CIRCUIT_MODEL
from bertviz_core.errors import TextError
from bertviz_core.figures.base import attention_map
from bertviz_core.ui.parts import Box, Button, ButtonGroup
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import picker, selection
from bertviz_core.ui.widgets.head_grid import HeadScores, head_click_handler, head_grid, top_head
from bertviz_core.ui.widgets.sentences import text_notices
from bertviz_core.wording import joined
from pages.what_matters import patching_readings
from pages.what_matters.figures import residual_patching_heatmap
from pages.what_matters.patching_examples import MILK_LABEL, PatchingExample, patching_examples

SETTINGS = ("clean", "corrupt", "wanted", "rival")  # in the order of PatchingExample's fields
PATCH_UNITS = {"head": "By head", "residual": "By layer and token"}
MAX_TOKENS = 64  # by layer and token, the work grows with the square of this
MAX_DRAWN_TOKENS = 40  # tokens of a head's attention


class PatchingInputs:
    """The two texts, the answer and its rival. Changing one writes all four into the URL."""

    def __init__(self, view: View, model: Model) -> None:
        self.view, self.model, settings = view, model, view.settings
        self.task = patching_task(model, settings.text("clean"))
        self.examples = patching_examples(model, self.task)
        default = next(iter(self.examples.values()))
        self.typed = dict(zip(SETTINGS, map(settings.text, SETTINGS, default), strict=True))
        self.rows: dict[str, Box] = {}
        for name, word, role in (("clean", "wanted", "Answer"), ("corrupt", "rival", "Rival")):
            with view.row(f"patch_{name}", "top") as self.rows[word]:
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

    def example_buttons(self) -> None:
        """The examples, the user's sentence, and indirect object identification in GPT-2 (Wang et al. 2022)."""
        view, settings, showing = self.view, self.view.settings, PatchingExample(*self.typed.values())

        def pick(case: PatchingExample) -> None:
            settings.change(**{name: text or None for name, text in zip(SETTINGS, case, strict=True)}, **unchosen)

        def open_circuit() -> None:
            picker.switch_to(settings, view.model_settings, CIRCUIT_MODEL)
            settings.put(**dict.fromkeys(SETTINGS), **unchosen)

        def pill(label: str, on_click: Callable[[], None], chosen: bool = False) -> Button:
            return Button(f"example {label}", label, on_click, "pill chosen" if chosen else "pill")

        view.examples |= {case.clean for case in self.examples.values()}
        unchosen = {"layer": None, "head": None}
        pills = [pill(label, partial(pick, case), case[:2] == showing[:2]) for label, case in self.examples.items()]
        if (own := settings.text("text")).strip():
            pills.append(pill("My sentence", partial(pick, showing._replace(clean=own, corrupt=own))))
        if self.model.name != CIRCUIT_MODEL:
            label = picker.with_download_size(
                view, "…in GPT-2" if MILK_LABEL in self.examples else "GPT-2's circuit", CIRCUIT_MODEL
            )
            pills += [pill(label, open_circuit)] if label else []
        view.add(ButtonGroup("examples", "Examples", pills))

    def current_example(self) -> PatchingExample:
        """A classifier's answer and rival are, unless chosen, the labels that the change of text moves furthest."""
        case = PatchingExample(*self.typed.values())
        if self.task != "label":
            return case
        labels, chosen = self.model.config.labels, list[str]()
        default = self.view.compute(
            most_contrasting_labels, self.model, *encode_aligned(self.model, self.task, *case[:2])[:2]
        )
        for (name, beside), role in zip(self.rows.items(), ("Answer", "Rival"), strict=True):
            taken = chosen[0] if chosen else self.typed["rival"]
            chosen.append(self.view.settings.choice(name, labels, default[default[0] == taken]))
            with beside:
                self._box("menu", role, name, chosen[-1], choices={label: label for label in labels}, width=150)
        return PatchingExample(*case[:2], *chosen)


def _show_heads(view: View, model: Model, pair: PatchingPair, result: PatchingResult) -> None:
    layer, head = at = selection.selected_head(view, model, top_head(result.restored))
    grid, attention_column = view.columns(4, 5)
    with grid:
        head_grid(
            view, HeadScores("gap restored", result.restored, "+z.1%", True), head_click_handler(view), at, height=215
        )
        view.read(
            joined(
                patching_readings.logit_difference_reading(pair, result),
                patching_readings.head_patching_reading(result.restored, layer, head),
            )
        )
    clean = pair.clean
    first = max(0, min(pair.question.position - MAX_DRAWN_TOKENS // 2, len(clean) - MAX_DRAWN_TOKENS))
    drawn = slice(first, first + MAX_DRAWN_TOKENS)
    weights = view.compute(trace, model, clean).attention[layer - 1, head - 1, drawn, drawn]
    with attention_column:
        figure = attention_map(weights, clean.labels[drawn], view.palette, 380)
        view.chart(figure, "patched_head", f"Head {layer}-{head} on the clean text")
        where = {"text": clean.texts[0], "pair": "".join(clean.texts[1:]), "token": pair.question.position}
        cut = f" (above, {MAX_DRAWN_TOKENS} tokens from position {first})" if len(clean) > MAX_DRAWN_TOKENS else ""
        view.link(f"Open head {layer}-{head} on the clean text{cut}", "", layer=layer, head=head, **where)


def _show_residual(view: View, pair: PatchingPair, result: PatchingResult) -> None:
    labels = list(pair.clean.labels)
    for position in pair.changed:
        labels[position] += f" / {pair.corrupt.labels[position]}"
    view.chart(
        residual_patching_heatmap(result.restored, labels, view.palette), "patched_tokens", "What each vector restores"
    )
    view.read(
        joined(
            patching_readings.logit_difference_reading(pair, result),
            patching_readings.residual_patching_reading(result),
        )
    )


def _run_patching(
    view: View, model: Model, inputs: PatchingInputs, by: str
) -> tuple[PatchingExample, PatchingPair, PatchingResult]:
    case = inputs.current_example()
    pair = make_patching_pair(model, *case)
    if by == "residual" and len(pair.clean) > MAX_TOKENS:
        raise TextError(
            f"By layer and token, this page takes {MAX_TOKENS} tokens at most, and the texts have "
            f"{len(pair.clean):,}. Shorten them, patch by head, or use model.patch in Python."
        )
    text_notices(view, model, pair.clean if pair.clean.unknown else pair.corrupt)
    for note in pair.notes:
        view.notice(note)
    return case, pair, view.compute_long("Patching", activation_patching, model, pair, by)


def show(view: View, model: Model, inputs: PatchingInputs, toolbar: Box) -> None:
    with toolbar:
        view.spacer()
        by = view.choices("Patch", "by", PATCH_UNITS)
    try:
        case, pair, result = _run_patching(view, model, inputs, by)
    except TextError as error:  # halfway through an edit, two texts seldom line up
        view.notice(str(error), "warning")
        return
    view.about |= case._asdict()
    _show_heads(view, model, pair, result) if by == "head" else _show_residual(view, pair, result)
    with view.fold("Every patch, ranked"):
        table = result.table()
        view.table("Patching", table, height=215, formats=dict.fromkeys(table.select_dtypes("number"), "%.6g"))
    ends = {"run": ["clean", "corrupt"], "logit_difference": [result.clean, result.corrupt]}
    view.data("Without a patch", pd.DataFrame(ends))
    view.python(
        model,
        "from bertviz_core.analysis.interventions.activation_patching import activation_patching",
        "from bertviz_core.analysis.interventions.patching_pair import make_patching_pair",
        f"clean = {case.clean!r}",
        f"corrupt = {case.corrupt!r}",
        f"pair = make_patching_pair(model, clean, corrupt, {case.answer!r}, {case.rival!r})",
        f"found = activation_patching(model, pair, by={by!r})  # model.patch gives its `restored` alone",
        'print(f"logit difference: clean {found.clean:.3f}, corrupt {found.corrupt:.3f}")',
        "print(found.table().groupby('layer').head(1).to_string())  # each layer's largest share",
        "table = found.table()",
    )
    view.code(ActivationPatcher)
