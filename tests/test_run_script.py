"""run.py's decisions, with pip replaced by a list."""

import shutil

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
