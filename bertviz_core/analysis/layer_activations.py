"""Every intermediate value of one token in one layer, for the pages that show the arithmetic."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.errors import ExplorerError, whole_number
from bertviz_core.model.attention import MultiHeadAttention, make_attn_mask
from bertviz_core.model.block import Block
from bertviz_core.model.config import Config
from bertviz_core.model.tap import Recorder, chain, replace

ROLES = ("query", "key", "value")


@dataclass(frozen=True)
class LayerSwitches:
    """Changes to the one layer on show. The layers before it run as they were trained."""

    scale: bool = True  # divide q·k by √d, if the model does
    causal: bool = False  # hide the tokens to the right
    slices: bool = False  # what tutorials often describe: a head takes a slice of the input, and projects nothing


@dataclass(frozen=True, eq=False)
class LayerRun:
    """The activations of one layer, for all tokens and heads."""

    layer: int  # counted from 1
    switches: LayerSwitches
    activations: dict[str, Tensor]  # "input", and each activation by its tap name, without the batch dimension


@dataclass(frozen=True, eq=False)
class AddAndNorm:
    """A residual addition, `kept` + `added`, and its norm, step by step. Each is (width,), or (d,) in a QK-norm."""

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
    """Rotary position embeddings (RoPE). Pair i is made of dimensions i and i + d / 2."""

    unrotated: dict[str, Tensor]  # the queries and the keys, (tokens, d)
    inv_freq: Tensor  # (d / 2,): radians for each position
    scale: float  # some RoPE scalings also lengthen the vectors

    def degrees(self, position: int) -> Tensor:
        """(d / 2,): the angle by which each pair is rotated at this position."""
        return (position * self.inv_freq).rad2deg()


def rope_pairs(vector: Tensor) -> Tensor:
    """(d,) to (d / 2, 2): the points that RoPE rotates."""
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
    vectors: dict[str, Tensor]  # by role, (tokens, d), as they are used: after any QK-norm and RoPE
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
    after_attention: AddAndNorm  # its result is the MLP's input
    pre_activation: Tensor  # (ffn_width,), before the activation
    neurons: Tensor  # (ffn_width,), after it, and after any gating
    after_feed_forward: AddAndNorm

    # What only some models have.
    projections: dict[str, Tensor] | None = None  # `vectors` before any QK-norm and RoPE
    qk_norms: dict[str, list[AddAndNorm]] | None = None  # of each token's query and key
    rope: RopeRotation | None = None
    kv_group_size: int = 1  # in grouped-query attention (GQA): how many heads share each key and value
    scaled_scores: bool = True  # the model divides by √d
    position_bias: Tensor | None = None  # (tokens,): added to the scores
    is_causal: bool = False  # a causal mask is on, the model's own or the switch's
    sliding_window: int | None = None  # in a local layer: how many tokens away a token can attend
    gates: Tensor | None = None  # (ffn_width,): in a gated MLP such as SwiGLU, the activated gate
    up_projection: Tensor | None = None  # (ffn_width,): what the gates multiply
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
        """(tokens,): what q · k would be without RoPE."""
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
        """(tokens,): the norm of each weighted value, which a weight alone does not tell."""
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


def _block(model: LoadedModel, layer: int) -> Block:
    block = model.network.layers[whole_number("The layer", layer, 1, model.config.layers) - 1]
    assert isinstance(block, Block)
    return block


def why_no_slices(config: Config) -> str:
    """Why this model's heads cannot be run as slices of the input. Empty if they can."""
    if config.heads * config.head_width != config.width:
        return f"{config.heads} × {config.head_width} is not its width of {config.width}"
    if (config.n_kv_heads or config.heads) != config.heads:
        return "they share their keys and values"
    return "they normalise their queries and keys" if config.qk_norm else ""


@torch.no_grad()
def run_layer(model: LoadedModel, hidden: Tensor, layer: int, switches: LayerSwitches) -> LayerRun:
    """Run one layer again, from a trace's `hidden`. The switches are taps."""
    block = _block(model, layer)
    x = hidden[layer - 1 : layer].to(model.device, copy=True)
    activations = Recorder("*")
    taps = []
    if switches.slices:
        if reason := why_no_slices(model.config):
            raise ExplorerError(f"This model's heads cannot be slices: {reason}. Switch the slices off.")
        parts = block.attention.split_heads(block.attention_norm(x) if model.config.pre_norm else x)
        prefix = "unturned_" if block.attention.rope else ""  # RoPE still applies to a slice
        taps += [replace(name, lambda _: parts) for name in (f"{prefix}queries", f"{prefix}keys", "values")]

    def unscaled(scores: Tensor) -> Tensor:
        bias = activations.get("distance_bias", 0)
        return (scores - bias) * math.sqrt(model.config.head_width) + bias

    if model.config.scaled_scores and not switches.scale:
        taps.append(replace("scores", unscaled))
    taps.append(activations)
    if switches.causal:
        future = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool, device=x.device).triu(diagonal=1)
        taps.append(replace("scores", lambda scores: scores.masked_fill(future, -math.inf)))
    block(x, make_attn_mask(x, None, model.config.causal), chain(*taps))
    return LayerRun(layer, switches, {name: tensor[0].cpu() for name, tensor in {"input": x, **activations}.items()})


def _head_rows(attention: MultiHeadAttention, role: str, index: int) -> slice:
    """The rows of a projection that serve the head with this index."""
    own = index if role == "query" else index // attention.n_rep
    return slice(own * attention.head_dim, (own + 1) * attention.head_dim)


def _matrices(attention: MultiHeadAttention, index: int, slices: bool) -> dict[str, Tensor]:
    """A slice is a projection too: by some rows of the identity matrix."""
    whole = {role: getattr(attention, role).weight for role in ROLES}
    if slices:
        whole = dict.fromkeys(ROLES, torch.eye(attention.query.in_features))
    return {role: matrix[_head_rows(attention, role, index)].detach().cpu() for role, matrix in whole.items()}


def _bias(module: nn.Module, like: Tensor) -> Tensor:
    bias = getattr(module, "bias", None)
    return torch.zeros_like(like) if bias is None else bias.detach().cpu()


def _add_and_norm(residual: Tensor, sublayer_output: Tensor, norm: nn.Module, result: Tensor) -> AddAndNorm:
    """`norm` may be an identity."""
    total = residual + sublayer_output
    standardised, gain = total, torch.ones_like(total)
    if isinstance(norm, nn.LayerNorm):
        standardised = (total - total.mean()) / (total.var(correction=0) + norm.eps).sqrt()
        gain = norm.weight.detach().cpu()
    elif isinstance(norm, nn.RMSNorm):
        standardised = total / (total.square().mean() + (norm.eps or 0)).sqrt()
        gain = norm.weight.detach().cpu()
    kind = {"centred": not isinstance(norm, nn.RMSNorm), "biased": getattr(norm, "bias", None) is not None}
    return AddAndNorm(residual, sublayer_output, total, standardised, gain, _bias(norm, total), result, **kind)


def _before_rope(attention: MultiHeadAttention, activations: dict[str, Tensor], index: int) -> dict[str, Tensor]:
    """One head's queries and keys, after any norm."""
    if attention.rope:
        return {
            "query": activations["unturned_queries"][index],
            "key": activations["unturned_keys"][index // attention.n_rep],
        }
    return {"query": activations["queries"][index], "key": activations["keys"][index]}


def _qk_norms(
    attention: MultiHeadAttention, inputs: Tensor, index: int, results: dict[str, Tensor]
) -> dict[str, list[AddAndNorm]]:
    """No tap shows a query or a key before its norm, so they are projected again."""
    norms = {}
    for role, after in results.items():
        before = getattr(attention, role)(inputs)[:, _head_rows(attention, role, index)].cpu()
        norm, nothing = getattr(attention, f"{role}_norm"), torch.zeros(attention.head_dim)
        norms[role] = [_add_and_norm(old, nothing, norm, new) for old, new in zip(before, after, strict=True)]
    return norms


@torch.no_grad()
def token_activations(model: LoadedModel, run: LayerRun, head: int, token: int) -> LayerActivations:
    """Pick one token and one head out of a run, and work out what the model computes but does not keep."""
    block, activations, config = _block(model, run.layer), run.activations, model.config
    count = len(activations["input"])
    index = whole_number("The head", head, 1, config.heads) - 1
    whole_number("The token", token, 0, count - 1)

    vectors = {role: activations[name][index] for role, name in zip(ROLES, ("queries", "keys", "values"), strict=True)}
    products = vectors["query"][token] * vectors["key"]
    head_outputs = activations["head_outputs"][:, token]
    output = block.attention.output
    by_head = output.weight.unflatten(1, (config.heads, -1))  # (width, heads, d)
    x, attended = activations["input"][token], activations["attended"][token]
    inputs, mlp_input = (
        activations.get("attention_input", activations["input"]),
        activations.get("feed_forward_input", activations["attended"])[token],
    )
    middle_norm = block.mlp_norm if config.pre_norm else block.attention_norm

    attention, rotary, feed_forward = block.attention, block.attention.rope, block.mlp
    unrotated = _before_rope(attention, activations, index)
    norms = _qk_norms(attention, inputs.to(model.device), index, unrotated) if config.qk_norm else {}
    unnormed = {role: torch.stack([one.total for one in found]) for role, found in norms.items()}
    distance, is_causal = torch.arange(count) - token, run.switches.causal or config.causal
    near = distance.abs() <= (count if attention.sliding_window is None else attention.sliding_window)
    return LayerActivations(
        layer=run.layer,
        head=head,
        token=token,
        switches=run.switches,
        layer_input=activations["input"],
        attention_input=inputs,
        matrices=_matrices(attention, index, run.switches.slices),
        vectors=vectors,
        products=products,
        dots=products.sum(dim=-1),
        scores=activations["scores"][index, token],
        attn_mask=near & (distance <= 0) if is_causal else near,
        attention=activations["weights"][index],
        all_weights=activations["weights"][:, token],
        head_outputs=head_outputs,
        contributions=(by_head * head_outputs.to(model.device)).sum(dim=-1).T.cpu(),
        output_bias=_bias(output, x),
        before_attention=_add_and_norm(x, torch.zeros_like(x), block.attention_norm, inputs[token]),
        after_attention=_add_and_norm(x, activations["attention_output"][token], middle_norm, mlp_input),
        pre_activation=(feed_forward.gate_proj or feed_forward.up_proj)(mlp_input.to(model.device)).cpu(),
        neurons=activations["neurons"][token],
        after_feed_forward=_add_and_norm(
            attended, activations["feed_forward_output"][token], block.mlp_norm, activations["output"][token]
        ),
        projections=vectors | unrotated | unnormed if rotary or norms else None,
        qk_norms=norms or None,
        rope=RopeRotation(unrotated, rotary.inv_freq(attention.head_dim), rotary.attention_factor) if rotary else None,
        kv_group_size=attention.n_rep,
        scaled_scores=config.scaled_scores,
        position_bias=activations["distance_bias"][index, token] if "distance_bias" in activations else None,
        is_causal=is_causal,
        sliding_window=attention.sliding_window,
        gates=activations["gates"][token] if config.gated else None,
        up_projection=feed_forward.up_proj(mlp_input.to(model.device)).cpu() if feed_forward.gate_proj else None,
        unbiased=config.no_bias,
    )


def rows_to_show(weights: Tensor, among: list[int], always: list[int], max_rows: int) -> list[int]:
    """Positions in token order: those of `always`, then the heaviest of `among`, up to `max_rows` in all."""
    listed = weights.tolist()
    ranked = sorted(among, key=lambda position: -listed[position])
    return sorted(list(dict.fromkeys([*always, *ranked]))[:max_rows])


def cosine(first: Tensor, second: Tensor) -> float:
    return float(torch.cosine_similarity(first, second, dim=0))
