"""Shortcut features (spurious correlations): words that move the prediction, although the labels do not support that.

A suspect is a word that is associated with a label far more in the predictions than in the labels. That is only a
correlation, so counterfactuals follow: the word is removed from its rows and inserted into others, and must move the
prediction both ways. Label noise alone would do all that for any informative word, so the model must also make more
mistakes in the word's rows.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import embedding_bag

from bertviz_core.analysis.evaluation import phrases
from bertviz_core.analysis.evaluation.metrics import SHORTCUT_ALPHA, fisher_log_p
from bertviz_core.analysis.evaluation.predictions import Predictions, to_predicted, to_values
from bertviz_core.analysis.evaluation.scoring import TextPair, score_texts
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.errors import ExplorerError, quoted

MIN_ROWS = 4  # with the word, and without it
MIN_SHORTCUT_ROWS = 8  # the fewest rows with a word for it to count as a shortcut
MAX_SUSPECTS = 10
MAX_TRIALS = 32  # rows that a word is taken out of, and as many that it is put into
SUSPECT_Z, SIGNIFICANT_Z = 2.0, 3.0  # standard errors
LABEL_BATCH_SIZE = 16  # so that memory does not grow with words × labels
MIN_EFFECT = 0.05  # of probability
MAX_EXAMPLES = 3  # of each kind
COLUMNS = ("word", "label", "rows", "effect", "taken_out", "put_in", "flipped", "model_lean", "label_lean", "verdict")
SHORTCUT, SUPPORTED, NO_EFFECT, UNSURE = "shortcut", "the labels bear it out", "moves little", "could be chance"
NO_LABELLED_ROW = "no labelled row has it"


@dataclass(frozen=True)
class Association:
    """How much more of a label there is in the rows with a word than in the others."""

    word: str
    label: int
    rows: int
    in_predictions: float
    in_labels: float  # NaN without labels
    z: float  # their difference, in standard errors
    model_z: float  # `in_predictions` alone, in standard errors


@dataclass(frozen=True)
class Counterfactual:
    row: int
    inserted: bool  # otherwise it was taken out
    changed: TextPair
    before: float  # the label's probability, or the score
    after: float
    flipped: bool

    @property
    def effect(self) -> float:
        """The value with the word minus the value without it."""
        return self.after - self.before if self.inserted else self.before - self.after


@dataclass(frozen=True)
class WordTest:
    association: Association
    label: str
    taken_out: float  # the mean effect in rows that had it
    put_in: float  # and in rows that did not
    flip_rate: float  # the share of all trials in which the answer changed
    verdict: str
    examples: tuple[Counterfactual, ...]

    @property
    def effect(self) -> float:
        return float(np.nanmean([self.taken_out, self.put_in]))

    @property
    def suspicion(self) -> float:
        """The part of the effect that the labels do not explain, less one standard error."""
        excess = abs(self.association.in_predictions - self.association.in_labels) * (
            1 - 1 / max(1.0, abs(self.association.z))
        )
        return min(abs(self.effect), excess)


def _associations(predictions: Predictions, groups: Collection[np.ndarray]) -> Iterator[np.ndarray]:
    """For a batch of labels at a time, (4, groups, labels): the last four fields of an `Association`."""
    rows, starts = (torch.from_numpy(x) for x in (np.concatenate([*groups]), np.cumsum([0, *map(len, groups)])[:-1]))
    for first in range(0, len(predictions.labels), LABEL_BATCH_SIZE):
        values, targets = (x[:, first : first + LABEL_BATCH_SIZE] for x in (predictions.values, predictions.targets))
        known = ~np.isnan(targets) if predictions.labelled.any() else np.ones_like(targets, dtype=bool)
        values, targets = np.where(known, values, 0), np.where(known, targets, 0)  # NaN without labels
        spreads = (np.ma.masked_where(~known, x).std(axis=0).filled(0) + 1e-9 for x in (values - targets, values))
        each = np.stack([known, values, targets])
        inside = np.stack([embedding_bag(rows, torch.from_numpy(x), starts, mode="sum").numpy() for x in each])
        outside = each.sum(axis=1, keepdims=True) - inside
        with np.errstate(divide="ignore", invalid="ignore"):
            in_predictions, in_labels = np.where(
                outside[0] > 0, inside[1:] / inside[0] - outside[1:] / outside[0], math.nan
            )
            errors = [spread * np.sqrt(1 / inside[0] + 1 / outside[0]) for spread in spreads]
            associations = np.stack(
                [in_predictions, in_labels, (in_predictions - in_labels) / errors[0], in_predictions / errors[1]]
            )
        yield associations


def find_suspects(predictions: Predictions) -> tuple[list[Association], int]:
    """The associations to test, and how many words the predictions alone point to, for Bonferroni's correction."""
    found = phrases.rows_by_word(predictions.texts, MIN_ROWS)
    found = {word: rows for word, rows in found.items() if len(predictions) - len(rows) >= MIN_ROWS}
    if not found:
        return [], 0
    names, sizes = list(found), np.array([len(rows) for rows in found.values()])
    strongest, first, candidates = list[Association](), 0, 0
    for associations in _associations(predictions, found.values()):
        in_predictions, _, z, model_z = associations
        # In a softmax, a negative association is a positive one with another label.
        direction = 1 if predictions.output is OutputKind.SOFTMAX else np.sign(in_predictions)
        candidates += int((direction * model_z >= SIGNIFICANT_Z)[sizes >= MIN_SHORTCUT_ROWS].sum())
        ahead = np.where((direction * z >= SUSPECT_Z) & (direction * in_predictions > 0), abs(z), 0)
        for at in np.argsort(-ahead.max(axis=1), kind="stable")[:MAX_SUSPECTS]:
            if ahead[at, label := int(ahead[at].argmax())]:
                strongest.append(Association(names[at], first + label, int(sizes[at]), *associations[:, at, label]))
        first += z.shape[1]
    by_word: dict[str, Association] = {}
    for association in sorted(strongest, key=lambda association: -abs(association.z)):
        by_word.setdefault(association.word, association)
    return list(by_word.values())[:MAX_SUSPECTS], candidates


def mistakes_p_value(predictions: Predictions, association: Association, sign: float) -> float:
    """Fisher's test for more mistakes among the rows that have the word, and the prediction that it favours."""
    answers, targets = predictions.predicted[:, association.label], predictions.targets[:, association.label]
    known, having = ~np.isnan(targets), phrases.contains(predictions.texts, association.word)
    if predictions.is_regression:  # a mistake is a target below the regression line, by more than the median
        line = np.column_stack([answers, np.ones(len(answers))])
        shortfall = sign * (line @ np.linalg.lstsq(line[known], targets[known])[0] - targets)
        wrong = shortfall > np.nanmedian(shortfall)
    else:
        wrong = predictions.errors == 1 if predictions.output is OutputKind.SOFTMAX else answers != targets
        having &= answers == (sign > 0)
    return math.exp(fisher_log_p(wrong, known, [np.flatnonzero(having)])[0])


def _counterfactual_texts(predictions: Predictions, phrase: str) -> list[tuple[int, bool, TextPair]]:
    """For each counterfactual: the row, whether the word is inserted, and the changed texts. The seed is fixed."""
    random, present = np.random.default_rng(0), phrases.contains(predictions.texts, phrase)
    having, lacking = (random.permutation(np.flatnonzero(rows))[:MAX_TRIALS] for rows in (present, ~present))
    changes = []
    for position in having:
        text, pair = (phrases.remove_phrase(text, phrase) for text in predictions.texts[position])
        if text.strip() and (pair.strip() or not predictions.texts[position][1]):
            changes.append((position, False, (text, pair)))
    for index, position in enumerate(lacking):
        (text, pair), template = (
            predictions.texts[position],
            predictions.texts[having[index % len(having)]] if len(having) else None,
        )
        if template and not phrases.find_spans(template[0], phrase):
            changes.append((position, True, (text, phrases.insert_phrase(pair, template[1], phrase))))
        else:
            changes.append(
                (position, True, (phrases.insert_phrase(text, template[0] if template else phrase, phrase), pair))
            )
    return changes


def verdict(predictions: Predictions, association: Association, effects: list[np.ndarray], candidates: int) -> str:
    """`candidates` is how many words this one was picked from, which the p-value is multiplied by."""
    scale = (
        2 * np.nanstd(predictions.targets[:, association.label])
        if predictions.is_regression and predictions.labelled.any()
        else 1.0
    )
    sign = math.copysign(1, np.concatenate(effects).mean())
    for found in filter(len, effects):
        if sign * found.mean() < max(MIN_EFFECT * scale, found.std() / math.sqrt(len(found))):
            return NO_EFFECT
    if math.isnan(association.in_labels):
        return NO_LABELLED_ROW
    if sign * association.in_labels >= sign * association.in_predictions / 2 and sign * association.in_labels > 0:
        return SUPPORTED
    is_significant = (
        min(sign * association.z, sign * association.model_z) >= SIGNIFICANT_Z
        and sign * association.in_predictions >= MIN_EFFECT * scale
    )
    if not (is_significant and association.rows >= MIN_SHORTCUT_ROWS and all(map(len, effects))):
        return UNSURE
    return SHORTCUT if mistakes_p_value(predictions, association, sign) * candidates < SHORTCUT_ALPHA else UNSURE


def _test_word(
    model: LoadedModel, predictions: Predictions, associations: list[Association], candidates: int, progress: Progress
) -> WordTest:
    """Test one word. Of its associations, the one with the label that it raises most is reported."""
    changes = _counterfactual_texts(predictions, phrase := associations[0].word)
    if not changes:
        raise ExplorerError(f"No row is left without {quoted(phrase)}, so it cannot be tested. Try another word.")
    positions, logits = [change[0] for change in changes], score_texts(model, [c[2] for c in changes], progress).logits
    after, is_inserted = to_values(predictions.output, logits), np.array([change[1] for change in changes])
    effects = (after - predictions.values[positions]) * np.where(is_inserted, 1, -1)[:, None]
    raised = effects.mean(axis=0) if predictions.output is OutputKind.SOFTMAX else abs(effects.mean(axis=0))
    association = max(associations, key=lambda association: raised[association.label])
    at, flips = (
        association.label,
        (to_predicted(predictions.output, logits) != predictions.predicted[positions]).any(axis=1),
    )
    trials = [
        Counterfactual(
            int(predictions.inputs.row[position]),
            inserted,
            texts,
            predictions.values[position, at],
            after[index, at],
            flips[index],
        )
        for index, (position, inserted, texts) in enumerate(changes)
    ]
    sign = math.copysign(1, effects[:, at].mean())
    trials.sort(key=lambda trial: -sign * trial.effect)
    examples = [[trial for trial in trials if trial.inserted == kind][:MAX_EXAMPLES] for kind in (False, True)]
    both = [effects[~is_inserted, at], effects[is_inserted, at]]
    means = [float(found.mean()) if len(found) else math.nan for found in both]
    flipped = math.nan if predictions.is_regression else float(flips.mean())
    found = verdict(predictions, association, both, candidates)
    return WordTest(
        association, predictions.labels[at], means[0], means[1], flipped, found, (*examples[0], *examples[1])
    )


def try_word(model: LoadedModel, predictions: Predictions, phrase: str, progress: Progress = no_progress) -> WordTest:
    """Any word or phrase, even one that no row has."""
    if not phrases.WORD.search(phrase):
        raise ExplorerError("There is no word to test yet. Type one.")
    rows = np.flatnonzero(phrases.contains(predictions.texts, phrase))
    numbers = np.concatenate(list(_associations(predictions, [rows])), axis=2)[:, 0].T
    return _test_word(
        model, predictions, [Association(phrase, at, len(rows), *own) for at, own in enumerate(numbers)], 1, progress
    )


def try_suspects(model: LoadedModel, predictions: Predictions, progress: Progress = no_progress) -> list[WordTest]:
    """The confirmed shortcuts first, and among them the most suspect."""
    if not predictions.labelled.any():
        raise ExplorerError("A shortcut is a word that the labels do not bear out, and this file has no labels.")
    (found, candidates), tests = find_suspects(predictions), []
    for done, association in enumerate(found):
        tests.append(
            _test_word(model, predictions, [association], candidates, lambda *_, done=done: progress(done, len(found)))
        )
    return sorted(tests, key=lambda one: (one.verdict != SHORTCUT, -one.suspicion))


def table(tests: list[WordTest]) -> pd.DataFrame:
    def row(one: WordTest) -> tuple[object, ...]:
        association, effects = one.association, (one.effect, one.taken_out, one.put_in, one.flip_rate)
        return (
            association.word,
            one.label,
            association.rows,
            *effects,
            association.in_predictions,
            association.in_labels,
            one.verdict,
        )

    return pd.DataFrame(map(row, tests), columns=list(COLUMNS))
