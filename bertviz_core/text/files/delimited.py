"""CSV and its relatives, by the csv module's rules. Only a line that breaks them is split without it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from bertviz_core.text.files.decoding import MAX_BYTES
from bertviz_core.text.files.notes import FileNotes

SEPARATORS = "\t;|,"  # on a tie the first wins: prose is full of commas, and has no tabs
# Marks that are common inside texts too, so that only the last one of a line can part it from its label.
LAST_LABEL = re.compile(r"(?:(?<=\S)@|\s@\s|:::?|###?|\|\|\|?)\s*([\w+-]{1,40})\s*$")
MAX_CELL_LINES = 200  # lines, once a file has broken the rules: every stray quote is followed this far
SAMPLE_ROWS = 300

csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))


class _CsvRow(NamedTuple):
    lines: range  # from 0
    cells: list[str]
    valid: bool = True


def split_rows(text: str, notes: FileNotes) -> tuple[dict[int, list[str]], str]:
    """The cells of each row, by the line on which it starts, and the separator."""
    lines = text.removesuffix("\n").split("\n")
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE):
        lines[0] = ""
    separator = declared[1] if declared and declared[1] not in '" ' else _guess_separator(lines)
    rows = list(_rows(lines, separator))[bool(declared) :]
    if separator == "\t" or not all(row.valid for row in rows):  # most programs write tabs with no quoting at all
        rows = list(_undo_paired_stray_quotes(rows, lines, separator))
    for row in rows:
        if not row.valid:
            notes.add("a stray quote was kept as part of the text", row.lines[0] + 1)
    return {row.lines[0] + 1: row.cells for row in rows}, separator


def label_last_rows(lines: list[str]) -> dict[int, list[str]] | None:
    """The rows, if the lines end as in the Financial PhraseBank: "Profits rose .@positive"."""
    sample = [line for line in lines[:SAMPLE_ROWS] if line.strip()]
    labels = [found[1].lower() for line in sample if "\t" not in line and (found := LAST_LABEL.search(line))]
    if len(labels) < max(2, 0.9 * len(sample)) or len(set(labels)) > max(5, len(labels) / 2):
        return None
    return {
        place: [line[: found.start()], found[1]] if (found := LAST_LABEL.search(line)) else [line]
        for place, line in enumerate(lines, 1)
    }


def _guess_separator(lines: list[str]) -> str:
    def fitness(separator: str) -> tuple[float, ...]:
        """Best is one that splits all rows alike, by the rules, and leaves a short column that repeats, like labels."""
        rows = list(islice((row for row in _rows(lines, separator) if "".join(row.cells).strip()), SAMPLE_ROWS))
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        alike = max(widths.values(), default=0)
        if rows and alike == len(rows):
            columns = zip(*(row.cells for row in rows), strict=True)
            sizes = [(len(set(column)), sum(map(len, column))) for column in columns if len(set(column)) > 1]
            kinds, length = min(sizes, default=(len(rows), 0))
            return 2, separator == "\t" or all(row.valid for row in rows), -kinds, -length
        return ((2 * widths.total() + alike) / (3 * len(rows) or 1) * (0.8 if separator == "," else 1),)

    return max(SEPARATORS, key=fitness)


def _rows(lines: list[str], separator: str) -> Iterator[_CsvRow]:
    opens_quote = re.compile(rf'(?:^|{re.escape(separator)}) *"')
    start, max_lines = 0, len(lines)
    while start < len(lines):
        if opens_quote.search(lines[start]):
            row = _quoted_row(lines, range(start, min(len(lines), start + max_lines)), separator)
        else:
            row = _CsvRow(range(start, start + 1), lines[start].split(separator))
        yield row
        start, max_lines = row.lines.stop, max_lines if row.valid else MAX_CELL_LINES


def _quoted_row(lines: list[str], within: range, separator: str) -> _CsvRow:
    """The second try allows for spaces after a closing quote, as people type them."""
    padding = re.compile(rf'" +(?={re.escape(separator)}|$)')
    for padded in (False, True):
        source = ((padding.sub('"', lines[index]) if padded else lines[index]) + "\n" for index in within)
        reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            continue
        return _CsvRow(within[: reader.line_num], cells)
    return _CsvRow(within[:1], lines[within[0]].split(separator), valid=False)


def _undo_paired_stray_quotes(rows: list[_CsvRow], lines: list[str], separator: str) -> Iterator[_CsvRow]:
    """Two stray quotes can pair up. Then the lines at both ends are whole rows, with labels that other rows have."""

    def values(cells: list[str]) -> set[tuple[int, str]]:
        return {(column, cell.strip()) for column, cell in [*enumerate(cells), (-1, cells[-1])] if cell.strip()}

    seen = {value for row in rows for value in values(row.cells)} if any(len(row.lines) > 1 for row in rows) else set()
    for row in rows:
        ends = [lines[row.lines[end]].split(separator) for end in (0, -1)] if len(row.lines) > 1 else []
        if ends and min(map(len, ends)) >= len(row.cells) > 1:
            first, last = ({column for column, _ in values(cells) & seen} for cells in ends)
            if first & last:
                for index in row.lines:
                    yield _CsvRow(range(index, index + 1), lines[index].split(separator), '"' not in lines[index])
                continue
        yield row
