"""A new label, spelled as the file spells its labels, so that the corrected file reads like the original."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation.predictions import decode
from bertviz_core.analysis.evaluation.readings import answer_text
from bertviz_core.analysis.evaluation.targets import Targets, class_names, display_names
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.text.files.column_roles import YES_OR_NO, label_key
from bertviz_core.text.files.columns import normalize_label
from bertviz_core.text.files.label_mapping import FIRST_LABEL_NUMBERS
from bertviz_core.wording import counted
from pages.data.corrections import Cells, CorrectionsError


@dataclass(frozen=True, eq=False)
class FileLabels:
    """A file's label cells as they were read, and what they mean to a model."""

    cells: pd.DataFrame
    targets: Targets
    model_labels: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return display_names(self.model_labels, self.targets.label_map)

    @cached_property
    def columns(self) -> dict[int, str]:
        """Each label's column, if the file has one for each."""
        meant = {self.targets.label_map.get(label_key(name)): name for name in self.cells.columns if name}
        return {at: meant[label] for at, label in enumerate(self.model_labels) if label in meant}

    @property
    def first_number(self) -> int | None:
        """The number of the model's first label, if the file numbers them all in the model's order."""
        known = [(own, meant) for own, meant in self.targets.label_map.items() if meant in self.model_labels]
        firsts = {int(own) - self.model_labels.index(meant) if own.isdecimal() else None for own, meant in known}
        return firsts.pop() if len(firsts) == 1 and firsts <= {*FIRST_LABEL_NUMBERS} else None

    @property
    def takes_numbers(self) -> bool:
        return self.targets.output is OutputKind.REGRESSION and not self.cells.columns.empty

    @property
    def choices(self) -> dict[str, str]:
        """What a row can be given, each with its title. A file without labels has no place for one."""
        if self.cells.columns.empty or self.takes_numbers:
            return {}
        usable = {at: name for at, name in enumerate(self.names) if at in self.columns or "" in self.cells}
        if self.targets.output is OutputKind.SOFTMAX:
            return {f"{at}=1": name for at, name in usable.items()}
        if len(self.names) == 1:
            return {f"0={yes}": name for yes, name in enumerate(class_names(self.names))}
        return {f"{at}={yes}": name if yes else f"not {name}" for at, name in usable.items() for yes in (1, 0)}

    def describe(self, targets: np.ndarray) -> list[str]:
        found = decode(self.names, self.targets.output, targets)
        return ["no label" if one is None else answer_text(one) for one in found]

    def relabeller(self, choice: str) -> Callable[[Cells, np.ndarray], Cells]:
        """From a row's cells and its targets to its new cells. `choice` is one of `choices`, or typed numbers."""
        new = self._new_targets(choice)
        single_cell, yes_or_no = cache(self.cell_for), cache(self._yes_or_no)

        def relabel(cells: Cells, targets: np.ndarray) -> Cells:
            if "" in cells:
                return {"": single_cell(tuple(new.get(at, old) for at, old in enumerate(np.nan_to_num(targets))))}
            changed = {self.columns[at]: value for at, value in new.items() if at in self.columns}
            return cells | {
                name: _number(value) if self.takes_numbers else yes_or_no(name, value)
                for name, value in changed.items()
            }

        return relabel

    def _new_targets(self, choice: str) -> dict[int, float]:
        if self.takes_numbers:
            outputs = list(self.columns or range(len(self.model_labels)))
            values = pd.to_numeric(pd.Series(choice.replace("−", "-").split()), errors="coerce").tolist()
            if len(values) != len(outputs) or not all(map(math.isfinite, values)):
                example = " ".join(["2.5"] * len(outputs))
                raise CorrectionsError(f"Type {counted(len(outputs), 'number')} as the label, such as {example}.")
            return dict(zip(outputs, values, strict=True))
        if choice not in self.choices:
            raise CorrectionsError("That is not one of this file's labels. Choose another.")
        at, value = map(int, choice.split("="))
        others = range(len(self.model_labels) if self.targets.output is OutputKind.SOFTMAX else 0)
        return dict.fromkeys(others, 0.0) | {at: value}

    def _yes_or_no(self, column: str, value: float) -> str:
        spellings = self.cells[column].value_counts().index
        return next((one for one in spellings if YES_OR_NO.get(normalize_label(one)) == value), _number(value))

    def cell_for(self, targets: tuple[float, ...]) -> str:
        """In a file with one column of labels: the commonest cell that means this, or else one in the same style."""
        column, label_map = self.cells[""], self.targets.label_map
        if len(alike := column[(self.targets.values == targets).all(axis=1)]):
            return alike.mode()[0]
        if len(targets) == 1:
            return _number(targets[0])
        if self.takes_numbers or (self.targets.output is OutputKind.SIGMOID and not label_map and column.any()):
            parts = list(map(_number, targets))
        else:
            spelled = {meant: own for own, meant in label_map.items() if own != label_key(meant)}
            first = self.first_number
            parts = [
                spelled.get(label, label if first is None else str(first + at))
                for at, label in enumerate(self.model_labels)
                if targets[at]
            ]
        if column.str.startswith("[").any():
            return json.dumps([json.loads(one) if _is_number(one) else one for one in parts], ensure_ascii=False)
        return next((mark for mark in (";", "|", ", ") if column.str.contains(mark, regex=False).any()), ",").join(
            parts
        )


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", cell) is not None


def _number(value: float) -> str:
    return np.format_float_positional(float(value), trim="-")
