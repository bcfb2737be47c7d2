"""`Model.evaluate` and its result. The file and its labels are checked before the model runs."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bertviz_core.analysis.evaluation import metrics, shortcuts, slices, threshold
from bertviz_core.analysis.evaluation.predictions import Predictions, inputs_of, make_predictions
from bertviz_core.analysis.evaluation.row_results import RowResults
from bertviz_core.analysis.evaluation.scoring import score_texts
from bertviz_core.analysis.evaluation.slices import ModelComparison
from bertviz_core.analysis.evaluation.span_tasks import (
    SpanEvaluation,
    evaluate_spans,
    marks_spans,
    read_annotated,
    tags_of,
)
from bertviz_core.analysis.evaluation.targets import Targets, class_names, parse_targets
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import OutputKind, classifier_output
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks.classification import require_classifier
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.device import device_lock
from bertviz_core.text.files.column_roles import ColumnChoice, ColumnsError, ModelLabels
from bertviz_core.text.files.columns import Column
from bertviz_core.text.files.decoding import File, read_files
from bertviz_core.text.files.label_mapping import LEFT_OUT, LabelMapping, LabelsError
from bertviz_core.text.files.rows import FileRows, read_rows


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
        """The reliability table: bin, rows, claimed (the mean confidence), found (the accuracy)."""
        return metrics.calibration(self, self._label_index(label)).table()

    def precision_recall(self, label: str | None = None) -> pd.DataFrame:
        """One label against the rest, at each probability that a row has: threshold, precision, recall."""
        return threshold.precision_recall_curve(*threshold.scores_and_truth(self, self._positive_index(label)))

    def threshold(self, label: str | None = None, at: float | None = None) -> pd.DataFrame:
        """The threshold with the best F1 on half of the rows, or `at`, scored on each half beside 0.5."""
        return threshold.split_rows(self, self._positive_index(label)).table(at)

    def _positive_index(self, label: str | None) -> int:
        return threshold.default_label(self) if label is None else self._label_index(label)

    def slices(self, by: str = "length", word: str = "") -> pd.DataFrame:
        """By "length", by "word" or by a column's name. With no `word`, by the words with most mistakes.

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

    def against(self, other: RowResults) -> ModelComparison[Predictions]:
        """The rows that another model gets right or wrong, compared with this. See `.counts`, `.p_value`, `.rows`."""
        return slices.compare_models(self, other)


DataSource = str | os.PathLike[str] | Sequence[os.PathLike[str]] | Sequence[str] | pd.DataFrame


def expected_columns(model: LoadedModel) -> ModelLabels:
    require_classifier(model)
    return ModelLabels(model.config.labels, classifier_output(model.config) is not OutputKind.SOFTMAX)


def targets_for(model: LoadedModel, rows: FileRows, meanings: LabelMapping) -> Targets:
    require_classifier(model)
    return parse_targets(rows.labels, model.config.labels, classifier_output(model.config), meanings, rows.numbered)


def evaluate(
    model: LoadedModel, rows: FileRows, meanings: LabelMapping, progress: Progress = no_progress
) -> Evaluation:
    targets = targets_for(model, rows, meanings)
    predictions = make_predictions(model, rows, targets, score_texts(model, inputs_of(rows), progress))
    return Evaluation(**vars(predictions), classifier=model)


def as_files(source: DataSource) -> list[File]:
    """In a list, a `Path` is a file and a string is a text."""
    if isinstance(source, str | os.PathLike):
        return read_files(source)
    if not isinstance(source, pd.DataFrame):
        if all(isinstance(one, os.PathLike) for one in source):
            return read_files(*source)
        source = pd.DataFrame({"text": list(source)})
    return [("the table", source.rename(columns=str).to_json(orient="records", lines=True).encode())]


def evaluate_file(
    model: LoadedModel,
    path: DataSource,
    text: Column = None,
    pair: Column = None,
    label: Column | Sequence[str | int] = None,
    labels: Mapping[Any, Any] | None = None,
    first_label: int | None = None,
    header: bool | None = None,
) -> Evaluation | SpanEvaluation:
    """`evaluate` for the Python API, whose error messages name its keyword arguments."""
    files, columns = as_files(path), ColumnChoice.of(text, pair, label, header)
    names: dict[object, str] = {None: LEFT_OUT, **dict(enumerate(class_names(model.config.labels)))}
    said = tuple((str(own), str(names.get(meant, meant))) for own, meant in (labels or {}).items())
    try:
        if not marks_spans(model):
            return evaluate(model, read_rows(files, columns, expected_columns(model)), LabelMapping(said, first_label))
        result = evaluate_spans(model, read_annotated(files, columns, tags_of(model)), LabelMapping(said, first_label))
        for caveat in result.caveats:
            warnings.warn(f"{model.name}: {caveat} The argument is labels=.", stacklevel=4)
        return result
    except (ColumnsError, LabelsError) as error:
        ways = [
            f"{', '.join(f'{name}={value!r}' for name, value in offer.items())} (if {when})"
            for offer, when in error.offers
        ]
        advice = f"Pass {'; or '.join(ways)}." if ways else "The arguments are text=, pair=, label= and header=."
        error.args = (f"{error} {advice}", *error.args[1:])
        raise
