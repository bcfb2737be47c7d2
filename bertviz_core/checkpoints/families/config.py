"""From a checkpoint's config.json to its family and our Config. keys.py lists what becomes of each key."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from bertviz_core.checkpoints.families.family import Family
from bertviz_core.checkpoints.families.tables import FAMILIES
from bertviz_core.checkpoints.files import CONFIG
from bertviz_core.checkpoints.keys import CONFIG_KEYS, unsupported_value
from bertviz_core.errors import CheckpointError, ExplorerError, NotNativeError, quoted
from bertviz_core.model.config import ACTIVATIONS, Config

ENCODER_CAUSAL_LMS = ("BertLMHeadModel", "RobertaForCausalLM", "CamembertForCausalLM", "ElectraForCausalLM")
ACTIVATION_NAMES = {"swish": "silu", "gelu_python": "gelu"} | dict.fromkeys(
    ["gelu_new", "gelu_pytorch_tanh", "gelu_fast", "gelu_python_tanh", "gelu_accurate"], "gelu_tanh"
)

REMOTE_CODE_NOTE = "Its auto_map names code of its own, which is never run."
MAX_ATTENTION_WEIGHTS = 144 * 1024**2  # in one trace: as many as GPT-2 has at its full length, 600 MB


def saved_here(hf_config: Mapping[str, Any]) -> bool:
    """Whether saving.py wrote this config.json. transformers would have added its version."""
    return "transformers_version" not in hf_config and hf_config.get("hidden_dropout_prob") == 0


def parse_config(hf_config: dict[str, Any]) -> tuple[Family, Config]:
    model_type = str(hf_config.get("model_type", "bert"))  # the oldest BERT configs have no model_type
    if model_type not in FAMILIES:
        raise NotNativeError(
            f"Its architecture, {quoted(model_type)}, is not supported. Choose a model of type {', '.join(FAMILIES)}."
        )
    CONFIG_KEYS[model_type].check(CONFIG, hf_config)
    family = FAMILIES[model_type]
    if any(head in str(hf_config.get("architectures")) for head in family.bridged_heads):
        raise unsupported_value(CONFIG, "architectures", hf_config["architectures"])
    hf_config = family.hf_defaults | hf_config
    given = {
        ours: hf_config[theirs] for theirs, ours in family.config_fields.items() if hf_config.get(theirs) is not None
    }
    fields = family.defaults | given | head_fields(hf_config)
    try:
        fields |= family.derived(hf_config) if family.derived else {}
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise CheckpointError(
            f"Its config.json cannot be used: a key is missing or of the wrong kind ({error})."
        ) from error
    for field in {"activation", "lm_head_activation", "pooler_activation"} & set(fields):
        fields[field] = _activation(family, str(fields[field]), field)
    if fields.get("shared_head"):
        fields["pooler_activation"] = fields["lm_head_activation"]
    # transformers reads a left-to-right BERT's sentence heads at [CLS]. Those trained here read the last token.
    fields["summary_first"] = bool(given.get("causal")) and not saved_here(hf_config)
    if hf_config.get("is_causal") not in (None, bool(fields.get("causal"))):
        raise unsupported_value(CONFIG, "is_causal", hf_config["is_causal"])

    if family.position_offset:  # RoBERTa counts its positions on from the padding token's id
        padding = fields["padding_id"] = hf_config.get("pad_token_id", family.position_offset - 1)
        if type(padding) is not int or padding < 0:
            raise unsupported_value(CONFIG, "pad_token_id", padding, "Set it to the id of the padding token.")
        family = replace(family, position_offset=padding + 1)
    if isinstance(length := fields.get("max_tokens", 512), int):
        fields["max_tokens"] = length - family.position_offset
    if family.mlp_ratio and isinstance(width := fields.get("width"), int):
        fields.setdefault("ffn_width", family.mlp_ratio * width)
    try:
        config = Config(**fields)
    except ExplorerError as error:
        raise CheckpointError(f"Its config.json cannot be used. {error}") from error
    if config.positions != "learned":
        traceable = min(config.max_tokens, max_trace_tokens(config.layers * config.heads))
        config = replace(config, max_tokens=traceable, context_length=config.max_tokens)
    return family, config


def max_trace_tokens(heads: int) -> int:
    """Newer models have 100,000 positions or more, and all attention over so many would take terabytes."""
    return max(128, math.isqrt(MAX_ATTENTION_WEIGHTS // heads) // 64 * 64)


def head_fields(hf_config: dict[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {"tie_embeddings": hf_config.get("tie_word_embeddings") is not False}
    if isinstance(names := hf_config.get("id2label"), dict):
        fields["labels"] = tuple(str(names.get(str(index), index)) for index in range(len(names)))
    if hf_config.get("problem_type") is not None:
        fields["problem_type"] = hf_config["problem_type"]
    return fields


def _activation(family: Family, name: str, field: str) -> str:
    if (ours := ACTIVATION_NAMES.get(name, name)) not in ACTIVATIONS:
        key = next((theirs for theirs, ours in family.config_fields.items() if ours == field), "feed_forward_proj")
        raise unsupported_value(
            CONFIG, key, name, f"The activation {quoted(name)} is not one of {', '.join(ACTIVATIONS)}."
        )
    return ours


def config_notes(hf_config: dict[str, Any]) -> Iterator[str]:
    """Warnings for where we agree with transformers, and both may still not be what the model's author meant."""
    if hf_config.get("auto_map"):
        yield f"{REMOTE_CODE_NOTE} These are the standard architecture's numbers."
    if any(name in str(hf_config.get("architectures")) for name in ENCODER_CAUSAL_LMS):
        yield "Its architectures say that it guesses each next token, so its guess at a mask is for the token after it."


def is_token_classifier(hf_config: dict[str, Any], config: Config) -> bool | None:
    """Whether a tensor named "classifier" labels each token or the whole sentence, if the config tells."""
    named = str(hf_config.get("architectures"))
    if "TokenClassification" in named or "SequenceClassification" in named:
        return "TokenClassification" in named
    return any(label.startswith(("B-", "I-")) for label in config.labels) or None
