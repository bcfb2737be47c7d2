"""The sentences of What matters. Each holds for a negative, tied, zero or saturated result too."""

import math

import pandas as pd

from bertviz_core.analysis.interventions.ablation import PRUNING_ORDERS
from bertviz_core.analysis.interventions.path_integral import PathIntegral
from bertviz_core.analysis.outputs import SCORE
from bertviz_core.errors import quoted
from bertviz_core.wording import (
    Reading,
    argmax_ties,
    counted,
    format_metric,
    joined,
    listed,
    number,
    operands,
    percent,
    reading,
    require_finite,
)

SATURATED = 0.001  # a probability this near to 0 or 1 hardly moves
MIN_GAP = 0.001  # a smaller share is not spelled out


def _strongest(scores: pd.Series) -> pd.Index:
    """Where the score is furthest from zero: several places in a tie, and none if all are zero."""
    require_finite(sizes := scores.abs())
    return scores.index[argmax_ties(sizes) if sizes.any() else []]


def ablation_result(followed: Reading, intact: float, ablated: float, off: int, measure: str) -> Reading:
    """`intact` and `ablated` are probabilities, or a regression's scores."""
    unit = SCORE if measure == SCORE else "probability"
    rest = reading(
        f"has {unit} {{intact}}"
        + (
            ", and {ablated} with {count} off."
            if off
            else ". Click a head or a layer's number to ablate it (switch it off)."
        ),
        intact=format_metric(intact, unit),
        ablated=format_metric(ablated, unit),
        count=counted(off, "head"),
    )
    return joined(followed, rest)


def strongest_head(ranking: pd.DataFrame, measure: str) -> Reading:
    """`ranking` is the head sweep's table."""
    require_finite(falls := ranking.fall)
    if not falls.any():
        return reading("No single head is needed: without any one, the {measure} stays the same.", measure=measure)
    rises = falls.max() <= 0
    top = ranking.loc[_strongest(falls if rises else falls.clip(lower=0))]
    heads = [f"{layer}-{head}" for layer, head in zip(top["layer"], top["head"], strict=True)]
    one = len(heads) == 1
    if rises:
        effect = "raises the score" if measure == SCORE else "helps this answer"
        scope = f"removing any one head {effect}" + (", or changes nothing" if falls.max() == 0 else "")
        who = "head {top}" if one else "any of heads {top}"
        template = f"No single head is needed: {scope}. The {{measure}} rises most without {who}, by {{fall}}."
    elif measure == SCORE:
        template = "Head {top} adds most: without it" if one else "Heads {top} add most: without any one of them"
    else:
        template = "Head {top} is needed most: without it" if one else "Heads {top} tie as needed most: without any one"
    ending = "" if rises else " alone, the {measure} falls by {fall}."
    return reading(template + ending, top=listed(heads), measure=measure, fall=f"{abs(top.fall.iloc[0]):.3g}")


def saturation(probability: float, measure: str) -> Reading:
    require_finite(probability)
    if measure != "probability" or SATURATED < probability < 1 - SATURATED:
        return reading("")
    return reading(f"So near to {round(probability)}, log-odds show changes better.")


def pruning_result(followed: Reading, table: pd.DataFrame, measure: str) -> Reading:
    """`table` is `ablation.pruning_curves`."""
    counts = table["heads_off"].unique()
    count = int(counts[len(counts) // 2])
    values = table[table["heads_off"] == count].set_index("order")[measure]
    most_first, random, least_first = (format_metric(values[order], measure) for order in PRUNING_ORDERS)
    orders = "{needed} if those with the largest fall go first, {random} at random, and {idle} if those with the "
    rest = reading(
        "starts with {measure} {start}. With {count} off it has "
        + ("{needed}, in all three orders." if most_first == random == least_first else orders + "smallest effect do."),
        measure=measure,
        start=format_metric(table[measure].iloc[0], measure),
        count=counted(count, "head"),
        needed=most_first,
        random=random,
        idle=least_first,
    )
    return joined(followed, rest)


def _named(table: pd.DataFrame, places: pd.Index) -> str:
    return listed(["the space “␣”" if word == "␣" else quoted(word, 30) for word in table.word[places]], 2)


def _pull(table: pd.DataFrame, measure: str, method: str, name: str) -> Reading:
    """What a method with a sign finds strongest."""
    ways = ("raises the score", "lowers the score") if measure == SCORE else ("supports it", "works against it")
    top = table[method][_strongest(table[method])]
    if top.empty:
        return reading(f"By {name}, no word moves it.")
    parts: list[str] = []
    values: dict[str, str] = {}
    for side, (way, found) in enumerate(zip(ways, (top[top > 0], top[top < 0]), strict=True)):
        if len(found):
            key, each = f"{method}_{side}", "each of " if len(found) > 1 else ""
            parts.append(f"{each}{{{key}}} {way} most ({{{key}_score}})")
            values |= {key: _named(table, found.index), f"{key}_score": number(found.iloc[0], 3)}
    return reading(f"By {name}, {', and '.join(parts)}.", **values)


def strongest_words(followed: Reading, table: pd.DataFrame, measure: str) -> Reading:
    """`table` is from `word_importance`. Attention has no sign; occlusion and gradients have one."""
    table = table[table.compared]
    looked = _strongest(table.attention)
    points = "no word" if looked.empty else "{looked} alike" if len(looked) > 1 else "{looked}"
    template = f"For {followed.template}, raw attention points to {points}."
    first = reading(template, looked=_named(table, looked), **followed.values)
    gradients = _pull(table, measure, "integrated_gradients", "integrated gradients")
    return joined(first, _pull(table, measure, "occlusion", "occlusion"), gradients)


def strongest_occluded(followed: Reading, table: pd.DataFrame, measure: str) -> Reading:
    """`table` is from `token_occlusion`."""
    first = reading(f"This follows {followed.template}.", **followed.values)
    return joined(first, _pull(table[table.compared], measure, "occlusion", "occlusion"))


def completeness(path: PathIntegral, measure: str) -> Reading:
    """The words' integrated gradients should sum to the change from the baseline to the text."""
    require_finite(total := path.total, moved := path.end - path.start)
    template, gap = "The gradients sum to {total}, and the {measure} really moves by {moved}", 0.0
    if moved:
        gap = abs(total / moved - 1)
        template += ": they are off by less than {gap}" if gap < MIN_GAP else ": they are off by {gap}"
    template += "." if path.converged else ". {steps} steps could not follow the path closely, so trust them less."
    shown, both = percent(max(MIN_GAP, gap), 1), [number(total, 3), number(moved, 3)]
    if gap >= MIN_GAP:
        both = operands(shown, lambda a, b: 100 * abs(a / b - 1) if b else math.inf, total, moved, decimals=3)
    return reading(template, total=both[0], moved=both[1], gap=shown, measure=measure, steps=path.steps)
