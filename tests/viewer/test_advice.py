"""What the viewer's refusals advise is followed to the letter, with a real transformers model, and works."""

import re

import numpy as np
import pytest
import torch
import transformers

import bertviz_core as bv
from tests.tiny_families import save_tiny

TEXTS = ["the crow", "owls hunt it"]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    """Its folder, the model, its tokenizer, and a batch of two texts."""
    model = save_tiny(folder := tmp_path_factory.mktemp("bert"), "BertModel")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return folder, model, tokenizer, tokenizer(TEXTS, padding=True, return_tensors="pt").input_ids


def refusal(*arguments, **options):
    with pytest.raises(bv.ExplorerError) as raised:
        bv.view(*arguments, **options)
    return str(raised.value)


def tokens_as_advised(message, tokenizer, **ids):
    name, row = re.search(r"tokenizer\.convert_ids_to_tokens\((\w+)\[(\d+)\]\)", message).groups()
    return tokenizer.convert_ids_to_tokens(ids[name][int(row)])


def test_no_attention_and_then_the_wrong_part_of_the_outputs(bert):
    folder, _, tokenizer, ids = bert
    tokens, fused = tokenizer.convert_ids_to_tokens(ids[1]), transformers.BertModel.from_pretrained(folder)
    message = refusal(fused(ids[1:]).attentions, tokens)
    options = dict(re.findall(r'(attn_implementation)="(\w+)"', message))
    assert "output_attentions=True" in message
    outputs = transformers.BertModel.from_pretrained(folder, **options)(ids[1:], output_attentions=True)
    assert "outputs.attentions" in refusal(outputs, tokens)
    assert torch.equal(bv.view(outputs.attentions, tokens).maps.attention, torch.cat(outputs.attentions))


@pytest.mark.parametrize("tokens", [TEXTS[1], TEXTS[1].split()])
def test_one_text_of_a_batch_gets_its_own_tokens(bert, tokens):
    _, model, tokenizer, ids = bert
    attentions = model(ids, output_attentions=True).attentions
    item = int(re.search(r"item=(\d)", refusal(attentions, tokens))[1])
    assert bv.view(attentions, tokenizer.convert_ids_to_tokens(ids[item]), item=item).maps.labels[1] == "the"
    last = int(re.search(r"from 0 to (\d)", refusal(attentions, tokens, item=2))[1])
    advised = tokens_as_advised(refusal(attentions, tokens, item=last), tokenizer, input_ids=ids)
    assert bv.view(attentions, advised, item=last).maps.labels == ["[CLS]", "owls", "hunt", "it", "[SEP]"]


def test_cross_attention(tmp_path):
    model = save_tiny(tmp_path, "T5ForConditionalGeneration")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    texts = {"input_ids": "The crow flew to the jug.", "decoder_input_ids": "Owls"}
    ids = {name: tokenizer(text, return_tensors="pt").input_ids for name, text in texts.items()}
    crossing = model(**ids, output_attentions=True).cross_attentions
    assert f"pass the {ids['input_ids'].shape[1]} tokens that are looked at as key_tokens" in refusal(crossing, ["a"])
    assert "Leave out sentence_b_start" in refusal(crossing, ["a"], 1, key_tokens=["b"])
    tokens = tokens_as_advised(refusal(crossing, ["a"], key_tokens=["b"]), tokenizer, **ids)
    keys = tokens_as_advised(refusal(crossing, tokens, key_tokens=["b"]), tokenizer, **ids)
    assert bv.view(crossing, tokens, key_tokens=keys).maps.segments == [0] * len(tokens) + [1] * len(keys)


def test_what_generate_returns(tmp_path):
    model = save_tiny(tmp_path, "GPT2LMHeadModel")
    steps = model.generate(
        torch.tensor([[5, 6]]), max_new_tokens=2, output_attentions=True, return_dict_in_generate=True
    )
    assert "outputs = model(input_ids, output_attentions=True)" in refusal(steps.attentions, list("abcd"))
    outputs = model(steps.sequences, output_attentions=True)
    assert bv.view(outputs.attentions, list("abcd")).maps.attention.shape == (2, 4, 4, 4)


def test_weights_that_are_scores_enlarged_by_dropout_or_nan(bert):
    scores = torch.tensor([[2.0, -1], [0, 3]])
    assert "after the softmax" in refusal(scores, ["a", "b"])
    assert bv.view(scores.softmax(dim=-1), ["a", "b"])
    padded = (scores + torch.tensor([[0], [-torch.inf]])).softmax(dim=-1)  # a row that may look nowhere
    assert "torch.nan_to_num" in refusal(padded, ["a", "b"])
    assert bv.view(torch.nan_to_num(padded), ["a", "b"]).maps.attention[0, 0, 1].tolist() == [0, 0]
    _, model, _, ids = bert
    with torch.random.fork_rng():
        torch.manual_seed(0)
        assert "model.eval()" in refusal(model.train()(ids[:1, :1], output_attentions=True).attentions, ["a"])
    assert bv.view(model.eval()(ids[:1, :1], output_attentions=True).attentions, ["a"])


@pytest.mark.parametrize("name", ["layer", "head", "token", "sentence_b_start"])
def test_both_ends_of_an_advised_range_are_taken(name):
    even = torch.full((2, 3, 4, 4), 0.25)
    for end in re.search(r"from (\d) to (\d)", refusal(even, list("abcd"), **{name: 9})).groups():
        for value in (int(end), np.int64(end)):
            assert "data-overview" in bv.view(even, list("abcd"), **{name: value})._repr_html_()


def test_each_advised_ending_is_written(tmp_path):
    shown = bv.view(torch.eye(2), ["a", "b"])
    with pytest.raises(bv.ExplorerError, match="For a PNG, use the viewer") as raised:
        shown.save(tmp_path / "map.png")
    endings = re.findall(r" (\.\w+)", str(raised.value))
    for ending in endings:
        shown.save(tmp_path / f"map{ending}")
    assert sorted(path.suffix for path in tmp_path.iterdir() if path.stat().st_size) == [
        ".csv",
        ".html",
        ".npz",
        ".svg",
    ]
