"""The sentences of the page “Inside a layer”."""

from bertviz_core.analysis.layer import AddAndNorm, similarity
from bertviz_core.analysis.sizes import PARTS, Size
from bertviz_core.figures.layer import Scene
from bertviz_core.model.config import Config
from bertviz_core.text.encoded import Encoded
from bertviz_core.wording import (
    Reading,
    activation_name,
    and_others,
    counted,
    leaders,
    number,
    percent,
    reading,
    told_apart,
)


def pieces_not_words(encoded: Encoded, followed: int) -> str:
    """For a visitor who saw whole words. Empty if every word is one piece."""
    if len(encoded.word_positions) == len(encoded):
        return ""
    message = "This lesson shows pieces, not words, so its weights can differ from those of the Words view."
    word = encoded.words[followed]
    if len(pieces := encoded.word_positions[word]) == 1:
        return message
    whole = encoded.join_words(encoded.labels)[word]
    return f"{message} It follows “{encoded.labels[followed]}”, one of the {len(pieces)} pieces of “{whole}”."


def head_hover(scene: Scene, head: int) -> str:
    """`head` counts from 1."""
    weights = scene.journey.all_weights[head - 1]
    top = leaders(weights)
    named = f"“{scene.labels[top[0]]}”{and_others(top, 'token')}"
    return f"“{scene.word}” looks most at {named} ({number(weights[top[0]].item())}{' each' * (len(top) > 1)})"


def rows_shown(scene: Scene) -> str:
    return (
        f"Rows for {len(scene.shown)} of {len(scene.labels)} tokens, which get "
        f"{percent(scene.journey.weights[scene.shown].sum().item())} of the weight. "
        "Softmax and the sums cover them all, and “looks at” brings up any other."
    )


def inputs(scene: Scene, config: Config) -> Reading:
    layer = scene.journey.layer
    return reading(
        "{word} arrives from {source} as {width} numbers. The width is a multiple of the number of heads: "
        "{heads} × {d} each.",
        word=scene.word,
        source=f"layer {layer - 1}" if layer > 1 else "the embeddings",
        width=config.width,
        heads=counted(config.heads, "head"),
        d=config.head_width,
    )


def projection(scene: Scene, config: Config, role: str) -> Reading:
    journey = scene.journey
    source = "the normalised {word}" if config.pre_norm else "{word}"
    if journey.switches.slices:
        rest = " and ignores the rest" if config.heads > 1 else ""
        template = f"As a mere slice, head {{head}} copies dimensions {{part}} of {source}{rest}. No real head does."
    elif not journey.matrices[role].any():
        template = "Head {head}’s {role} matrix is all zeros, so its {role} is the bias alone, whatever the token."
    else:
        template = f"Head {{head}} makes its {{role}} from all {{width}} numbers of {source}. "
        if config.heads == 1:
            template = "This layer has one head. " + template + "It projects them, and does not just copy them."
        elif journey.share_outside_slice(role):
            template += "It is no mere slice: {share} of this matrix’s squared weight lies "
            template += "outside dimensions {part}."
        else:
            template = "Head {head} may use all {width} numbers, but its {role} matrix is zero outside slice {head}."
    return reading(
        template,
        head=journey.head,
        part=f"{journey.own_slice[0]}–{journey.own_slice[-1]}",
        word=scene.word,
        role=role,
        width=config.width,
        share=percent(journey.share_outside_slice(role)),
    )


def scores(scene: Scene, config: Config) -> Reading:
    journey, target = scene.journey, scene.target
    if not journey.visible[target]:
        outcome = "The causal mask makes that −∞, so the weight is {weight}."
    elif journey.switches.scale:
        outcome = "Divided by √{d} that is {score}, and softmax makes it a weight of {weight}."
    else:
        outcome = "Left undivided, it becomes a weight of {weight}; with ÷ √{d} it would be {scaled}."
    return reading(
        "The query of {word} and the key of {target} give q · k = {dot}. " + outcome,
        word=scene.word,
        target=scene.labels[target],
        dot=number(journey.dots[target].item(), 1),
        d=config.head_width,
        score=number(journey.scores[target].item()),
        weight=number(journey.weights[target].item()),
        scaled=number(journey.weights_if(scale=True)[target].item()),
    )


def softmax(scene: Scene, config: Config) -> Reading:
    journey = scene.journey
    top, visible = leaders(journey.weights), int(journey.visible.sum())
    hidden = len(scene.labels) - visible
    if visible == 1:
        template = "{word} can see only itself, so that weight is 1 whatever the score. "
    elif len(top) == visible:
        template = "{word} spreads its attention evenly: {scaled} to each of {visible} tokens. "
    else:
        template = "{word} gives its largest share to {top}" + and_others(top, "token") + ": {scaled}"
        template += " each" * (len(top) > 1) + " with ÷ √{d}, and {unscaled} without. "
    ending = "The causal mask hides {hidden} to its right" + ("." if config.causal else ", as a decoder would.")
    return reading(
        template + (ending if hidden else "The weights always sum to 1."),
        word=scene.word,
        top=scene.labels[top[0]],
        d=config.head_width,
        scaled=number(journey.weights_if(scale=True)[top[0]].item()),
        unscaled=number(journey.weights_if(scale=False)[top[0]].item()),
        visible=visible,
        hidden=counted(hidden, "token"),
    )


def mix(scene: Scene) -> Reading:
    journey = scene.journey
    heaviest, longest = leaders(journey.weights), leaders(journey.value_lengths)
    adds = "{longest} adds the most." if len(longest) == 1 else f"{len(longest)} tokens tie for adding the most."
    if not journey.value_lengths.any():
        template = "Every weighted value is zero, so the sum is too."
    elif journey.visible.sum() == 1:
        template = "It sees only itself, so the sum is its own value."
    elif len(heaviest) > 1:
        template = f"{len(heaviest)} tokens tie for the largest weight, {{weight}}; {adds}"
    elif heaviest == longest:
        template = "{heaviest} has the largest weight, {weight}, and also adds the most."
    else:
        template = "{heaviest} has the largest weight, {weight}, but its value is shorter: " + adds
    return reading(
        "{word} takes a weighted sum of the values. " + template,
        word=scene.word,
        heaviest=scene.labels[heaviest[0]],
        longest=scene.labels[longest[0]],
        weight=number(journey.weights[heaviest[0]].item()),
    )


def join(scene: Scene, config: Config) -> Reading:
    return reading(
        "Every head did the same for {word} with its own "
        + ("slice" if scene.journey.switches.slices else "matrices")
        + ". Their outputs are laid end to end: {heads} × {d} = {width} numbers."
        if config.heads > 1
        else "This layer has one head, so there is nothing to join: its output for {word} has all {width} numbers.",
        word=scene.word,
        heads=config.heads,
        d=config.head_width,
        width=config.width,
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
        size=f"{config.width} × {config.width}",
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


def add_alone(word: str, numbers: AddAndNorm, branch: str, ends_model: bool = False) -> Reading:
    ending = (
        "This is the last layer, so the model’s final norm follows." if ends_model else "The sum is not normalised."
    )
    return _added(word, numbers, branch, ending)


def norm_alone(word: str, numbers: AddAndNorm, branch: str) -> Reading:
    return reading(
        "This model normalises first: " + branch + " reads a copy of {word} with length {after}. The running sum "
        "itself, of length {before}, goes round it untouched.",
        word=word,
        before=number(numbers.total.norm().item(), 1),
        after=number(numbers.result.norm().item(), 1),
    )


def feed_forward(scene: Scene, config: Config) -> Reading:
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
