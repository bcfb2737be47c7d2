"""A model's parts in order, each with the shapes that it computes for a text, and its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import cast

from torch import nn

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.question import available_tasks
from bertviz_core.model.block import Block
from bertviz_core.model.config import Config
from bertviz_core.wording import activation_name

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Part:
    title: str
    kind: str  # "data", "embeddings", "attention", "feed-forward", "norm" or "head"
    lesson: str  # the path of the page that explains it
    steps: Mapping[str, Shape] = field(default_factory=dict)  # what it computes, in order
    parameters: int = 0
    link_settings: dict[str, str] = field(default_factory=dict)
    residual: int = 0  # how many parts the residual connection into this one goes around


@dataclass(frozen=True)
class Architecture:
    inputs: list[Part]
    block: list[Part]  # one layer
    outputs: list[Part]
    heads: list[Part]  # side by side: each reads the last of `outputs`


def _count(*modules: nn.Module | None) -> int:
    """Without T5's position bias, which all layers share."""
    named = (item for module in modules if module for item in module.named_parameters())
    return sum(parameter.numel() for name, parameter in named if "position_bias" not in name)


def _norm_name(config: Config) -> str:
    return "RMSNorm" if config.norm == "rms" else "LayerNorm"


def _embeddings(model: LoadedModel, tokens: int) -> list[Part]:
    config, vectors = model.config, {"view": "vectors"}
    if not model.is_native:
        return [Part("Embeddings", "embeddings", "tokens", {"a vector for each token": (tokens, config.width)})]
    own, shape = model.network.embeddings, (tokens, config.embedding_width)
    lookup = {f"an id picks 1 of {config.vocab_size:,} rows": shape}
    parts = [Part("Token embeddings", "embeddings", "tokens", lookup, _count(own.tokens), vectors)]
    if own.adds_positions:
        lookup = {f"a place picks 1 of {config.max_tokens:,} rows": shape}
        parts.append(Part("+ Position embeddings", "embeddings", "positions", lookup, _count(own.positions)))
    if model.has_segments:
        lookup = {"first or second sentence": shape}
        parts.append(Part("+ Segment embeddings", "embeddings", "tokens", lookup, _count(own.segments), vectors))
    if config.embedding_norm:
        parts.append(Part(_norm_name(config), "norm", "tokens", {}, _count(own.norm), vectors))
    if own.projection:
        wider = {"to the layers' width": (tokens, config.width)}
        parts.append(Part("Projection", "embeddings", "tokens", wider, _count(own.projection), vectors))
    return parts


def _attention_steps(config: Config, tokens: int) -> dict[str, Shape]:
    heads, shared, width = config.heads, config.n_kv_heads or config.heads, config.head_width
    rotary = ", with RoPE" if config.positions == "rotary" else ""
    if shared == heads:
        steps = {f"Q, K and V{rotary}, in {heads} heads": (heads, tokens, width)}
    else:
        steps = {f"Q{rotary}, in {heads} heads": (heads, tokens, width)}
        steps[f"K and V, in {shared} shared heads"] = (shared, tokens, width)
    scores = "QKᵀ" + (f" / √{width}" if config.scaled_scores else "")
    scores += " + position bias" if config.positions == "relative" else ""
    weights = f"softmax({scores})" + (", causal mask" if config.causal else "")
    return {**steps, weights: (heads, tokens, tokens), "weights · V, concatenated, projected": (tokens, config.width)}


def _block(model: LoadedModel, tokens: int) -> list[Part]:
    config, hidden = model.config, (tokens, model.config.width)
    if not model.is_native:
        weights = {f"weights, in {config.heads} heads": (config.heads, tokens, tokens)}
        rest = Part("The rest of the layer", "feed-forward", "layer", {"hidden inside transformers": hidden})
        return [Part("Self-attention", "attention", "", weights), rest]
    block = cast(Block, model.network.layers[-1])  # ModernBERT's first lacks a norm
    steps, activation = _attention_steps(config, tokens), activation_name(config.activation)
    attention = Part("Multi-head self-attention", "attention", "layer", steps, _count(block.attention), {"step": "qkv"})
    neurons = f"neurons: {activation}(gate) · up" if config.gated else f"neurons: linear, then {activation}"
    steps = {neurons: (tokens, config.ffn_width), "linear, back to the width": hidden}
    mlp = Part("Feed-forward (MLP)", "feed-forward", "neurons", steps, _count(block.mlp))
    parts, norm_name = [], _norm_name(config)
    for sublayer, norm in ((attention, block.attention_norm), (mlp, block.mlp_norm)):
        norm_step, add_step = ({"step": f"{sublayer.kind}-{step}"} for step in ("norm", "add"))
        if config.pre_norm:
            before = Part(norm_name, "norm", "layer", {}, _count(norm), norm_step)
            parts += [before, sublayer, Part("Add", "norm", "layer", {}, 0, add_step, residual=2)]
        else:
            parts += [
                sublayer,
                Part(f"Add, then {norm_name}", "norm", "layer", {}, _count(norm), norm_step, residual=1),
            ]
    return parts


def _decoder(model: LoadedModel, tokens: int) -> Part:
    config = model.config
    steps: dict[str, Shape] = {
        "causal self-attention": (config.heads, 1, 1),
        "cross-attention": (config.heads, 1, tokens),
        "feed-forward neurons": (1, config.ffn_width),
    }
    steps = {**(steps if model.is_native else {}), "logits for its first token": (1, config.vocab_size)}
    return Part(f"Decoder × {config.decoder_layers}", "head", "copy-task", steps, link_settings={"part": "designs"})


def _heads(model: LoadedModel, tokens: int) -> list[Part]:
    words, labels = (tokens, model.config.vocab_size), len(model.config.labels)
    heads = {
        "word": Part("MLM head", "head", "fill-mask", {"logits for each token": words}),
        "next-word": Part("Next-token head", "head", "write", {"logits for each token": words}),
        "next-sentence": Part("Next-sentence head", "head", "next-sentence", {"logits, from the first token": (2,)}),
        "label": Part("Classifier", "head", "finetune", {"logits for the whole text": (labels,)}),
        "tag": Part("Token classifier", "head", "finetune", {"logits for each token": (tokens, labels)}),
        "answer": Part("Answer head", "head", "finetune", {"start and end logits": (tokens, 2)}),
    }
    if model.config.decoder_layers:
        return [_decoder(model, tokens)]
    return [heads[task] for task in available_tasks(model)]


def describe(model: LoadedModel, tokens: int) -> Architecture:
    config = model.config
    outputs = [Part("Hidden states", "data", "context", {"contextual embeddings": (tokens, config.width)})]
    if model.is_native and config.pre_norm:
        outputs.insert(0, Part(f"Final {_norm_name(config)}", "norm", "layer", {}, _count(model.network.final_norm)))
    tokenizer = Part("Tokenizer", "data", "tokens", {"an id for each token": (tokens,)})
    return Architecture([tokenizer, *_embeddings(model, tokens)], _block(model, tokens), outputs, _heads(model, tokens))
