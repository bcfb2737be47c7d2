"""The pictures of the rest of a layer: joining, projecting, the sums, the norms and the feed-forward step."""

import numpy as np
from torch import Tensor

from bertviz_core.analysis.journey import AddAndNorm, LayerActivations
from bertviz_core.figures.base import escaped
from bertviz_core.figures.layer_scene import AXIS_HEIGHT, STRIP_HEIGHT, TITLE_HEIGHT, LayerScene
from bertviz_core.figures.spec import Figure
from bertviz_core.figures.worksheet import PanelBox, RowLabels, Worksheet, signed
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import argmax_ties, number


def _head_rows(scene: LayerScene) -> RowLabels:
    """Each head, and the token that it looks at most."""
    tops = map(argmax_ties, scene.activations.all_weights)
    names = (escaped(scene.labels[top[0]], 14) if len(top) == 1 else f"({len(top)} tie)" for top in tops)
    return RowLabels.named(*(f"{head} → {name}" for head, name in enumerate(names, 1)))


def concat(scene: LayerScene) -> Figure:
    """A staircase: each head's output stands over its place in the joined vector."""
    activations, rows = scene.activations, _head_rows(scene)
    heads, d = activations.head_outputs.shape
    step = 20 if heads > 6 else 36
    below = TITLE_HEIGHT + step * heads + TITLE_HEIGHT + 2
    sheet = Worksheet(scene.palette, below + STRIP_HEIGHT + AXIS_HEIGHT)
    stairs = np.full((heads, heads, d), np.nan)
    stairs[range(heads), range(heads)] = activations.head_outputs.numpy()
    title = f"<b>Each head’s output</b>, {d} numbers"
    sheet.heatmap(PanelBox(0, 1, TITLE_HEIGHT, step * heads), stairs.reshape(heads, -1), rows, title, "", "head → its top token")
    title = f"<b>End to end</b>, {heads * d} numbers"
    sheet.heatmap(PanelBox(0, 1, below, STRIP_HEIGHT), activations.head_outputs.flatten(), RowLabels.named("joined"), title, "dimension")
    left, right = (activations.head - 1) / heads, activations.head / heads
    sheet.outline(PanelBox(left, right, TITLE_HEIGHT + step * (activations.head - 1), step), scene.palette.chosen)
    sheet.outline(PanelBox(left, right, below, STRIP_HEIGHT), scene.palette.chosen)
    return sheet.figure(scale_height=min(150, below))


def output_projection(scene: LayerScene) -> Figure:
    activations, palette, heads = scene.activations, scene.palette, _head_rows(scene)
    step = 19 if len(heads) > 6 else 36
    height = step * len(heads)
    has_bias = "output" not in activations.unbiased
    below = TITLE_HEIGHT + height + step * has_bias + TITLE_HEIGHT + 2
    sheet = Worksheet(palette, below + STRIP_HEIGHT + AXIS_HEIGHT)
    title = "<b>What each head writes</b>: its output × its part of the output matrix"
    sheet.heatmap(PanelBox(0, 0.86, TITLE_HEIGHT, height), activations.contributions, heads, title, "", "head → its top token")
    sheet.bars(PanelBox(0.88, 1, TITLE_HEIGHT, height), activations.contribution_norms, heads, "<b>Its length</b>", palette.faint)
    if has_bias:
        sheet.heatmap(PanelBox(0, 0.86, TITLE_HEIGHT + height, step), activations.output_bias, RowLabels.named("bias"))
    title = "Add up each column: <b>attention’s output</b>"
    sheet.heatmap(PanelBox(0, 0.86, below, STRIP_HEIGHT), activations.after_attention.added, RowLabels.named("sum"), title, "dimension")
    sheet.outline(PanelBox(0, 1, TITLE_HEIGHT + step * (activations.head - 1), step), palette.chosen)
    return sheet.figure(scale_height=min(150, below))


def _summary(vector: Tensor, centred: bool) -> str:
    if not centred:
        return f"RMS {number(vector.square().mean().sqrt().item())}"
    return f"mean {signed(vector.mean().item())}, spread {number(vector.std(correction=0).item())}"


def _norm_lines(numbers: AddAndNorm) -> dict[str, Tensor]:
    return {
        "− mean, ÷ spread" if numbers.centred else "÷ its RMS": numbers.standardised,
        "× learned gain": numbers.gain,
        **({"+ learned bias": numbers.bias} if numbers.biased else {}),
        "= result": numbers.result,
    }


def _single_row(name: str) -> RowLabels:
    return RowLabels([name], [f"<b>{name}</b>" if name.startswith("=") else name])


def add_and_norm(numbers: AddAndNorm, branch: str, palette: Palette, add: bool = True, norm: bool = True) -> Figure:
    """A pre-norm block does the two halves at different times."""
    adding = {f"what entered {branch}": numbers.kept, f"+ {branch}’s output": numbers.added, "= sum": numbers.total}
    lines = (adding if add else {"the running sum": numbers.total}) | (_norm_lines(numbers) if norm else {})
    sheet = Worksheet(palette, 40 * len(lines) + AXIS_HEIGHT)
    two_scales = norm and not add and not numbers.biased  # T5's running sum is hundreds of times its normalised copy
    for index, (name, vector) in enumerate(lines.items()):
        box, last = PanelBox(0, 0.82, 6 + 40 * index, 32), index == len(lines) - 1
        sheet.heatmap(box, vector, _single_row(name), x_title="dimension" if last else "")
        if two_scales and not index:
            sheet.own_scale("the sum", 10, 80)
        sheet.note(_summary(vector, numbers.centred), 0.825, box.top + 27)
    sheet.outline(box, palette.chosen)
    return sheet.figure(112, 80) if two_scales else sheet.figure(6, min(150, sheet.height - 12))


def qk_norm(scene: LayerScene, query: AddAndNorm, key: AddAndNorm) -> Figure:
    """The token's query beside the key that it looks at."""
    titles = f"<b>Query</b> of {escaped(scene.token_label)}", f"<b>Key</b> of {escaped(scene.labels[scene.target])}"
    sheet = Worksheet(scene.palette, TITLE_HEIGHT + 40 * (1 + len(_norm_lines(query))) + AXIS_HEIGHT)
    for left, numbers, title in zip((0, 0.51), (query, key), titles, strict=True):
        lines = {"as projected": numbers.total} | _norm_lines(numbers)
        for index, (name, vector) in enumerate(lines.items()):
            box, last = PanelBox(left, left + 0.38, TITLE_HEIGHT + 40 * index, 32), index == len(lines) - 1
            sheet.heatmap(box, vector, _single_row(name), "" if index else title, "dimension" if last else "")
            sheet.note(_summary(vector, centred=False), box.right + 0.005, box.top + 27)
        sheet.outline(box, scene.palette.attention if left else scene.palette.chosen)
    return sheet.figure()


def feed_forward(scene: LayerScene, activation: str, pre_norm: bool = False) -> Figure:
    """The four vectors, and beside them the bend that the neurons went through."""
    if (gates := scene.activations.gates) is not None and (up := scene.activations.up_projection) is not None:
        return _gated_feed_forward(scene, gates, up, activation, pre_norm)
    activations, palette, numbers = scene.activations, scene.palette, scene.activations.after_feed_forward
    width, neurons, right = len(numbers.kept), len(activations.neurons), 0.7
    columns = max(width, -(-neurons // 4))
    sheet = Worksheet(palette, 296 + AXIS_HEIGHT)
    _input_panel(sheet, activations, right, pre_norm)
    title = f"<b>Widen</b>, {_linear_label(activations)}: {neurons:,} neurons"
    sheet.wrapped_heatmap(PanelBox(0, right, 76, 68), activations.pre_activation, columns, title, "neuron")
    sheet.wrapped_heatmap(PanelBox(0, right, 174, 68), activations.neurons, columns, f"<b>Bend</b> with {activation}", "neuron")
    _output_panel(sheet, activations, PanelBox(0, right, 272, STRIP_HEIGHT))
    _activation_panel(sheet, PanelBox(0.78, 1, TITLE_HEIGHT, 272), activations.pre_activation, activations.neurons, activation, "neuron")
    return sheet.figure()


def _gated_feed_forward(scene: LayerScene, gates: Tensor, up: Tensor, activation: str, pre_norm: bool) -> Figure:
    """Two widenings side by side. The left one is bent, and then multiplies the right one."""
    activations, sheet = scene.activations, Worksheet(scene.palette, 242 + AXIS_HEIGHT)
    count, by = len(activations.neurons), _linear_label(activations)
    _input_panel(sheet, activations, 1, pre_norm)
    for left, top, vector, title in (
        (0, 72, activations.pre_activation, f"<b>1 Widen</b>, {by}: {count:,} numbers"),
        (0, 145, gates, f"<b>2 Bend</b> them with {activation}: the gates"),
        (0.51, 72, up, f"<b>3 Widen again</b>, {by.replace('×', '× another')}"),
        (0.51, 145, activations.neurons, "<b>4 Multiply</b> 2 by 3, number by number: the neurons"),
    ):
        sheet.wrapped_heatmap(PanelBox(left, left + 0.49, top, 48), vector, -(-count // 3), title, "neuron")
    _output_panel(sheet, activations, PanelBox(0, 1, 218, STRIP_HEIGHT))
    return sheet.figure()


def gate_activation(scene: LayerScene, gates: Tensor, activation: str) -> Figure:
    sheet = Worksheet(scene.palette, TITLE_HEIGHT + 180 + AXIS_HEIGHT)
    _activation_panel(sheet, PanelBox(0, 1, TITLE_HEIGHT, 180), scene.activations.pre_activation, gates, activation, "gate")
    return sheet.figure()


def _linear_label(activations: LayerActivations) -> str:
    return "× matrix" + " + bias" * ("mlp" not in activations.unbiased)


def _input_panel(sheet: Worksheet, activations: LayerActivations, right: float, pre_norm: bool) -> None:
    vector = activations.after_attention.result
    title = f"<b>After attention{', normalised' * pre_norm}</b>: {len(vector):,} numbers"
    sheet.heatmap(PanelBox(0, right, TITLE_HEIGHT, STRIP_HEIGHT), vector, RowLabels.named("in"), title)


def _output_panel(sheet: Worksheet, activations: LayerActivations, box: PanelBox) -> None:
    vector = activations.after_feed_forward.added
    title = f"<b>Narrow</b>, {_linear_label(activations)}: {len(vector):,} numbers"
    sheet.heatmap(box, vector, RowLabels.named("out"), title, "dimension")
    if "mlp" in activations.unbiased:
        sheet.own_scale("out", 196, 80)


def _activation_panel(sheet: Worksheet, box: PanelBox, before: Tensor, after: Tensor, activation: str, unit: str) -> None:
    grid = {"showgrid": True, "zeroline": True}
    axes = sheet.panel(
        box,
        f"<b>The bend</b>: a dot for each {unit}",
        grid | {"title": {"text": f"before {activation}"}},
        grid | {"title": {"text": f"after {activation}"}},
    )
    points = {"x": before.numpy(), "y": after.numpy(), "text": np.arange(len(after))}
    look = {"type": "scatter", "mode": "markers", "marker": {"color": sheet.palette.ink, "size": 5, "opacity": 0.5}}
    hover = unit + " %{text}<br>%{x:.3~g} → <b>%{y:.3~g}</b><extra></extra>"
    sheet.traces.append(points | look | {"hovertemplate": hover} | axes)
