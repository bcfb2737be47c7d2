"""Who may do what with the server's runs. Every button and route asks here.

| With a run | The server's owner | The visitor who made it | Another visitor, given its link |
|---|---|---|---|
| See its curves and scores | yes | yes | yes; outside a class, not those of the owner's runs |
| See own training text, or what quotes it | yes | yes | no |
| Open its model | yes | yes | unless its vocabulary comes from own text |
| Pause, resume, extend, build on, rename, download, delete | yes | yes | no |
"""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bertviz_core.checkpoints.home import RUN_PREFIX, is_run_id
from bertviz_core.errors import RunError
from bertviz_core.training import archive, run_files
from bertviz_core.training.job import TrainingJob, name_file
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import Json, TrainingData
from bertviz_core.training.run_store import NO_SUCH_RUN, remove_run
from bertviz_core.training.scheduler import JobScheduler

MAX_RUNS = 200  # that the server's owner may store
MAX_NAME_LENGTH = 60  # characters


@dataclass(frozen=True)
class RunQuota:
    """How much one visitor, or the whole class, may have at once."""

    training: int  # runs that are training or waiting
    stored: int
    megabytes: int


VISITOR_QUOTA, CLASS_QUOTA = (
    RunQuota(training=3, stored=12, megabytes=400),
    RunQuota(training=100, stored=500, megabytes=10_000),
)
MAX_CLASS_STEPS = 2_400
MAX_CLASS_CHARACTERS = 2_000_000  # of a visitor's own training text
CLASS_UPLOAD_LIMITS = archive.ArchiveLimits(
    file=100_000_000, text=10_000_000, links=12 * 12 * 512**2, characters=MAX_CLASS_CHARACTERS
)


class RunAccess:
    """Access for the server's owner, who owns every run."""

    upload_limits = archive.ArchiveLimits()

    def __init__(self, jobs: JobScheduler) -> None:
        self.jobs = jobs

    def own_runs(self) -> list[TrainingJob]:
        """Newest first."""
        return self.jobs.all()[::-1]

    def visitor_run_ids(self) -> set[str]:
        """The ids of the runs that visitors made, among those that this person owns."""
        return {mark.name for mark in self.jobs.home.glob(".owners/*/*")}

    def damaged(self) -> dict[str, str]:
        """This person's runs that do not open: the reason, by id."""
        reasons = {}
        for run_id in filter(is_run_id, self._own_ids()):
            try:
                self.jobs.get(run_id)
            except RunError as error:
                if (self.jobs.home / run_id).is_dir():
                    reasons[run_id] = str(error)
        return reasons

    def _own_ids(self) -> list[str]:
        return sorted((folder.name for folder in self.jobs.home.glob("[!.]*")), reverse=True)

    def owns(self, job: TrainingJob) -> bool:
        return not job.recorded

    def can_control(self, job: TrainingJob) -> bool:
        """Whether this person decides when the run pauses."""
        return self.owns(job)

    def open(self, run_id: str) -> TrainingJob:
        """The run that a link names, to watch."""
        return self.jobs.get(run_id)

    def can_read_text(self, job: TrainingJob) -> bool:
        """Whether this person may see the text that the run trains on: its examples, mistakes and notes."""
        return self.owns(job) or _uses_built_in_data(job)

    def can_open_model(self, name: str) -> bool:
        """For "run:ID". A BERT that was pre-trained on own text has that text's words and sentences in its files."""
        try:
            job = self.open(name.removeprefix(RUN_PREFIX))
        except RunError:
            return False
        recipe = job.run.recipe
        if recipe.task != "finetune" or self.owns(job):
            return self.can_read_text(job)
        return not recipe.base.startswith(RUN_PREFIX) or self.can_open_model(recipe.base)

    def history(self, job: TrainingJob) -> tuple[Json, list[Json]]:
        """The run's legend and frames, as far as this person may see them."""
        legend, frames = job.run.legend, list(job.run.frames)
        return (legend, frames) if self.can_read_text(job) else _without_text(legend, frames)

    def download(self, job: TrainingJob) -> bytes:
        self._check_owner(job)
        return archive.pack(job.folder)

    def start(self, recipes: Sequence[Recipe], data: TrainingData) -> list[TrainingJob]:
        self._check_count(len(recipes))
        return [self.jobs.start(recipe, data) for recipe in recipes]

    def add(self, zipped: bytes) -> TrainingJob:
        self._check_count(1)
        return self.jobs.add(zipped, self.upload_limits)

    def train_more(self, job: TrainingJob, steps: int) -> TrainingJob:
        self.jobs.train_more(job, steps)
        return job

    def resume(self, job: TrainingJob, until: int | None = None) -> None:
        self.jobs.resume(job, until)

    def pause(self, job: TrainingJob) -> None:
        if self.can_control(job):
            self.jobs.pause(job)

    def delete(self, job: TrainingJob) -> None:
        self.jobs.delete(job)

    def delete_damaged(self, run_id: str) -> None:
        if run_id not in self.damaged():
            raise RunError(NO_SUCH_RUN)
        remove_run(self.jobs.home / run_id)

    def rename(self, job: TrainingJob, name: str) -> None:
        """An empty name brings back the usual one."""
        self._check_owner(job)
        if len(name := " ".join(name.split())) > MAX_NAME_LENGTH:
            raise RunError(
                f"A run's name may have {MAX_NAME_LENGTH} characters, not {len(name):,}. Choose a shorter one."
            )
        try:
            (file := name_file(job.folder)).parent.mkdir(exist_ok=True)
            file.write_text(name, "utf-8", "replace")
        except OSError as error:
            raise RunError(f"The name could not be saved: {error.strerror}.") from error

    def _check_owner(self, job: TrainingJob) -> None:
        if not self.owns(job):
            raise RunError("This run is someone else's, so you can only watch it. Press Train for one of your own.")

    def _check_count(self, more: int) -> None:
        visitors = self.visitor_run_ids()  # they have limits of their own
        if (over := len({folder.name for folder in self.jobs.home.glob("[!.]*")} - visitors) + more - MAX_RUNS) > 0:
            raise RunError(f"At most {MAX_RUNS} runs can be stored. Delete {over} that you no longer need.")


class VisitorRunAccess(RunAccess):
    """Access for a visitor. An empty file, .owners/VISITOR/RUN, marks a run as theirs, and outlives the server."""

    upload_limits = CLASS_UPLOAD_LIMITS
    _quota_lock = threading.RLock()  # thirty who press Train together must not pass the limits together

    def __init__(self, jobs: JobScheduler, visitor: str, sees_hosts_runs: bool = True) -> None:
        """`sees_hosts_runs`: whether a link opens a run that no visitor made. A teacher's links do."""
        super().__init__(jobs)
        self.owner_folder, self.sees_hosts_runs = jobs.home / ".owners" / visitor, sees_hosts_runs

    def own_runs(self) -> list[TrainingJob]:
        found = []
        for run_id in self._own_ids():
            with suppress(RunError):
                found.append(self.jobs.get(run_id))
        return found

    def visitor_run_ids(self) -> set[str]:
        return set()

    def _own_ids(self) -> list[str]:
        return sorted((mark.name for mark in self.owner_folder.glob("*")), reverse=True)

    def owns(self, job: TrainingJob) -> bool:
        return (self.owner_folder / job.id).exists()

    def open(self, run_id: str) -> TrainingJob:
        job = self.jobs.get(run_id)
        if not (self.sees_hosts_runs or job.recorded or self.owns(job) or self._others_own(job)):
            raise RunError(NO_SUCH_RUN)
        return job

    def start(self, recipes: Sequence[Recipe], data: TrainingData) -> list[TrainingJob]:
        """Repeating one's own run returns that run. An equal run of someone else's is copied, not trained again."""
        for recipe in recipes:
            _check_training(recipe, data.characters)
            if recipe.base.startswith(RUN_PREFIX):
                self._check_owner(self.open(recipe.base.removeprefix(RUN_PREFIX)))
        with self._quota_lock:
            repeated = [self.jobs.find_duplicate(recipe, data, among=self.owns) for recipe in recipes]
            new = [
                self.jobs.find_duplicate(recipe, data) for recipe, own in zip(recipes, repeated, strict=True) if not own
            ]
            self._check_quota(stored=len(new), training=sum(not twin or twin.active for twin in new))
            return [
                own or self._claim(self.jobs.start(recipe, data, share=True))
                for recipe, own in zip(recipes, repeated, strict=True)
            ]

    def add(self, zipped: bytes) -> TrainingJob:
        with self._quota_lock:
            self._check_quota(stored=1)
            return self._claim(self.jobs.add(zipped, self.upload_limits))

    def train_more(self, job: TrainingJob, steps: int) -> TrainingJob:
        """A run that others have too stays as it is, and a copy goes on."""
        with self._quota_lock:
            self._check_owner(job)
            _check_training(job.run.recipe.extended(steps), job.data_summary.characters)
            shared = self._others_own(job)
            self._check_quota(stored=shared, training=1)
            return super().train_more(self._claim(self.jobs.copy(job)) if shared else job, steps)

    def resume(self, job: TrainingJob, until: int | None = None) -> None:
        with self._quota_lock:
            if self.can_control(job):
                _check_training(job.run.recipe, job.data_summary.characters)
                self._check_quota(training=not job.active)
                self.jobs.resume(job, until)

    def delete(self, job: TrainingJob) -> None:
        """The files are deleted once no other visitor owns the run."""
        with self._quota_lock:
            self._check_owner(job)
            if not self._others_own(job):
                self.jobs.delete(job)
            (self.owner_folder / job.id).unlink()

    def _others_own(self, job: TrainingJob) -> bool:
        """A new run has one owner. One that an earlier version stored may have several."""
        return any(mark.parent != self.owner_folder for mark in self.owner_folder.parent.glob(f"*/{job.id}"))

    def _claim(self, job: TrainingJob) -> TrainingJob:
        try:
            self.owner_folder.mkdir(parents=True, exist_ok=True)
            (self.owner_folder / job.id).touch()
        except OSError as error:
            raise RunError(f"The run could not be saved: {error.strerror}. Tell your teacher.") from error
        return job

    def _check_quota(self, stored: int = 0, training: int = 0) -> None:
        """For the class, work and files that several runs share count once."""
        following = {job.folder for job in self.jobs.followers()}
        for who, quota, marks, uncounted, ending in (
            ("Each visitor", VISITOR_QUOTA, self.owner_folder.glob("*"), set(), "."),
            ("The class", CLASS_QUOTA, self.owner_folder.parent.glob("*/*"), following, ", or tell your teacher."),
        ):
            folders = {folder for mark in marks if (folder := self.jobs.home / mark.name).is_dir()}
            counted = folders - uncounted
            if training and (over := len(counted & self.jobs.busy_folders()) + training - quota.training) > 0:
                way_out = f"Wait for {over} to finish, or pause as many of yours."
                raise RunError(f"{who} may train {quota.training} runs at a time. {way_out}")
            if (
                stored
                and (over := len(_distinct_file_sizes(one / "run.json" for one in counted)) + stored - quota.stored) > 0
            ):
                raise RunError(f"{who} may keep {quota.stored} runs. Delete {over} of yours{ending}")
            files = (folder / name for folder in folders for name in run_files.FILES)
            if stored and sum(_distinct_file_sizes(files).values()) > quota.megabytes * 1e6:
                raise RunError(f"{who} may keep {quota.megabytes:,} MB of runs. Delete some of yours{ending}")


def _distinct_file_sizes(paths: Iterable[Path]) -> dict[object, int]:
    """The size of each file, however many names it has."""
    sizes: dict[object, int] = {}
    for path in paths:
        with suppress(OSError):  # the run has no such file, or a worker is replacing it just now
            found = path.stat()
            sizes[found.st_ino or path] = found.st_size
    return sizes


def _uses_built_in_data(job: TrainingJob) -> bool:
    try:
        return not job.data_summary.characters
    except RunError:
        return False


def _without_text(legend: Json, frames: list[Json]) -> tuple[Json, list[Json]]:
    """Only the keys listed here are shown, so that a new key of a frame is private by default."""
    public: Json = {key: legend[key] for key in ("scores", "held_out", "parameters") if key in legend} | {"maps": []}
    if "hover" in legend.get("points", {}):  # a classifier's dots still say something without their rows
        public["points"] = {key: legend["points"][key] for key in ("title", "groups")}
    numbers = ("step", "seconds", "loss", "metrics", "points")
    return public, [{key: f[key] for key in numbers if key in f} | {"example": [], "maps": []} for f in frames]


def _check_training(recipe: Recipe, characters: int) -> None:
    check_recipe(recipe)
    if characters > MAX_CLASS_CHARACTERS:
        raise RunError(f"In a class, training text may have {MAX_CLASS_CHARACTERS:,} characters. Use a part of yours.")


def check_recipe(recipe: Recipe) -> None:
    if recipe.is_heavy:
        raise RunError("That model is too large to train in a class. Choose a smaller size, or start from BERT-tiny.")
    if recipe.steps > MAX_CLASS_STEPS:
        raise RunError(f"In a class a run may have {MAX_CLASS_STEPS:,} steps, not {recipe.steps:,}. Choose fewer.")
