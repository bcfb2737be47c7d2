"""Head ablation: zero the output of some heads, or of each in turn, and measure what is left of a prediction."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.interventions.cached_forward import (
    RELATIVE_TOLERANCE,
    CachedForward,
    batch_size,
    map_variants,
)
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import OutputKind, score_drop, to_measure
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.question import Question, answer_name, head_logits, intact_logits, output_kind, target_score
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.layers import ALL
from bertviz_core.model.tap import Tap

Head = tuple[int, int]  # layer and head, from 0

PRUNED_FRACTIONS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0)
PRUNING_ORDERS = ("Most needed first", "At random", "Smallest effect first")


def head_mask_tap(head_mask: Tensor) -> Tap:
    """A tap that zeroes the output of each head for which `head_mask`, (batch, layers, heads), is False."""
    gates = {f"layers.{layer}.head_outputs": gate[..., None, None] for layer, gate in enumerate(head_mask.unbind(1))}
    return lambda name, tensor: tensor * gates[name] if name in gates else tensor


@torch.no_grad()
def masked_logits(model: LoadedModel, question: Question, head_mask: Tensor) -> Tensor:
    """(variants, answers) logits on the CPU, for a (variants, layers, heads) head mask."""
    hidden = model.run([question.encode(model)] * len(head_mask), head_mask_tap(head_mask.to(model.device)))
    return head_logits(model, question, hidden[:, question.rows]).cpu()


def ablated_logits(model: LoadedModel, question: Question, ablated: Collection[Head]) -> Tensor:
    """(answers,) logits with these heads ablated."""
    layers, heads = model.config.layers, model.config.heads
    head_mask = torch.ones(1, layers, heads, dtype=torch.bool)
    for layer, head in ablated:
        if layer not in range(layers) or head not in range(heads):
            raise ExplorerError(f"There is no head {quoted((layer, head))}: the last is ({layers - 1}, {heads - 1}).")
        head_mask[0, layer, head] = False
    return masked_logits(model, question, head_mask)[0]


def intact_vs_ablated(
    model: LoadedModel, question: Question, before: Tensor, after: Tensor, count: int = 4, **controls: Tensor
) -> pd.DataFrame:
    """The target, then the top answers of either set of logits, with their probabilities or scores in both.

    Each of the `controls` is a further set of logits, and adds a column of its name.
    """
    output, possible = output_kind(model, question), int(before.isfinite().sum())
    tops = [logits.topk(min(k, possible)).indices.tolist() for logits, k in ((before, count), (after, 2))]
    shown = list(dict.fromkeys([question.target, *tops[0], *tops[1]]))
    columns = {"intact": before, "ablated": after, **controls}
    values = {name: output.display_values(logits.double())[shown].numpy() for name, logits in columns.items()}
    return pd.DataFrame({"answer": [answer_name(model, question, answer) for answer in shown], **values})


def ablate_heads(model: LoadedModel, question: Question, ablated: Collection[Head]) -> pd.DataFrame:
    """The top answers, intact and with the `ablated` (layer, head) pairs zeroed. They index from 0."""
    return intact_vs_ablated(model, question, intact_logits(model, question), ablated_logits(model, question, ablated))


def pruning_order(importance: Tensor, order: str) -> list[Head]:
    """Every head, in one of PRUNING_ORDERS. `importance` is the effect of ablating each on its own."""
    noise = torch.rand(importance.shape, generator=torch.Generator().manual_seed(0))
    keys = dict(zip(PRUNING_ORDERS, (-importance, noise, importance.abs()), strict=True))[order]
    return [divmod(index, importance.shape[1]) for index in keys.flatten().argsort(stable=True).tolist()]


def pruning_curves(
    model: LoadedModel, question: Question, importance: Tensor, progress: Progress = no_progress
) -> pd.DataFrame:
    """The target's score as more and more heads are pruned, in each order: order, heads_off, and each measure."""
    counts = sorted({0, *(round(fraction * importance.numel()) for fraction in PRUNED_FRACTIONS)})
    table = pd.DataFrame(
        [(order, count) for order in PRUNING_ORDERS for count in counts], columns=["order", "heads_off"]
    )
    head_mask = torch.ones(len(table), *importance.shape, dtype=torch.bool)
    for mask, order, count in zip(head_mask, table.order, table.heads_off, strict=True):
        for head in pruning_order(importance, order)[:count]:
            mask[head] = False
    output = output_kind(model, question)
    scores: list[Tensor] = []
    for batch in head_mask.split(batch_size(model, len(question.encode(model)))):
        progress(len(scores), len(head_mask))
        scores.extend(output.target_score(masked_logits(model, question, batch), question.target))
    odds = torch.stack(scores).double()
    return table.assign(**{measure: to_measure(odds, measure).numpy() for measure in output.measures})


MAX_BATCH_LOGITS = 5_000_000

Memoize = Callable[[Callable[..., Tensor]], Callable[..., Any]]


class HeadImportance(NamedTuple):
    """The target's log-odds, or a regression's score, intact and with each head ablated."""

    intact: Tensor  # a single number
    ablated: Tensor  # (layers, heads): with that one head ablated
    output: OutputKind = OutputKind.SOFTMAX

    def importance(self, measure: str | None = None) -> Tensor:
        """(layers, heads): the drop in the target's score. Below zero, it does better without the head."""
        return score_drop(self.intact, self.ablated, self.output.resolve_measure(measure)).float()

    def table(self, measure: str | None = None) -> pd.DataFrame:
        """A row per head, the largest fall first. Layers and heads count from 1."""
        measure = self.output.resolve_measure(measure)
        importance, heads = self.importance(measure).flatten(), self.ablated.shape[1]
        order = importance.argsort(descending=True, stable=True)
        after = to_measure(self.ablated.double(), measure).flatten()
        columns = {
            "layer": order // heads + 1,
            "head": order % heads + 1,
            "fall": importance[order],
            measure: after[order],
        }
        return pd.DataFrame({name: column.numpy() for name, column in columns.items()})


@torch.no_grad()
def ablate_each_head(
    model: LoadedModel, question: Question, progress: Progress = no_progress, cached: Memoize = lambda step: step
) -> HeadImportance:
    """`cached` wraps the work on one batch. With a cache there, interrupted work resumes where it stopped."""
    layers, heads, encoded = model.config.layers, model.config.heads, question.encode(model)
    forward = CachedForward(model, encoded, question.rows)
    one_row = question.rows != ALL  # then all variants share one product with the large vocabulary matrix

    def ablate_batch(model: LoadedModel, question: Question, variants: range) -> Tensor:
        last = forward.run_variants(variants, heads, lambda layer, some: forward.replace_each_head(layer, some, 0))
        return (last if one_row else target_score(model, question, last)).cpu()

    step = partial(cached(ablate_batch), model, question)
    results = map_variants(step, layers * heads, batch_size(model, len(encoded)), progress).to(model.device)
    if one_row:
        parts = torch.cat([forward.last_hidden, results]).split(max(1, MAX_BATCH_LOGITS // model.config.vocab_size))
        odds = torch.cat([target_score(model, question, part) for part in parts]).cpu()
    else:
        odds = torch.cat([target_score(model, question, forward.last_hidden), results]).cpu()
    intact, ablated = odds[0], odds[1:].view(layers, heads)
    unchanged = ablated.isclose(intact, rtol=RELATIVE_TOLERANCE, atol=0)
    return HeadImportance(intact, intact.where(unchanged, ablated), output_kind(model, question))
