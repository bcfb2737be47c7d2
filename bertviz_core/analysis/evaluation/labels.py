"""The file's labels as the model's: by name, in any case, or by number. What is ambiguous is asked, never guessed."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bertviz_core.analysis.outputs import Output
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.text.files.columns import plain_label
from bertviz_core.text.files.roles import label_key
from bertviz_core.wording import listed

LEFT_OUT = ""  # the meaning of a label that the model does not have: its rows count as unlabelled
YES_OR_NO = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True)
class Meanings:
    """What the user has said about the file's labels."""

    pairs: tuple[tuple[str, str], ...] = ()  # the file's label, and the model's or LEFT_OUT
    first: int | None = None  # the number that the file gives the model's first label


@dataclass(frozen=True, eq=False)
class Truth:
    values: np.ndarray  # (rows, labels): 1 or 0, or a regression's numbers; NaN where the file does not say
    output: Output
    matched: dict[str, str]  # the file's labels, and the model's
    notes: tuple[str, ...] = ()


class LabelsError(ExplorerError):
    """The user must say what some labels mean."""

    def __init__(self, message: str, unclear: Sequence[str] = (), firsts: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.unclear, self.firsts = list(unclear), list(firsts)  # with `firsts`, the ways of counting that would fit


def _names(labels: Iterable[str]) -> str:
    return listed([quoted(label, 30) for label in labels], 6)


def _number(label: str) -> int | None:
    found = re.fullmatch(r"(?:label )?(\d{1,6})", label)
    return int(found[1]) if found else None


def _index_of(name: str, labels: Sequence[str]) -> int | None:
    """Where the model has a label of this name, if it has exactly one."""
    alike = [at for at, label in enumerate(labels) if label_key(label) == label_key(name)]
    exact = [at for at in alike if labels[at] == name]
    return (exact or alike)[0] if len(exact or alike) == 1 else None


def match(found: Sequence[str], labels: Sequence[str], meanings: Meanings) -> dict[str, int | None]:
    """The model's index for each of the file's labels, which are `label_key`s. None leaves one out."""
    said: dict[str, int | None] = {}
    for own, meant in meanings.pairs:
        said[label_key(own)] = index = _index_of(meant, labels)
        if index is None and meant != LEFT_OUT:
            raise LabelsError(f"The model has no label {quoted(meant)}. It has {_names(labels)}.", [label_key(own)])
    rest = [label for label in found if label not in said]
    keys = [label_key(label) for label in labels]
    named = {label: keys.index(label) for label in rest if keys.count(label) == 1}
    numbers = {label: number for label in rest if (number := _number(label)) is not None}
    every = {number for label in found if said.get(label, 0) is not None and (number := _number(label)) is not None}
    firsts = [first for first in (0, 1) if numbers and all(0 <= number - first < len(labels) for number in every)]

    # A file of 0 and 1 may not mean the first two of three labels, and one of 1 and 2 may count from 1.
    nameless = all(_number(key) == at for at, key in enumerate(keys))
    sure = 0 in firsts and 0 in every and (nameless or len(labels) == 2 or len(labels) - 1 in every)
    first = meanings.first if meanings.first in firsts else 0 if sure else None
    counted = {} if first is None else {label: number - first for label, number in numbers.items()}
    torn = any(numbers.get(label, at) != at for label, at in named.items())  # a name that is another label's number
    if torn and 0 in firsts and meanings.first is None:
        named, counted = {label: named[label] for label in named.keys() - numbers.keys()}, {}

    known = named | counted | said
    if unclear := [label for label in found if label not in known]:
        plural = len(unclear) > 1
        raise LabelsError(
            f"It is not clear what the file's label{'s' * plural} {_names(unclear)} mean{'s' * (not plural)}: "
            f"the model has {_names(labels)}.",
            unclear,
            firsts if numbers.keys() & set(unclear) else (),
        )
    return {label: known[label] for label in found}


def truth_of(cells: pd.DataFrame, labels: Sequence[str], output: Output, meanings: Meanings) -> Truth:
    """`cells` are the labels of `Rows`."""
    values = np.full((len(cells), len(labels)), math.nan)
    if cells.columns.empty:
        return Truth(values, output, {})
    if list(cells.columns) != [""]:
        return _by_column(cells, values, labels, output, meanings)
    typed = cells[""].tolist()
    if output is Output.REGRESSION or (len(labels) == 1 and _are_numbers(typed)):
        return _numbers(cells[""], values, output)
    parts = {cell: _parts(cell, labels, output) for cell in dict.fromkeys(typed)}
    filled = [found for cell, found in parts.items() if cell]
    if output is Output.SIGMOID and filled and all(len(p) == len(labels) and set(p) <= set(YES_OR_NO) for p in filled):
        rows = {cell: [YES_OR_NO[part] for part in found] for cell, found in parts.items() if cell}
        return Truth(np.array([rows.get(cell, values[0]) for cell in typed]), output, {})

    found = sorted({part for some in parts.values() for part in some}, key=lambda part: (_number(part) or 0, part))
    if len(labels) == 1:  # the model says yes or no, so a label may also mean no
        return _yes_or_no(typed, found, labels[0], meanings)
    meant = match(found, labels, meanings)
    marks = {}
    for cell, some in parts.items():
        chosen = [at for part in some if (at := meant[part]) is not None]
        marks[cell] = np.isin(range(len(labels)), chosen) if chosen or output is Output.SIGMOID else values[0]
    empty = output is Output.SIGMOID and "" in parts
    return Truth(
        np.array([marks[cell] for cell in typed], dtype=float),
        output,
        {own: LEFT_OUT if at is None else labels[at] for own, at in meant.items()},
        ("An empty label was read as none of the labels.",) * empty,
    )


def _parts(cell: str, labels: Sequence[str], output: Output) -> list[str]:
    """The labels in one cell, which for a multi-label model may be a list in any usual spelling."""
    if output is Output.SOFTMAX or _index_of(cell, labels) is not None:
        return [key] if (key := label_key(cell)) else []
    parts = [key for part in re.split(r"[,;|]", cell.strip("[](){}")) if (key := label_key(part))]
    words = [label_key(word) for word in re.split(r"[,;|\s]+", cell.strip("[](){} ")) if word]
    return words if all(_number(word) is not None or _index_of(word, labels) is not None for word in words) else parts


def _yes_or_no(typed: list[str], found: list[str], label: str, meanings: Meanings) -> Truth:
    choices = answers_of((label,))
    usual = tuple((own, choices[int(yes)]) for own, yes in YES_OR_NO.items())
    meant = match(found, choices, Meanings((*usual, *meanings.pairs), meanings.first))
    values = np.array([[meant.get(label_key(cell))] for cell in typed], dtype=float)
    return Truth(values, Output.SIGMOID, {own: LEFT_OUT if at is None else choices[at] for own, at in meant.items()})


def answers_of(labels: Sequence[str]) -> tuple[str, ...]:
    """What a label in a file can mean. A model with one label says that it holds, or that it does not."""
    if len(labels) > 1:
        return tuple(labels)
    return ("no", "yes") if labels[0] == "LABEL_0" else (f"not {labels[0]}", labels[0])


def names_for(labels: Sequence[str], matched: dict[str, str]) -> tuple[str, ...]:
    """A label that the model calls only LABEL_1 takes the file's word for it, if there is exactly one."""
    words = [[own for own, meant in matched.items() if meant == label and not own.isdigit()] for label in labels]
    return tuple(
        own[0] if label == f"LABEL_{at}" and len(own) == 1 and _number(own[0]) is None else label
        for at, (label, own) in enumerate(zip(labels, words, strict=True))
    )


def _are_numbers(typed: list[str]) -> bool:
    """Numbers that are more than a yes and a no."""
    found = set(map(plain_label, typed)) - {""}
    return len(found) > 2 and all(re.fullmatch(r"-?[\d.,]+(e[+-]?\d+)?", label) for label in found)


def _as_number(cell: str, row: int) -> float:
    if not (label := plain_label(cell)):
        return math.nan
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", label):
        raise LabelsError(f"In row {row}, {quoted(cell)} could be thousands or a decimal. Write it without the comma.")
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
    return Truth(values, Output.REGRESSION, {}, (note,) * (output is not Output.REGRESSION))


def _by_column(
    cells: pd.DataFrame, values: np.ndarray, labels: Sequence[str], output: Output, meanings: Meanings
) -> Truth:
    """A column for each label."""
    meant = match([label_key(name) for name in cells.columns], labels, meanings)
    for name in cells.columns:
        if (at := meant[label_key(name)]) is None:
            continue
        for row, cell in enumerate(cells[name]):
            if output is Output.REGRESSION:
                values[row, at] = _as_number(cell, cells.index[row])
            elif (label := plain_label(cell)) in YES_OR_NO:
                values[row, at] = YES_OR_NO[label]
            elif label:
                where = f"Row {cells.index[row]} has {quoted(cell)} under {quoted(name)}"
                raise LabelsError(f"{where}. Write 1 or 0, or yes or no.")
    if output is Output.SOFTMAX:
        values = np.nan_to_num(values)
        values[values.sum(axis=1) != 1] = math.nan
    missing = [label for at, label in enumerate(labels) if at not in meant.values() and output is not Output.SOFTMAX]
    notes = (f"The file has no column for {_names(missing)}, so those answers are not marked.",) * bool(missing)
    return Truth(values, output, {own: LEFT_OUT if at is None else labels[at] for own, at in meant.items()}, notes)
