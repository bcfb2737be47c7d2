"""Any file as rows for a classifier: a text, perhaps a second one, perhaps labels, and whatever else it has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pandas as pd

from bertviz_core.text.files.column_roles import GOLD_LABEL_NAMES, ColumnChoice, ColumnRoles, ModelLabels, label_key
from bertviz_core.text.files.columns import TablePreview, normalize_name
from bertviz_core.text.files.decoding import File, FileError
from bertviz_core.text.files.parsed_tables import ParsedTable, parse_tables
from bertviz_core.text.files.tables import cell


@dataclass(frozen=True, eq=False)
class FileRows:
    """The three tables have the same index, which counts the rows below the header from 1, skipped ones too."""

    texts: pd.DataFrame  # text, and pair if there is one
    labels: pd.DataFrame  # as typed: no column, one named "", or one for each label under its name
    others: pd.DataFrame
    notes: list[str]
    roles: ColumnRoles | None  # of the first table with several columns
    numbered: dict[str, int] = field(default_factory=dict)  # the number that the file stores for a label's name


def read_rows(files: Sequence[File], columns: ColumnChoice, expected: ModelLabels) -> FileRows:
    """Rows that repeat are kept, and so are rows without a label."""
    parts, notes = parse_tables(files, columns, expected)
    notes += [note for part in parts for note in part.table.notes.messages()]
    if not any(part.rows for part in parts):
        raise FileError(" ".join(["There is no row with a text.", *(note[:200] for note in notes[:3])]))
    parts = [part for part in parts if part.rows]
    each = [_rows_of(part, expected) for part in parts]

    numbers: list[int] = []
    for rows in each:
        numbers += list(rows.texts.index + (numbers[-1] if numbers else 0) + 1)

    def joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(frames).fillna("").set_axis(pd.Index(numbers, name="row"))

    others = [
        rows.others.assign(file=part.table.notes.source) if len(parts) > 1 else rows.others
        for part, rows in zip(parts, each, strict=True)
    ]
    texts, labels = joined([rows.texts for rows in each]), joined([rows.labels for rows in each])
    first = next((rows for rows in each if rows.roles), each[0])
    return FileRows(texts, labels, joined(others), notes, first.roles, first.numbered)


def _rows_of(part: ParsedTable, expected: ModelLabels) -> FileRows:
    if (roles := part.roles) is None:
        texts = pd.DataFrame({"text": [text for (text,) in part.rows.values()]})
        return FileRows(texts, texts[[]], texts[[]], [], None)

    names, answers = list(_distinct(roles.preview)), list(roles.labels or ())
    cells = [[cell(row, column) for column in range(len(names))] for row in part.rows.values()]
    every = pd.DataFrame(cells, [at for at, place in enumerate(part.places) if place in part.rows], names, dtype=object)
    texts = every.iloc[:, roles.texts].set_axis(["text", "pair"][: len(roles.texts)], axis=1)
    others = every.iloc[:, [column for column in range(len(names)) if column not in (*roles.texts, *answers)]]
    if len(answers) != 1 or _is_one_labels_column(roles, answers[0], expected):
        return FileRows(texts, every.iloc[:, answers], others, [], roles)
    numbered = {label_key(name): at for at, name in enumerate(part.table.label_names.get(answers[0], ()))}
    return FileRows(texts, every.iloc[:, answers].set_axis([""], axis=1), others, [], roles, numbered)


def _is_one_labels_column(roles: ColumnRoles, column: int, expected: ModelLabels) -> bool:
    """Whether the column is one label's yes or no. If so, its 0 and 1 are not the numbers of two labels."""
    name = roles.preview.columns[column]
    if expected.multi_label and expected.has_label(name):
        return True
    return column in roles.per_label and roles.preview.has_header and normalize_name(name) not in GOLD_LABEL_NAMES


def _distinct(preview: TablePreview) -> Iterator[str]:
    for number, name in enumerate(preview.columns, 1):
        yield name if preview.columns.count(name) == 1 else f"{name} (column {number})"
