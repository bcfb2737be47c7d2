"""The corrections so far: the last one with its Undo, the list of all, the corrected files, and training again."""

from collections.abc import Iterator, Sequence
from functools import partial
from html import escape

import pandas as pd

from bertviz_core.figures.evaluation import lists
from bertviz_core.figures.evaluation.parts import note, text
from bertviz_core.figures.tags import tag
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.text.files.decoding import File
from bertviz_core.ui.view import View
from bertviz_core.wording import joined, reading
from pages.data import retraining
from pages.data.corrected_file import corrected_file
from pages.data.corrections import Change
from pages.data.data_file import TEST, DataFile
from pages.data.file_run import FileRun
from pages.data.label_menus import LIST_SETTINGS
from pages.data.row_tools import PagedList
from pages.data.training_file import ask_for_training_file

ROWS_PER_PAGE, MAX_REPORTED = 7, 1000


def show_last_correction(view: View, files: Sequence[DataFile], is_listed: bool) -> None:
    for problem in dict.fromkeys(problem for file in files for problem in file.problems()):
        view.notice(problem, "warning")
    latest = {max(steps): file for file in files if (steps := file.corrected.history.steps)}
    if not latest:
        return
    file = latest[name := max(latest)]
    words = f"Saved: {file.corrected.history.steps[name].action} in the {file.role} file."
    words += "".join(
        f" The figures are for the test file with {one.summary}." for one in files if one.role == TEST and one.changes
    )
    with view.row("last_correction"):
        view.caption(words)
        view.action("Undo", partial(file.store.undo, name), key=f"undo {name}")
        if not is_listed:
            view.button("Review and train again", dict.fromkeys(LIST_SETTINGS) | {"view": "corrections"})


def _item(file: DataFile, change: Change, tick: str = "") -> str:
    (was,) = file.labels.describe(file.labels.targets.values[file.positions([change.row])])
    facts = [f"row {change.row:,}", f"file {tag('b', text(was, 60))}"]
    now = tag("span", file.correction_of(change.row, text), {"class": "changed"})
    return lists.text_item((change.text, change.pair), "", [*(tag("span", fact) for fact in facts), now], tick)


def _table(file: DataFile) -> pd.DataFrame:
    at = file.positions(list(file.changes))
    table = file.rows.value.texts.iloc[at].reset_index()
    was, now = (file.labels.describe(targets[at]) for targets in (file.labels.targets.values, file.corrected.targets))
    dropped = file.corrected.dropped[at]
    return table.assign(was=was, now=pd.Series(now).mask(dropped, ""), dropped=dropped)


def _written(file: KeyedArgument[DataFile], progress: object) -> File:
    return corrected_file(file.value)


def _offer_download(view: View, file: DataFile) -> None:
    """It is written only once it is asked for, and only then is its format known."""
    title = f"Download the corrected {file.role} file"
    name, content = file.names[0], b""
    if view.memory.get("download") == title:
        name, content = view.compute_long("Writing the corrected file", _written, file.keyed)
    view.file(title, name, "application/octet-stream", partial(bytes, content), button=True)


def show_corrections(view: View, run: FileRun, training: DataFile | None) -> list[str]:
    corrected = [file for file in (training, run.file) if file and file.changes]
    view.notes("How corrections are kept")
    if view.screen.offline:
        view.notice(
            "Corrections are listed only in the app, and in its Report. Here the files have their original rows."
        )
        return []
    if not corrected:
        view.notice(
            "No row is corrected yet. Tick rows under Influence, or in any other list, to relabel or drop them."
        )
    said = [reading(f"In the {file.role} file: {{{file.role}}}.", **{file.role: file.summary}) for file in corrected]
    if said:
        view.read(joined(*said, reading("Your original is never changed.")))
    again = view.group()
    columns = view.columns(*[1] * len(corrected)) if corrected else []
    for column, file in zip(columns, corrected, strict=True):
        with column:
            _offer_download(view, file)
            paged = PagedList(
                view, file, list(file.changes), ROWS_PER_PAGE, "page" if file is training else "second_page"
            )
            items = [_item(file, file.changes[row], paged.tick(row)) for row in paged.rows[paged.shown]]
            paged.show(f"{file.role}_changes", file.name, lists.row_list(items))
            view.data(f"Changes to the {file.role} file", _table(file))
    with again:
        if not training:
            ask_for_training_file(view, "Training again needs the training rows.")
        elif training.changes:
            retraining.offer_training(view, run, training)
    return []


def changes_section(files: Sequence[DataFile]) -> Iterator[str]:
    """For the report."""
    for file in (file for file in files if file.changes):
        yield tag("h2", f"Changes to the {file.role} file") + tag("p", escape(f"In {file.name}: {file.summary}."))
        if file.role == TEST:
            yield note("Every figure of this report is for the test file with these changes.")
        if len(file.changes) > MAX_REPORTED:
            yield note(f"The first {MAX_REPORTED:,} of {len(file.changes):,}. The page exports all.")
        yield lists.row_list([_item(file, change) for change in list(file.changes.values())[:MAX_REPORTED]])
