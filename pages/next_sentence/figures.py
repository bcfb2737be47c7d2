"""The next-sentence lesson's charts."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from torch import Tensor

from bertviz_core.figures import spec
from bertviz_core.figures.base import (
    bars,
    categories,
    chart,
    colour_scale,
    escaped,
    heatmap,
    signed_colours,
    weight_colours,
)
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import format_prob
from pages.next_sentence.documents import LABELS, NspTrainingSet, PairMatrix
from pages.next_sentence.joint_loss import JointLoss
from pages.next_sentence.prediction import CrossSegmentAttention
from pages.next_sentence.readings import loss_terms

HIDDEN_AXIS = {"showticklabels": False, "showgrid": False, "zeroline": False, "ticks": ""}


def colour_bar(title: str = "") -> dict[str, object]:
    return {"title": {"text": title, "side": "right"}, "thickness": 10, "outlinewidth": 0, "xpad": 4}


def vector_heatmap(values: Tensor, limit: float, palette: Palette) -> Figure:
    """A vector folded into rows, as text is into lines."""
    columns = min(count for count in range(1, len(values) + 1) if len(values) % count == 0 and count**2 >= len(values))
    trace = spec.heatmap(
        z=values.reshape(-1, columns).numpy(),
        customdata=np.arange(len(values), dtype=np.int32).reshape(-1, columns),
        hovertemplate="dimension %{customdata}<br>value <b>%{z:.3f}</b><extra></extra>",
        colorbar=colour_bar(),
        **signed_colours(palette, limit),
    )
    title = f"{len(values)} dimensions, row by row"
    return chart(trace, height=155, x_title=title, xaxis=HIDDEN_AXIS, yaxis={**HIDDEN_AXIS, "autorange": "reversed"})


def two_columns(values: list[float], texts: list[str], title: str, palette: Palette, span: list[float]) -> Figure:
    trace = spec.bar(
        x=list(LABELS.values()),
        y=values,
        text=texts,
        textposition="outside",
        cliponaxis=False,
        marker_color=[palette.attention, palette.faint],
        hovertemplate=f"%{{x}}<br>{title} <b>%{{text}}</b><extra></extra>",
    )
    return chart(trace, height=155, y_title=title, yaxis_range=span, uniformtext={"minsize": 14, "mode": "show"})


def logit_columns(logits: Tensor, palette: Palette) -> Figure:
    values, limit = logits.tolist(), 1.6 * float(logits.abs().max()) + 0.01
    return two_columns(values, [f"{value:+.2f}" for value in values], "logit", palette, [-limit, limit])


def probability_columns(is_next: float, palette: Palette) -> Figure:
    values = [is_next, 1 - is_next]
    return two_columns(values, list(map(format_prob, values)), "probability", palette, [0, 1.22])


def variation_bars(scores: Mapping[str, float], palette: Palette) -> Figure:
    ticks = {"range": [0, 1.18], "tickvals": [0, 0.25, 0.5, 0.75, 1]}
    figure = bars(list(scores), list(scores.values()), palette.attention, "P(IsNext)", xaxis=ticks)
    figure.update_traces(text=list(map(format_prob, scores.values())))
    return figure.add_vline(0.5, line={"color": palette.faint, "dash": "dot", "width": 1})


def outline(x: tuple[float, float], y: tuple[float, float], colour: str, width: int = 2) -> dict[str, object]:
    return {"type": "rect", "x0": x[0], "x1": x[1], "y0": y[0], "y1": y[1], "line": {"color": colour, "width": width}}


def cell_span(index: int) -> tuple[float, float]:
    return index - 0.5, index + 0.5


def cross_sentence_matrix(
    crossing: CrossSegmentAttention, layer: int, head: int, drawn: slice, palette: Palette
) -> Figure:
    """One head among the `drawn` tokens, with frames round the two blocks in which a sentence looks at the other."""
    encoded = crossing.trace.encoded
    labels, boundary = encoded.labels[drawn], encoded.segments[drawn].count(0) - 0.5
    figure = heatmap(
        crossing.trace.attention[layer - 1, head - 1, drawn, drawn],
        weight_colours(palette),
        height=380,
        x_title="…looks at",
        y_title="this token…",
        value_title="attention",
        columns=labels,
        rows=labels,
    )
    figure.update_traces(x=categories(encoded.labels)[drawn], y=categories(encoded.labels)[drawn])
    a, b = (-0.5, boundary), (boundary, len(labels) - 0.5)
    names = [
        {
            "text": f"<b>{text}</b>",
            "x": sum(seen) / 2,
            "y": 1,
            "yref": "paper",
            "yanchor": "bottom",
            "font_color": colour,
        }
        for text, seen, colour in (
            ("A looks at B", b, palette.segment_a),
            ("B looks at A (below)", a, palette.segment_b),
        )
    ]
    return figure.update_layout(
        shapes=[outline(b, a, palette.segment_a, 3), outline(a, b, palette.segment_b, 3)],
        annotations=[dict(showarrow=False, **name) for name in names],
        margin_t=24,
        xaxis_tickangle=-45 if len(labels) <= 16 else -90,  # slanted labels need wider columns
    )


def cross_sentence_heads(crossing: CrossSegmentAttention, layer: int, head: int, palette: Palette) -> Figure:
    layers, heads = crossing.share.shape
    trace = spec.heatmap(
        z=crossing.share.numpy(),
        x0=1,
        y0=1,
        colorbar=colour_bar("share that crosses"),
        hovertemplate="layer %{y}, head %{x}<br>share that crosses <b>%{z:.3f}</b><extra></extra>",
        **weight_colours(palette),
    )
    return chart(
        trace,
        height=310,
        x_title="head",
        y_title="layer",
        xaxis={"dtick": math.ceil(heads / 12), "showgrid": False, "tickangle": 0},
        yaxis={"dtick": math.ceil(layers / 12), "showgrid": False, "autorange": "reversed"},
        shapes=[outline(cell_span(head), cell_span(layer), palette.chosen, 3)],
    )


def confusion_matrix(pairs: NspTrainingSet, palette: Palette) -> Figure:
    counts, names = pairs.confusion, list(LABELS.values())
    trace = spec.heatmap(
        z=counts,
        x=names,
        y=names,
        text=[["right", "wrong"], ["wrong", "right"]],
        texttemplate="<b>%{z}</b> %{text}",
        textfont_size=18,
        xgap=3,
        ygap=3,
        colorscale=colour_scale(palette.weights),
        zmin=0,
        zmax=sum(counts[0]),
        colorbar=colour_bar("pairs"),
        hovertemplate="truly %{y}, called %{x}<br><b>%{z}</b> pairs<extra></extra>",
    )
    axes = {"xaxis_showgrid": False, "yaxis": {"autorange": "reversed", "showgrid": False}}
    return chart(trace, height=210, x_title="the model says", y_title="the truth", **axes)


def score_dots(pairs: NspTrainingSet, palette: Palette) -> Figure:
    """Each pair at its score, spread within its label's band so that equal scores do not hide one another."""
    traces = []
    for band, (label, colour) in enumerate(zip(LABELS.values(), (palette.attention, palette.faint), strict=True)):
        rows = pairs.scored[pairs.scored["label"] == label]
        texts = zip(rows["first"], rows["second"], rows["p_is_next"], strict=True)
        traces.append(
            spec.scatter(
                x=rows["p_is_next"],
                y=band + np.linspace(-0.4, 0.4, len(rows) + 2)[1:-1],
                mode="markers",
                marker={"color": colour, "size": 9, "opacity": 0.75},
                hovertext=[
                    f"A: {escaped(a, 60)}<br>B: {escaped(b, 60)}<br><b>{format_prob(p)}</b>" for a, b, p in texts
                ],
                hoverinfo="text",
            )
        )
    bands = {"tickvals": [0, 1], "ticktext": list(LABELS.values()), "range": [1.5, -0.5], "zeroline": False}
    figure = chart(*traces, height=210, x_title="P(IsNext), a dot for each pair", yaxis=bands, showlegend=False)
    figure.update_layout(xaxis={"range": [-0.04, 1.04], "tickvals": [0, 0.5, 1], "zeroline": False})
    return figure.add_vline(0.5, line={"color": palette.faint, "dash": "dot", "width": 1})


def pair_heatmap(matrix: PairMatrix, as_gap: bool, palette: Palette) -> Figure:
    """Rows are A and columns are B. A ring marks each true next sentence, and a frame each document."""
    named = [
        (f"{document + 1}.{index + 1}", sentence)
        for document, sentences in enumerate(matrix.documents)
        for index, sentence in enumerate(sentences)
    ]
    scores, gaps = matrix.probability.tolist(), matrix.logit_gap.tolist()

    def hover(a: int, b: int) -> str:
        if a == b:
            return ""
        numbers = f"P(IsNext) <b>{format_prob(scores[a][b])}</b>, logit gap {gaps[a][b]:+.1f}"
        return f"A: {escaped(named[a][1], 60)}<br>B: {escaped(named[b][1], 60)}<br>{numbers}"

    places = list(range(len(named)))
    linear = {"colorscale": colour_scale(palette.weights), "zmin": 0, "zmax": 1}
    scale = {"text": "IsNext logit − NotNext logit" if as_gap else "P(IsNext)", "side": "top"}
    above = {"orientation": "h", "y": 1, "yanchor": "bottom", "ypad": 2}  # a phone has no room beside the map
    cells = spec.heatmap(
        z=(matrix.logit_gap if as_gap else matrix.probability).numpy(),
        hovertext=[[hover(a, b) for b in places] for a in places],
        hoverinfo="text",
        hoverongaps=False,
        xgap=2,
        ygap=2,
        colorbar=colour_bar() | above | {"title": scale, "lenmode": "pixels", "len": 180},
        **(signed_colours(palette, float(matrix.logit_gap.nan_to_num().abs().max())) if as_gap else linear),
    )
    rows, columns = matrix.kinds["next"].nonzero().T.tolist()
    ring = {"color": palette.paper, "size": 9, "line": {"color": palette.ink, "width": 2}}
    truth = spec.scatter(x=columns, y=rows, mode="markers", marker=ring, name="truly next", hoverinfo="skip")
    itself = spec.scatter(x=places, y=places, mode="text", text="–", hoverinfo="skip")
    edges = np.cumsum([0, *map(len, matrix.documents)]) - 0.5
    axis = {"tickvals": places, "showgrid": False, "zeroline": False}
    labels = [f"{escaped(sentence, 18)} <b>{name}</b>" for name, sentence in named]
    return chart(
        cells,
        truth,
        itself,
        height=330,
        x_title="…then B (a dot: truly next)",
        y_title="sentence A…",
        xaxis={**axis, "ticktext": [name for name, _ in named], "range": [-0.5, edges[-1]]},
        yaxis={**axis, "ticktext": labels, "range": [edges[-1], -0.5]},
        shapes=[outline(span, span, palette.ink) for span in pairwise(edges)],
        showlegend=False,
    )


def summed_loss(loss: JointLoss, palette: Palette) -> Figure:
    values = [loss.mlm_loss, loss.nsp_loss, loss.total]
    trace = spec.bar(
        x=values,
        y=["MLM loss", "+ NSP loss", "= total loss"],
        base=[0, loss.mlm_loss, 0],
        orientation="h",
        marker_color=[palette.masked, palette.attention, palette.faint],
        text=loss_terms(loss.mlm_loss, loss.nsp_loss),
        textposition="outside",
        cliponaxis=False,
        hovertemplate="%{y} <b>%{text}</b><extra></extra>",
    )
    title = "loss: −ln P(the truth)"
    return chart(trace, height=220, x_title=title, xaxis_range=[0, 1.2 * loss.total], yaxis_autorange="reversed")
