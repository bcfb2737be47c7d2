"""Delimited text, JSON Lines, workbooks and Parquet, all as rows of strings."""

import io
import json
import re
import warnings
import zipfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from bertviz_core.errors import quoted
from bertviz_core.text.files import label_first
from bertviz_core.text.files.decoding import FileError, is_parquet, is_workbook, normalize_text, parquet_batches
from bertviz_core.text.files.delimited import SAMPLE_ROWS, label_last_rows, split_rows
from bertviz_core.text.files.jsonl import read_records
from bertviz_core.text.files.notes import FileNotes

MAX_COLUMNS, MAX_SHEET_ROWS = 2**14, 2**20  # Excel's own limits
MAX_CELLS = 20_000_000  # empty ones too, which take no room in a workbook or in JSON
SUFFIXES = (".csv", ".tsv")
# Prose has a space after its commas, but for those inside a number or before a closing quote.
BETWEEN_CELLS = re.compile(r'\S *\t *\S|[,;|](?!\d{3}\b)"?[\w-]|[,;|] +\d\s*$')
FORMULA_TAG = re.compile(rb"<(?:\w+:)?f[ >]")
UNSAVED = "Open the workbook in a spreadsheet program, and save it again"


@dataclass(frozen=True)
class RawTable:
    rows: dict[int, list[str]]  # by place in the file; none is empty, or ends in an empty cell
    notes: FileNotes
    separator: str = ""  # of delimited text
    keys: list[str] | None = None  # the columns' names, in a format that has no header row
    label_names: dict[int, list[str]] = field(default_factory=dict)  # by column from 0, where numbers were stored


def binary_tables(name: str, data: bytes) -> list[RawTable] | None:
    """None if the file is text."""
    if is_workbook(data):
        return _sheets(name, data)
    return [_from_parquet(name, data, FileNotes(name))] if is_parquet(data) else None


def parse_text_table(name: str, text: str, notes: FileNotes, word_labels: bool, multi_label: bool = False) -> RawTable:
    """With `word_labels`, a first word such as “spam” may be a label. Without it, only a number or a code may."""
    lines = text.removesuffix("\n").split("\n")
    if not text.strip():
        return RawTable({}, notes)
    if (values := read_records(name, text, notes)) is not None:
        return from_records(values, notes)
    if label_first.is_fasttext(lines):
        rows = label_first.fasttext_rows(lines, notes, multi_label)
        return RawTable(_drop_empty(rows, notes), notes, keys=label_first.KEYS)
    if marked := label_last_rows(lines):
        return RawTable(_drop_empty(marked, notes), notes)
    if _may_start_with_labels(name, text, lines, word_labels) and not label_first.ambiguous_line(lines):
        return label_first_table(lines, notes)
    rows, separator = split_rows(text, notes)
    _check_limits(name, max(map(len, rows.values()), default=0))
    return RawTable(_drop_empty(rows, notes), notes, separator)


def label_first_table(lines: list[str], notes: FileNotes) -> RawTable:
    return RawTable(_drop_empty(label_first.label_first_rows(lines, notes), notes), notes, keys=label_first.KEYS)


def ambiguous_line(name: str, text: str, lines: list[str], word_labels: bool) -> str:
    """A line whose first word could be a label or a part of the text, if the file consists of such lines."""
    return label_first.ambiguous_line(lines) if _may_start_with_labels(name, text, lines, word_labels) else ""


def _may_start_with_labels(name: str, text: str, lines: list[str], word_labels: bool) -> bool:
    return label_first.starts_with_labels(lines, word_labels) and not _has_label_column(name, text)


def is_table(name: str, text: str) -> bool:
    """For a reader that takes prose as well. Data sets often come as .txt, so the suffix is not enough."""
    lines = [line for line in text.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()]
    if name.lower().endswith(SUFFIXES) or label_first.is_fasttext(lines) or label_last_rows(lines):
        return True
    if label_first.starts_with_labels(lines, word_labels=False) and not label_first.ambiguous_line(lines):
        return True
    rows = split_rows("\n".join(lines), FileNotes(name))[0]
    widths = Counter(len(row) for place, row in rows.items() if len(row) > 1 and BETWEEN_CELLS.search(lines[place - 1]))
    return len(rows) > 1 and max(widths.values(), default=0) >= 0.75 * len(rows)


def _has_label_column(name: str, text: str) -> bool:
    """Whether this is a table with a label column, whose texts only happen to start alike."""
    every, separator = split_rows(text, FileNotes(name))
    rows = [row for row in every.values() if "".join(row).strip()]
    split = [row for row in rows if len(row) > 1]
    if len(split) < 0.75 * len(rows):
        return False
    ends = ({row[end].strip() for row in split} for end in (0, -1))
    return separator == "\t" or name.lower().endswith(SUFFIXES) or any(len(found) <= len(split) / 2 for found in ends)


def _check_limits(name: str, columns: int, cells: int = 0) -> None:
    if columns > MAX_COLUMNS or cells > MAX_CELLS:
        limit = f"{MAX_COLUMNS:,} columns" if columns > MAX_COLUMNS else f"{MAX_CELLS:,} cells"
        raise FileError(f"{quoted(name)} has more than {limit}. Keep only the text and the label.")


def cell(row: list[str], column: int) -> str:
    return normalize_text(row[column]) if column < len(row) else ""


def _drop_empty(rows: dict[int, list[str]], notes: FileNotes) -> dict[int, list[str]]:
    for place, row in rows.items():
        while row and not normalize_text(row[-1]):
            row.pop()
        if not row:
            notes.add("skipped, empty", place)
    return {place: row for place, row in rows.items() if row}


def _to_text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):  # some programs store Parquet's text without marking it as text
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def from_records(values: list[tuple[int, Any]], notes: FileNotes) -> RawTable:
    objects = {
        place: {normalize_text(key).lower(): item for key, item in value.items()}
        for place, value in values
        if isinstance(value, dict)
    }
    keys = list(dict.fromkeys(key for found in objects.values() for key in found))
    _check_limits(notes.source, len(keys), len(keys) * len(objects))
    rows = {}
    for place, value in values:
        if place in objects:
            rows[place] = [_to_text(objects[place].get(key)) for key in keys]
        elif isinstance(value, list | str) and not keys:
            rows[place] = [value] if isinstance(value, str) else list(map(_to_text, value))
        else:
            notes.add("skipped, not a JSON object", place)
    return RawTable(_drop_empty(rows, notes), notes, keys=keys or None)


def _from_parquet(name: str, data: bytes, notes: FileNotes) -> RawTable:
    rows: list[list[str]] = []
    keys, names, notes.unit = [], {}, "row"
    for batch in parquet_batches(name, data):
        keys, names = batch.schema.names, _class_labels(batch.schema)
        _check_limits(name, len(keys))
        try:
            columns = [column.to_pylist() for column in batch.columns]
        except (ValueError, OverflowError) as error:  # such as a date that Python cannot hold
            raise FileError(f"{quoted(name)} has an unreadable value. Keep only the text and the label.") from error
        for column, own in names.items():
            columns[column] = [_label_name(value, own) for value in columns[column]]
        rows += [list(map(_to_text, values)) for values in zip(*columns, strict=True)]
    for column in names:
        notes.add(f"the numbers under {quoted(keys[column], 30)} were read as the names that the file gives them")
    return RawTable(_drop_empty(dict(enumerate(rows, 1)), notes), notes, keys=keys, label_names=names)


def _class_labels(schema: Any) -> dict[int, list[str]]:
    """By column, the names that Hugging Face's datasets stores for a ClassLabel, or for a list of them."""
    found = {}
    for column, key in enumerate(schema.names):
        with suppress(LookupError, TypeError, ValueError, AttributeError):  # most files and columns have none
            feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"][key]
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(feature["names"], list):
                found[column] = list(map(str, feature["names"]))
    return found


def _label_name(value: Any, names: list[str]) -> Any:
    """A ClassLabel of -1 means that the row has none."""
    if isinstance(value, list):
        return [_label_name(item, names) for item in value]
    if not isinstance(value, int) or value >= len(names):
        return value
    return names[value] if value >= 0 else None


def _sheets(name: str, data: bytes) -> list[RawTable]:
    """The longest visible sheet, and any that start with the same row. The rest hold notes or summaries."""
    try:
        found = _read_workbook(name, data)
    except FileError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise FileError(f"{quoted(name)} is a damaged workbook. Open it and save it again as xlsx or CSV.") from error
    visible = [table for table, shown in found if shown and table.rows]
    if not visible:
        unsaved = [note for table, shown in found if shown for note in table.notes.messages() if UNSAVED in note]
        raise FileError(" ".join([f"{quoted(name)} has no rows on any visible sheet.", *unsaved[:1]]))
    longest = max(visible, key=lambda table: sum(len(row) > 1 for row in table.rows.values()))
    chosen = [table for table in visible if next(iter(table.rows.values())) == next(iter(longest.rows.values()))]
    for table, _ in found:
        if table.rows and table not in chosen:
            longest.notes.add(f"this sheet was read, and {quoted(table.notes.source)} was skipped")
    return chosen


def _unsaved_formulas(saved: Any, written: Any, recalculates: bool) -> list[Any]:
    """The cells whose formulas were never computed. Scripts leave their values out, or save 0 for all of them."""
    written.reset_dimensions()
    rows = zip(saved.iter_rows(max_row=MAX_SHEET_ROWS), written.iter_rows(max_row=MAX_SHEET_ROWS), strict=True)
    cells = [value for both in rows for value, formula in zip(*both, strict=True) if formula.data_type == "f"]
    if recalculates and all(one.value == 0 and one.data_type == "n" for one in cells):
        return cells
    return [one for one in cells if one.value is None and one.data_type != "str"]  # "str" is a saved empty text


def _read_workbook(name: str, data: bytes) -> list[tuple[RawTable, bool]]:
    import openpyxl  # here, because it is slow to import and few runs need it
    from openpyxl.utils.escape import unescape

    def spelled(value: Any) -> str:
        return re.sub(r"\r\n?", "\n", unescape(_to_text(value)))  # Excel stores a CR as _x000D_

    found, cells, archive = [], 0, zipfile.ZipFile(io.BytesIO(data))
    xml = b"".join(archive.read(part) for part in archive.namelist() if part.startswith("xl/work"))
    recalculates = b'fullCalcOnLoad="1"' in xml  # openpyxl reports this as set where it is absent
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles, which are not read
        formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True) if FORMULA_TAG.search(xml) else None
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            notes, rows = FileNotes(f"{name}, sheet {sheet.title}", "row"), {}
            sheet.reset_dimensions()  # some programs state a wrong size
            for place, values in enumerate(sheet.iter_rows(max_row=MAX_SHEET_ROWS, values_only=True), 1):
                _check_limits(name, len(values), cells := cells + len(values))
                if values.count(None) < len(values):
                    rows[place] = ["" if value is None else spelled(value) for value in values]
            for one in _unsaved_formulas(sheet, formulas[sheet.title], recalculates) if formulas else ():
                notes.add(f"a formula in column {one.column_letter} has no saved value. {UNSAVED}", one.row)
                if one.row in rows:
                    rows[one.row][one.column - 1] = ""
            gaps = set(range(1, max(rows, default=0))) - rows.keys()
            if gaps:
                notes.add("skipped, empty", *gaps)
            found.append((RawTable(_drop_empty(rows, notes), notes), sheet.sheet_state == "visible"))
    return found
