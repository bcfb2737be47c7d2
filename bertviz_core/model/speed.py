"""Quicker routes to the same numbers. Nothing here is needed to understand the model."""

import torch
from torch import Tensor, nn

from bertviz_core.model.bert import Bert
from bertviz_core.model.heads import NextWordHead
from bertviz_core.model.tap import no_tap

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
LARGE = 256 * 256  # weights; below this, setting the kernel up costs more than it saves
# Past so many rows, the usual kernel is as quick. That is Intel's, which is at its best on Intel's processors.
MOST_ROWS = 12 if "Intel" in str(getattr(torch.cpu, "get_capabilities", str)()) else 384


class QuickLinear(nn.Linear):
    """A linear layer that uses oneDNN's kernel for short texts on the CPU, where reading the weights is the cost."""

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self._parameters["weight"], self._parameters["bias"]  # quicker than the attributes
        assert weight is not None
        short = 1 < x.numel() // self.in_features <= MOST_ROWS  # one row is quicker without
        if short and x.is_cpu and not (x.requires_grad or weight.requires_grad):
            return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
        return nn.functional.linear(x, weight, bias)


class QuickRMSNorm(nn.RMSNorm):
    """Four steps where torch takes ten on the CPU: √(mean x² + ε) is the hypotenuse of |x| and √(nε), over √n."""

    floor: Tensor
    gain: Tensor

    def forward(self, x: Tensor) -> Tensor:
        return x / torch.linalg.vector_norm(x, dim=-1, keepdim=True).hypot(self.floor) * self.gain


def _lay_out_by_input(writer: Bert) -> None:
    """Its largest matrix meets one vector at a time, which is a fifth quicker with this order in memory."""
    table = writer.word_table
    table.data = table.data.T.contiguous().T


def quicken(network: nn.Module) -> None:
    """For a network that only answers."""
    writer = getattr(network, "decoder", None) or network
    if type(writer) is Bert and isinstance(writer.word_head, NextWordHead) and writer.config.positions != "learned":
        _lay_out_by_input(writer)  # not GPT-2's, whose weights can stay in their file
    for module in network.modules():
        if (
            type(module) is nn.Linear
            and HAS_ONEDNN
            and module.weight.numel() >= LARGE
            and module.weight.is_contiguous()
        ):
            module.__class__ = QuickLinear
        elif type(module) is nn.RMSNorm and module.eps is not None:
            root = len(module.weight) ** 0.5
            module.register_buffer("floor", torch.tensor(root * module.eps**0.5), persistent=False)
            module.register_buffer("gain", root * module.weight.detach(), persistent=False)
            module.__class__ = QuickRMSNorm


def summary_alone(network: Bert, ids: Tensor, segment_ids: Tensor, lengths: Tensor | None) -> Tensor:
    """`network.summary(network(…))`, with the last layer computed for [CLS] alone."""
    if network.config.causal or network.config.summary_mean:
        return network.summary(network(ids, segment_ids, lengths), lengths)
    return network.run_layers(network.embeddings(ids, segment_ids, no_tap), lengths, rows=slice(1))[:, 0]
