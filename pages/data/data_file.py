"""A test file or a training file, together with the corrections that its user has made to it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation.evaluate import expected_columns, targets_for
from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.api import Model
from bertviz_core.errors import quoted
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.text.files.column_roles import ColumnChoice, ModelLabels
from bertviz_core.text.files.decoding import File
from bertviz_core.text.files.label_mapping import LEFT_OUT, LabelMapping, LabelsError
from bertviz_core.text.files.rows import FileRows
from bertviz_core.ui.view import View
from bertviz_core.wording import counted, listed
from pages.data.corrections import (
    FORMAT,
    Cells,
    Change,
    CorrectionsError,
    CorrectionStore,
    History,
    Step,
    digest_of,
    read_history,
)
from pages.data.relabelling import FileLabels

TEST, TRAINING = "test", "training"
DROP, RESTORE, RELABEL = "drop", "restore", "relabel"


@dataclass(frozen=True, eq=False)
class CorrectedRows:
    """Its arrays have an entry for each row of the original file."""

    history: History
    changes: dict[int, Change]  # by row: the last one, unless that restored the row
    misfits: int  # corrected rows that now read differently, as they do once other columns are chosen
    targets: np.ndarray
    dropped: np.ndarray


@dataclass(frozen=True, eq=False)
class DataFile:
    """It holds no model, so a click's handler may keep it."""

    role: str  # TEST or TRAINING
    files: KeyedArgument[Sequence[File]]
    columns: ColumnChoice
    expected: ModelLabels
    meanings: LabelMapping
    rows: KeyedArgument[FileRows]
    labels: FileLabels
    store: CorrectionStore
    corrected: CorrectedRows
    key: str  # stands for all of the above in the cache

    @property
    def names(self) -> list[str]:
        return [PurePath(name).name for name, _ in self.files.value]

    @property
    def name(self) -> str:
        return listed(self.names)

    @property
    def keyed(self) -> KeyedArgument["DataFile"]:
        return KeyedArgument(self, self.key)

    @property
    def changes(self) -> dict[int, Change]:
        return self.corrected.changes

    @property
    def summary(self) -> str:
        dropped = sum(change.now is None for change in self.changes.values())
        return f"{counted(len(self.changes) - dropped, 'row')} relabelled and {dropped:,} dropped"

    def positions(self, rows: Sequence[int] | pd.Series) -> np.ndarray:
        return self.rows.value.texts.index.get_indexer(pd.Index(rows))

    def correction_of(self, row: int, formatted: Callable[[str], str]) -> str:
        if self.changes[row].now is None:
            return "dropped"
        return f"now {formatted(self.labels.describe(self.corrected.targets[self.positions([row])])[0])}"

    def problems(self) -> Iterator[str]:
        history, where = self.corrected.history, f" in {self.store.folder}" if self.store.caller.is_owner else ""
        if history.newer_format:
            yield (
                f"The corrections to {quoted(self.name)} have format {history.newer_format}, and this version reads "
                f"{FORMAT}. They are kept, but not used, and no more can be made. Upgrade the app."
            )
        if history.damaged:
            yield (
                f"Of the saved corrections to {quoted(self.name)}, {counted(len(history.damaged), 'file')} cannot be "
                f"read: {listed(history.damaged)}{where}. That is left as it is, and all others are used."
            )
        if self.corrected.misfits:
            yield (
                f"The corrections to {counted(self.corrected.misfits, 'row')} of {quoted(self.name)} were made while "
                "other columns were read. They are kept, and are used again once you choose those columns."
            )

    def correct(self, rows: Sequence[int], action: str, choice: str = "") -> None:
        """Save one step. `action` is DROP, RESTORE or RELABEL, and `choice` the new label."""
        if self.corrected.history.newer_format:
            raise CorrectionsError(next(self.problems()))
        relabel = self.labels.relabeller(choice) if action == RELABEL else None
        if relabel:  # a dropped row comes back only if it is meant, and not as one of many
            rows = [row for row in rows if row not in self.changes or self.changes[row].now is not None] or rows
        positions, changes = self.positions(rows), []
        for at, (row, text, pair, was) in zip(positions, _originals(self.rows.value, positions), strict=True):
            before = self.changes[row].now if row in self.changes else was
            now = relabel(before or was, self.corrected.targets[at]) if relabel else None if action == DROP else was
            if now != before:
                changes.append(Change(row, text, pair, was, now))
        if not changes:
            raise CorrectionsError("Nothing was changed: those rows are so already.")
        if action == DROP and len(changes) + self.corrected.dropped.sum() == len(self.corrected.dropped):
            raise CorrectionsError("That would drop every row of the file. Keep at least one.")
        done = {DROP: "Dropped", RESTORE: "Restored", RELABEL: "Relabelled"}[action]
        label = f" as {quoted(self.labels.choices.get(choice, choice), 30)}" if relabel else ""
        self.store.add(Step(self.name, f"{done} {counted(len(changes), 'row')}{label}", changes))

    def apply_to(self, predictions: KeyedArgument[Predictions]) -> KeyedArgument[Predictions]:
        """The predictions for the original rows, as they would be for the corrected file."""
        if not self.changes:
            return predictions
        at = self.positions(predictions.value.inputs.row)
        kept = ~self.corrected.dropped[at]
        relabelled = replace(predictions.value, targets=self.corrected.targets[at])
        return KeyedArgument(relabelled.subset(kept) if kept.any() else relabelled, f"{predictions.key} {self.key}")


def _originals(rows: FileRows, positions: np.ndarray) -> Iterator[tuple[int, str, str, Cells]]:
    texts, names = rows.texts.iloc[positions], list(rows.labels.columns)
    cells = (dict(zip(names, row, strict=True)) for row in rows.labels.iloc[positions].to_numpy())
    return zip(texts.index.tolist(), texts["text"], texts.get("pair", [""] * len(texts)), cells, strict=True)


def _corrected_targets(model: Model, rows: FileRows, labels: FileLabels, changes: Mapping[int, Change]) -> np.ndarray:
    """A label that was given under another model may be none of this one's. Its row is then not scored."""
    if not (new := {row: change.now for row, change in changes.items() if change.now is not None}):
        return labels.targets.values
    cells = rows.labels.copy()
    cells.loc[list(new)] = [[now[name] for name in cells.columns] for now in new.values()]
    read, known = partial(targets_for, model, replace(rows, labels=cells)), tuple(labels.targets.label_map.items())
    try:
        return read(LabelMapping(known, labels.first_number)).values
    except LabelsError as error:
        return read(LabelMapping((*known, *((own, LEFT_OUT) for own in error.unclear)), labels.first_number)).values


def _labels(model: Model, rows: KeyedArgument[FileRows], meanings: LabelMapping) -> FileLabels:
    return FileLabels(rows.value.labels, targets_for(model, rows.value, meanings), model.config.labels)


def _corrected(
    model: Model, rows: KeyedArgument[FileRows], labels: KeyedArgument[FileLabels], paths: KeyedArgument[list[Path]]
) -> CorrectedRows:
    history, index = read_history(paths.value), rows.value.texts.index
    saved = [change for step in history.steps.values() for change in step.changes]
    positions = np.flatnonzero(index.isin([change.row for change in saved]))
    originals = {row: rest for row, *rest in _originals(rows.value, positions)}
    changes, misfits = dict[int, Change](), dict[int, Change]()
    for one in saved:
        fits = originals.get(one.row) == [one.text, one.pair, one.was]
        (changes if fits else misfits)[one.row] = one
    changes, misfits = ({row: one for row, one in some.items() if one.now != one.was} for some in (changes, misfits))
    dropped = index.isin([row for row, change in changes.items() if change.now is None])
    targets = _corrected_targets(model, rows.value, labels.value, changes)
    return CorrectedRows(history, dict(sorted(changes.items())), len(misfits), targets, dropped)


def _digest(files: KeyedArgument[Sequence[File]]) -> str:
    return digest_of(files.value)


def _stamp(path: Path) -> object:
    try:
        return path, (found := path.stat()).st_mtime_ns, found.st_size
    except OSError:
        return path


def open_file(
    view: View,
    model: Model,
    role: str,
    files: KeyedArgument[Sequence[File]],
    columns: ColumnChoice,
    rows: KeyedArgument[FileRows],
    meanings: LabelMapping,
) -> DataFile:
    """Raises a `LabelsError` if the labels are unclear. A view in an exported file shows the original rows."""
    labels = KeyedArgument(view.compute(_labels, model, rows, meanings), f"{rows.key} {meanings} {model.config.labels}")
    store = CorrectionStore(view.caller, view.compute(_digest, files))
    paths = [] if view.screen.offline else store.paths()
    stamp = digest_of([("", ascii(list(map(_stamp, paths))).encode())])
    corrected = view.compute(_corrected, model, rows, labels, KeyedArgument(paths, stamp))
    key = f"{labels.key} {labels.value.targets.output} {stamp}"
    return DataFile(role, files, columns, expected_columns(model), meanings, rows, labels.value, store, corrected, key)
