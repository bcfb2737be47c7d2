"""Text to tokens, with the special tokens that the model expects around them (their "frame")."""

import copy
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from itertools import accumulate

import tokenizers
import torch
from torch import Tensor

from bertviz_core.errors import EmptyTextError, TextError
from bertviz_core.text import byte_level
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.user_input import MAX_CHARACTERS, is_visible, strip_special_tokens, validate_text
from bertviz_core.text.words import Span, attach_lone_spaces, word_starts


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

    strips_special_tokens = True  # a pasted "[CLS] A [SEP] B [SEP]" is the pair A and B
    max_characters = MAX_CHARACTERS

    def __init__(
        self,
        pipeline: tokenizers.Tokenizer,
        max_tokens: int,
        special: SpecialTokens,
        uses_segment_ids: bool = True,
        truncate_at: int | None = None,
        truncates_left: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        pipeline.no_padding()  # some files ask for both; here the length is always the text's own
        pipeline.no_truncation()
        self.pipeline = pipeline
        self.max_tokens = max_tokens
        self.special = special
        self.uses_segment_ids = uses_segment_ids  # the model is told which text of a pair a token is in
        self.truncate_at = truncate_at or max_tokens  # a checkpoint may ask for a shorter cut than the model needs
        self.truncates_left = truncates_left  # and for the end of a long text to be kept
        self.notes = tuple(notes)  # what its user should know about how the checkpoint was read
        self.pad_id: int = pipeline.token_to_id(special.pad) or 0
        self.mask_id: int | None = pipeline.token_to_id(special.mask)
        self.byte_level = "ByteLevel" in f"{pipeline.decoder} {pipeline.pre_tokenizer}"
        word_pieces = isinstance(pipeline.model, tokenizers.models.WordPiece)
        self.sentence_piece = not (self.byte_level or word_pieces) and pipeline.token_to_id("▁") is not None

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
        pipeline, special = copy.deepcopy(self.pipeline), SpecialTokens()
        pipeline.add_special_tokens([tokenizers.AddedToken(special.mask, lstrip=True)])
        special = replace(self.special, mask=special.mask)
        return type(self)(
            pipeline, self.max_tokens, special, self.uses_segment_ids, self.truncate_at, self.truncates_left
        )

    def token(self, token_id: int) -> str:
        """The vocabulary's spelling of an id. An embedding table may have spare rows, which have none."""
        token = self.pipeline.id_to_token(token_id) or f"[row {token_id}]"
        if self.byte_level:
            return byte_level.readable_byte_token(token).replace("▁", "␣")
        return byte_level.readable_sentencepiece(token) if self.sentence_piece else token

    def has_leading_space(self, token_id: int) -> bool:
        """Whether a space stands before the token in a text."""
        token = self.pipeline.id_to_token(token_id) or ""
        if self.byte_level or self.sentence_piece:
            return len(token) > 1 and token.startswith("Ġ" if self.byte_level else "▁")
        return not token.startswith("##")

    def label(self, token_id: int, before: int) -> str:
        """A token as it reads after another: "##" marks it if it goes on with that one's word."""
        token = self.token(token_id)
        is_whole = not (
            byte_level.is_partial_character(token) or byte_level.is_whitespace(token) or token_id in self.control_ids
        )
        continues = is_whole and not word_starts(*self._decode_with_spans([before, token_id]))[1]
        return f"##{token}" if continues and (self.byte_level or self.sentence_piece) else token

    def from_ids(self, ids: Sequence[int]) -> Encoded:
        """Ids that nobody typed, such as those that a model wrote."""
        found, special = self.as_text(ids), [token_id in self.control_ids for token_id in ids]
        texts = (self.pipeline.decode(list(ids), skip_special_tokens=False),)
        return replace(found, texts=texts, labels=found.tokens, special=special, spans=[(0, 0)] * len(ids))

    def as_text(self, ids: Sequence[int]) -> Encoded:
        """The ids as if the text that they spell had been typed: each token has its span in that text."""
        text, spans = self._decode_with_spans(ids)
        special = [token_id in self.control_ids for token_id in ids]
        return self._make_encoded(list(ids), (text,), [0] * len(ids), spans, special)

    def output_ids(self, text: str) -> list[int]:
        """A text as a decoder would write it, with no start or end token."""
        return self.pipeline.encode(text, add_special_tokens=False).ids

    def _decode_with_spans(self, ids: Sequence[int]) -> tuple[str, list[Span]]:
        tokens = [self.pipeline.id_to_token(token_id) or self.token(token_id) for token_id in ids]
        return byte_level.decode_with_spans(tokens, "Ġ" if self.byte_level else "▁" if self.sentence_piece else None)

    @cached_property
    def control_ids(self) -> frozenset[int]:
        """The tokens that are no part of any text, such as the end token and those of a chat."""
        added = self.pipeline.get_added_tokens_decoder()
        return frozenset(token_id for token_id, token in added.items() if token.special)

    def encode(
        self, text: str, pair: str | None = None, truncate: bool | None = False, *, keep: int | None = None
    ) -> Encoded:
        """[CLS] text [SEP], or [CLS] text [SEP] pair [SEP]. A sentence without any token counts as absent.

        `truncate` is None where the user has no such choice. A cut spares the first token whose id is `keep`.
        """
        valid = (validate_text(one, self.max_characters) for one in (text, pair or ""))
        texts = filter(is_visible, self._strip_special_tokens(*valid))
        found = [(text, part) for text in texts if len(part := self.pipeline.encode(text, add_special_tokens=False))]
        if not found:
            raise EmptyTextError("There is nothing to read yet. Type a sentence.")
        texts_read, parts = zip(*found, strict=True)

        frame = self.pipeline.num_special_tokens_to_add(len(parts) == 2)
        total = frame + sum(map(len, parts))
        limit = self.truncate_at if truncate else self.max_tokens
        truncated_from = "start" if self.truncates_left else "end"
        if total > limit:
            if not truncate or limit < frame + len(parts):
                advice = "Shorten it, or pass truncate=True." if truncate is False else "Shorten it."
                raise TextError(f"The text has {total:,} tokens and the model reads {limit:,} at most. {advice}")
            for part, length in zip(
                parts, truncate_longest_first([len(part) for part in parts], limit - frame), strict=True
            ):
                spare = len(part) - length
                first = spare if self.truncates_left else 0
                if keep in (ids := part.ids) and not first <= ids.index(keep) < first + length:
                    first = min(max(0, ids.index(keep) - length // 2), spare)
                    truncated_from = {0: "end", spare: "start"}.get(first, "start and the end")
                _truncate_to(part, first, length)
        # Taken now: adding RoBERTa's frame trims each token's leading space again, and takes its first letter.
        typed = iter([span for text, part in found for span in self._spans(text, part)])
        encoding = self.pipeline.post_process(*parts)
        # Counted here, since RoBERTa's own segment ids are all 0.
        first = len(parts[0]) + self.pipeline.num_special_tokens_to_add(False)
        own = [at for at, added in enumerate(encoding.special_tokens_mask) if not added]
        first = min([first, *own[len(parts[0]) :]])  # Marian puts no token between two texts
        segments = [int(position >= first) for position in range(len(encoding))]
        spans = [(0, 0) if added else next(typed) for added in encoding.special_tokens_mask]
        encoded = self._make_encoded(encoding.ids, texts_read, segments, spans, encoding.special_tokens_mask)
        return replace(
            encoded, dropped=max(0, total - limit), truncated_from=truncated_from, word_ids=encoding.word_ids
        )

    def encode_as_typed(self, text: str) -> Encoded:
        """One text, in which a typed [CLS] or [SEP] is not taken for a frame."""
        plain = copy.copy(self)
        plain.strips_special_tokens = False
        return plain.encode(text, truncate=None)

    def _spans(self, text: str, part: tokenizers.Encoding) -> list[tuple[int, int]]:
        return part.offsets

    def _strip_special_tokens(self, text: str, pair: str) -> tuple[str, str]:
        """Without a pasted frame. A [CLS] or [SEP] that was added to the vocabulary, and is not its frame, stays."""
        pasted = self.special if self.special.start and text.startswith(self.special.start) else SpecialTokens()
        foreign = {pasted.start, pasted.separator} - {self.special.start, self.special.separator}
        if not self.strips_special_tokens or any(self.pipeline.token_to_id(token) is not None for token in foreign):
            return text, pair
        return strip_special_tokens(text, pair, pasted.start, pasted.separator)

    def _make_encoded(
        self, ids: list[int], texts: tuple[str, ...], segments: list[int], spans: list[Span], added: Sequence[int]
    ) -> Encoded:
        tokens = [self.token(token_id) for token_id in ids]
        frame = {self.special.start, self.special.separator, self.special.pad}
        special = [token in frame or bool(is_added) for token, is_added in zip(tokens, added, strict=True)]
        # SentencePiece's lone space spans the first letter of the word after it.
        own = [
            (0, 0) if is_special or token == byte_level.LONE_SPACE else span
            for token, is_special, span in zip(tokens, special, spans, strict=True)
        ]
        second = segments.count(0)
        starts = word_starts(texts[0], own[:second]) + word_starts(texts[-1], own[second:])
        marks_spaces = self.byte_level or self.sentence_piece
        if byte_level.LONE_SPACE in tokens:
            apart = [
                special[at] or at == second or token == self.special.mask or self.has_leading_space(ids[at])
                for at, token in enumerate(tokens)
            ]
            words = list(accumulate(attach_lone_spaces(starts, tokens, apart)[1:], initial=0))
        else:  # the usual case, which needs no look-up for each token
            words = list(accumulate(starts[1:], initial=0))

        def typed(first: int, last: int) -> str:
            return texts[segments[first]][spans[first][0] : spans[last][1]].strip()

        labels = [unicodedata.normalize("NFC", token) for token in tokens]
        unknown, unspelled = [], set()
        for at, token in enumerate(tokens):
            if token == self.special.unknown and typed(at, at) != token:
                unknown.append(typed(at, at))
                labels[at] = f"{token} {typed(at, at)}"
            elif marks_spaces and byte_level.is_partial_character(token):
                labels[at] = f"{typed(at, at)} {token}"
                unspelled.add(words[at])
            elif marks_spaces and not starts[at]:
                tokens[at] = labels[at] = f"##{token}"
            elif not marks_spaces and starts[at] == token.startswith("##"):  # its marks disagree, as they do in kana
                unspelled.add(words[at])
        spelled = {word: typed(bisect_left(words, word), bisect_right(words, word) - 1) for word in unspelled}
        return Encoded(texts, ids, tokens, labels, segments, words, special, spans, unknown, word_texts=spelled)


def _truncate_to(part: tokenizers.Encoding, first: int, length: int) -> None:
    """tokenizers keeps the last truncation's overflow, which is slow to pair up. So the last removes one token."""
    if first:
        part.truncate(first + length)
    for kept in (length + 1, length):
        part.truncate(kept, direction="left" if first else "right")


def truncate_longest_first(lengths: list[int], max_total: int) -> list[int]:
    """BERT's rule for cutting: one token at a time from the longer sentence, and from the second on ties."""
    lengths = list(lengths)
    while sum(lengths) > max_total:
        lengths[0 if lengths[0] > lengths[-1] else -1] -= 1
    return lengths
