"""The pre-training task: what it holds out, what it shows, and what it saves."""

import json
import random
from dataclasses import replace

import pytest
import torch

import bertviz_core as bv
from bertviz_core.checkpoints.home import RECORDED
from bertviz_core.model.heads import IS_NEXT
from bertviz_core.text import stories
from bertviz_core.text.files import read_corpus
from bertviz_core.training import run_files
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer
from bertviz_core.training.tasks import corpus
from pages.pretrain.history import NspClimb, controlled_experiment, next_sentence_climb
from tests import oracle

TOY = RECORDED / "toy"
# Each document has a character of its own, which is a token wherever it stands.
MARKS = [chr(0x4E00 + index) for index in range(40)]
DOCUMENTS = [[f"The café {mark} opens on day {day} of the week." for day in range(4)] for mark in MARKS]


def started(documents=(), **changes):
    return make_trainer(
        TrainingRun(Recipe.preset("pretrain", **changes)), TrainingData(list(documents)), torch.device("cpu")
    )


def trained(folder, documents=(), **changes):
    trainer = started(documents, steps=3, **changes)
    list(trainer.frames(3))
    run_files.write_run(folder, trainer.run, TrainingData(list(documents)), trainer)
    return trainer


def spelled(task, rows):
    return [tuple(map(task.tokenizer.token, ids[:n])) for ids, n in zip(rows.ids.tolist(), rows.lengths, strict=True)]


@pytest.fixture(scope="module")
def story_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stories") / "run"
    return trained(folder), folder


def check_opens_alike(network, folder, text, pair):
    tokens, theirs = oracle.outputs(folder, text, pair)
    model = bv.load(folder, "cpu")
    assert model.trace(text, pair).tokens == tokens
    batch = model.collate([model.tokenizer.encode(text, pair)])
    for ours in (network, model.network):
        hidden = ours(*batch)
        torch.testing.assert_close(ours.lm_logits(hidden), theirs.prediction_logits, atol=1e-4, rtol=0)
        torch.testing.assert_close(ours.nsp_logits(hidden), theirs.seq_relationship_logits, atol=1e-4, rtol=0)
    return tokens


def test_a_story_model_opens_in_transformers(story_run):
    trainer, folder = story_run
    tokens = check_opens_alike(trainer.task.network, folder, "She is a [MASK] zebra.", "Maya plays CHESS.")
    assert " ".join(tokens) == "[CLS] she is a [MASK] [UNK] . [SEP] maya plays chess . [SEP]"


def test_a_model_of_own_documents_opens_in_transformers_with_examples_from_them(tmp_path):
    trainer = trained(tmp_path / "run", DOCUMENTS)
    tokens = check_opens_alike(trainer.task.network, tmp_path / "run", "The Café [MASK] weeks.", "It opens 丁.")
    assert {"cafe", "week", "[MASK]", "[UNK]"} <= set(tokens)
    assert any(token.startswith("##") for token in tokens)
    assert all(example.text.startswith("The café") for example in bv.load(tmp_path / "run", "cpu").examples)


def test_training_never_sees_a_pair_that_it_is_scored_on_and_is_balanced(story_run):
    task = story_run[0].task
    training = set(spelled(task, task.pairs))
    assert len(training) > 5000
    for rows in (task.held_out, *(probe.rows for probe in task.probes.values())):
        assert training.isdisjoint(spelled(task, rows))
    for rows in (task.pairs, task.held_out):
        assert 2 * int((rows.labels == IS_NEXT).sum()) == len(rows.labels)


def test_held_out_stories_pair_names_with_new_hobbies_and_need_no_new_word():
    training, held = (
        {(story.person.name, story.person.hobby) for story in stories.make_stories(h)} for h in (False, True)
    )
    assert training.isdisjoint(held)
    text = stories.as_text(stories.make_stories(held_out=True))
    assert set(text.lower().replace(".", " ").split()) <= set(stories.vocabulary())
    assert read_corpus([("a.txt", text.encode())]).documents == [
        s.sentences for s in stories.make_stories(held_out=True)
    ]


def test_the_clue_is_only_where_the_probe_says(story_run):
    task, kinds = story_run[0].task, stories.word_kinds()
    games = {hobby.role: hobby.game for hobby in stories.HOBBIES}
    for key, order in (("right_clue", 1), ("left_clue", -1)):
        probe = task.probes[key]
        roles = [task.tokenizer.token(index) for index in probe.truth.tolist()]
        assert set(roles) == set(games)
        for shown, role in zip(spelled(task, probe.rows._replace(ids=probe.input_ids)), roles, strict=True):
            telling = [word for word in shown if word == "[MASK]" or kinds.get(word, "name") != "name"]
            assert telling == ["[MASK]", games[role]][::order]


def test_whole_documents_are_held_out_even_from_the_vocabulary():
    task = started(DOCUMENTS + DOCUMENTS[:20]).task
    training, held = (
        {word for row in spelled(task, rows) for word in row if word in {*MARKS, "[UNK]"}}
        for rows in (task.pairs, task.held_out)
    )
    assert len(training) == 36
    assert training <= set(MARKS)
    assert held == {"[UNK]"}


@pytest.mark.parametrize(
    "documents",
    [
        pytest.param([["One.", "Two."], ["Three.", "Four."], ["Five.", "Six."], ["Seven.", "Eight."]], id="few words"),
        pytest.param([[sentence for document in DOCUMENTS for sentence in document]], id="one document"),
        pytest.param([document[:1] for document in DOCUMENTS], id="no second sentences"),
        pytest.param([DOCUMENTS[0]] * 50, id="copies"),
    ],
)
def test_too_little_text_is_refused(documents):
    with pytest.raises(bv.ExplorerError, match="too little text"):
        corpus.split_documents(documents, random.Random(0))


def test_mlm_first_trains_one_head_in_each_half():
    task = started(DOCUMENTS, steps=10, schedule="mlm-first").task
    for step, wanted in ((4, [True, False]), (5, [False, True])):
        task.network.zero_grad()
        task.loss(step).backward()
        heads = (task.network.lm_head, task.network.nsp_head)
        assert [next(head.parameters()).grad is not None for head in heads] == wanted


def test_the_toy_is_small_and_its_recording_shows_what_transformers_computes():
    assert sum(path.stat().st_size for path in TOY.iterdir()) < 2_000_000
    run = run_files.read_run(TOY)
    assert run.recipe == Recipe.preset("pretrain")
    (word, chance, _), *_, (_, follows, _) = run.frames[-1]["example"][1]["tokens"]

    masked = oracle.outputs(TOY, "I am a [MASK].", "I like playing cricket.")[1].prediction_logits[0, 4].softmax(-1)
    whole = oracle.outputs(TOY, "I am a cricketer.", "I like playing cricket.")[1].seq_relationship_logits[0]
    assert word == oracle.reference(str(TOY))[1].convert_ids_to_tokens(int(masked.argmax())) == "cricketer"
    assert float(chance) == pytest.approx(masked.max().item(), abs=0.006)
    assert float(follows) == pytest.approx(whole.softmax(-1)[0].item(), abs=0.006)


def test_the_toy_was_recorded_from_the_present_task(story_run):
    task = story_run[0].task
    assert run_files.read_run(TOY).legend == task.legend()
    assert json.loads((TOY / "examples.json").read_text())["examples"] == task.examples


@pytest.mark.parametrize(
    ("curve", "climb"),
    [
        ([0.5, 0.85, 0.55, 0.7, 0.9, 1.0], NspClimb(20, 40)),
        ([0.5, 0.5, 0.7], NspClimb(10, None)),
        ([0.5, 0.9, 0.52], NspClimb(20, None)),
    ],
)
def test_the_climb_is_not_fooled_by_a_lucky_frame(curve, climb):
    frames = [{"step": 10 * index, "metrics": {"nsp_accuracy": score}} for index, score in enumerate(curve)]
    assert next_sentence_climb(TrainingRun(Recipe.preset("pretrain"), frames=frames)) == climb


def test_only_runs_that_differ_in_one_choice_are_an_experiment():
    usual = TrainingRun(Recipe.preset("pretrain"))
    other = TrainingRun(replace(usual.recipe, masking="always-mask"))
    assert controlled_experiment([other, usual]) == ("masking", usual, other)
    assert controlled_experiment([usual, usual]) is None
    assert controlled_experiment([usual, TrainingRun(replace(other.recipe, seed=1))]) is None
    assert controlled_experiment([usual, TrainingRun(other.recipe, legend={"held_out": "other documents"})]) is None
