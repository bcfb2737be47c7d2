"""Write a BERT as transformers would, so that both `bv.load` and `from_pretrained` open it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from bertviz_core.checkpoints.families import BERT
from bertviz_core.checkpoints.weights import their_name
from bertviz_core.model.bert import Bert
from bertviz_core.text.tokenizer import Tokenizer


def write_json(path: Path, content: Any, indent: int | None = 1) -> None:
    path.write_text(json.dumps(content, indent=indent, separators=None if indent else (",", ":")) + "\n")


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    path.write_bytes(safetensors.torch.save(on_cpu, metadata={"format": "pt"}))  # a full disk is then an OSError


def write_checkpoint(folder: Path, network: Bert, tokenizer: Tokenizer) -> None:
    config = network.config
    settings = {theirs: getattr(config, ours) for theirs, ours in BERT.settings.items()} | {
        "model_type": "bert",
        "architectures": ["BertForSequenceClassification" if network.sentence_head else "BertForPreTraining"],
        "hidden_act": {"gelu_tanh": "gelu_new"}.get(config.activation, config.activation),
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
        "pad_token_id": tokenizer.pad_id,
    }
    if network.sentence_head:
        settings["id2label"] = dict(enumerate(config.labels))
        settings["label2id"] = {label: index for index, label in enumerate(config.labels)}
    write_json(folder / "config.json", settings)
    write_tensors(folder / "model.safetensors", {their_name(BERT, name): x for name, x in network.state_dict().items()})

    pipeline = tokenizer.pipeline.to_str()
    (folder / "tokenizer.json").write_text(pipeline, encoding="utf-8")
    normalizer = json.loads(pipeline).get("normalizer") or {}
    options = {"do_lower_case": normalizer.get("lowercase", False), "strip_accents": normalizer.get("strip_accents")}
    write_json(
        folder / "tokenizer_config.json",
        {"tokenizer_class": "BertTokenizer", "model_max_length": config.max_tokens, **options},
    )
