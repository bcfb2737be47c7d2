"""A task head's scores over the tokens, and what a pair of texts' score is made of."""

import numpy as np
import pandas as pd

from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.analysis.tasks.similarity import Similarity
from bertviz_core.analysis.tasks.token_heads import TokenScores
from bertviz_core.figures import spec
from bertviz_core.figures.base import (
    bars,
    categories,
    chart,
    escaped,
    heatmap,
    padded_range,
    signed_colours,
    token_axis,
    weight_colours,
)
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import format_metric

MAX_LABELS = 20
MAX_BARS = 8
MAX_TOKENS = 24  # that a chart's axis can name
PAIR_HEIGHT = 330
MAX_PAIR_SHAPE = (18, MAX_TOKENS)  # rows and columns


def label_bars(table: pd.DataFrame, output: OutputKind, palette: Palette) -> Figure:
    """The first rows of `classification.label_table`."""
    top, measure = table[:MAX_BARS], output.resolve_measure()
    values = top.logit if output is OutputKind.REGRESSION else top.probability
    figure = bars(top.label.tolist(), values, palette.chosen, measure)
    figure.update_traces(text=[format_metric(value, measure) for value in values])
    if output is OutputKind.REGRESSION:
        figure.update_layout(xaxis_range=padded_range(values, 0.5))
    else:
        figure.update_layout(xaxis_range=[0, 1.5], xaxis_tickvals=[0, 0.5, 1])
    return figure.update_layout(height=max(200, figure.layout["height"]))


def close_up(count: int, position: int) -> slice:
    """Of `count` tokens, as many around a position as an axis can name."""
    first = max(0, min(position - MAX_TOKENS // 3, count - MAX_TOKENS))
    return slice(first, first + MAX_TOKENS)


def label_scores(scores: TokenScores, palette: Palette, tokens: slice = slice(None)) -> Figure:
    """A row for each label; of very many, those that score highest anywhere."""
    regression = scores.output is OutputKind.REGRESSION
    values = (scores.logits if regression else scores.probabilities)[tokens]
    rows = values.abs().amax(dim=0).topk(min(MAX_LABELS, len(scores.names))).indices.sort().values.tolist()
    figure = heatmap(
        values[:, rows].T,
        signed_colours(palette, float(values.abs().max()) or 1) if regression else weight_colours(palette),
        height=max(200, 100 + 19 * len(rows)),
        x_title="the last vector of this token…",
        y_title="…is scored on" if regression else "…is labelled",
        value_title=scores.output.resolve_measure(),
        columns=scores.encoded.labels[tokens],
        rows=[scores.names[row] for row in rows],
    )
    return figure.update_traces(x=categories(scores.encoded.labels)[tokens])


def start_and_end(scores: TokenScores, palette: Palette, tokens: slice) -> Figure:
    labels = scores.encoded.labels
    traces = [
        spec.bar(x=categories(labels)[tokens], y=column, name=f"the answer's {escaped(name)}", marker=marker)
        for name, column, marker in zip(
            scores.names,
            scores.probabilities[tokens].T.numpy(),
            [{"color": palette.series[0]}, {"color": palette.series[1], "pattern": {"shape": "/"}}],
            strict=True,
        )
    ]
    layout = {"xaxis": token_axis(labels[tokens]), "yaxis_hoverformat": ".4g", "hovermode": "x unified"}
    return chart(*traces, height=250, x_title="token", y_title="probability", **layout)


def token_pairs(result: Similarity, palette: Palette) -> Figure:
    """Of long texts, the tokens that are in the largest pairs, in the texts' order."""
    rows, columns = (
        sizes.topk(min(limit, len(sizes))).indices.sort().values.tolist()
        for limit, sizes in zip(
            MAX_PAIR_SHAPE, (result.pairs.abs().amax(dim=1), result.pairs.abs().amax(dim=0)), strict=True
        )
    )
    a, b = (text.labels for text in result.texts)
    figure = heatmap(
        result.pairs[rows][:, columns],
        signed_colours(palette, float(result.pairs.abs().max()) or 1),
        height=max(PAIR_HEIGHT, 130 + 17 * len(rows)),
        x_title="…with this one of the second",
        y_title="this token of the first text…",
        value_title="adds to the cosine",
        columns=[b[at] for at in columns],
        rows=[a[at] for at in rows],
    )
    return figure.update_traces(x=np.take(categories(b), columns).tolist(), y=np.take(categories(a), rows).tolist())


def baseline_bars(other: str, score: float, unrelated: pd.DataFrame, measure: str, palette: Palette) -> Figure:
    """The second text's score, and under it those of the rows of `unrelated`, which has `measure` as a column."""
    rows = unrelated.sort_values(measure, ascending=False)
    texts, values = [other, *rows.text], [score, *rows[measure]]
    colours = [palette.chosen, *[palette.faint] * len(rows)]
    figure = bars(texts, values, colours, f"{measure} with the first text", xaxis_range=padded_range(values, 0.4))
    names = [f"<b>{escaped(other, 22)}</b>", *(escaped(text, 24) for text in rows.text)]
    figure.update_traces(customdata=[escaped(text, 80) for text in texts])
    return figure.update_layout(height=PAIR_HEIGHT, yaxis_ticktext=names, yaxis_title_text="the second, or unrelated")
