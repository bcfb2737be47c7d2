"""Whole architectures side by side."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from torch import Tensor

from bertviz_core.analysis.sizes import ParameterCount
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart
from bertviz_core.figures.spec import Figure
from bertviz_core.figures.worksheet import PanelBox, RowLabels, Worksheet
from bertviz_core.viewer.palette import Palette

# Norms and the pooler are too thin to see, and are left to the table.
DRAWN_PARTS = ("Token embeddings", "Self-attention", "Cross-attention", "Feed-forward")


def parameter_towers(sizes: Sequence[ParameterCount], palette: Palette) -> Figure:
    """Each model as a building, as wide as its vectors. A slab's area is its number of parameters."""
    spans = [size.architecture.config.width * (2.1 if size.architecture.has_decoder else 1) for size in sizes]
    plot = 1.3 * max(spans)
    slabs = defaultdict(list)
    notes = []
    for index, (size, span) in enumerate(zip(sizes, spans, strict=True)):
        width, middle = size.architecture.config.width, plot * index
        ground = size.of(DRAWN_PARTS[0]) / span
        slabs[DRAWN_PARTS[0]].append((middle, span, 0.0, ground, f"{DRAWN_PARTS[0]}<br><b>{size.of(DRAWN_PARTS[0]):,}</b>"))
        for stack, side in (("encoder", -1), ("decoder", 1))[: 1 + size.architecture.has_decoder]:
            x, floor = middle + side * (span - width) / 2, ground
            for piece, count in size.groups.items():
                if piece.stack == stack and piece.part in DRAWN_PARTS:
                    hover = f"{piece.part}, {stack} layer {piece.layer}<br><b>{count:,}</b>"
                    slabs[piece.part].append((x, width, floor, count / width, hover))
                    floor += count / width
            anchor = {-1: "right", 1: "left"}[side] if size.architecture.has_decoder else "center"
            text = f"{stack} × {size.architecture.config.layers}"
            place = {"x": middle, "xanchor": anchor, "xshift": 4 * side * size.architecture.has_decoder}
            notes.append(place | {"y": floor, "text": text, "yanchor": "bottom", "showarrow": False})

    colours = (palette.faint, palette.attention, palette.weights[2], palette.rule)
    traces = []
    for part, colour, hatch in zip(DRAWN_PARTS, colours, ("", "", "/", ""), strict=True):
        centres, widths, floors, heights, hovers = map(list, zip(*slabs[part], strict=True))
        marker = {"color": colour, "line": {"width": 0}, "pattern": {"shape": hatch, "fillmode": "overlay", "size": 5}}
        shape = {"x": centres, "y": heights, "base": floors, "width": widths}
        traces.append(spec.bar(name=part, marker=marker, hovertext=hovers, hoverinfo="text", **shape))
    names = []
    for size in sizes:
        config = size.architecture.config
        link = " =" if config.heads * config.head_width == config.width else ","
        shape_of_heads = f"width {config.width:,}{link} {config.heads} heads × {config.head_width}"
        names.append(f"<b>{size.architecture.name}</b><br>{size.total:,} parameters<br>{shape_of_heads}")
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


def attention_masks_figure(
    masks: Mapping[str, Tensor], source: Sequence[str], target: Sequence[str], palette: Palette
) -> Figure:
    sheet = Worksheet(palette, 260)
    panels = (
        ("encoder", "<b>Encoder</b>, and BERT: both ways", source, source),
        ("decoder", "<b>Decoder</b>: only backwards", target, target),
        ("cross", "<b>Cross-attention</b>: the whole input", target, source),
    )
    for index, (kind, title, rows, columns) in enumerate(panels):
        axes = sheet.panel(
            PanelBox(0.38 * index, 0.38 * index + 0.24, 26, 176),
            title,
            RowLabels.named(*columns).axis() | {"title": {"text": "…may look at"}},
            RowLabels.named(*rows).axis() | {"title": {"text": "this word…"}, "autorange": "reversed"},
        )
        attn_mask = masks[kind].int().tolist()
        sheet.traces.append(
            {
                "type": "heatmap",
                "z": attn_mask,
                "x": list(columns),
                "y": list(rows),
                "text": [["yes" if cell else "no" for cell in row] for row in attn_mask],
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
