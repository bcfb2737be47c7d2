"""Tables of position vectors, what a shift does to them, and what a model can tell without them."""

import math
import random
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from bertviz_core.analysis.pieces import with_pretokenized_words
from bertviz_core.analysis.reader import LoadedModel
from bertviz_core.errors import ExplorerError
from bertviz_core.model import tap
from bertviz_core.model.config import Config
from bertviz_core.model.positions import sinusoidal_positions
from bertviz_core.text.encoded import Encoded

TOLERANCE = 1e-4  # a relative difference below this comes from adding floats in another order


@dataclass(frozen=True)
class Sinusoids:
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
def learned_positions(reader: LoadedModel) -> Tensor:
    """(max_tokens, width): what the model adds at each position."""
    if reader.config.positions != "learned":
        raise ExplorerError(f"{reader.name} has {reader.config.positions} positions, and so no table of them.")
    ids = reader.tokenizer.ordinary_ids[:1].to(reader.device).expand(1, reader.config.max_tokens)
    recorder = tap.Recorder("positions")
    reader.network.embeddings(ids, torch.zeros_like(ids), recorder)
    return reader.check_finite(recorder["positions"][0]).cpu()


def cosine_matrix(table: Tensor) -> Tensor:
    """(positions, positions): the cosine between every two rows."""
    unit = functional.normalize(table, dim=1)
    return unit @ unit.T


def cosines_at_shift(table: Tensor, shift: int) -> Tensor:
    """The cosine between each position and the one `shift` further on."""
    return functional.cosine_similarity(table[:-shift], table[shift:], dim=1)


@dataclass(frozen=True)
class RotationFit:
    """Two dimensions as a plane, with a complex number for each point: the odd one across, the even one up."""

    points: Tensor  # (positions,)
    rotated: Tensor  # (positions − shift,): each point after the one turn that best imitates the shift
    degrees: float  # that turn, anticlockwise
    error: float  # how far it lands from the shifted points, as a share of their distance from the centre


def fit_rotation(table: Tensor, pair: int, shift: int) -> RotationFit:
    """The least-squares turn of dimensions 2·pair and 2·pair + 1. If a shift is a rotation, it misses by nothing."""
    points = torch.complex(table[:, 2 * pair + 1], table[:, 2 * pair])
    before, after = points[:-shift], points[shift:]
    angle = (after * before.conj()).sum().angle()
    rotated = before * torch.exp(1j * angle)
    error = (rotated - after).norm() / after.norm().clamp(min=1e-12)
    return RotationFit(points, rotated, math.degrees(angle) % 360, float(error))


def shuffled_order(encoded: Encoded, seed: int) -> list[int]:
    """For each new position, the old one. Words move whole, and stay between the same two special tokens."""
    rng = random.Random(seed)
    order: list[int] = []
    words: list[list[int]] = []

    def flush_shuffled() -> None:
        while len(words) > 1 and words == sorted(words):  # until something has moved
            rng.shuffle(words)
        order.extend(position for word in words for position in word)
        words.clear()

    for positions in encoded.word_positions:
        if encoded.special[positions[0]]:
            flush_shuffled()
            order.extend(positions)
        else:
            words.append(positions)
    flush_shuffled()
    return order


@dataclass(frozen=True)
class ShuffleResult:
    """Outputs are (tokens, width). Both are listed in the typed order, so a row is the same token in each."""

    order: list[int]
    original: Tensor
    shuffled: Tensor

    @property
    def difference(self) -> Tensor:
        return self.shuffled - self.original

    @property
    def changes(self) -> Tensor:
        """How far each token's output moved, as a share of its length."""
        return self.difference.norm(dim=1) / self.original.norm(dim=1).clamp(min=1e-12)


def without_positions(config: Config) -> tap.Tap:
    """A tap that adds no position vector and no bias for a distance, and takes every rotary turn back."""
    unrotated = tap.Recorder("*.unturned_*")

    def undo_rope(name: str, tensor: Tensor) -> Tensor:
        layer, _, step = name.rpartition(".")
        if step not in ("queries", "keys") or not (rotary := config.rope_in(int(layer.rpartition(".")[2]))):
            return tensor
        plain = rotary.attention_factor * unrotated.pop(
            f"{layer}.unturned_{step}"
        )  # as if every token stood at position 0
        return plain.repeat_interleave(config.heads // plain.shape[1], dim=1)  # heads may share their keys

    zeroed = (tap.replace(name, torch.zeros_like) for name in ("embeddings.positions", "*.distance_bias"))
    return tap.chain(*zeroed, unrotated, undo_rope)


def window_reveals_order(config: Config, tokens: int) -> bool:
    """Whether some token of so long a text is out of another's reach in a local layer."""
    return bool(config.sliding_layers) and tokens - 1 > config.sliding_window


def shuffle_words(reader: LoadedModel, text: str, pair: str, seed: int, positions: bool) -> ShuffleResult:
    """The last layer's vectors for a text and for its words shuffled, with or without positions."""
    encoded = with_pretokenized_words(reader.tokenizer, reader.tokenizer.encode(text, pair, truncate=True))
    order = shuffled_order(encoded, seed)
    moved = replace(encoded, ids=[encoded.ids[old] for old in order])
    both = [encoded, moved]
    outputs = reader.observe(both, tap.no_tap) if positions else reader.run(both, without_positions(reader.config))
    original, shuffled = reader.check_finite(outputs).cpu()
    return ShuffleResult(order, original, shuffled[torch.tensor(order).argsort()])
