"""Every request passes here first, to identify the caller, give a new browser its cookie, and limit uploads."""

import re
from collections.abc import Callable
from functools import partial

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from bertviz_core import streamlit_internals
from bertviz_core.server import addresses, host, identity
from bertviz_core.server.class_code_middleware import ClassCodeMiddleware
from bertviz_core.server.identity import YEAR_SECONDS

Rewrite = Callable[[HTTPConnection, str], str]

MAX_TAB_BYTES, MAX_TOTAL_BYTES = 120_000_000, 400_000_000  # uploaded files stay in memory while their tab is open
UNKNOWN_HOST = (
    "BERT Explorer was started for this computer only, and does not answer to this name. "
    "To serve it behind a proxy, start it with --public-url and the address that browsers use."
)


class AppMiddleware:
    """`head` is added to Streamlit's one HTML file, and `rewrite` may change that file further."""

    def __init__(self, app: ASGIApp, head: str = "", rewrite: Rewrite = lambda request, page: page) -> None:
        self.app, self.head, self.rewrite = app, head, rewrite
        self.with_class_code = ClassCodeMiddleware(self._serve)
        self.bytes_in_flight = 0  # bytes of the uploads that are under way
        self.warned_about_proxy = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request, is_socket = HTTPConnection(scope), scope["type"] == "websocket"
        if not _is_allowed_host(request):
            refusal = WebSocketClose() if is_socket else PlainTextResponse(UNKNOWN_HOST, 403)
            return await refusal(scope, receive, send)
        if identity.is_proxied(request) and not (self.warned_about_proxy or addresses.is_shared() or host.is_class()):
            self.warned_about_proxy = True
            print(f"Through a proxy everyone is a visitor. To be the owner, add ?token={identity.TOKEN}", flush=True)

        caller, headers = identity.identify(request, host.is_class()), MutableHeaders(scope=scope)
        headers[identity.CALLER_HEADER] = caller.name  # in place of any that the browser sent
        if is_socket:
            if forwarded := headers.get("x-forwarded-host"):  # Streamlit compares the page's origin with the host
                headers["host"] = forwarded.partition(",")[0].strip()
        elif scope["method"] == "GET" and (response := _token_to_cookie(request, caller)):
            return await response(scope, receive, send)
        elif not caller.is_owner:
            send = _with_visitor_cookie(request, send)
        return await (self.with_class_code if host.has_class_code() else self._serve)(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, headers, method = HTTPConnection(scope), MutableHeaders(scope=scope), scope.get("method")
        if method == "GET" and "text/html" in headers.get("accept", ""):
            del headers["accept-encoding"], headers["if-none-match"], headers["if-modified-since"]
            send = _with_rewritten_html(send, partial(self._rewrite_page, request))
        if (
            method == "PUT"
            and streamlit_internals.UPLOAD_PATH in scope["path"]
            and headers[identity.CALLER_HEADER] != identity.OWNER
        ):
            return await self._upload(request, receive, send)
        return await self.app(scope, receive, send)

    def _rewrite_page(self, request: HTTPConnection, page: str) -> str:
        return self.rewrite(request, page).replace("</head>", f"{self.head}</head>", 1)

    async def _upload(self, request: HTTPConnection, receive: Receive, send: Send) -> None:
        length = request.headers.get("content-length", "")
        size = int(length) if length.isdecimal() else MAX_TAB_BYTES + 1
        tab = request.scope["path"].partition(streamlit_internals.UPLOAD_PATH)[2].partition("/")[0]
        if reason := self._upload_refusal(tab, size):
            return await PlainTextResponse(reason, 413)(request.scope, receive, send)
        self.bytes_in_flight += size
        try:
            return await self.app(request.scope, receive, send)
        finally:
            self.bytes_in_flight -= size

    def _upload_refusal(self, tab: str, size: int) -> str:
        """Why an upload does not fit, or "" if it does. The files of closed tabs are freed to make room."""
        if size > MAX_TAB_BYTES:
            return f"Not uploaded: a tab may hold {MAX_TAB_BYTES // 10**6} MB of files. Choose a smaller one."
        held = streamlit_internals.uploaded_bytes()
        if held.get(tab, 0) + size > MAX_TAB_BYTES:
            return f"Not uploaded: a tab may hold {MAX_TAB_BYTES // 10**6} MB of files. Remove one, then try again."
        closed = [owner for owner in held if not streamlit_internals.is_tab_open(owner)]
        while sum(held.values()) + self.bytes_in_flight + size > MAX_TOTAL_BYTES:
            if not closed:
                return "Not uploaded: the server is full of other people's files. Try again in a minute."
            streamlit_internals.free_uploads(oldest := closed.pop(0))
            del held[oldest]
        return ""


def _is_allowed_host(request: HTTPConnection) -> bool:
    """Guards a local app against DNS rebinding. A page cannot forge proxy headers on a WebSocket."""
    expected = host.is_class() or addresses.is_shared()
    return expected or identity.has_local_host_header(request) or identity.is_proxied(request)


def _token_to_cookie(request: HTTPConnection, caller: identity.Caller) -> Response | None:
    """Move the private link's token from the URL into a cookie. Pages use `token` too, for a token's position."""
    tokens = [value for value in request.query_params.getlist("token") if len(value) == len(identity.TOKEN)]
    if not tokens:
        return None
    needs_no_token = caller.is_owner and not addresses.is_shared()  # and so the terminal shows no newer link
    if not (needs_no_token or any(map(identity.is_token, tokens))):
        return PlainTextResponse("This private link is out of date. The right one is in the app's terminal.", 403)
    response = addresses.redirect(request, lambda name, value: not (name == "token" and value in tokens))
    max_age = YEAR_SECONDS if host.is_class() else None
    name, secure = identity.owner_cookie_name(request), request.url.is_secure
    response.set_cookie(name, identity.token(), max_age, secure=secure, httponly=True)
    return response


def has_visitor_cookie(request: HTTPConnection) -> bool:
    return bool(re.fullmatch("[0-9a-f]{32}", request.cookies.get(identity.VISITOR_COOKIE, "")))


def visitor_cookie() -> str:
    """The Set-Cookie value for a new visitor."""
    value = identity.new_visitor_cookie()
    return f"{identity.VISITOR_COOKIE}={value}; Max-Age={YEAR_SECONDS}; Path=/; HttpOnly; SameSite=Lax"


def _with_visitor_cookie(request: HTTPConnection, send: Send) -> Send:
    async def send_with_cookie(message: Message) -> None:
        is_page = message["type"] == "http.response.start" and "text/html" in request.headers.get("accept", "")
        if is_page and not has_visitor_cookie(request):
            headers = MutableHeaders(scope=message)
            if not any(cookie.startswith(identity.VISITOR_COOKIE) for cookie in headers.getlist("set-cookie")):
                headers.append("Set-Cookie", visitor_cookie())
        await send(message)

    return send_with_cookie


def _with_rewritten_html(send: Send, rewrite: Callable[[str], str]) -> Send:
    """Pass Streamlit's index.html through `rewrite`, so that our style and script load before any page."""
    is_page = False

    async def send_rewritten(message: Message) -> None:
        nonlocal is_page
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            is_ours = "content-disposition" in headers or "content-security-policy" in headers  # a download, or /join
            is_page = headers.get("content-type", "").startswith("text/html") and not is_ours
            if is_page:
                del headers["content-length"], headers["etag"], headers["last-modified"]
        elif is_page:
            page = message.get("body", b"").decode(errors="surrogateescape")
            message["body"] = rewrite(page).encode(errors="surrogateescape")
        await send(message)

    return send_rewritten
