"""What a watcher and a visitor get from each button and route, in real browsers."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.browser import driving
from tests.browser.driving import Visitor, free_port, launch_browser, running_app
from tests.browser.test_copy_task import player
from tests.trainers import wait_until

SECRET = "zanzibar"
ROWS = "\n".join(f"{SECRET} film number {n}\t{'ab'[n % 2]}" for n in range(20))
TOY = ("--model", "toy", "--device", "cpu")
COMMAND = (sys.executable, "-m", "bertviz_core", "--no-browser", *TOY)
STREAMLIT = (sys.executable, "-m", "streamlit", "run", str(Path(__file__).parents[2] / "app.py"))


@contextmanager
def announced(command, home, words):
    """What a server has printed, once that holds these words."""
    log, environment = home / "log", os.environ | {"BERT_EXPLORER_HOME": str(home), "BERT_EXPLORER_MODEL": "toy"}
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file, env=environment) as server:
        try:
            wait_until(lambda: words in log.read_text("utf-8") or server.poll() is not None)
            yield log.read_text("utf-8")
        finally:
            server.terminate()
    assert "Traceback" not in log.read_text("utf-8")


def button(user, name):
    return user.main.get_by_role("button", name=re.compile(name))


def frames_of(user, run):
    return user.page.request.get(f"{user.url}/runs/{run}/frames")


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    """Under a prefix, as behind a proxy."""
    url = f"http://127.0.0.1:{(port := free_port())}/bert"
    options = ("--classroom", "--offer=toy", "--address=127.0.0.1", f"--port={port}", f"--public-url={url}")
    with announced([*COMMAND, *options, "--no-class-code"], tmp_path_factory.mktemp("room"), "Ctrl-C") as printed:
        assert f"The class can join at {url}/join\n" in printed
        yield url


@pytest.fixture
def elsewhere(browser, monkeypatch):
    """A browser that may reach 127.0.0.2, which stands in for an address on the network."""
    monkeypatch.setattr(driving, "FLAGS", [*driving.FLAGS[:-1], f"{driving.FLAGS[-1]}, EXCLUDE 127.0.0.2"])
    with launch_browser(SimpleNamespace(chromium=browser.browser_type)) as launched:
        yield launched


@pytest.mark.quick
def test_a_watcher_gets_no_row_and_no_control(visit, room):
    owner, watcher = visit(room), visit(room)
    owner.open("/finetune", data="own", base="toy", steps=2).page.get_by_label("Or paste them").fill(ROWS)
    owner.page.get_by_label("Or paste them").blur()
    owner.expect_reading("Read 20 rows")
    owner.settle().click("Train")
    owner.expect_reading("of 4 unseen rows right")
    assert SECRET in owner.export("Mistakes", "CSV").path().read_text("utf-8")
    expect(player(owner)).to_contain_text(SECRET)
    run = owner.query["run"]

    pushed = []
    watcher.page.on("websocket", lambda socket: socket.on("framereceived", pushed.append))
    watcher.open("/finetune", **owner.query).expect_reading("of 4 unseen rows right")
    expect(player(watcher)).to_have_attribute("data-step", "2")
    expect(button(watcher, "Download|Delete|Rename|steps? more|Resume")).to_have_count(0)
    expect(watcher.main.locator(".export")).not_to_contain_text("Mistakes")
    assert SECRET not in watcher.export("Training history", "CSV").path().read_text("utf-8")
    assert pushed
    assert not [message for message in pushed if SECRET.encode() in message]
    assert [SECRET in frames_of(user, run).text() for user in (owner, watcher)] == [True, False]

    watcher.open("/finetune", base="toy", steps=2).click("Train")
    expect(button(watcher, "Download this run")).to_be_enabled()
    watcher.open("/finetune", run=f"{run},{watcher.query['run']}").expect_alert("4 held-out rows")
    watcher.expect_alert("116 held-out model-labelled reviews")
    expect(player(watcher)).to_contain_text("on each run's own test set")
    expect(player(watcher).locator(".heading")).to_contain_text(["on 4 held-out rows", "on 116 held-out"])
    expect(button(watcher, "steps? more")).to_have_count(0)
    watcher.click("Join")
    expect(watcher.page.get_by_role("dialog").get_by_text(f"{room}/join", exact=True)).to_be_visible()


def test_train_on_a_watched_run_shares_the_work_and_not_the_control(visit, room):
    first, second = visit(room), visit(room)
    second.open("/copy-task")
    first.open("/copy-task", steps=2400, size="medium").click("Train")
    expect(player(first)).to_have_attribute("data-status", "running")
    second.open("/copy-task", **first.query)
    player(second).get_by_role("button", name="Pause").click()
    second.settle().click("Train")
    expect(button(second, "Download this run")).to_be_disabled()
    assert second.query["run"] != first.query["run"]
    expect(player(first)).to_have_attribute("data-status", "running")

    player(first).get_by_role("button", name="Pause").click()
    expect(player(first)).to_have_attribute("data-status", "paused")
    paused_at = frames_of(first, first.query["run"]).json()["frames"][-1]["step"]
    wait_until(lambda: frames_of(second, second.query["run"]).json()["frames"][-1]["step"] > paused_at)
    player(second).get_by_role("button", name="Pause").click()
    expect(player(second)).to_have_attribute("data-status", "paused")


def test_a_watchers_player_follows_a_pause_and_a_resume(visit, room):
    owner, watcher = visit(room), visit(room)
    owner.open("/copy-task", steps=2400, size="medium", seed=1).click("Train")
    expect(player(owner)).to_have_attribute("data-status", "running")
    watcher.open("/copy-task", **owner.query)
    reached = 0
    for label, status in [("Pause", "paused"), ("Resume", "running")] * 2:
        wait_until(lambda: frames_of(owner, owner.query["run"]).json()["frames"])
        player(owner).get_by_role("button", name=label).click()
        expect(player(watcher)).to_have_attribute("data-status", status)
        if status == "paused":
            reached = frames_of(owner, owner.query["run"]).json()["frames"][-1]["step"]
            expect(player(watcher)).to_have_attribute("data-step", str(reached))
            watcher.expect_reading(f"At step {reached:,} ")
        else:
            expect(player(watcher)).not_to_have_attribute("data-step", str(reached))
    owner.click("Delete").click("Delete it for good")
    watcher.expect_alert("no such run")


def test_a_refused_upload_is_explained_in_our_words(visit):
    small = "import bertviz_core.server.middleware as m, bertviz_core.cli as cli; m.MAX_TAB_BYTES = 10**6; cli.main()"
    with running_app("--classroom", "--address", "127.0.0.1", *TOY, program=(sys.executable, "-c", small)) as url:
        user = visit(url).open("/pretrain", view="documents")
        for size in (900_000, 900_000, 900_000, 2_000_000):
            file = {"name": "owls.txt", "mimeType": "text/plain", "buffer": b"Owls hunt mice.\n" * (size // 16)}
            user.settle().main.locator("input[type=file]").set_input_files(file)
            if size < 10**6:
                user.main.get_by_text("Remove owls.txt").click()
                expect(user.main).to_contain_text("Bring at least four documents")
        expect(user.main.get_by_role("alert").filter(has_text="a tab may hold 1 MB")).to_be_visible()
        expect(user.main.get_by_test_id("stFileChip")).to_have_count(0)
        user.page.goto("about:blank")


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no 127.0.0.2")
@pytest.mark.parametrize(("program", "flag"), [(COMMAND, "--"), (STREAMLIT, "--server.")], ids=["command", "streamlit"])
def test_beyond_localhost_only_the_private_link_opens_folders_and_runs(elsewhere, folder, tmp_path, program, flag):
    url = f"http://127.0.0.2:{(port := free_port())}"
    with announced([*program, f"{flag}address=127.0.0.2", f"{flag}port={port}"], tmp_path, "Others can") as printed:
        link = re.search(r"http\S+token=\w+", printed)[0]
        owner, visitor = (Visitor(elsewhere.new_page(), url) for _ in range(2))
        owner.page.goto(link)
        owner.main.locator("h1").wait_for()
        assert link.partition("=")[2] not in owner.page.url
        owner.open(model=folder).click("Open that folder")
        expect(owner.viewer).to_be_visible()
        owner.open("/pretrain", steps=1).click("Train")
        expect(button(owner, "Download this run")).to_be_enabled()
        run = owner.query["run"]

        visitor.open(model="toy").page.get_by_test_id("stSidebar").get_by_role("combobox").click()
        options = " ".join(visitor.page.get_by_role("option").all_inner_texts())
        assert "Toy" in options
        assert not re.search(f"{folder.name}|Another id|Pre-train", options)
        for path, query in (
            ("/", {"model": folder}),
            ("/", {"model": "nobody/nothing"}),
            ("/compare", {"model": "toy", "sides": "models", "against": folder}),
        ):
            visitor.open(path, **query).expect_alert("not open to visitors")
            expect(button(visitor, "Open that|Download it|Download or")).to_have_count(0)
        visitor.open(model=f"run:{run}").expect_alert("not open to you")
        visitor.open("/pretrain", run=run).expect_alert("no such run")
        expect(visitor.main).to_contain_text("Each run that you train is kept here")
        assert [frames_of(user, run).status for user in (owner, visitor)] == [200, 404]
        assert not owner.faults() + visitor.faults()
