"""The charts of Compare."""

from collections.abc import Mapping, Sequence

import pandas as pd
from torch import Tensor

from bertviz_core.figures import spec
from bertviz_core.figures.base import attention_map, chart, escaped, heatmap, signed_colours
from bertviz_core.figures.spec import Figure, Spec
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import percent
from pages.compare.word_path import WordPath


def _height(labels: Sequence[str]) -> int:
    return min(480, max(230, 120 + 15 * len(labels)))


def attention_maps(maps: Tensor, labels: Sequence[Sequence[str]], palette: Palette) -> list[Figure]:
    """A, B and their difference. All have the same margins, so that their rows line up."""
    sides = [[label or "–" for label in side] for side in labels]
    shared = [second or first for first, second in zip(*labels, strict=True)]
    figures = [attention_map(maps[side], sides[side], palette, _height(shared)) for side in (0, 1)]
    figures.append(_difference(maps, shared, palette))
    colorbar = {
        "orientation": "h",
        "yref": "container",
        "y": 1,
        "yanchor": "top",
        "ypad": 2,
        "xpad": 0,
        "thickness": 8,
        "nticks": 5,
    }
    margin = 40 + 7 * min(16, max(len(label) for side in labels for label in side))
    for figure in figures:
        figure.update_traces(hoverongaps=False, colorbar=colorbar)
        figure.update_layout(margin={"l": margin, "r": 14, "t": 34, "b": margin}, xaxis_tickangle=90)
        figure.layout["height"] += margin - 60
    return figures


def _difference(maps: Tensor, labels: Sequence[str], palette: Palette) -> Figure:
    change = maps[1] - maps[0]
    colours = signed_colours(palette, max(0.01, float(change.nan_to_num().abs().max())))
    titles = {"x_title": "…looks at", "y_title": "this token…", "value_title": "B − A"}
    return heatmap(change, colours, height=_height(labels), columns=labels, rows=labels, **titles)


def _layer_chart(*traces: Spec, y_title: str) -> Figure:
    figure = chart(*traces, height=380, x_title="after layer (0 is the embeddings)", y_title=y_title)
    if (lowest := min(float(min(trace["y"])) for trace in traces)) > 0.9999:  # or the axis would magnify rounding
        figure.update_layout(yaxis_range=[lowest - 0.01, 1.01])
    return figure.update_layout(xaxis={"dtick": 1 + max(len(trace["y"]) for trace in traces) // 16, "zeroline": False})


def cosine_lines(path: WordPath, word: str, others: Mapping[int, str], palette: Palette) -> Figure:
    """How alike one word's two vectors are after each layer, among the same for the words around it."""
    hover = {"hovertemplate": "%{fullData.name}: %{y:.4~f}<extra></extra>"}
    thin = {"mode": "lines", "line": {"color": palette.rule, "width": 1.5}, "showlegend": False, **hover}
    traces = [spec.scatter(y=cosines, name=escaped(others[slot]), **thin) for slot, cosines in path.others.items()]
    if path.baseline is not None:
        line = {"color": palette.faint, "dash": "dot"}
        traces.append(spec.scatter(y=path.baseline, name="with B's other words", mode="lines", line=line, **hover))
    bold = {"color": palette.chosen, "width": 3}
    traces.append(spec.scatter(y=path.cosines, name=f"“{escaped(word)}” in A and B", line=bold, **hover))
    return _layer_chart(*traces, y_title="cosine similarity")


def pca_paths(path: WordPath, palette: Palette) -> Figure:
    traces = [
        spec.scatter(
            x=points[:, 0],
            y=points[:, 1],
            name=name,
            mode="lines+markers+text",
            text=list(range(len(points))),
            textposition=place,
            line={"color": colour, "dash": dash},
            hovertemplate=f"{name}, after layer %{{text}}<extra></extra>",
        )
        for points, name, colour, dash, place in zip(
            path.points, "AB", palette.series[::2], ("solid", "dot"), ("top center", "bottom center"), strict=False
        )
    ]
    x_title, y_title = (
        f"principal component {n} ({percent(share)} of the variance)"
        for n, share in enumerate(path.explained_variance, 1)
    )
    return chart(*traces, height=380, x_title=x_title, y_title=y_title, xaxis_zeroline=False, yaxis_zeroline=False)


def drift_lines(table: pd.DataFrame, palette: Palette) -> Figure:
    """For models whose vectors share no space: how far each has moved from its own embedding."""
    traces = [
        spec.scatter(y=table[f"{name.lower()}_to_start"].dropna(), name=name, line={"color": colour, "dash": dash})
        for name, colour, dash in zip("AB", palette.series[::2], ("solid", "dot"), strict=False)
    ]
    return _layer_chart(*traces, y_title="cosine with its own embedding")
