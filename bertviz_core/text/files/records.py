"""JSON Lines, and the JSON arrays that people save in its place."""

import json
import re
from typing import Any

from bertviz_core.errors import quoted
from bertviz_core.text.files.notes import Notes
from bertviz_core.text.files.opening import FileError

DECODER = json.JSONDecoder(strict=False)


def records(name: str, text: str, notes: Notes) -> list[tuple[int, Any]] | None:
    """Each value with its place, or None if this is not JSON. Pasted text has no suffix to tell, so content decides."""
    named = name.lower().endswith((".jsonl", ".ndjson", ".json"))
    if not (named or text.lstrip().startswith(("{", "["))):
        return None
    if isinstance(whole := _parsed(text), list):
        notes.unit = "item"
        return list(enumerate(whole, 1))
    if isinstance(whole, dict):
        return [(1, whole)]

    lines = {number: line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    values = {number: _parsed(re.sub(r",\s*}$", "}", line.removesuffix(","))) for number, line in lines.items()}
    broken = [number for number, value in values.items() if not isinstance(value, dict | list | str)]
    if 2 * len(broken) > len(lines):
        if named:
            raise FileError(
                f"{quoted(name)}, line {broken[0]}, is not a JSON object. Put one whole object on each line."
            )
        return None
    for number in broken:
        notes.add("skipped, not a JSON object", number)
        del values[number]
    return list(values.items())


def _parsed(text: str) -> Any:
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError):
        return None
