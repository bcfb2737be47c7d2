"""run.py's decisions, with pip replaced by a list."""

import shutil
from types import SimpleNamespace

import pytest

import run


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Runs run.py in a copy of the checkout, and returns the commands that it would have run."""
    for name in ("requirements.txt", "requirements-dev.txt", "pyproject.toml"):
        shutil.copy(run.ROOT / name, tmp_path)
    python, commands = tmp_path / ".venv/bin/python", []

    def step(doing, command, advice):
        commands.append(" ".join(command))
        python.parent.mkdir(parents=True, exist_ok=True)
        python.touch()
        python.with_name("pip").touch()

    replaced = {"ROOT": tmp_path, "VENV": tmp_path / ".venv", "PYTHON": python, "step": step}
    for name, value in (replaced | {"run": lambda command: commands.append(" ".join(command[1:]))}).items():
        monkeypatch.setattr(run, name, value)
    monkeypatch.chdir(tmp_path)

    def start(*arguments):
        commands.clear()
        run.main(list(arguments))
        return commands

    return start


def test_it_installs_once_and_again_after_a_change(start, tmp_path):
    made, installed, _ = start()
    assert "-m venv" in made
    assert "install -r requirements.txt -e ." in installed
    assert start("--port", "9") == ["-m bertviz_core --port 9"]
    assert "requirements-dev.txt" in start("test")[0]
    assert start("test", "--slow") == ["-m pytest --slow"]
    (tmp_path / "requirements.txt").write_text("torch==2.13.0\n")
    assert len(start()) == 2


def test_another_torch_build_is_installed_before_the_rest_and_kept(start):
    _, torch, rest, _ = start("--torch-index", "file:///wheels")
    assert torch.endswith("--index-url file:///wheels torch==2.13.0")
    assert "requirements.txt" in rest
    assert start("--torch-index", "file:///wheels") == start() == ["-m bertviz_core"]


def pretend(monkeypatch, system="Linux", machine="x86_64", macos="", python=(3, 12, 0)):
    monkeypatch.setattr(run.platform, "system", lambda: system)
    monkeypatch.setattr(run.platform, "machine", lambda: machine)
    monkeypatch.setattr(run.platform, "mac_ver", lambda: (macos,))
    monkeypatch.setattr(run, "sys", SimpleNamespace(**vars(run.sys) | {"version_info": python}))


@pytest.mark.parametrize(
    ("computer", "cause"),
    [
        ({"system": "Darwin", "macos": "15.1"}, "Intel Macs"),
        ({"system": "Darwin", "machine": "arm64", "macos": "13.6"}, "macOS 14 or later, and this is 13.6"),
        ({"python": (3, 15, 0)}, "Python from 3.11 to 3.14"),
        ({"python": (3, 10, 9)}, "Python from 3.11 to 3.14"),
    ],
)
def test_a_computer_without_a_torch_is_told_so_before_anything_is_installed(start, monkeypatch, computer, cause):
    pretend(monkeypatch, **computer)
    with pytest.raises(SystemExit, match=cause):
        start()
    assert not run.VENV.exists()


def test_apple_silicon_installs(start, monkeypatch):
    pretend(monkeypatch, "Darwin", "arm64", "14.0")
    assert len(start()) == 3


@pytest.mark.parametrize("card", [False, True])
def test_linux_without_a_card_is_offered_the_small_build(start, monkeypatch, tmp_path, card):
    pretend(monkeypatch)
    run.sys.stdin = SimpleNamespace(isatty=lambda: True)
    monkeypatch.setattr(run, "NVIDIA_DRIVER", tmp_path if card else tmp_path / "none")
    monkeypatch.setattr(run.shutil, "which", lambda name: None)
    monkeypatch.setattr("builtins.input", lambda prompt: "pip3 install torch --index-url file:///cpu ")
    assert any("--index-url file:///cpu torch==" in command for command in start()) != card
