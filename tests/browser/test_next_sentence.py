import csv

import pytest
from playwright.sync_api import expect

from bertviz_core.wording import format_prob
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
    user.expect_reading(f"P(IsNext) = {format_prob(float(score(*pair)))}")
    user.main.get_by_text("Segment ids", exact=True).click()
    user.expect_reading(f"P(IsNext) = {format_prob(float(score(*pair, return_token_type_ids=False)))}")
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
    user.open(PATH, model=oracle.MINILM).expect_alert("no NSP head")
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


def test_the_examples_second_sentence_does_not_follow_the_user(user):
    user.open(PATH, model="bert-tiny").type("Owls hunt.")
    user.expect_query(text="Owls hunt.", pair="She made the tea.")
    user.settle().go_to("Attention").expect_query(text="Owls hunt.", pair=None)
    expect(user.page.get_by_label("Second sentence", exact=True)).to_have_value("")


@pytest.mark.parametrize("press", [0, 80])
def test_a_download_holds_the_document_that_was_just_typed(user, press):
    user.open(PATH, model="bert-tiny", view="pairs")
    user.page.get_by_label("Document 1", exact=True).fill(f"Cats purr. Cats nap {press} times.")
    with user.page.expect_download() as download:
        user.page.get_by_role("button", name="Download the pairs as CSV", exact=True).click(delay=press)
    text = download.value.path().read_text("utf-8-sig")
    assert f"Cats purr.,Cats nap {press} times.,IsNext" in text
    assert "crow" not in text


def test_a_pasted_document_outlasts_other_pages_and_a_reload(user):
    user.open(PATH, model="bert-tiny", view="pairs")
    (box := user.page.get_by_label("Document 1", exact=True)).fill("Cats purr. Cats nap.")
    user.go_to("Tokens").go_to("Next sentence").click("Training set")
    expect(box).to_have_value("Cats purr. Cats nap.")
    user.expect_query(view="pairs")
    user.page.reload()
    user.expect_reading("pairs right")
    expect(box).to_have_value("Cats purr. Cats nap.")
