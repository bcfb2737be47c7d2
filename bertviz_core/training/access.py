"""What one person may do with the server's runs: everything on their own computer, and less in a class."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bertviz_core.errors import RunError
from bertviz_core.training import archive
from bertviz_core.training.job import Job
from bertviz_core.training.jobs import Jobs
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import Data

MOST_RUNS = 200  # outside a class


@dataclass(frozen=True)
class Share:
    """How much one visitor, or the whole class, may have at once."""

    training: int  # runs that are training or waiting
    stored: int
    megabytes: int


EACH, ALL = Share(training=3, stored=12, megabytes=400), Share(training=100, stored=500, megabytes=10_000)
MOST_STEPS = 2_400
MOST_CHARACTERS = 2_000_000  # of a visitor's own training text
UPLOADS = archive.Limits(file=100_000_000, text=10_000_000, links=12 * 12 * 512**2)


class Access:
    """A lone user's: every run is theirs."""

    upload_limits = archive.Limits()

    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs

    def own(self) -> list[Job]:
        """Newest first."""
        return self.jobs.all()[::-1]

    def owns(self, job: Job) -> bool:
        return not job.recorded

    def steers(self, job: Job) -> bool:
        """Whether this person alone decides when the run pauses."""
        return self.owns(job)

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

    def _check_count(self, more: int) -> None:
        if len(list(self.jobs.home.glob("[!.]*"))) + more > MOST_RUNS:
            raise RunError(f"At most {MOST_RUNS} runs can be stored. Delete one that you no longer need.")


class ClassAccess(Access):
    """A visitor's. An empty file, .owners/VISITOR/RUN, marks each run as theirs, so ownership outlives the server."""

    upload_limits = UPLOADS
    _turn = threading.RLock()  # thirty who press Train together must find each other's jobs

    def __init__(self, jobs: Jobs, visitor: str) -> None:
        super().__init__(jobs)
        self.marks = jobs.home / ".owners" / visitor

    def own(self) -> list[Job]:
        found = []
        for mark in sorted(self.marks.glob("*"), reverse=True):
            with suppress(RunError):
                found.append(self.jobs.get(mark.name))
        return found

    def owns(self, job: Job) -> bool:
        return (self.marks / job.id).exists()

    def steers(self, job: Job) -> bool:
        return list(self.marks.parent.glob(f"*/{job.id}")) == [self.marks / job.id]

    def start(self, recipes: Sequence[Recipe], data: Data) -> list[Job]:
        """A recipe that someone has started on the same data joins their job."""
        for recipe in recipes:
            check_recipe(recipe)
        if data.characters > MOST_CHARACTERS:
            raise RunError(f"In a class, training text may have {MOST_CHARACTERS:,} characters. Use a part of yours.")
        with self._turn:
            twins = [self.jobs.twin(recipe, data) for recipe in recipes]
            gained = [twin for twin in twins if not (twin and self.owns(twin))]
            self._check_room(stored=len(gained), training=sum(not twin or twin.active for twin in gained))
            return [
                self._claim(twin or self.jobs.start(recipe, data)) for recipe, twin in zip(recipes, twins, strict=True)
            ]

    def add(self, zipped: bytes) -> Job:
        with self._turn:
            self._check_room(stored=1)
            return self._claim(self.jobs.add(zipped, self.upload_limits))

    def train_more(self, job: Job, steps: int) -> Job:
        """A run that others have too stays as it is, and a copy goes on."""
        check_recipe(job.run.recipe.extended(steps))
        with self._turn:
            self._check_owner(job)
            shared = not self.steers(job)
            self._check_room(stored=shared, training=1)
            return super().train_more(self._claim(self.jobs.copy(job)) if shared else job, steps)

    def resume(self, job: Job, until: int | None = None) -> None:
        with self._turn:
            if self.owns(job) and (self.steers(job) or not job.active):
                check_recipe(job.run.recipe)
                self._check_room(training=not job.active)
                self.jobs.resume(job, until)

    def delete(self, job: Job) -> None:
        """The files go when the last owner lets go."""
        with self._turn:
            self._check_owner(job)
            if self.steers(job):
                self.jobs.delete(job)
            (self.marks / job.id).unlink()

    def _claim(self, job: Job) -> Job:
        try:
            self.marks.mkdir(parents=True, exist_ok=True)
            (self.marks / job.id).touch()
        except OSError as error:
            raise RunError(f"The run could not be saved: {error.strerror}. Tell your teacher.") from error
        return job

    def _check_owner(self, job: Job) -> None:
        if not self.owns(job):
            raise RunError("This run is someone else's, so you can only watch it. Press Train for one of your own.")

    def _check_room(self, stored: int = 0, training: int = 0) -> None:
        for who, share, marks, way_out in (
            ("Each visitor", EACH, self.marks.glob("*"), "Delete one of yours."),
            ("The class", ALL, self.marks.parent.glob("*/*"), "Delete one of yours, or tell your teacher."),
        ):
            folders = {folder for mark in marks if (folder := self.jobs.home / mark.name).is_dir()}
            if training and len(folders & self.jobs.busy()) + training > share.training:
                raise RunError(f"{who} may train {share.training} runs at a time. Wait for one to finish, or pause it.")
            if stored and len(folders) + stored > share.stored:
                raise RunError(f"{who} may keep {share.stored} runs. {way_out}")
            if stored and sum(map(_size, folders)) > share.megabytes * 1e6:
                raise RunError(f"{who} may keep {share.megabytes:,} MB of runs. {way_out}")


def _size(folder: Path) -> int:
    try:
        return sum(path.stat().st_size for path in folder.iterdir())
    except OSError:  # a worker is replacing it just now
        return 0


def check_recipe(recipe: Recipe) -> None:
    if recipe.is_heavy:
        raise RunError("That model is too large to train in a class. Choose a smaller size, or start from BERT-tiny.")
    if recipe.steps > MOST_STEPS:
        raise RunError(f"In a class a run may have {MOST_STEPS:,} steps, not {recipe.steps:,}. Choose fewer.")
