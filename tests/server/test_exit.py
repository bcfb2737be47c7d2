"""A process that has used the queue or the store of models ends with its own exit code, and no abort."""

import subprocess
import sys

import pytest

INTERRUPTED_WORK = """
import torch
from bertviz_core.server.work_queue import QUEUE

def endless(progress):
    while True:
        torch.rand(200, 200) @ torch.rand(200, 200)
        progress(0, 1)

def interrupt(*news):
    raise SystemExit(130)

QUEUE.result(endless, (), long=True, on_wait=interrupt)
"""
INTERRUPTED_LOAD = """
import threading, time, torch
from bertviz_core.server.model_store import MODEL_STORE

def slow(entry, cache_only, read=MODEL_STORE._read):
    began.set()
    end = time.monotonic() + 3
    while time.monotonic() < end:
        torch.rand(200, 200) @ torch.rand(200, 200)
    return read(entry, cache_only)

began, MODEL_STORE._read = threading.Event(), slow
MODEL_STORE.open("toy")
began.wait()
raise SystemExit(130)
"""
EXPORT = """
from bertviz_core.cli import main
from bertviz_core.server.model_store import MODEL_STORE

code = main(["export", "deck.json", "--out", "deck.html"])
print(*MODEL_STORE._entries)
raise SystemExit(code)
"""

pytestmark = pytest.mark.slow


def python(source, **options):
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize("source", [INTERRUPTED_WORK, INTERRUPTED_LOAD], ids=["work", "load"])
def test_a_thread_inside_torch_does_not_abort_the_end(source):
    ended = python(source)
    assert (ended.returncode, ended.stderr) == (130, "")


def test_an_export_opens_only_the_models_of_its_steps(tmp_path):
    deck = '{"format": 1, "title": "One", "steps": [{"title": "Tokens", "link": "/tokens?model=toy"}]}'
    (tmp_path / "deck.json").write_text(deck)
    ended = python(EXPORT, cwd=tmp_path)
    assert (ended.returncode, ended.stdout) == (0, "toy\n")
