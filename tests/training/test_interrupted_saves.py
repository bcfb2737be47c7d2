"""A save that fails, or whose process is killed, leaves the earlier run whole and nothing else behind."""

import errno
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from bertviz_core.cli import main
from bertviz_core.training import run_files
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.run_store import RunStore
from tests.trainers import contents

RUN_ID = "0" * 32
WRITER = """
import sys
from pathlib import Path
from bertviz_core.training import run_files

with run_files.atomic_folder(Path(sys.argv[1])) as fresh:
    (fresh / "run.json").write_text("half")
    print(flush=True)
    input()
"""


def untrained(folder):
    run_files.write_run(folder, TrainingRun(Recipe.preset("copy")), TrainingData())
    return contents(folder)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@contextmanager
def killed_writer(folder):
    """It is in the middle of a save throughout the block, and is then killed."""
    command = [sys.executable, "-c", WRITER, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        try:
            assert writer.stdout.readline()
            yield
        finally:
            writer.kill()


@pytest.mark.slow
def test_a_killed_writers_scratch_is_swept_at_the_next_start(tmp_path):
    before = untrained(tmp_path / RUN_ID)
    with killed_writer(tmp_path / RUN_ID):
        RunStore(tmp_path)
        assert len(names(tmp_path)) == 2
    RunStore(tmp_path)
    assert (names(tmp_path), contents(tmp_path / RUN_ID)) == ([RUN_ID], before)


def test_a_start_sweeps_what_is_dead_and_spares_a_save_that_is_under_way(tmp_path):
    (tmp_path / f".{'1' * 32}.k3_x9qzt" / "run").mkdir(parents=True)  # as the last release named it, of a first save
    (tmp_path / ".names").mkdir()
    with run_files.atomic_folder(tmp_path / RUN_ID) as fresh:
        (fresh / "run.json").write_text("whole")
        RunStore(tmp_path)  # another replica's
    assert (names(tmp_path), contents(tmp_path / RUN_ID)) == ([".names", RUN_ID], {"run.json": b"whole"})


def test_a_save_sweeps_its_own_scratch_and_nothing_of_the_users(tmp_path):
    for name in (".my[1].k3_x9qzt.scratch", ".my[1].backup"):
        (tmp_path / name / "run").mkdir(parents=True)
    untrained(tmp_path / "my[1]")
    assert names(tmp_path) == [".my[1].backup", "my[1]"]


@pytest.mark.parametrize("fails", ["write", "fsync", "first rename", "second rename"])
def test_train_out_leaves_the_earlier_run_whole_when_the_write_fails(fails, tmp_path, monkeypatch, capsys):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    def rename(source, target, usual=Path.rename):
        refused = "mine" if fails == "first rename" else "run"
        return full() if source.name == refused else usual(source, target)

    before, command = untrained(out := tmp_path / "mine"), ["train", "copy", "--steps", "1", "--out", str(out)]
    with monkeypatch.context() as patch:
        broken = {"write": (Path, "write_bytes", full), "fsync": (os, "fsync", full)}
        patch.setattr(*broken.get(fails, (Path, "rename", rename)))
        assert main(command) == 1
    assert "No space left on device. Make room" in capsys.readouterr().err
    assert (names(tmp_path), contents(out)) == (["mine"], before)
    assert main(command) == 0
    assert run_files.read_run(out).step == 1
