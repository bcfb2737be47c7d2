"""Each worked line of a lesson follows from its printed operands, to its last digit, and its result is the true one."""

import itertools
import math
import random
import re
from dataclasses import replace
from decimal import Decimal

import pytest
import torch

from bertviz_core.analysis.tasks.fill_mask import TokenPrediction
from bertviz_core.viewer.palette import LIGHT
from pages.layer import architectures, readings
from pages.layer.by_hand import DEFAULT_VECTORS, read_output, toy_attention, worked_tables
from pages.layer.figures import one_dot_product
from pages.layer.parameter_counts import PUBLISHED, Architecture, count_parameters
from pages.masking.masked_token import GradientDescent
from pages.masking.readings import many_draws, training
from pages.next_sentence.readings import summed_loss
from pages.positions.absolute import Sinusoids, cell_formula
from pages.tokens.embeddings import embedding_steps
from pages.tokens.readings import vector_sum
from tests.made import TEXT, made
from tests.pages.layer.test_by_hand import on_paper
from tests.pages.layer.test_readings import scene_of
from tests.paper import gives, numbers, shows

GRID = [step / 2 for step in range(-4, 5)]
DRAGS = [
    (*DEFAULT_VECTORS[:at], point, *DEFAULT_VECTORS[at + 1 :])
    for at in range(3)
    for point in itertools.product(GRID, GRID)
]


def check_sheet(vectors, looker):
    found = toy_attention(vectors)
    sheet, (true_weights, true_mix) = worked_tables(found, looker), on_paper(vectors, looker)
    *rows, (total, all_weights, mix) = ([numbers(cell) for cell in row] for row in sheet["mixed"])
    for scored, ([power], quotient, part), true in zip(sheet["scored"], rows, true_weights, strict=True):
        (q1, k1, q2, k2, dot), [score] = map(numbers, scored)
        assert q1 * k1 + q2 * k2 == dot
        assert gives(dot / Decimal(2).sqrt(), score)
        assert gives(score.exp(), power)
        assert quotient[:2] == [power, *total]
        assert gives(power / total[0], weight := quotient[2])
        assert shows(weight, true)
        assert all(gives(weight * value, product) for value, product in zip(part[:2], part[2:], strict=True))
    assert gives(sum(row[0][0] for row in rows), total[0])
    assert sum(row[1][2] for row in rows) == all_weights[0]
    for axis, printed in enumerate(mix):
        assert gives(sum(row[2][2 + axis] for row in rows), printed.quantize(Decimal("0.1")))
        assert abs(float(printed) - true_mix[axis]) <= 0.05 + 1e-9
    assert numbers(read_output(found, looker))[-2:] == mix


@pytest.mark.parametrize("looker", range(3))
def test_attention_by_hand_after_every_single_drag(looker):
    assert len(DRAGS) == 243
    for vectors in DRAGS:
        check_sheet(vectors, looker)


def test_attention_by_hand_with_typed_vectors():
    draw = random.Random(0)
    for case in range(300):
        check_sheet(tuple((draw.randint(-20, 20) / 10, draw.randint(-20, 20) / 10) for _ in range(3)), case % 3)
    check_sheet(((-2, 2),) * 3, 0)  # the smallest powers
    check_sheet(((2, -2), (2, -2), (-2, 2)), 2)  # the largest beside the smallest


@pytest.mark.parametrize("settings", [{"width": 12}, {"positions": "relative"}, {"gated": True}])
def test_inside_a_layer(settings):
    model = made(**settings)
    for token, target in itertools.product(range(6), range(6)):
        scene, config = scene_of(model, token, target)
        said = readings.scores(scene, config).values
        dot, score, bias = (numbers(said[name])[0] for name in ("dot", "score", "bias"))
        assert gives(dot / Decimal(config.head_width).sqrt() + (bias if config.positions == "relative" else 0), score)
        assert shows(score, scene.activations.scores[target])
        lines = list(one_dot_product(scene).data[0]["customdata"])
        if config.gated:
            lines.append(str(readings.feed_forward(scene, config)).partition("a gate of")[2])
        assert all(gives(a * b, product) for a, b, product in map(numbers, lines))


def test_the_sum_of_a_tokens_embeddings():
    model = made()
    vectors = embedding_steps(model, model.tokenizer.encode(TEXT), "none")
    for token, dimension in itertools.product(range(6), range(8)):
        said = vector_sum(vectors, "owls", token, dimension, "none", one_segment=False).values
        parts, [total] = numbers(said["parts"].replace("− ", "−")), numbers(said["total"])
        assert len(parts) == 3
        assert gives(sum(parts), total)
        assert shows(total, vectors["sum"][token, dimension])


def test_a_cell_of_the_sine_table():
    waves = Sinusoids(40, 16, 10_000)
    table = waves.table()
    for position, dimension in itertools.product(range(40), range(16)):
        angle, value = numbers(cell_formula(waves, position, dimension).rpartition(r"\right)")[2])
        assert gives(position / 10_000 ** (dimension // 2 / 8), angle)
        assert gives((math.cos if dimension % 2 else math.sin)(angle), value)
        assert shows(value, table[position, dimension])


def test_losses_and_shares():
    draw = random.Random(0)
    for _ in range(200):
        losses = [10 ** draw.uniform(-5, 1.2) for _ in range(2)]
        words, following, total = numbers(summed_loss(*losses))
        assert gives(words + following, total)
        assert shows(total, sum(losses))
        for step, loss in enumerate(losses):
            original = TokenPrediction(token_id=0, token="owls", probability=math.exp(-loss), rank=1)
            said = training(GradientDescent(torch.ones(2, 1), losses, [0, 1], 9), step, original).values
            assert gives(-numbers(said["chance"])[0].ln(), *numbers(said["loss"]))
            assert shows(said["loss"], loss)
        counts = [draw.randint(1, 9000) for _ in range(4)]
        said = many_draws(counts, 1, 0.15, sum(counts[1:]), sum(counts)).values
        rate, masked, overall = (numbers(said[name])[0] for name in ("rate", "masked", "overall"))
        assert gives(rate * masked / 100, overall)
        assert shows(overall, 100 * counts[1] / sum(counts))


def test_heads_make_up_the_width_only_where_they_do():
    config = made().config
    designs = [Architecture("Usual", config), Architecture("Wide", replace(config, head_dim=6))]
    figure = architectures.parameter_towers([count_parameters(design) for design in (*PUBLISHED, *designs)], LIGHT)
    shapes = [re.search("width.*", name)[0] for name in figure.layout["xaxis"]["ticktext"]]
    assert shapes[-2:] == ["width 8 = 2 heads × 4", "width 8, 2 heads × 6"]
