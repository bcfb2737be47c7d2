"""The Python calls that the first release's docs show, with their keywords, attributes and columns.

Do not update these when the docs change: programs were written against them. Other tests check the numbers.
"""

import pandas as pd
import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.analysis.atlas_samples import SAMPLE_TREEBANK
from bertviz_core.analysis.induction import repeat_scores
from bertviz_core.model.tap import replace
from bertviz_core.text.reviews import EXAMPLE_FILE
from tests import oracle
from tests.classifiers import rows_for, save_classifier, write_csv
from tests.tiny_families import save_tiny

TEXT, MASKED = "Owls hunt at night.", "She poured the tea into a [MASK]."

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def missing(table, columns):
    """Columns may be added, but none may go."""
    return set(columns.split()) - set(table.columns)


def test_load(folder):
    model = bv.load(str(folder), device="cpu")
    assert isinstance(model, bv.Model)
    assert (model.is_native, list(model.notes), list(model.checkpoints)) == (True, [], [])
    in_memory = transformers.AutoModel.from_pretrained(folder)
    assert bv.load(in_memory, tokenizer=transformers.AutoTokenizer.from_pretrained(folder)).is_native
    assert bv.load(folder, tokenizer=str(folder)).is_native
    assert bv.load(f"{folder}|{folder}").is_native
    with pytest.raises(bv.ExplorerError, match="v1"):
        bv.load(folder, revision="v1")


def test_trace(tiny):
    trace = tiny.trace(TEXT)
    assert (trace.attention.shape, trace.hidden.shape, trace.tokens[1]) == ((2, 2, 7, 7), (3, 7, 128), "owls")
    assert tiny.trace("unflappable", pair="She smiled.").by_word().tokens[:2] == ["[CLS]", "unflappable"]
    with pytest.raises(bv.ExplorerError):
        tiny.trace(TEXT * 200)
    assert len(tiny.trace(TEXT * 200, truncate=True).tokens) == 512
    no_order = tiny.trace(TEXT, tap=replace("embeddings.positions", torch.zeros_like))
    assert not torch.allclose(no_order.attention, trace.attention)


def test_notebook_views(tiny):
    trace = tiny.trace(TEXT)
    shown = [
        trace,
        trace.show(layer=2, head=1, token=1),
        bv.view(tuple(trace.attention[:, None]), trace.tokens, item=0),
        bv.view(trace.attention[0, 0].numpy(), trace.tokens),
        bv.view(trace.attention[:, :, :2], ["a", "b"], key_tokens=trace.tokens),
    ]
    assert all("<script" in view._repr_html_() for view in shown)


def test_generate(tmp_path):
    save_tiny(tmp_path / "gpt2", "GPT2LMHeadModel")
    decoder = bv.load(tmp_path / "gpt2", "cpu")
    written = decoder.generate("Owls hunt at", 5, temperature=0.8, top_k=6, top_p=0.9, seed=0, chat=False)
    assert not missing(written.table(), "step token probability chance cut_by")
    assert isinstance(written.text, str)
    assert isinstance(written.plain, str)

    save_tiny(tmp_path / "t5", "T5ForConditionalGeneration")
    written = bv.load(tmp_path / "t5", "cpu").generate(TEXT, max_new_tokens=3)
    trace, steps = written.trace, len(written.ids)
    assert trace.cross_attention.shape == (3, 4, steps, len(trace.tokens))
    assert len(trace.output.tokens) == trace.decoder.attention.shape[-1] == steps


def test_pretraining_tasks(tiny):
    guesses = tiny.fill_mask(MASKED, top_k=3)
    assert (len(guesses), missing(guesses, "position rank token probability")) == (3, set())
    assert 0 < tiny.next_sentence("The kettle boiled.", TEXT) < 1
    drawn = tiny.mask(TEXT, rate=0.15, split=(0.8, 0.1, 0.1), whole_word=False, seed=0)
    assert list(drawn) == ["token", "shown", "fate"]
    fates = tiny.mask(TEXT * 20, rate=0.5, split=(0.4, 0.3, 0.3)).fate
    assert set(fates) == {"untouched", "masked", "random", "kept"}
    assert bv.sinusoidal_positions(50, 16).shape == (50, 16)


def test_head_atlas(tiny, tmp_path):
    (path := tmp_path / "a.txt").write_text("Owls hunt. Mice hide.")
    for texts in (TEXT, [TEXT, ("Night falls.", "Mice hide.")], path, [path, path], iter([TEXT])):
        assert len(tiny.profile(texts).table()) == 4
    assert not missing(tiny.syntax_heads(SAMPLE_TREEBANK), "relation layer head accuracy baseline")
    assert tiny.induction_scores(seed=0).shape == (2, 2)
    assert not missing(repeat_scores(tiny, 0).table(), "induction previous_token duplicate_token")


def test_explaining_a_prediction(tiny):
    question = tiny.question(MASKED, task="word", token=7, target="cup")
    assert hasattr(question, "window")
    assert tiny.head_importance(MASKED).shape == tiny.head_importance(question, measure="log-odds").shape == (2, 2)
    assert not missing(tiny.switch_off(question, [(0, 1), (1, 0)]), "answer intact ablated")
    methods = "attention rollout norm_weighted occlusion integrated_gradients"
    assert not missing(tiny.word_importance(question, measure="log-odds"), methods)
    links = tiny.flow(MASKED)
    assert not missing(links, "layer source target effect")
    strongest = tuple(links[["layer", "source", "target"]].iloc[0])
    assert not missing(tiny.cut(MASKED, [strongest]), "answer intact ablated")


def test_patch_and_compare(tiny):
    texts = ("Paris is the capital of [MASK].", "Rome is the capital of [MASK].", "france", "italy")
    assert tiny.patch(*texts).shape == tiny.patch(*texts, by="head").shape == (2, 2)
    assert tiny.patch(*texts, by="residual").shape == (2, 9)
    for other in ("The bank flooded.", tiny):
        comparison = tiny.compare("The bank closed.", other)
        assert all(len(table) for table in (comparison.heads(), comparison.links(2, 1), comparison.path(2)))


def test_task_heads(tmp_path):
    def model(head, **config):
        oracle.save_random_bert(tmp_path / head, f"BertFor{head}", **config)
        return bv.load(tmp_path / head, "cpu")

    one_output = model("SequenceClassification", num_labels=1)
    assert not missing(one_output.classify("the owls"), "label logit probability")
    relevance = one_output.relevance("the owls", "a crow")
    assert 0 < relevance.score < 1
    assert not missing(relevance.words, "position text word fall")
    assert not missing(model("TokenClassification").entities("the owls hunt"), "text")
    assert not missing(model("QuestionAnswering").answer("the owls", "a crow", truncate=True), "text")


def test_similarity(tiny):
    alike = tiny.similarity(TEXT, "Mice hide.")
    assert (alike.pairs.shape, len(alike.vectors), alike.measure) == ((7, 5), 2, "cosine")
    assert [float(alike.pairs.sum()), alike.own_score] == pytest.approx([alike.score] * 2, abs=1e-5)
    assert len(alike.table())
    assert alike.notes


def test_evaluate(tmp_path):
    model = bv.load("example-classifier", "cpu")
    result = model.evaluate(EXAMPLE_FILE)
    assert result.baseline < result.accuracy
    assert not missing(result.rows, "text label predicted probability")
    tables = (result.by_label(), result.confusion(), result.calibration(), result.shortcuts())
    assert all(len(table) for table in (*tables, result.slices("word", "not"), result.slices("negation")))
    assert result.try_word("great") is not None
    assert result.against(bv.load("example-classifier-mended", "cpu").evaluate(EXAMPLE_FILE)) is not None

    path = write_csv(tmp_path / "rows.csv", [("a", "b", "c"), ("bad", "so", 1), ("good", "so", 2), ("eh", "so", 3)])
    columns = {"text": "a", "pair": "none", "label": 3, "header": True}
    rows = model.evaluate(path, **columns, labels={"3": None}, first_label=1).rows
    assert rows.label.fillna("").tolist() == ["negative", "positive", ""]
    for texts in (pd.DataFrame({"text": ["bad", "good"]}), ["bad", "good"]):
        assert model.evaluate(texts).rows.text.tolist() == ["bad", "good"]
    assert len(model.evaluate([path], **columns, labels={"3": None}, first_label=1).rows) == 3


def test_evaluate_a_regression(tmp_path):
    save_classifier(tmp_path, "score")
    assert bv.load(tmp_path, "cpu").evaluate(write_csv(tmp_path / "rows.csv", rows_for("score", 8))).mean_error > 0
