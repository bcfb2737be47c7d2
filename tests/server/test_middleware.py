"""Who counts as the owner, which links lead to the app, and how uploads are rationed before their bytes are read."""

import asyncio
from types import SimpleNamespace
from unittest import mock

import ifaddr
import pytest
from starlette.datastructures import Headers
from starlette.responses import Response
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.uploaded_file_manager import UploadedFileRec

from bertviz_core import streamlit_internals
from bertviz_core.cli import main
from bertviz_core.server import addresses, host, identity, middleware
from tests.rooms import run_async


def patch_config_options(options):
    return mock.patch.object(addresses.st, "get_option", lambda name: options.get(name, ""))


@pytest.fixture
def holding(monkeypatch):
    """One tab holds 60 bytes and another 70, of 100 a tab and 200 in all."""
    manager = MemoryUploadedFileManager(streamlit_internals.UPLOAD_PATH)
    for tab, size in (("a", 60), ("b", 70)):
        manager.add_file(tab, UploadedFileRec("id", "name", "text/plain", bytes(size)))
    server = SimpleNamespace(uploaded_file_mgr=manager, is_active_session=lambda tab: True)
    monkeypatch.setattr(streamlit_internals.runtime, "get_instance", lambda: server)
    monkeypatch.setattr(streamlit_internals.runtime, "exists", lambda: True)
    monkeypatch.setattr(host, "is_class", lambda: True)
    monkeypatch.setattr(middleware, "MAX_TAB_BYTES", 100)
    monkeypatch.setattr(middleware, "MAX_TOTAL_BYTES", 200)
    return server


async def slow_store(scope, receive, send):
    await asyncio.sleep(0)
    await Response(status_code=204)(scope, receive, send)


async def status(door, tab, size):
    sent = []

    async def send(message):
        sent.append(message)

    headers = [(b"content-length", str(size).encode())] if size else []
    await door(
        {"type": "http", "method": "PUT", "path": f"{streamlit_internals.UPLOAD_PATH}{tab}/id", "headers": headers},
        None,
        send,
    )
    return sent[0]["status"]


@pytest.mark.parametrize(
    ("tab", "size", "expected"), [("a", 40, 204), ("a", 41, 413), ("c", 70, 204), ("c", 71, 413), ("c", None, 413)]
)
def test_an_upload_must_fit_its_tab_and_the_server(holding, tab, size, expected):
    assert run_async(status(middleware.AppMiddleware(slow_store), tab, size)) == expected


def test_uploads_that_are_under_way_count_until_they_end(holding):
    async def two_at_once_then_one(door):
        return [*await asyncio.gather(status(door, "c", 50), status(door, "d", 50)), await status(door, "d", 50)]

    assert run_async(two_at_once_then_one(middleware.AppMiddleware(slow_store))) == [204, 413, 204]


def test_a_closed_tab_gives_up_its_files_only_when_the_room_is_needed(holding):
    holding.is_active_session = lambda tab: tab != "b"
    for size, tabs in ((70, {"a", "b"}), (100, {"a"})):
        assert run_async(status(middleware.AppMiddleware(slow_store), "c", size)) == 204
        assert set(holding.uploaded_file_mgr.file_storage) == tabs


def knock(peer="127.0.0.1", path="/", query="", kind="http", address="0.0.0.0", **headers):
    """The headers that reach the app, if any do, and the first message back."""
    reached, sent = [], []

    async def app(scope, receive, send):
        reached.append(Headers(scope=scope))

    async def send(message):
        sent.append(message)

    raw = [(name.replace("_", "-").encode(), x.encode()) for name, x in ({"host": "localhost:80"} | headers).items()]
    scope = {"type": kind, "method": "GET", "path": path, "query_string": query.encode(), "headers": raw}
    with patch_config_options({"server.address": address}):
        run_async(middleware.AppMiddleware(app)(scope | {"client": (peer, 9), "server": (address, 80)}, None, send))
    return next(iter(reached), None), next(iter(sent), None)


def is_owner(**request):
    return knock(kind="websocket", **request)[0][identity.CALLER_HEADER] == identity.OWNER


@pytest.mark.parametrize(
    "elsewhere",
    [
        {"peer": "127.0.0.2"},
        {"host": "bert.test"},
        {"host": "["},
        {"origin": "https://bert.test"},
        {"peer": "127.0.0.2", "x_bert_explorer_caller": "owner"},
        {"peer": "127.0.0.2", "cookie": "bert_explorer_visitor=owner; bert_explorer_owner_80=é"},
        *({name: "bert.test"} for name in identity.PROXY_HEADERS),
    ],
    ids=str,
)
def test_from_elsewhere_only_the_private_link_makes_an_owner(elsewhere):
    assert not is_owner(**elsewhere)
    cookie = Headers(raw=knock(query=f"token={identity.TOKEN}", **elsewhere)[1]["headers"])["set-cookie"]
    assert "HttpOnly" in cookie
    assert is_owner(**elsewhere | {"cookie": cookie.partition(";")[0]})


def test_localhost_is_the_owner_unless_there_is_a_proxy_or_a_class(monkeypatch):
    assert is_owner(origin="http://localhost:80")
    assert is_owner(peer="::1", host="[::1]:80", address="127.0.0.1")
    monkeypatch.setenv("BERT_EXPLORER_PUBLIC_URL", "https://bert.test")
    assert not is_owner(address="127.0.0.1")
    monkeypatch.setattr(host, "is_class", lambda: True)
    assert not is_owner(cookie=f"bert_explorer_owner_80={identity.TOKEN}")


def test_the_token_leaves_the_link_and_a_pages_own_token_stays():
    answer = knock(path="/bert/layer", query=f"text=a+b&token=3&token={identity.TOKEN}")[1]
    assert (answer["status"], Headers(raw=answer["headers"])["location"]) == (303, "./layer?text=a+b&token=3")
    assert knock(query="token=3")[0] is not None
    stale = knock(query=f"token={'0' * len(identity.TOKEN)}")[1]
    assert (stale["status"], "set-cookie" in Headers(raw=stale["headers"])) == (403, False)


def test_a_local_app_answers_to_another_name_only_through_a_proxy(capsys):
    local = {"address": "127.0.0.1", "kind": "websocket"}
    assert knock(host="bert.test", **local) == (None, {"type": "websocket.close", "code": 1000, "reason": ""})
    assert knock(host="bert.test", address="127.0.0.1")[1]["status"] == 403
    assert knock(x_forwarded_host="bert.test", **local)[0]["host"] == "bert.test"
    assert identity.TOKEN in capsys.readouterr().out


def test_links_carry_the_prefix_and_name_the_real_adapter_first(monkeypatch):
    windows = [
        ("Hyper-V Virtual Ethernet Adapter", "vEthernet (WSL)", "172.20.0.1"),
        ("VirtualBox Host-Only Ethernet Adapter", "Ethernet 2", "192.168.56.1"),
        ("TAP-Windows Adapter V9", "Local Area Connection", "10.8.0.2"),
        ("Realtek PCIe GbE Family Controller", "Ethernet", "169.254.3.4"),
        ("Software Loopback Interface 1", "Loopback Pseudo-Interface 1", "127.0.0.1"),
        ("Intel(R) Wi-Fi 6 AX201 160MHz", "Wi-Fi", "192.168.1.7"),
    ]
    adapters = [ifaddr.Adapter("{guid}", about, [ifaddr.IP(ip, 24, name)]) for about, name, ip in windows]
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: adapters)
    with patch_config_options({"server.address": "0.0.0.0", "server.port": 80, "server.baseUrlPath": "/bert/"}):
        first, *others = addresses.app_urls()
    assert (first, len(others)) == ("http://192.168.1.7:80/bert", 4)


def test_a_public_url_must_be_one(capsys):
    assert main(["--model", "toy", "--public-url", "bert.test/bert"]) != 0
    assert "is not an address like" in capsys.readouterr().err
