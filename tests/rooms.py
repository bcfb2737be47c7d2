"""A lecture to test with, a server with the room's routes alone, and browsers that are only cookies."""

import asyncio
import http.client
import json
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware

from bertviz_core.decks import deck_store, lecture
from bertviz_core.decks.answers import AnswerStoreError, answer_store
from bertviz_core.decks.deck import Deck, DeckStep, PollQuestion
from bertviz_core.server import identity
from bertviz_core.server.middleware import AppMiddleware
from bertviz_core.server.room.streams import WATCHER
from bertviz_core.server.routes import ROUTES
from tests.browser.driving import running_app

MARKUP = '<img src="probe.png"> & <b>x</b>'
STEPS = (
    DeckStep(
        "Thirst",
        "/?layer=2",
        f"Secret\n{MARKUP}",
        PollQuestion("Where will it look?", ("crow", "jug", MARKUP), "choice"),
    ),
    DeckStep("Blank", "/fill-mask", "", PollQuestion("Which word?", (), "word")),
    DeckStep("Failure", "/", "", PollQuestion("Make it fail.", (), "sentence")),
    DeckStep("Farewell", "/tokens"),
)


def present(step=0, opened=True):
    """Puts a new deck's step on the projector. Returns its round's id."""
    lecture.go_to(deck_store.add(Deck("Week 3", STEPS)), STEPS[step].id)
    if opened:
        lecture.run_command("open")
        return lecture.current_step().rounds[-1].id
    return None


@contextmanager
def fill_the_disk(round_id):
    """SQLite may not grow its file, and a question for sentences is answered until that has failed."""
    store = answer_store()
    store._execute("PRAGMA max_page_count=1")  # which it raises to the pages that it has
    with suppress(AnswerStoreError):
        for voter in range(100):
            store.vote(round_id, f"filler {voter}", "w" * 300)
    yield
    store._execute("PRAGMA max_page_count=1000000")


@contextmanager
def room_server(home, monkeypatch):
    """A class's routes behind the middleware, in a thread of this process."""
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(home))
    monkeypatch.setenv("BERT_EXPLORER_CLASS_MODELS", "toy")
    monkeypatch.setattr(WATCHER, "stopping", False)
    identity.token.cache_clear()
    app = Starlette(routes=ROUTES, middleware=[Middleware(AppMiddleware, head="<style>app</style>")])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            WATCHER.stopping = server.should_exit = True
            thread.join()
            identity.token.cache_clear()


def class_app(home, port=None):
    """The whole app, in a process of its own."""
    usual = ("--classroom", "--address", "127.0.0.1", "--model", "toy", "--device", "cpu")
    return running_app(*usual, env=os.environ | {"BERT_EXPLORER_HOME": str(home)}, port=port)


def until(holds):
    for _ in range(1200):
        if holds():
            return
        time.sleep(0.05)
    raise AssertionError("it never came to hold")


class Client:
    def __init__(self, url, first="/join"):
        self.url, self.cookies = url, {}
        if first:
            self.ask(first, headers={"Accept": "text/html"})

    @contextmanager
    def _open(self, path, body=None, headers=None):
        address = urlsplit(self.url)
        sent = {"Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items())}
        sent |= {"Content-Type": "application/json"} | (headers or {})
        content = json.dumps(body).encode() if isinstance(body, dict) else body
        with closing(http.client.HTTPConnection(address.netloc, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", address.path + path, content, sent)
            with connection.getresponse() as response:
                self.cookies |= dict(
                    cookie.partition(";")[0].split("=") for cookie in response.headers.get_all("set-cookie", [])
                )
                yield response

    def ask(self, path, body=None, headers=None):
        with self._open(path, body, headers) as response:
            text = response.read().decode()
            found = json.loads(text) if response.headers["content-type"] == "application/json" else None
            return SimpleNamespace(status=response.status, headers=response.headers, text=text, json=found)

    def vote(self, round_id, answer, headers=None):
        return self.ask("/room/vote", {"round": round_id, "answer": answer}, headers)

    @contextmanager
    def events(self, path):
        with self._open(path) as response:
            assert response.headers["content-type"].startswith("text/event-stream")
            yield (json.loads(line[5:]) for line in response if line.startswith(b"data:"))


def teacher_of(url, home):
    return Client(url, f"/remote?token={(home / 'teacher-key').read_text()}")


def run_async(coroutine):
    """`asyncio.run` in a thread of its own, since Playwright may have left an event loop running in this one."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, coroutine).result()
