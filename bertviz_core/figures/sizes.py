"""Whole architectures side by side."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from torch import Tensor

from bertviz_core.analysis.sizes import Size
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart
from bertviz_core.figures.spec import Figure
from bertviz_core.figures.worksheet import Box, Rows, Worksheet
from bertviz_core.viewer.palette import Palette

# Norms and the pooler are too thin to see, and are left to the table.
SLABS = ("Token embeddings", "Self-attention", "Cross-attention", "Feed-forward")


def towers(sizes: Sequence[Size], palette: Palette) -> Figure:
    """Each model as a building, as wide as its vectors. A slab's area is its number of parameters."""
    spans = [size.design.config.width * (2.1 if size.design.has_decoder else 1) for size in sizes]
    plot = 1.3 * max(spans)
    slabs = defaultdict(list)
    notes = []
    for index, (size, span) in enumerate(zip(sizes, spans, strict=True)):
        width, middle = size.design.config.width, plot * index
        ground = size.of(SLABS[0]) / span
        slabs[SLABS[0]].append((middle, span, 0.0, ground, f"{SLABS[0]}<br><b>{size.of(SLABS[0]):,}</b>"))
        for stack, side in (("encoder", -1), ("decoder", 1))[: 1 + size.design.has_decoder]:
            x, floor = middle + side * (span - width) / 2, ground
            for piece, count in size.pieces.items():
                if piece.stack == stack and piece.part in SLABS:
                    hover = f"{piece.part}, {stack} layer {piece.layer}<br><b>{count:,}</b>"
                    slabs[piece.part].append((x, width, floor, count / width, hover))
                    floor += count / width
            anchor = {-1: "right", 1: "left"}[side] if size.design.has_decoder else "center"
            text = f"{stack} × {size.design.config.layers}"
            place = {"x": middle, "xanchor": anchor, "xshift": 4 * side * size.design.has_decoder}
            notes.append(place | {"y": floor, "text": text, "yanchor": "bottom", "showarrow": False})

    colours = (palette.faint, palette.attention, palette.weights[2], palette.rule)
    traces = []
    for part, colour, hatch in zip(SLABS, colours, ("", "", "/", ""), strict=True):
        centres, widths, floors, heights, hovers = map(list, zip(*slabs[part], strict=True))
        marker = {"color": colour, "line": {"width": 0}, "pattern": {"shape": hatch, "fillmode": "overlay", "size": 5}}
        shape = {"x": centres, "y": heights, "base": floors, "width": widths}
        traces.append(spec.bar(name=part, marker=marker, hovertext=hovers, hoverinfo="text", **shape))
    names = []
    for size in sizes:
        config = size.design.config
        link = " =" if config.heads * config.head_width == config.width else ","
        shape_of_heads = f"width {config.width:,}{link} {config.heads} heads × {config.head_width}"
        names.append(f"<b>{size.design.name}</b><br>{size.total:,} parameters<br>{shape_of_heads}")
    places = [plot * index for index in range(len(sizes))]
    return chart(
        *traces,
        height=400,
        y_title="area = parameters",
        barmode="overlay",
        annotations=notes,
        xaxis={"tickvals": places, "ticktext": names, "tickangle": 0, "range": [-plot / 2, places[-1] + plot / 2]},
        xaxis_showgrid=False,
        xaxis_zeroline=False,
        yaxis={"showticklabels": False, "showgrid": False},
    )


def who_sees_whom(
    links: Mapping[str, Tensor], source: Sequence[str], written: Sequence[str], palette: Palette
) -> Figure:
    sheet = Worksheet(palette, 260)
    panels = (
        ("encoder", "<b>Encoder</b>, and BERT: both ways", source, source),
        ("decoder", "<b>Decoder</b>: only backwards", written, written),
        ("cross", "<b>Cross-attention</b>: the whole input", written, source),
    )
    for index, (kind, title, rows, columns) in enumerate(panels):
        axes = sheet.panel(
            Box(0.38 * index, 0.38 * index + 0.24, 26, 176),
            title,
            Rows.named(*columns).axis() | {"title": {"text": "…may look at"}},
            Rows.named(*rows).axis() | {"title": {"text": "this word…"}, "autorange": "reversed"},
        )
        allowed = links[kind].int().tolist()
        sheet.traces.append(
            {
                "type": "heatmap",
                "z": allowed,
                "x": list(columns),
                "y": list(rows),
                "text": [["yes" if cell else "no" for cell in row] for row in allowed],
                "texttemplate": "%{text}",
                "textfont": {"size": 14},
                "hovertemplate": "May %{y} look at %{x}? <b>%{text}</b><extra></extra>",
                "colorscale": [(0, palette.weights[0]), (1, palette.attention)],
                "showscale": False,
                **{"zmin": 0, "zmax": 1, "xgap": 2, "ygap": 2},
                **axes,
            }
        )
    return sheet.figure()
