"""A classifier's answers to the rows of a file, marked against its labels."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import torch

from bertviz_core.analysis.evaluation.labels import Truth, answers_of, names_for
from bertviz_core.analysis.evaluation.scoring import Input, Scored
from bertviz_core.analysis.outputs import Output
from bertviz_core.text.files.rows import Rows
from bertviz_core.wording import counted, listed

NO_LABELS = "(none)"  # a multi-label answer that names nothing
OWN_COLUMNS = ("row", "text", "pair", "label", "predicted", "probability", "right", "error", "tokens", "cut")


@dataclass(frozen=True, eq=False, repr=False)
class Marked:
    model: str
    labels: tuple[str, ...]  # the model's, or the file's words for them if it has only numbers
    output: Output
    inputs: pd.DataFrame  # row (from 1), text, pair if there is one, tokens, cut
    others: pd.DataFrame  # the file's other columns
    logits: np.ndarray  # (rows, labels)
    truth: np.ndarray  # (rows, labels): 1 or 0, or a regression's numbers; NaN where the file does not say
    matched: dict[str, str]  # the file's labels, and the model's
    columns: str  # says which of the file's columns were read
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.logits)

    def __repr__(self) -> str:
        return f"<{self.model} on {counted(len(self), 'row')}>"

    def only(self, chosen: np.ndarray) -> Self:
        """The same for some of the rows, given by a mask or by positions."""
        inputs, others = (table.iloc[chosen].reset_index(drop=True) for table in (self.inputs, self.others))
        return replace(self, inputs=inputs, others=others, logits=self.logits[chosen], truth=self.truth[chosen])

    @property
    def is_regression(self) -> bool:
        return self.output is Output.REGRESSION

    @cached_property
    def texts(self) -> list[Input]:
        return list(zip(self.inputs["text"], self.inputs.get("pair", [""] * len(self)), strict=True))

    @cached_property
    def values(self) -> np.ndarray:
        """(rows, labels): probabilities, or a regression's scores."""
        return shown(self.output, self.logits)

    @cached_property
    def answers(self) -> np.ndarray:
        """(rows, labels), in the form of `truth`."""
        return answers(self.output, self.logits)

    @cached_property
    def labelled(self) -> np.ndarray:
        return ~np.isnan(self.truth).all(axis=1)

    @cached_property
    def errors(self) -> np.ndarray:
        """For each row: 1 if any answer is wrong and else 0, or a score's distance. NaN without a label."""
        return self._errors_of(self.answers)

    def _errors_of(self, answers: np.ndarray) -> np.ndarray:
        apart = np.ma.masked_invalid(abs(answers - self.truth))
        return (apart.mean(axis=1) if self.is_regression else apart.max(axis=1)).filled(math.nan)

    @property
    def mean_error(self) -> float:
        return float(np.nanmean(self.errors)) if self.labelled.any() else math.nan

    @property
    def accuracy(self) -> float:
        """The share of labelled rows with every answer right. NaN for a regression, and without labels."""
        return math.nan if self.is_regression else 1 - self.mean_error

    @cached_property
    def usual_truth(self) -> np.ndarray:
        """(labels,): the best answer that ignores the text. It is the commonest label, or the median."""
        known = np.ma.masked_invalid(self.truth[self.labelled])
        if self.is_regression:
            return np.ma.median(known, axis=0).filled(math.nan)
        kinds, counts = np.unique(known.filled(0), axis=0, return_counts=True)
        return kinds[counts.argmax()]

    @property
    def baseline(self) -> float:
        """The accuracy of always giving that answer, or for a regression its mean error."""
        if not self.labelled.any():
            return math.nan
        error = float(np.nanmean(self._errors_of(self.usual_truth)))
        return error if self.is_regression else 1 - error

    @cached_property
    def worst_first(self) -> np.ndarray:
        """Positions: the most confident mistakes or the largest errors, then the rest from the least sure."""
        if self.is_regression:
            return np.lexsort((-self.values[:, 0], -np.nan_to_num(self.errors, nan=-1)))
        if self.output is Output.SOFTMAX:  # as log-odds, which tell apart probabilities that round to 1
            ordered = torch.from_numpy(self.logits).double().sort(descending=True).values
            sureness = (ordered[:, 0] - ordered[:, 1:].logsumexp(dim=1)).numpy()
            worst = sureness
        else:
            sureness = abs(self.logits).min(axis=1)
            worst = np.where(abs(self.answers - self.truth) == 1, abs(self.logits), 0).max(axis=1)
        wrong = self.errors == 1
        return np.lexsort((np.where(wrong, -worst, sureness), ~wrong))

    def spelled(self, answers: np.ndarray) -> list:
        """Rows of `answers` or `truth` as people read them. None where there is no label."""
        if self.is_regression:
            return [None if np.isnan(row).all() else row.item() if len(row) == 1 else row.tolist() for row in answers]
        nothing, *labels = answers_of(self.labels) if len(self.labels) == 1 else (NO_LABELS, *self.labels)
        kinds, which = np.unique(np.nan_to_num(answers, nan=-1), axis=0, return_inverse=True)
        names = [
            None if kind.max() < 0 else ", ".join(np.array(labels)[kind == 1].tolist()) or nothing for kind in kinds
        ]
        return [names[index] for index in which.ravel()]

    def probability_of(self, values: np.ndarray) -> np.ndarray:
        """Of the answer that each row of `values` leads to. With several labels, of exactly that set."""
        if self.output is Output.SIGMOID:
            return np.maximum(values, 1 - values).prod(axis=1)
        return np.full(len(values), math.nan) if self.is_regression else values.max(axis=1)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """In the file's order: text, label, predicted, probability, right or error, row, tokens, cut, and the rest."""
        right = pd.arrays.BooleanArray(self.errors == 0, ~self.labelled)
        table = self.inputs.filter(["text", "pair"]).assign(
            label=self.spelled(self.truth),
            predicted=self.spelled(self.answers),
            probability=self.probability_of(self.values),
            **{"error": self.errors} if self.is_regression else {"right": right},
        )
        each = [f"{'score' if self.is_regression else 'p'}({label})" for label in self.labels]
        extra = [pd.DataFrame(self.values, columns=each)] * (self.output is not Output.SOFTMAX and len(each) > 1)
        return pd.concat([table, *extra, self.inputs[["row", "tokens", "cut"]], self.others], axis=1)


def shown(output: Output, logits: np.ndarray) -> np.ndarray:
    return output.shown(torch.from_numpy(logits).double()).numpy()


def answers(output: Output, logits: np.ndarray) -> np.ndarray:
    if output is Output.SOFTMAX:
        return (np.arange(logits.shape[1]) == logits.argmax(axis=1)[:, None]).astype(float)
    return (logits if output is Output.REGRESSION else logits > 0).astype(float)


def inputs_of(rows: Rows) -> list[Input]:
    return list(zip(rows.texts["text"], rows.texts.get("pair", [""] * len(rows.texts)), strict=True))


def mark(model: str, labels: tuple[str, ...], rows: Rows, truth: Truth, scored: Scored) -> Marked:
    def those(chosen: np.ndarray) -> str:
        numbers = listed([f"{number}" for number in rows.texts.index[chosen]], 8)
        return f"{counted(int(chosen.sum()), 'row')} ({numbers})"

    empty, unlabelled = scored.tokens == 0, np.isnan(truth.values).all(axis=1)
    notes = [*rows.notes, *truth.notes]
    if empty.any():
        notes.append(f"Left out, as the model finds no token there: {those(empty)}.")
    if unlabelled.any() and not unlabelled.all():
        notes.append(f"Answered but not marked, for want of a label: {those(unlabelled)}.")
    inputs = rows.texts.reset_index().assign(tokens=scored.tokens, cut=scored.cut)
    others = rows.others.rename(columns={name: f"{name} (in the file)" for name in OWN_COLUMNS})
    names, read = names_for(labels, truth.matched), (truth.matched, str(rows.roles or ""), tuple(notes))
    return Marked(model, names, truth.output, inputs, others, scored.logits, truth.values, *read).only(~empty)
