"""What the page shows for each step: a sentence that reads the numbers aloud, and the picture."""

import streamlit as st

from bertviz_core.analysis.layer import ROLES, AddAndNorm, similarity
from bertviz_core.figures import layer as figures
from bertviz_core.figures.layer import Scene
from bertviz_core.figures.spec import Figure
from bertviz_core.figures.worksheet import signed
from bertviz_core.model.config import Config
from bertviz_core.ui import charts, controls
from bertviz_core.ui.safe import say

ACTIVATION_NAMES = {"gelu": "GELU", "gelu_tanh": "GELU", "relu": "ReLU", "silu": "SiLU"}


def wide_chart(figure: Figure, key: str, alt: str) -> None:
    """On a phone it scrolls sideways, because columns that are squeezed cannot be read."""
    with st.container(key=f"wide_{key}"):
        charts.show(figure, key, alt)


def inputs(scene: Scene, config: Config) -> None:
    layer = scene.journey.layer
    say(
        "{word} arrives from {source} as {width} numbers. The width is a multiple of the number of heads: "
        "{heads} heads × {d} each.",
        word=scene.word,
        source=f"layer {layer - 1}" if layer > 1 else "the embeddings",
        width=config.width,
        heads=config.heads,
        d=config.head_width,
    )
    wide_chart(figures.inputs(scene), "inputs", "Each token's vector as it enters the layer")


def projections(scene: Scene, config: Config) -> None:
    journey = scene.journey
    with st.container(horizontal=True, vertical_alignment="center"):
        role = controls.buttons("Matrix", "matrix", {r: r.title() for r in ROLES}, label_visibility="collapsed")
        say(
            "As a mere slice, head {head} copies dimensions {part} of {word} and ignores the rest. No real head does."
            if journey.switches.slices
            else "A head is not a slice of the input: head {head} makes its {role} from all {width} numbers of "
            "{word}. {share} of this matrix’s squared weight lies outside slice {head}.",
            head=journey.head,
            part=f"{journey.own_slice[0]}–{journey.own_slice[-1]}",
            word=scene.word,
            role=role,
            width=config.width,
            share=f"{journey.share_outside_slice(role):.0%}",
        )
    wide_chart(figures.projection(scene, role), "projection", f"The input times this head's {role} matrix")
    wide_chart(figures.queries_keys_values(scene), "vectors", "Every token's query, key and value")


def scores(scene: Scene, config: Config) -> None:
    journey, target = scene.journey, scene.target
    if not journey.visible[target]:
        middle = "The causal mask makes that −∞, so the weight is {weight}."
    elif journey.switches.scale:
        middle = "Divided by √{d} that is {score}, and softmax makes it a weight of {weight}."
    else:
        middle = "Left undivided, it becomes a weight of {weight}; with ÷ √{d} it would be {scaled}."
    say(
        "The query of {word} and the key of {target} give q · k = {dot}. " + middle,
        word=scene.word,
        target=scene.labels[target],
        dot=signed(float(journey.dots[target]), 1),
        d=config.head_width,
        score=signed(float(journey.scores[target])),
        weight=f"{journey.weights[target]:.2f}",
        scaled=f"{journey.weights_if(scale=True)[target]:.2f}",
    )
    wide_chart(figures.scores(scene), "scores", "The query, the keys, their products, the scores and the weights")
    charts.show(figures.one_dot_product(scene), "dot", "The framed row's dot product, dimension by dimension")


def softmax(scene: Scene, config: Config) -> None:
    journey = scene.journey
    top, hidden = int(journey.weights.argmax()), int((~journey.visible).sum())
    say(
        "{word} gives its largest share to {top}: {scaled} with ÷ √{d}, and {unscaled} without. "
        + (
            "The causal mask hides {hidden} to its right, as a decoder would."
            if hidden
            else "The weights always sum to 1."
        ),
        word=scene.word,
        top=scene.labels[top],
        d=config.head_width,
        scaled=f"{journey.weights_if(scale=True)[top]:.2f}",
        unscaled=f"{journey.weights_if(scale=False)[top]:.2f}",
        hidden=f"{hidden} token{'s' * (hidden != 1)}",
    )
    wide_chart(figures.softmax(scene), "softmax", "Scores become weights; beside them, the whole head's attention")


def mix(scene: Scene, config: Config) -> None:
    journey = scene.journey
    heaviest, longest = int(journey.weights.argmax()), int(journey.value_lengths.argmax())
    say(
        "{word} takes a weighted sum of the values. "
        + (
            "{heaviest} has the largest weight, {weight}, and also adds the most."
            if heaviest == longest
            else "{heaviest} has the largest weight, {weight}, but its value is shorter: {longest} adds the most."
        ),
        word=scene.word,
        heaviest=scene.labels[heaviest],
        longest=scene.labels[longest],
        weight=f"{journey.weights[heaviest]:.2f}",
    )
    wide_chart(figures.mix(scene), "mix", "Weights times values, and their sum")


def join(scene: Scene, config: Config) -> None:
    say(
        "Every head did the same for {word} with its own matrices. Their outputs are laid end to end: "
        "{heads} × {d} = {width} numbers.",
        word=scene.word,
        heads=config.heads,
        d=config.head_width,
        width=config.width,
    )
    wide_chart(figures.join(scene), "join", "The heads' outputs, joined into one vector")


def output_projection(scene: Scene, config: Config) -> None:
    lengths = scene.journey.contribution_lengths
    leader = int(lengths.argmax()) + 1
    say(
        "One {size} matrix spreads each head over all dimensions. Head {head} writes a vector of length {length} "
        "to {word}" + (", the longest of all." if leader == scene.journey.head else "; head {leader}’s has {most}."),
        size=f"{config.width} × {config.width}",
        head=scene.journey.head,
        length=f"{lengths[scene.journey.head - 1]:.2f}",
        word=scene.word,
        most=f"{lengths.max():.2f}",
        leader=leader,
    )
    wide_chart(figures.output_projection(scene), "output", "What each head adds through the output projection")


def _add_and_norm(scene: Scene, numbers: AddAndNorm, branch: str) -> None:
    say(
        "{word} keeps its vector, of length {kept}, and " + branch + " adds one of length {added}. "
        "After the norm, its cosine with the old vector is {cosine}.",
        word=scene.word,
        kept=f"{numbers.kept.norm():.1f}",
        added=f"{numbers.added.norm():.1f}",
        cosine=signed(similarity(numbers.kept, numbers.result)),
    )
    wide_chart(figures.add_and_norm(numbers, branch, scene.palette), "norm", "The residual sum and its LayerNorm")


def attention_norm(scene: Scene, config: Config) -> None:
    _add_and_norm(scene, scene.journey.after_attention, "attention")


def feed_forward_norm(scene: Scene, config: Config) -> None:
    _add_and_norm(scene, scene.journey.after_feed_forward, "feed-forward")


def _norm_alone(scene: Scene, numbers: AddAndNorm, branch: str) -> None:
    say(
        "This model normalises first: " + branch + " reads a copy of {word} with length {after}. The running sum "
        "itself, of length {before}, goes round it untouched.",
        word=scene.word,
        before=f"{numbers.total.norm():.1f}",
        after=f"{numbers.result.norm():.1f}",
    )
    wide_chart(figures.add_and_norm(numbers, branch, scene.palette, add=False), "norm", "The LayerNorm of a copy")


def _add_alone(scene: Scene, numbers: AddAndNorm, branch: str) -> None:
    say(
        "{word} keeps its vector, of length {kept}, and " + branch + " adds one of length {added}. No norm follows.",
        word=scene.word,
        kept=f"{numbers.kept.norm():.1f}",
        added=f"{numbers.added.norm():.1f}",
    )
    wide_chart(figures.add_and_norm(numbers, branch, scene.palette, norm=False), "norm", "The residual sum")


def norm_before_attention(scene: Scene, config: Config) -> None:
    _norm_alone(scene, scene.journey.before_attention, "attention")


def add_attention(scene: Scene, config: Config) -> None:
    _add_alone(scene, scene.journey.after_attention, "attention")


def norm_before_feed_forward(scene: Scene, config: Config) -> None:
    _norm_alone(scene, scene.journey.after_attention, "feed-forward")


def add_feed_forward(scene: Scene, config: Config) -> None:
    _add_alone(scene, scene.journey.after_feed_forward, "feed-forward")


def feed_forward(scene: Scene, config: Config) -> None:
    activation = ACTIVATION_NAMES.get(config.activation, config.activation)
    say(
        "This step sees {word} alone. Of its {neurons} neurons, {firing} are above zero, and {activation} "
        "all but silences the rest.",
        word=scene.word,
        neurons=f"{config.ffn_width:,}",
        firing=f"{int((scene.journey.widened > 0).sum()):,}",
        activation=activation,
    )
    wide_chart(figures.feed_forward(scene, activation), "feed_forward", "The vector is widened, bent and narrowed")
