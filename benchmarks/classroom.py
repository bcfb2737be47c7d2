"""A class of thirty on one server."""

import asyncio
import itertools
import statistics
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import torch

from benchmarks.core import load_peer
from benchmarks.report import BenchmarkRow, seconds
from benchmarks.texts import BASE, text_of
from benchmarks.visitors import SocketTab, percentile, tab
from tests.browser.driving import running_app

CLASS_SIZE = 30
SEEDS = itertools.count(1000)  # so that no sentence is ever in the server's cache


def sentence() -> str:
    seed = next(SEEDS)
    return text_of(12 + seed % 9, seed)  # 16 tokens on average


def class_server(**how: Any) -> Any:
    return running_app("--classroom", "--address", "127.0.0.1", "--device", "cpu", **how)


@asynccontextmanager
async def open_tabs(url: str, page: str = "", count: int = CLASS_SIZE) -> AsyncIterator[list[SocketTab]]:
    async with AsyncExitStack() as stack:
        tabs = [await stack.enter_async_context(tab(url)) for _ in range(count)]
        await asyncio.gather(*(each.open(page) for each in tabs))
        yield tabs


async def _all_at_once(url: str, page: str, target: float, repeats: int) -> BenchmarkRow:
    model, tokenizer = load_peer("BertModel", BASE)

    @torch.inference_mode()
    def one_by_one() -> None:
        for text in texts:
            model(**tokenizer(text, return_tensors="pt"), output_attentions=True)

    ours, theirs = [], []
    async with open_tabs(url, page) as tabs:
        for _ in range(repeats + 1):
            texts = [sentence() for _ in tabs]
            ours.append(percentile(await asyncio.gather(*map(SocketTab.type, tabs, texts)), 0.95))
            theirs.append(seconds(one_by_one))
    work = f"Thirty sentences at once on `/{page}`, 95th percentile; transformers one by one"
    return BenchmarkRow(work, ours[1:], theirs[1:], target, True)


async def _during_long_work(url: str, work: str, page: str, tokens: int, repeats: int) -> BenchmarkRow:
    waits, lengths = [], []
    async with open_tabs(url, count=2) as (heavy, light):
        for _ in range(repeats):
            long_work = asyncio.create_task(heavy.open(page, text=text_of(tokens, next(SEEDS))))
            await asyncio.sleep(0.15)
            waits.append(await light.type(sentence()))
            lengths.append(await long_work)
    return BenchmarkRow(f"A sentence during {work}; that work's own length", waits, lengths, 0.5, True)


async def follow_run(visitor: SocketTab, places: set[int]) -> None:
    """Ask for frames as the player does, until the run has finished."""
    after = -1
    while (state := await visitor.frames(after))["status"] in ("queued", "running"):
        after = state["frames"][-1]["step"] if state["frames"] else after
        places.add(state["place"])
        await asyncio.sleep(1.5 if state["place"] > 1 else 0.35)
    assert state["status"] == "finished", state["status"]


async def _all_train(url: str) -> BenchmarkRow:
    places: set[int] = set()
    async with open_tabs(url, "copy-task") as tabs, open_tabs(url, count=1) as (reader,):

        async def read() -> float:
            await asyncio.sleep(0.3)
            return await reader.type(sentence())

        await asyncio.gather(*(each.open("copy-task", task="sort", seed=n // 2) for n, each in enumerate(tabs)))
        await asyncio.sleep(5)  # the first worker starts
        idle, busy, started = [await read() for _ in range(20)], [], time.perf_counter()
        await asyncio.gather(*(each.click("Train") for each in tabs))
        following = asyncio.gather(*(follow_run(each, places) for each in tabs))
        while not following.done():
            busy.append(await read())
        await following
    facts = f"{CLASS_SIZE // 2} recipes, queue of {max(places)}, all done in {time.perf_counter() - started:.0f} s"
    return BenchmarkRow(f"A sentence while thirty train ({facts}); idle", busy, [statistics.median(idle)], 2, True)


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    with class_server() as url:
        yield asyncio.run(_all_at_once(url, "", 0.8, repeats))
        yield asyncio.run(_all_at_once(url, "model", 1.6, repeats))
        yield asyncio.run(_during_long_work(url, "a 512-token text", "", 512, repeats))
        yield asyncio.run(_during_long_work(url, "a head sweep", "what-matters", 16, repeats))
        yield asyncio.run(_all_train(url))
