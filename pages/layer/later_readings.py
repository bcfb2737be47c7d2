"""The sentences of “Inside a layer” for the steps after the heads, and for whole models."""

from operator import mul

from torch import Tensor

from bertviz_core.analysis.layer import AddAndNorm, cosine
from bertviz_core.analysis.sizes import PARTS, ParameterCount
from bertviz_core.figures.layer import LayerScene
from bertviz_core.model.config import Config
from bertviz_core.wording import (
    Reading,
    activation_name,
    counted,
    argmax_ties,
    number,
    operands,
    percent,
    reading,
    require_finite,
    format_pair,
)


def concat(scene: LayerScene, config: Config) -> Reading:
    own = "slice" if scene.activations.switches.slices else "query" if scene.activations.kv_group_size > 1 else "matrices"
    return reading(
        "Every head did the same for {word} with its own "
        + own
        + ". Their outputs are laid end to end: {heads} × {d} = {width} numbers."
        if config.heads > 1
        else "This layer has one head, so there is nothing to join: its output for {word} has all {width} numbers.",
        word=scene.token_label,
        heads=config.heads,
        d=config.head_width,
        width=config.heads * config.head_width,
    )


def output_projection(scene: LayerScene, config: Config) -> Reading:
    lengths, own = scene.activations.contribution_norms.tolist(), scene.activations.head - 1
    top = argmax_ties(lengths)
    if config.heads == 1:
        ending = "."
    elif len(top) == config.heads:
        ending = ", as does every other head."
    elif own in top:
        ending = ", the longest of all." if len(top) == 1 else ", which ties for the longest."
    else:
        ending = "; head {leader}’s has {most}."
    length, most = format_pair(lengths[own], lengths[own if own in top else top[0]])
    return reading(
        "One {size} matrix spreads each head over all dimensions. Head {head} writes a vector of length {length} "
        "to {word}" + ending,
        size=f"{config.width} × {config.heads * config.head_width}",
        head=own + 1,
        length=length,
        word=scene.token_label,
        most=most,
        leader=top[0] + 1,
    )


def _residual(word: str, numbers: AddAndNorm, branch: str, ending: str) -> Reading:
    return reading(
        "{word} keeps its vector, of length {kept}, and " + branch + " adds one of length {added}. " + ending,
        word=word,
        kept=number(numbers.kept.norm().item(), 1),
        added=number(numbers.added.norm().item(), 1),
        cosine=number(cosine(numbers.kept, numbers.result)),
    )


def add_and_norm(word: str, numbers: AddAndNorm, branch: str) -> Reading:
    if numbers.kept.any() and numbers.result.any():
        return _residual(word, numbers, branch, "After the norm, its cosine with the old vector is {cosine}.")
    return _residual(word, numbers, branch, "The old or the new vector is zero, so the two have no cosine.")


def residual_add(word: str, numbers: AddAndNorm, branch: str, ends_model: bool = False, stack: str = "model") -> Reading:
    last = f"This is the last layer, so the {stack}’s final norm follows."
    return _residual(word, numbers, branch, last if ends_model else "The sum is not normalised.")


def pre_norm(word: str, numbers: AddAndNorm, branch: str) -> Reading:
    return reading(
        "This model normalises first: " + branch + " reads a copy of {word} with length {after}. The running sum "
        "itself, of length {before}, goes round it untouched.",
        word=word,
        before=number(numbers.total.norm().item(), 1),
        after=number(numbers.result.norm().item(), 1),
    )


def no_norm(scene: LayerScene) -> Reading:
    return reading(
        "This model’s first layer has no norm before attention, which reads {word} as it came, with length {length}.",
        word=scene.token_label,
        length=number(scene.activations.before_attention.kept.norm().item(), 1),
    )


def _gated(scene: LayerScene, gates: Tensor, up: Tensor) -> Reading:
    neurons = scene.activations.neurons
    top = argmax_ties(neurons.abs())[0]
    product = number(neurons[top].item())
    factors = operands(product, mul, gates[top].item(), up[top].item())
    return reading(
        "This step sees {word} alone. "
        + (
            "Of its {neurons}, none is further from zero than number {top}: a gate of {gate} × {second} = {product}."
            if neurons.any()
            else "Of its {neurons}, each has zero for its gate or for its second number, so none passes anything on."
        ),
        word=scene.token_label,
        neurons=counted(len(neurons), "neuron"),
        top=top,
        gate=factors[0],
        second=factors[1],
        product=product,
    )


def feed_forward(scene: LayerScene, config: Config) -> Reading:
    if (gates := scene.activations.gates) is not None and (up := scene.activations.up_projection) is not None:
        return _gated(scene, gates, up)
    require_finite(scene.activations.pre_activation)
    active = int((scene.activations.pre_activation > 0).sum())
    if config.activation == "tanh":
        ending = ", and {activation} squeezes each to between −1 and 1."
    elif active == config.ffn_width:
        ending = ", so {activation} silences none."
    else:
        ending = ", and {activation} " + ("silences" if config.activation == "relu" else "all but silences")
        ending += " the rest." if active else " them all."
    return reading(
        "This step sees {word} alone. Of its {neurons}, {firing} "
        + ("is" if active == 1 else "are")
        + " above zero"
        + ending,
        word=scene.token_label,
        neurons=counted(config.ffn_width, "neuron"),
        firing=f"{active:,}",
        activation=activation_name(config.activation),
    )


def model_size(own: ParameterCount | None, base: ParameterCount) -> Reading:
    subject, parts = own or base, list(dict.fromkeys(PARTS.values()))
    top = [parts[index] for index in argmax_ties([subject.of(part) for part in parts])]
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
