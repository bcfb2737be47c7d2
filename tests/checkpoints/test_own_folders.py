"""Folders and files as training and data tools leave them."""

import io
import json

import pandas as pd
import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.text.files import FileError, read_corpus, read_labelled
from tests import oracle
from tests.checkpoints.families.test_families import save_random

LONG = "owls hunt the crow " * 6
TABLE = pd.DataFrame({"text": ["Good film.", "Bad café.", "Fine.", "Dull."], "label": [1, 0, 1, 0]})


@torch.no_grad()
def their_top(model, ids, at=()):
    return float(model.eval()(torch.tensor([ids])).logits[0][at].softmax(-1).max())


def explained(model, *texts, **options):
    return model.switch_off(model.question(*texts, **options), []).intact[0]


def letter_gpt2(folder, kind, added=(), **settings):
    vocabulary = {token: index for index, token in enumerate([*"!abcĠ", "<|endoftext|>"])}
    tokenizer = transformers.GPT2Tokenizer(vocab=vocabulary, merges=[])
    tokenizer.add_tokens(list(added), special_tokens=True)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"n_embd": 16, "n_layer": 2, "n_head": 2, "initializer_range": 0.3, "vocab_size": len(tokenizer)}
    theirs = getattr(transformers, kind)(transformers.GPT2Config(**shape, **settings))
    theirs.save_pretrained(folder)
    return bv.load(folder, "cpu"), theirs, tokenizer


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("truncate", [False, True])
def test_an_explanation_is_cut_at_model_max_length_only_if_asked(tmp_path, side, truncate):
    theirs = oracle.save_random_bert(tmp_path, "BertForSequenceClassification")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 8, "truncation_side": side}))
    ids = transformers.AutoTokenizer.from_pretrained(tmp_path)(LONG, truncation=truncate).input_ids
    found = explained(bv.load(tmp_path, "cpu"), LONG, truncate=truncate)
    assert found == pytest.approx(their_top(theirs, ids), abs=1e-5)


def test_a_mask_past_model_max_length_is_explained(tmp_path):
    theirs = oracle.save_random_bert(tmp_path, "BertForMaskedLM")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 8}))
    ids = transformers.AutoTokenizer.from_pretrained(tmp_path)(LONG + "[MASK]").input_ids
    model = bv.load(tmp_path, "cpu")
    assert explained(model, LONG + "[MASK]") == pytest.approx(their_top(theirs, ids, -2), abs=1e-5)
    assert len(model.word_importance(LONG + "[MASK]")) > 8


@pytest.mark.parametrize("text", ["ab c!", " ab c"])
def test_the_next_word_follows_all_that_was_typed(tmp_path, text):
    model, theirs, tokenizer = letter_gpt2(tmp_path, "GPT2LMHeadModel", pad_token_id=0)
    expected = their_top(theirs, tokenizer(text).input_ids, -1)
    assert explained(model, f"{text} [MASK]") == pytest.approx(expected, abs=1e-5)
    with pytest.raises(bv.ExplorerError, match="before the mask"):
        model.question("[MASK] ab")


def test_separators_that_were_added_to_gpt2_are_read(tmp_path):
    model, theirs, tokenizer = letter_gpt2(tmp_path, "GPT2ForSequenceClassification", ["[CLS]", "[SEP]"])
    text = "[CLS]ab[SEP]c[SEP]"
    assert model.tokenizer.encode(text).ids == tokenizer(text).input_ids
    assert model.classify(text).probability[0] == pytest.approx(their_top(theirs, tokenizer(text).input_ids), abs=1e-5)


def unmarked_parquet():
    TABLE.assign(text=TABLE.text.str.encode("utf-8")).to_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "save",
    [
        lambda: TABLE.to_json().encode(),
        lambda: TABLE.to_json(orient="split").encode(),
        lambda: TABLE.to_json(orient="table").encode(),
        lambda: json.dumps(TABLE.to_dict("list")).encode(),
        unmarked_parquet,
    ],
)
def test_a_saved_table_comes_back(save):
    found = read_labelled([("rows", save())])
    assert (found.texts, found.labels) == (list(TABLE.text), ["1", "0", "1", "0"])
    assert read_corpus([("rows", save())]).documents == [[text] for text in TABLE.text]


def test_a_lone_column_of_text_does_not_lend_its_first_words_as_labels():
    rows = "text\n" + "The film was good\nThe film was bad\nI liked it\nI hated it\n" * 5
    with pytest.raises(FileError, match="only one column"):
        read_labelled([("rows.csv", rows.encode())])


def test_the_next_word_of_a_long_text_follows_its_end(tmp_path):
    save_random(tmp_path, "GPT2", "GPT2LMHeadModel", half=False, bare=True)
    model, text = bv.load(tmp_path), "The crow flew. " * 200 + "Why?\n"
    ids = transformers.AutoTokenizer.from_pretrained(tmp_path)(text)["input_ids"]
    assert model.question(text, truncate=True).encode(model).ids == ids[-model.config.max_tokens :]
