"""Runs a classifier over the user's file, and scores its answers. Each step is queued and cached by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import TypeVar

from bertviz_core.analysis.evaluation.evaluate import expected_columns, targets_for
from bertviz_core.analysis.evaluation.predictions import Predictions, inputs_of, make_predictions
from bertviz_core.analysis.evaluation.scoring import score_texts
from bertviz_core.analysis.progress import Progress
from bertviz_core.api import Model
from bertviz_core.checkpoints.home import EXAMPLE_MISLABELLED
from bertviz_core.errors import COMMAND
from bertviz_core.server.cache import KeyedArgument, cached
from bertviz_core.text.example_files import ENTITIES_FILE, QUESTIONS_FILE
from bertviz_core.text.files.column_roles import ColumnChoice, ColumnsError, ModelLabels
from bertviz_core.text.files.decoding import File, FileError
from bertviz_core.text.files.label_mapping import LabelMapping, LabelsError
from bertviz_core.text.files.rows import FileRows, read_rows
from bertviz_core.text.reviews import EXAMPLE_FILE, MISLABELLED_TEST_FILE, MISLABELLED_TRAINING_FILE
from bertviz_core.ui.parts import Box
from bertviz_core.ui.training.user_data import given_files, read_given
from bertviz_core.ui.view import StopPage, View
from bertviz_core.ui.widgets.file_menus import COLUMN_SETTINGS, chosen_columns, column_menus, preview_table
from pages.data import label_menus
from pages.data.data_file import TEST, DataFile, open_file

Rows = TypeVar("Rows", bound=FileRows)

MAX_ROWS = 200_000
MAX_VISITOR_ROWS, MAX_VISITOR_CHARACTERS = 1000, 150_000  # a class shares one queue for long work
BUILT_IN = "the example "  # starts the key of a file that comes with the app
BUILT_IN_NAMES = {
    EXAMPLE_FILE.name: "reviews.EXAMPLE_FILE",
    MISLABELLED_TEST_FILE.name: "reviews.MISLABELLED_TEST_FILE",
    MISLABELLED_TRAINING_FILE.name: "reviews.MISLABELLED_TRAINING_FILE",
    ENTITIES_FILE.name: "example_files.ENTITIES_FILE",
    QUESTIONS_FILE.name: "example_files.QUESTIONS_FILE",
}


def built_in(path: Path) -> KeyedArgument[Sequence[File]]:
    return KeyedArgument([(path.name, path.read_bytes())], BUILT_IN + path.name)


EXAMPLE, SHOP_EXAMPLE = built_in(EXAMPLE_FILE), built_in(MISLABELLED_TEST_FILE)


@dataclass(frozen=True)
class FileRun:
    """One model on the test file, with the user's corrections."""

    model: Model
    keyed: KeyedArgument[Predictions]
    file: DataFile | None = None  # None for a result that was made in Python

    @property
    def predictions(self) -> Predictions:
        return self.keyed.value


def has_own_file(view: View) -> bool:
    return bool(view.settings.files("files") or view.settings.text("pasted").strip())


def _read(
    files: KeyedArgument[Sequence[File]], columns: ColumnChoice, expected: ModelLabels, progress: object = None
) -> KeyedArgument[FileRows]:
    return KeyedArgument(read_rows(files.value, columns, expected), f"{files.key} {columns} {expected}")


def read(
    view: View, files: KeyedArgument[Sequence[File]], columns: ColumnChoice, expected: ModelLabels
) -> KeyedArgument[FileRows]:
    return read_given(view, files, _read, columns, expected)


def _predict(
    model: Model, rows: KeyedArgument[FileRows], meanings: LabelMapping, progress: Progress
) -> KeyedArgument[Predictions]:
    scored = score_texts(model, inputs_of(rows.value), progress, cached)
    predictions = make_predictions(model, rows.value, targets_for(model, rows.value, meanings), scored)
    return KeyedArgument(
        predictions, f"{rows.key} {meanings} {model.name} {hash((predictions.labels, predictions.logits.tobytes()))}"
    )


def _characters(rows: KeyedArgument[Rows]) -> int:
    return sum(len(text) + len(pair) for text, pair in inputs_of(rows.value))


def check_limits(view: View, rows: KeyedArgument[Rows]) -> None:
    count, limit = len(rows.value.texts), MAX_ROWS if view.caller.can_teach else MAX_VISITOR_ROWS
    advice = f"Use a part of it, or run “{COMMAND} evaluate” on your own computer."
    if count > limit:
        raise FileError(f"The file has {count:,} rows, and the limit here is {limit:,}. {advice}")
    if not view.caller.can_teach and (length := view.compute(_characters, rows)) > MAX_VISITOR_CHARACTERS:
        raise FileError(
            f"The texts have {length:,} characters, and the limit here is {MAX_VISITOR_CHARACTERS:,}. {advice}"
        )


def predict(
    view: View, model: Model, rows: KeyedArgument[FileRows], meanings: LabelMapping, what: str = "the rows"
) -> KeyedArgument[Predictions]:
    return view.compute_long(f"Running {model.name} over {what}", _predict, model, rows, meanings)


def run_model(view: View, model: Model, place: Box) -> FileRun:
    """If the columns or the labels are unclear, this asks and ends the view. The column menus go to `place`."""
    own = given_files(view)
    files = own or (SHOP_EXAMPLE if model.name == EXAMPLE_MISLABELLED else EXAMPLE)
    columns = chosen_columns(view) if own else ColumnChoice()
    try:
        rows = read(view, files, columns, expected_columns(model))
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
    check_limits(view, rows)
    return _evaluate(view, model, files, rows, columns, "")


def run_second_model(view: View, model: Model, first: DataFile) -> FileRun:
    """Model B, on the very rows and columns that model A reads."""
    roles = first.rows.value.roles
    return _evaluate(view, model, first.files, first.rows, roles.chosen if roles else first.columns, "against_")


def _evaluate(
    view: View,
    model: Model,
    files: KeyedArgument[Sequence[File]],
    rows: KeyedArgument[FileRows],
    columns: ColumnChoice,
    prefix: str,
) -> FileRun:
    own = has_own_file(view)
    meanings = label_menus.chosen_meanings(view, model, prefix) if own else LabelMapping()
    try:
        file = open_file(view, model, TEST, files, columns, rows, meanings)
    except LabelsError as error:
        if own:
            view.notice(f"For model B: {error}" if prefix else str(error), "warning")
            label_menus.ask_about_labels(view, model, error, prefix, list(rows.value.labels.columns) != [""])
            raise StopPage from None
        view.caption(f"The example's labels are not those of {model.name}, so they are left out. Bring your own file.")
        columns = replace(columns, label=())
        file = open_file(
            view, model, TEST, files, columns, read(view, files, columns, expected_columns(model)), meanings
        )
    if own and (label_map := file.labels.targets.label_map):
        with view.fold(f"What the file's labels mean{' for model B' if prefix else ''}"):
            label_menus.label_menus(view, model, label_map, prefix)
    found = predict(view, model, file.rows, meanings)
    return FileRun(model, view.compute(_apply, file.keyed, found) if file.changes else found, file)


def _apply(file: KeyedArgument[DataFile], predictions: KeyedArgument[Predictions]) -> KeyedArgument[Predictions]:
    return file.value.apply_to(predictions)


def python_call(file: DataFile) -> str:
    return evaluate_call(file.files, file.columns, file.meanings)


def evaluate_call(files: KeyedArgument[Sequence[File]], columns: ColumnChoice, meanings: LabelMapping) -> str:
    """The call of `evaluate` that reads the files as the page does."""
    names = [f"{name}.txt" if name == "pasted text" else PurePath(name).name for name, _ in files.value]
    path = repr(names[0]) if len(names) == 1 else f"[Path(name) for name in {names!r}]"
    path = BUILT_IN_NAMES[names[0]] if files.key.startswith(BUILT_IN) else path
    options = {
        "text": columns.text,
        "pair": columns.pair,
        "label": (columns.label or "none") if columns.label is not None else None,
        "header": columns.has_header,
        "labels": {own: meant or None for own, meant in meanings.pairs} or None,
        "first_label": meanings.first,
    }
    given = (f"{name}={value!r}" for name, value in options.items() if value is not None)
    return f"evaluate({', '.join([path, *given])})"
