"""A page's words, from the prose.md in its folder."""

import re
from functools import cache
from pathlib import Path


@cache
def sections(folder: Path) -> dict[str, str]:
    """By their "## " headings."""
    found = re.split("^## ", (folder / "prose.md").read_text("utf-8"), flags=re.MULTILINE)[1:]
    return {heading: text.strip() for heading, _, text in (section.partition("\n") for section in found)}


def list_items(section: str) -> list[tuple[str, str]]:
    """A section whose items are "- **name**: text"."""
    items = re.findall(r"^- \*\*(.+?)\*\*: (.+(?:\n  .+)*)", section, re.MULTILINE)
    return [(name, " ".join(text.split())) for name, text in items]
