"""From a checkpoint's config.json to its family and our Config."""

from typing import Any

from bertviz_core.checkpoints.families import FAMILIES, Family
from bertviz_core.errors import CheckpointError, ExplorerError, quoted
from bertviz_core.model.config import Config

ACTIVATION_NAMES = {"swish": "silu"} | dict.fromkeys(["gelu_new", "gelu_pytorch_tanh", "gelu_fast"], "gelu_tanh")

# Settings that would change the arithmetic, each with the one value that our modules follow.
REQUIRED = {
    "position_embedding_type": "absolute",
    "tie_word_embeddings": True,
    "add_cross_attention": False,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
}


def interpret_config(settings: dict[str, Any]) -> tuple[Family, Config]:
    kind = str(settings.get("model_type", "bert"))  # the oldest BERT configs have no model_type
    if kind not in FAMILIES:
        raise CheckpointError(
            f"Its architecture, {quoted(kind)}, is not supported. Choose a model of type {', '.join(FAMILIES)}."
        )
    family = FAMILIES[kind]
    for key, value in (
        REQUIRED | ({"pad_token_id": family.unused_positions - 1} if family.unused_positions else {})
    ).items():
        if settings.get(key) not in (None, value):
            raise CheckpointError(f"Its config.json sets {key} to {quoted(settings[key])}; only {value} is supported.")

    given = {ours: settings[theirs] for theirs, ours in family.settings.items() if settings.get(theirs) is not None}
    fields = family.defaults | given
    activation = str(fields.get("activation", "gelu"))
    fields["activation"] = ACTIVATION_NAMES.get(activation, activation)
    if isinstance(names := settings.get("id2label"), dict):
        fields["labels"] = tuple(str(names.get(str(index), index)) for index in range(len(names)))
    if settings.get("problem_type") is not None:
        fields["problem_type"] = settings["problem_type"]
    if isinstance(length := fields.get("max_tokens", 512), int):
        fields["max_tokens"] = length - family.unused_positions
    if fields.get("pre_norm") and isinstance(width := fields.get("width"), int):
        fields.setdefault("ffn_width", 4 * width)
    try:
        return family, Config(**fields)
    except ExplorerError as error:
        raise CheckpointError(f"Its config.json cannot be used. {error}") from error


def labels_tokens(settings: dict[str, Any], config: Config) -> bool | None:
    """Whether a tensor named "classifier" labels each token or the whole sentence, if the config tells."""
    named = str(settings.get("architectures"))
    if "TokenClassification" in named or "SequenceClassification" in named:
        return "TokenClassification" in named
    return any(label.startswith(("B-", "I-")) for label in config.labels) or None
