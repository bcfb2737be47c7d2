"""Relative positions: the buckets as stairs, and each head's bias for them."""

import math
from collections.abc import Sequence

from bertviz_core.analysis.relative import BucketBiases, DistanceBucket
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart, signed_colours
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import number

HEIGHT = 280
DISTANCE_TITLE = "distance to the token looked at (− is to the left)"


def bucket_chart(buckets: Sequence[DistanceBucket], palette: Palette) -> Figure:
    """A step for each bucket, as wide as the distances that share it."""
    ends = [
        sorted((bucket.nearest, round(1.4 * bucket.nearest) if bucket.furthest is None else bucket.furthest))
        for bucket in buckets
    ]
    trace = spec.bar(
        x=[(left + right) / 2 for left, right in ends],
        width=[right - left + 1 for left, right in ends],
        y=[1] * len(buckets),
        base=[bucket.row - 0.5 for bucket in buckets],
        marker={"color": palette.ink, "line": {"color": palette.ink, "width": 1}},
        customdata=[f"{bucket.name}<br>bucket <b>{bucket.row}</b>" for bucket in buckets],
        hovertemplate="%{customdata}<extra></extra>",
    )
    return chart(trace, height=HEIGHT, x_title=DISTANCE_TITLE, y_title="its bucket", yaxis_zeroline=False)


def bias_heatmap(biases: BucketBiases, head: int, palette: Palette) -> Figure:
    """A column for each bucket, named by its nearest distance. The row of `head`, counted from 1, is outlined."""
    heads, count = biases.values.shape
    limit = float(biases.values.abs().flatten().quantile(0.95)) or 1.0  # a few outliers would wash out the rest
    trace = spec.heatmap(
        z=biases.values.numpy(),
        y0=1,
        text=[[bucket.name for bucket in biases.buckets]] * heads,
        colorbar={"title": {"text": "added to the score", "side": "right"}, "thickness": 10, "outlinewidth": 0},
        hovertemplate="head %{y}, %{text}<br>adds <b>%{z:.3f}</b><extra></extra>",
        **signed_colours(palette, limit),
    )
    own, step = [bucket.nearest for bucket in biases.buckets].index(0), math.ceil(count / 7)
    named = range(own % step, count, step)
    ticks = {"tickvals": named, "ticktext": [number(biases.buckets[at].nearest, 0) for at in named], "tickangle": 0}
    plain = {"showgrid": False, "zeroline": False}
    outline = {"type": "rect", "x0": -0.5, "x1": count - 0.5, "y0": head - 0.5, "y1": head + 0.5}
    return chart(
        trace,
        height=HEIGHT,
        x_title="bucket, by its nearest distance (− is to the left)",
        y_title="head",
        xaxis=plain | ticks,
        yaxis={**plain, "range": [heads + 0.6, 0.4], "tick0": 1, "dtick": math.ceil(heads / 12)},
        shapes=[{**outline, "line": {"color": palette.chosen, "width": 2.5}}],
    )
