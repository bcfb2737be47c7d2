"""From Enter to pixels in Chromium, beside BertViz."""

import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import bertviz
import platformdirs
import torch
from playwright.sync_api import Browser, Page, Route, sync_playwright

from benchmarks.core import load_peer
from benchmarks.report import BenchmarkRow
from benchmarks.texts import BASE, text_of
from tests.browser.driving import Visitor, launch_browser, running_app

# BertViz fetches these from a CDN. They are served from a local copy, so its time has no network in it.
LIBRARIES = {"require": "requirejs/require.js", "d3": "d3/dist/d3.min.js", "jquery": "jquery/dist/jquery.min.js"}
PACKAGES = ["requirejs@2.3.6", "d3@5.7.0", "jquery@2.1.0"]
PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
ELAPSED = "(performance.now() - start) / 1000"
TIMED = f"async (node) => {{ const start = performance.now(); ACT; await {PAINTED}; return {ELAPSED}; }}"
OUR_CHANGE = "node.dispatchEvent(new KeyboardEvent('keydown', { key: 'KEY' }))"
THEIR_CHANGE = "node.value = '5'; node.dispatchEvent(new Event('change', { bubbles: true }))"
SCREEN = {"width": 1280, "height": 720}


def _libraries() -> Path:
    folder = Path(platformdirs.user_cache_dir("bert-explorer")) / "bertviz-libraries"
    if not all((folder / "node_modules" / path).exists() for path in LIBRARIES.values()):
        command = [shutil.which("npm") or "npm", "install", "--ignore-scripts", "--prefix", str(folder), *PACKAGES]
        subprocess.run(command, check=True, capture_output=True)
    return folder / "node_modules"


def _serve_library(folder: Path, route: Route) -> None:
    name = route.request.url.rpartition("/")[2].partition(".")[0]
    route.fulfill(path=folder / LIBRARIES[name], content_type="text/javascript")


def _bertviz(browser: Browser, view: str, text: str) -> tuple[Page, float, int]:
    """The drawn page, the seconds from the text to it, and its bytes."""
    (model, tokenizer), page = load_peer("BertModel", BASE), browser.new_page(viewport=SCREEN)  # type: ignore[arg-type]
    page.set_default_timeout(600_000)
    page.route(re.compile(r"^https?:.*/(require|d3|jquery)\.min\.js"), partial(_serve_library, _libraries()))
    with tempfile.TemporaryDirectory() as folder, torch.inference_mode():
        started, inputs = time.perf_counter(), tokenizer(text, return_tensors="pt")
        attention = model(**inputs, output_attentions=True).attentions
        html = getattr(bertviz, view)(attention, inputs.tokens(), html_action="return").data
        size = (path := Path(folder) / "view.html").write_bytes(f"<!doctype html><meta charset=utf-8>{html}".encode())
        page.goto(path.as_uri(), wait_until="commit")
        page.wait_for_function("document.querySelector('#vis svg')")
        page.evaluate(PAINTED)
        return page, time.perf_counter() - started, size


def _enter(user: Visitor, tokens: int, seed: int) -> tuple[float, int]:
    """The seconds from Enter to the drawn viewer, and the bytes that were sent for it."""
    user.type(text_of(9, seed))
    user.expect_drawn("9:9:11")
    user.settle().page.get_by_label("Sentence", exact=True).fill(text_of(tokens, seed))
    watch = f"""(node) => {{ window.timed = new Promise((done) => {{
        let start;
        addEventListener("keydown", () => (start = performance.now()), {{ once: true, capture: true }});
        new MutationObserver(async () => {{
            if (node.dataset.drawn.startsWith("{tokens}:")) {{ await {PAINTED}; done({ELAPSED}); }}
        }}).observe(node, {{ attributeFilter: ["data-drawn"] }});
    }}); }}"""
    user.viewer.evaluate(watch)
    before = user.received
    user.page.keyboard.press("Enter")
    return user.page.evaluate("window.timed"), user.settle().received - before


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    with running_app("--device", "cpu") as url, sync_playwright() as playwright:
        browser = launch_browser(playwright)
        user = Visitor(browser.new_page(viewport=SCREEN), url).open()
        ours = {tokens: [_enter(user, tokens, seed) for seed in range(repeats)] for tokens in (64, 512, 128)}
        changes = []
        for key in ("ArrowUp", "ArrowDown") * repeats:
            changes.append(user.viewer.evaluate(TIMED.replace("ACT", OUR_CHANGE.replace("KEY", key))))
            user.settle()
        model_view, their_changes = [], []
        for seed in range(min(repeats, 2)):
            page, spent, _ = _bertviz(browser, "model_view", text_of(64, seed))
            model_view.append(spent)
            page.close()
            page, _, size = _bertviz(browser, "head_view", text_of(128, seed))
            their_changes.append(page.locator("select#layer").evaluate(TIMED.replace("ACT", THEIR_CHANGE)))
            page.close()
    times = {tokens: [spent for spent, _ in found] for tokens, found in ours.items()}
    yield BenchmarkRow("Enter to all heads drawn, 64 tokens; BertViz's model view", times[64], model_view, 20)
    yield BenchmarkRow("The same at 512 tokens; BertViz at 64", times[512], model_view, 1)
    yield BenchmarkRow("Change of layer, 128 tokens; BertViz's head view", changes, their_changes, 100)
    yield BenchmarkRow(
        "Bytes sent, 128 tokens; BertViz", [sent / 1e6 for _, sent in ours[128]], [size / 1e6], 40, unit="MB"
    )
