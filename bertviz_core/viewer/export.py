"""A view as a file. The numbers come from the model's float32 weights, never from what the page was sent."""

import base64
import csv
import html
import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bertviz_core.atomic import write_output
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.viewer import assets, packing
from bertviz_core.viewer.maps import AttentionMaps, ViewerState, arrange, axes
from bertviz_core.viewer.svg import to_svg
from bertviz_core.wording import spreadsheet_text

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; font-family: system-ui, sans-serif; }}
body {{ margin: 12px 20px; color: light-dark(#1b2033, #e9ebf3); background: light-dark(#fff, #10131c); }}
h1 {{ font-size: 20px; margin: 0 0 10px; }}
</style>
<h1>{title}</h1>
<main>{viewer}</main>
</html>
"""


def embedded_viewer(maps: AttentionMaps, view: ViewerState, precision: str) -> str:
    """A piece of HTML with the viewer and all heads. Users' text is only inside the Base64."""
    overview, detail = (
        base64.b64encode(zlib.compress(pack(maps, view, precision), 1)).decode()
        for pack in (packing.overview, packing.detail)
    )
    return (
        f'<div data-bert-explorer data-overview="{overview}" data-detail="{detail}" '
        f'data-style="{html.escape(assets.style())}" data-lm-suppress-shortcuts="true">'  # JupyterLab leaves our keys
        "The attention viewer needs JavaScript. In a notebook, trust it or run the cell again.</div>"
        f'<script>(() => {{"use strict";\n{assets.bundle(assets.WEB / "standalone.js")}\n}})();</script>'
    )


def to_html(maps: AttentionMaps, view: ViewerState) -> bytes:
    """The whole viewer in one file that needs no network."""
    # All heads stay float32 up to 40 MB (263 tokens on base). Past that, 16 bits keep them within 0.00002.
    viewer = embedded_viewer(maps, view, "float32" if maps.attention.nbytes <= 40_000_000 else "uint16")
    return PAGE.format(title=html.escape(f"{maps.kind.capitalize()} in {maps.source}"), viewer=viewer).encode()


def to_csv(maps: AttentionMaps, view: ViewerState) -> bytes:
    """The chosen head as the page shows it: each row looks at each column."""
    rows, columns = axes(maps, view)
    weights = arrange(view.select_head(maps.attention), maps, view).numpy()
    file = io.StringIO()
    writer = csv.writer(file)
    how = (
        "cross-attention from the output (rows) to the input (columns)"
        if maps.is_cross_attention
        else "row looks at column"
    )
    writer.writerow([f"{view.title}: {how}".replace(",", ""), *(spreadsheet_text(c.label) for c in columns)])
    writer.writerows([spreadsheet_text(row.label), *map(str, line)] for row, line in zip(rows, weights, strict=True))
    return file.getvalue().encode("utf-8-sig")  # the mark tells Excel that this is UTF-8


def to_npz(maps: AttentionMaps, view: ViewerState) -> bytes:
    """All heads with nothing hidden, by piece or by word, and the chosen head as the page shows it."""
    whole = ViewerState(unit=view.unit)
    units, keys = axes(maps, whole)
    rows, columns = axes(maps, view)
    first_key = keys[0].index  # in cross-attention, the input's tokens are counted on their own
    file = io.BytesIO()
    np.savez(
        file,
        attention=arrange(maps.attention, maps, whole).numpy(),
        tokens=[unit.label for unit in units],
        key_tokens=[unit.label for unit in keys],
        segments=[maps.segments[unit.positions[0]] for unit in units],
        chosen=arrange(view.select_head(maps.attention), maps, view).numpy(),
        chosen_rows=[unit.index for unit in rows],
        chosen_columns=[unit.index - first_key for unit in columns],
        chosen_title=view.title,
        model=maps.source,
        kind=maps.kind,
    )
    return file.getvalue()


@dataclass(frozen=True)
class ExportFormat:
    write: Callable[[AttentionMaps, ViewerState], bytes]
    mime: str
    purpose: str


FORMATS = {
    "svg": ExportFormat(to_svg, "image/svg+xml", "this head, as a drawing"),
    "html": ExportFormat(to_html, "text/html", "the whole viewer, offline"),
    "csv": ExportFormat(to_csv, "text/csv", "this head's exact numbers"),
    "npz": ExportFormat(to_npz, "application/octet-stream", "all heads, for NumPy"),
}


def format_of(path: Path) -> ExportFormat:
    if (kind := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise ExplorerError(f"{quoted(path.name)} must end in .{', .'.join(FORMATS)}. For a PNG, use the viewer.")
    return FORMATS[kind]


def write_file(path: Path, maps: AttentionMaps, view: ViewerState) -> None:
    write_output(path, format_of(path).write(maps, view))
