"""A picture for each step of a token's way through a layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from bertviz_core.analysis.layer import ROLES, AddAndNorm, Journey
from bertviz_core.figures import spec
from bertviz_core.figures.base import categories, chart, escaped, signed_colours, weight_colours
from bertviz_core.figures.spec import Figure
from bertviz_core.figures.worksheet import Box, Rows, Worksheet, colour_limit, signed
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import leaders, number

TITLE, AXIS, STRIP = 24, 42, 24  # pixels for a panel's title, for an axis with its name, and for one vector


@dataclass(frozen=True)
class Scene:
    """A journey, and how it is to be shown."""

    journey: Journey
    labels: Sequence[str]
    shown: list[int]  # the positions that get a row
    target: int  # the token looked at
    palette: Palette

    @property
    def word(self) -> str:
        return self.labels[self.journey.token]

    @property
    def rows(self) -> Rows:
        names = categories(self.labels)
        ticks = []
        for position in self.shown:
            tick = escaped(self.labels[position], 14)
            if len(self.shown) < len(self.labels):
                tick += f"\u200e ({position})"  # the mark keeps the number after a right-to-left word
            if position == self.journey.token:
                tick = f'<span style="color:{self.palette.chosen_ink}"><b>{tick}</b></span>'
            ticks.append(f"<b>{tick}</b>" if position == self.target else tick)
        return Rows([names[position] for position in self.shown], ticks)

    @property
    def tall(self) -> int:
        return len(self.shown) * (30 if len(self.shown) < 9 else 16)

    def row(self, position: int, top: int, right: float = 1) -> Box:
        step = self.tall // len(self.shown)
        return Box(0, right, top + step * self.shown.index(position), step)

    def if_hidden(self, text: str) -> list[str]:
        return ["" if self.journey.visible[position] else text for position in self.shown]


def inputs(scene: Scene) -> Figure:
    journey, sheet = scene.journey, Worksheet(scene.palette, TITLE + scene.tall + AXIS)
    title = f"<b>What enters layer {journey.layer}</b>: one vector for each token"
    sheet.heat(Box(0, 1, TITLE, scene.tall), journey.arrived[scene.shown], scene.rows, title, "dimension", "token")
    sheet.outline(scene.row(journey.token, TITLE), scene.palette.chosen)
    return sheet.figure(scale_height=min(150, scene.tall + AXIS))


def projection(scene: Scene, role: str, pre_norm: bool = False) -> Figure:
    """The input lies along the matrix's columns, and the result along its rows."""
    journey, palette = scene.journey, scene.palette
    matrix, result = journey.matrices[role].numpy(), journey.vectors[role][journey.token].numpy()
    d, width = matrix.shape
    top, tall, right = 2 * TITLE + STRIP + 4, 192, 0.86
    sheet = Worksheet(palette, top + tall + AXIS)
    vector = Rows.named(escaped(scene.word, 14))
    title = f"<b>{'Normalised input' if pre_norm else 'Input'}</b>, {width} numbers"
    sheet.heat(Box(0, right, TITLE, STRIP), journey.inputs[journey.token], vector, title)

    down = {"range": [d - 0.5, -0.5]}
    kind = "a slice only copies" if journey.switches.slices else "learned"
    across = f"input dimension (the frame is slice {journey.head})"
    axes = sheet.panel(
        Box(0, right, top, tall),
        f"<b>× head {journey.head}’s {role} matrix</b>, {d} × {width}: {kind}",
        {"title": {"text": across}},
        down | {"title": {"text": f"{role} dimension"}},
    )
    hover = f"input dimension %{{x}}<br>{role} dimension %{{y}}<br><b>%{{z:.3f}}</b><extra></extra>"
    colours = signed_colours(palette, colour_limit(matrix)) | {"colorbar": sheet.colour_bar("matrix", 160, 108)}
    sheet.traces.append({"type": "heatmap", "z": matrix, "hovertemplate": hover} | colours | axes)
    part = journey.own_slice
    sheet.outline(Box(right * part.start / width, right * part.stop / width, top, tall), palette.ink)

    title = f"<b>{'' if journey.switches.slices else '+ bias '}= {role}</b>"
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
        vectors = scene.journey.vectors[role][scene.shown]
        sheet.heat(box, vectors, scene.rows, title, "dimension", "" if index else "token")
    sheet.outline(scene.row(scene.journey.token, TITLE), scene.palette.chosen)
    return sheet.figure(scale_height=min(150, scene.tall + AXIS))


def scores(scene: Scene) -> Figure:
    """From the query and the keys to the weights, left to right."""
    journey, palette, rows, shown, tall = scene.journey, scene.palette, scene.rows, scene.shown, scene.tall
    top = 2 * TITLE + STRIP
    sheet = Worksheet(palette, top + tall + AXIS)
    word = f'<span style="color:{palette.chosen_ink}"><b>{escaped(scene.word, 14)}</b></span>'
    sheet.heat(Box(0, 0.28, TITLE, STRIP - 2), journey.query, Rows(["query"], [word]), "<b>Query q</b>: this word…")
    sheet.heat(Box(0, 0.28, top, tall), journey.vectors["key"][shown], rows, "<b>Keys k</b>", "dimension", "…looks at")
    sheet.heat(Box(0.3, 0.58, top, tall), journey.products[shown], rows, "Multiply<br><b>q × k</b>", "dimension")
    sheet.bars(Box(0.6, 0.72, top, tall), journey.dots[shown], rows, "Add up the row<br><b>q · k</b>", palette.faint, 1)
    divide = f"Scale<br><b>÷ √{len(journey.query)}</b>" if journey.switches.scale else "Not scaled<br><b>÷ 1</b>"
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
    terms = spec.bar(
        y=products,
        name=f"q of {escaped(scene.word)} × k of {escaped(scene.labels[scene.target])}",
        marker_color=np.where(products < 0, palette.signed[0], palette.signed[-1]),
        customdata=np.stack([journey.query.numpy(), journey.vectors["key"][scene.target].numpy()], axis=1),
        hovertemplate="dimension %{x}<br>%{customdata[0]:.3~g} × %{customdata[1]:.3~g} = <b>%{y:.3~g}</b>"
        "<extra></extra>",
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
    other = f"To compare<br><b>{'without' if journey.switches.scale else 'with'} ÷ √d</b>"
    weights = journey.weights_if(not journey.switches.scale)[shown]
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
    below = TITLE + tall + step + TITLE + 2
    sheet = Worksheet(palette, below + STRIP + AXIS)
    title = "<b>What each head writes</b>: its output × its part of the output matrix"
    sheet.heat(Box(0, 0.86, TITLE, tall), journey.contributions, heads, title, "", "head → its top token")
    sheet.bars(Box(0.88, 1, TITLE, tall), journey.contribution_lengths, heads, "<b>Its length</b>", palette.faint)
    sheet.heat(Box(0, 0.86, TITLE + tall, step), journey.output_bias, Rows.named("bias"))
    title = "Add up each column: <b>attention’s output</b>"
    sheet.heat(Box(0, 0.86, below, STRIP), journey.after_attention.added, Rows.named("sum"), title, "dimension")
    sheet.outline(Box(0, 1, TITLE + step * (journey.head - 1), step), palette.chosen)
    return sheet.figure(scale_height=min(150, below))


def _summary(vector: Tensor) -> str:
    return f"mean {signed(vector.mean().item())}, spread {number(vector.std(correction=0).item())}"


def add_and_norm(numbers: AddAndNorm, branch: str, palette: Palette, add: bool = True, norm: bool = True) -> Figure:
    """A pre-norm block does the two halves at different times."""
    adding = {f"what entered {branch}": numbers.kept, f"+ {branch}’s output": numbers.added, "= sum": numbers.total}
    norming = {
        "− mean, ÷ spread": numbers.standardised,
        "× learned gain": numbers.gain,
        "+ learned bias": numbers.bias,
        "= result": numbers.result,
    }
    lines = (adding if add else {"the running sum": numbers.total}) | (norming if norm else {})
    sheet = Worksheet(palette, 40 * len(lines) + AXIS)
    for index, (name, vector) in enumerate(lines.items()):
        box, last = Box(0, 0.82, 6 + 40 * index, 32), index == len(lines) - 1
        rows = Rows([name], [f"<b>{name}</b>" if name.startswith("=") else name])
        sheet.heat(box, vector, rows, x_title="dimension" if last else "")
        sheet.note(_summary(vector), 0.825, box.top + 27)
    sheet.outline(box, palette.chosen)
    return sheet.figure(6)


def feed_forward(scene: Scene, activation: str, pre_norm: bool = False) -> Figure:
    """The four vectors, and beside them the bend that the neurons went through."""
    journey, palette, numbers = scene.journey, scene.palette, scene.journey.after_feed_forward
    width, neurons, right = len(numbers.kept), len(journey.neurons), 0.7
    columns = max(width, -(-neurons // 4))
    sheet = Worksheet(palette, 296 + AXIS)
    title = f"<b>After attention{', normalised' * pre_norm}</b>: {width:,} numbers"
    sheet.heat(Box(0, right, TITLE, STRIP), journey.after_attention.result, Rows.named("in"), title)
    title = f"<b>Widen</b>, × matrix + bias: {neurons:,} neurons"
    sheet.folded(Box(0, right, 76, 68), journey.widened, columns, title, "neuron")
    sheet.folded(Box(0, right, 174, 68), journey.neurons, columns, f"<b>Bend</b> with {activation}", "neuron")
    title = f"<b>Narrow</b>, × matrix + bias: {width:,} numbers"
    sheet.heat(Box(0, right, 272, STRIP), numbers.added, Rows.named("out"), title, "dimension")
    grid = {"showgrid": True, "zeroline": True}
    axes = sheet.panel(
        Box(0.78, 1, TITLE, 272),
        "<b>The bend</b>: a dot for each neuron",
        grid | {"title": {"text": f"before {activation}"}},
        grid | {"title": {"text": f"after {activation}"}},
    )
    points = {"x": journey.widened.numpy(), "y": journey.neurons.numpy(), "text": np.arange(len(journey.neurons))}
    look = {"type": "scatter", "mode": "markers", "marker": {"color": palette.ink, "size": 5, "opacity": 0.5}}
    hover = "neuron %{text}<br>%{x:.3~g} → <b>%{y:.3~g}</b><extra></extra>"
    sheet.traces.append(points | look | {"hovertemplate": hover} | axes)
    return sheet.figure()


def sketch(vector: Tensor, max_bars: int = 24) -> list[float]:
    """Bars from −1 to 1, for the diagram. In a long vector each stands for a stretch, and shows its largest number."""
    numbers = vector.tolist()
    bars = min(max_bars, len(numbers))
    peaks = [max(numbers[len(numbers) * i // bars : len(numbers) * (i + 1) // bars], key=abs) for i in range(bars)]
    limit = max(map(abs, peaks)) or 1
    return [round(peak / limit, 2) for peak in peaks]
