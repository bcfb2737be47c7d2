"""The sentences that read the map. Each holds for ties, and for a model that does not tell the senses apart."""

from collections.abc import Mapping, Sequence

from bertviz_core.analysis.contexts import ANY_TWO, OTHER_SENSE, SAME_SENSE
from bertviz_core.wording import Reading, argmax_ties, counted, format_pair, number, reading, require_finite

Means = Mapping[str, Sequence[float]]

MIN_DIFFERENCE = 0.005  # between two cosines; less would not show in two decimals


def place(layer: int) -> str:
    return f"after layer {layer}" if layer else "before the first layer"


def telling_layer(means: Means, layers: int) -> int:
    """Where the senses are furthest apart; without labels, where the uses are."""
    if SAME_SENSE in means:
        scores = [same - other for same, other in zip(means[SAME_SENSE], means[OTHER_SENSE], strict=True)]
    else:
        scores = [-mean for mean in means.get(ANY_TWO, [0.0] * (layers + 1))]
    return argmax_ties(scores[1:])[-1] + 1


def senses(means: Means) -> Reading:
    same, other = means[SAME_SENSE], means[OTHER_SENSE]
    require_finite(same, other)
    layer = telling_layer(means, len(same) - 1)
    start = (
        "Two uses start with a mean cosine of {same_start} in the same sense, and {other_start} in different senses."
    )
    values = {"same_start": number(same[0]), "other_start": number(other[0])}
    if same[layer] - other[layer] < max(0, same[0] - other[0]) + MIN_DIFFERENCE:
        return reading(start + " No layer of this model moves the senses apart.", **values)
    within, across = format_pair(same[layer], other[layer])
    widest = " The gap is widest after layer {layer}: {within} against {across}."
    return reading(start + widest, **values, layer=layer, within=within, across=across)


def typed_use(to_senses: Mapping[str, float], is_first_of_several: bool) -> Reading:
    """`to_senses` is from the layer that `senses` names."""
    require_finite(list(to_senses.values()))
    (best, cosine), (rival, second), *_ = sorted(to_senses.items(), key=lambda item: -item[1])
    subject = "There the first use in this sentence" if is_first_of_several else "There the use in this sentence"
    values = {"best": best, "rival": rival, "cosine": number(cosine), "second": number(second)}
    if cosine - second < MIN_DIFFERENCE:
        return reading(subject + " is about as near to the “{best}” uses as to the “{rival}” ones.", **values)
    return reading(
        subject + " is nearer to the “{best}” uses ({cosine}) than to the “{rival}” ones ({second}).", **values
    )


def own_corpus(word: str, count: int, means: Means) -> Reading:
    mean = means[ANY_TWO]
    require_finite(mean)
    layer = telling_layer(means, len(mean) - 1)
    start = "The {uses} of “{word}” start with a mean cosine of {first}."
    values = {"uses": counted(count, "use"), "word": word, "first": number(mean[0])}
    if mean[0] - mean[layer] < MIN_DIFFERENCE:
        return reading(start + " No layer moves them further apart.", **values)
    apart = " They are furthest apart after layer {layer}, at {lowest}."
    return reading(start + apart, **values, layer=layer, lowest=number(mean[layer]))


def single_use(word: str, to_start: Sequence[float]) -> Reading:
    """`to_start` is the use's cosine with its own embedding, by layer."""
    require_finite(to_start)
    return reading(
        "“{word}” is used once, so there is no other use to compare it with. After the last layer, its vector has a "
        "cosine of {cosine} with the embedding that it started as.",
        word=word,
        cosine=number(to_start[-1]),
    )
