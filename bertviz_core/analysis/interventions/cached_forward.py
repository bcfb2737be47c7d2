"""Many variants of one forward pass, for head ablation and activation patching, without a whole pass for each.

None of these savings changes the result:
- Nothing before a head's layer depends on it, so each variant branches off one recorded pass, after that attention.
- Variants run as one batch, which each joins at its own layer, so the weights are read once for all of them.
- The last layer computes only the positions that the answer is read from.
- In a causal model, the tokens before the first that changes come from a KV cache.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress
from bertviz_core.model.attention import make_attn_mask, mask_rows
from bertviz_core.model.block import Block
from bertviz_core.model.fast_paths import attention_sublayer, mlp_sublayer
from bertviz_core.model.layers import ALL
from bertviz_core.model.tap import Recorder, no_tap
from bertviz_core.text.encoded import Encoded

CPU_BATCH_TOKENS = 768  # all the variants of one batch together; this bounds the memory
GPU_BATCH_TOKENS = 8192
RELATIVE_TOLERANCE = 1e-6  # a relative change of this size or less is float32's rounding
Branch = Callable[[int, slice], Tensor]  # a layer and some of its variants, to their attention sublayer's output


def batch_size(model: LoadedModel, tokens: int) -> int:
    return max(1, (CPU_BATCH_TOKENS if model.device.type == "cpu" else GPU_BATCH_TOKENS) // tokens)


def head_contributions(block: Block, head_outputs: Tensor, heads: slice) -> Tensor:
    """(heads, tokens, width): what each head adds to the tokens. The output projection is the sum of these."""
    columns = block.attention.output.weight.T.unflatten(0, (block.attention.heads, -1))  # (heads, d, width)
    return head_outputs[0, heads] @ columns[heads]


class CachedForward:
    """One recorded pass, from which variants branch off. They hold only the tokens from `start_pos` on."""

    def __init__(self, model: LoadedModel, encoded: Encoded, rows: slice, start_pos: int = 0) -> None:
        """`rows` are the positions that the answer is read from. Only in a causal model may `start_pos` be above 0."""
        self.network, self.blocks, self.start_pos = (
            model.network,
            cast(list[Block], list(model.network.layers)),
            start_pos,
        )
        earlier = ("*.keys", "*.values") if start_pos else ()
        self.cache = Recorder("embeddings.output", "layers.*.output", "*.attention_output", "*.head_outputs", *earlier)
        hidden = model.run([encoded], self.cache)
        self.last_hidden = hidden[:, rows]
        self.layer_inputs = [x[:, start_pos:] for x in self.cache.matching("*.output")]  # of each layer
        self.rows = slice(rows.start - start_pos, rows.stop - start_pos) if start_pos else rows
        self.attn_mask = mask_rows(slice(start_pos, None), make_attn_mask(hidden, None, model.config.causal))

    def head_outputs(self, layer: int) -> Tensor:
        return self.cache[f"layers.{layer}.head_outputs"][:, :, self.start_pos :]

    def replace_each_head(self, layer: int, heads: slice, replacement: Tensor | float) -> Tensor:
        """(heads, tokens, width): what `attention_sublayer` gives, if one head's output is replaced in each variant."""
        changes = head_contributions(self.blocks[layer], replacement - self.head_outputs(layer), heads)
        summed = self.layer_inputs[layer] + self.cache[f"layers.{layer}.attention_output"][:, self.start_pos :]
        return (summed + changes)[:, self._needed_rows(layer)]

    def attention_sublayer(self, layer: int, x: Tensor) -> Tensor:
        """The layer's attention and residual, for (variants, tokens, width) inputs."""

        def prepend_kv_cache(name: str, tensor: Tensor) -> Tensor:
            if name not in ("keys", "values"):
                return tensor
            earlier = self.cache[f"layers.{layer}.{name}"][:, :, : self.start_pos]
            return torch.cat([earlier.expand(len(tensor), -1, -1, -1), tensor], dim=2)

        tap = prepend_kv_cache if self.start_pos else no_tap
        return attention_sublayer(self.blocks[layer], x, self.attn_mask, tap, self._needed_rows(layer), self.start_pos)

    def run_variants(self, variants: range, per_layer: int, branch: Branch) -> Tensor:
        """The last hidden states of some variants, at `rows`. Variants are numbered by layer, `per_layer` in each."""
        x = None
        for layer in range(variants.start // per_layer, len(self.blocks)):
            halves = [] if x is None else [self.attention_sublayer(layer, x)]
            if (stop := variants.stop - layer * per_layer) > 0:
                halves.append(branch(layer, slice(max(0, variants.start - layer * per_layer), min(stop, per_layer))))
            x = mlp_sublayer(self.blocks[layer], torch.cat(halves) if len(halves) > 1 else halves[0])
        return self.network.final_norm(x)

    def _needed_rows(self, layer: int) -> slice:
        return self.rows if layer == len(self.blocks) - 1 else ALL


def map_variants(run: Callable[[range], Tensor], count: int, size: int, progress: Progress) -> Tensor:
    """`run` of all `count` variants, in batches of about one length, and of `size` at most.

    An early layer's variant costs more than a late one's. Batches come from both ends in turn, so progress is even.
    """
    size = math.ceil(count / math.ceil(count / size))
    starts, results, done = deque(range(0, count, size)), dict[int, Tensor](), 0
    while starts:
        progress(done, count)
        start = starts.pop() if len(results) % 2 else starts.popleft()
        results[start] = run(variants := range(start, min(start + size, count)))
        done += len(variants)
    progress(count, count)
    return torch.cat([results[start] for start in sorted(results)])
