"""Run a QA model over a file's questions, and score its answers by SQuAD's rules (Rajpurkar et al., 2016)."""

import math
import re
import string
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bertviz_core.analysis.evaluation.row_results import Estimate, estimate_mean
from bertviz_core.analysis.evaluation.scoring import Cached, TextPair, in_chunks, uncached
from bertviz_core.analysis.evaluation.span_results import SpanResults, TokenCounts
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks import token_heads
from bertviz_core.analysis.tasks.windows import encode_question_and_passage, for_documents
from bertviz_core.errors import EmptyTextError
from bertviz_core.text.files.annotated import AnnotatedRows
from bertviz_core.text.files.squad import AnsweredQuestion
from bertviz_core.text.sentences import sentences_in
from bertviz_core.text.words import Span, strip_span

EXACT, PARTLY_RIGHT, WRONG, MISSED, SPURIOUS = "exact", "partly right", "wrong", "missed", "spurious"
NO_ANSWER = "(no answer)"
WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)


def answer_words(answer: str) -> list[str]:
    """What SQuAD compares: lower case, with neither ASCII punctuation nor "a", "an" and "the"."""
    return re.sub(r"\b(a|an|the)\b", " ", answer.lower().translate(WITHOUT_PUNCTUATION)).split()


def squad_scores(answer: str, expected: Sequence[str]) -> tuple[bool, float]:
    """Exact match and F1 over words, each against the best of the `expected`. With none, only "" is right."""
    ours, theirs = answer_words(answer), [words for one in expected if (words := answer_words(one))] or [[]]

    def f1(words: list[str]) -> float:
        shared = (Counter(ours) & Counter(words)).total()
        return 2 * shared / (len(ours) + len(words)) if ours and words else float(ours == words)

    return ours in theirs, max(map(f1, theirs))


def closest_sentence(question: str, passage: str) -> str:
    """The baseline's answer: the sentence that shares most words with the question."""
    asked = set(answer_words(question))
    return max(sentences_in(passage), key=lambda sentence: len(asked.intersection(answer_words(sentence))), default="")


@dataclass(frozen=True)
class AnsweredRow:
    given: AnsweredQuestion
    span: Span | None  # None if the model says that the passage has no answer
    probability: float

    @property
    def expected(self) -> tuple[str, ...] | None:
        return self.given.answers

    @property
    def answer(self) -> str:
        return self.given.passage[slice(*self.span)] if self.span else ""

    @cached_property
    def scores(self) -> tuple[float, float]:
        return (math.nan, math.nan) if self.expected is None else squad_scores(self.answer, self.expected)

    @cached_property
    def baseline_scores(self) -> tuple[float, float]:
        """The F1 of the closest sentence, and of no answer."""
        if self.expected is None:
            return math.nan, math.nan
        guess = closest_sentence(self.given.question, self.given.passage)
        return squad_scores(guess, self.expected)[1], squad_scores("", self.expected)[1]

    @property
    def is_right(self) -> bool:
        return self.scores[0] == 1

    @property
    def kinds(self) -> list[str]:
        if self.expected is None:
            return []
        if self.is_right or self.scores[1]:
            return [EXACT if self.is_right else PARTLY_RIGHT]
        return [MISSED if not self.span else WRONG if self.expected else SPURIOUS]


@dataclass(frozen=True, eq=False, repr=False)
class AnswerEvaluation(SpanResults[AnsweredRow]):
    """`exact_match` and `f1` are means over the questions, from 0 to 1, and NaN if the file has no answers."""

    @property
    def exact_match(self) -> float:
        return float(1 - estimate_mean(self.errors)[0])

    @property
    def f1(self) -> float:
        return float(self._estimate_f1()[0])

    def _estimate_f1(self) -> Estimate:
        mean, low, high = estimate_mean(np.array([row.scores[1] for row in self.marked]))
        return mean, np.clip(low, 0, 1), np.clip(high, 0, 1)

    @cached_property
    def _baselines(self) -> dict[str, float]:
        rules = (
            "Giving the sentence that shares most words with the question",
            "Always saying that there is no answer",
        )
        each = np.array([row.baseline_scores for row in self.marked]).reshape(-1, len(rules)).T
        return {rule: float(estimate_mean(scores)[0]) for rule, scores in zip(rules, each, strict=True)}

    @property
    def baseline_rule(self) -> str:
        """The better of two rules that need no model."""
        return max(self._baselines, key=self._baselines.__getitem__)

    @property
    def baseline(self) -> float:
        """The F1 of `baseline_rule`."""
        return self._baselines[self.baseline_rule]

    @property
    def outcomes(self) -> dict[str, int]:
        """Only where some questions have no answer can one be missed, or spurious."""
        counts = Counter(kind for row in self.marked for kind in row.kinds)
        further = (MISSED, SPURIOUS) if any(row.expected == () or not row.span for row in self.marked) else ()
        return {kind: counts[kind] for kind in (EXACT, PARTLY_RIGHT, WRONG, *further)}

    def _answer_columns(self) -> dict[str, Any]:
        return {
            "label": [None if row.expected is None else " | ".join(dict.fromkeys(row.expected)) for row in self.marked],
            "predicted": [row.answer for row in self.marked],
            "outcome": ["".join(row.kinds) for row in self.marked],
            "f1": [row.scores[1] for row in self.marked],
        }


class Found(NamedTuple):
    span: Span = (0, 0)
    probability: float = 0.0
    no_answer: float = 0.0
    counts: TokenCounts = TokenCounts()


def _answer_chunk(model: LoadedModel, pairs: tuple[TextPair, ...], *, report: Callable[[int], None]) -> list[Found]:
    tokenizer, encoded, results = for_documents(model.tokenizer), {}, [Found()] * len(pairs)
    for at, (question, passage) in enumerate(pairs):
        with suppress(EmptyTextError):
            if token_heads.has_passage(one := encode_question_and_passage(tokenizer, question, passage, truncate=True)):
                encoded[at] = one

    def progress(done: int, total: int) -> None:
        report(done * len(pairs) // total)

    for at, scores in zip(encoded, token_heads.batch_answer_scores(model, [*encoded.values()], progress), strict=True):
        _, probability, first, last = next(token_heads.answer_spans(scores, 1).itertuples(index=False))
        one, passage = scores.encoded, pairs[at][1]
        shift = passage.index(one.texts[1])  # a cut question leaves out what no token spans
        span = strip_span(passage, shift + one.spans[first][0], shift + one.spans[last][1])
        results[at] = Found(span, probability, token_heads.no_answer_probability(scores), TokenCounts.of(one))
    return results


def evaluate_qa(
    model: LoadedModel,
    rows: AnnotatedRows[AnsweredQuestion],
    progress: Progress = no_progress,
    cached: Cached = uncached,
) -> AnswerEvaluation:
    """The model may say that there is no answer only if some question of the file has none, as in SQuAD 2."""
    pairs, step = [(row.question, row.passage) for row in rows.annotations], cached(_answer_chunk)
    chunks, back = in_chunks(
        lambda chunk, report: step(model, chunk, report=report), pairs, lambda pair: len(pair[1]), progress
    )
    every = [one for chunk in chunks for one in chunk]
    results, may_abstain = [every[at] for at in back], any(row.answers == () for row in rows.annotations)
    marked = [
        AnsweredRow(row, None, one.no_answer)
        if may_abstain and one.no_answer > one.probability
        else AnsweredRow(row, one.span, one.probability)
        for row, one in zip(rows.annotations, results, strict=True)
    ]
    return AnswerEvaluation.of(model, rows, marked, [one.counts for one in results])
