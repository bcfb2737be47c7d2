"""The sentences of “Inside a layer” for the steps after the heads, and for whole models."""

from operator import mul

from torch import Tensor

from bertviz_core.analysis.layer import AddAndNorm, similarity
from bertviz_core.analysis.sizes import PARTS, Size
from bertviz_core.figures.layer import Scene
from bertviz_core.model.config import Config
from bertviz_core.wording import (
    Reading,
    activation_name,
    counted,
    leaders,
    number,
    operands,
    percent,
    reading,
    require_finite,
    told_apart,
)


def join(scene: Scene, config: Config) -> Reading:
    own = "slice" if scene.journey.switches.slices else "query" if scene.journey.sharing > 1 else "matrices"
    return reading(
        "Every head did the same for {word} with its own "
        + own
        + ". Their outputs are laid end to end: {heads} × {d} = {width} numbers."
        if config.heads > 1
        else "This layer has one head, so there is nothing to join: its output for {word} has all {width} numbers.",
        word=scene.word,
        heads=config.heads,
        d=config.head_width,
        width=config.heads * config.head_width,
    )


def output_projection(scene: Scene, config: Config) -> Reading:
    lengths, own = scene.journey.contribution_lengths.tolist(), scene.journey.head - 1
    top = leaders(lengths)
    if config.heads == 1:
        ending = "."
    elif len(top) == config.heads:
        ending = ", as does every other head."
    elif own in top:
        ending = ", the longest of all." if len(top) == 1 else ", which ties for the longest."
    else:
        ending = "; head {leader}’s has {most}."
    length, most = told_apart(lengths[own], lengths[own if own in top else top[0]])
    return reading(
        "One {size} matrix spreads each head over all dimensions. Head {head} writes a vector of length {length} "
        "to {word}" + ending,
        size=f"{config.width} × {config.heads * config.head_width}",
        head=own + 1,
        length=length,
        word=scene.word,
        most=most,
        leader=top[0] + 1,
    )


def _added(word: str, numbers: AddAndNorm, branch: str, ending: str) -> Reading:
    return reading(
        "{word} keeps its vector, of length {kept}, and " + branch + " adds one of length {added}. " + ending,
        word=word,
        kept=number(numbers.kept.norm().item(), 1),
        added=number(numbers.added.norm().item(), 1),
        cosine=number(similarity(numbers.kept, numbers.result)),
    )


def add_and_norm(word: str, numbers: AddAndNorm, branch: str) -> Reading:
    if numbers.kept.any() and numbers.result.any():
        return _added(word, numbers, branch, "After the norm, its cosine with the old vector is {cosine}.")
    return _added(word, numbers, branch, "The old or the new vector is zero, so the two have no cosine.")


def add_alone(word: str, numbers: AddAndNorm, branch: str, ends_model: bool = False, stack: str = "model") -> Reading:
    last = f"This is the last layer, so the {stack}’s final norm follows."
    return _added(word, numbers, branch, last if ends_model else "The sum is not normalised.")


def norm_alone(word: str, numbers: AddAndNorm, branch: str) -> Reading:
    return reading(
        "This model normalises first: " + branch + " reads a copy of {word} with length {after}. The running sum "
        "itself, of length {before}, goes round it untouched.",
        word=word,
        before=number(numbers.total.norm().item(), 1),
        after=number(numbers.result.norm().item(), 1),
    )


def no_norm(scene: Scene) -> Reading:
    return reading(
        "This model’s first layer has no norm before attention, which reads {word} as it came, with length {length}.",
        word=scene.word,
        length=number(scene.journey.before_attention.kept.norm().item(), 1),
    )


def _gated(scene: Scene, gates: Tensor, second: Tensor) -> Reading:
    neurons = scene.journey.neurons
    top = leaders(neurons.abs())[0]
    product = number(neurons[top].item())
    factors = operands(product, mul, gates[top].item(), second[top].item())
    return reading(
        "This step sees {word} alone. "
        + (
            "Of its {neurons}, none is further from zero than number {top}: a gate of {gate} × {second} = {product}."
            if neurons.any()
            else "Of its {neurons}, each has zero for its gate or for its second number, so none passes anything on."
        ),
        word=scene.word,
        neurons=counted(len(neurons), "neuron"),
        top=top,
        gate=factors[0],
        second=factors[1],
        product=product,
    )


def feed_forward(scene: Scene, config: Config) -> Reading:
    if (gates := scene.journey.gates) is not None and (second := scene.journey.widened_again) is not None:
        return _gated(scene, gates, second)
    require_finite(scene.journey.widened)
    firing = int((scene.journey.widened > 0).sum())
    if config.activation == "tanh":
        bend = ", and {activation} squeezes each to between −1 and 1."
    elif firing == config.ffn_width:
        bend = ", so {activation} silences none."
    else:
        bend = ", and {activation} " + ("silences" if config.activation == "relu" else "all but silences")
        bend += " the rest." if firing else " them all."
    return reading(
        "This step sees {word} alone. Of its {neurons}, {firing} "
        + ("is" if firing == 1 else "are")
        + " above zero"
        + bend,
        word=scene.word,
        neurons=counted(config.ffn_width, "neuron"),
        firing=f"{firing:,}",
        activation=activation_name(config.activation),
    )


def model_size(own: Size | None, base: Size) -> Reading:
    subject, parts = own or base, list(dict.fromkeys(PARTS.values()))
    top = [parts[index] for index in leaders([subject.of(part) for part in parts])]
    opening = (
        "Your model has {total} parameters, {ratio} times BERT-Base. " if own else "BERT-Base has {total} parameters. "
    )
    largest = (
        "Its largest part is the {part}, at {share}"
        if len(top) == 1
        else "Its largest parts are the {part}, at {share} each"
    )
    return reading(
        opening + largest + ("." if "Self-attention" in top else "; self-attention is {attention}."),
        total=f"{subject.total:,}",
        ratio=number(subject.total / base.total),
        part=" and the ".join(top).lower(),
        share=percent(subject.of(top[0]) / subject.total),
        attention=percent(subject.of("Self-attention") / subject.total),
    )
