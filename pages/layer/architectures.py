"""The published architectures beside one of the user's own size: their parameters and their attention masks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd
from torch import Tensor

from bertviz_core.analysis.attention_masks import attention_masks
from bertviz_core.errors import ExplorerError
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart
from bertviz_core.figures.spec import Figure
from bertviz_core.model.config import Config
from bertviz_core.model.encoder_decoder import DecoderBlock, EncoderDecoder
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.model_sizes import show_model_sizes
from bertviz_core.viewer.palette import Palette
from pages.layer.parameter_counts import PARTS, PUBLISHED, Architecture, ParameterCount, count_parameters
from pages.layer.readings import model_size
from pages.layer.step_views import wide_chart
from pages.layer.worksheet import PanelBox, RowLabels, Worksheet

# Norms and the pooler are too thin to see, and are left to the table.
DRAWN_PARTS = ("Token embeddings", "Self-attention", "Cross-attention", "Feed-forward")
SOURCE_TOKENS, TARGET_TOKENS = ("Owls", "hunt", "at", "night"), ("start", "Eulen", "jagen", "nachts")


def parameter_towers(sizes: Sequence[ParameterCount], palette: Palette) -> Figure:
    """Each model as a tower, as wide as its vectors. A slab's area is its number of parameters."""
    spans = [size.architecture.config.width * (2.1 if size.architecture.has_decoder else 1) for size in sizes]
    plot = 1.3 * max(spans)
    slabs = defaultdict(list)
    notes = []
    for index, (size, span) in enumerate(zip(sizes, spans, strict=True)):
        width, middle = size.architecture.config.width, plot * index
        ground = size.of(DRAWN_PARTS[0]) / span
        slabs[DRAWN_PARTS[0]].append(
            (middle, span, 0.0, ground, f"{DRAWN_PARTS[0]}<br><b>{size.of(DRAWN_PARTS[0]):,}</b>")
        )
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


def custom_architecture(view: View) -> Architecture | None:
    with view.row(align="bottom"):
        layers = view.number_box("Layers", "layers", 6, 1, 128, width=130)
        width = view.number_box("Width", "width", 384, 1, 32_768, step=64, width=140)
        heads = view.number_box("Heads", "heads", 6, 1, 256, width=130)
        kind = view.choices("Your model", "kind", {"encoder": "Encoder", "encoder-decoder": "With a decoder"})
    with view.further_settings(), view.row():
        neurons = view.number_box("Feed-forward width", "neurons", 4 * width, 1, 131_072, step=256, width=150)
        vocabulary = view.number_box("Vocabulary", "vocabulary", 30_522, 1, 1_000_000, step=1000, width=150)
    try:
        config = Config(vocab_size=vocabulary, width=width, layers=layers, heads=heads, ffn_width=neurons)
    except ExplorerError as error:
        view.notice(f"{error} Try {max(1, round(width / heads)) * heads}, or another number of heads.", "warning")
        return None
    view.about["your model"] = f"Yours: {layers} layers of width {width} with {heads} heads, {kind}"
    return Architecture("Yours", config, has_decoder=kind == "encoder-decoder")


def _counts(size: ParameterCount) -> dict[str, int]:
    parts = {part: size.of(part) for part in PARTS.values()}
    return parts | {"Total": size.total, "Pre-training heads, on top": size.pretraining_heads}


def show_architectures(view: View, custom: Architecture | None) -> None:
    sizes = [view.compute(count_parameters, design) for design in (*PUBLISHED, custom) if design]
    view.explain(view.prose["Architectures"])
    wide_chart(
        view, parameter_towers(sizes, view.palette), "towers", "The models as towers, whose areas are their parameters"
    )
    view.read(model_size(sizes[-1] if custom else None, base=sizes[1]))
    table = pd.DataFrame({size.architecture.name: _counts(size) for size in sizes})
    view.table("Parameters", table.rename_axis("Part").reset_index(), formats=dict.fromkeys(table, "%,d"))
    view.caption(view.prose["How they are counted"])

    view.heading("Since then")
    show_model_sizes(view)
    view.link("From BERT to chat models", "write", view="sizes")

    show_prose(view, "Who may look at whom?")
    masks = view.compute(attention_masks, len(SOURCE_TOKENS), len(TARGET_TOKENS))
    opened = {kind: f"{int(attn_mask.sum())} of {attn_mask.numel()}" for kind, attn_mask in masks.items()}
    view.markdown(view.prose["One-directional"].format(**opened))
    wide_chart(
        view, attention_masks_figure(masks, SOURCE_TOKENS, TARGET_TOKENS, view.palette), "links", "Who may look at whom"
    )
    view.code(count_parameters, DecoderBlock, EncoderDecoder)
