"""The routes of our own, beside Streamlit's."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bertviz_core.server import lifespan, watched_file
from bertviz_core.server.downloads import download
from bertviz_core.server.room import files, join, remote
from bertviz_core.server.room.request_checks import with_json_errors


def _frames(request: Request) -> Response:
    lifespan.wait_until_started()
    from bertviz_core.server.runs import frames

    return frames(request)


ENDPOINTS: dict[str, Callable] = {
    "GET /runs/{run}/frames": _frames,
    "GET /watched-file": watched_file.next_stamp,
    "GET /downloads/{file}": download,
    "GET /room/events": with_json_errors(remote.projector_events),
    "GET /room/web/{name}": files.script_or_style,
    "GET /room/phone": join.state,
    "GET /room/phone/events": with_json_errors(join.events),
    "POST /room/vote": with_json_errors(join.vote),
    "GET /room/teacher": with_json_errors(remote.state),
    "GET /room/teacher/events": with_json_errors(remote.events),
    "POST /room/command": with_json_errors(remote.command),
    "GET /join": join.page,
    "GET /join/": files.without_slash,
    "GET /remote": remote.page,
    "GET /remote/": files.without_slash,
}
ROUTES = [
    Route(prefix + path, answer, methods=[method])
    for prefix in ("", "/{prefix:path}")  # Streamlit puts server.baseUrlPath before its own routes only
    for name, answer in ENDPOINTS.items()
    for method, path in [name.split()]
]
