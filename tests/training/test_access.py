"""What a visitor to a class may do with runs, whatever the page offers."""

import json
import zipfile
from dataclasses import replace
from io import BytesIO

import pytest

import bertviz_core as bv
from bertviz_core.errors import RunError
from bertviz_core.training import access, archive, run_files
from bertviz_core.training.access import RunAccess, VisitorRunAccess
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.scheduler import JobScheduler
from tests.oracle import save_random_bert
from tests.trainers import assert_same_weights, curves, train, wait_until

SHORT, LONG = Recipe.preset("copy", steps=4), Recipe.preset("pretrain", steps=2400)
COPYING = Recipe.preset("copy", steps=2400)
SECRET = "zanzibar"
ROWS = TrainingData(
    texts=[f"{SECRET} {'good' if n % 2 else 'bad'} {n}" for n in range(21)], labels=[*"ab" * 10, SECRET[:3]]
)
DOCUMENTS = TrainingData([[f"{SECRET} {f'word{n} ' * 20}{line}." for line in range(3)] for n in range(6)])


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    jobs = JobScheduler(tmp_path_factory.mktemp("runs"), "cpu", workers=1)
    yield jobs
    jobs.close()


@pytest.fixture
def jobs(shared):
    yield shared
    for job in shared.all():
        shared.pause(job)
        wait_until(lambda job=job: not job.active)
        shared.delete(job)


def test_equal_recipes_share_the_work_and_the_rest_queue(jobs):
    ann, bo, cy = (VisitorRunAccess(jobs, name) for name in "abc")
    ((first,), (second,)) = ann.start([LONG], TrainingData()), bo.start([LONG], TrainingData())
    (third,) = cy.start([replace(LONG, seed=1)], TrainingData())
    assert (second.leader, second.status, bo.owns(first), ann.owns(second)) == (first, "running", False, False)
    assert [jobs.queue_position(job) for job in (first, second, third)] == [0, 0, 1]
    assert bo.start([LONG], TrainingData()) == [second]
    assert ann.start([LONG], TrainingData(documents=[["Other text."]]))[0].leader is None

    bo.delete(second)
    assert (first.status, first.pausing, first.target_step, bo.own_runs()) == ("running", False, 2400, [])


@pytest.mark.parametrize("leaving", ["pause", "delete"])
def test_the_first_can_stop_and_the_others_go_on_with_copies(jobs, leaving):
    people = [VisitorRunAccess(jobs, name) for name in "abc"]
    first, second, third = (person.start([COPYING], TrainingData())[0] for person in people)
    wait_until(lambda: first.run.step)
    getattr(people[0], leaving)(first)
    wait_until(lambda: not first.active)
    stopped_at = first.run.step
    wait_until(lambda: third.run.step > stopped_at)
    assert (third.leader, first.run.step, first.folder.exists()) == (second, stopped_at, leaving == "pause")

    people[2].pause(third)  # one who follows stops only their own
    wait_until(lambda: not third.active)
    wait_until(lambda: second.run.step > third.run.step)
    assert third.status == "paused"
    assert_same_weights(third.folder, train(COPYING, until=third.run.step))


def test_runs_that_wait_keep_their_place_when_their_leader_leaves(jobs):
    ann, bo, cy = (VisitorRunAccess(jobs, name) for name in "abc")
    ann.start([LONG], TrainingData())
    (first,), (second,), (third,) = (person.start([SHORT], TrainingData()) for person in (ann, bo, cy))
    (later,) = ann.start([COPYING], TrainingData())
    ann.pause(first)
    assert [jobs.queue_position(job) for job in (first, second, third, later)] == [0, 1, 1, 2]
    cy.pause(third)
    assert [job.status for job in (first, second, third)] == ["paused", "queued", "paused"]


def test_a_link_lets_others_watch_and_nothing_more(jobs):
    owner, stranger = VisitorRunAccess(jobs, "a"), VisitorRunAccess(jobs, "b")
    (job,) = owner.start([LONG], TrainingData())
    stranger.pause(job)
    assert (stranger.own_runs(), job.pausing) == ([], False)
    with pytest.raises(RunError, match="someone else's"):
        stranger.delete(job)
    owner.pause(job)
    wait_until(lambda: not job.active)
    stranger.resume(job)
    assert job.status == "paused"
    assert [found.id for found in VisitorRunAccess(JobScheduler(jobs.home), "a").own_runs()] == [
        job.id
    ]  # after a restart


def test_a_finished_run_is_copied_for_whoever_repeats_it_and_counts_once(jobs, monkeypatch):
    ann, bo, cy = (VisitorRunAccess(jobs, name) for name in "abc")
    (job,), (follower,) = ann.start([SHORT], TrainingData()), bo.start([SHORT], TrainingData())
    wait_until(lambda: follower.status == "finished")
    with monkeypatch.context() as patch:
        patch.setattr(access, "CLASS_QUOTA", access.RunQuota(9, 2, 9))
        (late,) = cy.start([SHORT], TrainingData())
    assert (late.status, cy.owns(job)) == ("finished", False)
    assert curves(run_files.read_run(late.folder)) == curves(follower.run) == curves(train(SHORT).run)
    bo.train_more(follower, 2)
    wait_until(lambda: follower.status == "finished")
    ann.delete(job)
    assert [run_files.read_run(each.folder).step for each in (follower, late)] == [6, 4]


def test_a_stored_run_with_two_owners_is_copied_to_train_on(jobs):
    ann, bo = VisitorRunAccess(jobs, "a"), VisitorRunAccess(jobs, "b")
    (job,) = ann.start([SHORT], TrainingData())
    wait_until(lambda: job.status == "finished")
    bo._claim(job)
    further = bo.train_more(job, 2)
    wait_until(lambda: further.status == "finished")
    bo.delete(job)
    assert (job.run.step, further.run.step, ann.owns(further), ann.own_runs()) == (4, 6, False, [job])


@pytest.mark.parametrize(
    ("recipe", "data"),
    [(Recipe.preset("finetune", base="toy", steps=2), ROWS), (Recipe.preset("pretrain", steps=2), DOCUMENTS)],
    ids=["rows", "documents"],
)
def test_a_watcher_gets_the_numbers_and_none_of_the_text(jobs, recipe, data):
    owner, watcher = VisitorRunAccess(jobs, "a"), VisitorRunAccess(jobs, "b")
    (job,) = owner.start([recipe], data)
    wait_until(lambda: not job.active)
    assert SECRET in json.dumps(owner.history(job))
    legend, frames = watcher.history(watcher.open(job.id))
    assert SECRET[:3] not in json.dumps([legend, frames])
    assert [frame["metrics"] for frame in frames] == [frame["metrics"] for frame in job.run.frames]
    assert (owner.can_open_model(job.model_name), watcher.can_open_model(job.model_name)) == (True, data is ROWS)
    assert not VisitorRunAccess(JobScheduler(jobs.home), "b").can_read_text(
        JobScheduler(jobs.home).get(job.id)
    )  # after a restart

    built_on = Recipe.preset("finetune", base=job.model_name, steps=1)
    for act in (watcher.download, watcher.delete, lambda job: watcher.train_more(job, 1)):
        with pytest.raises(RunError, match="someone else's"):
            act(job)
    with pytest.raises(RunError, match="someone else's"):
        watcher.start([built_on], TrainingData())
    assert (jobs.all(), zipfile.is_zipfile(BytesIO(owner.download(job)))) == ([job], True)

    run_files.write_run(
        folder := jobs.home / ("0" * 32), TrainingRun(built_on), TrainingData()
    )  # it has its base's vocabulary
    assert watcher.can_open_model(f"run:{folder.name}") == (data is ROWS)


def test_outside_a_class_a_visitor_cannot_open_the_owners_runs(jobs):
    (job,), (theirs,) = (
        RunAccess(jobs).start([LONG], TrainingData()),
        VisitorRunAccess(jobs, "a").start([LONG], TrainingData()),
    )
    visitor = VisitorRunAccess(jobs, "b", sees_hosts_runs=False)
    with pytest.raises(RunError, match="no such run"):
        visitor.open(job.id)
    assert not visitor.can_open_model(f"run:{job.id}")
    assert (visitor.open(theirs.id), visitor.open("toy").id, VisitorRunAccess(jobs, "b").open(job.id)) == (
        theirs,
        "toy",
        job,
    )


def test_an_uploaded_run_keeps_to_the_limit_on_training_text(jobs, tmp_path):
    trainer, ann = train(Recipe.preset("pretrain", steps=2), until=1), VisitorRunAccess(jobs, "a")
    run_files.write_run(tmp_path / "run", trainer.run, TrainingData([["a" * 2_000_001]]), trainer)
    with pytest.raises(RunError, match=r"2,000,001 characters.*2,000,000"):
        ann.add(archive.pack(tmp_path / "run"))
    stored = ann._claim(RunAccess(jobs).add(archive.pack(tmp_path / "run")))
    for act in (ann.resume, lambda job: ann.train_more(job, 1)):
        with pytest.raises(RunError, match="2,000,000 characters"):
            act(stored)


def test_every_limit_is_enforced(jobs, monkeypatch):
    ann = VisitorRunAccess(jobs, "a")

    def refused(cause, recipes, data=None, who=ann):
        with pytest.raises(RunError, match=cause):
            who.start(recipes, data or TrainingData())

    refused("too large", [Recipe.preset("copy", size="full")])
    refused("too large", [Recipe.preset("finetune", base="bert-base-uncased")])
    refused("2,400 steps", [replace(SHORT, steps=2401)])
    refused("2,000,000 characters", [LONG], TrainingData(documents=[["a" * 2_000_001]]))
    ann.start([replace(LONG, seed=seed) for seed in range(3)], TrainingData())
    refused("Each visitor may train 3", [SHORT])
    for name, who, prefix in (
        ("VISITOR_QUOTA", ann, "Each visitor"),
        ("CLASS_QUOTA", VisitorRunAccess(jobs, "b"), "The class"),
    ):
        for share, cause in (((3, 9, 9), "train 3"), ((9, 3, 9), "keep 3 runs"), ((9, 9, 0), "keep 0 MB")):
            with monkeypatch.context() as patch:
                patch.setattr(access, name, access.RunQuota(*share))
                refused(f"{prefix} may {cause}", [SHORT], who=who)
    assert len(jobs.all()) == 3


def test_an_upload_cannot_ask_for_gigabytes_or_train_past_the_limits(jobs, tmp_path):
    train(Recipe.preset("copy", steps=5000), tmp_path / "long", until=1)
    ann = VisitorRunAccess(jobs, "a")
    with pytest.raises(RunError, match="2,400 steps"):
        ann.resume(ann.add(archive.pack(tmp_path / "long")))

    train(Recipe.preset("pretrain", steps=1), tmp_path / "run")
    (tmp_path / "run" / "tokenizer.json").unlink()
    save_random_bert(tmp_path / "greedy", num_attention_heads=24, max_position_embeddings=20_000)
    with zipfile.ZipFile(file := BytesIO(), "w") as zipped:
        for name in ("run.json", "history.json", "data.json", "training_state.safetensors"):
            zipped.write(tmp_path / "run" / name, name)
        for name in ("config.json", "model.safetensors"):
            zipped.write(tmp_path / "greedy" / name, name)
        zipped.writestr("tokenizer.json", bv.load(tmp_path / "greedy").tokenizer.pipeline.to_str())
    for who in (ann, RunAccess(jobs)):
        with pytest.raises(RunError, match="could need gigabytes"):
            who.add(file.getvalue())
