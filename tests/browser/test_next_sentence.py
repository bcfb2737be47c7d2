import csv

import pytest
from playwright.sync_api import expect

from bertviz_core.figures.base import probability
from tests import oracle

PATH = "/next-sentence"
MARKUP = "1 2 <b> </s> $x$ :red[a] ![x](/probe.png) =1+1 the the 🙂 القطة نائمة."


def score(first, second, **options):
    logits = oracle.outputs(oracle.TINY, first, second, **options)[1].seq_relationship_logits
    return logits.double().softmax(-1)[:, 0]


def expect_charts(user, count):
    expect(user.main.locator(".js-plotly-plot")).to_have_count(count)


@pytest.mark.quick
def test_the_answer_with_and_without_segment_ids(user):
    pair = "The kettle boiled.", "Penguins live in Antarctica."
    user.open(PATH, model="bert-tiny").click("Kettle, penguins")
    user.expect_reading(f"P(IsNext) = {probability(float(score(*pair)))}")
    user.main.get_by_text("Segment ids", exact=True).click()
    user.expect_reading(f"P(IsNext) = {probability(float(score(*pair, return_token_type_ids=False)))}")
    user.expect_query(segments="false", pair=pair[1])


def test_the_training_set_downloads_and_needs_two_documents(user):
    user.open(PATH, model="bert-tiny", view="pairs")
    with user.page.expect_download() as download:
        user.click("Download the pairs as CSV")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    scores = score([row["first"] for row in rows], [row["second"] for row in rows])
    right = sum(bool(value >= 0.5) == (row["label"] == "IsNext") for row, value in zip(rows, scores, strict=True))
    user.expect_reading(f"{right} of 28 pairs right")

    user.click("Order, or only topic?")
    user.expect_reading("of 6 true next sentences")
    box = user.page.get_by_label("Document 2", exact=True)
    box.fill("")
    box.blur()
    user.expect_alert("Add a second one")


def test_a_lone_sentence_works_in_every_view_of_a_pair(user):
    user.open(PATH, model="bert-tiny", text=MARKUP, segments="maybe")
    for alert in ("B is a stand-in", "cannot spell", "was ignored"):
        user.expect_alert(alert)
    expect_charts(user, 5)
    for view, charts in (("Attention across", 2), ("Joint loss", 1)):
        user.click(view)
        expect_charts(user, charts)
    user.type("\u200b")
    user.expect_alert("nothing to read")


def test_a_model_without_the_head_offers_one(user):
    user.open(PATH, model=oracle.MINILM).expect_alert("no next-sentence head")
    expect(user.page.get_by_role("button", name="Use bert-base-uncased")).to_be_visible()


@pytest.mark.parametrize(("view", "charts"), [("attention", 2), ("pairs", 2), ("map", 1)])
def test_long_and_odd_text_is_cut_and_stays_small(user, view, charts):
    long = "The river rose overnight. " * 103
    texts = (
        {"text": long} if view == "attention" else {"document1": long.replace(".", ",") + ". Yes.", "document2": MARKUP}
    )
    user.open(PATH, model="bert-tiny", view=view, **texts).expect_alert("cut")
    expect_charts(user, charts)
    assert user.received < 2_500_000
