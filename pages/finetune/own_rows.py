"""The user's own labelled rows: upload or paste, see how they were read, and correct the columns."""

from dataclasses import dataclass, field

import pandas as pd
import streamlit as st

from bertviz_core.errors import ExplorerError
from bertviz_core.figures.finetune import count_bars
from bertviz_core.text.files import ColumnsError, Labelled, Preview, read_labelled
from bertviz_core.text.files.opening import File
from bertviz_core.text.files.tables import MAX_COLUMNS
from bertviz_core.training.run import Data
from bertviz_core.training.tasks.labelled_rows import usable_rows
from bertviz_core.ui import controls, state
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.safe import literal, notice, say
from bertviz_core.ui.uploads import uploaded

HINT = "text,label\nThe soup was cold.,negative\nWhat a view!,positive"
HEADER = {"yes": "names the columns", "no": "is data"}


@dataclass
class Reading:
    """How the files were understood. A refusal keeps as much as could be read, so that it can be corrected."""

    asked: tuple[object, ...]
    rows: Labelled | None = None
    previews: list[Preview] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str = ""


def own_rows() -> Data | None:
    """The rows to train on, or None while there are none that would do."""
    with st.container(border=True):
        files = _ask()
        text = state.number("text_column", 0, 0, MAX_COLUMNS) or None
        label = state.number("label_column", 0, 0, MAX_COLUMNS) or None
        header = {"yes": True, "no": False}.get(state.choice("header", ["auto", *HEADER]))
        if not files:
            st.session_state.pop("labelled_reading", None)  # it holds the files that were removed
            return None
        reading = _read(files, text, label, header)
        if reading.problem:
            notice(reading.problem, "error")
        if reading.previews:
            _preview(reading)
    return Data(texts=reading.rows.texts, labels=reading.rows.labels) if reading.rows and not reading.problem else None


def _ask() -> list[File]:
    def start_again() -> None:
        state.change(text_column=None, label_column=None, header=None)

    left, right = st.columns(2)
    with left:
        label = "Upload rows with a text and a label: CSV, TSV, JSONL, xlsx, Parquet or fastText"
        files = list(found.value) if (found := uploaded(label, "labelled_upload", start_again)) else []
    with right:
        pasted = st.text_area(
            "Or paste them",
            placeholder=HINT,
            height=110,
            key="labelled_paste",
            on_change=None if files else start_again,
            persist_state="session",
        )
    return [*files, ("pasted rows", pasted.encode(errors="replace"))] if pasted.strip() else files


def _read(files: list[File], text: int | None, label: int | None, header: bool | None) -> Reading:
    """Only the latest reading is kept, and only for this visitor: it may be large, and it is theirs."""
    reading = Reading((files, text, label, header))
    if (last := st.session_state.get("labelled_reading")) and last.asked == reading.asked:
        return last
    try:
        with st.spinner("Reading the rows…"):
            reading.rows = rows = read_labelled(files, text, label, header)
            reading.previews, reading.notes = rows.previews, list(rows.notes)
            reading.notes += usable_rows(Data(texts=rows.texts, labels=rows.labels))[1]
    except ExplorerError as error:
        reading.problem = str(error)
        if isinstance(error, ColumnsError):
            reading.previews = [error.preview]
    st.session_state["labelled_reading"] = reading
    return reading


def _preview(reading: Reading) -> None:
    preview = reading.previews[0]
    names = {number: f"{number}: {name[:40]}" for number, name in enumerate(preview.columns, 1)}
    left, right = st.columns([3, 2])
    with left:
        with st.container(horizontal=True, gap="xsmall"):
            for role, chosen in (("text", preview.text_column), ("label", preview.label_column)):
                options = controls.bound_menu(f"{role}_column", chosen)
                st.selectbox(f"{role.capitalize()} column", list(names), None, names.__getitem__, **options)
            options = controls.bound_menu("header", "yes" if preview.has_header else "no")
            st.selectbox("The first row", list(HEADER), format_func=HEADER.__getitem__, **options)
        st.dataframe(pd.DataFrame(preview.rows, columns=list(names.values())), hide_index=True, height=178)
        if len(reading.previews) > 1:
            st.caption(literal(f"This is the top of {preview.source}. A column that you choose applies to every file."))
    with right:
        if reading.rows:
            counts, skipped = reading.rows.counts, reading.rows.skipped
            say(
                "Read {rows} rows with {labels} labels." + " Skipped {skipped}, named below." * bool(skipped),
                rows=f"{len(reading.rows.texts):,}",
                labels=len(counts),
                skipped=f"{skipped:,}",
            )
            show(count_bars(counts, palette()), "label_counts", "How many rows have each label")
        if reading.notes:
            with st.container(height=120 if sum(map(len, reading.notes)) > 200 else "content"):
                st.text("\n".join(reading.notes))
