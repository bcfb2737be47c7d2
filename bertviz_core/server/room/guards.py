"""What a request must be before the room listens to it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from bertviz_core.server import host, identity

MAX_BYTES, MAX_SECONDS = 8_000, 10  # of one request's body
NO_CACHE = {"Cache-Control": "no-store"}

Body = TypeVar("Body")
Endpoint = Callable[[Request], Awaitable[Response]]


class RefusedError(Exception):
    """From status 429 up, the same request may succeed later."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def explaining(endpoint: Endpoint) -> Endpoint:
    @wraps(endpoint)
    async def explained(request: Request) -> Response:
        try:
            return await endpoint(request)
        except RefusedError as error:
            return JSONResponse({"error": str(error)}, error.status, NO_CACHE)

    return explained


def teaches(request: Request) -> bool:
    return identity.Caller(request.headers[identity.HEADER]).teaches


def require_teacher(request: Request) -> None:
    if not teaches(request):
        raise RefusedError(403, "This is for the teacher. Open the private link that the app printed when it started.")


def _is_from_our_page(request: Request) -> bool:
    """Browsers say so themselves over HTTPS and on localhost. Elsewhere they name the page's origin."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    if "origin" not in headers:
        return True
    forwarded = headers.get("x-forwarded-host", "").partition(",")[0].strip()
    ours = {headers.get("host", ""), forwarded, urlsplit(host.public_url()).netloc} - {""}
    with suppress(ValueError):
        origin = urlsplit(headers["origin"])
        return origin.netloc in ours or origin.hostname in ours  # some proxies leave the port out
    return False


async def body_of(request: Request, shape: type[Body]) -> Body:
    """Only JSON counts: another site's page can send it only with our leave, which no route gives."""
    if not _is_from_our_page(request):
        raise RefusedError(403, "This came from another site's page. Open BERT Explorer's own.")
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise RefusedError(415, "Send this as application/json.")
    body = b""
    try:
        async with asyncio.timeout(MAX_SECONDS):
            async for chunk in request.stream():
                if len(body := body + chunk) > MAX_BYTES:
                    raise RefusedError(413, f"That is more than {MAX_BYTES:,} bytes. Send something shorter.")
        return msgspec.json.decode(body, type=shape)
    except (TimeoutError, ClientDisconnect) as error:
        raise RefusedError(503, "Only a part of that arrived. Send it again.") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RefusedError(400, f"That cannot be read ({error}). Reload the page.") from error
