"""What the whole-model page costs: its computation beside a trace, and the bytes that it sends."""

import asyncio
from collections.abc import Iterator

import bertviz_core as bv
from benchmarks.report import BenchmarkRow, time_interleaved
from benchmarks.texts import text_of
from benchmarks.visitors import tab
from pages.model import overview
from tests.browser.driving import running_app


def _text(seed: int) -> str:
    return text_of(16, seed).rpartition(" ")[0] + " [MASK]"


async def _kilobytes(url: str, seed: int) -> float:
    """The kilobytes sent to a new tab. Its cache is empty, so the page's scripts count too."""
    async with tab(url) as visitor:
        await visitor.open("model", text=_text(seed))
        return visitor.received / 1000


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    model, text = bv.load(device="cpu"), _text(0)

    def page() -> None:
        found = overview.query_flow(model, text, "", "word", None, None)
        overview.best_head(model, found, overview.make_overview(model, found).featured)

    ours, traces = time_interleaved([page, lambda: model.trace(text)], 3 * repeats)
    yield BenchmarkRow("The whole-model page's computation, 16 tokens; one trace", ours, traces, 4, True)
    with running_app("--device", "cpu") as url:
        sent = [asyncio.run(_kilobytes(url, seed)) for seed in range(repeats + 1)][1:]
    yield BenchmarkRow("Bytes that it sends to a new tab, 16 tokens; the limit", sent, [300], 1, True, "kB")
