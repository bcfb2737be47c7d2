"""What the server does before its first visitor, and after its last."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bertviz_core.analysis.examples import featured_head
from bertviz_core.server import addresses, host, internals
from bertviz_core.server.models import STORE, Opening
from bertviz_core.server.room import streams
from bertviz_core.server.runs import jobs
from bertviz_core.server.work import QUEUE


def _get_ready(opening: Opening) -> None:
    opening.done.wait()
    if opening.model:
        QUEUE.result(featured_head, (opening.model,))  # the first pass also reads the weights from the disk
    gc.freeze()  # later collections need not walk through torch again


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    internals.stop_address_lookups()
    streams.end_with_the_server()
    streams.allow_many_connections()
    opening = STORE.open(host.start_model())  # in the background, so that the page can show the download
    if host.is_class():
        await asyncio.to_thread(_get_ready, opening)
    del opening  # or it could never be closed
    if host.is_class() or addresses.is_shared():
        addresses.announce()
    yield
    jobs().close()
