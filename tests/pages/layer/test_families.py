"""A token's acts in the newer families, against hooks on transformers' own modules."""

import re
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis.layer_activations import LayerSwitches, run_layer, token_activations
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.parts import Chart, Code
from pages.layer.formulas import formulas
from pages.layer.steps import steps_of
from tests import oracle, views
from tests.pages.layer.test_formulas import FUNCTIONS, attention_by, lines_of, python_of, turned
from tests.tiny_families import save_tiny

TEXT, HEAD, TOKEN = "The crow flew to the jug because it was thirsty.", 3, 7
LLAMA = {
    "layers": "model.layers",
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
        MODEL_STORE.open(str(folder)).done.wait()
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


def activations_of(model, layer, head=HEAD, token=TOKEN, **switches):
    return token_activations(
        model, run_layer(model, model.trace(TEXT).hidden, layer, LayerSwitches(**switches)), head, token
    )


@pytest.mark.parametrize("layer", [1, 2])
@pytest.mark.parametrize("name", FAMILIES)
def test_every_step_matches_transformers(family, name, layer):
    found = family(name)
    theirs, acts, config = watched(found, layer), activations_of(found.ours, layer), found.ours.config
    into, out, d = theirs.into, theirs.out, config.head_width
    close(acts.layer_input, into["layer"])
    for role, made in acts.projected.items():
        heads = out[role[0].upper()].unflatten(1, (-1, d))
        own = (HEAD - 1) * heads.shape[1] // config.heads
        close(made, heads[:, own])
        close(
            (acts.attention_input - acts.attention_input[0]) @ acts.matrices[role].T, made - made[0]
        )  # whatever the bias
        if f"{role} norm" in out:
            numbers = acts.qk_norms[role][TOKEN]
            close(numbers.standardised * numbers.gain, out[f"{role} norm"][TOKEN, own])
            close(numbers.result, out[f"{role} norm"][TOKEN, own])

    weights = theirs.attention[HEAD - 1, TOKEN]
    close(acts.attention, theirs.attention[HEAD - 1])
    close(acts.weights_with_scaling(acts.is_scaled), weights)
    close(acts.exponentials / acts.exponentials.sum(), weights)
    assert acts.attn_mask.tolist() == (weights > 0).tolist()
    close(acts.weighted_values.sum(dim=0), into["O"][TOKEN].view(-1, d)[HEAD - 1])
    close(acts.head_outputs.flatten(), into["O"][TOKEN])
    close(acts.contributions.sum(dim=0) + acts.output_bias, out["O"][TOKEN])

    stages = [acts.before_attention, acts.after_attention, acts.after_feed_forward]
    for numbers, norm in zip(stages[not config.pre_norm :], ("first norm", "second norm"), strict=False):
        close(numbers.total, into[norm][TOKEN])
        close(numbers.result, out[norm][TOKEN])
        close(numbers.standardised * numbers.gain + numbers.bias, out[norm][TOKEN])
    close(acts.pre_activation, out["1"][TOKEN])
    close(acts.neurons, into["2"][TOKEN])
    if "3" in out:
        close(acts.gates, out["bend"][TOKEN])
        close(acts.up_projection, out["3"][TOKEN])
    close(acts.after_feed_forward.added, out["2"][TOKEN])
    close(acts.after_feed_forward.result, out["layer"][TOKEN])


@pytest.mark.parametrize("layer", [1, 2])
@pytest.mark.parametrize("name", FAMILIES)
@torch.no_grad()
def test_the_formulas_in_order_compute_the_layer(family, name, layer):
    """With transformers' weights. A formula that names a bias, or a gain, which they lack fails on that name."""
    found = family(name)
    theirs, config = watched(found, layer), found.ours.config
    shown, parts, d = formulas(config, LayerSwitches(), layer), theirs.parts, config.head_width
    known = {"x": theirs.into["layer"].T, **FUNCTIONS}  # a column for each token
    known[re.search("GELU|ReLU|SiLU", type(parts["bend"]).__name__)[0]] = parts["bend"]
    for names, part in parts.items():
        if isinstance(part, torch.nn.Linear):
            known |= {f"W_{n}": weight for n, weight in zip(names, part.weight.chunk(len(names)), strict=True)}
            known |= {} if part.bias is None else {f"b_{names}": part.bias[:, None]}

    def use(norm, suffix=""):
        known["epsilon"] = getattr(norm, "eps", None) or getattr(norm, "variance_epsilon", None)
        for symbol, own in (("gamma", getattr(norm, "weight", None)), ("beta", getattr(norm, "bias", None))):
            known[symbol + suffix] = None if own is None else own.view(-1, *[1] * (1 + bool(suffix)))

    for step in list(steps_of(config, layer))[1:]:
        formula = shown[step]
        if step == "qkv":
            exec(python_of(lines_of(formula)[0]), known)
            known |= {n: known[n].unflatten(0, (-1, d)).transpose(0, 1) for n in "qkv"}  # (d, heads, tokens)
            sharing = int(re.search(r"(\d+) heads share|$", formula)[1] or 1)
        elif step == "head-norm":
            use(parts["query norm"], "_q")
            use(parts["key norm"], "_k")
            exec(python_of(formula), known)
        elif step == "turn":
            speeds = getattr(getattr(found.theirs.model, "rotary_emb", None), "inv_freq", None)
            known |= {n: turned(formula, known[n].transpose(0, 1), speeds).transpose(0, 1) for n in "qk"}
        elif step == "scores":
            q, k, v = (known[n].transpose(0, 1).repeat_interleave(1 if n == "q" else sharing, dim=0) for n in "qkv")
            first = found.theirs.encoder.block[0].layer[0].SelfAttention if config.decoder_layers else None
            weights = attention_by(formula, q, k, first and first.compute_bias)
            close(weights, theirs.attention)
            known["joined"] = (v @ weights.mT).flatten(0, 1)
        elif step not in ("softmax", "mix", "join"):
            use(parts["second norm" if step.startswith("feed-forward") else "first norm"])
            exec(python_of(formula), known)
    close(known["output"].T, theirs.out["layer"])


def page(found, **settings):
    return views.run(
        "layer", **{"model": found.folder, "text": TEXT, "layer": 2, "head": HEAD, "token": TOKEN} | settings
    )


SAID = {  # what the steps of a family must say between them, and what they must not
    "llama": (
        "RMSNorm|share their keys|width of their own|24 × 32 matrix|a gate of",
        "positions added|learned bias|slice",
    ),
    "qwen3": ("QK-norm|takes the query of", "LayerNorm brings|+ bias"),
    "mistral": ("This local layer hides 4 tokens more than 3 away", "adds a bias"),
    "modernbert": ("no norm before attention|and adds no bias|− mean, ÷ std", "of the normalised|RMS|+ bias"),
    "electra": ("from a width of 16|positions added|+ learned bias", "RoPE|gate|local"),
    "t5": ("layers of its encoder|never divides by|position bias for|ReLU silences", "Divided by|Switch the division"),
}


@pytest.mark.parametrize("name", SAID)
def test_every_step_is_shown_in_the_models_own_terms(family, name):
    found = family(name)
    shown = [page(found, layer=1, step=step) for step in steps_of(found.ours.config, 1)]
    for view in shown:
        assert not view.notices
        assert view.tables
        assert all(code.formula for code in view.all(Code))
    titles = [str(chart.figure.layout) for view in shown for chart in view.all(Chart)]
    said = " ".join(" ".join([*map(views.words, shown), *titles, *(" ".join(views.buttons(v)) for v in shown)]).split())
    assert not re.search(r"\[(if|unless) |\]\s|[Ġ▁]", " ".join(views.words(view) for view in shown).replace("P] ", ""))
    wanted, unwanted = (phrases.split("|") for phrases in SAID[name])
    assert [phrase for phrase in wanted if phrase not in said] == []
    assert [phrase for phrase in unwanted if phrase in said] == []


def test_the_dials_show_transformers_query_turned_by_its_position(family):
    found = family("llama")
    view, query = page(found, step="turn", target=2), watched(found, 2).out["Q"][TOKEN].view(4, 2, 4)[HEAD - 1]
    traces = oracle.checked(view.all(Chart)[0].figure).data
    before, after = (
        np.array([complex(trace.x[1], trace.y[1]) for trace in traces if trace.name == f"q {when} RoPE"])
        for when in ("before", "after")
    )
    np.testing.assert_allclose(before, torch.complex(*query).numpy(), atol=1e-4)
    turns = np.exp(1j * TOKEN * found.theirs.model.rotary_emb.inv_freq.numpy())
    np.testing.assert_allclose(after, before * turns, atol=1e-4)
    assert "rotates q and k 5 steps apart" in view.reading


@pytest.mark.parametrize(
    ("name", "missing"), [("llama", "Heads as slices"), ("qwen3", "Heads as slices"), ("t5", "Divide by √d")]
)
def test_a_switch_that_cannot_be_right_is_not_offered(family, name, missing):
    found, setting = family(name), {"scale": False} if "√d" in missing else {"slices": True}
    view = page(found, **setting)
    assert {"Heads as slices", "Divide by √d"} - set(views.controls(view)) == {missing}
    assert "This model" in view.notices
    assert not [label for label in views.buttons(view) if ("√d" if "√d" in missing else "slice") in label]
    close(torch.tensor(view.tables["Scores and weights"]["weight"]), watched(found, 2).attention[HEAD - 1, TOKEN])


def test_slices_are_refused_where_heads_have_a_width_of_their_own(family):
    with pytest.raises(bv.ExplorerError, match="4 × 8 is not its width of 24"):
        activations_of(family("llama").ours, 1, slices=True)


@pytest.mark.parametrize(("name", "scale"), [("modernbert", True), ("modernbert", False), ("t5", True)])
@torch.no_grad()
def test_slices_and_the_mask_keep_a_models_turn_window_and_bias(tmp_path, name, scale):
    """The oracle is transformers' layer with identity matrices for q, k and v."""
    model_class, parts, settings = FAMILIES[name]
    theirs = save_tiny(tmp_path, model_class, **settings)
    found = SimpleNamespace(theirs=theirs, ours=bv.load(tmp_path, "cpu"), parts=parts)
    for names, part in watched(found, 2).parts.items():
        if names in "QKV":
            part.weight.copy_(torch.eye(24).repeat(len(names), 1))
    weights = watched(found, 2).attention[HEAD - 1].double().tril() ** (1 if scale else 6**0.5)
    acts = activations_of(found.ours, 2, slices=True, causal=True, scale=scale)
    close(acts.weights, weights[TOKEN] / weights[TOKEN].sum())
    close(acts.weights_with_scaling(acts.is_scaled), acts.weights)


def test_a_bridged_model_has_the_two_views_that_need_no_inside(tmp_path):
    save_tiny(tmp_path, "AlbertForMaskedLM")
    MODEL_STORE.open(str(tmp_path)).done.wait()
    real = views.run("layer", model=tmp_path)
    assert "not the steps inside a layer" in real.notices
    assert [label for label in views.buttons(real) if "bert-base-uncased" in label]
    for which in ("hand", "models"):
        view, reason = views.answer(views.run("layer", model=tmp_path, view=which), 1, "jug")
        assert view.reading
        assert reason
        assert not view.notices
