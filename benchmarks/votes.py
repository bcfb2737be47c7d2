"""A hall of phones answers one question. Each holds its stream open, and votes over a new connection."""

import asyncio
import json
import os
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

from benchmarks.report import BenchmarkRow
from bertviz_core.decks.answers import answer_store
from bertviz_core.server.room.streams import raise_open_file_limit
from tests.rooms import Client, class_app, present, teacher_of

PHONES, MAX_SECONDS, MAX_LAG = 300, 2.0, 1.0  # the last two in seconds
WORDS = ("crow", "jug", "water", "stone", "beak", "sun", "it")


@asynccontextmanager
async def _request(client: Client, path: str, body: bytes = b"") -> AsyncIterator[asyncio.StreamReader]:
    """Plain sockets, since the phones share their cores with the server."""
    address = urlsplit(client.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    cookies = "; ".join(f"{name}={value}" for name, value in client.cookies.items())
    lines = [f"{'POST' if body else 'GET'} {path} HTTP/1.1", f"Host: {address.netloc}", f"Cookie: {cookies}"]
    lines += [f"Origin: {client.url}", "Content-Type: application/json", f"Content-Length: {len(body)}"]
    with closing(writer):
        writer.write("\r\n".join([*lines, "", ""]).encode() + body)
        assert b" 200 " in (status := await reader.readline()), status
        yield reader


async def _wait_for_event(stream: asyncio.StreamReader, predicate: Callable[[dict[str, Any]], object]) -> None:
    async for line in stream:
        if line.startswith(b"data:") and predicate(json.loads(line[5:])):
            return
    raise AssertionError("a stream ended early")


async def one_round(teacher: Client, phones: list[Client], spread: float) -> tuple[float, float]:
    """Seconds until the last receipt, and the longest that the projector's count was behind the receipts."""
    asked, given = present(1), [WORDS[number % len(WORDS)] for number in range(len(phones))]
    shown: list[float] = []  # when the projector had counted one, two, …

    def note(state: dict[str, Any]) -> bool:
        shown.extend([time.perf_counter()] * (state["count"] - len(shown)))
        return state["count"] >= len(phones)

    async def vote(number: int) -> float:
        await asyncio.sleep(spread * number / len(phones))
        body = json.dumps({"round": asked, "answer": given[number]}).encode()
        async with _request(phones[number], "/room/vote", body):
            received = time.perf_counter()
        await _wait_for_event(streams[number], lambda state: state["answer"] == given[number])
        return received

    async with asyncio.timeout(120), AsyncExitStack() as stack:
        projector = await stack.enter_async_context(_request(teacher, "/room/events"))
        streams = [await stack.enter_async_context(_request(phone, "/room/phone/events")) for phone in phones]
        for stream in streams:
            await _wait_for_event(stream, lambda state: state["question"]["round"] == asked)
        counting, started = asyncio.create_task(_wait_for_event(projector, note)), time.perf_counter()
        stack.callback(counting.cancel)
        receipts = sorted(await asyncio.gather(*map(vote, range(len(phones)))))
        await counting
    assert answer_store().tally(asked) == Counter(given), "a vote was lost or counted twice"
    return receipts[-1] - started, max(seen - received for seen, received in zip(shown, receipts, strict=True))


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    raise_open_file_limit()
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, BERT_EXPLORER_HOME=home),
        class_app(home) as url,
    ):
        teacher, phones = teacher_of(url, Path(home)), [Client(url) for _ in range(PHONES)]
        at_once = [asyncio.run(one_round(teacher, phones, 0)) for _ in range(repeats)]
        spread = [asyncio.run(one_round(teacher, phones, MAX_SECONDS)) for _ in range(repeats)]
    yield BenchmarkRow(
        f"{PHONES} votes at once, until the last receipt; the limit",
        [last for last, _ in at_once],
        [MAX_SECONDS],
        1,
        True,
    )
    for name, rounds in (("at once", at_once), (f"over {MAX_SECONDS:g} s", spread)):
        work = f"{PHONES} votes {name}, the projector's longest lag; the limit"
        yield BenchmarkRow(work, [lag for _, lag in rounds], [MAX_LAG], 1, True)
