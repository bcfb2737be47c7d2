"""Parts of a file, and how the model does on each: by a word, by length, by a column, or beside another model."""

import math
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation import phrases
from bertviz_core.analysis.evaluation.metrics import fisher_log_p
from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.evaluation.row_results import RowResults
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.wording import listed

LENGTH, WORD = "length", "word"
MAX_SLICES = 10
MIN_ROWS = 5  # that a word needs to become a slice by itself
OTHER_TASK = "The two models do different jobs, so their answers cannot be compared. Choose two of one kind."

SliceRows = dict[str, np.ndarray]  # by name: the rows' positions
R = TypeVar("R", bound=RowResults)


def search(predictions: RowResults, wanted: str) -> np.ndarray:
    """Whether each row's texts hold this, in any case."""
    return np.array([wanted.casefold() in f"{text}\n{pair}".casefold() for text, pair in predictions.texts], dtype=bool)


def slice_options(predictions: RowResults) -> dict[str, str]:
    """What `analyse_slices` takes as `by`, and its title."""
    columns = {
        f"column {name}" if name in (LENGTH, WORD) else name: f"By “{name}”"
        for name in predictions.other_columns.columns
    }
    return {WORD: "By word", LENGTH: "By length"} | columns


@dataclass(frozen=True, eq=False)
class SliceAnalysis:
    slices: SliceRows
    table: pd.DataFrame
    worst: int  # the slice with the lowest p-value; without labels, the one with the lowest value
    tried: int  # how many slices it was picked from
    by_word: bool  # each slice is named by a word that its rows have
    column: str  # or by a value of this column


def analyse_slices(predictions: RowResults, by: str = LENGTH, word: str = "") -> SliceAnalysis:
    """`by` is "length", "word" or a column's name. With no `word`, it takes the words with most mistakes.

    Among many slices, some score low by chance. So each p-value is multiplied by the number of slices that were tried
    (Bonferroni's correction). Length and the columns count as one search, so theirs also by how many those are.
    """
    parts, by_word = _make_slices(predictions, by, word), by == WORD and not word.strip()
    tried, has_labels = len(parts), predictions.labelled.any()
    log_p = fisher_log_p(*predictions.trials, parts.values()) if has_labels else np.full(tried, math.nan)
    if by_word:  # without labels, the commonest
        names, sizes = list(parts), np.array([len(rows) for rows in parts.values()])
        kept = np.lexsort((-sizes, np.nan_to_num(log_p)))[:MAX_SLICES]
        parts, log_p = {names[at]: parts[names[at]] for at in kept}, log_p[kept]
    tests = tried if by == WORD else tried * (len(slice_options(predictions)) - 1)
    table = _table(predictions, parts).assign(p_value=np.minimum(1, np.exp(log_p) * tests))
    values = table[predictions.metric_name]
    worst = np.where(values.isna(), math.inf, log_p if has_labels else values).argmin()
    return SliceAnalysis(parts, table, int(worst), tried, by_word, "" if by in (WORD, LENGTH) else by)


def _make_slices(predictions: RowResults, by: str, word: str) -> SliceRows:
    if by == WORD and word.strip():
        present = phrases.contains(predictions.texts, word)
        return {f"with “{word.strip()}”": np.flatnonzero(present), "without it": np.flatnonzero(~present)}
    if by == WORD:
        found = phrases.rows_by_word(predictions.texts, MIN_ROWS) or phrases.rows_by_word(predictions.texts, 1)
        return found or {"(no word)": np.arange(len(predictions))}
    if by == LENGTH:
        cut = predictions.inputs.cut.to_numpy()
        whole = _by_number(predictions.inputs.tokens.where(~cut), " tokens")
        return whole | ({"cut to fit": np.flatnonzero(cut)} if cut.any() else {})
    name = by.removeprefix("column ") if by not in predictions.other_columns else by
    if name not in predictions.other_columns:
        known = listed([quoted(one) for one in slice_options(predictions)], 8)
        raise ExplorerError(f"The rows cannot be sliced by {quoted(by)}. There are {known}.")
    return _by_column(predictions.other_columns[name])


def _by_number(values: pd.Series, unit: str = "") -> SliceRows:
    """Five ranges with about as many rows each."""
    if (known := values.dropna()).empty:
        return {}
    groups = known.groupby(np.unique(known.quantile([0.2, 0.4, 0.6, 0.8])).searchsorted(known))
    return {
        " to ".join(dict.fromkeys(f"{end:g}" for end in (group.min(), group.max()))) + unit: group.index.to_numpy()
        for _, group in groups
    }


def _by_column(cells: pd.Series) -> SliceRows:
    counts, numbers = cells.value_counts(), pd.to_numeric(cells, errors="coerce")
    if len(counts) > MAX_SLICES and (np.isfinite(numbers) | (cells == "")).all():
        return _by_number(numbers) | ({"(empty)": np.flatnonzero(cells == "")} if "" in counts else {})
    kept = sorted(counts.index if len(counts) <= MAX_SLICES else counts.index[: MAX_SLICES - 1])
    rest = (
        {f"({len(counts) - len(kept):,} others)": np.flatnonzero(~cells.isin(kept))} if len(kept) < len(counts) else {}
    )
    return {value or "(empty)": np.flatnonzero(cells == value) for value in kept} | rest


def _table(predictions: RowResults, parts: SliceRows) -> pd.DataFrame:
    """slice, rows, the metric, its 95% confidence interval (low, high), and the slice's own baseline."""
    measure, rows = predictions.metric_name, []
    for name, positions in parts.items():
        part = predictions.subset(positions)
        estimate = part.estimate() if part.metric_name == measure else (math.nan,) * 3
        rows.append((name, len(positions), *estimate, math.nan if math.isnan(estimate[0]) else part.baseline))
    return pd.DataFrame(rows, columns=["slice", "rows", measure, "low", "high", "baseline"])


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(Generic[R]):
    """Two models on the same rows. `groups` sorts the rows by what changes from the first model to the second."""

    first: R  # if both have labels, each keeps only those that the other is scored on too
    second: R
    groups: SliceRows
    first_rows: pd.DataFrame  # with all of the first model's labels

    @classmethod
    def of(cls, first: R, second: R, masks: dict[str, np.ndarray], first_rows: pd.DataFrame) -> Self:
        return cls(first, second, {name: np.flatnonzero(chosen) for name, chosen in masks.items()}, first_rows)

    def __repr__(self) -> str:
        return f"<from {self.first.model} to {self.second.model}: {self.counts}>"

    @property
    def has_labels(self) -> bool:
        return bool((self.first.labelled & self.second.labelled).any())

    @property
    def counts(self) -> dict[str, int]:
        return {name: len(positions) for name, positions in self.groups.items()}

    @property
    def p_value(self) -> float:
        """The sign test: how often two equal models would split the rows that differ at least so unevenly."""
        fewer, more = sorted(list(self.counts.values())[:2])
        total = fewer + more
        ways = (math.lgamma(total + 1) - math.lgamma(k + 1) - math.lgamma(total - k + 1) for k in range(fewer + 1))
        return min(1.0, 2 * sum(math.exp(way - total * math.log(2)) for way in ways))

    @property
    def rows(self) -> pd.DataFrame:
        """The first model's rows, with the second's answer and what became of each."""
        change = np.full(len(self.first), "", dtype=object)
        for name, positions in self.groups.items():
            change[positions] = name
        second = self.second.rows[["predicted", "probability"]].add_prefix("second_")
        return pd.concat([self.first_rows, second.assign(change=change)], axis=1)


def _with_shared_labels(predictions: Predictions, other: Predictions) -> Predictions:
    """Keep only the targets on which the other model is scored too: its rows and, if multi-label, its labels."""
    targets = np.where(other.labelled[:, None], predictions.targets, math.nan)
    if predictions.output is not OutputKind.SOFTMAX and len(predictions.labels) > 1 and other.label_map:
        shared = {meant for own, meant in predictions.label_map.items() if other.label_map.get(own)}
        lacking = set(predictions.label_map.values()) - shared
        targets[:, [label in lacking for label in predictions.labels]] = math.nan
    return replace(predictions, targets=targets)


def on_shared_rows(first: R, second: R) -> tuple[R, R]:
    first = first.subset(first.inputs.row.isin(second.inputs.row).to_numpy())
    return first, second.subset(second.inputs.row.isin(first.inputs.row).to_numpy())


def right_or_wrong(first: RowResults, second: RowResults) -> dict[str, np.ndarray]:
    before, after = first.errors, second.errors
    alike = {"wrong in both": before + after == 2, "right in both": before + after == 0}
    return {"mended": after < before, "broke": after > before} | alike


def changed(first: RowResults, second: RowResults) -> dict[str, np.ndarray]:
    one, other = (side.rows.predicted.str.lower().to_numpy() for side in (first, second))
    return {"changed": one != other, "the same": one == other}


def compare_models(first: Predictions, second: RowResults) -> ModelComparison[Predictions]:
    if not isinstance(second, Predictions):
        raise ExplorerError(OTHER_TASK)
    if first.is_regression != second.is_regression:
        raise ExplorerError("One model gives a score and the other a label, so their answers cannot be compared.")
    first, second = on_shared_rows(first, second)
    first_rows, alike = first.rows, (_with_shared_labels(first, second), _with_shared_labels(second, first))
    if (alike[0].labelled & alike[1].labelled).any():
        first, second = alike
        before, after = first.errors, second.errors
        distances = {"closer": after < before, "further off": after > before, "the same": after == before}
        groups = distances if first.is_regression else right_or_wrong(first, second)
    elif first.is_regression:
        rise = second.values[:, 0] - first.values[:, 0]
        groups = {"higher": rise > 0, "lower": rise < 0, "the same": rise == 0}
    else:
        if {label.lower() for label in first.labels} != {label.lower() for label in second.labels}:
            raise ExplorerError(
                "The two models name their labels differently, and no row has a label that both know. "
                "To compare them, use a file with labels, and say what those mean for each model."
            )
        groups = changed(first, second)
    return ModelComparison.of(first, second, groups, first_rows)
