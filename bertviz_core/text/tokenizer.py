"""Text to tokens, with the frame of special tokens that the model expects."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import tokenizers
import torch
from torch import Tensor

from bertviz_core.errors import EmptyTextError, TextError
from bertviz_core.text import byte_level
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.typed import checked, is_visible, without_frame


@dataclass(frozen=True)
class SpecialTokens:
    """An empty string where a model has no such token."""

    start: str = "[CLS]"
    separator: str = "[SEP]"
    pad: str = "[PAD]"
    mask: str = "[MASK]"
    unknown: str = "[UNK]"


class Tokenizer:
    """A `tokenizers` pipeline, with the model's length limit."""

    def __init__(
        self,
        pipeline: tokenizers.Tokenizer,
        max_tokens: int,
        special: SpecialTokens,
        marks_segments: bool = True,
        cut_at: int | None = None,
        cuts_start: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        pipeline.no_padding()  # some files ask for both; here the length is always the text's own
        pipeline.no_truncation()
        self.pipeline = pipeline
        self.max_tokens = max_tokens
        self.special = special
        self.marks_segments = marks_segments  # the model is told which text of a pair a token is in
        self.cut_at = cut_at or max_tokens  # a checkpoint may ask for long texts to be cut shorter than they must be
        self.cuts_start = cuts_start  # and for their end to be kept
        self.notes = tuple(notes)  # what its user should know about how the checkpoint was read
        self.pad_id: int = pipeline.token_to_id(special.pad) or 0
        self.mask_id: int | None = pipeline.token_to_id(special.mask)
        self.byte_level = isinstance(pipeline.decoder, tokenizers.decoders.ByteLevel)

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

    @cached_property
    def with_mask(self) -> "Tokenizer":
        """Itself, or for GPT-2 a copy that reads [MASK] as one token. No network has a row for that token's id."""
        if self.mask_id is not None:
            return self
        pipeline, special = tokenizers.Tokenizer.from_str(self.pipeline.to_str()), SpecialTokens()
        pipeline.add_special_tokens([tokenizers.AddedToken(special.mask, lstrip=True)])
        special = replace(self.special, mask=special.mask)
        return Tokenizer(pipeline, self.max_tokens, special, self.marks_segments, self.cut_at, self.cuts_start)

    def token(self, token_id: int) -> str:
        """The vocabulary's spelling of an id. An embedding table may have spare rows, which have none."""
        token = self.pipeline.id_to_token(token_id) or f"[row {token_id}]"
        return byte_level.readable(token) if self.byte_level else token

    def encode(self, text: str, pair: str | None = None, truncate: bool = False) -> Encoded:
        """[CLS] text [SEP], or [CLS] text [SEP] pair [SEP]. A sentence without any token counts as absent."""
        texts = filter(is_visible, self._unframed(checked(text), checked(pair or "")))
        found = [(text, part) for text in texts if len(part := self.pipeline.encode(text, add_special_tokens=False))]
        if not found:
            raise EmptyTextError("There is nothing to read yet. Type a sentence.")
        texts_read, parts = zip(*found, strict=True)

        frame = self.pipeline.num_special_tokens_to_add(len(parts) == 2)
        total = frame + sum(map(len, parts))
        limit = self.cut_at if truncate else self.max_tokens
        if total > limit:
            if not truncate or limit < frame + len(parts):
                raise TextError(
                    f"The text has {total:,} tokens and the model reads {limit:,} at most. "
                    "Shorten it, or pass truncate=True."
                )
            for part, length in zip(parts, fit([len(part) for part in parts], limit - frame), strict=True):
                for kept in (
                    length + 1,
                    length,
                ):  # only the last cut's offcuts stay, and pairing them all takes seconds
                    part.truncate(kept, direction="left" if self.cuts_start else "right")
        # Taken now: adding RoBERTa's frame trims each token's leading space again, and takes its first letter.
        typed = iter([span for part in parts for span in part.offsets])
        encoding = self.pipeline.post_process(*parts)
        # Counted here, since RoBERTa's own segment ids are all 0.
        first = len(parts[0]) + self.pipeline.num_special_tokens_to_add(False)
        segments = [int(position >= first) for position in range(len(encoding))]
        spans = [(0, 0) if added else next(typed) for added in encoding.special_tokens_mask]
        encoded = self._describe(encoding, texts_read, segments, spans, max(0, total - limit))
        return replace(encoded, cut_from="start") if self.cuts_start else encoded

    def _unframed(self, text: str, pair: str) -> tuple[str, str]:
        """Without a pasted frame. A [CLS] or [SEP] that was added to the vocabulary, and is not its frame, stays."""
        pasted = self.special if self.special.start and text.startswith(self.special.start) else SpecialTokens()
        foreign = {pasted.start, pasted.separator} - {self.special.start, self.special.separator}
        if any(self.pipeline.token_to_id(token) is not None for token in foreign):
            return text, pair
        return without_frame(text, pair, pasted.start, pasted.separator)

    def _describe(
        self,
        encoding: tokenizers.Encoding,
        texts: tuple[str, ...],
        segments: list[int],
        spans: list[tuple[int, int]],
        dropped: int,
    ) -> Encoded:
        tokens = [self.token(token_id) for token_id in encoding.ids]
        places = list(zip(segments, encoding.word_ids, strict=True))
        words = list(accumulate((now[1] is None or now != before for before, now in pairwise(places)), initial=0))

        def typed(first: int, last: int) -> str:
            return texts[segments[first]][spans[first][0] : spans[last][1]].strip()

        labels = [unicodedata.normalize("NFC", token) for token in tokens]
        unknown, spelled = [], {}
        for at, token in enumerate(tokens):
            if token == self.special.unknown and typed(at, at) != token:
                unknown.append(typed(at, at))
                labels[at] = f"{token} {typed(at, at)}"
            elif self.byte_level and byte_level.is_partial(token):
                labels[at] = f"{typed(at, at)} {token}"
                spelled[words[at]] = typed(bisect_left(words, words[at]), bisect_right(words, words[at]) - 1)
            elif self.byte_level and at and words[at] == words[at - 1]:
                tokens[at] = labels[at] = f"##{token}"

        frame = {self.special.start, self.special.separator, self.special.pad}
        special = [
            token in frame or bool(added) for token, added in zip(tokens, encoding.special_tokens_mask, strict=True)
        ]
        return Encoded(texts, encoding.ids, tokens, labels, segments, words, special, spans, unknown, dropped, spelled)


def fit(lengths: list[int], room: int) -> list[int]:
    """BERT's rule for cutting: one token at a time from the longer sentence, and from the second on ties."""
    lengths = list(lengths)
    while sum(lengths) > room:
        lengths[0 if lengths[0] > lengths[-1] else -1] -= 1
    return lengths
