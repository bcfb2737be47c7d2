"""A view's table as HTML."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd

from bertviz_core.figures.tags import tag
from bertviz_core.ui.parts import Table

MAX_ROWS, MAX_COLUMNS = 200, 30  # of the numbers behind a figure; a table that the view shows is whole
PRINTED_ROWS = 12


def _format_cell(value: Any, form: str) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if form and isinstance(value, int | float | np.number) and np.isfinite(value):
        return f"{round(float(value)):,}" if form == "%,d" else form % value
    return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)


def table_html(table: Table) -> str:
    whole, formats = table.rows, table.options.get("formats", {})
    rows = whole if table.shown else whole.iloc[:MAX_ROWS, :MAX_COLUMNS]
    head = tag("tr", (tag("th", escape(str(name)), {"scope": "col"}) for name in rows.columns))
    forms = [formats.get(name, "") for name in rows.columns]
    body = (
        tag("tr", (tag("td", escape(_format_cell(value, form))) for value, form in zip(row, forms, strict=True)))
        for row in rows.itertuples(index=False)
    )
    attributes = {"class": "table", "tabindex": "0", "role": "group", "aria-label": table.title}
    written = tag("div", tag("table", [tag("thead", head), tag("tbody", body)]), attributes)
    cuts = [
        f"{kept:,} of {total:,} {what}"
        for kept, total, what in zip(rows.shape, whole.shape, ("rows", "columns"), strict=True)
        if kept < total
    ]
    if cuts:
        written += tag("p", f"The first {' and '.join(cuts)}. The app exports them all.", {"class": "caption"})
    if len(rows) > PRINTED_ROWS:
        written += tag("p", f"The first {PRINTED_ROWS} of {len(whole):,} rows.", {"class": "caption on-paper"})
    return written
