"""Any file as rows for a classifier: a text, perhaps a second one, perhaps labels, and whatever else it has."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import pandas as pd

from bertviz_core.errors import quoted
from bertviz_core.text.files.columns import Layout, Preview, plain_name, single_column
from bertviz_core.text.files.labelled import data_rows
from bertviz_core.text.files.notes import Notes
from bertviz_core.text.files.opening import File, FileError, decoded, is_parquet, is_workbook, tidy, unpacked
from bertviz_core.text.files.roles import Columns, Expected, Roles, RolesError, find_roles, has_roles
from bertviz_core.text.files.tables import Table, cell, is_table, tables
from bertviz_core.text.files.treebank import read_treebank
from bertviz_core.text.sentences import is_wrapped, sentences_in

FENCE = re.compile(r"```\w*")
TITLES = 5  # lines


@dataclass(frozen=True, eq=False)
class Rows:
    """The three tables have the same index, which counts the rows below the header from 1, skipped ones too."""

    texts: pd.DataFrame  # text, and pair if there is one
    labels: pd.DataFrame  # as typed: no column, one named "", or one for each label under its name
    others: pd.DataFrame
    notes: list[str]
    roles: Roles | None  # of the first table with several columns


def read_rows(files: Sequence[File], columns: Columns, expected: Expected) -> Rows:
    """Rows that repeat are kept, and so are rows without a label."""
    opened, notes = unpacked(files)
    parts = []
    for table in (table for name, data in opened for table in _tables(name, data, columns, expected)):
        _drop_wrapping(table)
        if table.rows:
            parts.append(_rows_of(table, columns, expected))
        else:
            table.notes.add("skipped, it is empty")
        notes += table.notes.written()
    if not any(len(part.texts) for part in parts):
        raise FileError(" ".join(["There is no row with a text.", *(note[:200] for note in notes[:3])]))

    numbers: list[int] = []
    for part in parts:
        numbers += list(part.texts.index + (numbers[-1] if numbers else 0) + 1)

    def joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(frames).fillna("").set_axis(pd.Index(numbers, name="row"))

    roles = next((part.roles for part in parts if part.roles), None)
    others = [part.others.assign(file=part.notes[0]) if len(parts) > 1 else part.others for part in parts]
    texts, labels = joined([part.texts for part in parts]), joined([part.labels for part in parts])
    return Rows(texts, labels, joined(others), notes, roles)


def _tables(name: str, data: bytes, columns: Columns, expected: Expected) -> list[Table]:
    """Text that is no table gives a row for each line, or if it is hard-wrapped for each sentence."""
    if name.lower().endswith((".conllu", ".conllup")):
        return [_of_lines([parse.text for parse in read_treebank([(name, data)]).sentences], Notes(name, "sentence"))]
    if is_workbook(data) or is_parquet(data):
        return tables(name, data)
    text = decoded(name, data, notes := Notes(name))
    lines = text.removesuffix("\n").split("\n")
    # In a long file of prose, nearly every first word repeats. Labels are also few.
    few = len({line.split()[0].lower() for line in lines if line.strip()}) <= len(expected.labels) + 1
    (table,) = tables(name, data, expected.several, words_too=few)
    if not table.separator or columns.names_any or is_table(name, text) or has_roles(table, expected):
        return [table]
    if is_wrapped(text):
        notes.add("its sentences run on from line to line, so each sentence was read as a row")
        lines = sentences_in(tidy(text), wrapped=True)
    return [_of_lines(lines, notes)]


def _drop_wrapping(table: Table) -> None:
    """The fence around pasted text, and titles above the header of a single column."""
    for place in [place for place, row in table.rows.items() if len(row) == 1 and FENCE.fullmatch(row[0].strip())]:
        table.notes.add("skipped, a code fence", place)
        del table.rows[place]
    top = list(islice(table.rows, TITLES + 1))
    if at := next((at for at, place in enumerate(top) if list(map(plain_name, table.rows[place])) == ["text"]), 0):
        table.notes.add("skipped, a title", *top[:at])
        for place in top[:at]:
            del table.rows[place]


def _of_lines(lines: list[str], notes: Notes) -> Table:
    return Table({place: [line] for place, line in enumerate(lines, 1) if tidy(line)}, notes)


def _rows_of(table: Table, columns: Columns, expected: Expected) -> Rows:
    """Its one note is the table's name."""
    source = [table.notes.source]
    if (alone := single_column(table)) is not None:
        if columns.pair not in (None, "none") or columns.label not in (None, ()):
            raise FileError(f"{quoted(source[0])} has only one column. Name no column for a label or a second text.")
        texts = pd.DataFrame({"text": list(alone.values())})
        return Rows(texts, texts[[]], texts[[]], source, None)

    roles, body = find_roles(table, columns, expected)
    if roles.text is None or roles.labels is None:
        raise RolesError(roles.unclear, roles)
    names = list(_distinct(roles.preview))
    layout = Layout(roles.preview, body, roles.text, roles.labels[-1] if roles.labels else roles.text)
    kept = dict(data_rows(table, layout))
    cells = [[cell(row, column) for column in range(len(names))] for row in kept.values()]
    every = pd.DataFrame(cells, [at for at, place in enumerate(body) if place in kept], names, dtype=object)

    read = {"text": roles.text} | ({} if roles.pair is None else {"pair": roles.pair})
    labels = every.iloc[:, list(roles.labels)]
    by_name = len(roles.labels) != 1 or (expected.several and expected.knows(names[roles.labels[0]]))
    others = [column for column in range(len(names)) if column not in (*read.values(), *roles.labels)]
    return Rows(
        every.iloc[:, list(read.values())].set_axis(list(read), axis=1),
        labels if by_name else labels.set_axis([""], axis=1),
        every.iloc[:, others],
        source,
        roles,
    )


def _distinct(preview: Preview) -> Iterator[str]:
    for number, name in enumerate(preview.columns, 1):
        yield name if preview.columns.count(name) == 1 else f"{name} (column {number})"
