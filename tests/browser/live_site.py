"""live.html on a plain file server, for its tests and its benchmark."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from playwright.sync_api import expect

from bertviz_core.export.site.frame import shared_files
from bertviz_core.export.site.live import check_live, live_files

PREFIX = "/year 2/course"


def write_live(model, folder):
    check_live(model)
    for path, content in [*live_files(model, lambda status: None), *shared_files()]:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


class Handler(SimpleHTTPRequestHandler):
    """It also serves a browser that takes it for a proxy, whatever host that asks for."""

    def do_GET(self):
        self.server.heard.append(f"{self.path}\n{self.headers}")
        self.path = urlsplit(self.path).path
        if not self.path.startswith(prefix := PREFIX.replace(" ", "%20")):
            return self.send_error(404)
        self.path = self.path.removeprefix(prefix)
        self.server.paths.append(self.path)
        if (content := self.server.replaced.get(self.path)) is None:
            return super().do_GET()
        self.send_response(200)
        self.send_header("Content-Type", self.guess_type(self.path))
        self.end_headers()
        return self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def file_server(folder):
    """`heard` has each request with its headers. What is put into `replaced` is sent in place of a path's file."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.heard, server.paths, server.replaced = [], [], {}
        server.origin = f"http://127.0.0.1:{server.server_port}"
        server.url = server.origin + PREFIX.replace(" ", "%20")
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def load_model(page, button="Load the model"):
    page.get_by_role("button", name=button, exact=True).click()
    expect(page.get_by_role("status")).to_contain_text("is ready")


def enter(page, text, pair=""):
    """Type, press Enter, and wait for the picture."""
    page.get_by_label("Second sentence").fill(pair)
    page.get_by_label("Sentence", exact=True).fill(text)
    page.keyboard.press("Enter")
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")
