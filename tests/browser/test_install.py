"""The ways to start the app, other than from a checkout."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from bertviz_core.cli import main
from tests.browser.driving import running_app

ROOT = Path(__file__).parents[2]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), "--quiet", "--no-deps"], check=True)


def wheel(scratch):
    pip("wheel", ROOT, "--wheel-dir", scratch)
    return next(scratch.glob("*.whl"))


def git_url(scratch):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_an_installed_copy_serves_the_same_app(visit, base, tmp_path, source):
    pip("install", source(tmp_path), "--target", tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    where = [sys.executable, "-c", "import importlib.util as u; print(u.find_spec('bertviz_core').origin)"]
    assert str(tmp_path) in subprocess.check_output(where, env=environment, cwd=tmp_path, text=True)
    program = [shutil.which("bert-explorer", path=tmp_path / "site" / "bin")]
    with running_app(program=program, env=environment, cwd=tmp_path) as url:
        user = visit(url).open(layer=2, head=3)
        user.expect_drawn("13:2:3")
        expect(user.page.get_by_test_id("stApp")).to_have_css("color", "rgb(27, 32, 51)")  # our settings were found
        with pytest.raises(OSError):  # noqa: PT011 - refused or timed out, by platform
            socket.create_connection(("127.0.0.2", int(url.rpartition(":")[2])), timeout=2)


def test_a_port_in_use_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["--port", str(port), "--no-browser"]) == 1
    assert f"port {port}" in capsys.readouterr().err
