"""What the server, its command and the model advise in their errors, followed."""

import os
import re
import runpy
import socket
import sys
from unittest import mock

import pytest
import torch
from starlette.datastructures import Headers
from starlette.requests import Request

import bertviz_core as bv
from bertviz_core import streamlit_internals
from bertviz_core.checkpoints.catalogue import QA_MODEL
from bertviz_core.checkpoints.home import EXAMPLE
from bertviz_core.cli import main
from bertviz_core.model import device
from bertviz_core.server import addresses, downloads, identity, lifespan, middleware
from tests.browser.driving import free_port
from tests.server.test_middleware import holding, is_owner, knock, patch_config_options  # noqa: F401


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Its error, or nothing if it worked. The app gets as far as starting its server."""
    monkeypatch.setattr(streamlit_internals, "run_cli", lambda: None)
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.chdir(tmp_path)

    def command(line):
        with mock.patch.dict(os.environ, BERT_EXPLORER_HOME=str(tmp_path)):
            failed = main(["--model=toy", "--no-browser", *line.split()])
        said = capsys.readouterr().err
        return said if failed else ""

    return command


@pytest.mark.parametrize(
    ("line", "advice", "added"),
    [
        ("--offer toy", "Add --classroom", "--classroom"),
        ("--class-code", "Add --classroom", "--classroom"),
        ("--no-class-code", "Add --classroom", "--classroom"),
        ("--public-url example.org", "like https://example.org/bert", "--public-url https://example.org/bert"),
        ("--address 192.0.2.1", "give 0.0.0.0", "--address 0.0.0.0"),
        ("--device abacus", "Choose one of: auto", "--device auto"),
        ("attention chess --out a.csv --part ab", "Add --pair", "--pair cats"),
        ("attention chess --out a.csv --target 1", "Add --token", "--token 0"),
    ],
)
def test_an_option_that_is_advised_mends_the_command(command, line, advice, added):
    assert advice in command(line)
    assert command(f"{line} {added}") == ""


@pytest.mark.parametrize("option", ["layer", "head", "token", "target"])
def test_both_ends_of_a_range_work(command, option):
    line = f"attention chess --out a.csv --token 0 --{option}"
    low, high = map(int, re.search(r"from (\d+) to (\d+)", command(f"{line} 999")).groups())
    assert [bool(command(f"{line} {value}")) for value in (low - 1, low, high, high + 1)] == [True, False, False, True]


def test_another_port_is_advised_only_where_it_helps(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Try another --port" in command(f"--port {taken.getsockname()[1]}")
        assert command(f"--port {free_port()}") == ""
    assert "--port" not in command("--address 192.0.2.1")


def test_the_cpu_serves_where_torch_cannot_use_the_card(monkeypatch):
    monkeypatch.setattr(device, "available_devices", lambda: ["cuda:0", "cpu"])
    monkeypatch.setattr(device, "_why_unusable", lambda name: "No kernels." if name == "cuda:0" else "")
    with pytest.raises(bv.ExplorerError, match="choose the device cpu"):
        device.choose_device("cuda")
    assert device.choose_device("cpu").type == "cpu"


@pytest.mark.parametrize(
    "method",
    [
        "lm_logits",
        "nsp_logits",
        pytest.param("token_logits", marks=pytest.mark.slow),
        pytest.param("decoder_logits", marks=pytest.mark.slow),
    ],
)
def test_the_model_that_is_named_for_a_missing_head_has_it(headless, base, method):
    with pytest.raises(bv.ExplorerError, match="has one") as refusal:
        getattr(headless.network, method)(torch.zeros(1, 2, headless.config.width))
    name = re.search(r"(\S+) has one", str(refusal.value))[1]
    model = base if name == "bert-base-uncased" else bv.load(name, "cpu")
    assert getattr(model.network, method)(torch.zeros(1, 2, model.config.width)).isfinite().all()


@pytest.mark.parametrize(
    ("method", "advice", "name"),
    [
        ("sequence_logits", "open one that is", EXAMPLE),
        pytest.param("qa_logits", "fine-tuned on SQuAD", QA_MODEL, marks=pytest.mark.slow),
    ],
)
def test_the_kind_of_model_that_is_advised_has_the_head(headless, method, advice, name):
    with pytest.raises(bv.ExplorerError, match=advice):
        getattr(headless.network, method)(torch.zeros(1, 2, headless.config.width))
    model = bv.load(name, "cpu")
    assert getattr(model.network, method)(torch.zeros(1, 2, model.config.width)).isfinite().all()


def test_a_public_url_makes_the_app_answer_to_its_name(monkeypatch):
    assert knock(host="bert.test", address="127.0.0.1")[1]["status"] == 403
    assert "--public-url" in middleware.UNKNOWN_HOST
    monkeypatch.setenv("BERT_EXPLORER_PUBLIC_URL", "https://bert.test")
    assert knock(host="bert.test", address="127.0.0.1")[0] is not None


@pytest.mark.parametrize("address", ["0.0.0.0", "127.0.0.1"])
def test_after_a_stale_link_the_terminal_has_the_right_one(capsys, address):
    proxied = {"address": address, "x_forwarded_for": "192.0.2.1"}
    assert knock(query=f"token={'0' * 48}", **proxied)[1]["status"] == 403
    with patch_config_options({"server.address": address}):
        if addresses.is_shared():
            addresses.announce()
    answer = knock(query=re.search(r"token=\w+", capsys.readouterr().out)[0], **proxied)[1]
    assert is_owner(cookie=Headers(raw=answer["headers"])["set-cookie"].partition(";")[0], **proxied)


def test_a_local_app_prints_no_link_so_its_owner_passes_with_a_stale_one():
    assert knock(query=f"token={'0' * len(identity.TOKEN)}", address="127.0.0.1")[1]["status"] == 303


def test_only_a_computer_without_a_network_is_told_to_connect(monkeypatch, capsys):
    monkeypatch.setattr(addresses.host, "is_class", lambda: True)
    for found, public_url, is_told in (([], "", True), (["192.0.2.1"], "", False), ([], "http://localhost:81", False)):
        monkeypatch.setattr(addresses, "network_addresses", found.copy)
        monkeypatch.setenv("BERT_EXPLORER_PUBLIC_URL", public_url)
        with patch_config_options({"server.address": "0.0.0.0"}):
            addresses.announce()
        assert ("on no network" in capsys.readouterr().out) == is_told
    identity.token.cache_clear()


def test_an_upload_fits_after_what_its_refusal_advises(holding):  # noqa: F811
    refusal = middleware.AppMiddleware(None)._upload_refusal
    assert "Choose a smaller one" in refusal("c", 101)
    assert "Try again in a minute" in refusal("c", 100)
    assert "Remove one" in refusal("a", 100)
    streamlit_internals.free_uploads("a", "id")
    assert refusal("a", 100) == refusal("c", 100) == ""


def test_a_download_that_is_gone_comes_with_another_click():
    def fetch(address):
        return downloads.download(Request({"type": "http", "path_params": {"file": address.rpartition("/")[2]}}))

    fetch(address := downloads.offer("a.txt", "text/plain", lambda: b"owls"))
    assert b"Click its button again" in fetch(address).body
    assert fetch(downloads.offer("a.txt", "text/plain", lambda: b"owls")).body == b"owls"


def test_on_windows_a_thread_waits_a_whole_millisecond():
    with mock.patch.object(sys, "platform", "win32"):
        assert int(runpy.run_path(lifespan.__file__)["SWITCH_INTERVAL"] * 10**6) // 1000 >= 1
