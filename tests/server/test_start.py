"""The server answers, and draws its first picture, before torch is imported."""

import html
import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from starlette.requests import HTTPConnection

from bertviz_core.server import identity, lifespan
from bertviz_core.ui import splash
from pages.model.recording import EXAMPLES, load_recording

ROOT = Path(__file__).parents[2]
PAGE = "<html><head></head><body></body></html>"
WITHOUT_TORCH = """
import sys
sys.modules.update(torch=None, pandas=None)
from starlette.requests import HTTPConnection
from bertviz_core import cli, streamlit_internals
from bertviz_core.server import identity, lifespan

def first_request():
    import app
    lifespan._started.clear()
    headers = [(identity.CALLER_HEADER.encode(), b"owner")]
    scope = {"type": "http", "path": "/model", "query_string": b"", "headers": headers}
    print(ascii(app.splash.add_to(HTTPConnection(scope), "<body></body>")))

streamlit_internals.run_cli = first_request
sys.exit(cli.main(["--no-browser", "--device", "cpu"]))
"""


def served(link, caller=identity.OWNER):
    path, _, query = link.partition("?")
    headers = [(identity.CALLER_HEADER.encode(), caller.encode())]
    request = HTTPConnection({"type": "http", "path": path, "query_string": query.encode(), "headers": headers})
    return splash.add_to(request, PAGE)


@pytest.fixture
def starting(monkeypatch):
    monkeypatch.setattr(lifespan, "_started", threading.Event())
    monkeypatch.delenv("BERT_EXPLORER_MODEL", raising=False)


def test_the_command_gets_to_the_first_picture_without_torch(monkeypatch):
    monkeypatch.delenv("BERT_EXPLORER_MODEL", raising=False)
    done = subprocess.run([sys.executable, "-c", WITHOUT_TORCH], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "A recording" in done.stdout
    assert "<bdi>portuguese</bdi>" in done.stdout


def test_the_first_picture_is_the_recording(starting):
    given = json.loads(html.unescape(re.search('data-given="(.*?)"', served("/bert/model"))[1]))
    found = load_recording()[EXAMPLES[0].text]
    assert given["data"]["tokens"] == found.tokens
    assert {(*link, effect) for link, effect in given["data"]["links"]} == {*found.links, *found.by_layer}
    assert len(given["cards"]) == len(given["data"]["links"])


@pytest.mark.parametrize("link", ["/model?text=owls", "/model?model=toy", "/model?cut=1-1-2", "/", "/tokens"])
def test_no_other_link_gets_the_recording(starting, link):
    assert "is starting" in served(link)
    assert "first-picture" not in served(link)


def test_nor_does_another_first_model_and_only_a_teacher_is_led_to_the_decks(starting, monkeypatch):
    assert '"./deck"' in served("/model")
    assert '"./deck"' not in served("/model", identity.visitor().name)
    monkeypatch.setenv("BERT_EXPLORER_MODEL", "toy")
    assert "first-picture" not in served("/model")


def test_once_started_the_page_is_left_alone():
    assert served("/model") == PAGE


def test_every_public_name_comes_with_a_star():
    exec("from bertviz_core import *", names := {})
    public = {"ExplorerError", "Model", "Trace", "check", "load", "show", "sinusoidal_positions", "view"}
    assert set(names) - {"__builtins__"} == public
