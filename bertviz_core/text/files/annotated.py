"""What the readers of tagged sentences and of questions share: any format as records, and the rows that they return."""

import ast
import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import pandas as pd

from bertviz_core.errors import quoted
from bertviz_core.text.files.columns import Column, normalize_name
from bertviz_core.text.files.decoding import FileError, normalize_text
from bertviz_core.text.files.notes import FileNotes
from bertviz_core.text.files.rows import FileRows
from bertviz_core.text.files.tables import RawTable, cell
from bertviz_core.wording import listed

A = TypeVar("A")
Record = dict[str, str]  # by the column's `normalize_name`. A list or an object is JSON.

MAX_TITLE_ROWS = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class AnnotatedRows(FileRows, Generic[A]):
    """`labels` has no column: what the file says of each row is in `annotations`."""

    annotations: list[A]
    columns: str = ""  # says which of the file's columns were read
    tag_columns: dict[int, str] = field(default_factory=dict)  # by number from 1: those that could hold the tags
    tag_column: int | None = None
    tag_names: tuple[str, ...] = ()  # in the order of their numbers, if the file stores both


class Row(NamedTuple):
    texts: tuple[str, ...]
    annotation: Any
    others: Record


@dataclass(frozen=True)
class Part:
    """One file's rows. None stands for a row that was skipped, which keeps its number."""

    rows: list[Row | None]
    notes: FileNotes
    about: dict[str, Any] = field(default_factory=dict)  # further fields of `AnnotatedRows`


def gather(parts: Sequence[Part], notes: Sequence[str], what: str) -> AnnotatedRows:
    """`what` names a row, as in "sentence"."""
    notes = [*notes, *(note for part in parts for note in part.notes.messages())]
    every = [(part, row) for part in parts for row in part.rows]
    kept = {number: (part, row) for number, (part, row) in enumerate(every, 1) if row}
    if not kept:
        raise FileError(" ".join([f"There is no {what} to read.", *(note[:200] for note in notes[:3])]))
    index, rows = pd.Index(list(kept), name="row"), [row for _, row in kept.values()]
    texts = pd.DataFrame([row.texts for row in rows], index, ["text", "pair"][: len(rows[0].texts)], dtype=object)
    others = [row.others | ({"file": part.notes.source} if len(parts) > 1 else {}) for part, row in kept.values()]
    table = pd.DataFrame(others, index, dtype=object).fillna("")
    about = next(part.about for part, _ in kept.values())
    return AnnotatedRows(texts, texts[[]], table, notes, None, annotations=[row.annotation for row in rows], **about)


def records_of(table: RawTable, is_header: Callable[[list[str]], bool]) -> tuple[list[str], dict[int, Record]] | None:
    """The columns' names, and each row by its place. None if the table has neither keys nor such a header."""
    rows, keys = dict(table.rows), table.keys
    if keys is None:
        top = list(rows)[: MAX_TITLE_ROWS + 1]
        header = next((place for place in top if is_header(list(map(normalize_name, rows[place])))), None)
        if header is None:
            return None
        keys = rows[header]
        for place in top[: top.index(header)]:
            table.notes.add("skipped, a title", place)
        rows = {place: row for place, row in rows.items() if place > header and row != keys}
    names = [normalize_name(key) for key in keys]
    return names, {place: dict.fromkeys(names, "") | dict(zip(names, row, strict=False)) for place, row in rows.items()}


def nested(value: str) -> Any:
    """The list or object in a cell, as JSON or as Python prints it. None if there is none."""
    if not (value := value.strip()).startswith(("[", "{")):
        return None
    try:
        return json.loads(value, strict=False)
    except (ValueError, RecursionError):
        try:
            with warnings.catch_warnings(action="ignore"):  # about backslashes
                return ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None


def find_column(source: str, names: Sequence[str], chosen: Column, usual: Sequence[str]) -> str | None:
    """The user's choice, by name or by number from 1, or else the first of the `usual` names that the file has."""
    if chosen is None:
        return next((name for name in usual if name in names), None)
    if (name := normalize_name(str(chosen))) in names:
        return name
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    raise FileError(f"{quoted(source)} has no column {quoted(str(chosen))}. It has {column_list(names)}.")


def column_list(names: Sequence[str]) -> str:
    return listed([quoted(name, 30) for name in names], 8)


def other_columns(records: dict[int, Record], used: Sequence[str | None]) -> Iterator[Record]:
    """Each record's plain values, to slice the rows by."""
    first = next(iter(records.values()), {})
    names = [name for name in first if name and name not in used and nested(first[name]) is None]
    return ({name: normalize_text(record[name]) for name in names} for record in records.values())


def cells_of(table: RawTable) -> dict[int, list[str]]:
    return {place: [cell(row, at) for at in range(len(row))] for place, row in table.rows.items()}
