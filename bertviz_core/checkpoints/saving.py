"""Write an encoder as transformers would, so that both `bv.load` and `from_pretrained` open it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from bertviz_core.checkpoints.families.config import parse_config
from bertviz_core.checkpoints.families.family import Family
from bertviz_core.checkpoints.families.tables import BERT
from bertviz_core.checkpoints.families.weights import hf_name
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.tokenizer import Tokenizer

# Keys of a base's config.json that say nothing true of a classifier that was made from it.
NOT_INHERITED = ("transformers_version", "_name_or_path", "auto_map", "num_labels", "dtype", "torch_dtype")


def write_json(path: Path, content: Any, indent: int | None = 1) -> None:
    path.write_text(json.dumps(content, indent=indent, separators=None if indent else (",", ":")) + "\n")


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    path.write_bytes(safetensors.torch.save(on_cpu, metadata={"format": "pt"}))  # a full disk is then an OSError


def write_checkpoint(folder: Path, network: Transformer, tokenizer: Tokenizer) -> None:
    config = network.config
    hf_config = {theirs: getattr(config, ours) for theirs, ours in BERT.config_fields.items()} | {
        "model_type": "bert",
        "architectures": ["BertForSequenceClassification" if network.sequence_head else "BertForPreTraining"],
        "hidden_act": {"gelu_tanh": "gelu_new"}.get(config.activation, config.activation),
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
        "pad_token_id": tokenizer.pad_id,
        "tie_word_embeddings": config.tie_embeddings,
    }
    if network.sequence_head:
        hf_config |= _label_keys(config.labels)
    write_json(folder / "config.json", hf_config)
    tensors = {hf_name(BERT, name): x for name, x in network.state_dict().items()}
    if network.lm_head and not config.tie_embeddings:  # transformers then unties the bias too
        tensors["cls.predictions.decoder.bias"] = tensors["cls.predictions.bias"].clone()
    write_tensors(folder / "model.safetensors", tensors)
    _write_tokenizer(folder, tokenizer)


def write_classifier(folder: Path, network: Transformer, tokenizer: Tokenizer, base_config: dict[str, Any]) -> None:
    """A fine-tuned classifier, in the family of its base. `base_config` is that model's config.json."""
    family = parse_config(base_config)[0]
    if family is BERT:
        return write_checkpoint(folder, network, tokenizer)
    hf_config = {key: value for key, value in base_config.items() if key not in NOT_INHERITED} | {
        "architectures": [family.classifier],
        "problem_type": network.config.problem_type,
        "hidden_dropout_prob": 0.0,
    }
    write_json(folder / "config.json", hf_config | _label_keys(network.config.labels))
    write_tensors(folder / "model.safetensors", _classifier_tensors(family, network))
    return _write_tokenizer(folder, tokenizer)


def _label_keys(labels: tuple[str, ...]) -> dict[str, Any]:
    return {"id2label": dict(enumerate(labels)), "label2id": {label: index for index, label in enumerate(labels)}}


def _classifier_tensors(family: Family, network: Transformer) -> dict[str, Tensor]:
    """The inverse of `convert_tensor`."""
    ours = {name: tensor for name, tensor in network.state_dict().items() if name not in family.zero_tensors}
    if family.position_offset:
        padding, positions = ours.pop("embeddings.padding_position"), ours["embeddings.positions.weight"]
        unused = padding.new_zeros(family.position_offset - 1, len(padding))
        ours["embeddings.positions.weight"] = torch.cat([unused, padding[None], positions])
    fused: dict[str, list[Tensor]] = {}
    for name, tensor in ours.items():
        module, _, leaf = name.rpartition(".")
        special = family.classifier_modules.get(module)
        fused.setdefault(f"{special}.{leaf}" if special else hf_name(family, name), []).append(tensor)
    return {name: torch.cat(parts) for name, parts in fused.items()}


def _write_tokenizer(folder: Path, tokenizer: Tokenizer) -> None:
    pipeline = tokenizer.pipeline.to_str()
    (folder / "tokenizer.json").write_text(pipeline, encoding="utf-8")
    write_json(folder / "tokenizer_config.json", _tokenizer_options(tokenizer, json.loads(pipeline)))


def _tokenizer_options(tokenizer: Tokenizer, stored: dict[str, Any]) -> dict[str, Any]:
    """BertTokenizer rebuilds its pipeline from these options, so any other pipeline is saved as the generic class."""
    special, normalizer = tokenizer.special, stored.get("normalizer") or {}
    steps = [(stored.get(step) or {}).get("type") for step in ("normalizer", "pre_tokenizer", "model")]
    is_berts = steps == ["BertNormalizer", "BertPreTokenizer", "WordPiece"]
    tokens = {"cls": special.start, "sep": special.separator, "pad": special.pad, "mask": special.mask}
    segment_inputs = ["token_type_ids"] if tokenizer.uses_segment_ids else []
    return {
        "tokenizer_class": "BertTokenizer" if is_berts else "PreTrainedTokenizerFast",
        "model_max_length": tokenizer.truncate_at,
        "truncation_side": "left" if tokenizer.truncates_left else "right",
        "model_input_names": ["input_ids", *segment_inputs, "attention_mask"],
        "do_lower_case": normalizer.get("lowercase", False),
        "strip_accents": normalizer.get("strip_accents"),
        "tokenize_chinese_chars": normalizer.get("handle_chinese_chars", True),
        **{f"{role}_token": token for role, token in (tokens | {"unk": special.unknown}).items()},
    }
