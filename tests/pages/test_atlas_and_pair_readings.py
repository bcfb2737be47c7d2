"""Each computed sentence of the head atlas and of Next sentence, for ordinary, tied, zero and saturated results."""

import numpy as np
import pandas as pd
import pytest
import torch

from bertviz_core.analysis import atlas_readings as atlas
from bertviz_core.analysis import next_sentence_readings as pair
from bertviz_core.analysis.next_sentence_sets import LABELS, SentenceMap, TrainingSet
from bertviz_core.analysis.patterns import Measured
from bertviz_core.analysis.profile import Profile
from bertviz_core.analysis.syntax import SyntaxScores

SHARES = [(0.37, "37%"), (0.0, "0%"), (-0.0, "0%"), (0.0031, "0.31%"), (0.997, "99.7%"), (1.0000001, "100%")]


def profile_of(value, tokens=14):
    return Profile(torch.full((1, 1, 10), value), torch.full((10,), 0.1), None, None, 1, tokens, 0, 0)


@pytest.mark.parametrize(("value", "shown"), SHARES)
def test_a_habit(value, shown):
    assert str(atlas.habit(profile_of(value), "next", "next token", 1, 1)) == (
        f"Head 1-1: over 14 tokens, {shown} of its attention goes to next token, against 10% for even attention."
    )


def test_one_token_has_no_entropy_and_no_pattern():
    assert "over 1 token, its entropy is 0.0 bits," in str(
        atlas.habit(profile_of(-1e-7, 1), "entropy", "entropy", 1, 1)
    )
    alone = torch.tensor([0.0, 0, 1, 1, 0, 0, 0, 0, 0, 0])
    assert Measured(alone[None, None], alone).patterns() == [["mixed"]]


@pytest.mark.parametrize(
    ("distances", "stress", "expected"),
    [
        (1 - np.eye(4), 0.17, "between 4 heads is 17%."),
        (1 - np.eye(2), 1e-9, "between 2 heads is 0%."),
        (np.zeros((4, 4)), 0, "All 4 heads attend alike"),
        (3e-4 * (1 - np.eye(4)), 0.17, "All 4 heads attend alike"),
        (np.zeros((1, 1)), 0, "only head"),
    ],
)
def test_alike_heads(distances, stress, expected):
    assert expected in str(atlas.alike(distances, stress, "spread widely", 1, 1))


@pytest.mark.parametrize(
    ("halves", "arcs", "start", "end"),
    [
        ([[3, 1], [1, 2]], 10, "40.0% of 10 det arcs", "finds 20.0% on the other half."),
        ([[2, 2], [2, 2]], 10, "40.0% of 10 det arcs", "finds 40.0% on the other half."),
        ([[5, 0], [5, 0]], 10, "100.0% of 10 det arcs", "finds 100.0% on the other half."),
        ([[0, 0], [0, 0]], 10, "0.0% of 10 det arcs", "No head finds any."),
        ([[1, 0], [0, 0]], 1, "100.0% of 1 det arc;", "test it on the other half."),  # the first head is no pick
    ],
)
def test_arcs_found(halves, arcs, start, end):
    counts = (np.array([value]) for value in (arcs, -1, 1))
    scores = SyntaxScores(["det"], np.array(halves).reshape(2, 1, 1, 2), *counts, 2, 0, 0)
    said = str(atlas.arcs_found(scores, "det", "det", 1, 1))
    assert said.startswith(f"Head 1-1 finds {start}")
    assert f"1 to the left finds {1 / arcs:.1%}" in said
    assert said.endswith(end)


@pytest.mark.parametrize(
    ("probability", "expected"),
    [
        (0.9, "says IsNext: P(IsNext) = 0.900."),
        (0.499, "says NotNext: P(IsNext) = 0.499."),
        (0.5, "is undecided: P(IsNext) = 0.500."),
        (0.4999, "is undecided: P(IsNext) = 0.500."),
        (0.99997, "says IsNext: P(IsNext) = 0.99997."),
        (0.00003, "says NotNext: P(IsNext) = 0.00003."),
    ],
)
def test_the_answer(probability, expected):
    assert expected in str(pair.answer(probability, "[CLS]"))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (0.9, 0.1, "The answer flips for: B before A."),
        (0.0, 1.0, "The answer flips for: B before A."),
        (1.0, 1.0, "None of these flips the answer, not even putting B before A."),
        (0.1, 0.5, "The model is undecided for: B before A."),
        (0.5, 0.9, "The model makes up its mind for: B before A."),
        (0.5, 0.49999, "The model stays undecided for all of these."),
    ],
)
def test_changes(before, after, expected):
    said = pair.changes(before, {"As it is": before, "B before A": after})
    assert str(said) == f"Change one thing at a time. {expected}"


@pytest.mark.parametrize(("value", "shown"), SHARES)
def test_attention_across(value, shown):
    said = str(pair.across(torch.full((2, 2), value), 2, 1))
    assert f"layer 2, head 1, words give {shown} of" in said
    assert said.endswith(f"all heads is {shown}.")


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        ((2.0, 0.5), "2.000, plus the next-sentence loss, 0.500, makes 2.500:"),
        ((-0.0, -0.0), "0.000, plus the next-sentence loss, 0.000, makes 0.000:"),
        ((1.0004, 0.0004), "1.000, plus the next-sentence loss, 0.000, makes 1.001 (each is rounded):"),
    ],
)
def test_the_summed_loss(losses, expected):
    assert f"mean loss, {expected}" in str(pair.summed_loss(*losses))


@pytest.mark.parametrize(
    ("scores", "end"),
    [
        ([1, 0, 1, 0], "4 of 4 pairs right; chance is half."),
        ([0, 1, 0, 1], "0 of 4 pairs right; chance is half."),
        ([1, 1, 1, 1], "2 of 4 pairs right; chance is half. It says IsNext for every pair."),
        ([0, 0, 0, 0], "2 of 4 pairs right; chance is half. It says NotNext for every pair."),
        ([0.5] * 4, "2 of 4 pairs right; chance is half. A tie counts as IsNext: 4 pairs tied."),
    ],
)
def test_the_training_set(scores, end):
    answers = [LABELS[score >= 0.5] for score in scores]
    table = pd.DataFrame({"label": ["IsNext", "NotNext"] * 2, "p_is_next": scores, "prediction": answers})
    assert str(pair.pairs_right(TrainingSet(table, []))).endswith(end)


@pytest.mark.parametrize(
    ("each", "lead", "expected"),
    [
        (2, 99, "for 2 of 2 true next sentences, for 2 of 2 others from the same document and for 8 of 8 from"),
        (2, -99, "for 0 of 2 true next sentences, for 0 of 2 others from the same document and for 0 of 8 from"),
        (2, 0, "Only the first kind is right. A tie counts as IsNext: 12 pairs tied."),
        (1, 1, "says IsNext for 2 of 2 from the other document. None of these pairs is a true one."),
    ],
)
def test_the_map(each, lead, expected):
    gap = torch.full((2 * each, 2 * each), float(lead)).fill_diagonal_(torch.nan)
    found = SentenceMap((("a",) * each,) * 2, torch.stack([gap, torch.zeros_like(gap)], dim=-1), [])
    assert expected in str(pair.pairs_accepted(found))
