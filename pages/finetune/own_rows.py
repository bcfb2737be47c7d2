"""The user's own labelled rows: upload or paste, see how they were read, and correct the columns."""

from dataclasses import dataclass, field

import pandas as pd

from bertviz_core.errors import ExplorerError
from bertviz_core.figures.finetune import count_bars
from bertviz_core.server.cache import Keyed
from bertviz_core.text.files import ColumnsError, Labelled, Preview, read_labelled
from bertviz_core.text.files.tables import MAX_COLUMNS
from bertviz_core.training.run import Data
from bertviz_core.training.tasks.labelled_rows import usable_rows
from bertviz_core.ui.training.own_data import ask_for_data, read_data
from bertviz_core.ui.uploads import show_notes
from bertviz_core.ui.view import View
from bertviz_core.wording import reading

HINT = "text,label\nThe soup was cold.,negative\nWhat a view!,positive"
HEADER = {"yes": "names the columns", "no": "is data"}


@dataclass
class Understood:
    """How the files were read. A refusal keeps as much as could be read, so that it can be corrected."""

    rows: Labelled | None = None
    previews: list[Preview] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str = ""


def _read(files: Keyed, text: int, label: int, header: str, progress: object = None) -> Understood:
    found, has_header = Understood(), {"yes": True, "no": False}.get(header)
    try:
        found.rows = rows = read_labelled(files.value, text or None, label or None, has_header)
        found.previews, found.notes = rows.previews, list(rows.notes)
        found.notes += usable_rows(Data(texts=rows.texts, labels=rows.labels))[1]
    except ExplorerError as error:
        found.problem = str(error)
        if isinstance(error, ColumnsError):
            found.previews = [error.preview]
    return found


def own_rows(view: View) -> Data | str:
    """The rows to train on, or why there are none."""
    label = "Upload rows with a text and a label: CSV, TSV, JSONL, xlsx, Parquet or fastText"
    ask_for_data(view, label, "Or paste them", HINT, ending=("text_column", "label_column", "header"))
    columns = [view.settings.number(f"{role}_column", 0, 0, MAX_COLUMNS) for role in ("text", "label")]
    if not (found := read_data(view, _read, *columns, view.settings.choice("header", ["auto", *HEADER]))):
        return "There are no rows to train on yet. Upload or paste some, then press Train again."
    if found.problem:
        view.notice(found.problem, "error")
    if found.previews:
        _preview(view, found)
    if found.problem or not found.rows:
        return "These rows cannot be trained on yet. The message under them says why."
    return Data(texts=found.rows.texts, labels=found.rows.labels)


def _preview(view: View, found: Understood) -> None:
    preview = found.previews[0]
    names = {number: f"{number}: {name[:40]}" for number, name in enumerate(preview.columns, 1)}
    left, right = view.columns(3, 2)
    with left:
        with view.row():
            for role, chosen in (("text", preview.text_column), ("label", preview.label_column)):
                choices = names if chosen else {0: "Choose one"} | names
                view.control("menu", f"{role.capitalize()} column", f"{role}_column", chosen or 0, choices=choices)
            view.control("menu", "The first row", "header", "yes" if preview.has_header else "no", choices=HEADER)
        view.table("The first rows", pd.DataFrame(preview.rows, columns=list(names.values())), height=178)
        if len(found.previews) > 1:
            view.caption(f"This is the top of {preview.source}. A column that you choose applies to every file.")
    with right:
        if rows := found.rows:
            counts = rows.counts
            template = "Read {rows} rows with {labels} labels." + " Skipped {skipped}, named below." * bool(
                rows.skipped
            )
            view.read(reading(template, rows=f"{len(rows.texts):,}", labels=len(counts), skipped=f"{rows.skipped:,}"))
            view.chart(count_bars(counts, view.palette), "label_counts", "How many rows have each label")
            view.data("Rows for each label", pd.DataFrame(counts.items(), columns=["label", "rows"]))
        show_notes(view, found.notes)
