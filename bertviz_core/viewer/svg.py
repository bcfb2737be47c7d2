"""The chosen head as a drawing: lines, matrix and scale, with every label."""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from bertviz_core.viewer.maps import AttentionMaps, AxisUnit, ViewerState, arrange, axes
from bertviz_core.viewer.palette import LIGHT, blend
from bertviz_core.wording import and_others, argmax_ties, number, percent

MARGIN, TOP, GAP = 20, 120, 170  # GAP lies between the two columns of words
MAX_TITLED_CELLS = 128 * 128  # beyond this, only the pinned row's cells carry their numbers
SHADES = 48


@dataclass(frozen=True)
class SvgLayout:
    rows: list[AxisUnit]
    columns: list[AxisUnit]
    weights: list[list[float]]
    pinned: int | None  # an index into rows
    target: int | None  # an index into columns
    pitch: int  # pixels from one row to the next
    label_width: int


def to_svg(maps: AttentionMaps, view: ViewerState) -> bytes:
    rows, columns = axes(maps, view)
    layout = SvgLayout(
        rows,
        columns,
        arrange(view.select_head(maps.attention), maps, view).tolist(),
        _find(rows, view.token),
        _find(columns, view.target),
        pitch=28 if max(len(rows), len(columns)) <= 24 else 16,
        label_width=max(70, *(_width(unit.label) for unit in rows + columns)) + 12,
    )
    matrix_x = MARGIN + 3 * layout.label_width + GAP + 30
    matrix_y = TOP + layout.label_width
    legend_y = matrix_y + len(rows) * layout.pitch + 16
    caption = _caption(layout, _row_sums(maps, view, rows))
    title = f"{view.title} of {maps.source}" + (": cross-attention" if maps.is_cross_attention else "")
    query_title, key_title = ("output…", "…looks at input") if maps.is_cross_attention else ("this word…", "…looks at")
    written = max(_width(caption), _width(title) * 5 // 4)
    width = max(matrix_x + max(len(columns) * layout.pitch, 250), written + MARGIN) + MARGIN
    height = max(legend_y + 60, TOP + len(columns) * layout.pitch + MARGIN)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'font-family="sans-serif" font-size="14" fill="{LIGHT.ink}">',
        f'<rect width="100%" height="100%" fill="{LIGHT.paper}"/>',
        _text(MARGIN, 34, title, 'font-size="18" font-weight="bold"'),
        _text(MARGIN, 60, caption),
        _text(MARGIN + layout.label_width, TOP - 16, query_title, f'text-anchor="end" fill="{LIGHT.faint}"'),
        _text(MARGIN + layout.label_width + GAP, TOP - 16, key_title, f'fill="{LIGHT.faint}"'),
        _text(matrix_x - 8, matrix_y - 8, query_title, f'text-anchor="end" fill="{LIGHT.faint}"'),
        _text(matrix_x, TOP - 16, key_title, f'fill="{LIGHT.faint}"'),
        *_lines(layout, MARGIN + layout.label_width),
        *_matrix(layout, matrix_x, matrix_y),
        *_legend(matrix_x, legend_y),
        "</svg>",
    ]
    return "\n".join(parts).encode()


def _find(units: list[AxisUnit], position: int | None) -> int | None:
    return next((index for index, unit in enumerate(units) if position in unit.positions), None)


def _width(label: str) -> int:
    """A generous guess, in pixels: the reader's font is unknown."""
    return sum(15 if unicodedata.east_asian_width(letter) in "WF" else 9 for letter in label)


def _escaped(text: str) -> str:
    return html.escape(re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text), quote=False)  # XML forbids these


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {attributes}>{_escaped(text)}</text>'


def _row_sums(maps: AttentionMaps, view: ViewerState, rows: list[AxisUnit]) -> list[float]:
    """With the columns that are hidden. A user's own weights may not sum to 1."""
    sums = view.select_head(maps.attention).sum(dim=-1)
    return [float(sums[unit.positions].mean()) for unit in rows]


def _caption(layout: SvgLayout, row_sums: list[float]) -> str:
    hidden = 1 - sum(map(sum, layout.weights)) / sum(row_sums) if any(row_sums) else 0
    caption = f"{percent(hidden)} of the attention goes to tokens that are not shown." if hidden > 0.001 else ""
    if layout.pinned is None:
        sum_to_one = all(abs(total - 1) <= 0.01 for total in row_sums)  # as near as a 16-bit model comes
        return caption or ("Each row sums to 1." if sum_to_one else "Not every row sums to 1.")
    row = layout.weights[layout.pinned]
    columns = argmax_ties(row) if layout.target is None else [layout.target]
    source, target = (
        f"“\u2068{unit.label}\u2069”" for unit in (layout.rows[layout.pinned], layout.columns[columns[0]])
    )
    weight = f"({number(row[columns[0]])}{' each' if len(columns) > 1 else ''})"
    if layout.target is not None:
        return f"{source} {'looks' if row[layout.target] else 'does not look'} at {target} {weight}. {caption}"
    if not any(row):
        return f"{source} looks at none of the tokens shown. {caption}"
    among = " among the tokens shown" if sum(row) < 0.999 * row_sums[layout.pinned] else ""
    return f"{source} looks most at {target}{and_others(columns, 'token')} {weight}{among}. {caption}"


def _emphasis(is_pinned: bool) -> str:
    return f' font-weight="bold" fill="{LIGHT.chosen_ink}"' if is_pinned else ""


def _lines(layout: SvgLayout, left: int) -> Iterator[str]:
    def y(index: int) -> float:
        return TOP + (index + 0.5) * layout.pitch

    for i in sorted(range(len(layout.rows)), key=lambda i: i == layout.pinned):  # the pinned row goes on top
        colour = LIGHT.chosen if i == layout.pinned else LIGHT.attention
        strength = 1 if layout.pinned in (None, i) else 0.25
        for j, weight in enumerate(layout.weights[i]):
            if weight >= 0.01:
                middle = left + GAP / 2
                yield (
                    f'<path d="M{left + 6} {y(i):g}C{middle:g} {y(i):g} {middle:g} {y(j):g} {left + GAP - 6} {y(j):g}" '
                    f'fill="none" stroke="{colour}" stroke-width="{0.6 + 6 * weight:.2f}" '
                    f'opacity="{strength * weight**0.5:.2f}"/>'
                )
    for i, unit in enumerate(layout.rows):
        yield _text(left, y(i) + 5, unit.label, 'text-anchor="end"' + _emphasis(i == layout.pinned))
    for j, unit in enumerate(layout.columns):
        yield _text(left + GAP, y(j) + 5, unit.label, 'font-weight="bold"' if j == layout.target else "")


def _matrix(layout: SvgLayout, left: int, top: int) -> Iterator[str]:
    pitch, across = layout.pitch, len(layout.columns)
    titled = len(layout.rows) * across <= MAX_TITLED_CELLS
    by_shade: dict[int, list[str]] = defaultdict(list)
    yield f'<g transform="translate({left} {top}) scale({pitch})" shape-rendering="crispEdges">'
    for i, row in enumerate(layout.weights):
        for j, weight in enumerate(row):
            if titled or i == layout.pinned:
                title = _escaped(f"{layout.rows[i].label} → {layout.columns[j].label}: {weight:.9g}")
                fill = blend(LIGHT.weights, weight**0.5)
                yield f'<rect x="{j}" y="{i}" width="1" height="1" fill="{fill}"><title>{title}</title></rect>'
            else:
                by_shade[round(SHADES * weight**0.5)].append(f"M{j} {i}h1v1h-1z")
    for shade, cells in by_shade.items():
        yield f'<path fill="{blend(LIGHT.weights, shade / SHADES)}" d="{"".join(cells)}"/>'
    outline = f'height="1" fill="none" stroke="{LIGHT.chosen}" stroke-width="{2 / pitch:.3f}"'
    if layout.pinned is not None:
        yield f'<rect y="{layout.pinned}" width="{across}" {outline}/>'
        if layout.target is not None:
            yield f'<rect x="{layout.target}" y="{layout.pinned}" width="1" {outline}/>'
    yield "</g>"
    for i, unit in enumerate(layout.rows):
        yield _text(
            left - 8, top + (i + 0.5) * pitch + 5, unit.label, 'text-anchor="end"' + _emphasis(i == layout.pinned)
        )
    for j, unit in enumerate(layout.columns):
        yield _text(0, 0, unit.label, f'transform="translate({left + (j + 0.5) * pitch + 5:g} {top - 8}) rotate(-90)"')


def _legend(left: int, top: int, width: int = 240) -> Iterator[str]:
    last = len(LIGHT.weights) - 1
    stops = "".join(f'<stop offset="{i / last}" stop-color="{colour}"/>' for i, colour in enumerate(LIGHT.weights))
    yield f'<linearGradient id="scale">{stops}</linearGradient>'
    yield f'<rect x="{left}" y="{top}" width="{width}" height="10" fill="url(#scale)"/>'
    faint = f'text-anchor="middle" font-size="13" fill="{LIGHT.faint}"'
    for tick in (0, 0.05, 0.25, 0.5, 1):
        yield _text(left + width * tick**0.5, top + 26, f"{tick:g}", faint)
    yield _text(left + width / 2, top + 44, "attention weight", faint)
