"""A tagger's entities beside a file's. One is right if its type and both of its ends are, as in seqeval."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation.row_results import Estimate, wilson_interval
from bertviz_core.analysis.evaluation.span_results import SpanResults
from bertviz_core.text.tags import Entity

RIGHT, MISSED, SPURIOUS, WRONG_TYPE, WRONG_BOUNDARY = "right", "missed", "spurious", "wrong type", "wrong boundary"
OUTCOMES = (RIGHT, MISSED, SPURIOUS, WRONG_TYPE, WRONG_BOUNDARY)


class Outcome(NamedTuple):
    kind: str
    expected: Entity | None  # None if it is spurious
    found: tuple[Entity, ...]  # the model's entities at that place

    @property
    def entity(self) -> Entity:
        return self.expected or self.found[0]


def sort_outcomes(expected: Sequence[Entity], found: Sequence[Entity]) -> list[Outcome]:
    """One for each of the file's entities, and one for each of the model's that overlaps none that is left.

    The model's entities are in order and do not overlap each other. The file's may.
    """
    right = set(expected) & set(found)
    left = [entity for entity in found if entity not in right]
    starts, ends, outcomes = [entity.start for entity in left], [entity.end for entity in left], []
    for entity in expected:
        overlapping = tuple(left[bisect_right(ends, entity.start) : bisect_left(starts, entity.end)])
        if entity in right:
            outcomes.append(Outcome(RIGHT, entity, (entity,)))
        elif overlapping:
            outcomes.append(
                Outcome(WRONG_TYPE if overlapping[0][:2] == entity[:2] else WRONG_BOUNDARY, entity, overlapping)
            )
        else:
            outcomes.append(Outcome(MISSED, entity, ()))
    explained = {entity for outcome in outcomes for entity in outcome.found}
    outcomes += [Outcome(SPURIOUS, None, (entity,)) for entity in left if entity not in explained]
    return sorted(outcomes, key=lambda outcome: outcome.entity)


def precision_recall_f1(right: int, found: int, expected: int) -> tuple[float, float, float]:
    """0 where there is nothing to divide by, as in seqeval."""
    return right / max(1, found), right / max(1, expected), 2 * right / max(1, found + expected)


@dataclass(frozen=True)
class TaggedRow:
    expected: tuple[Entity, ...] | None  # None if the file has no tags for it
    found: tuple[Entity, ...]
    guessed: tuple[Entity, ...]  # by the baseline
    probability: float  # of the least certain word's tag

    @cached_property
    def outcomes(self) -> list[Outcome]:
        return [] if self.expected is None else sort_outcomes(self.expected, self.found)

    @property
    def mistakes(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.kind != RIGHT]

    @property
    def kinds(self) -> list[str]:
        return [outcome.kind for outcome in self.outcomes]

    @property
    def is_right(self) -> bool:
        return not self.mistakes


def _counts(rows: Iterable[tuple[Sequence[Entity] | None, Sequence[Entity]]]) -> tuple[Counter[str], ...]:
    """By type: the entities that are right, that were found, and that the file has."""
    right, found, expected = Counter[str](), Counter[str](), Counter[str]()
    for theirs, ours in rows:
        if theirs is not None:
            right.update(entity.type for entity in set(theirs) & set(ours))
            found.update(entity.type for entity in ours)
            expected.update(entity.type for entity in theirs)
    return right, found, expected


def spelled(text: str, entities: Iterable[Entity]) -> str:
    return "; ".join(f"{text[start:end]} ({kind})" for start, end, kind in entities)


@dataclass(frozen=True, eq=False, repr=False)
class TaggerEvaluation(SpanResults[TaggedRow]):
    """`precision`, `recall` and `f1` are micro-averages over all entities, and NaN if the file has no tags."""

    baseline_rule: str = ""  # in words
    unused_types: tuple[str, ...] = ()  # that the model finds, and the file never has

    @cached_property
    def _by_type(self) -> tuple[Counter[str], ...]:
        return _counts((row.expected, row.found) for row in self.marked)

    def _scores(self, counts: Iterable[Counter[str]]) -> tuple[float, float, float]:
        return precision_recall_f1(*(one.total() for one in counts)) if self.labelled.any() else (math.nan,) * 3

    @property
    def precision(self) -> float:
        return self._scores(self._by_type)[0]

    @property
    def recall(self) -> float:
        return self._scores(self._by_type)[1]

    @property
    def f1(self) -> float:
        return self._scores(self._by_type)[2]

    @property
    def baseline(self) -> float:
        """The F1 of `baseline_rule`."""
        return self._scores(_counts((row.expected, row.guessed) for row in self.marked))[2]

    def _estimate_f1(self) -> Estimate:
        """F1 is 2J / (1 + J), where J = TP / (TP + FP + FN) is a proportion and so has Wilson's interval."""
        right, found, expected = (one.total() for one in self._by_type)
        if not found + expected:
            return math.nan, math.nan, math.nan
        low, high = (2 * end / (1 + end) for end in wilson_interval(right, found + expected - right))
        return self.f1, low, high

    @property
    def trials(self) -> tuple[np.ndarray, np.ndarray]:
        """Entities, and not rows: a row has more mistakes merely for having more entities."""
        wrong, tried = np.array([(len(row.mistakes), len(row.outcomes)) for row in self.marked]).T
        return wrong, tried

    @property
    def outcomes(self) -> dict[str, int]:
        counts = Counter(kind for row in self.marked for kind in row.kinds)
        return {kind: counts[kind] for kind in OUTCOMES}

    def rows_of_type(self, kind: str) -> np.ndarray:
        """The positions of the rows in which the file or the model has such an entity."""
        return np.flatnonzero(
            [any(one.type == kind for one in (*(row.expected or ()), *row.found)) for row in self.marked]
        )

    def by_label(self) -> pd.DataFrame:
        """For each entity type: label, entities (in the file), found, precision, recall, f1."""
        right, found, expected = self._by_type
        if not self.labelled.any():
            found = Counter(entity.type for row in self.marked for entity in row.found)
        lines = [
            (kind, expected[kind], found[kind], *self._scores(Counter(n=one[kind]) for one in (right, found, expected)))
            for kind in sorted(found | expected, key=lambda kind: (-expected[kind], -found[kind], kind))
        ]
        return pd.DataFrame(lines, columns=["label", "entities", "found", "precision", "recall", "f1"])

    @property
    def entities(self) -> pd.DataFrame:
        """Each outcome: row, outcome, text, start, end (characters of the row's text), label, predicted."""
        lines = [
            (number, kind, text[start:end], start, end, expected and expected.type, spelled(text, found))
            for number, (text, _), row in zip(self.inputs.row, self.texts, self.marked, strict=True)
            for kind, expected, found in row.outcomes or [Outcome("", None, (one,)) for one in row.found]
            for start, end, _ in [expected or found[0]]
        ]
        return pd.DataFrame(lines, columns=["row", "outcome", "text", "start", "end", "label", "predicted"])

    def _answer_columns(self) -> dict[str, Any]:
        rows = [(text, row) for (text, _), row in zip(self.texts, self.marked, strict=True)]
        return {
            "label": [None if row.expected is None else spelled(text, row.expected) for text, row in rows],
            "predicted": [spelled(text, row.found) for text, row in rows],
            "mistakes": [", ".join(outcome.kind for outcome in row.mistakes) for _, row in rows],
        }

    def _scored_against(self) -> list[Any]:
        """Two models may have other names for a type."""
        return [None if row.expected is None else [entity[:2] for entity in row.expected] for row in self.marked]
