"""Metrics: each label's precision, recall and F1, the confusion matrix, calibration, and significance tests."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.evaluation.targets import class_names
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.wording import number

UNLABELLED = "no label"
REGRESSION_BINS = 5  # that a regression's scores are sorted into
CALIBRATION_BINS = 10  # of probability
ALPHA = 0.05  # a p-value below this is called unlikely to be chance
# A report makes three searches: words, other slices and shortcuts. Their false-positive rates sum to less than ALPHA.
SLICE_ALPHA, SHORTCUT_ALPHA = 0.015, 0.005


def safe_divide(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where the denominator is 0."""
    return np.divide(part, whole, out=np.full(np.shape(part), math.nan), where=whole > 0)


def fisher_log_p(flagged: np.ndarray, known: np.ndarray, groups: Iterable[np.ndarray]) -> np.ndarray:
    """Fisher's exact test: for each group of positions, the log of the chance that as many rows, drawn at random from
    the `known` ones, hold at least as many `flagged` ones. Unlike a z-score, it also holds for a handful of rows.

    Where a row has several entities, both are counts.
    """
    flagged = np.where(known, flagged, 0)
    total, all_flagged = int(known.sum()), int(flagged.sum())
    log_factorial = np.append(0, np.log(np.arange(1, total + 1)).cumsum())

    def log_choose(n: int, k: int | np.ndarray) -> np.ndarray:
        return log_factorial[n] - log_factorial[k] - log_factorial[n - k]

    @cache
    def tail(size: int, hits: int) -> float:
        counts = np.arange(hits, min(size, all_flagged) + 1)
        ways = log_choose(all_flagged, counts) + log_choose(total - all_flagged, size - counts)
        return min(0.0, np.logaddexp.reduce(ways) - log_choose(total, size))

    return np.array([tail(int(known[rows].sum()), int(flagged[rows].sum())) for rows in groups])


def per_label_metrics(predictions: Predictions) -> pd.DataFrame:
    """label, rows, answered, precision, recall, f1. For a regression: label, rows, error, pearson, spearman."""
    if predictions.is_regression:
        return pd.DataFrame([_regression_metrics(predictions, at) for at in range(len(predictions.labels))])
    is_true, is_predicted = predictions.targets == 1, (predictions.predicted == 1) & ~np.isnan(predictions.targets)
    rows, answered, true_positives = is_true.sum(axis=0), is_predicted.sum(axis=0), (is_true & is_predicted).sum(axis=0)
    shares = {
        "precision": safe_divide(true_positives, answered),
        "recall": safe_divide(true_positives, rows),
        "f1": safe_divide(2 * true_positives, rows + answered),
    }
    return pd.DataFrame({"label": predictions.labels, "rows": rows, "answered": answered, **shares})


def _regression_metrics(predictions: Predictions, at: int) -> dict[str, object]:
    both = pd.DataFrame({"truth": predictions.targets[:, at], "score": predictions.values[:, at]}).dropna()
    correlations = {method: both.corr(method).iloc[0, 1] for method in ("pearson", "spearman")}
    return {
        "label": predictions.labels[at],
        "rows": len(both),
        "error": (both.truth - both.score).abs().mean(),
    } | correlations


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """Each row's true and predicted class. A row without a label has the true class `len(names)`."""

    names: tuple[str, ...]
    true_classes: np.ndarray
    predicted_classes: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        """(true classes, predicted classes), with a last line for the rows without a label."""
        size = len(self.names)
        return np.bincount(self.true_classes * size + self.predicted_classes, minlength=(size + 1) * size).reshape(
            size + 1, size
        )

    def table(self) -> pd.DataFrame:
        counts = pd.DataFrame(self.counts, [*self.names, UNLABELLED], list(self.names))
        return counts.iloc[: len(counts) - (not self.counts[-1].any())].rename_axis("label")

    def rows_in(self, truth: int, answer: int) -> np.ndarray:
        return (self.true_classes == truth) & (self.predicted_classes == answer)


def confusion(predictions: Predictions, focus: int = 0) -> ConfusionMatrix:
    """A multi-label model has a matrix for each label, chosen by `focus`. A regression's scores are binned."""
    if predictions.output is OutputKind.SOFTMAX:
        truths = np.where(
            predictions.labelled, np.nan_to_num(predictions.targets).argmax(axis=1), len(predictions.labels)
        )
        return ConfusionMatrix(predictions.labels, truths, predictions.predicted.argmax(axis=1))
    truth, answer = predictions.targets[:, focus], predictions.predicted[:, focus]
    names, edges = class_names([predictions.labels[focus]]), np.array([0.5])
    if predictions.is_regression:
        names, edges = _score_bins(answer if np.isnan(truth).all() else truth[~np.isnan(truth)])
    truths = np.where(np.isnan(truth), len(names), edges.searchsorted(truth, "right"))
    return ConfusionMatrix(names, truths, edges.searchsorted(answer, "right"))


def _score_bins(values: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """The bins' names and edges. If there are few distinct values, such as stars, each gets its own bin."""
    if len(kinds := np.unique(values)) <= REGRESSION_BINS + 2:
        return tuple(f"≈ {kind:g}" for kind in kinds), (kinds[1:] + kinds[:-1]) / 2
    decimals = max(0, 1 - math.floor(math.log10((kinds[-1] - kinds[0]) / REGRESSION_BINS)))
    edges = np.linspace(kinds[0], kinds[-1], REGRESSION_BINS + 1)[1:-1].round(decimals)
    ends = [number(edge, decimals) for edge in edges]
    middle = (f"{low} to {high}" for low, high in pairwise(ends))
    return (f"below {ends[0]}", *middle, f"from {ends[-1]}"), edges


@dataclass(frozen=True, eq=False)
class Calibration:
    """For each row: the model's confidence (`claimed`), the outcome (`found`), and its bin."""

    claimed: np.ndarray
    found: np.ndarray  # NaN without a label
    bins: np.ndarray
    names: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """A row for each bin that has any: bin, rows, claimed, found. The index is the bin's number."""
        each = pd.DataFrame({"claimed": self.claimed, "found": self.found}, self.bins)
        grouped = (each.dropna() if each.found.notna().any() else each).groupby(level=0)
        means = grouped.mean()
        return means.assign(bin=[self.names[at] for at in means.index], rows=grouped.size())[["bin", "rows", *means]]

    @property
    def error(self) -> float:
        """The expected calibration error (ECE): the bins' gaps, weighted by their rows."""
        table = self.table()
        return float(np.average((table.claimed - table.found).abs(), weights=table.rows))


def calibration(predictions: Predictions, focus: int = 0) -> Calibration:
    """Confidence against accuracy; for multi-label and regression, one output against its target."""
    if predictions.output is OutputKind.SOFTMAX:
        confidence, observed = predictions.values.max(axis=1), 1 - predictions.errors
    else:
        confidence, observed = predictions.values[:, focus], predictions.targets[:, focus]
    if predictions.is_regression:
        names, edges = _score_bins(confidence)
    else:
        names, edges = (
            tuple(f"{at / CALIBRATION_BINS:g} to {(at + 1) / CALIBRATION_BINS:g}" for at in range(CALIBRATION_BINS)),
            np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS,
        )
    return Calibration(confidence, observed, edges.searchsorted(confidence, "right"), names)
