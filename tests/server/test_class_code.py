"""The class code: who is asked for it, what it guards, and how it is kept and changed."""

import asyncio
import os
import re
import shutil
import ssl
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock
from urllib.parse import urlencode

import pytest

from bertviz_core import streamlit_internals
from bertviz_core.cli import main
from bertviz_core.decks import lecture
from bertviz_core.decks.answers import answer_store
from bertviz_core.errors import ExplorerError
from bertviz_core.server import addresses, class_code, class_code_middleware, host, identity
from bertviz_core.server.middleware import AppMiddleware
from bertviz_core.server.routes import ENDPOINTS
from tests.browser.driving import free_port
from tests.proxy import GUIDE, documented_proxy
from tests.rooms import Client, present, room_server, run_async, teacher_of
from tests.server.test_middleware import knock, patch_config_options

PAGE = {"Accept": "text/html"}
FORM = PAGE | {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setenv("BERT_EXPLORER_HAS_CLASS_CODE", "yes")
    with room_server(tmp_path, monkeypatch) as url:
        identity.token()
        yield url


def scanning(url):
    return Client(url, addresses.join_link(""))


def typed(client, code, path="/join"):
    return client.ask(path, urlencode({"code": code}).encode(), FORM)


def cookie_of(client):
    return "; ".join(f"{name}={value}" for name, value in client.cookies.items())


def test_without_the_code_no_route_answers(url):
    asked, stranger = present(), Client(url)
    ours = [re.sub("{.*}", "room.css", name).split() for name in ENDPOINTS]
    streamlits = [("GET", path) for path in ("/", "/tokens", "/media/a.png", "/_stcore/metrics")]
    for method, path in [*ours, *streamlits, ("GET", "/runs/_stcore/health")]:
        for prefix in ("", "/bert"):
            answer = stranger.ask(prefix + path, {"round": asked, "answer": "crow"} if method == "POST" else None)
            assert (answer.status, answer.json) == (403, {"error": class_code_middleware.CODE_NEEDED})
    assert answer_store().count(asked) == 0
    assert class_code.current() not in stranger.ask("/join", headers=PAGE).text


def test_nor_does_the_socket_or_an_upload_but_a_health_check_does(url):
    assert knock(kind="websocket", path="/_stcore/stream")[0] is None
    assert knock(kind="websocket", path="/_stcore/stream", cookie=cookie_of(scanning(url)))[0] is not None
    assert knock(path="/_stcore/health")[0] is not None
    with pytest.raises(urllib.error.HTTPError, match="403") as refusal:
        urllib.request.urlopen(urllib.request.Request(f"{url}/_stcore/upload_file/tab/id", b"rows", method="PUT"))
    refusal.value.close()


def test_the_link_lets_a_phone_vote_and_the_teacher_needs_no_code(url, tmp_path):
    asked, phone = present(), Client(url, None)
    answer = phone.ask(addresses.join_link(""), headers=PAGE)
    assert (answer.status, answer.headers["location"]) == (303, "./join")
    assert phone.vote(asked, "crow").status == 200
    assert phone.ask("/room/teacher").status == 403
    assert teacher_of(url, tmp_path).ask("/room/teacher").status == 200


def test_a_typed_code_leads_on_to_the_link_that_was_opened(url):
    query, student = urlencode({"text": "猫 & <b>\nsat", "pair": "", "token": 3}), Client(url, None)
    link, code = f"/bert/layer?{query}&code=STALE", class_code.current()
    assert class_code_middleware.WRONG_CODE in student.ask(link, headers=PAGE).text
    for wrong in ("", "é\x00", code[:-1], code * 500):
        assert class_code_middleware.WRONG_CODE in typed(student, wrong, link).text
    assert typed(student, f" {code[:4].lower()} - {code[4:]}", link).headers["location"] == f"./layer?{query}"
    assert student.ask("/join?code=STALE").status == 303  # who is in stays in
    assert student.ask("/room/phone").status == 200


def test_the_code_itself_is_no_cookie(url):
    stranger = Client(url)
    stranger.cookies = dict.fromkeys(scanning(url).cookies, class_code.current())
    assert stranger.ask("/room/phone").status == 403


def test_guessing_waits_and_shuts_nobody_out(url, monkeypatch):
    waits, is_waiting, go_on = [], threading.Event(), threading.Event()

    async def sleep(seconds):
        waits.append(seconds)
        is_waiting.set()
        await asyncio.to_thread(go_on.wait, 60)

    monkeypatch.setattr(class_code_middleware, "asyncio", SimpleNamespace(sleep=sleep))
    inside, stranger = scanning(url), Client(url)
    assert ({typed(stranger, number).status for number in range(10)}, waits) == ({403}, [])
    with ThreadPoolExecutor() as pool:
        guess = pool.submit(typed, stranger, "guess")
        assert is_waiting.wait(60)
        assert inside.ask("/room/phone").status == 200
        assert Client(url, None).ask(addresses.join_link(""), headers={"X-Forwarded-For": "192.0.2.7"}).status == 303
        assert (waits, guess.done()) == ([2], False)
        go_on.set()
    assert {stranger.ask(f"/join?code={number}").status for number in range(30)} == {403}
    assert scanning(url).ask("/room/phone").status == 200  # from the stranger's own address
    assert waits == [2] * 32


def test_a_restart_or_a_replica_has_the_same_code_and_takes_the_same_cookie(url, tmp_path, monkeypatch):
    phone, code = scanning(url), class_code.current()
    assert re.fullmatch("[A-Z2-9]{8}", code)
    monkeypatch.setattr(class_code, "_last_read", {})
    monkeypatch.setattr(identity, "TOKEN", "0" * 48)
    with room_server(tmp_path, monkeypatch) as phone.url:
        assert (class_code.current(), phone.ask("/room/phone").status) == (code, 200)


def test_a_new_code_ends_the_old_one_and_its_streams_and_keeps_the_answers(url, tmp_path):
    asked, phone, old = present(), scanning(url), class_code.current()
    phone.vote(asked, "crow")
    with phone.events("/room/phone/events") as events:
        next(events)
        class_code.change()
        lecture.run_command("close")
        assert list(events) == []
    assert (phone.ask("/room/phone").status, typed(phone, old).status) == (403, 403)
    typed(phone, class_code.current())
    assert phone.ask("/room/phone").json["answer"] == "crow"
    assert os.name == "nt" or (tmp_path / "class-code").stat().st_mode & 0o077 == 0


def test_a_new_code_closes_an_open_socket(url):
    heard, sent = [], []

    async def app(scope, receive, send):
        heard.append(await receive())
        class_code.change()
        heard.append(await receive())

    async def receive():
        return {"type": "websocket.receive", "bytes": b"run"}

    async def send(message):
        sent.append(message["type"])

    scope = {"type": "websocket", "path": "/", "headers": [(b"cookie", cookie_of(scanning(url)).encode())]}
    run_async(AppMiddleware(app)(scope, receive, send))
    assert [message["type"] for message in heard] == ["websocket.receive", "websocket.disconnect"]
    assert sent == ["websocket.close"]


def test_a_home_that_cannot_be_written_to_still_has_a_code(url, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(tmp_path / "file" / "home"))
    assert [typed(Client(url), code).status for code in ("", class_code.current())] == [403, 303]
    with pytest.raises(ExplorerError, match="Set BERT_EXPLORER_HOME"):
        class_code.change("owls")
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(tmp_path / "new"))
    class_code.change("owls")
    assert class_code.current() == "owls"


@pytest.fixture
def start(tmp_path, monkeypatch, capsys):
    """What the command prints for a class. No server is started."""
    monkeypatch.setattr(addresses, "network_addresses", lambda: ["192.0.2.1"])
    monkeypatch.setattr(streamlit_internals, "run_cli", addresses.announce)
    monkeypatch.setattr("sys.argv", [])

    def start(*options):
        with (
            mock.patch.dict(os.environ, BERT_EXPLORER_HOME=str(tmp_path)),
            patch_config_options({"server.port": 80}),
        ):
            main(["--classroom", "--model=toy", "--offer=toy", "--no-browser", *options])
            start.has_code = host.has_class_code()
        return "".join(capsys.readouterr())

    yield start
    identity.token.cache_clear()


@pytest.mark.parametrize(
    ("options", "has_code"),
    [
        ("", True),
        ("--address 0.0.0.0", True),
        ("--address 127.0.0.1", False),
        ("--address localhost", False),
        ("--class-code --address 127.0.0.1", True),
        ("--address 127.0.0.1 --public-url https://bert.test", True),
        ("--no-class-code", False),
    ],
)
def test_beyond_loopback_a_class_has_a_code(start, options, has_code):
    printed = start(*options.split())
    assert start.has_code == has_code
    assert bool(re.search(r"/join\?code=(\w{8})\n.*\nClass code: \1\n", printed, re.DOTALL)) == has_code
    assert ("--class-code adds one" in printed) != has_code


def test_a_teachers_own_code_is_checked_and_kept(start):
    refusal = start("--class-code", "a&b")
    assert not start.has_code
    assert "Class code: owls-4719\n" in start(*re.search(r"as in (.*?),", refusal)[1].split())
    assert "Class code: owls-4719\n" in start()


def test_the_documented_replicas_have_a_code(start):
    commands = re.findall(r"bert-explorer --classroom (.*) --port", GUIDE.read_text("utf-8"))
    assert len(commands) == 2
    assert len({re.search("Class code: .*", start(*command.split()))[0] for command in commands}) == 1


@pytest.mark.skipif(not (shutil.which("nginx") and shutil.which("openssl")), reason="needs nginx and openssl")
@pytest.mark.parametrize("is_up", [True, False])
def test_the_documented_proxy_asks_no_password_and_logs_no_secret(url, tmp_path, is_up):
    replica = url if is_up else f"http://127.0.0.1:{free_port()}"
    with documented_proxy(tmp_path, [replica, replica]) as proxy:
        trust = ssl.create_default_context(cafile=tmp_path / "certificate.pem")
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT

        def status(path):
            browser = urllib.request.build_opener(
                urllib.request.HTTPSHandler(context=trust), urllib.request.HTTPCookieProcessor()
            )
            browser.addheaders = [("Referer", f"{proxy}/?text=zanzibar")]
            try:
                response = browser.open(proxy + path)
            except urllib.error.HTTPError as error:
                response = error
            with response:
                return response.status

        paths = ["/join", f"/remote?token={identity.token()}", f"{addresses.join_link('')}&text={'zanzibar+' * 3000}"]
        assert list(map(status, paths)) == ([403, 200, 200] if is_up else [502] * 3)
    logs = "".join(path.read_text() for path in tmp_path.glob("*.log"))
    assert f"GET /remote {303 if is_up else 502}" in logs
    assert [secret for secret in (identity.token(), class_code.current(), "zanzibar") if secret in logs] == []
