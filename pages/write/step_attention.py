"""Where a model looked while it wrote."""

from typing import NamedTuple

import torch

from bertviz_core.analysis.tasks.generation import Generation


class StepAttention(NamedTuple):
    """The attention of one generation step, averaged over heads."""

    weights: list[float]  # for each token that it could see; they add up to 1
    sink: int | None  # the position of an attention sink, if that took more than any other token

    @property
    def without_sink(self) -> list[float]:
        return [0.0 if at == self.sink else weight for at, weight in enumerate(self.weights)]


def sink_positions(generation: Generation) -> list[int]:
    """The attention sinks, where idle heads tend to look: a decoder's first token, or an input's special tokens."""
    if generation.trace.cross_attention is None:
        return [0]
    return [at for at, special in enumerate(generation.prompt.special) if special]


def step_attentions(generation: Generation, layer: int | None = None) -> list[StepAttention]:
    """For each step, the mean over the heads of one layer, counted from 1, or else of all."""
    heads, sinks = generation.step_attention(), sink_positions(generation)
    mean = heads.mean(dim=(0, 1)) if layer is None else heads[layer - 1].mean(dim=0)
    steps = []
    for step, row in enumerate(mean):
        weights = row[: len(generation.prompt) + step].tolist()
        second, first = [0.0, *sorted(weights)][-2:]
        top = weights.index(first)
        steps.append(StepAttention(weights, top if top in sinks and 0 < second < first else None))
    return steps


def clearest_head(generation: Generation) -> tuple[int, int]:
    """The layer and head, from 1, with the largest sum over tokens of the most weight that any step gave each.

    It is from the later half of the layers. Early heads follow the token just read more than the one to be written.
    """
    early = len(generation.step_attention()) // 2
    strongest = generation.step_attention()[early:].amax(dim=2)  # (layers, heads, tokens)
    scores = strongest.index_fill(2, torch.tensor(sink_positions(generation), dtype=torch.long), 0).sum(dim=2)
    layer, head = divmod(int(scores.argmax()), scores.shape[1])
    return early + layer + 1, head + 1
