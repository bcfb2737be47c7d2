"""The chart that compares two kinds of masking."""

from collections.abc import Mapping

from bertviz_core.figures import spec
from bertviz_core.figures.base import chart
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import percent


def paired_accuracy_bars(scores: Mapping[str, Mapping[str, float]], palette: Palette) -> Figure:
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
        height=290,
        x_title="true word given back",
        y_title="what stands in its place",
        xaxis={"range": [0, 1.15], "tickvals": [0, 0.5, 1], "tickformat": ".0%", "fixedrange": True},
        yaxis={"autorange": "reversed", "fixedrange": True},
    )
