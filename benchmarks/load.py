"""A whole class on the heavy pages at once: how long each waits, what a bystander feels, and the memory."""

import asyncio
import statistics
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import psutil

from benchmarks.classroom import CLASS_SIZE, SEEDS, class_server, open_tabs, sentence
from benchmarks.report import BenchmarkRow
from benchmarks.texts import text_of
from benchmarks.visitors import percentile, tab
from bertviz_core.checkpoints.catalogue import CATALOGUE
from bertviz_core.checkpoints.hub import cache

Link = tuple[str, dict[str, str]]
MAX_MEMORY = 3.0  # GB
HEAVY = "what-matters"


def masked(tokens: int = 16) -> str:
    return text_of(tokens, next(SEEDS)).rpartition(" ")[0] + " [MASK]"


async def _visit(url: str, link: Link) -> float:
    async with tab(url) as visitor:
        return await visitor.open(link[0], **link[1])


@asynccontextmanager
async def _watching(url: Any, peaks: list[float], bystander: list[float] | None = None) -> AsyncIterator[None]:
    """Note the server's memory, and have one more visitor send a sentence to Attention every two seconds."""

    async def memory() -> None:
        while True:
            peaks.append(psutil.Process(url.process.pid).memory_info().rss / 1e9)
            await asyncio.sleep(0.1)

    async def sentences(waits: list[float]) -> None:
        async with open_tabs(url, count=1) as (reader,):
            while True:
                await asyncio.sleep(2)
                waits.append(await reader.type(sentence()))

    tasks = [asyncio.create_task(memory()), *([] if bystander is None else [asyncio.create_task(sentences(bystander))])]
    yield
    for task in tasks:
        task.result() if task.done() else task.cancel()


async def _crowd(
    url: Any, links: Sequence[Link], peaks: list[float], bystander: list[float] | None = None
) -> list[float]:
    async with _watching(url, peaks, bystander):
        return list(await asyncio.gather(*(_visit(url, link) for link in links)))


async def _one_link(url: Any, view: str, repeats: int, peaks: list[float]) -> BenchmarkRow:
    """The same words in other capitals are the same work, and not in the cache."""
    alone, together = [], []
    for _ in range(repeats):
        text = masked()
        alone.append(await _visit(url, (HEAVY, {"view": view, "text": text})))
        together.append(
            percentile(await _crowd(url, [(HEAVY, {"view": view, "text": text.upper()})] * CLASS_SIZE, peaks), 0.95)
        )
    return BenchmarkRow(
        f"Thirty open one new link to What matters, `view={view}`, 95th percentile; one", together, alone, 2, True
    )


async def _own_sentences(url: Any, repeats: int, peaks: list[float]) -> list[BenchmarkRow]:
    first, alone, busy, idle = [], [], [], []
    for _ in range(repeats):
        alone.append(await _visit(url, (HEAVY, {"text": masked()})))
        async with open_tabs(url, count=1) as (reader,):
            idle.append(statistics.median([await reader.type(sentence()) for _ in range(9)]))
        waits: list[float] = []
        first.append(min(await _crowd(url, [(HEAVY, {"text": masked()}) for _ in range(CLASS_SIZE)], peaks, waits)))
        busy.append(percentile(waits, 0.95))
    return [
        BenchmarkRow("Thirty different sentences there, the first served; one", first, alone, 2, True),
        BenchmarkRow("A sentence on Attention meanwhile, 95th percentile; idle", busy, idle, 4, True),
    ]


async def _behind_a_long_text(url: Any, view: str, repeats: int) -> BenchmarkRow:
    """The long text has a different start each time, from half a second."""
    alone, behind = [], []
    for repeat in range(repeats):
        alone.append(await _visit(url, (HEAVY, {"view": view, "text": masked()})))
        long_text = asyncio.create_task(_visit(url, (HEAVY, {"view": view, "text": masked(512)})))
        await asyncio.sleep(0.5 + 2 * repeat)
        behind.append(await _visit(url, (HEAVY, {"view": view, "text": masked()})))
        is_in_the_way = long_text.cancel()
        assert is_in_the_way, "the long text ended first"
        await asyncio.sleep(3)  # until the server has dropped it
    return BenchmarkRow(f"A sentence there during a 512-token text, `view={view}`; alone", behind, alone, 2.5, True)


def _other_loads() -> dict[str, list[Link]]:
    models = [name for name, entry in CATALOGUE.items() if cache.find_snapshot(entry.repo)][:9]
    return {
        "Thirty open the atlas": [("atlas", {})] * CLASS_SIZE,
        "Ten send 512 tokens to Compare": [("compare", {"text": text_of(512, next(SEEDS))}) for _ in range(10)],
        f"27 visitors over {len(models)} models": [
            ("", {"model": models[visitor % len(models)], "text": sentence()}) for visitor in range(27)
        ],
    }


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    with class_server() as url:
        peaks: list[float] = []
        asyncio.run(_visit(url, (HEAVY, {"view": "words"})))  # imports, and the first backward pass
        for view in ("heads", "words"):
            yield asyncio.run(_one_link(url, view, repeats, peaks))
        for view in ("heads", "words"):
            yield asyncio.run(_behind_a_long_text(url, view, repeats))
        yield from asyncio.run(_own_sentences(url, min(repeats, 3), peaks))
        yield BenchmarkRow("Peak memory in these; the limit", [max(peaks)], [MAX_MEMORY], 1, True, "GB")
        for name, links in _other_loads().items():
            waits = asyncio.run(_crowd(url, links, peaks := []))
            about = f"{name} (95th percentile {percentile(waits, 0.95):.1f} s), peak memory; the limit"
            yield BenchmarkRow(about, [max(peaks)], [MAX_MEMORY], 1, True, "GB")
