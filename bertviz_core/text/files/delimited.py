"""CSV and its relatives. The csv module parses; this decides which quotes it should believe."""

import csv
import re
from collections import Counter
from collections.abc import Iterator

from bertviz_core.text.files.notes import Notes

SEPARATORS = "\t;|,"  # on a tie the first wins: prose is full of commas, and has no tabs
LONGEST_CELL = 200  # lines
SAMPLE = 300  # lines


def split_rows(text: str, notes: Notes) -> tuple[dict[int, list[str]], str]:
    """The cells of each row, by the line on which it starts, and the separator."""
    lines = text.removesuffix("\n").split("\n")
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE):
        lines[0] = ""
    separator = declared[1] if declared and declared[1] not in '" ' else _separator(lines)
    rows = dict(_rows(lines, separator, notes))
    return {line: cells for line, cells in rows.items() if not (declared and line == 1)}, separator


def _separator(lines: list[str]) -> str:
    sample = [line for line in lines if line.strip()][:SAMPLE]

    def fitness(separator: str) -> float:
        """The share of rows that it splits, and less so the share that it splits alike."""
        widths = [len(cells) for _, cells in _rows(sample, separator, Notes(""))]
        split = Counter(width for width in widths if width > 1)
        share = (2 * split.total() + max(split.values(), default=0)) / (3 * len(widths) or 1)
        return share * (0.8 if separator == "," else 1)

    return max(SEPARATORS, key=fitness)


def _rows(lines: list[str], separator: str, notes: Notes) -> Iterator[tuple[int, list[str]]]:
    def ends(line: str) -> set[str]:
        cells = line.split(separator)
        return {cell.strip(' "').lower() for cell in (cells[0], cells[-1])} - {""} if len(cells) > 1 else set()

    likely_labels = {cell for cell, count in Counter(end for line in lines for end in ends(line)).items() if count > 1}
    opens_quote = re.compile(rf'(?:^|{re.escape(separator)}) *"')
    index = 0
    while index < len(lines):
        line = lines[index]
        cells, used = _quoted_row(lines, index, separator) if opens_quote.search(line) else (line.split(separator), 1)
        # A stray quote may pair up with another many rows later. Then both ends look like rows of their own.
        if used > 1 and ends(line) & likely_labels and ends(lines[index + used - 1]) & likely_labels:
            cells = None
        if cells is None:
            cells, used = [_unquoted(cell) for cell in line.split(separator)], 1
            notes.add("a stray quote was kept as part of the text", index + 1)
        yield index + 1, cells
        index += used


def _quoted_row(lines: list[str], start: int, separator: str) -> tuple[list[str] | None, int]:
    """The row that starts at a line, by the rules of CSV, and how many lines it takes."""
    padding = re.compile(rf'" +(?={re.escape(separator)}|$)')
    for padded in (False, True):
        following = (lines[index] for index in range(start, min(len(lines), start + LONGEST_CELL)))
        source = ((padding.sub('"', line) if padded else line) + "\n" for line in following)
        reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            return next(reader), reader.line_num
        except csv.Error:
            continue
    return None, 1


def _unquoted(cell: str) -> str:
    return found[1] if (found := re.fullmatch(r'\s*"([^"]*)"\s*', cell)) else cell
