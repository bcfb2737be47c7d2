"""An engineer's job on Your data, in a browser."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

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
