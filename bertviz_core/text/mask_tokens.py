"""Masks as people type them, and masks put into a sentence that has already been tokenized."""

import re
from collections.abc import Mapping
from dataclasses import replace

from bertviz_core.errors import MissingHeadError
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.text.user_input import validate_text
from bertviz_core.text.words import is_letters, is_unspaced

MASK_SPELLINGS = re.compile(r"\[\s*mask(?:ed)?\s*\]|<\s*mask(?:ed)?\s*>|_{3,}", re.IGNORECASE)


def normalise_masks(text: str, mask: str) -> str:
    """`text` with [MASK], [mask], [MASKED], <mask> and ___ all spelled as `mask`."""
    return MASK_SPELLINGS.sub(lambda _: mask, validate_text(text))


def encode_with_masks(
    tokenizer: Tokenizer, text: str, pair: str | None = None, truncate: bool | None = False
) -> Encoded:
    """`tokenizer.encode`, for the places where a mask is asked for."""
    if tokenizer.mask_id is None:
        raise MissingHeadError("This model's vocabulary has no mask token. bert-base-uncased has one.")
    mask = tokenizer.special.mask
    return tokenizer.encode(
        normalise_masks(text, mask), normalise_masks(pair or "", mask), truncate, keep=tokenizer.mask_id
    )


def mask_positions(tokenizer: Tokenizer, encoded: Encoded) -> list[int]:
    return [position for position, token_id in enumerate(encoded.ids) if token_id == tokenizer.mask_id]


def sentence_final_masks(tokenizer: Tokenizer, encoded: Encoded) -> list[int]:
    """The masks that end a sentence. A model expects punctuation there, and predicts that."""
    return [position for position in mask_positions(tokenizer, encoded) if all(encoded.special[position + 1 :][:1])]


def replace_tokens(tokenizer: Tokenizer, encoded: Encoded, changes: Mapping[int, int]) -> Encoded:
    """`encoded` with other ids at some positions. `texts` and `spans` still tell what was typed there."""
    ids, tokens, labels = list(encoded.ids), list(encoded.tokens), list(encoded.labels)
    for position, token_id in changes.items():
        ids[position] = token_id
        tokens[position] = labels[position] = tokenizer.token(token_id)
    changed = {encoded.words[position] for position in changes}
    spelled = {word: text for word, text in encoded.word_texts.items() if word not in changed}
    return replace(encoded, ids=ids, tokens=tokens, labels=labels, word_texts=spelled)


def pick_word_to_mask(encoded: Encoded) -> int | None:
    """The number of a word that makes a fair puzzle: a rare one, in one piece, and not the very last."""
    groups = encoded.word_text_positions
    words = [word for word, (first, *_) in enumerate(groups) if not encoded.special[first]]

    def merit(word: int) -> tuple[int, ...]:
        first, *rest = groups[word]
        token, rarity = encoded.tokens[first], encoded.ids[first]  # vocabularies list their common words first
        is_long = len(token) > (1 if is_unspaced(token[:1]) else 3)  # most Chinese words have two characters
        return is_letters(token), not rest, word != words[-1], is_long, rarity

    return max(words, key=merit, default=None)


def mask_word(encoded: Encoded, word: int, mask: str) -> tuple[str, str]:
    """The one or two texts, with one mask in place of a whole word."""
    pieces, texts = encoded.word_positions[word], [*encoded.texts, ""]
    at, (start, end) = encoded.segments[pieces[0]], encoded.word_spans[word]
    texts[at] = texts[at][:start] + mask + texts[at][end:]
    return texts[0], texts[1]
