"""The pictures of the rest of a layer: joining, projecting, the sums, the norms and the feed-forward step."""

import numpy as np
from torch import Tensor

from bertviz_core.analysis.journey import AddAndNorm, Journey
from bertviz_core.figures.base import escaped
from bertviz_core.figures.layer_scene import AXIS, STRIP, TITLE, Scene
from bertviz_core.figures.spec import Figure
from bertviz_core.figures.worksheet import Box, Rows, Worksheet, signed
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import leaders, number


def _head_rows(scene: Scene) -> Rows:
    """Each head, and the token that it looks at most."""
    tops = map(leaders, scene.journey.all_weights)
    names = (escaped(scene.labels[top[0]], 14) if len(top) == 1 else f"({len(top)} tie)" for top in tops)
    return Rows.named(*(f"{head} → {name}" for head, name in enumerate(names, 1)))


def join(scene: Scene) -> Figure:
    """A staircase: each head's output stands over its place in the joined vector."""
    journey, rows = scene.journey, _head_rows(scene)
    heads, d = journey.head_outputs.shape
    step = 20 if heads > 6 else 36
    below = TITLE + step * heads + TITLE + 2
    sheet = Worksheet(scene.palette, below + STRIP + AXIS)
    stairs = np.full((heads, heads, d), np.nan)
    stairs[range(heads), range(heads)] = journey.head_outputs.numpy()
    title = f"<b>Each head’s output</b>, {d} numbers"
    sheet.heat(Box(0, 1, TITLE, step * heads), stairs.reshape(heads, -1), rows, title, "", "head → its top token")
    title = f"<b>End to end</b>, {heads * d} numbers"
    sheet.heat(Box(0, 1, below, STRIP), journey.head_outputs.flatten(), Rows.named("joined"), title, "dimension")
    left, right = (journey.head - 1) / heads, journey.head / heads
    sheet.outline(Box(left, right, TITLE + step * (journey.head - 1), step), scene.palette.chosen)
    sheet.outline(Box(left, right, below, STRIP), scene.palette.chosen)
    return sheet.figure(scale_height=min(150, below))


def output_projection(scene: Scene) -> Figure:
    journey, palette, heads = scene.journey, scene.palette, _head_rows(scene)
    step = 19 if len(heads) > 6 else 36
    tall = step * len(heads)
    has_bias = "output" not in journey.unbiased
    below = TITLE + tall + step * has_bias + TITLE + 2
    sheet = Worksheet(palette, below + STRIP + AXIS)
    title = "<b>What each head writes</b>: its output × its part of the output matrix"
    sheet.heat(Box(0, 0.86, TITLE, tall), journey.contributions, heads, title, "", "head → its top token")
    sheet.bars(Box(0.88, 1, TITLE, tall), journey.contribution_lengths, heads, "<b>Its length</b>", palette.faint)
    if has_bias:
        sheet.heat(Box(0, 0.86, TITLE + tall, step), journey.output_bias, Rows.named("bias"))
    title = "Add up each column: <b>attention’s output</b>"
    sheet.heat(Box(0, 0.86, below, STRIP), journey.after_attention.added, Rows.named("sum"), title, "dimension")
    sheet.outline(Box(0, 1, TITLE + step * (journey.head - 1), step), palette.chosen)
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


def _line(name: str) -> Rows:
    return Rows([name], [f"<b>{name}</b>" if name.startswith("=") else name])


def add_and_norm(numbers: AddAndNorm, branch: str, palette: Palette, add: bool = True, norm: bool = True) -> Figure:
    """A pre-norm block does the two halves at different times."""
    adding = {f"what entered {branch}": numbers.kept, f"+ {branch}’s output": numbers.added, "= sum": numbers.total}
    lines = (adding if add else {"the running sum": numbers.total}) | (_norm_lines(numbers) if norm else {})
    sheet = Worksheet(palette, 40 * len(lines) + AXIS)
    two_scales = norm and not add and not numbers.biased  # T5's running sum is hundreds of times its normalised copy
    for index, (name, vector) in enumerate(lines.items()):
        box, last = Box(0, 0.82, 6 + 40 * index, 32), index == len(lines) - 1
        sheet.heat(box, vector, _line(name), x_title="dimension" if last else "")
        if two_scales and not index:
            sheet.own_scale("the sum", 10, 80)
        sheet.note(_summary(vector, numbers.centred), 0.825, box.top + 27)
    sheet.outline(box, palette.chosen)
    return sheet.figure(112, 80) if two_scales else sheet.figure(6, min(150, sheet.height - 12))


def head_norms(scene: Scene, query: AddAndNorm, key: AddAndNorm) -> Figure:
    """The token's query beside the key that it looks at."""
    titles = f"<b>Query</b> of {escaped(scene.word)}", f"<b>Key</b> of {escaped(scene.labels[scene.target])}"
    sheet = Worksheet(scene.palette, TITLE + 40 * (1 + len(_norm_lines(query))) + AXIS)
    for left, numbers, title in zip((0, 0.51), (query, key), titles, strict=True):
        lines = {"as projected": numbers.total} | _norm_lines(numbers)
        for index, (name, vector) in enumerate(lines.items()):
            box, last = Box(left, left + 0.38, TITLE + 40 * index, 32), index == len(lines) - 1
            sheet.heat(box, vector, _line(name), "" if index else title, "dimension" if last else "")
            sheet.note(_summary(vector, centred=False), box.right + 0.005, box.top + 27)
        sheet.outline(box, scene.palette.attention if left else scene.palette.chosen)
    return sheet.figure()


def feed_forward(scene: Scene, activation: str, pre_norm: bool = False) -> Figure:
    """The four vectors, and beside them the bend that the neurons went through."""
    if (gates := scene.journey.gates) is not None and (second := scene.journey.widened_again) is not None:
        return _gated(scene, gates, second, activation, pre_norm)
    journey, palette, numbers = scene.journey, scene.palette, scene.journey.after_feed_forward
    width, neurons, right = len(numbers.kept), len(journey.neurons), 0.7
    columns = max(width, -(-neurons // 4))
    sheet = Worksheet(palette, 296 + AXIS)
    _read(sheet, journey, right, pre_norm)
    title = f"<b>Widen</b>, {_by_matrix(journey)}: {neurons:,} neurons"
    sheet.folded(Box(0, right, 76, 68), journey.widened, columns, title, "neuron")
    sheet.folded(Box(0, right, 174, 68), journey.neurons, columns, f"<b>Bend</b> with {activation}", "neuron")
    _narrowed(sheet, journey, Box(0, right, 272, STRIP))
    _bend(sheet, Box(0.78, 1, TITLE, 272), journey.widened, journey.neurons, activation, "neuron")
    return sheet.figure()


def _gated(scene: Scene, gates: Tensor, second: Tensor, activation: str, pre_norm: bool) -> Figure:
    """Two widenings side by side. The left one is bent, and then multiplies the right one."""
    journey, sheet = scene.journey, Worksheet(scene.palette, 242 + AXIS)
    count, by = len(journey.neurons), _by_matrix(journey)
    _read(sheet, journey, 1, pre_norm)
    for left, top, vector, title in (
        (0, 72, journey.widened, f"<b>1 Widen</b>, {by}: {count:,} numbers"),
        (0, 145, gates, f"<b>2 Bend</b> them with {activation}: the gates"),
        (0.51, 72, second, f"<b>3 Widen again</b>, {by.replace('×', '× another')}"),
        (0.51, 145, journey.neurons, "<b>4 Multiply</b> 2 by 3, number by number: the neurons"),
    ):
        sheet.folded(Box(left, left + 0.49, top, 48), vector, -(-count // 3), title, "neuron")
    _narrowed(sheet, journey, Box(0, 1, 218, STRIP))
    return sheet.figure()


def gate_bend(scene: Scene, gates: Tensor, activation: str) -> Figure:
    sheet = Worksheet(scene.palette, TITLE + 180 + AXIS)
    _bend(sheet, Box(0, 1, TITLE, 180), scene.journey.widened, gates, activation, "gate")
    return sheet.figure()


def _by_matrix(journey: Journey) -> str:
    return "× matrix" + " + bias" * ("mlp" not in journey.unbiased)


def _read(sheet: Worksheet, journey: Journey, right: float, pre_norm: bool) -> None:
    vector = journey.after_attention.result
    title = f"<b>After attention{', normalised' * pre_norm}</b>: {len(vector):,} numbers"
    sheet.heat(Box(0, right, TITLE, STRIP), vector, Rows.named("in"), title)


def _narrowed(sheet: Worksheet, journey: Journey, box: Box) -> None:
    vector = journey.after_feed_forward.added
    title = f"<b>Narrow</b>, {_by_matrix(journey)}: {len(vector):,} numbers"
    sheet.heat(box, vector, Rows.named("out"), title, "dimension")
    if "mlp" in journey.unbiased:
        sheet.own_scale("out", 196, 80)


def _bend(sheet: Worksheet, box: Box, before: Tensor, after: Tensor, activation: str, unit: str) -> None:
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
