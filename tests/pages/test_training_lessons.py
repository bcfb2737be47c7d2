"""The training pages as lessons: where they open, their pictures, and what their words claim of the recordings."""

import json
from dataclasses import replace

import pytest
import torch
import transformers

from bertviz_core.checkpoints.home import RECORDED
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.training import run_files
from bertviz_core.training.access import RunAccess
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer
from bertviz_core.ui.course import LESSONS
from bertviz_core.ui.lesson import choose_view
from bertviz_core.ui.parts import Link, Picture
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import View
from pages.copy_task.architectures import encoder_decoder_mask, self_attention_mask
from tests.views import again, answer, click, controls, run, words

ENDINGS = {"copy-task": "At step 240", "pretrain": "After 1,200 steps", "finetune": "unseen rows right"}


def history(name):
    return json.loads((RECORDED / name / "history.json").read_text())


def curve(name, key):
    return {frame["step"]: frame["metrics"][key] for frame in history(name)["frames"]}


def player(view):
    return next(picture for picture in view.all(Picture) if picture.key == "player")


@pytest.mark.parametrize("part", ["watch", "train"])
@pytest.mark.parametrize("path", ENDINGS)
def test_the_ending_waits_until_it_is_watched_or_asked_for(path, part):
    view = run(path, **{"part": part} if part == "train" else {})
    assert player(view).data["at_start"]
    assert "At its start" in view.reading
    assert ENDINGS[path] not in words(view)
    assert ROUTES[path].page.prose["What just happened"] not in words(view)
    assert part == "train" or not controls(view)

    player(view).on["ended"](True)
    for ended in (again(view), click(run(path, part=part), "Skip to the end")):
        assert ended.settings.values == {"part": part, "ending": "true"}
        assert not player(ended).data["at_start"]
        assert ENDINGS[path] in ended.reading


@pytest.mark.parametrize("path", ENDINGS)
def test_a_link_with_a_setting_opens_the_trainer_and_its_results(path):
    view = run(path, seed=3)
    assert controls(view)["Seed"].value == 3
    assert ENDINGS[path] in view.reading


def test_the_trainer_stays_when_its_last_setting_is_dropped():
    view = run("finetune", weights="melted")
    for shown in (view, again(view)):
        assert "Rows" in controls(shown)
        assert ENDINGS["finetune"] in shown.reading


def test_a_control_among_the_results_stays_in_its_part():
    assert "Task" not in controls(click(run("copy-task", ending="true"), "Only 7"))


def test_the_links_are_those_that_transformers_uses():
    ids, small = torch.arange(3, 9)[None], {"vocab_size": 9, "attn_implementation": "eager"}
    stack = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, **small}
    bert = transformers.BertModel(transformers.BertConfig(intermediate_size=4, **stack)).eval()
    gpt = transformers.GPT2Model(transformers.GPT2Config(bos_token_id=0, eos_token_id=0, **stack)).eval()
    for model, causal in ((bert, False), (gpt, True)):
        assert self_attention_mask(6, causal).equal(model(ids, output_attentions=True).attentions[0][0, 0] > 0)
    assert encoder_decoder_mask(2, 3).tolist() == [
        [column < 2 or column <= row for column in range(5)] for row in range(5)
    ]
    assert "Of 36 possible links, BERT allows 36, GPT 21 and the 2017 Transformer 24. The 9 in" in (
        run("copy-task", part="designs").reading
    )


@pytest.mark.parametrize("weights", ["all", "frozen", "random"])
def test_what_is_kept_is_what_the_trainer_keeps(weights):
    theirs = transformers.BertForPreTraining.from_pretrained(RECORDED / "toy")
    view = run("finetune", part="kept", base="toy", weights=weights)
    parts = view.tables["What fine-tuning keeps, and what is new"]
    assert view.tables["The pre-trained model"]["weights"].sum() == theirs.num_parameters()
    assert parts["weights"].sum() == transformers.BertForSequenceClassification(theirs.config).num_parameters()
    assert parts["weights"][parts["copied"]].sum() == theirs.bert.num_parameters() * (weights != "random")
    task = make_trainer(
        TrainingRun(Recipe.preset("finetune", base="toy", weights=weights)), TrainingData(), torch.device("cpu")
    ).task
    assert parts["weights"][parts["learns"]].sum() == task.legend()["parameters"]
    assert "64 × 2 + 2 = 130" in view.reading


def test_an_example_asks_for_what_its_batch_hid():
    row = history("toy")["frames"][0]["batch"][1]
    view = click(run("pretrain", part="example"), "Another example")
    hidden = [note.split(": ")[1] for _, note, fate in row["tokens"] if fate]
    assert [word for word in next(iter(view.tables.values()))["answer"] if word] == [row["title"], *hidden]


def test_the_two_toys_are_a_fair_test():
    mixed, always = (run_files.read_run(RECORDED / name) for name in ("toy", "always-mask"))
    assert always.recipe == replace(mixed.recipe, masking="always-mask")
    assert (always.legend, always.frames[0]["metrics"]) == (mixed.legend, mixed.frames[0]["metrics"])
    view = run("pretrain", part="split")
    mended = (f"{one.frames[-1]['metrics']['mends_word']:.0%}" for one in (mixed, always))
    assert "They correct {} and {} of".format(*mended) in view.reading
    assert "80/10/10 gets" in click(view, "Open both recordings in the player").reading


def test_the_recordings_do_what_the_prose_says():
    single, whole = curve("copy", "next_symbol"), curve("copy", "exact_match")
    assert whole[min(step for step in single if single[step] > 0.5)] < 0.1
    assert curve("toy", "masked_accuracy")[80] > 0.5
    assert max(score for step, score in curve("toy", "nsp_accuracy").items() if step <= 200) < 0.55
    assert curve("toy", "hobby_words")[80] < 0.1
    for key in ("mends_word", "keeps_word"):
        assert curve("toy", key)[1200] > curve("always-mask", key)[1200] + 0.02
    scores, losses = curve("reviews", "accuracy"), {f["step"]: f["loss"] for f in history("reviews")["frames"]}
    best = max(scores, key=scores.get)
    assert losses[240] < losses[best] / 2
    assert abs(scores[10] - 0.5) < 0.1 < scores[240] - 0.5 < 0.45
    assert 0 < history("reviews")["report"]["moved"]["layer 2"] < 0.1


@pytest.mark.parametrize(("path", "right"), [("copy-task", "010"), ("pretrain", "001"), ("finetune", "111")])
def test_the_verdicts_follow_from_those_recordings(path, right):
    view = run(path)
    for number, check in enumerate(ROUTES[path].page.checks, 1):
        verdicts = [answer(view, number, label)[1].right for label in check.choices]
        assert verdicts == [index == int(right[number - 1]) for index in range(len(verdicts))]


def test_the_last_lesson_leads_to_every_investigating_page():
    last = list(LESSONS.values())[-1]
    view = View(Settings(frozenset(["view"]), Caller(OWNER), last.query(list(last.core)[-1])), {})
    choose_view(view, last.path)
    links = view.all(Link)
    assert {link.path for link in links} >= {path for path, route in ROUTES.items() if route.group == "Investigate"}
    for link in links:
        assert link.settings.keys() <= ROUTES[link.path].page.setting_names


@pytest.mark.parametrize("path", ENDINGS)
def test_the_recording_has_a_train_button_which_starts_its_recipe(path, monkeypatch, tiny):
    started = []
    monkeypatch.setattr(RunAccess, "start", lambda self, recipes, data: started.extend(recipes) or [])
    assert click(run(path), "Train").settings.values["part"] == "train"
    name = {"copy-task": "copy", "pretrain": "toy", "finetune": "reviews"}[path]
    assert started == [run_files.read_run(RECORDED / name).recipe]
