"""The checks that the room's routes make on a request, and the JSON errors that they answer with."""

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


class RequestRefusedError(Exception):
    """From status 429 up, the same request may succeed later."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def with_json_errors(endpoint: Endpoint) -> Endpoint:
    @wraps(endpoint)
    async def wrapper(request: Request) -> Response:
        try:
            return await endpoint(request)
        except RequestRefusedError as error:
            return JSONResponse({"error": str(error)}, error.status, NO_CACHE)

    return wrapper


def can_teach(request: Request) -> bool:
    return identity.Caller(request.headers[identity.CALLER_HEADER]).can_teach


def require_teacher(request: Request) -> None:
    if not can_teach(request):
        raise RequestRefusedError(
            403, "This is for the teacher. Open the private link that the app printed when it started."
        )


def _is_same_origin(request: Request) -> bool:
    """Browsers send Sec-Fetch-Site over HTTPS and on localhost. Elsewhere, the Origin header decides."""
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


async def read_json(request: Request, schema: type[Body]) -> Body:
    """Only JSON is accepted, against CSRF: another site would need a CORS permission, which no route gives."""
    if not _is_same_origin(request):
        raise RequestRefusedError(403, "This came from another site's page. Open BERT Explorer's own.")
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise RequestRefusedError(415, "Send this as application/json.")
    body = b""
    try:
        async with asyncio.timeout(MAX_SECONDS):
            async for chunk in request.stream():
                if len(body := body + chunk) > MAX_BYTES:
                    raise RequestRefusedError(413, f"That is more than {MAX_BYTES:,} bytes. Send something shorter.")
        return msgspec.json.decode(body, type=schema)
    except (TimeoutError, ClientDisconnect) as error:
        raise RequestRefusedError(503, "Only a part of that arrived. Send it again.") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RequestRefusedError(400, f"That cannot be read ({error}). Reload the page.") from error
