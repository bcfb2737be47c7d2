"""The loop, saved runs and `bert-explorer train`."""

import errno
import io
import json
import os
import random
import zipfile
from functools import partial
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torch.nn import functional

from bertviz_core.cli import main
from bertviz_core.errors import RunError
from bertviz_core.training import archive, run_files
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer
from bertviz_core.training.tasks.sequences import label_smoothing_loss
from bertviz_core.training.trainer import DivergenceError
from tests.trainers import CPU, assert_same_weights, contents, curves, train

SHORT = Recipe.preset("copy", steps=6)


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    train(SHORT, folder := tmp_path_factory.mktemp("stored") / "run")
    return folder


@pytest.mark.parametrize("smoothing", [0.1, 1e-6])
def test_the_smoothed_loss_is_torchs_kl_divergence(smoothing):
    generator = torch.Generator().manual_seed(0)
    logits, target = 3 * torch.randn(4, 11, 13, generator=generator), torch.randint(13, (4, 11), generator=generator)
    wanted = torch.where(functional.one_hot(target, 13).bool(), 1 - smoothing, smoothing / 12)
    expected = functional.kl_div(logits.log_softmax(-1), wanted, reduction="sum") / 44
    torch.testing.assert_close(label_smoothing_loss(logits, target, smoothing), expected)


def test_the_seed_alone_decides_the_curves(stored):
    torch.manual_seed(123)
    assert curves(train(SHORT).run) == curves(run_files.read_run(stored))
    assert train(Recipe.preset("copy", steps=6, seed=1)).run.frames[-1]["loss"] != train(SHORT).run.frames[-1]["loss"]


@pytest.mark.parametrize(
    "recipe",
    [
        Recipe.preset("sort", steps=6, positions="learned"),
        Recipe.preset("pretrain", steps=3, schedule="mlm-first"),
        Recipe.preset("finetune", steps=3, base="toy"),
    ],
    ids=lambda recipe: recipe.task,
)
def test_a_run_that_was_downloaded_and_loaded_goes_on_as_if_unbroken(recipe, tmp_path):
    train(recipe, tmp_path / "first", until=1)
    archive.unpack(archive.pack(tmp_path / "first"), loaded := tmp_path / "second")
    assert contents(loaded) == contents(tmp_path / "first")
    resumed = make_trainer(run_files.read_run(loaded), run_files.read_data(loaded), CPU, loaded)
    list(resumed.frames(recipe.steps))
    unbroken = train(recipe)
    assert json.dumps(curves(resumed.run)) == json.dumps(curves(unbroken.run))
    torch.testing.assert_close(resumed.task.network.state_dict(), unbroken.task.network.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("factor", [100, torch.nan])
def test_a_blow_up_goes_back_to_the_last_good_frame(factor, tmp_path):
    trainer = make_trainer(TrainingRun(SHORT), TrainingData(), CPU)
    honest = trainer.task.loss
    trainer.task.loss = lambda step: honest(step) * (factor if step == 3 else 1)
    with pytest.raises(DivergenceError, match=r"blew up: by step 4 .* last good state is step 3"):
        list(trainer.frames(6))
    good = train(SHORT, until=3)
    run_files.write_run(tmp_path / "run", trainer.run, TrainingData(), trainer)
    assert curves(run_files.read_run(tmp_path / "run")) == curves(good.run)
    assert_same_weights(tmp_path / "run", good)
    torch.testing.assert_close(trainer.optimizer_state(), good.optimizer_state(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("owner", "operation"), [(Path, "write_bytes"), (Path, "write_text"), (os, "fsync"), (Path, "rename")]
)
def test_a_disk_that_fails_at_any_point_leaves_the_earlier_run_whole(owner, operation, tmp_path, monkeypatch):
    train(SHORT, folder := tmp_path / "run", until=1)
    before, later, real = contents(folder), train(SHORT, until=2), getattr(owner, operation)
    for failing_call in range(20):
        calls = iter(range(100))

        def failing(*args, calls=calls, failing_call=failing_call, **kwargs):
            if next(calls) == failing_call:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*args, **kwargs)

        monkeypatch.setattr(owner, operation, failing)
        try:
            run_files.write_run(folder, later.run, TrainingData(), later)
            break
        except RunError as error:
            message = str(error)
        assert "No space left" in message
        assert contents(folder) == before
        assert list(tmp_path.iterdir()) == [folder]
    assert failing_call >= 2
    assert run_files.read_run(folder).step == 2


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    return file.getvalue()


def edited(files, name, change):
    change(content := json.loads(files[name]))
    return zipped(files | {name: json.dumps(content)})


def poisoned(files):
    weights = {name: x * torch.nan for name, x in safetensors.torch.load(files[run_files.WEIGHTS]).items()}
    return zipped(files | {run_files.WEIGHTS: safetensors.torch.save(weights)})


BAD_ZIPS = {
    "empty": (lambda files: b"", "not a whole zip"),
    "cut off": (lambda files: zipped(files)[:-500], "not a whole zip"),
    "foreign": (lambda files: zipped({"holiday.jpg": b"sea"}), "not a saved run"),
    "two runs": (lambda files: zipped({f"{n}/{name}": files[name] for n in "ab" for name in files}), "one run at a"),
    "newer": (lambda files: edited(files, "run.json", lambda x: x.update(format=3, recipe=0)), "format “3”.*Upgrade"),
    "unknown task": (lambda files: edited(files, "run.json", lambda x: x["recipe"].update(task="fly")), "task must"),
    "no history": (lambda files: zipped(files | {"history.json": b"{"}), "history.json is cut off"),
    "bad loss": (lambda files: edited(files, "history.json", lambda x: x["frames"][1].update(loss="x")), "form"),
    "bad map": (lambda files: edited(files, "history.json", lambda x: x["frames"][1].update(maps=["é"] * 3)), "form"),
    "cut weights": (lambda files: zipped(files | {run_files.WEIGHTS: files[run_files.WEIGHTS][:999]}), "damaged"),
    "cut state": (lambda files: zipped(files | {run_files.TRAINING_STATE: b""}), "damaged"),
    "huge model": (lambda files: edited(files, "config.json", lambda x: x["shape"].update(width=10**6)), "damaged"),
    "not numbers": (poisoned, "damaged"),
}


@pytest.mark.parametrize("kind", BAD_ZIPS)
def test_a_bad_zip_is_refused_by_its_cause_and_leaves_nothing(kind, stored, tmp_path):
    spoil, message = BAD_ZIPS[kind]
    with pytest.raises(RunError, match=message):
        archive.unpack(spoil(contents(stored)), tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_zip_that_swells_is_refused(stored, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "ArchiveLimits", partial(archive.ArchiveLimits, text=10**6))
    with pytest.raises(RunError, match="unpacks to 5 MB"):
        archive.unpack(zipped(contents(stored) | {run_files.TRAINING_STATE: bytes(5 * 10**6)}), tmp_path / "run")


def test_a_flipped_byte_is_refused_or_harmless(stored, tmp_path):
    whole, dice, refused = archive.pack(stored), random.Random(0), 0
    for place in [*dice.sample(range(len(whole)), 10), *dice.sample(range(-400, 60), 60)]:  # the tables are at the ends
        spoiled = bytearray(whole)
        spoiled[place] ^= dice.randrange(1, 256)
        try:
            archive.unpack(bytes(spoiled), tmp_path / "run")
        except RunError as error:
            refused += 1
            assert "could not be saved" not in str(error)  # noqa: PT017
        else:
            assert contents(tmp_path / "run") == contents(stored)
    assert refused >= 10


def test_a_folder_zipped_by_hand_loads_and_its_paths_are_ignored(stored, tmp_path):
    files = {f"../my run/{name}": content for name, content in contents(stored).items()} | {"../notes.txt": b"hello"}
    archive.unpack(zipped(files), tmp_path / "runs" / "one")
    assert contents(tmp_path / "runs" / "one") == contents(stored)
    assert len(list(tmp_path.rglob("*"))) == 2 + len(contents(stored))


def test_the_command_prints_one_object_and_saves_the_run(tmp_path, capsys):
    out = tmp_path / "new" / "run"
    for seed in ("1", "3"):  # the second replaces the first
        capsys.readouterr()
        assert not main(
            [*f"train reverse --steps 5 --lr 0.02 --seed {seed} --device cpu --json --out".split(), str(out)]
        )
    result, expected = json.loads(capsys.readouterr().out), train(Recipe("reverse", 5, 0.02, seed=3))
    assert list(result) == ["steps", "loss", "train_seconds", "metrics"]
    assert (result["steps"], result["metrics"]["exact_match"]) == (5, 0)
    assert result["loss"] == train(expected.run.recipe, until=4).task.loss(4).item()
    assert_same_weights(out, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--lr 10 --steps 40", "blew up"),
        ("--lr nan", "learning rate must be"),
        ("--steps 0", "steps must be"),
        ("--seed -1", "seed must be"),
        ("--model toy", "--model is for finetune"),
        ("--out notes.txt", "is a file"),
        ("--out notes.txt/run", "Nothing can be saved"),
        ("--out .", "not a run's"),
    ],
)
def test_the_command_refuses_in_one_line(options, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("mine")
    assert main(["train", "copy", "--json", *options.split()]) == 1
    out, error = capsys.readouterr()
    assert (out, error.count("\n"), message in error) == ("", 1, True)
    assert contents(tmp_path) == {"notes.txt": b"mine"}
