"""The whole model in a browser: playing, cutting, opening a layer, and the first minute."""

import re
import sys

import pytest
from playwright.sync_api import expect

from tests import views
from tests.browser.driving import running_app
from tests.oracle import BASE

# The command, with torch held back until the file that is named first exists.
HELD_BACK = """
import builtins, os, sys, time
from bertviz_core.cli import main

def held_back(name, *rest, **named):
    while name == "torch" and not os.path.exists(go):
        time.sleep(0.05)
    return usual(name, *rest, **named)

go, usual, builtins.__import__ = sys.argv.pop(1), builtins.__import__, held_back
main()
"""


def picture(user):
    return user.page.get_by_test_id("whole-model")


@pytest.mark.quick
def test_it_fits_a_projector_and_a_cut_changes_the_answer_until_it_is_undone(user):
    user.open("/model").expect_reading("It answers “portuguese” (0.932)")
    place = user.readings.first.bounding_box()
    assert place["y"] + place["height"] <= 720
    expect(picture(user).locator(".layer").nth(10)).to_contain_text("english")
    user.click("Cut it").expect_query(cut="12-4-11")
    user.expect_reading("falls from 0.932 to 0.201, and “french” wins")
    expect(picture(user).locator(".answers button").first).to_contain_text("0.014 → 0.250")
    user.page.go_back()
    expect(picture(user)).to_have_attribute("data-drawn", "14:12:0")

    picture(user).locator('[data-link="10-10-11"] .curve').dispatch_event("click")
    expect(picture(user).locator(".card")).to_contain_text("Layer 10: [MASK] looks at speak")
    picture(user).locator(".layer").get_by_text("10", exact=True).click()
    expect(opened := picture(user).locator(".opened")).to_contain_text("MLP output")
    opened.get_by_role("link", name="Its heads").click()
    user.expect_query(layer="10", token="11", target="10")
    expect(user.viewer).to_be_visible()


def test_it_still_fits_with_the_menu_of_words_to_hide(user):
    user.open("/model", text="Owls hunt small animals at night, and sleep through the day.").expect_reading(
        "It answers"
    )
    place = user.readings.first.bounding_box()
    assert place["y"] + place["height"] <= 720


def test_it_plays_pauses_and_steps_by_key_and_clicker(user):
    user.open("/model", model="bert-tiny").click("▶ Play it through")
    expect(picture(user).locator(".told")).to_contain_text("cut into 14 tokens")
    expect(picture(user)).to_have_attribute("data-stage", "1")
    user.click("Pause")
    for key, stage in (("ArrowRight", 2), ("PageUp", 1), ("PageDown", 2), ("PageDown", 3), ("Escape", -1)):
        user.page.keyboard.press(key)
        expect(picture(user)).to_have_attribute("data-stage", str(stage))

    user.open("/model", model="bert-tiny", present="true")
    expect(picture(user)).to_have_attribute("data-stage", "-1")
    for _ in range(len(views.run("model", model="bert-tiny").figures[0].data["stages"])):
        user.page.keyboard.press("PageDown")
    expect(picture(user).locator(".told")).to_contain_text("It answers")
    user.page.keyboard.press("PageDown")
    user.expect_query(view="architecture")


def test_the_table_cuts_by_keyboard_and_users_text_stays_text(user):
    user.open("/model", model="bert-tiny", text="<img src=/probe.png> owls [MASK].")
    picture(user).get_by_text("The links as a table").press("Enter")
    picture(user).get_by_role("button", name="Cut", exact=True).first.press("Enter")
    user.expect_reading("With 1 link cut")
    expect(picture(user).get_by_role("button", name="Restore", exact=True)).to_be_focused()
    drawing = user.export("The whole model", "SVG").path().read_text("utf-8")
    assert "&lt;img" in drawing
    assert "bert-tiny" in drawing


def test_the_first_minute_is_a_recording_and_what_was_typed_is_kept(visit, fake_hub, folder, tmp_path):
    fake_hub.folders[BASE] = folder
    fake_hub.sending_weights.clear()
    with running_app(env=fake_hub.environment(tmp_path / "cache")) as url:
        user = visit(url)
        user.page.goto(f"{url}/model")
        user.expect_alert("A recording")
        user.expect_reading("portuguese")
        expect(user.page.locator(".waiting")).to_contain_text("Downloading bert-base-uncased")
        user.click("Singular or plural").expect_reading("were")
        user.type("the crow [MASK]")
        user.expect_alert("until your text can be read")
        (box := user.page.get_by_label("Second sentence")).press_sequentially("it was")
        fake_hub.sending_weights.set()
        expect(picture(user)).to_have_attribute("data-drawn", "5:2:0")
        expect(user.main).not_to_contain_text("A recording")
        expect(box).to_have_value("it was")


def test_the_first_picture_comes_before_torch_and_the_live_one_takes_over_its_clicks(visit, base, tmp_path):
    with running_app(program=[sys.executable, "-c", HELD_BACK, str(go := tmp_path / "go")]) as url:
        user, other = visit(url, color_scheme="dark"), visit(url)
        try:
            user.page.goto(f"{url}/model")
            expect(stand_in := user.page.locator("#splash")).to_contain_text("A recording")
            expect(stand_in).to_have_css("background-color", "rgb(16, 19, 28)")
            picture(user).locator('[data-link="10-10-11"] .curve').dispatch_event("click")
            expect(picture(user).locator(".card")).to_contain_text("Layer 10: [MASK] looks at speak")
            picture(user).locator(".layer").get_by_text("3", exact=True).click()
            picture(user).get_by_role("button", name="One stage on").click()
            place = picture(user).bounding_box()
            other.page.goto(f"{url}/model?text=owls+hunt+[MASK]")
            expect(other.page.locator("#splash")).to_contain_text("is starting")
        finally:
            go.touch()
        user.expect_query(open="3")
        expect(picture(user).locator(".opened")).to_contain_text("Inside layer 3")
        expect(stand_in).to_have_count(0)
        expect(picture(user)).to_have_attribute("data-stage", "0")
        expect(picture(user).get_by_role("button", name="One stage on")).to_be_focused()
        assert all(abs(place[side] - picture(user).bounding_box()[side]) < 2 for side in ("x", "y", "width"))
        user.page.go_back()
        expect(picture(user).locator(".opened")).to_have_count(0)
        expect(picture(other)).to_have_attribute("data-drawn", "5:12:0")
        other.type("owls hunt at [MASK]")
        expect(picture(other)).to_have_attribute("data-drawn", "6:12:0")


@pytest.mark.parametrize("redrawn_between", [False, True])
def test_a_double_click_cuts_once(user, redrawn_between):
    place = user.open("/model", model="bert-tiny").page.get_by_role("button", name="Cut it").bounding_box()
    user.page.mouse.move(place["x"] + 20, place["y"] + place["height"] / 2)
    for count in (1, 2):
        user.page.mouse.down(click_count=count)
        user.page.mouse.up(click_count=count)
        if redrawn_between:
            expect(user.page.get_by_role("button", name="Restore it")).to_be_visible()
    user.page.wait_for_timeout(1000)
    assert user.settle().query["cut"] == user.query["link"]


def test_on_a_phone_an_opened_layer_comes_into_view_and_nothing_covers_pause(visit, app):
    user = visit(app, 390, 700, has_touch=True, is_mobile=True).open("/model")
    picture(user).locator("g.layer > text").nth(5).tap()
    expect(picture(user).locator(".opened")).to_be_in_viewport(ratio=0.99)
    user.click("▶ Play it through")
    (pause := user.page.get_by_role("button", name="Pause")).evaluate("node => node.scrollIntoView()")
    sidebar_button = user.page.get_by_test_id("stExpandSidebarButton").bounding_box()
    assert pause.bounding_box()["y"] >= sidebar_button["y"] + sidebar_button["height"] - 1


@pytest.mark.parametrize("model", ["bert-tiny", "toy"])
def test_the_architecture_fits_a_projector_prints_on_one_sheet_and_leads_to_the_lessons(user, model):
    diagram = user.open("/model", view="architecture", model=model).page.get_by_test_id("architecture")
    place = user.readings.first.bounding_box()
    assert place["y"] + place["height"] <= 720
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type\s*/Page\b", user.page.pdf(format=paper))) == 1
    diagram.get_by_role("link", name="Feed-forward").press("Enter")
    user.page.wait_for_url("**/neurons*")
