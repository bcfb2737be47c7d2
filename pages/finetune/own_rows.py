"""The user's own labelled rows: upload or paste, see how they were read, and correct the columns."""

from dataclasses import dataclass, field, replace

import pandas as pd

from bertviz_core.errors import ExplorerError
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.text.files import LabelledTexts, read_labelled
from bertviz_core.text.files.column_roles import ColumnChoice, ColumnRoles, ColumnsError
from bertviz_core.text.files.label_mapping import LEFT_OUT, LabelMapping, LabelsError
from bertviz_core.training.run import TrainingData
from bertviz_core.training.tasks.labelled_rows import usable_rows
from bertviz_core.ui.training.user_data import data_inputs, read_data
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.file_menus import (
    COLUMN_SETTINGS,
    UNSET,
    chosen_columns,
    chosen_label_map,
    column_menus,
    label_map_menus,
    preview_table,
)
from bertviz_core.ui.widgets.uploads import show_notes
from bertviz_core.wording import reading
from pages.finetune.figures import count_bars

HINT = "text,label\nThe soup was cold.,negative\nWhat a view!,positive"


@dataclass
class ParsedRows:
    """How the files were read. A refusal keeps as much as could be read, so that it can be corrected."""

    rows: LabelledTexts | None = None
    roles: list[ColumnRoles] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str = ""
    unclear: list[str] = field(default_factory=list)  # labels that may be no class


def _data(rows: LabelledTexts) -> TrainingData:
    return TrainingData(texts=rows.texts, labels=rows.labels, pairs=rows.pairs)


def _read(files: KeyedArgument, columns: ColumnChoice, meanings: LabelMapping, progress: object = None) -> ParsedRows:
    parsed = ParsedRows()
    try:
        parsed.rows = rows = read_labelled(files.value, columns, meanings)
        parsed.roles, parsed.notes = rows.roles, list(rows.notes)
        parsed.notes += usable_rows(_data(rows))[1]
    except LabelsError as error:  # how many rows have the label helps to answer
        kept = LabelMapping((*meanings.pairs, *((label, label) for label in error.unclear)))
        return replace(_read(files, columns, kept), problem=f"{error} Say which, below.", unclear=error.unclear)
    except ExplorerError as error:
        parsed.problem = str(error)
        if isinstance(error, ColumnsError):
            parsed.roles = [error.roles]
    return parsed


def own_rows(view: View) -> TrainingData | str:
    """The rows to train on, or why there are none."""
    label = "Upload texts or pairs of texts, with labels: CSV, TSV, JSONL, xlsx, Parquet or fastText"
    data_inputs(view, label, "Or paste them", HINT, resets=(*COLUMN_SETTINGS, "meanings"))
    said = {own: meant for own, meant in chosen_label_map(view).items() if meant in (own, LEFT_OUT)}
    if not (parsed := read_data(view, _read, chosen_columns(view), LabelMapping(tuple(said.items())))):
        return "There are no rows to train on yet. Upload or paste some, then press Train again."
    if parsed.problem:
        view.notice(parsed.problem, "error")
    for own, meant in list((said | dict.fromkeys(parsed.unclear, UNSET)).items())[-1:]:
        label_map_menus(view, {own: meant}, {LEFT_OUT: "no label: skip its rows", own: "a class of its own"})
    if parsed.roles:
        _preview(view, parsed)
    if parsed.problem or not parsed.rows:
        return "These rows cannot be trained on yet. The message under them says why."
    return _data(parsed.rows)


def _preview(view: View, parsed: ParsedRows) -> None:
    roles = parsed.roles[0]
    left, right = view.columns(3, 2)
    with left:
        column_menus(view, roles, label_resets=("meanings",), for_training=True)
        view.table("The first rows", preview_table(roles), height=178)
        if len(parsed.roles) > 1:
            view.caption(f"This is the top of {roles.preview.source}. A column that you choose applies to every file.")
    with right:
        if rows := parsed.rows:
            counts = rows.counts
            template = f"Read {{rows}} {'pairs' if rows.pairs else 'rows'} with {{labels}} labels."
            template += " Skipped {skipped}, named below." if rows.skipped else ""
            view.read(reading(template, rows=f"{len(rows.texts):,}", labels=len(counts), skipped=f"{rows.skipped:,}"))
            view.chart(count_bars(counts, view.palette), "label_counts", "How many rows have each label")
            view.data("Rows for each label", pd.DataFrame(counts.items(), columns=["label", "rows"]))
        show_notes(view, parsed.notes)
