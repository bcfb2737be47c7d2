"""Visitors without a browser: they speak Streamlit's websocket, so what they time is the server alone."""

import asyncio
import json
import secrets
import socket as sockets
import time
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Subprotocol

from bertviz_core.server.identity import VISITOR_COOKIE

# For the hosting benchmark: the class code's cookie, and trust in the proxy's certificate.
COOKIES: list[str] = []
PROXY: dict[str, Any] = {}


class SocketTab:
    def __init__(self, socket: ClientConnection, url: str) -> None:
        self.socket, self.url = socket, url
        self.page, self.query = "", ""
        self.url_now, self.tab, self.event_count = "", "", 0  # as the frame reports them
        self.widgets: dict[str, str] = {}  # ids by label
        self.cached: set[str] = set()  # the large messages that a browser would keep, and not be sent again
        self.received = 0

    async def open(self, page: str = "", **query: object) -> float:
        """Seconds until the page has run. Each of these raises if it shows an error."""
        if self.tab:
            return await self._send_event(went=f"/{page}?{urlencode(query)}")
        self.page, self.query = page, urlencode(query)
        return await self._run(BackMsg())

    async def click(self, key: str) -> float:
        return await self._send_event(press=key)

    async def _send_event(self, **what: str) -> float:
        """As ui/streamlit/web/events.js does."""
        message, self.event_count = BackMsg(), self.event_count + 1
        state = {"events": {"tab": self.tab, "events": [{"number": self.event_count, **what}]}}
        message.rerun_script.widget_states.widgets.add(id=self.widgets["frame"], json_value=json.dumps(state))
        return await self._run(message)

    async def type(self, text: str) -> float:
        message = BackMsg()
        message.rerun_script.widget_states.widgets.add(id=self.widgets["Sentence"], string_value=text)
        return await self._run(message)

    async def rerun(self) -> float:
        return await self._run(BackMsg())

    async def frames(self, after: int) -> dict[str, Any]:
        address = f"{self.url}/runs/{dict(parse_qsl(urlsplit(self.url_now).query))['run']}/frames?after={after}"
        return await asyncio.to_thread(lambda: json.load(urllib.request.urlopen(address, timeout=60)))

    async def _run(self, message: BackMsg) -> float:
        asked = message.rerun_script
        asked.query_string, asked.page_name = self.query, self.page
        asked.cached_message_hashes.extend(self.cached)
        started, used = time.perf_counter(), set()
        await self.socket.send(message.SerializeToString())
        self._acknowledge_at_once()
        async for raw in self.socket:
            self._acknowledge_at_once()
            assert isinstance(raw, bytes)
            self.received += len(raw)
            answer = ForwardMsg.FromString(raw)
            used |= {answer.ref_hash, answer.hash if answer.metadata.cacheable else ""} - {""}
            if answer.HasField("delta"):
                self._inspect(answer.delta.new_element)
            elif answer.HasField("script_finished") and answer.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                self.cached = used
                return time.perf_counter() - started
        raise ConnectionError("the server hung up")

    def _acknowledge_at_once(self) -> None:
        """Otherwise TCP holds each run's last packet for 40 ms, which would flatter us beside an empty page."""
        if option := getattr(sockets, "TCP_QUICKACK", None):
            self.socket.transport.get_extra_info("socket").setsockopt(sockets.IPPROTO_TCP, option, 1)

    def _inspect(self, element: Any) -> None:
        kind = element.WhichOneof("type")
        if kind == "exception" or (kind == "alert" and element.alert.format == Alert.ERROR):
            raise RuntimeError(f"{self.url_now[:200]} shows: {element}")
        if kind == "text_area":
            self.widgets[element.text_area.label] = element.text_area.id
        elif kind == "bidi_component" and (key := element.bidi_component.id.rpartition("-")[2]).startswith("frame"):
            report = json.loads(element.bidi_component.json)
            self.widgets[key], self.url_now, self.tab = element.bidi_component.id, report["url"], report["tab"]
        elif kind == "alert" and "queue is full" in element.alert.body:
            raise RuntimeError(f"{self.url_now[:200]} was turned away")


@asynccontextmanager
async def tab(url: str) -> AsyncIterator[SocketTab]:
    """A new visitor, with a cookie of their own."""
    address, cookie = f"ws{url.removeprefix('http')}/_stcore/stream", f"{VISITOR_COOKIE}={secrets.token_hex(16)}"
    async with connect(
        address,
        subprotocols=[Subprotocol("streamlit")],
        additional_headers={"Cookie": "; ".join([cookie, *COOKIES])},
        max_size=None,
        proxy=None,
        ping_interval=None,
        open_timeout=120,
        **PROXY,
    ) as socket:
        yield SocketTab(socket, url)


def percentile(values: list[float], fraction: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * fraction))]
