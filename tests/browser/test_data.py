"""An engineer's job on Your data, in a browser."""

import os
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from bertviz_core.text.reviews import MISLABELLED_TEST_FILE, MISLABELLED_TRAINING_FILE
from tests.browser.driving import running_app
from tests.classifiers import texts, write_csv


@pytest.mark.quick
def test_from_a_cell_to_a_row_and_back_then_an_edit_and_the_report(user):
    page = user.open("/data").page
    page.get_by_role("button", name="positive in the file, and the model says negative").click()
    user.expect_query(chosen="1-0")
    user.settle().click("More").expect_query(page="2")
    first = user.settle().main.locator("ol.rows li").first
    text = first.locator(".text").inner_text()
    first.get_by_role("link", name="Whole model").click()
    expect(page.get_by_label("Sentence", exact=True)).to_have_value(text)
    user.settle().page.go_back()
    expect(first.locator(".text")).to_have_text(text)

    first.get_by_role("button", name="Edit").click()
    expect(first.get_by_role("textbox")).to_be_focused()
    first.get_by_role("textbox").fill("An excellent, wonderful day.")
    page.keyboard.press("Enter")
    expect(first.get_by_role("status")).to_contain_text("Now the model says positive")
    with page.expect_download() as download:
        user.click("Report")
    assert "Found <b><bdi>1 shortcut" in download.value.path().read_text()


def test_an_own_file_is_asked_about_and_outlasts_a_reload(user, tmp_path):
    odd = "=A1 <img src=probe.png> ![x](probe.png)"
    rows = [("text", "stars"), (odd, 5), *((text, 1 + 4 * (at % 2)) for at, text in enumerate(texts(20)))]
    page = user.open("/data").click("Use your own file").page
    page.locator("input[type=file]").set_input_files(write_csv(tmp_path / "shop.csv", rows))
    user.expect_alert("not clear what the file's labels “1” and “5” mean")
    page.keyboard.press("Escape")
    for own, meant in (("1", "negative"), ("2", "positive")):
        user.settle().main.get_by_label(f"Meaning {own}").click()
        page.get_by_role("option", name=meant).click()
    reading = user.expect_reading("of 21 rows")
    page.reload()
    user.expect_reading(reading)
    user.type("probe", "Search the rows")
    expect(user.main.locator("ol.rows .text")).to_have_text([odd])
    assert pd.read_csv(user.export("All rows", "CSV").path()).text[0] == f"'{odd}"


def test_keys_typed_at_once_after_edit_all_arrive(user):
    page = user.open("/data").page
    first = user.main.locator("ol.rows li").first
    text = first.locator(".text").inner_text()
    first.get_by_role("button", name="Edit").click()
    page.keyboard.type(" But what a day!")
    page.keyboard.press("Enter")
    expect(first.get_by_role("status")).to_contain_text("Now the model says")
    expect(first.get_by_role("textbox")).to_have_value(f"{text} But what a day!")

    second = user.settle().main.locator("ol.rows li").nth(1)
    text = second.locator(".text").inner_text()
    second.get_by_role("button", name="Edit").click()
    page.keyboard.type(" one key after another", delay=30)
    expect(first.get_by_role("textbox")).to_have_count(0)
    expect(second.get_by_role("textbox")).to_have_value(f"{text} one key after another")


def test_the_sidebar_names_the_model_on_show_and_chooses_it(user):
    sidebar = user.open("/data", model="bert-tiny").page.get_by_test_id("stSidebar")
    user.expect_alert("“bert-tiny” is not the model on show")
    expect(sidebar.locator("p.caption")).to_contain_text("example-classifier")
    before = user.expect_reading("came out right")
    user.main.get_by_label("Classifier").click()
    user.page.get_by_role("option", name="Example classifier, mended").click()
    expect(sidebar.locator("p.caption")).to_contain_text("example-classifier-mended")
    user.settle().pick_model(re.compile("^Tiny"))
    user.expect_query(tuned=None)
    user.expect_reading(before)


def test_corrections_by_keyboard_outlast_a_restart_and_lead_to_two_runs(visit, tmp_path):
    def with_own_files(url):
        user = visit(url).open("/data", model="example-mislabelled", view="influence")
        for popover, path in (
            ("Use your own file", MISLABELLED_TEST_FILE),
            ("Training file", MISLABELLED_TRAINING_FILE),
        ):
            user.click(popover).page.locator("input[type=file]").last.set_input_files(path)
            user.page.get_by_role("button", name=f"Remove {path.name}").wait_for()
            user.settle().page.keyboard.press("Escape")
        user.expect_reading("towards these 10 mistakes")
        return user.settle(), user.main.locator(".towards .changed")

    env = {**os.environ, "BERT_EXPLORER_HOME": str(tmp_path)}
    with running_app("--model", "toy", env=env) as url:
        user, marks = with_own_files(url)
        user.main.get_by_label("Tick these rows").first.press("Space")
        for key in ("Tab", "Tab", "Enter"):
            user.page.keyboard.press(key)
        expect(marks).to_have_text(["now positive"] * 10)
        user.settle().main.locator(".towards .tick input").first.check()
        user.click("Drop")
        expect(marks.first).to_have_text("dropped")
        user.settle().click("Undo")
        expect(marks).to_have_text(["now positive"] * 10)
    with running_app("--model", "toy", env=env) as url:
        user, marks = with_own_files(url)
        expect(marks).to_have_text(["now positive"] * 10)
        user.click("Review and train again").expect_reading("10 rows relabelled")
        with user.page.expect_download() as download:
            user.settle().click("Download the corrected training file")
        changed = pd.read_csv(download.value.path()).compare(pd.read_csv(MISLABELLED_TRAINING_FILE))
        assert (download.value.suggested_filename, changed.shape) == ("shop-train-corrected.csv", (10, 2))
        user.settle().click("Train again").expect_reading("Model B fixes")
