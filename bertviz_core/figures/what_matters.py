"""Charts of what a prediction rests on."""

from collections.abc import Sequence

import pandas as pd

from bertviz_core.figures import spec
from bertviz_core.figures.base import categories, chart, escaped, heatmap, signed_colours, token_axis
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette

METHODS = {
    "attention": "Raw attention",
    "rollout": "Rollout",
    "norm_weighted": "Norm-weighted",
    "occlusion": "Occlusion",
    "integrated_gradients": "Int. gradients",
}


def before_and_after(table: pd.DataFrame, count: int, palette: Palette) -> Figure:
    """The top answers' probabilities, intact and with `count` heads off."""
    answers = table["answer"].tolist()
    sides = {"intact": ("all heads on", palette.faint)}
    if count:
        sides["ablated"] = (f"{count} off", palette.chosen)
    look = {"orientation": "h", "texttemplate": "%{x:.3f}", "textposition": "outside", "cliponaxis": False}
    traces = [
        spec.bar(x=table[side], y=categories(answers), name=name, marker_color=colour, hovertemplate="%{x:.4g}", **look)
        for side, (name, colour) in sides.items()
    ]
    return chart(
        *traces,
        height=300,
        x_title="probability",
        showlegend=True,
        uniformtext={"minsize": 13, "mode": "show"},
        xaxis_range=[0, 1.2 * table[list(sides)].to_numpy().max()],
        yaxis={"autorange": "reversed", **token_axis(answers, len(answers))},
    )


def pruning_lines(table: pd.DataFrame, measure: str, answer: str, palette: Palette) -> Figure:
    traces = [
        spec.scatter(x=rows["heads_off"], y=rows[measure], name=order, line={"color": colour, "dash": dash})
        for (order, rows), colour, dash in zip(
            table.groupby("order", sort=False), palette.series, ("solid", "dot", "dash"), strict=False
        )
    ]
    y_title = f"{measure} of “{escaped(answer)}”"
    return chart(*traces, height=360, x_title="heads switched off", y_title=y_title, hovermode="x unified")


def _method_axis(names: Sequence[str]) -> dict[str, object]:
    return {"tickvals": list(range(len(names))), "ticktext": [METHODS[name] for name in names]}


def word_scores(table: pd.DataFrame, palette: Palette) -> Figure:
    """A row for each method, scaled to its own largest score. Hover gives the score itself."""
    scores = table.loc[table["compared"], list(METHODS)]
    figure = heatmap(
        (scores / scores.abs().max().clip(lower=1e-30)).T,
        signed_colours(palette, 1),
        height=250,
        x_title="this word…",
        y_title="…by this method",
        value_title="share of the largest",
        columns=table.loc[table["compared"], "word"].tolist(),
    )
    figure.update_traces(customdata=scores.T, hovertemplate="%{x}<br>score <b>%{customdata:.4g}</b><extra></extra>")
    return figure.update_traces(xgap=2, ygap=2).update_layout(yaxis=_method_axis(list(METHODS)))


def agreement_grid(agreement: pd.DataFrame, palette: Palette) -> Figure:
    titles = {"x_title": "", "y_title": "", "value_title": "rank correlation"}
    figure = heatmap(agreement, signed_colours(palette, 1), height=240, **titles)
    figure.update_traces(texttemplate="%{z:.2f}", textfont_size=13, hovertemplate="%{z:.3f}<extra></extra>")
    axis = _method_axis(agreement.columns.tolist())
    return figure.update_traces(xgap=2, ygap=2).update_layout(xaxis=axis, yaxis=axis)
