"""A class on one server, and the teacher's tools."""

import os
import re
import signal
import sys

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.driving import running_app
from tests.browser.test_copy_task import player
from tests.test_teaching import CLASS_ROWS, IN_THE_VIEWER, assert_quoted
from tests.trainers import wait_until

OPTIONS = ("--classroom", "--address", "127.0.0.1", "--model", "bert-tiny", "--offer", "toy", "--device", "cpu")


@pytest.fixture(scope="module")
def room(tiny, base):
    with running_app(*OPTIONS) as url:
        yield url


def test_the_join_link_is_shown_in_the_terminal_and_on_the_page(visit, room):
    assert f"The class can join at {room}" in room.log.read_text("utf-8")
    user = visit(room).open()
    user.click("Join")
    dialog = user.page.get_by_role("dialog")
    expect(dialog).to_contain_text(str(room))
    expect(dialog.get_by_role("img", name="QR code")).to_be_visible()


@pytest.mark.quick
def test_visitors_get_only_the_teachers_models(visit, room, folder):
    user = visit(room).open()
    user.page.get_by_test_id("stSidebar").get_by_role("combobox").click()
    expect(user.page.get_by_role("option")).to_have_text(["Tiny", "Toy"])
    for path, query in (("/", {"model": "bert-base-uncased"}), ("/compare", {"sides": "models", "against": folder})):
        user.open(path, **query).expect_alert("is not one of this class's models")
        expect(user.main.get_by_role("button", name=re.compile("Download|Open that|fine-tuning"))).to_have_count(0)
    user.open("/copy-task", size="full", steps=5000)
    user.expect_alert("link's size")
    user.expect_alert("from 1 to 2400")


def test_a_run_belongs_to_its_browser_and_outlives_the_server(visit, tiny, tmp_path):
    environment = {**os.environ, "BERT_EXPLORER_HOME": str(tmp_path)}
    with running_app(*OPTIONS, env=environment) as url:
        owner, other = visit(url), visit(url)
        owner.open("/copy-task", steps=20).click("Train")
        expect(owner.main.get_by_role("button", name="Download this run")).to_be_enabled()
        link = owner.query
        other.open("/copy-task", **link)
        expect(other.main).to_contain_text("you can watch it, but not stop or change it")
        expect(other.main.get_by_role("button", name=re.compile("Delete|Download|steps more"))).to_have_count(0)

        other.open("/copy-task", task="sort", steps=2400).click("Train")
        expect(player(other)).to_have_attribute("data-status", "running")
        workers = psutil.Process(url.process.pid).children(recursive=True)
        for user in (owner, other):
            user.page.goto("about:blank")
        url.process.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)  # Ctrl-C
        url.process.wait(30)
        assert workers
        wait_until(lambda: not any(worker.is_running() for worker in workers))

    with running_app(*OPTIONS, env=environment, port=int(url.rpartition(":")[2])):
        owner.open("/copy-task", **link)
        expect(player(owner)).to_have_attribute("data-step", "20")
        expect(owner.main.get_by_role("button", name="Train 10 steps more")).to_be_visible()
        other.open("/", text="Owls hunt.", layer=2, head=1).expect_drawn("5:2:1")
        for user in (owner, other):
            user.page.goto("about:blank")


@pytest.mark.quick
def test_a_presenter_reveals_guesses_and_turns_pages_by_clicker(user):
    user.open("/fill-mask", present="true", guess="true")
    expect(user.main.get_by_role("button", name="Guess, then click")).to_be_visible()
    expect(user.main).not_to_contain_text("sportsman")
    user.page.keyboard.press("PageDown")
    user.expect_reading("sportsman")
    expect(user.main.locator(".ytick text").first).to_have_css("font-size", "17.5px")
    user.settle().page.keyboard.press("PageDown")
    user.expect_query(view="sides", present="true", guess="true")
    user.settle().page.keyboard.press("PageUp")
    user.expect_query(view="guesses", present="true", guess="true")
    user.settle().page.keyboard.press("PageUp")
    expect(user.main.locator("h1")).to_contain_text("feed-forward layers")
    sidebar = user.page.get_by_test_id("stSidebar")
    expect(sidebar).to_have_attribute("data-collapsed", "true")
    user.settle().click("Leave")
    expect(sidebar).to_have_attribute("data-collapsed", "false")
    expect(sidebar).to_have_css("width", "210px")


def test_the_enlarged_viewer_still_hits_what_is_clicked(user):
    user.open(model="bert-tiny", text="Owls hunt.", layer=1, head=1, present="true").expect_drawn("5:1:1")
    assert user.viewer.evaluate("node => node.currentCSSZoom") == 1.25
    box = user.viewer.locator("canvas").first.bounding_box()
    user.page.mouse.click(box["x"] + box["width"] * 0.45, box["y"] + box["height"] * 0.95)
    user.expect_drawn("5:2:2")


def test_the_tour_comes_once_and_terms_explain_themselves(visit, app):
    user = visit(app).open()
    for stop in range(1, 6):
        expect(user.main).to_contain_text(f"{stop} of 5")
        user.click("Next" if stop < 5 else "Done")
    user.open().main.locator("p.intro dfn", has_text="heads").hover()
    expect(user.page.get_by_role("tooltip")).to_contain_text("One way of paying attention")
    expect(user.main).not_to_contain_text("1 of 5")


@pytest.mark.parametrize(
    "row", [pytest.param(row, marks=[pytest.mark.quick] * (row in IN_THE_VIEWER), id=row[0]) for row in CLASS_ROWS]
)
def test_a_link_of_the_teaching_guide(user, row):
    user.page.goto(row[1].replace("http://localhost:8501", user.url))
    if "guess=true" in row[1]:
        user.settle().click("What will the model say? Guess, then click")
    expect(user.main.locator(".reading").first).to_be_visible()
    assert_quoted(row[3], " ".join(user.settle().main.locator(".reading, [data-testid=stAlert]").all_inner_texts()))
