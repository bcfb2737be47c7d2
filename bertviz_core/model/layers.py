"""torch's basic layers, built as a `Config` asks."""

import torch
from torch import nn

from bertviz_core.model.config import Config

ALL = slice(None)  # as an index: every token, or the whole vocabulary


def make_linear(config: Config, part: str, in_features: int, out_features: int) -> nn.Linear:
    return nn.Linear(in_features, out_features, bias=part not in config.no_bias)


def make_norm(config: Config, width: int | None = None) -> nn.LayerNorm | nn.RMSNorm:
    """LayerNorm subtracts the mean and divides by the standard deviation. RMSNorm divides by the root mean square."""
    if config.norm == "rms":
        return nn.RMSNorm(width or config.width, config.norm_eps)
    return nn.LayerNorm(width or config.width, config.norm_eps, bias="norm" not in config.no_bias)


def make_embedding(rows: int, width: int) -> nn.Embedding:
    """A learned vector for each of `rows` ids. It is left uninitialised, since it is usually loaded next."""
    return nn.Embedding.from_pretrained(torch.empty(rows, width), freeze=False)
