"""Tags such as B-PER, and the entities that a run of them spells."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

OUTSIDE = "O"  # the tag of a word that is in no entity
BIO_PREFIXES = ("B-", "I-", "E-", "S-", "L-", "U-")  # where in an entity a word stands
PREFIXED = re.compile(r"([BIESLUM])[-_](\S.*)", re.IGNORECASE)  # as files spell them; BMES has M for I
UNTYPED = "entity"  # the type, where the tags are only B, I and O


class Entity(NamedTuple):
    """Characters of a text."""

    start: int
    end: int
    type: str = ""


def has_bio_prefixes(tags: Iterable[str]) -> bool:
    """Whether the tags say where entities begin. Parts of speech do not."""
    return any(tag.startswith(BIO_PREFIXES) for tag in tags)


def split_tag(tag: str) -> tuple[str, str]:
    """B-PER is ("B", "PER"). B begins an entity and I is inside one; a tag with no prefix counts as I."""
    return (tag[0], tag[2:]) if tag.startswith(BIO_PREFIXES) else ("I", tag)


def tag_runs(tags: Iterable[str], joining: bool = True) -> Iterator[tuple[int, int, str]]:
    """Each entity's first word, last word and type, as conlleval reads BIO, IOB1 and BIOES.

    An I tag continues the entity before it if that is of the same type, and otherwise begins one.
    Without `joining`, each word stands alone.
    """
    current, is_open = None, False
    for at, tag in enumerate(tags):
        prefix, kind = split_tag(tag)
        if current and is_open and kind == current[2] and prefix in "IEL":
            current = (current[0], at, kind)
        else:
            yield from [current] if current else []
            current = None if kind == OUTSIDE else (at, at, kind)
        is_open = joining and prefix in "BI"
    yield from [current] if current else []


def standard_tags(tags: Iterable[str]) -> dict[str, str]:
    """Each tag of a tag set as O, or with a prefix.

    Beside O, bare types such as PER run on from word to word. Without it they are parts of speech, one for each word.
    """
    tags = list(dict.fromkeys(tags))
    is_untyped, has_outside = {tag.upper() for tag in tags} <= set("BIESO"), any(tag in ("O", "o") for tag in tags)

    def standard(tag: str) -> str:
        if tag.upper() == OUTSIDE:
            return OUTSIDE
        if found := PREFIXED.fullmatch(f"{tag}-{UNTYPED}" if is_untyped else tag):
            return f"{found[1].upper().replace('M', 'I')}-{found[2]}"
        return f"{'I' if has_outside else 'S'}-{tag}"

    return {tag: standard(tag) for tag in tags}


def types_of(tags: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(tag[2:] for tag in standard_tags(tags).values() if tag != OUTSIDE))
