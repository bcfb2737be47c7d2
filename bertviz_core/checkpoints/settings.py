"""From a checkpoint's config.json to its family and our Config. keys.py lists what becomes of each key."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from bertviz_core.checkpoints.families import FAMILIES, Family
from bertviz_core.checkpoints.files import CONFIG
from bertviz_core.checkpoints.keys import CONFIG_KEYS, refusal
from bertviz_core.errors import CheckpointError, ExplorerError, UnfollowedError, quoted
from bertviz_core.model.config import ACTIVATIONS, Config

MASKED_HEAD_WRITES = ("BertLMHeadModel", "RobertaForCausalLM", "CamembertForCausalLM", "ElectraForCausalLM")
ACTIVATION_NAMES = {"swish": "silu", "gelu_python": "gelu"} | dict.fromkeys(
    ["gelu_new", "gelu_pytorch_tanh", "gelu_fast", "gelu_python_tanh", "gelu_accurate"], "gelu_tanh"
)

OWN_CODE = "Its auto_map names code of its own, which is never run."
MAX_WEIGHTS = 144 * 1024**2  # of attention in one trace: as many as GPT-2 has at its full length, 600 MB

# The usual values of some settings that change the arithmetic, for programs that import them. CONFIG_KEYS decides.
REQUIRED = {
    "position_embedding_type": "absolute",
    "tie_word_embeddings": True,
    "add_cross_attention": False,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
}


def saved_here(settings: Mapping[str, Any]) -> bool:
    """Whether saving.py wrote this config.json: transformers would have signed it."""
    return "transformers_version" not in settings and settings.get("hidden_dropout_prob") == 0


def interpret_config(settings: dict[str, Any]) -> tuple[Family, Config]:
    kind = str(settings.get("model_type", "bert"))  # the oldest BERT configs have no model_type
    if kind not in FAMILIES:
        raise UnfollowedError(
            f"Its architecture, {quoted(kind)}, is not supported. Choose a model of type {', '.join(FAMILIES)}."
        )
    CONFIG_KEYS[kind].check(CONFIG, settings)
    family = FAMILIES[kind]
    if any(head in str(settings.get("architectures")) for head in family.bridged):
        raise refusal(CONFIG, "architectures", settings["architectures"])
    settings = family.usual | settings
    given = {ours: settings[theirs] for theirs, ours in family.settings.items() if settings.get(theirs) is not None}
    fields = family.defaults | given | head_fields(settings)
    try:
        fields |= family.derived(settings) if family.derived else {}
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise CheckpointError(
            f"Its config.json cannot be used: a key is missing or of the wrong kind ({error})."
        ) from error
    for field in {"activation", "lm_head_activation", "pooler_activation"} & set(fields):
        fields[field] = _activation(family, str(fields[field]), field)
    if fields.get("shared_head"):
        fields["pooler_activation"] = fields["lm_head_activation"]
    # transformers reads a left-to-right BERT's sentence heads at [CLS]. Those trained here read the last token.
    fields["summary_first"] = bool(given.get("causal")) and not saved_here(settings)
    if settings.get("is_causal") not in (None, bool(fields.get("causal"))):
        raise refusal(CONFIG, "is_causal", settings["is_causal"])

    if family.unused_positions:  # RoBERTa counts its positions on from the padding token's id
        padding = fields["padding_id"] = settings.get("pad_token_id", family.unused_positions - 1)
        if type(padding) is not int or padding < 0:
            raise refusal(CONFIG, "pad_token_id", padding, "Set it to the id of the padding token.")
        family = replace(family, unused_positions=padding + 1)
    if isinstance(length := fields.get("max_tokens", 512), int):
        fields["max_tokens"] = length - family.unused_positions
    if family.widening and isinstance(width := fields.get("width"), int):
        fields.setdefault("ffn_width", family.widening * width)
    try:
        config = Config(**fields)
    except ExplorerError as error:
        raise CheckpointError(f"Its config.json cannot be used. {error}") from error
    if config.positions != "learned":
        config = replace(config, max_tokens=min(config.max_tokens, longest_trace(config.layers * config.heads)))
    return family, config


def longest_trace(heads: int) -> int:
    """Newer models have 100,000 positions or more, and all attention over so many would take terabytes."""
    return max(128, math.isqrt(MAX_WEIGHTS // heads) // 64 * 64)


def head_fields(settings: dict[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {"tie_embeddings": settings.get("tie_word_embeddings") is not False}
    if isinstance(names := settings.get("id2label"), dict):
        fields["labels"] = tuple(str(names.get(str(index), index)) for index in range(len(names)))
    if settings.get("problem_type") is not None:
        fields["problem_type"] = settings["problem_type"]
    return fields


def _activation(family: Family, name: str, field: str) -> str:
    if (ours := ACTIVATION_NAMES.get(name, name)) not in ACTIVATIONS:
        key = next((theirs for theirs, ours in family.settings.items() if ours == field), "feed_forward_proj")
        raise refusal(CONFIG, key, name, f"The activation {quoted(name)} is not one of {', '.join(ACTIVATIONS)}.")
    return ours


def config_notes(settings: dict[str, Any]) -> Iterator[str]:
    """Where the numbers are transformers' own, and may still not be what the model's maker meant."""
    if settings.get("auto_map"):
        yield f"{OWN_CODE} These are the standard architecture's numbers."
    if any(name in str(settings.get("architectures")) for name in MASKED_HEAD_WRITES):
        yield "Its architectures say that it guesses each next token, so its guess at a mask is for the token after it."


def labels_tokens(settings: dict[str, Any], config: Config) -> bool | None:
    """Whether a tensor named "classifier" labels each token or the whole sentence, if the config tells."""
    named = str(settings.get("architectures"))
    if "TokenClassification" in named or "SequenceClassification" in named:
        return "TokenClassification" in named
    return any(label.startswith(("B-", "I-")) for label in config.labels) or None
