"""What each step shows under the diagram: a sentence that reads its numbers aloud, and their pictures."""

from collections.abc import Mapping, Sequence

import pandas as pd
from torch import Tensor

from bertviz_core.analysis.layer_activations import ROLES, AddAndNorm
from bertviz_core.figures.spec import Figure
from bertviz_core.model.config import Config
from bertviz_core.ui.view import View
from bertviz_core.wording import activation_name
from pages.layer import figures, readings
from pages.layer.scene import LayerScene


def wide_chart(view: View, figure: Figure, key: str, title: str) -> None:
    """On a phone it scrolls sideways, because columns that are squeezed cannot be read."""
    with view.group(f"wide_{key}"):
        view.chart(figure, key, title)


def _export_vectors(view: View, title: str, vectors: Tensor, index: str, names: Sequence[object]) -> None:
    """For Export: a row for each name, and a column for each dimension."""
    table = pd.DataFrame(vectors.numpy(), pd.Index(list(names), name=index))
    view.data(title, table.add_prefix("dimension ").reset_index())


def _export_columns(view: View, title: str, index: str, columns: Mapping[str, Tensor], **first: Sequence[str]) -> None:
    table = pd.DataFrame({**first, **{name: column.numpy() for name, column in columns.items()}})
    view.data(title, table.rename_axis(index).reset_index())


def _export_weights(view: View, scene: LayerScene) -> None:
    activations = scene.activations
    columns = {"q · k": activations.dots}
    if activations.position_bias is not None:
        columns["position bias"] = activations.position_bias
    columns |= {"score": activations.scores, "visible": activations.attn_mask, "weight": activations.weights}
    _export_columns(view, "Scores and weights", "position", columns, token=scene.labels)


def _norm_columns(numbers: AddAndNorm) -> list[str]:
    return ["standardised", "gain", "bias", "result"] if numbers.biased else ["standardised", "gain", "result"]


def inputs(view: View, scene: LayerScene, config: Config) -> None:
    view.read(readings.inputs(scene, config))
    wide_chart(view, figures.inputs(scene), "inputs", "Each token's vector as it enters the layer")
    _export_vectors(view, "The layer's input", scene.activations.layer_input, "token", scene.labels)


def projections(view: View, scene: LayerScene, config: Config) -> None:
    with view.row("matrix_row"):
        role = view.choices("Matrix", "matrix", {role: role.title() for role in ROLES})
        view.read(readings.projection(scene, config, role))
    figure = figures.projection(scene, role, readings.reads_normalised(scene, config))
    wide_chart(view, figure, "projection", f"The input times this head's {role} matrix")
    wide_chart(view, figures.queries_keys_values(scene), "vectors", "Every token's query, key and value")
    activations = scene.activations
    if activations.has_slices and not activations.switches.slices and activations.matrices[role].any():
        with view.fold("Does a head read only a slice of the input?"):
            view.read(readings.outside_slice(scene, role))
    _export_vectors(
        view, f"This head's {role} matrix", scene.activations.matrices[role], "row", range(config.head_width)
    )
    for name in ROLES:
        _export_vectors(view, f"Every token's {name}", scene.activations.projected[name], "token", scene.labels)


def qk_norm(view: View, scene: LayerScene, config: Config) -> None:
    norms = scene.activations.qk_norms
    assert norms
    query, key = norms["query"][scene.activations.token], norms["key"][scene.target]
    view.read(readings.qk_norm(scene, query, key))
    wide_chart(view, figures.qk_norm(scene, query, key), "head_norms", f"The {query.name} of a query and a key")
    for role, numbers in (("query", query), ("key", key)):
        columns = {"projected": numbers.total} | {name: getattr(numbers, name) for name in _norm_columns(numbers)}
        _export_columns(view, f"The norm of the {role}", "dimension", columns)


def rope(view: View, scene: LayerScene, config: Config) -> None:
    activations, rotation = scene.activations, scene.activations.rope
    assert rotation
    view.read(readings.rope(scene, rotation))
    wide_chart(
        view, figures.rope_dials(scene, rotation), "dials", "Pairs of the query and the key, before and after RoPE"
    )
    wide_chart(view, figures.rope_vectors(scene, rotation), "turned", "The whole query and key, before and after")
    angles = {"query's degrees": rotation.degrees(activations.token), "key's degrees": rotation.degrees(scene.target)}
    _export_columns(view, "The rotations", "pair", {"radians for each position": rotation.inv_freq} | angles)
    dots = {"before": activations.unrotated_dots, "after": activations.dots}
    _export_columns(view, "q · k before and after RoPE", "position", dots, token=scene.labels)
    for role in rotation.unrotated:
        _export_vectors(view, f"Every token's rotated {role}", activations.vectors[role], "token", scene.labels)


def scores(view: View, scene: LayerScene, config: Config) -> None:
    view.read(readings.scores(scene, config))
    wide_chart(view, figures.scores(scene), "scores", "The query, the keys, their products, the scores and the weights")
    view.chart(figures.one_dot_product(scene), "dot", "The framed row's dot product, dimension by dimension")
    _export_weights(view, scene)
    _export_vectors(view, "The query times each key", scene.activations.products, "token", scene.labels)


def softmax(view: View, scene: LayerScene, config: Config) -> None:
    view.read(readings.softmax(scene, config))
    wide_chart(view, figures.softmax(scene), "softmax", "Scores become weights; beside them, the whole head")
    _export_weights(view, scene)


def weighted_sum(view: View, scene: LayerScene, config: Config) -> None:
    view.read(readings.weighted_sum(scene))
    wide_chart(view, figures.weighted_sum(scene), "mix", "Weights times values, and their sum")
    _export_vectors(view, "The weighted values", scene.activations.weighted_values, "token", scene.labels)


def concat(view: View, scene: LayerScene, config: Config) -> None:
    view.read(readings.concat(scene, config))
    wide_chart(view, figures.concat(scene), "join", "The heads' outputs, concatenated into one vector")
    _export_vectors(view, "The heads' outputs", scene.activations.head_outputs, "head", range(1, config.heads + 1))


def output_projection(view: View, scene: LayerScene, config: Config) -> None:
    view.read(readings.output_projection(scene, config))
    wide_chart(view, figures.output_projection(scene), "output", "What each head adds through the output projection")
    _export_vectors(view, "What each head adds", scene.activations.contributions, "head", range(1, config.heads + 1))


def add_and_norm(
    view: View, scene: LayerScene, config: Config, stage: str, branch: str, add: bool = True, norm: bool = True
) -> None:
    """`stage` is a field of `LayerActivations`. A pre-norm model adds and normalises in separate steps."""
    numbers = getattr(scene.activations, stage)
    title = f"The residual sum and its {numbers.name}" if norm else "The residual sum"
    if add and norm:
        view.read(readings.add_and_norm(scene.token_label, numbers, branch))
    elif add:
        ends_model = branch == "feed-forward" and scene.activations.layer == config.layers
        stack = "encoder" if config.decoder_layers else "model"
        view.read(readings.residual_add(scene.token_label, numbers, branch, ends_model, stack))
    else:
        view.read(readings.pre_norm(scene.token_label, numbers, branch))
    figure = figures.add_and_norm(numbers, branch, scene.palette, add=add, norm=norm)
    wide_chart(view, figure, "norm", title if add else f"The {numbers.name} of a copy")
    names = (["kept", "added", "total"] if add else ["total"]) + (_norm_columns(numbers) if norm else [])
    _export_columns(view, "This step's vectors", "dimension", {name: getattr(numbers, name) for name in names})


def no_norm(view: View, scene: LayerScene, config: Config) -> None:
    numbers = scene.activations.before_attention
    view.read(readings.no_norm(scene))
    figure = figures.add_and_norm(numbers, "attention", scene.palette, add=False, norm=False)
    wide_chart(view, figure, "norm", "The vector that attention reads")
    _export_columns(view, "This step's vectors", "dimension", {"total": numbers.total})


def feed_forward(view: View, scene: LayerScene, config: Config) -> None:
    view.read(readings.feed_forward(scene, config))
    figure = figures.feed_forward(scene, activation := activation_name(config.activation), config.pre_norm)
    activations = scene.activations
    if activations.gates is None or activations.up_projection is None:
        wide_chart(view, figure, "feed_forward", "Up projection, activation function and down projection")
        columns = {f"after {activation}": activations.neurons}
    else:
        wide_chart(view, figure, "feed_forward", "Gate and up projections, their product, and the down projection")
        view.chart(
            figures.gate_activation(scene, activations.gates, activation), "bend", "The gates' activation function"
        )
        columns = {f"gate, after {activation}": activations.gates, "up projection": activations.up_projection}
        columns["product"] = activations.neurons
    _export_columns(view, "The neurons", "neuron", {"pre-activation": activations.pre_activation} | columns)
