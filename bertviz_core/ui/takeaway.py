"""What an engineer takes from a page: its tables as CSV, and the Python that gives the same numbers."""

from collections.abc import Mapping
from functools import partial

import pandas as pd
import streamlit as st

from bertviz_core.api import Model
from bertviz_core.ui.page import heavy_fold
from bertviz_core.viewer.export import spreadsheet_text


def as_csv(table: pd.DataFrame) -> bytes:
    def safe(value: object) -> object:
        return spreadsheet_text(value) if isinstance(value, str) else value

    return table.map(safe).rename(columns=safe).to_csv(index=False).encode("utf-8-sig")


def csv_buttons(tables: Mapping[str, pd.DataFrame]) -> None:
    """A download for each table, by its name, such as "Head importance"."""
    with st.container(horizontal=True, gap="xsmall"):
        for name, table in tables.items():
            file_name = name.lower().replace(" ", "-") + ".csv"
            st.download_button(f"{name} (CSV)", partial(as_csv, table), file_name, "text/csv", on_click="ignore")


def python_for(model: Model, *lines: str) -> None:
    """The lines that reproduce the page, after those that load its model. Write users' text into them with `!r`."""
    if opened := heavy_fold("The same in Python"):
        start, result = f"import bertviz_core as bv\n\nmodel = bv.load({model.name!r})", lines[-1].partition(" = ")[0]
        opened.code("\n".join([start, *lines, f"print({result})"]), "python")
