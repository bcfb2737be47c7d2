"""Asks a browser for the class code once, in a link or in a form, and then gives it a cookie.

A whole lecture hall may share one IP address with an attacker. So wrong guesses slow an address down, but never lock it
out.
"""

import asyncio
import hmac
from contextlib import suppress
from pathlib import Path
from string import Template
from urllib.parse import parse_qsl

import cachetools
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from bertviz_core.server import addresses, class_code, identity
from bertviz_core.server.room.files import FILES
from bertviz_core.streamlit_internals import HEALTH_PATH

FREE_GUESSES = 10  # wrong guesses per IP address before the delay starts; a minute without one resets the count
DELAY_SECONDS = 2.0  # for right guesses too, so that a quick response gives nothing away
MAX_FORM_BYTES = 1_000
POLICY_VIOLATION = 1008  # a WebSocket's close code
WRONG_CODE = "That is not this class’s code, or it is out of date. Ask your teacher for the current one."
CODE_NEEDED = "This class needs its code. Reload the page, and type it there."
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
    "X-Class-Code": "needed",  # for ui/streamlit/web/refusals.js
}
PAGE = Template(Path(__file__).with_name("class_code.html").read_text("utf-8"))
STYLE = FILES["room.css"].decode()


class _CodeChangedError(Exception):
    """The code was changed while a response was being sent."""


def _sign(text: str) -> str:
    return hmac.digest(identity.token().encode(), text.encode(), "sha256").hex()


def _cookie_name() -> str:
    """Browsers share cookies among ports, and two classes must not overwrite each other's."""
    return f"bert_explorer_class_{_sign('the name')[:8]}"


def _cookie_value() -> str:
    """A signature of the code. The code itself could be guessed through the cookie, which has no delay."""
    return _sign(class_code.normalize(class_code.current()))


def _has_cookie(request: HTTPConnection) -> bool:
    return identity.constant_time_equal(request.cookies.get(_cookie_name(), ""), _cookie_value())


async def _submitted_code(request: Request) -> str | None:
    if request.method == "GET":
        return request.query_params.get(class_code.PARAMETER)
    is_form = request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
    if request.method != "POST" or not is_form:
        return None
    body = b""
    with suppress(ClientDisconnect):
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_FORM_BYTES:
                return ""
    return dict(parse_qsl(body.decode(errors="replace"))).get(class_code.PARAMETER, "")


def _forbidden(request: Request, warning: str = "") -> Response:
    """The form is served at the requested URL and posts back to it, so the visitor's link is not lost."""
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(PAGE.substitute(style=STYLE, warning=warning), 403, HEADERS)
    return JSONResponse({"error": warning or CODE_NEEDED}, 403, HEADERS)


class ClassCodeMiddleware:
    """Guards every route. The teacher and the health check need no code."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.wrong_guesses: cachetools.TTLCache[str, int] = cachetools.TTLCache(10_000, ttl=60)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = HTTPConnection(scope)
        is_teacher = identity.Caller(connection.headers[identity.CALLER_HEADER]).can_teach
        if scope["type"] == "websocket":
            refusal: ASGIApp = WebSocketClose(POLICY_VIOLATION)
        else:
            request = Request(scope, receive)
            if (code := await _submitted_code(request)) is not None:
                response = await self._log_in(request, code, is_admitted=is_teacher or _has_cookie(request))
                return await response(scope, receive, send)
            if scope["path"] == addresses.base_path() + HEALTH_PATH:
                return await self.app(scope, receive, send)
            refusal = _forbidden(request)
        if is_teacher:
            return await self.app(scope, receive, send)
        if _has_cookie(connection):
            return await self._serve_while_admitted(connection, receive, send)
        return await refusal(scope, receive, send)

    async def _log_in(self, request: Request, code: str, is_admitted: bool) -> Response:
        if not (is_admitted or await self._check_code(code, request.client.host if request.client else "")):
            return _forbidden(request, WRONG_CODE)
        response = addresses.redirect(request, lambda name, value: name != class_code.PARAMETER)
        secure = request.url.is_secure
        response.set_cookie(_cookie_name(), _cookie_value(), identity.YEAR_SECONDS, secure=secure, httponly=True)
        return response

    async def _check_code(self, code: str, address: str) -> bool:
        if self.wrong_guesses.get(address, 0) >= FREE_GUESSES:
            await asyncio.sleep(DELAY_SECONDS)
        if identity.constant_time_equal(class_code.normalize(code), class_code.normalize(class_code.current())):
            return True
        self.wrong_guesses[address] = self.wrong_guesses.get(address, 0) + 1
        return False

    async def _serve_while_admitted(self, connection: HTTPConnection, receive: Receive, send: Send) -> None:
        """A new code also ends the sockets and the streams that were opened with the old one."""
        is_stream = False

        async def receive_checked() -> Message:
            message = await receive()
            if message["type"] == "websocket.receive" and not _has_cookie(connection):
                await send({"type": "websocket.close", "code": POLICY_VIOLATION})
                return {"type": "websocket.disconnect", "code": POLICY_VIOLATION}
            return message

        async def send_checked(message: Message) -> None:
            nonlocal is_stream
            if message["type"] == "http.response.start":
                is_stream = Headers(scope=message).get("content-type", "").startswith("text/event-stream")
            elif is_stream and not _has_cookie(connection):
                await send({"type": "http.response.body"})
                raise _CodeChangedError
            await send(message)

        with suppress(_CodeChangedError):
            await self.app(connection.scope, receive_checked, send_checked)
