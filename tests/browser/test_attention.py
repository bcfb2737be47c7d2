"""The Attention page in a real browser, with every number checked against transformers."""

import io
import re

import numpy as np
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect

from bertviz_core.viewer.palette import DARK, LIGHT
from tests import oracle
from tests.browser.driving import running_app

CROW = "The crow flew to the jug because it was thirsty."
RIVER = "The river rose overnight. "


def chip(user, position):
    return user.viewer.locator(f'.chip[data-position="{position}"]')


def chips(user):
    return user.viewer.locator(".chip").all_text_contents()


def reading(user):
    return user.viewer.locator(".reading")


def expect_top_link(user, tokens, row):
    expect(reading(user)).to_contain_text(f"looks most at {tokens[row.argmax()]} ({row.max():.2f})")


def export(user, kind):
    return user.export({"PNG": "as on screen", "SVG": "as a drawing"}.get(kind, ""), kind).path()


@pytest.mark.quick
def test_a_deep_link_first_then_a_new_sentence(visit, base):
    with running_app() as url:
        user = visit(url).open(text="Cats chase mice", layer=3, head=5, token=1)
        user.expect_drawn("5:3:5")
        user.type("A quiet heron waited by the cold stream.")
        tokens, weights = oracle.attention(oracle.BASE, "A quiet heron waited by the cold stream.")
        user.expect_drawn(f"{len(tokens)}:3:5")
        chip(user, 3).click()
        expect_top_link(user, tokens, weights[2, 4, 3])


@pytest.mark.quick
def test_it_opens_on_the_crow_and_one_click_moves_the_link(user):
    user.open().expect_drawn("13:9:11")
    expect(user.viewer).to_contain_text("picked from 144")
    tokens, weights = oracle.attention(oracle.BASE, CROW)
    expect_top_link(user, tokens, weights[8, 10, 8])
    box = user.viewer.bounding_box()
    assert box["y"] + box["height"] <= 720
    chip(user, 2).click()
    user.expect_query(target="2")
    user.click("“it” was full")
    expect(reading(user)).to_contain_text("it looks most at jug (0.60)")
    user.type(CROW.replace("thirsty", "very tired"))
    user.expect_drawn("14:9:11")
    expect(chip(user, 8)).to_have_attribute("aria-pressed", "true")


def test_hover_pin_and_keys_need_no_server_at_128_tokens(visit, app):
    user, text = visit(app), RIVER * 25 + "End"
    connected = [True]

    def relay(route):
        server = route.connect_to_server()
        route.on_message(lambda message: connected[0] and server.send(message))

    user.page.route_web_socket(re.compile("stream"), relay)
    user.open(text=text, layer=2, head=2).expect_drawn("128:2:2")
    connected[0] = False
    chip(user, 7).click()
    for key, drawn in [("ArrowDown", "3:2"), ("ArrowLeft", "3:1"), ("ArrowLeft", "3:1"), ("m", "3:mean")]:
        user.page.keyboard.press(key)
        user.expect_drawn(f"128:{drawn}")
    chip(user, 8).hover()
    shown = float(user.viewer.get_by_role("tooltip").locator("b").inner_text().removeprefix("≈"))
    assert shown == pytest.approx(oracle.attention(oracle.BASE, text)[1][2, :, 7, 8].mean().item(), abs=0.0045)
    assert user.query["layer"] == "2", "the server must not have heard"


@pytest.mark.quick
def test_all_heads_are_sent_once(user):
    user.open(text=RIVER * 25 + "End", layer=2, head=2).expect_drawn("128:2:2")
    first = user.received
    assert 144 * 128**2 < first < 2_700_000
    user.viewer.press("ArrowDown")
    user.expect_query(layer="3")
    user.settle()
    assert user.received - first < 200_000
    expect(reading(user)).not_to_contain_text("≈")


def test_a_second_word_ranks_all_heads(user):
    link = oracle.attention(oracle.BASE, CROW)[1][:, :, 8, 6].flatten()
    user.open()
    chip(user, 6).click()
    rank = int((link > link[8 * 12 + 10]).sum()) + 1
    expect(reading(user)).to_contain_text(f"it looks at jug ({link[106]:.2f}): rank {rank} of 144")
    best = [f"{i // 12 + 1}-{i % 12 + 1} ({link[i]:.2f})" for i in link.topk(5).indices.tolist()]
    assert user.viewer.locator(".note button").all_inner_texts()[:5] == best
    user.click(best[0])
    expect(reading(user)).to_contain_text("rank 1 of 144")


def test_words_hidden_tokens_and_parts_are_restored_by_the_url(user, visit):
    text, pair = "unflappable beekeeper", "She smiled."
    words = oracle.merged(
        oracle.attention(oracle.BASE, text, pair)[1][6, 2], [[0], [1, 2, 3, 4], [5, 6], [7], [8], [9], [10], [11]]
    )
    user.open(text=text, pair=pair, layer=7, head=3)
    for label in ("Words", "Hide [CLS] [SEP]", "B→A"):
        user.click(label)
    chip(user, 8).click()
    user.expect_query(unit="words", hide_special="true", part="ba", token="8", layer="7", head="3")

    other = visit(user.url).open(**user.query)
    for tab in (user, other):
        expect_top_link(tab, ["unflappable", "beekeeper"], words[4, 1:3])
        expect(tab.viewer).to_contain_text(f"{words[4, [0, 3, 7]].sum():.0%} goes to the hidden special tokens")
        assert chips(tab) == ["unflappable", "beekeeper", "she", "smiled", "."]


def test_the_head_stays_and_back_undoes_a_change(user):
    user.open().viewer.press("ArrowUp")
    user.expect_query(layer="8")
    user.click("A sentence pair")
    user.expect_drawn("14:8:11")
    user.expect_query(pair="She plays it every day.")
    user.settle().type("Cats purr.", "Second sentence")
    user.expect_query(pair="Cats purr.")
    user.page.go_back()
    expect(user.settle().page.get_by_label("Second sentence")).to_have_value("She plays it every day.")
    user.expect_drawn("14:8:11")


def test_back_and_forward_undo_and_redo_what_was_done_in_the_viewer(user):
    user.open(model="bert-tiny", text="Owls hunt", layer=1, head=1)
    for key, drawn in (("ArrowDown", {"layer": "2"}), ("ArrowRight", {"head": "2"})):
        user.viewer.press(key)
        user.expect_query(**drawn)
    user.page.go_back()
    user.expect_drawn("4:2:1")
    user.page.go_forward()
    user.expect_drawn("4:2:2")
    user.viewer.press("ArrowUp")
    user.expect_query(layer="1", head="2")
    user.page.wait_for_selector("body:not(.viewer-ahead)", state="attached")


def test_the_link_to_the_lesson_right_after_a_key_is_of_the_new_head(user):
    user.open(model="bert-tiny", text="Owls hunt", layer=1, head=1, token=1).expect_drawn("4:1:1")
    user.viewer.press("ArrowRight")
    user.click("Open this head step by step").expect_reading("The query of “owls”")
    user.expect_query(layer="1", head="2", token="1")


def test_512_tokens(user):
    tokens, weights = oracle.attention(oracle.BASE, RIVER * 102)
    user.open(text=RIVER * 102, layer=3, head=1, token=400).expect_drawn("512:3:1")
    assert user.received < 3_000_000
    expect(user.alerts).to_have_count(0)
    expect(chip(user, 400)).to_be_in_viewport()
    user.viewer.press("ArrowRight")
    user.expect_drawn("512:3:2")
    expect_top_link(user, tokens, weights[2, 1, 400])
    chip(user, 401).click()
    expect(user.viewer.locator(".note")).to_contain_text(f"({weights[:, :, 400, 401].max():.2f})")
    for _ in range(4):
        user.click("Zoom in")
    zoomed = user.viewer.get_by_text(re.compile(r"Tokens 39\d–4\d\d")).inner_text()
    user.expect_query(target="401")
    user.settle().page.reload()
    expect(user.viewer).to_contain_text(zoomed)
    user.click("Hide [CLS] [SEP]")
    expect(user.viewer).to_contain_text("hidden special tokens")
    user.type(RIVER * 103)
    user.expect_alert("5 were cut")


def test_hovering_scrolls_nothing(user):
    user.open(text=RIVER * 11 + "and then stopped", model="bert-tiny").expect_drawn(re.compile("^60:"))
    chip(user, 59).scroll_into_view_if_needed()
    scrolled = "node => [node.scrollTop, node.getBoundingClientRect().top, node.getBoundingClientRect().height]"
    parts = [user.main, user.viewer, user.viewer.locator(".scroller"), user.viewer.locator(".sentence")]
    before = [part.evaluate(scrolled) for part in parts]
    chip(user, 59).hover()
    expect(user.viewer.get_by_role("tooltip")).to_contain_text("[SEP]")
    assert [part.evaluate(scrolled) for part in parts] == before


def test_the_matrix_agrees_with_its_tooltips_and_has_no_hidden_half(user):
    tokens, weights = oracle.attention(oracle.BASE, "red apples fall")
    user.open(text="red apples fall", layer=1, head=1).expect_drawn("5:1:1")
    canvas = user.viewer.get_by_label("The chosen head as a matrix")
    box, seen = canvas.bounding_box(), set()
    for y in range(20, int(box["height"]), 40):
        for x in range(20, int(box["width"]), 40):
            user.page.mouse.move(box["x"] + x, box["y"] + y)
            seen.add(user.viewer.locator(".tip").text_content())
    for i, j in [(1, 3), (3, 1), (0, 4)]:
        assert f"{tokens[i]} → {tokens[j]} {weights[0, 0, i, j]:.3f}" in seen


@pytest.mark.quick
def test_awkward_text_is_shown_as_typed_and_in_order(user):
    tokenizer = oracle.reference(oracle.TINY)[1]
    user.open(model="bert-tiny")
    for text in [
        "the dog saw the other dog",
        "1 2 3 <b> </s> $x$ :red[a] ![x](/probe.png) =1+1",
        "القطة نائمة على الكرسي",
        "あのねこはいすのうえにいる、" * 5,
    ]:
        user.type(text)
        expect(user.viewer.locator(".chip")).to_have_text(["[CLS]", *tokenizer.tokenize(text), "[SEP]"])
        assert chip(user, 1).bounding_box()["x"] < chip(user, 2).bounding_box()["x"]

    user.type("[CLS] He is a good boy [SEP] He is a star footballer [SEP]")
    expect(user.viewer.get_by_role("button", name="A→B")).to_be_visible()
    assert chips(user).count("[SEP]") == 2

    user.type("今天图书馆很安静。🙂")
    expect(user.viewer.locator(".chip").filter(has_text="[UNK] 图")).to_be_visible()
    expect(user.page.get_by_role("button", name="Try the multilingual model")).to_be_visible()


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "Type a sentence"), ("  ", "Type a sentence"), ("\u200b", "Type a sentence"), ("a" * 20_001, "20,001 char")],
    ids=["empty", "spaces", "zero-width", "huge"],
)
def test_text_that_cannot_be_read_gets_a_message_and_keeps_the_head(user, text, message):
    user.open(layer=4, head=2).type(text)
    user.expect_alert(message)
    expect(user.page.get_by_label("Sentence", exact=True)).to_have_value(text)
    user.type("Cats chase mice")
    user.expect_drawn("5:4:2")


@pytest.mark.quick
def test_nonsense_in_a_link_is_named(user):
    picture = "![x](/probe.png)"
    user.open(layer=picture, head=0, token=99, unit="atoms", zoom="1-2", colour="red").expect_drawn("13:9:11")
    for named in [f"layer, “{picture}”", "head, “0”", "token, “99”", "unit, “atoms”", "zoom, “1-2”", "“colour”"]:
        user.expect_alert(named)


@pytest.mark.quick
def test_exports_keep_the_view(user, visit, tmp_path):
    tokens, weights = oracle.attention(oracle.BASE, "Owls hunt at night.")
    user.open(text="Owls hunt at night.", layer=5, head=4)
    chip(user, 1).click()
    user.expect_query(token="1")
    user.settle()

    picture = Image.open(export(user, "PNG")).convert("RGB")
    colours = {colour for _, colour in picture.getcolors(10**7)}
    assert picture.width > 1500
    assert {ImageColor.getrgb(colour) for colour in (LIGHT.chosen, LIGHT.chosen_ink, LIGHT.ink)} <= colours
    assert "owls\u2069” looks most at" in export(user, "SVG").read_text(encoding="utf-8")
    table = np.loadtxt(export(user, "CSV"), delimiter=",", skiprows=1, usecols=range(1, 8), encoding="utf-8")
    np.testing.assert_allclose(table, weights[4, 3], atol=1e-5)
    np.testing.assert_allclose(np.load(export(user, "NPZ"))["attention"], weights, atol=1e-5)

    file = tmp_path / "export.html"
    file.write_bytes(export(user, "HTML").read_bytes())
    reader = visit(file.as_uri(), offline=True)
    reader.page.goto(reader.url)
    reader.expect_drawn("7:5:4")
    reader.viewer.press("ArrowDown")
    expect_top_link(reader, tokens, weights[5, 3, 1])
    assert reader.requests == [reader.url]


def test_copy_link(visit, app):
    user = visit(app, permissions=["clipboard-read", "clipboard-write"]).open(text="Cats chase mice")
    user.click("Words")
    user.click("Copy link")
    user.page.wait_for_selector("body.copied", state="attached")
    assert user.page.evaluate("navigator.clipboard.readText()") == f"{app}/?text=Cats+chase+mice&unit=words"
    expect(user.page.locator("body.copied")).to_have_count(0)
    user.page.get_by_label("Sentence", exact=True).fill("Mice hide")  # with no Enter
    user.click("Copy link").page.wait_for_selector("body.copied", state="attached")
    assert user.page.evaluate("navigator.clipboard.readText()") == f"{app}/?text=Mice+hide&unit=words"


def test_a_phone_stacks_the_panels_and_follows_the_theme(visit, app):
    user = visit(app, 390, 844, color_scheme="dark").open()
    user.expect_drawn("13:9:11")
    boxes = [canvas.bounding_box() for canvas in user.viewer.locator("canvas").all()]
    assert [box["y"] for box in boxes] == sorted({box["y"] for box in boxes})
    assert all(300 < box["width"] < 390 for box in boxes)
    assert user.main.evaluate("node => node.scrollWidth - node.clientWidth") == 0
    shot = Image.open(io.BytesIO(user.viewer.get_by_label("The chosen head as a matrix").screenshot())).convert("RGB")
    assert ImageColor.getrgb(DARK.chosen) in {colour for _, colour in shot.getcolors(10**6)}


def test_an_export_right_after_a_key_is_of_the_new_head(user):
    user.open(text="Cats chase mice", layer=3, head=1)
    for head in range(2, 6):
        user.viewer.press("ArrowRight")
        assert f"Layer 3 head {head}:" in export(user, "CSV").read_text(encoding="utf-8")


@pytest.mark.quick
def test_a_click_that_also_commits_new_text_pins_nothing_by_accident(user):
    user.open().page.get_by_label("Sentence", exact=True).fill("A quiet heron waited by the cold stream today.")
    chip(user, 2).click()
    user.expect_drawn("12:9:11")
    user.page.wait_for_selector("body:not(.viewer-ahead)", state="attached")
    expect(reading(user)).to_contain_text("tokens look most at")
