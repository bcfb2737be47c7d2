"""JSON Lines, and the JSON arrays that people save in its place."""

import json
import re
from typing import Any

from bertviz_core.errors import quoted
from bertviz_core.text.files.decoding import FileError
from bertviz_core.text.files.notes import FileNotes

DECODER = json.JSONDecoder(strict=False)


def read_records(name: str, text: str, notes: FileNotes) -> list[tuple[int, Any]] | None:
    """Each value with its place, or None if this is not JSON. Pasted text has no suffix to tell, so content decides."""
    named = name.lower().endswith((".jsonl", ".ndjson", ".json"))
    if not (named or text.lstrip().startswith(("{", "["))):
        return None
    if isinstance(whole := _parse_json(text), list):
        notes.unit = "item"
        return list(enumerate(whole, 1))
    if isinstance(whole, dict):
        if (rows := _rows_inside(whole)) is None:
            return [(1, whole)]
        notes.unit = "item"
        return list(enumerate(rows, 1))

    lines = {number: line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    values = {number: _parse_json(re.sub(r",\s*}$", "}", line.removesuffix(","))) for number, line in lines.items()}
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


def _rows_inside(whole: dict[str, Any]) -> list[Any] | None:
    """The rows of a table that was saved as one object: under "data", or column by column as pandas does."""
    rows, names = whole.get("data"), whole.get("columns")
    if isinstance(rows, list) and isinstance(names, list) and all(isinstance(row, list) for row in rows):
        return [dict(zip(map(str, names), row, strict=False)) for row in rows]
    if isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
        return rows
    columns = [dict(enumerate(column)) if isinstance(column, list) else column for column in whole.values()]
    if not columns or not all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return None
    if len(columns) == 1 and isinstance(next(iter(whole.values())), list):  # one document, as a list of sentences
        return None
    return [{name: column[row] for name, column in zip(whole, columns, strict=True)} for row in columns[0]]


def _parse_json(text: str) -> Any:
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError):
        return None
