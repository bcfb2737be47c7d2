"""bert-base in a browser: the size of its weights, the time to a picture, and the tab's memory."""

import json
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

import bertviz_core as bv
from benchmarks.report import BenchmarkRow, seconds
from benchmarks.texts import text_of
from tests.browser.driving import launch_browser
from tests.browser.live_site import enter, file_server, load_model, write_live

# From the key's event to the frame after the one that holds the new picture.
TIME_NEXT_PICTURE = """() => {
  window.took = new Promise((resolve) => addEventListener("keydown", ({ timeStamp }) => {
    const drawn = () => requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
    new MutationObserver(drawn).observe(document.getElementById("result"), { attributeFilter: ["data-ids"] });
  }, { once: true }));
}"""


@contextmanager
def _tab_memory() -> Iterator[list[float]]:
    """Readings of the open tabs' peak resident megabytes, with their workers. Chromium resets Linux's own figure."""
    tabs = [child for child in psutil.Process().children(recursive=True) if "--type=renderer" in str(child.cmdline())]
    readings: list[float] = []
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            for tab in tabs:
                with suppress(OSError):  # a spare one may end
                    status = Path(f"/proc/{tab.pid}/status").read_text()
                    readings.extend(int(found) * 1024 / 1e6 for found in re.findall(r"VmHWM:\s*(\d+)", status))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield readings
    finally:
        done.set()


def measure(model: bv.Model, folder: Path, repeats: int) -> Iterator[BenchmarkRow]:
    """`folder` holds a site with this model."""
    ours, traces = [], []
    with file_server(folder) as server, sync_playwright() as playwright:
        browser = launch_browser(playwright)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(f"{server.url}/live.html")
        entry = json.loads(page.locator("#manifest").text_content() or "")["models"][0]
        with _tab_memory() as memory:
            load_model(page)
            enter(page, text_of(16))
            model.trace(text_of(16))
            for text in (text_of(16, seed) for seed in range(1, 3 * repeats + 1)):
                page.get_by_label("Sentence", exact=True).fill(text)
                page.evaluate(TIME_NEXT_PICTURE)
                page.keyboard.press("Enter")
                ours.append(page.evaluate("took") / 1000)
                traces.append(seconds(partial(model.trace, text)))
            enter(page, text_of(entry["maxTokens"]))
        browser.close()
    weights = (entry["graph"]["bytes"] + entry["weights"]["bytes"]) / 1e6
    yield BenchmarkRow("live.html: bert-base's weights; the limit", [weights], [230], 1, True, "MB")
    yield BenchmarkRow("From Enter to all heads drawn there, 16 tokens; the app's trace", ours, traces, 10, True)
    yield BenchmarkRow("That tab's peak memory, up to 256 tokens; the limit", [max(memory)], [1200], 1, True, "MB")


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    model = bv.load(device="cpu")
    with tempfile.TemporaryDirectory() as scratch:
        yield from measure(model, write_live(model, Path(scratch)), repeats)
