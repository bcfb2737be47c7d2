"""What marked answers add up to: each label's precision and recall, the confusion matrix, and calibration."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation.labels import answers_of
from bertviz_core.analysis.evaluation.marked import Marked
from bertviz_core.analysis.outputs import Output
from bertviz_core.wording import number

UNLABELLED = "no label"
RANGES = 5  # that a regression's scores are sorted into
BINS = 10  # of probability
ALPHA = 0.05  # a p-value below this is called unlikely to be chance
# A report searches the words, the other slices and the shortcuts. Its three risks of a false finding stay under ALPHA.
SLICE_ALPHA, SHORTCUT_ALPHA = 0.015, 0.005


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to share."""
    return np.divide(part, whole, out=np.full(np.shape(part), math.nan), where=whole > 0)


def interval(right: float, count: int, z: float = 1.96) -> tuple[float, float]:
    """Wilson's 95% interval for a share: how much it owes to which rows happen to be there."""
    centre = (right + z**2 / 2) / (count + z**2)
    spread = z * math.sqrt(right * (1 - right / count) + z**2 / 4) / (count + z**2)
    return max(0.0, centre - spread), min(1.0, centre + spread)


def fisher_log_p(flagged: np.ndarray, known: np.ndarray, groups: Iterable[np.ndarray]) -> np.ndarray:
    """Fisher's exact test: for each group of positions, the log of the chance that as many rows, drawn at random from
    the `known` ones, hold at least as many `flagged` ones. Unlike a z-score, it also holds for a handful of rows.
    """
    flagged = flagged & known
    total, all_flagged = int(known.sum()), int(flagged.sum())
    log_factorial = np.append(0, np.log(np.arange(1, total + 1)).cumsum())

    def log_choose(n: int, k: int | np.ndarray) -> np.ndarray:
        return log_factorial[n] - log_factorial[k] - log_factorial[n - k]

    @cache
    def tail(size: int, found: int) -> float:
        counts = np.arange(found, min(size, all_flagged) + 1)
        ways = log_choose(all_flagged, counts) + log_choose(total - all_flagged, size - counts)
        return min(0.0, np.logaddexp.reduce(ways) - log_choose(total, size))

    return np.array([tail(int(known[rows].sum()), int(flagged[rows].sum())) for rows in groups])


def by_label(marked: Marked) -> pd.DataFrame:
    """label, rows, answered, precision, recall, f1. For a regression: label, rows, error, pearson, spearman."""
    if marked.is_regression:
        return pd.DataFrame([_fit(marked, at) for at in range(len(marked.labels))])
    truly, said = marked.truth == 1, (marked.answers == 1) & ~np.isnan(marked.truth)
    rows, answered, both = truly.sum(axis=0), said.sum(axis=0), (truly & said).sum(axis=0)
    shares = {"precision": share(both, answered), "recall": share(both, rows), "f1": share(2 * both, rows + answered)}
    return pd.DataFrame({"label": marked.labels, "rows": rows, "answered": answered, **shares})


def _fit(marked: Marked, at: int) -> dict[str, object]:
    both = pd.DataFrame({"truth": marked.truth[:, at], "score": marked.values[:, at]}).dropna()
    correlations = {method: both.corr(method).iloc[0, 1] for method in ("pearson", "spearman")}
    return {
        "label": marked.labels[at],
        "rows": len(both),
        "error": (both.truth - both.score).abs().mean(),
    } | correlations


@dataclass(frozen=True, eq=False)
class Confusion:
    """Each row's cell. A row without a label has the truth `len(names)`."""

    names: tuple[str, ...]
    truths: np.ndarray
    answers: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        """(truths, answers), with a last line for the rows without a label."""
        size = len(self.names)
        return np.bincount(self.truths * size + self.answers, minlength=(size + 1) * size).reshape(size + 1, size)

    def table(self) -> pd.DataFrame:
        counts = pd.DataFrame(self.counts, [*self.names, UNLABELLED], list(self.names))
        return counts.iloc[: len(counts) - (not self.counts[-1].any())].rename_axis("label")

    def rows_in(self, truth: int, answer: int) -> np.ndarray:
        return (self.truths == truth) & (self.answers == answer)


def confusion(marked: Marked, focus: int = 0) -> Confusion:
    """A model whose labels do not compete has a matrix for each, chosen by `focus`. Scores are sorted into ranges."""
    if marked.output is Output.SOFTMAX:
        truths = np.where(marked.labelled, np.nan_to_num(marked.truth).argmax(axis=1), len(marked.labels))
        return Confusion(marked.labels, truths, marked.answers.argmax(axis=1))
    truth, answer = marked.truth[:, focus], marked.answers[:, focus]
    names, edges = answers_of([marked.labels[focus]]), np.array([0.5])
    if marked.is_regression:
        names, edges = _ranges(answer if np.isnan(truth).all() else truth[~np.isnan(truth)])
    truths = np.where(np.isnan(truth), len(names), edges.searchsorted(truth, "right"))
    return Confusion(names, truths, edges.searchsorted(answer, "right"))


def _ranges(values: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """Names, and the edges between them. Few values, such as stars, each take the scores that are nearest."""
    if len(kinds := np.unique(values)) <= RANGES + 2:
        return tuple(f"≈ {kind:g}" for kind in kinds), (kinds[1:] + kinds[:-1]) / 2
    decimals = max(0, 1 - math.floor(math.log10((kinds[-1] - kinds[0]) / RANGES)))
    edges = np.linspace(kinds[0], kinds[-1], RANGES + 1)[1:-1].round(decimals)
    ends = [number(edge, decimals) for edge in edges]
    middle = (f"{low} to {high}" for low, high in pairwise(ends))
    return (f"below {ends[0]}", *middle, f"from {ends[-1]}"), edges


@dataclass(frozen=True, eq=False)
class Calibration:
    """What the model claims of each row, what came of it, and the bin that it falls in."""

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
        """The expected calibration error: the bins' gaps, weighted by their rows."""
        table = self.table()
        return float(np.average((table.claimed - table.found).abs(), weights=table.rows))


def calibration(marked: Marked, focus: int = 0) -> Calibration:
    """The answer's probability against how often it is right; or one label's value against the truth."""
    if marked.output is Output.SOFTMAX:
        claimed, found = marked.values.max(axis=1), 1 - marked.errors
    else:
        claimed, found = marked.values[:, focus], marked.truth[:, focus]
    if marked.is_regression:
        names, edges = _ranges(claimed)
    else:
        names, edges = tuple(f"{at / BINS:g} to {(at + 1) / BINS:g}" for at in range(BINS)), np.arange(1, BINS) / BINS
    return Calibration(claimed, found, edges.searchsorted(claimed, "right"), names)
