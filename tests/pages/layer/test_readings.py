"""The sentences of “Inside a layer”, on results that are tied, zero or saturated."""

from dataclasses import replace

import pytest
import torch

from bertviz_core.analysis.layer_activations import LayerSwitches, run_layer, token_activations
from bertviz_core.viewer.palette import LIGHT
from pages.layer import readings
from pages.layer.parameter_counts import PUBLISHED, Architecture, count_parameters
from pages.layer.scene import LayerScene
from tests.made import GPT, TEXT, made


def scene_of(model, token=2, target=1, **switches):
    trace = model.trace(TEXT)
    acts = token_activations(model, run_layer(model, trace.hidden, 1, LayerSwitches(**switches)), 1, token)
    return LayerScene(acts, trace.encoded.labels, [1, 2], target, LIGHT), model.config


def test_even_attention_has_no_favourite():
    scene, config = scene_of(made("query"))
    assert "“hunt” spreads its attention evenly: 0.17 to each of 6 tokens" in str(readings.softmax(scene, config))
    assert "6 tokens tie for the largest weight, 0.17; " in str(readings.weighted_sum(scene))
    assert "and 5 other tokens (0.17 each)" in readings.head_hover(scene, 2)
    assert "query matrix is all zeros" in str(readings.projection(scene, config, "query"))
    assert "q · k = 0.0. Divided by √4 that is 0.00" in str(readings.scores(scene, config))


def test_a_layer_of_zeros():
    scene, config = scene_of(made(""))
    assert "Every weighted value is zero" in str(readings.weighted_sum(scene))
    assert "length 0.00 to “hunt”, as does every other head" in str(readings.output_projection(scene, config))
    assert "no cosine" in str(readings.add_and_norm("hunt", scene.activations.after_attention, "attention"))
    assert "0 are above zero, and GELU all but silences them all" in str(readings.feed_forward(scene, config))


def test_saturated_attention_keeps_its_small_weights():
    scene, config = scene_of(made())
    weights = torch.tensor([0, 3e-5, 0.9996, 0.00037, 0, 0]).expand(6, 6)
    scene = replace(scene, activations=replace(scene.activations, attention=weights))
    assert str(readings.scores(scene, config)).endswith("a weight of 0.00003.")
    assert "get 99.96% of the weight" in readings.rows_shown(scene)


def test_a_causal_pre_norm_layer():
    scene, config = scene_of(made(**GPT), token=0)
    assert "can see only itself" in str(readings.softmax(scene, config))
    assert "the sum is its own value" in str(readings.weighted_sum(scene))
    assert "makes that −∞, so the weight is 0.00" in str(readings.scores(scene, config))
    assert "numbers of the normalised “[CLS]”" in str(readings.projection(scene, config, "key"))
    numbers = scene.activations.after_feed_forward
    assert "final norm follows" in str(readings.residual_add("it", numbers, "feed-forward", ends_model=True))
    assert f"of length {numbers.total.norm():.1f}, goes round" in str(readings.pre_norm("it", numbers, "attention"))


def test_one_head_and_other_activations():
    scene, config = scene_of(made(heads=1, activation="tanh"))
    assert "1 head × 8 each" in str(readings.inputs(scene, config))
    assert "outside" not in str(readings.projection(scene, config, "key"))
    assert "ignores" not in str(readings.projection(*scene_of(made(heads=1), slices=True), "key"))
    assert "nothing to join" in str(readings.concat(scene, config))
    assert str(readings.output_projection(scene, config)).endswith("to “hunt”.")
    assert "tanh squeezes each" in str(readings.feed_forward(scene, config))
    firing = replace(scene, activations=replace(scene.activations, pre_activation=torch.ones(6)))
    assert "ReLU silences none" in str(readings.feed_forward(firing, replace(config, activation="relu")))


def test_a_very_small_model_is_not_zero_times_bert():
    own, base = count_parameters(Architecture("Yours", made().config)), count_parameters(PUBLISHED[1])
    ratio = float(readings.model_size(own, base).values["ratio"])
    assert ratio == pytest.approx(own.total / base.total, rel=0.05)


def test_a_turn_that_changes_nothing():
    scene, _ = scene_of(made(positions="rotary"), target=2)
    assert "looks at itself, so RoPE rotates q and k alike. q · k stays at" in str(
        readings.rope(scene, scene.activations.rope)
    )
    scene, _ = scene_of(made("query", positions="rotary"))
    assert "rotates q and k 1 step apart. q · k stays at 0.0." in str(readings.rope(scene, scene.activations.rope))


def test_without_biases_zero_matrices_give_zeros():
    scene, config = scene_of(made("query|gate_proj|up_proj", gated=True, no_bias=("qkv", "mlp")))
    assert "so its query is zero, whatever the token" in str(readings.projection(scene, config, "query"))
    assert "none passes anything on" in str(readings.feed_forward(scene, config))


def test_a_window_and_a_mask_each_answer_for_their_own_tokens():
    local = made(sliding_layers=(0,), sliding_window=1)
    scene, config = scene_of(local, target=0, causal=True)
    assert "hides 3 tokens to its right, as a decoder would. This local layer hides 1 token more than 1 away." in str(
        readings.softmax(scene, config)
    )
    assert "sees no further than 1 token, so" in str(readings.scores(scene, config))
    assert "The causal mask makes that" in str(readings.scores(replace(scene, target=3), config))
    assert "causal" not in str(readings.softmax(*scene_of(local)))
    assert "window of 9 hides nothing here" in str(
        readings.softmax(*scene_of(made(sliding_layers=(0,), sliding_window=9)))
    )


def test_leaving_out_the_division_leaves_a_distance_bias_as_it_is():
    scene, config = scene_of(made(positions="relative"), scale=False)
    torch.testing.assert_close(scene.activations.scores, scene.activations.dots + scene.activations.position_bias)
    assert "The position bias for 1 to the left adds" in str(readings.scores(scene, config))
