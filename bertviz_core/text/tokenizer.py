"""Text to tokens, with the frame of special tokens that the model expects."""

import unicodedata
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import tokenizers
import torch
from torch import Tensor

from bertviz_core.errors import EmptyTextError, TextError
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.typed import checked, without_frame


@dataclass(frozen=True)
class SpecialTokens:
    start: str = "[CLS]"
    separator: str = "[SEP]"
    pad: str = "[PAD]"
    mask: str = "[MASK]"
    unknown: str = "[UNK]"


class Tokenizer:
    """A `tokenizers` pipeline, with the model's length limit."""

    def __init__(self, pipeline: tokenizers.Tokenizer, max_tokens: int, special: SpecialTokens) -> None:
        pipeline.no_padding()  # some files ask for both; here the length is always the text's own
        pipeline.no_truncation()
        self.pipeline = pipeline
        self.max_tokens = max_tokens
        self.special = special
        self.pad_id: int = pipeline.token_to_id(special.pad) or 0
        self.mask_id: int | None = pipeline.token_to_id(special.mask)

    @cached_property
    def special_ids(self) -> Tensor:
        found = (self.pipeline.token_to_id(token) for token in astuple(self.special))
        return torch.tensor(sorted({token_id for token_id in found if token_id is not None}))

    @cached_property
    def ordinary_ids(self) -> Tensor:
        """Every id that text can produce: no special token, and none of BERT's spare [unused] rows."""
        special = astuple(self.special)
        vocabulary = self.pipeline.get_vocab().items()
        return torch.tensor(
            sorted(i for token, i in vocabulary if token not in special and not token.startswith("[unused"))
        )

    def token(self, token_id: int) -> str:
        """The vocabulary's spelling of an id. An embedding table may have spare rows, which have none."""
        return self.pipeline.id_to_token(token_id) or f"[row {token_id}]"

    def encode(self, text: str, pair: str | None = None, truncate: bool = False) -> Encoded:
        """[CLS] text [SEP], or [CLS] text [SEP] pair [SEP]. A sentence without any token counts as absent."""
        texts = without_frame(checked(text), checked(pair or ""), self.special.start, self.special.separator)
        found = [(text, part) for text in texts if len(part := self.pipeline.encode(text, add_special_tokens=False))]
        if not found:
            raise EmptyTextError("There is nothing to read yet. Type a sentence.")
        texts_read, parts = zip(*found, strict=True)

        frame = self.pipeline.num_special_tokens_to_add(len(parts) == 2)
        total = frame + sum(map(len, parts))
        if total > self.max_tokens:
            if not truncate or self.max_tokens < frame + len(parts):
                raise TextError(
                    f"The text has {total:,} tokens and the model reads {self.max_tokens:,} at most. "
                    "Shorten it, or pass truncate=True."
                )
            for part, length in zip(parts, fit([len(part) for part in parts], self.max_tokens - frame), strict=True):
                part.truncate(length + 1)  # only the last cut's offcuts are kept, and pairing them all takes seconds
                part.truncate(length)
        return self._describe(self.pipeline.post_process(*parts), texts_read, max(0, total - self.max_tokens))

    def _describe(self, encoding: tokenizers.Encoding, texts: tuple[str, ...], dropped: int) -> Encoded:
        tokens = [self.token(token_id) for token_id in encoding.ids]
        segments, spans = encoding.type_ids, encoding.offsets
        labels = [unicodedata.normalize("NFC", token) for token in tokens]
        unknown = []
        for position, token in enumerate(tokens):
            if token == self.special.unknown:
                typed = texts[min(segments[position], len(texts) - 1)][slice(*spans[position])]
                if typed != token:
                    unknown.append(typed)
                    labels[position] = f"{token} {typed}"

        word_ids = encoding.word_ids
        starts_word = [word is None or word != before for before, word in pairwise(word_ids)]
        frame = {self.special.start, self.special.separator, self.special.pad}
        return Encoded(
            texts=texts,
            ids=encoding.ids,
            tokens=tokens,
            labels=labels,
            segments=segments,
            words=list(accumulate(starts_word, initial=0)),
            special=[token in frame for token in tokens],
            spans=spans,
            unknown=unknown,
            dropped=dropped,
        )


def fit(lengths: list[int], room: int) -> list[int]:
    """BERT's rule for cutting: one token at a time from the longer sentence, and from the second on ties."""
    lengths = list(lengths)
    while sum(lengths) > room:
        lengths[0 if lengths[0] > lengths[-1] else -1] -= 1
    return lengths
