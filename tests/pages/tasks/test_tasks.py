"""The public fine-tuned checkpoints answer as they do in transformers."""

import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.analysis.examples import TASK_EXAMPLES
from bertviz_core.checkpoints.catalogue import GPT_MODEL, NER_MODEL, QA_MODEL, SENTIMENT_MODEL, repo_id
from tests import oracle, views


def pipeline(task, name, kind, **options):
    model, tokenizer = oracle.reference(repo_id(name), kind)
    return transformers.pipeline(task, model=model, tokenizer=tokenizer, device="cpu", **options)


def test_sentiment():
    text = "It is not what I had hoped for, but it works."
    ours = bv.load(SENTIMENT_MODEL, "cpu").classify(text)
    theirs = pipeline("text-classification", SENTIMENT_MODEL, "DistilBertForSequenceClassification")(text, top_k=None)
    assert ours.label.tolist() == [found["label"] for found in theirs]
    assert ours.probability.tolist() == pytest.approx([found["score"] for found in theirs], abs=1e-4)


def test_entities():
    text = TASK_EXAMPLES["tag"].text
    ours = bv.load(NER_MODEL, "cpu").entities(text)
    theirs = pipeline("ner", NER_MODEL, "BertForTokenClassification", aggregation_strategy="first")(text)
    assert list(zip(ours.text, ours.label, strict=True)) == [(found["word"], found["entity_group"]) for found in theirs]
    assert ours.probability.tolist() == pytest.approx([found["score"] for found in theirs], abs=1e-4)
    assert len(ours) == 4


def test_answers():
    example, model = TASK_EXAMPLES["answer"], bv.load(QA_MODEL, "cpu")
    theirs, tokenizer = oracle.reference(repo_id(QA_MODEL), "DistilBertForQuestionAnswering")
    ids = tokenizer(example.text, example.pair, return_tensors="pt")["input_ids"]
    with torch.no_grad():
        result = theirs(ids)
    best, start, end = model.answer(example.text, example.pair).iloc[0], result.start_logits[0], result.end_logits[0]
    assert best.text == tokenizer.decode(ids[0, start.argmax() : end.argmax() + 1]) == "1872"
    assert best.probability == pytest.approx(float(start.softmax(0).max() * end.softmax(0).max()), abs=1e-3)
    with pytest.raises(bv.ExplorerError, match="question and a passage"):
        model.answer("When?", "")
    with pytest.raises(bv.ExplorerError, match="no sentence classifier"):
        model.classify("When?")


def test_gpt2_fills_masks_from_the_left_alone():
    model, (theirs, tokenizer) = bv.load(GPT_MODEL, "cpu"), oracle.reference(repo_id(GPT_MODEL), "GPT2LMHeadModel")

    def after(text):
        with torch.no_grad():
            best = theirs(**tokenizer(text, return_tensors="pt")).logits[0, -1].softmax(-1).max(-1)
        return tokenizer.decode(best.indices), pytest.approx(best.values.item(), abs=1e-4)

    first, second = model.fill_mask("I am a [MASK]. I like ___ a lot.", top_k=1).itertuples()
    assert (f" {first.token}", first.probability) == after("I am a")
    assert (f" {second.token}", second.probability) == after(f"I am a {first.token}. I like")
    assert model.fill_mask("[MASK] cat").probability[0] == after("<|endoftext|>")[1]


def test_the_sidebars_classifier_comes_first_and_a_new_task_keeps_only_the_users_text(tmp_path, monkeypatch):
    oracle.save_random_bert(tmp_path, "BertForSequenceClassification")
    monkeypatch.setenv("BERT_EXPLORER_MODEL", str(tmp_path))
    view = views.run("tasks", text="Ada flew to Oslo.")
    assert view.about == {"model": str(tmp_path), "text": "Ada flew to Oslo."}
    view = views.click(view, "Named entities")
    assert (view.about["model"], "Oslo (LOC" in view.reading) == (NER_MODEL, True)
    view = views.enter(view, "Fine-tuned model", "bert-tiny")
    assert "bert-tiny has no head for named entities" in view.notices
    assert not view.tables
    assert "1872" in views.click(view, "Question answering").reading
