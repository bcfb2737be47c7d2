import pytest
from playwright.sync_api import expect

from tests import oracle

PAGE = "/fill-mask"
MARKUP = "1 2 3 <b> </s> $x$ :red[a] ![x](/probe.png) =1+1"
VIEWS = {
    "2. Bidirectional or left only": "out of distribution",
    "Logit lens": "leads from",
    "1. Top predictions": "top prediction is",
}


def said(text, position, word="man"):
    """What transformers' tiny BERT says: its top token, that token's probability, and the rank of `word`."""
    tokenizer = oracle.reference(oracle.TINY)[1]
    probabilities = oracle.outputs(oracle.TINY, text)[1].prediction_logits[0, position].softmax(dim=-1)
    order = tokenizer.convert_ids_to_tokens(probabilities.argsort(descending=True))
    return order[0], f"{probabilities.max():.3f}", f"{order.index(word) + 1:,}"


def chip(user, label):
    return user.main.locator(".chip").filter(has=user.page.locator(".label").get_by_text(label, exact=True))


@pytest.mark.quick
def test_the_right_hand_side_makes_a_cricketer(user):
    user.open(PAGE)
    user.expect_reading("“sportsman”, with probability 0.098. “cricketer” ranks 2 of 30,522, with 0.074.")
    expect(user.main.locator(".js-plotly-plot").first).to_be_in_viewport(ratio=1)
    user.click("2. Bidirectional or left only")
    user.expect_reading("says “coward”; with both sides, “sportsman”. “cricketer” goes from rank 1,382 to 2.")
    user.click("No full stop")
    user.expect_alert("tend to guess punctuation")
    user.expect_reading("“.”, with probability 0.944")
    user.settle().click("Add a full stop")
    user.expect_query(text="I am a [MASK].")


def test_an_example_brings_its_own_word_and_a_full_stop_keeps_the_users(user):
    user.open(PAGE, model="bert-tiny", text="I am a [MASK]", word="man")
    user.click("Add a full stop")
    user.expect_reading(f"“man” ranks {said('I am a [MASK].', 4)[2]} ")
    user.settle().click("Paris")
    rank = said("Paris is a beautiful [MASK]. I love Paris", 5, "city")[2]
    user.expect_reading(f"“city” ranks {rank} ")
    user.expect_query(word=None)


def test_the_slider_reveals_one_word_at_a_time(user):
    user.open(PAGE, model="bert-tiny", text="The ___ played football today.", view="sides", word="man", stop="false")
    user.page.get_by_role("slider").press("ArrowRight")
    top, _, rank = said("The [MASK] played", 2)
    user.expect_reading(f"Left and 1 more, the model says “{top}”")
    user.expect_reading(f"“man” goes from rank {rank} to {said('The [MASK] played football today.', 2)[2]}.")
    user.expect_query(reveal="1")


def test_clicks_mask_words_and_leave_the_sentence_whole(user):
    text = "the dog chased the other dog."
    user.open(PAGE, model="bert-tiny", text=text)
    user.expect_alert("“chased” was masked for you")
    chip(user, "other").click()  # the first click takes the place of that example
    user.expect_query(hide="5")
    user.open(PAGE, model="bert-tiny", text=text, hide=3)
    chip(user, "dog").last.click()
    top, probability, rank = said("the dog [MASK] the other [MASK].", 6, "dog")
    user.expect_reading(
        f"For mask 2, the top prediction is “{top}”, with probability {probability}. “dog” ranks {rank} "
    )
    user.expect_query(text=text, hide="3,6", mask="2")
    user.settle().type("the dog bit the other dog.")
    user.expect_query(hide=None, mask=None)
    user.expect_alert("was masked for you")
    user.settle()
    chip(user, "[MASK]").click()
    user.expect_alert("Nothing is masked")
    user.go_to("Attention").expect_query(text="the dog bit the other dog.", hide=None)


def test_awkward_input_gets_a_picture_or_a_message(user):
    user.open(PAGE, model="bert-tiny", text=f"{MARKUP} <mask> القطة 🙂 .", word=MARKUP, hide="0,x", view="sides")
    user.expect_alert("The link's hide")
    user.expect_alert("cannot spell “🙂”")
    user.expect_alert("so this ranks its first, “1”.")
    expect(chip(user, "[UNK] 🙂")).to_be_visible()
    user.type("🙂", "Word to rank")
    user.expect_alert("so it has no rank")
    user.settle().type("[CLS] He is a good [MASKED] . [SEP] He plays [SEP]")
    labels = ["[CLS]", "he", "is", "a", "good", "[MASK]", ".", "[SEP]", "he", "plays", "[SEP]"]
    expect(user.main.locator(".chip .label")).to_have_text(labels)
    user.settle().type("a")
    user.expect_alert("No word follows this mask")
    user.settle().type("\u200b ")
    user.expect_alert("nothing to read")
    user.settle().go_to("Next sentence")
    expect(user.main.locator("h1")).to_have_text("Does one sentence follow another?")


@pytest.mark.parametrize(
    ("text", "alert"),
    [("The river rose overnight. " * 103, "5 were cut"), ("___ " * 510, "reads all 510 masks")],
    ids=["cut", "all masks"],
)
def test_the_longest_text_works_in_every_view(user, text, alert):
    user.open(PAGE, model="bert-tiny", text=text).expect_alert(alert)
    for view, reading in VIEWS.items():
        user.settle().click(view)
        user.expect_reading(reading)
    assert user.received < 1_500_000


def test_a_model_without_the_head_offers_one_that_has_it(user):
    user.open(PAGE, model=oracle.MINILM).expect_alert("has no MLM head")
    user.click("Use bert-base-uncased")
    user.expect_reading("sportsman")
