import math

import pytest
import torch
from playwright.sync_api import expect

from tests import oracle

CHARTS = {"2. The table": "table", "Waves": "waves", "Similarity": "apart", "Rotation": "dials"}


def visit_the_tables(user):
    for view, chart in CHARTS.items():
        before = user.received
        user.click(view)
        expect(user.main.locator(f".st-key-chart_{chart}_computed .main-svg").first).to_be_visible()
        user.settle()
        assert not user.faults()
        assert user.received - before < 2_500_000


@pytest.mark.quick
def test_the_shuffle_changes_outputs_only_with_positions(user):
    user.open("/positions", model="bert-tiny", text="dogs bark")
    expect(user.main.locator(".chip .label")).to_have_text(["[CLS]", "bark", "dogs", "[SEP]"])
    user.expect_reading("cannot see word order without positions")

    user.main.get_by_text("Position embeddings").click()
    typed, shuffled = oracle.outputs(oracle.TINY, ["dogs bark", "bark dogs"])[1].hidden_states[-1]
    changes = (shuffled[[0, 2, 1, 3]] - typed).norm(dim=1) / typed.norm(dim=1)
    user.expect_reading(f"changed by {changes.mean():.0%} on average")
    user.click("Shuffle again")
    user.expect_query(positions="true", seed="1")


def test_a_shift_is_a_rotation_until_each_dimension_has_its_own_frequency(user):
    user.open("/positions", model="bert-tiny", view="rotation", width=7, base=100, dimension=3, shift=5, length="nan")
    user.expect_alert("The link's length")
    angle = 1 / 100 ** (2 / 7)
    user.expect_reading(f"is a rotation by {math.degrees(5 * angle):.1f}°")
    user.click("2. The table")
    expect(user.main.locator(".katex-html").first).to_contain_text(f"{math.cos(20 * angle):.4f}".replace("-", "−"))
    learned = oracle.reference(oracle.TINY)[0].bert.embeddings.position_embeddings.weight.detach()
    user.expect_reading(f"{learned[20, 3]:.4f}")
    user.click("Similarity")
    user.expect_reading(f"to {torch.cosine_similarity(learned[:59], learned[5:64]).max():.4f}")
    user.main.get_by_text("What tutorials often get wrong").click()
    user.click("Get the sinusoids wrong, as some tutorials do")
    user.expect_reading("is no rotation")


def test_the_largest_and_the_smallest_table_work_in_every_view(user):
    user.open("/positions", model="bert-tiny", view="waves", length=512, width=511, dimension=510, position=400)
    visit_the_tables(user)
    user.expect_alert("has no partner")
    user.expect_alert("This table ends before")
    user.main.get_by_text("Further settings").click()
    for box, value in (("Length", "4"), ("Width", "2")):
        user.type(value, box)
        user.expect_query(**{box.lower(): value})
    visit_the_tables(user)


def test_any_text_can_be_shuffled(user):
    user.open("/positions", model="bert-tiny", text="The river rose overnight. " * 103)
    user.expect_alert("5 were cut")
    expect(user.main.locator(".chip")).to_have_count(512)
    user.type("[CLS] <b> $x$ ![x](/probe.png) [SEP] القطة 🙂 dog dog [SEP]")
    expect(user.main.locator(".chip").filter(has_text="[UNK] 🙂")).to_be_visible()
    user.expect_reading("cannot see word order")
    user.type("owls")
    user.expect_reading("nothing to shuffle")
    user.type(" ")
    user.expect_alert("nothing to read")


def test_a_view_without_a_box_keeps_the_text_through_a_reload(user):
    user.open("/positions", model="toy", text="Owls hunt").click("2. The table")
    user.expect_query(view="table", text="Owls hunt")
    user.page.reload()
    user.click("1. Shuffle")
    expect(user.page.get_by_label("Sentence", exact=True)).to_have_value("Owls hunt")


def test_next_holds_the_text_and_is_one_step_of_history(visit, app):
    user = visit(app).open("/", model="toy", text="Owls hunt")
    link, before = user.page.get_by_role("link", name="Next: Positions"), user.page.evaluate("history.length")
    assert link.get_attribute("href") == "./positions?model=toy&text=Owls+hunt"
    link.click()
    expect(user.main.locator("h1")).to_contain_text("word order")
    assert user.settle().page.evaluate("history.length") == before + 1
    user.page.go_back()
    expect(user.main.locator("h1")).to_contain_text("Where does each word look?")
    expect(user.settle().page.get_by_label("Sentence", exact=True)).to_have_value("Owls hunt")


def test_the_offers_lead_to_rotary_and_relative_positions_and_back(user):
    user.open("/positions", model="bert-tiny", view="rotation")
    user.click("See RoPE in ModernBERT")
    user.expect_reading("Moved along together, they keep it")
    user.expect_query(model="ModernBERT-base", view="similarity")
    user.type("We eat cheese")
    user.expect_reading("“cheese” gives “eat”")
    user.click("2. RoPE")
    user.expect_reading(f"In local layers a full turn takes from 6.3 to {math.tau * 10_000 ** (31 / 32):,.0f}")
    user.click("See relative positions in T5")
    user.expect_reading("91 or more to the left")
    user.click("Position bias")
    theirs = oracle.reference("google-t5/t5-small", "T5ForConditionalGeneration")[0]
    most = theirs.encoder.block[0].layer[0].SelfAttention.relative_attention_bias.weight[:, 0].max()
    user.expect_reading(f"Head 1 adds most, {most:.2f}")
    user.settle().page.reload()
    user.expect_reading(f"Head 1 adds most, {most:.2f}")
    user.page.go_back()
    user.expect_reading("It uses 31 buckets")
    user.page.go_back()
    user.expect_reading("In local layers")
    assert not user.faults()
