"""From the command to the first picture on /model, and to its first live result, beside a bare Streamlit page."""

import json
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, sync_playwright

from benchmarks.pages import EMPTY
from benchmarks.report import BenchmarkRow
from tests.browser.driving import PATIENCE, launch_browser, running_app

PICTURE = '[data-testid="whole-model"][data-drawn] .curve'
LIVE = '[data-testid="whole-model"].live .curve'
LIVE_WITHIN = 3.5  # times the bare page: what it took when the server waited for torch
# In the page, since Playwright would look only twice a second. What one frame holds is painted before the next.
WATCH = """(selectors) => {
  const roots = () => [document, ...[...document.querySelectorAll("*")].flatMap((node) => node.shadowRoot ?? [])];
  const frame = () => new Promise(requestAnimationFrame);
  window.painted = Promise.all(selectors.map(async (selector) => {
    do await frame(); while (!roots().some((root) => root.querySelector(selector)));
    await frame();
    return Date.now() / 1000;
  }));
}"""


def until_painted(browser: Browser, path: str, selectors: Sequence[str], **how: Any) -> list[float]:
    """Seconds from the command until each selector is painted. The browser is running, with nothing in its cache."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.add_init_script(f"({WATCH})({json.dumps(selectors)})")
    started = time.time()
    with running_app(**how) as url:
        page.goto(f"{url}/{path}")
        page.locator(selectors[-1]).first.wait_for(state="attached", timeout=PATIENCE)
        times = page.evaluate("window.painted")
        page.close()
    return [painted - started for painted in times]


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        (script := Path(folder) / "bare.py").write_text("import streamlit\nstreamlit.title('A title')\n")
        browser, bare = launch_browser(playwright), (sys.executable, "-c", EMPTY.format(script=str(script)))
        rounds = [
            until_painted(browser, "", ["h1"], program=bare) + until_painted(browser, "model", [PICTURE, LIVE])
            for _ in range(repeats + 1)
        ]
    title, picture, live = zip(*rounds[1:], strict=True)
    peer = "a bare Streamlit page's title"
    yield BenchmarkRow(f"From the command to the first picture on `/model`; {peer}", picture, title, 2, True)
    yield BenchmarkRow(f"From the command to the first live result there; {peer}", live, title, LIVE_WITHIN, True)
