"""Runs as background jobs: a queue, and a few worker processes that take from it.

A run's folder is the truth. A worker has it to itself while it trains, and sends frames as they come. When the worker
ends or dies, the job reads the folder again, so what is shown is always a state that training can go on from.

Equal runs are trained once. The later ones follow the first: they show its frames, and when it stops they take a copy
of its folder and go on by themselves. So a class shares the work, and everyone still has a run of their own.
"""

import json
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bertviz_core.errors import RunError
from bertviz_core.training import saved
from bertviz_core.training.job import Job, OwnText, Worker, describe_data
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import Data, Run
from bertviz_core.training.runs import MOST_REMEMBERED as MOST_REMEMBERED
from bertviz_core.training.runs import Runs, remove, stamp_of

ABANDONED_AFTER = 60.0  # seconds without anyone watching
MOST_WAITING = 100


class Jobs(Runs):
    def __init__(
        self,
        home: Path,
        device: str = "auto",
        workers: int | None = None,
        is_present: Callable[[str], bool] = lambda session: False,
        niceness: int = 0,
    ) -> None:
        """`is_present(session)` says whether a watcher is still connected. `niceness` lets pages go before workers."""
        super().__init__(home)
        self.device, self.is_present, self.niceness = device, is_present, niceness
        self.cores = os.cpu_count() or 1
        self.most_workers = workers or min(4, max(2, self.cores // 2))  # two, so that an experiment runs side by side
        self.workers: list[Worker] = []
        self.waiting: deque[Job] = deque()

    def start(self, recipe: Recipe, data: Data | None = None, share: bool = False) -> Job:
        """With `share`, work that an equal job does or has done is not done again."""
        self._check_room()
        saved.write_run(folder := self._new_folder(), Run(recipe), data := data or Data())
        with self._lock:
            job, twin = self.get(folder.name), self.twin(recipe, data) if share else None
            job.digest, job.own_text, job.until = data.digest, OwnText(data.characters, data.digest), recipe.steps
            job.data_name = describe_data(recipe.task, data)
            if twin is None:
                self.resume(job)
            elif twin.active:
                self._follow(job, twin.working)
            else:
                self._take_copy(job, twin)
        return job

    def _follow(self, job: Job, leader: Job) -> None:
        job.leader, job.run, job.state = leader, leader.run, "following"

    def _release(self, leader: Job, place: int = 0) -> None:
        """After a leader has stopped or been requeued. Those who want more follow it again, or the first of them."""
        heir = leader if leader.state == "queued" and leader.until == leader.run.recipe.steps else None
        for job in self.followers(leader):
            self._take_copy(job, leader)
            if job.pausing or job.run.problem or job.run.step >= job.until or self._abandoned(job):
                continue
            if heir and heir.until == job.until:
                self._follow(job, heir)
            else:
                job.state, heir = "queued", heir or job
                self.waiting.insert(place, job)

    def _leave_leader(self, job: Job, leader: Job) -> None:
        """A leader that is training saves for it, and goes straight on."""
        if leader.worker:
            leader.worker.tell(pause=True)
        else:
            self._take_copy(job, leader)

    def _check_room(self) -> None:
        if len(self.waiting) >= MOST_WAITING:
            raise RunError(f"{MOST_WAITING} runs are waiting already. Try again in a minute.")

    def resume(self, job: Job, until: int | None = None) -> None:
        """Train up to step `until`, or to the end."""
        if job.recorded:
            raise RunError("This run is a recording. Press Train to start one of your own.")
        with self._lock:
            if not job.active and not job.folder.is_dir():
                raise RunError("This run has been deleted. Press Train to start another.")
            if self._jobs.setdefault(job.id, job) is not job:
                raise RunError("This page was open too long to steer that run. Reload it.")
            until = min(until or job.run.recipe.steps, job.run.recipe.steps)
            if job.worker and until < job.until:
                job.worker.tell(pause=True)  # it was told to go further; if it stops short, the job is queued again
            if job.leader and until < job.until:
                self._leave_leader(job, job.leader)
            job.until, job.pausing, job.watched_at = until, False, time.monotonic()
            if not job.active and job.run.step < job.until:
                self._check_room()
                job.state, job.run.problem = "queued", ""
                self.waiting.append(job)
                self._dispatch()

    def train_more(self, job: Job, steps: int) -> None:
        with self._lock:
            if job.status == "finished" and not job.recorded:
                job.run.recipe = job.run.recipe.extended(steps)
            self.resume(job)

    def pause(self, job: Job) -> None:
        """The worker saves the run and is then free for the next one."""
        with self._lock:
            job.pausing = True
            if job.worker:
                job.worker.tell(pause=True)
            elif job.leader:
                self._leave_leader(job, job.leader)
            elif job.active:
                place = self.waiting.index(job)
                self.waiting.remove(job)
                job.state = "idle"
                self._release(job, place)

    def delete(self, job: Job) -> None:
        if job.recorded:
            raise RunError("This run is a recording that ships with the app, so it cannot be deleted.")
        with self._lock:
            if job.leader:
                job.leader, job.state, job.run = None, "idle", Run(job.run.recipe)
            self.pause(job)
            self._jobs.pop(job.id, None)
            if job.worker:
                job.worker.process.kill()
                job.worker.process.wait()
            saved.recover(job.folder)
            if self.followers(job):  # they go on from its last save, once the dead worker has been cleared away
                with suppress(RunError):
                    job.run = saved.read_run(job.folder)
                self._release(job)
            remove(job.folder)

    def place(self, job: Job) -> int:
        """In the queue, from 1; 0 if it is not waiting."""
        with self._lock:
            return self.waiting.index(job.working) + 1 if job.status == "queued" else 0

    def warm_up(self) -> None:
        """Start a worker ahead of need: importing torch takes longer than the smallest run."""
        with self._lock:
            if not self.workers:
                self._spawn()

    def close(self) -> None:
        """Give running jobs a moment to save, then end the workers."""
        with self._lock:
            for job in [*self.followers(), *self._jobs.values()]:
                self.pause(job)
            workers = list(self.workers)
        deadline = time.monotonic() + 5
        while any(worker.job for worker in workers) and time.monotonic() < deadline:
            time.sleep(0.05)
        for worker in workers:
            worker.process.kill()
            worker.process.wait()

    def _spawn(self) -> Worker:
        self.workers.append(worker := Worker(self.device, self.niceness))
        threading.Thread(target=self._listen, args=(worker,), daemon=True).start()
        return worker

    def _abandoned(self, job: Job) -> bool:
        if any(map(self.is_present, list(job.watchers))):
            job.watched_at = time.monotonic()
        return time.monotonic() - job.watched_at > ABANDONED_AFTER

    def _dispatch(self) -> None:
        for job in [job for job in self.waiting if self._abandoned(job)]:
            self.pause(job)
        while self.waiting:
            worker = next((worker for worker in self.workers if worker.is_free), None)
            if worker is None and len(self.workers) >= self.most_workers:
                return
            job = self.waiting.popleft()
            job.worker, job.state, job.doing = worker or self._spawn(), "running", "Starting a worker"
            job.worker.job, recipe = job, job.run.recipe
            threads = max(1, self.cores // self.most_workers) if recipe.is_heavy else 1
            job.worker.tell(
                folder=str(job.folder), until=job.until, steps=recipe.steps, restarts=recipe.restarts, threads=threads
            )

    def _listen(self, worker: Worker) -> None:
        with worker.process as process:
            for line in process.stdout or ():
                with self._lock, suppress(json.JSONDecodeError):  # a dying worker may leave half a line
                    if worker.job:
                        self._hear(worker.job, json.loads(line))
            with self._lock:
                self.workers.remove(worker)
                if worker.job:
                    self._end(worker.job, "The training process died, perhaps for lack of memory.")
                self._dispatch()

    def _hear(self, job: Job, event: dict[str, Any]) -> None:
        job.doing = event.get("doing", "")
        job.run.legend = event.get("legend", job.run.legend)
        del job.run.frames[event.get("back_to", len(job.run.frames)) :]
        if "frame" in event:
            job.run.frames.append(event["frame"])
            job.first_heard = job.first_heard or (time.monotonic(), job.run.step)
        if "ended" in event:
            self._end(job, event["ended"])
        elif not job.pausing and self._abandoned(job):
            self.pause(job)

    def _end(self, job: Job, problem: str) -> None:
        if job.worker:
            job.worker.job, job.worker = None, None
        recipe = job.run.recipe
        if job.id in self._jobs:
            try:
                saved.recover(job.folder)
                job.run, job.read_from = saved.read_run(job.folder), stamp_of(job.folder)
            except RunError as error:
                problem = str(error)
        job.run.recipe, job.state, job.first_heard = recipe, "idle", None
        if problem:
            job.run.problem = problem + f" The run is kept as it was at step {job.run.step}." * bool(job.run.frames)
        elif not (job.pausing or job.run.problem) and job.run.step < job.until:  # resumed while it was pausing
            job.state = "queued"
            self.waiting.appendleft(job)
        self._release(job, place=int(job.active))
        self._dispatch()
