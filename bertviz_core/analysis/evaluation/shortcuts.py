"""Words that move the model's answer although the labels do not bear that out.

First the suspects: words in whose rows the model leans to a label far more than the labels do. That is only a
correlation. So each suspect is then taken out of its rows and put into others, and must move the answer both ways.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation import words
from bertviz_core.analysis.evaluation.marked import Marked, answers, shown
from bertviz_core.analysis.evaluation.scoring import Input, score
from bertviz_core.analysis.outputs import Output
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError, quoted

LEAST_ROWS = 4  # with the word, and without it
ENOUGH_ROWS = 8  # to call it a shortcut
MAX_SUSPECTS = 10
TRIALS = 32  # rows that a word is taken out of, and as many that it is put into
SUSPECT, BEYOND_CHANCE = 2.0, 3.0  # standard errors; the second allows for the many words that are tried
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


def _leans(marked: Marked, found: dict[str, np.ndarray]) -> dict[str, list[Lean]]:
    """For each word, a lean for each label."""
    known = ~np.isnan(marked.truth) if marked.labelled.any() else np.ones_like(marked.truth, dtype=bool)
    values, truth = np.where(known, marked.values, 0), np.where(known, marked.truth, 0)  # NaN without labels
    spread = np.ma.masked_where(~known, values - truth).std(axis=0).filled(0) + 1e-9
    totals, leans = np.stack([known, values, truth]).sum(axis=1), {}
    for word, rows in found.items():
        inside = np.stack([known[rows], values[rows], truth[rows]]).sum(axis=1)
        outside = totals - inside
        with np.errstate(divide="ignore", invalid="ignore"):
            model, told = inside[1:] / inside[0] - outside[1:] / outside[0]
            z = (model - told) / (spread * np.sqrt(1 / inside[0] + 1 / outside[0]))
        leans[word] = [Lean(word, at, len(rows), model[at], told[at], z[at]) for at in range(len(z))]
    return leans


def _direction(marked: Marked, lean: Lean) -> float:
    """Where labels compete, a lean away from one is told as the lean to another."""
    return 1.0 if marked.output is Output.SOFTMAX else math.copysign(1, lean.z)


def suspects(marked: Marked) -> list[Lean]:
    found = words.rows_by_word(marked.texts, LEAST_ROWS)
    found = {word: rows for word, rows in found.items() if len(marked) - len(rows) >= LEAST_ROWS}
    strongest = []
    for leans in _leans(marked, found).values():
        ahead = [lean for lean in leans if _direction(marked, lean) * lean.z >= SUSPECT]
        if ahead := [lean for lean in ahead if _direction(marked, lean) * lean.model > 0]:
            strongest.append(max(ahead, key=lambda lean: abs(lean.z)))
    return sorted(strongest, key=lambda lean: -abs(lean.z))[:MAX_SUSPECTS]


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


def verdict(marked: Marked, lean: Lean, effects: list[np.ndarray]) -> str:
    scale = 2 * np.nanstd(marked.truth[:, lean.label]) if marked.is_regression and marked.labelled.any() else 1.0
    sign = math.copysign(1, np.concatenate(effects).mean())
    for found in filter(len, effects):
        if sign * found.mean() < max(LEAST_EFFECT * scale, found.std() / math.sqrt(len(found))):
            return NO_EFFECT
    if math.isnan(lean.truth):
        return UNMARKED
    if sign * lean.truth >= sign * lean.model / 2 and sign * lean.truth > 0:
        return BORNE_OUT
    clear = sign * lean.z >= BEYOND_CHANCE and sign * lean.model >= LEAST_EFFECT * scale and lean.rows >= ENOUGH_ROWS
    return SHORTCUT if clear and all(map(len, effects)) else UNSURE


def _try(reader: Reader, marked: Marked, phrase: str, leans: list[Lean], progress: Progress) -> Tested:
    """Of several leans, the one whose label the word raises most is followed."""
    changes = _changes(marked, phrase)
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
    found = verdict(marked, lean, both)
    return Tested(lean, marked.labels[at], means[0], means[1], flipped, found, (*examples[0], *examples[1]))


def try_word(reader: Reader, marked: Marked, phrase: str, progress: Progress = silent) -> Tested:
    """Any word or phrase, even one that no row has."""
    if not words.WORD.search(phrase):
        raise ExplorerError("There is no word to test yet. Type one.")
    leans = _leans(marked, {phrase: np.flatnonzero(words.has(marked.texts, phrase))})[phrase]
    return _try(reader, marked, phrase, leans, progress)


def try_suspects(reader: Reader, marked: Marked, progress: Progress = silent) -> list[Tested]:
    """The confirmed shortcuts first, and among them the most suspect."""
    if not marked.labelled.any():
        raise ExplorerError("A shortcut is a word that the labels do not bear out, and this file has no labels.")
    found, tested = suspects(marked), []
    for done, lean in enumerate(found):
        tested.append(_try(reader, marked, lean.word, [lean], lambda *_, done=done: progress(done, len(found))))
    return sorted(tested, key=lambda one: (one.verdict != SHORTCUT, -one.suspicion))


def table(tested: list[Tested]) -> pd.DataFrame:
    def row(one: Tested) -> tuple[object, ...]:
        lean, effects = one.lean, (one.effect, one.taken_out, one.put_in, one.flipped)
        return lean.word, one.label, lean.rows, *effects, lean.model, lean.truth, one.verdict

    return pd.DataFrame(map(row, tested), columns=list(COLUMNS))
