"""What a visitor to a class may do with runs, whatever the page offers."""

import zipfile
from dataclasses import replace
from io import BytesIO

import pytest

import bertviz_core as bv
from bertviz_core.errors import RunError
from bertviz_core.training import access, archive
from bertviz_core.training.access import Access, ClassAccess
from bertviz_core.training.jobs import Jobs
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import Data
from tests.oracle import save_random_bert
from tests.training import train, wait_until

SHORT, LONG = Recipe.preset("copy", steps=4), Recipe.preset("pretrain", steps=2400)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    jobs = Jobs(tmp_path_factory.mktemp("runs"), "cpu", workers=1)
    yield jobs
    jobs.close()


@pytest.fixture
def jobs(shared):
    yield shared
    for job in shared.all():
        shared.pause(job)
        wait_until(lambda job=job: not job.active)
        shared.delete(job)


def test_equal_recipes_share_a_job_and_the_rest_queue(jobs):
    ann, bo, cy = (ClassAccess(jobs, name) for name in "abc")
    ((first,), (second,)) = ann.start([LONG], Data()), bo.start([LONG], Data())
    (third,) = cy.start([replace(LONG, seed=1)], Data())
    assert first is second
    assert (jobs.place(first), jobs.place(third)) == (0, 1)
    assert ann.start([LONG], Data(documents=[["Other text."]]))[0] is not first

    bo.pause(first)
    bo.resume(first, until=1)
    bo.delete(first)
    assert (first.status, first.pausing, first.until) == ("running", False, 2400)
    assert (bo.own(), first in ann.own(), ann.steers(first)) == ([], True, True)


def test_a_link_lets_others_watch_and_nothing_more(jobs):
    owner, stranger = ClassAccess(jobs, "a"), ClassAccess(jobs, "b")
    (job,) = owner.start([LONG], Data())
    stranger.pause(job)
    assert (stranger.own(), job.pausing) == ([], False)
    with pytest.raises(RunError, match="someone else's"):
        stranger.delete(job)
    owner.pause(job)
    wait_until(lambda: not job.active)
    stranger.resume(job)
    assert job.status == "paused"
    assert [found.id for found in ClassAccess(Jobs(jobs.home), "a").own()] == [job.id]  # after a restart


def test_training_a_shared_run_further_copies_it(jobs):
    ann, bo = ClassAccess(jobs, "a"), ClassAccess(jobs, "b")
    (job,), _ = ann.start([SHORT], Data()), bo.start([SHORT], Data())
    wait_until(lambda: job.status == "finished")
    with pytest.raises(RunError, match="someone else's"):
        ClassAccess(jobs, "c").train_more(job, 2)
    further = bo.train_more(job, 2)
    wait_until(lambda: further.status == "finished")
    assert (job.run.step, further.run.step, ann.owns(further)) == (4, 6, False)


def test_every_limit_is_enforced(jobs, monkeypatch):
    ann = ClassAccess(jobs, "a")

    def refused(cause, recipes, data=None, who=ann):
        with pytest.raises(RunError, match=cause):
            who.start(recipes, data or Data())

    refused("too large", [Recipe.preset("copy", size="full")])
    refused("too large", [Recipe.preset("finetune", base="bert-base-uncased")])
    refused("2,400 steps", [replace(SHORT, steps=2401)])
    refused("2,000,000 characters", [LONG], Data(documents=[["a" * 2_000_001]]))
    ann.start([replace(LONG, seed=seed) for seed in range(3)], Data())
    refused("Each visitor may train 3", [SHORT])
    for name, who, prefix in (("EACH", ann, "Each visitor"), ("ALL", ClassAccess(jobs, "b"), "The class")):
        for share, cause in (((3, 9, 9), "train 3"), ((9, 3, 9), "keep 3 runs"), ((9, 9, 0), "keep 0 MB")):
            with monkeypatch.context() as patch:
                patch.setattr(access, name, access.Share(*share))
                refused(f"{prefix} may {cause}", [SHORT], who=who)
    assert len(jobs.all()) == 3


def test_an_upload_cannot_ask_for_gigabytes_or_train_past_the_limits(jobs, tmp_path):
    train(Recipe.preset("copy", steps=5000), tmp_path / "long", until=1)
    ann = ClassAccess(jobs, "a")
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
    for who in (ann, Access(jobs)):
        with pytest.raises(RunError, match="could need gigabytes"):
            who.add(file.getvalue())
