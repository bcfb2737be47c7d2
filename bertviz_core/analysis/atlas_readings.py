"""The sentences that read the head atlas aloud."""

import math

import numpy as np

from bertviz_core.analysis.patterns import MEASURES, SHARES
from bertviz_core.analysis.profile import HeadProfile
from bertviz_core.analysis.syntax import SyntaxScores
from bertviz_core.wording import Reading, counted, percent, reading, require_finite

UNITS = {"distance": "tokens", "entropy": "bits"}
MIN_DISTANCE = 0.005  # a Hellinger distance below this is rounding error


def head_pattern(profile: HeadProfile, measure: str, name: str, layer: int, head: int) -> Reading:
    """`name` is the measure in words. Layers and heads count from 1."""
    value, uniform = float(profile.of(measure)[layer - 1, head - 1]), float(profile.uniform[MEASURES.index(measure)])
    require_finite(value, uniform)
    values = {"head": f"{layer}-{head}", "tokens": counted(profile.tokens, "token"), "measure": name}
    if measure in SHARES:
        amount = "{value} of its attention goes to {measure}"
        values |= {"value": percent(value), "even": percent(uniform)}
    else:
        amount = "its {measure} is {value}"
        values |= {"value": f"{value:z.1f} {UNITS[measure]}", "even": f"{uniform:z.1f}"}
    return reading("Head {head}: over {tokens}, " + amount + ", against {even} for even attention.", **values)


def heads_differ(distances: np.ndarray) -> bool:
    require_finite(distances)
    return bool(distances.max() > MIN_DISTANCE)


def similar_heads(distances: np.ndarray, stress: float, label: str, layer: int, head: int) -> Reading:
    if len(distances) == 1:
        about = "It is the model's only head, so there is none to compare it with."
    elif not heads_differ(distances):
        about = "All {count} heads attend alike on this text, so their places on the map mean nothing."
    else:
        about = "The flat map's typical error in the distances between {count} heads is {stress}."
    values = {"head": f"{layer}-{head}", "label": label, "count": len(distances), "stress": percent(round(stress, 4))}
    return reading("Head {head}: {label}. " + about, **values)


def relation_accuracy(scores: SyntaxScores, relation: str, name: str, layer: int, head: int) -> Reading:
    """`name` is the relation in words."""
    index = scores.relations.index(relation)
    row = scores.best().iloc[index]
    if not row.accuracy:
        best = "No head finds any."
    elif math.isnan(row.held_out):
        best = "Too few are found to pick the best head on half of the sentences and test it on the other half."
    else:
        best = "The best head, picked on half of the sentences, finds {held_out} on the other half."
    return reading(
        "Head {head} finds {accuracy} of {arcs} {relation} arc" + "s" * int(row.arcs != 1) + "; "
        "always stepping {offset} finds {baseline}. " + best,
        head=f"{layer}-{head}",
        accuracy=percent(scores.accuracy[index, layer - 1, head - 1], 1),
        arcs=f"{row.arcs:,}",
        relation=name,
        offset=f"{abs(row.offset)} to the {'left' if row.offset < 0 else 'right'}",
        baseline=percent(row.baseline, 1),
        held_out=percent(np.nan_to_num(row.held_out), 1),
    )
