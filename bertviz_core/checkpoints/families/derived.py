"""Config fields that come from several keys of config.json at once, by the rules that transformers has for them."""

import math
from collections.abc import Mapping
from typing import Any

from bertviz_core.checkpoints.files import CONFIG
from bertviz_core.checkpoints.keys import unsupported_value
from bertviz_core.model.rope import RotaryEmbedding

HfConfig = Mapping[str, Any]  # with the family's `hf_defaults` where config.json has none
Fields = dict[str, Any]

LOCAL, GLOBAL = "sliding_attention", "full_attention"


def _parse_rope(rope: HfConfig | None, base: float, hf_config: HfConfig) -> RotaryEmbedding:
    rope = {"rope_theta": base} | {key: value for key, value in (rope or {}).items() if value is not None}
    rope_type, base = rope.get("rope_type", rope.get("type", "default")), float(rope["rope_theta"])
    is_full_rotation = (
        rope.get("partial_rotary_factor", 1) == 1 and rope.get("truncate", True) and not {LOCAL, GLOBAL} & {*rope}
    )
    if rope_type not in ("default", "dynamic", "linear", "llama3", "yarn") or not is_full_rotation:
        raise unsupported_value(CONFIG, "rope_scaling" if hf_config.get("rope_scaling") else "rope_parameters", rope)
    if rope_type in (
        "default",
        "dynamic",
    ):  # the latter changes only texts past the last position, and those are refused
        return RotaryEmbedding(base)
    key, positions = "original_max_position_embeddings", hf_config["max_position_embeddings"]
    original_length = int(hf_config.get(key) or rope.get(key) or positions)
    factor = float(rope.get("factor", positions / original_length))
    if rope_type == "linear":
        return RotaryEmbedding(base, rope_type, factor)
    if rope_type == "llama3":
        return RotaryEmbedding(
            base, rope_type, factor, original_length, float(rope["low_freq_factor"]), float(rope["high_freq_factor"])
        )

    def yarn_mscale(scale: float) -> float:
        return 1 + 0.1 * scale * math.log(max(factor, 1))

    mscale, mscale_all_dim = rope.get("mscale"), rope.get("mscale_all_dim")
    attention_factor = float(
        rope.get(
            "attention_factor",
            yarn_mscale(mscale) / yarn_mscale(mscale_all_dim) if mscale and mscale_all_dim else yarn_mscale(1),
        )
    )
    return RotaryEmbedding(
        base,
        rope_type,
        factor,
        original_length,
        rope.get("beta_slow") or 1,
        rope.get("beta_fast") or 32,
        attention_factor,
    )


def _local_layers(hf_config: HfConfig, default_is_local: list[bool]) -> tuple[int, ...]:
    layer_types = hf_config.get("layer_types") or [LOCAL if local else GLOBAL for local in default_is_local]
    if len(layer_types) != len(default_is_local) or not {LOCAL, GLOBAL}.issuperset(layer_types):
        raise unsupported_value(CONFIG, "layer_types", layer_types)
    return tuple(index for index, kind in enumerate(layer_types) if kind == LOCAL)


def _parts_without_bias(hf_config: HfConfig, **keys: str) -> tuple[str, ...]:
    """`keys` gives, for each part, the key of config.json that turns its bias on."""
    return tuple(part for part, key in keys.items() if not hf_config.get(key))


def _rope_fields(hf_config: HfConfig) -> Fields:
    given = hf_config.get("rope_scaling") or hf_config.get("rope_parameters")
    return {"rope": _parse_rope(given, hf_config.get("rope_theta") or 10_000, hf_config)}


def llama(hf_config: HfConfig) -> Fields:
    unbiased = _parts_without_bias(hf_config, qkv="attention_bias", output="attention_bias", mlp="mlp_bias")
    return _rope_fields(hf_config) | {"no_bias": unbiased}


def mistral(hf_config: HfConfig) -> Fields:
    if (window := hf_config["sliding_window"]) is None:
        return _rope_fields(hf_config)
    return _rope_fields(hf_config) | {
        "sliding_window": window - 1,
        "sliding_layers": tuple(range(hf_config["num_hidden_layers"])),
    }


def qwen2(hf_config: HfConfig) -> Fields:
    window = hf_config["sliding_window"] if hf_config.get("use_sliding_window") else None
    default_is_local = [
        bool(window) and index >= hf_config["max_window_layers"] for index in range(hf_config["num_hidden_layers"])
    ]
    local = _local_layers(hf_config, default_is_local)
    return _rope_fields(hf_config) | ({"sliding_window": window - 1, "sliding_layers": local} if local else {})  # type: ignore[operator]


def qwen3(hf_config: HfConfig) -> Fields:
    unbiased = _parts_without_bias(hf_config, qkv="attention_bias", output="attention_bias")
    return qwen2(hf_config) | {"no_bias": (*unbiased, "mlp")}


def modernbert(hf_config: HfConfig) -> Fields:
    def rope_for(layer_type: str, base: float) -> RotaryEmbedding:
        given = ((hf_config.get("rope_parameters") or {}).get(layer_type) or {}) | (hf_config.get("rope_scaling") or {})
        return _parse_rope(given, base, hf_config)

    default_is_local = [
        index % hf_config["global_attn_every_n_layers"] > 0 for index in range(hf_config["num_hidden_layers"])
    ]
    biases = {"qkv": "attention_bias", "output": "attention_bias", "mlp": "mlp_bias"}
    return {
        "rope": rope_for(GLOBAL, hf_config["global_rope_theta"]),
        "sliding_rope": rope_for(LOCAL, hf_config["local_rope_theta"]),
        "sliding_layers": _local_layers(hf_config, default_is_local),
        "sliding_window": hf_config.get("sliding_window", hf_config["local_attention"] // 2),
        "no_bias": _parts_without_bias(hf_config, **biases, norm="norm_bias", head="classifier_bias"),
        "summary_mean": hf_config.get("classifier_pooling") == "mean",
    }


def t5(hf_config: HfConfig) -> Fields:
    kind = str(hf_config["feed_forward_proj"])
    activation = "gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")
    scales_output = hf_config.get("scale_decoder_outputs", hf_config.get("tie_word_embeddings") is not False)
    return {
        "activation": hf_config.get("dense_act_fn", activation),
        "gated": bool(hf_config.get("is_gated_act", kind.startswith("gated-"))),
        "decoder_layers": hf_config.get("num_decoder_layers") or hf_config["num_layers"],
        "output_scale": hf_config.get("hidden_size", hf_config["d_model"]) ** -0.5 if scales_output else 1.0,
        "tie_embeddings": True,  # unless the weights hold an output matrix that differs
    }
