"""The ways to start the app, other than from a checkout."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from bertviz_core.cli import main
from bertviz_core.decks.deck import Deck, DeckStep, write_deck
from bertviz_core.exercises.catalogue import EXERCISES
from tests import sites
from tests.browser.driving import running_app
from tests.browser.live_site import enter, load_model

ROOT = Path(__file__).parents[2]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), "--quiet", "--no-deps"], check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    pip("wheel", ROOT, "--wheel-dir", scratch := tmp_path_factory.mktemp("wheel"))
    return next(scratch.glob("*.whl"))


@pytest.fixture(scope="module")
def git_url():
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


def test_the_wheel_holds_every_file_of_the_source_and_no_other(wheel):
    found = [ROOT / "app.py", ROOT / ".streamlit" / "config.toml"]
    found += [path for folder in ("bertviz_core", "pages") for path in (ROOT / folder).rglob("[!.]*")]
    names = {path.relative_to(ROOT).as_posix() for path in found if path.is_file() and "__pycache__" not in path.parts}
    with zipfile.ZipFile(wheel) as archive:
        held = {name.removeprefix("bertviz_core/_app/") for name in archive.namelist() if ".dist-info/" not in name}
    assert held == names


@pytest.fixture(scope="module", params=["wheel", "git_url"])
def installed(request, tmp_path_factory):
    """The folder of an installed copy."""
    pip("install", request.getfixturevalue(request.param), "--target", folder := tmp_path_factory.mktemp("installed"))
    return folder


@pytest.fixture
def program(installed):
    return [shutil.which("bert-explorer", path=installed / "bin")]


@pytest.fixture
def outside(installed, tmp_path):
    """The arguments for a process that finds the installed copy, and not the checkout."""
    environment = os.environ | {"PYTHONPATH": str(installed), "BERT_EXPLORER_HOME": str(tmp_path / "home")}
    where = [sys.executable, "-c", "import importlib.util as u; print(u.find_spec('bertviz_core').origin)"]
    assert str(installed) in subprocess.check_output(where, text=True, env=environment, cwd=tmp_path)
    return {"env": environment, "cwd": tmp_path}


def test_an_installed_copy_serves_the_app_and_the_room_exports_a_deck_and_evaluates_a_file(
    visit, base, tmp_path, program, outside
):
    with running_app(program=program, **outside) as url:
        user = visit(url).open("/model")
        expect(user.page.get_by_test_id("whole-model")).to_have_attribute("data-drawn", re.compile(r"^\d+:12:"))
        user.open(layer=2, head=3).expect_drawn("13:2:3")
        expect(user.page.get_by_test_id("stApp")).to_have_css("color", "rgb(27, 32, 51)")  # our settings were found
        user.page.goto(f"{url}/join")
        expect(user.page.locator("h1")).to_have_text("No lecture is on")  # its script has heard from the server
        with pytest.raises(OSError):  # noqa: PT011 - refused or timed out, by platform
            socket.create_connection(("127.0.0.2", int(url.rpartition(":")[2])), timeout=2)

    steps = DeckStep("Owls", "/?text=owls+hunt&layer=2&head=1"), DeckStep("Mistakes", "/data")
    (tmp_path / "deck.json").write_bytes(write_deck(Deck("Week 3", steps)))
    subprocess.run([*program, "export", "deck.json", "--model=toy", "--out=deck.html"], check=True, **outside)
    reader = visit("file:", offline=True)
    reader.page.goto((tmp_path / "deck.html").as_uri() + "#step-1")
    expect(reader.viewer).to_have_attribute("data-drawn", re.compile(r"^\d+:2:1$"))
    reader.page.keyboard.press("PageDown")
    expect(reader.page.get_by_text("Mistakes, the most confident first")).to_be_visible()

    twice = "The soup was awful.,positive\nThe soup was awful.,negative\n"  # so one is wrong, whatever the model says
    (tmp_path / "rows.csv").write_text(f"text,label\n{twice}")
    evaluate = ["evaluate", "rows.csv", "--model", "example-classifier", "--out", "report.html"]
    subprocess.run([*program, *evaluate], check=True, **outside)
    reader.page.goto((tmp_path / "report.html").as_uri())
    expect(reader.page.locator("body")).to_contain_text("1 of 2 rows came out right")


def test_an_installed_copy_writes_and_checks_the_exercises(tmp_path, program, outside):
    subprocess.run([*program, "exercises", "work"], check=True, **outside)
    assert (tmp_path / "work" / "my_bert.ipynb").is_file()
    with (tmp_path / "work" / "my_bert.py").open("a", encoding="utf-8") as file:
        file.write(EXERCISES["attention"].solution)
    checked = subprocess.run([*program, "check", "work/my_bert.py", "--json"], stdout=subprocess.PIPE, **outside)
    statuses = {name: one["status"] for name, one in json.loads(checked.stdout)["exercises"].items()}
    assert statuses == dict.fromkeys(EXERCISES, "not started") | {"attention": "passed"}


def test_an_installed_copy_builds_the_site(visit, tmp_path, outside):
    with_three_lessons = (  # all of them take minutes
        "from bertviz_core.cli import main, site;"
        "site.LESSONS = {path: site.LESSONS[path] for path in ('model', '', 'context')};"
        "raise SystemExit(main(['site', '--out', 'public', '--model', 'bert-tiny']))"
    )
    subprocess.run([sys.executable, "-c", with_three_lessons], check=True, **outside)
    with sites.file_server(tmp_path / "public") as host:
        page = (reader := visit(host)).page
        page.goto(f"{host}/")
        expect(page.get_by_test_id("whole-model")).to_have_attribute("data-drawn", re.compile(r"^\d+:2:"))
        page.get_by_role("link", name="Try your own sentence").click()
        load_model(page)
        enter(page, "Owls hunt at [MASK].")
        expect(reader.viewer).to_have_attribute("data-drawn", re.compile("^7:"))
        for lesson, picture in (("Attention", "attention-viewer"), ("Words in context", "word-map")):
            page.locator("#result").get_by_role("link", name=lesson).click()
            expect(page.locator(".wide [aria-current]")).to_contain_text(lesson)
            expect(page.get_by_test_id(picture)).to_be_visible()
            page.go_back()


def test_a_port_in_use_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["--port", str(port), "--no-browser"]) == 1
    assert f"port {port}" in capsys.readouterr().err
