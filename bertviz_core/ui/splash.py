"""What the middleware adds to the one HTML file that Streamlit serves. Nothing here imports torch.

The frame's style and script are always added. While the server starts, so is a splash screen: a line that says so, or
on the bare link to the first page, that page's recording. It needs no websocket, and the real page replaces it.
"""

from importlib import import_module
from itertools import groupby
from pathlib import Path
from urllib.parse import urlencode

from starlette.requests import HTTPConnection

from bertviz_core import streamlit_internals
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.figures.tags import tag
from bertviz_core.server import host, identity, lifespan
from bertviz_core.ui.markup import script_tag
from bertviz_core.ui.registry import ROUTES
from bertviz_core.viewer import assets

WEB = Path(__file__).parent / "streamlit" / "web"
SHEETS = (WEB / "shell.css", WEB / "lecture.css", streamlit_internals.OVERRIDES_CSS)
HEAD = tag("style", map(assets.read_text, SHEETS)) + script_tag(WEB / "frame.js") + script_tag(WEB / "refusals.js")
_first_picture = import_module(f"pages.{ROUTES[host.FIRST_PAGE].folder.name}.first_picture")


def _navigation(caller: identity.Caller) -> str:
    def entry(path: str) -> str:
        route = ROUTES[path]
        href = f"./{path}?{urlencode(route.start_query)}".removesuffix("?")
        return tag("a", route.title, {"href": href, "aria-current": "page" if path == host.FIRST_PAGE else ""})

    first_group = ROUTES[host.FIRST_PAGE].group
    groups = [
        tag("details", [tag("summary", name), *map(entry, paths)], {"open": "open" if name == first_group else ""})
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
    splash = tag("div", script_tag(WEB / "splash.js") + inside, {"id": "splash"})
    preload = r'<link id="streamlit" rel="modulepreload" crossorigin href="\1">'  # splash.js runs it later
    page = streamlit_internals.MAIN_SCRIPT_TAG.sub(preload, page, 1)
    return page.replace("</body>", f"{tag('style', assets.read_text(WEB / 'splash.css'))}{splash}</body>", 1)
