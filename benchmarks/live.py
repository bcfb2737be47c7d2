"""bert-base in a browser: the size of its weights, the time to a picture, and the tab's memory."""

import json
import re
import tempfile
from collections.abc import Iterator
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


def _peak_megabytes() -> float:
    """The most that any of our tabs has ever held, with its worker. Linux keeps this figure."""
    tabs = [child for child in psutil.Process().children(recursive=True) if "--type=renderer" in str(child.cmdline())]
    statuses = (Path(f"/proc/{tab.pid}/status").read_text() for tab in tabs)
    return max(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) for status in statuses) * 1024 / 1e6


def measure(model: bv.Model, folder: Path, repeats: int) -> Iterator[BenchmarkRow]:
    """`folder` holds a site with this model."""
    ours, traces = [], []
    with file_server(folder) as server, sync_playwright() as playwright:
        browser = launch_browser(playwright)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(f"{server.url}/live.html")
        entry = json.loads(page.locator("#manifest").text_content() or "")["models"][0]
        load_model(page)
        enter(page, text_of(16))
        model.trace(text_of(16))
        for text in (text_of(16, seed) for seed in range(1, 3 * repeats + 1)):
            page.get_by_label("Sentence", exact=True).fill(text)
            page.evaluate(TIME_NEXT_PICTURE)
            page.keyboard.press("Enter")
            ours.append(page.evaluate("took") / 1000)
            traces.append(seconds(lambda text=text: model.trace(text)))  # type: ignore[misc]
        enter(page, text_of(entry["maxTokens"]))
        peak = _peak_megabytes()
        browser.close()
    weights = (entry["graph"]["bytes"] + entry["weights"]["bytes"]) / 1e6
    yield BenchmarkRow("live.html: bert-base's weights; the limit", [weights], [230], 1, True, "MB")
    yield BenchmarkRow("From Enter to all heads drawn there, 16 tokens; the app's trace", ours, traces, 10, True)
    yield BenchmarkRow("That tab's peak memory, up to the longest text; the limit", [peak], [1200], 1, True, "MB")


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    model = bv.load(device="cpu")
    with tempfile.TemporaryDirectory() as scratch:
        yield from measure(model, write_live(model, Path(scratch)), repeats)
