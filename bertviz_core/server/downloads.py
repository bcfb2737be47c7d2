"""One-time download links. Each file is offered under a random id, and written when the browser fetches it."""

import secrets
import threading
from collections.abc import Callable
from urllib.parse import quote

import cachetools
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from bertviz_core.errors import ExplorerError

_lock = threading.Lock()
_pending: cachetools.TTLCache = cachetools.TTLCache(100, ttl=60)
_write_slots = threading.Semaphore(2)  # a file of all heads is 150 MB


def offer(name: str, mime: str, write: Callable[[], bytes]) -> str:
    """Register a download, and return its URL relative to any page."""
    with _lock:
        _pending[file_id := secrets.token_hex(16)] = (name, mime, write)
    return f"downloads/{file_id}"


def download(request: Request) -> Response:
    with _lock:
        found = _pending.pop(request.path_params["file"], None)
    if found is None:
        return PlainTextResponse("This file is no longer here. Click its button again.", 404)
    name, mime, write = found
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name)}", "Cache-Control": "no-store"}
    try:
        with _write_slots:
            return Response(write(), media_type=mime, headers=headers)
    except ExplorerError as error:
        return PlainTextResponse(str(error), 409)
