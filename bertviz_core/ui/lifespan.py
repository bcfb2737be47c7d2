"""What the server does before its first visitor, and after its last."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from streamlit import net_util

from bertviz_core.ui import addresses, classroom
from bertviz_core.ui.selection import featured
from bertviz_core.ui.store import STORE, start_model
from bertviz_core.ui.training.service import jobs


def _get_ready() -> None:
    (opening := STORE.open(start_model())).done.wait()
    if opening.model:
        featured(opening.model)  # the first pass also reads the weights from the disk
    gc.freeze()  # later collections need not walk through torch again


@asynccontextmanager
async def lifespan(app: st.App) -> AsyncIterator[None]:
    # Streamlit would ask a host on the internet for our address whenever another site knocks.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    if classroom.is_on():
        await asyncio.to_thread(_get_ready)
        classroom.announce()
    else:
        STORE.open(start_model())  # in the background, so that the page can show the download
        if addresses.is_shared():
            addresses.announce()
    yield
    jobs().close()
