"""The atlas, what matters, compare and tasks, as an engineer uses them."""

import io

import pandas as pd
import pytest
import transformers
from playwright.sync_api import expect

import bertviz_core as bv
from bertviz_core.analysis.atlas_samples import SAMPLE_TREEBANK
from bertviz_core.analysis.examples import TEA
from bertviz_core.checkpoints.catalogue import GPT_MODEL, NER_MODEL, QA_MODEL, SENTIMENT_MODEL
from tests import oracle
from tests.browser.driving import running_app
from tests.pages.what_matters.test_what_matters import their_logits


def cell(user, layer, head):
    return user.page.get_by_role("button", name=f"Layer {layer}, head {head}:")


def downloaded(user, name):
    """Without the last columns, which name the model and the input."""
    table = pd.read_csv(io.BytesIO(user.settle().export(name, "CSV").path().read_bytes()))
    return table.iloc[:, : list(table).index("model")]


def run_snippet(user):
    """The variables that the page's Python leaves behind."""
    user.page.get_by_text("The same in Python").click()
    found = {}
    exec(user.main.get_by_test_id("stCode").filter(has_text="bv.load").text_content(), found)
    return found


def test_the_atlas_profiles_my_text_and_opens_a_head_on_it(user):
    user.open("/atlas", model="bert-tiny", source="text", text="Owls hunt at night. Mice hide, then run.")
    user.page.get_by_role("button", name="previous token").click()
    user.expect_query(measure="previous")
    cell(user, 2, 1).click()
    user.expect_query(layer="2", head="1")
    table = downloaded(user, "Head profile")
    user.expect_reading(f"Head 2-1: over 14 tokens, {table.previous[2]:.0%} of its attention")
    pd.testing.assert_frame_equal(run_snippet(user)["table"], table, check_dtype=False, atol=1e-5)
    user.page.get_by_role("link", name="Open head 2-1 on this example").click()
    user.expect_drawn("14:2:1")


def test_an_upload_outlasts_a_look_at_another_page(user):
    user.open("/atlas", model="bert-tiny", source="file")
    user.page.locator("input[type=file]").set_input_files(
        {"name": "owls.txt", "mimeType": "text/plain", "buffer": b"Owls hunt at night. Mice hide, then run."}
    )
    user.expect_reading("over 14 tokens")
    user.settle().page.get_by_role("link", name="on this example").click()
    expect(user.viewer).to_be_visible()
    user.settle().page.go_back()
    user.expect_reading("over 14 tokens")
    user.settle().go_to("Compare").go_to("Head atlas").page.reload()
    user.expect_reading("over 14 tokens")
    user.click("Remove owls.txt")
    user.expect_alert("Upload a file of sentences")


def test_a_click_on_the_map_of_alike_heads_chooses_one(user):
    user.open("/atlas", model="bert-tiny", view="alike", layer=1, head=1)
    before = user.readings.first.inner_text()
    user.main.locator(".scatterlayer .trace").nth(-2).locator(".point").last.click(force=True)
    expect(user.readings.first).not_to_have_text(before)


@pytest.mark.quick
def test_the_direct_object_head_is_one_click_away_and_a_treebank_can_be_uploaded(user, tiny):
    user.open("/atlas").click("Find the direct-object head")
    user.expect_reading("Head 8-10 finds 82.8% of 1,211 direct object")
    expect(user.main.get_by_text("✓ right")).to_have_count(2)

    user.open("/atlas", model="bert-tiny", view="syntax", treebank="file", relation="det")
    user.page.locator("input[type=file]").set_input_files(SAMPLE_TREEBANK)
    best = tiny.syntax_heads(SAMPLE_TREEBANK).query("relation == 'det'").accuracy.max()
    user.expect_reading(f"finds {best:.1%} of")


@pytest.mark.quick
def test_heads_and_layers_switch_off(user, tiny):
    user.open("/what-matters", model="bert-tiny")
    cell(user, 2, 1).click()
    user.expect_query(off="2-1")
    user.click("All of layer 1")
    user.expect_query(off="1-1,1-2,2-1")
    expected = tiny.switch_off(TEA.text, [(0, 0), (0, 1), (1, 0)]).iloc[0]
    user.expect_reading(f"{expected.intact:.3f}, and {expected.ablated:.6f} with 3 heads off")
    falls = run_snippet(user)["falls"].flatten().sort(descending=True).values
    assert downloaded(user, "Head importance").fall.tolist() == pytest.approx(falls.tolist(), abs=1e-6)

    user.click("Attribution")
    user.expect_reading("The gradients sum to")
    assert "tea" in downloaded(user, "Word importance").word.tolist()


def test_a_long_sweep_shows_progress_and_can_be_cancelled(user):
    user.open("/what-matters").type("The river rose overnight. " * 40)
    expect(user.main).to_contain_text("of 144")
    expect(user.readings.first).to_be_hidden()
    user.click("Cancel")
    user.expect_alert("Cancelled: switching off each head")
    expect(user.readings).to_have_count(0)
    expect(user.main.locator(".export")).not_to_contain_text("CSV")


@pytest.mark.quick
def test_two_sentences_and_two_models_are_compared(user, base):
    user.open("/compare")
    top = base.compare("The bank closed.", "The bank flooded.").heads().iloc[0]
    expect(user.main).to_contain_text(
        f"In head {top['layer']:.0f}-{top['head']:.0f}, {top.change:.0%} of the attention"
    )
    user.click("One word's path")
    expect(user.main).to_contain_text("The two vectors of “bank” start with a cosine of 1.00")
    user.expect_reading(f"end with {run_snippet(user)['path'].a_to_b.iloc[-1]:.2f}")

    user.open("/compare", sides="models", against="bert-tiny")
    expect(user.main).to_contain_text("The models share no weights")


@pytest.mark.parametrize(
    ("task", "name", "answer"),
    [("label", SENTIMENT_MODEL, "POSITIVE"), ("tag", NER_MODEL, "Amara Nwosu"), ("answer", QA_MODEL, "1872")],
)
def test_each_task_answers_and_hands_its_input_on(user, task, name, answer):
    bv.load(name)
    user.open("/tasks", task=task)
    user.expect_reading(answer)
    assert run_snippet(user)["table"].iloc[0, 0] == answer
    text = user.page.get_by_label("Sentence", exact=True).input_value()
    user.page.get_by_role("link", name="Its attention").click()
    user.expect_query(model=name, text=text)
    expect(user.viewer).to_be_visible()


@pytest.mark.quick
def test_a_multi_label_folder_shows_the_numbers_of_transformers(visit, tmp_path):
    kind, text = "BertForSequenceClassification", "owls hunt the crow"
    labels = {"id2label": dict(enumerate(["birds", "night", "water"])), "problem_type": "multi_label_classification"}
    oracle.save_random_bert(tmp_path, kind, **labels)
    theirs, tokenizer = oracle.reference(str(tmp_path), kind)
    found = transformers.pipeline("text-classification", theirs, tokenizer=tokenizer, device="cpu")(text, top_k=None)
    top, scores = found[0]["label"], [row["score"] for row in found]
    assert abs(sum(scores) - 1) > 0.1
    without = their_logits(tmp_path, kind, tokenizer(text).input_ids, [(1, 0)]).logits[0].sigmoid()
    ablated = without[list(labels["id2label"].values()).index(top)].item()

    with running_app("--device", "cpu", "--model", str(tmp_path)) as url:
        user = visit(url).open("/tasks", text=text)
        user.expect_reading(f"{top} ({scores[0]:.3f})")
        assert downloaded(user, "Labels").probability.tolist() == pytest.approx(scores, abs=1e-5)
        user.page.get_by_role("link", name="What the answer rests on").click()
        user.expect_reading(f"“{top}” has probability {scores[0]:.3f}")
        cell(user, 2, 1).click()
        user.expect_reading(f"and {ablated:.3f} with 1 head off")
        falls = downloaded(user, "Head importance").set_index(["layer", "head"]).fall
        assert falls[2, 1] == pytest.approx(scores[0] - ablated, abs=1e-5)


def test_an_entity_far_into_a_long_text_is_found_and_explained(visit, tmp_path):
    oracle.save_random_bert(tmp_path, "BertForTokenClassification", num_labels=3, max_position_embeddings=24)
    text = "the crow was it . " * 12 + "owls hunt"
    last = bv.load(tmp_path, "cpu").entities(text).iloc[-1]
    with running_app("--device", "cpu", "--model", str(tmp_path)) as url:
        user = visit(url).open("/tasks", text=text)
        user.expect_alert("overlapping windows. The chart shows window 1")
        menu = user.settle().page.get_by_role("combobox", name="Entity to follow")
        menu.scroll_into_view_if_needed()  # scrolling closes an open list
        user.page.wait_for_timeout(500)
        menu.click()
        expect(user.page.get_by_role("option").first).to_be_visible()
        user.page.keyboard.press("End")
        user.page.get_by_role("option", name="hunt").click()
        user.expect_alert("The chart shows window 5")
        user.settle().page.get_by_role("link", name="What the answer rests on").click()
        user.expect_reading(f"“{last.label}” for “hunt” has probability {last.probability:.3f}")


def test_gpt2_stands_beside_bert(user):
    top = bv.load(GPT_MODEL, "cpu").fill_mask("I am a [MASK].").token[0]
    user.open("/fill-mask").click("Beside GPT-2")
    expect(user.main).to_contain_text(f"GPT-2 says “{top}”")


def test_one_click_shows_the_circuit_in_gpt2_and_back_undoes_an_edit(user):
    bv.load("gpt2")
    user.open("/what-matters", model="bert-tiny").click("Activation patching")
    user.expect_reading("“paris” minus that of “rome”")
    user.click("…in GPT-2")
    user.expect_reading("is 4.28 on the clean text and −2.74 on the corrupt one")
    user.expect_reading("head 9-11 restores the largest share of that gap, 37%")
    cell(user, 6, 6).click()
    user.expect_reading("The chosen head, 6-6, has 34%")
    shares = run_snippet(user)["found"].restored.flatten().sort(descending=True).values
    assert downloaded(user, "Patching").restored.tolist() == pytest.approx(shares.tolist(), abs=1e-4)

    user.page.get_by_label("Corrupt text").fill("John gave it to")
    user.click("By layer and token")  # without Enter
    user.expect_alert("The clean text has 17 tokens and the corrupt text 4")
    user.settle().page.go_back()
    if user.settle().query.get("corrupt") == "John gave it to":  # the server had the text before the click came
        user.page.go_back()
    user.expect_reading("The chosen head, 6-6, has 34%")
    user.settle().page.reload()
    user.expect_reading("The chosen head, 6-6, has 34%")
    user.settle().page.get_by_role("link", name="Open head 6-6 on the clean text").click()
    user.expect_drawn("17:6:6")


def test_the_atlas_finds_each_kind_of_head_on_repeated_tokens(user, base):
    user.open("/atlas").click("Find the induction heads")
    user.expect_reading(f"Head 9-3: in the repeat, {base.induction_scores().max():.1%} of its attention")
    user.click("Previous token")
    user.expect_reading("goes to the token just before")
    cell(user, 1, 1).click()
    user.expect_reading("The highest is")
    pd.testing.assert_frame_equal(
        run_snippet(user)["table"], downloaded(user, "Repeat scores"), check_dtype=False, atol=1e-5
    )
