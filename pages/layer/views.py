"""What the page shows for each step: a sentence that reads the numbers aloud, and the picture."""

import streamlit as st

from bertviz_core.analysis.layer import ROLES, AddAndNorm
from bertviz_core.figures import layer as figures
from bertviz_core.figures.layer import Scene
from bertviz_core.figures.spec import Figure
from bertviz_core.model.config import Config
from bertviz_core.ui import charts, controls
from bertviz_core.ui.layer import readings
from bertviz_core.ui.read_out import read_out
from bertviz_core.wording import activation_name


def wide_chart(figure: Figure, key: str, alt: str) -> None:
    """On a phone it scrolls sideways, because columns that are squeezed cannot be read."""
    with st.container(key=f"wide_{key}"):
        charts.show(figure, key, alt)


def inputs(scene: Scene, config: Config) -> None:
    read_out(readings.inputs(scene, config))
    wide_chart(figures.inputs(scene), "inputs", "Each token's vector as it enters the layer")


def projections(scene: Scene, config: Config) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        role = controls.buttons("Matrix", "matrix", {r: r.title() for r in ROLES}, label_visibility="collapsed")
        read_out(readings.projection(scene, config, role))
    figure = figures.projection(scene, role, config.pre_norm)
    wide_chart(figure, "projection", f"The input times this head's {role} matrix")
    wide_chart(figures.queries_keys_values(scene), "vectors", "Every token's query, key and value")


def scores(scene: Scene, config: Config) -> None:
    read_out(readings.scores(scene, config))
    wide_chart(figures.scores(scene), "scores", "The query, the keys, their products, the scores and the weights")
    charts.show(figures.one_dot_product(scene), "dot", "The framed row's dot product, dimension by dimension")


def softmax(scene: Scene, config: Config) -> None:
    read_out(readings.softmax(scene, config))
    wide_chart(figures.softmax(scene), "softmax", "Scores become weights; beside them, the whole head's attention")


def mix(scene: Scene, config: Config) -> None:
    read_out(readings.mix(scene))
    wide_chart(figures.mix(scene), "mix", "Weights times values, and their sum")


def join(scene: Scene, config: Config) -> None:
    read_out(readings.join(scene, config))
    wide_chart(figures.join(scene), "join", "The heads' outputs, joined into one vector")


def output_projection(scene: Scene, config: Config) -> None:
    read_out(readings.output_projection(scene, config))
    wide_chart(figures.output_projection(scene), "output", "What each head adds through the output projection")


def _add_and_norm(scene: Scene, numbers: AddAndNorm, branch: str) -> None:
    read_out(readings.add_and_norm(scene.word, numbers, branch))
    wide_chart(figures.add_and_norm(numbers, branch, scene.palette), "norm", "The residual sum and its LayerNorm")


def attention_norm(scene: Scene, config: Config) -> None:
    _add_and_norm(scene, scene.journey.after_attention, "attention")


def feed_forward_norm(scene: Scene, config: Config) -> None:
    _add_and_norm(scene, scene.journey.after_feed_forward, "feed-forward")


def _norm_alone(scene: Scene, numbers: AddAndNorm, branch: str) -> None:
    read_out(readings.norm_alone(scene.word, numbers, branch))
    wide_chart(figures.add_and_norm(numbers, branch, scene.palette, add=False), "norm", "The LayerNorm of a copy")


def _add_alone(scene: Scene, numbers: AddAndNorm, branch: str, ends_model: bool = False) -> None:
    read_out(readings.add_alone(scene.word, numbers, branch, ends_model))
    wide_chart(figures.add_and_norm(numbers, branch, scene.palette, norm=False), "norm", "The residual sum")


def norm_before_attention(scene: Scene, config: Config) -> None:
    _norm_alone(scene, scene.journey.before_attention, "attention")


def add_attention(scene: Scene, config: Config) -> None:
    _add_alone(scene, scene.journey.after_attention, "attention")


def norm_before_feed_forward(scene: Scene, config: Config) -> None:
    _norm_alone(scene, scene.journey.after_attention, "feed-forward")


def add_feed_forward(scene: Scene, config: Config) -> None:
    _add_alone(scene, scene.journey.after_feed_forward, "feed-forward", scene.journey.layer == config.layers)


def feed_forward(scene: Scene, config: Config) -> None:
    read_out(readings.feed_forward(scene, config))
    figure = figures.feed_forward(scene, activation_name(config.activation), config.pre_norm)
    wide_chart(figure, "feed_forward", "The vector is widened, bent and narrowed")
