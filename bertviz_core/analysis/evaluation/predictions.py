"""A classifier's predictions for some rows, beside their targets: for Your data and for Fine-tune's results."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import torch

from bertviz_core.analysis.evaluation.row_results import Estimate, RowResults, estimate_mean
from bertviz_core.analysis.evaluation.scoring import ScoredTexts, TextPair
from bertviz_core.analysis.evaluation.targets import Targets, class_names, display_names
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.text.files.column_roles import label_key
from bertviz_core.text.files.label_mapping import LEFT_OUT
from bertviz_core.text.files.rows import FileRows
from bertviz_core.wording import counted, listed

NO_LABELS = "(none)"  # a multi-label answer that names nothing
INPUT_COLUMNS = ("row", "tokens", "cut", "unknown_tokens")
RESERVED_COLUMNS = ("text", "pair", "label", "predicted", "probability", "right", "error", *INPUT_COLUMNS)


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(RowResults):
    model: str
    labels: tuple[str, ...]  # the model's, or the file's words for them if it has only numbers
    output: OutputKind
    inputs: pd.DataFrame  # row (from 1), text, pair if there is one, and the counts of `ScoredTexts`
    other_columns: pd.DataFrame  # the file's other columns
    logits: np.ndarray  # (rows, labels)
    targets: np.ndarray  # (rows, labels): 1 or 0, or a regression's numbers; NaN where the file does not say
    label_map: dict[str, str]  # from the file's labels to the model's
    columns: str  # says which of the file's columns were read
    notes: tuple[str, ...]
    _: KW_ONLY
    step: int | None = None  # these three are the model's, as in `LoadedModel`
    commit: str | None = None
    model_notes: tuple[str, ...] = ()

    def subset(self, chosen: np.ndarray | slice) -> Self:
        inputs, others = (table.iloc[chosen].reset_index(drop=True) for table in (self.inputs, self.other_columns))
        return replace(
            self, inputs=inputs, other_columns=others, logits=self.logits[chosen], targets=self.targets[chosen]
        )

    @property
    def is_regression(self) -> bool:
        return self.output is OutputKind.REGRESSION

    @cached_property
    def values(self) -> np.ndarray:
        """(rows, labels): probabilities, or a regression's scores."""
        return to_values(self.output, self.logits)

    @cached_property
    def predicted(self) -> np.ndarray:
        """(rows, labels), in the form of `targets`."""
        return to_predicted(self.output, self.logits)

    @cached_property
    def labelled(self) -> np.ndarray:
        return ~np.isnan(self.targets).all(axis=1)

    @cached_property
    def errors(self) -> np.ndarray:
        return self._errors_of(self.predicted)

    def _errors_of(self, predicted: np.ndarray) -> np.ndarray:
        if self.is_regression:
            return np.ma.masked_invalid(abs(predicted - self.targets)).mean(axis=1).filled(math.nan)
        return np.where(self.labelled, self._wrong(predicted).any(axis=1), math.nan)

    def _wrong(self, predicted: np.ndarray) -> np.ndarray:
        return (predicted != self.targets) & ~np.isnan(self.targets)

    @property
    def metric_name(self) -> str:
        if self.labelled.any():
            return "error" if self.is_regression else "accuracy"
        return "score" if self.is_regression else "probability"

    def estimate(self) -> Estimate:
        if self.labelled.any():
            return estimate_mean(self.errors if self.is_regression else 1 - self.errors, not self.is_regression)
        return estimate_mean(self.values[:, 0] if self.is_regression else self.confidence(self.values))

    @property
    def mean_error(self) -> float:
        return float(np.nanmean(self.errors)) if self.labelled.any() else math.nan

    @property
    def accuracy(self) -> float:
        """The share of labelled rows with every answer right. NaN for a regression, and without labels."""
        return math.nan if self.is_regression else 1 - self.mean_error

    @cached_property
    def majority_target(self) -> np.ndarray:
        """(labels,): the best prediction that ignores the text. It is the majority class, or the median."""
        if self.is_regression:
            return np.ma.median(np.ma.masked_invalid(self.targets[self.labelled]), axis=0).filled(math.nan)
        unique, inverse = _unique_rows((self.targets == 1)[self.labelled])
        return unique[np.bincount(inverse).argmax()].astype(float)

    @property
    def baseline(self) -> float:
        """The accuracy of always predicting `majority_target`, or for a regression its mean error."""
        if not self.labelled.any():
            return math.nan
        error = float(np.nanmean(self._errors_of(self.majority_target)))
        return error if self.is_regression else 1 - error

    @cached_property
    def worst_first(self) -> np.ndarray:
        """Row positions: the most confident mistakes or the largest errors, then the rest by rising confidence."""
        if self.is_regression:
            return np.lexsort((-self.values[:, 0], -np.nan_to_num(self.errors, nan=-1)))
        if self.output is OutputKind.SOFTMAX:  # as log-odds, which tell apart probabilities that round to 1
            logits = torch.from_numpy(self.logits)
            best, at = logits.max(dim=1, keepdim=True)
            worst = confidence = (best[:, 0] - logits.scatter(1, at, -math.inf).logsumexp(dim=1)).numpy()
        else:
            confidence = abs(self.logits).min(axis=1)
            worst = np.where(self._wrong(self.predicted), abs(self.logits), 0).max(axis=1)
        wrong = self.errors == 1
        return np.lexsort((np.where(wrong, -worst, confidence), ~wrong))

    def sort_worst_first(self, chosen: np.ndarray, focus: int | None = None) -> np.ndarray:
        """The `chosen` positions, worst first. With a `focus`, only that label counts."""
        order = (self if focus is None else self._for_label(focus)).worst_first
        return order[np.isin(order, chosen)]

    def _for_label(self, at: int) -> Self:
        if self.output is OutputKind.SOFTMAX:
            return self
        return replace(self, labels=(self.labels[at],), logits=self.logits[:, [at]], targets=self.targets[:, [at]])

    def label_to_explain(self, position: int, focus: int | None = None) -> int:
        """For a multi-label row: `focus` if it is wrong, and otherwise the wrong label that is furthest off.

        In a row without a mistake it is the `focus`, or else the label with the lowest confidence.
        """
        values, predicted, targets = self.values[position], self.predicted[position], self.targets[position]
        wrong = (predicted != targets) & ~np.isnan(targets)
        if focus is not None and (wrong[focus] or not wrong.any()):
            return focus
        return int((np.where(wrong, abs(values - targets), 0) if wrong.any() else abs(values - predicted)).argmax())

    def decode(self, predicted: np.ndarray) -> list:
        """Rows of `predicted` or `targets` as label names or scores. None where there is no label."""
        return decode(self.labels, self.output, predicted)

    def confidence(self, values: np.ndarray) -> np.ndarray:
        """The probability of each row's prediction. For a multi-label model, that of exactly the predicted set."""
        if self.output is OutputKind.SIGMOID:
            return np.maximum(values, 1 - values).prod(axis=1)
        return np.full(len(values), math.nan) if self.is_regression else values.max(axis=1)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """In the file's order: text, label, predicted, probability, right or error, INPUT_COLUMNS, and the rest."""
        right = pd.arrays.BooleanArray(self.errors == 0, ~self.labelled)
        table = self.inputs.filter(["text", "pair"]).assign(
            label=self.decode(self.targets),
            predicted=self.decode(self.predicted),
            probability=self.confidence(self.values),
            **{"error": self.errors} if self.is_regression else {"right": right},
        )
        each = [f"{'score' if self.is_regression else 'p'}({label})" for label in self.labels]
        extra = (
            [pd.DataFrame(self.values, columns=each)] if self.output is not OutputKind.SOFTMAX and len(each) > 1 else []
        )
        return pd.concat([table, *extra, self.inputs.filter(INPUT_COLUMNS), self.other_columns], axis=1)


def decode(labels: Sequence[str], output: OutputKind, predicted: np.ndarray) -> list:
    if output is OutputKind.REGRESSION:
        return [None if np.isnan(row).all() else row.item() if len(row) == 1 else row.tolist() for row in predicted]
    nothing, *labels = class_names(labels) if len(labels) == 1 else (NO_LABELS, *labels)
    unique, inverse = _unique_rows(predicted == 1)
    names = [", ".join(labels[at] for at in np.flatnonzero(kind)) or nothing for kind in unique]
    return [
        None if unlabelled else names[at]
        for at, unlabelled in zip(inverse, np.isnan(predicted).all(axis=1), strict=True)
    ]


def _unique_rows(sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of a boolean array, and each row's place among them. Packed, they sort quickly."""
    unique, inverse = np.unique(np.packbits(sets, axis=1), axis=0, return_inverse=True)
    return np.unpackbits(unique, axis=1, count=sets.shape[1]), inverse.ravel()


def to_values(output: OutputKind, logits: np.ndarray) -> np.ndarray:
    return output.display_values(torch.from_numpy(logits).double()).numpy()


def to_predicted(output: OutputKind, logits: np.ndarray) -> np.ndarray:
    if output is OutputKind.SOFTMAX:
        return (np.arange(logits.shape[1]) == logits.argmax(axis=1)[:, None]).astype(np.int8)
    return logits.astype(float) if output is OutputKind.REGRESSION else (logits > 0).astype(np.int8)


def inputs_of(rows: FileRows) -> list[TextPair]:
    return list(zip(rows.texts["text"], rows.texts.get("pair", [""] * len(rows.texts)), strict=True))


def _columns_read(rows: FileRows, targets: Targets) -> str:
    """Without the columns of labels that the user left out."""
    if not rows.roles:
        return ""
    named = zip(rows.roles.labels or (), rows.labels.columns, strict=False)  # a later file may add columns
    used = tuple(column for column, name in named if targets.label_map.get(label_key(name)) != LEFT_OUT)
    return str(replace(rows.roles, labels=used))


def reading_notes(rows: FileRows, empty: np.ndarray, unlabelled: np.ndarray) -> Iterator[str]:
    def describe_rows(chosen: np.ndarray) -> str:
        numbers = listed([f"{number}" for number in rows.texts.index[chosen]], 8)
        return f"{counted(int(chosen.sum()), 'row')} ({numbers})"

    if empty.any():
        yield f"Left out, as the model finds no token there: {describe_rows(empty)}."
    if unlabelled.any() and not unlabelled.all():
        yield f"Predicted but not scored, as they have no label: {describe_rows(unlabelled)}."


def make_predictions(model: LoadedModel, rows: FileRows, targets: Targets, scored: ScoredTexts) -> Predictions:
    empty, unlabelled = scored.tokens == 0, np.isnan(targets.values).all(axis=1)
    notes = [*rows.notes, *targets.notes, *reading_notes(rows, empty, unlabelled)]
    counts = {name: values for name, values in vars(scored).items() if name != "logits"}
    predictions = Predictions(
        model.name,
        display_names(model.config.labels, targets.label_map),
        targets.output,
        rows.texts.reset_index().assign(**counts),
        rows.others.rename(columns={name: f"{name} (in the file)" for name in RESERVED_COLUMNS}),
        scored.logits,
        targets.values,
        targets.label_map,
        _columns_read(rows, targets),
        (),
        step=model.step,
        commit=model.commit,
        model_notes=model.notes,
    ).subset(~empty if empty.any() else slice(None))  # a slice copies nothing
    return replace(predictions, notes=tuple(filter(None, [predictions.unknown_note, *notes])))


def held_out_predictions(
    labels: Sequence[str], texts: Sequence[str], targets: Sequence[int], probabilities: Sequence[Sequence[float]]
) -> Predictions:
    """From the report that a fine-tuning run keeps."""
    logits = torch.tensor(probabilities, dtype=torch.float64).log().numpy()
    inputs, values = pd.DataFrame({"text": texts}), np.eye(len(labels))[list(targets)]
    return Predictions("", tuple(labels), OutputKind.SOFTMAX, inputs, inputs[[]], logits, values, {}, "", ())
