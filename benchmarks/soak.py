"""Thirty visitors on every page while 300 phones vote: does anything fail, wait long or fill the memory?"""

import asyncio
import math
import os
import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock
from urllib.parse import urlencode

import psutil

from benchmarks.classroom import CLASS_SIZE, SEEDS, class_server, follow_run, sentence
from benchmarks.load import MAX_MEMORY
from benchmarks.texts import text_of
from benchmarks.visitors import SocketTab, percentile, tab
from benchmarks.votes import PHONES, one_round
from bertviz_core.server.room.streams import raise_open_file_limit
from bertviz_core.ui.registry import ROUTES
from tests.rooms import Client, teacher_of
from tests.views import samples

PAUSE, ROUND = 10, 30  # seconds between a visitor's sentences, on average; and over which a round's votes come in
PAGE_TIMEOUT = 60  # seconds, after which a visitor closes a page that is still working
MAX_TAIL = 20  # the 95th percentile of the waits over their median
LONG_TEXTS, RUNS = 0.02, 0.04  # the shares of texts that have up to 512 tokens, and of tabs that train
MAX_TOKENS = {"write": 160, "build": 128}  # by page, where its stated limit is lower
TRAINING = ["copy-task", "copy-task", "pretrain", "finetune"]
LINKS = {path: samples(path) for path in ROUTES}


class Wait(NamedTuple):
    seconds: float  # PAGE_TIMEOUT if the visitor gave up
    link: str
    is_long_text: bool


@dataclass
class SoakLog:
    waits: list[Wait] = field(default_factory=list)
    shown: Counter[str] = field(default_factory=Counter)  # by page
    errors: list[str] = field(default_factory=list)
    runs: int = 0
    lags: list[float] = field(default_factory=list)  # the projector's longest, in each round
    memory: list[tuple[float, float]] = field(default_factory=list)  # each minute's median and peak, in GB

    def failed(self, where: str, error: Exception) -> None:
        self.errors.append(message := f"{where}: {type(error).__name__}: {error}"[:600])
        print(message, flush=True)


async def _read(visitor: SocketTab, path: str, settings: dict[str, str], rng: random.Random, log: SoakLog) -> None:
    """Open a link, and if its page has a box, send three sentences."""

    async def wait(run: Awaitable[float], is_long_text: bool) -> None:
        link = f"/{path}?{urlencode(settings)}"
        try:
            log.waits.append(Wait(await asyncio.wait_for(run, PAGE_TIMEOUT), link, is_long_text))
        except TimeoutError:
            log.waits.append(Wait(PAGE_TIMEOUT, link, is_long_text))
            raise
        log.shown[path] += 1

    await wait(visitor.open(path, **settings), False)
    for _ in range(3 if "Sentence" in visitor.widgets else 0):
        await asyncio.sleep(rng.uniform(0, 2 * PAUSE))
        is_long = rng.random() < LONG_TEXTS
        text = text_of(rng.randrange(64, MAX_TOKENS.get(path, 512) + 1), next(SEEDS)) if is_long else sentence()
        await wait(visitor.type(text), is_long)
    await asyncio.sleep(rng.uniform(0, PAUSE))


async def _train(visitor: SocketTab, rng: random.Random, log: SoakLog) -> None:
    await visitor.open(rng.choice(TRAINING), seed=rng.randrange(9999))
    await visitor.click("Train")
    await follow_run(visitor, set())
    log.runs += 1


async def _browse(url: str, seed: int, log: SoakLog) -> None:
    """Each starts on another page, and goes round them all with a new tab for each."""
    rng, paths = random.Random(seed), list(LINKS)
    await asyncio.sleep(rng.uniform(0, PAUSE))
    for turn in count(seed):
        settings, trains = rng.choice(LINKS[path := paths[turn % len(paths)]]), rng.random() < RUNS
        try:
            async with tab(url) as visitor:
                await (_train(visitor, rng, log) if trains else _read(visitor, path, settings, rng, log))
        except Exception as error:
            if trains or not isinstance(error, TimeoutError):
                log.failed("A run" if trains else f"/{path}?{urlencode(settings)}", error)
                await asyncio.sleep(PAUSE)


async def _vote(teacher: Client, phones: list[Client], log: SoakLog) -> None:
    while True:
        try:
            log.lags.append((await one_round(teacher, phones, ROUND))[1])
        except Exception as error:
            log.failed("A round of votes", error)
            await asyncio.sleep(PAUSE)


def _gigabytes(server: psutil.Process) -> float:
    """The resident memory of the server and its workers, with the libraries that they share counted once."""
    sizes = [server.memory_info()]
    for worker in server.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            sizes.append(worker.memory_info())
    return (sum(size.rss - size.shared for size in sizes) + max(size.shared for size in sizes)) / 1e9


async def _soak(url: Any, teacher: Client, phones: list[Client], minutes: float) -> SoakLog:
    server, log, started = psutil.Process(url.process.pid), SoakLog(), time.monotonic()
    everyone = asyncio.gather(_vote(teacher, phones, log), *(_browse(url, seed, log) for seed in range(CLASS_SIZE)))
    for minute in range(1, math.ceil(minutes) + 1):
        sizes: list[float] = []
        while not sizes or time.monotonic() - started < 60 * min(minute, minutes):
            await asyncio.sleep(0.25)
            sizes.append(_gigabytes(server))
        log.memory.append((middle := statistics.median(sizes), max(sizes)))
        print(
            f"minute {minute}: median {middle:.2f} GB, peak {max(sizes):.2f} GB, {len(log.waits):,} views", flush=True
        )
    everyone.cancel()
    with suppress(asyncio.CancelledError):
        await everyone
    return log


def _report(log: SoakLog) -> bool:
    """Print the results, and return whether the soak test passed."""
    medians, peaks = zip(*log.memory, strict=True)
    quarter = max(1, len(medians) // 4)
    before, last = (
        statistics.median(part or medians) for part in (medians[-2 * quarter : -quarter], medians[-quarter:])
    )
    median, tail = (percentile([wait.seconds for wait in log.waits] or [math.nan], share) for share in (0.5, 0.95))
    longest = max((wait.seconds for wait in log.waits if not wait.is_long_text), default=math.nan)
    slowest = Counter(wait.link for wait in log.waits if wait.seconds >= tail).most_common(12)
    given_up = sum(wait.seconds >= PAGE_TIMEOUT for wait in log.waits)
    unseen = [f"/{path}" for path in ROUTES if not log.shown[path]]
    print(f"\n{len(log.waits):,} views of {len(log.shown)} pages. Never shown: {', '.join(unseen) or 'none'}.")
    print(f"Median wait {median:.2f} s, 95th percentile {tail:.2f} s: {tail / median:.1f} times as long.")
    print(f"A short text waited at most {longest:.1f} s. {given_up} views were closed after {PAGE_TIMEOUT} s.")
    print(f"Most often above the 95th percentile: {', '.join(f'{link} ({times})' for link, times in slowest)}.")
    print(f"{log.runs} runs finished. {len(log.lags)} rounds of {PHONES} votes were counted exactly; ", end="")
    print(f"the projector was at most {max(log.lags, default=math.nan):.2f} s behind.")
    print(f"Memory: {before:.2f} GB in the third quarter, {last:.2f} GB in the last, and at most {max(peaks):.2f} GB.")
    print(f"{len(log.errors)} errors.")
    is_fair = tail <= MAX_TAIL * median and longest < PAGE_TIMEOUT
    return not (log.errors or unseen) and is_fair and max(peaks) < MAX_MEMORY


def soak(minutes: float) -> None:
    raise_open_file_limit()
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, BERT_EXPLORER_HOME=home),
        class_server(env=os.environ) as url,
    ):
        teacher, phones = teacher_of(url, Path(home)), [Client(url) for _ in range(PHONES)]
        is_well = _report(asyncio.run(_soak(url, teacher, phones, minutes)))
    if not is_well:
        raise SystemExit(1)
