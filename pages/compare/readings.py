"""The sentences of the Compare page."""

import pandas as pd

from bertviz_core.analysis.compare import MIN_DISTANCE, Comparison
from bertviz_core.wording import TIE_TOLERANCE, Reading, format_pair, number, percent, reading, require_finite
from pages.compare.word_path import WordPath


def attention_change(comparison: Comparison, layer: int, head: int, max_drawn: int) -> Reading:
    require_finite(comparison.change)
    change, slot = comparison.change[layer - 1, head - 1].item(), comparison.most_changed(layer, head)
    target, before, after = comparison.biggest_shift(layer, head, slot)
    if comparison.change.max() < MIN_DISTANCE:
        template = "No head’s attention moves, from any token that both sides have"
    elif change < MIN_DISTANCE:
        template = "In head {head}, no attention moves, from any token that both sides have"
    else:
        template = "In head {head}, {change} of the attention moves"
    template += "; two heads picked at random differ by {baseline}."
    if change >= MIN_DISTANCE:
        template += " The link from “{word}” to “{target}” goes from {before} to {after}."
    if not comparison.related:
        template += " The models share no weights, so each head is set against the most similar in B."
    if len(comparison.slots) > max_drawn:
        template += " The maps show {most} of the tokens."
    before_text, after_text = format_pair(before, after)
    return reading(
        template,
        head=f"{layer}-{head}",
        change=percent(change),
        baseline=percent(comparison.baseline),
        word=comparison.labels[slot],
        target=comparison.labels[target],
        before=before_text,
        after=after_text,
        most=max_drawn,
    )


def change_format(largest: float) -> str:
    """For the scale of the heads' changes, which must not end at 0%."""
    return f".{len(percent(largest).partition('.')[2][:-1]) if largest >= MIN_DISTANCE else 0}%"


def cosine_by_layer(path: WordPath, word: str) -> Reading:
    require_finite(cosines := path.cosines.tolist())
    low, high = min(cosines), max(cosines)
    lowest = [layer for layer, cosine in enumerate(cosines) if cosine - low < TIE_TOLERANCE]
    decimals = next(count for count in range(2, 8) if count == 7 or round(low, count) != round(high, count))
    if not any(cosines):
        template = (
            "The two vectors of “{word}” have a cosine of 0 after every layer: they are at right angles, or zero."
        )
    elif low > 1 - TIE_TOLERANCE:
        template = "The two vectors of “{word}” never diverge: their cosine is 1 after every layer."
    elif len(lowest) == len(cosines):
        template, decimals = "The two vectors of “{word}” keep a cosine of {start} after every layer.", 2
    else:
        template = (
            "The two vectors of “{word}” start with a cosine of {start} and end with {end}. They are furthest apart "
        )
        template += "after layer {layer}" if lowest[0] else "in the embeddings"
        template += ", at {lowest}" + (", and as far apart later on." if len(lowest) > 1 else ".")
    return reading(
        template + (" The thin lines are the other words nearby." if path.others else ""),
        word=word,
        start=number(cosines[0], decimals),
        end=number(cosines[-1], decimals),
        layer=lowest[0],
        lowest=number(low, decimals),
    )


def drift(table: pd.DataFrame, word: str) -> Reading:
    """`table` is `Comparison.path`. The two models may differ in depth."""
    a, b = (number(table[side].dropna().iloc[-1]) for side in ("a_to_start", "b_to_start"))
    return reading(
        "These models share no weights, so their vectors cannot be compared. Set against its own start, “{word}” ends "
        "with a cosine of {a} in A and {b} in B.",
        word=word,
        a=a,
        b=b,
    )
