"""What 80/10/10 masking gains, from the recordings of two toys that were trained each way."""

from collections.abc import Mapping

import pandas as pd

from bertviz_core.figures import spec
from bertviz_core.figures.base import chart
from bertviz_core.figures.spec import Figure
from bertviz_core.training.run import baseline_scores, latest_metric
from bertviz_core.ui.training.lesson import recording
from bertviz_core.ui.training.readings import percentage
from bertviz_core.ui.view import View
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import Reading, percent, reading

RECORDINGS = {"80/10/10": "toy", "Always [MASK]": "always-mask"}
TESTS = {"masked_accuracy": "[MASK]", "mends_word": "a wrong word", "keeps_word": "the word itself"}


def _paired_bars(scores: Mapping[str, Mapping[str, float]], palette: Palette, height: int) -> Figure:
    """For each of two named runs, its share right in each test."""
    traces = [
        spec.bar(
            name=name,
            orientation="h",
            x=list(shares.values()),
            y=list(shares),
            text=[percent(share) for share in shares.values()],
            textposition="outside",
            cliponaxis=False,
            marker={"color": colour, "pattern": {"shape": pattern, "fgcolor": palette.paper, "bgcolor": colour}},
            hovertemplate="%{y}: <b>%{x:.1%}</b><extra></extra>",
        )
        for (name, shares), colour, pattern in zip(scores.items(), palette.series, ("", "/"), strict=False)
    ]
    return chart(
        *traces,
        height=height,
        x_title="true word given back",
        y_title="what stands in its place",
        xaxis={"range": [0, 1.25], "tickvals": [0, 0.5, 1], "tickformat": ".0%", "fixedrange": True},
        yaxis={"autorange": "reversed", "fixedrange": True},
    )


def masking_comparison(view: View, height: int) -> Reading:
    """Add the chart, and return the sentence that reads it."""
    mixed, always = runs = [recording(view, name).run for name in RECORDINGS.values()]
    scores = {
        name: {test: latest_metric(run, key) for key, test in TESTS.items()}
        for name, run in zip(RECORDINGS, runs, strict=True)
    }
    title = "Held-out words right, by what was in their place"
    view.chart(_paired_bars(scores, view.palette, height), "split", title)
    view.data(title, pd.DataFrame(scores).rename_axis("in the word's place").reset_index())
    return reading(
        "“80/10/10” fills {masked_accuracy1} of the masks rightly, and “Always [MASK]” {masked_accuracy2} (commonest "
        "token: {baseline}). They correct {mends_word1} and {mends_word2} of wrong words, and keep {keeps_word1} and "
        "{keeps_word2} of right ones. Just copying the input would correct none and keep all.",
        baseline=percentage(baseline_scores(mixed)["masked_accuracy"]),
        **{f"{key}{i}": percentage(latest_metric(run, key)) for key in TESTS for i, run in ((1, mixed), (2, always))},
    )
