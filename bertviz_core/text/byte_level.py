"""RoBERTa's and GPT-2's vocabularies spell bytes, with a printable stand-in for each: "Ġcrow" is " crow"."""

import re

_PRINTABLE = [*range(ord("!"), ord("~") + 1), *range(ord("¡"), ord("¬") + 1), *range(ord("®"), 256)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + index): byte for index, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}
_BLANKS = {ord(" "): "␣", ord("\n"): "↵", ord("\t"): "⇥", ord("\r"): "↵"}


def readable(token: str) -> str:
    """The token's text without its leading space. Blanks become visible, and part of a character shows its bytes."""
    if not all(letter in _BYTE_OF for letter in token):  # an added token is spelled as it is
        return token.translate(_BLANKS) if token.isspace() else token
    raw = bytes(_BYTE_OF[letter] for letter in token)
    raw = raw.removeprefix(b" ") or raw
    try:
        return raw.decode().translate(_BLANKS)
    except UnicodeDecodeError:
        return f"⟨{raw.hex(' ').upper()}⟩"


def readable_piece(token: str) -> str:
    """The same for SentencePiece, which writes a space as "▁", and a byte that it has no piece for as "<0xE6>"."""
    if byte := re.fullmatch("<0x([0-9A-F]{2})>", token):
        return chr(value).translate(_BLANKS) if (value := int(byte[1], 16)) < 128 else f"⟨{byte[1]}⟩"
    return (token.removeprefix("▁") or token).replace("▁", " ").translate(_BLANKS)


def continues(before: str, token: str, spaced: bool) -> bool:
    """Whether a readable token goes on with the word of the one before it."""
    first, last = is_partial(token) or token[:1].isalnum(), is_partial(before) or before[-1:].isalnum()
    return first and last and not spaced


def is_partial(text: str) -> bool:
    return text.startswith("⟨") and text.endswith("⟩") and len(text) > 3
