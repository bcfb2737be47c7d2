"""Background jobs, with a real worker process. The tests share it, since starting one takes seconds."""

import pytest

from bertviz_core.errors import RunError
from bertviz_core.training import archive, run_files, scheduler
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.scheduler import JobScheduler
from tests.trainers import assert_same_weights, curves, train, wait_until

SHORT = Recipe.preset("copy", steps=4)
ENDLESS = Recipe.preset("copy", steps=4000)  # with a frame every 66 steps


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    jobs = JobScheduler(tmp_path_factory.mktemp("runs"), "cpu", workers=1, is_present=lambda session: session == "here")
    yield jobs
    processes = [worker.process for worker in jobs.workers]
    jobs.close()
    assert None not in [process.poll() for process in processes]


@pytest.fixture
def jobs(shared, monkeypatch):
    monkeypatch.setattr(scheduler, "ABANDONED_AFTER", 1e9)
    yield shared
    for job in shared.all():
        shared.pause(job)
    wait_until(lambda: not any(job.active for job in shared.all()))


def settled(job):
    wait_until(lambda: not job.active)
    return job.status


def test_pausing_stepping_loading_and_training_more_equal_an_unbroken_run(jobs):
    recipe = Recipe.preset("reverse", steps=40)
    job = jobs.start(recipe)
    wait_until(lambda: job.run.step)
    jobs.pause(job)
    assert settled(job) == "paused"
    jobs.resume(job, until := job.run.step + 1)
    assert (settled(job), job.run.step) == ("paused", until)

    loaded = jobs.add(archive.pack(job.folder))
    jobs.resume(loaded)
    assert settled(loaded) == "finished"
    jobs.train_more(loaded, 5)
    assert (settled(loaded), loaded.run.step, job.run.step) == ("finished", 45, until)

    unbroken = train(recipe.extended(5))
    assert curves(loaded.run) == curves(unbroken.run)
    assert_same_weights(loaded.folder, unbroken)
    assert JobScheduler(jobs.home).get(loaded.id).run == loaded.run  # as the next server will find it


def test_runs_queue_in_order_and_a_paused_one_frees_its_worker(jobs, monkeypatch):
    first, second, third = (jobs.start(recipe) for recipe in (ENDLESS, SHORT, ENDLESS))
    wait_until(lambda: first.run.frames)
    assert [(job.status, jobs.queue_position(job)) for job in (first, second, third)] == [
        ("running", 0),
        ("queued", 1),
        ("queued", 2),
    ]
    (worker,) = jobs.workers
    monkeypatch.setattr(scheduler, "MAX_QUEUED", 2)
    with pytest.raises(RunError, match="2 runs are waiting"):
        jobs.start(SHORT)
    jobs.pause(first)
    assert (settled(second), first.status) == ("finished", "paused")
    wait_until(lambda: third.run.frames)
    assert jobs.workers == [worker]


def test_a_step_stops_a_run_that_is_going(jobs):
    job = jobs.start(ENDLESS)
    wait_until(lambda: job.run.frames)
    jobs.resume(job, until := job.run.step + 20)
    assert settled(job) == "paused"
    assert until <= job.run.step < ENDLESS.steps


def test_a_run_stops_once_nobody_is_there(jobs, monkeypatch):
    going, waiting = jobs.start(ENDLESS), jobs.start(ENDLESS)
    going.watchers.add("here")  # on another page, so not asking for frames
    waiting.watchers.add("gone")
    wait_until(lambda: going.run.frames)
    monkeypatch.setattr(scheduler, "ABANDONED_AFTER", 0.05)
    seen = len(going.run.frames)
    wait_until(lambda: len(going.run.frames) >= seen + 2)
    assert going.status == "running"
    going.watchers.clear()
    assert (settled(going), settled(waiting), waiting.run.frames) == ("paused", "paused", [])
    assert run_files.read_run(going.folder).step == going.run.step > 0


def test_the_highest_learning_rate_stops_with_a_reason_and_keeps_the_last_good_state(jobs):
    job = jobs.start(Recipe.preset("copy", lr=10.0))
    assert settled(job) == "stopped"
    assert "learning rate of 10" in job.run.problem
    assert_same_weights(job.folder, train(job.run.recipe, until=job.run.step))


def test_a_killed_worker_loses_only_unsaved_steps_and_the_queue_goes_on(jobs):
    job, behind = jobs.start(ENDLESS), jobs.start(SHORT)
    wait_until(lambda: job.run.step)
    job.worker.process.kill()
    assert settled(job) == "stopped"
    assert f"died, perhaps for lack of memory. The run is kept as it was at step {job.run.step}" in job.run.problem
    assert settled(behind) == "finished"
    jobs.resume(job, until := job.run.step + 3)
    assert settled(job) == "paused"
    assert_same_weights(job.folder, train(ENDLESS, until=until))


def test_deleting_a_running_job_leaves_no_files(jobs):
    job = jobs.start(ENDLESS)
    wait_until(lambda: job.run.frames)
    jobs.delete(job)
    wait_until(lambda: not jobs.workers)
    assert not list(jobs.home.glob(f"*{job.id}*"))
    for refused in (lambda: jobs.get(job.id), lambda: jobs.resume(job), lambda: jobs.delete(jobs.get("copy"))):
        with pytest.raises(RunError, match="deleted"):
            refused()


def test_a_save_that_was_cut_off_between_its_renames_is_undone_at_the_next_start(tmp_path):
    train(SHORT, folder := tmp_path / ("0" * 32))
    folder.rename(tmp_path / f".{folder.name}.previous")
    (tmp_path / f".{folder.name}.scratch").mkdir()
    (tmp_path / ("1" * 32)).mkdir()  # a damaged neighbour is passed over
    assert [job.status for job in JobScheduler(tmp_path).all()] == ["finished"]
    assert not list(tmp_path.glob(".*"))
