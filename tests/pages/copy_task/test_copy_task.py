"""Greedy decoding of the user's sequence, and the scores that the copy task must reach."""

import pytest
import torch

from bertviz_core.checkpoints.home import RECORDED
from bertviz_core.errors import TextError
from bertviz_core.model.tap import Recorder
from bertviz_core.training import run_files
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.tasks.sequences import END, SHOWN_EXAMPLE, START, SYMBOLS, new_network, read_network
from pages.copy_task import decoding
from pages.copy_task.decoding import greedy_decode, parse_symbols, target_sequence
from tests.trainers import train

TUTORIAL = parse_symbols("5 5 6 6 1 2 3 4 7 10")
RULES = {"copy": list, "reverse": lambda row: row[::-1], "sort": sorted}


@pytest.fixture(scope="module")
def recorded():
    return read_network(RECORDED / "copy")


def exact_match(network, task, sources):
    """By real greedy decoding, where the trainer takes a short cut."""
    written = network.greedy_decode(sources, START, 11).tolist()
    return sum(out == [*RULES[task](row), END] for row, out in zip(sources.tolist(), written, strict=True)) / len(
        written
    )


def fresh():
    return torch.randint(1, 11, (1000, 10), generator=torch.Generator().manual_seed(2017))


def test_the_recording_is_the_preset_and_copies(recorded):
    assert run_files.read_run(RECORDED / "copy").recipe == Recipe.preset("copy")
    assert greedy_decode(recorded, TUTORIAL).output == (*TUTORIAL, "end")
    assert exact_match(recorded, "copy", fresh()) >= 0.99


def test_the_trainers_exact_match_is_that_of_greedy_decoding():
    trainer = train(Recipe.preset("copy"), until=44)
    score = trainer.run.frames[-1]["metrics"]["exact_match"]
    assert 0 < score < 1
    assert score == pytest.approx(exact_match(trainer.task.network, "copy", trainer.task.held_out), abs=0.003)


def test_each_row_is_what_that_step_saw_when_it_was_the_last():
    network = new_network(Recipe.preset("copy", size="medium"), torch.Generator().manual_seed(0))
    network.output.bias.data[END] = -100
    found = greedy_decode(network, ("3", "42", "10"))
    assert (len(found.output), found.ended, found.unknown) == (decoding.MAX_OUTPUT_SYMBOLS, False, ["42"])
    for step in (0, 1, 7, 23):
        fed_back = torch.tensor([[START, *map(SYMBOLS.index, found.output[:step])]])
        logits = network(torch.tensor([[3, 12, 10]]), fed_back, seen := Recorder("*.weights"))[0, -1]
        assert found.output[step] == SYMBOLS[logits.argmax()]
        torch.testing.assert_close(found.probabilities[step], logits.softmax(-1))
        torch.testing.assert_close(
            decoding.select_head(found.cross, 2, 3)[step], seen["decoder.1.cross.weights"][0, 2, -1]
        )
        torch.testing.assert_close(found.decoder[0, :, step, : step + 1], seen["decoder.0.self.weights"][0, :, -1])
    torch.testing.assert_close(decoding.select_head(found.encoder, 2, None), seen["encoder.1.weights"][0].mean(0))
    assert not found.decoder.triu(1).any()


def test_without_positions_a_shuffle_changes_nothing():
    network = new_network(Recipe.preset("copy", positions="none"), torch.Generator().manual_seed(0))
    torch.testing.assert_close(
        greedy_decode(network, TUTORIAL).probabilities, greedy_decode(network, TUTORIAL[::-1]).probabilities
    )


def test_the_share_on_the_answer_is_the_networks(recorded):
    cross = greedy_decode(recorded, tuple(map(str, SHOWN_EXAMPLE))).cross[0, 0]
    same = [(i, j) for i, a in enumerate(SHOWN_EXAMPLE) for j, b in enumerate(SHOWN_EXAMPLE) if a == b]
    expected = (float(sum(cross[place] for place in same)) / 10, len(same) / 100)
    assert decoding.share_on_answer(run_files.read_run(RECORDED / "copy")) == pytest.approx(expected, abs=0.005)


def test_sequences_as_people_type_them():
    assert parse_symbols("[5, 05,10]\t0") == ("5", "5", "10", "0")
    assert target_sequence("sort", parse_symbols("10 x 42 9 nan")) == ("9", "10", "42", "x", "nan", "end")
    for text, message in ((" \u200b", "Type some numbers"), ("1 " * 21, "21 symbols")):
        with pytest.raises(TextError, match=message):
            parse_symbols(text)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("task", "steps", "least"), [("copy", 300, 0.99), ("reverse", 300, 0.99), ("sort", 800, 0.98)])
def test_the_presets_reach_their_scores(task, steps, least, seed):
    trainer = train(Recipe.preset(task, seed=seed))
    assert trainer.step <= steps
    assert exact_match(trainer.task.network, task, fresh()) >= least


@pytest.mark.slow
@pytest.mark.parametrize(("task", "low", "high"), [("copy", 0, 0.01), ("sort", 0.98, 1)])
def test_only_sorting_does_without_positions(task, low, high):
    assert low <= exact_match(train(Recipe.preset(task, positions="none")).task.network, task, fresh()) <= high


@pytest.mark.slow
def test_the_full_size_preset_copies_the_tutorials_sequence():
    trainer = train(Recipe.preset("copy", size="full"))
    network, config = trainer.task.network, trainer.task.network.config
    assert (config.layers, config.width, config.heads, config.ffn_width) == (2, 512, 8, 2048)
    assert (network.embedding_scale, trainer.task.smoothing, trainer.run.recipe.lr) == (512**-0.5, 1e-6, 1e-4)
    assert trainer.step <= 2000
    assert greedy_decode(network, TUTORIAL).output == (*TUTORIAL, "end")
