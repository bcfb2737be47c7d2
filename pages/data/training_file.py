"""The file that the classifier was trained on, and the test rows that also stand in it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bertviz_core.analysis.evaluation.evaluate import expected_columns
from bertviz_core.analysis.evaluation.predictions import Predictions, inputs_of
from bertviz_core.analysis.evaluation.readings import format_metric
from bertviz_core.checkpoints.home import EXAMPLE_MISLABELLED
from bertviz_core.errors import ExplorerError
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.server.work_queue import QueueFullError
from bertviz_core.text.files.column_roles import ColumnChoice, ColumnsError
from bertviz_core.text.files.decoding import File, FileError
from bertviz_core.text.files.label_mapping import LabelMapping, LabelsError
from bertviz_core.text.files.rows import FileRows
from bertviz_core.text.reviews import MISLABELLED_TRAINING_FILE
from bertviz_core.training.tasks.labelled_rows import canonical
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import StopPage, View
from bertviz_core.ui.widgets.file_menus import chosen_columns, column_menus, preview_table
from bertviz_core.wording import counted
from pages.data import file_run, label_menus
from pages.data.data_file import DROP, TRAINING, DataFile, open_file
from pages.data.file_run import FileRun
from pages.data.label_menus import LIST_SETTINGS, TRAIN, TRAINING_LABEL_SETTINGS

EXAMPLE_TRAINING = file_run.built_in(MISLABELLED_TRAINING_FILE)
REPEATED = "repeated"  # as the setting `chosen`


def _rows(
    view: View, run: FileRun, files: KeyedArgument[Sequence[File]]
) -> tuple[ColumnChoice, KeyedArgument[FileRows]]:
    """Columns that the user has named for the test file are looked for here too, by their names."""
    columns = chosen_columns(view, TRAIN)
    if columns == ColumnChoice() and run.file and run.file.columns.names_any and (roles := run.file.rows.value.roles):
        same = roles.chosen
        with suppress(FileError):
            if same.label and all(isinstance(name, str) for name in (same.text, same.pair, *same.label)):
                return same, file_run.read(view, files, same, expected_columns(run.model))
    return columns, file_run.read(view, files, columns, expected_columns(run.model))


def open_training(view: View, run: FileRun, place: Box, needed: bool) -> DataFile | None:
    """If the file is `needed`, this asks what is unclear about it, and ends the view. Its menus go to `place`."""
    model, own = run.model, view.settings.files("train")
    if not (files := own or (EXAMPLE_TRAINING if model.name == EXAMPLE_MISLABELLED else None)):
        return None
    said = label_menus.chosen_meanings(view, model, TRAIN)
    inherited = run.file.meanings if own and run.file else LabelMapping()
    meanings = LabelMapping((*inherited.pairs, *said.pairs), inherited.first if said.first is None else said.first)
    try:
        columns, rows = _rows(view, run, files)
        file_run.check_limits(view, rows)
        with place:
            if own and rows.value.roles:
                column_menus(view, rows.value.roles, LIST_SETTINGS, TRAINING_LABEL_SETTINGS, prefix=TRAIN)
        file = open_file(view, model, TRAINING, files, columns, rows, meanings)
    except QueueFullError:
        raise
    except ExplorerError as error:
        is_question = isinstance(error, ColumnsError | LabelsError)
        view.notice(
            f"The training file: {error}{' Influence asks you.' if is_question and not needed else ''}", "warning"
        )
        if not needed:
            return None
        if isinstance(error, ColumnsError):
            column_menus(view, error.roles, LIST_SETTINGS, TRAINING_LABEL_SETTINGS, prefix=TRAIN)
            view.table("The first rows", preview_table(error.roles))
        elif isinstance(error, LabelsError):
            label_menus.ask_about_labels(view, model, error, TRAIN, "" not in rows.value.labels)
        raise StopPage from None
    if own and file.labels.targets.label_map:
        with view.fold("What the training file's labels mean"):
            label_menus.label_menus(view, model, file.labels.targets.label_map, TRAIN)
    if own and (notes := [*rows.value.notes, *file.labels.targets.notes]):
        with view.fold(f"{counted(len(notes), 'note')} on how the training file was read"):
            view.plain("\n".join(notes))
    return file


def ask_for_training_file(view: View, why: str) -> None:
    view.notice(f"{why} Give the file that this classifier was trained on under “Training file”, at the top.")
    if not file_run.has_own_file(view):
        changes = dict.fromkeys([*LIST_SETTINGS, "mistakes", "focus"]) | {"tuned": EXAMPLE_MISLABELLED}
        view.button("See it on the example with wrong labels", changes, "primary")


@dataclass(frozen=True, eq=False)
class Overlap:
    """Rows whose texts appear in both files, apart from case and spacing."""

    in_test: np.ndarray  # for each test row, whether it is one
    training_rows: list[int]
    sentence: str

    def left_in(self, training: DataFile) -> list[int]:
        """Those of its rows that have not been dropped."""
        changes = training.changes
        return [row for row in self.training_rows if row not in changes or changes[row].now is not None]


def _overlap(test: KeyedArgument[Predictions], training: KeyedArgument[FileRows]) -> Overlap:
    predictions = test.value
    ours, theirs = (
        [tuple(map(canonical, both)) for both in some] for some in (predictions.texts, inputs_of(training.value))
    )
    shared = set(ours) & set(theirs)
    in_test = np.array([one in shared for one in ours])
    rows = [row for row, one in zip(training.value.texts.index.tolist(), theirs, strict=True) if one in shared]
    count = f"{in_test.sum():,}" if shared else "none"
    sentence = f"Test rows that also appear in the training file: {count} of {len(ours):,}."
    if shared and (others := predictions.subset(~in_test)).labelled.any():
        score = format_metric(others, others.score)
        sentence += f" On the others, the classifier's {others.metric_name} is {score}."
    return Overlap(in_test, rows, sentence)


def overlap_of(view: View, run: FileRun, training: DataFile) -> Overlap:
    return view.compute(_overlap, run.keyed, training.rows)


def show_overlap(view: View, overlap: Overlap, training: DataFile) -> None:
    left = overlap.left_in(training)
    with view.row("overlap"):
        view.caption(overlap.sentence)
        if overlap.in_test.any():
            view.button(
                "List them", dict.fromkeys([*LIST_SETTINGS, "search"]) | {"view": "mistakes", "chosen": REPEATED}
            )
        if left and not view.screen.offline:
            view.action("Drop them from training", lambda: training.correct(left, DROP))
