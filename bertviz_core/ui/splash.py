"""What the middleware adds to the one HTML file that Streamlit serves. Nothing here imports torch.

The frame's style and script are always there. While the server starts, so is a stand-in for the page: a line that says
so, or on the bare link to the first page, that page's recording. It needs no websocket, and the page takes its place.
"""

import re
from importlib import import_module
from itertools import groupby
from pathlib import Path

from starlette.requests import HTTPConnection

from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.server import host, identity, lifespan
from bertviz_core.ui.markup import script_tag, tag
from bertviz_core.ui.registry import ROUTES
from bertviz_core.viewer import assets

WEB = Path(__file__).with_name("web")
HEAD = tag("style", assets.read_text(WEB / "shell.css") + assets.read_text(WEB / "lecture.css")) + "".join(
    script_tag(WEB / name) for name in ("frame.js", "refusals.js")
)
STREAMLIT_SCRIPT_TAG = re.compile(r'<script type="module" crossorigin src="([^"]+)"></script>')
_first_picture = import_module(f"pages.{ROUTES[host.FIRST_PAGE].folder.name}.first_picture")


def _navigation(caller: identity.Caller) -> str:
    def entry(path: str) -> str:
        route = ROUTES[path]
        href = f"./{path}" + f"?view={route.first_view}" * bool(route.first_view)
        return tag("a", route.title, {"href": href, "aria-current": "page" * (path == host.FIRST_PAGE)})

    groups = [
        tag("details", [tag("summary", name), *map(entry, paths)], {"open": "open"})
        for name, paths in groupby(ROUTES, lambda path: ROUTES[path].group)
        if name != "Teach" or caller.can_teach
    ]
    return tag("nav", [tag("b", "BERT Explorer"), *groups], {"aria-label": "Pages"})


def add_to(request: HTTPConnection, page: str) -> str:
    if not lifespan.is_starting():
        return page
    # A link with settings asks for something that the recording does not show.
    is_bare = request.scope["path"].rpartition("/")[2] == host.FIRST_PAGE and not request.scope["query_string"]
    if is_bare and host.start_model() == DEFAULT_MODEL:
        inside = _navigation(identity.Caller(request.headers[identity.CALLER_HEADER])) + _first_picture.html()
    else:
        inside = tag("p", "BERT Explorer is starting…", {"class": "starting", "role": "status"})
    stand_in = tag("div", script_tag(WEB / "stand_in.js") + inside, {"id": "stand-in"})
    page = STREAMLIT_SCRIPT_TAG.sub(r'<link id="streamlit" rel="modulepreload" crossorigin href="\1">', page, 1)
    return page.replace("</body>", f"{tag('style', assets.read_text(WEB / 'stand_in.css'))}{stand_in}</body>", 1)
