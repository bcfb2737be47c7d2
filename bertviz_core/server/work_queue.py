"""The queue through which every page's computation goes.

It has three lanes, in order of priority: a pass over a short text, a pass over a long text, and a long job. Each lane
has one worker, which bounds the memory in use, and serves whoever began to wait first. Between two layers of the model,
a worker yields to the lanes of higher priority, and drops work that nobody waits for. Equal requests share one job.

Short texts have a second worker. Under load each of the two uses half of the cores: threads that share one matrix
product stall whenever a page takes a core, and two independent passes do not.
"""

import atexit
import re
import threading
import time
import traceback
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Any, TypeVar

import torch

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.errors import ExplorerError
from bertviz_core.model.device import device_lock, release_memory
from bertviz_core.server import cache
from bertviz_core.server.rerun_scheduler import SCHEDULER

T = TypeVar("T")

SHORT_TEXT, LONG_TEXT, LONG_JOB = range(3)
MAX_WAITING = (300, 40, 60)  # jobs in each lane
MAX_SHORT_CHARACTERS = 600  # of any one text; about 128 tokens
# a batch is no quicker per token past the first; the second counts padding
FULL_BATCH_TOKENS, MAX_BATCH_TOKENS = 240, 440
TOKEN = re.compile(r"[A-Za-z]{1,9}|\S")  # estimates the token count for any tokenizer
BATCH_WAIT_SECONDS = 0.4  # how long a batch waits for running pages, which may still add to it
POLL_SECONDS = (
    0.2,
    0.5,
)  # between calls of `on_wait`; the second is for short texts, after the first call
GRACE_SECONDS = 0.5  # how long a job outlives its last waiter (who may be rerunning), and the longest yield
SHUTDOWN_SECONDS = 10.0  # how long the process waits at exit for work to reach a point where it can stop

# Maps a function to its batched form, which takes the arguments of many calls. All have the same model first.
BATCHED: dict[Callable[..., Any], Callable[[list[tuple[Any, ...]]], Sequence[Any]]] = {}


class QueueFullError(ExplorerError):
    """Too much work is waiting."""


class _AbandonedError(Exception):
    """Nobody waits for the job any more."""


@dataclass(eq=False)
class QueueJob:
    key: Hashable
    function: Callable[..., Any]
    args: tuple[Any, ...]
    lane: int
    since: float
    tokens: int
    added_at: float = field(default_factory=time.monotonic)
    waiters: int = 0
    left_at: float = 0.0
    progress: tuple[int, int] = (0, 0)
    done: threading.Event = field(default_factory=threading.Event)
    result: Any = None
    error: Exception | None = None

    @property
    def abandoned(self) -> bool:
        return not self.waiters and time.monotonic() - self.left_at > GRACE_SECONDS


def _texts(values: Sequence[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, tuple):
            yield from _texts(value)
        elif is_dataclass(value) and not isinstance(value, LoadedModel | cache.KeyedArgument):
            yield from _texts(list(vars(value).values()))


class WorkQueue:
    def __init__(self, cores: int = 1) -> None:
        self._cores = cores
        self._changed = threading.Condition()
        self._jobs: dict[Hashable, QueueJob] = {}  # waiting and running
        self._waiting: list[list[QueueJob]] = [[] for _ in MAX_WAITING]
        self._running: list[list[QueueJob]] = [[] for _ in MAX_WAITING]
        self._worker = threading.local()
        self._closed = False
        self._threads = [
            threading.Thread(target=self._worker_loop, args=(lane,), daemon=True, name=f"queue-{lane}")
            for lane in [SHORT_TEXT] * min(cores, 2) + [LONG_TEXT, LONG_JOB]
        ]
        for thread in self._threads:
            thread.start()
        atexit.register(self.close)

    def close(self) -> None:
        """Python kills daemon threads at exit. One that is inside torch, even to free a tensor, aborts the process."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def result(
        self,
        function: Callable[..., T],
        args: tuple[Any, ...],
        long: bool = False,
        since: float | None = None,
        on_wait: Callable[[int, tuple[int, int]], None] = lambda place, progress: None,
    ) -> T:
        """Return `function(*args)`. A `long` job also gets `progress=`.

        `on_wait` is called with the job's position in the queue and its progress, and may raise to stop waiting.
        """
        if (found := cache.get(key := cache.make_key(function, args))) is not cache.MISSING:
            return found
        with SCHEDULER.suspended():
            with self._changed:
                if (found := cache.get(key)) is not cache.MISSING:
                    return found
                job = self._jobs.get(key) or self._add(key, function, args, long, since or time.monotonic())
                job.waiters, pause = job.waiters + 1, POLL_SECONDS[0]
            try:
                while not job.done.wait(pause):
                    on_wait(self._position(job), job.progress)
                    pause = POLL_SECONDS[1 if job.lane == SHORT_TEXT else 0]
            finally:
                with self._changed:
                    job.waiters, job.left_at = job.waiters - 1, time.monotonic()
        if job.error:
            raise job.error
        return job.result

    def yield_to_shorter_work(self, *hook_arguments: Any) -> None:
        """Work calls this wherever it can pause or stop."""
        if (lane := getattr(self._worker, "lane", SHORT_TEXT)) == SHORT_TEXT:
            return
        with self._changed:
            if not self._worker.holds_device:
                self._changed.wait_for(lambda: not any(self._waiting[:lane] + self._running[:lane]), GRACE_SECONDS)
            if (job := self._running[lane][0]).abandoned or self._closed:
                del self._jobs[job.key]  # whoever asks from now on gets a new job
                raise _AbandonedError

    def _add(
        self, key: Hashable, function: Callable[..., Any], args: tuple[Any, ...], long: bool, since: float
    ) -> QueueJob:
        texts = ["", *_texts(args)]
        lane = LONG_JOB if long else LONG_TEXT if max(map(len, texts)) > MAX_SHORT_CHARACTERS else SHORT_TEXT
        if sum(not job.abandoned for job in self._waiting[lane]) >= MAX_WAITING[lane]:
            raise QueueFullError("The server's queue is full. Try again in a minute.")
        self._jobs[key] = job = QueueJob(
            key, function, args, lane, since, 2 + len(TOKEN.findall(" ".join(texts))) if lane == SHORT_TEXT else 0
        )
        self._waiting[lane] = sorted([*self._waiting[lane], job], key=lambda job: job.since)
        self._changed.notify_all()
        return job

    def _position(self, job: QueueJob) -> int:
        with self._changed:
            pending = [other for other in self._waiting[job.lane] if not other.abandoned]
            return pending.index(job) + 1 if job in pending else 0

    def _next_batch(self, lane: int) -> list[QueueJob]:
        """The next job, batched with similar ones: a short text costs little more than reading the weights."""
        for job in [job for job in self._waiting[lane] if job.abandoned]:
            self._waiting[lane].remove(job)
            del self._jobs[job.key]
        if not (pending := self._waiting[lane]):
            return []
        batch = [first := pending[0]]
        if lane == SHORT_TEXT and first.function in BATCHED:
            batchable = [job for job in pending if job.function is first.function and job.args[0] is first.args[0]]
            has_room = sum(job.tokens for job in batchable) < FULL_BATCH_TOKENS
            if has_room and len(SCHEDULER) and time.monotonic() - first.added_at < BATCH_WAIT_SECONDS:
                return []
            batch = sorted(batchable, key=lambda job: abs(job.tokens - first.tokens))
            while len(batch) > 1 and len(batch) * max(job.tokens for job in batch) > MAX_BATCH_TOKENS:
                batch.pop()
        self._waiting[lane] = [job for job in pending if job not in batch]
        self._running[lane] += batch
        return batch

    def _worker_loop(self, lane: int) -> None:
        self._worker.lane = lane
        while True:
            with self._changed:
                while not (self._closed or (batch := self._next_batch(lane))):
                    self._changed.wait(BATCH_WAIT_SECONDS / 12 if self._waiting[lane] else None)
                if self._closed:
                    return
                is_crowded = (
                    lane == SHORT_TEXT and len(self._running[lane]) + len(self._waiting[lane]) + len(SCHEDULER) > 1
                )
            self._set_num_threads(self._cores // 2 if is_crowded else self._cores)
            self._run(batch)
            with self._changed:
                self._finish(batch)
            del batch  # it holds the model and the results
            if lane != SHORT_TEXT:
                release_memory()

    def _set_num_threads(self, count: int) -> None:
        """torch keeps this number for each thread."""
        if self._cores > 1 and torch.get_num_threads() != count:
            torch.set_num_threads(count)

    def _finish(self, batch: list[QueueJob]) -> None:
        for job in batch:
            if not job.error:
                cache.put(job.key, job.result)
            if self._jobs.get(job.key) is job:
                del self._jobs[job.key]
            job.done.set()
            self._running[job.lane].remove(job)
        self._changed.notify_all()

    def _run(self, batch: list[QueueJob]) -> None:
        first = batch[0]

        def progress(done: int, total: int) -> None:
            first.progress = (done, total)
            self.yield_to_shorter_work()

        device = next((arg.device for arg in first.args if isinstance(arg, LoadedModel)), torch.device("cpu"))
        self._worker.holds_device = device.type == "mps"  # then nobody else could run meanwhile
        try:
            with device_lock(device):
                if len(batch) > 1:
                    results = BATCHED[first.function]([job.args for job in batch])
                else:
                    results = [
                        first.function(*first.args, **({"progress": progress} if first.lane == LONG_JOB else {}))
                    ]
            for job, result in zip(batch, results, strict=True):
                job.result = result
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # they hold the model's activations
            first.error = error if len(batch) == 1 else None
            for job in batch if len(batch) > 1 else ():  # one visitor's bad text must not fail the others'
                self._run([job])


QUEUE = WorkQueue(torch.get_num_threads())
