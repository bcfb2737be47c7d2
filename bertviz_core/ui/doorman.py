"""In a class, every request passes here first: a new browser gets its cookie, and uploads are rationed."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import runtime

from bertviz_core.ui import classroom

UPLOADS = "/_stcore/upload_file/"
EACH_BYTES, ALL_BYTES = 120_000_000, 400_000_000  # uploaded files stay in memory while their tab is open
YEAR = 365 * 24 * 3600


def _held(session: str) -> tuple[int, int]:
    """Bytes of uploads: this tab's, and everyone's."""
    storage = getattr(runtime.get_instance().uploaded_file_mgr, "file_storage", {})
    sizes = {owner: sum(len(file.data) for file in list(files.values())) for owner, files in list(storage.items())}
    return sizes.get(session, 0), sum(sizes.values())


class Doorman:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.arriving = 0  # bytes of the uploads that are under way

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not classroom.is_on():
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        if scope["method"] == "PUT" and UPLOADS in scope["path"]:
            return await self._upload(request, receive, send)

        async def send_with_cookie(message: Message) -> None:
            is_page = message["type"] == "http.response.start" and "text/html" in request.headers.get("accept", "")
            if is_page and classroom.COOKIE not in request.cookies:
                cookie = f"{classroom.COOKIE}={secrets.token_hex(16)}; Max-Age={YEAR}; Path=/; HttpOnly; SameSite=Lax"
                MutableHeaders(scope=message).append("Set-Cookie", cookie)
            await send(message)

        return await self.app(scope, receive, send_with_cookie)

    async def _upload(self, request: HTTPConnection, receive: Receive, send: Send) -> None:
        length = request.headers.get("content-length", "")
        size = int(length) if length.isdecimal() else EACH_BYTES + 1
        own, everyone = _held(request.scope["path"].partition(UPLOADS)[2].partition("/")[0])
        if own + size > EACH_BYTES or everyone + self.arriving + size > ALL_BYTES:
            refusal = PlainTextResponse("Too many uploads are held. Remove one, or try again later.", 413)
            return await refusal(request.scope, receive, send)
        self.arriving += size
        try:
            return await self.app(request.scope, receive, send)
        finally:
            self.arriving -= size
