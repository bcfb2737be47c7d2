"""A computation that pages wait for, and the order in which long ones are served."""

import re
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import is_dataclass
from typing import Any, NamedTuple

import torch

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.server.job_timer import JobTimer, Rates

MAX_SHORT_CHARACTERS = 600  # of any one text; about 128 tokens
TOKEN = re.compile(r"[A-Za-z]{1,9}|\S")  # estimates the token count for any tokenizer
GRACE_SECONDS = 0.5  # how long a job outlives its last waiter, who may be rerunning
PASSING_FACTOR = 2  # a job passes those that have so many times its own time left


class JobStatus(NamedTuple):
    place: int  # in the queue, from 1; 0 once it has the turn
    done: int
    total: int
    seconds_left: float  # with the jobs ahead of it. One whose time is only a guess adds nothing.


def _parts(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tuple):
            yield from _parts(value)
        elif is_dataclass(value) and not isinstance(value, LoadedModel | KeyedArgument):
            yield from _parts(vars(value).values())
        else:
            yield value


class QueueJob:
    def __init__(
        self, key: Hashable, function: Callable[..., Any], args: tuple[Any, ...], long: bool, since: float, rates: Rates
    ) -> None:
        self.key, self.function, self.args, self.reports_progress, self.since = key, function, args, long, since
        parts = [function, *_parts(args)]
        texts = [part for part in parts if isinstance(part, str)]
        models = [part for part in parts if isinstance(part, LoadedModel)]
        kind = (
            *(getattr(part, "__qualname__", "") for part in parts if callable(part)),
            *(model.name for model in models),
            *(part.key for part in parts if isinstance(part, KeyedArgument)),
        )
        self.tokens = 2 + len(TOKEN.findall(" ".join(texts)))
        self.is_short = not long and all(len(text) <= MAX_SHORT_CHARACTERS for text in texts)
        self.device = models[0].device if models else torch.device("cpu")
        self.timer = JobTimer(rates, kind, self.tokens)
        self.added_at = self.paused_at = time.monotonic()
        self.runs_until = 0.0  # the end of a time slice that it got out of turn
        self.thread: threading.Thread | None = None  # a long job's own, once it has started
        self.waiters, self.presenters, self.left_at = 0, 0, 0.0
        self.done = threading.Event()
        self.result: Any = None
        self.error: Exception | None = None

    @property
    def abandoned(self) -> bool:
        return not self.waiters and time.monotonic() - self.left_at > GRACE_SECONDS


def first_come(jobs: Iterable[QueueJob]) -> list[QueueJob]:
    """The presented step, and then whoever began to wait first."""
    return sorted((job for job in jobs if not job.abandoned), key=lambda job: (not job.presenters, job.since))


def small_before_large(jobs: Sequence[QueueJob]) -> list[QueueJob]:
    """The same, but each job moves up past the much larger ones before it."""
    order: list[QueueJob] = []
    for job in first_come(jobs):
        place, larger = len(order), PASSING_FACTOR * job.timer.seconds_left
        while place and not order[place - 1].presenters and order[place - 1].timer.seconds_left > larger:
            place -= 1
        order.insert(place, job)
    return order
