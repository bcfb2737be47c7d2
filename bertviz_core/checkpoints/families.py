"""How each family of checkpoints names what our modules hold. A family is tables, not code."""

import re
from dataclasses import dataclass
from typing import Any

from bertviz_core.errors import CheckpointError, ExplorerError, quoted
from bertviz_core.model.config import Config
from bertviz_core.text.tokenizer import SpecialTokens


@dataclass(frozen=True)
class Family:
    prefix: str  # of the core's tensors, when a head was saved with it
    settings: dict[str, str]  # their config.json key: our Config field
    modules: dict[str, str]  # their module name: ours, with {} for a layer's index
    ignored: str  # a pattern for tensors that are known and not needed
    special: SpecialTokens

    def our_name(self, name: str) -> str | None:
        """Our name for a tensor, or None if the table does not explain it."""
        module, _, leaf = name.removeprefix(self.prefix).rpartition(".")
        ours = self.modules.get(re.sub(r"\.\d+\.", ".{}.", module))
        if ours is None:
            return None
        leaf = {"gamma": "weight", "beta": "bias"}.get(leaf, leaf)  # LayerNorm, as TensorFlow spells it
        return ours.format(*re.findall(r"\.(\d+)\.", module)) + "." + leaf

    def their_name(self, name: str) -> str:
        """The reverse of `our_name`, for saving."""
        module, _, leaf = name.rpartition(".")
        theirs = next(key for key, ours in self.modules.items() if ours == re.sub(r"\.\d+\.", ".{}.", module))
        prefix = "" if "_head" in module else self.prefix
        return prefix + theirs.format(*re.findall(r"\.(\d+)\.", module)) + "." + leaf

    def ignores(self, name: str) -> bool:
        return re.fullmatch(self.ignored, name.removeprefix(self.prefix)) is not None


BERT = Family(
    prefix="bert.",
    settings={
        "vocab_size": "vocab_size",
        "hidden_size": "width",
        "num_hidden_layers": "layers",
        "num_attention_heads": "heads",
        "intermediate_size": "ffn_width",
        "max_position_embeddings": "max_tokens",
        "type_vocab_size": "segments",
        "hidden_act": "activation",
        "layer_norm_eps": "norm_eps",
        "is_decoder": "causal",
    },
    modules={
        "embeddings.word_embeddings": "embeddings.tokens",
        "embeddings.position_embeddings": "embeddings.positions",
        "embeddings.token_type_embeddings": "embeddings.segments",
        "embeddings.LayerNorm": "embeddings.norm",
        "encoder.layer.{}.attention.self.query": "layers.{}.attention.query",
        "encoder.layer.{}.attention.self.key": "layers.{}.attention.key",
        "encoder.layer.{}.attention.self.value": "layers.{}.attention.value",
        "encoder.layer.{}.attention.output.dense": "layers.{}.attention.output",
        "encoder.layer.{}.attention.output.LayerNorm": "layers.{}.attention_norm",
        "encoder.layer.{}.intermediate.dense": "layers.{}.feed_forward.widen",
        "encoder.layer.{}.output.dense": "layers.{}.feed_forward.narrow",
        "encoder.layer.{}.output.LayerNorm": "layers.{}.feed_forward_norm",
        "pooler.dense": "pooler.dense",
        "cls.predictions": "word_head",
        "cls.predictions.transform.dense": "word_head.dense",
        "cls.predictions.transform.LayerNorm": "word_head.norm",
        "cls.seq_relationship": "next_head.dense",
        "classifier": "sentence_head.dense",
    },
    # Index buffers, copies of tied tensors, and the heads of fine-tuned models, whose attention needs no head.
    ignored=r"embeddings\.(position|token_type)_ids|(cls\.predictions\.decoder|qa_outputs)\.(weight|bias)",
    special=SpecialTokens(),
)

FAMILIES = {"bert": BERT}

ACTIVATION_NAMES = {
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "swish": "silu",
}

# Settings that would change the arithmetic, each with the one value that our modules follow.
REQUIRED_SETTINGS = {"position_embedding_type": "absolute", "tie_word_embeddings": True, "add_cross_attention": False}


def interpret_config(settings: dict[str, Any]) -> tuple[Family, Config]:
    """The family and the shape that a config.json describes."""
    kind = str(settings.get("model_type", "bert"))  # the oldest BERT configs have no model_type
    if kind not in FAMILIES:
        raise CheckpointError(
            f"Its architecture, {quoted(kind)}, is not supported. Choose a model of type {', '.join(FAMILIES)}."
        )
    for key, value in REQUIRED_SETTINGS.items():
        if settings.get(key) not in (None, value):
            raise CheckpointError(f"Its config.json sets {key} to {quoted(settings[key])}; only {value} is supported.")

    family = FAMILIES[kind]
    fields = {ours: settings[theirs] for theirs, ours in family.settings.items() if settings.get(theirs) is not None}
    activation = str(fields.get("activation", "gelu"))
    fields["activation"] = ACTIVATION_NAMES.get(activation, activation)
    names = settings.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}  # transformers leaves its default out
    if isinstance(names, dict):
        fields["labels"] = tuple(str(names.get(str(index), index)) for index in range(len(names)))
    try:
        return family, Config(**fields)
    except ExplorerError as error:
        raise CheckpointError(f"Its config.json cannot be used. {error}") from error
