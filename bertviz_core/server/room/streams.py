"""Server-sent events. One watcher polls the room, and every open stream shares its snapshots."""

import asyncio
import json
import signal
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from types import FrameType

from starlette.responses import StreamingResponse

from bertviz_core.server.room import snapshot
from bertviz_core.server.room.snapshot import Payload, RoomSnapshot

POLL_SECONDS = 0.2
HEARTBEAT_SECONDS = 10  # the state is sent again, so that a browser can tell a dead connection from a quiet one
HEADERS = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


class RoomWatcher:
    """Polls the room for as long as any stream is open."""

    def __init__(self) -> None:
        self.streams, self.stopping = 0, False
        self._task: asyncio.Task[None] | None = None
        self._next_snapshot: asyncio.Future[RoomSnapshot]

    async def _watch(self) -> None:
        try:
            while self.streams and not self.stopping:
                await asyncio.sleep(POLL_SECONDS)
                latest = await asyncio.to_thread(snapshot.current)
                future, self._next_snapshot = self._next_snapshot, asyncio.Future()
                future.set_result(latest)
        finally:
            self._next_snapshot.cancel()

    async def _next(self) -> RoomSnapshot | None:
        """The next snapshot, or None if the watcher has stopped."""
        if not self._task or self._task.done():
            self._next_snapshot, self._task = asyncio.Future(), asyncio.create_task(self._watch())
        await asyncio.wait([future := self._next_snapshot])
        return None if future.cancelled() else future.result()

    async def events(self, select: Callable[[RoomSnapshot], Payload]) -> AsyncIterator[str]:
        self.streams += 1
        try:
            latest: RoomSnapshot | None = await asyncio.to_thread(snapshot.current)
            sent, sent_at = None, 0.0
            while latest and not self.stopping:
                if (payload := select(latest)) != sent or time.monotonic() - sent_at > HEARTBEAT_SECONDS:
                    sent, sent_at = payload, time.monotonic()
                    yield f"retry: 1000\ndata: {json.dumps(payload)}\n\n"
                latest = await self._next()
        finally:
            self.streams -= 1


WATCHER = RoomWatcher()


def stream(select: Callable[[RoomSnapshot], Payload]) -> StreamingResponse:
    """Stream one part of the snapshot: at once, and whenever it changes."""
    return StreamingResponse(WATCHER.events(select), media_type="text/event-stream", headers=HEADERS)


def end_streams_on_shutdown() -> None:
    """The server waits for open responses before it stops, so its signals must end the streams first."""

    def stop(then: Callable[[int, FrameType | None], object], number: int, frame: FrameType | None) -> None:
        WATCHER.stopping = True
        then(number, frame)

    WATCHER.stopping = False
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(handler := signal.getsignal(number)):
                signal.signal(number, partial(stop, handler))


def raise_open_file_limit(wanted: int = 10_000) -> None:
    """Each phone holds one or two sockets, and macOS starts a program with a limit of 256."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limit
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
