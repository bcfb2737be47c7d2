"""Every term of the course. Each is defined once, under Terms in the prose of the page that shows it.

An item is "- **name, other name**: meaning", and may end in [view=vectors], the settings that lead to its picture.
"""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from html import escape
from urllib.parse import parse_qsl

from bertviz_core.figures.tags import tag
from bertviz_core.ui import prose
from bertviz_core.ui.registry import ROUTES

# What a term is never looked for in: tags, placeholders, entities, code, formulas, links and quotations.
SKIPPED_PATTERN = r"<[^>]*>|\{\w*\}|&\w+;|`[^`]*`|\$[^$]*\$|\[[^\]]*\]\([^)]*\)|“[^”]*”"


@dataclass(frozen=True)
class Term:
    name: str
    meaning: str
    path: str  # of the page that shows it
    settings: dict[str, str]

    @property
    def spellings(self) -> list[str]:
        return self.name.split(", ")


@cache
def terms() -> list[Term]:
    """In the order in which a reader who follows the sidebar meets them."""
    found = []
    for path, route in ROUTES.items():
        for name, text in prose.list_items(prose.sections(route.folder).get("Terms", "")):
            meaning, query = _split_query(text)
            found.append(Term(name, meaning, path, dict(parse_qsl(query))))
    return found


def _split_query(text: str) -> tuple[str, str]:
    linked = re.fullmatch(r"(.*) \[(\S+=\S+)\]", text)
    return (linked[1], linked[2]) if linked else (text, "")


@cache
def _by_spelling() -> dict[str, Term]:
    found = {spelling.lower(): term for term in terms() for spelling in term.spellings}
    return {re.sub("y$", "ie", word) + "s": term for word, term in found.items()} | found


@cache
def _pattern() -> re.Pattern[str]:
    longest_first = "|".join(map(re.escape, sorted(_by_spelling(), key=len, reverse=True))).replace(r"\ ", r"\s")
    return re.compile(rf"{SKIPPED_PATTERN}|(?<![\w-])({longest_first})(?![\w-])", re.IGNORECASE)


def _term(word: str) -> Term:
    return _by_spelling()[" ".join(word.lower().split())]


@lru_cache(maxsize=2000)
def mark_terms(trusted_text: str) -> str:
    """HTML or Markdown with the first use of each term in a <dfn>, whose meaning terms.js shows."""
    seen: set[str] = set()

    def mark(found: re.Match[str]) -> str:
        if not found[1] or (term := _term(found[1])).name in seen:
            return found[0]
        seen.add(term.name)
        inert = "".join(letter if letter.isalnum() or letter == " " else f"&#{ord(letter)};" for letter in term.meaning)
        return f'<dfn tabindex="0" data-meaning="{inert}">{found[1]}</dfn>'

    return _pattern().sub(mark, trusted_text)


def paragraphs(text: str, css_class: str, opening_html: str = "") -> str:
    """Plain text of ours as HTML."""
    marked = opening_html + mark_terms(escape(text, quote=False))
    return "".join(tag("p", part, {"class": css_class}) for part in marked.split("\n\n"))
