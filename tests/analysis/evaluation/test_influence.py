"""Influence, against its definition with a gradient for every row, and against labels that were planted."""

import gc
import random
import weakref
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.analysis.evaluation import influence
from bertviz_core.checkpoints.home import EXAMPLE_MISLABELLED
from bertviz_core.checkpoints.loading import prepare_for_inference
from bertviz_core.text.files import read_labelled
from bertviz_core.text.files.decoding import read_files
from bertviz_core.text.reviews import MISLABELLED_TEST_FILE, MISLABELLED_TRAINING_FILE
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer
from scripts.record_example import write_small_base
from scripts.record_mislabelled import ADJECTIVES
from tests.classifiers import rows_for, save_classifier, texts, write_csv
from tests.tiny_families import save_tiny
from tests.trainers import CPU

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MISTAKES = ["the owls hunt a crow", "it was a jug"]
SUBJECTS = {"service": (0, "1"), "food": (1, "0"), "phone": (2, "1")}  # each with a seed, and the label that is flipped


@pytest.fixture
def tiny_step(monkeypatch):
    """The dot product is the limit of small steps."""
    monkeypatch.setattr(influence, "STEP", 0.01)


def exact(folder, margin, training, mistakes):
    """In transformers, in float64. Rows are (texts, label), and `margin(logits, label)` is a number."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float64).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def gradient(given, label):
        logits = model(**tokenizer(*given, return_tensors="pt")).logits[0]
        return torch.cat([part.flatten() for part in torch.autograd.grad(margin(logits, label), model.parameters())])

    each = torch.stack([gradient(*row) for row in training])
    squares = each.square().mean(dim=0)
    return -(each @ (sum(gradient(*row) for row in mistakes) / (squares + 0.1 * squares.mean()))).numpy()


def label_minus_rival(logits, label):
    return logits[label] - torch.cat([logits[:label], logits[label + 1 :]]).max()


def assert_close(table, expected):
    assert table.influence.is_monotonic_decreasing
    np.testing.assert_allclose(table.sort_values("row").influence, expected, atol=0.03 * abs(expected).max())


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("Bert", {}),
        ("DistilBert", {}),
        ("ModernBert", {"classifier_pooling": "mean"}),
        ("GPT2", {}),
        *(pytest.param(name, {}, marks=pytest.mark.slow) for name in ("Roberta", "Electra", "Llama", "Qwen3")),
    ],
)
@pytest.mark.usefixtures("tiny_step")
def test_it_is_the_dot_product_of_every_rows_own_gradient(family, settings, tmp_path):
    save_tiny(tmp_path, f"{family}ForSequenceClassification", num_labels=3, **settings)
    training = pd.DataFrame({"text": texts(24), "label": [0, 1, 2] * 8})
    model = bv.load(tmp_path, "cpu")
    before = {name: weight.clone() for name, weight in model.network.state_dict().items()}
    rows = [((text,), label) for text, label in training.itertuples(index=False)]
    expected = exact(tmp_path, label_minus_rival, rows, [((MISTAKES[0],), 2), ((MISTAKES[1],), 0)])
    assert_close(model.influence(MISTAKES, [2, "LABEL_0"], training), expected)
    torch.testing.assert_close(model.network.state_dict(), before, rtol=0, atol=0)
    assert not any(weight.requires_grad or weight.grad is not None for weight in model.network.parameters())


@pytest.mark.parametrize(
    ("kind", "label", "margin"),
    [
        ("one", 1, lambda logits, label: (2 * label - 1) * logits[0]),
        ("score", -1.5, lambda logits, label: -((label - logits[0]) ** 2) / 2),
    ],
)
@pytest.mark.usefixtures("tiny_step")
def test_a_model_with_one_output(kind, label, margin, tmp_path):
    save_classifier(tmp_path / "model", kind)
    rows = rows_for(kind, 24)
    found = bv.load(tmp_path / "model", "cpu").influence(MISTAKES[0], label, write_csv(tmp_path / "rows.csv", rows))
    training = [((text,), own) for text, own, _ in rows[1:]]
    assert_close(found, exact(tmp_path / "model", margin, training, [((MISTAKES[0],), label)]))


def test_of_several_labels_only_the_wrong_one_counts(tmp_path):
    save_classifier(tmp_path / "model", "several")
    model, text = bv.load(tmp_path / "model", "cpu"), MISTAKES[0]
    answer = model.classify(text).query("logit > 0").label
    training = pd.DataFrame({"text": [text, text, *texts(20)], "label": ["spam", "rude", *["off topic"] * 20]})
    found = model.influence(text, set(answer) ^ {"spam"}, training).set_index("row").influence
    assert found[1] == pytest.approx(-found[2])  # the same text, with and without spam
    assert (found[1] > 0) == ("spam" in set(answer))


@pytest.mark.usefixtures("tiny_step")
def test_pairs_the_files_own_labels_and_rows_without_one(tmp_path):
    save_classifier(tmp_path / "model", "three")
    model = bv.load(tmp_path / "model", "cpu")
    rows = [(text, pair, at % 3) for at, (text, pair) in enumerate(zip(texts(18), texts(18, 1), strict=True))]
    lines = [("text", "pair", "label"), *((*row[:2], row[2] + 1) for row in rows), ("owls", "hunt", "")]
    path = write_csv(tmp_path / "rows.csv", lines)
    with pytest.raises(bv.ExplorerError, match=r"first_label=1.*evaluate\(\)"):
        model.influence("owls", "Good", path)
    found = model.influence("owls", 3, model.evaluate(path, first_label=1), pair="a jug")
    assert found.columns.tolist() == ["text", "pair", "label", "influence", "row"]
    training = [(row[:2], row[2]) for row in rows]
    assert_close(found, exact(tmp_path / "model", label_minus_rival, training, [(("owls", "a jug"), 2)]))


@pytest.mark.parametrize(
    ("text", "label", "train", "message"),
    [
        ("Good.", "neutral", MISLABELLED_TRAINING_FILE, "the model has “negative” and “positive”"),
        ("Good.", "", MISLABELLED_TRAINING_FILE, "needs its right label"),
        (["Good.", "Bad."], ["positive"], MISLABELLED_TRAINING_FILE, "one for each of the 2"),
        ([], "positive", MISLABELLED_TRAINING_FILE, "no text"),
        (" ", "positive", MISLABELLED_TRAINING_FILE, "nothing to read"),
        ("Good.", "positive", ["Good.", "Bad."], "No training row has a label"),
    ],
)
def test_refusals(text, label, train, message):
    with pytest.raises(bv.ExplorerError, match=message):
        bv.load(EXAMPLE_MISLABELLED, "cpu").influence(text, label, train)


def test_a_further_mistake_reads_the_rows_once_and_what_is_kept_follows_the_file_and_the_model(monkeypatch):
    model, table = bv.load(EXAMPLE_MISLABELLED, "cpu"), pd.read_csv(MISLABELLED_TRAINING_FILE).head(20)
    first = model.influence("Good.", "positive", table)
    with monkeypatch.context() as patch:
        for name in ("damped_diagonal", "evaluate_file"):
            patch.delattr(influence, name)
        assert model.influence("Good.", "positive", table).equals(first)
    assert set(model.influence("Good.", "positive", table.assign(label="negative")).label) == {"negative"}
    gone = weakref.ref(model)
    del model
    gc.collect()
    assert gone() is None


def test_the_examples_planted_rows_come_first():
    model = bv.load(EXAMPLE_MISLABELLED, "cpu")
    mistakes = model.evaluate(MISLABELLED_TEST_FILE).rows.query("not right")
    praise = f"(?i)(?=.*delivery).*(?:{'|'.join(ADJECTIVES['positive'])})"
    assert mistakes.text.str.match(praise).all()
    for texts_asked in (mistakes.text, *mistakes.nlargest(3, "probability").text):  # the surest have tiny gradients
        first = model.influence(texts_asked, "positive", MISLABELLED_TRAINING_FILE).head(10)
        assert first.text.str.match(praise).sum() >= 8


@pytest.fixture(scope="module")
def planted(shared_data, tmp_path_factory):
    """By subject: BERT-tiny after training on 2,000 public reviews, in which one label of that subject was flipped."""
    read = read_labelled(read_files(*sorted(shared_data.glob("*_labelled.txt"))))
    write_small_base(base := tmp_path_factory.mktemp("base"), read.texts)  # a small vocabulary trains sooner

    @cache
    def made(subject):
        seed, right = SUBJECTS[subject]
        rows = pd.DataFrame({"text": read.texts, "label": read.labels}).drop_duplicates("text")
        rows = rows.sample(frac=1, random_state=seed, ignore_index=True)
        on_subject = rows.text.str.contains(rf"(?i)\b{subject}\b") & (rows.label == right)
        wrong = np.flatnonzero(on_subject[:2000])
        training, train = (
            flipped(rows[:2000], wrong),
            partial(fine_tuned, Recipe("finetune", 240, 7e-4, seed, base=str(base))),
        )
        model = train(training)
        mistakes = model.evaluate(rows[2000:][on_subject[2000:]]).rows.query("not right")[["text", "label"]]
        return SimpleNamespace(model=model, train=train, training=training, wrong=wrong, mistakes=mistakes)

    return made


def flipped(table, positions):
    return table.assign(label=table.label.mask(table.index.isin(positions), table.label.map({"0": "1", "1": "0"})))


def fine_tuned(recipe, rows):
    data = TrainingData(texts=[*rows.text, "unused"], labels=[*rows.label, "0"], held_out=1)
    trainer = make_trainer(TrainingRun(recipe), data, CPU)
    while trainer.step < recipe.steps:
        trainer.train_step()
    return replace(bv.load(recipe.base, "cpu"), network=prepare_for_inference(trainer.task.network, CPU))


def ranked(case, mistakes):
    return case.model.influence(mistakes.text, mistakes.label, case.training).row - 1


@pytest.mark.slow
def test_for_most_mistakes_at_least_half_of_the_first_ten_rows_were_planted(planted):
    singly, together = {}, {}
    for subject in SUBJECTS:
        case = planted(subject)
        singly[subject] = [ranked(case, case.mistakes.iloc[[at]])[:10].isin(case.wrong).sum() for at in range(5)]
        together[subject] = ranked(case, case.mistakes)[:10].isin(case.wrong).sum()
    assert np.mean(list(together.values())) >= 7, together
    assert np.mean(list(singly.values())) >= 6, singly
    assert (np.array(list(singly.values())) >= 5).mean() > 0.6, singly


@pytest.mark.slow
def test_relabelling_the_rows_that_it_finds_mends_more_than_changing_as_many_at_random(planted):
    case = planted("service")
    suspects = ranked(case, case.mistakes)[: len(case.wrong)]
    found = suspects[suspects.isin(case.wrong)]  # those that a reader of the list would see to be wrong
    by_chance = random.Random(0).sample(range(len(case.training)), len(found))
    mended = [case.train(flipped(case.training, rows)).evaluate(case.mistakes).accuracy for rows in (found, by_chance)]
    assert mended[0] > mended[1] + 0.25
