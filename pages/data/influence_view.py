"""The training rows that push the classifier towards some of its mistakes, and those that push against them."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation import influence, phrases, slices
from bertviz_core.analysis.evaluation.metrics import fisher_log_p
from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.evaluation.readings import answer_text
from bertviz_core.analysis.progress import Progress
from bertviz_core.api import Model
from bertviz_core.figures.evaluation import lists
from bertviz_core.figures.evaluation.bars import BarScale
from bertviz_core.figures.evaluation.parts import text
from bertviz_core.figures.tags import tag
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.ui.view import View
from bertviz_core.wording import Reading, counted, joined, reading
from pages.data import file_run
from pages.data.data_file import DataFile
from pages.data.file_run import FileRun
from pages.data.label_menus import LIST_SETTINGS
from pages.data.row_tools import MAX_EXPLAINED, PagedList

FIRST_ROWS = 10  # on a page, and in the reading
MAX_MENU_ROWS = 50
FORMULA = (
    r"\text{influence}(z) \approx -\sum_w \frac{\partial m(z)}{\partial w}\,"
    r"\frac{\partial m(\text{mistake})}{\partial w} \Big/\big(\overline{g_w^2} + \lambda\big)"
    r"\qquad m = \text{logit of the label} - \text{logit of its best rival}"
)


@dataclass(frozen=True, eq=False)
class Ranking:
    values: np.ndarray  # for each training row
    table: pd.DataFrame
    word: str  # one that the mistakes and most of the first rows share, and few other rows have
    rows_with_word: np.ndarray


def telling_word(mistakes: Predictions, training: Predictions, first: np.ndarray) -> tuple[str, np.ndarray]:
    own, rows = phrases.rows_by_word(mistakes.texts, 1), phrases.rows_by_word(training.texts, 1)
    words, is_first = [word for word in own if word in rows and len(first) > 1], np.isin(range(len(training)), first)
    log_p = fisher_log_p(is_first, np.ones_like(is_first), (rows[word] for word in words))
    excess = {
        word: is_first[rows[word]].sum() / len(first) - len(rows[word]) / len(training)
        for word, chance in zip(words, np.exp(log_p), strict=True)
        if chance * len(words) < 0.05  # among so many words, some common one always stands out by luck
    }
    word = max(excess, key=excess.__getitem__, default="")
    return (word, rows[word]) if word and excess[word] >= 0.4 else ("", first[:0])


def _towards(values: np.ndarray) -> np.ndarray:
    """The positions of the positive values, largest first."""
    return np.argsort(-values, kind="stable")[: int((values > 0).sum())]


def _rank(
    model: Model,
    test: KeyedArgument[Predictions],
    positions: tuple[int, ...],
    training: KeyedArgument[Predictions],
    progress: Progress,
) -> Ranking:
    mistakes = test.value.subset(np.array(positions))
    values = influence.influence(model, mistakes, training.value, progress)
    word = telling_word(mistakes, training.value, _towards(values)[:FIRST_ROWS])
    return Ranking(values, influence.influence_table(training.value, values), *word)


def read_ranking(mistakes: Predictions, training: Predictions, ranking: Ranking) -> Reading:
    first, are_wrong = _towards(ranking.values)[:FIRST_ROWS], (mistakes.errors > 0).all()
    rows = f"row {mistakes.inputs.row[0]:,}" if len(mistakes) == 1 else counted(len(mistakes), "row")
    target = "towards its mistake on {rows}" if are_wrong else "away from the file's label on {rows}"
    target = "towards these {count} mistakes" if are_wrong and len(mistakes) > 1 else target
    values = {"rows": rows, "count": len(mistakes), "first": len(first)}
    caveat = reading("This is an estimate: training again is the test.")
    if not len(first):
        return joined(reading(f"No training row pushes the model {target}.", **values), caveat)
    if training.is_regression or len(first) == 1:
        template = f"Training row {{row}} pushes the model most {target}."
        said = [reading(template, row=f"{training.inputs.row[first[0]]:,}", **values)]
    else:
        label, alike = Counter(training.decode(training.targets[first])).most_common(1)[0]
        template = f"Of the {{first}} training rows that push the model most {target}, {{alike}} "
        template += "is labelled {label}." if alike == 1 else "are labelled {label}."
        said = [reading(template, alike=alike, label=label, **values)]
    if ranking.word:
        counts = {"having": int(np.isin(first, ranking.rows_with_word).sum()), "every": f"{len(training):,}"}
        template = "The word “{word}” is in {having} of the strongest, and in {overall} of all {every} rows."
        said.append(reading(template, word=ranking.word, overall=f"{len(ranking.rows_with_word):,}", **counts))
    return joined(*said, caveat)


def _change(view: View, name: str, value: str) -> None:
    view.settings.change(**dict.fromkeys(LIST_SETTINGS) | {name: value or None})


def _chosen_mistakes(view: View, test: Predictions) -> list[int]:
    """Positions in the test rows: those that the link names, or else all mistakes, the worst first."""
    rows, errors = test.inputs.row.to_numpy(), test.errors
    wrong = test.sort_worst_first(np.flatnonzero(errors > 0)).tolist()

    def parse(value: str) -> list[int]:
        named = np.isin(rows, [row for row in map(int, value.split(",")[:MAX_EXPLAINED]) if 0 < row <= rows[-1]])
        if not (found := np.flatnonzero(named & test.labelled).tolist()):
            raise ValueError(value)
        return found

    def title(at: int) -> str:
        row = test.rows.iloc[at]
        label, predicted = (answer_text(one)[:20] for one in (row.label, row.predicted))
        return f"Row {row['row']:,} ({label}, read as {predicted}): {row.text[:90]}"

    chosen = view.settings.parsed("mistakes", list[int](), parse, "the numbers of labelled test rows")
    if not (chosen or wrong):
        return []
    value = ",".join(map(str, rows[chosen]))
    every = (
        f"All {counted(len(wrong), 'mistake')}"
        if len(wrong) <= MAX_EXPLAINED
        else f"The {MAX_EXPLAINED} worst mistakes"
    )
    choices = {"": every} if wrong else {}
    if chosen:
        choices[value] = title(chosen[0]) if len(chosen) == 1 else f"The {len(chosen)} rows that you chose"
    choices |= {str(rows[at]): title(at) for at in wrong[:MAX_MENU_ROWS]}
    options = {"choices": choices, "label_visibility": "collapsed"}
    view.control("menu", "Mistakes to trace", "mistakes", value, partial(_change, view, "mistakes"), **options)
    return chosen or wrong[:MAX_EXPLAINED]


def _show_side(view: View, file: DataFile, training: Predictions, ranking: Ranking, sign: int, query: str) -> None:
    order, strongest = _towards(sign * ranking.values), np.nanmax(abs(ranking.values))
    if query:
        order = order[slices.search(training, query)[order]]
    paged = PagedList(
        view, file, training.inputs.row.iloc[order].tolist(), FIRST_ROWS, "page" if sign > 0 else "second_page"
    )
    items = []
    for at, row in zip(order[paged.shown], paged.rows[paged.shown], strict=True):
        share = abs(ranking.values[at]) / strongest
        label = tag("b", text(answer_text(training.decode(training.targets[[at]])[0]), 60))
        facts = [tag("span", f"row {row:,}"), tag("span", f"file {label}"), paged.correction(row)]
        size = f"{share:.0%}" if share >= 0.01 else "under 1%"
        facts.append(tag("span", [size, BarScale().bar(share)], {"class": "actions facts"}))
        items.append(lists.text_item(training.texts[at], query or ranking.word, facts, paged.tick(row)))
    side = "towards" if sign > 0 else "against"
    title = f"Push {side} it" + (f", with “{query[:40]}”" if query else "")
    paged.show(side, title, tag("div", lists.row_list(items), {"class": side}), offers_all=bool(query))


def show_influence(view: View, run: FileRun, file: DataFile) -> list[str]:
    run.model.require_native()
    test, sentence = run.predictions, view.group()
    left, right = view.columns(13, 7)
    with left:
        positions = _chosen_mistakes(view, test)
    if not positions:
        lack = "gets every labelled row right" if test.labelled.any() else "cannot be wrong on a file without labels"
        view.notice(f"The model {lack}, so there is no mistake to trace. Use a test file on which it fails.")
        return []
    with right:
        options = {"placeholder": "Search the training rows", "label_visibility": "collapsed"}
        typed, change = view.settings.text("train_search"), partial(_change, view, "train_search")
        query = view.control("line", "Search the training rows", "train_search", typed, change, **options).strip()
    training = file_run.predict(view, run.model, file.rows, file.meanings, "the training rows")
    ranking = view.compute_long(
        "Estimating each row's influence", _rank, run.model, run.keyed, tuple(positions), training
    )
    mistakes = test.subset(np.array(positions))
    with sentence:
        view.read(read_ranking(mistakes, training.value, ranking))
    for column, sign in zip(view.columns(1, 1), (1, -1), strict=True):
        with column:
            _show_side(view, file, training.value, ranking, sign, query)
    view.caption(
        "Each bar is a row's influence, as a share of the strongest. The order is that for the original labels."
    )
    view.data("Influence", ranking.table)
    view.data("The traced rows", mistakes.rows)
    view.notes("How influence is estimated")
    view.code(influence.influence, influence.damped_diagonal, influence.margin_weights, formula=FORMULA)
    pair = ", pair=mistakes.pair" if "pair" in test.inputs else ""
    return [
        f"training = model.{file_run.python_call(file)}",
        f"mistakes = result.rows.set_index('row').loc[{mistakes.inputs.row.tolist()}]",
        f"table = model.influence(mistakes.text, mistakes.label, training{pair})",
    ]
