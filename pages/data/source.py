"""From the user's file and a classifier to marked answers. Each step is queued and cached by itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from bertviz_core.analysis.evaluation.labels import LabelsError, Meanings, Truth
from bertviz_core.analysis.evaluation.marked import Marked, inputs_of, mark
from bertviz_core.analysis.evaluation.run import expected_by, truth_for
from bertviz_core.analysis.evaluation.scoring import score
from bertviz_core.analysis.progress import Progress
from bertviz_core.api import Model
from bertviz_core.server.cache import Keyed, cached
from bertviz_core.text.files.opening import File, FileError
from bertviz_core.text.files.roles import Columns, Expected, RolesError
from bertviz_core.text.files.rows import Rows, read_rows
from bertviz_core.text.reviews import EXAMPLE_FILE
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
    marked = mark(model.name, model.config.labels, rows.value, cached(_truth)(model, rows, meanings), scored)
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


def run(view: View, model: Model, place: Box | None = None, prefix: str = "") -> Job:
    """It ends the view with a question if the columns or the labels are unclear. Their controls go to `place`."""
    expected, own = expected_by(model), has_own(view)
    columns = asking.chosen_columns(view) if own else Columns()
    try:
        rows = read_data(view, _read, columns, expected) or view.compute(_read, EXAMPLE, columns, expected)
    except RolesError as error:
        view.notice(str(error), "warning")
        asking.column_menus(view, error.roles, preview=True)
        raise PageEnds from None
    if own and place and rows.value.roles:
        with place:
            asking.column_menus(view, rows.value.roles)
    _within_limits(view, rows)

    meanings = asking.chosen_meanings(view, model, prefix)
    try:
        truth = view.compute(_truth, model, rows, meanings)
    except LabelsError as error:
        if own:
            asking.ask_about_labels(view, model, error, prefix)
            raise PageEnds from None
        view.caption(f"The example's labels are not those of {model.name}, so they are left out. Bring your own file.")
        columns = Columns(label=())
        rows = view.compute(_read, EXAMPLE, columns, expected)
    else:
        if own and truth.matched:
            with view.fold("What the file's labels mean" + " for model B" * bool(prefix)):
                asking.label_menus(view, model, truth.matched, prefix)
    marked = view.work(f"Running {model.name} over the rows", _mark, model, rows, meanings)
    return Job(model, marked, columns, meanings)
