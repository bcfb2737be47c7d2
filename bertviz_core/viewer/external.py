"""Attention from any other model, in the forms that people have it."""

import re
from collections.abc import Sequence
from itertools import accumulate, compress, pairwise
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bertviz_core.errors import ExplorerError, NotFiniteError, quoted
from bertviz_core.text import byte_level
from bertviz_core.text.words import attach_lone_spaces, word_starts
from bertviz_core.viewer.maps import AttentionMaps, TokenSide, cross_attention_maps

SPECIAL = re.compile(r"\[(CLS|SEP|PAD)\]|</?s>|<(pad|bos|eos)>|<\|\w+\|>")
EXPECTED = (
    "one (tokens, tokens) matrix, a layer's (heads, tokens, tokens), all (layers, heads, tokens, tokens), "
    "or a tuple with a (batch, heads, tokens, tokens) tensor for each layer"
)


def external_maps(
    attention: Any,
    tokens: Sequence[str],
    sentence_b_start: int | None = None,
    key_tokens: Sequence[str] | None = None,
    item: int | None = None,
) -> AttentionMaps:
    weights = _stack_layers(attention, item)
    n_queries, n_keys = weights.shape[-2:]
    if key_tokens is not None:
        if sentence_b_start is not None:
            raise ExplorerError("Cross-attention has its two texts already. Leave out sentence_b_start.")
        _check_tokens(tokens, weights, "tokens", n_queries, f"decoder_input_ids[{item or 0}]")
        _check_tokens(key_tokens, weights, "key_tokens", n_keys, f"input_ids[{item or 0}]")
        return cross_attention_maps(weights, _token_side(tokens), _token_side(key_tokens), "your model")
    if n_queries != n_keys:
        raise ExplorerError(
            f"The attention has shape {tuple(weights.shape)}, but must be {EXPECTED}. "
            f"If it is cross-attention, pass the {n_keys} tokens that are looked at as key_tokens."
        )
    if sentence_b_start is not None and sentence_b_start not in range(1, n_queries):
        raise ExplorerError(
            f"sentence_b_start must be a position from 1 to {n_queries - 1}, not {quoted(sentence_b_start)}."
        )
    _check_tokens(tokens, weights, "tokens", n_queries, f"input_ids[{item or 0}]")
    labels, words, word_labels, special = _token_side(tokens, sentence_b_start)
    segments = [int(position >= (sentence_b_start or n_queries)) for position in range(n_queries)]
    return AttentionMaps(weights, labels, words, word_labels, segments, special, "your model")


def _check_tokens(tokens: Sequence[str], weights: Tensor, name: str, count: int, ids: str) -> None:
    """`ids` is where transformers keeps the ids of these tokens."""
    advice = f"tokenizer.convert_ids_to_tokens({ids})"
    if isinstance(tokens, str) or not hasattr(tokens, "__len__"):
        raise ExplorerError(f"The {name} must be a list of strings, as {advice} returns.")
    if len(tokens) != count:
        raise ExplorerError(
            f"The attention has shape {tuple(weights.shape)}, so it needs {count} {name}, not {len(tokens)}. "
            f"Include the special ones, as {advice} does."
        )


def _token_side(tokens: Sequence[str], sentence_b_start: int | None = None) -> TokenSide:
    """WordPiece marks the pieces that go on with a word with ##; others mark a word's start with Ġ or ▁."""
    tokens = [str(token) for token in tokens]
    marks = {"Ġ": "Ġ", "Ċ": "Ġ", "▁": "▁"}  # Ċ is a line break, in the same spelling as Ġ
    marker = next((kind for mark, kind in marks.items() if any(mark in token for token in tokens)), None)
    labels = [
        byte_level.readable_byte_token(one) if marker == "Ġ" else byte_level.readable_sentencepiece(one) or "␣"
        for one in tokens
    ]
    text, spans = byte_level.decode_with_spans(tokens, marker)
    starts = [start or at == sentence_b_start for at, start in enumerate(word_starts(text, spans))]
    apart = [
        at == sentence_b_start or one.startswith(("Ġ", "▁")) or bool(SPECIAL.fullmatch(one))
        for at, one in enumerate(tokens)
    ]
    firsts = attach_lone_spaces(starts, labels, apart)
    word_labels = [
        text[spans[first][0] : spans[end - 1][1]].strip() or labels[first]
        for first, end in pairwise([*compress(range(len(firsts)), firsts), len(firsts)])
    ]
    if marker:
        labels = [label if start else f"##{label}" for label, start in zip(labels, starts, strict=True)]
    words = list(accumulate(firsts[1:], initial=0))
    return TokenSide(labels, words, word_labels, [SPECIAL.fullmatch(label) is not None for label in labels])


def _stack_layers(attention: Any, item: int | None) -> Tensor:
    """(layers, heads, tokens, tokens) in float32 on the CPU."""
    if attention is None or (isinstance(attention, tuple | list) and all(layer is None for layer in attention)):
        raise ExplorerError(
            'There is no attention to show. Load the model with attn_implementation="eager", '
            "and call it with output_attentions=True."
        )
    try:
        copies = (part.copy() if isinstance(part, np.ndarray) else part for part in attention)  # a view may be reversed
        parts = [torch.as_tensor(part).detach().to("cpu", torch.float32) for part in copies]
    except (TypeError, ValueError, RuntimeError) as error:
        raise ExplorerError(
            f"The attention must be {EXPECTED}; for example, outputs.attentions after "
            "outputs = model(input_ids, output_attentions=True)."
        ) from error
    if len(shapes := list(dict.fromkeys(tuple(part.shape) for part in parts))) != 1:
        raise ExplorerError(
            f"All layers must have one shape, and these have {' and '.join(map(str, shapes)) or 'none'}."
        )
    weights = torch.stack(parts)
    named = f"has shape {tuple(weights.shape)}" if hasattr(attention, "shape") else f"has layers of shape {shapes[0]}"
    if weights.dim() not in (2, 3, 4, 5) or not weights.numel():
        raise ExplorerError(f"The attention {named}, but must be {EXPECTED}.")
    if item is not None and weights.dim() == 4:  # one layer's (batch, heads, tokens, tokens)
        weights = weights[None]
    batch = weights.shape[1] if weights.dim() == 5 else 1
    if item is None and batch > 1:
        raise ExplorerError(f"The attention {named}: a batch of {batch}. Choose one text, as in item=0.")
    if item is not None and not (isinstance(item, Integral) and 0 <= item < batch):
        raise ExplorerError(f"The attention {named}, so the item must be from 0 to {batch - 1}, not {quoted(item)}.")
    weights = weights[:, item or 0].contiguous() if weights.dim() == 5 else weights[(None,) * (4 - weights.dim())]
    if (lowest := weights.min()).isnan():
        raise NotFiniteError("The attention holds NaN. To draw that as 0, pass each layer through torch.nan_to_num.")
    if lowest < 0 or weights.max() > 1.01:
        raise ExplorerError(
            "Attention weights lie between 0 and 1, and these do not. Pass them after the softmax, "
            "and call model.eval() first, since dropout enlarges them."
        )
    return weights
