"""The user's own labelled rows: upload or paste, see how they were read, and correct the columns."""

from dataclasses import dataclass, field, replace

import pandas as pd

from bertviz_core.errors import ExplorerError
from bertviz_core.figures.finetune import count_bars
from bertviz_core.server.cache import Keyed
from bertviz_core.text.files import Labelled, read_labelled
from bertviz_core.text.files.meanings import LEFT_OUT, LabelsError, Meanings
from bertviz_core.text.files.roles import Columns, Roles, RolesError
from bertviz_core.training.run import Data
from bertviz_core.training.tasks.labelled_rows import usable_rows
from bertviz_core.ui.file_menus import (
    OF_THE_COLUMNS,
    UNSAID,
    chosen_columns,
    column_menus,
    first_rows,
    meaning_menus,
    said_meanings,
)
from bertviz_core.ui.training.own_data import ask_for_data, read_data
from bertviz_core.ui.uploads import show_notes
from bertviz_core.ui.view import View
from bertviz_core.wording import reading

HINT = "text,label\nThe soup was cold.,negative\nWhat a view!,positive"


@dataclass
class Understood:
    """How the files were read. A refusal keeps as much as could be read, so that it can be corrected."""

    rows: Labelled | None = None
    roles: list[Roles] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str = ""
    unclear: list[str] = field(default_factory=list)  # labels that may be no class


def _data(rows: Labelled) -> Data:
    return Data(texts=rows.texts, labels=rows.labels, pairs=rows.pairs)


def _read(files: Keyed, columns: Columns, meanings: Meanings, progress: object = None) -> Understood:
    found = Understood()
    try:
        found.rows = rows = read_labelled(files.value, columns, meanings)
        found.roles, found.notes = rows.roles, list(rows.notes)
        found.notes += usable_rows(_data(rows))[1]
    except LabelsError as error:  # how many rows have the label helps to answer
        kept = Meanings((*meanings.pairs, *((label, label) for label in error.unclear)))
        return replace(_read(files, columns, kept), problem=f"{error} Say which, below.", unclear=error.unclear)
    except ExplorerError as error:
        found.problem = str(error)
        if isinstance(error, RolesError):
            found.roles = [error.roles]
    return found


def own_rows(view: View) -> Data | str:
    """The rows to train on, or why there are none."""
    label = "Upload texts or pairs of texts, with labels: CSV, TSV, JSONL, xlsx, Parquet or fastText"
    ask_for_data(view, label, "Or paste them", HINT, ending=(*OF_THE_COLUMNS, "meanings"))
    said = {own: meant for own, meant in said_meanings(view).items() if meant in (own, LEFT_OUT)}
    if not (found := read_data(view, _read, chosen_columns(view), Meanings(tuple(said.items())))):
        return "There are no rows to train on yet. Upload or paste some, then press Train again."
    if found.problem:
        view.notice(found.problem, "error")
    for own, meant in list((said | dict.fromkeys(found.unclear, UNSAID)).items())[-1:]:
        meaning_menus(view, {own: meant}, {LEFT_OUT: "no label: skip its rows", own: "a class of its own"})
    if found.roles:
        _preview(view, found)
    if found.problem or not found.rows:
        return "These rows cannot be trained on yet. The message under them says why."
    return _data(found.rows)


def _preview(view: View, found: Understood) -> None:
    roles = found.roles[0]
    left, right = view.columns(3, 2)
    with left:
        column_menus(view, roles, of_the_labels=("meanings",), for_training=True)
        view.table("The first rows", first_rows(roles), height=178)
        if len(found.roles) > 1:
            view.caption(f"This is the top of {roles.preview.source}. A column that you choose applies to every file.")
    with right:
        if rows := found.rows:
            counts = rows.counts
            template = f"Read {{rows}} {'pairs' if rows.pairs else 'rows'} with {{labels}} labels."
            template += " Skipped {skipped}, named below." if rows.skipped else ""
            view.read(reading(template, rows=f"{len(rows.texts):,}", labels=len(counts), skipped=f"{rows.skipped:,}"))
            view.chart(count_bars(counts, view.palette), "label_counts", "How many rows have each label")
            view.data("Rows for each label", pd.DataFrame(counts.items(), columns=["label", "rows"]))
        show_notes(view, found.notes)
