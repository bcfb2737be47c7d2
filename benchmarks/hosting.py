"""The configuration of docs/hosting.md, with two replicas: does it work, and how many visitors does a core carry?"""

import asyncio
import os
import random
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import visitors
from benchmarks.classroom import sentence
from benchmarks.visitors import percentile, tab
from tests.browser.driving import Visitor, launch_browser, running_app
from tests.proxy import documented_proxy

MAX_WAIT = 2.0  # seconds, at the 95th percentile
PAUSE = 10  # seconds between a visitor's sentences, on average
PAGES = ["", "", "", "tokens", "layer", "masking", "fill-mask", "next-sentence", "compare"]


@contextmanager
def proxied_replicas() -> Iterator[tuple[str, Path]]:
    """Two replicas behind nginx. Yields the proxy's address and its folder."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        environment = os.environ | {"OMP_NUM_THREADS": "1", "BERT_EXPLORER_HOME": str(folder / "home")}
        options = ("--classroom", "--class-code", "--address", "127.0.0.1")
        replicas = [stack.enter_context(running_app(*options, env=environment)) for _ in range(2)]
        seen = "log_format seen '$cookie_bert_explorer_visitor $upstream_addr';", "access_log seen.log seen;"
        yield stack.enter_context(documented_proxy(folder, replicas, *seen)), folder


def _try_in_a_browser(url: str, code: str) -> str:
    """Use the app through the proxy, and return the cookie that the class code earned."""
    with sync_playwright() as playwright:
        page = launch_browser(playwright).new_page(ignore_https_errors=True)
        assert page.request.get(url).status == 403
        user = Visitor(page, url).open(text="The river rose overnight. " * 500, code=code)
        user.expect_drawn("512:9:11")
        user.open("/atlas", source="file", model="toy")
        upload = {"name": "a.txt", "mimeType": "text/plain", "buffer": b"I like chess."}
        page.locator("input[type=file]").set_input_files(upload)
        page.get_by_text("of its attention goes to").wait_for()
        assert not user.faults()
        return next(f"{one['name']}={one['value']}" for one in page.context.cookies() if "_class_" in one["name"])


async def _browse(url: str, seed: int, waits: list[float]) -> None:
    """A student: a few new sentences on a page, and then a new tab."""
    rng = random.Random(seed)
    while True:
        async with tab(url) as visitor:
            await asyncio.sleep(rng.uniform(0, PAUSE))
            await visitor.open(rng.choice(PAGES), text=sentence())
            for _ in range(3):
                await asyncio.sleep(rng.uniform(0, 2 * PAUSE))
                waits.append(await visitor.type(sentence()))


async def visit_for(url: str, count: int, minutes: float) -> list[float]:
    waits: list[float] = []
    everyone = asyncio.gather(*(_browse(url, seed, waits) for seed in range(count)))
    await asyncio.wait([everyone], timeout=60 * minutes)
    everyone.cancel()
    with suppress(asyncio.CancelledError):
        await everyone  # raises if a visitor met an error
    return waits


def measure() -> None:
    with proxied_replicas() as (url, folder):
        visitors.COOKIES.append(_try_in_a_browser(url, (folder / "home" / "class-code").read_text()))
        visitors.PROXY.update(ssl=ssl.create_default_context(cafile=folder / "certificate.pem"))
        for count in range(30, 400, 10):
            waits = asyncio.run(visit_for(url, count, minutes=0.5))
            wait = percentile(waits, 0.95)
            print(f"{count} visitors: {len(waits)} sentences, 95th percentile {wait:.2f} s", flush=True)
            if wait > MAX_WAIT:
                break
        seen = {tuple(line.split()) for line in (folder / "seen.log").read_text().splitlines() if line[0] != "-"}
        assert len(seen) == len({cookie for cookie, _ in seen}), "a visitor changed replica"
        assert len({replica for _, replica in seen}) == 2
        print(f"{len(seen)} browsers each stayed on one of the 2 replicas.")
