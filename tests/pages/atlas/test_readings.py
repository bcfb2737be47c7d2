"""Each computed sentence of the head atlas, for ordinary, tied, zero and saturated results."""

import numpy as np
import pytest
import torch

from bertviz_core.analysis.heads.patterns import HeadMeasures
from bertviz_core.analysis.heads.profile import HeadProfile
from bertviz_core.analysis.heads.syntax import SyntaxScores
from pages.atlas import readings

SHARES = [(0.37, "37%"), (0.0, "0%"), (-0.0, "0%"), (0.0031, "0.31%"), (0.997, "99.7%"), (1.0000001, "100%")]


def profile_of(value, tokens=14):
    return HeadProfile(torch.full((1, 1, 10), value), torch.full((10,), 0.1), None, None, 1, tokens, 0, 0)


@pytest.mark.parametrize(("value", "shown"), SHARES)
def test_a_habit(value, shown):
    assert str(readings.head_pattern(profile_of(value), "next", "next token", 1, 1)) == (
        f"Head 1-1: over 14 tokens, {shown} of its attention goes to next token, against 10% for even attention."
    )


def test_one_token_has_no_entropy_and_no_pattern():
    assert "over 1 token, its entropy is 0.0 bits," in str(
        readings.head_pattern(profile_of(-1e-7, 1), "entropy", "entropy", 1, 1)
    )
    alone = torch.tensor([0.0, 0, 1, 1, 0, 0, 0, 0, 0, 0])
    assert HeadMeasures(alone[None, None], alone).patterns() == [["mixed"]]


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
    assert expected in str(readings.similar_heads(distances, stress, "spread widely", 1, 1))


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
    said = str(readings.relation_accuracy(scores, "det", "det", 1, 1))
    assert said.startswith(f"Head 1-1 finds {start}")
    assert f"1 to the left finds {1 / arcs:.1%}" in said
    assert said.endswith(end)
