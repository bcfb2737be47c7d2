"""The parameters of an architecture, counted on the real modules."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import nn

from bertviz_core.model.config import Config
from bertviz_core.model.encoder_decoder import TRANSFORMER_2017, EncoderDecoder
from bertviz_core.model.transformer import Transformer

# The part that a parameter belongs to: that of the first module in its name that is listed here.
PARTS = {
    "tokens": "Token embeddings",
    "positions": "Positions and segments",
    "segments": "Positions and segments",
    "attention": "Self-attention",
    "cross_attention": "Cross-attention",
    "mlp": "Feed-forward",
    "norm": "LayerNorms",
    "attention_norm": "LayerNorms",
    "cross_attention_norm": "LayerNorms",
    "mlp_norm": "LayerNorms",
    "pooler": "Pooler",
}
PRETRAINING_HEADS = ("lm_head", "nsp_head")
STACKS = {"layers": "encoder", "encoder": "encoder", "decoder": "decoder"}


@dataclass(frozen=True)
class Architecture:
    name: str
    config: Config
    has_decoder: bool = False


PUBLISHED = (
    Architecture("Transformer, 2017", TRANSFORMER_2017, has_decoder=True),
    Architecture("BERT-Base", Config()),
    Architecture("BERT-Large", Config(width=1024, layers=24, heads=16, ffn_width=4096)),
)


@dataclass(frozen=True)
class ParameterGroup:
    part: str
    stack: str  # "encoder", "decoder", or "" outside the layers
    layer: int  # counted from 1; 0 outside the layers


@dataclass(frozen=True)
class ParameterCount:
    architecture: Architecture
    groups: dict[ParameterGroup, int]
    pretraining_heads: int  # not in `total`: they are thrown away after pre-training

    @property
    def total(self) -> int:
        return sum(self.groups.values())

    def of(self, part: str) -> int:
        return sum(count for group, count in self.groups.items() if group.part == part)


def count_parameters(architecture: Architecture) -> ParameterCount:
    with torch.device("meta"):  # shapes alone, so billions of parameters take no memory
        network: nn.Module = (
            EncoderDecoder(architecture.config) if architecture.has_decoder else Transformer(architecture.config)
        )
    groups: Counter[ParameterGroup] = Counter()
    heads = 0
    for name, parameter in network.named_parameters():
        path = name.split(".")
        if path[0] in PRETRAINING_HEADS:
            heads += parameter.numel()
            continue
        part, stack = next(PARTS[module] for module in path if module in PARTS), STACKS.get(path[0], "")
        groups[ParameterGroup(part, stack, int(path[1]) + 1 if stack else 0)] += parameter.numel()
    return ParameterCount(architecture, dict(groups), heads)
