"""The one file of exercises that /build runs. Only the owner chooses it, by a click or on the command line."""

import asyncio
import os
import time
from pathlib import Path

from starlette.requests import Request
from starlette.responses import PlainTextResponse

from bertviz_core.server import identity
from bertviz_core.server.identity import Caller

VARIABLE = "BERT_EXPLORER_WATCHED_FILE"
LOOK_SECONDS, WAIT_SECONDS = 0.02, 1.0  # a request waits no longer, since it would hold up Ctrl-C


def chosen(caller: Caller) -> Path | None:
    return Path(name) if caller.is_owner and (name := os.environ.get(VARIABLE)) else None


def choose(caller: Caller, path: Path | None) -> None:
    if caller.is_owner:
        os.environ[VARIABLE] = str(path.absolute()) if path else ""


def stamp(path: Path | None) -> str:
    """It changes with each save."""
    try:
        found = path.stat() if path else None
    except OSError:
        return "missing"
    return f"{found.st_ino}-{found.st_mtime_ns}-{found.st_size}" if found else "none"


async def next_stamp(request: Request) -> PlainTextResponse:
    """Answers as soon as the stamp differs from the request's. A visitor has no file, so theirs never changes."""
    caller, deadline = Caller(request.headers[identity.CALLER_HEADER]), time.monotonic() + WAIT_SECONDS
    while (now := stamp(chosen(caller))) == request.query_params.get("stamp") and time.monotonic() < deadline:
        await asyncio.sleep(LOOK_SECONDS)
    return PlainTextResponse(now, headers={"Cache-Control": "no-store"})
