"""Every number of a token's acts against transformers' own modules, and what the pictures make of them."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

import bertviz_core as bv
from bertviz_core.analysis.layer_activations import LayerSwitches, rows_to_show, run_layer, token_activations
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.model.transformer import Transformer
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.server.permissions import open_model
from bertviz_core.viewer.palette import LIGHT
from pages.layer import figures
from pages.layer.scene import LayerScene
from pages.layer.steps import PRE_NORM
from tests import oracle
from tests.checkpoints.families.test_families import save_random
from tests.views import controls, errors, run

TEXT, PAIR = "the crow was the jug.", "owls hunt"
LAYER, HEAD, TOKEN = 2, 2, 4


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4, check_dtype=False)


def activations_of(model, text=TEXT, pair=PAIR, layer=LAYER, head=HEAD, token=TOKEN, **switches):
    return token_activations(
        model, run_layer(model, model.trace(text, pair).hidden, layer, LayerSwitches(**switches)), head, token
    )


def scene_of(model, text, token=1, **switches):
    acts, labels = activations_of(model, text, None, token=token, **switches), model.tokenizer.encode(text).labels
    return LayerScene(acts, labels, rows_to_show(acts.weights, list(range(len(labels))), [token, 0], 40), 0, LIGHT)


def pictures(scene):
    simple = (figures.inputs, figures.queries_keys_values, figures.scores, figures.one_dot_product, figures.softmax)
    drawn = [
        *(draw(scene) for draw in (*simple, figures.weighted_sum, figures.concat, figures.output_projection)),
        figures.projection(scene, "key"),
        figures.feed_forward(scene, "GELU"),
        figures.add_and_norm(scene.activations.after_attention, "attention", LIGHT),
    ]
    return list(map(oracle.checked, drawn))


@pytest.fixture(scope="module")
def theirs():
    """transformers' layer, its input, and the whole model's outputs."""
    result = oracle.outputs(oracle.TINY, TEXT, PAIR)[1]
    layer = oracle.reference(oracle.TINY, "BertForPreTraining")[0].bert.encoder.layer[LAYER - 1]
    return layer, result.hidden_states[LAYER - 1][0], result


@torch.no_grad()
def test_every_step_matches_transformers(tiny, theirs):
    (layer, x, result), acts = theirs, activations_of(tiny)
    whole = {role: getattr(layer.attention.self, role)(x) for role in ("query", "key", "value")}
    for role, vectors in whole.items():
        close(acts.vectors[role], vectors[:, 64:])
        close(x @ acts.matrices[role].T + getattr(layer.attention.self, role).bias[64:], vectors[:, 64:])
    query, keys, values = whole["query"][TOKEN, 64:], whole["key"][:, 64:], whole["value"][:, 64:]
    weights = result.attentions[LAYER - 1][0, :, TOKEN]
    close(acts.products, keys * query)
    close(acts.dots, keys @ query)
    close(acts.scores, keys @ query / 8)
    close(acts.weights, weights[1])
    close(acts.exponentials / acts.exponentials.sum(), weights[1])
    close(acts.weighted_values.sum(dim=0), weights[1] @ values)
    close(acts.head_output, weights[1] @ values)

    joined = torch.cat([weights[0] @ whole["value"][:, :64], weights[1] @ values])
    dense = layer.attention.output.dense
    close(acts.head_outputs.flatten(), joined)
    close(acts.contributions[1], dense(joined) - dense(joined * (torch.arange(128) < 64)))
    close(acts.contributions.sum(dim=0) + acts.output_bias, dense(joined))

    attended = layer.attention.output(joined, x[TOKEN])
    close(acts.pre_activation, layer.intermediate.dense(attended))
    close(acts.neurons, layer.intermediate(attended))
    output = result.hidden_states[LAYER][0, TOKEN]
    for numbers, expected in ((acts.after_attention, attended), (acts.after_feed_forward, output)):
        close(numbers.result, expected)
        close(numbers.standardised * numbers.gain + numbers.bias, expected)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("slices", [True, False])
@torch.no_grad()
def test_the_switches_reach_the_end_of_the_layer(tiny, theirs, scale, causal, slices):
    (layer, x, _), acts = theirs, activations_of(tiny, scale=scale, causal=causal, slices=slices)
    whole = [x if slices else getattr(layer.attention.self, role)(x) for role in ("query", "key", "value")]
    heads = [torch.stack(vectors.split(64, dim=1)) for vectors in whole]
    mixed = functional.scaled_dot_product_attention(*heads, is_causal=causal, scale=None if scale else 1.0)[:, TOKEN]
    attended = layer.attention.output(mixed.flatten(), x[TOKEN])
    close(acts.head_outputs, mixed)
    close(acts.after_feed_forward.result, layer.output(layer.intermediate(attended), attended))
    close(acts.weights_with_scaling(scale), acts.weights)
    close(acts.exponentials / acts.exponentials.sum(), acts.weights)
    assert int(acts.attn_mask.sum()) == (TOKEN + 1 if causal else len(x))
    assert acts.scores.isfinite().all()


def test_a_causal_model_keeps_its_mask(tiny):
    network = Transformer(replace(tiny.config, causal=True))
    network.load_state_dict(tiny.network.state_dict())
    found = run_layer(LoadedModel("causal", network, tiny.tokenizer), tiny.trace(TEXT).hidden, 1, LayerSwitches())
    acts = token_activations(LoadedModel("causal", network, tiny.tokenizer), found, 1, 2)
    assert (acts.weights > 0).tolist() == acts.attn_mask.tolist() == [True] * 3 + [False] * 5


def test_a_real_head_reads_outside_its_slice(tiny, theirs):
    matrix = theirs[0].attention.self.key.weight.detach()[64:]
    expected = float(matrix[:, :64].square().sum() / matrix.square().sum())
    assert activations_of(tiny).share_outside_slice("key") == pytest.approx(expected, abs=1e-5)
    assert activations_of(tiny, slices=True).share_outside_slice("key") == 0


@pytest.mark.parametrize("choice", [{"layer": 0}, {"layer": 3}, {"head": 3}, {"token": -1}, {"token": 11}], ids=str)
def test_a_choice_outside_the_model_is_refused(tiny, choice):
    with pytest.raises(bv.ExplorerError, match=f"The {next(iter(choice))} must be a whole number from"):
        activations_of(tiny, **choice)


def test_rows_are_the_chosen_and_the_heaviest_in_token_order():
    weights = torch.tensor([0.3, 0.0, 0.1, 0.4, 0.2])
    assert rows_to_show(weights, [0, 1, 2, 3, 4], [1, 1], 3) == [0, 1, 3]
    assert rows_to_show(weights, [2, 4], [1], 9) == [1, 2, 4]


def test_the_picture_has_a_row_for_each_repeated_word_with_its_own_weight(tiny):
    text = "the dog saw the other dog"
    weights = oracle.checked(figures.scores(scene_of(tiny, text))).data[-2]
    assert len(set(weights.y)) == 8
    close(torch.tensor(np.array(weights.x)), oracle.attention(oracle.TINY, text)[1][LAYER - 1, HEAD - 1, 1])


def test_a_mask_shows_as_minus_infinity(tiny):
    texts = oracle.checked(figures.scores(scene_of(tiny, "red apples fall", causal=True))).data[-3].text
    assert [text == "−∞" for text in texts] == [False, False, True, True, True]


def test_labels_are_never_markup(tiny):
    scene = scene_of(tiny, "owls")
    for picture in pictures(replace(scene, labels=["<s>$x$"] * 3)):
        shown = json.dumps(json.loads(picture.to_json()))
        assert "<s>" not in shown
        assert "$x$" not in shown


def test_the_longest_text_makes_small_pictures(tiny):
    scene = scene_of(tiny, "The river rose overnight. " * 102, token=511, scale=False)
    assert len(scene.shown) == 40
    assert all(len(picture.to_json()) < 200_000 for picture in pictures(scene))


def test_odd_sizes_are_drawn_whole(folder):
    """Width 24 and 40 neurons: the neurons do not fill their last line."""
    scene = scene_of(bv.load(folder, "cpu"), "owls", slices=True)
    neurons = np.array(pictures(scene)[-2].data[2].z).ravel()
    close(torch.tensor(neurons[:40]), scene.activations.neurons)
    assert np.isnan(neurons[40:]).all()


@pytest.mark.gpu
def test_a_gpu_gives_the_same_journey(tiny):
    ours, expected = (activations_of(model, causal=True, slices=True) for model in (bv.load("bert-tiny"), tiny))
    for name in ("weights", "contributions", "pre_activation"):
        torch.testing.assert_close(getattr(ours, name), getattr(expected, name), atol=1e-3, rtol=1e-3)


def test_a_pre_norm_layer_normalises_copies_and_never_the_sum(tmp_path):
    save_random(tmp_path, "GPT2", "GPT2Model", half=False, bare=False)
    model, (theirs, tokenizer) = bv.load(tmp_path, "cpu"), oracle.reference(str(tmp_path), "GPT2Model")
    acts = token_activations(model, run_layer(model, model.trace("The crow flew.").hidden, 1, LayerSwitches()), 2, 3)
    with torch.no_grad():
        before, after, _ = theirs(
            **tokenizer("The crow flew.", return_tensors="pt"), output_hidden_states=True
        ).hidden_states
        block = theirs.h[0]
        torch.testing.assert_close(acts.attention_input, block.ln_1(before[0]))
        torch.testing.assert_close(acts.pre_activation, block.mlp.c_fc(block.ln_2(acts.after_attention.total)))
    torch.testing.assert_close(acts.after_feed_forward.total, after[0, 3])
    for step in (acts.before_attention, acts.after_attention):
        torch.testing.assert_close(step.standardised * step.gain + step.bias, step.result)


def test_the_lesson_says_when_it_cannot_show_what_the_viewer_did(tiny):
    link = {"model": "bert-tiny", "text": "zookeeper sang", "layer": 1, "token": 1, "target": 2}
    view = run("layer", **link, head="mean", unit="words")
    assert "this is head 1, not the mean" in view.notices
    assert "It follows “zoo”, one of the 2 pieces of “zookeeper”" in view.notices
    weights = oracle.attention(oracle.TINY, link["text"])[1][0, 0, 1]
    assert f"a weight of {weights[2]:.2f}" in view.reading
    close(torch.tensor(view.tables["Scores and weights"]["weight"]), weights)
    assert not run("layer", **link | {"text": "birds sang"}, head=1, unit="words").notices


def test_every_step_of_a_causal_pre_norm_model_is_shown_with_its_mask_on(tmp_path):
    save_random(tmp_path, "GPT2", "GPT2Model", half=False, bare=False)
    open_model(Caller(OWNER), str(tmp_path))
    views = {
        step.name: run("layer", model=tmp_path, text="Owls hunt", step=step.name, causal=False) for step in PRE_NORM
    }
    for view in views.values():
        assert not errors(view)
        assert view.tables
        assert (controls(view)["Causal mask"].value, controls(view)["Sentence"].value) == (True, "Owls hunt")
    assert "pre-norm: feed-forward reads a copy" in views["feed-forward-norm"].reading
    assert "and attention adds one" in views["attention-add"].reading
