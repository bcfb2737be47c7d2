"""Scores on the text itself, as a browser lays them out: on the page, under Export and in a handout."""

from xml.etree import ElementTree

from playwright.sync_api import expect

from tests.browser.test_handout import read as read
from tests.handouts import handout, step
from tests.paper import shows

PARAGRAPH = "When the old crow had dropped enough pebbles into the tall jug, the water rose to the brim. " * 12
ARABIC = "ذهبت إلى New York اليوم [MASK] صباحا"
MARKUP = '<img src="http://example.invalid/probe.png"> is a [MASK] &amp; ' + "z" * 90
BOXES = "words => words.map(word => word.getBoundingClientRect().toJSON())"


def check_layout(picture):
    """Every word and printed number lies inside the picture, and none covers another."""
    frame, boxes = picture.bounding_box(), picture.locator(".word, .number").evaluate_all(BOXES)
    for at, box in enumerate(boxes):
        assert frame["x"] <= box["left"] < box["right"] <= frame["x"] + frame["width"]
        assert frame["y"] <= box["top"] < box["bottom"] <= frame["y"] + frame["height"]
        for other in boxes[at + 1 : at + 40]:
            across = min(box["right"], other["right"]) - max(box["left"], other["left"])
            down = min(box["bottom"], other["bottom"]) - max(box["top"], other["top"])
            assert min(across, down) <= 2


def test_every_word_of_a_paragraph_is_readable_has_its_number_and_is_exported(user, tiny):
    text = PARAGRAPH + "It [MASK]."
    table = tiny.word_importance(text).iloc[1:-1]
    user.open("/what-matters", model="bert-tiny", view="words", text=text)
    picture = user.main.locator(".scored")
    expect(words := picture.locator(".word")).to_have_count(len(table))
    check_layout(picture)
    strongest = int(table.occlusion.abs().argmax())
    words.nth(strongest).hover()
    assert shows(picture.get_by_role("status").locator("span").first.inner_text(), table.occlusion.iloc[strongest])
    picture.press("End")
    picture.press("ArrowLeft")
    expect(picture.get_by_role("status")).to_have_text("[MASK]")

    drawn = ElementTree.parse(user.export("Each word's score", "SVG").path()).iterfind(".//{*}text")
    remaining = iter(node.text.lower() for node in drawn)
    assert all(word.lower() in remaining for word in table.word)
    user.click("Rollout").expect_query(method="rollout")
    user.page.set_viewport_size({"width": 360, "height": 720})
    check_layout(user.settle().main.locator(".scored"))


def test_a_handout_keeps_the_direction_of_a_text_and_markup_as_text(read, tiny):
    steps = (step("what-matters", model="bert-tiny", view="words", text=text) for text in (ARABIC, MARKUP))
    page = read(handout(*steps), "#step-1")
    words = page.locator(".page:visible .scored .text").first.locator(".word")
    expect(words).to_have_text(ARABIC.split())
    lefts = [box["left"] for box in words.evaluate_all(BOXES)]
    assert lefts[0] > lefts[1] > lefts[3] > lefts[2] > lefts[4]  # from the right, with “New York” from the left
    words.first.hover()
    expect(page.locator(".page:visible .tip")).to_contain_text("Occlusion")

    page.set_viewport_size({"width": 360, "height": 720})
    page.keyboard.press("PageDown")
    expect(page.locator(".page:visible .scored .text").first).to_have_text(MARKUP)
    check_layout(page.locator(".page:visible .scored"))
