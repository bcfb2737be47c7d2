"""Runs a classifier over the user's file, and scores its answers. Each step is queued and cached by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from bertviz_core.analysis.evaluation.evaluate import expected_columns, targets_for
from bertviz_core.analysis.evaluation.predictions import Predictions, inputs_of, make_predictions
from bertviz_core.analysis.evaluation.scoring import score_texts
from bertviz_core.analysis.evaluation.targets import Targets
from bertviz_core.analysis.progress import Progress
from bertviz_core.api import Model
from bertviz_core.server.cache import KeyedArgument, cached
from bertviz_core.text.files.column_roles import ColumnChoice, ColumnsError, ModelLabels
from bertviz_core.text.files.decoding import File, FileError
from bertviz_core.text.files.label_mapping import LabelMapping, LabelsError
from bertviz_core.text.files.rows import FileRows, read_rows
from bertviz_core.text.reviews import EXAMPLE_FILE
from bertviz_core.ui.parts import Box
from bertviz_core.ui.training.user_data import read_data
from bertviz_core.ui.view import StopPage, View
from bertviz_core.ui.widgets.file_menus import COLUMN_SETTINGS, chosen_columns, column_menus, preview_table
from pages.data import label_menus

MAX_ROWS = 200_000
MAX_VISITOR_ROWS, MAX_VISITOR_CHARACTERS = 1000, 150_000  # a class shares one queue for long work
EXAMPLE = KeyedArgument([(EXAMPLE_FILE.name, EXAMPLE_FILE.read_bytes())], "the example")


@dataclass(frozen=True)
class FileRun:
    """One model on the file."""

    model: Model
    keyed: KeyedArgument[Predictions]
    rows: KeyedArgument[FileRows]
    columns: ColumnChoice
    meanings: LabelMapping

    @property
    def predictions(self) -> Predictions:
        return self.keyed.value


def has_own_file(view: View) -> bool:
    return bool(view.settings.files("files") or view.settings.text("pasted").strip())


def file_names(view: View) -> list[str]:
    if not has_own_file(view):
        return [EXAMPLE_FILE.name]
    uploaded = [PurePath(name).name for name, _ in kept.value] if (kept := view.settings.files("files")) else []
    return [*uploaded, "pasted text"] if view.settings.text("pasted").strip() else uploaded


def _read(
    files: KeyedArgument[Sequence[File]], columns: ColumnChoice, expected: ModelLabels, progress: object = None
) -> KeyedArgument[FileRows]:
    return KeyedArgument(read_rows(files.value, columns, expected), f"{files.key} {columns} {expected}")


def _truth(model: Model, rows: KeyedArgument[FileRows], meanings: LabelMapping) -> Targets:
    return targets_for(model, rows.value, meanings)


def _predict(
    model: Model, rows: KeyedArgument[FileRows], meanings: LabelMapping, progress: Progress
) -> KeyedArgument[Predictions]:
    scored = score_texts(model, inputs_of(rows.value), progress, cached)
    predictions = make_predictions(model, rows.value, cached(_truth)(model, rows, meanings), scored)
    return KeyedArgument(
        predictions, f"{rows.key} {meanings} {model.name} {hash((predictions.labels, predictions.logits.tobytes()))}"
    )


def _characters(rows: KeyedArgument[FileRows]) -> int:
    return sum(len(text) + len(pair) for text, pair in inputs_of(rows.value))


def _check_limits(view: View, rows: KeyedArgument[FileRows]) -> None:
    count, limit = len(rows.value.texts), MAX_ROWS if view.caller.can_teach else MAX_VISITOR_ROWS
    advice = "Use a part of it, or run “bert-explorer evaluate” on your own computer."
    if count > limit:
        raise FileError(f"The file has {count:,} rows, and the limit here is {limit:,}. {advice}")
    if not view.caller.can_teach and (length := view.compute(_characters, rows)) > MAX_VISITOR_CHARACTERS:
        raise FileError(
            f"The texts have {length:,} characters, and the limit here is {MAX_VISITOR_CHARACTERS:,}. {advice}"
        )


def run_model(view: View, model: Model, place: Box) -> FileRun:
    """If the columns or the labels are unclear, this asks and ends the view. The column menus go to `place`."""
    expected, own = expected_columns(model), has_own_file(view)
    columns = chosen_columns(view) if own else ColumnChoice()
    try:
        rows = read_data(view, _read, columns, expected) or view.compute(_read, EXAMPLE, columns, expected)
    except ColumnsError as error:
        view.notice(str(error), "warning")
        column_menus(view, error.roles, label_menus.LIST_SETTINGS, label_menus.LABEL_SETTINGS)
        view.table("The first rows", preview_table(error.roles))
        raise StopPage from None
    with place:
        if own and rows.value.roles:
            column_menus(view, rows.value.roles, label_menus.LIST_SETTINGS, label_menus.LABEL_SETTINGS)
        elif columns != ColumnChoice():
            view.button("Choose the columns again", dict.fromkeys([*COLUMN_SETTINGS, *label_menus.LIST_SETTINGS]))
    _check_limits(view, rows)
    return _evaluate(view, model, rows, columns, "")


def run_second_model(view: View, model: Model, first: FileRun) -> FileRun:
    """Model B, on the very rows and columns that model A reads."""
    roles = first.rows.value.roles
    return _evaluate(view, model, first.rows, roles.chosen if roles else first.columns, "against_")


def _evaluate(view: View, model: Model, rows: KeyedArgument[FileRows], columns: ColumnChoice, prefix: str) -> FileRun:
    own, read = has_own_file(view), rows
    meanings = label_menus.chosen_meanings(view, model, prefix) if own else LabelMapping()
    by_column = list(rows.value.labels.columns) != [""]
    try:
        truth = view.compute(_truth, model, rows, meanings)
    except LabelsError as error:
        if own:
            label_menus.ask_about_labels(view, model, error, prefix, by_column)
            raise StopPage from None
        view.caption(f"The example's labels are not those of {model.name}, so they are left out. Bring your own file.")
        columns = replace(columns, label=())
        rows = view.compute(_read, EXAMPLE, columns, expected_columns(model))
    else:
        if own and truth.label_map:
            with view.fold(f"What the file's labels mean{' for model B' if prefix else ''}"):
                label_menus.label_menus(view, model, truth.label_map, prefix)
    predictions = view.compute_long(f"Running {model.name} over the rows", _predict, model, rows, meanings)
    return FileRun(model, predictions, read, columns, meanings)
