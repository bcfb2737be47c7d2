"""A task head's scores over the tokens, and what a pair of texts' score is made of."""

import numpy as np
import pandas as pd

from bertviz_core.analysis.outputs import Output
from bertviz_core.analysis.similarity import Similarity
from bertviz_core.analysis.task_heads import Scores
from bertviz_core.figures import spec
from bertviz_core.figures.base import (
    bars,
    categories,
    chart,
    escaped,
    heatmap,
    signed_colours,
    token_axis,
    weight_colours,
)
from bertviz_core.figures.spec import Figure
from bertviz_core.figures.what_matters import room_for_labels
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import amount

MOST_LABELS = 20
MOST_BARS = 8
MOST_TOKENS = 24  # that a chart's axis can name
PAIR_HEIGHT = 330
MOST_PAIRS = (18, MOST_TOKENS)  # rows and columns


def label_bars(table: pd.DataFrame, output: Output, palette: Palette) -> Figure:
    """The first rows of `ranked_labels`."""
    top, measure = table[:MOST_BARS], output.measure()
    values = top.logit if output is Output.REGRESSION else top.probability
    figure = bars(top.label.tolist(), values, palette.chosen, measure)
    figure.update_traces(text=[amount(value, measure) for value in values])
    if output is Output.REGRESSION:
        figure.update_layout(xaxis_range=room_for_labels(values, 0.5))
    else:
        figure.update_layout(xaxis_range=[0, 1.5], xaxis_tickvals=[0, 0.5, 1])
    return figure.update_layout(height=max(200, figure.layout["height"]))


def close_up(count: int, position: int) -> slice:
    """Of `count` tokens, as many around a position as an axis can name."""
    first = max(0, min(position - MOST_TOKENS // 3, count - MOST_TOKENS))
    return slice(first, first + MOST_TOKENS)


def label_scores(scores: Scores, palette: Palette, tokens: slice = slice(None)) -> Figure:
    """A row for each label; of very many, those that score highest anywhere."""
    regression = scores.output is Output.REGRESSION
    values = (scores.logits if regression else scores.probabilities)[tokens]
    rows = values.abs().amax(dim=0).topk(min(MOST_LABELS, len(scores.names))).indices.sort().values.tolist()
    figure = heatmap(
        values[:, rows].T,
        signed_colours(palette, float(values.abs().max()) or 1) if regression else weight_colours(palette),
        height=max(200, 100 + 19 * len(rows)),
        x_title="the last vector of this token…",
        y_title="…is scored on" if regression else "…is labelled",
        value_title=scores.output.measure(),
        columns=scores.encoded.labels[tokens],
        rows=[scores.names[row] for row in rows],
    )
    return figure.update_traces(x=categories(scores.encoded.labels)[tokens])


def start_and_end(scores: Scores, palette: Palette, tokens: slice) -> Figure:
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
    layout = {"xaxis": token_axis(labels[tokens], MOST_TOKENS), "yaxis_hoverformat": ".4g", "hovermode": "x unified"}
    return chart(*traces, height=250, x_title="token", y_title="probability", **layout)


def token_pairs(found: Similarity, palette: Palette) -> Figure:
    """Of long texts, the tokens that are in the largest pairs, in the texts' order."""
    rows, columns = (
        sizes.topk(min(most, len(sizes))).indices.sort().values.tolist()
        for most, sizes in zip(MOST_PAIRS, (found.pairs.abs().amax(dim=1), found.pairs.abs().amax(dim=0)), strict=True)
    )
    a, b = (text.labels for text in found.texts)
    figure = heatmap(
        found.pairs[rows][:, columns],
        signed_colours(palette, float(found.pairs.abs().max()) or 1),
        height=max(PAIR_HEIGHT, 130 + 17 * len(rows)),
        x_title="…with this one of the second",
        y_title="this token of the first text…",
        value_title="adds to the cosine",
        columns=[b[at] for at in columns],
        rows=[a[at] for at in rows],
    )
    return figure.update_traces(x=np.take(categories(b), columns).tolist(), y=np.take(categories(a), rows).tolist())


def among_unrelated(other: str, score: float, unrelated: pd.DataFrame, measure: str, palette: Palette) -> Figure:
    """The second text's score, and under it those of the rows of `unrelated`, which has `measure` as a column."""
    rows = unrelated.sort_values(measure, ascending=False)
    texts, values = [other, *rows.text], [score, *rows[measure]]
    colours = [palette.chosen, *[palette.faint] * len(rows)]
    figure = bars(texts, values, colours, f"{measure} with the first text", xaxis_range=room_for_labels(values, 0.4))
    names = [f"<b>{escaped(other, 22)}</b>", *(escaped(text, 24) for text in rows.text)]
    figure.update_traces(customdata=[escaped(text, 80) for text in texts])
    return figure.update_layout(height=PAIR_HEIGHT, yaxis_ticktext=names, yaxis_title_text="the second, or unrelated")
