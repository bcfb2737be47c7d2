"""One token's way through one layer, with every number in between."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.attention import MultiHeadAttention, allowed_links
from bertviz_core.model.block import Block
from bertviz_core.model.tap import Recorder, chain, no_tap, replace

ROLES = ("query", "key", "value")


@dataclass(frozen=True)
class Switches:
    """Changes to the one layer on show. The layers before it run as they were trained."""

    scale: bool = True  # divide q·k by √d
    causal: bool = False  # hide the tokens to the right
    slices: bool = False  # what tutorials often describe: a head takes a slice of the input, and projects nothing


@dataclass(frozen=True, eq=False)
class LayerRun:
    """All tokens and all heads of one layer."""

    layer: int  # counted from 1
    switches: Switches
    seen: dict[str, Tensor]  # "input", and each activation by its tap name, without the batch dimension


@dataclass(frozen=True, eq=False)
class AddAndNorm:
    """Each is (width,)."""

    kept: Tensor
    added: Tensor
    total: Tensor
    standardised: Tensor
    gain: Tensor
    bias: Tensor
    result: Tensor


@dataclass(frozen=True, eq=False)
class Journey:
    """One token in one head, and then in the rest of the layer."""

    layer: int  # counted from 1
    head: int  # counted from 1
    token: int
    switches: Switches
    arrived: Tensor  # (tokens, width): what enters the layer
    inputs: Tensor  # (tokens, width): what attention reads; in a pre-norm block, a normalised copy of that
    matrices: dict[str, Tensor]  # by role, (d, width): this head's projections
    vectors: dict[str, Tensor]  # by role, (tokens, d)
    products: Tensor  # (tokens, d): the token's query times each key, element by element
    dots: Tensor  # (tokens,)
    scores: Tensor  # (tokens,), before any mask
    visible: Tensor  # (tokens,): False where the causal mask hides a token
    attention: Tensor  # (tokens, tokens): the whole head
    all_weights: Tensor  # (heads, tokens): where the token looks in every head
    head_outputs: Tensor  # (heads, d)
    contributions: Tensor  # (heads, width): each head's output after its part of the output projection
    output_bias: Tensor  # (width,)
    before_attention: AddAndNorm  # only a pre-norm block has this step, and it adds nothing
    after_attention: AddAndNorm  # its result is what the feed-forward step reads
    widened: Tensor  # (ffn_width,), before the activation
    neurons: Tensor  # (ffn_width,), after it
    after_feed_forward: AddAndNorm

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
    def root_d(self) -> float:
        return math.sqrt(len(self.query))

    @property
    def own_slice(self) -> range:
        """The input dimensions that this head would get, if heads were slices."""
        return range((self.head - 1) * len(self.query), self.head * len(self.query))

    @property
    def exponentials(self) -> Tensor:
        """Softmax's numerators. Taking off the top score changes no weight, and prevents an overflow."""
        scores = self.scores.masked_fill(~self.visible, -math.inf)
        return (scores - scores.max()).exp()

    @property
    def weighted_values(self) -> Tensor:
        return self.weights[:, None] * self.vectors["value"]

    @property
    def value_lengths(self) -> Tensor:
        """(tokens,): how long each weighted value is, which a weight alone does not tell."""
        return self.weighted_values.norm(dim=-1)

    @property
    def contribution_lengths(self) -> Tensor:
        return self.contributions.norm(dim=-1)

    def weights_if(self, scale: bool) -> Tensor:
        """The token's weights with the division by √d, or without it."""
        return (self.dots / (self.root_d if scale else 1)).masked_fill(~self.visible, -math.inf).softmax(dim=-1)

    def share_outside_slice(self, role: str) -> float:
        """How much of a projection's squared weight lies on dimensions outside `own_slice`."""
        by_dimension = self.matrices[role].square().sum(dim=0)
        outside = by_dimension.index_fill(0, torch.tensor(self.own_slice), 0).sum()
        return float(outside / by_dimension.sum()) if outside else 0.0


def _counted(name: str, value: int, low: int, high: int) -> int:
    if not isinstance(value, int) or not low <= value <= high:
        raise ExplorerError(f"The {name} must be a whole number from {low} to {high}, not {quoted(value)}.")
    return value


def _block(reader: Reader, layer: int) -> Block:
    block = reader.network.layers[_counted("layer", layer, 1, reader.config.layers) - 1]
    assert isinstance(block, Block)
    return block


@torch.no_grad()
def run_layer(reader: Reader, hidden: Tensor, layer: int, switches: Switches) -> LayerRun:
    """Run one layer again, from a trace's `hidden`. The switches are taps."""
    block = _block(reader, layer)
    x = hidden[layer - 1 : layer].to(reader.device, copy=True)
    seen = Recorder("*")
    taps = []
    if switches.slices:
        parts = block.attention.split_heads(block.attention_input(x, no_tap))
        taps += [replace(name, lambda _: parts) for name in ("queries", "keys", "values")]
    if not switches.scale:
        taps.append(replace("scores", lambda scores: scores * math.sqrt(reader.config.head_width)))
    taps.append(seen)
    if switches.causal:
        ahead = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool, device=x.device).triu(diagonal=1)
        taps.append(replace("scores", lambda scores: scores.masked_fill(ahead, -math.inf)))
    block(x, allowed_links(x, None, reader.config.causal), chain(*taps))
    return LayerRun(layer, switches, {name: tensor[0].cpu() for name, tensor in {"input": x, **seen}.items()})


def _matrices(attention: MultiHeadAttention, head: int, slices: bool) -> dict[str, Tensor]:
    """A slice is a projection too: by some rows of the identity matrix."""
    whole = {role: getattr(attention, role).weight for role in ROLES}
    if slices:
        whole = dict.fromkeys(ROLES, torch.eye(attention.query.in_features))
    return {role: matrix.chunk(attention.heads)[head - 1].detach().cpu() for role, matrix in whole.items()}


def _add_and_norm(kept: Tensor, added: Tensor, norm: nn.LayerNorm, result: Tensor) -> AddAndNorm:
    total = kept + added
    standardised = (total - total.mean()) / (total.var(correction=0) + norm.eps).sqrt()
    return AddAndNorm(kept, added, total, standardised, norm.weight.detach().cpu(), norm.bias.detach().cpu(), result)


@torch.no_grad()
def follow(reader: Reader, run: LayerRun, head: int, token: int) -> Journey:
    """Pick one token and one head out of a run, and work out what the model computes but does not keep."""
    block, seen, config = _block(reader, run.layer), run.seen, reader.config
    count = len(seen["input"])
    index = _counted("head", head, 1, config.heads) - 1
    _counted("token", token, 0, count - 1)

    vectors = {role: seen[name][index] for role, name in zip(ROLES, ("queries", "keys", "values"), strict=True)}
    products = vectors["query"][token] * vectors["key"]
    head_outputs = seen["head_outputs"][:, token]
    output = block.attention.output
    by_head = output.weight.unflatten(1, (config.heads, -1))  # (width, heads, d)
    x, attended = seen["input"][token], seen["attended"][token]
    inputs, fed = seen.get("attention_input", seen["input"]), seen.get("feed_forward_input", seen["attended"])[token]
    middle_norm = block.feed_forward_norm if config.pre_norm else block.attention_norm
    return Journey(
        layer=run.layer,
        head=head,
        token=token,
        switches=run.switches,
        arrived=seen["input"],
        inputs=inputs,
        matrices=_matrices(block.attention, head, run.switches.slices),
        vectors=vectors,
        products=products,
        dots=products.sum(dim=-1),
        scores=seen["scores"][index, token],
        visible=torch.arange(count) <= (token if run.switches.causal or config.causal else count),
        attention=seen["weights"][index],
        all_weights=seen["weights"][:, token],
        head_outputs=head_outputs,
        contributions=(by_head * head_outputs.to(reader.device)).sum(dim=-1).T.cpu(),
        output_bias=output.bias.detach().cpu(),
        before_attention=_add_and_norm(x, torch.zeros_like(x), block.attention_norm, inputs[token]),
        after_attention=_add_and_norm(x, seen["attention_output"][token], middle_norm, fed),
        widened=block.feed_forward.widen(fed.to(reader.device)).cpu(),
        neurons=seen["neurons"][token],
        after_feed_forward=_add_and_norm(
            attended, seen["feed_forward_output"][token], block.feed_forward_norm, seen["output"][token]
        ),
    )


def rows_to_show(weights: Tensor, among: list[int], always: list[int], most: int) -> list[int]:
    """Positions in token order: those of `always`, then the heaviest of `among`, up to `most` in all."""
    listed = weights.tolist()
    ranked = sorted(among, key=lambda position: -listed[position])
    return sorted(list(dict.fromkeys([*always, *ranked]))[:most])


def similarity(first: Tensor, second: Tensor) -> float:
    return float(torch.cosine_similarity(first, second, dim=0))
