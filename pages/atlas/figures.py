"""The head atlas's charts: the map of similar heads, a parse's arcs, the best heads, and repeated tokens."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bertviz_core.figures import spec
from bertviz_core.figures.base import attention_map, categories, chart, escaped, heatmap, token_axis, weight_colours
from bertviz_core.figures.spec import Figure, Spec
from bertviz_core.text.files.treebank import ParsedSentence
from bertviz_core.viewer.palette import Palette

SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x", "triangle-down", "star", "pentagon", "hexagon")


def mds_scatter(
    table: pd.DataFrame, points: np.ndarray, names: Mapping[str, str], chosen: int, palette: Palette
) -> Figure:
    """A dot for each row of a profile's table, marked by its pattern. A dot's `customdata` is its layer and head."""
    traces = []
    for index, pattern in enumerate(table["pattern"].value_counts().index):
        rows = table[table["pattern"] == pattern]
        colour, name = palette.series[index % len(palette.series)], escaped(names[pattern])
        traces.append(
            spec.scatter(
                x=points[rows.index, 0],
                y=points[rows.index, 1],
                customdata=rows[["layer", "head"]].to_numpy().tolist(),
                mode="markers",
                name=f"{name} ({len(rows)})",
                marker={"color": colour, "symbol": SYMBOLS[index], "size": 11, "opacity": 0.85},
                unselected={"marker": {"opacity": 0.85}},
                hovertemplate=f"layer %{{customdata[0]}}, head %{{customdata[1]}}<br>{name}<extra></extra>",
            )
        )
    ring = {"symbol": "circle-open", "size": 24, "color": palette.chosen, "line": {"width": 3}}
    x, y = points[chosen : chosen + 1].T
    traces.append(spec.scatter(x=x, y=y, mode="markers", marker=ring, showlegend=False, hoverinfo="skip"))
    bare = {"showticklabels": False, "showgrid": False, "zeroline": False, "fixedrange": True}
    x_title = "only distance has a meaning:<br>near heads look at the same tokens"
    return chart(*traces, height=460, x_title=x_title, xaxis=bare, yaxis=bare | {"scaleanchor": "x"})


def _arc(word: int, parent: int, side: int, hover: str, **line: object) -> Spec:
    """From a word to its parent, with an arrowhead there. `side` is 1 above the words and −1 below."""
    angle = np.linspace(0, np.pi, 19)
    x = word + (parent - word) * (0.06 + 0.88 * (1 - np.cos(angle)) / 2)
    y = side * (0.4 + np.sin(angle) * abs(parent - word) ** 0.5)
    tip = {"symbol": "arrow", "angleref": "previous", "size": [0] * 18 + [11], "color": line["color"], "opacity": 1}
    return spec.scatter(x=x, y=y, mode="lines+markers", line=line, marker=tip, hovertemplate=hover + "<extra></extra>")


def parse_arcs(parse: ParsedSentence, predicted_parents: Sequence[int], relation: str, palette: Palette) -> Figure:
    """The treebank's arcs above the words, and below them the head's for this relation: solid if right."""
    words, traces, labels = [escaped(word, 12) for word in parse.words], [], []
    for word, parent, name in parse.arcs:
        asked, hover = name == relation, f"{escaped(name)}: {words[word]} → {words[parent]}"
        traces.append(_arc(word, parent, 1, hover, color=palette.ink if asked else palette.rule, width=1.5 + asked))
        if asked and (guess := predicted_parents[word]) >= 0:
            right = guess == parent
            style = {"color": palette.attention if right else palette.signed[-1], "dash": "solid" if right else "dot"}
            traces.append(_arc(word, guess, -1, f"the head: {words[word]} → {words[guess]}", width=2.5, **style))
            mark = {"x": (word + guess) / 2, "y": -0.4 - abs(guess - word) ** 0.5, "yanchor": "top"}
            labels.append({"text": "✓ right" if right else "✗ wrong", "showarrow": False, **mark})
    traces.append(
        spec.scatter(x=list(range(len(words))), y=[0] * len(words), text=words, mode="text", hoverinfo="skip")
    )
    sides = {"tickvals": [1.4, -1.2], "ticktext": ["treebank", "this head"], "showgrid": False, "zeroline": False}
    across = {"visible": False, "range": [-0.6, len(words) - 0.4]}
    return chart(*traces, height=190, showlegend=False, annotations=labels, xaxis=across, yaxis=sides)


def best_head_bars(best: pd.DataFrame, palette: Palette, height: int) -> Figure:
    """For each relation, its best head as a bar and the best fixed offset as a tick."""
    labels = [f"{row.relation} {row.layer}-{row.head}" for row in best.itertuples()]
    shared = {"y": categories(labels), "hovertemplate": "%{x:.1%}"}
    tick = {"symbol": "line-ns", "size": 14, "line": {"width": 3, "color": palette.ink}}
    return chart(
        spec.bar(x=best["accuracy"], orientation="h", name="best head", marker_color=palette.weights[2], **shared),
        spec.scatter(x=best["baseline"], mode="markers", name="best fixed offset", marker=tick, **shared),
        height=height,
        x_title="arcs found",
        xaxis={"range": [0, 1.02], "tickformat": ".0%"},
        yaxis={"autorange": "reversed", **token_axis(labels)},
    )


REPEAT_HEIGHT = 330
OUTLINE_MARGIN = 0.03  # of the map's width, between the links that a score counts and their outline


def _outline(corners: Sequence[tuple[float, float]], palette: Palette) -> dict[str, object]:
    path = "M" + "L".join(f"{x:g},{y:g}" for x, y in corners) + "Z"
    return {"type": "path", "path": path, "line": {"color": palette.chosen, "width": 2}}


def repeat_map(
    weights: ArrayLike, labels: Sequence[str], repeat_start: int, rows: range, offset: int, palette: Palette
) -> Figure:
    """One head's attention, with an outline around the links from each of `rows` to `offset` tokens before it."""
    figure, last = attention_map(weights, labels, palette, REPEAT_HEIGHT), len(labels) - 0.5
    top, bottom, margin = rows.start - 0.5, rows.stop - 0.5, max(1.0, OUTLINE_MARGIN * len(labels))
    corners = [(top, -margin), (top, margin), (bottom, margin), (bottom, -margin)]
    figure.add_shape(**_outline([(row - offset + side, row) for row, side in corners], palette))
    dotted = {"type": "line", "line": {"color": palette.faint, "width": 1, "dash": "dot"}}
    figure.add_shape(x0=repeat_start - 0.5, x1=repeat_start - 0.5, y0=-0.5, y1=last, **dotted)
    figure.add_shape(y0=repeat_start - 0.5, y1=repeat_start - 0.5, x0=-0.5, x1=last, **dotted)
    halves = {"tickvals": [repeat_start / 2, (repeat_start + last) / 2], "ticktext": ["first time", "repeat"]}
    return figure.update_traces(showscale=False).update_layout(
        xaxis=halves | {"range": [-0.5, last], "tickangle": 0},
        yaxis=halves | {"range": [last, -0.5], "autorange": False, "tickangle": -90},
    )


def repeat_close_up(
    weights: ArrayLike, labels: Sequence[str], rows: range, columns: range, offset: int, palette: Palette
) -> Figure:
    """A few of the repeat's `rows` by name, with a frame around each link that goes `offset` tokens."""
    where = "in the repeat" if columns.start >= rows.start else "the first time"
    figure = heatmap(
        np.asarray(weights)[np.ix_(rows, columns)],
        weight_colours(palette),
        height=REPEAT_HEIGHT,
        x_title=f"…looks at, {where}",
        y_title="this token, in the repeat…",
        value_title="attention",
        columns=[labels[at] for at in columns],
        rows=[labels[at] for at in rows],
    )
    for y, row in enumerate(rows):
        if row - offset in columns:
            x, sides = columns.index(row - offset), ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5))
            figure.add_shape(**_outline([(x + across, y + down) for across, down in sides], palette))
    return figure.update_layout(xaxis={"tickangle": 90})
