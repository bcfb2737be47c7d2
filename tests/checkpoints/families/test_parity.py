"""Our modules against transformers, on real and on random checkpoints."""

import random

import pytest
import torch

import bertviz_core as bv
from tests import oracle

TEXTS = ["The crow flew to the jug because it was thirsty.", "Owls hunt [MASK].", "Unflappable Zoë, 今天 🙂!"]
PAIRS = ["It was full.", "The kettle boiled over, and nobody in the house noticed it.", "No."]


def close(ours, theirs, tolerance=1e-4):
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


def check_against_transformers(name, kind="BertForPreTraining"):
    model = bv.load(name, "cpu")
    for text, pair in [*((text, None) for text in TEXTS), *zip(TEXTS, PAIRS, strict=True)]:
        trace = model.trace(text, pair)
        tokens, expected = oracle.outputs(name, text, pair, kind)
        assert trace.tokens == tokens
        close(trace.attention, torch.cat(expected.attentions))
        close(trace.hidden, torch.cat(expected.hidden_states))

    inputs = [model.tokenizer.encode(text, pair) for text, pair in zip(TEXTS, PAIRS, strict=True)]
    assert len({len(encoded) for encoded in inputs}) > 1, "the batch must need padding"
    hidden = model.run(inputs)
    _, expected = oracle.outputs(name, TEXTS, PAIRS, kind)
    for row, encoded in enumerate(inputs):
        real = slice(len(encoded))
        close(hidden[row, real], expected.hidden_states[-1][row, real])
        if kind == "BertForPreTraining":
            close(model.network.lm_logits(hidden[row, real]), expected.prediction_logits[row, real], 1e-3)
    if kind == "BertForPreTraining":
        close(model.network.nsp_logits(hidden), expected.seq_relationship_logits, 1e-3)


@pytest.mark.parametrize(
    "name",
    [
        oracle.BASE,
        oracle.TINY,
        pytest.param("google-bert/bert-base-cased", marks=pytest.mark.slow),
        pytest.param("google-bert/bert-base-multilingual-cased", marks=pytest.mark.slow),
        pytest.param("google-bert/bert-large-uncased", marks=pytest.mark.slow),
    ],
)
def test_real_checkpoints(name):
    check_against_transformers(name)


def test_minilm():
    check_against_transformers(oracle.MINILM, "BertModel")


@pytest.mark.parametrize("activation", ["gelu", "gelu_new", "gelu_pytorch_tanh", "gelu_fast", "relu", "silu", "swish"])
def test_random_configs(tmp_path, activation):
    draw = random.Random(activation)
    heads = draw.randint(1, 5)
    oracle.save_random_bert(
        tmp_path,
        hidden_act=activation,
        num_attention_heads=heads,
        hidden_size=heads * draw.randint(3, 11),
        num_hidden_layers=draw.randint(1, 4),
        intermediate_size=draw.randint(5, 70),
        max_position_embeddings=draw.randint(120, 200),
        type_vocab_size=draw.randint(2, 4),
        layer_norm_eps=draw.choice([1e-12, 1e-5, 1e-2]),
    )
    check_against_transformers(str(tmp_path))


def test_the_longest_input(tiny):
    text = "The river rose overnight. " * 102
    tokens, expected = oracle.attention(oracle.TINY, text)
    assert len(tokens) == 512
    close(tiny.trace(text).attention, expected)


@pytest.mark.gpu
def test_the_gpu_agrees_with_the_cpu(folder):
    on_gpu = bv.load(folder)
    assert on_gpu.device.type != "cpu"
    trace = on_gpu.trace("the crow", "it was")
    assert trace.attention.device.type == "cpu"
    close(trace.attention, bv.load(folder, "cpu").trace("the crow", "it was").attention)
