"""Write a BERT as transformers would, so that both `bv.load` and `from_pretrained` open it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from bertviz_core.checkpoints.families.tables import BERT
from bertviz_core.checkpoints.families.weights import hf_name
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.tokenizer import Tokenizer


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
        hf_config["id2label"] = dict(enumerate(config.labels))
        hf_config["label2id"] = {label: index for index, label in enumerate(config.labels)}
    write_json(folder / "config.json", hf_config)
    tensors = {hf_name(BERT, name): x for name, x in network.state_dict().items()}
    if network.lm_head and not config.tie_embeddings:  # transformers then unties the bias too
        tensors["cls.predictions.decoder.bias"] = tensors["cls.predictions.bias"].clone()
    write_tensors(folder / "model.safetensors", tensors)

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
