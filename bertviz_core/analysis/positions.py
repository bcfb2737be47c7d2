"""Tables of position vectors, what a shift does to them, and what a model can tell without them."""

import math
import random
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from bertviz_core.analysis.pieces import own_words
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError
from bertviz_core.model import tap
from bertviz_core.model.config import Config
from bertviz_core.model.positions import sinusoidal_positions
from bertviz_core.text.encoded import Encoded

ROUNDING = 1e-4  # a relative difference below this comes from adding floats in another order


@dataclass(frozen=True)
class Waves:
    length: int
    width: int
    base: int
    unpaired: bool = False  # one frequency for each dimension, as some tutorials write it; not the paper's

    def table(self) -> Tensor:
        build = unpaired_positions if self.unpaired else sinusoidal_positions
        return build(self.length, self.width, self.base)

    def exponent(self, dimension: int) -> int:
        """The k of base^(k / width)."""
        return dimension if self.unpaired else dimension - dimension % 2

    def frequency(self, dimension: int) -> float:
        """In radians for each position."""
        return math.pow(self.base, -self.exponent(dimension) / self.width)

    def wavelength(self, dimension: int) -> float:
        return math.tau / self.frequency(dimension)


def unpaired_positions(length: int, width: int, base: float) -> Tensor:
    """The tutorials' variant: dimension k has an angle of its own, pos / base^(k / width)."""
    dimensions = torch.arange(width, dtype=torch.float64)
    angles = torch.arange(length, dtype=torch.float64)[:, None] / base ** (dimensions / width)
    return torch.where(dimensions % 2 == 0, angles.sin(), angles.cos()).float()


@torch.no_grad()
def learned_positions(reader: Reader) -> Tensor:
    """(max_tokens, width): what the model adds at each position."""
    if reader.config.positions != "learned":
        raise ExplorerError(f"{reader.name} has {reader.config.positions} positions, and so no table of them.")
    ids = reader.tokenizer.ordinary_ids[:1].to(reader.device).expand(1, reader.config.max_tokens)
    seen = tap.Recorder("positions")
    reader.network.embeddings(ids, torch.zeros_like(ids), seen)
    return reader.finite(seen["positions"][0]).cpu()


def similarity(table: Tensor) -> Tensor:
    """(positions, positions): the cosine between every two rows."""
    unit = functional.normalize(table, dim=1)
    return unit @ unit.T


def similarity_apart(table: Tensor, shift: int) -> Tensor:
    """The cosine between each position and the one `shift` further on."""
    return functional.cosine_similarity(table[:-shift], table[shift:], dim=1)


@dataclass(frozen=True)
class Rotation:
    """Two dimensions as a plane, with a complex number for each point: the odd one across, the even one up."""

    points: Tensor  # (positions,)
    turned: Tensor  # (positions − shift,): each point after the one turn that best imitates the shift
    degrees: float  # that turn, anticlockwise
    miss: float  # how far it lands from the shifted points, as a share of their distance from the centre


def best_rotation(table: Tensor, pair: int, shift: int) -> Rotation:
    """The least-squares turn of dimensions 2·pair and 2·pair + 1. If a shift is a rotation, it misses by nothing."""
    points = torch.complex(table[:, 2 * pair + 1], table[:, 2 * pair])
    before, after = points[:-shift], points[shift:]
    angle = (after * before.conj()).sum().angle()
    turned = before * torch.exp(1j * angle)
    miss = (turned - after).norm() / after.norm().clamp(min=1e-12)
    return Rotation(points, turned, math.degrees(angle) % 360, float(miss))


def shuffled_order(encoded: Encoded, seed: int) -> list[int]:
    """For each new position, the old one. Words move whole, and stay between the same two special tokens."""
    draw = random.Random(seed)
    order: list[int] = []
    words: list[list[int]] = []

    def deal() -> None:
        while len(words) > 1 and words == sorted(words):  # until something has moved
            draw.shuffle(words)
        order.extend(position for word in words for position in word)
        words.clear()

    for positions in encoded.word_positions:
        if encoded.special[positions[0]]:
            deal()
            order.extend(positions)
        else:
            words.append(positions)
    deal()
    return order


@dataclass(frozen=True)
class Shuffle:
    """Outputs are (tokens, width). Both are listed in the typed order, so a row is the same token in each."""

    order: list[int]
    typed: Tensor
    shuffled: Tensor

    @property
    def difference(self) -> Tensor:
        return self.shuffled - self.typed

    @property
    def changes(self) -> Tensor:
        """How far each token's output moved, as a share of its length."""
        return self.difference.norm(dim=1) / self.typed.norm(dim=1).clamp(min=1e-12)


def without_positions(config: Config) -> tap.Tap:
    """A tap that adds no position vector and no bias for a distance, and takes every rotary turn back."""
    unturned = tap.Recorder("*.unturned_*")

    def turn_back(name: str, tensor: Tensor) -> Tensor:
        layer, _, step = name.rpartition(".")
        if step not in ("queries", "keys") or not (rotary := config.rope_in(int(layer.rpartition(".")[2]))):
            return tensor
        plain = rotary.attention_factor * unturned.pop(
            f"{layer}.unturned_{step}"
        )  # as if every token stood at position 0
        return plain.repeat_interleave(config.heads // plain.shape[1], dim=1)  # heads may share their keys

    nothing = (tap.replace(name, torch.zeros_like) for name in ("embeddings.positions", "*.distance_bias"))
    return tap.chain(*nothing, unturned, turn_back)


def windows_tell_order(config: Config, tokens: int) -> bool:
    """Whether some token of so long a text is out of another's reach in a local layer."""
    return bool(config.sliding_layers) and tokens - 1 > config.sliding_window


def shuffle_words(reader: Reader, text: str, pair: str, seed: int, positions: bool) -> Shuffle:
    """The last layer's vectors for a text and for its words shuffled, with or without positions."""
    encoded = own_words(reader.tokenizer, reader.tokenizer.encode(text, pair, truncate=True))
    order = shuffled_order(encoded, seed)
    moved = replace(encoded, ids=[encoded.ids[old] for old in order])
    both = [encoded, moved]
    outputs = reader.watch(both, tap.no_tap) if positions else reader.run(both, without_positions(reader.config))
    typed, shuffled = reader.finite(outputs).cpu()
    return Shuffle(order, typed, shuffled[torch.tensor(order).argsort()])
