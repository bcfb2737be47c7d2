"""The clock hands against a formula, and the lesson's questions against transformers."""

import math

import pytest
import torch

from pages.positions.checks import DOG_BITES_MAN, REVERSING_SEED
from pages.positions.clocks import PERIODS, confusable_positions
from pages.positions.shuffle import shuffled_order
from tests import oracle
from tests.views import answer, run


def test_the_hands_are_waves_that_together_tell_every_position_apart():
    view = run("positions", view="clocks", position=5, shift=2)
    table = view.tables["The tips of the three hands"]
    assert table["middle sine"].tolist() == pytest.approx([math.sin(math.radians(15 * at)) for at in range(72)])
    assert confusable_positions(5, 8) == list(range(13, 72, 8))
    assert not any(confusable_positions(at, *PERIODS.values()) for at in range(72))
    assert "with 8 others" in view.reading
    assert "90°, 30° and 10°" in view.reading


def test_the_man_bites_the_dog_and_only_positions_tell(tiny):
    assert shuffled_order(tiny.tokenizer.encode(DOG_BITES_MAN), REVERSING_SEED) == [0, 3, 2, 1, 4]
    typed, turned = oracle.outputs(oracle.TINY, [DOG_BITES_MAN, "man bites dog"])[1].hidden_states[-1]
    changes = (turned[[0, 3, 2, 1, 4]] - typed).norm(dim=1) / typed.norm(dim=1)
    feedback = answer(run("positions", model="bert-tiny"), 1, "Yes, the same")[1]
    assert feedback.right
    assert f"at most 0%; with them, by up to {changes.max():.0%}" in str(feedback.reading)


def test_near_and_far_are_compared_in_the_checkpoints_own_table(tiny):
    table = oracle.reference(oracle.TINY)[0].bert.embeddings.position_embeddings.weight.detach()
    near, far = torch.cosine_similarity(table[[5]], table[[6, 15]]).tolist()
    feedback = answer(run("positions", model="bert-tiny"), 3, "Position 6")[1]
    assert feedback.right == (near > far)
    assert f"{near:.2f} with position 6, and {far:.2f}" in str(feedback.reading).replace("−", "-")
