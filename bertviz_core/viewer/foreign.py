"""Attention from any other model, in the forms that people have it."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.text import byte_level
from bertviz_core.viewer.maps import AttentionMaps

SPECIAL = re.compile(r"\[(CLS|SEP|PAD)\]|</?s>|<(pad|bos|eos)>|<\|\w+\|>")
EXPECTED = (
    "a tuple with a (1, heads, tokens, tokens) tensor for each layer, or one (layers, heads, tokens, tokens) array"
)


def foreign_maps(attention: Any, tokens: Sequence[str], sentence_b_start: int | None = None) -> AttentionMaps:
    weights = _stacked(attention)
    count = weights.shape[-1]
    if isinstance(tokens, str) or not hasattr(tokens, "__len__"):
        raise ExplorerError("The tokens must be a list of strings, as tokenizer.convert_ids_to_tokens() returns.")
    if len(tokens) != count:
        raise ExplorerError(
            f"The attention has shape {tuple(weights.shape)}, so it needs {count} tokens, not {len(tokens)}. "
            "Include the special ones, as tokenizer.convert_ids_to_tokens(input_ids[0]) does."
        )
    if sentence_b_start is not None and sentence_b_start not in range(1, count):
        raise ExplorerError(
            f"sentence_b_start must be a position from 1 to {count - 1}, not {quoted(sentence_b_start)}."
        )

    segments = [int(position >= (sentence_b_start or count)) for position in range(count)]
    labels, continues = _readable([str(token) for token in tokens], sentence_b_start)
    words = [word - 1 for word in accumulate(not more for more in continues)]
    word_labels = [""] * (words[-1] + 1)
    for word, label, more in zip(words, labels, continues, strict=True):
        word_labels[word] += label.removeprefix("##") if more else label
    special = [SPECIAL.fullmatch(label) is not None for label in labels]
    return AttentionMaps(weights, labels, words, word_labels, segments, special, "your model")


def _stacked(attention: Any) -> Tensor:
    """(layers, heads, tokens, tokens) in float32 on the CPU."""
    if attention is None or (isinstance(attention, tuple | list) and all(layer is None for layer in attention)):
        raise ExplorerError(
            'There is no attention to show. Load the model with attn_implementation="eager", '
            "and call it with output_attentions=True."
        )
    try:
        layers = [torch.as_tensor(layer).detach().to("cpu", torch.float32) for layer in attention]
    except (TypeError, ValueError, RuntimeError) as error:
        raise ExplorerError(f"The attention must be {EXPECTED}; for example, outputs.attentions.") from error
    shapes = list(dict.fromkeys(tuple(layer.shape) for layer in layers))
    if len(shapes) != 1:
        raise ExplorerError(
            f"All layers must have one shape, and these have {' and '.join(map(str, shapes)) or 'none'}."
        )
    shape = shapes[0]
    named = f"has shape {tuple(attention.shape)}" if hasattr(attention, "shape") else f"has layers of shape {shape}"
    if len(shape) == 4 and shape[0] != 1:
        raise ExplorerError(
            f"The attention {named}: a batch of {shape[0]}. Pass one, as in [a[:1] for a in attention]."
        )
    if len(shape) not in (3, 4) or shape[-1] != shape[-2] or 0 in shape:
        raise ExplorerError(f"The attention {named}, but must be {EXPECTED}.")
    weights = torch.stack([layer.reshape(shape[-3:]) for layer in layers])
    if not (weights.min() >= 0 and weights.max() <= 1.01):  # NaN fails both
        raise ExplorerError("Attention weights lie between 0 and 1, and these do not. Pass them after the softmax.")
    return weights


def _readable(tokens: list[str], sentence_b_start: int | None) -> tuple[list[str], list[bool]]:
    """Labels, and whether each continues a word. WordPiece marks those with ##; others mark the start with Ġ or ▁."""
    marker = next((marker for marker in "Ġ▁" if any(token.startswith(marker) for token in tokens)), None)
    labels: list[str] = []
    continues: list[bool] = []
    for position, token in enumerate(tokens):
        label = byte_level.readable(token) if marker == "Ġ" else token.removeprefix("▁") or "␣"
        more = position not in (0, sentence_b_start) and token.startswith("##")
        if marker and position not in (0, sentence_b_start) and not token.startswith(marker):
            more = label[:1].isalnum() and labels[-1][-1:].isalnum()
            label = f"##{label}" if more else label
        labels.append(label)
        continues.append(more)
    return labels, continues
