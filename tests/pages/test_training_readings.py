"""The training pages' sentences, on results that are negative, tied, zero, not numbers, or saturated."""

from dataclasses import replace
from math import nan
from pathlib import Path

import pytest
import torch

from bertviz_core.analysis.evaluation.predictions import held_out_predictions
from bertviz_core.checkpoints.home import RECORDED
from bertviz_core.training import run_files
from bertviz_core.training.job import DataSummary, TrainingJob
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingRun
from bertviz_core.ui.training.readings import held_out_warning, percentage
from pages.copy_task import readings as copying
from pages.copy_task.decoding import GreedyDecoding
from pages.finetune.classification import Classification
from pages.finetune.readings import read_accuracy, read_classification, read_weight_change
from pages.pretrain import readings as pretraining


def scoring(recording, key, curve, **choices):
    """A recording, with that curve in place of its own, a frame for every ten steps."""
    run = run_files.read_run(RECORDED / recording)
    last = run.frames[-1]
    frames = [last | {"step": 10 * n, "metrics": last["metrics"] | {key: score}} for n, score in enumerate(curve)]
    return replace(run, frames=frames, recipe=replace(run.recipe, **choices))


def test_only_all_reads_as_all_and_only_none_as_none():
    shares = (0, 0.0004, 0.004, 0.5, 0.996, 0.9999, 1, nan)
    assert list(map(percentage, shares)) == [
        "0%",
        "0.04%",
        "0.4%",
        "50%",
        "99.6%",
        "99.99%",
        "100%",
        "not a number",
    ]


@pytest.mark.parametrize(
    ("curve", "words"),
    [
        ([0, 0], "gets 0.0% of fresh sequences wholly right. "),
        ([0, 0.9, 1], "gets 100.0% of fresh sequences wholly right, having reached 90% at step 10"),
        ([0, 1, 0.2], "gets 20.0% of fresh sequences wholly right, though it had reached 90% at step 10"),
        ([0, nan], "gets not a number"),
    ],
)
def test_a_copy_run(curve, words):
    assert words in str(copying.read_runs([scoring("copy", "exact_match", curve)], training=False))


@pytest.mark.parametrize(
    ("scores", "words"),
    [((1, 0), "bag of symbols"), *((pair, "settles nothing") for pair in [(0, 0), (1, 1), (0, 1), (nan, nan)])],
)
def test_positions_get_the_credit_only_when_they_earned_it(scores, words):
    runs = [
        scoring("copy", "exact_match", [0, x], positions=p) for x, p in zip(scores, ("learned", "none"), strict=True)
    ]
    assert words in str(copying.read_runs(runs, training=False))


@pytest.mark.parametrize(
    ("weights", "p", "words"),
    [
        ([0, 1, 0], 1, "most at symbol 2 of the input, the “7” (1.00). It writes end, with probability 1.000"),
        ([0.4, 0.2, 0.4], 0.5, "most, and equally, at symbol 1 of the input and 1 other symbol (0.40 each)"),
        ([1 / 3] * 3, 0.5, "spread evenly"),
        ([nan] * 3, nan, "overflowed"),
    ],
)
def test_a_decoding_step(weights, p, words):
    cross = torch.tensor([weights], dtype=torch.float)
    found = GreedyDecoding(("5", "7", "5"), ("end",), torch.tensor([[p, 1.0 - p]]), cross, cross, cross)
    assert words in str(copying.read_step(found, cross, 1))
    output = str(copying.read_output(found, ("5", "end"), TrainingRun(Recipe.preset("copy"))))
    assert ("overflowed" if p is nan else "writes end, but the right answer is 5 end") in output


@pytest.mark.parametrize(
    ("curve", "ending"),
    [
        ([0.5, 0.5], "is still near chance: it can lie flat for hundreds of steps."),
        ([0.5, 0], "is below chance."),
        ([0.5, 0.9, 0.5], "is near chance now."),
        ([1, 1], "was above chance from the start."),
        ([0.5, 0.5, 0.7], "lay flat until step 10."),
        ([0.5, 0.5, 1], "lay flat until step 10, and had climbed by step 20."),
        ([0.5, 0.9, 0.5, 1], "was low as late as step 20, and had climbed by step 30."),
        ([0.5, nan], "not a number of next sentences (chance: 50%)."),
    ],
)
def test_the_next_sentence_curve(curve, ending):
    assert str(pretraining.read_runs([scoring("toy", "nsp_accuracy", curve)], training=False)).endswith(ending)


@pytest.mark.parametrize(("score", "shown"), [(0, "0%"), (0.998, "99.8%"), (1, "100%"), (nan, "not a number")])
@pytest.mark.parametrize(
    ("key", "choice", "times"),
    [
        ("right_clue", {"direction": "left-to-right"}, 2),
        ("without_mask", {"masking": "always-mask"}, 2),
        ("masked_accuracy", {"schedule": "mlm-first"}, 3),
        ("masked_accuracy", {"seed": 1}, 2),
    ],
)
def test_two_tied_pretraining_runs_are_both_quoted(key, choice, times, score, shown):
    runs = [scoring("toy", key, [score, score], **changes) for changes in ({}, choice)]
    for run in runs:
        run.frames[-1]["metrics"] = dict.fromkeys(run.frames[-1]["metrics"], 0.42) | {key: score}
    assert str(pretraining.read_runs(runs, training=False)).count(f" {shown} ") == times


@pytest.mark.parametrize(
    ("right", "count", "words"),
    [
        (0, 4, "0 of 4 unseen rows right (0%; 95% interval 0–49%)"),
        (999, 1000, "(99.9%; 95% interval 99–100%)"),
        (1000, 1000, "(100%; 95% interval 99–100%)"),
    ],
)
def test_marks(right, count, words):
    marks = held_out_predictions(["a", "b"], [""] * count, [0] * right + [1] * (count - right), [[1, 0]] * count)
    assert words in str(read_accuracy(marks, 0.5))
    assert "overflowed" in str(read_accuracy(held_out_predictions(["a", "b"], [""], [0], [[nan, nan]]), 0.5))


@pytest.mark.parametrize(
    ("layers", "frozen", "words"),
    [
        ((0, 0), True, "exactly 0. Only the 9 weights on top"),
        ((0, 0), False, "exactly 0. All 9 weights can learn"),
        ((0, 1e-7), False, "layer 2 moved most: by 1e-05%"),
        ((0.1, 0.1), False, "layer 1 and 1 other part moved most"),
        ((nan, 0), False, "overflowed"),
    ],
)
def test_how_far_the_weights_moved(layers, frozen, words):
    assert words in str(read_weight_change({"layer 1": layers[0], "layer 2": layers[1], "classifier": 5}, 9, frozen))


@pytest.mark.parametrize(
    ("p", "without", "words"),
    [
        (0.8, (0.3, 0.7), "counts most is “not”: without it, that becomes 0.300"),
        (0.6, (0.9, 0.5), "counts most is “not”, which works against it"),
        (0.8, (0.7, 0.7), "No word counts more than “not”"),
        (0.8, (0.795, 0.8), "No one word decides. None does more than “not”"),
        (0.99999, (1.0, 1.0), "probability 0.99999. No one word decides: leaving out any"),
        (0.5, (0.5, 0.5), "cannot choose: yes and 1 other label each get 0.500"),
        (nan, (nan, nan), "overflowed"),
    ],
)
def test_a_verdict(p, without, words):
    verdict = Classification(None, {"yes": p, "no": 1 - p}, list(zip(("not", "bad"), without, strict=True)))
    assert words in str(read_classification(verdict))


def test_runs_on_different_tests_are_told_apart():
    def job(digest="", legend=None, **choices):
        run = run_files.read_run(RECORDED / "reviews")
        found = TrainingJob(
            Path("run"), replace(run, recipe=replace(run.recipe, **choices), legend=run.legend | (legend or {}))
        )
        found.data_summary = DataSummary(len(digest), digest)
        return found

    own = {"held_out": "4 held-out rows", "scores": [{"baseline": 0.75, "baseline_label": "commonest label"}]}
    assert held_out_warning([job(), job(weights="frozen")]) == ""
    assert held_out_warning([job(), job(seed=1)])
    assert held_out_warning([job("one", own), job("other", own)])
    assert held_out_warning([job(), job("one", own)]).endswith(
        "116 held-out model-labelled reviews (commonest label: 50%); 4 held-out rows (commonest label: 75%)."
    )
