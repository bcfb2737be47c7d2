"""A tagger's file on Your data, in a browser."""

from playwright.sync_api import expect

from bertviz_core.text.example_files import ENTITIES_FILE
from tests.span_models import save_tagger


def test_from_an_upload_to_an_outcome_and_on_to_what_matters(user, tmp_path):
    page = user.open("/data", tuned=save_tagger(tmp_path, seed=1)).page
    user.click("Open that folder").expect_reading("entities right")
    user.settle().click("Use your own file")
    page.locator("input[type=file]").first.set_input_files(ENTITIES_FILE)
    expect(page.get_by_text("the tags from column 2")).to_be_visible()
    page.keyboard.press("Escape")
    user.settle().main.get_by_role("button", name="wrong boundary").click()
    user.expect_query(chosen="wrong boundary")
    first = user.settle().main.locator("ol.rows li").first
    stack = first.locator(".stack:has(.over.wrong):has(.under.wrong)").first
    assert stack.locator(".over").bounding_box()["y"] < stack.locator(".under").bounding_box()["y"]
    assert not user.faults()
    first.get_by_role("link", name="What matters").click()
    user.expect_query(task="tag")
