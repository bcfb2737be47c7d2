"""A task head's scores over the tokens."""

from bertviz_core.analysis.task_heads import Scores
from bertviz_core.figures import spec
from bertviz_core.figures.base import categories, chart, escaped, heatmap, token_axis, weight_colours
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette

MOST_LABELS = 20


def label_scores(scores: Scores, palette: Palette) -> Figure:
    """A row for each label; of very many, those that score highest anywhere."""
    rows = scores.probabilities.amax(dim=0).topk(min(MOST_LABELS, len(scores.names))).indices.sort().values.tolist()
    return heatmap(
        scores.probabilities[:, rows].T,
        weight_colours(palette),
        height=max(200, 100 + 19 * len(rows)),
        x_title="the last vector of this token…",
        y_title="…is labelled",
        value_title="probability",
        columns=scores.encoded.labels,
        rows=[scores.names[row] for row in rows],
    )


def start_and_end(scores: Scores, palette: Palette) -> Figure:
    labels = scores.encoded.labels
    traces = [
        spec.bar(x=categories(labels), y=column, name=f"the answer's {escaped(name)}", marker=marker)
        for name, column, marker in zip(
            scores.names,
            scores.probabilities.T.numpy(),
            [{"color": palette.series[0]}, {"color": palette.series[1], "pattern": {"shape": "/"}}],
            strict=True,
        )
    ]
    layout = {"xaxis": token_axis(labels, 48), "yaxis_hoverformat": ".3f", "hovermode": "x unified"}
    return chart(*traces, height=250, x_title="token", y_title="probability", **layout)
