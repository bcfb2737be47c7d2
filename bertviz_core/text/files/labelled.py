"""Texts or pairs of texts with their labels, for fine-tuning."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from bertviz_core.errors import quoted
from bertviz_core.text.files.column_roles import ColumnChoice, ColumnRoles, ColumnsError, ModelLabels
from bertviz_core.text.files.decoding import File, FileError
from bertviz_core.text.files.label_mapping import LEFT_OUT, LabelMapping, training_classes
from bertviz_core.text.files.parsed_tables import ParsedTable, parse_tables
from bertviz_core.text.files.tables import cell

LABEL_LIST = re.compile(r"\[[^,]*,.*\]")


@dataclass(frozen=True)
class LabelledTexts:
    texts: list[str]
    pairs: list[str]  # each row's second text; empty if no row has one
    labels: list[str]  # in lower case
    notes: list[str]  # they name every row that was skipped or changed
    roles: list[ColumnRoles]  # for each file or sheet
    skipped: int = 0  # rows, empty ones and titles too

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(self.labels).most_common())


def read_labelled(
    files: Sequence[File], columns: ColumnChoice | None = None, mapping: LabelMapping | None = None
) -> LabelledTexts:
    """What `columns` leaves open is worked out for each file."""
    parts, notes = parse_tables(files, columns or ColumnChoice(), ModelLabels())
    typed = [row for part in parts for row in _rows(part)]
    meant = training_classes(
        dict.fromkeys(label for *_, label in typed if not LABEL_LIST.fullmatch(label)), mapping or LabelMapping()
    )
    counts = Counter(meant[label] for *_, label in typed if meant.get(label))
    texts, pairs, labels = [], [], []
    for part, place, text, pair, label in typed:
        note = part.table.notes.add
        if label not in meant:
            note("skipped, several labels. A row may have one", place)
        elif (name := meant[label]) == LEFT_OUT:
            note("skipped, no label", place)
        else:
            if name != label:
                note(f"the label {quoted(label)} was read as {quoted(name)}", place)
            if counts[name] == 1:
                note("kept, but no other row has this label, so it may be a typing error", place)
            texts.append(text)
            pairs.append(pair)
            labels.append(name)

    notes += [note for part in parts for note in part.table.notes.messages()]
    roles = [part.roles for part in parts if part.roles]
    if not texts:
        cause = " ".join(["There is no row with both a text and a label.", *(note[:200] for note in notes[:3])])
        raise ColumnsError(cause, roles[0]) if roles else FileError(cause)
    if len(counts) < 2:
        raise ColumnsError(
            f"There is only one class: every row has the label {quoted(labels[0])}. "
            "Add rows with another label, or choose another label column.",
            roles[0],
        )
    skipped = sum(part.table.notes.skipped for part in parts)
    return LabelledTexts(texts, pairs if any(pairs) else [], labels, notes, roles, skipped)


def _rows(part: ParsedTable) -> list[tuple[ParsedTable, int, str, str, str]]:
    """Each with its place, its two texts, and its label as typed."""
    if not part.rows:
        return []
    if (roles := part.roles) is None:
        raise FileError(
            f"{quoted(part.table.notes.source)} has only one column. "
            "Each row needs a text and a label, with a tab, comma or semicolon between them."
        )
    if len(roles.labels or ()) != 1:
        raise ColumnsError("Fine-tuning takes its labels from one column. Choose that column.", roles)
    text, (label,) = roles.texts[0], roles.labels or ()
    return [
        (part, place, cell(row, text), "" if roles.pair is None else cell(row, roles.pair), cell(row, label))
        for place, row in part.rows.items()
    ]
