"""Each refusal of training and of a handout names a way out. These tests take it."""

import re
import subprocess
import sys

import pytest

from bertviz_core.cli import main
from bertviz_core.decks.deck import Deck, write_deck
from bertviz_core.errors import DeckError, RunError
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.training import access, archive
from bertviz_core.training.access import RunAccess, VisitorRunAccess
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData
from tests.handouts import handout, step
from tests.stored_runs import jobs, stored
from tests.tiny_families import save_tiny
from tests.views import click, enter, errors, run

pytestmark = pytest.mark.usefixtures(jobs.__name__)

TWO = [Recipe.preset("copy", seed=seed) for seed in (11, 12)]


@pytest.fixture
def queue_only(jobs, monkeypatch):
    """Runs wait for ever, and no worker starts."""
    monkeypatch.setattr(jobs, "max_workers", 0)


def refusal(do, *arguments, kind=RunError):
    with pytest.raises(kind) as caught:
        do(*arguments)
    return str(caught.value)


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        ("copy --lr 10 --steps 40", "try a lower rate", "copy --lr 0.01 --steps 40"),
        ("copy --lr -1", "such as 0.001", "copy --lr 0.001 --steps 1"),
        ("copy --out taken/notes.txt", "Name a new folder", "copy --steps 1 --out new"),
        ("copy --out taken", "a new or an empty folder", "copy --steps 1 --out empty"),
        ("copy --out taken/notes.txt/run", "Name another folder", "copy --steps 1 --out deep/er/run"),
        ("finetune --model decoder", "Choose an encoder", "finetune --model toy --steps 1"),
    ],
)
def test_the_commands_advice(wrong, advice, right, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("taken", "empty"):
        (tmp_path / name).mkdir()
    (tmp_path / "taken" / "notes.txt").touch()
    if "decoder" in wrong:
        save_tiny(tmp_path / "decoder", "GPT2LMHeadModel")
    assert main(["train", *wrong.split()]) == 1
    assert advice in capsys.readouterr().err
    assert main(["train", *right.split()]) == 0


@pytest.mark.usefixtures("queue_only")
@pytest.mark.parametrize("limit", ["the owner's", "VISITOR_QUOTA", "CLASS_QUOTA"])
def test_deleting_as_many_runs_as_it_says_makes_room(limit, jobs, monkeypatch):
    who = RunAccess(jobs) if limit == "the owner's" else VisitorRunAccess(jobs, "ann")
    monkeypatch.setattr(access, "VISITOR_QUOTA", access.RunQuota(9, 9, 99))
    monkeypatch.setattr(access, *(("MAX_RUNS", 3) if limit == "the owner's" else (limit, access.RunQuota(9, 3, 99))))
    who.start([Recipe.preset("copy", seed=seed) for seed in range(3)], TrainingData())
    for job in who.own_runs()[: int(re.search(r"Delete (\d) ", refusal(who.start, TWO, TrainingData()))[1])]:
        who.delete(job)
    who.start(TWO, TrainingData())
    assert len(who.own_runs()) == 3


@pytest.mark.usefixtures("queue_only")
def test_a_visitor_who_pauses_or_asks_for_less_may_train(jobs):
    ann = VisitorRunAccess(jobs, "ann")
    for recipe, data, advice, less in (
        (Recipe.preset("copy", size="full"), TrainingData(), "a smaller size", Recipe.preset("copy", size="medium")),
        (Recipe.preset("finetune", base="bert-base-uncased"), TrainingData(), "BERT-tiny", Recipe.preset("finetune")),
        (Recipe.preset("copy", steps=2401), TrainingData(), "Choose fewer", Recipe.preset("copy", steps=2400)),
    ):
        assert advice in refusal(ann.start, [recipe], data)
        ann.start([less], TrainingData())
    for job in ann.own_runs()[
        : int(re.search(r"Wait for (\d) to finish, or pause", refusal(ann.start, TWO, TrainingData()))[1])
    ]:
        ann.pause(job)
    ann.start(TWO, TrainingData())
    assert len(jobs.busy_folders()) == 3


@pytest.mark.usefixtures("queue_only")
@pytest.mark.parametrize(
    ("path", "link", "box", "little", "advice", "enough"),
    [
        ("finetune", {"data": "own", "base": "toy"}, "Or paste them", 19, "Add more rows", 20),
        ("pretrain", {"view": "documents"}, "Or paste text", 3, "200 words and 4 such documents", 4),
    ],
)
def test_more_data_is_trained_on(jobs, path, link, box, little, advice, enough):
    def text(count):
        if path == "finetune":
            return "\n".join(f"film number {n}\t{'ab'[n % 2]}" for n in range(count))
        return "\n\n".join(f"Barn {n}{' owl' * 23}. Oak {n}{' mouse' * 23}." for n in range(count))

    label = "Train" if path == "finetune" else "Train on these documents"
    view = click(run(path, **link), label)
    assert "press Train again" in view.notices
    view = enter(view, box, text(little))
    assert advice in errors(view)[0]
    click(enter(view, box, text(enough)), label)
    assert len(jobs.busy_folders()) == 1


def test_a_zip_is_loaded_as_its_refusals_say(jobs):
    zipped = archive.pack(jobs.home / stored(jobs.home, "copy"))
    view = run("finetune", part="train")
    assert "“Download this run”" in refusal(enter, view, "A zip that Download made", [("a.zip", zipped[:99])])
    assert "on that task's page" in refusal(enter, view, "A zip that Download made", [("a.zip", zipped)])
    assert len(run("copy-task", part="train").tables["Your runs"]) == 2


def test_a_step_whose_run_is_gone_is_replaced_by_the_loaded_one(jobs):
    lost = step("copy-task", run=(run_id := stored(jobs.home, "copy")))
    zipped = archive.pack(jobs.home / run_id)
    jobs.delete(jobs.get(run_id))
    assert re.search("Remove the step. Load the run .* add that view", refusal(handout, lost, kind=DeckError))
    view = enter(run("copy-task", part="train"), "A zip that Download made", [("a.zip", zipped)])
    assert "Steps: 2 " in handout(step("copy-task", **view.settings.values))


def test_a_folder_is_handed_out_once_it_is_open(folder, monkeypatch):
    monkeypatch.chdir(folder.parents[1])
    name = f"{folder.parent.name}/{folder.name}"  # which could be a hub id
    assert "open it in the app" in refusal(handout, step("", model=name), kind=DeckError)
    MODEL_STORE.open(name).done.wait()
    assert 'id="step-1"' in handout(step("", model=name))


@pytest.mark.slow
def test_the_export_commands_advice(folder, fake_hub, tmp_path):
    def command(*words):
        environment = fake_hub.environment(tmp_path / "cache") | {"PYTHONIOENCODING": "utf-8"}
        program = [sys.executable, "-m", "bertviz_core", *map(str, words)]
        return subprocess.run(
            program, env=environment, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False
        )

    steps = step("", model="test/small"), step("", model=folder)
    (tmp_path / "deck.json").write_bytes(write_deck(Deck("Two", steps)))
    export = ["export", "deck.json", "--out", "deck.html"]
    advised = re.search("“bert-explorer (download .*?)”", command(*export).stderr)[1]
    assert command(*advised.split()).returncode == 0
    assert "name it with --model" in command(*export).stderr
    assert command(*export, "--model", folder).returncode == 0
