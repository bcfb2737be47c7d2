"""Pictures of a loss: as training lowers it, and as two ways of masking judge two models."""

from collections.abc import Sequence

from bertviz_core.analysis.learning import SPLITS, FateLosses
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import number


def loss_curve(losses: Sequence[float], step: int, palette: Palette, height: int) -> Figure:
    """The steps after `step` are left for the learner to take."""
    trace = spec.scatter(
        x=list(range(step + 1)),
        y=list(losses[: step + 1]),
        mode="lines+markers+text",
        text=[""] * step + [number(losses[step])],
        textposition="top right",
        cliponaxis=False,
        line_color=palette.faint,
        marker={"color": [palette.faint] * step + [palette.chosen], "size": [7] * step + [13], "opacity": 1},
        hovertemplate="after %{x} steps<br>loss <b>%{y:.3g}</b><extra></extra>",
    )
    return chart(
        trace,
        height=height,
        x_title="training steps",
        y_title="loss",
        margin_r=30,
        xaxis={"range": [-0.4, len(losses) - 0.6], "dtick": 2, "zeroline": False},
        yaxis_range=[0, 1.25 * max(losses) or 1],
    )


def lazy_baseline_bars(fates: FateLosses, palette: Palette, height: int) -> Figure:
    models = (("this model", False, palette.masked, ""), ("lazy twin", True, palette.faint, "/"))
    traces, tallest = [], 0.0
    for name, lazy, colour, pattern in models:
        losses = [fates.mean_loss(split, lazy) for split in SPLITS.values()]
        tallest = max(tallest, *losses)
        traces.append(
            spec.bar(
                x=list(SPLITS),
                y=losses,
                name=name,
                marker={"color": colour, "pattern": {"shape": pattern}},
                text=[number(loss) for loss in losses],
                textposition="outside",
                constraintext="none",
                cliponaxis=False,
                hovertemplate=f"{name}, %{{x}}<br>mean loss <b>%{{y:.3g}}</b><extra></extra>",
            )
        )
    return chart(*traces, height=height, y_title="mean loss", yaxis_range=[0, 1.25 * tallest or 1], showlegend=True)
