"""Quicker routes to the same numbers. Nothing here is needed to understand the model."""

import os
from collections.abc import Iterable
from typing import Any, cast

import torch
from torch import Tensor, nn

from bertviz_core.model.attention import MultiHeadAttention, allowed_links
from bertviz_core.model.bert import Bert
from bertviz_core.model.block import Block, FeedForward
from bertviz_core.model.heads import EVERY_WORD, MaskedWordHead, NextWordHead
from bertviz_core.model.tap import Keeper, no_tap, within

# oneDNN keeps a kernel of almost 1 MB for each shape that it has met, and by default 1,024 of them.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"  # without it, oneDNN wins only at a few rows
LARGE = 256 * 256  # weights; below this, setting the kernel up costs more than it saves
# Past so many rows, the usual kernel is as quick. That is Intel's, which is at its best on Intel's processors.
MOST_ROWS = 384 if HAS_AVX512 and "Intel" not in str(getattr(torch.cpu, "get_capabilities", str)()) else 24
MANY_ROWS = 256 if HAS_AVX512 else MOST_ROWS  # a layer that narrows is quicker in oneDNN up to here
FUSED = {  # the activations that oneDNN can apply as it multiplies, by its names for them
    "gelu": ("gelu", (), "none"),
    "gelu_tanh": ("gelu", (), "tanh"),
}


class _FixedProduct(torch.autograd.Function):
    """oneDNN's product has no gradient of its own. This gives it one, with respect to the input alone."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(inputs[1])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return gradients[0] @ ctx.saved_tensors[0], None, None


class QuickLinear(nn.Linear):
    """A linear layer that picks its kernel on the CPU: oneDNN's for short texts, where reading weights is the cost."""

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self._parameters["weight"], self._parameters["bias"]  # quicker than the attributes
        assert weight is not None
        rows = x.numel() // self.in_features
        is_fixed = not (weight.requires_grad or (bias is not None and bias.requires_grad))
        if rows > 1 and x.is_cpu and is_fixed:  # one row is quickest as it is
            if rows <= MOST_ROWS or (rows <= MANY_ROWS and self.in_features > 2 * self.out_features):
                return (_FixedProduct.apply if x.requires_grad else _FixedProduct.forward)(x, weight, bias)
            if rows > MANY_ROWS and bias is not None:  # torch would write the bias first, and read it all again
                return nn.functional.linear(x, weight).add_(bias)
        return nn.functional.linear(x, weight, bias)


class QuickFeedForward(FeedForward):
    """The bias and the bend are applied to each tile of the product while it is still in the processor's cache."""

    fused: tuple[str, tuple[()], str]

    def widen_and_bend(self, x: Tensor) -> Tensor:
        weight, bias, rows = self.widen.weight, self.widen.bias, x.shape[:-1].numel()
        is_quicker = rows > 1 and (HAS_AVX512 or rows <= MOST_ROWS)
        if is_quicker and x.is_cpu and not (x.requires_grad or weight.requires_grad):
            return torch.ops.mkldnn._linear_pointwise(x, weight, bias, *self.fused)
        return super().widen_and_bend(x)


class QuickWordHead(MaskedWordHead):
    """The table of words is the largest matrix of all, and meets only a few rows."""

    def forward(self, hidden: Tensor, token_table: Tensor, among: Tensor | slice = EVERY_WORD) -> Tensor:
        is_few = 1 < hidden.shape[:-1].numel() <= MOST_ROWS
        if is_few and hidden.is_cpu and not torch.is_grad_enabled():
            guess = self.norm(self.activation(self.dense(hidden)))
            return _FixedProduct.forward(guess, token_table[among], self.bias[among])
        return super().forward(hidden, token_table, among)


class QuickRMSNorm(nn.RMSNorm):
    """Four steps where torch takes ten on the CPU: √(mean x² + ε) is the hypotenuse of |x| and √(nε), over √n."""

    def forward(self, x: Tensor) -> Tensor:
        floor, gain = cast("Iterable[Tensor]", self._buffers.values())  # quicker than the attributes
        return x / torch.linalg.vector_norm(x, dim=-1, keepdim=True).hypot(floor) * gain


def _lay_out_by_input(writer: Bert) -> None:
    """Its matrices meet one vector at a time. Those that widen it are a fifth quicker with this order in memory."""
    linears = [module for module in writer.layers.modules() if isinstance(module, nn.Linear)]
    widening = [linear.weight for linear in linears if linear.out_features > 2 * linear.in_features]
    for matrix in (writer.word_table, *widening):
        matrix.data = matrix.data.T.contiguous().T


def _suits_onednn(linear: nn.Linear) -> bool:
    return HAS_ONEDNN and linear.weight.numel() >= LARGE and linear.weight.is_contiguous()


def quicken(network: nn.Module) -> None:
    """For a network that only answers."""
    writer = getattr(network, "decoder", None) or network
    if type(writer) is Bert and isinstance(writer.word_head, NextWordHead) and writer.config.positions != "learned":
        _lay_out_by_input(writer)  # not GPT-2's, whose weights can stay in their file
    fused = FUSED.get(network.config.activation) if type(network) is Bert else None
    for module in network.modules():
        if isinstance(module, Block | MultiHeadAttention | FeedForward):
            vars(module).update(module.named_children())  # torch finds a part only after a failed look-up
        if type(module) is nn.Linear and _suits_onednn(module):
            module.__class__ = QuickLinear
        elif type(module) is FeedForward and _suits_onednn(module.widen) and fused:
            module.__class__ = QuickFeedForward
            cast(QuickFeedForward, module).fused = fused
        elif type(module) is MaskedWordHead and _suits_onednn(module.dense):
            module.__class__ = QuickWordHead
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


@torch.inference_mode()
def without_padding(network: Bert, ids: Tensor, segment_ids: Tensor, lengths: Tensor, tap: Keeper) -> Tensor:
    """`network.watch(…)`, but padding skips each layer's second half, which is two thirds of the work."""
    x = network.embeddings(ids, segment_ids, within("embeddings", tap))
    allowed = allowed_links(x, lengths, network.config.causal)
    real = (torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]).nonzero(as_tuple=True)
    for index, block in enumerate(cast(Iterable[Block], network.layers)):
        inside = within(f"layers.{index}", tap)
        summed = block.look_around(x, allowed, inside)
        x = inside("output", x.index_put_(real, block.work_alone(summed[real], no_tap)))
    return network.final_norm(x)
