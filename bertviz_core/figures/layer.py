"""A picture for each step of a token's way through one head. The later steps are in layer_rest.py."""

from operator import mul

import numpy as np

from bertviz_core.analysis.journey import ROLES
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart, escaped, signed_colours, weight_colours
from bertviz_core.figures.layer_rest import add_and_norm, feed_forward, concat, output_projection
from bertviz_core.figures.layer_scene import AXIS_HEIGHT, STRIP_HEIGHT, TITLE_HEIGHT, LayerScene, sparkline
from bertviz_core.figures.spec import Figure
from bertviz_core.figures.worksheet import PanelBox, RowLabels, Worksheet, colour_limit
from bertviz_core.wording import number, operands

__all__ = ["AXIS", "STRIP", "TITLE", "Scene", "add_and_norm", "feed_forward", "join", "output_projection", "sketch"]
__all__ += ["inputs", "mix", "one_dot_product", "projection", "queries_keys_values", "scores", "softmax"]

_COLUMNS = (0, 0.28), (0.3, 0.58), (0.6, 0.72)  # where the keys, the products and their sums stand
_COLUMNS_WITH_BIAS = (0, 0.21), (0.23, 0.44), (0.46, 0.585)


def inputs(scene: LayerScene) -> Figure:
    activations, sheet = scene.activations, Worksheet(scene.palette, TITLE_HEIGHT + scene.rows_height + AXIS_HEIGHT)
    title = f"<b>What enters layer {activations.layer}</b>: one vector for each token"
    sheet.heatmap(PanelBox(0, 1, TITLE_HEIGHT, scene.rows_height), activations.layer_input[scene.shown], scene.rows, title, "dimension", "token")
    sheet.outline(scene.row_box(activations.token, TITLE_HEIGHT), scene.palette.chosen)
    return sheet.figure(scale_height=min(150, scene.rows_height + AXIS_HEIGHT))


def projection(scene: LayerScene, role: str, pre_norm: bool = False) -> Figure:
    """The input lies along the matrix's columns, and the result along its rows."""
    activations, palette = scene.activations, scene.palette
    matrix, result = activations.matrices[role].numpy(), activations.projected[role][activations.token].numpy()
    d, width = matrix.shape
    top, height, right = 2 * TITLE_HEIGHT + STRIP_HEIGHT + 4, 192, 0.86
    sheet = Worksheet(palette, top + height + AXIS_HEIGHT)
    vector = RowLabels.named(escaped(scene.token_label, 14))
    title = f"<b>{'Normalised input' if pre_norm else 'Input'}</b>, {width} numbers"
    sheet.heatmap(PanelBox(0, right, TITLE_HEIGHT, STRIP_HEIGHT), activations.attention_input[activations.token], vector, title)

    down = {"range": [d - 0.5, -0.5]}
    kind = "a slice only copies" if activations.switches.slices else "learned"
    across = "input dimension" + f" (the frame is slice {activations.head})" * activations.has_slices
    shared = activations.kv_group_size > 1 and role != "query"
    whose = f"the {role} matrix of {scene.kv_group}" if shared else f"head {activations.head}’s {role} matrix"
    axes = sheet.panel(
        PanelBox(0, right, top, height),
        f"<b>× {whose}</b>, {d} × {width}: {kind}",
        {"title": {"text": across}},
        down | {"title": {"text": f"{role} dimension"}},
    )
    hover = f"input dimension %{{x}}<br>{role} dimension %{{y}}<br><b>%{{z:.3f}}</b><extra></extra>"
    colours = signed_colours(palette, colour_limit(matrix)) | {"colorbar": sheet.colour_bar("matrix", 160, 108)}
    sheet.traces.append({"type": "heatmap", "z": matrix, "hovertemplate": hover} | colours | axes)
    if activations.has_slices:
        part = activations.own_slice
        sheet.outline(PanelBox(right * part.start / width, right * part.stop / width, top, height), palette.ink)

    title = f"<b>{'' if activations.switches.slices or 'qkv' in activations.unbiased else '+ bias '}= {role}</b>"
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
    activations, palette, rows, shown, height = scene.activations, scene.palette, scene.rows, scene.shown, scene.rows_height
    top = 2 * TITLE_HEIGHT + STRIP_HEIGHT
    sheet = Worksheet(palette, top + height + AXIS_HEIGHT)
    word = f'<span style="color:{palette.chosen_ink}"><b>{escaped(scene.token_label, 14)}</b></span>'
    bias = activations.position_bias
    keys, products, dots = _COLUMNS if bias is None else _COLUMNS_WITH_BIAS
    sheet.heatmap(PanelBox(*keys, TITLE_HEIGHT, STRIP_HEIGHT - 2), activations.query, RowLabels(["query"], [word]), "<b>Query q</b>: this word…")
    sheet.heatmap(PanelBox(*keys, top, height), activations.vectors["key"][shown], rows, "<b>Keys k</b>", "dimension", "…looks at")
    sheet.heatmap(PanelBox(*products, top, height), activations.products[shown], rows, "Multiply<br><b>q × k</b>", "dimension")
    added, digits = "Add up the row<br><b>q · k</b>", 1 if bias is None else 2
    sheet.bars(PanelBox(*dots, top, height), activations.dots[shown], rows, added, palette.faint, digits)
    divide = f"Scale<br><b>÷ √{len(activations.query)}</b>" if activations.is_scaled else "Not scaled<br><b>÷ 1</b>"
    if bias is not None:
        sheet.bars(PanelBox(0.6, 0.72, top, height), bias[shown], rows, "Learned<br><b>distance bias</b>", palette.faint)
        divide = f"{'÷ √d, then add' if activations.is_scaled else 'Add the two'}<br><b>score</b>"
    hidden = scene.where_masked("−∞")
    sheet.bars(PanelBox(0.735, 0.85, top, height), activations.scores[shown], rows, divide, palette.faint, overrides=hidden)
    weight = "Softmax<br><b>weight</b>, 0 to 1"
    sheet.bars(PanelBox(0.865, 1, top, height), activations.weights[shown], rows, weight, palette.attention, top=1)
    sheet.outline(scene.row_box(scene.target, top), palette.attention)
    return sheet.figure(top, min(150, height + AXIS_HEIGHT))


def one_dot_product(scene: LayerScene) -> Figure:
    """The framed row of `scores`, close up: which dimensions make the match."""
    activations, palette = scene.activations, scene.palette
    products = activations.products[scene.target].numpy()
    lines = []
    for query, key in zip(activations.query.tolist(), activations.vectors["key"][scene.target].tolist(), strict=True):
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
    activations, palette, rows, shown, height = scene.activations, scene.palette, scene.rows, scene.shown, scene.rows_height
    top = 2 * TITLE_HEIGHT
    whole = len(shown) == len(scene.labels)
    sheet = Worksheet(palette, top + height + (115 if whole else 150))  # the matrix has slanted labels below it
    hidden = scene.where_masked("−∞")
    first = PanelBox(0, 0.135, top, height)
    sheet.bars(first, activations.scores[shown], rows, "<b>Score</b>", palette.faint, overrides=hidden, y_title="…looks at")
    raised = "Make positive<br><b>exp(score − top)</b>"
    sheet.bars(PanelBox(0.15, 0.285, top, height), activations.exponentials[shown], rows, raised, palette.faint, top=1)
    divided = f"÷ their sum, {activations.exponentials.sum():.2f}<br><b>weight</b>"
    sheet.bars(PanelBox(0.3, 0.435, top, height), activations.weights[shown], rows, divided, palette.attention, top=1)
    other = f"To compare<br><b>{'without' if activations.is_scaled else 'with'} ÷ √d</b>"
    weights = activations.weights_with_scaling(not activations.is_scaled)[shown]
    sheet.bars(PanelBox(0.45, 0.585, top, height), weights, rows, other, palette.weights[2], top=1)
    sheet.outline(scene.row_box(scene.target, top, 0.59), palette.attention)

    step = -(-len(rows) // 20)
    across = rows.axis() | {"tickvals": list(range(0, len(rows), step)), "ticktext": list(rows.ticks[::step])}
    axes = sheet.panel(
        PanelBox(0.7, 1, top, height),
        f"The same for every word<br><b>{'The whole head' if whole else 'The head, among these tokens'}</b>",
        across | {"title": {"text": "…looks at"}, "tickangle": -60},
        rows.axis() | {"range": [len(rows) - 0.5, -0.5], "title": {"text": "this word…"}},
    )
    cells = {"z": activations.attention[shown][:, shown].numpy(), "x": list(rows.names), "y": list(rows.names)}
    look = {"xgap": 1, "ygap": 1, "colorbar": sheet.colour_bar("weight", top, min(150, height + AXIS_HEIGHT))}
    hover = "%{y} looks at %{x}<br><b>%{z:.4~g}</b><extra></extra>"
    sheet.traces.append({"type": "heatmap", "hovertemplate": hover} | cells | look | weight_colours(palette) | axes)
    sheet.outline(scene.row_box(activations.token, top)._replace(left=0.7), palette.chosen)
    return sheet.figure()


def weighted_sum(scene: LayerScene) -> Figure:
    activations, palette, rows, shown, height = scene.activations, scene.palette, scene.rows, scene.shown, scene.rows_height
    below = TITLE_HEIGHT + height + TITLE_HEIGHT + 2
    sheet = Worksheet(palette, below + STRIP_HEIGHT + AXIS_HEIGHT)
    first = PanelBox(0, 0.14, TITLE_HEIGHT, height)
    sheet.bars(first, activations.weights[shown], rows, "<b>Weight</b>", palette.attention, top=1, y_title="…looks at")
    sheet.heatmap(PanelBox(0.16, 0.5, TITLE_HEIGHT, height), activations.vectors["value"][shown], rows, "<b>× value v</b>", "dimension")
    sheet.heatmap(PanelBox(0.52, 0.86, TITLE_HEIGHT, height), activations.weighted_values[shown], rows, "<b>= weighted value</b>")
    sheet.bars(PanelBox(0.88, 1, TITLE_HEIGHT, height), activations.value_norms[shown], rows, "<b>Its length</b>", palette.faint)
    result = PanelBox(0.52, 0.86, below, STRIP_HEIGHT)
    title = f"Add up each column: <b>head {activations.head}’s output</b>"
    sheet.heatmap(result, activations.head_output, RowLabels.named("output"), title, "dimension")
    sheet.outline(scene.row_box(scene.target, TITLE_HEIGHT), palette.attention)
    sheet.outline(result, palette.chosen)
    return sheet.figure(scale_height=min(150, height + AXIS_HEIGHT))
