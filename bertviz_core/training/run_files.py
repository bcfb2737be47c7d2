"""A run as a folder. It is replaced whole or not at all, so a crash or a full disk never leaves half of one."""

import glob
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from bertviz_core.checkpoints.files import read_json, read_tensors
from bertviz_core.checkpoints.saving import write_json, write_tensors
from bertviz_core.errors import CheckpointError, RunError, quoted
from bertviz_core.training.migration import migrate_tensor_names
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.schema import check_data, check_run
from bertviz_core.training.trainer import Trainer

FORMAT = 2  # migration.py reads format 1
WEIGHTS, TRAINING_STATE = "model.safetensors", "training_state.safetensors"
FILES = (
    *("run.json", "history.json", "data.json", TRAINING_STATE),
    *("config.json", WEIGHTS, "tokenizer.json", "tokenizer_config.json", "examples.json"),
)
SCRATCH_SUFFIX, LOCK = ".scratch", "lock"  # a process locks that file of its scratch folder while it is saving
RETRY_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)  # seconds


def _rename_with_retries(source: Path, target: Path) -> None:
    """Windows refuses while a virus scanner or an indexer reads a file of the folder, which soon passes."""
    for pause in RETRY_PAUSES:
        with suppress(PermissionError):
            source.rename(target)
            return
        time.sleep(pause)
    source.rename(target)


def _backup_path(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.previous")


def check_destination(folder: Path) -> None:
    """Only a new folder, an empty one or an earlier run may be replaced."""
    if os.path.isfile(folder):  # noqa: PTH113 (Path.is_file raises where it may not look)
        raise RunError(f"{quoted(folder)} is a file. Name a new folder for the run.")
    try:
        names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
        nearest = next((parent for parent in folder.resolve().parents if parent.exists()), folder)
        tempfile.TemporaryDirectory(dir=nearest).cleanup()  # better to find out before the training than after it
    except OSError as error:
        raise RunError(f"Nothing can be saved in {quoted(folder)}: {error.strerror}. Name another folder.") from error
    if names and not ("run.json" in names and names <= {*FILES, ".DS_Store"}):
        raise RunError(f"{quoted(folder)} holds files that are not a run's. Name a new or an empty folder.")


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """A scratch folder that takes the place of `folder` if the block ends well."""
    try:
        folder = folder.resolve()
        folder.parent.mkdir(parents=True, exist_ok=True)
        _remove_scratch(folder, SCRATCH_SUFFIX)
        with (
            tempfile.TemporaryDirectory(
                SCRATCH_SUFFIX, f".{folder.name}.", folder.parent, ignore_cleanup_errors=True
            ) as scratch,
            FileLock(Path(scratch) / LOCK),
        ):
            (fresh := Path(scratch) / "run").mkdir()
            yield fresh
            for path in fresh.iterdir():  # or a power cut could leave the new names with nothing behind them
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            if folder.exists():
                shutil.rmtree(_backup_path(folder), ignore_errors=True)
                _rename_with_retries(folder, _backup_path(folder))
            _rename_with_retries(fresh, folder)
        shutil.rmtree(_backup_path(folder), ignore_errors=True)
    except OSError as error:
        with suppress(OSError):
            _undo_half_swap(folder)
        raise RunError(f"The run could not be saved: {error.strerror}. Make room, or choose another place.") from error


def _undo_half_swap(folder: Path) -> None:
    if not folder.exists() and _backup_path(folder).is_dir():
        _rename_with_retries(_backup_path(folder), folder)


def _remove_scratch(folder: Path, suffix: str = "") -> bool:
    """Remove the scratch folders of writers that died. False if one still writes, as another replica's worker may."""
    is_idle = True
    for scratch in set(folder.parent.glob(f".{glob.escape(folder.name)}.*{suffix}")) - {_backup_path(folder)}:
        try:
            with FileLock(scratch / LOCK, timeout=0):
                pass
        except OSError:  # filelock's Timeout is one
            is_idle = False
        else:
            shutil.rmtree(scratch, ignore_errors=True)
    return is_idle


def recover(folder: Path) -> None:
    """For one of the app's own runs, after a writer died: sweep up, and undo a swap that stopped halfway."""
    if _remove_scratch(folder):
        _undo_half_swap(folder)
        shutil.rmtree(_backup_path(folder), ignore_errors=True)


def copy_run(source: Path, folder: Path) -> None:
    """A run's files are replaced and never changed, so copies can share them on the disk."""
    with atomic_folder(folder) as fresh:
        for path in source.iterdir():
            try:
                os.link(path, fresh / path.name)
            except OSError:  # a disk without hard links
                shutil.copyfile(path, fresh / path.name)


def write_run(folder: Path, run: TrainingRun, data: TrainingData, trainer: Trainer | None = None) -> None:
    """Without a trainer this is a run that has not started: a recipe and its data."""
    with atomic_folder(folder) as fresh:
        if trainer:
            run.report = trainer.task.report()
            trainer.task.save(fresh)
            write_tensors(fresh / TRAINING_STATE, trainer.optimizer_state() | trainer.task.state)
        about = {"format": FORMAT, "recipe": asdict(run.recipe), "step": run.step, "problem": run.problem}
        write_json(fresh / "run.json", about)
        write_json(fresh / "history.json", {"legend": run.legend, "frames": run.frames, "report": run.report}, None)
        write_json(fresh / "data.json", data.as_json(), None)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except CheckpointError as error:
        raise RunError(f"This run cannot be opened. {error}") from error
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise RunError("This run cannot be opened: its files are not in the form that the app writes.") from error


def read_run(folder: Path) -> TrainingRun:
    if not (folder / "run.json").is_file():
        raise RunError("That is not a saved run: it has no run.json.")
    with _reading():
        about = read_json(folder / "run.json")
        if about["format"] < 1:
            raise ValueError("no version wrote it")
        if about["format"] > FORMAT:
            raise RunError(
                f"This run has format {quoted(about['format'])}, and this version reads {FORMAT}. Upgrade the app."
            )
        recipe = Recipe(**about["recipe"] | {"restarts": tuple(about["recipe"]["restarts"])})
        run = TrainingRun(recipe, **read_json(folder / "history.json"), problem=str(about["problem"]))
        check_run(run)
        return run


def read_data(folder: Path) -> TrainingData:
    with _reading():
        data = TrainingData(**read_json(folder / "data.json"))
        check_data(data)
        return data


def read_training_state(folder: Path) -> dict:
    with _reading():
        return {
            name: tensor.clone() for name, tensor in migrate_tensor_names(read_tensors(folder / TRAINING_STATE)).items()
        }
