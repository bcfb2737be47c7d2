"""A token's journey in the newer families, against hooks on transformers' own modules."""

from functools import cache
from types import SimpleNamespace

import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis.layer import Switches, follow, run_layer
from tests.tiny_families import save_tiny

TEXT, HEAD, TOKEN = "The crow flew to the jug because it was thirsty.", 3, 7
LLAMA = {
    "layers": "model.layers",
    "attention": "self_attn",
    **{name: f"self_attn.{name.lower()}_proj" for name in "QKVO"},
    **{"1": "mlp.gate_proj", "3": "mlp.up_proj", "2": "mlp.down_proj", "bend": "mlp.act_fn"},
    **{"first norm": "input_layernorm", "second norm": "post_attention_layernorm"},
}
MODERN = {
    **{"layers": "model.layers", "QKV": "attn.Wqkv", "O": "attn.Wo", "13": "mlp.Wi", "2": "mlp.Wo", "bend": "mlp.act"},
    **{"first norm": "attn_norm", "second norm": "mlp_norm"},
}
ELECTRA = {
    **{
        "layers": "electra.encoder.layer",
        "O": "attention.output.dense",
        "1": "intermediate.dense",
        "2": "output.dense",
    },
    **{name[0].upper(): f"attention.self.{name}" for name in ("query", "key", "value")},
    "bend": "intermediate.intermediate_act_fn",
    **{"first norm": "attention.output.LayerNorm", "second norm": "output.LayerNorm"},
}
T5 = {
    **{"layers": "encoder.block", "first norm": "layer.0.layer_norm", "second norm": "layer.1.layer_norm"},
    **{name: f"layer.0.SelfAttention.{name.lower()}" for name in "QKVO"},
    **{"2": "layer.1.DenseReluDense.wo", "bend": "layer.1.DenseReluDense.act"},
}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}
FAMILIES = {  # the class, where its parts are, and its settings
    "llama": ("LlamaForCausalLM", LLAMA, {}),
    "qwen2": ("Qwen2ForCausalLM", LLAMA, {"rope_scaling": YARN}),
    "qwen3": ("Qwen3ForCausalLM", LLAMA | {"query norm": "self_attn.q_norm", "key norm": "self_attn.k_norm"}, {}),
    "mistral": ("MistralForCausalLM", LLAMA, {"sliding_window": 4}),
    "modernbert": ("ModernBertForMaskedLM", MODERN, {}),
    "electra": ("ElectraForMaskedLM", ELECTRA, {}),
    "t5": ("T5ForConditionalGeneration", T5 | {"1": "layer.1.DenseReluDense.wi"}, {"d_kv": 6}),
    "flan": (
        "T5ForConditionalGeneration",
        T5 | {"1": "layer.1.DenseReluDense.wi_0", "3": "layer.1.DenseReluDense.wi_1"},
        {"feed_forward_proj": "gated-gelu"},
    ),
}


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=1e-4, check_dtype=False)


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    @cache
    def saved(name):
        folder, (model_class, parts, settings) = tmp_path_factory.mktemp(name), FAMILIES[name]
        theirs = save_tiny(folder, model_class, **settings)
        return SimpleNamespace(folder=folder, theirs=theirs, ours=bv.load(folder, "cpu"), parts=parts)

    return saved


@torch.no_grad()
def watched(found, layer):
    """The parts of transformers' layer, what went into and came out of each, and the layer's attention."""
    block = found.theirs.get_submodule(found.parts["layers"])[layer - 1]
    parts = {name: block.get_submodule(path) for name, path in found.parts.items() if name != "layers"}
    parts["layer"], into, out = block, {}, {}

    def hook(name):
        def note(module, inputs, result):
            out[name] = (result[0] if isinstance(result, tuple) else result)[0]
            if inputs:
                into[name] = inputs[0][0]

        return note

    hooks = [part.register_forward_hook(hook(name)) for name, part in parts.items()]
    stack = found.theirs.encoder if found.theirs.config.is_encoder_decoder else found.theirs
    attention = stack(torch.tensor([found.ours.tokenizer.encode(TEXT).ids]), output_attentions=True).attentions
    for handle in hooks:
        handle.remove()
    for fused in {"QKV", "13"} & set(parts):
        out |= dict(zip(fused, out[fused].chunk(len(fused), dim=-1), strict=True))
    return SimpleNamespace(parts=parts, into=into, out=out, attention=attention[layer - 1][0])


def journey_of(model, layer, head=HEAD, token=TOKEN, **switches):
    return follow(model, run_layer(model, model.trace(TEXT).hidden, layer, Switches(**switches)), head, token)


@pytest.mark.parametrize("layer", [1, 2])
@pytest.mark.parametrize("name", FAMILIES)
def test_every_step_matches_transformers(family, name, layer):
    found = family(name)
    theirs, journey, config = watched(found, layer), journey_of(found.ours, layer), found.ours.config
    into, out, d = theirs.into, theirs.out, config.head_width
    close(journey.arrived, into["layer"])
    for role, made in journey.projected.items():
        heads = out[role[0].upper()].unflatten(1, (-1, d))
        own = (HEAD - 1) * heads.shape[1] // config.heads
        close(made, heads[:, own])
        close((journey.inputs - journey.inputs[0]) @ journey.matrices[role].T, made - made[0])  # whatever the bias
        if f"{role} norm" in out:
            numbers = journey.head_norms[role][TOKEN]
            close(numbers.standardised * numbers.gain, out[f"{role} norm"][TOKEN, own])
            close(numbers.result, out[f"{role} norm"][TOKEN, own])

    weights = theirs.attention[HEAD - 1, TOKEN]
    close(journey.attention, theirs.attention[HEAD - 1])
    close(journey.weights_if(journey.divided), weights)
    close(journey.exponentials / journey.exponentials.sum(), weights)
    assert journey.visible.tolist() == (weights > 0).tolist()
    close(journey.weighted_values.sum(dim=0), into["O"][TOKEN].view(-1, d)[HEAD - 1])
    close(journey.head_outputs.flatten(), into["O"][TOKEN])
    close(journey.contributions.sum(dim=0) + journey.output_bias, out["O"][TOKEN])

    stages = [journey.before_attention, journey.after_attention, journey.after_feed_forward]
    for numbers, norm in zip(stages[not config.pre_norm :], ("first norm", "second norm"), strict=False):
        close(numbers.total, into[norm][TOKEN])
        close(numbers.result, out[norm][TOKEN])
        close(numbers.standardised * numbers.gain + numbers.bias, out[norm][TOKEN])
    close(journey.widened, out["1"][TOKEN])
    close(journey.neurons, into["2"][TOKEN])
    if "3" in out:
        close(journey.gates, out["bend"][TOKEN])
        close(journey.widened_again, out["3"][TOKEN])
    close(journey.after_feed_forward.added, out["2"][TOKEN])
    close(journey.after_feed_forward.result, out["layer"][TOKEN])
