"""/write in a browser: playing, stepping, picking, and a translation's cross-attention."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import bertviz_core as bv
from tests.browser.test_everyone import OURS
from tests.tiny_families import save_tiny


def picture(user):
    return user.page.get_by_test_id("writing")


def expect_step(user, step):
    expect(picture(user)).to_have_attribute("data-drawn", re.compile(f"^{step}:"))


def own_tokens(user):
    return picture(user).locator(".chip.own").all_text_contents()


@pytest.fixture(scope="module")
def real():
    return {name: bv.load(name) for name in ("distilgpt2", "t5-small", "SmolLM2-135M-Instruct")}


@pytest.mark.quick
def test_it_plays_and_steps_and_a_pick_changes_the_text_until_back(user, tmp_path):
    save_tiny(tmp_path, "LlamaForCausalLM")
    user.open("/write", writer=tmp_path, text="Owls hunt", length=4).click("Open that folder")
    expect_step(user, 4)
    assert "step" not in user.query
    place, before = picture(user).bounding_box(), own_tokens(user)
    assert place["y"] + place["height"] <= 720

    user.click("One step back").page.keyboard.press("ArrowLeft")
    user.expect_query(step="2")
    other = picture(user).locator("tr.open button").last
    label = other.inner_text()
    other.click()
    expect(picture(user).locator(".picked")).to_have_text(label)
    user.expect_query(step="4")  # it has played on
    assert user.query["picks"].startswith("2-")
    user.page.go_back()
    expect_step(user, 2)
    assert own_tokens(user) == before


def test_reduced_motion_waits_and_a_clicker_steps_and_a_link_repeats(visit, app, real):
    user = visit(app, reduced_motion="reduce").open("/write")
    expect(picture(user).get_by_role("button", name="▶ Play")).to_be_visible()
    expect_step(user, 1)
    text, first = user.page.get_by_label("Sentence", exact=True).input_value(), own_tokens(user)
    assert first == [step.chosen.token for step in real["distilgpt2"].generate(text, 24, 0.8, 6, 0.9).steps]
    user.click("Sample again").expect_query(seed="1")
    user.click("Presenter").expect_query(present="true")
    user.settle().page.keyboard.press("PageDown")
    user.expect_query(step="2")
    second = own_tokens(user)
    expect(picture(user).locator(".chip.own:visible")).to_have_count(2)
    user.page.reload()
    expect_step(user, 2)
    assert own_tokens(user) == second != first


def test_a_click_on_a_candidate_of_a_text_that_was_typed_over_picks_nothing(user, real):
    user.open("/write", step=2, length=4).page.get_by_label("Sentence", exact=True).fill("Owls hunt at")
    picture(user).locator("tr.open button").last.click()
    user.expect_query(text="Owls hunt at")
    expect(picture(user).locator(".chip").first).to_have_text("O")
    expect_step(user, 4)
    assert "picks" not in user.query
    user.click("One step back").expect_query(step="3")


def test_the_examples_lead_to_a_chat_and_to_a_translation_with_its_exports(user, real):
    user.open("/write", step=1, length=14).click("A chat, with SmolLM2")
    expect(picture(user).locator(".chip.added").first).to_have_text("<|im_start|>")
    user.page.get_by_text("Chat template", exact=True).click()
    expect(picture(user).locator(".chip.added")).to_have_count(0)

    user.click("A translation, by T5").expect_query(writer="t5-small", chat=None)
    picture(user).locator(".chip.own", has_text="Kinder").click()
    expect(picture(user).locator(".reading")).to_contain_text("most at “children”")
    assert "Kinder" in Path(user.export("This step", "SVG").path()).read_text()
    assert "cut_by" in Path(user.export("Candidates", "CSV").path()).read_text()

    user.click("Every head")
    expect(user.viewer.locator(".reading")).to_contain_text(
        re.compile("cross-attention .*Kinder looks most at children")
    )
    place = user.viewer.bounding_box()
    assert place["y"] + place["height"] <= 720
    user.viewer.locator(".chip", has_text="children").click()
    user.expect_query(token="1", target=str(12 + 6))
    user.page.keyboard.press("ArrowDown")
    user.expect_query(layer="5")
    assert "cross-attention" in Path(user.export("Cross-attention, as on screen", "SVG").path()).read_text()
    offline = user.page.context.browser.new_page()
    offline.set_content(Path(user.export("The whole viewer", "HTML").path()).read_text())
    expect(offline.get_by_test_id("attention-viewer")).to_contain_text("cross-attention of layer 5")
    with offline.expect_download() as download:
        offline.get_by_role("button", name="Save PNG").click()
    assert download.value.suggested_filename == "cross-attention-layer5-head1.png"
    offline.close()


def test_the_input_lights_up_for_the_words_selected_by_keyboard_and_back_undoes_it(user, real):
    causes = user.open("/write", view="causes").page.get_by_test_id("causes")
    found = real["distilgpt2"].attribute(user.page.get_by_label("Input", exact=True).input_value(), max_new_tokens=5)
    numbers = causes.locator(".input .number")
    expect(numbers.nth(2)).to_have_text(f"+{found.table().effect[2]:.2f}")
    place = user.readings.first.bounding_box()
    assert place["y"] + place["height"] <= 720

    causes.locator(".word").first.focus()
    for key in ("ArrowRight", "Enter"):
        user.page.keyboard.press(key)
    user.expect_query(words="2")
    tokens = found.encoded.word_positions[1]
    expect(numbers.nth(2)).to_have_text(f"+{found.table(tokens).effect[2]:.2f}")
    expect(causes.locator(".readout b").first).to_have_text(f"{found.probability(tokens):.3f}")
    causes.locator(".input .span").nth(2).press("Enter")
    expect(causes).to_have_attribute("data-drawn", "1:5:8")
    user.settle().page.go_back()
    expect(causes).to_have_attribute("data-drawn", "1:5:0")

    user.settle().click("Its links in the whole model")
    expect(user.page.get_by_test_id("whole-model")).to_be_visible()
    expect(user.main).to_contain_text("after “Ines”")


def test_a_long_input_shows_progress_and_can_be_cancelled_and_any_text_stays_text(user, real):
    user.open(
        "/write", view="causes", output="Owls.", text="<b>今天</b>下雨。猫头鹰在夜里捕食。\n$x$ <img src=probe.png>"
    )
    expect(user.page.get_by_test_id("causes").locator(".input .span")).to_contain_text(
        ["<b>今天</b>", "猫头鹰", "<img"]
    )
    box = user.page.get_by_label("Input", exact=True)
    box.fill("The river rose overnight. " * 190)
    box.blur()
    expect(user.main).to_contain_text("of 191")
    user.click("Cancel").expect_alert("Cancelled: deleting each sentence")


@pytest.mark.parametrize("name", ["training", "chat", "causes"])
def test_the_other_views_have_no_serious_fault_and_fit_a_phone(user, real, name):
    for scheme, width in (("light", 1280), ("dark", 390)):
        user.page.emulate_media(color_scheme=scheme)
        user.page.set_viewport_size({"width": width, "height": 800})
        expect(user.open("/write", view=name).main.locator("[data-drawn]").first).to_be_visible()
        user.page.wait_for_timeout(1000)  # colours fade in
        found = Axe().run(user.page, OURS, {"resultTypes": ["violations"]}).response["violations"]
        serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
        assert not [(fault["id"], node["html"][:150]) for fault in serious for node in fault["nodes"][:3]]
        assert user.main.evaluate("node => node.scrollWidth <= node.clientWidth")


def test_an_export_keeps_a_wrapped_reply_on_its_lines(user):
    """Its bounding box would also cover the prompt. Chinese wraps with no space."""
    reply = user.open("/write", view="chat", model="toy").page.get_by_test_id("replies").locator("mark").first
    reply.evaluate("(node, text) => node.append(text)", "河" * 60)
    lines = reply.evaluate("node => [...node.getClientRects()].map((line) => line.width)")
    svg = ElementTree.parse(user.export("The two replies", "SVG").path())
    widths = [float(rect.get("width")) for rect in svg.iterfind(".//{*}rect")]
    assert len(lines) > 2
    assert all(pytest.approx(line, abs=0.5) in widths for line in lines)
    assert len({text.get("y") for text in svg.iterfind(".//{*}text") if "河" in text.text}) > 1
