"""/join: a student's phone sees the question, and answers it."""

import asyncio
import time
from dataclasses import dataclass
from typing import Annotated

import cachetools
import msgspec
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from bertviz_core.decks.answers import AnswerStoreError, PollClosedError
from bertviz_core.errors import DeckError
from bertviz_core.server import identity
from bertviz_core.server.middleware import has_visitor_cookie, visitor_cookie
from bertviz_core.server.room import files, snapshot, streams, votes
from bertviz_core.server.room.request_checks import NO_CACHE, RequestRefusedError, read_json

MAX_VOTES, WINDOW_SECONDS = (
    20,
    10,
)  # per browser, not per IP address, which a whole hall may share
MAX_STREAMS = 2_000  # further phones poll every few seconds
NO_COOKIE = "One answer for each browser takes a cookie, and this one sent none. Allow cookies, and reload the page."

_recent: cachetools.TTLCache[str, list[float]] = cachetools.TTLCache(10_000, ttl=WINDOW_SECONDS)


@dataclass(frozen=True)
class VoteRequest:
    round: Annotated[int, msgspec.Meta(ge=0, le=2**53)]
    answer: str


def _voter(request: Request) -> str:
    """The browser's visitor id, also for the teacher's browser. It is "" without a cookie."""
    return identity.visitor(request.cookies[identity.VISITOR_COOKIE]).name if has_visitor_cookie(request) else ""


async def page(request: Request) -> Response:
    response = files.file_response("join.html")
    if not has_visitor_cookie(request):
        response.headers.append("Set-Cookie", visitor_cookie())
    return response


async def state(request: Request) -> Response:
    return JSONResponse((await asyncio.to_thread(snapshot.current)).for_phone(_voter(request)), headers=NO_CACHE)


async def events(request: Request) -> Response:
    if streams.WATCHER.streams >= MAX_STREAMS:
        raise RequestRefusedError(503, f"This server already keeps {MAX_STREAMS:,} browsers up to date.")
    voter = _voter(request)
    return streams.stream(lambda room: room.for_phone(voter))


def _rate_limit(voter: str) -> None:
    now = time.monotonic()
    times = [then for then in _recent.get(voter, []) if now - then < WINDOW_SECONDS]
    if len(times) >= MAX_VOTES:
        raise RequestRefusedError(429, f"A browser may send {MAX_VOTES} answers in {WINDOW_SECONDS} seconds.")
    _recent[voter] = [*times, now]


async def vote(request: Request) -> Response:
    """A vote is acknowledged only once it is on the disk."""
    body = await read_json(request, VoteRequest)
    if not (voter := _voter(request)):
        raise RequestRefusedError(403, NO_COOKIE)
    _rate_limit(voter)
    try:
        counted = await votes.cast(body.round, voter, body.answer)
    except AnswerStoreError as error:
        raise RequestRefusedError(503, snapshot.NO_STORE) from error
    except DeckError as error:
        raise RequestRefusedError(409 if isinstance(error, PollClosedError) else 422, str(error)) from error
    return JSONResponse({"answer": counted}, headers=NO_CACHE)
