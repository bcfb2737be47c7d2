"""What full pre-training runs must reach. Add -s to see the scores."""

from functools import cache

import pytest
import torch

from bertviz_core.text.files import read_corpus
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer

pytestmark = pytest.mark.slow


@cache
def scores(file=None, **changes):
    """After the preset's steps, on one thread as in the app."""
    data = TrainingData(read_corpus([(file.name, file.read_bytes())]).documents) if file else TrainingData()
    threads, recipe = torch.get_num_threads(), Recipe.preset("pretrain", **changes)
    torch.set_num_threads(1)
    try:
        trainer = make_trainer(TrainingRun(recipe), data, torch.device("cpu"))
        for _ in range(recipe.steps):
            trainer.train_step()
        found = trainer.task.scores()
    finally:
        torch.set_num_threads(threads)
    print(
        f"\n{recipe.title}, {file.name if file else 'stories'}:", {k: f"{v:.1%}" for k, v in found.items()}, flush=True
    )
    return found


def test_four_of_five_seeds_learn_words_pairs_and_clues_on_the_right():
    least = {"nsp_accuracy": 0.95, "masked_accuracy": 0.8, "right_clue": 0.95}
    passed = [all(scores(seed=seed)[key] >= least[key] for key in least) for seed in range(5)]
    assert sum(passed) >= 4, passed


def test_left_to_right_stays_near_chance_only_where_the_clue_is_on_the_right():
    found = scores(direction="left-to-right")
    assert found["right_clue"] < 0.2
    assert found["left_clue"] > 0.5


def test_always_masking_costs_accuracy_only_where_the_input_has_no_mask():
    mixed, always = scores(seed=0), scores(masking="always-mask")
    assert mixed["without_mask"] > always["without_mask"] + 0.08
    assert mixed["masked_accuracy"] == pytest.approx(always["masked_accuracy"], abs=0.03)


def test_real_fables_beat_the_commonest_token(shared_data):
    found = scores(shared_data / "aesop.jsonl")
    assert found["masked_accuracy"] > found["masked_baseline"] + 0.02
