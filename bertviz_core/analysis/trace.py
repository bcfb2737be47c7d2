"""The attention weights and hidden states of one forward pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.model.fast_paths import forward_unpadded
from bertviz_core.model.tap import BufferTap, Tap, chain, no_tap
from bertviz_core.text.encoded import Encoded
from bertviz_core.viewer.maps import AttentionMaps, TokenSide, ViewerState, cross_attention_maps, merge_pieces
from bertviz_core.viewer.notebook import NotebookViewer


@dataclass(frozen=True)
class WordTrace:
    tokens: list[str]
    attention: Tensor  # (layers, heads, words, words)


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    model_name: str
    encoded: Encoded
    attention: Tensor  # (layers, heads, tokens, tokens): [..., i, j] is how much token i looks at token j
    hidden: Tensor  # (layers + 1, tokens, width): the embeddings, then each layer's output
    # Only after an encoder-decoder has generated. The fields above are then its encoder's.
    decoder: "Trace | None" = None  # of the start token, and of all generated tokens but the last
    output: Encoded | None = None  # the generated tokens
    cross_attention: Tensor | None = None  # (layers, heads, output, input)

    def __repr__(self) -> str:
        return f"<Trace of {len(self.tokens)} tokens through {self.model_name}>"

    @property
    def tokens(self) -> list[str]:
        return self.encoded.tokens

    def by_word(self) -> WordTrace:
        """The same attention with each word's pieces merged. Special tokens stay, and rows still sum to 1."""
        return WordTrace(self.encoded.join_words(self.tokens), merge_pieces(self.attention, self.encoded.words))

    def show(self, layer: int = 1, head: int | str = 1, token: int | None = None) -> NotebookViewer:
        """The viewer for a notebook, opened on this head. Layers and heads count from 1."""
        return NotebookViewer(self.maps(), ViewerState(layer, head, token))

    def _repr_html_(self) -> str:
        return self.show()._repr_html_()

    def maps(self) -> AttentionMaps:
        """What the viewer and the exports take: the cross-attention, if there is any."""
        encoded = self.encoded
        if self.output and self.cross_attention is not None:
            sides = [
                TokenSide(one.labels, one.words, one.join_words(one.labels), one.special)
                for one in (self.output, encoded)
            ]
            return cross_attention_maps(self.cross_attention, sides[0], sides[1], self.model_name)
        return AttentionMaps(
            attention=self.attention,
            labels=encoded.labels,
            words=encoded.words,
            word_labels=encoded.join_words(encoded.labels),
            segments=encoded.segments,
            special=encoded.special,
            source=self.model_name,
        )


def trace(model: LoadedModel, encoded: Encoded, tap: Tap = no_tap) -> Trace:
    """Run one input, with `tap` interfering if one is given."""
    return trace_batch(model, [encoded], tap)[0]


def trace_batch(model: LoadedModel, inputs: Sequence[Encoded], tap: Tap = no_tap) -> list[Trace]:
    config, longest = model.config, max(map(len, inputs))
    attention = torch.empty(len(inputs), config.layers, config.heads, longest, longest, device=model.device)
    hidden = torch.empty(len(inputs), config.layers + 1, longest, config.width, device=model.device)
    buffers = {"embeddings.output": hidden[:, 0]}
    for layer, (weights, output) in enumerate(zip(attention.unbind(1), hidden.unbind(1)[1:], strict=True)):
        buffers |= {f"layers.{layer}.weights": weights, f"layers.{layer}.output": output}
    buffer_tap = BufferTap(buffers)
    if tap is not no_tap:
        last = model.run(inputs, chain(tap, buffer_tap))
    elif min(map(len, inputs)) < longest and model.is_native and model.device.type == "cpu":
        ids, segment_ids, lengths = model.collate(inputs)
        last = forward_unpadded(model.network, ids, segment_ids, cast(Tensor, lengths), buffer_tap)
    else:
        last = model.observe(inputs, buffer_tap)
    hidden[:, -1] = model.check_finite(last)  # GPT-2 normalises its last layer's output
    alone = len(inputs) == 1  # otherwise each gets a copy, so that keeping one does not keep them all
    return [
        Trace(model.name, encoded, *(part.to("cpu", copy=not alone) for part in (weights[..., :n, :n], vectors[:, :n])))
        for encoded, n, weights, vectors in zip(inputs, map(len, inputs), attention, hidden, strict=True)
    ]
