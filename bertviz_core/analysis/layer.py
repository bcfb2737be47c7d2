"""One token's way through one layer, with every number in between."""

import math

import torch
from torch import Tensor, nn

from bertviz_core.analysis.journey import ROLES, AddAndNorm, Journey, LayerRun, Switches, Turn
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.attention import MultiHeadAttention, make_attn_mask
from bertviz_core.model.block import Block
from bertviz_core.model.config import Config
from bertviz_core.model.tap import Recorder, chain, replace

__all__ = [
    "ROLES",
    "AddAndNorm",
    "Journey",
    "LayerRun",
    "Switches",
    "follow",
    "rows_to_show",
    "run_layer",
    "similarity",
]


def _counted(name: str, value: int, low: int, high: int) -> int:
    if not isinstance(value, int) or not low <= value <= high:
        raise ExplorerError(f"The {name} must be a whole number from {low} to {high}, not {quoted(value)}.")
    return value


def _block(reader: Reader, layer: int) -> Block:
    block = reader.network.layers[_counted("layer", layer, 1, reader.config.layers) - 1]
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
def run_layer(reader: Reader, hidden: Tensor, layer: int, switches: Switches) -> LayerRun:
    """Run one layer again, from a trace's `hidden`. The switches are taps."""
    block = _block(reader, layer)
    x = hidden[layer - 1 : layer].to(reader.device, copy=True)
    seen = Recorder("*")
    taps = []
    if switches.slices:
        if reason := why_no_slices(reader.config):
            raise ExplorerError(f"This model's heads cannot be slices: {reason}. Switch the slices off.")
        parts = block.attention.split_heads(block.attention_norm(x) if reader.config.pre_norm else x)
        early = "unturned_" if block.attention.rope else ""  # a slice is still turned
        taps += [replace(name, lambda _: parts) for name in (f"{early}queries", f"{early}keys", "values")]

    def undivided(scores: Tensor) -> Tensor:
        bias = seen.get("distance_bias", 0)
        return (scores - bias) * math.sqrt(reader.config.head_width) + bias

    if reader.config.scaled_scores and not switches.scale:
        taps.append(replace("scores", undivided))
    taps.append(seen)
    if switches.causal:
        ahead = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool, device=x.device).triu(diagonal=1)
        taps.append(replace("scores", lambda scores: scores.masked_fill(ahead, -math.inf)))
    block(x, make_attn_mask(x, None, reader.config.causal), chain(*taps))
    return LayerRun(layer, switches, {name: tensor[0].cpu() for name, tensor in {"input": x, **seen}.items()})


def _rows(attention: MultiHeadAttention, role: str, index: int) -> slice:
    """The rows of a projection that serve the head with this index."""
    own = index if role == "query" else index // attention.n_rep
    return slice(own * attention.head_dim, (own + 1) * attention.head_dim)


def _matrices(attention: MultiHeadAttention, index: int, slices: bool) -> dict[str, Tensor]:
    """A slice is a projection too: by some rows of the identity matrix."""
    whole = {role: getattr(attention, role).weight for role in ROLES}
    if slices:
        whole = dict.fromkeys(ROLES, torch.eye(attention.query.in_features))
    return {role: matrix[_rows(attention, role, index)].detach().cpu() for role, matrix in whole.items()}


def _bias(module: nn.Module, like: Tensor) -> Tensor:
    bias = getattr(module, "bias", None)
    return torch.zeros_like(like) if bias is None else bias.detach().cpu()


def _add_and_norm(kept: Tensor, added: Tensor, norm: nn.Module, result: Tensor) -> AddAndNorm:
    """`norm` may be one that does nothing."""
    total = kept + added
    standardised, gain = total, torch.ones_like(total)
    if isinstance(norm, nn.LayerNorm):
        standardised = (total - total.mean()) / (total.var(correction=0) + norm.eps).sqrt()
        gain = norm.weight.detach().cpu()
    elif isinstance(norm, nn.RMSNorm):
        standardised = total / (total.square().mean() + (norm.eps or 0)).sqrt()
        gain = norm.weight.detach().cpu()
    kind = {"centred": not isinstance(norm, nn.RMSNorm), "biased": getattr(norm, "bias", None) is not None}
    return AddAndNorm(kept, added, total, standardised, gain, _bias(norm, total), result, **kind)


def _before_turn(attention: MultiHeadAttention, seen: dict[str, Tensor], index: int) -> dict[str, Tensor]:
    """One head's queries and keys, after any norm."""
    if attention.rope:
        return {"query": seen["unturned_queries"][index], "key": seen["unturned_keys"][index // attention.n_rep]}
    return {"query": seen["queries"][index], "key": seen["keys"][index]}


def _head_norms(
    attention: MultiHeadAttention, inputs: Tensor, index: int, results: dict[str, Tensor]
) -> dict[str, list[AddAndNorm]]:
    """No tap shows a query or a key before its norm, so they are projected again."""
    norms = {}
    for role, after in results.items():
        before = getattr(attention, role)(inputs)[:, _rows(attention, role, index)].cpu()
        norm, nothing = getattr(attention, f"{role}_norm"), torch.zeros(attention.head_dim)
        norms[role] = [_add_and_norm(old, nothing, norm, new) for old, new in zip(before, after, strict=True)]
    return norms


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
    middle_norm = block.mlp_norm if config.pre_norm else block.attention_norm

    attention, rotary, feed_forward = block.attention, block.attention.rope, block.mlp
    unturned = _before_turn(attention, seen, index)
    norms = _head_norms(attention, inputs.to(reader.device), index, unturned) if config.qk_norm else {}
    unnormed = {role: torch.stack([one.total for one in found]) for role, found in norms.items()}
    distance, hides_ahead = torch.arange(count) - token, run.switches.causal or config.causal
    near = distance.abs() <= (count if attention.sliding_window is None else attention.sliding_window)
    return Journey(
        layer=run.layer,
        head=head,
        token=token,
        switches=run.switches,
        arrived=seen["input"],
        inputs=inputs,
        matrices=_matrices(attention, index, run.switches.slices),
        vectors=vectors,
        products=products,
        dots=products.sum(dim=-1),
        scores=seen["scores"][index, token],
        visible=near & (distance <= 0) if hides_ahead else near,
        attention=seen["weights"][index],
        all_weights=seen["weights"][:, token],
        head_outputs=head_outputs,
        contributions=(by_head * head_outputs.to(reader.device)).sum(dim=-1).T.cpu(),
        output_bias=_bias(output, x),
        before_attention=_add_and_norm(x, torch.zeros_like(x), block.attention_norm, inputs[token]),
        after_attention=_add_and_norm(x, seen["attention_output"][token], middle_norm, fed),
        widened=(feed_forward.gate_proj or feed_forward.up_proj)(fed.to(reader.device)).cpu(),
        neurons=seen["neurons"][token],
        after_feed_forward=_add_and_norm(
            attended, seen["feed_forward_output"][token], block.mlp_norm, seen["output"][token]
        ),
        projections=vectors | unturned | unnormed if rotary or norms else None,
        head_norms=norms or None,
        turn=Turn(unturned, rotary.inv_freq(attention.head_dim), rotary.attention_factor) if rotary else None,
        sharing=attention.n_rep,
        scaled_scores=config.scaled_scores,
        distance_bias=seen["distance_bias"][index, token] if "distance_bias" in seen else None,
        hides_ahead=hides_ahead,
        reach=attention.sliding_window,
        gates=seen["gates"][token] if config.gated else None,
        widened_again=feed_forward.up_proj(fed.to(reader.device)).cpu() if feed_forward.gate_proj else None,
        unbiased=config.no_bias,
    )


def rows_to_show(weights: Tensor, among: list[int], always: list[int], most: int) -> list[int]:
    """Positions in token order: those of `always`, then the heaviest of `among`, up to `most` in all."""
    listed = weights.tolist()
    ranked = sorted(among, key=lambda position: -listed[position])
    return sorted(list(dict.fromkeys([*always, *ranked]))[:most])


def similarity(first: Tensor, second: Tensor) -> float:
    return float(torch.cosine_similarity(first, second, dim=0))
