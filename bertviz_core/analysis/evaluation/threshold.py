"""One label's precision-recall curve, and a threshold that is chosen on half of the rows and scored on the rest."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation.metrics import safe_divide
from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.errors import ExplorerError, quoted

USUAL = 0.5
CANDIDATES = np.arange(1, 1000) / 1000
CHOOSING, HELD_OUT = "choosing half", "held-out half"


class ThresholdError(ExplorerError):
    """These rows cannot choose a threshold, or score one."""


def default_label(predictions: Predictions) -> int:
    """Of two labels that compete, the second is the positive one by custom."""
    return int(predictions.output is OutputKind.SOFTMAX and len(predictions.labels) == 2)


def scores_and_truth(predictions: Predictions, label: int) -> tuple[np.ndarray, np.ndarray]:
    """For the rows whose file says: the label's probability, and whether they have it."""
    if predictions.is_regression:
        raise ThresholdError("This model gives a score and no probability, so there is no threshold to choose.")
    known = ~np.isnan(predictions.targets[:, label])
    if not (truth := predictions.targets[known, label] == 1).any():
        name = quoted(predictions.labels[label])
        raise ThresholdError(f"No row has the label {name}, so it has no precision or recall. Use rows that have it.")
    return predictions.values[known, label], truth


def metrics_at(scores: np.ndarray, truth: np.ndarray, thresholds: np.ndarray) -> pd.DataFrame:
    """A row gets the label if its probability is at least the threshold."""
    answered, hits = (len(some) - np.sort(some).searchsorted(thresholds) for some in (scores, scores[truth]))
    shares = {"precision": safe_divide(hits, answered), "recall": hits / truth.sum()}
    return pd.DataFrame({"threshold": thresholds, **shares, "f1": 2 * hits / (answered + truth.sum())})


def precision_recall_curve(scores: np.ndarray, truth: np.ndarray) -> pd.DataFrame:
    return metrics_at(scores, truth, np.unique(scores)).drop(columns="f1")


@dataclass(frozen=True, eq=False)
class Halves:
    parts: dict[str, tuple[np.ndarray, np.ndarray]]  # the scores and the truth of CHOOSING and HELD_OUT

    @property
    def best(self) -> float:
        """The best F1 on the choosing half. Of thresholds that tie, the nearest to 0.5."""
        f1 = metrics_at(*self.parts[CHOOSING], CANDIDATES).f1.to_numpy()
        return float(min(CANDIDATES[f1 == f1.max()], key=lambda threshold: abs(threshold - USUAL)))

    def table(self, at: float | None = None) -> pd.DataFrame:
        """For each half, at the threshold and then at 0.5: part, rows, threshold, precision, recall, f1."""
        if at is not None and not 0 <= at <= 1:
            raise ThresholdError(f"A threshold is a probability from 0 to 1, not {quoted(at)}.")
        thresholds = np.array([self.best if at is None else at, USUAL])
        tables = [
            metrics_at(scores, truth, thresholds).assign(part=part, rows=len(truth))
            for part, (scores, truth) in self.parts.items()
        ]
        return pd.concat(tables, ignore_index=True)[["part", "rows", "threshold", "precision", "recall", "f1"]]


def split_rows(predictions: Predictions, label: int) -> Halves:
    """A hash of its text decides a row's half. So repeats stay together, and no row moves when others come or go."""
    scores, truth = scores_and_truth(predictions, label)
    hashes = np.array([zlib.crc32(ascii(texts).casefold().encode()) for texts in predictions.texts])
    chooses = hashes[~np.isnan(predictions.targets[:, label])] % 2 == 0
    parts = {part: (scores[rows], truth[rows]) for part, rows in ((CHOOSING, chooses), (HELD_OUT, ~chooses))}
    if any(has.all() or not has.any() for _, has in parts.values()):
        raise ThresholdError(
            f"Each half of the rows needs some with the label {quoted(predictions.labels[label])} and some without: "
            "one to choose a threshold, and one to score it. Use more rows."
        )
    return Halves(parts)
