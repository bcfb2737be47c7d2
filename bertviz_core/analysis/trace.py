"""Everything that one pass through the model leaves to look at."""

from dataclasses import dataclass

import torch
from torch import Tensor

from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import CheckpointError
from bertviz_core.model.tap import Recorder, Tap, chain, no_tap
from bertviz_core.text.encoded import Encoded
from bertviz_core.viewer.maps import AttentionMaps, View, merge_pieces
from bertviz_core.viewer.notebook import Display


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

    def __repr__(self) -> str:
        return f"<Trace of {len(self.tokens)} tokens through {self.model_name}>"

    @property
    def tokens(self) -> list[str]:
        return self.encoded.tokens

    def by_word(self) -> WordTrace:
        """The same attention with each word's pieces merged. Special tokens stay, and rows still sum to 1."""
        return WordTrace(self.encoded.join_words(self.tokens), merge_pieces(self.attention, self.encoded.words))

    def show(self, layer: int = 1, head: int | str = 1, token: int | None = None) -> Display:
        """The viewer for a notebook, opened on this head. Layers and heads count from 1."""
        return Display(self.maps(), View(layer, head, token))

    def _repr_html_(self) -> str:
        return self.show()._repr_html_()

    def maps(self) -> AttentionMaps:
        """What the viewer and the exports take."""
        encoded = self.encoded
        return AttentionMaps(
            attention=self.attention,
            labels=encoded.labels,
            words=encoded.words,
            word_labels=encoded.join_words(encoded.labels),
            segments=encoded.segments,
            special=encoded.special,
            source=self.model_name,
        )


def trace(reader: Reader, encoded: Encoded, tap: Tap = no_tap) -> Trace:
    """Run one input, with `tap` interfering if one is given."""
    seen = Recorder("layers.*.weights", "embeddings.output", "layers.*.output")
    last = reader.run([encoded], chain(tap, seen))
    if not last.isfinite().all():
        raise CheckpointError(
            f"{reader.name} computes numbers that are not finite: its weights hold NaN or have blown up. "
            "Try an earlier checkpoint."
        )
    attention = torch.cat(seen.matching("*.weights")).cpu()
    hidden = torch.cat([*seen.matching("*.output")[:-1], last])  # GPT-2 normalises its last layer's output
    return Trace(reader.name, encoded, attention, hidden.cpu())
