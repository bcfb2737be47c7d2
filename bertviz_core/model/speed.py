"""Quicker routes to the same numbers. Nothing here is needed to understand the model."""

import torch
from torch import Tensor, nn

from bertviz_core.model.bert import Bert
from bertviz_core.model.tap import no_tap

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
LARGE = 256 * 256  # weights; below this, setting the kernel up costs more than it saves
MOST_ROWS = 384  # past this, the usual kernel is as quick


class QuickLinear(nn.Linear):
    """A linear layer that uses oneDNN's kernel for short texts on the CPU, where reading the weights is the cost."""

    def forward(self, x: Tensor) -> Tensor:
        short = 0 < x.numel() <= MOST_ROWS * self.in_features
        if x.requires_grad or self.weight.requires_grad or not x.is_cpu or not short:
            return super().forward(x)
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")


def quicken(network: nn.Module) -> None:
    """For a network that only answers. Its weights stay where they are."""
    for module in network.modules() if HAS_ONEDNN else []:
        if type(module) is nn.Linear and module.weight.numel() >= LARGE and module.weight.is_contiguous():
            module.__class__ = QuickLinear


def summary_alone(network: Bert, ids: Tensor, segment_ids: Tensor, lengths: Tensor | None) -> Tensor:
    """`network.summary(network(…))`, with the last layer computed for [CLS] alone."""
    if network.config.causal or network.config.summary_mean:
        return network.summary(network(ids, segment_ids, lengths), lengths)
    return network.run_layers(network.embeddings(ids, segment_ids, no_tap), lengths, rows=slice(1))[:, 0]
