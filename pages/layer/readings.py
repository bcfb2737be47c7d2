"""The sentences that read each step of “Inside a layer”, and the architectures."""

from operator import mul

from torch import Tensor

from bertviz_core.analysis.layer_activations import AddAndNorm, RopeRotation, cosine
from bertviz_core.model.config import Config
from bertviz_core.text.encoded import Encoded
from bertviz_core.wording import (
    Reading,
    activation_name,
    and_others,
    argmax_ties,
    counted,
    format_pair,
    number,
    operands,
    percent,
    reading,
    require_finite,
)
from pages.layer.parameter_counts import PARTS, ParameterCount
from pages.layer.scene import LayerScene


def subword_notice(encoded: Encoded, followed: int) -> str:
    """For a visitor who saw whole words. Empty if every word is one piece."""
    if len(encoded.word_positions) == len(encoded):
        return ""
    message = "This lesson shows pieces, not words, so its weights can differ from those of the Words view."
    word = encoded.words[followed]
    if len(pieces := encoded.word_positions[word]) == 1:
        return message
    whole = encoded.join_words(encoded.labels)[word]
    return f"{message} It follows “{encoded.labels[followed]}”, one of the {len(pieces)} pieces of “{whole}”."


def head_hover(scene: LayerScene, head: int) -> str:
    """`head` counts from 1."""
    weights = scene.activations.all_weights[head - 1]
    top = argmax_ties(weights)
    named = f"“{scene.labels[top[0]]}”{and_others(top, 'token')}"
    each = " each" if len(top) > 1 else ""
    return f"“{scene.token_label}” looks most at {named} ({number(weights[top[0]].item())}{each})"


def layer_hover(config: Config, layer: int) -> str:
    """Empty for a layer that sees any distance. `layer` counts from 1."""
    sliding_window = config.sliding_window_in(layer - 1)
    return (
        "" if sliding_window is None else f"A local layer: it sees no further than {counted(sliding_window, 'token')}"
    )


def rows_shown(scene: LayerScene) -> str:
    return (
        f"Rows for {len(scene.shown)} of {len(scene.labels)} tokens, which get "
        f"{percent(scene.activations.weights[scene.shown].sum().item())} of the weight. "
        "Softmax and the sums cover them all, and “looks at” brings up any other."
    )


def inputs(scene: LayerScene, config: Config) -> Reading:
    layer = scene.activations.layer
    projected = (
        ""
        if config.embedding_width == config.width
        else f", which a matrix took from a width of {config.embedding_width},"
    )
    return reading(
        "“{word}” arrives from {source} as {width} numbers. "
        + (
            "The width is a multiple of the number of heads: {heads} × {d} each."
            if scene.activations.has_slices
            else "This model’s heads have a width of their own: {heads} × {d} make {joined}."
        ),
        word=scene.token_label,
        source=f"layer {layer - 1}" if layer > 1 else "the embeddings" + projected,
        joined=config.heads * config.head_width,
        width=config.width,
        heads=counted(config.heads, "head"),
        d=config.head_width,
    )


def reads_normalised(scene: LayerScene, config: Config) -> bool:
    """Whether this layer's attention reads a normalised copy."""
    return config.pre_norm and (config.first_norm or scene.activations.layer > 1)


def projection(scene: LayerScene, config: Config, role: str) -> Reading:
    activations = scene.activations
    source = "the normalised “{word}”" if reads_normalised(scene, config) else "“{word}”"
    if activations.switches.slices:
        rest = " and ignores the rest" if config.heads > 1 else ""
        template = f"As a mere slice, head {{head}} copies dimensions {{part}} of {source}{rest}. No real head does."
    elif not activations.matrices[role].any():
        result = "zero" if "qkv" in config.no_bias else "the bias alone"
        template = f"Head {{head}}’s {{role}} matrix is all zeros, so its {{role}} is {result}, whatever the token."
    elif activations.kv_group_size > 1 and role != "query":
        template = f"One {{role}} serves {{sharers}}: a shared matrix makes it from all {{width}} numbers of {source}."
    else:
        template = f"Head {{head}} makes its {{role}} from all {{width}} numbers of {source}. "
        if activations.kv_group_size > 1:
            template += "The query is its own, but {sharers} share their keys and values."
        else:
            template += "Each of the matrix’s {d} rows gives one number of the {role}."
    return reading(
        template,
        head=activations.head,
        d=config.head_width,
        sharers=scene.kv_group,
        part=f"{activations.own_slice[0]}–{activations.own_slice[-1]}",
        word=scene.token_label,
        role=role,
        width=config.width,
    )


def outside_slice(scene: LayerScene, role: str) -> Reading:
    """For a model whose heads could share the input out among themselves."""
    activations = scene.activations
    return reading(
        "If the heads only divided the input, head {head} would get dimensions {part}. "
        "Of its {role} matrix’s squared weight, {share} lies outside them.",
        head=activations.head,
        part=f"{activations.own_slice[0]}–{activations.own_slice[-1]}",
        role=role,
        share=percent(activations.share_outside_slice(role)),
    )


def qk_norm(scene: LayerScene, query: AddAndNorm, key: AddAndNorm) -> Reading:
    return reading(
        "The norm takes the query of “{word}” from length {query} to {new_query}, and the key of “{target}” from "
        "{key} to {new_key}. Values are left alone.",
        word=scene.token_label,
        target=scene.labels[scene.target],
        query=number(query.total.norm().item(), 1),
        new_query=number(query.result.norm().item(), 1),
        key=number(key.total.norm().item(), 1),
        new_key=number(key.result.norm().item(), 1),
    )


def rope(scene: LayerScene, rotation: RopeRotation) -> Reading:
    activations, target = scene.activations, scene.target
    if target != activations.token:
        template = "“{word}” stands at position {here} and “{target}” at {there}, so RoPE rotates q and k {gap} apart. "
    else:
        template = "“{word}” looks at itself, so RoPE rotates q and k alike. "
    if rotation.scale != 1:
        template += "This model’s scaling also multiplies both by {gain}. "
    before, after = number(activations.unrotated_dots[target].item(), 1), number(activations.dots[target].item(), 1)
    return reading(
        template + ("q · k stays at {after}." if before == after else "That takes q · k from {before} to {after}."),
        word=scene.token_label,
        target=scene.labels[target],
        here=activations.token,
        there=target,
        gap=counted(abs(target - activations.token), "step"),
        gain=number(rotation.scale),
        before=before,
        after=after,
    )


def scores(scene: LayerScene, config: Config) -> Reading:
    activations, target = scene.activations, scene.target
    bias, distance = activations.position_bias, target - activations.token
    if activations.beyond_window[target]:
        outcome = "This local layer sees no further than {reach}, so that becomes −∞, and the weight is {weight}."
    elif not activations.attn_mask[target]:
        outcome = "The causal mask makes that −∞, so the weight is {weight}."
    elif bias is not None:
        outcome = "After ÷ √{d}, the" if activations.is_scaled else "The"
        outcome += " position bias for {distance} adds {bias}, and softmax makes the {score} a weight of {weight}."
    elif activations.is_scaled:
        outcome = "Divided by √{d} that is {score}, and softmax makes it a weight of {weight}."
    else:
        outcome = "Left undivided, it becomes a weight of {weight}; with ÷ √{d} it would be {scaled}."
    score, divisor = number(activations.scores[target].item()), activations.sqrt_d if activations.is_scaled else 1
    terms = [activations.dots[target].item(), *([] if bias is None else [bias[target].item()])]
    decimals = 1 if bias is None else 2
    if "{score}" in outcome:
        worked = operands(score, lambda dot, added=0: dot / divisor + added, *terms, decimals=decimals)
    else:
        worked = [number(term, decimals) for term in terms]
    return reading(
        "The query of “{word}” and the key of “{target}” give q · k = {dot}. " + outcome,
        word=scene.token_label,
        target=scene.labels[target],
        dot=worked[0],
        d=config.head_width,
        reach=counted(activations.sliding_window or 0, "token"),
        distance=f"{abs(distance)} to the {'right' if distance > 0 else 'left'}" if distance else "the token itself",
        bias=worked[-1],
        score=score,
        weight=number(activations.weights[target].item()),
        scaled=number(activations.weights_with_scaling(scale=True)[target].item()),
    )


def softmax(scene: LayerScene, config: Config) -> Reading:
    activations = scene.activations
    top, visible = argmax_ties(activations.weights), int(activations.attn_mask.sum())
    far = int(activations.beyond_window.sum())
    ahead = len(scene.labels) - visible - far
    if visible == 1:
        template = "“{word}” can see only itself, so that weight is 1 whatever the score. "
    elif len(top) == visible:
        template = "“{word}” spreads its attention evenly: {own} to each of {visible} tokens. "
    else:
        template = "“{word}” gives its largest share to “{top}”" + and_others(top, "token")
        each = " each" if len(top) > 1 else ""
        if config.scaled_scores:
            template += f": {{scaled}}{each} with ÷ √{{d}}, and {{unscaled}} without. "
        else:
            template += f": {{unscaled}}{each}. This model never divides by √{{d}}, which would make it {{scaled}}. "
    endings = []
    if ahead:
        endings += ["The causal mask hides {ahead} to its right" + ("." if config.causal else ", as a decoder would.")]
    if far:
        endings += ["This local layer hides {far} more than {reach} away."]
    elif activations.sliding_window is not None:
        endings += ["This layer is local, but its window of {reach} hides nothing here."]
    return reading(
        template + (" ".join(endings) or "The weights always sum to 1."),
        word=scene.token_label,
        top=scene.labels[top[0]],
        d=config.head_width,
        scaled=number(activations.weights_with_scaling(scale=True)[top[0]].item()),
        unscaled=number(activations.weights_with_scaling(scale=False)[top[0]].item()),
        visible=visible,
        own=number(activations.weights[top[0]].item()),
        ahead=counted(ahead, "token"),
        far=counted(far, "token"),
        reach=activations.sliding_window,
    )


def weighted_sum(scene: LayerScene) -> Reading:
    activations = scene.activations
    heaviest, longest = argmax_ties(activations.weights), argmax_ties(activations.value_norms)
    adds = "“{longest}” adds the most." if len(longest) == 1 else f"{len(longest)} tokens tie for adding the most."
    if not activations.value_norms.any():
        template = "Every weighted value is zero, so the sum is too."
    elif activations.attn_mask.sum() == 1:
        template = "It sees only itself, so the sum is its own value."
    elif len(heaviest) > 1:
        template = f"{len(heaviest)} tokens tie for the largest weight, {{weight}}; {adds}"
    elif heaviest == longest:
        template = "“{heaviest}” has the largest weight, {weight}, and also adds the most."
    else:
        template = "“{heaviest}” has the largest weight, {weight}, but its value is shorter: " + adds
    return reading(
        "“{word}” takes a weighted sum of the values. " + template,
        word=scene.token_label,
        heaviest=scene.labels[heaviest[0]],
        longest=scene.labels[longest[0]],
        weight=number(activations.weights[heaviest[0]].item()),
    )


def concat(scene: LayerScene, config: Config) -> Reading:
    own = (
        "slice" if scene.activations.switches.slices else "query" if scene.activations.kv_group_size > 1 else "matrices"
    )
    return reading(
        "Every head did the same for “{word}” with its own "
        + own
        + ". Their outputs are concatenated: {heads} × {d} = {width} numbers."
        if config.heads > 1
        else "This layer has one head, so there is nothing to join: its output for “{word}” has all {width} numbers.",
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
        "to “{word}”" + ending,
        size=f"{config.width} × {config.heads * config.head_width}",
        head=own + 1,
        length=length,
        word=scene.token_label,
        most=most,
        leader=top[0] + 1,
    )


def _residual(word: str, numbers: AddAndNorm, branch: str, ending: str) -> Reading:
    return reading(
        "“{word}” keeps its vector, of length {kept}, and " + branch + " adds one of length {added}. " + ending,
        word=word,
        kept=number(numbers.kept.norm().item(), 1),
        added=number(numbers.added.norm().item(), 1),
        cosine=number(cosine(numbers.kept, numbers.result)),
    )


def add_and_norm(word: str, numbers: AddAndNorm, branch: str) -> Reading:
    if numbers.kept.any() and numbers.result.any():
        return _residual(word, numbers, branch, "After the norm, its cosine with the old vector is {cosine}.")
    return _residual(word, numbers, branch, "The old or the new vector is zero, so the two have no cosine.")


def residual_add(
    word: str, numbers: AddAndNorm, branch: str, ends_model: bool = False, stack: str = "model"
) -> Reading:
    last = f"This is the last layer, so the {stack}’s final norm follows."
    return _residual(word, numbers, branch, last if ends_model else "The sum is not normalised.")


def pre_norm(word: str, numbers: AddAndNorm, branch: str) -> Reading:
    return reading(
        "This model is pre-norm: " + branch + " reads a copy of “{word}” with length {after}. The residual "
        "stream itself, of length {before}, goes round it untouched.",
        word=word,
        before=number(numbers.total.norm().item(), 1),
        after=number(numbers.result.norm().item(), 1),
    )


def no_norm(scene: LayerScene) -> Reading:
    return reading(
        "This model’s first layer has no norm before attention, which reads “{word}” as it came, with length {length}.",
        word=scene.token_label,
        length=number(scene.activations.before_attention.kept.norm().item(), 1),
    )


def _gated(scene: LayerScene, gates: Tensor, up: Tensor) -> Reading:
    neurons = scene.activations.neurons
    top = argmax_ties(neurons.abs())[0]
    product = number(neurons[top].item())
    factors = operands(product, mul, gates[top].item(), up[top].item())
    return reading(
        "This step sees only the token “{word}”. "
        + (
            "Of its {neurons}, none is further from zero than number {top}: a gate of {gate} × {second} = {product}."
            if neurons.any()
            else "Of its {neurons}, each has zero for its gate or for its up projection, so none passes anything on."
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
        "This step sees only the token “{word}”. Of its {neurons}, {firing} "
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
