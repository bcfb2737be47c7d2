"""Where a table's rows start, and what each of its columns looks like."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from statistics import fmean

from bertviz_core.errors import quoted
from bertviz_core.text.files.decoding import FileError, normalize_text
from bertviz_core.text.files.tables import RawTable, cell

Column = str | int | None  # a name in the header, or a number from 1; None leaves it to the reader

TEXT_NAMES = {
    *("text", "texts", "sentence", "review", "reviews", "review text", "comment", "comment text", "content"),
    *("body", "document", "story", "message", "tweet", "phrase", "feedback", "sentences"),
}
LABEL_NAMES = {"label", "labels", "class", "category", "sentiment", "target", "polarity", "rating", "stars", "topic"}
NO_LABEL = {"", "n/a", "#n/a", "nan", "null", "?", "#ref!", "#value!", "#name?", "#div/0!"}
QUOTES = "\"'“”‘’ "
MAX_HEADER_ROW = 30  # how far down a header may stand
SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class TablePreview:
    """What a page needs in order to show a table, and to let the user choose its columns."""

    source: str
    columns: list[str]  # from the header, or "column 1"…
    rows: list[list[str]]  # the first few, with a cell for each column
    has_header: bool


def normalize_name(name: str) -> str:
    return " ".join(normalize_text(name).lower().replace("_", " ").strip("#:* ").split())


def normalize_label(label: str) -> str:
    """The one spelling of a label: "Positive " and ["positive"] are "positive", "1.0" is "1". Empty for none."""
    label = " ".join(unicodedata.normalize("NFKC", label).lower().split())
    label = re.sub(r"^\[([^\[\],]*)\]$", r"\1", label).lstrip(QUOTES).rstrip(f"{QUOTES}.")
    label = re.sub(r"^\+?(-?\d+)(?:[.,]0{1,2})?(?:e\+?0+)?$", r"\1", label.replace("−", "-"))
    return "" if label in NO_LABEL else label


@dataclass(frozen=True)
class TableBody:
    """A table below its header, before any column has a role."""

    preview: TablePreview
    body: dict[int, list[str]]
    values: list[list[str]]  # for each column, a sample of its filled cells

    def index_of(self, column: Column) -> int | None:
        """From 0."""
        return _column_index(column, self.preview)

    def filled(self, *taken: int | None) -> list[int]:
        return [column for column, values in enumerate(self.values) if values and column not in taken]

    def named(self, free: list[int], best: str, others: set[str]) -> list[int]:
        return _named(self.preview.columns, free, best, others)

    def text_candidates(self, free: list[int]) -> list[int]:
        return self.named(free, "text", TEXT_NAMES) or _text_like(self.values, free)

    def label_candidates(self, free: list[int]) -> list[int]:
        return self.named(free, "label", LABEL_NAMES) or _label_like(self.values, free)

    def unclear_message(self, role: str, found: list[int]) -> str:
        cause = "it could be any of" if found else "nothing looks like it among"
        empty = [column for column, values in enumerate(self.values) if not values]
        hint = f" There are no values in {_describe_columns(self.preview, empty)}." if empty and not found else ""
        source, listed = quoted(self.preview.source), _describe_columns(self.preview, found)
        return f"In {source} the {role} is unclear: {cause} {listed}.{hint}"


def read_body(table: RawTable, has_header: bool | None, expected: Iterable[Column]) -> TableBody:
    """A row that has all the `expected` names is the header."""
    asked = {normalize_name(column) for column in expected if isinstance(column, str)}
    header, body = _header_and_body(table, has_header, {name for name in asked if not name.isdigit()})
    if not body:
        raise FileError(f"{quoted(table.notes.source)} has a header and no rows below it. Add the rows.")
    rows = list(body.values())[:: len(body) // SAMPLE_ROWS + 1]
    width = _width(header, rows, bool(table.separator))
    names = [cell(header or [], column) or f"column {column + 1}" for column in range(width)]
    first = [[cell(row, column) for column in range(width)] for row in islice(body.values(), 8)]
    values: list[list[str]] = [[] for _ in range(width)]
    for row in [row for row in rows if len(row) <= width] or rows:
        for column, value in enumerate(map(normalize_text, row[:width])):
            if value:
                values[column].append(value)
    return TableBody(TablePreview(table.notes.source, names, first, header is not None), body, values)


def single_column(table: RawTable) -> dict[int, str] | None:
    """Each row's text by its place, if there is one column, perhaps with unquoted commas."""
    rows = list(table.rows.items())
    split = sum(len(row) > 1 for _, row in rows)
    headed = bool(rows) and not table.keys and len(rows[0][1]) == 1 and normalize_name(rows[0][1][0]) in TEXT_NAMES
    as_in_prose = table.separator == "," and 2 * sum(len(row) > 1 and row[-1][0] == " " for _, row in rows) >= split
    if not split or (table.separator and (2 * split < len(rows) or (headed and as_in_prose))):
        return {place: normalize_text(table.separator.join(row)) for place, row in rows[headed:]}
    return None


def _header_and_body(
    table: RawTable, has_header: bool | None, asked: set[str]
) -> tuple[list[str] | None, dict[int, list[str]]]:
    if table.keys:
        return table.keys, table.rows
    top = list(islice((place for place, row in table.rows.items() if len(row) > 1), MAX_HEADER_ROW))
    place = None if has_header is False else _find_header(table, top, asked)
    if has_header and place is None:
        place = top[0]
    start = top[0] if place is None else place
    if titles := [above for above in table.rows if above < start]:
        table.notes.add("skipped, a title or a row without a label", *titles)
    if place is not None:
        table.notes.add("read as the header", place)
    body = {below: row for below, row in table.rows.items() if below >= start and below != place}
    return None if place is None else table.rows[place], body


def _find_header(table: RawTable, top: list[int], asked: set[str]) -> int | None:
    """A row of known names; failing that, the last of the leading rows that are short and unlike those below."""
    known = {place: {normalize_name(name) for name in table.rows[place]} for place in top}
    for place, names in known.items():
        if (asked and asked <= names) or (names & TEXT_NAMES and names & LABEL_NAMES):
            return place

    sample = list(islice(table.rows.values(), SAMPLE_ROWS))
    seen = Counter(normalize_label(value) for row in sample for value in row)
    found = None
    for place in top[:-2]:
        row = [value for value in map(normalize_text, table.rows[place]) if value]
        if any(seen[normalize_label(value)] > 1 for value in row):
            break
        if all(len(value.split()) <= 3 and value[-1] not in ".!" and any(map(str.isalpha, value)) for value in row):
            found = place
    else:  # nothing repeats, so only a name can tell
        return top[0] if known[top[0]] & (TEXT_NAMES | LABEL_NAMES) else None
    return found


def _width(header: list[str] | None, rows: list[list[str]], delimited: bool) -> int:
    """Unquoted separators in the text make rows too wide, so the narrowest common width is the true one."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    common = [width for width, count in widths.items() if 10 * count >= widths.total()] or list(widths)
    return max(len(header or []), (min if delimited else max)(common, default=2))


def _describe_columns(preview: TablePreview, columns: list[int]) -> str:
    return ", ".join(
        f"column {column + 1} ({quoted((preview.columns if preview.has_header else preview.rows[0])[column], 30)})"
        for column in (columns or range(len(preview.columns)))[:10]
    )


def _column_index(column: Column, preview: TablePreview) -> int | None:
    if column is None:
        return None
    names, numbers = list(map(normalize_name, preview.columns)), [str(n + 1) for n in range(len(preview.columns))]
    for spellings in (names, numbers) if isinstance(column, str) else (numbers,):
        if spellings.count(wanted := normalize_name(str(column))) == 1:
            return spellings.index(wanted)
    raise FileError(
        f"{quoted(preview.source)} has no single column {quoted(column)}. It has {_describe_columns(preview, [])}."
    )


def _named(names: list[str], free: list[int], best: str, others: set[str]) -> list[int]:
    exact = [column for column in free if normalize_name(names[column]) == best]
    return exact or [column for column in free if normalize_name(names[column]) in others]


def _text_like(values: list[list[str]], free: list[int]) -> list[int]:
    """Texts have letters, and seldom repeat. Single words that do repeat are labels."""
    free = [c for c in free if 2 * len(set(values[c])) > len(values[c]) or any(" " in value for value in values[c])]
    weights = {
        column: sum(sum(map(str.isalpha, value[:500])) for value in set(values[column])) / len(values[column])
        for column in free
    }
    most = max(weights.values(), default=0)
    return [column for column in free if most and weights[column] > most / 2]


def _label_like(values: list[list[str]], free: list[int]) -> list[int]:
    """Labels are short, and repeat. In a very small table they may not get the chance."""
    kinds = {column: len(set(map(normalize_label, values[column]))) for column in free}
    short = [column for column in free if fmean(map(len, values[column])) < 50]
    few = [column for column in short if kinds[column] <= len(values[column]) / 2]
    return [column for column in few if kinds[column] > 1] or few or [c for c in short if len(values[c]) < 10]
