"""Build the static course, read its pages, and serve it as the plainest host would."""

import base64
import json
import re
import threading
import zlib
from contextlib import contextmanager
from functools import partial
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bertviz_core.export.site.build import course_files
from bertviz_core.export.site.folder import SiteFolder
from bertviz_core.ui.course import LESSONS


def build_course(folder, paths=LESSONS, model="bert-tiny", decks=()):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BERT_EXPLORER_MODEL", str(model))
        SiteFolder(folder).write(course_files([LESSONS[path] for path in paths], decks))
    return folder


def page_data(html):
    return json.loads(re.search(r'id="page-data">(.*?)</script>', html)[1])


def figure_data(html):
    """All that the page's figures are drawn from, as text."""
    unpacked = (zlib.decompress(base64.b64decode(content)) for _, content in page_data(html)["data"])
    return b"".join(unpacked).decode(errors="replace")


def addresses_in(html):
    """Of links, controls, scripts, and the links and clicks of pictures."""
    data, plain = page_data(html), unescape(re.sub(r"<pre.*?</pre>", "", html, flags=re.DOTALL))
    found = re.findall(r'(?:href|src)(?:=|": )"([^"]+)"', plain + figure_data(html))
    return {*found, *data["scripts"], data["plotly"], data["katex"]} - {""}


def text_of(html, css_class):
    """The text of each paragraph of that class."""
    paragraphs = re.findall(rf'<p class="{css_class}"[^>]*>(.*?)</p>', html, re.DOTALL)
    return [unescape(re.sub("<[^>]+>", "", paragraph)) for paragraph in paragraphs]


class Host(str):
    """A site's address. `sent` has the path and size of each file that it has served."""


@contextmanager
def file_server(folder):
    """It serves the folder's parent, so the site is under a prefix. It compresses nothing."""
    sent = []

    class Handler(SimpleHTTPRequestHandler):
        def send_header(self, keyword, value):
            if keyword == "Content-Length":
                sent.append((self.path, int(value)))
            super().send_header(keyword, value)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = Host(f"http://127.0.0.1:{server.server_port}/{folder.name}")
        host.sent = sent
        try:
            yield host
        finally:
            server.shutdown()
