"""The tables in some files, each with its columns' roles and the rows that have a text. Every reader starts here."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import islice

from bertviz_core.errors import quoted
from bertviz_core.text.files.column_roles import (
    NONE,
    ColumnChoice,
    ColumnRoles,
    ColumnsError,
    ModelLabels,
    Suggestion,
    find_roles,
    has_header_of_roles,
    has_roles,
)
from bertviz_core.text.files.columns import normalize_label, normalize_name, single_column
from bertviz_core.text.files.decoding import File, FileError, decode_text, normalize_text, unpack
from bertviz_core.text.files.notes import FileNotes
from bertviz_core.text.files.tables import (
    RawTable,
    ambiguous_line,
    binary_tables,
    cell,
    is_table,
    label_first_table,
    parse_text_table,
)
from bertviz_core.text.files.treebank import read_treebank
from bertviz_core.text.sentences import is_wrapped, sentences_in
from bertviz_core.wording import listed

FENCE = re.compile(r"```\w*")
MAX_TITLE_LINES = 5
TAGGED_SUFFIXES = (".conll", ".iob", ".iob2", ".bio")
TOTALS = {"total", "totals", "grand total", "sum", "count", "average"}


@dataclass(frozen=True)
class ParsedTable:
    """One file, or one sheet."""

    table: RawTable
    rows: dict[int, list[str]]  # by place in the file
    roles: ColumnRoles | None = None  # None if there is one column
    places: list[int] = field(default_factory=list)  # of all rows below the header, skipped ones too


def parse_tables(
    files: Sequence[File], columns: ColumnChoice, expected: ModelLabels
) -> tuple[list[ParsedTable], list[str]]:
    """The tables, and the notes on archives. Each table holds its own notes."""
    opened, notes = unpack(files)
    tables = (table for name, data in opened for table in _tables(name, data, columns, expected))
    return [_parse_table(table, columns, expected) for table in tables], notes


def texts_in(table: RawTable) -> list[list[str]]:
    """Each row's text, or its pair of texts, for a reader that needs no labels."""
    if (single := _single_column_texts(table, ColumnChoice(label=()), ModelLabels())) is not None:
        return [[text] for text in single.values()]
    roles, body = text_roles(table, table.notes)
    found = []
    for place, row in _usable_rows(table, roles, body):
        if any(map(str.isalnum, "".join(texts := [cell(row, column) for column in roles.texts]))):
            found.append(texts)
        else:
            table.notes.add("skipped, no words", place)
    return found


def text_roles(table: RawTable, notes: FileNotes) -> tuple[ColumnRoles, dict[int, list[str]]]:
    """`find_roles` for a caller that cannot ask the user, so unclear columns are an error."""
    roles, body = find_roles(table, ColumnChoice(label=()), ModelLabels())
    if roles.text is None:
        cause = roles.unclear.rpartition(" Choose")[0]
        raise FileError(f"{cause} Name the right one “text”, or a pair's “text” and “pair”.")
    read = [quoted(roles.preview.columns[column], 30) for column in roles.texts]
    notes.add(f"only {listed(read)} {'were' if len(read) > 1 else 'was'} read")
    return roles, body


def _tables(name: str, data: bytes, columns: ColumnChoice, expected: ModelLabels) -> list[RawTable]:
    """For a trained model, text that is no table gives a row for each line, or if hard-wrapped for each sentence."""
    if name.lower().endswith((".conllu", ".conllup")):
        return [
            _table_of_lines(
                [parse.text for parse in read_treebank([(name, data)]).sentences], FileNotes(name, "sentence")
            )
        ]
    if name.lower().endswith(TAGGED_SUFFIXES):
        raise FileError(
            f"{quoted(name)} is a CoNLL file, with a word and its tag on each line, and a row must be a whole text. "
            "Evaluate a tagger on it, or save the sentences as .txt, one on each line, or as .csv with their labels."
        )
    if sheets := binary_tables(name, data):
        return sheets
    text = decode_text(name, data, notes := FileNotes(name))
    lines = text.removesuffix("\n").split("\n")
    # In a long file of prose, nearly every first word repeats. Labels are also few.
    openings = {line.split()[0].lower() for line in lines if line.strip()}
    word_labels = not expected.labels or len(openings) <= len(expected.labels) + 1
    table = parse_text_table(name, text, deepcopy(notes), word_labels, expected.multi_label)
    if table.separator and (line := ambiguous_line(name, text, lines, word_labels)):
        if columns.label is None:
            raise _first_word_question(label_first_table(lines, notes), line, expected)
        return [label_first_table(lines, notes) if columns.label else _table_of_lines(lines, notes)]
    if not (table.separator and expected.labels) or columns.names_any:
        return [table]
    if is_table(name, text) or has_header_of_roles(table, expected) or has_roles(table, expected):
        return [table]
    if is_wrapped(text):
        notes.add("its sentences run on from line to line, so each sentence was read as a row")
        lines = sentences_in(normalize_text(text), wrapped=True)
    return [_table_of_lines(lines, notes)]


def _first_word_question(table: RawTable, line: str, expected: ModelLabels) -> ColumnsError:
    question = (
        f"In {quoted(table.notes.source)} the first word of each line may be its label, or a part of its text, "
        f"as in {quoted(line, 40)}. If it is the label, choose column 1 as that. "
    ) + ("If not, choose none." if expected.labels else "If not, add a column of labels.")
    offers: tuple[Suggestion, ...] = ({"label": 1}, {"label": NONE}) if expected.labels else ({"label": 1},)
    roles = find_roles(table, ColumnChoice(), expected)[0]
    return ColumnsError(question, replace(roles, labels=None, unclear=question, offers=offers))


def _table_of_lines(lines: list[str], notes: FileNotes) -> RawTable:
    return RawTable({place: [line] for place, line in enumerate(lines, 1) if normalize_text(line)}, notes)


def _parse_table(table: RawTable, columns: ColumnChoice, expected: ModelLabels) -> ParsedTable:
    _drop_wrapping(table)
    if not table.rows:
        table.notes.add("skipped, it is empty")
        return ParsedTable(table, {})
    if (single := _single_column_texts(table, columns, expected)) is not None:
        if expected.labels and (columns.pair not in (None, NONE) or columns.label):
            source = quoted(table.notes.source)
            raise FileError(f"{source} has only one column. Name no column for a label or a second text.")
        return ParsedTable(table, {place: [text] for place, text in single.items()})
    roles, body = find_roles(table, columns, expected)
    if roles.unclear:
        raise ColumnsError(roles.unclear, roles)
    return ParsedTable(table, dict(_usable_rows(table, roles, body)), roles, list(body))


def _single_column_texts(table: RawTable, columns: ColumnChoice, expected: ModelLabels) -> dict[int, str] | None:
    """The texts, if there is one column. Only its header tells that from a table in which few rows have a label."""
    needs_labels = columns.label or (columns.label is None and not expected.labels)
    split = any(len(row) > 1 for row in table.rows.values())
    return None if split and (needs_labels or has_header_of_roles(table, expected)) else single_column(table)


def _drop_wrapping(table: RawTable) -> None:
    """The fence around pasted text, and titles above the header of a single column."""
    for place in [place for place, row in table.rows.items() if len(row) == 1 and FENCE.fullmatch(row[0].strip())]:
        table.notes.add("skipped, a code fence", place)
        del table.rows[place]
    top = list(islice(table.rows, MAX_TITLE_LINES + 1))
    if at := next((at for at, place in enumerate(top) if list(map(normalize_name, table.rows[place])) == ["text"]), 0):
        table.notes.add("skipped, a title", *top[:at])
        for place in top[:at]:
            del table.rows[place]


def _usable_rows(table: RawTable, roles: ColumnRoles, body: dict[int, list[str]]) -> Iterator[tuple[int, list[str]]]:
    """The rows that have a text. Labels repeat, and so show where the cells lie in a row that has too many."""
    notes, names, width = table.notes, roles.preview.columns, len(roles.preview.columns)
    text_at = roles.texts[0]
    label_at = roles.labels[-1] if roles.labels else text_at
    known = Counter(normalize_label(cell(row, label_at)) for row in body.values() if len(row) <= width)
    del known[""]
    header = [normalize_name(names[text_at]), normalize_name(names[label_at])]
    for place, row in body.items():
        if table.separator and (surplus := len(row) - width) > 0:
            end = text_at + surplus + 1
            joined = [*row[:text_at], table.separator.join(row[text_at:end]), *row[end:]]
            if roles.pair is not None:  # the stray separator could stand in either text
                notes.add("skipped, too many cells. Put each text in double quotes", place)
                continue
            if label_at == text_at or normalize_label(cell(joined, label_at)) in known:
                notes.add("too many cells, so the surplus was read as part of the text", place)
                row = joined
            elif normalize_label(cell(row, label_at)) in known:
                notes.add("too many cells, so those at the end were left out", place)
            else:
                notes.add("skipped, too many cells. Put the text in double quotes", place)
                continue

        text, label = cell(row, text_at), normalize_label(cell(row, label_at))
        if not text:
            notes.add("skipped, no text", place)
        elif label.replace("_", " ") == header[1] and normalize_name(text) == header[0]:
            notes.add("skipped, the header again", place)
        elif normalize_name(text) in TOTALS and (
            known[label] < 2 or (label.isdigit() and place == next(reversed(body)))
        ):
            notes.add("skipped, a total", place)
        else:
            yield place, row
