"""A model with relative positions: its buckets of distances, and what each head adds for them."""

import pandas as pd

from bertviz_core.analysis.relative import BucketBiases, DistanceBucket, distance_biases
from bertviz_core.api import Model
from bertviz_core.figures import relative as figures
from bertviz_core.model.relative_bias import RelativePositionBias, relative_position_bucket
from bertviz_core.ui import selection
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.wording import Reading, and_others, counted, argmax_ties, reading, format_pair

SCORE_FORMULA = r"\text{score}(m, n) = q_m \cdot k_n + B_{\text{head},\ \text{bucket}(n - m)}"
TITLES = {"encoder": "**The encoder** reads, and looks both ways", "decoder": "**The decoder** writes, and looks left"}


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


def show_buckets(view: View, model: Model) -> None:
    view.explain(view.prose["Buckets"])
    stacks = view.compute(distance_biases, model)
    for column, (name, biases) in zip(view.columns(*[1] * len(stacks)), stacks.items(), strict=True):
        with column, view.group():
            view.markdown(TITLES[name])
            view.chart(figures.bucket_chart(biases.buckets, view.palette), f"buckets_{name}", f"The {name}'s buckets")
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
            view.chart(figures.bias_heatmap(biases, head, view.palette), f"biases_{name}", title)
            view.read(read_biases(biases, head))
            table = pd.DataFrame({f"head {index + 1}": row.numpy() for index, row in enumerate(biases.values)})
            table.insert(0, "distances", [bucket.name for bucket in biases.buckets])
            view.data(title, table)
    view.code(RelativePositionBias, formula=SCORE_FORMULA)
    show_prose(view, "A habit for each head")
