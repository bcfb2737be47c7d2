import pytest
import torch
import transformers
from playwright.sync_api import expect

from bertviz_core.checkpoints.loading import locate
from tests import oracle

MARKUP = "1 2 3 <b> </s> $x$ :red[a] ![x](/probe.png) =1+1"
LONG = "The river rose overnight. "
CHARTS = {"2. Embeddings": "vectors", "Neighbours": "crowd", "Train a vocabulary": "growth"}


def row(user, name):
    return user.main.locator("tr").filter(has=user.page.get_by_role("rowheader", name=name)).locator("td")


def visit_the_charts(user):
    for view, chart in CHARTS.items():
        user.click(view)
        expect(user.main.locator(f".st-key-chart_{chart} .main-svg").first).to_be_visible()
        user.settle()
        assert not user.faults()


@pytest.mark.quick
def test_text_becomes_the_ids_that_transformers_gives(user):
    text, pair = "Unflappable Zoë", "He is a star footballer"
    expected = oracle.reference(oracle.TINY)[1](text, pair)
    user.open("/tokens", model="bert-tiny", text=f"[CLS] {text} [SEP] {pair} [SEP]")
    expect(row(user, "Ids")).to_have_text([str(found) for found in expected["input_ids"]])
    expect(row(user, "Segment")).to_have_text(["AB"[segment] for segment in expected["token_type_ids"]])
    expect(row(user, "Normalised").nth(2)).to_have_text("zoe")
    user.expect_reading(" + ".join(expected.tokens()[1:5]))
    expect(user.main.locator(".search .found")).to_have_count(4)

    row(user, "Pieces").get_by_text("star").click()
    user.expect_reading("“star” is in the vocabulary")
    star = expected.tokens().index("star")
    user.expect_query(token=str(star))

    user.click("2. Embeddings")
    value = oracle.outputs(oracle.TINY, text, pair)[1].hidden_states[0][0, star, 0]
    user.expect_reading(f"LayerNorm turns into {value:.3f}".replace("-", "−"))

    user.click("Back to the example").settle().click("One row for both kinds of “bank”")
    model, tokenizer = oracle.reference(oracle.TINY)
    table = model.bert.embeddings.word_embeddings.weight
    cosines = torch.cosine_similarity(table, table[tokenizer.convert_tokens_to_ids("bank")][None]).topk(2)
    nearest = tokenizer.convert_ids_to_tokens(cosines.indices)[1]
    user.expect_reading(f"nearest to “bank” is {nearest}, at {cosines.values[1]:.3f}")


def test_words_break_up_as_the_vocabulary_shrinks(user):
    user.open("/tokens", model="bert-tiny", view="vocabulary", text="banana", corpus="banana band", size="many")
    user.expect_alert("The link's size")
    pieces = user.main.get_by_role("group", name="Your sentence").locator(".label")
    slider = user.main.get_by_role("slider")
    slider.press("End")
    expect(pieces).to_have_text(["banana"])
    slider.press("Home")
    expect(pieces).to_have_text(["b", "##a", "##n", "##a", "##n", "##a"])
    user.expect_query(size="12")

    box = user.page.get_by_label("Training text: paste your own")
    box.fill("a b c")
    box.press("Control+Enter")
    user.expect_alert("nothing can be merged")
    expect(box).to_have_value("a b c")


def test_awkward_text_is_shown_as_typed_in_every_view(user):
    pair = "القطة نائمة 🙂 dog dog"
    user.open("/tokens", model=oracle.MINILM, text=MARKUP, pair=pair)
    expect(row(user, "You typed")).to_have_text(["", *MARKUP.split(), "", *pair.split(), ""])
    row(user, "Pieces").get_by_text("[UNK] 🙂").click()
    user.expect_reading("no piece fits")
    expect(user.page.get_by_role("button", name="Try the multilingual model")).to_be_visible()
    visit_the_charts(user)
    user.type(" \u200b")
    user.type("", "Second sentence")
    user.expect_alert("nothing to read")


@pytest.mark.parametrize("text", [LONG * 103, "a"], ids=["too long", "one token"])
def test_the_longest_and_the_shortest_text_work_in_every_view(user, text):
    user.open("/tokens", model="bert-tiny", text=text)
    expect(row(user, "Ids")).to_have_count(3 if text == "a" else 512)
    expect(user.alerts.filter(has_text="5 were cut")).to_have_count(int(text != "a"))
    visit_the_charts(user)
    assert user.received < 1_000_000


def test_the_examples_second_sentence_stays_in_its_box_and_follows_nobody(user):
    user.open("/tokens", model="bert-tiny").type("Zoë keeps wasps.")
    user.expect_query(text="Zoë keeps wasps.", pair="She isn't stung!")
    user.settle().go_to("Masking").expect_query(text="Zoë keeps wasps.", pair=None)
    expect(user.page.get_by_label("Second sentence", exact=True)).to_have_value("")


@pytest.mark.parametrize("model", ["google-t5/t5-small", "albert/albert-base-v2"])
def test_sentence_piece_keeps_each_typed_word_whole(user, model):
    text = "She hid (12) bees."
    locate(model)  # a link never starts a download
    user.open("/tokens", model=model, text=text)
    ids = transformers.AutoTokenizer.from_pretrained(model)(text)["input_ids"]
    expect(row(user, "Ids")).to_have_text([str(found) for found in ids])
    expect(user.main.locator(".word")).to_have_text((text.lower() if "albert" in model else text).split())
    expect(row(user, "Segment")).to_have_count(0 if "albert" in model else len(ids))
    row(user, "Pieces").get_by_text("␣").first.click()
    user.expect_reading("␣ is a space")
    user.click("Neighbours")
    user.expect_reading("The row nearest to “␣” is")
    assert "▁" not in user.main.inner_text()
