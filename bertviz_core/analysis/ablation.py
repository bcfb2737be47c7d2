"""Switch off several heads together, and see what is left of a prediction."""

from collections.abc import Collection

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.head_sweep import batch_size
from bertviz_core.analysis.outputs import measured
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.question import Question, answer_name, head_logits, intact_logits, output_of
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.tap import Tap

Head = tuple[int, int]  # layer and head, from 0

PRUNED_FRACTIONS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0)
ORDERS = ("Most needed first", "At random", "Smallest effect first")


def silencing(on: Tensor) -> Tap:
    """A tap that zeroes the output of each head for which `on`, (batch, layers, heads), is False."""
    gates = {f"layers.{layer}.head_outputs": gate[..., None, None] for layer, gate in enumerate(on.unbind(1))}
    return lambda name, tensor: tensor * gates[name] if name in gates else tensor


@torch.no_grad()
def logits_with(reader: Reader, question: Question, on: Tensor) -> Tensor:
    """(variants, answers) scores on the CPU, for (variants, layers, heads) switches."""
    hidden = reader.run([question.encode(reader)] * len(on), silencing(on.to(reader.device)))
    return head_logits(reader, question, hidden[:, question.rows]).cpu()


def logits_without(reader: Reader, question: Question, off: Collection[Head]) -> Tensor:
    """(answers,) scores with these heads off."""
    layers, heads = reader.config.layers, reader.config.heads
    on = torch.ones(1, layers, heads, dtype=torch.bool)
    for layer, head in off:
        if layer not in range(layers) or head not in range(heads):
            raise ExplorerError(f"There is no head {quoted((layer, head))}: the last is ({layers - 1}, {heads - 1}).")
        on[0, layer, head] = False
    return logits_with(reader, question, on)[0]


def side_by_side(reader: Reader, question: Question, before: Tensor, after: Tensor, count: int = 4) -> pd.DataFrame:
    """The followed answer, then the top answers of either set of logits, with their probabilities or scores in both."""
    output, possible = output_of(reader, question), int(before.isfinite().sum())
    tops = [logits.topk(min(most, possible)).indices.tolist() for logits, most in ((before, count), (after, 2))]
    shown = list(dict.fromkeys([question.target, *tops[0], *tops[1]]))
    return pd.DataFrame(
        {
            "answer": [answer_name(reader, question, answer) for answer in shown],
            "intact": output.shown(before.double())[shown].numpy(),
            "ablated": output.shown(after.double())[shown].numpy(),
        }
    )


def switch_off(reader: Reader, question: Question, off: Collection[Head]) -> pd.DataFrame:
    """The top answers, intact and with the (layer, head) pairs of `off` zeroed. They index from 0."""
    return side_by_side(reader, question, intact_logits(reader, question), logits_without(reader, question, off))


def in_order(falls: Tensor, order: str) -> list[Head]:
    """Every head, in one of ORDERS. `falls` is the effect of each on its own."""
    chance = torch.rand(falls.shape, generator=torch.Generator().manual_seed(0))
    keys = dict(zip(ORDERS, (-falls, chance, falls.abs()), strict=True))[order]
    return [divmod(index, falls.shape[1]) for index in keys.flatten().argsort(stable=True).tolist()]


def pruning(reader: Reader, question: Question, falls: Tensor, progress: Progress = silent) -> pd.DataFrame:
    """The followed answer as more and more heads go, in each of ORDERS: order, heads_off, and each measure."""
    counts = sorted({0, *(round(fraction * falls.numel()) for fraction in PRUNED_FRACTIONS)})
    table = pd.DataFrame([(order, count) for order in ORDERS for count in counts], columns=["order", "heads_off"])
    on = torch.ones(len(table), *falls.shape, dtype=torch.bool)
    for switches, order, count in zip(on, table.order, table.heads_off, strict=True):
        for head in in_order(falls, order)[:count]:
            switches[head] = False
    output = output_of(reader, question)
    found: list[Tensor] = []
    for batch in on.split(batch_size(reader, len(question.encode(reader)))):
        progress(len(found), len(on))
        found.extend(output.followed(logits_with(reader, question, batch), question.target))
    odds = torch.stack(found).double()
    return table.assign(**{measure: measured(odds, measure).numpy() for measure in output.measures})
