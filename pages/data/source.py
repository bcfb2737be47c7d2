"""From the user's file and a classifier to marked answers. Each step is queued and cached by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from bertviz_core.analysis.evaluation.labels import Truth
from bertviz_core.analysis.evaluation.marked import Marked, inputs_of, mark
from bertviz_core.analysis.evaluation.run import expected_by, truth_for
from bertviz_core.analysis.evaluation.scoring import score
from bertviz_core.analysis.progress import Progress
from bertviz_core.api import Model
from bertviz_core.server.cache import Keyed, cached
from bertviz_core.text.files.meanings import LabelsError, Meanings
from bertviz_core.text.files.opening import File, FileError
from bertviz_core.text.files.roles import Columns, Expected, RolesError
from bertviz_core.text.files.rows import Rows, read_rows
from bertviz_core.text.reviews import EXAMPLE_FILE
from bertviz_core.ui.file_menus import OF_THE_COLUMNS, chosen_columns, column_menus, first_rows
from bertviz_core.ui.parts import Box
from bertviz_core.ui.training.own_data import read_data
from bertviz_core.ui.view import PageEnds, View
from pages.data import asking

MAX_ROWS = 200_000
VISITOR_ROWS, VISITOR_CHARACTERS = 1000, 150_000  # a class shares one queue for long work
EXAMPLE = Keyed([(EXAMPLE_FILE.name, EXAMPLE_FILE.read_bytes())], "the example")


@dataclass(frozen=True)
class Job:
    """One model on the file."""

    model: Model
    keyed: Keyed[Marked]
    rows: Keyed[Rows]
    columns: Columns
    meanings: Meanings

    @property
    def marked(self) -> Marked:
        return self.keyed.value


def has_own(view: View) -> bool:
    return bool(view.settings.files("files") or view.settings.text("pasted").strip())


def file_names(view: View) -> list[str]:
    if not has_own(view):
        return [EXAMPLE_FILE.name]
    uploaded = [PurePath(name).name for name, _ in kept.value] if (kept := view.settings.files("files")) else []
    return uploaded + ["pasted text"] * bool(view.settings.text("pasted").strip())


def _read(files: Keyed[Sequence[File]], columns: Columns, expected: Expected, progress: object = None) -> Keyed[Rows]:
    return Keyed(read_rows(files.value, columns, expected), f"{files.key} {columns} {expected}")


def _truth(model: Model, rows: Keyed[Rows], meanings: Meanings) -> Truth:
    return truth_for(model, rows.value, meanings)


def _mark(model: Model, rows: Keyed[Rows], meanings: Meanings, progress: Progress) -> Keyed[Marked]:
    scored = score(model, inputs_of(rows.value), progress, cached)
    marked = mark(model, rows.value, cached(_truth)(model, rows, meanings), scored)
    return Keyed(marked, f"{rows.key} {meanings} {model.name} {hash((marked.labels, marked.logits.tobytes()))}")


def _characters(rows: Keyed[Rows]) -> int:
    return sum(len(text) + len(pair) for text, pair in inputs_of(rows.value))


def _within_limits(view: View, rows: Keyed[Rows]) -> None:
    count, most = len(rows.value.texts), MAX_ROWS if view.caller.teaches else VISITOR_ROWS
    way_out = "Use a part of it, or run “bert-explorer evaluate” on your own computer."
    if count > most:
        raise FileError(f"The file has {count:,} rows, and the limit here is {most:,}. {way_out}")
    if not view.caller.teaches and (length := view.compute(_characters, rows)) > VISITOR_CHARACTERS:
        raise FileError(
            f"The texts have {length:,} characters, and the limit here is {VISITOR_CHARACTERS:,}. {way_out}"
        )


def run(view: View, model: Model, place: Box) -> Job:
    """It ends the view with a question if the columns or the labels are unclear. Their controls go to `place`."""
    expected, own = expected_by(model), has_own(view)
    columns = chosen_columns(view) if own else Columns()
    try:
        rows = read_data(view, _read, columns, expected) or view.compute(_read, EXAMPLE, columns, expected)
    except RolesError as error:
        view.notice(str(error), "warning")
        column_menus(view, error.roles, asking.OF_THE_LIST, asking.OF_THE_LABELS)
        view.table("The first rows", first_rows(error.roles))
        raise PageEnds from None
    with place:
        if own and rows.value.roles:
            column_menus(view, rows.value.roles, asking.OF_THE_LIST, asking.OF_THE_LABELS)
        elif columns != Columns():
            view.button("Choose the columns again", dict.fromkeys([*OF_THE_COLUMNS, *asking.OF_THE_LIST]))
    _within_limits(view, rows)
    return _job(view, model, rows, columns, "")


def run_second(view: View, model: Model, first: Job) -> Job:
    """Model B, on the very rows and columns that model A reads."""
    roles = first.rows.value.roles
    return _job(view, model, first.rows, roles.chosen if roles else first.columns, "against_")


def _job(view: View, model: Model, rows: Keyed[Rows], columns: Columns, prefix: str) -> Job:
    own, read = has_own(view), rows
    meanings = asking.chosen_meanings(view, model, prefix) if own else Meanings()
    by_column = list(rows.value.labels.columns) != [""]
    try:
        truth = view.compute(_truth, model, rows, meanings)
    except LabelsError as error:
        if own:
            asking.ask_about_labels(view, model, error, prefix, by_column)
            raise PageEnds from None
        view.caption(f"The example's labels are not those of {model.name}, so they are left out. Bring your own file.")
        columns = replace(columns, label=())
        rows = view.compute(_read, EXAMPLE, columns, expected_by(model))
    else:
        if own and truth.matched:
            with view.fold(f"What the file's labels mean{' for model B' if prefix else ''}"):
                asking.label_menus(view, model, truth.matched, prefix)
    marked = view.work(f"Running {model.name} over the rows", _mark, model, rows, meanings)
    return Job(model, marked, read, columns, meanings)
