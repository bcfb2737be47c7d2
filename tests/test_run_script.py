"""run.py's decisions, with pip replaced by a list."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest

import run


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Runs run.py in a copy of the checkout, and returns the commands that it would have run."""
    for name in ("requirements.txt", "requirements-dev.txt", "requirements-site.txt", "pyproject.toml"):
        shutil.copy(run.ROOT / name, tmp_path)
    python, commands = tmp_path / ".venv/bin/python", []

    def step(doing, command, advice):
        commands.append(" ".join(command))
        python.parent.mkdir(parents=True, exist_ok=True)
        python.touch()
        if "ensurepip" in command:
            python.with_name("pip3").touch()

    replaced = {"ROOT": tmp_path, "VENV": tmp_path / ".venv", "PYTHON": python, "step": step}
    for name, value in (replaced | {"run": lambda command: commands.append(" ".join(command[1:]))}).items():
        monkeypatch.setattr(run, name, value)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BERT_EXPLORER_COMMAND", "bert-explorer")  # so that what run.py sets is undone

    def start(*arguments):
        commands.clear()
        run.main(list(arguments))
        return commands

    return start


def test_it_installs_once_and_again_after_a_change(start, tmp_path):
    made, _, installed, _ = start()
    assert "-m venv" in made
    assert "install -r requirements.txt -e ." in installed
    assert start("--port", "9") == ["-m bertviz_core --port 9"]
    assert "requirements-dev.txt" in start("test")[0]
    assert start("test", "--slow") == ["-m pytest --slow"]
    (tmp_path / "requirements.txt").write_text("torch==2.13.0\n")
    assert len(start()) == 2


@pytest.mark.slow
def test_advice_names_the_command_that_the_user_has(start, tmp_path):
    start("exercises", "work")
    said = subprocess.check_output([sys.executable, "-m", "bertviz_core", "exercises", "work"], text=True)
    assert f"python run.py check {Path('work/my_bert.py')}" in said
    assert "bert-explorer" not in said + (tmp_path / "work/my_bert.py").read_text("utf-8")


def test_only_the_site_installs_the_exporter(start):
    assert not any("requirements-site.txt" in command for command in start())
    installed, built = start("site", "--out", "public")
    assert installed.endswith("install -r requirements-site.txt")
    assert start("site", "--out", "public") == [built] == ["-m bertviz_core site --out public"]


def test_another_torch_build_is_installed_before_the_rest_and_kept(start):
    _, _, torch, rest, _ = start("--torch-index", "file:///wheels")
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
        ({"system": "Windows", "machine": "ARM64"}, "pyarrow.*Windows on ARM.*x64 build of Python"),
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
    assert start()[-1] == "-m bertviz_core"


@pytest.mark.parametrize("card", [False, True])
def test_linux_without_a_card_is_offered_the_small_build(start, monkeypatch, tmp_path, card):
    pretend(monkeypatch)
    run.sys.stdin = SimpleNamespace(isatty=lambda: True)
    monkeypatch.setattr(run, "NVIDIA_DRIVER", tmp_path if card else tmp_path / "none")
    monkeypatch.setattr(run.shutil, "which", lambda name: None)
    monkeypatch.setattr("builtins.input", lambda prompt: "pip3 install torch --index-url file:///cpu ")
    assert any("--index-url file:///cpu torch==" in command for command in start()) != card


def test_an_x64_python_installs_on_windows_on_arm(start, monkeypatch):
    pretend(monkeypatch, "Windows", "ARM64")
    monkeypatch.setattr(run.sysconfig, "get_platform", lambda: "win-amd64")
    assert start()[-1] == "-m bertviz_core"


@pytest.mark.parametrize(("macos", "is_old"), [("14.4.1", True), ("14.5", False), ("26.0", False)])
def test_a_mac_with_an_old_safari_is_told_what_the_pages_need(start, monkeypatch, capsys, macos, is_old):
    pretend(monkeypatch, "Darwin", "arm64", macos)
    start()
    assert ("Safari 17.5" in capsys.readouterr().err) == is_old


def test_the_readme_says_where_to_find_an_index(start):
    with pytest.raises(SystemExit, match="The README says"):
        start("--torch-index")
    assert "--torch-index ADDRESS" in Path(run.__file__).with_name("README.md").read_text("utf-8")


def test_a_venv_without_pip_gets_one_and_is_not_made_again(start):
    run.PYTHON.parent.mkdir(parents=True)
    run.PYTHON.touch()
    run.PYTHON.with_name("pipdeptree").touch()
    added, installed, _ = start()
    assert added == f"{run.PYTHON} -m ensurepip"
    assert "requirements.txt" in installed


@pytest.mark.slow
def test_a_real_venv_without_pip_keeps_its_packages(tmp_path, monkeypatch):
    venv.create(folder := tmp_path / ".venv", symlinks=True)
    monkeypatch.setattr(run, "PYTHON", folder / run.PYTHON.relative_to(run.VENV))
    monkeypatch.setattr(run, "VENV", folder)
    (next(folder.rglob("site-packages")) / "mine.py").touch()
    run.make_venv()
    run.pip("Asking pip", "--version")
    subprocess.run([run.PYTHON, "-c", "import mine, pip"], check=True)


def test_a_venv_whose_python_is_gone_is_left_for_the_user_to_rename(start):
    run.VENV.mkdir()
    (run.VENV / "mine.py").write_text("kept")
    with pytest.raises(SystemExit, match="Rename or delete it"):
        start()
    assert (run.VENV.rename("old") / "mine.py").read_text() == "kept"
    assert start()[-1] == "-m bertviz_core"
