"""Words that move the model's answer although the labels do not bear that out.

First the suspects: words in whose rows the model leans to a label far more than the labels do. That is only a
correlation. So each suspect is then taken out of its rows and put into others, and must move the answer both ways.
Wrong labels alone would do all that for any telling word, so the model must also err more often in the word's rows.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import embedding_bag

from bertviz_core.analysis.evaluation import words
from bertviz_core.analysis.evaluation.marked import Marked, answers, shown
from bertviz_core.analysis.evaluation.metrics import SHORTCUT_ALPHA, fisher_log_p
from bertviz_core.analysis.evaluation.scoring import Input, score
from bertviz_core.analysis.outputs import Output
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError, quoted

LEAST_ROWS = 4  # with the word, and without it
ENOUGH_ROWS = 8  # to call it a shortcut
MAX_SUSPECTS = 10
TRIALS = 32  # rows that a word is taken out of, and as many that it is put into
SUSPECT, BEYOND_CHANCE = 2.0, 3.0  # standard errors
LABELS_AT_ONCE = 16  # so that memory does not grow with words × labels
LEAST_EFFECT = 0.05  # of probability
EXAMPLES = 3  # of each kind
COLUMNS = ("word", "label", "rows", "effect", "taken_out", "put_in", "flipped", "model_lean", "label_lean", "verdict")
SHORTCUT, BORNE_OUT, NO_EFFECT, UNSURE = "shortcut", "the labels bear it out", "moves little", "could be chance"
UNMARKED = "no labelled row has it"


@dataclass(frozen=True)
class Lean:
    """How much more of a label there is in the rows with a word than in the others."""

    word: str
    label: int
    rows: int
    model: float
    truth: float  # NaN without labels
    z: float  # their difference, in standard errors
    model_z: float  # the model's lean alone, likewise


@dataclass(frozen=True)
class Trial:
    row: int
    put_in: bool  # otherwise it was taken out
    changed: Input
    before: float  # the label's probability, or the score
    after: float
    flipped: bool

    @property
    def effect(self) -> float:
        """With the word, less without it."""
        return self.after - self.before if self.put_in else self.before - self.after


@dataclass(frozen=True)
class Tested:
    lean: Lean
    label: str
    taken_out: float  # the mean effect in rows that had it
    put_in: float  # and in rows that did not
    flipped: float  # the share of all trials in which the answer changed
    verdict: str
    examples: tuple[Trial, ...]

    @property
    def effect(self) -> float:
        return float(np.nanmean([self.taken_out, self.put_in]))

    @property
    def suspicion(self) -> float:
        """As much of the effect as the labels surely fail to explain."""
        excess = abs(self.lean.model - self.lean.truth) * (1 - 1 / max(1.0, abs(self.lean.z)))
        return min(abs(self.effect), excess)


def _leans(marked: Marked, groups: Collection[np.ndarray]) -> Iterator[np.ndarray]:
    """For some labels at a time, (4, groups, labels): the numbers of a `Lean`, from `model` on."""
    rows, starts = (torch.from_numpy(x) for x in (np.concatenate([*groups]), np.cumsum([0, *map(len, groups)])[:-1]))
    for first in range(0, len(marked.labels), LABELS_AT_ONCE):
        values, truth = (x[:, first : first + LABELS_AT_ONCE] for x in (marked.values, marked.truth))
        known = ~np.isnan(truth) if marked.labelled.any() else np.ones_like(truth, dtype=bool)
        values, truth = np.where(known, values, 0), np.where(known, truth, 0)  # NaN without labels
        spreads = (np.ma.masked_where(~known, x).std(axis=0).filled(0) + 1e-9 for x in (values - truth, values))
        each = np.stack([known, values, truth])
        inside = np.stack([embedding_bag(rows, torch.from_numpy(x), starts, mode="sum").numpy() for x in each])
        outside = each.sum(axis=1, keepdims=True) - inside
        with np.errstate(divide="ignore", invalid="ignore"):
            model, told = np.where(outside[0] > 0, inside[1:] / inside[0] - outside[1:] / outside[0], math.nan)
            errors = [spread * np.sqrt(1 / inside[0] + 1 / outside[0]) for spread in spreads]
            leans = np.stack([model, told, (model - told) / errors[0], model / errors[1]])
        yield leans


def suspects(marked: Marked) -> tuple[list[Lean], int]:
    """The leans to try. Also how many could be shortcuts as far as the model alone tells, which the test allows for."""
    found = words.rows_by_word(marked.texts, LEAST_ROWS)
    found = {word: rows for word, rows in found.items() if len(marked) - len(rows) >= LEAST_ROWS}
    if not found:
        return [], 0
    names, sizes = list(found), np.array([len(rows) for rows in found.values()])
    strongest, first, candidates = list[Lean](), 0, 0
    for leans in _leans(marked, found.values()):
        model, _, z, model_z = leans
        direction = 1 if marked.output is Output.SOFTMAX else np.sign(model)  # a lean away is one to another label
        candidates += int((direction * model_z >= BEYOND_CHANCE)[sizes >= ENOUGH_ROWS].sum())
        ahead = np.where((direction * z >= SUSPECT) & (direction * model > 0), abs(z), 0)
        for at in np.argsort(-ahead.max(axis=1), kind="stable")[:MAX_SUSPECTS]:
            if ahead[at, label := int(ahead[at].argmax())]:
                strongest.append(Lean(names[at], first + label, int(sizes[at]), *leans[:, at, label]))
        first += z.shape[1]
    by_word: dict[str, Lean] = {}
    for lean in sorted(strongest, key=lambda lean: -abs(lean.z)):
        by_word.setdefault(lean.word, lean)
    return list(by_word.values())[:MAX_SUSPECTS], candidates


def mistakes_p_value(marked: Marked, lean: Lean, sign: float) -> float:
    """Whether the model errs more often than elsewhere in the word's rows in which it answers the word's way."""
    answers, truth = marked.answers[:, lean.label], marked.truth[:, lean.label]
    known, having = ~np.isnan(truth), words.has(marked.texts, lean.word)
    if marked.is_regression:  # a mistake is then a label that falls short of what rows with such a score have
        line = np.column_stack([answers, np.ones(len(answers))])
        shortfall = sign * (line @ np.linalg.lstsq(line[known], truth[known])[0] - truth)
        wrong = shortfall > np.nanmedian(shortfall)
    else:
        wrong = marked.errors == 1 if marked.output is Output.SOFTMAX else answers != truth
        having &= answers == (sign > 0)
    return math.exp(fisher_log_p(wrong, known, [np.flatnonzero(having)])[0])


def _changes(marked: Marked, phrase: str) -> list[tuple[int, bool, Input]]:
    """Positions, whether the word is put in, and the changed texts. The draw is always the same."""
    random, present = np.random.default_rng(0), words.has(marked.texts, phrase)
    having, lacking = (random.permutation(np.flatnonzero(rows))[:TRIALS] for rows in (present, ~present))
    changes = []
    for position in having:
        text, pair = (words.taken_out(text, phrase) for text in marked.texts[position])
        if text.strip() and (pair.strip() or not marked.texts[position][1]):
            changes.append((position, False, (text, pair)))
    for turn, position in enumerate(lacking):
        (text, pair), like = marked.texts[position], marked.texts[having[turn % len(having)]] if len(having) else None
        if like and not words.places(like[0], phrase):
            changes.append((position, True, (text, words.put_in(pair, like[1], phrase))))
        else:
            changes.append((position, True, (words.put_in(text, like[0] if like else phrase, phrase), pair)))
    return changes


def verdict(marked: Marked, lean: Lean, effects: list[np.ndarray], candidates: int) -> str:
    """The word was picked from so many `candidates`."""
    scale = 2 * np.nanstd(marked.truth[:, lean.label]) if marked.is_regression and marked.labelled.any() else 1.0
    sign = math.copysign(1, np.concatenate(effects).mean())
    for found in filter(len, effects):
        if sign * found.mean() < max(LEAST_EFFECT * scale, found.std() / math.sqrt(len(found))):
            return NO_EFFECT
    if math.isnan(lean.truth):
        return UNMARKED
    if sign * lean.truth >= sign * lean.model / 2 and sign * lean.truth > 0:
        return BORNE_OUT
    leans = min(sign * lean.z, sign * lean.model_z) >= BEYOND_CHANCE and sign * lean.model >= LEAST_EFFECT * scale
    if not (leans and lean.rows >= ENOUGH_ROWS and all(map(len, effects))):
        return UNSURE
    return SHORTCUT if mistakes_p_value(marked, lean, sign) * candidates < SHORTCUT_ALPHA else UNSURE


def _try(reader: Reader, marked: Marked, leans: list[Lean], candidates: int, progress: Progress) -> Tested:
    """Of several leans, the one whose label the word raises most is followed."""
    changes = _changes(marked, phrase := leans[0].word)
    if not changes:
        raise ExplorerError(f"No row is left without {quoted(phrase)}, so it cannot be tested. Try another word.")
    positions, logits = [change[0] for change in changes], score(reader, [c[2] for c in changes], progress).logits
    after, put = shown(marked.output, logits), np.array([change[1] for change in changes])
    effects = (after - marked.values[positions]) * np.where(put, 1, -1)[:, None]
    raised = effects.mean(axis=0) if marked.output is Output.SOFTMAX else abs(effects.mean(axis=0))
    lean = max(leans, key=lambda lean: raised[lean.label])
    at, flips = lean.label, (answers(marked.output, logits) != marked.answers[positions]).any(axis=1)
    trials = [
        Trial(
            int(marked.inputs.row[position]), put_in, texts, marked.values[position, at], after[turn, at], flips[turn]
        )
        for turn, (position, put_in, texts) in enumerate(changes)
    ]
    sign = math.copysign(1, effects[:, at].mean())
    trials.sort(key=lambda trial: -sign * trial.effect)
    examples = [[trial for trial in trials if trial.put_in == kind][:EXAMPLES] for kind in (False, True)]
    both = [effects[~put, at], effects[put, at]]
    means = [float(found.mean()) if len(found) else math.nan for found in both]
    flipped = math.nan if marked.is_regression else float(flips.mean())
    found = verdict(marked, lean, both, candidates)
    return Tested(lean, marked.labels[at], means[0], means[1], flipped, found, (*examples[0], *examples[1]))


def try_word(reader: Reader, marked: Marked, phrase: str, progress: Progress = silent) -> Tested:
    """Any word or phrase, even one that no row has."""
    if not words.WORD.search(phrase):
        raise ExplorerError("There is no word to test yet. Type one.")
    rows = np.flatnonzero(words.has(marked.texts, phrase))
    numbers = np.concatenate(list(_leans(marked, [rows])), axis=2)[:, 0].T
    return _try(reader, marked, [Lean(phrase, at, len(rows), *own) for at, own in enumerate(numbers)], 1, progress)


def try_suspects(reader: Reader, marked: Marked, progress: Progress = silent) -> list[Tested]:
    """The confirmed shortcuts first, and among them the most suspect."""
    if not marked.labelled.any():
        raise ExplorerError("A shortcut is a word that the labels do not bear out, and this file has no labels.")
    (found, candidates), tested = suspects(marked), []
    for done, lean in enumerate(found):
        tested.append(_try(reader, marked, [lean], candidates, lambda *_, done=done: progress(done, len(found))))
    return sorted(tested, key=lambda one: (one.verdict != SHORTCUT, -one.suspicion))


def table(tested: list[Tested]) -> pd.DataFrame:
    def row(one: Tested) -> tuple[object, ...]:
        lean, effects = one.lean, (one.effect, one.taken_out, one.put_in, one.flipped)
        return lean.word, one.label, lean.rows, *effects, lean.model, lean.truth, one.verdict

    return pd.DataFrame(map(row, tested), columns=list(COLUMNS))
