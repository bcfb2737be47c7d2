"""A picture for each step of a token's way through one head. The later steps are in layer_rest.py."""

from operator import mul

import numpy as np

from bertviz_core.analysis.journey import ROLES
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart, escaped, signed_colours, weight_colours
from bertviz_core.figures.layer_rest import add_and_norm, feed_forward, join, output_projection
from bertviz_core.figures.layer_scene import AXIS, STRIP, TITLE, Scene, sketch
from bertviz_core.figures.spec import Figure
from bertviz_core.figures.worksheet import Box, Rows, Worksheet, colour_limit
from bertviz_core.wording import number, operands

__all__ = ["AXIS", "STRIP", "TITLE", "Scene", "add_and_norm", "feed_forward", "join", "output_projection", "sketch"]
__all__ += ["inputs", "mix", "one_dot_product", "projection", "queries_keys_values", "scores", "softmax"]

_COLUMNS = (0, 0.28), (0.3, 0.58), (0.6, 0.72)  # where the keys, the products and their sums stand
_COLUMNS_WITH_BIAS = (0, 0.21), (0.23, 0.44), (0.46, 0.585)


def inputs(scene: Scene) -> Figure:
    journey, sheet = scene.journey, Worksheet(scene.palette, TITLE + scene.tall + AXIS)
    title = f"<b>What enters layer {journey.layer}</b>: one vector for each token"
    sheet.heat(Box(0, 1, TITLE, scene.tall), journey.arrived[scene.shown], scene.rows, title, "dimension", "token")
    sheet.outline(scene.row(journey.token, TITLE), scene.palette.chosen)
    return sheet.figure(scale_height=min(150, scene.tall + AXIS))


def projection(scene: Scene, role: str, pre_norm: bool = False) -> Figure:
    """The input lies along the matrix's columns, and the result along its rows."""
    journey, palette = scene.journey, scene.palette
    matrix, result = journey.matrices[role].numpy(), journey.projected[role][journey.token].numpy()
    d, width = matrix.shape
    top, tall, right = 2 * TITLE + STRIP + 4, 192, 0.86
    sheet = Worksheet(palette, top + tall + AXIS)
    vector = Rows.named(escaped(scene.word, 14))
    title = f"<b>{'Normalised input' if pre_norm else 'Input'}</b>, {width} numbers"
    sheet.heat(Box(0, right, TITLE, STRIP), journey.inputs[journey.token], vector, title)

    down = {"range": [d - 0.5, -0.5]}
    kind = "a slice only copies" if journey.switches.slices else "learned"
    across = "input dimension" + f" (the frame is slice {journey.head})" * journey.has_slices
    shared = journey.sharing > 1 and role != "query"
    whose = f"the {role} matrix of {scene.sharers}" if shared else f"head {journey.head}’s {role} matrix"
    axes = sheet.panel(
        Box(0, right, top, tall),
        f"<b>× {whose}</b>, {d} × {width}: {kind}",
        {"title": {"text": across}},
        down | {"title": {"text": f"{role} dimension"}},
    )
    hover = f"input dimension %{{x}}<br>{role} dimension %{{y}}<br><b>%{{z:.3f}}</b><extra></extra>"
    colours = signed_colours(palette, colour_limit(matrix)) | {"colorbar": sheet.colour_bar("matrix", 160, 108)}
    sheet.traces.append({"type": "heatmap", "z": matrix, "hovertemplate": hover} | colours | axes)
    if journey.has_slices:
        part = journey.own_slice
        sheet.outline(Box(right * part.start / width, right * part.stop / width, top, tall), palette.ink)

    title = f"<b>{'' if journey.switches.slices or 'qkv' in journey.unbiased else '+ bias '}= {role}</b>"
    axes = sheet.panel(Box(0.885, 0.96, top, tall), title, {"visible": False}, down | {"visible": False})
    hover = f"{role} dimension %{{y}}<br><b>%{{z:.3f}}</b><extra></extra>"
    sheet.traces.append(
        {"type": "heatmap", "z": result[:, None], "coloraxis": "coloraxis", "hovertemplate": hover} | axes
    )
    return sheet.figure(scale_height=108)


def queries_keys_values(scene: Scene) -> Figure:
    sheet = Worksheet(scene.palette, TITLE + scene.tall + AXIS)
    titles = ("<b>Queries</b>: what each seeks", "<b>Keys</b>: what each offers", "<b>Values</b>: what each hands on")
    for index, (role, title) in enumerate(zip(ROLES, titles, strict=True)):
        box = Box(0.34 * index, 0.34 * index + 0.32, TITLE, scene.tall)
        vectors = scene.journey.projected[role][scene.shown]
        sheet.heat(box, vectors, scene.rows, title, "dimension", "" if index else "token")
    sheet.outline(scene.row(scene.journey.token, TITLE), scene.palette.chosen)
    return sheet.figure(scale_height=min(150, scene.tall + AXIS))


def scores(scene: Scene) -> Figure:
    """From the query and the keys to the weights, left to right."""
    journey, palette, rows, shown, tall = scene.journey, scene.palette, scene.rows, scene.shown, scene.tall
    top = 2 * TITLE + STRIP
    sheet = Worksheet(palette, top + tall + AXIS)
    word = f'<span style="color:{palette.chosen_ink}"><b>{escaped(scene.word, 14)}</b></span>'
    bias = journey.distance_bias
    keys, products, dots = _COLUMNS if bias is None else _COLUMNS_WITH_BIAS
    sheet.heat(Box(*keys, TITLE, STRIP - 2), journey.query, Rows(["query"], [word]), "<b>Query q</b>: this word…")
    sheet.heat(Box(*keys, top, tall), journey.vectors["key"][shown], rows, "<b>Keys k</b>", "dimension", "…looks at")
    sheet.heat(Box(*products, top, tall), journey.products[shown], rows, "Multiply<br><b>q × k</b>", "dimension")
    added, digits = "Add up the row<br><b>q · k</b>", 1 if bias is None else 2
    sheet.bars(Box(*dots, top, tall), journey.dots[shown], rows, added, palette.faint, digits)
    divide = f"Scale<br><b>÷ √{len(journey.query)}</b>" if journey.divided else "Not scaled<br><b>÷ 1</b>"
    if bias is not None:
        sheet.bars(Box(0.6, 0.72, top, tall), bias[shown], rows, "Learned<br><b>distance bias</b>", palette.faint)
        divide = f"{'÷ √d, then add' if journey.divided else 'Add the two'}<br><b>score</b>"
    hidden = scene.if_hidden("−∞")
    sheet.bars(Box(0.735, 0.85, top, tall), journey.scores[shown], rows, divide, palette.faint, instead=hidden)
    weight = "Softmax<br><b>weight</b>, 0 to 1"
    sheet.bars(Box(0.865, 1, top, tall), journey.weights[shown], rows, weight, palette.attention, top=1)
    sheet.outline(scene.row(scene.target, top), palette.attention)
    return sheet.figure(top, min(150, tall + AXIS))


def one_dot_product(scene: Scene) -> Figure:
    """The framed row of `scores`, close up: which dimensions make the match."""
    journey, palette = scene.journey, scene.palette
    products = journey.products[scene.target].numpy()
    lines = []
    for query, key in zip(journey.query.tolist(), journey.vectors["key"][scene.target].tolist(), strict=True):
        product = number(query * key)
        lines.append(f"{' × '.join(operands(product, mul, query, key))} = <b>{product}</b>")
    terms = spec.bar(
        y=products,
        name=f"q of {escaped(scene.word)} × k of {escaped(scene.labels[scene.target])}",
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


def softmax(scene: Scene) -> Figure:
    journey, palette, rows, shown, tall = scene.journey, scene.palette, scene.rows, scene.shown, scene.tall
    top = 2 * TITLE
    whole = len(shown) == len(scene.labels)
    sheet = Worksheet(palette, top + tall + (115 if whole else 150))  # the matrix has slanted labels below it
    hidden = scene.if_hidden("−∞")
    first = Box(0, 0.135, top, tall)
    sheet.bars(first, journey.scores[shown], rows, "<b>Score</b>", palette.faint, instead=hidden, y_title="…looks at")
    raised = "Make positive<br><b>exp(score − top)</b>"
    sheet.bars(Box(0.15, 0.285, top, tall), journey.exponentials[shown], rows, raised, palette.faint, top=1)
    divided = f"÷ their sum, {journey.exponentials.sum():.2f}<br><b>weight</b>"
    sheet.bars(Box(0.3, 0.435, top, tall), journey.weights[shown], rows, divided, palette.attention, top=1)
    other = f"To compare<br><b>{'without' if journey.divided else 'with'} ÷ √d</b>"
    weights = journey.weights_if(not journey.divided)[shown]
    sheet.bars(Box(0.45, 0.585, top, tall), weights, rows, other, palette.weights[2], top=1)
    sheet.outline(scene.row(scene.target, top, 0.59), palette.attention)

    step = -(-len(rows) // 20)
    across = rows.axis() | {"tickvals": list(range(0, len(rows), step)), "ticktext": list(rows.ticks[::step])}
    axes = sheet.panel(
        Box(0.7, 1, top, tall),
        f"The same for every word<br><b>{'The whole head' if whole else 'The head, among these tokens'}</b>",
        across | {"title": {"text": "…looks at"}, "tickangle": -60},
        rows.axis() | {"range": [len(rows) - 0.5, -0.5], "title": {"text": "this word…"}},
    )
    cells = {"z": journey.attention[shown][:, shown].numpy(), "x": list(rows.names), "y": list(rows.names)}
    look = {"xgap": 1, "ygap": 1, "colorbar": sheet.colour_bar("weight", top, min(150, tall + AXIS))}
    hover = "%{y} looks at %{x}<br><b>%{z:.4~g}</b><extra></extra>"
    sheet.traces.append({"type": "heatmap", "hovertemplate": hover} | cells | look | weight_colours(palette) | axes)
    sheet.outline(scene.row(journey.token, top)._replace(left=0.7), palette.chosen)
    return sheet.figure()


def mix(scene: Scene) -> Figure:
    journey, palette, rows, shown, tall = scene.journey, scene.palette, scene.rows, scene.shown, scene.tall
    below = TITLE + tall + TITLE + 2
    sheet = Worksheet(palette, below + STRIP + AXIS)
    first = Box(0, 0.14, TITLE, tall)
    sheet.bars(first, journey.weights[shown], rows, "<b>Weight</b>", palette.attention, top=1, y_title="…looks at")
    sheet.heat(Box(0.16, 0.5, TITLE, tall), journey.vectors["value"][shown], rows, "<b>× value v</b>", "dimension")
    sheet.heat(Box(0.52, 0.86, TITLE, tall), journey.weighted_values[shown], rows, "<b>= weighted value</b>")
    sheet.bars(Box(0.88, 1, TITLE, tall), journey.value_lengths[shown], rows, "<b>Its length</b>", palette.faint)
    result = Box(0.52, 0.86, below, STRIP)
    title = f"Add up each column: <b>head {journey.head}’s output</b>"
    sheet.heat(result, journey.head_output, Rows.named("output"), title, "dimension")
    sheet.outline(scene.row(scene.target, TITLE), palette.attention)
    sheet.outline(result, palette.chosen)
    return sheet.figure(scale_height=min(150, tall + AXIS))
