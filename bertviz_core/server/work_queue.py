"""The queue through which every page's computation goes. Equal requests share one job.

A pass over a short text goes to one of two workers, in the order of arrival. Under load each of the two uses half of
the cores: threads that share one matrix product stall whenever a page takes a core, and two independent passes do not.

All other jobs are long. They take turns, the small before the large, and each has a thread in which it can pause
between two layers of the model. It pauses there for a job that has passed it, or while several short texts need the
cores, and it stops if nobody waits for it. No pause is endless, so every job finishes.
"""

import atexit
import threading
import time
import traceback
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import cachetools
import torch

from bertviz_core.errors import ExplorerError
from bertviz_core.model.device import device_lock, device_unlocked, release_memory
from bertviz_core.server import cache
from bertviz_core.server.job_timer import Rates
from bertviz_core.server.queue_job import JobStatus, QueueJob, first_come, small_before_large
from bertviz_core.server.rerun_scheduler import SCHEDULER

T = TypeVar("T")

MAX_SHORT_JOBS, MAX_LONG_JOBS = 300, 100
# a batch is no quicker per token past the first; the second counts padding
FULL_BATCH_TOKENS, MAX_BATCH_TOKENS = 240, 440
BATCH_WAIT_SECONDS = 0.4  # how long a batch waits for running pages, which may still add to it
POLL_SECONDS, CROWDED_POLL_SECONDS = 0.2, 0.8  # between calls of `on_wait`, which takes time from the work
CROWD = 5  # waiting pages
SLICE_SECONDS = 0.1  # how long a job runs out of turn, after a pause
PAUSE_SECONDS = 1.0  # for the job that has the turn, and for the oldest
LONGEST_PAUSE_SECONDS = 10.0  # for any other that has started, since it may hold a lock
SHUTDOWN_SECONDS = 10.0  # how long the process waits at exit for work to reach a point where it can stop

# Maps a function to its batched form, which takes the arguments of many calls. All have the same model first.
BATCHED: dict[Callable[..., Any], Callable[[list[tuple[Any, ...]]], Sequence[Any]]] = {}


class QueueFullError(ExplorerError):
    """Too much work is waiting."""


class _AbandonedError(Exception):
    """Nobody waits for the job any more."""


class WorkQueue:
    def __init__(self, cores: int = 1) -> None:
        self._cores = cores
        self._changed = threading.Condition()
        self._jobs: dict[Hashable, QueueJob] = {}  # waiting and running
        self._short_waiting: list[QueueJob] = []
        self._short_running: list[QueueJob] = []
        self._long: list[QueueJob] = []  # waiting, running and paused
        self._rates: Rates = cachetools.LRUCache(1000)
        self._local = threading.local()
        self._closed = False
        self._workers = [
            threading.Thread(target=self._serve_short_jobs, daemon=True, name="queue-short")
            for _ in range(min(cores, 2))
        ]
        for thread in self._workers:
            thread.start()
        atexit.register(self.close)

    def close(self) -> None:
        """Python kills daemon threads at exit. One that is inside torch, even to free a tensor, aborts the process."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        for thread in self._workers:
            thread.join(max(0.0, deadline - time.monotonic()))

    def result(
        self,
        function: Callable[..., T],
        args: tuple[Any, ...],
        long: bool = False,
        since: float | None = None,
        on_wait: Callable[[JobStatus], None] = lambda status: None,
        presented: bool = False,
    ) -> T:
        """Return `function(*args)`. A `long` job also gets `progress=`. `on_wait` may raise to stop waiting."""
        if (found := cache.get(key := cache.make_key(function, args))) is not cache.MISSING:
            return found
        with SCHEDULER.suspended():
            with self._changed:
                if (found := cache.get(key)) is not cache.MISSING:
                    return found
                job = self._jobs.get(key) or self._add(key, function, args, long, since or time.monotonic(), presented)
                job.waiters, job.presenters, pause = job.waiters + 1, job.presenters + presented, POLL_SECONDS
                self._dispatch()
            try:
                while not job.done.wait(pause):
                    on_wait(self._poll(job))
                    pause = CROWDED_POLL_SECONDS if len(self._jobs) + job.waiters > CROWD else POLL_SECONDS
            finally:
                with self._changed:
                    job.waiters, job.presenters = job.waiters - 1, job.presenters - presented
                    job.left_at = time.monotonic()
        if job.error:
            raise job.error
        return job.result

    def yield_to_shorter_work(self, *hook_arguments: Any) -> None:
        """Work calls this wherever it can pause or stop."""
        if (job := getattr(self._local, "job", None)) is None:
            return
        with device_unlocked(job.device), self._changed:
            job.timer.pause()
            job.paused_at = time.monotonic()
            if not self._may_run(job):
                self._dispatch()
                while not (self._may_run(job) or job.abandoned or self._closed):
                    self._changed.wait(SLICE_SECONDS)
            if job.abandoned or self._closed:
                self._forget(job)
                raise _AbandonedError
            job.timer.resume()
            self._set_num_threads(is_crowded=not self._has_turn(job) or self._short_count + len(SCHEDULER) > 0)

    def _add(
        self,
        key: Hashable,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        long: bool,
        since: float,
        presented: bool,
    ) -> QueueJob:
        job = QueueJob(key, function, args, long, since, self._rates)
        line, limit = (self._short_waiting, MAX_SHORT_JOBS) if job.is_short else (self._long, MAX_LONG_JOBS)
        if not presented and sum(not other.abandoned for other in line) >= limit:
            raise QueueFullError("The server's queue is full. Try again in a minute.")
        job.since = max([since, *(other.since for other in line if other.thread)])  # only size passes a started job
        self._jobs[key] = job
        line.append(job)
        return job

    def _poll(self, job: QueueJob) -> JobStatus:
        with self._changed:
            if job.is_short:
                pending = first_come(self._short_waiting)
                return JobStatus(pending.index(job) + 1 if job in pending else 0, 0, 0, 0.0)
            self._start_long_jobs()  # the order also changes as time passes
            order = small_before_large(self._long)
            ahead = order[: order.index(job)] if job in order else []
            seconds = sum(one.timer.seconds_left for one in [*ahead, job] if not one.timer.is_guess)
            return JobStatus(len(ahead), *job.timer.progress, seconds)

    def _dispatch(self) -> None:
        self._start_long_jobs()
        self._changed.notify_all()

    def _drop_abandoned(self, line: list[QueueJob]) -> None:
        for job in [job for job in line if job.abandoned and not job.thread]:
            line.remove(job)
            self._forget(job)

    def _forget(self, job: QueueJob) -> None:
        """Whoever asks from now on gets a new job."""
        if self._jobs.get(job.key) is job:
            del self._jobs[job.key]

    @property
    def _short_count(self) -> int:
        return len(self._short_waiting) + len(self._short_running)

    def _has_turn(self, job: QueueJob) -> bool:
        return small_before_large(self._long)[:1] == [job]

    def _may_run(self, job: QueueJob) -> bool:
        now, has_turn = time.monotonic(), self._has_turn(job)
        room_beside = 1 if self._cores > 1 and job.device.type == "cpu" else 0  # for so many short texts
        if now < job.runs_until or (has_turn and (job.presenters or self._short_count <= room_beside)):
            return True
        is_oldest = all(job.since <= other.since or other.abandoned for other in self._long)
        if now - job.paused_at < (PAUSE_SECONDS if has_turn or is_oldest else LONGEST_PAUSE_SECONDS):
            return False
        job.runs_until = now + SLICE_SECONDS
        return True

    def _start_long_jobs(self) -> None:
        """The one that has the turn, and the oldest. The rest take no memory yet."""
        self._drop_abandoned(self._long)
        if self._closed or not (order := small_before_large(self._long)):
            return
        for job in (order[0], min(order, key=lambda job: job.since)):
            if not job.thread:
                job.thread = threading.Thread(target=self._serve_long_job, args=(job,), daemon=True, name="queue-long")
                self._workers = [*filter(threading.Thread.is_alive, self._workers), job.thread]
                job.thread.start()

    def _serve_long_job(self, job: QueueJob) -> None:
        self._local.job = job
        self._run([job])
        with self._changed:
            if not job.error:
                job.timer.finish()
            self._finish([job], self._long)
        release_memory()

    def _serve_short_jobs(self) -> None:
        while True:
            with self._changed:
                while not (self._closed or (batch := self._next_batch())):
                    self._changed.wait(BATCH_WAIT_SECONDS / 12 if self._short_waiting else None)
                if self._closed:
                    return
                self._set_num_threads(is_crowded=self._short_count + len(self._long) + len(SCHEDULER) > 1)
            self._run(batch)
            with self._changed:
                self._finish(batch, self._short_running)
            del batch  # it holds the model and the results

    def _next_batch(self) -> list[QueueJob]:
        """The next job, batched with similar ones: a short text costs little more than reading the weights."""
        self._drop_abandoned(self._short_waiting)
        if not (pending := first_come(self._short_waiting)):
            return []
        batch = [first := pending[0]]
        if first.function in BATCHED and not first.presenters:
            batchable = [job for job in pending if job.function is first.function and job.args[0] is first.args[0]]
            has_room = sum(job.tokens for job in batchable) < FULL_BATCH_TOKENS
            if has_room and len(SCHEDULER) and time.monotonic() - first.added_at < BATCH_WAIT_SECONDS:
                return []
            batch = sorted(batchable, key=lambda job: abs(job.tokens - first.tokens))
            while len(batch) > 1 and len(batch) * max(job.tokens for job in batch) > MAX_BATCH_TOKENS:
                batch.pop()
        self._short_waiting = [job for job in self._short_waiting if job not in batch]
        self._short_running += batch
        return batch

    def _set_num_threads(self, is_crowded: bool) -> None:
        """torch keeps this number for each thread."""
        if self._cores > 1 and torch.get_num_threads() != (count := self._cores // 2 if is_crowded else self._cores):
            torch.set_num_threads(count)

    def _finish(self, batch: list[QueueJob], line: list[QueueJob]) -> None:
        for job in batch:
            if not job.error:
                cache.put(job.key, job.result)
            self._forget(job)
            job.done.set()
            line.remove(job)
        self._dispatch()

    def _run(self, batch: list[QueueJob]) -> None:
        first = batch[0]

        def progress(done: int, total: int) -> None:
            with self._changed:
                first.timer.record(done, total)
            self.yield_to_shorter_work()

        try:
            with device_lock(first.device):
                self.yield_to_shorter_work()
                if len(batch) > 1:
                    results = BATCHED[first.function]([job.args for job in batch])
                else:
                    results = [
                        first.function(*first.args, **({"progress": progress} if first.reports_progress else {}))
                    ]
            for job, result in zip(batch, results, strict=True):
                job.result = result
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # they hold the model's activations
            first.error = error if len(batch) == 1 else None
            for job in batch if len(batch) > 1 else ():  # one visitor's bad text must not fail the others'
                self._run([job])


QUEUE = WorkQueue(torch.get_num_threads())
