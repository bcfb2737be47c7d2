"""Each view has a picture at the left, and at the right the rows that a click in it chooses."""

from functools import partial

import numpy as np

from bertviz_core.analysis.evaluation import metrics, readings, shortcuts, slices
from bertviz_core.analysis.evaluation.marked import Marked
from bertviz_core.analysis.outputs import Output
from bertviz_core.analysis.progress import Progress
from bertviz_core.api import Model
from bertviz_core.figures.evaluation import bars, lists
from bertviz_core.figures.evaluation.matrix import MAX_LABELS, confusion_matrix
from bertviz_core.server.cache import Keyed
from bertviz_core.ui.view import View
from bertviz_core.wording import joined
from pages.data.asking import OF_THE_LIST
from pages.data.listing import Listing
from pages.data.panel import chooser, panel
from pages.data.source import Job

WIDTHS = (9, 11)


def _changer(view: View, name: str, value: object) -> None:
    view.settings.change(**dict.fromkeys(OF_THE_LIST) | {name: None if value == "" else value})


def _focus(view: View, marked: Marked, many: bool = False) -> int | None:
    """The label that is looked at, where there is a choice. With `many`, that may be none."""
    if not many and (marked.output is Output.SOFTMAX or len(marked.labels) == 1):
        return None
    choices = ({"": "The labels that are mixed up most"} if many else {}) | {label: label for label in marked.labels}
    label = view.settings.choice("focus", list(choices))
    look = {"choices": choices, "label_visibility": "collapsed"}
    view.control("menu", "Label to look at", "focus", label, partial(_changer, view, "focus"), **look)
    return marked.labels.index(label) if label else None


def _label_argument(marked: Marked, focus: int | None) -> str:
    return "" if focus is None or marked.output is Output.SOFTMAX else repr(marked.labels[focus])


def _chosen(view: View, choices: list[str], default: str = "") -> str:
    return view.settings.choice("chosen", [default, *(choice for choice in choices if choice != default)])


def mistakes(view: View, job: Job) -> list[str]:
    """Like the other views, it returns the lines of Python that give its numbers."""
    marked, has_labels = job.marked, job.marked.labelled.any()
    view.read(readings.overall(marked))
    left, right = view.columns(*WIDTHS)
    with left:
        focus = _focus(view, marked, marked.output is Output.SOFTMAX and len(marked.labels) > MAX_LABELS)
        found = metrics.confusion(marked, focus or 0)
        chosen = _chosen(view, [f"{truth}-{answer}" for truth, answer in np.argwhere(found.counts)])
        near = focus if marked.output is Output.SOFTMAX else None
        panel(
            view,
            "matrix",
            "Confusion matrix",
            confusion_matrix(found, chooser(view, chosen), near, marked.is_regression),
        )
        view.data(*("Each label", metrics.by_label(marked)) if has_labels else ("The answers", marked.rows))
        view.data("Confusion matrix", found.table().add_prefix("model says ").reset_index())
        if has_labels and (marked.is_regression or len(marked.labels) > 2):
            with view.fold("Each label's figures"):
                view.table("Each label's figures", metrics.by_label(marked).round(3))
    if chosen:
        truth, answer = map(int, chosen.split("-"))
        names = [*found.names, metrics.UNLABELLED]
        rows, title = found.rows_in(truth, answer), f"File {names[truth]}, model {names[answer]}"
    elif (marked.errors == 1).any() and not marked.is_regression:
        rows, title = marked.errors == 1, "Mistakes, the most confident first"
    else:
        first = "the least sure" if not marked.is_regression else "the furthest off" if has_labels else "the highest"
        rows, title = np.ones(len(marked), dtype=bool), f"All rows, {first} first"
    with right:
        Listing(view, [job.model], [marked], focus if chosen else None).show(
            np.flatnonzero(rows), title, everywhere=not chosen
        )
    view.code(metrics.by_label, metrics.confusion)
    return [f"table = result.{'by_label()' if has_labels else 'rows'}"]


def calibration(view: View, job: Job) -> list[str]:
    marked, sentence = job.marked, view.group()
    left, right = view.columns(*WIDTHS)
    with left:
        focus = _focus(view, marked)
        table = (found := metrics.calibration(marked, focus or 0)).table()
        chosen = _chosen(view, list(map(str, table.index)), str(table.index[-1]))
        panel(view, "bins", "Calibration", bars.calibration_bars(marked, table, chooser(view, chosen)))
        view.data("Calibration", table.reset_index(drop=True))
    with sentence:
        view.read(readings.calibration(marked, found, focus or 0))
    with right:
        title = f"{'Score' if marked.is_regression else 'Probability'} {found.names[int(chosen)]}"
        Listing(view, [job.model], [marked], focus).show(np.flatnonzero(found.bins == int(chosen)), title)
    view.code(metrics.calibration, metrics.Calibration)
    return [f"table = result.calibration({_label_argument(marked, focus)})"]


def _slices(marked: Keyed[Marked], by: str, word: str) -> slices.Sliced:
    return slices.slices(marked.value, by, word)


def by_slice(view: View, job: Job) -> list[str]:
    marked, sentence, ways, word = job.marked, view.group(), slices.ways(job.marked), ""
    left, right = view.columns(*WIDTHS)
    with left:
        with view.row():
            by, look = view.settings.choice("by", list(ways)), {"label_visibility": "collapsed", "width": 190}
            view.control("menu", "Slice", "by", by, partial(_changer, view, "by"), choices=ways, **look)
            if by == slices.WORD:
                word, change = view.settings.text("word"), partial(_changer, view, "word")
                view.control("line", "Word", "word", word, change, placeholder="A word of your own", **look)
        found = view.compute(_slices, job.keyed, by, word)
        parts, table = found.parts, found.table
        chosen = _chosen(view, list(map(str, range(len(parts)))), str(found.worst))
        panel(view, "slices", "Slices", bars.slice_bars(marked, table, chooser(view, chosen)))
        view.data("Slices", table)
    with sentence:
        view.read(readings.slices(marked, found))
    with right:
        name = list(parts)[int(chosen)]
        Listing(view, [job.model], [marked]).show(parts[name], name, (word or name) * (by == slices.WORD))
    view.code(slices.slices, metrics.fisher_log_p)
    return [f"table = result.slices({by!r}{f', {word!r}' * bool(word)})"]


def _suspects(model: Model, marked: Keyed[Marked], progress: Progress) -> list[shortcuts.Tested]:
    return shortcuts.try_suspects(model, marked.value, progress)


def _word(model: Model, marked: Keyed[Marked], word: str, progress: Progress) -> shortcuts.Tested:
    return shortcuts.try_word(model, marked.value, word, progress)


def suspects(view: View, job: Job) -> list[shortcuts.Tested]:
    return view.work("Trying the suspect words", _suspects, job.model, job.keyed)


def find_shortcuts(view: View, job: Job) -> list[str]:
    marked, sentence = job.marked, view.group()
    left, right = view.columns(11, 9)
    with left:
        look = {"placeholder": "Test a word or phrase of your own", "label_visibility": "collapsed"}
        word = view.control("line", "Word", "word", view.settings.text("word"), partial(_changer, view, "word"), **look)
    own = [view.work("Trying your word", _word, job.model, job.keyed, word.strip()[:200])] if word.strip() else []
    found = suspects(view, job) if marked.labelled.any() else []
    tested = own + [one for one in found if one.lean.word != word.strip().lower()]
    at = int(_chosen(view, list(map(str, range(len(tested)))), "0"))
    with sentence:
        if marked.labelled.any():
            view.read(joined(readings.all_shortcuts(found), *(readings.word(marked, one) for one in tested[at:][:1])))
        elif own:
            view.read(readings.word(marked, own[0]))
        else:
            view.notice("A shortcut shows only against labels, and this file has none. You can still test a word.")
    if not tested:
        return []
    with left:
        panel(view, "suspects", "Suspect words", lists.word_table(marked, tested, chooser(view, str(at))))
    with right:
        panel(view, "trials", "Examples", lists.trial_list(marked, tested[at]))
    for title, some in (("Your word", own), ("Suspect words", found)):
        if some:
            view.data(title, shortcuts.table(some))
    view.code(shortcuts.suspects, shortcuts.verdict, shortcuts.mistakes_p_value)
    return [f"table = result.try_word({word.strip()[:200]!r})" if own else "table = result.shortcuts(cleared=True)"]


def _versus(first: Keyed[Marked], second: Keyed[Marked]) -> slices.Versus:
    return slices.versus(first.value, second.value)


def versus_of(view: View, first: Job, second: Job) -> slices.Versus:
    return view.compute(_versus, first.keyed, second.keyed)


def two_models(view: View, first: Job, second: Job) -> list[str]:
    view.read(readings.versus(found := versus_of(view, first, second)))
    filled = [str(at) for at, count in enumerate(found.counts.values()) if count]
    chosen = _chosen(view, filled, filled[0])
    left, right = view.columns(7, 13)
    with left:
        panel(view, "changes", "What the second model changes", bars.change_bars(found, chooser(view, chosen)))
        view.data("Both models' answers", found.rows)
    with right:
        name = list(found.groups)[int(chosen)]
        Listing(view, [first.model, second.model], [found.first, found.second]).show(
            found.groups[name], name.capitalize()
        )
    view.code(slices.versus, slices.Versus)
    return ["both = result.against(second)", "table = both.rows"]
