"""Uploads are rationed in a class, before their bytes are read."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from starlette.responses import Response
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.uploaded_file_manager import UploadedFileRec

from bertviz_core.ui import classroom, doorman


@pytest.fixture
def holding(monkeypatch):
    """One tab holds 60 bytes and another 70, of 100 a tab and 200 in all."""
    manager = MemoryUploadedFileManager(doorman.UPLOADS)
    for tab, size in (("a", 60), ("b", 70)):
        manager.add_file(tab, UploadedFileRec("id", "name", "text/plain", bytes(size)))
    monkeypatch.setattr(doorman.runtime, "get_instance", lambda: SimpleNamespace(uploaded_file_mgr=manager))
    monkeypatch.setattr(classroom, "is_on", lambda: True)
    monkeypatch.setattr(doorman, "EACH_BYTES", 100)
    monkeypatch.setattr(doorman, "ALL_BYTES", 200)


def finished(work):
    """In a thread of its own, since Playwright may have left an event loop running in this one."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, work).result()


async def slow_store(scope, receive, send):
    await asyncio.sleep(0)
    await Response(status_code=204)(scope, receive, send)


async def status(door, tab, size):
    sent = []

    async def send(message):
        sent.append(message)

    headers = [(b"content-length", str(size).encode())] if size else []
    await door({"type": "http", "method": "PUT", "path": f"{doorman.UPLOADS}{tab}/id", "headers": headers}, None, send)
    return sent[0]["status"]


@pytest.mark.parametrize(
    ("tab", "size", "expected"), [("a", 40, 204), ("a", 41, 413), ("c", 70, 204), ("c", 71, 413), ("c", None, 413)]
)
def test_an_upload_must_fit_its_tab_and_the_server(holding, tab, size, expected):
    assert finished(status(doorman.Doorman(slow_store), tab, size)) == expected


def test_uploads_that_are_under_way_count_until_they_end(holding):
    async def two_at_once_then_one(door):
        return [*await asyncio.gather(status(door, "c", 50), status(door, "d", 50)), await status(door, "d", 50)]

    assert finished(two_at_once_then_one(doorman.Doorman(slow_store))) == [204, 413, 204]
