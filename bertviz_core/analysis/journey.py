"""The numbers of one token's way through one layer. analysis/layer.py fills them in."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from bertviz_core.errors import ExplorerError

ROLES = ("query", "key", "value")


@dataclass(frozen=True)
class LayerSwitches:
    """Changes to the one layer on show. The layers before it run as they were trained."""

    scale: bool = True  # divide q·k by √d, if the model does
    causal: bool = False  # hide the tokens to the right
    slices: bool = False  # what tutorials often describe: a head takes a slice of the input, and projects nothing


@dataclass(frozen=True, eq=False)
class LayerRun:
    """All tokens and all heads of one layer."""

    layer: int  # counted from 1
    switches: LayerSwitches
    activations: dict[str, Tensor]  # "input", and each activation by its tap name, without the batch dimension


@dataclass(frozen=True, eq=False)
class AddAndNorm:
    """Each is (width,), or (d,) for the norm of a query or a key."""

    kept: Tensor
    added: Tensor
    total: Tensor
    standardised: Tensor
    gain: Tensor
    bias: Tensor
    result: Tensor
    centred: bool = True  # LayerNorm takes off the mean, and RMSNorm does not
    biased: bool = True  # if not, `bias` is zeros

    @property
    def name(self) -> str:
        return "LayerNorm" if self.centred else "RMSNorm"


@dataclass(frozen=True, eq=False)
class RopeRotation:
    """Rotary positions. Pair i is made of dimensions i and i + d / 2."""

    unrotated: dict[str, Tensor]  # the queries and the keys, (tokens, d)
    inv_freq: Tensor  # (d / 2,): radians for each position
    scale: float  # some scalings also lengthen what they turn

    def degrees(self, position: int) -> Tensor:
        """(d / 2,): how far each pair of the token at this position is turned."""
        return (position * self.inv_freq).rad2deg()


def rope_pairs(vector: Tensor) -> Tensor:
    """(d,) to (d / 2, 2): the points that rotary positions turn."""
    return vector.view(2, -1).T


@dataclass(frozen=True, eq=False)
class LayerActivations:
    """One token in one head, and then in the rest of the layer."""

    layer: int  # counted from 1
    head: int  # counted from 1
    token: int
    switches: LayerSwitches
    layer_input: Tensor  # (tokens, width): what enters the layer
    attention_input: Tensor  # (tokens, width): what attention reads; in a pre-norm block, a normalised copy of that
    matrices: dict[str, Tensor]  # by role, (d, width): this head's projections
    vectors: dict[str, Tensor]  # by role, (tokens, d), as they are used: after any norm and turn
    products: Tensor  # (tokens, d): the token's query times each key, element by element
    dots: Tensor  # (tokens,)
    scores: Tensor  # (tokens,), before any mask
    attn_mask: Tensor  # (tokens,): False where the causal mask or a window hides a token
    attention: Tensor  # (tokens, tokens): the whole head
    all_weights: Tensor  # (heads, tokens): where the token looks in every head
    head_outputs: Tensor  # (heads, d)
    contributions: Tensor  # (heads, width): each head's output after its part of the output projection
    output_bias: Tensor  # (width,); zeros if the model has none
    before_attention: AddAndNorm  # only a pre-norm block has this step, and it adds nothing
    after_attention: AddAndNorm  # its result is what the feed-forward step reads
    pre_activation: Tensor  # (ffn_width,), before the activation
    neurons: Tensor  # (ffn_width,), after it, and after any gating
    after_feed_forward: AddAndNorm

    # What only some models have.
    projections: dict[str, Tensor] | None = None  # `vectors` as the matrices made them, if a norm or a turn follows
    qk_norms: dict[str, list[AddAndNorm]] | None = None  # of each token's query and key
    rope: RopeRotation | None = None
    kv_group_size: int = 1  # how many heads use each key and value
    scaled_scores: bool = True  # the model divides by √d
    position_bias: Tensor | None = None  # (tokens,): added to the scores
    is_causal: bool = False  # a causal mask is on, the model's own or the switch's
    sliding_window: int | None = None  # in a local layer: how many tokens away a token sees
    gates: Tensor | None = None  # (ffn_width,): `widened` after the activation
    up_projection: Tensor | None = None  # (ffn_width,): what the gates let through, more or less
    unbiased: tuple[str, ...] = ()  # as in the config

    @property
    def projected(self) -> dict[str, Tensor]:
        return self.projections or self.vectors

    @property
    def projected_query(self) -> Tensor:
        return self.projected["query"][self.token]

    @property
    def unrotated(self) -> dict[str, Tensor]:
        return self.rope.unrotated if self.rope else self.vectors

    @property
    def unrotated_query(self) -> Tensor:
        return self.unrotated["query"][self.token]

    @property
    def unrotated_dots(self) -> Tensor:
        """(tokens,): what q · k would be without the turn."""
        return self.unrotated["key"] @ self.unrotated_query

    @property
    def is_scaled(self) -> bool:
        """Whether these scores were divided by √d."""
        return self.scaled_scores and self.switches.scale

    @property
    def kv_group(self) -> range:
        """The heads that use this one's keys and values, itself among them. They count from 1."""
        first = (self.head - 1) // self.kv_group_size * self.kv_group_size + 1
        return range(first, first + self.kv_group_size)

    @property
    def beyond_window(self) -> Tensor:
        """(tokens,): True where the window hides a token that a global layer would see."""
        distance = torch.arange(len(self.attn_mask)) - self.token
        return ~self.attn_mask & ~(self.is_causal & (distance > 0))

    @property
    def has_slices(self) -> bool:
        """Whether the heads could divide the input among themselves."""
        return self.head_outputs.numel() == self.attention_input.shape[1]

    @property
    def weights(self) -> Tensor:
        return self.attention[self.token]

    @property
    def query(self) -> Tensor:
        return self.vectors["query"][self.token]

    @property
    def head_output(self) -> Tensor:
        return self.head_outputs[self.head - 1]

    @property
    def sqrt_d(self) -> float:
        return math.sqrt(len(self.query))

    @property
    def own_slice(self) -> range:
        """The input dimensions that this head would get, if heads were slices."""
        return range((self.head - 1) * len(self.query), self.head * len(self.query))

    @property
    def exponentials(self) -> Tensor:
        """Softmax's numerators. Taking off the top score changes no weight, and prevents an overflow."""
        scores = self.scores.masked_fill(~self.attn_mask, -math.inf)
        return (scores - scores.max()).exp()

    @property
    def weighted_values(self) -> Tensor:
        return self.weights[:, None] * self.vectors["value"]

    @property
    def value_norms(self) -> Tensor:
        """(tokens,): how long each weighted value is, which a weight alone does not tell."""
        return self.weighted_values.norm(dim=-1)

    @property
    def contribution_norms(self) -> Tensor:
        return self.contributions.norm(dim=-1)

    def weights_with_scaling(self, scale: bool) -> Tensor:
        """The token's weights with the division by √d, or without it."""
        scores = self.dots / (self.sqrt_d if scale else 1) + (0 if self.position_bias is None else self.position_bias)
        return scores.masked_fill(~self.attn_mask, -math.inf).softmax(dim=-1)

    def share_outside_slice(self, role: str) -> float:
        """How much of a projection's squared weight lies on dimensions outside `own_slice`."""
        if not self.has_slices:
            raise ExplorerError("This model's heads do not add up to its width, so a head has no slice.")
        by_dimension = self.matrices[role].square().sum(dim=0)
        outside = by_dimension.index_fill(0, torch.tensor(self.own_slice), 0).sum()
        return float(outside / by_dimension.sum()) if outside else 0.0
