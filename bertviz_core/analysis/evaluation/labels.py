"""A file's labels as the right answers for a classifier, in the shape of its outputs."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bertviz_core.analysis.outputs import Output
from bertviz_core.errors import quoted
from bertviz_core.text.files.columns import plain_label
from bertviz_core.text.files.meanings import (
    DASHES,
    LEFT_OUT,
    LabelsError,
    Meanings,
    index_of,
    is_nameless,
    match,
    names_of,
    number_in,
)
from bertviz_core.text.files.roles import YES_OR_NO, label_key


@dataclass(frozen=True, eq=False)
class Truth:
    values: np.ndarray  # (rows, labels): 1 or 0, or a regression's numbers; NaN where the file does not say
    output: Output
    matched: dict[str, str]  # the file's labels, and the model's
    notes: tuple[str, ...] = ()


def truth_of(
    cells: pd.DataFrame, labels: Sequence[str], output: Output, meanings: Meanings, numbered: Mapping[str, int]
) -> Truth:
    """`cells` and `numbered` are those of `Rows`."""
    values = np.full((len(cells), len(labels)), math.nan)
    if cells.columns.empty:
        return Truth(values, output, {})
    if list(cells.columns) != [""]:
        return _by_column(cells, values, labels, output, meanings)
    if numbered and is_nameless(labels) and meanings.first is None:  # it was trained on the numbers
        meanings = replace(meanings, first=0)
    typed = cells[""].tolist()
    stored = cells[""].map(lambda cell: str(numbered.get(label_key(cell), cell))) if numbered else cells[""]
    if output is Output.REGRESSION or (len(labels) == 1 and _are_numbers(stored.tolist())):
        return _numbers(stored, values, output)
    parts = {cell: _parts(cell, labels, output) for cell in dict.fromkeys(typed)}
    filled = [found for cell, found in parts.items() if cell]
    in_full = filled and all(len(found) == len(labels) and set(found) <= set(YES_OR_NO) for found in filled)
    if in_full:  # a 0 or a 1 for each label
        rows = {cell: [YES_OR_NO[part] for part in found] for cell, found in parts.items() if cell}
        return _truth(np.array([rows.get(cell, values[0]) for cell in typed]), output, {})

    found = sorted({part for some in parts.values() for part in some}, key=lambda part: (number_in(part) or 0, part))
    if len(labels) == 1:  # the model says yes or no, so a label may also mean no
        return _yes_or_no(typed, found, labels[0], meanings, numbered)
    meant = match(found, labels, meanings, numbered)
    marks = {}
    for cell, some in parts.items():
        chosen = [at for part in some if (at := meant[part]) is not None]
        marks[cell] = np.isin(range(len(labels)), chosen) if chosen or output is Output.SIGMOID else values[0]
    notes = ["An empty label was read as none of the labels."] if output is Output.SIGMOID and "" in parts else []
    return _truth(np.array([marks[cell] for cell in typed], dtype=float), output, _named(meant, labels), *notes)


def _truth(values: np.ndarray, output: Output, matched: dict[str, str], *notes: str) -> Truth:
    """A model that chooses one label cannot be marked against none, or against several."""
    if output is Output.SOFTMAX:
        values = np.nan_to_num(values)
        if several := int((values.sum(axis=1) > 1).sum()):
            notes += (f"The model chooses one label, so rows with several are not marked: {several:,}.",)
        values[values.sum(axis=1) != 1] = math.nan
    return Truth(values, output, matched, notes)


def _named(meant: Mapping[str, int | None], labels: Sequence[str]) -> dict[str, str]:
    return {own: LEFT_OUT if at is None else labels[at] for own, at in meant.items()}


def _parts(cell: str, labels: Sequence[str], output: Output) -> list[str]:
    """The labels in one cell: a list in brackets, or for a multi-label model in any usual spelling."""
    if (output is Output.SOFTMAX and not cell.startswith("[")) or index_of(cell, labels) is not None:
        return [key] if (key := label_key(cell)) else []
    parts = [key for part in re.split(r"[,;|]", cell.strip("[](){}")) if (key := label_key(part))]
    words = [label_key(word) for word in re.split(r"[,;|\s]+", cell.strip("[](){} ")) if word]
    return words if all(number_in(word) is not None or index_of(word, labels) is not None for word in words) else parts


def _yes_or_no(
    typed: list[str], found: list[str], label: str, meanings: Meanings, numbered: Mapping[str, int]
) -> Truth:
    choices = answers_of((label,))
    usual = tuple((own, choices[int(yes)]) for own, yes in YES_OR_NO.items() if own in found)
    meant = match(found, choices, Meanings((*usual, *meanings.pairs), meanings.first), numbered)
    values = np.array([[meant.get(label_key(cell))] for cell in typed], dtype=float)
    return Truth(values, Output.SIGMOID, _named(meant, choices))


def answers_of(labels: Sequence[str]) -> tuple[str, ...]:
    """What a label in a file can mean. A model with one label says that it holds, or that it does not."""
    if len(labels) > 1:
        return tuple(labels)
    return ("no", "yes") if labels[0] == "LABEL_0" else (f"not {labels[0]}", labels[0])


def names_for(labels: Sequence[str], matched: dict[str, str]) -> tuple[str, ...]:
    """A label that the model calls only LABEL_1 takes the file's word for it, if there is exactly one."""
    words = [[own for own, meant in matched.items() if meant == label and not own.isdigit()] for label in labels]
    return tuple(
        own[0] if label == f"LABEL_{at}" and len(own) == 1 and number_in(own[0]) is None else label
        for at, (label, own) in enumerate(zip(labels, words, strict=True))
    )


def _are_numbers(typed: list[str]) -> bool:
    """Numbers that are more than a yes and a no."""
    found = set(map(plain_label, typed)) - {"", *DASHES}
    return len(found) > 2 and all(re.fullmatch(r"-?[\d.,]+(e[+-]?\d+)?", label) for label in found)


def _as_number(cell: str, row: int) -> float:
    if not (label := plain_label(cell)) or label in DASHES:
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


def _numbers(typed: pd.Series, values: np.ndarray, output: Output) -> Truth:
    width = values.shape[1]
    for at, (row, cell) in enumerate(zip(typed.index, typed, strict=True)):
        parts = re.split(r"\s*[,;]\s*|\s+", cell.strip("[]() ")) if width > 1 and cell else [cell] * width
        if len(parts) != width:
            raise LabelsError(
                f"The model gives {width} scores, but row {row} has {quoted(cell)}. "
                "Give each score a column with its name, or list them all in one cell."
            )
        values[at] = [_as_number(part, row) for part in parts]
    note = "The labels are numbers, so the model's one output was read as a score, before any sigmoid."
    return Truth(values, Output.REGRESSION, {}, () if output is Output.REGRESSION else (note,))


def _by_column(
    cells: pd.DataFrame, values: np.ndarray, labels: Sequence[str], output: Output, meanings: Meanings
) -> Truth:
    """A column for each label."""
    keys = [label_key(name) for name in cells.columns]
    in_order = {key: at for at, key in enumerate(keys) if number_in(key) is None}
    try:
        meant = match(keys, labels, meanings, in_order)
    except LabelsError as error:
        message = str(error).replace("the file's label", "the file's column", 1)
        raise LabelsError(message, error.unclear, error.free, error.firsts) from None
    for index, label in enumerate(labels):
        if len(rivals := [key for key in meant if meant[key] == index]) > 1:
            free = [one for other, one in enumerate(labels) if other not in meant.values()]
            raise LabelsError(f"The columns {names_of(rivals)} cannot both be {quoted(label)}.", rivals, free)
    for name in cells.columns:
        if (at := meant[label_key(name)]) is None:
            continue
        for row, cell in enumerate(cells[name]):
            if output is Output.REGRESSION:
                values[row, at] = _as_number(cell, cells.index[row])
            elif (label := plain_label(cell)) in YES_OR_NO:
                values[row, at] = YES_OR_NO[label]
            elif label and label not in DASHES:
                where = f"Row {cells.index[row]} has {quoted(cell)} under {quoted(name)}"
                raise LabelsError(f"{where}. Write 1 or 0, or yes or no.")
    missing = [label for at, label in enumerate(labels) if at not in meant.values() and output is not Output.SOFTMAX]
    notes = [f"The file has no column for {names_of(missing)}, so those answers are not marked."] if missing else []
    return _truth(values, output, _named(meant, labels), *notes)
