"""The sentences of Positions, on results that are tied, zero or tiny."""

from dataclasses import replace

import pytest
import torch

from bertviz_core.viewer.palette import LIGHT
from pages.positions import absolute, shuffle
from pages.positions.absolute import Sinusoids, fit_rotation, wave_chart
from pages.positions.shuffle import shuffle_words
from tests.made import GPT, TEXT, TOKENIZER, made


@pytest.mark.parametrize(
    ("settings", "text", "with_positions", "expected"),
    [
        ({}, "owls", True, "nothing to shuffle"),
        (GPT, "the the", False, "Only identical words"),
        ({}, TEXT, False, "cannot see word order without positions"),
        ({}, TEXT, True, "order matters"),
        (GPT, TEXT, False, "looks only left"),
        ({"zero": "", **GPT}, TEXT, False, "No output changed. The model ignores this shuffle."),
    ],
)
def test_shuffles(settings, text, with_positions, expected):
    model = made(**settings)
    result = shuffle_words(model, text, "", 0, with_positions)
    assert expected in str(shuffle.read_shuffle(result, TOKENIZER.encode(text), with_positions, model.config.causal))


def test_position_tables():
    zeros, waves = torch.zeros(8, 4), Sinusoids(8, 64, 1_000_000)
    assert "all zeros" in str(absolute.read_similarity(zeros, 1, odd_width=False))
    assert "Only two positions" in str(absolute.read_similarity(waves.table(), 7, odd_width=False))
    assert "no rotation to measure" in str(absolute.read_rotation(fit_rotation(zeros, 0, 1), 1, is_sinusoidal=False))
    assert "is a rotation by 0.000088°" in str(
        absolute.read_rotation(fit_rotation(waves.table(), 31, 1), 1, is_sinusoidal=True)
    )
    slow = fit_rotation(replace(waves, unpaired=True).table(), 31, 1)
    assert "is a rotation" not in str(absolute.read_rotation(slow, 1, is_sinusoidal=False))
    backwards = fit_rotation(waves.table().flip(0), 31, 1)
    assert "−0.000088°" in str(absolute.read_rotation(backwards, 1, is_sinusoidal=False))
    assert absolute.cell_formula(waves, 1, 62).endswith(r"\sin(0.0000015) = 0.0000015")
    assert "Fast waves" not in str(absolute.read_wavelengths(Sinusoids(8, 2, 100), 0))
    assert "has −0.00002;" in str(absolute.read_learned_cell(zeros - 2e-5, 0, 0, 4))


@pytest.mark.parametrize(("largest", "tick"), [(0.149, 0.1), (0.9999, 1), (0.053, 0.05), (0, 1)])
def test_a_wave_panel_has_its_ticks_where_their_labels_say(largest, tick):
    axis = wave_chart(torch.full((4, 2), float(largest)), [0], 0, 0, LIGHT).layout["yaxis"]
    assert axis["tickvals"] == pytest.approx([-tick, tick])
