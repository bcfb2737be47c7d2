"""Start the app, and use it as a visitor would."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from playwright.sync_api import Error, expect

IDLE = 'body[data-settled="true"] [data-testid="stApp"][data-test-script-state="notRunning"]'
FLAGS = [
    "--disable-background-networking",
    "--disable-gpu",  # without a real one, emulating it takes longer than drawing
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
]
PATIENCE = int(os.environ.get("BERT_EXPLORER_TEST_PATIENCE", 60)) * 1000

expect.set_options(timeout=PATIENCE)


def launch_browser(playwright):
    """A named program, one on the PATH, an installed Chrome or Edge, or Playwright's own."""
    names = [os.environ.get("BERT_EXPLORER_BROWSER", ""), "chromium", "chromium-browser", "google-chrome", "chrome"]
    ways = [{"executable_path": path} for path in map(shutil.which, names) if path]
    for way in [*ways, {"channel": "chrome"}, {"channel": "msedge"}, {}]:
        try:
            return playwright.chromium.launch(args=FLAGS, **way)
        except Error:
            continue
    raise RuntimeError(
        f"The browser tests need Chrome or Chromium. Install one, run `{sys.executable} -m playwright install chromium`"
        ", or set BERT_EXPLORER_BROWSER to the program's path."
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Address(str):
    """A server's URL, with its `process` and its `log`."""


@contextmanager
def running_app(*options, program=(sys.executable, "-m", "bertviz_core"), env=None, cwd=None, port=None):
    """The address of a fresh server. It has had no page request yet, and must log no traceback."""
    port = port or free_port()
    url = Address(f"http://127.0.0.1:{port}")
    with tempfile.TemporaryDirectory() as scratch, (Path(scratch) / "log").open("w+", errors="replace") as log:
        environment = {**(env or os.environ), "BERT_EXPLORER_HOME": (env or {}).get("BERT_EXPLORER_HOME", scratch)}
        command = [*program, "--port", str(port), "--no-browser", *options]
        server = subprocess.Popen(command, stdout=log, stderr=log, env=environment, cwd=cwd)
        try:
            for _ in range(900):
                assert server.poll() is None, Path(log.name).read_text()
                try:
                    urllib.request.urlopen(f"{url}/_stcore/health", timeout=5).close()
                    break
                except OSError:
                    time.sleep(0.1)
            url.process, url.log = server, Path(log.name)
            yield url
        finally:
            server.terminate()
            server.wait(30)
        assert "Traceback" not in Path(log.name).read_text(), Path(log.name).read_text()


class Visitor:
    """A browser tab that remembers script errors, requests, and how many bytes the server pushed."""

    def __init__(self, page, url):
        self.page, self.url = page, url
        self.errors, self.requests, self.received = [], [], 0
        page.set_default_timeout(PATIENCE)
        self.listeners = {
            "pageerror": lambda error: self.errors.append(str(error)),
            "request": lambda request: self.requests.append(request.url),
            "websocket": lambda socket: socket.on("framereceived", self._count),
        }
        for event, listener in self.listeners.items():
            page.on(event, listener)
        self.main = page.get_by_test_id("stMain")
        self.viewer = page.get_by_test_id("attention-viewer")
        self.readings = self.main.locator("p.reading")
        self.alerts = page.get_by_test_id("stAlert")

    def _count(self, frame):
        self.received += len(frame)

    def leave(self):
        """End the session, and leave the tab as it was found."""
        for event, listener in self.listeners.items():
            self.page.remove_listener(event, listener)
        self.page.goto(f"{self.url}/_stcore/health")
        self.page.evaluate("localStorage.clear()")

    def open(self, path="/", **query):
        self.page.goto(f"{self.url}{path}?{urlencode(query)}")
        self.main.locator("h1").wait_for()
        return self.settle()

    def settle(self):
        self.page.wait_for_timeout(150)
        self.page.wait_for_selector(IDLE)
        return self

    def type(self, text, box="Sentence"):
        field = self.page.get_by_label(box, exact=True)
        field.fill(text)
        field.press("Enter")

    def click(self, label):
        """A button or a link. With no time between press and release, as in a tap."""
        buttons, links = (self.page.get_by_role(role, name=label, exact=True) for role in ("button", "link"))
        buttons.or_(links).or_(self.page.locator("button").get_by_text(label, exact=True)).first.click()
        return self

    def export(self, title, kind):
        """The file that Export gives for a figure or a table. `title` is a part of its name."""
        self.page.locator(".export summary").click()
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=re.compile(f"{re.escape(title)}.*: {kind}$")).first.click()
        return download.value

    def open_group_of(self, label):
        """The sidebar opens only the group in use."""
        for summary in self.page.locator("nav details:not([open])").filter(has_text=label).locator("summary").all():
            summary.click()
        return self

    def go_to(self, title):
        self.open_group_of(title)
        self.page.get_by_test_id("stSidebarNavLink").filter(has_text=title).click()
        return self.settle()

    def pick_model(self, label):
        self.page.get_by_test_id("stSidebar").get_by_role("combobox").click()
        self.page.get_by_role("option", name=label).first.click()

    def expect_alert(self, text):
        expect(self.alerts.filter(has_text=text).first).to_be_visible()

    def expect_reading(self, text):
        """The sentence that has this text. Until a rerun ends, the last view's sentence may stand beside it."""
        expect(found := self.readings.filter(has_text=re.compile(re.escape(text))).first).to_be_visible()
        return found.inner_text()

    def expect_drawn(self, state):
        expect(self.viewer).to_have_attribute("data-drawn", state)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).query, keep_blank_values=True))

    def expect_query(self, **wanted):
        for _ in range(PATIENCE // 100):
            if {name: self.query.get(name) for name in wanted} == wanted:
                return
            self.page.wait_for_timeout(100)
        raise AssertionError(f"the URL has {self.query}, not {wanted}")

    def faults(self):
        foreign = [url for url in self.requests if url.startswith("http") and not url.startswith(self.url)]
        probes = [url for url in self.requests if urlsplit(url).path.endswith("probe.png")]
        return self.errors + foreign + probes + self.page.get_by_test_id("stException").all_inner_texts()
