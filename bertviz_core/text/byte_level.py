"""RoBERTa's and GPT-2's vocabularies spell bytes, with a printable stand-in for each: "Ġcrow" is " crow"."""

_PRINTABLE = [*range(ord("!"), ord("~") + 1), *range(ord("¡"), ord("¬") + 1), *range(ord("®"), 256)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + index): byte for index, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}
_BLANKS = {ord(" "): "␣", ord("\n"): "↵", ord("\t"): "⇥", ord("\r"): "↵"}


def readable(token: str) -> str:
    """The token's text without its leading space. Blanks become visible, and part of a character shows its bytes."""
    if not all(letter in _BYTE_OF for letter in token):  # an added token is spelled as it is
        return token
    raw = bytes(_BYTE_OF[letter] for letter in token)
    raw = raw.removeprefix(b" ") or raw
    try:
        return raw.decode().translate(_BLANKS)
    except UnicodeDecodeError:
        return f"⟨{raw.hex(' ').upper()}⟩"


def is_partial(text: str) -> bool:
    return text.startswith("⟨") and text.endswith("⟩") and len(text) > 3
