"""Config fields that come from several keys of config.json at once, by the rules that transformers has for them."""

import math
from collections.abc import Mapping
from typing import Any

from bertviz_core.checkpoints.files import CONFIG
from bertviz_core.checkpoints.keys import refusal
from bertviz_core.model.rope import RotaryEmbedding

Settings = Mapping[str, Any]  # with the family's usual values where config.json has none
Fields = dict[str, Any]

LOCAL, GLOBAL = "sliding_attention", "full_attention"


def _rotary(given: Settings | None, base: float, settings: Settings) -> RotaryEmbedding:
    given = {"rope_theta": base} | {key: value for key, value in (given or {}).items() if value is not None}
    kind, base = given.get("rope_type", given.get("type", "default")), float(given["rope_theta"])
    whole = (
        given.get("partial_rotary_factor", 1) == 1 and given.get("truncate", True) and not {LOCAL, GLOBAL} & {*given}
    )
    if kind not in ("default", "dynamic", "linear", "llama3", "yarn") or not whole:
        raise refusal(CONFIG, "rope_scaling" if settings.get("rope_scaling") else "rope_parameters", given)
    if kind in ("default", "dynamic"):  # the latter changes only texts past the last position, and those are refused
        return RotaryEmbedding(base)
    key, positions = "original_max_position_embeddings", settings["max_position_embeddings"]
    trained = int(settings.get(key) or given.get(key) or positions)
    factor = float(given.get("factor", positions / trained))
    if kind == "linear":
        return RotaryEmbedding(base, kind, factor)
    if kind == "llama3":
        return RotaryEmbedding(
            base, kind, factor, trained, float(given["low_freq_factor"]), float(given["high_freq_factor"])
        )

    def gain(strength: float) -> float:
        return 1 + 0.1 * strength * math.log(max(factor, 1))

    own, shared = given.get("mscale"), given.get("mscale_all_dim")
    longer = float(given.get("attention_factor", gain(own) / gain(shared) if own and shared else gain(1)))
    return RotaryEmbedding(
        base, kind, factor, trained, given.get("beta_slow") or 1, given.get("beta_fast") or 32, longer
    )


def _local_layers(settings: Settings, usual: list[bool]) -> tuple[int, ...]:
    kinds = settings.get("layer_types") or [LOCAL if local else GLOBAL for local in usual]
    if len(kinds) != len(usual) or not {LOCAL, GLOBAL}.issuperset(kinds):
        raise refusal(CONFIG, "layer_types", kinds)
    return tuple(index for index, kind in enumerate(kinds) if kind == LOCAL)


def _unbiased(settings: Settings, **keys: str) -> tuple[str, ...]:
    """Each part with the key that gives it a bias."""
    return tuple(part for part, key in keys.items() if not settings.get(key))


def _turns(settings: Settings) -> Fields:
    given = settings.get("rope_scaling") or settings.get("rope_parameters")
    return {"rope": _rotary(given, settings.get("rope_theta") or 10_000, settings)}


def llama(settings: Settings) -> Fields:
    unbiased = _unbiased(settings, qkv="attention_bias", output="attention_bias", mlp="mlp_bias")
    return _turns(settings) | {"no_bias": unbiased}


def mistral(settings: Settings) -> Fields:
    if (window := settings["sliding_window"]) is None:
        return _turns(settings)
    return _turns(settings) | {
        "sliding_window": window - 1,
        "sliding_layers": tuple(range(settings["num_hidden_layers"])),
    }


def qwen2(settings: Settings) -> Fields:
    window = settings["sliding_window"] if settings.get("use_sliding_window") else None
    usual = [bool(window) and index >= settings["max_window_layers"] for index in range(settings["num_hidden_layers"])]
    local = _local_layers(settings, usual)
    return _turns(settings) | ({"sliding_window": window - 1, "sliding_layers": local} if local else {})  # type: ignore[operator]


def qwen3(settings: Settings) -> Fields:
    unbiased = _unbiased(settings, qkv="attention_bias", output="attention_bias")
    return qwen2(settings) | {"no_bias": (*unbiased, "mlp")}


def modernbert(settings: Settings) -> Fields:
    def turns(kind: str, base: float) -> RotaryEmbedding:
        given = ((settings.get("rope_parameters") or {}).get(kind) or {}) | (settings.get("rope_scaling") or {})
        return _rotary(given, base, settings)

    usual = [index % settings["global_attn_every_n_layers"] > 0 for index in range(settings["num_hidden_layers"])]
    biases = {"qkv": "attention_bias", "output": "attention_bias", "mlp": "mlp_bias"}
    return {
        "rope": turns(GLOBAL, settings["global_rope_theta"]),
        "sliding_rope": turns(LOCAL, settings["local_rope_theta"]),
        "sliding_layers": _local_layers(settings, usual),
        "sliding_window": settings.get("sliding_window", settings["local_attention"] // 2),
        "no_bias": _unbiased(settings, **biases, norm="norm_bias", head="classifier_bias"),
        "summary_mean": settings.get("classifier_pooling") == "mean",
    }


def t5(settings: Settings) -> Fields:
    kind = str(settings["feed_forward_proj"])
    bend = "gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")
    scales = settings.get("scale_decoder_outputs", settings.get("tie_word_embeddings") is not False)
    return {
        "activation": settings.get("dense_act_fn", bend),
        "gated": bool(settings.get("is_gated_act", kind.startswith("gated-"))),
        "decoder_layers": settings.get("num_decoder_layers") or settings["num_layers"],
        "output_scale": settings.get("hidden_size", settings["d_model"]) ** -0.5 if scales else 1.0,
        "tie_embeddings": True,  # unless the weights hold an output matrix that differs
    }
