"""A folder that a real `transformers.Trainer` wrote."""

import shutil

import pytest
import torch
import transformers

import bertviz_core as bv
from tests import classifiers, oracle

TEXT = "the owls hunt the crow"
STEPS, BEST = (2, 4, 6), 4

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    """Three checkpoints, and a final model that is the best of them and not the last."""
    start, output = tmp_path_factory.mktemp("start"), tmp_path_factory.mktemp("output")
    model = oracle.save_random_bert(start, "BertForSequenceClassification", **classifiers.KINDS["three"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(start)
    rows = [dict(tokenizer(text), labels=at % 3) for at, text in enumerate(classifiers.texts(12))]
    arguments = transformers.TrainingArguments(
        output,
        max_steps=STEPS[-1],
        eval_strategy="steps",
        eval_steps=2,
        save_steps=2,
        learning_rate=0.02,
        load_best_model_at_end=True,
        metric_for_best_model="score",
        use_cpu=True,
        report_to="none",
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(
        model,
        arguments,
        train_dataset=rows,
        eval_dataset=rows,
        processing_class=tokenizer,
        compute_metrics=lambda found: {"score": float(trainer.state.global_step == BEST)},
    )
    with torch.enable_grad():
        trainer.train()
    trainer.save_model()
    trainer.save_state()
    return output


def agrees(model, folder):
    ours = model.classify(TEXT).set_index("label").probability[["Bad", "So_so", "Good"]]
    return ours.tolist() == pytest.approx(classifiers.pipeline_scores(folder, [TEXT])[0], abs=1e-5)


@pytest.mark.parametrize("step", STEPS)
def test_each_checkpoint_is_that_of_transformers_and_tells_its_step(output, step):
    model = bv.load(output / f"checkpoint-{step}", "cpu")
    assert [agrees(model, output / f"checkpoint-{other}") for other in STEPS] == [other == step for other in STEPS]
    assert (model.step, model.commit, model.notes) == (step, None, ())


def test_the_final_model_tells_the_step_whose_weights_it_has(output):
    model = bv.load(output, "cpu")
    assert agrees(model, output)
    assert model.step == BEST
    assert model.checkpoints == (*(str(output / f"checkpoint-{step}") for step in STEPS), str(output))


def test_a_final_model_without_its_checkpoints_claims_no_step(output, tmp_path):
    shutil.copytree(output, tmp_path / "final", ignore=shutil.ignore_patterns("checkpoint-*"))
    assert bv.load(tmp_path / "final", "cpu").step is None


def test_a_renamed_checkpoint_tells_its_step(output, tmp_path):
    shutil.copytree(output / "checkpoint-2", tmp_path / "kept")
    assert bv.load(tmp_path / "kept", "cpu").step == 2


def test_a_training_that_broke_off_gives_its_last_step_and_names_the_best(output, tmp_path):
    for step in STEPS:
        shutil.copytree(output / f"checkpoint-{step}", tmp_path / f"checkpoint-{step}")
    model = bv.load(tmp_path, "cpu")
    assert agrees(model, output / "checkpoint-6")
    assert model.step == 6
    assert model.notes == (
        "It holds no final model, so this is its last, checkpoint-6.",
        "The Trainer's best was checkpoint-4.",
    )
