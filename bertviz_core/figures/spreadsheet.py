"""A table as a CSV file in which text stays text."""

from collections.abc import Mapping

import pandas as pd

from bertviz_core.wording import spreadsheet_text

MAX_REPEATED_CHARACTERS = 500  # a longer text stands only in a table's first row


def as_csv(table: pd.DataFrame, about: Mapping[str, str]) -> bytes:
    """`about` adds a column for each of its entries, such as the model and the input texts."""

    def safe(value: object) -> object:
        return spreadsheet_text(value) if isinstance(value, str) else value

    named = table.reset_index(drop=True)
    for name, text in about.items():
        named[f"input {name}" if name in named else name] = (
            text if len(text) <= MAX_REPEATED_CHARACTERS else pd.Series([text])
        )
    return named.map(safe).rename(columns=safe).to_csv(index=False).encode("utf-8-sig")
