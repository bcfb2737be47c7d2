"""Charts of what a prediction rests on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bertviz_core.figures import spec
from bertviz_core.figures.base import categories, chart, escaped, heatmap, signed_colours, token_axis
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


def padded_range(values: ArrayLike, share: float) -> list[float]:
    """An axis through zero for bars of either sign, with room for a number beyond the end of each."""
    low, high = min(0.0, float(np.min(values))), max(0.0, float(np.max(values)))
    room = share * (high - low)
    return [low - room * (low < 0), high + room * (high > 0)] if room else [0, 1]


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
        yaxis={"autorange": "reversed", **token_axis(answers, len(answers))},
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
