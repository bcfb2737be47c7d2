"""Change every head in turn, without paying for a whole pass each.

Four savings, none of which changes the result:
- Nothing before a head's layer depends on it, so each variant branches off one recorded pass, after that attention.
- Variants run as one batch, which each joins at its own layer, so the weights are read once for all of them.
- The last layer and the task's head compute only the position that the answer is read from.
- In a causal model, the tokens before the first that changes keep their recorded keys and values.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.outputs import Output, fall, measured
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.question import Question, followed, output_of
from bertviz_core.analysis.reader import Reader
from bertviz_core.model.attention import make_attn_mask, mask_rows
from bertviz_core.model.block import Block
from bertviz_core.model.fast_paths import attention_sublayer, mlp_sublayer
from bertviz_core.model.layers import ALL
from bertviz_core.model.tap import Recorder, no_tap
from bertviz_core.text.encoded import Encoded

CPU_BATCH_TOKENS = 768  # all the variants of one batch together; this bounds the memory
GPU_BATCH_TOKENS = 8192
BATCH_LOGITS = 5_000_000
ROUNDING = 1e-6  # a change of this share or less comes from float32, not from the head

Remember = Callable[[Callable[..., Tensor]], Callable[..., Any]]
Branch = Callable[[int, slice], Tensor]  # a layer and some of its variants, to their vectors halfway through it


class Sweep(NamedTuple):
    """The log-odds of the followed answer, or a regression's score."""

    intact: Tensor  # a single number
    without: Tensor  # (layers, heads): with that one head off
    output: Output = Output.SOFTMAX

    def falls(self, measure: str | None = None) -> Tensor:
        """(layers, heads). Above zero, the answer needs the head; below, it does better without."""
        return fall(self.intact, self.without, self.output.measure(measure)).float()

    def table(self, measure: str | None = None) -> pd.DataFrame:
        """A row per head, the largest fall first. Layers and heads count from 1."""
        measure = self.output.measure(measure)
        falls, heads = self.falls(measure).flatten(), self.without.shape[1]
        order = falls.argsort(descending=True, stable=True)
        after = measured(self.without.double(), measure).flatten()
        columns = {"layer": order // heads + 1, "head": order % heads + 1, "fall": falls[order], measure: after[order]}
        return pd.DataFrame({name: column.numpy() for name, column in columns.items()})


def batch_size(reader: Reader, tokens: int) -> int:
    return max(1, (CPU_BATCH_TOKENS if reader.device.type == "cpu" else GPU_BATCH_TOKENS) // tokens)


def head_shares(block: Block, head_outputs: Tensor, heads: slice) -> Tensor:
    """(heads, tokens, width): what each head adds to the tokens. The output projection is the sum of these."""
    columns = block.attention.output.weight.T.unflatten(0, (block.attention.heads, -1))  # (heads, d, width)
    return head_outputs[0, heads] @ columns[heads]


class Trunk:
    """One recorded pass, from which variants branch off. They hold only the tokens from position `first` on."""

    def __init__(self, reader: Reader, encoded: Encoded, rows: slice, first: int = 0) -> None:
        """`rows` are the positions that the answer is read from. Only in a causal model may `first` be above 0."""
        self.network, self.blocks, self.first = reader.network, cast(list[Block], list(reader.network.layers)), first
        earlier = ("*.keys", "*.values") if first else ()
        self.seen = Recorder("embeddings.output", "layers.*.output", "*.attention_output", "*.head_outputs", *earlier)
        hidden = reader.run([encoded], self.seen)
        self.last = hidden[:, rows]
        self.inputs = [x[:, first:] for x in self.seen.matching("*.output")]  # of each layer
        self.rows = slice(rows.start - first, rows.stop - first) if first else rows
        self.allowed = mask_rows(slice(first, None), make_attn_mask(hidden, None, reader.config.causal))

    def head_outputs(self, layer: int) -> Tensor:
        return self.seen[f"layers.{layer}.head_outputs"][:, :, self.first :]

    def with_each_head(self, layer: int, heads: slice, instead: Tensor | float) -> Tensor:
        """(heads, tokens, width): what `attention_sublayer` gives, if one head's output is replaced in each variant."""
        changes = head_shares(self.blocks[layer], instead - self.head_outputs(layer), heads)
        summed = self.inputs[layer] + self.seen[f"layers.{layer}.attention_output"][:, self.first :]
        return (summed + changes)[:, self._needed(layer)]

    def look_around(self, layer: int, x: Tensor) -> Tensor:
        """The first half of a layer, for (variants, tokens, width) inputs."""

        def with_earlier(name: str, tensor: Tensor) -> Tensor:
            if name not in ("keys", "values"):
                return tensor
            earlier = self.seen[f"layers.{layer}.{name}"][:, :, : self.first]
            return torch.cat([earlier.expand(len(tensor), -1, -1, -1), tensor], dim=2)

        tap = with_earlier if self.first else no_tap
        return attention_sublayer(self.blocks[layer], x, self.allowed, tap, self._needed(layer), self.first)

    def finish(self, variants: range, each: int, branch: Branch) -> Tensor:
        """The last vectors of some variants, at `rows`. They are numbered layer after layer, `each` to a layer."""
        x = None
        for layer in range(variants.start // each, len(self.blocks)):
            halves = [] if x is None else [self.look_around(layer, x)]
            if (stop := variants.stop - layer * each) > 0:
                halves.append(branch(layer, slice(max(0, variants.start - layer * each), min(stop, each))))
            x = mlp_sublayer(self.blocks[layer], torch.cat(halves) if len(halves) > 1 else halves[0])
        return self.network.final_norm(x)

    def _needed(self, layer: int) -> slice:
        return self.rows if layer == len(self.blocks) - 1 else ALL


def in_batches(count: int, size: int, progress: Progress) -> Iterator[range]:
    """The numbers below `count`, in batches of about one length, and of `size` at most."""
    size = math.ceil(count / math.ceil(count / size))
    for start in range(0, count, size):
        progress(start, count)
        yield range(start, min(start + size, count))
    progress(count, count)


@torch.no_grad()
def sweep_heads(
    reader: Reader, question: Question, progress: Progress = silent, remember: Remember = lambda step: step
) -> Sweep:
    """`remember` wraps the work on one batch. With a cache there, an interrupted sweep goes on where it stopped."""
    layers, heads, encoded = reader.config.layers, reader.config.heads, question.encode(reader)
    trunk = Trunk(reader, encoded, question.rows)
    one_row = question.rows != ALL  # such vectors are small, and wait, so that the word table is read only once

    def without_each(reader: Reader, question: Question, variants: range) -> Tensor:
        last = trunk.finish(variants, heads, lambda layer, some: trunk.with_each_head(layer, some, 0))
        return (last if one_row else followed(reader, question, last)).cpu()

    step, batches = remember(without_each), in_batches(layers * heads, batch_size(reader, len(encoded)), progress)
    found = torch.cat([step(reader, question, variants) for variants in batches]).to(reader.device)
    if one_row:
        parts = torch.cat([trunk.last, found]).split(max(1, BATCH_LOGITS // reader.config.vocab_size))
        odds = torch.cat([followed(reader, question, part) for part in parts]).cpu()
    else:
        odds = torch.cat([followed(reader, question, trunk.last), found]).cpu()
    intact, without = odds[0], odds[1:].view(layers, heads)
    unchanged = without.isclose(intact, rtol=ROUNDING, atol=0)
    return Sweep(intact, intact.where(unchanged, without), output_of(reader, question))
