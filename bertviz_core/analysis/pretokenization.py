"""The words that a tokenizer splits a text into, before it cuts them into subword tokens."""

from dataclasses import replace
from itertools import accumulate, pairwise

from bertviz_core.text.byte_level import is_whitespace
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.tokenizer import Tokenizer


def with_pretokenized_words(tokenizer: Tokenizer, encoded: Encoded) -> Encoded:
    """With `words` as the pre-tokenizer has them. A SentencePiece word runs from one space to the next."""
    if not tokenizer.sentence_piece:
        places = pairwise(zip(encoded.segments, encoded.word_ids, strict=True))
        starts = [now[1] is None or now != before for before, now in places]
        return replace(encoded, words=list(accumulate(starts, initial=0)), word_texts={})
    alone = [
        special
        or token_id in tokenizer.control_ids - {tokenizer.pipeline.token_to_id(tokenizer.special.unknown)}
        or (is_whitespace(token) and token != "␣")
        for token_id, token, special in zip(encoded.ids, encoded.tokens, encoded.special, strict=True)
    ]
    starts = [
        alone[at - 1]
        or alone[at]
        or tokenizer.has_leading_space(encoded.ids[at])
        or encoded.tokens[at] == "␣"
        or encoded.segments[at - 1] != encoded.segments[at]
        for at in range(1, len(encoded))
    ]
    return replace(encoded, words=list(accumulate(starts, initial=0)), word_texts={})


def longest_word_token(encoded: Encoded, split: bool) -> int:
    """The first token of the longest word that is `split` into several tokens, or is not. Failing that, of any."""

    def sort_key(positions: list[int]) -> tuple[bool, bool, int]:
        characters = encoded.spans[positions[-1]][1] - encoded.spans[positions[0]][0]
        return characters > 1, (len(positions) > 1) == split, characters

    return max(encoded.word_positions, key=sort_key)[0]
