"""Each view has a picture at the left, and at the right the rows that a click in it chooses."""

from functools import partial
from typing import Any

import numpy as np

from bertviz_core.analysis.evaluation import answers, entities, metrics, readings, shortcuts, slices
from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.evaluation.row_results import RowResults
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.analysis.progress import Progress
from bertviz_core.api import Model
from bertviz_core.figures.evaluation import bars, lists, spans
from bertviz_core.figures.evaluation.matrix import MAX_LABELS, confusion_matrix
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.ui.view import View
from bertviz_core.wording import joined
from pages.data.file_run import FileRun
from pages.data.label_menus import LIST_SETTINGS
from pages.data.panel import chooser, panel
from pages.data.row_list import RowList
from pages.data.span_list import SpanList
from pages.data.span_run import SpanRun
from pages.data.training_file import REPEATED

WIDTHS = (2, 3)
Run = FileRun | SpanRun


def _change_setting(view: View, name: str, value: object) -> None:
    view.settings.change(**dict.fromkeys(LIST_SETTINGS) | {name: None if value == "" else value})


def _focus(view: View, predictions: Predictions, many: bool = False) -> int | None:
    """The label that is looked at, where there is a choice. With `many`, that may be none."""
    if not many and (predictions.output is OutputKind.SOFTMAX or len(predictions.labels) == 1):
        return None
    choices = ({"": "The labels that are mixed up most"} if many else {}) | {
        label: label for label in predictions.labels
    }
    label = view.settings.choice("focus", list(choices))
    options = {"choices": choices, "label_visibility": "collapsed"}
    view.control("menu", "Label to look at", "focus", label, partial(_change_setting, view, "focus"), **options)
    return predictions.labels.index(label) if label else None


def _label_argument(predictions: Predictions, focus: int | None) -> str:
    return "" if focus is None or predictions.output is OutputKind.SOFTMAX else repr(predictions.labels[focus])


def _chosen(view: View, choices: list[str], default: str = "") -> str:
    return view.settings.choice("chosen", [default, *(choice for choice in choices if choice != default)])


def _row_list(view: View, runs: list[Any], sides: list[Any]) -> RowList | SpanList:
    """The runs are all of one kind, and `sides` are their results."""
    if isinstance(runs[0], SpanRun):
        return SpanList(view, runs, sides)
    return RowList(view, runs[0].file, [run.model for run in runs], sides)


def _print_scores(predictions: RowResults, name: str = "result", baseline: bool = False) -> list[str]:
    """The line of Python that prints the overall score."""
    score, form = ("mean_error", ".3f") if predictions.is_regression else (predictions.metric_name.lower(), ".1%")
    shown = ", ".join(f"{one} {{{name}.{one}:{form}}}" for one in (score, "baseline")[: 1 + baseline])
    return [f"print(f'{shown}')"] if predictions.labelled.any() else []


def show_mistakes(view: View, run: FileRun, repeated: np.ndarray | None = None) -> list[str]:
    """Like the other views, it returns the lines of Python that give its numbers.

    `repeated` says which rows also appear in the training file.
    """
    predictions, has_labels = run.predictions, run.predictions.labelled.any()
    view.read(readings.overall(predictions))
    left, right = view.columns(*WIDTHS)
    with left:
        focus = _focus(
            view, predictions, predictions.output is OutputKind.SOFTMAX and len(predictions.labels) > MAX_LABELS
        )
        found = metrics.confusion(predictions, focus or 0)
        cells = [f"{truth}-{answer}" for truth, answer in np.argwhere(found.counts)]
        chosen = _chosen(view, cells if repeated is None else [*cells, REPEATED])
        near = focus if predictions.output is OutputKind.SOFTMAX else None
        panel(
            view,
            "matrix",
            "Confusion matrix",
            confusion_matrix(found, chooser(view, chosen), near, predictions.is_regression),
        )
        view.data(
            *("Each label", metrics.per_label_metrics(predictions)) if has_labels else ("The answers", predictions.rows)
        )
        view.data("Confusion matrix", found.table().add_prefix("model says ").reset_index())
        if has_labels and (predictions.is_regression or len(predictions.labels) > 2):
            with view.fold("Each label's figures"):
                view.table("Each label's figures", metrics.per_label_metrics(predictions).round(3))
    if repeated is not None and chosen == REPEATED:
        rows, title = repeated, "Also in the training file"
    elif chosen:
        truth, answer = map(int, chosen.split("-"))
        names = [*found.names, metrics.UNLABELLED]
        rows, title = found.rows_in(truth, answer), f"File {names[truth]}, model {names[answer]}"
    elif (predictions.errors == 1).any() and not predictions.is_regression:
        rows, title = predictions.errors == 1, "Mistakes, the most confident first"
    else:
        first = (
            "the least sure" if not predictions.is_regression else "the furthest off" if has_labels else "the highest"
        )
        rows, title = np.ones(len(predictions), dtype=bool), f"All rows, {first} first"
    with right:
        RowList(view, run.file, [run.model], [predictions], focus if chosen else None).show(
            np.flatnonzero(rows), title, everywhere=not chosen
        )
    view.code(metrics.per_label_metrics, metrics.confusion)
    return [*_print_scores(predictions, baseline=True), f"table = result.{'by_label()' if has_labels else 'rows'}"]


def show_span_mistakes(view: View, run: SpanRun) -> list[str]:
    results, has_labels = run.predictions, run.predictions.labelled.any()
    view.read(readings.overall(results))
    groups = {kind: (kind.capitalize(), results.rows_with(kind)) for kind, count in results.outcomes.items() if count}
    if isinstance(results, entities.TaggerEvaluation):
        view.data("Each type", types := results.by_label())
        view.data("Each entity", results.entities)
        shown = enumerate(types.label[: spans.MAX_TYPES])
        groups |= {f"type-{at}": (f"Rows with {kind}", results.rows_of_type(kind)) for at, kind in shown}
        scores, table = ["precision", "recall", "f1", "baseline"], "by_label()" if has_labels else "rows"
        view.code(entities.sort_outcomes, entities.precision_recall_f1)
    else:
        scores, table = ["exact_match", "f1", "baseline"], "rows"
        view.code(answers.answer_words, answers.squad_scores)
    if table == "rows":
        view.data("The answers", results.rows)
    if chosen := _chosen(view, list(groups)):
        title, rows = groups[chosen]
    elif (results.errors == 1).any():
        title, rows = "Mistakes, the most confident first", np.flatnonzero(results.errors == 1)
    else:
        title, rows = "All rows, the least sure first", np.arange(len(results))
    left, right = view.columns(*WIDTHS)
    with left:
        panel(view, "outcomes", "Outcomes", spans.overview(results, chooser(view, chosen)) + spans.key(results))
    with right:
        SpanList(view, [run], [results], chosen).show(rows, title, everywhere=not chosen)
    printed = ", ".join(f"{name} {{result.{name}:.1%}}" for name in scores)
    return [*([f"print(f'{printed}')"] if has_labels else []), f"table = result.{table}"]


def show_calibration(view: View, run: FileRun) -> list[str]:
    predictions, sentence = run.predictions, view.group()
    left, right = view.columns(*WIDTHS)
    with left:
        focus = _focus(view, predictions)
        table = (found := metrics.calibration(predictions, focus or 0)).table()
        chosen = _chosen(view, list(map(str, table.index)), str(table.index[-1]))
        panel(view, "bins", "Calibration", bars.calibration_bars(predictions, table, chooser(view, chosen)))
        view.data("Calibration", table.reset_index(drop=True))
    with sentence:
        view.read(readings.calibration(predictions, found, focus or 0))
    with right:
        title = f"{'Score' if predictions.is_regression else 'Probability'} {found.names[int(chosen)]}"
        RowList(view, run.file, [run.model], [predictions], focus).show(
            np.flatnonzero(found.bins == int(chosen)), title
        )
    view.code(metrics.calibration, metrics.Calibration)
    form = ".3f" if predictions.is_regression else ".1%"
    means = {"claimed": "bins.claimed", "found": "bins.found", "error": "(bins.claimed - bins.found).abs()"}
    return [
        f"bins = result.calibration({_label_argument(predictions, focus)})",
        "share = bins.rows / bins.rows.sum()",
        *(
            f"print(f'{name} {{{mean} @ share:{form}}}')"
            for name, mean in list(means.items())[: 3 if table.found.notna().any() else 1]
        ),
        "table = bins",
    ]


def _slices(predictions: KeyedArgument[RowResults], by: str, word: str) -> slices.SliceAnalysis:
    return slices.analyse_slices(predictions.value, by, word)


def show_slices(view: View, run: Run) -> list[str]:
    predictions, sentence, ways, word = run.predictions, view.group(), slices.slice_options(run.predictions), ""
    left, right = view.columns(*WIDTHS)
    with left:
        with view.row():
            by, options = view.settings.choice("by", list(ways)), {"label_visibility": "collapsed", "width": 190}
            view.control("menu", "Slice", "by", by, partial(_change_setting, view, "by"), choices=ways, **options)
            if by == slices.WORD:
                word, change = view.settings.text("word"), partial(_change_setting, view, "word")
                view.control("line", "Word", "word", word, change, placeholder="A word of your own", **options)
        found = view.compute(_slices, run.keyed, by, word)
        parts, table = found.slices, found.table
        chosen = _chosen(view, list(map(str, range(len(parts)))), str(found.worst))
        panel(view, "slices", "Slices", bars.slice_bars(predictions, table, chooser(view, chosen)))
        view.data("Slices", table)
    with sentence:
        view.read(said := readings.slices(predictions, found))
    with right:
        name = list(parts)[int(chosen)]
        _row_list(view, [run], [predictions]).show(parts[name], name, (word or name) if by == slices.WORD else "")
    view.code(slices.analyse_slices, metrics.fisher_log_p)
    scores = _print_scores(predictions) if "whole" in said.values else []
    return [*scores, f"table = result.slices({by!r}, {word!r})" if word else f"table = result.slices({by!r})"]


def _suspects(model: Model, predictions: KeyedArgument[Predictions], progress: Progress) -> list[shortcuts.WordTest]:
    return shortcuts.try_suspects(model, predictions.value, progress)


def _test_word(
    model: Model, predictions: KeyedArgument[Predictions], word: str, progress: Progress
) -> shortcuts.WordTest:
    return shortcuts.try_word(model, predictions.value, word, progress)


def suspects(view: View, run: FileRun) -> list[shortcuts.WordTest]:
    return view.compute_long("Trying the suspect words", _suspects, run.model, run.keyed)


def show_shortcuts(view: View, run: FileRun) -> list[str]:
    predictions, sentence = run.predictions, view.group()
    left, right = view.columns(11, 9)
    with left:
        options = {"placeholder": "Test a word or phrase of your own", "label_visibility": "collapsed"}
        word = view.control(
            "line", "Word", "word", view.settings.text("word"), partial(_change_setting, view, "word"), **options
        )
    own = (
        [view.compute_long("Trying your word", _test_word, run.model, run.keyed, word.strip()[:200])]
        if word.strip()
        else []
    )
    found = suspects(view, run) if predictions.labelled.any() else []
    tested = own + [one for one in found if one.association.word != word.strip().lower()]
    at = int(_chosen(view, list(map(str, range(len(tested)))), "0"))
    with sentence:
        if predictions.labelled.any():
            view.read(
                joined(readings.all_shortcuts(found), *(readings.word(predictions, one) for one in tested[at:][:1]))
            )
        elif own:
            view.read(readings.word(predictions, own[0]))
        else:
            view.notice("A shortcut shows only against labels, and this file has none. You can still test a word.")
    if not tested:
        return []
    with left:
        panel(view, "suspects", "Suspect words", lists.word_table(predictions, tested, chooser(view, str(at))))
    with right:
        panel(view, "trials", "Examples", lists.counterfactual_list(predictions, tested[at]))
    for title, some in (("Your word", own), ("Suspect words", found)):
        if some:
            view.data(title, shortcuts.table(some))
    view.code(shortcuts.find_suspects, shortcuts.verdict, shortcuts.mistakes_p_value)
    return [f"table = result.try_word({word.strip()[:200]!r})" if own else "table = result.shortcuts(cleared=True)"]


def _versus(first: KeyedArgument[Any], second: KeyedArgument[RowResults]) -> slices.ModelComparison:
    if not isinstance(first.value, Predictions):
        return first.value.against(second.value)
    return slices.compare_models(first.value, second.value)


def versus_of(view: View, first: Run, second: Run) -> slices.ModelComparison:
    return view.compute(_versus, first.keyed, second.keyed)


def show_two_models(view: View, first: Run, second: Run) -> list[str]:
    view.read(readings.comparison(found := versus_of(view, first, second)))
    filled = [str(at) for at, count in enumerate(found.counts.values()) if count]
    chosen = _chosen(view, filled, filled[0])
    left, right = view.columns(7, 13)
    with left:
        panel(view, "changes", "What the second model changes", bars.change_bars(found, chooser(view, chosen)))
        view.data("Both models' answers", found.rows)
    with right:
        name = list(found.groups)[int(chosen)]
        _row_list(view, [first, second], [found.first, found.second]).show(found.groups[name], name.capitalize())
    view.code(slices.right_or_wrong if isinstance(first, SpanRun) else slices.compare_models, slices.ModelComparison)
    lines = ["both = result.against(second)"]
    if found.has_labels:
        lines += [*_print_scores(found.first, "both.first"), *_print_scores(found.second, "both.second")]
        lines += ["print(f'p = {both.p_value:.3f}')"] if any(list(found.counts.values())[:2]) else []
    return [*lines, "table = both.rows"]
