"""The three training pages as views: their buttons, the user's own data, and the list of runs."""

import json
import secrets

import pytest

from bertviz_core.checkpoints.home import RECORDED
from bertviz_core.errors import RunError
from bertviz_core.server import runs
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.training import run_files
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.scheduler import JobScheduler
from bertviz_core.ui.parts import Download, Link, Picture
from bertviz_core.ui.training import launch
from tests.trainers import wait_until
from tests.views import again, buttons, click, controls, enter, errors, run, samples, words

SECRET = "zanzibar"
ROWS = "\n".join(f"{SECRET} film number {n}\t{'ab'[n % 2]}" for n in range(20))
DOCUMENTS = "\n\n".join(f"Owls hunt mice near barn {n} at night. They sleep in oak {n} by day." for n in range(20))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    jobs = JobScheduler(tmp_path_factory.mktemp("home") / "runs", "cpu", workers=1)
    yield jobs
    jobs.close()


@pytest.fixture(autouse=True)
def jobs(shared, monkeypatch):
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(shared.home.parent))
    for module in (runs, launch):
        monkeypatch.setattr(module, "jobs", lambda: shared)
    yield shared
    for job in shared.all():
        shared.delete(job)


def visitor():
    return Caller(secrets.token_hex(16))


def trained(view, label="Train"):
    view = click(view, label)
    shown = [runs.jobs().get(run_id) for run_id in view.settings.values["run"].split(",")]
    wait_until(lambda: not any(job.active for job in shown))
    return again(view), shown[0]


def player(view):
    return next(picture for picture in view.all(Picture) if picture.key == "player")


@pytest.mark.parametrize("path", ["copy-task", "pretrain", "finetune"])
def test_every_view_opens_without_a_complaint(path):
    for query in samples(path):
        view = run(path, **query)
        assert not errors(view) + view.settings.notices


@pytest.mark.parametrize(("path", "name"), [("copy-task", "copy"), ("pretrain", "toy"), ("finetune", "reviews")])
def test_the_exported_history_is_the_recordings(path, name):
    frames, view = json.loads((RECORDED / name / "history.json").read_text())["frames"], run(path)
    table = view.tables["Training history"]
    assert table[["step", "loss"]].to_numpy().tolist() == [[frame["step"], frame["loss"]] for frame in frames]
    assert table[list(frames[0]["metrics"])].to_dict("records") == [frame["metrics"] for frame in frames]
    assert player(view) in view.figures
    assert "a recording" in view.about["model"]


def test_train_takes_what_was_typed_with_the_click():
    view = run("finetune", base="toy", steps=2)
    controls(view)["Steps"].on_change(3)  # no view is made between the typing and the click
    view, job = trained(view)
    assert job.run.step == 3
    assert "at step 3" in words(view)
    assert view.memory["scroll to"] == "player"


def test_only_a_trained_classifier_is_offered_a_test_on_a_file():
    def offers(view):
        return [link.settings for link in view.all(Link) if link.path == "data" and link.settings]

    assert not offers(run("finetune", part="train"))
    view, job = trained(run("finetune", base="toy", steps=2))
    assert offers(view) == [{"tuned": job.model_name}]
    tested = run("data", **offers(view)[0])
    assert not errors(tested)
    assert "no sentence classifier" not in tested.notices
    assert not offers(trained(run("pretrain", steps=1))[0])


def test_own_rows_return_with_their_link_for_their_owner_alone():
    owner = visitor()
    view = click(run("finetune", owner, data="own", base="toy", steps=2), "Train")
    assert "no rows to train on yet" in view.notices
    view, job = trained(enter(view, "Or paste them", ROWS))
    assert SECRET not in str(view.settings.values)
    assert SECRET in job.name

    reloaded = run("finetune", owner, **view.settings.values)
    assert controls(reloaded)["Or paste them"].value == ROWS
    assert "Read 20 rows with 2 labels" in reloaded.reading
    watcher = run("finetune", visitor(), **view.settings.values)
    assert "of 4 unseen rows right" in watcher.reading
    assert SECRET not in f"{words(watcher)} {player(watcher).data} {watcher.about} {watcher.tables}"
    assert not watcher.all(Download)
    assert "The run's name" not in controls(watcher)


def test_new_rows_end_the_chosen_columns():
    view = enter(run("finetune", data="own"), "Or paste them", ROWS)
    view = enter(view, "The first row", "yes")
    assert "Read 19 rows" in view.reading
    assert "Read 21 rows" in enter(view, "Or paste them", f"{ROWS}\none more film\ta").reading


def test_runs_side_by_side_go_by_what_tells_them_apart():
    view, _ = trained(run("finetune", base="toy", steps=2), "Compare all three")
    assert [one["title"] for one in player(view).data["runs"]] == [
        f"toy, {way} weights" for way in ("all", "frozen", "random")
    ]
    assert view.tables["Mistakes of run 3"].columns[0] == "answer"
    assert click(view, "Try a sentence").reading.count("with probability") == 3


def test_a_run_that_blew_up_is_not_resumed():
    view, job = trained(run("copy-task", lr=10.0, steps=200))
    assert "Training blew up" in errors(view)[0]
    for order in ("resume", "step"):
        player(view).on["order"](order)
        assert job.status == "stopped"


def test_names_say_the_data_and_can_be_changed(jobs):
    _, stories = trained(run("pretrain", steps=1))
    view = enter(run("pretrain", steps=1, view="documents"), "Or paste text", DOCUMENTS)
    view, own = trained(view, "Train on these documents")
    assert (stories.title, own.title) == ("Pre-train on the stories", "Pre-train on “Owls hunt mice near barn 0…”")
    assert [job.name for job in JobScheduler(jobs.home).all()] == [stories.name, own.name]

    files = {path.name: path.read_bytes() for path in own.folder.iterdir()}
    view = enter(view, "The run's name", "  Owls, <b>first</b> try ")
    assert view.tables["Your runs"]["Run"][0].startswith("Owls, <b>first</b> try (")
    assert controls(run("finetune", part="train"))["Start from"].options["choices"][own.model_name] == own.name
    assert JobScheduler(jobs.home).get(own.id).title == "Owls, <b>first</b> try"
    assert {path.name: path.read_bytes() for path in own.folder.iterdir()} == files
    with pytest.raises(RunError, match="60 characters"):
        enter(view, "The run's name", "x" * 61)
    with pytest.raises(RunError, match="someone else's"):
        runs.access(visitor()).rename(own, "Mine")

    view = enter(view, "Compare it with…", stories.id)
    assert [one["title"] for one in player(view).data["runs"]] == [own.title, stories.title]
    view = click(enter(view, "Open a run in the player…", own.id), "Delete it for good")
    assert (jobs.all(), "run" in view.settings, list(jobs.home.glob(".names/*"))) == ([stories], False, [])


@pytest.mark.parametrize("caller", [Caller(OWNER), visitor()], ids=["owner", "visitor"])
def test_a_damaged_run_is_listed_and_can_be_deleted(jobs, caller):
    folder = jobs.home / f"{1_700_000_000_000_000:014x}{secrets.token_hex(9)}"
    run_files.write_run(folder, TrainingRun(Recipe.preset("copy")), TrainingData())
    (folder / "run.json").write_text((folder / "run.json").read_text()[:40])
    (marks := jobs.home / ".owners" / caller.name).mkdir(parents=True)
    (marks / folder.name).touch()

    stranger = visitor()
    assert "Delete the damaged run" not in buttons(run("copy-task", stranger, part="train"))
    with pytest.raises(RunError, match="no such run"):
        runs.access(stranger).delete_damaged(folder.name)
    view = run("copy-task", caller, run=folder.name)
    (notice,) = view.settings.notices
    assert "cannot be opened" in notice
    assert "is damaged" in view.notices
    assert "damaged" not in click(view, "Delete the damaged run").notices
    assert not folder.exists()
