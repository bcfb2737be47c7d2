"""A home folder in format 1 opens whole: its runs, its deck, and the answers of both its classes."""

import csv
import io
import json
import tarfile
from datetime import datetime

import pytest
import torch
from safetensors.torch import load_file

import bertviz_core as bv
from bertviz_core.decks import deck_store, lecture
from bertviz_core.decks.answers import answer_store
from bertviz_core.decks.classes import answers_csv
from bertviz_core.decks.deck import write_deck
from bertviz_core.training import run_files
from bertviz_core.training.migration import migrate_tensor_names
from bertviz_core.training.scheduler import JobScheduler
from bertviz_core.training.start import make_trainer
from bertviz_core.ui import export_menu
from tests import views
from tests.trainers import CPU


@pytest.fixture
def released(shared_data, home, monkeypatch):
    with tarfile.open(shared_data.parent / "released" / "home-ea67491.tar.gz") as packed:
        packed.extractall(home.parent, filter="data")
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(home))
    return home


def rows(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))


def test_the_deck_and_both_classes_answers_are_whole(released):
    (path,) = (released / "decks").iterdir()
    stored, deck_id = path.read_bytes(), path.stem
    assert json.loads(write_deck(deck_store.load(deck_id), with_removed=True)) == json.loads(stored)

    view = views.run("deck")
    before, now = (
        rows((released.parent / "answers.csv").read_bytes()),
        rows(export_menu.downloads(view)["Answers as CSV"].write()),
    )
    assert now[0] == [*before[0], "class"]
    for old, new in zip(before[1:], now[1:], strict=True):
        assert datetime.fromisoformat(old[0]) == datetime.fromisoformat(new[0])
        assert old[1:3] + old[4:] == new[1:3] + new[4:6]
    assert [(row[6][:7], row[3]) for row in now[1:]] == [
        *[("Class 1", "1")] * 2,
        *[("Class 2", "1")] * 2,
        ("Class 2", "2"),
        *[("Class 2", "1")] * 3,
    ]
    assert "11 answers in 1 round. It has ended." in views.words(view)
    assert "24 answers in 3 rounds." in views.words(view)

    thirst, bees = (lecture.step_state(deck_id, step.id) for step in deck_store.load(deck_id).steps[:2])
    assert thirst.visible_tallies() == {1: ({"crow": 5, "jug": 3}, 0), 2: ({"crow": 8}, 0)}
    assert bees.visible_tallies() == {1: ({"wax": 1}, 7)}
    answer_store().start_new_class(deck_id)
    assert (rows(answers_csv(deck_id)), path.read_bytes()) == (now, stored)


def test_both_runs_are_whole(released, request):
    request.addfinalizer((jobs := JobScheduler(released / "runs", "cpu", workers=1)).close)
    folders = sorted((released / "runs").glob("0*"))
    assert len(folders) == 2
    for folder in folders:
        run, history = jobs.get(folder.name).run, json.loads((folder / "history.json").read_bytes())
        assert {"legend": run.legend, "frames": run.frames, "report": run.report} == history
        trainer = make_trainer(run_files.read_run(folder), run_files.read_data(folder), CPU, folder)
        state = migrate_tensor_names(load_file(folder / run_files.TRAINING_STATE))
        torch.testing.assert_close(trainer.optimizer_state() | trainer.task.state, state, rtol=0, atol=0)
        with torch.no_grad():  # today's code, on those weights, finds the scores that were stored
            assert trainer.task.evaluate(run.step, None)["metrics"] == pytest.approx(
                run.frames[-1]["metrics"], abs=0.002
            )
    given_name = (released / "runs" / ".names" / folders[0].name).read_text("utf-8")
    assert jobs.get(folders[0].name).name.startswith(given_name)
    assert bv.load(f"run:{folders[1].name}", "cpu").trace("i like chess").tokens[1:-1] == ["i", "like", "chess"]
