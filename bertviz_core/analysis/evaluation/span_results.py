"""What the results of a tagger and of a QA model share. Both mark spans of a text, and are scored by F1."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation import slices
from bertviz_core.analysis.evaluation.predictions import INPUT_COLUMNS, RESERVED_COLUMNS, reading_notes
from bertviz_core.analysis.evaluation.row_results import Estimate, RowResults, estimate_mean
from bertviz_core.analysis.evaluation.slices import ModelComparison
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.errors import ExplorerError
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.files.annotated import AnnotatedRows
from bertviz_core.text.files.decoding import FileError


class TokenCounts(NamedTuple):
    """As in `ScoredTexts`."""

    tokens: int = 0
    cut: bool = False
    text_tokens: int = 0
    unknown_tokens: int = 0

    @classmethod
    def of(cls, encoded: Encoded) -> Self:
        return cls(len(encoded), encoded.dropped > 0, encoded.special.count(False), len(encoded.unknown))


class Marked(Protocol):
    """One row: what the file marks, and what the model does."""

    @property
    def expected(self) -> Sequence[Any] | None: ...

    @property
    def probability(self) -> float: ...

    @property
    def kinds(self) -> Sequence[str]:
        """How each of its entities, or its answer, came out."""

    @property
    def is_right(self) -> bool: ...


M = TypeVar("M", bound=Marked)


@dataclass(frozen=True, eq=False, repr=False)
class SpanResults(RowResults, Generic[M]):
    model: str
    inputs: pd.DataFrame
    other_columns: pd.DataFrame
    marked: list[M]
    columns: str
    notes: tuple[str, ...]
    label_map: dict[str, str]  # from the file's entity types and numbered tags to the model's
    caveats: tuple[str, ...]  # the notes that must stand beside every score
    step: int | None
    commit: str | None
    model_notes: tuple[str, ...]

    @classmethod
    def of(cls, model: LoadedModel, rows: AnnotatedRows, marked: list[M], counts: Sequence[TokenCounts]) -> Self:
        """Without the rows in which the model found no token."""
        inputs = pd.concat([rows.texts.reset_index(), pd.DataFrame(counts)], axis=1)
        if (empty := (inputs.tokens == 0).to_numpy()).all():
            raise FileError(f"{model.name} finds no token in any row. Check that the file holds text.")
        reserved = (*RESERVED_COLUMNS, "f1", "mistakes", "outcome")
        others = rows.others.rename(columns={name: f"{name} (in the file)" for name in reserved})
        weights = (model.step, model.commit, model.notes)
        every = cls(model.name, inputs, others, marked, rows.columns, (), {}, (), *weights)
        kept, notes = every.subset(~empty), [*rows.notes, *reading_notes(rows, empty, ~every.labelled)]
        return replace(kept, notes=tuple(filter(None, [kept.unknown_note, *notes])))

    def subset(self, chosen: np.ndarray | slice) -> Self:
        inputs, others = (table.iloc[chosen].reset_index(drop=True) for table in (self.inputs, self.other_columns))
        marked = [self.marked[at] for at in np.arange(len(self))[chosen]]
        return replace(self, inputs=inputs, other_columns=others, marked=marked)

    @cached_property
    def labelled(self) -> np.ndarray:
        return np.array([row.expected is not None for row in self.marked], dtype=bool)

    @cached_property
    def errors(self) -> np.ndarray:
        return np.where(self.labelled, [not row.is_right for row in self.marked], math.nan)

    @cached_property
    def probabilities(self) -> np.ndarray:
        return np.array([row.probability for row in self.marked])

    @property
    def metric_name(self) -> str:
        return "F1" if self.labelled.any() else "probability"

    def estimate(self) -> Estimate:
        return self._estimate_f1() if self.labelled.any() else estimate_mean(self.probabilities)

    @abstractmethod
    def _estimate_f1(self) -> Estimate: ...

    @property
    @abstractmethod
    def outcomes(self) -> dict[str, int]:
        """How many entities or answers came out in each way."""

    @abstractmethod
    def _answer_columns(self) -> dict[str, Any]: ...

    def rows_with(self, kind: str) -> np.ndarray:
        """The positions of the rows with this outcome."""
        return np.flatnonzero([kind in row.kinds for row in self.marked])

    def sort_worst_first(self, chosen: np.ndarray, focus: int | None = None) -> np.ndarray:
        """The most confident mistakes, then the rest by rising confidence."""
        wrong = self.errors == 1
        order = np.lexsort((np.where(wrong, -self.probabilities, self.probabilities), ~wrong))
        return order[np.isin(order, chosen)]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """In the file's order: text, label, predicted, probability, right, INPUT_COLUMNS, and the file's others."""
        right = pd.arrays.BooleanArray(self.errors == 0, ~self.labelled)
        table = self.inputs.filter(["text", "pair"])
        table = table.assign(**self._answer_columns(), probability=self.probabilities, right=right)
        return pd.concat([table, self.inputs.filter(INPUT_COLUMNS), self.other_columns], axis=1)

    def slices(self, by: str = "length", word: str = "") -> pd.DataFrame:
        """F1 by "length", by "word" or by a column's name. With no `word`, by the words with most mistakes."""
        return slices.analyse_slices(self, by, word).table

    def against(self, other: RowResults) -> ModelComparison[Self]:
        """The rows that another model gets wholly right, compared with this. See `.counts`, `.p_value`, `.rows`."""
        if not isinstance(other, type(self)):
            raise ExplorerError(slices.OTHER_TASK)
        first, second = slices.on_shared_rows(self, other)
        if not len(first) or first.texts != second.texts:
            raise ExplorerError("The two results are for different rows. Evaluate both models on the same file.")
        if first._scored_against() != second._scored_against():
            raise ExplorerError("The two models were scored on different labels. Leave out the same ones for both.")
        groups = slices.right_or_wrong(first, second) if first.labelled.any() else slices.changed(first, second)
        return ModelComparison.of(first, second, groups, first.rows)

    def _scored_against(self) -> list[Any]:
        return [row.expected for row in self.marked]
