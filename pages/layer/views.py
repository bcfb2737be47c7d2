"""What each step shows under the diagram: a sentence that reads its numbers aloud, and their pictures."""

from collections.abc import Mapping, Sequence

import pandas as pd
from torch import Tensor

from bertviz_core.analysis.layer import ROLES
from bertviz_core.figures import layer as figures
from bertviz_core.figures.layer import Scene
from bertviz_core.figures.spec import Figure
from bertviz_core.model.config import Config
from bertviz_core.ui.view import View
from bertviz_core.wording import activation_name
from pages.layer import readings


def wide_chart(view: View, figure: Figure, key: str, title: str) -> None:
    """On a phone it scrolls sideways, because columns that are squeezed cannot be read."""
    with view.group(f"wide_{key}"):
        view.chart(figure, key, title)


def _vectors(view: View, title: str, vectors: Tensor, index: str, names: Sequence[object]) -> None:
    """For Export: a row for each name, and a column for each dimension."""
    table = pd.DataFrame(vectors.numpy(), pd.Index(list(names), name=index))
    view.data(title, table.add_prefix("dimension ").reset_index())


def _columns(view: View, title: str, index: str, columns: Mapping[str, Tensor], **first: Sequence[str]) -> None:
    table = pd.DataFrame({**first, **{name: column.numpy() for name, column in columns.items()}})
    view.data(title, table.rename_axis(index).reset_index())


def _weights(view: View, scene: Scene) -> None:
    journey = scene.journey
    columns = {"q · k": journey.dots, "score": journey.scores, "visible": journey.visible, "weight": journey.weights}
    _columns(view, "Scores and weights", "position", columns, token=scene.labels)


def inputs(view: View, scene: Scene, config: Config) -> None:
    view.read(readings.inputs(scene, config))
    wide_chart(view, figures.inputs(scene), "inputs", "Each token's vector as it enters the layer")
    _vectors(view, "The layer's input", scene.journey.arrived, "token", scene.labels)


def projections(view: View, scene: Scene, config: Config) -> None:
    with view.row("matrix_row"):
        role = view.choices("Matrix", "matrix", {role: role.title() for role in ROLES})
        view.read(readings.projection(scene, config, role))
    figure = figures.projection(scene, role, config.pre_norm)
    wide_chart(view, figure, "projection", f"The input times this head's {role} matrix")
    wide_chart(view, figures.queries_keys_values(scene), "vectors", "Every token's query, key and value")
    _vectors(view, f"This head's {role} matrix", scene.journey.matrices[role], "row", range(config.head_width))
    for name in ROLES:
        _vectors(view, f"Every token's {name}", scene.journey.vectors[name], "token", scene.labels)


def scores(view: View, scene: Scene, config: Config) -> None:
    view.read(readings.scores(scene, config))
    wide_chart(view, figures.scores(scene), "scores", "The query, the keys, their products, the scores and the weights")
    view.chart(figures.one_dot_product(scene), "dot", "The framed row's dot product, dimension by dimension")
    _weights(view, scene)
    _vectors(view, "The query times each key", scene.journey.products, "token", scene.labels)


def softmax(view: View, scene: Scene, config: Config) -> None:
    view.read(readings.softmax(scene, config))
    wide_chart(view, figures.softmax(scene), "softmax", "Scores become weights; beside them, the whole head")
    _weights(view, scene)


def mix(view: View, scene: Scene, config: Config) -> None:
    view.read(readings.mix(scene))
    wide_chart(view, figures.mix(scene), "mix", "Weights times values, and their sum")
    _vectors(view, "The weighted values", scene.journey.weighted_values, "token", scene.labels)


def join(view: View, scene: Scene, config: Config) -> None:
    view.read(readings.join(scene, config))
    wide_chart(view, figures.join(scene), "join", "The heads' outputs, joined into one vector")
    _vectors(view, "The heads' outputs", scene.journey.head_outputs, "head", range(1, config.heads + 1))


def output_projection(view: View, scene: Scene, config: Config) -> None:
    view.read(readings.output_projection(scene, config))
    wide_chart(view, figures.output_projection(scene), "output", "What each head adds through the output projection")
    _vectors(view, "What each head adds", scene.journey.contributions, "head", range(1, config.heads + 1))


def add_and_norm(
    view: View, scene: Scene, config: Config, stage: str, branch: str, add: bool = True, norm: bool = True
) -> None:
    """`stage` is a field of the journey. A pre-norm model adds and normalises in separate steps."""
    numbers, title = getattr(scene.journey, stage), "The residual sum" + " and its LayerNorm" * norm
    if add and norm:
        view.read(readings.add_and_norm(scene.word, numbers, branch))
    elif add:
        ends_model = branch == "feed-forward" and scene.journey.layer == config.layers
        view.read(readings.add_alone(scene.word, numbers, branch, ends_model))
    else:
        view.read(readings.norm_alone(scene.word, numbers, branch))
    figure = figures.add_and_norm(numbers, branch, scene.palette, add=add, norm=norm)
    wide_chart(view, figure, "norm", title if add else "The LayerNorm of a copy")
    names = ["kept", "added"] * add + ["total"] + ["standardised", "gain", "bias", "result"] * norm
    _columns(view, "This step's vectors", "dimension", {name: getattr(numbers, name) for name in names})


def feed_forward(view: View, scene: Scene, config: Config) -> None:
    view.read(readings.feed_forward(scene, config))
    figure = figures.feed_forward(scene, bend := activation_name(config.activation), config.pre_norm)
    wide_chart(view, figure, "feed_forward", "The vector is widened, bent and narrowed")
    _columns(view, "The neurons", "neuron", {"widened": scene.journey.widened, f"after {bend}": scene.journey.neurons})
