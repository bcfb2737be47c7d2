"""A figure for each step of one token's way through a layer."""

from operator import mul

import numpy as np
import torch
from torch import Tensor

from bertviz_core.analysis.layer_activations import ROLES, AddAndNorm, LayerActivations, RopeRotation, rope_pairs
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart, escaped, signed, signed_colours, weight_colours
from bertviz_core.figures.spec import Figure
from bertviz_core.figures.strips import visible_range
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import argmax_ties, number, operands
from pages.layer.scene import AXIS_HEIGHT, STRIP_HEIGHT, TITLE_HEIGHT, LayerScene
from pages.layer.worksheet import PanelBox, RowLabels, Worksheet, colour_limit

_COLUMNS = (0, 0.28), (0.3, 0.58), (0.6, 0.72)  # where the keys, the products and their sums stand
_COLUMNS_WITH_BIAS = (0, 0.21), (0.23, 0.44), (0.46, 0.585)
DIAL_SIZE = 132  # pixels
MAX_MATRIX_COLUMNS = 16  # as many as the panel beside the softmax can name


def inputs(scene: LayerScene) -> Figure:
    acts, sheet = scene.activations, Worksheet(scene.palette, TITLE_HEIGHT + scene.rows_height + AXIS_HEIGHT)
    title = f"<b>What enters layer {acts.layer}</b>: one vector for each token"
    sheet.heatmap(
        PanelBox(0, 1, TITLE_HEIGHT, scene.rows_height),
        acts.layer_input[scene.shown],
        scene.rows,
        title,
        "dimension",
        "token",
    )
    sheet.outline(scene.row_box(acts.token, TITLE_HEIGHT), scene.palette.chosen)
    return sheet.figure(scale_height=min(150, scene.rows_height + AXIS_HEIGHT))


def projection(scene: LayerScene, role: str, pre_norm: bool = False) -> Figure:
    """The input lies along the matrix's columns, and the result along its rows."""
    acts, palette = scene.activations, scene.palette
    matrix, result = acts.matrices[role].numpy(), acts.projected[role][acts.token].numpy()
    d, width = matrix.shape
    top, height, right = 2 * TITLE_HEIGHT + STRIP_HEIGHT + 4, 192, 0.86
    sheet = Worksheet(palette, top + height + AXIS_HEIGHT)
    vector = RowLabels.named(escaped(scene.token_label, 14))
    title = f"<b>{'Normalised input' if pre_norm else 'Input'}</b>, {width} numbers"
    sheet.heatmap(PanelBox(0, right, TITLE_HEIGHT, STRIP_HEIGHT), acts.attention_input[acts.token], vector, title)

    down = {"range": [d - 0.5, -0.5]}
    kind = "a slice only copies" if acts.switches.slices else "learned"
    across = f"input dimension (the frame is slice {acts.head})" if acts.switches.slices else "input dimension"
    shared = acts.kv_group_size > 1 and role != "query"
    whose = f"the {role} matrix of {scene.kv_group}" if shared else f"head {acts.head}’s {role} matrix"
    axes = sheet.panel(
        PanelBox(0, right, top, height),
        f"<b>× {whose}</b>, {d} × {width}: {kind}",
        {"title": {"text": across}},
        down | {"title": {"text": f"{role} dimension"}},
    )
    hover = f"input dimension %{{x}}<br>{role} dimension %{{y}}<br><b>%{{z:.3f}}</b><extra></extra>"
    colours = signed_colours(palette, colour_limit(matrix)) | {"colorbar": sheet.colour_bar("matrix", 160, 108)}
    sheet.traces.append({"type": "heatmap", "z": matrix, "hovertemplate": hover} | colours | axes)
    if acts.switches.slices:
        part = acts.own_slice
        sheet.outline(PanelBox(right * part.start / width, right * part.stop / width, top, height), palette.ink)

    title = f"<b>{'' if acts.switches.slices or 'qkv' in acts.unbiased else '+ bias '}= {role}</b>"
    axes = sheet.panel(PanelBox(0.885, 0.96, top, height), title, {"visible": False}, down | {"visible": False})
    hover = f"{role} dimension %{{y}}<br><b>%{{z:.3f}}</b><extra></extra>"
    sheet.traces.append(
        {"type": "heatmap", "z": result[:, None], "coloraxis": "coloraxis", "hovertemplate": hover} | axes
    )
    return sheet.figure(scale_height=108)


def queries_keys_values(scene: LayerScene) -> Figure:
    sheet = Worksheet(scene.palette, TITLE_HEIGHT + scene.rows_height + AXIS_HEIGHT)
    titles = ("<b>Queries</b>: what each seeks", "<b>Keys</b>: what each offers", "<b>Values</b>: what each hands on")
    for index, (role, title) in enumerate(zip(ROLES, titles, strict=True)):
        box = PanelBox(0.34 * index, 0.34 * index + 0.32, TITLE_HEIGHT, scene.rows_height)
        vectors = scene.activations.projected[role][scene.shown]
        sheet.heatmap(box, vectors, scene.rows, title, "dimension", "" if index else "token")
    sheet.outline(scene.row_box(scene.activations.token, TITLE_HEIGHT), scene.palette.chosen)
    return sheet.figure(scale_height=min(150, scene.rows_height + AXIS_HEIGHT))


def scores(scene: LayerScene) -> Figure:
    """From the query and the keys to the weights, left to right."""
    acts, palette, rows, shown, height = (scene.activations, scene.palette, scene.rows, scene.shown, scene.rows_height)
    top = 2 * TITLE_HEIGHT + STRIP_HEIGHT
    sheet = Worksheet(palette, top + height + AXIS_HEIGHT)
    word = f'<span style="color:{palette.chosen_ink}"><b>{escaped(scene.token_label, 14)}</b></span>'
    bias = acts.position_bias
    keys, products, dots = _COLUMNS if bias is None else _COLUMNS_WITH_BIAS
    sheet.heatmap(
        PanelBox(*keys, TITLE_HEIGHT, STRIP_HEIGHT - 2),
        acts.query,
        RowLabels(["query"], [word]),
        "<b>Query q</b>: this word…",
    )
    sheet.heatmap(
        PanelBox(*keys, top, height), acts.vectors["key"][shown], rows, "<b>Keys k</b>", "dimension", "…looks at"
    )
    sheet.heatmap(PanelBox(*products, top, height), acts.products[shown], rows, "Multiply<br><b>q × k</b>", "dimension")
    added, digits = "Add up the row<br><b>q · k</b>", 1 if bias is None else 2
    sheet.bars(PanelBox(*dots, top, height), acts.dots[shown], rows, added, palette.faint, digits)
    divide = f"Scale<br><b>÷ √{len(acts.query)}</b>" if acts.is_scaled else "Not scaled<br><b>÷ 1</b>"
    if bias is not None:
        sheet.bars(
            PanelBox(0.6, 0.72, top, height), bias[shown], rows, "Learned<br><b>position bias</b>", palette.faint
        )
        divide = f"{'÷ √d, then add' if acts.is_scaled else 'Add the two'}<br><b>score</b>"
    hidden = scene.where_masked("−∞")
    sheet.bars(PanelBox(0.735, 0.85, top, height), acts.scores[shown], rows, divide, palette.faint, overrides=hidden)
    weight = "Softmax<br><b>weight</b>, 0 to 1"
    sheet.bars(PanelBox(0.865, 1, top, height), acts.weights[shown], rows, weight, palette.attention, top=1)
    sheet.outline(scene.row_box(scene.target, top), palette.attention)
    return sheet.figure(top, min(150, height + AXIS_HEIGHT))


def one_dot_product(scene: LayerScene) -> Figure:
    """The framed row of `scores`, close up: which dimensions make the match."""
    acts, palette = scene.activations, scene.palette
    products = acts.products[scene.target].numpy()
    lines = []
    for query, key in zip(acts.query.tolist(), acts.vectors["key"][scene.target].tolist(), strict=True):
        product = number(query * key)
        lines.append(f"{' × '.join(operands(product, mul, query, key))} = <b>{product}</b>")
    terms = spec.bar(
        y=products,
        name=f"q of {escaped(scene.token_label)} × k of {escaped(scene.labels[scene.target])}",
        marker_color=np.where(products < 0, palette.signed[0], palette.signed[-1]),
        customdata=lines,
        hovertemplate="dimension %{x}<br>%{customdata}<extra></extra>",
    )
    total = spec.scatter(
        y=products.cumsum(),
        name="running total, which ends at q · k",
        mode="lines",
        line={"color": palette.ink, "shape": "hvh", "width": 1.5},
        hovertemplate="up to dimension %{x}: <b>%{y:.3~g}</b><extra></extra>",
    )
    return chart(terms, total, height=220, x_title="dimension", y_title="product")


def softmax(scene: LayerScene) -> Figure:
    acts, palette, rows, shown, height = (scene.activations, scene.palette, scene.rows, scene.shown, scene.rows_height)
    top = 2 * TITLE_HEIGHT
    whole = len(shown) == len(scene.labels) <= MAX_MATRIX_COLUMNS
    sheet = Worksheet(palette, top + height + (115 if whole else 150))  # the matrix has slanted labels below it
    hidden = scene.where_masked("−∞")
    first = PanelBox(0, 0.135, top, height)
    sheet.bars(first, acts.scores[shown], rows, "<b>Score</b>", palette.faint, overrides=hidden, y_title="…looks at")
    raised = "Make positive<br><b>exp(score − top)</b>"
    sheet.bars(PanelBox(0.15, 0.285, top, height), acts.exponentials[shown], rows, raised, palette.faint, top=1)
    divided = f"÷ their sum, {acts.exponentials.sum():.2f}<br><b>weight</b>"
    sheet.bars(PanelBox(0.3, 0.435, top, height), acts.weights[shown], rows, divided, palette.attention, top=1)
    other = f"To compare<br><b>{'without' if acts.is_scaled else 'with'} ÷ √d</b>"
    weights = acts.weights_with_scaling(not acts.is_scaled)[shown]
    sheet.bars(PanelBox(0.45, 0.585, top, height), weights, rows, other, palette.weights[2], top=1)
    sheet.outline(scene.row_box(scene.target, top, 0.59), palette.attention)

    keys = visible_range(len(rows), shown.index(scene.target), MAX_MATRIX_COLUMNS)
    columns = RowLabels(rows.names[keys], rows.ticks[keys])
    cut = f" ({len(columns)} of the {len(rows)})" if len(columns) < len(rows) else ""
    axes = sheet.panel(
        PanelBox(0.7, 1, top, height),
        f"The same for every word<br><b>{'The whole head' if whole else 'The head, among these tokens'}</b>",
        columns.axis() | {"title": {"text": f"…looks at{cut}"}, "tickangle": -60},
        rows.axis() | {"range": [len(rows) - 0.5, -0.5], "title": {"text": "this word…"}},
    )
    cells = {"z": acts.attention[shown][:, shown[keys]].numpy(), "x": list(columns.names), "y": list(rows.names)}
    look = {"xgap": 1, "ygap": 1, "colorbar": sheet.colour_bar("weight", top, min(150, height + AXIS_HEIGHT))}
    hover = "%{y} looks at %{x}<br><b>%{z:.4~g}</b><extra></extra>"
    sheet.traces.append({"type": "heatmap", "hovertemplate": hover} | cells | look | weight_colours(palette) | axes)
    sheet.outline(scene.row_box(acts.token, top)._replace(left=0.7), palette.chosen)
    return sheet.figure()


def weighted_sum(scene: LayerScene) -> Figure:
    acts, palette, rows, shown, height = (scene.activations, scene.palette, scene.rows, scene.shown, scene.rows_height)
    below = TITLE_HEIGHT + height + TITLE_HEIGHT + 2
    sheet = Worksheet(palette, below + STRIP_HEIGHT + AXIS_HEIGHT)
    first = PanelBox(0, 0.14, TITLE_HEIGHT, height)
    sheet.bars(first, acts.weights[shown], rows, "<b>Weight</b>", palette.attention, top=1, y_title="…looks at")
    sheet.heatmap(
        PanelBox(0.16, 0.5, TITLE_HEIGHT, height), acts.vectors["value"][shown], rows, "<b>× value v</b>", "dimension"
    )
    sheet.heatmap(
        PanelBox(0.52, 0.86, TITLE_HEIGHT, height), acts.weighted_values[shown], rows, "<b>= weighted value</b>"
    )
    sheet.bars(
        PanelBox(0.88, 1, TITLE_HEIGHT, height), acts.value_norms[shown], rows, "<b>Its length</b>", palette.faint
    )
    result = PanelBox(0.52, 0.86, below, STRIP_HEIGHT)
    title = f"Add up each column: <b>head {acts.head}’s output</b>"
    sheet.heatmap(result, acts.head_output, RowLabels.named("output"), title, "dimension")
    sheet.outline(scene.row_box(scene.target, TITLE_HEIGHT), palette.attention)
    sheet.outline(result, palette.chosen)
    return sheet.figure(scale_height=min(150, height + AXIS_HEIGHT))


# RoPE


def pairs_to_show(count: int) -> list[int]:
    """From the fastest to the slowest. Most are early ones, since the late ones hardly move."""
    return sorted({0, count // 8, count // 4, count // 2, count - 1})


def _format_angle(angle: float) -> str:
    return f"{number(angle, 0 if angle >= 10 or not angle else 1)}°"


def _draw_rotation(
    sheet: Worksheet, axes: dict[str, str], name: str, colour: str, ends: Tensor, degrees: float
) -> None:
    """`ends` is (2, 2): a pair before and after RoPE. Whole turns are left out of the arc between them."""
    (a, b), (rotated_a, rotated_b) = ends.tolist()
    arc = complex(a, b) * np.exp(1j * np.radians(np.linspace(0, degrees % 360, 48)))
    line = {"type": "scatter", "mode": "lines", "line": {"color": colour, "width": 1}, "hoverinfo": "skip"}
    sheet.traces.append(line | {"x": arc.real.round(5), "y": arc.imag.round(5)} | axes)
    for x, y, rotated in ((a, b, False), (rotated_a, rotated_b, True)):
        hand = {
            "type": "scatter",
            "mode": "lines+markers+text",
            "name": f"{name} {'after' if rotated else 'before'} RoPE",
            "x": [0, x],
            "y": [0, y],
            "text": ["", f"<b>{name}</b>" if rotated else ""],
            "textposition": f"{'top' if y >= 0 else 'bottom'} {'right' if x >= 0 else 'left'}",
            "textfont": {"color": colour, "size": 15},
            "cliponaxis": False,
            "line": {"color": colour, "width": 3 if rotated else 1.5, "dash": "solid" if rotated else "dot"},
            "marker": {"color": colour, "size": [0, 9], "symbol": "circle" if rotated else "circle-open", "opacity": 1},
            "hovertemplate": "%{fullData.name}<br><b>%{x:.3~g}, %{y:.3~g}</b><extra></extra>",
        }
        sheet.traces.append(hand | axes)


def rope_dials(scene: LayerScene, rotation: RopeRotation) -> Figure:
    """A few pairs of dimensions, each as a plane with a scale of its own."""
    acts, palette, count = scene.activations, scene.palette, len(rotation.inv_freq)
    places = {"query": acts.token, "key": scene.target}
    colours = {"query": palette.chosen_ink, "key": palette.attention}
    ends = {  # each is (before and after, pairs, 2)
        role: torch.stack([rope_pairs(vectors[role][at]) for vectors in (rotation.unrotated, acts.vectors)])
        for role, at in places.items()
    }
    top, shown = TITLE_HEIGHT + 42, pairs_to_show(count)
    sheet = Worksheet(palette, top + DIAL_SIZE + 46)
    who = [
        f'<span style="color:{colours[role]}"><b>{role[0]}</b> of {escaped(scene.labels[at], 14)}</span>'
        for role, at in places.items()
    ]
    legend = "dotted before RoPE, solid after. Under each pair is its own part of q · k."
    sheet.note(f"{' and '.join(who)} in {len(shown)} of {count} pairs: {legend}", 0, TITLE_HEIGHT)
    for column, pair in enumerate(shown):
        box = PanelBox(column / len(shown), (column + 0.94) / len(shown), top, DIAL_SIZE)
        limit = 1.35 * max(float(both[:, pair].norm(dim=-1).max()) for both in ends.values()) or 1
        axis = {"range": [-limit, limit], "showticklabels": False, "zeroline": True, "constrain": "domain"}
        title = f"<b>Pair {pair}</b><br>dimensions {pair} → and {pair + count} ↑"
        axes = sheet.panel(box, title, axis | {"constraintoward": "left"}, axis)
        sheet.layout[f"yaxis{axes['yaxis'][1:]}"]["scaleanchor"] = axes["xaxis"]
        angles = {role: float(rotation.degrees(at)[pair]) for role, at in places.items()}
        for role, both in ends.items():
            _draw_rotation(sheet, axes, role[0], colours[role], both[:, pair], angles[role])
        before, after = (ends["query"][:, pair] * ends["key"][:, pair]).sum(dim=-1).tolist()
        turns = f"q turns {_format_angle(angles['query'])}, k {_format_angle(angles['key'])}"
        sheet.note(f"{turns}<br>q · k: {number(before)} → <b>{number(after)}</b>", box.left, sheet.height - 2)
    return sheet.figure()


def rope_vectors(scene: LayerScene, rotation: RopeRotation) -> Figure:
    """All the pairs: each has one number in the left half of a vector, and one in the right."""
    acts, step = scene.activations, TITLE_HEIGHT + 2 * STRIP_HEIGHT + 4
    sheet = Worksheet(scene.palette, 2 * step + AXIS_HEIGHT)
    for index, (role, at) in enumerate((("query", acts.token), ("key", scene.target))):
        box = PanelBox(0, 1, TITLE_HEIGHT + step * index, 2 * STRIP_HEIGHT)
        both = np.stack([rotation.unrotated[role][at].numpy(), acts.vectors[role][at].numpy()])
        title = f"<b>The whole {role}</b> of {escaped(scene.labels[at])}, at position {at}"
        sheet.heatmap(box, both, RowLabels.named("before", "rotated"), title, "dimension" if index else "")
    return sheet.figure()


# After the heads: concatenation, output projection, residual sums, norms and the feed-forward network


def _head_rows(scene: LayerScene) -> RowLabels:
    """Each head, and the token that it looks at most."""
    tops = map(argmax_ties, scene.activations.all_weights)
    names = (escaped(scene.labels[top[0]], 14) if len(top) == 1 else f"({len(top)} tie)" for top in tops)
    return RowLabels.named(*(f"{head} → {name}" for head, name in enumerate(names, 1)))


def concat(scene: LayerScene) -> Figure:
    """A staircase: each head's output stands over its place in the joined vector."""
    acts, rows = scene.activations, _head_rows(scene)
    heads, d = acts.head_outputs.shape
    step = 20 if heads > 6 else 36
    below = TITLE_HEIGHT + step * heads + TITLE_HEIGHT + 2
    sheet = Worksheet(scene.palette, below + STRIP_HEIGHT + AXIS_HEIGHT)
    stairs = np.full((heads, heads, d), np.nan)
    stairs[range(heads), range(heads)] = acts.head_outputs.numpy()
    title = f"<b>Each head’s output</b>, {d} numbers"
    sheet.heatmap(
        PanelBox(0, 1, TITLE_HEIGHT, step * heads), stairs.reshape(heads, -1), rows, title, "", "head → its top token"
    )
    title = f"<b>Concatenated</b>, {heads * d} numbers"
    sheet.heatmap(
        PanelBox(0, 1, below, STRIP_HEIGHT), acts.head_outputs.flatten(), RowLabels.named("joined"), title, "dimension"
    )
    left, right = (acts.head - 1) / heads, acts.head / heads
    sheet.outline(PanelBox(left, right, TITLE_HEIGHT + step * (acts.head - 1), step), scene.palette.chosen)
    sheet.outline(PanelBox(left, right, below, STRIP_HEIGHT), scene.palette.chosen)
    return sheet.figure(scale_height=min(150, below))


def output_projection(scene: LayerScene) -> Figure:
    acts, palette, heads = scene.activations, scene.palette, _head_rows(scene)
    step = 19 if len(heads) > 6 else 36
    height = step * len(heads)
    has_bias = "output" not in acts.unbiased
    below = TITLE_HEIGHT + height + (step if has_bias else 0) + TITLE_HEIGHT + 2
    sheet = Worksheet(palette, below + STRIP_HEIGHT + AXIS_HEIGHT)
    title = "<b>What each head writes</b>: its output × its part of the output matrix"
    sheet.heatmap(PanelBox(0, 0.86, TITLE_HEIGHT, height), acts.contributions, heads, title, "", "head → its top token")
    sheet.bars(
        PanelBox(0.88, 1, TITLE_HEIGHT, height), acts.contribution_norms, heads, "<b>Its length</b>", palette.faint
    )
    if has_bias:
        sheet.heatmap(PanelBox(0, 0.86, TITLE_HEIGHT + height, step), acts.output_bias, RowLabels.named("bias"))
    title = "Add up each column: <b>attention’s output</b>"
    sheet.heatmap(
        PanelBox(0, 0.86, below, STRIP_HEIGHT), acts.after_attention.added, RowLabels.named("sum"), title, "dimension"
    )
    sheet.outline(PanelBox(0, 1, TITLE_HEIGHT + step * (acts.head - 1), step), palette.chosen)
    return sheet.figure(scale_height=min(150, below))


def _summary(vector: Tensor, centred: bool) -> str:
    if not centred:
        return f"RMS {number(vector.square().mean().sqrt().item())}"
    return f"mean {signed(vector.mean().item())}, std {number(vector.std(correction=0).item())}"


def _norm_lines(numbers: AddAndNorm) -> dict[str, Tensor]:
    return {
        "− mean, ÷ std" if numbers.centred else "÷ its RMS": numbers.standardised,
        "× learned gain": numbers.gain,
        **({"+ learned bias": numbers.bias} if numbers.biased else {}),
        "= result": numbers.result,
    }


def _single_row(name: str) -> RowLabels:
    return RowLabels([name], [f"<b>{name}</b>" if name.startswith("=") else name])


def add_and_norm(numbers: AddAndNorm, branch: str, palette: Palette, add: bool = True, norm: bool = True) -> Figure:
    """A pre-norm block does the two halves at different times."""
    adding = {f"what entered {branch}": numbers.kept, f"+ {branch}’s output": numbers.added, "= sum": numbers.total}
    lines = (adding if add else {"residual stream": numbers.total}) | (_norm_lines(numbers) if norm else {})
    sheet = Worksheet(palette, 40 * len(lines) + AXIS_HEIGHT)
    two_scales = norm and not add and not numbers.biased  # T5's residual stream dwarfs its normalised copy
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
    """The four vectors, and beside them the activation function."""
    if (gates := scene.activations.gates) is not None and (up := scene.activations.up_projection) is not None:
        return _gated_feed_forward(scene, gates, up, activation, pre_norm)
    acts, palette, numbers = scene.activations, scene.palette, scene.activations.after_feed_forward
    width, neurons, right = len(numbers.kept), len(acts.neurons), 0.7
    columns = max(width, -(-neurons // 4))
    sheet = Worksheet(palette, 296 + AXIS_HEIGHT)
    _input_panel(sheet, acts, right, pre_norm)
    title = f"<b>Up projection</b>, {_linear_label(acts)}: {neurons:,} neurons"
    sheet.wrapped_heatmap(PanelBox(0, right, 76, 68), acts.pre_activation, columns, title, "neuron")
    sheet.wrapped_heatmap(
        PanelBox(0, right, 174, 68), acts.neurons, columns, f"<b>Activation function</b>: {activation}", "neuron"
    )
    _output_panel(sheet, acts, PanelBox(0, right, 272, STRIP_HEIGHT))
    _activation_panel(
        sheet, PanelBox(0.78, 1, TITLE_HEIGHT, 272), acts.pre_activation, acts.neurons, activation, "neuron"
    )
    return sheet.figure()


def _gated_feed_forward(scene: LayerScene, gates: Tensor, up: Tensor, activation: str, pre_norm: bool) -> Figure:
    """The gate projection on the left goes through the activation function, and multiplies the up projection."""
    acts, sheet = scene.activations, Worksheet(scene.palette, 242 + AXIS_HEIGHT)
    count, by = len(acts.neurons), _linear_label(acts)
    _input_panel(sheet, acts, 1, pre_norm)
    for left, top, vector, title in (
        (0, 72, acts.pre_activation, f"<b>1 Gate projection</b>, {by}: {count:,} numbers"),
        (0, 145, gates, f"<b>2 Activation function</b>, {activation}: the gates"),
        (0.51, 72, up, f"<b>3 Up projection</b>, {by.replace('×', '× another')}"),
        (0.51, 145, acts.neurons, "<b>4 Multiply</b> 2 by 3, number by number: the neurons"),
    ):
        sheet.wrapped_heatmap(PanelBox(left, left + 0.49, top, 48), vector, -(-count // 3), title, "neuron")
    _output_panel(sheet, acts, PanelBox(0, 1, 218, STRIP_HEIGHT))
    return sheet.figure()


def gate_activation(scene: LayerScene, gates: Tensor, activation: str) -> Figure:
    sheet = Worksheet(scene.palette, TITLE_HEIGHT + 180 + AXIS_HEIGHT)
    _activation_panel(
        sheet, PanelBox(0, 1, TITLE_HEIGHT, 180), scene.activations.pre_activation, gates, activation, "gate"
    )
    return sheet.figure()


def _linear_label(acts: LayerActivations) -> str:
    return "× matrix" if "mlp" in acts.unbiased else "× matrix + bias"


def _input_panel(sheet: Worksheet, acts: LayerActivations, right: float, pre_norm: bool) -> None:
    vector = acts.after_attention.result
    title = f"<b>After attention{', normalised' if pre_norm else ''}</b>: {len(vector):,} numbers"
    sheet.heatmap(PanelBox(0, right, TITLE_HEIGHT, STRIP_HEIGHT), vector, RowLabels.named("in"), title)


def _output_panel(sheet: Worksheet, acts: LayerActivations, box: PanelBox) -> None:
    vector = acts.after_feed_forward.added
    title = f"<b>Down projection</b>, {_linear_label(acts)}: {len(vector):,} numbers"
    sheet.heatmap(box, vector, RowLabels.named("out"), title, "dimension")
    if "mlp" in acts.unbiased:
        sheet.own_scale("out", 196, 80)


def _activation_panel(
    sheet: Worksheet, box: PanelBox, before: Tensor, after: Tensor, activation: str, unit: str
) -> None:
    grid = {"showgrid": True, "zeroline": True}
    axes = sheet.panel(
        box,
        f"<b>{activation}</b>: a dot for each {unit}",
        grid | {"title": {"text": f"before {activation}"}},
        grid | {"title": {"text": f"after {activation}"}},
    )
    points = {"x": before.numpy(), "y": after.numpy(), "text": np.arange(len(after))}
    look = {"type": "scatter", "mode": "markers", "marker": {"color": sheet.palette.ink, "size": 5, "opacity": 0.5}}
    hover = unit + " %{text}<br>%{x:.3~g} → <b>%{y:.3~g}</b><extra></extra>"
    sheet.traces.append(points | look | {"hovertemplate": hover} | axes)
