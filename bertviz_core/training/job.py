"""One run as the server knows it, and the process that trains it."""

import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from bertviz_core.checkpoints.home import RUN_PREFIX, TOY
from bertviz_core.errors import RunError, quoted
from bertviz_core.training import run_files
from bertviz_core.training.recipe import SEQUENCE_TASKS
from bertviz_core.training.run import TrainingData, TrainingRun

BUILT_IN_DATA_NAMES = {"pretrain": "the stories", "finetune": "the reviews"}


def name_file(folder: Path) -> Path:
    """Holds the name that a run was given. It lies outside the run's folder, which a worker may be replacing."""
    return folder.parent / ".names" / folder.name


def describe_data(task: str, data: TrainingData) -> str:
    """A user's text is named by its first words. The sequence tasks' random data has no name."""
    if not (texts := data.texts or [" ".join(document[:1]) for document in data.documents[:1]]):
        return BUILT_IN_DATA_NAMES.get(task, "")
    return quoted(textwrap.shorten(texts[0][:200], 28, placeholder="…").removeprefix("…") or texts[0][:24])


def started_at(run_id: str) -> str:
    return time.strftime("%d %b %H:%M:%S", time.localtime(int(run_id[:14], 16) / 1e6))


class DataSummary(NamedTuple):
    """What the server keeps in memory about a run's own training text."""

    characters: int  # 0 if it trains on built-in data
    digest: str


@dataclass(eq=False)
class TrainingJob:
    folder: Path
    run: TrainingRun
    state: str = "idle"  # or "queued", "running", "following"
    target_step: int = 0  # the step to train up to
    activity: str = ""  # what the worker is doing, before the first frame
    pausing: bool = False
    watched_at: float = field(default_factory=time.monotonic)
    watchers: set[str] = field(default_factory=set)  # sessions that have had it open
    worker: "WorkerProcess | None" = None
    first_frame_at: tuple[float, int] | None = None  # the time and the step of the first frame since it resumed
    recorded: bool = False  # it ships with the package, and is only for looking at
    digest: str = ""  # of its data, if this server started it
    history_stamp: tuple[int, int] = (0, 0)  # the time and the size of its history file, when that was read
    leader: "TrainingJob | None" = None  # an equal job that does this one's work for now; `run` is then the leader's

    @cached_property
    def data_summary(self) -> DataSummary:
        data = TrainingData() if self.recorded else run_files.read_data(self.folder)
        return DataSummary(data.characters, data.digest)

    @property
    def leader_or_self(self) -> "TrainingJob":
        """The job that has the worker, or the place in the queue."""
        return self.leader or self

    @property
    def id(self) -> str:
        return self.folder.name

    @cached_property
    def data_name(self) -> str:
        return describe_data(
            self.run.recipe.task, TrainingData() if self.recorded else run_files.read_data(self.folder)
        )

    @property
    def title(self) -> str:
        """The name that it was given, or else its task, data and choices. It may quote the owner's own text."""
        with suppress(OSError):
            if given := name_file(self.folder).read_text("utf-8", "replace"):
                return given
        task, comma, choices = self.run.recipe.title.partition(",")
        with suppress(RunError):
            task += f" on {self.data_name}" if self.data_name else ""
        return task + comma + choices

    @property
    def name(self) -> str:
        """For its owner: what it is, and when it was started or loaded."""
        return self.run.recipe.title if self.recorded else f"{self.title} ({started_at(self.id)})"

    @property
    def active(self) -> bool:
        return self.state != "idle"

    @property
    def status(self) -> str:
        """One of queued, running, finished, stopped (by a problem) and paused."""
        if self.active:
            return self.leader_or_self.state
        return "stopped" if self.run.problem else "finished" if self.run.finished else "paused"

    @property
    def seconds_left(self) -> float | None:
        if self.state != "running" or not self.first_frame_at or self.run.step == self.first_frame_at[1]:
            return None
        since, first_step = self.first_frame_at
        return (time.monotonic() - since) / (self.run.step - first_step) * max(0, self.target_step - self.run.step)

    @property
    def model_name(self) -> str | None:
        """The name by which the picker and `bv.load` open a trained BERT."""
        if self.recorded:
            return TOY if self.id == TOY else None
        return None if self.run.recipe.task in SEQUENCE_TASKS or not self.run.step else RUN_PREFIX + self.id


class WorkerProcess:
    def __init__(self, device: str, niceness: int) -> None:
        command = [sys.executable, "-P", "-m", "bertviz_core.training.worker", device]
        # It imports what the server does, installed or not, and never downloads.
        env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "HF_HUB_OFFLINE": "1"}
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env)
        self.job: TrainingJob | None = None
        if niceness and sys.platform == "linux":  # a process that is only nice still finishes its time slice first
            with suppress(OSError):  # some containers forbid it
                os.sched_setscheduler(self.process.pid, os.SCHED_IDLE, os.sched_param(0))
        if niceness and sys.platform != "win32":
            os.setpriority(os.PRIO_PROCESS, self.process.pid, os.getpriority(os.PRIO_PROCESS, 0) + niceness)

    @property
    def is_free(self) -> bool:
        return self.job is None and self.process.poll() is None

    def send(self, **order: Any) -> None:
        with suppress(OSError, ValueError):  # if it has died, the thread that listens to it finds out
            print(json.dumps(order), file=self.process.stdin, flush=True)
