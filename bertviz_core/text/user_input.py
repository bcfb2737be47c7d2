"""Text as people type and paste it, before any tokenizer sees it."""

import re
import unicodedata

from bertviz_core.errors import TextError

MAX_CHARACTERS = 20_000


def validate_text(text: str, limit: int = MAX_CHARACTERS) -> str:
    """Refuse what is not text or is far too long, and replace lone surrogates, which the tokenizer cannot take."""
    if not isinstance(text, str):
        raise TextError(f"The text must be a string, not {type(text).__name__}.")
    if len(text) > limit:
        raise TextError(f"That text has {len(text):,} characters, and the limit is {limit:,}. Try one paragraph of it.")
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def is_visible(text: str) -> bool:
    return any(not letter.isspace() and unicodedata.category(letter) not in ("Cc", "Cf") for letter in text)


def strip_special_tokens(text: str, pair: str, start: str, separator: str) -> tuple[str, str]:
    """Read "[CLS] A [SEP] B [SEP]", as tutorials write it, as the pair A and B. The tokenizer adds the frame again."""
    start, separator = re.escape(start), re.escape(separator)

    def strip(sentence: str) -> str:
        sentence = re.sub(rf"^\s*(?:{start}|{separator})\s*", "", sentence, flags=re.IGNORECASE)
        inner, found = re.subn(rf"{separator}\s*$", "", sentence, flags=re.IGNORECASE)
        return inner.rstrip() if found else sentence

    text, pair = strip(text), strip(pair)
    halves = re.split(rf"(?:{separator})+", text, maxsplit=1, flags=re.IGNORECASE)
    if len(halves) == 2 and not pair.strip():
        return halves[0].strip(), halves[1].strip()
    return text, pair
