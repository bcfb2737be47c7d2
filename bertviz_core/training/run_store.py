"""The runs on this computer: a `TrainingJob` for each folder, read on first use. scheduler.py trains them."""

import secrets
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bertviz_core.checkpoints.home import RECORDED, RUN_PREFIX, is_run_id
from bertviz_core.errors import RunError
from bertviz_core.training import archive, run_files
from bertviz_core.training.job import TrainingJob, name_file
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun

NO_SUCH_RUN = "There is no such run on this computer. It may have been deleted."
MAX_CACHED_BYTES = 40_000_000  # bytes of history; past it, idle runs are dropped, and read again when they are wanted


def history_stamp(folder: Path) -> tuple[int, int]:
    try:
        found = (folder / "history.json").stat()
    except OSError:
        return 0, 0
    return found.st_mtime_ns, found.st_size


def remove_run(folder: Path) -> None:
    """A run's files, and its name."""
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        name_file(folder).unlink()


class RunStore:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._lock = threading.RLock()
        self._jobs: dict[str, TrainingJob] = {}
        for run_id in filter(is_run_id, {path.name.split(".")[1] for path in home.glob(".*.*")}):
            run_files.recover(home / run_id)

    def all(self) -> list[TrainingJob]:
        """Every run that opens, oldest first."""
        found = []
        for name in {path.name for path in self.home.glob("[!.]*")} | set(self._jobs):
            with suppress(RunError):
                found.append(self.get(name))
        return sorted((job for job in found if not job.recorded), key=lambda job: job.id)

    def get(self, run_id: str) -> TrainingJob:
        with self._lock:
            if run_id not in self._jobs:
                recorded = run_id in {path.name for path in RECORDED.iterdir()}
                folder = (RECORDED if recorded else self.home) / run_id
                if not (recorded or (is_run_id(run_id) and folder.is_dir())):
                    raise RunError(NO_SUCH_RUN)
                self._evict()
                self._jobs[run_id] = TrainingJob(
                    folder, run_files.read_run(folder), recorded=recorded, history_stamp=history_stamp(folder)
                )
            job = self._jobs[run_id] = self._jobs.pop(run_id)  # the most recently used comes last
            if not job.active and (stamp := history_stamp(job.folder))[1] and stamp != job.history_stamp:
                job.run, job.history_stamp = run_files.read_run(job.folder), stamp  # another server shares this folder
            return job

    def _evict(self) -> None:
        size = sum(job.history_stamp[1] for job in self._jobs.values())
        for job in [job for job in self._jobs.values() if not job.active]:
            if size > MAX_CACHED_BYTES:
                size -= self._jobs.pop(job.id).history_stamp[1]

    def find_duplicate(
        self, recipe: Recipe, data: TrainingData, among: Callable[[TrainingJob], bool] = lambda job: True
    ) -> TrainingJob | None:
        """A job with this recipe and data that has finished, or is being trained to the end."""
        if recipe.base.startswith(RUN_PREFIX):  # that model may have been trained further since
            return None
        with self._lock:
            same = (job for job in self._jobs.values() if (job.run.recipe, job.digest) == (recipe, data.digest))
            going = (job for job in same if among(job) and (job.active or job.status == "finished"))
            return next((job for job in going if job.target_step == recipe.steps and not job.pausing), None)

    def busy_folders(self) -> set[Path]:
        """The folders of the runs that are training or waiting."""
        with self._lock:
            return {job.folder for job in self._jobs.values() if job.active}

    def followers(self, leader: TrainingJob | None = None) -> list[TrainingJob]:
        """Of that job, or of any."""
        with self._lock:
            return [job for job in self._jobs.values() if job.leader and leader in (None, job.leader)]

    def _new_folder(self) -> Path:
        return self.home / f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"  # sorts by age; cannot be guessed

    def _copy_from(self, job: TrainingJob, source: TrainingJob) -> None:
        """No worker may be writing to the source."""
        job.leader, job.state = None, "idle"
        try:
            run_files.copy_run(source.folder, job.folder)
            job.run = replace(source.run, frames=list(source.run.frames))
        except RunError as error:
            job.run = TrainingRun(source.run.recipe, problem=str(error))
        job.history_stamp = history_stamp(job.folder)

    def add(self, zipped: bytes, limits: archive.ArchiveLimits | None = None) -> TrainingJob:
        """Take in a run that was downloaded earlier."""
        archive.unpack(zipped, folder := self._new_folder(), limits)
        return self.get(folder.name)

    def copy(self, job: TrainingJob) -> TrainingJob:
        run_files.copy_run(job.folder, folder := self._new_folder())
        return self.get(folder.name)
