"""The configuration of docs/hosting.md, with two replicas: does it work, and how many visitors does a core carry?"""

import asyncio
import base64
import os
import random
import re
import ssl
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import visitors
from benchmarks.classroom import sentence
from benchmarks.visitors import percentile, tab
from tests.browser.driving import Visitor, free_port, launch_browser, running_app

GUIDE = Path(__file__).parents[1] / "docs" / "hosting.md"
LONGEST_WAIT = 2.0  # seconds, at the 95th percentile
PAUSE = 10  # seconds between a visitor's sentences, on average
PAGES = ["", "", "", "tokens", "layer", "masking", "fill-mask", "next-sentence", "compare"]


@contextmanager
def hall() -> Iterator[tuple[str, Path]]:
    """The proxy's address, and its folder."""
    with ExitStack() as stack:
        (folder := Path(stack.enter_context(tempfile.TemporaryDirectory()))).chmod(0o755)
        block = re.findall(r"```nginx\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)[0]
        block = block.replace("/srv/bert-explorer", str(folder)).replace("443", f"127.0.0.1:{(port := free_port())}")
        environment = os.environ | {"OMP_NUM_THREADS": "1", "BERT_EXPLORER_HOME": str(folder / "home")}
        for usual in ("127.0.0.1:8501;", "127.0.0.1:8502;"):
            replica = stack.enter_context(running_app("--classroom", "--address", "127.0.0.1", env=environment))
            block = block.replace(usual, f"{replica.removeprefix('http://')};")

        signing = "req -x509 -newkey rsa:2048 -nodes -subj /CN=hall -addext subjectAltName=IP:127.0.0.1"
        files = ["-keyout", "key.pem", "-out", "certificate.pem"]
        subprocess.run(["openssl", *signing.split(), *files], cwd=folder, check=True, capture_output=True)
        (folder / "passwords").write_bytes(b"class:" + subprocess.check_output(["openssl", "passwd", "-apr1", "owls"]))
        logging = "log_format seen '$cookie_bert_explorer_visitor $upstream_addr'; access_log seen.log seen;"
        (folder / "nginx.conf").write_text(f"daemon off; pid pid; events {{}} http {{ {logging}\n{block} }}")
        proxy = subprocess.Popen(["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"])
        stack.callback(proxy.wait)
        stack.callback(proxy.terminate)
        time.sleep(1)
        yield f"https://127.0.0.1:{port}", folder


def _try_in_a_browser(url: str) -> None:
    with sync_playwright() as playwright:
        browser = launch_browser(playwright)
        assert browser.new_page(ignore_https_errors=True).request.get(url).status == 401
        page = browser.new_page(ignore_https_errors=True, http_credentials={"username": "class", "password": "owls"})
        user = Visitor(page, url).open(text="The river rose overnight. " * 500)
        user.expect_drawn("512:9:11")
        user.open("/atlas", source="file", model="toy")
        upload = {"name": "a.txt", "mimeType": "text/plain", "buffer": b"I like chess."}
        page.locator("input[type=file]").set_input_files(upload)
        page.get_by_text("of its attention goes to").wait_for()
        assert not user.faults()


async def _wander(url: str, seed: int, waits: list[float]) -> None:
    """A student: a few new sentences on a page, and then a new tab."""
    draw = random.Random(seed)
    while True:
        async with tab(url) as visitor:
            await asyncio.sleep(draw.uniform(0, PAUSE))
            await visitor.open(draw.choice(PAGES), text=sentence())
            for _ in range(3):
                await asyncio.sleep(draw.uniform(0, 2 * PAUSE))
                waits.append(await visitor.type(sentence()))


async def visit_for(url: str, count: int, minutes: float) -> list[float]:
    waits: list[float] = []
    everyone = asyncio.gather(*(_wander(url, seed, waits) for seed in range(count)))
    await asyncio.wait([everyone], timeout=60 * minutes)
    everyone.cancel()
    with suppress(asyncio.CancelledError):
        await everyone  # raises if a visitor met an error
    return waits


def measure() -> None:
    with hall() as (url, folder):
        _try_in_a_browser(url)
        visitors.PROXY.update(ssl=ssl.create_default_context(cafile=folder / "certificate.pem"))
        visitors.HEADERS["Authorization"] = "Basic " + base64.b64encode(b"class:owls").decode()
        for count in range(30, 400, 10):
            waits = asyncio.run(visit_for(url, count, minutes=0.5))
            wait = percentile(waits, 0.95)
            print(f"{count} visitors: {len(waits)} sentences, 95th percentile {wait:.2f} s", flush=True)
            if wait > LONGEST_WAIT:
                break
        seen = {tuple(line.split()) for line in (folder / "seen.log").read_text().splitlines() if line[0] != "-"}
        assert len(seen) == len({cookie for cookie, _ in seen}), "a visitor changed replica"
        assert len({replica for _, replica in seen}) == 2
        print(f"{len(seen)} browsers each stayed on one of the 2 replicas.")
