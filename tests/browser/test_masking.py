import re

import pytest
import torch
from playwright.sync_api import expect

from pages.masking.draws import STORY
from tests import oracle

PAGE = "/masking"
VIEWS = {
    "Gradient steps": "The hidden token",
    "2. Why not always [MASK]?": "Two toy BERTs",
    "Epochs": "By epoch",
    "A thousand draws": "By draw",
    "Strategies": "restores",
    "1. One draw": "chosen:",
}


@pytest.mark.quick
def test_one_draw_is_the_apis_and_a_thousand_settle(user, tiny):
    table = tiny.mask(STORY.text)
    chosen, count = table[table.fate != "untouched"], round(0.15 * len(table))
    user.open(PAGE, model="bert-tiny").click("Take a gradient step")
    user.expect_reading("After 1 step")
    user.settle().click("1. One draw")
    user.expect_reading(f"{count} of {len(table)} tokens were chosen")
    expect(user.main.locator(".chip.strong")).to_have_text(["".join(row) for row in chosen.to_numpy()])
    expect(user.main.locator(".js-plotly-plot")).to_be_in_viewport(ratio=1)

    user.click("A thousand draws")
    rate, masked, random, kept, _ = map(float, re.findall(r"([\d.]+)%", user.expect_reading("By draw 1,000")))
    assert rate == round(100 * count / len(table), 1)
    user.expect_reading(f"a whole number: {count} of {len(table)}")
    assert max(abs(masked - 80), abs(random - 10), abs(kept - 10)) < 1.5

    user.settle().click("Hide the same tokens every time: which are never asked for?")
    user.expect_reading(f"static masks have asked for {count} of the {len(table) - 2}")


def test_the_loss_of_a_strategy_is_transformers(user):
    user.open(PAGE, model="bert-tiny", text="Owls hunt.", rate=100, view="strategies")
    tokens, _ = oracle.outputs(oracle.TINY, "Owls hunt.")
    ids = torch.tensor(oracle.reference(oracle.TINY)[1].convert_tokens_to_ids(tokens[1:-1]))
    logits = oracle.outputs(oracle.TINY, "[MASK]" * len(ids))[1].prediction_logits[0, 1:-1]
    title = f"Always masked · loss {torch.nn.functional.cross_entropy(logits, ids):.2f}"
    expect(user.main.get_by_role("heading", name=title)).to_be_visible()


def test_a_split_always_sums_to_100(user):
    user.open(PAGE, model="bert-tiny", split="80-20-20").expect_alert("three percentages that sum to 100")
    user.page.get_by_role("slider").nth(1).press("ArrowLeft")
    user.expect_query(split="79-11-10")
    expect(user.main.get_by_text("79% masked, 11% random, 10% kept")).to_be_visible()


def test_long_and_marked_up_text_works_in_every_view(user):
    text = "1 <b> </s> $x$ :red[a] ![x](/probe.png) =1+1 القطة 🙂 " + "The river rose overnight. " * 102
    user.open(PAGE, model="bert-tiny", text=text, whole="true", rate=60).expect_alert("were cut from the end")
    for view, words in VIEWS.items():
        user.settle().click(view)
        user.expect_reading(words)
    assert user.received < 1_500_000


def test_when_nothing_can_be_chosen_the_page_says_why(user):
    user.open(PAGE, model="bert-tiny", text="unflappable", whole="true").expect_alert("more pieces than the rate")
    user.click("A thousand draws")
    user.settle().type("[MASK] 🙂")
    user.expect_alert("special tokens never are")
    for view in ("Epochs", "Strategies"):
        user.settle().click(view)
    user.settle().expect_alert("special tokens never are")
    user.type(" ")
    user.expect_alert("nothing to read")


def test_a_draw_needs_no_head_and_the_strategies_do(user):
    user.open(PAGE, model=oracle.MINILM, view="draw", text="[CLS] He is a good boy [SEP] He is a star footballer [SEP]")
    user.expect_reading("2 of 13 tokens")
    user.click("Strategies")
    user.expect_alert("has no MLM head")
