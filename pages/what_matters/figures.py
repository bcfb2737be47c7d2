"""Charts of what a prediction rests on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bertviz_core.figures import spec
from bertviz_core.figures.base import categories, chart, escaped, heatmap, padded_range, signed_colours, token_axis
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import format_metric

METHOD_NAMES = {
    "attention": "Raw attention",
    "rollout": "Rollout",
    "norm_weighted": "Norm-weighted",
    "occlusion": "Occlusion",
    "integrated_gradients": "Int. gradients",
}


def ablation_bars(table: pd.DataFrame, count: int, palette: Palette, measure: str = "probability") -> Figure:
    """The top answers' probabilities or scores, intact and with `count` heads off."""
    answers = table["answer"].tolist()
    sides = {"intact": ("all heads on", palette.faint)}
    if count:
        sides["ablated"] = (f"{count} off", palette.chosen)
    look = {"orientation": "h", "textposition": "outside", "cliponaxis": False, "hovertemplate": "%{x:.6g}"}
    texts = {side: [format_metric(value, measure) for value in table[side]] for side in sides}
    traces = [
        spec.bar(x=table[side], y=categories(answers), text=texts[side], name=name, marker_color=colour, **look)
        for side, (name, colour) in sides.items()
    ]
    return chart(
        *traces,
        height=300,
        x_title=measure,
        showlegend=True,
        uniformtext={"minsize": 13, "mode": "show"},
        xaxis_range=padded_range(table[list(sides)].to_numpy(), 0.3),
        yaxis={"autorange": "reversed", **token_axis(answers)},
    )


def pruning_lines(table: pd.DataFrame, measure: str, answer: str, palette: Palette) -> Figure:
    traces = [
        spec.scatter(x=rows["heads_off"], y=rows[measure], name=order, line={"color": colour, "dash": dash})
        for (order, rows), colour, dash in zip(
            table.groupby("order", sort=False), palette.series, ("solid", "dot", "dash"), strict=False
        )
    ]
    y_title, layout = f"{measure} of “{escaped(answer)}”", {"hovermode": "x unified", "yaxis_exponentformat": "e"}
    return chart(*traces, height=360, x_title="heads switched off", y_title=y_title, **layout)


def _method_axis(names: Sequence[str]) -> dict[str, object]:
    return {"tickvals": list(range(len(names))), "ticktext": [METHOD_NAMES[name] for name in names]}


def correlation_grid(agreement: pd.DataFrame, palette: Palette) -> Figure:
    titles = {"x_title": "", "y_title": "", "value_title": "rank correlation"}
    figure = heatmap(agreement, signed_colours(palette, 1), height=240, **titles)
    texts = [["–" if np.isnan(value) else f"{value:z.2f}" for value in row] for row in agreement.to_numpy()]
    figure.update_traces(text=texts, texttemplate="%{text}", textfont_size=13, hovertemplate="%{text}<extra></extra>")
    axis = _method_axis(agreement.columns.tolist())
    return figure.update_traces(xgap=2, ygap=2).update_layout(xaxis=axis, yaxis=axis)


def residual_patching_heatmap(restored: ArrayLike, labels: Sequence[str], palette: Palette) -> Figure:
    """`restored` is (layers, tokens). The scale reaches 100%, or further if a patch overshoots."""
    shares = np.asarray(restored)
    layers, colours = len(shares), signed_colours(palette, max(1.0, float(np.abs(shares).max())))
    titles = {"x_title": "this token's vector…", "y_title": "…as it enters layer", "value_title": "gap restored"}
    figure = heatmap(shares, colours, height=min(350, 190 + 30 * layers), columns=labels, **titles)
    hover = "%{x}<br>entering layer %{y}<br>restores <b>%{z:.1%}</b><extra></extra>"
    figure.update_traces(y=range(1, layers + 1), hovertemplate=hover, colorbar_tickformat=".0%", xgap=1, ygap=1)
    return figure.update_layout(yaxis={"tick0": 1, "dtick": -(-layers // 14)})
