"""What `Model.evaluate` returns."""

from dataclasses import dataclass

import pandas as pd

from bertviz_core.analysis.evaluation import metrics, shortcuts, slices
from bertviz_core.analysis.evaluation.marked import Predictions
from bertviz_core.analysis.evaluation.slices import ModelComparison
from bertviz_core.analysis.reader import LoadedModel
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.device import device_lock


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Predictions):
    """`label` chooses among the labels of a multi-label model, or the scores of a regression."""

    classifier: LoadedModel

    def _label_index(self, label: str | None) -> int:
        if label is not None and label not in self.labels:
            raise ExplorerError(f"The model has no label {quoted(label)}. It has {', '.join(self.labels)}.")
        return self.labels.index(label) if label else 0

    def by_label(self) -> pd.DataFrame:
        """Each label's precision and recall, or each score's error and correlation."""
        return metrics.per_label_metrics(self)

    def confusion(self, label: str | None = None) -> pd.DataFrame:
        """Counts, with a row for each true label and a column for each answer."""
        return metrics.confusion(self, self._label_index(label)).table()

    def calibration(self, label: str | None = None) -> pd.DataFrame:
        """What the model claims, and what the labels show: bin, rows, claimed, found."""
        return metrics.calibration(self, self._label_index(label)).table()

    def slices(self, by: str = "length", word: str = "") -> pd.DataFrame:
        """By "length", by "word" or by a column's name. With no `word`, by the words whose rows go worst.

        `p_value` tests whether a slice has more mistakes than chance gives, and allows for the slices that were tried.
        """
        return slices.analyse_slices(self, by, word).table

    def shortcuts(self, cleared: bool = False) -> pd.DataFrame:
        """The confirmed shortcuts, most suspect first. With `cleared`, the other suspects follow."""
        with device_lock(self.classifier.device):
            tests = shortcuts.try_suspects(self.classifier, self)
        return shortcuts.table([one for one in tests if cleared or one.verdict == shortcuts.SHORTCUT])

    def try_word(self, word: str) -> pd.DataFrame:
        """The same test for a word or phrase of your own."""
        with device_lock(self.classifier.device):
            return shortcuts.table([shortcuts.try_word(self.classifier, self, word)])

    def against(self, other: Predictions) -> ModelComparison:
        """What another model mends and breaks on the same file. See `.counts`, `.p_value` and `.rows`."""
        return slices.compare_models(self, other)
