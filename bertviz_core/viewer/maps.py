"""What the viewer shows: the attention maps, and the choices that make one view of them.

web/scene.js arranges the maps in the same way, so that the browser need not ask the server.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

MEAN = "mean"  # in place of a head's number: the layer's mean over its heads
PARTS = ("all", "aa", "ab", "ba", "bb")  # "ab": the first sentence looks at the second
UNITS = ("pieces", "words")


@dataclass(frozen=True, eq=False)
class AttentionMaps:
    """`labels`, `words`, `segments` and `special` have an entry for each token."""

    attention: Tensor  # (layers, heads, tokens, tokens)
    labels: list[str]
    words: list[int]
    word_labels: list[str]
    segments: list[int]
    special: list[bool]
    source: str  # the model's name
    is_cross_attention: bool = False  # the first text is then the output, and the second the input

    @property
    def kind(self) -> str:
        return "cross-attention" if self.is_cross_attention else "attention"

    @property
    def is_pair(self) -> bool:
        return any(self.segments)


class TokenSide(NamedTuple):
    """One of two texts, with the fields of AttentionMaps."""

    labels: list[str]
    words: list[int]
    word_labels: list[str]
    special: list[bool]


def cross_attention_maps(attention: Tensor, rows: TokenSide, columns: TokenSide, source: str) -> AttentionMaps:
    """(layers, heads, rows, columns) cross-attention, laid out as one corner of a pair's attention."""
    n_queries, n_keys = attention.shape[2:]
    return AttentionMaps(
        attention=torch.nn.functional.pad(attention, (n_queries, 0, 0, n_keys)),
        labels=rows.labels + columns.labels,
        words=rows.words + [len(rows.word_labels) + word for word in columns.words],
        word_labels=rows.word_labels + columns.word_labels,
        segments=[0] * n_queries + [1] * n_keys,
        special=rows.special + columns.special,
        source=source,
        is_cross_attention=True,
    )


@dataclass(frozen=True)
class ViewerState:
    """Layers and heads count from 1; tokens are positions of pieces, from 0."""

    layer: int = 1
    head: int | str = 1  # a number, or MEAN
    token: int | None = None  # the pinned token, which looks
    target: int | None = None  # the token that it looks at, by which all heads are ranked
    unit: str = "pieces"
    hide_special: bool = False
    part: str = "all"
    zoom: tuple[int, int, int] | None = None  # the matrix's window: its size, first row and first column

    def select_head(self, attention: Tensor) -> Tensor:
        """The chosen head's map, or the layer's mean."""
        layer = attention[self.layer - 1]
        return layer.mean(dim=0) if self.head == MEAN else layer[int(self.head) - 1]

    @property
    def title(self) -> str:
        return f"Layer {self.layer}, " + ("mean of its heads" if self.head == MEAN else f"head {self.head}")


@dataclass(frozen=True)
class AxisUnit:
    """A row or a column of the picture: one piece, or one word."""

    index: int  # among all units, shown or not
    label: str
    positions: list[int]  # of its pieces


def merge_pieces(attention: Tensor, words: Sequence[int]) -> Tensor:
    """Sum the attention to a word's pieces, and average the attention from them (Clark et al. 2019)."""
    word_of = torch.tensor(words)
    sizes = word_of.bincount()
    if len(sizes) == len(words):
        return attention
    token_to_word = torch.nn.functional.one_hot(word_of).to(attention.dtype)  # (tokens, words)
    return (token_to_word / sizes).T @ attention @ token_to_word


def axes(maps: AttentionMaps, view: ViewerState) -> tuple[list[AxisUnit], list[AxisUnit]]:
    """The units that look (rows) and that are looked at (columns)."""
    if view.unit == "words":
        units = [AxisUnit(index, label, []) for index, label in enumerate(maps.word_labels)]
        for position, word in enumerate(maps.words):
            units[word].positions.append(position)
    else:
        units = [AxisUnit(position, label, [position]) for position, label in enumerate(maps.labels)]

    def side(index: int) -> list[AxisUnit]:
        chosen, part = units, "ab" if maps.is_cross_attention else view.part
        if maps.is_pair and part != "all":
            chosen = [unit for unit in units if maps.segments[unit.positions[0]] == "ab".index(part[index])]
        words = [unit for unit in chosen if not maps.special[unit.positions[0]]]
        return words if view.hide_special and words else chosen

    return side(0), side(1)


def arrange(attention: Tensor, maps: AttentionMaps, view: ViewerState) -> Tensor:
    """(..., tokens, tokens) to (..., rows, columns). What is hidden is left out; the rest is not rescaled."""
    if view.unit == "words":
        attention = merge_pieces(attention, maps.words)
    for dim, units in zip((-2, -1), axes(maps, view), strict=True):
        if len(units) < attention.shape[dim]:
            attention = attention.index_select(dim, torch.tensor([unit.index for unit in units]))
    return attention


def link_weights(maps: AttentionMaps, view: ViewerState) -> Tensor | None:
    """(layers, heads): how much the pinned token looks at the target."""
    if view.token is None or view.target is None:
        return None
    rows, columns = [view.token], [view.target]
    if view.unit == "words":
        rows, columns = ([p for p, word in enumerate(maps.words) if word == maps.words[at]] for at in rows + columns)
    return maps.attention[:, :, rows][..., columns].sum(dim=-1).mean(dim=-1)
