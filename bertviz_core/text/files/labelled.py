"""Texts with their labels, for fine-tuning."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bertviz_core.errors import quoted
from bertviz_core.text.files.columns import Column, ColumnsError, Layout, Preview, layout, plain_label, plain_name
from bertviz_core.text.files.opening import File, FileError, unpacked
from bertviz_core.text.files.tables import Table, cell, tables

TOTALS = {"total", "totals", "grand total", "sum", "count", "average"}


@dataclass(frozen=True)
class Labelled:
    texts: list[str]
    labels: list[str]  # in lower case
    notes: list[str]  # they name every row that was skipped or changed
    previews: list[Preview]  # one for each file or sheet
    skipped: int = 0  # rows, empty ones and titles too

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(self.labels).most_common())


def read_labelled(
    files: Sequence[File], text_column: Column = None, label_column: Column = None, has_header: bool | None = None
) -> Labelled:
    """A column is a name in the header or a number from 1. What is left as None is worked out for each file."""
    opened, notes = unpacked(files)
    rows, previews, read = [], [], []
    for table in (table for name, data in opened for table in tables(name, data)):
        read.append(table)
        if not table.rows:
            table.notes.add("skipped, it is empty")
            continue
        found = layout(table, text_column, label_column, has_header)
        previews.append(found.preview)
        rows += [(table, *row) for row in _rows(table, found)]

    counts = Counter(label for *_, label in rows)
    for table, place, _, label in rows:
        if counts[label] == 1:
            table.notes.add("kept, but no other row has this label, so it may be a typing error", place)
    notes += [note for table in read for note in table.notes.written()]
    if not rows:
        raise FileError(
            " ".join(["There is no row with both a text and a label.", *(note[:200] for note in notes[:3])])
        )
    if len(counts) < 2:
        raise ColumnsError(
            f"There is only one class: every row has the label {quoted(rows[0][-1])}. "
            "Add rows with another label, or choose another label column.",
            previews[0],
        )
    skipped = sum(table.notes.skipped for table in read)
    return Labelled([text for *_, text, _ in rows], [label for *_, label in rows], notes, previews, skipped)


def _rows(table: Table, found: Layout) -> Iterator[tuple[int, str, str]]:
    for place, row in data_rows(table, found):
        typed = cell(row, found.label)
        if not (label := plain_label(typed)):
            table.notes.add("skipped, no label", place)
            continue
        if label != typed:
            table.notes.add(f"the label {quoted(typed)} was read as {quoted(label)}", place)
        yield place, cell(row, found.text), label


def data_rows(table: Table, found: Layout) -> Iterator[tuple[int, list[str]]]:
    """The rows that have a text. `found.label` is a column whose values repeat, and so show where a row's cells lie."""
    notes, names, width = table.notes, found.preview.columns, len(found.preview.columns)
    known = Counter(plain_label(cell(row, found.label)) for row in found.body.values() if len(row) <= width)
    del known[""]
    header = [plain_name(names[found.text]), plain_name(names[found.label])]
    for place, row in found.body.items():
        if table.separator and (surplus := len(row) - width) > 0:
            end = found.text + surplus + 1
            joined = [*row[: found.text], table.separator.join(row[found.text : end]), *row[end:]]
            if found.label == found.text or plain_label(cell(joined, found.label)) in known:
                notes.add("too many cells, so the surplus was read as part of the text", place)
                row = joined
            elif plain_label(cell(row, found.label)) in known:
                notes.add("too many cells, so those at the end were left out", place)
            else:
                notes.add("skipped, too many cells. Put the text in double quotes", place)
                continue

        text, label = cell(row, found.text), plain_label(cell(row, found.label))
        if not text:
            notes.add("skipped, no text", place)
        elif label.replace("_", " ") == header[1] and plain_name(text) == header[0]:
            notes.add("skipped, the header again", place)
        elif plain_name(text) in TOTALS and known[label] < 2:
            notes.add("skipped, a total", place)
        else:
            yield place, row
