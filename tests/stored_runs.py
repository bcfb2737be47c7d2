"""Runs in the server's folder, trained in this process so that no worker has to start."""

import secrets

import pytest

from bertviz_core.server import runs
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.scheduler import JobScheduler
from bertviz_core.ui.training import launch
from tests.trainers import train


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    """The server's, in a new home."""
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(tmp_path / "home"))
    own = JobScheduler(tmp_path / "home" / "runs", "cpu", workers=1)
    for module in (runs, launch):
        monkeypatch.setattr(module, "jobs", lambda: own)
    yield own
    own.close()


def stored(home, task="finetune", visitor="", **choices):
    """The id of a new run of two steps in the folder of runs `home`."""
    choices = {"steps": 2} | ({"base": "toy"} if task == "finetune" else {}) | choices
    train(Recipe.preset(task, **choices), home / (run_id := f"{1_700_000_000_000_000:014x}{secrets.token_hex(9)}"))
    if visitor:
        (marks := home / ".owners" / visitor).mkdir(parents=True, exist_ok=True)
        (marks / run_id).touch()
    return run_id
