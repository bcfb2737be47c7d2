"""What the server does before its first visitor, and after its last.

It answers at once, and imports torch in a thread meanwhile. So nothing that app.py imports may import torch, and
whatever needs it calls `wait_until_started` first. Only a class's server waits, so that its first page is quick.
"""

import asyncio
import gc
import os
import sys
import threading
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bertviz_core import streamlit_internals
from bertviz_core.decks import deck_store
from bertviz_core.importing import gc_paused
from bertviz_core.server import addresses, host
from bertviz_core.server.room import streams

USUAL_LOAD_SECONDS = 1.0  # for a model that is on the disk. After this long, pages show a progress bar.
# Seconds until a waiting thread gets the GIL. A forward pass waits for it after each of its 300 or so operations.
# Windows waits in whole milliseconds, so less than one would be none, and a waiting thread would spin.
SWITCH_INTERVAL = 0.001 if sys.platform == "win32" else 0.0002

_started = threading.Event()
_started.set()  # without a server, as in a test, there is nothing to wait for


def is_starting() -> bool:
    return not _started.is_set()


def wait_until_started() -> None:
    _started.wait()


def _load_start_model() -> None:
    with gc_paused():
        import pandas  # noqa: F401 - first, since no other thread runs while torch's library is loaded

        from bertviz_core.analysis.examples import featured_head
        from bertviz_core.server.model_store import MODEL_STORE
        from bertviz_core.server.work_queue import QUEUE

        gc.freeze()  # later collections need not walk through torch again
    loading = MODEL_STORE.open(host.start_model())  # in the background, so that a page can show the download
    loading.done.wait(None if host.is_class() else USUAL_LOAD_SECONDS)
    if host.is_class() and loading.model:
        QUEUE.result(featured_head, (loading.model,))  # the first pass also reads the weights from the disk
        gc.freeze()


def _start() -> None:
    try:
        _load_start_model()
    except Exception:  # a broken torch, for one: no page could work
        traceback.print_exc()
        os._exit(1)
    _started.set()


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    streamlit_internals.stop_address_lookups()
    streams.end_streams_on_shutdown()
    streams.raise_open_file_limit()
    deck_store.delete_drafts()
    sys.setswitchinterval(SWITCH_INTERVAL)
    _started.clear()
    threading.Thread(target=_start, name="start").start()
    if host.is_class():
        await asyncio.to_thread(wait_until_started)
    if host.is_class() or addresses.is_shared():
        addresses.announce()
    yield
    await asyncio.to_thread(wait_until_started)
    from bertviz_core.server.runs import jobs

    jobs().close()
