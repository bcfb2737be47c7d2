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

from bertviz_core.checkpoints.bridge.network import EVERYTHING, Bridged
from bertviz_core.checkpoints.files import CONFIG
from bertviz_core.checkpoints.generation import start_id
from bertviz_core.checkpoints.keys import ANY_CONFIG, Keys, refusal
from bertviz_core.checkpoints.settings import OWN_CODE, head_fields, longest_trace
from bertviz_core.errors import CheckpointError, ExplorerError, quoted
from bertviz_core.model.config import Config
from bertviz_core.model.device import is_out_of_memory

KEYS = Keys(only={key: values for key, values in ANY_CONFIG.only.items() if key != "per_layer_config"})
HEADS = {  # transformers' name for each kind of model, and our head. A class of several kinds counts as the first.
    "SEQ_TO_SEQ_CAUSAL_LM": "decoder",
    "MASKED_LM": "lm_head",
    "CAUSAL_LM": "lm_head",
    "SEQUENCE_CLASSIFICATION": "sequence_head",
    "TOKEN_CLASSIFICATION": "token_head",
    "QUESTION_ANSWERING": "qa_head",
}
KERNELS = ("attn_implementation", "_attn_implementation", "experts_implementation")  # these can name code on the hub


@contextmanager
def explaining(doing: str) -> Iterator[None]:
    """transformers raises every kind of error, and logs what we check ourselves."""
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


def choose(settings: Mapping[str, Any]) -> tuple[Any, Any, str]:
    """The config, the class and the kind of model. It needs no weights, so it can refuse before a download."""
    kind = str(settings.get("model_type", "bert"))
    if kind not in modeling_auto.MODEL_MAPPING_NAMES and kind not in transformers.CONFIG_MAPPING:
        way_out = OWN_CODE if settings.get("auto_map") else "A newer version of transformers may know it."
        raise CheckpointError(f"Its architecture, {quoted(kind)}, is not supported. {way_out}")
    KEYS.check(CONFIG, settings)
    with explaining(f"read its {CONFIG}"):
        given = {key: value for key, value in copy.deepcopy(dict(settings)).items() if key not in KERNELS}
        config = transformers.CONFIG_MAPPING[kind].from_dict(given)
        key, fields = "position_embedding_type", {field.name for field in dataclasses.fields(config)}
        if settings.get(key) not in (None, "absolute") and key not in fields:  # transformers 5 no longer reads it
            raise refusal(CONFIG, key, settings[key])
        named = str((settings.get("architectures") or [""])[0]).replace("ForPreTraining", "ForMaskedLM")
        for task in HEADS:
            ours = getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES").get(kind, "")
            if named and (ours == named or ("For" in named and ours.endswith(named))):
                break
        else:
            task, ours = "", modeling_auto.MODEL_MAPPING_NAMES.get(kind, "")
            ours = named if named.endswith("EncoderModel") and hasattr(transformers, named) else ours
        model_class = getattr(transformers, ours if isinstance(ours, str) else ours[0])
    takes = inspect.signature(model_class.forward).parameters
    if model_class.main_input_name != "input_ids" or "input_ids" not in takes or "pixel_values" in takes:
        raise CheckpointError(f"Its architecture, {quoted(kind)}, is not supported: it is no model of text alone.")
    return config, model_class, task


@torch.no_grad()
def build(
    settings: Mapping[str, Any], tensors: dict[str, Tensor], wishes: Mapping[str, Any], segments: bool
) -> Bridged:
    """`segments` is whether its tokenizer gives segment ids."""
    config, model_class, task = choose(settings)
    options = {"attn_implementation": "eager", "dtype": torch.float32, "output_loading_info": True}
    with explaining("fit its weights to its config.json"):
        model, report = model_class.from_pretrained(None, config=config, state_dict=tensors, **options)
    if missing := sorted(
        name for name in report["missing_keys"] if task not in ("", "MASKED_LM") or "pooler" not in name
    ):
        if task.endswith("_LM") and not any(name.startswith(f"{model.base_model_prefix}.") for name in missing):
            return build(dict(settings) | {"architectures": None}, tensors, wishes, segments)  # saved without its head
        raise CheckpointError(f"Its weights lack {quoted(missing[0])}. transformers would fill that in at random.")
    if own := sorted(name for name in report["unexpected_keys"] if ".lora_" in name or ".adapter" in name):
        raise CheckpointError(f"Its weights hold {quoted(own[0])}, which transformers would leave out. Merge it first.")
    with explaining("run it"):
        shape = _probe(model.eval(), task)
        shape["decoder_start_id"] = start_id(wishes, settings)
    told = segments and "token_type_ids" in inspect.signature(model.forward).parameters
    names = head_fields(dict(settings) | {"id2label": {str(at): name for at, name in config.id2label.items()}})
    return Bridged(model, Config(**shape | names, segments=1 + told), HEADS.get(task, ""))


def _probe(model: Any, task: str) -> dict[str, Any]:
    """The fields of our Config, from what the model does with a few tokens."""
    table, two_stacks = model.get_input_embeddings(), getattr(model.config, "is_encoder_decoder", False)
    ids, core = torch.arange(5, 12)[None] % len(table.weight), model.get_encoder() if two_stacks else model.base_model
    result = core(input_ids=ids, attention_mask=torch.ones_like(ids), **EVERYTHING)
    attentions, hidden = result.get("attentions") or [None], result.get("hidden_states") or []
    shapes = {getattr(one, "shape", None) for one in attentions}, {one.shape for one in hidden}
    plain = len(hidden) == len(attentions) + 1 and all(len(found) == 1 and None not in found for found in shapes)
    if not (plain and attentions[0].shape[::2] == (1, 7) == hidden[0].shape[:2] and attentions[0].shape[3:] == (7,)):
        raise CheckpointError(
            f"Its architecture, {quoted(model.config.model_type)}, is not supported: it does not give one attention "
            "map of all tokens, with the same number of heads, for each layer."
        )
    if not all(one.min() >= 0 and one.sum(dim=-1).max() < 1.001 for one in attentions):
        raise CheckpointError("What it calls attention are not weights that sum to 1, so they cannot be drawn.")
    layers, heads, width = len(attentions), attentions[0].shape[1], hidden[0].shape[2]
    causal = not any(one.triu(diagonal=1).any() for one in attentions)
    positions = getattr(model.config, "max_position_embeddings", None) or 2**20
    counted_on = getattr(getattr(getattr(core, "embeddings", None), "position_embeddings", None), "padding_idx", None)
    positions -= 0 if counted_on is None else counted_on + 1  # as in RoBERTa
    return {
        **{"vocab_size": len(table.weight), "width": width, "layers": layers, "heads": heads, "causal": causal},
        **{"head_dim": max(1, width // heads), "is_causal_lm": task == "CAUSAL_LM", "decoder_layers": int(two_stacks)},
        "max_tokens": min(positions if positions > 0 else 2**20, longest_trace(layers * heads)),
    }
