"""From a save of a student's file to its verdict on /build, beside an import of torch."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.report import BenchmarkRow
from bertviz_core.exercises.catalogue import SOLUTION
from tests.browser.driving import Visitor, launch_browser, running_app

IMPORT = "import time; started = time.perf_counter(); import torch; print(time.perf_counter() - started)"
# Every exercise is written, so every one is run. Each save swaps one bug for the other, which must then be named.
SAVES = (
    (SOLUTION.replace("softmax(dim=-1)", "softmax(dim=-2)"), "wrong axis"),
    (SOLUTION.replace(" / math.sqrt(q.shape[-1])", ""), "not scaled"),
)
# In the page, since Playwright would look only twice a second. What one frame holds is painted before the next.
WATCH = """(words) => {
  const frame = () => new Promise(requestAnimationFrame);
  window.painted = (async () => {
    do await frame(); while (!document.querySelector(".st-key-verdict")?.textContent.includes(words));
    await frame();
    return Date.now() / 1000;
  })();
}"""


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    verdicts, imports = [], []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        (path := Path(folder) / "my_bert.py").write_text(SOLUTION, "utf-8")
        with running_app("--watch", str(path)) as url:
            user = Visitor(launch_browser(playwright).new_page(viewport={"width": 1280, "height": 720}), url)
            user.open("/build", exercise="attention").expect_reading("Passed")
            for number in range(repeats + 1):
                user.settle().page.wait_for_timeout(1000)  # for the charts
                imports.append(float(subprocess.check_output([sys.executable, "-c", IMPORT])))
                source, words = SAVES[number % 2]
                user.page.evaluate(WATCH, words)
                saved = time.time()
                path.write_text(source, "utf-8")
                verdicts.append(user.page.evaluate("window.painted") - saved)
    description = "From a save to its verdict on `/build`, with every exercise written; `import torch`"
    yield BenchmarkRow(description, verdicts[1:], imports[1:], 0.5, True)
