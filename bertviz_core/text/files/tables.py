"""Delimited text, JSON Lines and workbooks, all as rows of strings."""

import io
import json
import warnings
from dataclasses import dataclass
from typing import Any

from bertviz_core.errors import quoted
from bertviz_core.text.files.delimited import split_rows
from bertviz_core.text.files.notes import Notes
from bertviz_core.text.files.opening import FileError, decoded, is_workbook, tidy
from bertviz_core.text.files.records import records

MAX_COLUMNS = 200
MAX_SHEET_ROWS = 2**20  # Excel's own limit


@dataclass(frozen=True)
class Table:
    rows: dict[int, list[str]]  # by place in the file; none is empty, or ends in an empty cell
    notes: Notes
    separator: str = ""  # of delimited text
    keys: list[str] | None = None  # of JSON objects, which need no header


def tables(name: str, data: bytes) -> list[Table]:
    if is_workbook(data):
        return _sheets(name, data)
    notes = Notes(name)
    text = decoded(name, data, notes)
    if not text.strip():
        return [Table({}, notes)]
    if (values := records(name, text, notes)) is not None:
        return [_from_records(values, notes)]
    rows, separator = split_rows(text, notes)
    return [Table(_filled(rows, notes), notes, separator)]


def cell(row: list[str], column: int) -> str:
    return tidy(row[column]) if column < len(row) else ""


def _filled(rows: dict[int, list[str]], notes: Notes) -> dict[int, list[str]]:
    for place, row in rows.items():
        while row and not tidy(row[-1]):
            row.pop()
        if not row:
            notes.add("skipped, empty", place)
    return {place: row for place, row in rows.items() if row}


def _spelled(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _from_records(values: list[tuple[int, Any]], notes: Notes) -> Table:
    objects = {
        place: {tidy(key).lower(): item for key, item in value.items()}
        for place, value in values
        if isinstance(value, dict)
    }
    keys = list(dict.fromkeys(key for found in objects.values() for key in found))
    if len(keys) > MAX_COLUMNS:
        raise FileError(f"{quoted(notes.source)} has {len(keys):,} different fields. Keep only the text and the label.")
    rows = {}
    for place, value in values:
        if place in objects:
            rows[place] = [_spelled(objects[place].get(key)) for key in keys]
        elif isinstance(value, list) and not keys:
            rows[place] = list(map(_spelled, value))
        else:
            notes.add("skipped, not a JSON object", place)
    return Table(_filled(rows, notes), notes, keys=keys or None)


def _sheets(name: str, data: bytes) -> list[Table]:
    """The longest visible sheet, and any that start with the same row. The rest hold notes or summaries."""
    try:
        found = _read_workbook(name, data)
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise FileError(f"{quoted(name)} is a damaged workbook. Open it and save it again as xlsx or CSV.") from error
    visible = [table for table, shown in found if shown and table.rows]
    if not visible:
        raise FileError(f"{quoted(name)} has no rows on any visible sheet.")
    longest = max(visible, key=lambda table: sum(len(row) > 1 for row in table.rows.values()))
    chosen = [table for table in visible if next(iter(table.rows.values())) == next(iter(longest.rows.values()))]
    for table, _ in found:
        if table.rows and table not in chosen:
            longest.notes.add(f"this sheet was read, and {quoted(table.notes.source)} was skipped")
    return chosen


def _read_workbook(name: str, data: bytes) -> list[tuple[Table, bool]]:
    import openpyxl  # here, because it is slow to import and few runs need it

    found = []
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles, which are not read
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            notes, rows = Notes(f"{name}, sheet {sheet.title}", "row"), {}
            lines = sheet.iter_rows(max_row=MAX_SHEET_ROWS, max_col=MAX_COLUMNS, values_only=True)
            for place, values in enumerate(lines, 1):
                if values.count(None) < len(values):
                    rows[place] = list(map(_spelled, values))
            gaps = set(range(1, max(rows, default=0))) - rows.keys()
            if gaps:
                notes.add("skipped, empty", *gaps)
            found.append((Table(_filled(rows, notes), notes), sheet.sheet_state == "visible"))
    return found
