"""T5's relative position bias: which distances share a bucket, and what each head has learned to add for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.api import Model
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart, signed_colours
from bertviz_core.figures.spec import Figure
from bertviz_core.model.config import Config
from bertviz_core.model.relative_bias import RelativePositionBias, relative_position_bucket
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import selection
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import Reading, and_others, argmax_ties, counted, format_pair, number, reading

HEIGHT = 280
DISTANCE_TITLE = "distance to the token looked at (− is to the left)"
SCORE_FORMULA = r"\text{score}(m, n) = q_m \cdot k_n + B_{\text{head},\ \text{bucket}(n - m)}"
TITLES = {"encoder": "**The encoder** looks both ways", "decoder": "**The decoder** looks only to the left"}


@dataclass(frozen=True)
class DistanceBucket:
    """The distances from `nearest` to `furthest`. They are negative to the left. None means no upper limit."""

    row: int  # in the model's table
    nearest: int
    furthest: int | None

    @property
    def name(self) -> str:
        if not self.nearest:
            return "the token itself"
        end = " or more" if self.furthest is None else f"–{abs(self.furthest)}"
        if self.furthest == self.nearest:
            end = ""
        return f"{abs(self.nearest)}{end} to the {'left' if self.nearest < 0 else 'right'}"


def distance_buckets(config: Config) -> list[DistanceBucket]:
    """The buckets, from left to right, that a text within the model's length limit can use."""
    limit = min(config.max_distance, config.max_tokens) + 1
    distances = torch.arange(-limit, 1 if config.causal else limit + 1)
    rows, sizes = relative_position_bucket(distances, config).unique_consecutive(return_counts=True)
    buckets = []
    for row, shared in zip(rows.tolist(), distances.split(sizes.tolist()), strict=True):
        nearest, furthest = sorted((int(shared[0]), int(shared[-1])), key=abs)
        buckets.append(DistanceBucket(row, nearest, None if abs(furthest) == limit else furthest))
    return buckets


def buckets_away(config: Config, distance: int) -> int:
    """How many buckets lead from a token's own to that of a distance. Left and right are cut alike."""
    return int(relative_position_bucket(torch.tensor(-abs(distance)), config))


@dataclass(frozen=True)
class BucketBiases:
    buckets: list[DistanceBucket]
    values: Tensor  # (heads, buckets)


@torch.no_grad()
def distance_biases(model: LoadedModel) -> dict[str, BucketBiases]:
    """For the "encoder", and the "decoder" if there is one. All layers of a stack use the first one's table."""
    biases = {}
    for name, stack in (("encoder", model.network), ("decoder", model.network.decoder)):
        if stack is not None:
            used, table = distance_buckets(stack.config), stack.get_parameter("layers.0.attention.position_bias.weight")
            biases[name] = BucketBiases(used, model.check_finite(table[[bucket.row for bucket in used]].T).cpu())
    return biases


# Figures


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


# Readings


def read_buckets(buckets: list[DistanceBucket]) -> Reading:
    alone = sum(bucket.nearest == bucket.furthest for bucket in buckets)
    return reading(
        "It uses {count}, {alone} of them for one distance alone. All that stand {last} share one.",
        count=counted(len(buckets), "bucket"),
        alone=alone,
        last=buckets[0].name,
    )


def read_biases(biases: BucketBiases, head: int) -> Reading:
    """`head` counts from 1."""
    values = biases.values[head - 1]
    top, bottom = argmax_ties(values), argmax_ties(-values)
    most, least = format_pair(float(values.max()), float(values.min()))
    if len(top) == len(values):
        return reading("Head {head} adds {most} at every distance, so it prefers none.", head=head, most=most)
    return reading(
        f"Head {{head}} adds most, {{most}}, for {{top}}{and_others(top, 'bucket')}, "
        f"and least, {{least}}, for {{bottom}}{and_others(bottom, 'bucket')}.",
        head=head,
        most=most,
        least=least,
        top=biases.buckets[top[0]].name,
        bottom=biases.buckets[bottom[0]].name,
    )


# Views


def show_buckets(view: View, model: Model) -> None:
    view.explain(view.prose["Buckets"])
    stacks = view.compute(distance_biases, model)
    for column, (name, biases) in zip(view.columns(*[1] * len(stacks)), stacks.items(), strict=True):
        with column, view.group():
            view.markdown(TITLES[name])
            view.chart(bucket_chart(biases.buckets, view.palette), f"buckets_{name}", f"The {name}'s buckets")
            view.read(read_buckets(biases.buckets))
            rows = [(bucket.row, bucket.name) for bucket in biases.buckets]
            view.data(f"The {name}'s buckets", pd.DataFrame(rows, columns=["bucket", "distances"]))
    view.code(relative_position_bucket, formula=SCORE_FORMULA)
    show_prose(view, "Why distances, and why buckets?")


def show_biases(view: View, model: Model, control_row: Box) -> None:
    head = selection.selected_head(view, model, default=(1, 1))[1]
    with control_row:
        view.control(
            "menu", "Head", "head", head, choices={n + 1: str(n + 1) for n in range(model.config.heads)}, width=80
        )
    view.explain(view.prose["Biases"])
    stacks = view.compute(distance_biases, model)
    for column, (name, biases) in zip(view.columns(*[1] * len(stacks)), stacks.items(), strict=True):
        with column, view.group():
            view.markdown(TITLES[name])
            title = f"What the {name}'s heads add"
            view.chart(bias_heatmap(biases, head, view.palette), f"biases_{name}", title)
            view.read(read_biases(biases, head))
            table = pd.DataFrame({f"head {index + 1}": row.numpy() for index, row in enumerate(biases.values)})
            table.insert(0, "distances", [bucket.name for bucket in biases.buckets])
            view.data(title, table)
    view.code(RelativePositionBias, formula=SCORE_FORMULA)
    show_prose(view, "Each head prefers its own distances")
