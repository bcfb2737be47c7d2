"""Build a model of transformers from a config and tensors. It is handed no file, so no remote code can run."""

import copy
import dataclasses
import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.models.auto import modeling_auto

from bertviz_core.checkpoints.bridge.network import ALL_OUTPUTS, BridgedTransformer
from bertviz_core.checkpoints.families.config import REMOTE_CODE_NOTE, head_fields, max_trace_tokens
from bertviz_core.checkpoints.files import CONFIG
from bertviz_core.checkpoints.generation import decoder_start_id
from bertviz_core.checkpoints.keys import ANY_CONFIG, KeyPolicy, unsupported_value
from bertviz_core.errors import CheckpointError, ExplorerError, quoted
from bertviz_core.model.config import Config
from bertviz_core.model.device import is_out_of_memory

KEYS = KeyPolicy(
    allowed_values={key: values for key, values in ANY_CONFIG.allowed_values.items() if key != "per_layer_config"}
)
HEADS = {  # transformers' name for each kind of model, and our head. A class of several kinds counts as the first.
    "SEQ_TO_SEQ_CAUSAL_LM": "decoder",
    "MASKED_LM": "lm_head",
    "CAUSAL_LM": "lm_head",
    "SEQUENCE_CLASSIFICATION": "sequence_head",
    "TOKEN_CLASSIFICATION": "token_head",
    "QUESTION_ANSWERING": "qa_head",
}
# These keys can name code on the hub, so they are dropped.
KERNEL_KEYS = ("attn_implementation", "_attn_implementation", "experts_implementation")


@contextmanager
def transformers_errors(doing: str) -> Iterator[None]:
    """Turn any error of transformers into a `CheckpointError`, and silence its warnings, which we check ourselves."""
    level, bars = transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except Exception as error:
        if isinstance(error, ExplorerError) or is_out_of_memory(error):
            raise
        raise CheckpointError(f"transformers cannot {doing}: {quoted(' '.join(str(error).split()), 300)}.") from error
    finally:
        transformers.logging.set_verbosity(level)
        if bars:
            transformers.logging.enable_progress_bar()


def is_standard(class_name: str) -> bool:
    return class_name in dir(transformers)


def choose_class(hf_config: Mapping[str, Any]) -> tuple[Any, Any, str]:
    """The config, the class and the kind of model. It needs no weights, so it can refuse before a download."""
    model_type = str(hf_config.get("model_type", "bert"))
    if model_type not in modeling_auto.MODEL_MAPPING_NAMES and model_type not in transformers.CONFIG_MAPPING:
        advice = REMOTE_CODE_NOTE if hf_config.get("auto_map") else f"transformers {transformers.__version__} lacks it."
        raise CheckpointError(f"Its architecture, {quoted(model_type)}, is not supported. {advice}")
    KEYS.check(CONFIG, hf_config)
    with transformers_errors(f"read its {CONFIG}"):
        given = {key: value for key, value in copy.deepcopy(dict(hf_config)).items() if key not in KERNEL_KEYS}
        config = transformers.CONFIG_MAPPING[model_type].from_dict(given)
        key, fields = "position_embedding_type", {field.name for field in dataclasses.fields(config)}
        if hf_config.get(key) not in (None, "absolute") and key not in fields:  # transformers 5 no longer reads it
            raise unsupported_value(CONFIG, key, hf_config[key])
        named = str((hf_config.get("architectures") or [""])[0]).replace("ForPreTraining", "ForMaskedLM")
        for task in HEADS:
            class_name = getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES").get(model_type, "")
            if named and (class_name == named or ("For" in named and class_name.endswith(named))):
                break
        else:
            task, class_name = "", modeling_auto.MODEL_MAPPING_NAMES.get(model_type, "")
            class_name = named if named.endswith("EncoderModel") and hasattr(transformers, named) else class_name
        model_class = getattr(transformers, class_name if isinstance(class_name, str) else class_name[0])
    parameters = inspect.signature(model_class.forward).parameters
    if model_class.main_input_name != "input_ids" or "input_ids" not in parameters or "pixel_values" in parameters:
        raise CheckpointError(
            f"Its architecture, {quoted(model_type)}, is not supported: it is no model of text alone."
        )
    return config, model_class, task


@torch.no_grad()
def build(
    hf_config: Mapping[str, Any], tensors: dict[str, Tensor], generation_config: Mapping[str, Any], has_segments: bool
) -> BridgedTransformer:
    """`has_segments` is whether its tokenizer gives token_type_ids."""
    config, model_class, task = choose_class(hf_config)
    options = {"attn_implementation": "eager", "dtype": torch.float32, "output_loading_info": True}
    with transformers_errors("fit its weights to its config.json"):
        model, report = model_class.from_pretrained(None, config=config, state_dict=tensors, **options)
    if missing := sorted(
        name for name in report["missing_keys"] if task not in ("", "MASKED_LM") or "pooler" not in name
    ):
        if task.endswith("_LM") and not any(name.startswith(f"{model.base_model_prefix}.") for name in missing):
            headless = dict(hf_config) | {"architectures": None}  # it was saved without its head
            return build(headless, tensors, generation_config, has_segments)
        raise CheckpointError(f"Its weights lack {quoted(missing[0])}. transformers would fill that in at random.")
    if own := sorted(name for name in report["unexpected_keys"] if ".lora_" in name or ".adapter" in name):
        raise CheckpointError(f"Its weights hold {quoted(own[0])}, which transformers would leave out. Merge it first.")
    with transformers_errors("run it"):
        shape = _infer_config_fields(model.eval(), task)
        shape["decoder_start_id"] = decoder_start_id(generation_config, hf_config)
    uses_segments = has_segments and "token_type_ids" in inspect.signature(model.forward).parameters
    names = head_fields(dict(hf_config) | {"id2label": {str(at): name for at, name in config.id2label.items()}})
    return BridgedTransformer(model, Config(**shape | names, segments=1 + uses_segments), HEADS.get(task, ""))


def _infer_config_fields(model: Any, task: str) -> dict[str, Any]:
    """The fields of our Config, from what the model does with a few tokens."""
    embeddings, is_seq2seq = model.get_input_embeddings(), getattr(model.config, "is_encoder_decoder", False)
    ids, backbone = (
        torch.arange(5, 12)[None] % len(embeddings.weight),
        model.get_encoder() if is_seq2seq else model.base_model,
    )
    result = backbone(input_ids=ids, attention_mask=torch.ones_like(ids), **ALL_OUTPUTS)
    attentions, hidden = result.get("attentions") or [None], result.get("hidden_states") or []
    shapes = {getattr(one, "shape", None) for one in attentions}, {one.shape for one in hidden}
    is_regular = len(hidden) == len(attentions) + 1 and all(len(found) == 1 and None not in found for found in shapes)
    if not (
        is_regular and attentions[0].shape[::2] == (1, 7) == hidden[0].shape[:2] and attentions[0].shape[3:] == (7,)
    ):
        raise CheckpointError(
            f"Its architecture, {quoted(model.config.model_type)}, is not supported: it does not give one attention "
            "map of all tokens, with the same number of heads, for each layer."
        )
    if not all(one.min() >= 0 and one.sum(dim=-1).max() < 1.001 for one in attentions):
        raise CheckpointError("What it calls attention are not weights that sum to 1, so they cannot be drawn.")
    layers, heads, width = len(attentions), attentions[0].shape[1], hidden[0].shape[2]
    causal = not any(one.triu(diagonal=1).any() for one in attentions)
    positions = getattr(model.config, "max_position_embeddings", None) or 2**20
    padding_idx = getattr(
        getattr(getattr(backbone, "embeddings", None), "position_embeddings", None), "padding_idx", None
    )
    positions -= 0 if padding_idx is None else padding_idx + 1  # as in RoBERTa
    positions = positions if positions > 0 else 2**20
    return {
        **{"vocab_size": len(embeddings.weight), "width": width, "layers": layers, "heads": heads, "causal": causal},
        **{"head_dim": max(1, width // heads), "is_causal_lm": task == "CAUSAL_LM", "decoder_layers": int(is_seq2seq)},
        **{"max_tokens": min(positions, max_trace_tokens(layers * heads)), "context_length": positions},
    }
