"""Switch off every head in turn, without paying for a whole pass each.

Three savings, none of which changes the result:
- Nothing before a head's layer depends on it, so each variant starts from the intact pass, after that attention.
- The variants of a layer run as one batch, so the weights are read once for all of them.
- The last layer and the task's head compute only the position that the answer is read from.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.outputs import Output, fall, measured
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.question import Question, followed, output_of
from bertviz_core.analysis.reader import Reader
from bertviz_core.model.block import ALL, Block
from bertviz_core.model.tap import Recorder, no_tap

CPU_BATCH_TOKENS = 512  # all the variants of one batch together; this bounds the memory
GPU_BATCH_TOKENS = 8192
ROUNDING = 1e-6  # a change of this share or less comes from float32, not from the head

Remember = Callable[[Callable[..., Tensor]], Callable[..., Any]]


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


def add_attention(block: Block, x: Tensor, allowed: Tensor | None, rows: slice) -> Tensor:
    """The first half of a block, for the tokens in `rows`: their vectors plus what attention brings them."""
    return block.look_around(x, allowed, no_tap, rows)


def finish_block(block: Block, summed: Tensor) -> Tensor:
    """The second half, in which each token is on its own."""
    return block.work_alone(summed, no_tap)


def head_shares(block: Block, head_outputs: Tensor, heads: slice) -> Tensor:
    """(heads, tokens, width): what each head adds to the tokens. The output projection is the sum of these."""
    columns = block.attention.output.weight.T.unflatten(0, (block.attention.heads, -1))  # (heads, d, width)
    return head_outputs[0, heads] @ columns[heads]


@torch.no_grad()
def sweep_heads(
    reader: Reader, question: Question, progress: Progress = silent, remember: Remember = lambda step: step
) -> Sweep:
    """`remember` wraps the work on one batch. With a cache there, an interrupted sweep goes on where it stopped."""
    config, blocks = reader.config, cast(list[Block], list(reader.network.layers))
    seen = Recorder("embeddings.output", "layers.*.output", "*.attention_output", "*.head_outputs")
    hidden = reader.run([question.encode(reader)], seen)
    inputs = seen.matching("*.output")

    def odds_from(vectors: Tensor) -> Tensor:
        return followed(reader, question, vectors).cpu()

    def without_each(reader: Reader, question: Question, layer: int, first: int, count: int) -> Tensor:
        shares = head_shares(blocks[layer], seen[f"layers.{layer}.head_outputs"], slice(first, first + count))
        summed = inputs[layer] + seen[f"layers.{layer}.attention_output"] - shares  # (variants, tokens, width)
        x = blocks[layer].work_alone(summed[:, question.rows if layer == config.layers - 1 else ALL], no_tap)
        return odds_from(reader.network.run_layers(x, start=layer + 1, rows=question.rows))

    size, step, odds = batch_size(reader, hidden.shape[1]), remember(without_each), []
    for layer in range(config.layers):
        for first in range(0, config.heads, size):
            progress(layer * config.heads + first, config.layers * config.heads)
            odds.append(step(reader, question, layer, first, size))
    progress(config.layers * config.heads, config.layers * config.heads)
    intact, without = odds_from(hidden[:, question.rows])[0], torch.cat(odds).view(config.layers, config.heads)
    unchanged = without.isclose(intact, rtol=ROUNDING, atol=0)
    return Sweep(intact, intact.where(unchanged, without), output_of(reader, question))
