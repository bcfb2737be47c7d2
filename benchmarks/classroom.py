"""A class of thirty on one server."""

import asyncio
import itertools
import random
import statistics
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import psutil
import torch

from benchmarks.core import peer
from benchmarks.report import Row, seconds
from benchmarks.texts import BASE, text_of
from benchmarks.visitors import Tab, percentile, tab
from tests.browser.driving import running_app

CLASS = 30
SEEDS = itertools.count(1000)  # so that no sentence is ever in the server's cache


def sentence() -> str:
    seed = next(SEEDS)
    return text_of(12 + seed % 9, seed)  # 16 tokens on average


def class_server() -> Any:
    return running_app("--classroom", "--address", "127.0.0.1", "--device", "cpu")


@asynccontextmanager
async def room(url: str, page: str = "", count: int = CLASS) -> AsyncIterator[list[Tab]]:
    async with AsyncExitStack() as stack:
        tabs = [await stack.enter_async_context(tab(url)) for _ in range(count)]
        await asyncio.gather(*(each.open(page) for each in tabs))
        yield tabs


async def _all_at_once(url: str, repeats: int) -> Row:
    model, tokenizer = peer("BertModel", BASE)

    @torch.inference_mode()
    def one_by_one() -> None:
        for text in texts:
            model(**tokenizer(text, return_tensors="pt"), output_attentions=True)

    ours, theirs = [], []
    async with room(url) as tabs:
        for _ in range(repeats + 1):
            texts = [sentence() for _ in tabs]
            ours.append(percentile(await asyncio.gather(*map(Tab.type, tabs, texts)), 0.95))
            theirs.append(seconds(one_by_one))
    return Row("Thirty sentences at once, 95th percentile; transformers one by one", ours[1:], theirs[1:], 0.75, True)


async def _beside(url: str, work: str, page: str, tokens: int, repeats: int) -> Row:
    waits, lengths = [], []
    async with room(url, count=2) as (heavy, light):
        for _ in range(repeats):
            long_work = asyncio.create_task(heavy.open(page, text=text_of(tokens, next(SEEDS))))
            await asyncio.sleep(0.15)
            waits.append(await light.type(sentence()))
            lengths.append(await long_work)
    return Row(f"A sentence during {work}; that work's own length", waits, lengths, 0.5, True)


async def _follow(visitor: Tab, places: set[int]) -> None:
    """Ask for frames as the player does, until the run has finished."""
    after = -1
    while (news := await visitor.frames(after))["status"] in ("queued", "running"):
        after = news["frames"][-1]["step"] if news["frames"] else after
        places.add(news["place"])
        await asyncio.sleep(1.5 if news["place"] > 1 else 0.35)
    assert news["status"] == "finished", news["status"]


async def _all_train(url: str) -> Row:
    places: set[int] = set()
    async with room(url, "copy-task") as tabs, room(url, count=1) as (reader,):

        async def read() -> float:
            await asyncio.sleep(0.3)
            return await reader.type(sentence())

        await asyncio.gather(*(each.open("copy-task", task="sort", seed=n // 2) for n, each in enumerate(tabs)))
        await asyncio.sleep(5)  # the first worker starts
        idle, busy, started = [await read() for _ in range(20)], [], time.perf_counter()
        await asyncio.gather(*(each.click("Train") for each in tabs))
        following = asyncio.gather(*(_follow(each, places) for each in tabs))
        while not following.done():
            busy.append(await read())
        await following
    facts = f"{CLASS // 2} recipes, queue of {max(places)}, all done in {time.perf_counter() - started:.0f} s"
    return Row(f"A sentence while thirty train ({facts}); idle", busy, [statistics.median(idle)], 2, True)


def rows(repeats: int) -> Iterator[Row]:
    with class_server() as url:
        yield asyncio.run(_all_at_once(url, repeats))
        yield asyncio.run(_beside(url, "a 512-token text", "", 512, repeats))
        yield asyncio.run(_beside(url, "a head sweep", "what-matters", 16, repeats))
        yield asyncio.run(_all_train(url))


async def _wander(url: str, seed: int, waits: list[float], pause: float, trains: bool) -> None:
    """A student: a few new sentences on a page, now and then a long one or a run, and then a new tab."""
    draw, pages = (
        random.Random(seed),
        ["", "", "", "tokens", "layer", "masking", "fill-mask", "next-sentence", "compare"],
    )
    while True:
        async with tab(url) as visitor:
            await asyncio.sleep(draw.uniform(0, pause))
            if trains and draw.random() < 0.04:
                await visitor.open(
                    draw.choice(["copy-task", "copy-task", "pretrain", "finetune"]), seed=draw.randrange(9999)
                )
                await visitor.click("Train")
                await _follow(visitor, set())
            await visitor.open(draw.choice(pages), text=sentence())
            for _ in range(3):
                await asyncio.sleep(draw.uniform(0, 2 * pause))
                long = trains and draw.random() < 0.02
                waits.append(await visitor.type(text_of(draw.randrange(64, 513), next(SEEDS)) if long else sentence()))


async def visit_for(url: str, visitors: int, minutes: float, pause: float, trains: bool) -> list[float]:
    waits: list[float] = []
    everyone = asyncio.gather(*(_wander(url, seed, waits, pause, trains) for seed in range(visitors)))
    await asyncio.wait([everyone], timeout=60 * minutes)
    everyone.cancel()
    with suppress(asyncio.CancelledError):
        await everyone  # raises if a visitor met an error
    return waits


async def _soak(url: Any, minutes: float) -> None:
    server, samples = psutil.Process(url.process.pid), []
    visits = asyncio.create_task(visit_for(url, CLASS, minutes, pause=10, trains=True))
    while not visits.done():
        await asyncio.wait([visits], timeout=0.5)
        samples.append(sum(each.memory_info().rss for each in [server, *server.children()]) / 1e9)
        if len(samples) % 240 == 0:
            last = samples[-240:]
            print(
                f"minute {len(samples) // 120}: median {statistics.median(last):.2f} GB, peak {max(last):.2f} GB",
                flush=True,
            )
    waits = await visits
    print(
        f"{len(waits):,} sentences, no errors; median wait {percentile(waits, 0.5):.2f} s; peak {max(samples):.2f} GB"
    )


def soak(minutes: float) -> None:
    """Resident memory of the server and its workers together."""
    with class_server() as url:
        asyncio.run(_soak(url, minutes))
