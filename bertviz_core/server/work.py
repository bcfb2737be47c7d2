"""The one queue, through which every page's computation goes.

There are three lanes: short work, one pass over a long text, and long jobs. Each has one worker, which bounds the
memory in flight, and serves whoever began to wait first. Between two layers of the model a worker gives way to the
lanes before its own, and drops work that nobody waits for. Equal requests share one job.

Short work has a second worker. In a crowd each takes half of the cores: threads that share one product wait for each
other whenever a page needs a core, and two passes side by side do not.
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

from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError
from bertviz_core.model.device import device_lock, release_memory
from bertviz_core.server import cache
from bertviz_core.server.turns import TURNS

T = TypeVar("T")

SHORT, LARGE, LONG = range(3)
MAX_WAITING = (300, 40, 60)  # jobs in each lane
SHORT_CHARACTERS = 600  # of any one text; about 128 tokens
FULL_BATCH, MAX_BATCH = 240, 440  # tokens: past the first, more are hardly quicker for each; the second is with padding
TOKEN = re.compile(r"[A-Za-z]{1,9}|\S")  # near enough, for any tokenizer
LINGER = 0.12  # seconds that a batch may wait for pages that are still running, and may yet add to it
PAUSES = (0.2, 0.5)  # seconds until a waiter first hears news, and between those of short work, which has no progress
PATIENCE = 0.5  # seconds: how long a job outlives its last waiter, who may only be redrawing, or gives way at a time
CLOSING = 10.0  # seconds for which the end of the process waits for work to reach a place where it can stop

# By function: another that takes many requests' arguments, of which the first is the same model, and answers them all.
BATCHED: dict[Callable[..., Any], Callable[[list[tuple[Any, ...]]], Sequence[Any]]] = {}


class QueueFullError(ExplorerError):
    """Too much work is waiting."""


class _AbandonedError(Exception):
    """Nobody waits for the job any more."""


@dataclass(eq=False)
class Job:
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
        return not self.waiters and time.monotonic() - self.left_at > PATIENCE


def _texts(values: Sequence[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, tuple):
            yield from _texts(value)
        elif is_dataclass(value) and not isinstance(value, Reader | cache.Keyed):
            yield from _texts(list(vars(value).values()))


class Queue:
    def __init__(self, cores: int = 1) -> None:
        self._cores = cores
        self._changed = threading.Condition()
        self._jobs: dict[Hashable, Job] = {}  # waiting and running
        self._waiting: list[list[Job]] = [[] for _ in MAX_WAITING]
        self._running: list[list[Job]] = [[] for _ in MAX_WAITING]
        self._worker = threading.local()
        self._closed = False
        self._threads = [
            threading.Thread(target=self._serve, args=(lane,), daemon=True, name=f"queue-{lane}")
            for lane in [SHORT] * min(cores, 2) + [LARGE, LONG]
        ]
        for thread in self._threads:
            thread.start()
        atexit.register(self.close)

    def close(self) -> None:
        """Python ends daemon threads where they stand. One that stands in torch, even to free a tensor, aborts it."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        deadline = time.monotonic() + CLOSING
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def result(
        self,
        function: Callable[..., T],
        args: tuple[Any, ...],
        long: bool = False,
        since: float | None = None,
        waiting: Callable[[int, tuple[int, int]], None] = lambda place, progress: None,
    ) -> T:
        """`function(*args)`; a long one also gets `progress=`. `waiting` hears its place in line, and may raise."""
        if (found := cache.look_up(key := cache.key_of(function, args))) is not cache.MISSING:
            return found
        with TURNS.set_aside():
            with self._changed:
                if (found := cache.look_up(key)) is not cache.MISSING:
                    return found
                job = self._jobs.get(key) or self._add(key, function, args, long, since or time.monotonic())
                job.waiters, pause = job.waiters + 1, PAUSES[0]
            try:
                while not job.done.wait(pause):
                    waiting(self._place(job), job.progress)
                    pause = PAUSES[job.lane == SHORT]
            finally:
                with self._changed:
                    job.waiters, job.left_at = job.waiters - 1, time.monotonic()
        if job.error:
            raise job.error
        return job.result

    def give_way(self, *hook_arguments: Any) -> None:
        """Called from inside work, as often as it can stop."""
        if (lane := getattr(self._worker, "lane", SHORT)) == SHORT:
            return
        with self._changed:
            if not self._worker.holds_device:
                self._changed.wait_for(lambda: not any(self._waiting[:lane] + self._running[:lane]), PATIENCE)
            if (job := self._running[lane][0]).abandoned or self._closed:
                del self._jobs[job.key]  # whoever asks from now on gets a new job
                raise _AbandonedError

    def _add(self, key: Hashable, function: Callable[..., Any], args: tuple[Any, ...], long: bool, since: float) -> Job:
        texts = ["", *_texts(args)]
        lane = LONG if long else LARGE if max(map(len, texts)) > SHORT_CHARACTERS else SHORT
        if sum(not job.abandoned for job in self._waiting[lane]) >= MAX_WAITING[lane]:
            raise QueueFullError("The server's queue is full. Try again in a minute.")
        self._jobs[key] = job = Job(
            key, function, args, lane, since, 2 + len(TOKEN.findall(" ".join(texts))) if lane == SHORT else 0
        )
        self._waiting[lane] = sorted([*self._waiting[lane], job], key=lambda job: job.since)
        self._changed.notify_all()
        return job

    def _place(self, job: Job) -> int:
        with self._changed:
            line = [other for other in self._waiting[job.lane] if not other.abandoned]
            return line.index(job) + 1 if job in line else 0

    def _take(self, lane: int) -> list[Job]:
        """The next job. A short text costs little more than reading the weights, so it takes its like along."""
        for job in [job for job in self._waiting[lane] if job.abandoned]:
            self._waiting[lane].remove(job)
            del self._jobs[job.key]
        if not (line := self._waiting[lane]):
            return []
        batch = [first := line[0]]
        if lane == SHORT and first.function in BATCHED:
            alike = [job for job in line if job.function is first.function and job.args[0] is first.args[0]]
            has_room = sum(job.tokens for job in alike) < FULL_BATCH
            if has_room and len(TURNS) and time.monotonic() - first.added_at < LINGER:
                return []
            batch = sorted(alike, key=lambda job: abs(job.tokens - first.tokens))
            while len(batch) > 1 and len(batch) * max(job.tokens for job in batch) > MAX_BATCH:
                batch.pop()
        self._waiting[lane] = [job for job in line if job not in batch]
        self._running[lane] += batch
        return batch

    def _serve(self, lane: int) -> None:
        self._worker.lane = lane
        while True:
            with self._changed:
                while not (self._closed or (batch := self._take(lane))):
                    self._changed.wait(LINGER / 12 if self._waiting[lane] else None)
                if self._closed:
                    return
                is_crowded = lane == SHORT and len(self._running[lane]) + len(self._waiting[lane]) + len(TURNS) > 1
            self._use_cores(self._cores // 2 if is_crowded else self._cores)
            self._run(batch)
            with self._changed:
                self._finish(batch)
            del batch  # it holds the model and the results
            if lane != SHORT:
                release_memory()

    def _use_cores(self, count: int) -> None:
        """The number is each thread's own."""
        if self._cores > 1 and torch.get_num_threads() != count:
            torch.set_num_threads(count)

    def _finish(self, batch: list[Job]) -> None:
        for job in batch:
            if not job.error:
                cache.keep(job.key, job.result)
            if self._jobs.get(job.key) is job:
                del self._jobs[job.key]
            job.done.set()
            self._running[job.lane].remove(job)
        self._changed.notify_all()

    def _run(self, batch: list[Job]) -> None:
        first = batch[0]

        def progress(done: int, total: int) -> None:
            first.progress = (done, total)
            self.give_way()

        device = next((arg.device for arg in first.args if isinstance(arg, Reader)), torch.device("cpu"))
        self._worker.holds_device = device.type == "mps"  # then nobody else could run meanwhile
        try:
            with device_lock(device):
                if len(batch) > 1:
                    results = BATCHED[first.function]([job.args for job in batch])
                else:
                    results = [first.function(*first.args, **({"progress": progress} if first.lane == LONG else {}))]
            for job, result in zip(batch, results, strict=True):
                job.result = result
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # they hold the model's activations
            first.error = error if len(batch) == 1 else None
            for job in batch if len(batch) > 1 else ():  # one visitor's bad text must not fail the others'
                self._run([job])


QUEUE = Queue(torch.get_num_threads())
