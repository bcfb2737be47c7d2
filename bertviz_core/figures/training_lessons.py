"""The pictures that explain the training pages."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from bertviz_core.analysis.transfer import TransferPlan
from bertviz_core.figures import spec
from bertviz_core.figures.base import categories, chart, colour_scale, token_axis
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette, blend
from bertviz_core.wording import percent

FIXED_AXIS = {"fixedrange": True, "showgrid": False, "zeroline": False}
STACK_WIDTH, STACK_GAP = 1.0, 0.5  # widths


def attention_mask_grid(attn_mask: Tensor, tokens: Sequence[str], palette: Palette, inputs: int = 0) -> Figure:
    """Who may look at whom. In an encoder-decoder the first `inputs` tokens are the encoder's."""
    trace = spec.heatmap(
        z=attn_mask.int().tolist(),
        x=categories(tokens),
        y=categories(tokens),
        text=[["yes" if cell else "no" for cell in row] for row in attn_mask.tolist()],
        texttemplate="%{text}",
        textfont_size=13,
        hovertemplate="May %{y} look at %{x}? <b>%{text}</b><extra></extra>",
        colorscale=colour_scale([palette.weights[0], palette.attention]),
        showscale=False,
        **{"zmin": 0, "zmax": 1, "xgap": 2, "ygap": 2},
    )
    edges = [-0.5, len(tokens) - 0.5]
    axis = token_axis(tokens) | FIXED_AXIS | {"tickfont_size": 13, "ticks": ""}
    figure = chart(
        trace,
        height=235,
        x_title="…may look at",
        y_title="this token…",
        xaxis=axis | {"tickangle": 0, "range": edges, "side": "top"},
        yaxis=axis | {"range": edges[::-1]},
        margin={"l": 76, "t": 48},
    )
    if inputs:
        frame = {"color": palette.chosen, "width": 3}
        figure.add_shape(type="rect", x0=-0.5, x1=inputs - 0.5, y0=inputs - 0.5, y1=edges[1], line=frame)
    return figure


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


def transfer_diagram(transfer: TransferPlan, layers: int, palette: Palette) -> Figure:
    """The pre-trained model beside the one that is fine-tuned, each as a stack with its input at the bottom."""
    copied, notes = {part.name for part in transfer.after if part.copied}, []
    boxes = [
        (0.0, floor, name, count, "kept" if name in copied else "thrown away", name in copied, False)
        for floor, (name, count) in enumerate(transfer.before.items())
    ]
    for floor, part in enumerate(transfer.after):
        state = "frozen" if not part.learns else "learns on" if part.copied else "new: starts random"
        boxes.append((STACK_WIDTH + STACK_GAP, floor, part.name, part.weights, state, part.copied, part.learns))
        if part.copied:
            notes.append({"x": STACK_WIDTH + STACK_GAP / 2, "y": floor, "text": "copied<br><b>⟶</b>", "showarrow": False})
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
        xaxis=FIXED_AXIS | titles | {"side": "top", "tickangle": 0, "range": [-0.02, 2 * STACK_WIDTH + STACK_GAP + 0.02]},
        yaxis=FIXED_AXIS | {"showticklabels": False, "range": [-0.5, len(transfer.after) - 0.5]},
    )
