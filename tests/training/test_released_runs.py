"""Runs that were saved in format 1 open whole and train on, and a save outlasts a virus scanner."""

import json
import tarfile
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import bertviz_core as bv
from bertviz_core.errors import RunError
from bertviz_core.training import archive, run_files
from bertviz_core.training.migration import migrate_tensor_names
from bertviz_core.training.recipe import SEQUENCE_TASKS, Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.scheduler import JobScheduler
from bertviz_core.training.start import make_trainer
from tests.trainers import CPU, wait_until


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    jobs = JobScheduler(tmp_path_factory.mktemp("runs"), "cpu", workers=1)
    yield jobs
    jobs.close()


@pytest.mark.parametrize(
    ("archive_name", "path"),
    [
        *((task, task) for task in ("reverse", "pretrain", "finetune")),
        *(("home-ea67491", f"home/runs/{run_id:0>32}") for run_id in ("a1", "a2")),
    ],
)
def test_a_released_run_opens_whole_and_trains_on(shared_data, jobs, tmp_path, archive_name, path):
    with tarfile.open(shared_data.parent / "released" / f"{archive_name}.tar.gz") as packed:
        packed.extractall(tmp_path, filter="data")
    folder = tmp_path / path
    about, history, text = (json.loads((folder / f"{name}.json").read_bytes()) for name in ("run", "history", "data"))

    job = jobs.add(archive.pack(folder))
    run, data = job.run, run_files.read_data(job.folder)
    assert {path.name for path in job.folder.iterdir()} == {path.name for path in folder.iterdir()}
    assert {"legend": run.legend, "frames": run.frames, "report": run.report} == history
    assert vars(run.recipe) | {"restarts": list(run.recipe.restarts)} == vars(run.recipe) | about["recipe"]
    assert (run.step, data.as_json()) == (about["step"], text)

    trainer = make_trainer(run_files.read_run(folder), data, CPU, folder)
    state = migrate_tensor_names(stored := load_file(folder / run_files.TRAINING_STATE))
    assert len(state) == len(stored)
    torch.testing.assert_close(trainer.optimizer_state() | trainer.task.state, state, rtol=0, atol=0)
    before = migrate_tensor_names(load_file(folder / run_files.WEIGHTS))
    if run.recipe.task in SEQUENCE_TASKS:
        torch.testing.assert_close(trainer.task.network.state_dict(), before, rtol=0, atol=0)
    else:
        assert bv.load(folder, "cpu").trace("i like chess") is not None
    with torch.no_grad():  # today's code, on those weights and that data, finds the scores that were stored
        assert trainer.task.evaluate(run.step, None)["metrics"] == pytest.approx(run.frames[-1]["metrics"], abs=0.002)

    jobs.train_more(job, 2) if run.finished else jobs.resume(job, run.step + 2)
    wait_until(lambda: not job.active)
    further, after = run_files.read_run(job.folder), load_file(job.folder / run_files.WEIGHTS)
    assert (job.run.problem, further.step) == ("", about["step"] + 2)
    assert further.frames[: len(history["frames"])] == history["frames"]
    assert json.loads((job.folder / "run.json").read_bytes())["format"] == 2
    assert after.keys() == before.keys()
    assert any(not after[name].equal(before[name]) for name in before)


@pytest.mark.parametrize(("refusals", "steps"), [(3, 2), (100, 1)])
def test_a_rename_that_windows_refuses_is_tried_again(tmp_path, monkeypatch, refusals, steps):
    run_files.write_run(tmp_path / "run", TrainingRun(Recipe.preset("copy", steps=1)), TrainingData())
    rename, left = Path.rename, iter(range(refusals))

    def while_scanned(source, target):
        if source.parent != tmp_path and next(left, None) is not None:  # the scanner reads the new files
            raise PermissionError(13, "Access is denied")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", while_scanned)
    monkeypatch.setattr(run_files.time, "sleep", lambda seconds: None)
    if refusals > len(run_files.RETRY_PAUSES):
        with pytest.raises(RunError, match="Access is denied"):
            run_files.write_run(tmp_path / "run", TrainingRun(Recipe.preset("copy", steps=2)), TrainingData())
    else:
        run_files.write_run(tmp_path / "run", TrainingRun(Recipe.preset("copy", steps=2)), TrainingData())
    assert run_files.read_run(tmp_path / "run").recipe.steps == steps
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
