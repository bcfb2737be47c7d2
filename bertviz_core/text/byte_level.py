"""RoBERTa's and GPT-2's vocabularies spell bytes, with a printable stand-in for each: "Ġcrow" is " crow"."""

import codecs
import re
from collections.abc import Iterable

_PRINTABLE = [*range(ord("!"), ord("~") + 1), *range(ord("¡"), ord("¬") + 1), *range(ord("®"), 256)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + index): byte for index, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}
LONE_SPACE = "␣"  # how a token that is one space is shown
_VISIBLE_WHITESPACE = {ord(" "): LONE_SPACE, ord("\n"): "↵", ord("\t"): "⇥", ord("\r"): "↵"}


def readable_byte_token(token: str) -> str:
    """The token's text without its leading space. Blanks become visible, and part of a character shows its bytes."""
    if not all(letter in _BYTE_OF for letter in token):  # an added token is spelled as it is
        return token.translate(_VISIBLE_WHITESPACE) if token.isspace() else token
    raw = _bytes_of(token, "Ġ")
    raw = raw.removeprefix(b" ") or raw
    try:
        return raw.decode().translate(_VISIBLE_WHITESPACE)
    except UnicodeDecodeError:
        return f"⟨{raw.hex(' ').upper()}⟩"


def readable_sentencepiece(token: str) -> str:
    """The same for SentencePiece, which writes a space as "▁", and a byte that it has no piece for as "<0xE6>"."""
    if byte := re.fullmatch("<0x([0-9A-F]{2})>", token):
        return chr(value).translate(_VISIBLE_WHITESPACE) if (value := int(byte[1], 16)) < 128 else f"⟨{byte[1]}⟩"
    return (token.removeprefix("▁") or token).replace("▁", " ").translate(_VISIBLE_WHITESPACE)


def decode_with_spans(tokens: Iterable[str], marker: str | None) -> tuple[str, list[tuple[int, int]]]:
    """The text that tokens spell, and each one's span. `marker` is their space: "Ġ", "▁", or None for WordPiece."""
    text, spans, decoder = "", [], codecs.getincrementaldecoder("utf-8")("replace")
    for token in tokens:
        start = len(text)
        text += decoder.decode(_bytes_of(token, marker))
        spans.append((start, len(text) + bool(decoder.getstate()[0])))  # with a character that it has only begun
    return text + decoder.decode(b"", final=True), spans


def _bytes_of(token: str, marker: str | None) -> bytes:
    if marker == "Ġ" and all(letter in _BYTE_OF for letter in token):
        return bytes(_BYTE_OF[letter] for letter in token)
    if marker == "▁" and (byte := re.fullmatch("<0x([0-9A-F]{2})>", token)):
        return bytes.fromhex(byte[1])
    if not marker:
        token = token[2:] if token.startswith("##") else f" {token}"
    return token.replace("▁", " ").encode(errors="replace")


def is_whitespace(token: str) -> bool:
    """Of a readable token."""
    return not token.removeprefix("##").strip("␣↵⇥")


def is_partial_character(text: str) -> bool:
    return text.startswith("⟨") and text.endswith("⟩") and len(text) > 3
