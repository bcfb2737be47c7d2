import json
import random
from collections import Counter

import pytest
import torch
import transformers
from safetensors.torch import load_file

import bertviz_core as bv
from bertviz_core.analysis.evaluation import metrics
from bertviz_core.analysis.evaluation.predictions import held_out_predictions
from bertviz_core.analysis.evaluation.row_results import wilson_interval
from bertviz_core.checkpoints.home import RECORDED
from bertviz_core.cli import main
from bertviz_core.text.reviews import built_in_reviews
from bertviz_core.training import run_files
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer
from bertviz_core.training.tasks.labelled_rows import split_rows, usable_rows
from bertviz_core.viewer.palette import LIGHT
from pages.finetune import figures
from pages.finetune.classification import classify
from tests.oracle import TINY, checked, reference

CPU = torch.device("cpu")
TOPICS = {
    "food": ["soup", "bread", "cheese", "pasta", "rice"],
    "sport": ["tennis", "football", "cricket", "hockey", "rugby"],
    "weather": ["rain", "snow", "fog", "wind", "thunder"],
}
FRAMES = ["I like {}.", "We talked about {} all day.", "{} again", "Is there any {} today?"]
ROWS = [(frame.format(word), topic) for topic, words in TOPICS.items() for word in words for frame in FRAMES]


def data_of(rows):
    return TrainingData(texts=[text for text, _ in rows], labels=[label for _, label in rows])


def train(folder, steps, until=None, rows=ROWS, **choices):
    """Trains the run in `folder`, which may be there already."""
    run = (
        run_files.read_run(folder)
        if folder.exists()
        else TrainingRun(Recipe.preset("finetune", steps=steps, **choices))
    )
    trainer = make_trainer(run, data_of(rows), CPU, folder)
    list(trainer.frames(until or steps))
    run_files.write_run(folder, run, data_of(rows), trainer)
    return run_files.read_run(folder)


def their_model(folder):
    model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(folder, output_loading_info=True)
    assert not any(loading.values())
    return model.eval(), transformers.AutoTokenizer.from_pretrained(folder)


@torch.no_grad()
def their_logits(folder, texts):
    model, tokenizer = their_model(folder)
    return model(**tokenizer(texts, padding=True, return_tensors="pt")).logits


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finetune") / "run"
    return folder, train(folder, 20, lr=1e-3)


def test_three_labels_are_learned(trained):
    _, run = trained
    assert run.report["labels"] == list(TOPICS)
    assert run.frames[-1]["metrics"]["baseline"] == pytest.approx(1 / 3)
    assert run.frames[0]["metrics"]["accuracy"] < 0.7 < run.frames[-1]["metrics"]["accuracy"]


def test_the_folder_gives_the_same_logits_and_labels_everywhere(trained):
    folder, run = trained
    texts, ours = run.report["texts"], bv.load(str(folder), "cpu")
    theirs = their_logits(folder, texts)
    assert their_model(folder)[0].config.id2label == dict(enumerate(TOPICS)) == dict(enumerate(ours.config.labels))
    logits = ours.network.sequence_logits(ours.run([ours.tokenizer.encode(text) for text in texts]))
    torch.testing.assert_close(logits, theirs, atol=1e-4, rtol=0)
    torch.testing.assert_close(torch.tensor(run.report["probabilities"]), theirs.softmax(-1), atol=1e-4, rtol=0)
    right = theirs.argmax(-1) == torch.tensor([list(TOPICS).index(dict(ROWS)[text]) for text in texts])
    assert run.frames[-1]["metrics"]["accuracy"] == pytest.approx(right.float().mean().item())


def test_the_distance_moved_is_measured_from_the_base(trained):
    folder, run = trained
    before, after = reference(TINY)[0].bert, their_model(folder)[0].bert
    for part, path in {"embeddings": "embeddings", "layer 2": "encoder.layer.1", "pooler": "pooler"}.items():
        old, new = (torch.nn.utils.parameters_to_vector(m.get_submodule(path).parameters()) for m in (before, after))
        assert run.report["moved"][part] == pytest.approx(
            (new - old).double().norm().item() / old.double().norm().item(), rel=1e-3
        )


def test_a_frozen_core_is_bit_identical_to_the_base(tmp_path):
    run = train(tmp_path / "run", 6, weights="frozen")
    before, after = reference(TINY)[0].bert.state_dict(), their_model(tmp_path / "run")[0].bert.state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"pooler.dense.weight", "pooler.dense.bias"}
    assert [part for part, far in run.report["moved"].items() if far == 0] == ["embeddings", "layer 1", "layer 2"]
    assert run.frames[0]["points"] == [pytest.approx(point, abs=2e-3) for point in run.frames[-1]["points"]]


def test_random_weights_owe_nothing_to_the_base():
    task = make_trainer(TrainingRun(Recipe.preset("finetune", weights="random")), data_of(ROWS), CPU).task
    tables = task.network.embeddings.tokens.weight, reference(TINY)[0].bert.embeddings.word_embeddings.weight
    assert abs(torch.cosine_similarity(*(table.flatten() for table in tables), dim=0)) < 0.01


@pytest.mark.parametrize("weights", ["all", "frozen", "random"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, weights):
    choices = {"base": "toy", "weights": weights, "rows": built_in_reviews()[:100]}
    whole = train(tmp_path / "whole", 8, **choices)
    train(tmp_path / "broken", 8, until=4, **choices)
    broken = train(tmp_path / "broken", 8, **choices)
    assert [frame["loss"] for frame in broken.frames] == [frame["loss"] for frame in whole.frames]
    assert broken.report == whole.report
    first, second = (load_file(tmp_path / name / run_files.WEIGHTS) for name in ("whole", "broken"))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert any("cannot spell" in note for note in whole.legend["notes"])


@pytest.mark.parametrize("seed", range(3))
def test_no_text_is_on_both_sides_of_the_split(seed):
    again = [(f" {text.upper().replace('.', ' .')}", label) for text, label in ROWS]
    rows, notes = usable_rows(data_of([*ROWS, *again, (ROWS[0][0], "sport")]))
    training, held_out = split_rows(rows, random.Random(seed))
    assert sorted(training + held_out) == sorted(ROWS)
    assert Counter(label for _, label in held_out) == dict.fromkeys(TOPICS, 4)
    assert notes == ["Rows left out because they repeat an earlier row's text: 61 (1 with another label)."]


def test_odd_rows_are_kept_and_named():
    rows = [*ROWS, ("a typing error", "drink"), ("rain " * 600, "weather"), ("[SEP]", "food")]
    run = TrainingRun(Recipe.preset("finetune", base="toy"))
    task = make_trainer(run, data_of(rows), CPU).task
    assert len(task.inputs) == len(rows)
    assert "drink" not in {label for _, label in task.held_out}
    assert all(word in " ".join(run.legend["notes"]) for word in ("drink", "Rows cut to 64 tokens: 1."))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (ROWS[:20], "only one class"),
        (ROWS[15:25], "there are 10"),
        (ROWS[15:25] * 5, "there are 10"),
        ([(text, f"id{number}") for number, (text, _) in enumerate(ROWS)], "more than one row"),
    ],
)
def test_rows_that_cannot_teach_are_refused(tmp_path, capsys, rows, cause):
    with pytest.raises(bv.ExplorerError, match=cause):
        usable_rows(data_of(rows))
    (tmp_path / "rows.csv").write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in rows))
    assert main(["train", "finetune", "--data", str(tmp_path / "rows.csv")])
    assert cause in capsys.readouterr().err


def test_leaving_out_each_word_agrees_with_transformers(trained):
    folder, _ = trained
    model = bv.load(str(folder), "cpu")
    verdict = classify(model, "snow upon snow")
    theirs = their_logits(folder, ["snow upon snow", "upon snow", "snow snow", "snow upon"]).softmax(-1)
    assert list(verdict.probabilities.values()) == pytest.approx(theirs[0].tolist(), abs=1e-4)
    assert [word for word, _ in verdict.leave_one_out] == ["snow", "upon", "snow"]
    assert [after for _, after in verdict.leave_one_out] == pytest.approx(
        theirs[1:, theirs[0].argmax()].tolist(), abs=1e-4
    )
    assert classify(model, "snow").leave_one_out == []
    long = classify(model, "The river rose overnight. " * 103)
    assert (long.leave_one_out, long.encoded.dropped) == ([], 5)


def test_held_out_rows_against_a_count():
    chances = [[0.9, 0.1, 0], [0.4, 0.6, 0], [0.5, 0.3, 0.2], [0.1, 0.1, 0.8], [0.7, 0, 0.3]]
    marked = held_out_predictions(["1", "<b>", "$x$"], list("abcde"), [0, 0, 1, 2, 1], chances)
    assert (found := metrics.confusion(marked)).table().to_numpy().tolist() == [[1, 1, 0], [2, 0, 0], [0, 0, 1]]
    worst = marked.rows.iloc[marked.worst_first[:3]]
    assert worst[["text", "label", "predicted", "probability"]].round(6).to_numpy().tolist() == [
        ["e", "<b>", "1", 0.7],
        ["b", "1", "<b>", 0.6],
        ["c", "<b>", "1", 0.5],
    ]
    for bound in wilson_interval(2, 5):  # Wilson's bounds are where the score lies 1.96 standard errors away
        assert abs(2 / 5 - bound) == pytest.approx(1.96 * (bound * (1 - bound) / 5) ** 0.5)
    assert checked(figures.confusion_matrix(found, LIGHT)).layout.xaxis.ticktext == ("1", "&lt;b&gt;", "&#36;x&#36;")


def test_the_built_in_reviews_are_balanced_and_recorded():
    reviews = built_in_reviews()
    counts = Counter(label for _, label in reviews)
    assert counts["positive"] == counts["negative"] == len(reviews) / 2 > 250
    assert usable_rows(TrainingData()) == (reviews, [])
    run = run_files.read_run(RECORDED / "reviews")
    assert run.recipe == Recipe.preset("finetune")
    recorded = zip(run.report["texts"], run.report["truth"], strict=True)
    assert {(text, run.report["labels"][truth]) for text, truth in recorded} < set(reviews)


def test_a_small_base_gets_its_preset_by_any_name():
    for base in (TINY, "toy", str(RECORDED / "toy")):
        assert Recipe.preset("finetune", base=base).lr == Recipe.preset("finetune").lr
    assert Recipe.preset("finetune", base="bert-base-uncased").lr < Recipe.preset("finetune").lr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "least"),
    [([], 0.8), (["--seed", "1"], 0.8), (["--model", "bert-base-uncased", "--weights", "frozen"], 0.85)],
)
def test_the_review_files_are_learned(shared_data, capsys, options, least):
    files = sorted(map(str, shared_data.glob("*_labelled.txt")))
    assert not main(["train", "finetune", "--data", *files, "--json", *options])
    metrics = json.loads(capsys.readouterr().out)["metrics"]
    assert metrics["accuracy"] >= least
    assert metrics["baseline"] == pytest.approx(0.5, abs=0.01)
