"""The Masking lesson's charts: the loss, and what happens to the chosen tokens."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from torch import Tensor

from bertviz_core.figures import spec
from bertviz_core.figures.base import categories, chart, escaped, token_axis
from bertviz_core.figures.spec import Figure, Spec
from bertviz_core.text.masking import MASK_ACTIONS
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import number, percent

CHOSEN_FATES = MASK_ACTIONS[1:]


def loss_curve(losses: Sequence[float], step: int, palette: Palette, height: int) -> Figure:
    """The steps after `step` are left for the learner to take."""
    trace = spec.scatter(
        x=list(range(step + 1)),
        y=list(losses[: step + 1]),
        mode="lines+markers+text",
        text=[""] * step + [number(losses[step])],
        textposition="top right",
        cliponaxis=False,
        line_color=palette.faint,
        marker={"color": [palette.faint] * step + [palette.chosen], "size": [7] * step + [13], "opacity": 1},
        hovertemplate="after %{x} steps<br>loss <b>%{y:.3g}</b><extra></extra>",
    )
    return chart(
        trace,
        height=height,
        x_title="gradient steps",
        y_title="loss",
        margin_r=30,
        xaxis={"range": [-0.4, len(losses) - 0.6], "dtick": 2, "zeroline": False},
        yaxis_range=[0, 1.25 * max(losses) or 1],
    )


def fate_colours(palette: Palette) -> dict[str, str]:
    return dict(zip(MASK_ACTIONS, (palette.rule, palette.masked, palette.random, palette.kept), strict=True))


def _faded(colour: str, opacity: float) -> str:
    return f"rgba({','.join(map(str, bytes.fromhex(colour[1:])))},{opacity})"


def _band(x: float, start: float, end: float, size: float, colour: str, label: str) -> list[Spec]:
    """A stream of thickness `size` whose upper edge bends from `start` to `end`, and the post where it arrives."""
    along = np.linspace(0, 1, 24)
    xs, tops = (x + along).tolist(), start + (end - start) * (3 * along**2 - 2 * along**3)
    shape = {"fill": "toself", "mode": "none", "hoveron": "fills", "hoverinfo": "text", "text": label}
    post = [x + 0.96, x + 1, x + 1, x + 0.96]
    return [
        spec.scatter(x=xs + xs[::-1], y=[*tops, *(tops + size)[::-1]], fillcolor=_faded(colour, 0.35), **shape),
        spec.scatter(x=post, y=[end, end, end + size, end + size], fillcolor=colour, **shape),
    ]


def fate_flow(counts: Sequence[int], palette: Palette, height: int) -> Figure:
    """All tokens, split into untouched and chosen; then the chosen, split three ways.

    `counts` follows MASK_ACTIONS. Plotly's Sankey would reorder the streams as the counts change, and write
    labels across the thin streams.
    """
    total, chosen, colours = sum(counts), sum(counts[1:]), fate_colours(palette)
    sizes, gap = [count / total for count in counts], 50 / height  # a gap leaves room for a label
    split_at, bottom = sizes[0] + gap, 1 + 2 * gap
    streams = [  # name, count, what it is a share of, column, upper edge at the start and at the end, colour
        ("untouched", counts[0], total, 0, gap / 2, 0.0, palette.rule),
        ("chosen", chosen, total, 0, sizes[0] + gap / 2, split_at, palette.faint),
    ]
    for index, fate in enumerate(CHOSEN_FATES):
        start = split_at + sum(sizes[1 : index + 1])
        streams.append((fate, counts[index + 1], chosen, 1, start, start + (index - 1.2) * gap, colours[fate]))

    bands, labels = [], []
    for name, count, whole, column, start, end, colour in streams:
        label, size = f"<b>{name}</b> {count:,} ({percent(count / max(whole, 1), 1)})", count / total
        bands += _band(column, start, end, size, colour, label)
        place = {"x": column + 1, "y": end + size / 2, "xanchor": "left"}
        if name == "chosen":
            place = {"x": 1, "y": end + size, "xanchor": "center", "yanchor": "top"}
        labels.append({"text": label, "showarrow": False, **place})
    labels.append({"text": f"<b>all tokens</b> {total:,}", "showarrow": False, "x": 0.04, "y": 0.45, "xanchor": "left"})
    return chart(
        *bands,
        height=height,
        annotations=labels,
        xaxis={"visible": False, "range": [0, 2], "fixedrange": True},
        yaxis={"visible": False, "range": [bottom + gap / 4, -gap / 2], "fixedrange": True},
        margin={"l": 0, "r": 160, "t": 0, "b": 0},
        showlegend=False,
    )


def running_shares(shares: Tensor, split: Sequence[float], max_draws: int, palette: Palette, height: int) -> Figure:
    """Each fate's running share of the chosen tokens, beside the share that was asked for."""
    colours, draws = fate_colours(palette), list(range(1, len(shares) + 1))
    lines = [
        spec.scatter(
            x=draws,
            y=share.numpy(),
            name=fate,
            mode="lines" if len(draws) > 20 else "lines+markers",
            line={"color": colours[fate], "width": 2.5, "dash": dash},
            hovertemplate=f"after %{{x}} draws<br>{fate} <b>%{{y:.1%}}</b><extra></extra>",
        )
        for fate, share, dash in zip(CHOSEN_FATES, shares.T, ("solid", "solid", "dash"), strict=True)
    ]
    targets = spec.scatter(
        x=[1, max_draws, None] * len(split),
        y=[share for share in split for _ in range(3)],
        showlegend=False,
        mode="lines",
        line={"color": palette.faint, "width": 1, "dash": "dot"},
        hovertemplate="target <b>%{y:.0%}</b><extra></extra>",
    )
    return chart(
        *lines,
        targets,
        height=height,
        x_title="draws so far (dotted: the targets)",
        y_title="share of the chosen",
        xaxis={"type": "log", "range": [-0.05, math.log10(max_draws) + 0.1], "dtick": 1},
        yaxis={"range": [-0.03, 1.03], "tickformat": ".0%"},
    )


def epoch_grid(fates: Tensor, labels: Sequence[str], palette: Palette, height: int) -> Figure:
    """A mark wherever a token was chosen in an epoch. Each fate has its own shape."""
    colours, columns, marks = fate_colours(palette), categories(labels), []
    size = max(5, min(14, 700 // len(labels), (height - 130) // len(fates)))
    for fate, symbol in zip(CHOSEN_FATES, ("square", "x", "circle"), strict=True):
        epochs, positions = (fates == MASK_ACTIONS.index(fate)).nonzero().T.tolist()
        marks.append(
            spec.scatter(
                x=[columns[position] for position in positions],
                y=[epoch + 1 for epoch in epochs],
                name=fate,
                mode="markers",
                marker={"color": colours[fate], "symbol": symbol, "size": size},
                hovertemplate=f"%{{x}}<br>epoch %{{y}}: <b>{fate}</b><extra></extra>",
            )
        )
    order = {"categoryorder": "array", "categoryarray": columns, "range": [-0.7, len(labels) - 0.3]}
    return chart(
        *marks,
        height=height,
        x_title="token",
        y_title="epoch",
        xaxis={**token_axis(labels), **order, "tickangle": -90, "tickfont": {"size": 13}},
        yaxis={"range": [len(fates) + 0.6, 0.4], "dtick": math.ceil(len(fates) / 12), "tick0": 1},
        showlegend=True,
        legend_itemsizing="constant",
    )


def loss_bars(scored: pd.DataFrame, longest: float, palette: Palette) -> Figure:
    """A bar for each chosen position, under a line that tells what the model saw there and what it predicted."""
    colours, rows = fate_colours(palette), list(range(len(scored)))
    captions, hovers = [], []
    for row in scored.to_dict("records"):
        token, shown, guess = (escaped(row[name], 11) for name in ("token", "shown", "guess"))
        captions.append(f"<b>{token}</b>: {shown} → {guess} {'✓' if row['right'] else '✗'}")
        hovers.append(
            f"{escaped(row['token'])} ({row['position']}), {row['fate']}<br>sees {escaped(row['shown'])}, "
            f"predicts {escaped(row['guess'])}<br>loss <b>{number(row['loss'], 3)}</b>"
        )
    hover = {"customdata": hovers, "hovertemplate": "%{customdata}<extra></extra>"}
    return chart(
        spec.bar(
            x=scored["loss"].tolist(),
            y=[row + 0.2 for row in rows],
            orientation="h",
            width=0.3,
            marker_color=[colours[fate] for fate in scored["fate"]],
            text=[f"{number(loss)} {fate}" for loss, fate in zip(scored["loss"], scored["fate"], strict=True)],
            textposition="outside",
            textfont={"size": 13, "color": palette.faint},
            constraintext="none",
            cliponaxis=False,
            **hover,
        ),
        spec.scatter(
            x=[0] * len(rows),
            y=[row - 0.22 for row in rows],
            mode="text",
            text=captions,
            textposition="middle right",
            cliponaxis=False,
            **hover,
        ),
        height=52 + 34 * len(rows),
        x_title="loss",
        xaxis={"range": [0, 1.6 * max(longest, 1)], "showgrid": False, "showline": True, "linecolor": palette.rule},
        yaxis={"range": [len(rows) - 0.45, -0.5], "visible": False},
        margin={"l": 8, "r": 4, "t": 0, "b": 4},
        showlegend=False,
    )
