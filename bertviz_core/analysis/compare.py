"""Two passes side by side: two sentences through one model, or one sentence through two."""

from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from bertviz_core.analysis.alignment import AlignedSlot, align, pool_attention
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.trace import Trace, trace
from bertviz_core.errors import ExplorerError, TextError, quoted
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.words import WORD, remove_span

MIN_RELATED_COSINE = 0.5  # weights that were trained apart have a cosine near 0; fine-tuning leaves it near 1
MIN_DISTANCE = 1e-6  # a smaller total variation distance is rounding error
MAX_SAMPLED_ROWS = 32  # comparing every head with every other reads at most this many rows of each


def total_variation(first: Tensor, second: Tensor) -> Tensor:
    """The share of each row's attention that went elsewhere, from 0 to 1: the total variation distance."""
    return (second - first).abs().sum(dim=-1) / 2


def are_related(first: LoadedModel, second: LoadedModel) -> bool:
    """Whether one model is the other, or was trained on from it. Only then do their heads and dimensions correspond."""
    if first.network is second.network:
        return True
    shapes = {(model.config.layers, model.config.heads, model.config.width) for model in (first, second)}
    if len(shapes) > 1:
        return False
    a, b = (model.network.fingerprint.flatten().cpu() for model in (first, second))
    return a.shape == b.shape and float(cosine_similarity(a, b, dim=0)) > MIN_RELATED_COSINE


def align_or_refuse(first: Encoded, second: Encoded) -> list[AlignedSlot]:
    """`align`, for inputs that can be compared."""
    slots = align(first, second)
    if not any(slot.paired for slot in slots):
        raise TextError("The two models read different parts of this text, so no token lines up. Try a shorter text.")
    return slots


def links_table(maps: Tensor, labels: list[str]) -> pd.DataFrame:
    """`Comparison.maps`, with a row for each pair of slots."""
    a, b = maps.flatten(1).numpy()
    slots = pd.DataFrame({"slot": range(len(labels)), "token": labels})
    return slots.add_prefix("from_").merge(slots.add_prefix("to_"), "cross").assign(a=a, b=b, difference=b - a)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """A is the first pass and B the second. In arguments and tables, layers and heads count from 1."""

    traces: tuple[Trace, Trace]
    slots: list[AlignedSlot]
    related: bool
    partners: Tensor  # (layers, heads, 2): for each head of A, the index of B's that it is compared with
    change: Tensor  # (layers, heads): `total_variation`, averaged over the slots that both sides have
    baseline: float  # the same for a head of A and a head of B that are picked at random

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.slots)} slots: {' against '.join(side.model_name for side in self.traces)}>"

    @property
    def labels(self) -> list[str]:
        return [slot.label for slot in self.slots]

    def partner(self, layer: int, head: int) -> tuple[int, int]:
        """The same head if the models are related, and otherwise B's head that is most like it on this text."""
        layers, heads = self.change.shape
        if not (1 <= layer <= layers and 1 <= head <= heads):
            raise ExplorerError(f"Choose a layer from 1 to {layers} and a head from 1 to {heads}.")
        other_layer, other_head = self.partners[layer - 1, head - 1].tolist()
        return other_layer + 1, other_head + 1

    def heads(self) -> pd.DataFrame:
        """A row for each head of A, most changed first: layer, head, layer_b, head_b, change."""
        order = self.change.flatten().argsort(descending=True, stable=True)
        count, partners = self.change.shape[1], self.partners.flatten(0, 1)[order] + 1
        columns = {
            "layer": order // count + 1,
            "head": order % count + 1,
            "layer_b": partners[:, 0],
            "head_b": partners[:, 1],
            "change": self.change.flatten()[order],
        }
        return pd.DataFrame({name: column.numpy() for name, column in columns.items()})

    def maps(self, layer: int, head: int) -> Tensor:
        """(2, slots, slots): A's attention and B's. A side's row is NaN where it has no token, and its column 0."""
        maps = []
        for side, (at_layer, at_head) in enumerate([(layer, head), self.partner(layer, head)]):
            groups = [slot.positions[side] for slot in self.slots]
            weights = pool_attention(self.traces[side].attention[at_layer - 1, at_head - 1], groups)
            maps.append(weights.masked_fill(torch.tensor([[not group] for group in groups]), torch.nan))
        return torch.stack(maps)

    def links(self, layer: int, head: int) -> pd.DataFrame:
        """One head, with a row for each pair of slots: from_slot, from_token, to_slot, to_token, a, b, difference."""
        return links_table(self.maps(layer, head), self.labels)

    def biggest_shift(self, layer: int, head: int, slot: int) -> tuple[int, float, float]:
        """The slot on which `slot`'s attention changes most, with its weight in A and in B."""
        a, b = self.maps(layer, head)[:, slot]
        target = int((b - a).abs().argmax())
        return target, float(a[target]), float(b[target])

    def most_changed(self, layer: int, head: int) -> int:
        """The slot whose attention moves most in a head. Of those that move, a word on both sides comes first."""
        rank = torch.tensor([2 * slot.same + 4 * (not slot.special) for slot in self.slots])
        distances = total_variation(*self.maps(layer, head))
        return int((distances + rank + 8 * (distances >= MIN_DISTANCE)).nan_to_num(-1).argmax())

    def slot_of(self, position: int) -> int:
        """The slot that holds A's token at `position`."""
        for index, slot in enumerate(self.slots):
            if position in slot.positions[0]:
                return index
        raise ExplorerError(f"The token must be a position from 0 to {len(self.traces[0].tokens) - 1}.")

    def vectors(self, slot: int) -> tuple[Tensor, Tensor]:
        """(layers + 1, width) for each side: the slot's vector after the embeddings and each layer, pieces averaged."""
        aligned = self.slots[slot]
        if not aligned.paired:
            raise TextError(f"Only one side has {quoted(''.join(aligned.labels))}. Choose a token that both have.")
        a, b = (side.hidden[:, group].mean(dim=1) for side, group in zip(self.traces, aligned.positions, strict=True))
        return a, b

    def path(self, token: int) -> pd.DataFrame:
        """A's token at that position, with a row for each layer (0 is the embeddings), in cosines.

        `a_to_start` and `b_to_start` compare each side with its own embedding. Related models also have `a_to_b`.
        """
        a, b = self.vectors(self.slot_of(token))
        cosines = {"a_to_start": cosine_similarity(a, a[:1]), "b_to_start": cosine_similarity(b, b[:1])}
        if self.related:
            cosines["a_to_b"] = cosine_similarity(a, b)
        columns = {name: pd.Series(values.numpy()) for name, values in cosines.items()}
        return pd.DataFrame(columns).rename_axis("layer").reset_index()


def compare(first: LoadedModel, first_input: Encoded, second: LoadedModel, second_input: Encoded) -> Comparison:
    slots, traces = align_or_refuse(first_input, second_input), (trace(first, first_input), trace(second, second_input))
    rows = torch.tensor([index for index, slot in enumerate(slots) if slot.paired], dtype=torch.long)
    groups = [[slot.positions[side] for slot in slots] for side in (0, 1)]

    def aligned(side: int, head: int | Tensor) -> Tensor:
        """(slots, slots). One head at a time: all of them at 512 tokens would take 151 MB a side."""
        return pool_attention(traces[side].attention.flatten(0, 1)[head], groups[side])

    sampled, counts = (
        rows[:: -(-len(rows) // MAX_SAMPLED_ROWS)],
        [side_trace.attention.shape[:2].numel() for side_trace in traces],
    )
    a, b = (torch.stack([aligned(side, head)[sampled].flatten() for head in range(counts[side])]) for side in (0, 1))
    distances = torch.cdist(a, b, p=1) / (2 * len(sampled))
    related = are_related(first, second)
    partners = torch.arange(len(a)) if related else distances.argmin(dim=1)
    change = torch.stack(
        [total_variation(aligned(0, own), aligned(1, other))[rows].mean() for own, other in enumerate(partners)]
    )

    shape, heads = traces[0].attention.shape[:2], second.config.heads
    partners = torch.stack([partners // heads, partners % heads], dim=-1).view(*shape, 2)
    return Comparison(traces, slots, related, partners, change.view(shape), float(distances.mean()))


def default_second_text(text: str) -> str:
    """A second sentence for a lone one: the same without its last word, or a lone word twice."""
    words = [word for word in WORD.finditer(text) if word[0][0].isalnum()]
    return remove_span(text, *words[-1].span()) if len(words) > 1 else f"{text.strip()} {text.strip()}"
