import copy
import math

import pytest
import torch

from bertviz_core.errors import ExplorerError
from bertviz_core.model.positions import sinusoidal_positions
from bertviz_core.ui.parts import Code
from pages.positions.absolute import (
    TOLERANCE,
    Sinusoids,
    cosine_matrix,
    cosines_at_shift,
    fit_rotation,
    learned_positions,
)
from pages.positions.shuffle import shuffle_words, shuffled_order
from tests import oracle
from tests.views import click, controls, run


@pytest.mark.parametrize(("length", "width", "base"), [(1, 1, 10_000), (9, 7, 100), (50, 8, 2), (512, 33, 10_000)])
def test_both_tables_follow_their_formulas(length, width, base):
    def table(exponent):
        waves = (math.sin, math.cos)
        return [[waves[k % 2](p / base ** (exponent(k) / width)) for k in range(width)] for p in range(length)]

    paper, variant = table(lambda k: 2 * (k // 2)), table(lambda k: k)
    torch.testing.assert_close(sinusoidal_positions(length, width, base), torch.tensor(paper))
    for waves, expected in ((Sinusoids(length, width, base), paper), (Sinusoids(length, width, base, True), variant)):
        torch.testing.assert_close(waves.table(), torch.tensor(expected))
        for k in range(width):
            assert (math.sin, math.cos)[k % 2]((length - 1) * waves.frequency(k)) == pytest.approx(expected[-1][k])


@pytest.mark.parametrize("sizes", [(0, 4, 10), (4, 0, 10), (4, 4, 0), (4, 4, math.nan)])
def test_an_impossible_table_is_refused(sizes):
    with pytest.raises(ExplorerError, match="above 0"):
        sinusoidal_positions(*sizes)


@pytest.mark.parametrize("shift", [1, 3, 40])
def test_a_shift_is_a_rotation_only_if_pairs_share_a_frequency(shift):
    paper, variant = Sinusoids(64, 16, 100).table(), Sinusoids(64, 16, 100, unpaired=True).table()
    angles = [shift / 100 ** (2 * pair / 16) for pair in range(8)]
    for pair, angle in enumerate(angles):
        rotation = fit_rotation(paper, pair, shift)
        assert rotation.degrees == pytest.approx(math.degrees(angle) % 360, abs=1e-3)
        assert rotation.error < TOLERANCE < fit_rotation(variant, pair, shift).error

    constant = torch.full((64 - shift,), sum(map(math.cos, angles)) / 8)
    torch.testing.assert_close(cosines_at_shift(paper, shift), constant)
    torch.testing.assert_close(cosine_matrix(paper).diagonal(shift), constant)
    assert cosines_at_shift(variant, shift).std() > 0.01


def test_the_learned_table_is_the_checkpoints(tiny):
    expected = oracle.reference(oracle.TINY)[0].bert.embeddings.position_embeddings.weight
    assert torch.equal(learned_positions(tiny), expected)


def test_a_shuffle_moves_whole_words_within_their_segments(tiny):
    encoded = tiny.tokenizer.encode("unflappable beekeeper", "the dog saw the other dog")
    everything = list(range(len(encoded)))
    for seed in range(50):
        order = shuffled_order(encoded, seed)
        assert order == shuffled_order(encoded, seed) != everything == sorted(order)
        assert [encoded.segments[old] for old in order] == encoded.segments
        assert all(order[at] == at for at in everything if encoded.special[at])
        assert all(order[order.index(word[0]) :][: len(word)] == word for word in encoded.word_positions)
    assert shuffled_order(tiny.tokenizer.encode("owls"), 0) == [0, 1, 2]


@pytest.mark.parametrize("positions", [False, True])
@torch.no_grad()
def test_order_matters_only_with_positions(tiny, positions):
    text, pair = "The dog chased the unflappable cat.", "It ran away."
    result = shuffle_words(tiny, text, pair, 1, positions)
    model, tokenizer = oracle.reference(oracle.TINY)
    bert = copy.deepcopy(model.bert)
    bert.embeddings.position_embeddings.weight.mul_(positions)
    inputs = tokenizer(text, pair, return_tensors="pt")
    moved = {**inputs, "input_ids": inputs["input_ids"][:, result.order]}
    torch.testing.assert_close(result.original, bert(**inputs)[0][0], atol=1e-4, rtol=0)
    torch.testing.assert_close(result.shuffled[result.order], bert(**moved)[0][0], atol=1e-4, rtol=0)
    assert result.changes.min() > 0.01 if positions else result.changes.max() < TOLERANCE


def test_a_view_without_a_box_keeps_the_text(tiny):
    view = click(run("positions", model="bert-tiny", text="Owls hunt"), "2. The table")
    reloaded = run("positions", **view.settings.values)
    assert controls(click(reloaded, "1. Shuffle"))["Sentence"].value == "Owls hunt"


def test_the_formula_and_the_exported_table_follow_the_switch(tiny):
    view = run("positions", model="bert-tiny", view="table", unpaired=True, width=8, base=100)
    assert "(2i+1)/d" in view.all(Code)[0].formula
    assert view.tables["The computed table"]["dimension 3"][5] == pytest.approx(math.cos(5 / 100 ** (3 / 8)))
