"""What the static course costs a new visitor: the bytes of a host that does not compress, until the first picture."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.report import BenchmarkRow
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from tests.browser.driving import launch_browser
from tests.sites import build_course, file_server


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    """Only the first lesson is built. The others would add their names to its page, and nothing else."""
    kilobytes = []
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = launch_browser(playwright)
        with file_server(build_course(Path(scratch, "site"), ["model"], DEFAULT_MODEL)) as host:
            for _ in range(repeats):
                host.sent.clear()
                page = browser.new_page()  # with an empty cache
                page.goto(f"{host}/")
                page.wait_for_selector('[data-testid="whole-model"][data-drawn]')
                kilobytes.append(sum(size for _, size in host.sent) / 1000)
                page.close()
    yield BenchmarkRow("The site's bytes before the first picture; the limit", kilobytes, [1000], 1, True, "kB")
