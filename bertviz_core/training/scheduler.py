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
from bertviz_core.training import run_files
from bertviz_core.training.job import DataSummary, TrainingJob, WorkerProcess, describe_data
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.run_store import RunStore, history_stamp, remove_run

ABANDONED_AFTER = 60.0  # seconds without anyone watching
MAX_QUEUED = 100


class JobScheduler(RunStore):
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
        self.max_workers = workers or min(4, max(2, self.cores // 2))  # two, so that an experiment runs side by side
        self.workers: list[WorkerProcess] = []
        self.queue: deque[TrainingJob] = deque()

    def start(self, recipe: Recipe, data: TrainingData | None = None, share: bool = False) -> TrainingJob:
        """With `share`, work that an equal job does or has done is not done again."""
        self._check_queue_length()
        run_files.write_run(folder := self._new_folder(), TrainingRun(recipe), data := data or TrainingData())
        with self._lock:
            job, duplicate = self.get(folder.name), self.find_duplicate(recipe, data) if share else None
            job.digest, job.data_summary, job.target_step = (
                data.digest,
                DataSummary(data.characters, data.digest),
                recipe.steps,
            )
            job.data_name = describe_data(recipe.task, data)
            if duplicate is None:
                self.resume(job)
            elif duplicate.active:
                self._follow(job, duplicate.leader_or_self)
            else:
                self._copy_from(job, duplicate)
        return job

    def _follow(self, job: TrainingJob, leader: TrainingJob) -> None:
        job.leader, job.run, job.state = leader, leader.run, "following"

    def _release_followers(self, leader: TrainingJob, position: int = 0) -> None:
        """A leader has stopped or been requeued. Unfinished followers follow it again, or else the first of them."""
        new_leader = leader if leader.state == "queued" and leader.target_step == leader.run.recipe.steps else None
        for job in self.followers(leader):
            self._copy_from(job, leader)
            if job.pausing or job.run.problem or job.run.step >= job.target_step or self._is_abandoned(job):
                continue
            if new_leader and new_leader.target_step == job.target_step:
                self._follow(job, new_leader)
            else:
                job.state, new_leader = "queued", new_leader or job
                self.queue.insert(position, job)

    def _leave_leader(self, job: TrainingJob, leader: TrainingJob) -> None:
        """A leader that is training pauses to save a state that the follower can copy, and then resumes."""
        if leader.worker:
            leader.worker.send(pause=True)
        else:
            self._copy_from(job, leader)

    def _check_queue_length(self) -> None:
        if len(self.queue) >= MAX_QUEUED:
            raise RunError(f"{MAX_QUEUED} runs are waiting already. Try again in a minute.")

    def resume(self, job: TrainingJob, until: int | None = None) -> None:
        """Train up to step `until`, or to the end."""
        if job.recorded:
            raise RunError("This run is a recording. Press Train to start one of your own.")
        with self._lock:
            if not job.active and not job.folder.is_dir():
                raise RunError("This run has been deleted. Press Train to start another.")
            if self._jobs.setdefault(job.id, job) is not job:
                raise RunError("This page was open too long to steer that run. Reload it.")
            until = min(until or job.run.recipe.steps, job.run.recipe.steps)
            if job.worker and until < job.target_step:
                job.worker.send(pause=True)  # it was told to go further; if it stops short, the job is queued again
            if job.leader and until < job.target_step:
                self._leave_leader(job, job.leader)
            job.target_step, job.pausing, job.watched_at = until, False, time.monotonic()
            if not job.active and job.run.step < job.target_step:
                self._check_queue_length()
                job.state, job.run.problem = "queued", ""
                self.queue.append(job)
                self._dispatch()

    def train_more(self, job: TrainingJob, steps: int) -> None:
        with self._lock:
            if job.status == "finished" and not job.recorded:
                job.run.recipe = job.run.recipe.extended(steps)
            self.resume(job)

    def pause(self, job: TrainingJob) -> None:
        """The worker saves the run and is then free for the next one."""
        with self._lock:
            job.pausing = True
            if job.worker:
                job.worker.send(pause=True)
            elif job.leader:
                self._leave_leader(job, job.leader)
            elif job.active:
                position = self.queue.index(job)
                self.queue.remove(job)
                job.state = "idle"
                self._release_followers(job, position)

    def delete(self, job: TrainingJob) -> None:
        if job.recorded:
            raise RunError("This run is a recording that ships with the app, so it cannot be deleted.")
        with self._lock:
            if job.leader:
                job.leader, job.state, job.run = None, "idle", TrainingRun(job.run.recipe)
            self.pause(job)
            self._jobs.pop(job.id, None)
            if job.worker:
                job.worker.process.kill()
                job.worker.process.wait()
            run_files.recover(job.folder)
            if self.followers(job):  # they go on from its last save, once the dead worker has been cleared away
                with suppress(RunError):
                    job.run = run_files.read_run(job.folder)
                self._release_followers(job)
            remove_run(job.folder)

    def queue_position(self, job: TrainingJob) -> int:
        """In the queue, from 1; 0 if it is not waiting."""
        with self._lock:
            return self.queue.index(job.leader_or_self) + 1 if job.status == "queued" else 0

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

    def _spawn(self) -> WorkerProcess:
        self.workers.append(worker := WorkerProcess(self.device, self.niceness))
        threading.Thread(target=self._listen, args=(worker,), daemon=True).start()
        return worker

    def _is_abandoned(self, job: TrainingJob) -> bool:
        if any(map(self.is_present, list(job.watchers))):
            job.watched_at = time.monotonic()
        return time.monotonic() - job.watched_at > ABANDONED_AFTER

    def _dispatch(self) -> None:
        for job in [job for job in self.queue if self._is_abandoned(job)]:
            self.pause(job)
        while self.queue:
            worker = next((worker for worker in self.workers if worker.is_free), None)
            if worker is None and len(self.workers) >= self.max_workers:
                return
            job = self.queue.popleft()
            job.worker, job.state, job.activity = worker or self._spawn(), "running", "Starting a worker"
            job.worker.job, recipe = job, job.run.recipe
            threads = max(1, self.cores // self.max_workers) if recipe.is_heavy else 1
            job.worker.send(
                folder=str(job.folder),
                until=job.target_step,
                steps=recipe.steps,
                restarts=recipe.restarts,
                threads=threads,
            )

    def _listen(self, worker: WorkerProcess) -> None:
        with worker.process as process:
            for line in process.stdout or ():
                with self._lock, suppress(json.JSONDecodeError):  # a dying worker may leave half a line
                    if worker.job:
                        self._handle_event(worker.job, json.loads(line))
            with self._lock:
                self.workers.remove(worker)
                if worker.job:
                    self._finish_job(worker.job, "The training process died, perhaps for lack of memory.")
                self._dispatch()

    def _handle_event(self, job: TrainingJob, event: dict[str, Any]) -> None:
        job.activity = event.get("doing", "")
        job.run.legend = event.get("legend", job.run.legend)
        del job.run.frames[event.get("back_to", len(job.run.frames)) :]
        if "frame" in event:
            job.run.frames.append(event["frame"])
            job.first_frame_at = job.first_frame_at or (time.monotonic(), job.run.step)
        if "ended" in event:
            self._finish_job(job, event["ended"])
        elif not job.pausing and self._is_abandoned(job):
            self.pause(job)

    def _finish_job(self, job: TrainingJob, problem: str) -> None:
        if job.worker:
            job.worker.job, job.worker = None, None
        recipe = job.run.recipe
        if job.id in self._jobs:
            try:
                run_files.recover(job.folder)
                job.run, job.history_stamp = run_files.read_run(job.folder), history_stamp(job.folder)
            except RunError as error:
                problem = str(error)
        job.run.recipe, job.state, job.first_frame_at = recipe, "idle", None
        if problem:
            kept = f" The run is kept as it was at step {job.run.step}." if job.run.frames else ""
            job.run.problem = problem + kept
        elif not (job.pausing or job.run.problem) and job.run.step < job.target_step:  # resumed while it was pausing
            job.state = "queued"
            self.queue.appendleft(job)
        self._release_followers(job, position=int(job.active))
        self._dispatch()
