"""The fine-tuning page's charts."""

from collections.abc import Mapping, Sequence

from bertviz_core.analysis.evaluation.metrics import ConfusionMatrix
from bertviz_core.figures import spec
from bertviz_core.figures.base import bars, categories, chart, colour_scale, escaped, token_axis
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette, blend
from pages.finetune.transfer_plan import TransferPlan

MAX_BARS = 8
PATTERNS = ("", "/", ".")  # so that colour is not the only thing that tells runs apart


def confusion_matrix(confusion: ConfusionMatrix, palette: Palette) -> Figure:
    labels, size = confusion.names, len(confusion.names)
    counts = confusion.counts[:size]
    names = [escaped(label) for label in labels]
    trace = spec.heatmap(
        z=counts.tolist(),
        x=categories(labels),
        y=categories(labels),
        text=[["right" if row == column else "wrong" for column in range(size)] for row in range(size)],
        texttemplate="<b>%{z}</b><br>%{text}" if size <= 3 else "%{z}" if size <= 10 else "",
        textfont_size=17 if size <= 3 else 13,
        customdata=[[f"truly {truth}, called {answer}" for answer in names] for truth in names],
        hovertemplate="%{customdata}<br><b>%{z}</b> rows<extra></extra>",
        xgap=2 if size <= 20 else 0,
        ygap=2 if size <= 20 else 0,
        colorscale=colour_scale(palette.weights),
        zmin=0,
        zmax=int(counts.sum(axis=1).max()),
        colorbar={"title": {"text": "rows", "side": "right"}, "thickness": 10, "outlinewidth": 0, "xpad": 4},
    )
    axis = token_axis(labels)
    return chart(
        trace,
        height=250 if size <= 4 else 380,
        x_title="the model says",
        y_title="the truth",
        xaxis=axis,
        yaxis={"autorange": "reversed", **axis},
    )


def weight_change_bars(runs: Sequence[tuple[str, Mapping[str, float]]], palette: Palette) -> Figure:
    """For each titled run, how far each part moved. The parts stand in the order in which text passes them."""
    parts = list(dict.fromkeys(part for _, moved in sorted(runs, key=lambda run: -len(run[1])) for part in moved))
    traces = [
        spec.bar(
            name=escaped(title, 60),
            x=[parts.index(part) for part in moved],
            y=list(moved.values()),
            text=[format_change(distance) for distance in moved.values()],
            textposition="outside",
            textfont_size=13,
            textangle=-90 if len(parts) * len(runs) > 20 else 0,
            constraintext="none",
            cliponaxis=False,
            marker={"color": colour, "pattern": {"shape": pattern, "fgcolor": palette.paper, "bgcolor": colour}},
            customdata=[escaped(part) for part in moved],
            hovertemplate="%{customdata} moved <b>%{y:.3%}</b><extra></extra>",
        )
        for (title, moved), colour, pattern in zip(runs, palette.series, PATTERNS, strict=False)
    ]
    highest = max((distance for _, moved in runs for distance in moved.values()), default=0) or 1
    return chart(
        *traces,
        height=330,
        x_title="part of the network, from the input to the answer",
        y_title="change, relative to the start",
        xaxis={"tickvals": list(range(len(parts))), "ticktext": list(map(escaped, parts)), "zeroline": False},
        yaxis={"tickformat": ".1~%", "range": [0, 1.2 * highest]},
        showlegend=len(runs) > 1,
    )


def format_change(distance: float) -> str:
    """Only a part that did not move at all reads as 0."""
    return "0" if not distance else f"{distance:.1%}" if distance >= 0.001 else f"{100 * distance:.1g}%"


def _largest(values: Mapping[str, float]) -> dict[str, float]:
    kept = sorted(values, key=values.__getitem__, reverse=True)[:MAX_BARS]
    return {label: value for label, value in values.items() if label in kept}


def probability_bars(probabilities: Mapping[str, float], palette: Palette) -> Figure:
    shown = _largest(probabilities)
    axis = {"range": [0, 1.25], "tickvals": [0, 0.5, 1]}
    return bars(list(shown), list(shown.values()), palette.attention, "probability", xaxis=axis)


def count_bars(counts: Mapping[str, int], palette: Palette) -> Figure:
    shown = _largest(counts)
    title = "rows" if len(shown) == len(counts) else f"rows, for the {len(shown)} commonest labels"
    figure = bars(list(shown), list(shown.values()), palette.faint, title)
    return figure.update_traces(
        text=[f"{count:,}" for count in shown.values()], hovertemplate="%{customdata}: <b>%{x:,}</b><extra></extra>"
    )


FIXED_AXIS = {"fixedrange": True, "showgrid": False, "zeroline": False}
STACK_WIDTH, STACK_GAP = 1.0, 0.5  # widths


def transfer_diagram(transfer: TransferPlan, layers: int, palette: Palette) -> Figure:
    """The pre-trained model beside the one that is fine-tuned, each as a stack with its input at the bottom."""
    copied, notes = {part.name for part in transfer.after if part.copied}, []
    boxes = [
        (0.0, floor, name, count, "kept" if name in copied else "thrown away", name in copied, False)
        for floor, (name, count) in enumerate(transfer.before.items())
    ]
    for floor, part in enumerate(transfer.after):
        state = "frozen" if not part.learns else "fine-tuned" if part.copied else "new: starts random"
        boxes.append((STACK_WIDTH + STACK_GAP, floor, part.name, part.weights, state, part.copied, part.learns))
        if part.copied:
            notes.append(
                {"x": STACK_WIDTH + STACK_GAP / 2, "y": floor, "text": "copied<br><b>⟶</b>", "showarrow": False}
            )
    traces = []
    for left, floor, name, count, state, is_kept, learns in boxes:
        colour = palette.segment_b if is_kept else palette.chosen if learns else palette.faint
        label = f"<b>{f'{name} × {layers}' if name == 'Layers' else name}</b><br>{count:,} weights<br>{state}"
        fill = blend((palette.paper, colour), 0.25 if learns else 0.06)
        marker = {"color": fill, "line": {"color": colour, "width": 3 if learns else 1}}
        place = {"base": [left], "x": [STACK_WIDTH], "y": [floor], "width": 0.86, "orientation": "h"}
        traces.append(spec.bar(marker=marker, hovertext=[label], hoverinfo="text", **place))
        notes.append({"x": left + STACK_WIDTH / 2, "y": floor, "text": label, "showarrow": False})
    titles = {
        "tickvals": [STACK_WIDTH / 2, 1.5 * STACK_WIDTH + STACK_GAP],
        "ticktext": ["<b>After pre-training</b>", "<b>For fine-tuning</b>"],
    }
    return chart(
        *traces,
        height=350,
        y_title="from the text, up to the answer",
        barmode="overlay",
        showlegend=False,
        annotations=[note | {"font": {"size": 13}} for note in notes],
        xaxis=FIXED_AXIS
        | titles
        | {"side": "top", "tickangle": 0, "range": [-0.02, 2 * STACK_WIDTH + STACK_GAP + 0.02]},
        yaxis=FIXED_AXIS | {"showticklabels": False, "range": [-0.5, len(transfer.after) - 0.5]},
    )
