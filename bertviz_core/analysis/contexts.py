"""Contextual embeddings: one word's hidden states in each of its uses, after every layer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.batching import streamed_batches
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.errors import EmptyTextError, ExplorerError, TextError
from bertviz_core.model.tap import Recorder
from bertviz_core.text.byte_level import LONE_SPACE
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.text.user_input import MAX_CHARACTERS, is_visible, validate_text
from bertviz_core.text.words import Span, find_word

SAME_SENSE, OTHER_SENSE, ANY_TWO = "same sense", "different senses", "any two uses"


@dataclass(frozen=True, eq=False, repr=False)
class Contexts:
    """Every list has an entry for each use, in the order of the texts."""

    word: str
    texts: list[str]
    spans: list[Span]  # where the word stands in its text, in characters
    tokens: list[list[str]]  # its pieces
    vectors: Tensor  # (layers + 1, uses, width): the embeddings, then each layer's output; the mean over the pieces

    def __repr__(self) -> str:
        return f"<Contexts of {self.word!r}: {len(self.texts)} uses>"

    def cosines(self) -> Tensor:
        """(layers + 1, uses, uses): the cosine between every two uses."""
        directions = torch.nn.functional.normalize(self.vectors.double(), dim=-1)
        return (directions @ directions.mT).clamp(-1, 1).float()

    def mean_cosines(self, senses: Sequence[object] = ()) -> pd.DataFrame:
        """A row for each layer, from 0 for the embeddings: the mean cosine between two uses.

        With a label for each of the first uses in `senses`, it is taken within a sense and across, over those uses.
        """
        if (count := len(senses) or len(self.texts)) > len(self.texts):
            raise ExplorerError(f"There are {count:,} senses for {len(self.texts):,} uses. Give one for each use.")
        pairs = torch.ones(count, count, dtype=torch.bool).triu(1)
        groups = {ANY_TWO: pairs}
        if len(senses):
            same = torch.tensor([[bool(one == other) for other in senses] for one in senses])
            groups = {SAME_SENSE: pairs & same, OTHER_SENSE: pairs & ~same}
        cosines = self.cosines()[:, :count, :count].double()
        means = {name: cosines[:, chosen].mean(dim=1).tolist() for name, chosen in groups.items() if chosen.any()}
        return pd.DataFrame(means, pd.RangeIndex(len(cosines), name="layer"))

    def table(self) -> pd.DataFrame:
        """A row for each use: text, start, end, tokens."""
        uses = zip(self.texts, self.spans, self.tokens, strict=True)
        rows = [(text, *span, " ".join(pieces)) for text, span, pieces in uses]
        return pd.DataFrame(rows, columns=["text", "start", "end", "tokens"])


class Use(NamedTuple):
    text: str
    span: Span
    encoded: Encoded  # the text, or as much around the word as the model reads
    pieces: list[int]  # the word's positions in it


def _encode_around(tokenizer: Tokenizer, text: str, span: Span) -> Use:
    """Truncation could cut the word itself off, so a text that is too long loses both of its ends."""
    start, end = span
    reach = min(len(text), MAX_CHARACTERS)
    while True:
        first = max(0, start - reach)
        try:
            encoded = tokenizer.encode_as_typed(text[first : end + reach])
            break
        except TextError:
            if not reach:
                raise
            reach = reach * 3 // 4
    pieces = [
        at
        for at, (left, right) in enumerate(encoded.spans)
        if left < end - first and right > start - first and encoded.tokens[at] != LONE_SPACE
    ]
    return Use(text, span, encoded, pieces)


def find_uses(tokenizer: Tokenizer, word: str, texts: Iterable[str]) -> Iterator[Use]:
    if not is_visible(validate_text(word)):
        raise EmptyTextError("There is no word to look for yet. Type one.")
    for text in texts:
        if not isinstance(text, str):
            raise TextError(f"Each text must be a string, not {type(text).__name__}.")
        uses = (_encode_around(tokenizer, text, span) for span in find_word(word, text))
        yield from (use for use in uses if use.pieces)  # a tokenizer drops some characters altogether


def word_contexts(
    model: LoadedModel, word: str, texts: Iterable[str], limit: int | None = None, progress: Progress = no_progress
) -> Contexts:
    """The first `limit` uses. Only the texts that hold the word are run, each of them once."""
    uses = list(islice(find_uses(model.tokenizer, word, texts), limit))
    inputs = [(list(same), encoded) for encoded, same in groupby(range(len(uses)), lambda at: uses[at].encoded)]
    vectors, done = torch.empty(model.config.layers + 1, len(uses), model.config.width), 0
    for batch in streamed_batches(inputs):
        progress(done, len(inputs))
        recorder = Recorder("embeddings.output", "layers.*.output")
        last = model.observe([encoded for _, encoded in batch], recorder)  # after the final norm, if there is one
        hidden = torch.stack([*list(recorder.values())[:-1], model.check_finite(last)]).cpu()
        for row, (indices, _) in enumerate(batch):
            for at in indices:
                vectors[:, at] = hidden[:, row, uses[at].pieces].mean(dim=1)
        done += len(batch)
    tokens = [[use.encoded.tokens[at] for at in use.pieces] for use in uses]
    return Contexts(word.strip(), [use.text for use in uses], [use.span for use in uses], tokens, vectors)
