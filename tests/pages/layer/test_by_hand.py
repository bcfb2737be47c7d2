"""Attention by hand against school arithmetic, the ways into the lesson, and its questions."""

import math
import random

import pytest

from bertviz_core.analysis.examples import THIRSTY
from bertviz_core.ui.parts import Picture
from pages.layer.steps import POST_NORM, PRE_NORM
from tests import oracle
from tests.ui.test_session import at
from tests.views import answer, click, run


def on_paper(vectors, looker):
    """By the rules that the page prints."""
    query = (vectors[looker][1], vectors[looker][1])
    powers = [math.exp((query[0] * a + query[1] * -b) / math.sqrt(2)) for a, b in vectors]
    weights = [power / sum(powers) for power in powers]
    parts = [(weight * 2 * a, weight * b) for weight, (a, b) in zip(weights, vectors, strict=True)]
    return weights, [sum(column) for column in zip(*parts, strict=True)]


@pytest.mark.parametrize("seed", range(6))
def test_any_vectors_give_the_formulas_weights_and_mix(seed):
    draw, looker = random.Random(seed), ("crow", "jug", "it")[seed % 3]
    vectors = [(draw.randint(-20, 20) / 10, draw.randint(-20, 20) / 10) for _ in range(3)]
    view = run("layer", view="hand", looker=looker, vectors=",".join(f"{a},{b}" for a, b in vectors))
    weights, mix = on_paper(vectors, seed % 3)
    assert view.tables["The numbers by hand"][f"weight from {looker}"].tolist() == pytest.approx(weights)
    assert view.all(Picture)[0].data["mix"] == pytest.approx(mix)
    assert f"{max(weights):.2f}" in view.reading


def test_the_starting_sums_can_be_checked_on_paper():
    drawn = run("layer", view="hand").all(Picture)[0].data
    assert drawn["projected"][0] == ["(−1, −1)", "(1, 1)", "(2, −1)"]
    assert drawn["scored"] == [["1×1 + 1×1 = 2", "1.41"], ["1×(−1) + 1×1 = 0", "0"], ["1×0 + 1×(−1) = −1", "−0.71"]]
    assert drawn["mixed"][0] == ["4.1", "4.1 ÷ 5.59 ≈ 0.73", "× (2, −1) ≈ (1.46, −0.73)"]
    assert drawn["mixed"][3] == ["5.59", "1", "output ≈ (1.1, −0.8)"]


@pytest.mark.parametrize(
    ("vectors", "said"),
    [
        ("1,-1,-1,-1,0,0", "a third of each"),
        ("1,-1,1,-1,0,1", "“crow” and “jug” equally"),
        ("0,2,0,2,2,1", "its own key"),
    ],
)
def test_ties_and_looking_at_oneself_are_named(vectors, said):
    assert said in run("layer", view="hand", vectors=vectors).reading


@pytest.mark.parametrize("vectors", ["1,2", "3,0,0,0,0,0", "nan,0,0,0,0,0", "0.25,0,0,0,0,0", ""])
def test_wrong_vectors_get_a_message_and_the_start(vectors):
    view = run("layer", view="hand", vectors=vectors)
    assert "six numbers" in view.notices
    assert "0.73" in view.reading


def test_the_course_leads_to_the_hand_and_other_links_to_the_real_model(tiny):
    assert at("/positions?layer=2").href("layer") == "./layer?layer=2&view=hand"
    assert at("/").href("layer", {"token": 2}) == "./layer?token=2"
    assert at("/layer?step=mix").href("layer") == "./layer?step=mix"
    view = click(run("layer", model="bert-tiny", view="hand"), "2. The real model")
    assert "The numbers by hand" not in view.tables
    assert "The numbers by hand" in click(view, "See this step by hand").tables


def test_every_step_has_its_explanation():
    prose = run("layer", view="hand").prose
    for step in (*POST_NORM, *PRE_NORM):
        assert step.sections
        assert set(step.sections) <= set(prose)
        assert f"**{step.label}**" in prose["The steps in brief"]


def test_the_verdicts_agree_with_paper_and_with_transformers(tiny):
    feedback = answer(run("layer", model="bert-tiny", view="hand"), 1, "jug")[1]
    assert feedback.right
    assert f"{on_paper([(1, -1), (2, -1), (0, 1)], 2)[0][1]:.2f}" in str(feedback.reading)
    tops = set(oracle.attention(oracle.TINY, THIRSTY.text)[1][0, :, 8].argmax(dim=-1).tolist())
    feedback = answer(run("", model="bert-tiny"), 1, "No, the heads differ")[1]
    assert feedback.right == (len(tops) > 1)
    assert all(f"(position {top})" in str(feedback.reading) for top in tops)
