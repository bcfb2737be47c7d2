"""From page to page by the sidebar, as a learner goes."""

import pytest
from playwright.sync_api import expect

MINE = "Owls hunt at night."


@pytest.mark.quick
def test_the_sentence_stays_in_its_box_from_lesson_to_lesson(user):
    user.open(model="bert-tiny").type(MINE)
    user.expect_query(text=MINE)
    for title, question in (("Tokens", "become numbers"), ("Positions", "word order"), ("Inside a layer", "inside")):
        expect(user.settle().go_to(title).main.locator("h1")).to_contain_text(question)
        expect(user.settle().page.get_by_label("Sentence", exact=True)).to_have_value(MINE)
    user.page.get_by_text("Causal mask", exact=True).click()
    user.expect_query(causal="true", text=MINE)


def test_one_click_brings_back_the_sentence_that_an_experiment_replaced(user):
    user.open("/tokens", model="bert-tiny").type(MINE)
    user.expect_query(text=MINE)
    user.settle().click("One row for both kinds of “bank”")
    expect(box := user.page.get_by_label("Sentence", exact=True)).not_to_have_value(MINE)
    user.settle().click("Mine")
    expect(box).to_have_value(MINE)


def test_a_training_page_waits_as_it_was_left(user):
    user.open("/finetune", model="bert-tiny", data="own", seed=7).go_to("Tokens")
    user.expect_query(seed=None)
    user.go_to("Fine-tune").expect_query(data="own", seed="7")
    expect(user.page.get_by_label("Seed")).to_have_value("7")
