"""Faster routes to the same numbers, tested against the plain ones. Nothing here is needed to understand the model."""

import os
from collections.abc import Iterable
from typing import Any, cast

import torch
from torch import Tensor, nn

from bertviz_core.model.attention import MultiHeadAttention, make_attn_mask, mask_rows
from bertviz_core.model.block import MLP, Block, PreNormBlock
from bertviz_core.model.heads import CausalLMHead, MaskedLMHead
from bertviz_core.model.layers import ALL
from bertviz_core.model.tap import BufferTap, Tap, no_tap, scoped
from bertviz_core.model.transformer import Transformer

# oneDNN keeps a kernel of almost 1 MB for each shape that it has met, and by default 1,024 of them.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")  # torch keeps as many again, in each thread

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"  # without it, oneDNN wins only at a few rows
MIN_WEIGHTS = 256 * 256  # weights; below this, setting the kernel up costs more than it saves
# Past so many rows, torch's default kernel (MKL) takes over. It uses AVX-512 well only on Intel's processors: on AMD's,
# oneDNN can be twice as fast even for a full batch.
MAX_ROWS = 1536 if HAS_AVX512 and "Intel" not in str(getattr(torch.cpu, "get_capabilities", str)()) else 24
MAX_DOWN_PROJ_ROWS = 256 if HAS_AVX512 else MAX_ROWS  # a down projection is faster in oneDNN up to here
FUSED = {  # the activations that oneDNN can apply as it multiplies, by its names for them
    "gelu": ("gelu", (), "none"),
    "gelu_tanh": ("gelu", (), "tanh"),
}


class _OneDNNLinear(torch.autograd.Function):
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
        return _OneDNNLinear.forward(gradients[0].contiguous(), ctx.saved_tensors[0].T, None), None, None


class FastLinear(nn.Linear):
    """A linear layer that picks its kernel on the CPU: oneDNN's for short texts, where reading weights is the cost."""

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self._parameters["weight"], self._parameters["bias"]  # faster than the attributes
        assert weight is not None
        rows = x.numel() // self.in_features
        is_frozen = not (weight.requires_grad or (bias is not None and bias.requires_grad))
        if rows > 1 and x.is_cpu and is_frozen:  # one row is fastest as it is
            if rows <= MAX_ROWS or (rows <= MAX_DOWN_PROJ_ROWS and self.in_features > 2 * self.out_features):
                return (_OneDNNLinear.apply if x.requires_grad else _OneDNNLinear.forward)(x, weight, bias)
            if rows > MAX_DOWN_PROJ_ROWS and bias is not None:
                # torch would first fill the output with the bias, and then read it all again.
                return nn.functional.linear(x, weight).add_(bias)
        return nn.functional.linear(x, weight, bias)


class FastMLP(MLP):
    """The bias and the activation are applied to each tile of the product while it is in the processor's cache."""

    fused: tuple[str, tuple[()], str]

    def forward(self, x: Tensor, tap: Tap) -> Tensor:
        activated = self.gate_proj or self.up_proj
        weight, bias, rows = activated.weight, activated.bias, x.shape[:-1].numel()
        is_faster = rows > 1 and (HAS_AVX512 or rows <= MAX_ROWS)
        if not (is_faster and x.is_cpu) or x.requires_grad or weight.requires_grad:
            return super().forward(x, tap)
        neurons = torch.ops.mkldnn._linear_pointwise(x, weight, bias, *self.fused)
        if self.gate_proj:
            neurons = tap("gates", neurons) * self.up_proj(x)
        return tap("feed_forward_output", self.down_proj(tap("neurons", neurons)))


class FastMaskedLMHead(MaskedLMHead):
    """The embedding matrix is the largest of all, and is multiplied by only a few rows."""

    def forward(self, hidden: Tensor, embeddings: Tensor, vocab_ids: Tensor | slice = ALL) -> Tensor:
        is_few = 1 < hidden.shape[:-1].numel() <= MAX_ROWS
        if is_few and hidden.is_cpu and not torch.is_grad_enabled():
            transformed = self.norm(self.activation(self.dense(hidden)))
            return _OneDNNLinear.forward(transformed, embeddings[vocab_ids], self.bias[vocab_ids])
        return super().forward(hidden, embeddings, vocab_ids)


class FastRMSNorm(nn.RMSNorm):
    """Four steps where torch takes ten on the CPU: √(mean x² + ε) is the hypotenuse of |x| and √(nε), over √n."""

    def forward(self, x: Tensor) -> Tensor:
        floor, gain = cast("Iterable[Tensor]", self._buffers.values())  # faster than the attributes
        return x / torch.linalg.vector_norm(x, dim=-1, keepdim=True).hypot(floor) * gain


def _store_column_major(decoder: Transformer) -> None:
    """In generation a matrix multiplies one vector at a time. Up projections are then a fifth faster column-major."""
    linears = [module for module in decoder.layers.modules() if isinstance(module, nn.Linear)]
    up_projections = [linear.weight for linear in linears if linear.out_features > 2 * linear.in_features]
    for matrix in (decoder.output_embeddings, *up_projections):
        matrix.data = matrix.data.T.contiguous().T


def _suits_onednn(linear: nn.Linear) -> bool:
    return HAS_ONEDNN and linear.weight.numel() >= MIN_WEIGHTS and linear.weight.is_contiguous()


def optimize_for_inference(network: nn.Module) -> None:
    """Swap in the fast modules, in place. The network must not be trained afterwards."""
    decoder = getattr(network, "decoder", None) or network
    if (
        type(decoder) is Transformer
        and isinstance(decoder.lm_head, CausalLMHead)
        and decoder.config.positions != "learned"
    ):
        _store_column_major(decoder)  # not GPT-2's, whose weights can stay in their file
    fused = FUSED.get(network.config.activation) if type(network) is Transformer else None
    for module in network.modules():
        if isinstance(module, Block | MultiHeadAttention | MLP):
            vars(module).update(module.named_children())  # torch's own look-up of a submodule is slow
        if type(module) is nn.Linear and _suits_onednn(module):
            module.__class__ = FastLinear
        elif type(module) is MLP and _suits_onednn(module.up_proj) and fused:
            module.__class__ = FastMLP
            cast(FastMLP, module).fused = fused
        elif type(module) is MaskedLMHead and _suits_onednn(module.dense):
            module.__class__ = FastMaskedLMHead
        elif type(module) is nn.RMSNorm and module.eps is not None:
            root = len(module.weight) ** 0.5
            module.register_buffer("floor", torch.tensor(root * module.eps**0.5), persistent=False)
            module.register_buffer("gain", root * module.weight.detach(), persistent=False)
            module.__class__ = FastRMSNorm


def attention_sublayer(
    block: Block, x: Tensor, attn_mask: Tensor | None, tap: Tap, rows: slice = ALL, start_pos: int = 0
) -> Tensor:
    """The first half of `block.forward`, up to the residual sum x + attention(x), for the tokens in `rows` alone."""
    normed = tap("attention_input", block.attention_norm(x)) if isinstance(block, PreNormBlock) else x
    if rows is ALL:
        return x + block.attention(normed, attn_mask, tap, start_pos)
    query_pos = start_pos + rows.indices(x.shape[1])[0]
    return x[:, rows] + block.attention(normed[:, rows], mask_rows(rows, attn_mask), tap, query_pos, normed, start_pos)


def mlp_sublayer(block: Block, residual: Tensor) -> Tensor:
    """The rest of `block.forward`, from that sum on. No token sees another here, so any of them can be left out."""
    if isinstance(block, PreNormBlock):
        return residual + block.mlp(block.mlp_norm(residual), no_tap)
    x = block.attention_norm(residual)
    return block.mlp_norm(x + block.mlp(x, no_tap))


def forward_summary(network: Transformer, ids: Tensor, segment_ids: Tensor, lengths: Tensor | None) -> Tensor:
    """`network.summary(network(…))`, with the last layer computed for [CLS] alone."""
    if network.config.causal or network.config.summary_mean:
        return network.summary(network(ids, segment_ids, lengths), lengths)
    x = network.embeddings(ids, segment_ids, no_tap)
    attn_mask = make_attn_mask(x, lengths, causal=False)
    *blocks, last = cast(Iterable[Block], network.layers)
    for block in blocks:
        x = block(x, attn_mask, no_tap)
    return network.final_norm(mlp_sublayer(last, attention_sublayer(last, x, attn_mask, no_tap, slice(1))))[:, 0]


@torch.inference_mode()
def forward_unpadded(network: Transformer, ids: Tensor, segment_ids: Tensor, lengths: Tensor, tap: BufferTap) -> Tensor:
    """`network.forward_read_only(…)`, but padding skips each MLP, which is two thirds of the work."""
    x = network.embeddings(ids, segment_ids, scoped("embeddings", tap))
    attn_mask = make_attn_mask(x, lengths, network.config.causal)
    real = (torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]).nonzero(as_tuple=True)
    for index, block in enumerate(cast(Iterable[Block], network.layers)):
        layer_tap = scoped(f"layers.{index}", tap)
        residual = attention_sublayer(block, x, attn_mask, layer_tap)
        x = layer_tap("output", x.index_put_(real, mlp_sublayer(block, residual[real])))
    return network.final_norm(x)
