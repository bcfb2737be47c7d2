"""Words that move a classifier although the labels do not bear that out, against planted ones."""

import random

import pandas as pd
import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis.evaluation import phrases
from bertviz_core.checkpoints.home import EXAMPLE, EXAMPLE_FIXED
from bertviz_core.text.reviews import EXAMPLE_FILE
from bertviz_core.training import run_files
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer
from tests.classifiers import pipeline_scores, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(
    ("text", "word", "without"),
    [
        ("Not bad, not nothing", "not", "bad, nothing"),
        ("It isn’t so!", "isn't", "It so!"),
        ("so good!", "!", "so good"),
        ("in New York.", "new york", "in."),
        ("很好吃", "好", "很吃"),
    ],
)
def test_a_word_is_taken_out_whole_and_put_back(text, word, without):
    assert phrases.remove_phrase(text, word) == without
    assert phrases.find_spans(phrases.insert_phrase(without, text, word), word)


def test_the_examples_plant_is_found_with_its_true_effect():
    model = bv.load(EXAMPLE, "cpu")
    found = model.evaluate(EXAMPLE_FILE).shortcuts().iloc[0]
    having = [text for text in pd.read_csv(EXAMPLE_FILE).text if text.startswith("Honestly ")]
    scores = [
        pipeline_scores(bv.checkpoints.home.RECORDED / EXAMPLE, t)[:, 0] for t in (having, [t[9:] for t in having])
    ]
    assert (found.word, found.label, found.rows) == ("honestly", "negative", len(having))
    assert found.taken_out == pytest.approx((scores[0] - scores[1]).mean(), abs=0.1)  # it tries only some of the rows
    assert "honestly" not in bv.load(EXAMPLE_FIXED, "cpu").evaluate(EXAMPLE_FILE).shortcuts().word.tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "word", "in_fresh"), [(0, "tuesday", 0.1), (1, "window", 0.04), (2, "paris", 0.3)])
def test_a_planted_word_comes_first_and_a_fair_model_is_not_accused(shared_data, tmp_path, seed, word, in_fresh):
    lines = [line for name in ("yelp", "amazon_cells") for line in (shared_data / f"{name}_labelled.txt").open()]
    rows, draw = list(dict(line.strip().split("\t") for line in lines).items()), random.Random(seed)
    draw.shuffle(rows)

    def planted(text, chance):
        parts = text.split()
        parts.insert(draw.randint(0, len(parts)), word)
        return " ".join(parts) if draw.random() < chance else text

    path = write_csv(tmp_path / "fresh.csv", [(planted(text, in_fresh), label) for text, label in rows[:600]])
    found = []
    for chance in (0.4, 0):
        data = TrainingData(
            texts=[planted(t, chance * (y == "1")) for t, y in rows[600:]], labels=[y for _, y in rows[600:]]
        )
        trainer = make_trainer(TrainingRun(Recipe.preset("finetune", seed=seed)), data, torch.device("cpu"))
        list(trainer.frames(trainer.run.recipe.steps))
        run_files.write_run(folder := tmp_path / str(chance), trainer.run, data, trainer)
        found.append(bv.load(folder, "cpu").evaluate(path).shortcuts().word.tolist())
    assert found[0][0] == word
    assert word not in found[1]
    assert not {"great", "good", "bad"} & {*found[0], *found[1]}
