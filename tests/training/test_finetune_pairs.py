"""Fine-tuning on pairs of texts, against transformers."""

import json
import random

import pytest
import torch

from bertviz_core.cli import main
from bertviz_core.errors import RunError
from bertviz_core.training import run_files
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer
from bertviz_core.training.tasks.labelled_rows import split_rows, usable_rows
from tests.pages.finetune.test_finetune import their_model
from tests.trainers import CPU

PLACES, WORDS = (
    ("mill", "barn", "ferry", "dairy", "school", "farm"),
    {"good": "yes", "fine": "yes", "bad": "no", "poor": "no"},
)
# Each first text has both labels, so only the second can tell.
PAIRS = [(f"The {place} was painted.", f"It is {word}.", label) for place in PLACES for word, label in WORDS.items()]
TABLE = "".join(f"{n}\t{a}\t{b}\t{label}\n" for n, (a, b, label) in enumerate(PAIRS))
TABLE = f"index\tsentence1\tsentence2\tlabel\n{TABLE}"
TEXTS, SECONDS, LABELS = map(list, zip(*PAIRS, strict=True))
DATA = TrainingData(texts=TEXTS, labels=LABELS, pairs=SECONDS)


def test_the_command_learns_what_only_the_second_text_says(tmp_path, capsys):
    (path := tmp_path / "pairs.tsv").write_text(TABLE)
    options = ["--steps", "24", "--lr", "1e-3", "--out", str(folder := tmp_path / "run"), "--json"]
    assert main(["train", "finetune", "--data", str(path), *options]) == 0
    out, err = capsys.readouterr()
    assert ("24 pairs" in err, json.loads(out)["metrics"]["accuracy"]) == (True, 1)
    assert run_files.read_data(folder) == DATA

    run, (model, tokenizer) = run_files.read_run(folder), their_model(folder)
    firsts, seconds = zip(*(text.split(" [SEP] ") for text in run.report["texts"]), strict=True)
    with torch.no_grad():
        theirs = model(**tokenizer(list(firsts), list(seconds), padding=True, return_tensors="pt")).logits.softmax(-1)
    torch.testing.assert_close(torch.tensor(run.report["probabilities"]), theirs, atol=1e-4, rtol=0)
    assert run.legend["pairs"]


def test_a_saved_run_on_pairs_goes_on_as_an_unbroken_one(tmp_path):
    recipe = Recipe.preset("finetune", base="toy", steps=4)
    whole, half = (make_trainer(TrainingRun(recipe), DATA, CPU) for _ in range(2))
    list(whole.frames(4)), list(half.frames(2))
    run_files.write_run(folder := tmp_path / "run", half.run, DATA, half)
    resumed = make_trainer(run_files.read_run(folder), run_files.read_data(folder), CPU, folder)
    list(resumed.frames(4))
    assert resumed.task.report() == whole.task.report()


def test_only_a_whole_pair_repeats():
    again = TrainingData(texts=[*TEXTS, TEXTS[0].upper()], labels=[*LABELS, "yes"], pairs=[*SECONDS, SECONDS[0]])
    training, held_out = split_rows(usable_rows(again)[0], random.Random(0))
    assert sorted(training + held_out) == sorted(((text, pair), label) for text, pair, label in PAIRS)


def test_pairs_are_stored_only_where_there_are_some_and_count_as_text(tmp_path):
    alone = TrainingData(texts=TEXTS, labels=LABELS)
    assert alone.digest != DATA.digest
    assert DATA.characters - alone.characters == len("".join(SECONDS))
    run_files.write_run(tmp_path / "run", TrainingRun(Recipe.preset("finetune")), alone)
    stored = json.loads((path := tmp_path / "run" / "data.json").read_text())
    assert list(stored) == ["documents", "texts", "labels"]
    path.write_text(json.dumps(stored | {"pairs": SECONDS[1:]}))
    with pytest.raises(RunError):
        run_files.read_data(tmp_path / "run")
