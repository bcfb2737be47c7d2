"""Where a model looked while it wrote."""

from typing import NamedTuple

import torch

from bertviz_core.analysis.writing import Written


class Look(NamedTuple):
    """Of one step, and a mean over heads."""

    weights: list[float]  # for each token that it could see; they add up to 1
    sink: int | None  # the position of a resting place, if that took more than any other token

    @property
    def elsewhere(self) -> list[float]:
        return [0.0 if at == self.sink else weight for at, weight in enumerate(self.weights)]


def resting_places(written: Written) -> list[int]:
    """Where heads with nothing to do tend to look: a decoder's first token, or an input's special tokens."""
    if written.trace.cross_attention is None:
        return [0]
    return [at for at, special in enumerate(written.prompt.special) if special]


def looks(written: Written, layer: int | None = None) -> list[Look]:
    """For each step, the mean over the heads of one layer, counted from 1, or else of all."""
    heads, resting = written.looks(), resting_places(written)
    mean = heads.mean(dim=(0, 1)) if layer is None else heads[layer - 1].mean(dim=0)
    found = []
    for step, row in enumerate(mean):
        weights = row[: len(written.prompt) + step].tolist()
        second, first = [0.0, *sorted(weights)][-2:]
        top = weights.index(first)
        found.append(Look(weights, top if top in resting and 0 < second < first else None))
    return found


def clearest_head(written: Written) -> tuple[int, int]:
    """The layer and head, from 1, that singles out the most tokens: each counts with the most that any step gave it.

    It is from the later half of the layers. Early heads follow the token just read more than the one to be written.
    """
    early = len(written.looks()) // 2
    strongest = written.looks()[early:].amax(dim=2)  # (layers, heads, tokens)
    scores = strongest.index_fill(2, torch.tensor(resting_places(written), dtype=torch.long), 0).sum(dim=2)
    layer, head = divmod(int(scores.argmax()), scores.shape[1])
    return early + layer + 1, head + 1
