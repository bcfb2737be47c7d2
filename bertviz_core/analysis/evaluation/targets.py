"""Turn a file's labels into targets, in the shape of the classifier's outputs."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.errors import quoted
from bertviz_core.text.files.column_roles import YES_OR_NO, label_key
from bertviz_core.text.files.columns import normalize_label
from bertviz_core.text.files.label_mapping import (
    DASHES,
    LEFT_OUT,
    LabelMapping,
    LabelsError,
    has_only_numbers,
    index_of,
    match_labels,
    names_of,
    number_in,
)


@dataclass(frozen=True, eq=False)
class Targets:
    values: np.ndarray  # (rows, labels): 1 or 0, or a regression's numbers; NaN where the file does not say
    output: OutputKind
    label_map: dict[str, str]  # from the file's labels to the model's
    notes: tuple[str, ...] = ()


def parse_targets(
    cells: pd.DataFrame, labels: Sequence[str], output: OutputKind, meanings: LabelMapping, numbered: Mapping[str, int]
) -> Targets:
    """`cells` and `numbered` are the `labels` and `numbered` of a `FileRows`."""
    values = np.full((len(cells), len(labels)), math.nan)
    if cells.columns.empty:
        return Targets(values, output, {})
    if list(cells.columns) != [""]:
        return _targets_by_column(cells, values, labels, output, meanings)
    if numbered and has_only_numbers(labels) and meanings.first is None:  # it was trained on the numbers
        meanings = replace(meanings, first=0)
    raw = cells[""].tolist()
    stored = cells[""].map(lambda cell: str(numbered.get(label_key(cell), cell))) if numbered else cells[""]
    if output is OutputKind.REGRESSION or (len(labels) == 1 and _are_numbers(stored.tolist())):
        return _regression_targets(stored, values, output)
    parts = {cell: _split_cell(cell, labels, output) for cell in dict.fromkeys(raw)}
    filled = [found for cell, found in parts.items() if cell]
    in_full = filled and all(len(found) == len(labels) and set(found) <= set(YES_OR_NO) for found in filled)
    if in_full:  # a 0 or a 1 for each label
        rows = {cell: [YES_OR_NO[part] for part in found] for cell, found in parts.items() if cell}
        return _make_targets(np.array([rows.get(cell, values[0]) for cell in raw]), output, {})

    found = sorted({part for some in parts.values() for part in some}, key=lambda part: (number_in(part) or 0, part))
    if len(labels) == 1:  # the model says yes or no, so a label may also mean no
        return _binary_targets(raw, found, labels[0], meanings, numbered)
    mapping = match_labels(found, labels, meanings, numbered)
    marks = {}
    for cell, some in parts.items():
        chosen = [at for part in some if (at := mapping[part]) is not None]
        marks[cell] = np.isin(range(len(labels)), chosen) if chosen or output is OutputKind.SIGMOID else values[0]
    notes = ["An empty label was read as none of the labels."] if output is OutputKind.SIGMOID and "" in parts else []
    return _make_targets(
        np.array([marks[cell] for cell in raw], dtype=float), output, _label_map(mapping, labels), *notes
    )


def _make_targets(values: np.ndarray, output: OutputKind, label_map: dict[str, str], *notes: str) -> Targets:
    """A single-label model cannot be scored on a row with no label, or with several."""
    if output is OutputKind.SOFTMAX:
        values = np.nan_to_num(values)
        if several := int((values.sum(axis=1) > 1).sum()):
            notes += (f"The model chooses one label, so rows with several are not scored: {several:,}.",)
        values[values.sum(axis=1) != 1] = math.nan
    return Targets(values, output, label_map, notes)


def _label_map(mapping: Mapping[str, int | None], labels: Sequence[str]) -> dict[str, str]:
    return {own: LEFT_OUT if at is None else labels[at] for own, at in mapping.items()}


def _split_cell(cell: str, labels: Sequence[str], output: OutputKind) -> list[str]:
    """The labels in one cell: a list in brackets, or for a multi-label model in any usual spelling."""
    if (output is OutputKind.SOFTMAX and not cell.startswith("[")) or index_of(cell, labels) is not None:
        return [key] if (key := label_key(cell)) else []
    parts = [key for part in re.split(r"[,;|]", cell.strip("[](){}")) if (key := label_key(part))]
    words = [label_key(word) for word in re.split(r"[,;|\s]+", cell.strip("[](){} ")) if word]
    return words if all(number_in(word) is not None or index_of(word, labels) is not None for word in words) else parts


def _binary_targets(
    raw: list[str], found: list[str], label: str, meanings: LabelMapping, numbered: Mapping[str, int]
) -> Targets:
    choices = class_names((label,))
    usual = tuple((own, choices[int(yes)]) for own, yes in YES_OR_NO.items() if own in found)
    mapping = match_labels(found, choices, LabelMapping((*usual, *meanings.pairs), meanings.first), numbered)
    values = np.array([[mapping.get(label_key(cell))] for cell in raw], dtype=float)
    return Targets(values, OutputKind.SIGMOID, _label_map(mapping, choices))


def class_names(labels: Sequence[str]) -> tuple[str, ...]:
    """The classes that a file's label can stand for. A model with one output has two: no and yes."""
    if len(labels) != 1:
        return tuple(labels)
    return ("no", "yes") if labels[0] == "LABEL_0" else (f"not {labels[0]}", labels[0])


def display_names(labels: Sequence[str], label_map: dict[str, str]) -> tuple[str, ...]:
    """A label that the model calls only LABEL_1 takes the file's word for it, if there is exactly one."""
    words = [[own for own, mapping in label_map.items() if mapping == label and not own.isdigit()] for label in labels]
    return tuple(
        own[0] if label == f"LABEL_{at}" and len(own) == 1 and number_in(own[0]) is None else label
        for at, (label, own) in enumerate(zip(labels, words, strict=True))
    )


def _are_numbers(raw: list[str]) -> bool:
    """Whether the cells are numbers with more than two distinct values."""
    found = set(map(normalize_label, raw)) - {"", *DASHES}
    return len(found) > 2 and all(re.fullmatch(r"-?[\d.,]+(e[+-]?\d+)?", label) for label in found)


def _parse_number(cell: str, row: int) -> float:
    if not (label := normalize_label(cell)) or label in DASHES:
        return math.nan
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", label):
        ways = f"{label.replace(',', '')} or {label.replace(',', '.')}"
        raise LabelsError(f"In row {row}, {quoted(cell)} could be thousands or a decimal. Write it as {ways}.")
    try:
        if math.isfinite(number := float(label.replace(",", "."))):
            return number
    except ValueError:
        pass
    raise LabelsError(
        f"The model gives a score, but row {row} has the label {quoted(cell)}. Choose a column of numbers."
    )


def _regression_targets(raw: pd.Series, values: np.ndarray, output: OutputKind) -> Targets:
    width = values.shape[1]
    for at, (row, cell) in enumerate(zip(raw.index, raw, strict=True)):
        parts = re.split(r"\s*[,;]\s*|\s+", cell.strip("[]() ")) if width > 1 and cell else [cell] * width
        if len(parts) != width:
            raise LabelsError(
                f"The model gives {width} scores, but row {row} has {quoted(cell)}. "
                "Give each score a column with its name, or list them all in one cell."
            )
        values[at] = [_parse_number(part, row) for part in parts]
    note = "The labels are numbers, so the model's one output was read as a score, before any sigmoid."
    return Targets(values, OutputKind.REGRESSION, {}, () if output is OutputKind.REGRESSION else (note,))


def _targets_by_column(
    cells: pd.DataFrame, values: np.ndarray, labels: Sequence[str], output: OutputKind, meanings: LabelMapping
) -> Targets:
    """A column for each label."""
    keys = [label_key(name) for name in cells.columns]
    in_order = {key: at for at, key in enumerate(keys) if number_in(key) is None}
    try:
        mapping = match_labels(keys, labels, meanings, in_order)
    except LabelsError as error:
        message = str(error).replace("the file's label", "the file's column", 1)
        raise LabelsError(message, error.unclear, error.free, error.firsts) from None
    for index, label in enumerate(labels):
        if len(duplicates := [key for key in mapping if mapping[key] == index]) > 1:
            free = [one for other, one in enumerate(labels) if other not in mapping.values()]
            raise LabelsError(f"The columns {names_of(duplicates)} cannot both be {quoted(label)}.", duplicates, free)
    for name in cells.columns:
        if (at := mapping[label_key(name)]) is None:
            continue
        for row, cell in enumerate(cells[name]):
            if output is OutputKind.REGRESSION:
                values[row, at] = _parse_number(cell, cells.index[row])
            elif (label := normalize_label(cell)) in YES_OR_NO:
                values[row, at] = YES_OR_NO[label]
            elif label and label not in DASHES:
                where = f"Row {cells.index[row]} has {quoted(cell)} under {quoted(name)}"
                raise LabelsError(f"{where}. Write 1 or 0, or yes or no.")
    missing = [
        label for at, label in enumerate(labels) if at not in mapping.values() and output is not OutputKind.SOFTMAX
    ]
    notes = [f"The file has no column for {names_of(missing)}, so those outputs are not scored."] if missing else []
    return _make_targets(values, output, _label_map(mapping, labels), *notes)
