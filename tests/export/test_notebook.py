"""`bv.show`: the app's own view, for a route or a result."""

import base64
import copy
import pickle
import re
import zlib

import pandas as pd
import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.text.reviews import EXAMPLE_FILE
from tests import views
from tests.oracle import save_random_bert
from tests.tiny_families import save_tiny

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TEXT = "Owls hunt at [MASK]."
TINY = "google/bert_uncased_L-2_H-128_A-2"


def document(shown):
    packed = re.search('data-document="(.*?)"', shown._repr_html_())[1]
    return zlib.decompress(base64.b64decode(packed)).decode()


def test_it_is_the_pages_view(tiny):
    shown = bv.show("/what-matters", model=tiny, text=TEXT, view="words")
    assert str(shown) == views.run("what-matters", model="bert-tiny", text=TEXT, view="words").reading
    pd.testing.assert_frame_equal(shown.tables["Word importance"], tiny.word_importance(TEXT), atol=1e-4)


def test_a_change_to_its_tables_reaches_no_later_view(tiny):
    table = bv.show("what-matters", model=tiny, text=TEXT, view="words").tables["Word importance"]
    table["word"] = "changed"
    again = bv.show("what-matters", model=tiny, text=TEXT, view="words")
    assert "changed" not in set(again.tables["Word importance"].word)


def test_models_in_memory_are_told_from_their_checkpoint_and_from_each_other(tiny):
    tokenizer, models = transformers.AutoTokenizer.from_pretrained(TINY), []
    for factor in (2, 3):
        theirs = transformers.AutoModelForMaskedLM.from_pretrained(TINY)
        theirs.bert.encoder.layer[0].attention.self.query.weight.data *= factor
        models.append(bv.load(theirs, "cpu", tokenizer=tokenizer))
    for other in (models[1], tiny):
        shown = bv.show("compare", model=models[0], against=other, sides="models", text=TEXT)
        expected = models[0].compare(TEXT, other).heads()
        assert expected.change[0] > 0.01
        pd.testing.assert_frame_equal(shown.tables["Heads by change"], expected, atol=1e-5)
    assert MODEL_STORE.peek(f"{models[0].name} (in memory)") is None


def test_a_classifier_in_memory_is_not_taken_for_the_encoder_of_its_name(tmp_path):
    torch.manual_seed(0)
    theirs = transformers.AutoModelForSequenceClassification.from_pretrained(TINY)
    theirs.name_or_path = "bert-tiny"
    model = bv.load(theirs, "cpu", tokenizer=transformers.AutoTokenizer.from_pretrained(TINY))
    for texts in (["owls hunt", "mice hide"], ["a jug", "a crow", "a fox"]):  # the same path, saved over
        pd.DataFrame({"text": texts}).to_csv(file := tmp_path / "rows.csv", index=False)
        rows = bv.show("data", model=model, files=str(file)).tables["All rows"]
        pd.testing.assert_frame_equal(rows, model.evaluate(file).rows, atol=1e-5)


@pytest.mark.parametrize(
    ("subject", "settings", "says"),
    [
        ("what_matters", {}, '"what-matters"'),
        ("what-matters", {"veiw": "words"}, "no setting “veiw”. It has .* view"),
        ("what-matters", {"view": "word"}, "one of heads, pruning, words"),
        ("", {"layer": 0}, "from 1 to 2"),
        ("", {"text": " "}, "Type a sentence"),
        ("", {"text": "a" * 30_000}, "20,000"),
        ("", {"model": "no such folder"}, "no such folder"),
        ("data", {"files": "missing.csv"}, "cannot be read"),
        (pd.DataFrame(), {}, "no picture of DataFrame"),
    ],
)
def test_what_cannot_be_shown_is_refused_with_the_choices(subject, settings, says):
    with pytest.raises(bv.ExplorerError, match=says):
        bv.show(subject, **{"model": "toy"} | settings)


def test_a_comparison_and_a_similarity_are_drawn(tiny):
    found, alike = tiny.compare("The bank closed.", "The bank flooded."), tiny.similarity("owls hunt", "mice hide")
    pd.testing.assert_frame_equal(bv.show(found).tables["Heads by change"], found.heads())
    pd.testing.assert_frame_equal(bv.show(found, view="path", token=2).tables["Word path"], found.path(2))
    pd.testing.assert_frame_equal(bv.show(alike).tables["Words"], alike.words)
    with pytest.raises(bv.ExplorerError, match=r"no setting “text”\. It has head, layer, view"):
        bv.show(found, text="another")
    with pytest.raises(bv.ExplorerError, match="Compute it again"):
        bv.show(copy.copy(found))


def test_an_evaluation_is_drawn_without_another_pass():
    first, second = (bv.load(f"example-classifier{end}", "cpu").evaluate(EXAMPLE_FILE) for end in ("", "-mended"))
    passes = []
    with first.classifier.network.embeddings.register_forward_pre_hook(lambda *_: passes.append(1)):
        assert f"{first.accuracy:.1%}" in str(bv.show(first))
        calibration = bv.show(first, view="calibration").tables["Calibration"]
        assert f"fixes {first.against(second).counts['mended']}" in str(bv.show(first.against(second)))
    assert not passes
    assert calibration.rows.tolist() == first.calibration().rows.tolist()
    assert "honestly" in str(bv.show(first, view="shortcuts"))


def test_a_generation_is_drawn_whole_past_the_pages_limit_and_holds_no_model(tmp_path):
    save_tiny(tmp_path, "LlamaForCausalLM", max_position_embeddings=128)
    model = bv.load(tmp_path, "cpu")
    written = model.generate("owls", 70, temperature=3, seed=1)
    shown = bv.show(written)
    assert len(written.ids) > 60
    assert written.text in str(shown)
    pd.testing.assert_frame_equal(shown.tables["Candidates at every step"], written.table())
    assert "Transformer" not in str(pickle.dumps(written))
    assert str(tmp_path) not in document(shown) + shown._repr_html_()


def test_a_cell_carries_only_the_scripts_that_it_uses(tiny):
    viewer, chart = document(bv.show("", model=tiny)), document(bv.show("compare", model=tiny))
    assert ("plotly.js v" in viewer, "attention-viewer" in viewer) == (False, True)
    assert ("plotly.js v" in chart, "attention-viewer" in chart) == (True, False)


def test_the_file_is_the_cells_document_and_names_no_folder(tmp_path):
    save_random_bert(tmp_path / "mine")
    shown = bv.show("what-matters", model=tmp_path / "mine")
    shown.save(tmp_path / "view.html")
    assert (tmp_path / "view.html").read_text("utf-8") == document(shown)
    assert "mine" in document(shown)
    assert str(tmp_path) not in document(shown)
    with pytest.raises(bv.ExplorerError, match=r"must end in \.html"):
        shown.save(tmp_path / "view.png")
