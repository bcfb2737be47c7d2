"""Inside a layer, in a browser."""

import pytest
from playwright.sync_api import expect

from bertviz_core.analysis.examples import THIRSTY
from pages.layer.steps import POST_NORM
from tests import oracle

TINY = {"model": "bert-tiny", "layer": 1, "head": 2}


def choose(user, name):
    user.page.get_by_test_id("layer-diagram").get_by_role("button", name=name, exact=True).click()


@pytest.mark.quick
def test_the_switches_change_the_weight_as_the_formula_says(user):
    weights = oracle.attention(oracle.BASE, THIRSTY.text)[1][8, 10, 8].double()
    user.open("/layer")
    user.expect_reading("The query of “it” and the key of “crow”")
    user.expect_reading(f"a weight of {weights[2]:.2f}")
    assert user.main.locator(".js-plotly-plot").first.bounding_box()["y"] < 440

    user.main.get_by_text("Causal mask", exact=True).click()
    user.expect_reading(f"a weight of {weights[2] / weights[:9].sum():.2f}")
    user.main.get_by_text("Divide by √d", exact=True).click()
    user.expect_reading(f"a weight of {weights[2] ** 8 / (weights[:9] ** 8).sum():.2f};")
    user.expect_query(causal="true", scale="false")


@pytest.mark.quick
def test_tokens_by_hand_are_dragged_stepped_and_typed(user):
    user.open("/tokens", model="toy", view="vectors").click("Next: Inside a layer")
    user.expect_reading("the key of “crow” best, which gets a weight of 0.73")
    paper = user.settle().page.get_by_test_id("by-hand")
    expect(user.readings.first).to_be_in_viewport(ratio=1)
    jug, crow = (paper.locator(f'[data-word="{word}"]') for word in ("jug", "crow"))
    start, end = jug.bounding_box(), crow.bounding_box()
    x, y, unit = start["x"] + start["width"] / 2, start["y"] + start["height"] / 2, (end["x"] - start["x"]) / 2
    user.page.mouse.move(x, y)
    user.page.mouse.down()
    user.page.mouse.move(x + 5 * unit, y, steps=5)  # past the edge
    user.page.mouse.up()
    user.expect_query(view="hand", vectors="1,-1,2,-1,0,1")
    user.expect_reading("the key of “jug” best")

    for key in ("ArrowUp", "ArrowUp", "ArrowLeft"):
        crow.press(key)
    user.expect_query(vectors="0.5,0,2,-1,0,1")
    user.type("7", "it: b")
    user.type("-0.3", "it: a")
    expect(paper).to_have_attribute("data-drawn", "0.5,0,2,-1,-0.3,1")
    expect(paper.get_by_label("it: b")).to_have_value("1")
    user.click("Reset the vectors")
    expect(paper.get_by_label("jug: a")).to_have_value("-1")
    user.click("Next: The real model")
    expect(user.page.get_by_test_id("layer-diagram")).to_be_in_viewport()


def test_a_link_brings_its_selection_and_clicks_and_keys_change_it(user):
    text, pair = "the dog saw the other dog", "it ran"
    weights = oracle.attention(oracle.TINY, text, pair)[1]
    user.open("/layer", **TINY, text=text, pair=pair, token=2, target=6)
    user.expect_reading(f"a weight of {weights[0, 1, 2, 6]:.2f}")
    choose(user, "Layer 2")
    user.expect_query(layer="2")
    choose(user, "Head 1")
    user.expect_query(layer="2", head="1", token="2", target="6")
    user.expect_reading(f"a weight of {weights[1, 0, 2, 6]:.2f}")

    user.page.get_by_role("group", name="The token to follow").get_by_role("button", name="saw").click()
    user.expect_query(token="3", target=None)
    user.expect_reading(f"a weight of {weights[1, 0, 3].max():.2f}")
    user.page.get_by_role("combobox", name="Looks at").click()
    user.page.get_by_role("option", name="looks at dog (2)").click()
    user.expect_reading("The query of “saw” and the key of “dog”")
    user.main.get_by_text("Further settings").click()
    user.click("B")
    rows = user.main.locator(".js-plotly-plot").first.locator(".y2tick")
    expect(rows).to_contain_text(["dog", "saw", "it", "ran", "[SEP]"])
    expect(rows).to_have_count(5)


def test_the_keyboard_walks_through_every_step_of_awkward_text(user):
    user.open("/layer", **TINY, text="![x](/probe.png) $x$ <b> {word} 🙂 القطة [MASK]", token=1)
    user.expect_alert("cannot spell")
    choose(user, "Step 1: Input")
    before = ""
    for step in POST_NORM:
        user.expect_query(step=step.name)
        expect(user.readings.first).not_to_have_text(before)
        expect(user.settle().main.locator(".js-plotly-plot").first).to_be_visible()
        assert not user.faults()
        before = user.readings.first.inner_text()
        user.page.keyboard.press("ArrowRight")


def test_a_pair_opens_on_a_word_and_not_on_its_separator(user):
    user.open("/layer", **TINY, text="owls hunt.", pair="mice hide.")
    user.expect_reading("The query of “mice”")


def test_long_text_is_cut_and_stays_light(user):
    user.open("/layer", **TINY, text="The river rose overnight. " * 103, token=500, step="softmax")
    user.expect_alert("5 were cut")
    expect(user.main.get_by_text("Rows for 40 of 512 tokens")).to_be_visible()
    expect(user.main.locator(".js-plotly-plot")).to_be_visible()
    assert user.received < 1_000_000


def test_nonsense_and_nothing_get_a_message(user):
    user.open("/layer", model=oracle.MINILM, text="[CLS] owls [SEP]", layer=99, head="mean", token=7, step="x")
    for message in ("has no layer 99", "head 1, not the mean", "link's token", "link's step"):
        user.expect_alert(message)
    user.expect_reading("The query of “owls”")
    user.type("\u200b")
    user.expect_alert("nothing to read")


def test_whole_models_are_counted_and_784_does_not_fit(user):
    user.open("/layer", **TINY)
    user.main.get_by_text("What tutorials often get wrong").click()
    user.click("Could BERT's vectors have 784 numbers?")
    user.expect_alert("784 cannot be shared equally among 12 heads")
    user.type("768", "Width")
    user.expect_reading("Your model has 109,482,240 parameters")
    counts = user.export("Parameters", "CSV").path().read_text(encoding="utf-8")
    assert "Total,63082496,109482240,335141888,109482240," in counts


def test_on_a_projector_the_whole_diagram_and_its_reading_are_in_sight(user):
    user.open("/layer", present="true", step="qkv").expect_reading("from all 768 numbers")
    expect(user.page.get_by_role("button", name="Step 10: Add & norm")).to_be_in_viewport(ratio=1)
    expect(user.readings.first).to_be_in_viewport(ratio=1)


def test_a_llama_gets_its_turn_and_its_shared_heads_and_t5_its_distance_bias(user):
    user.open("/layer", model="SmolLM2-135M-Instruct", layer=30, head=5, target=1)
    diagram = user.page.get_by_test_id("layer-diagram")
    expect(diagram).to_contain_text("heads 4–6 share k and v")
    choose(user, "Step 4: RoPE")
    user.expect_reading("“it” stands at position 7 and “crow” at 1")
    expect(user.settle().main.locator(".js-plotly-plot").first).to_be_in_viewport(ratio=1)
    expect(diagram.get_by_role("button", name="Step 13: Add")).to_be_in_viewport(ratio=1)
    user.main.get_by_text("The formula and the code").click()
    expect(user.main.locator(".katex").first).to_be_visible()
    expect(user.main.locator(".katex-error")).to_have_count(0)
    choose(user, "Head 7")
    expect(diagram).to_contain_text("heads 7–9 share k and v")
    user.page.go_back()
    expect(diagram).to_contain_text("heads 4–6 share k and v")

    user.open("/layer", model="t5-small", step="turn", scale="false")
    user.expect_alert("never divides by √d")
    user.expect_reading("position bias for")
    expect(diagram).to_contain_text("Encoder layer")
