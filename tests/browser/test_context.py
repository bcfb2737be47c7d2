"""Words in context in a browser: the layers play in the script, and the link follows."""

import pytest
from playwright.sync_api import expect


def picture(user):
    return user.page.get_by_test_id("word-map")


@pytest.mark.quick
def test_it_fits_a_projector_and_the_learners_sentence_finds_its_sense(user):
    user.open("/context").expect_reading("nearer to the “river” uses")
    place = user.readings.first.bounding_box()
    assert place["y"] + place["height"] <= 720
    user.type("I owe the bank <img src=/probe.png> ten pounds.")
    user.expect_reading("nearer to the “money” uses")
    expect(picture(user).locator(".subject")).to_contain_text("<img")


def test_the_layers_play_and_step_by_key_and_back_undoes_it(user):
    user.open("/context", model="bert-tiny", after=1).click("▶ Play the layers")
    expect(picture(user)).to_have_attribute("data-drawn", "31:0:30")
    user.expect_query(after="2")
    user.settle().page.get_by_role("slider", name="Layer").press("Home")
    user.expect_query(after="0")
    user.settle().page.get_by_role("button", name="Next use").press("Enter")
    user.expect_query(use="0")
    expect(user.settle().page.get_by_role("button", name="Next use")).to_be_focused()
    user.page.go_back()
    expect(picture(user)).to_have_attribute("data-drawn", "31:0:30")
    assert "refused" in user.export("The uses of one word", "SVG").path().read_text("utf-8")
