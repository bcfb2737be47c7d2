"""BERT in one file is a second copy of the model, so it is held equal to the first, and to transformers."""

import ast
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import bertviz_core as bv
from bertviz_core.errors import MissingHeadError
from bertviz_core.exercises import bert
from bertviz_core.exercises.weights import bert_sizes, bert_weights
from bertviz_core.model.config import Config
from bertviz_core.model.encoder_decoder import EncoderDecoder
from bertviz_core.model.transformer import init_weights
from tests import oracle

TEXTS, PAIRS = ["the crow was [MASK] .", "owls hunt"], ["it was the jug", "it"]


def in_one_file(model):
    network = bert.Bert(**bert_sizes(model))
    network.load_state_dict(bert_weights(model))
    return network.requires_grad_(False)


@pytest.mark.parametrize("name", ["random", oracle.TINY, pytest.param(oracle.BASE, marks=pytest.mark.slow)])
def test_it_equals_our_model_and_transformers_on_a_padded_batch_of_pairs(name, folder):
    name = str(folder) if name == "random" else name
    model, (theirs, tokenizer) = bv.load(name, "cpu"), oracle.reference(name)
    inputs = tokenizer(TEXTS, PAIRS, return_tensors="pt", padding=True)
    batch = inputs["input_ids"], inputs["token_type_ids"], inputs["attention_mask"].sum(dim=1)
    labels, nsp_labels = torch.full_like(batch[0], -100), torch.tensor([0, 1])
    labels[0, 2], labels[0, 4], labels[1, 1] = 7, 8, 9

    mlm_logits, nsp_logits = in_one_file(model)(*batch)

    with torch.no_grad():
        expected, hidden = theirs(**inputs, labels=labels, next_sentence_label=nsp_labels), model.network(*batch)
    for logits in (expected.prediction_logits, model.network.lm_logits(hidden)):
        assert_close(mlm_logits, logits, atol=2e-4, rtol=1e-4)
    for logits in (expected.seq_relationship_logits, model.network.nsp_logits(hidden)):
        assert_close(nsp_logits, logits, atol=2e-4, rtol=1e-4)
    assert_close(bert.pretraining_loss(mlm_logits, labels, nsp_logits, nsp_labels), expected.loss, atol=1e-4, rtol=1e-4)


def test_its_encoder_decoder_equals_ours():
    sizes = {"vocab_size": 11, "width": 16, "heads": 2, "ffn_width": 24, "layers": 2}
    ours, plain = EncoderDecoder(Config(**sizes), embedding_scale=1.0, tied=False), bert.EncoderDecoder(**sizes)
    init_weights(ours, generator := torch.Generator().manual_seed(0), std=0.4)
    plain.load_state_dict(ours.state_dict())
    source, target = (torch.randint(11, (3, length), generator=generator) for length in (6, 4))

    assert_close(plain(source, target), ours(source, target), atol=1e-4, rtol=1e-4)
    assert bert.greedy_decode(plain, source, 0, 5).equal(ours.greedy_decode(source, 0, 5))


def test_it_imports_torch_and_math_alone():
    nodes = list(ast.walk(ast.parse(Path(bert.__file__).read_bytes())))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert {name.partition(".")[0] for name in modules} == {"math", "torch"}


def test_a_model_without_the_pretraining_heads_is_refused(headless):
    with pytest.raises(MissingHeadError, match="do not fit"):
        bert_sizes(headless)
