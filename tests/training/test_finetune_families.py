"""Fine-tuning takes every native encoder, and transformers opens what it saves."""

import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.errors import TextError
from bertviz_core.training import archive, run_files
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import DROPPED, TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer
from bertviz_core.training.tasks.labelled_rows import usable_rows
from tests.classifiers import texts
from tests.tiny_families import save_tiny
from tests.trainers import CPU

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TEXTS = list(dict.fromkeys(texts(60)))[:40]
LABELS = ["owls" if "owls" in text else "crow" if "crow" in text else "neither" for text in TEXTS]
PAIRS = TrainingData(texts=TEXTS, labels=LABELS, pairs=TEXTS[::-1])
BASES = [
    ("BertForMaskedLM", "all", {}),
    ("DistilBertForMaskedLM", "all", {}),
    ("DistilBertModel", "random", {}),
    ("RobertaForMaskedLM", "all", {}),
    ("XLMRobertaForSequenceClassification", "frozen", {"num_labels": 5, "problem_type": "regression"}),
    ("CamembertForMaskedLM", "all", {}),
    ("ElectraForPreTraining", "all", {}),
    ("ModernBertForMaskedLM", "all", {}),
    ("ModernBertModel", "random", {"classifier_pooling": "mean"}),
]


def trained(recipe, data, folder, until):
    run = run_files.read_run(folder) if folder.exists() else TrainingRun(recipe)
    trainer = make_trainer(run, data, CPU, folder)
    list(trainer.frames(until))
    run_files.write_run(folder, run, data, trainer)
    return run


@pytest.mark.parametrize(("name", "weights", "settings"), BASES)
def test_transformers_gives_the_answers_of_the_run(name, weights, settings, tmp_path):
    base = save_tiny(tmp_path / "base", name, **settings)
    recipe, folder = Recipe("finetune", 4, 1e-2, base=str(tmp_path / "base"), weights=weights), tmp_path / "run"
    trained(recipe, PAIRS, folder, 2)
    report = trained(recipe, PAIRS, folder, 4).report
    unbroken = trained(recipe, PAIRS, tmp_path / "unbroken", 4).report
    torch.testing.assert_close(report["probabilities"], unbroken["probabilities"], atol=1e-4, rtol=0)

    theirs, loading = transformers.AutoModelForSequenceClassification.from_pretrained(folder, output_loading_info=True)
    assert (theirs.config.model_type, any(loading.values())) == (base.config.model_type, False)
    assert list(theirs.config.id2label.values()) == report["labels"] == sorted(set(LABELS))
    tokenizer, bases = (transformers.AutoTokenizer.from_pretrained(one) for one in (folder, tmp_path / "base"))
    assert tokenizer("Zoë's OWLS  hunt.", "Is it?").input_ids == bases("Zoë's OWLS  hunt.", "Is it?").input_ids
    first, second = zip(*(text.split(" [SEP] ") for text in report["texts"]), strict=True)
    with torch.no_grad():
        expected = theirs(**tokenizer(list(first), list(second), padding=True, return_tensors="pt")).logits.softmax(-1)
    torch.testing.assert_close(torch.tensor(report["probabilities"]), expected, atol=1e-4, rtol=0)

    archive.unpack(archive.pack(folder), tmp_path / "uploaded")
    ours = bv.load(tmp_path / "uploaded", "cpu").classify(first[0], second[0]).set_index("label").probability
    assert ours[report["labels"]].tolist() == pytest.approx(expected[0].tolist(), abs=1e-4)


@pytest.mark.parametrize("name", ["RobertaForMaskedLM", "ModernBertForMaskedLM"])
def test_training_starts_from_the_weights_that_transformers_would_keep(name, tmp_path):
    base = save_tiny(tmp_path / "base", name).state_dict()
    trained(Recipe("finetune", 1, 1.0, base=str(tmp_path / "base")), PAIRS, tmp_path / "run", 0)
    start = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "run").state_dict()
    for key in (key for key in start if not key.startswith("classifier")):
        used = slice(int("position" in key), None)  # RoBERTa never reads the row before its padding's
        assert torch.equal(start[key][used], base[key][used]), key


def test_rows_that_the_data_holds_out_are_scored_and_all_others_are_trained_on(tmp_path):
    data = TrainingData(texts=TEXTS, labels=[*LABELS[:-1], "never trained"], held_out=6)
    run = trained(Recipe("finetune", 1, 1e-3, base="toy"), data, tmp_path / "run", 1)
    assert (run.report["texts"], run_files.read_data(tmp_path / "run")) == (TEXTS[-6:-1], data)
    task = make_trainer(TrainingRun(run.recipe), data, CPU).task
    assert sorted(task.batch(0) + task.batch(1)) == list(range(len(TEXTS) - 6))
    with pytest.raises(TextError, match="No test row has a label"):
        make_trainer(TrainingRun(run.recipe), TrainingData(texts=TEXTS, labels=data.labels, held_out=1), CPU)


def test_dropped_rows_leave_every_other_row_in_its_batch():
    rows = [f"{TEXTS[at % 40]} {'and so on ' * (at // 40)}" for at in range(104)]
    labels = [LABELS[at % 40] for at in range(104)]

    def task(dropped):
        own = [DROPPED if at in dropped else label for at, label in enumerate(labels)]
        data = TrainingData(texts=rows, labels=own, held_out=4)
        return make_trainer(TrainingRun(Recipe("finetune", 12, 1e-3, base="toy")), data, CPU).task

    whole = task(())
    before = [whole.batch(step) for step in range(12)]
    dropped = {0, 50, *min(before[:4], key=len)}  # the first epoch's short batch is left empty
    fewer = task(dropped)
    for step, batch in enumerate(before):
        assert fewer.batch(step) == [row for row in batch if row not in dropped] or set(batch) <= dropped
        assert not dropped & set(fewer.batch(step))
        assert fewer.loss(step).isfinite()
    assert (fewer.labels, fewer.notes) == (whole.labels, whole.notes)


def test_a_repeat_takes_the_place_of_a_dropped_row():
    data = TrainingData(texts=[*TEXTS, TEXTS[0], "held out"], labels=[DROPPED, *LABELS[1:], "crow", "crow"], held_out=1)
    assert usable_rows(data) == (list(zip(TEXTS, ["crow", *LABELS[1:]], strict=True)), [])
