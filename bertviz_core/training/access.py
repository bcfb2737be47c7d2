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
from bertviz_core.training import archive, saved
from bertviz_core.training.job import Job, name_file
from bertviz_core.training.jobs import Jobs
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import Data, Json
from bertviz_core.training.runs import NO_SUCH_RUN, remove

MOST_RUNS = 200  # the owner's
MAX_NAME = 60  # characters


@dataclass(frozen=True)
class Share:
    """How much one visitor, or the whole class, may have at once."""

    training: int  # runs that are training or waiting
    stored: int
    megabytes: int


EACH, ALL = Share(training=3, stored=12, megabytes=400), Share(training=100, stored=500, megabytes=10_000)
MOST_STEPS = 2_400
MOST_CHARACTERS = 2_000_000  # of a visitor's own training text
UPLOADS = archive.Limits(file=100_000_000, text=10_000_000, links=12 * 12 * 512**2, characters=MOST_CHARACTERS)


class Access:
    """The server's owner's: every run is theirs."""

    upload_limits = archive.Limits()

    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs

    def own(self) -> list[Job]:
        """Newest first."""
        return self.jobs.all()[::-1]

    def visitors_runs(self) -> set[str]:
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

    def owns(self, job: Job) -> bool:
        return not job.recorded

    def steers(self, job: Job) -> bool:
        """Whether this person decides when the run pauses."""
        return self.owns(job)

    def open(self, run_id: str) -> Job:
        """The run that a link names, to watch."""
        return self.jobs.get(run_id)

    def reads_rows(self, job: Job) -> bool:
        """Whether this person may see the text that the run trains on: its examples, mistakes and notes."""
        return self.owns(job) or _on_built_in_data(job)

    def opens_model(self, name: str) -> bool:
        """For "run:ID". A BERT that was pre-trained on own text has that text's words and sentences in its files."""
        try:
            job = self.open(name.removeprefix(RUN_PREFIX))
        except RunError:
            return False
        recipe = job.run.recipe
        if recipe.task != "finetune" or self.owns(job):
            return self.reads_rows(job)
        return not recipe.base.startswith(RUN_PREFIX) or self.opens_model(recipe.base)

    def history(self, job: Job) -> tuple[Json, list[Json]]:
        """The run's legend and frames, as far as this person may see them."""
        legend, frames = job.run.legend, list(job.run.frames)
        return (legend, frames) if self.reads_rows(job) else _without_text(legend, frames)

    def download(self, job: Job) -> bytes:
        self._check_owner(job)
        return archive.pack(job.folder)

    def start(self, recipes: Sequence[Recipe], data: Data) -> list[Job]:
        self._check_count(len(recipes))
        return [self.jobs.start(recipe, data) for recipe in recipes]

    def add(self, zipped: bytes) -> Job:
        self._check_count(1)
        return self.jobs.add(zipped, self.upload_limits)

    def train_more(self, job: Job, steps: int) -> Job:
        self.jobs.train_more(job, steps)
        return job

    def resume(self, job: Job, until: int | None = None) -> None:
        self.jobs.resume(job, until)

    def pause(self, job: Job) -> None:
        if self.steers(job):
            self.jobs.pause(job)

    def delete(self, job: Job) -> None:
        self.jobs.delete(job)

    def delete_damaged(self, run_id: str) -> None:
        if run_id not in self.damaged():
            raise RunError(NO_SUCH_RUN)
        remove(self.jobs.home / run_id)

    def rename(self, job: Job, name: str) -> None:
        """An empty name brings back the usual one."""
        self._check_owner(job)
        if len(name := " ".join(name.split())) > MAX_NAME:
            raise RunError(f"A run's name may have {MAX_NAME} characters, not {len(name):,}. Choose a shorter one.")
        try:
            (file := name_file(job.folder)).parent.mkdir(exist_ok=True)
            file.write_text(name, "utf-8", "replace")
        except OSError as error:
            raise RunError(f"The name could not be saved: {error.strerror}.") from error

    def _check_owner(self, job: Job) -> None:
        if not self.owns(job):
            raise RunError("This run is someone else's, so you can only watch it. Press Train for one of your own.")

    def _check_count(self, more: int) -> None:
        visitors = self.visitors_runs()  # they have limits of their own
        if (over := len({folder.name for folder in self.jobs.home.glob("[!.]*")} - visitors) + more - MOST_RUNS) > 0:
            raise RunError(f"At most {MOST_RUNS} runs can be stored. Delete {over} that you no longer need.")


class ClassAccess(Access):
    """A visitor's. An empty file, .owners/VISITOR/RUN, marks each run as theirs, so ownership outlives the server."""

    upload_limits = UPLOADS
    _turn = threading.RLock()  # thirty who press Train together must not pass the limits together

    def __init__(self, jobs: Jobs, visitor: str, sees_hosts_runs: bool = True) -> None:
        """`sees_hosts_runs`: whether a link opens a run that no visitor made. A teacher's links do."""
        super().__init__(jobs)
        self.marks, self.sees_hosts_runs = jobs.home / ".owners" / visitor, sees_hosts_runs

    def own(self) -> list[Job]:
        found = []
        for run_id in self._own_ids():
            with suppress(RunError):
                found.append(self.jobs.get(run_id))
        return found

    def visitors_runs(self) -> set[str]:
        return set()

    def _own_ids(self) -> list[str]:
        return sorted((mark.name for mark in self.marks.glob("*")), reverse=True)

    def owns(self, job: Job) -> bool:
        return (self.marks / job.id).exists()

    def open(self, run_id: str) -> Job:
        job = self.jobs.get(run_id)
        if not (self.sees_hosts_runs or job.recorded or self.owns(job) or self._others_own(job)):
            raise RunError(NO_SUCH_RUN)
        return job

    def start(self, recipes: Sequence[Recipe], data: Data) -> list[Job]:
        """Whoever repeats a run of their own gets that run. Another's equal run only saves the work."""
        for recipe in recipes:
            _check_training(recipe, data.characters)
            if recipe.base.startswith(RUN_PREFIX):
                self._check_owner(self.open(recipe.base.removeprefix(RUN_PREFIX)))
        with self._turn:
            repeated = [self.jobs.twin(recipe, data, among=self.owns) for recipe in recipes]
            new = [self.jobs.twin(recipe, data) for recipe, own in zip(recipes, repeated, strict=True) if not own]
            self._check_room(stored=len(new), training=sum(not twin or twin.active for twin in new))
            return [
                own or self._claim(self.jobs.start(recipe, data, share=True))
                for recipe, own in zip(recipes, repeated, strict=True)
            ]

    def add(self, zipped: bytes) -> Job:
        with self._turn:
            self._check_room(stored=1)
            return self._claim(self.jobs.add(zipped, self.upload_limits))

    def train_more(self, job: Job, steps: int) -> Job:
        """A run that others have too stays as it is, and a copy goes on."""
        with self._turn:
            self._check_owner(job)
            _check_training(job.run.recipe.extended(steps), job.own_text.characters)
            shared = self._others_own(job)
            self._check_room(stored=shared, training=1)
            return super().train_more(self._claim(self.jobs.copy(job)) if shared else job, steps)

    def resume(self, job: Job, until: int | None = None) -> None:
        with self._turn:
            if self.steers(job):
                _check_training(job.run.recipe, job.own_text.characters)
                self._check_room(training=not job.active)
                self.jobs.resume(job, until)

    def delete(self, job: Job) -> None:
        """The files go when the last owner lets go."""
        with self._turn:
            self._check_owner(job)
            if not self._others_own(job):
                self.jobs.delete(job)
            (self.marks / job.id).unlink()

    def _others_own(self, job: Job) -> bool:
        """A new run has one owner. One that an earlier version stored may have several."""
        return any(mark.parent != self.marks for mark in self.marks.parent.glob(f"*/{job.id}"))

    def _claim(self, job: Job) -> Job:
        try:
            self.marks.mkdir(parents=True, exist_ok=True)
            (self.marks / job.id).touch()
        except OSError as error:
            raise RunError(f"The run could not be saved: {error.strerror}. Tell your teacher.") from error
        return job

    def _check_room(self, stored: int = 0, training: int = 0) -> None:
        """For the class, work and files that several runs share count once."""
        following = {job.folder for job in self.jobs.followers()}
        for who, share, marks, uncounted, ending in (
            ("Each visitor", EACH, self.marks.glob("*"), set(), "."),
            ("The class", ALL, self.marks.parent.glob("*/*"), following, ", or tell your teacher."),
        ):
            folders = {folder for mark in marks if (folder := self.jobs.home / mark.name).is_dir()}
            counted = folders - uncounted
            if training and (over := len(counted & self.jobs.busy()) + training - share.training) > 0:
                way_out = f"Wait for {over} to finish, or pause as many of yours."
                raise RunError(f"{who} may train {share.training} runs at a time. {way_out}")
            if stored and (over := len(_distinct(one / "run.json" for one in counted)) + stored - share.stored) > 0:
                raise RunError(f"{who} may keep {share.stored} runs. Delete {over} of yours{ending}")
            files = (folder / name for folder in folders for name in saved.FILES)
            if stored and sum(_distinct(files).values()) > share.megabytes * 1e6:
                raise RunError(f"{who} may keep {share.megabytes:,} MB of runs. Delete some of yours{ending}")


def _distinct(paths: Iterable[Path]) -> dict[object, int]:
    """The size of each file, however many names it has."""
    sizes: dict[object, int] = {}
    for path in paths:
        with suppress(OSError):  # the run has no such file, or a worker is replacing it just now
            found = path.stat()
            sizes[found.st_ino or path] = found.st_size
    return sizes


def _on_built_in_data(job: Job) -> bool:
    try:
        return not job.own_text.characters
    except RunError:
        return False


def _without_text(legend: Json, frames: list[Json]) -> tuple[Json, list[Json]]:
    """What stays is named here, so that anything new in a frame is private until it is added."""
    public: Json = {key: legend[key] for key in ("scores", "held_out", "parameters") if key in legend} | {"maps": []}
    if "hover" in legend.get("points", {}):  # a classifier's dots still say something without their rows
        public["points"] = {key: legend["points"][key] for key in ("title", "groups")}
    numbers = ("step", "seconds", "loss", "metrics", "points")
    return public, [{key: f[key] for key in numbers if key in f} | {"example": [], "maps": []} for f in frames]


def _check_training(recipe: Recipe, characters: int) -> None:
    check_recipe(recipe)
    if characters > MOST_CHARACTERS:
        raise RunError(f"In a class, training text may have {MOST_CHARACTERS:,} characters. Use a part of yours.")


def check_recipe(recipe: Recipe) -> None:
    if recipe.is_heavy:
        raise RunError("That model is too large to train in a class. Choose a smaller size, or start from BERT-tiny.")
    if recipe.steps > MOST_STEPS:
        raise RunError(f"In a class a run may have {MOST_STEPS:,} steps, not {recipe.steps:,}. Choose fewer.")
