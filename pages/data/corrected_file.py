"""A copy of the user's file with its corrections made, and all else as it was.

It is written in the file's own format, and read back. If it does not read as it should, it is written as JSON Lines.
"""

import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import PurePath
from typing import Any

from bertviz_core.errors import ExplorerError
from bertviz_core.text.files import label_first
from bertviz_core.text.files.column_roles import label_key
from bertviz_core.text.files.decoding import File, decode_text, is_parquet, is_workbook, normalize_text, unpack
from bertviz_core.text.files.delimited import split_rows
from bertviz_core.text.files.jsonl import read_records
from bertviz_core.text.files.notes import FileNotes
from bertviz_core.text.files.parsed_tables import ParsedTable, parse_tables
from bertviz_core.text.files.tables import cell
from pages.data.corrections import Change
from pages.data.data_file import DataFile

Edits = Mapping[int, Mapping[int, str] | None]  # by a row's place: its new cells by column, or None to drop it
EditedTable = tuple[ParsedTable, Edits]

LINE = re.compile(r"[^\r\n]*(?:\r{1,2}\n|\r|\n)|[^\r\n]+")  # with its end, as `decode_text` counts them
BOM = "\ufeff"
ESCAPED = "backslashreplace"  # JSON may hold half of an emoji, as a cut tweet does, and can only spell it \ud83d


def corrected_file(file: DataFile) -> File:
    """Several files, or an archive of several, come back as one zip file."""
    numbers, written = iter(file.rows.value.texts.index), []
    for name, data in unpack(file.files.value)[0]:
        tables = [
            (part, {place: _edit(part, one) for place in part.rows if (one := file.changes.get(next(numbers)))})
            for part in parse_tables([(name, data)], file.columns, file.expected)[0]
        ]
        written.append(_rewritten(name, data, tables, file) if any(edits for _, edits in tables) else (name, data))
    if len(written) == 1:
        path = PurePath(written[0][0])
        return f"{path.stem}-corrected{path.suffix or '.txt'}", written[0][1]
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, (name, data) in enumerate(written, 1):  # numbered, so that they are read in the same order
            archive.writestr(f"{number:0{len(str(len(written)))}}-{PurePath(name).name}", data)
    return f"{file.role}-corrected.zip", packed.getvalue()


def _edit(part: ParsedTable, change: Change) -> dict[int, str] | None:
    if change.now is None:
        return None
    names = part.roles.preview.columns if part.roles else []
    columns = {name: at for at in (part.roles and part.roles.labels) or () for name in ("", names[at])}
    return {columns[name]: value for name, value in change.now.items() if name in columns and value != change.was[name]}


def _edited_cells(part: ParsedTable, place: int, edit: Mapping[int, str]) -> list[str]:
    row = part.rows[place]
    padded = row + [""] * (len(part.roles.preview.columns if part.roles else row) - len(row))
    return [edit.get(column, value) for column, value in enumerate(padded)]


def _kept_rows(tables: Sequence[EditedTable]) -> Iterator[tuple[ParsedTable, list[str]]]:
    for part, edits in tables:
        for place in part.rows:
            if (edit := edits.get(place, {})) is not None:
                yield part, _edited_cells(part, place, edit)


def _as_read(tables: Sequence[EditedTable]) -> list[list[object]]:
    """Each row's cells, without differences in the spelling of a label."""
    return [
        [
            sorted(map(label_key, value.split(","))) if part.roles and at in (part.roles.labels or ()) else value
            for at in range(len(row))
            if (value := cell(row, at))
        ]
        for part, row in _kept_rows(tables)
    ]


def _rewritten(name: str, data: bytes, tables: Sequence[EditedTable], file: DataFile) -> File:
    write = _workbook if is_workbook(data) else _parquet if is_parquet(data) else _text
    roles = tables[0][0].roles
    with suppress(ExplorerError, ValueError, TypeError, LookupError):  # such as a word in a column of numbers
        content = write(name, data, tables)
        again = parse_tables([(name, content)], roles.chosen if roles else file.columns, file.expected)[0]
        if _as_read([(part, {}) for part in again]) == _as_read(tables):
            return name, content
    return f"{PurePath(name).stem}.jsonl", _json_lines(tables)


def _json_lines(tables: Sequence[EditedTable]) -> bytes:
    lines = []
    for part, row in _kept_rows(tables):
        names, record = part.roles.preview.columns if part.roles else ["text"], dict[str, str]()
        for at in range(len(row)):
            record[names[at] if at < len(names) and names[at] not in record else f"column {at + 1}"] = cell(row, at)
        lines.append(json.dumps(record, ensure_ascii=False) + "\n")
    return "".join(lines).encode()


def _typed(value: str, column: Sequence[Any]) -> Any:
    """In a column of numbers, truth values or lists, a new cell is one too."""
    if isinstance(next((one for one in column if one is not None), ""), str | bytes):
        return value
    with suppress(ValueError):
        return json.loads(value.lower() if value in ("True", "False") else value or "null")
    return value


def _text(name: str, data: bytes, tables: Sequence[EditedTable]) -> bytes:
    """Lines without a correction keep their bytes. A file that is not UTF-8 becomes that."""
    ((part, edits),), read = tables, decode_text(name, data, FileNotes(name))
    try:
        text = data.decode()
    except UnicodeDecodeError:
        text = BOM + read
    start, lines = BOM if text.startswith(BOM) else "", dict(enumerate(LINE.findall(text.removeprefix(BOM)), 1))
    records = dict(read_records(name, read, notes := FileNotes(name)) or ())
    if records:
        _edit_records(records, part, edits)
    if notes.unit == "item":
        kept = [record for place, record in records.items() if edits.get(place, {}) is not None]
        return json.dumps(kept, ensure_ascii=False, indent=1).encode(errors=ESCAPED)
    ends = dict(pairwise([*split_rows(read, notes)[0], len(lines) + 1])) if part.table.separator else {}
    for place, edit in edits.items():
        whole = "".join(lines.pop(number) for number in range(place, ends.get(place, place + 1)))
        if edit is not None:
            old = whole.rstrip("\r\n")
            new = json.dumps(records[place], ensure_ascii=False) if records else _line(old, part, place, edit)
            lines[place] = new + whole[len(old) :]
    return (start + "".join(lines[number] for number in sorted(lines))).encode(errors=ESCAPED)


def _edit_records(records: Mapping[int, Any], part: ParsedTable, edits: Edits) -> None:
    keys = part.table.keys

    def key_in(record: Any, column: int) -> Any:
        if not keys:
            return column
        return next((key for key in record if normalize_text(key).lower() == keys[column]), keys[column])

    for column in {column for edit in edits.values() for column in edit or ()}:
        filled = (records[place] for place, row in part.rows.items() if cell(row, column))
        values = [record[key_in(record, column)] for record in filled]
        for place, edit in edits.items():
            if edit and column in edit:
                records[place][key_in(records[place], column)] = _typed(edit[column], values)


def _line(old: str, part: ParsedTable, place: int, edit: Mapping[int, str]) -> str:
    before, cells, separator = part.rows[place], _edited_cells(part, place, edit), part.table.separator
    if not separator and label_first.FASTTEXT.search(old):
        return " ".join([*(f"__label__{label}" for label in cells[0].split(",") if label), cells[1]])
    if not separator:  # the label is the line's first word, or its last
        return old.replace(before[0], cells[0], 1) if part.table.keys else cells[1].join(old.rsplit(before[1], 1))
    mark = re.escape(separator)
    if old.startswith(plain := separator.join(before)):  # no cell is quoted, so a quote is a part of its text
        fields = [*before, *old.removeprefix(plain).split(separator)[1:]]
    else:
        fields = re.findall(f'( *"(?:[^"]|"")*" *|[^{mark}]*){mark}', old + separator)
        if (surplus := len(part.table.rows[place]) - len(before)) and part.roles:  # it was read as a part of the text
            text = slice(part.roles.texts[0], part.roles.texts[0] + surplus + 1)
            fields[text] = [separator.join(fields[text])]
    fields += [""] * (len(cells) - len(fields))
    for column, new in edit.items():
        needs_quotes = fields[column].lstrip().startswith('"') or re.search(f'[{mark}"\n]', new)
        fields[column] = '"{}"'.format(new.replace('"', '""')) if needs_quotes else new
    return separator.join(fields)


def _parquet(name: str, data: bytes, tables: Sequence[EditedTable]) -> bytes:
    import pyarrow.parquet  # here, because it is slow to import and few runs need it

    ((part, edits),), table = tables, pyarrow.parquet.ParquetFile(io.BytesIO(data)).read()
    for column in {column for edit in edits.values() for column in edit or ()}:
        values, names = table.column(column).to_pylist(), part.table.label_names.get(column)
        for place, edit in edits.items():
            if edit and column in edit:
                new = _typed(edit[column], values)
                if names:  # a ClassLabel is stored as its number
                    new = list(map(names.index, new)) if isinstance(new, list) else names.index(edit[column])
                values[place - 1] = new
        table = table.set_column(column, field := table.field(column), pyarrow.array(values, field.type))
    kept = [edits.get(place, {}) is not None for place in range(1, len(table) + 1)]
    pyarrow.parquet.write_table(table.filter(kept), content := io.BytesIO())
    return content.getvalue()


def _workbook(name: str, data: bytes, tables: Sequence[EditedTable]) -> bytes:
    """Formulas become their values: openpyxl cannot keep both, and dropped rows would shift what they refer to."""
    import openpyxl  # as pyarrow above
    from openpyxl.utils import get_column_letter

    book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    for part, edits in tables:
        sheet = book[part.table.notes.source.removeprefix(f"{name}, sheet ")]
        for column in {column for edit in edits.values() for column in edit or ()}:
            values = [sheet.cell(place, column + 1).value for place in part.rows]
            for place, edit in edits.items():
                if edit and column in edit:
                    (target := sheet.cell(place, column + 1)).value = _typed(edit[column], values)
                    target.data_type = "s" if isinstance(target.value, str) else target.data_type  # never a formula
        dropped, last = sorted(place for place in edits if edits[place] is None), max(part.table.rows)
        right = get_column_letter(max(map(len, part.table.rows.values())))
        for count, (above, below) in enumerate(pairwise([*dropped, last + 1]), 1):  # each row moves only once
            if below > above + 1:
                sheet.move_range(f"A{above + 1}:{right}{below - 1}", rows=-count)
        if dropped:
            sheet.delete_rows(last + 1 - len(dropped), len(dropped))
            for moved in (one for row in sheet.iter_rows() for one in row):
                if moved.hyperlink:  # it would stay with the row's old place
                    moved.hyperlink.ref = moved.coordinate
    book.save(content := io.BytesIO())
    return content.getvalue()
