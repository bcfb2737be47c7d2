"""The head atlas's computed sentences."""

import math

import numpy as np

from bertviz_core.analysis.heads.patterns import MEASURES, SHARES, top_head_names
from bertviz_core.analysis.heads.profile import HeadProfile
from bertviz_core.analysis.heads.syntax import SyntaxScores
from bertviz_core.analysis.induction import RepeatScores
from bertviz_core.wording import Reading, counted, listed, percent, reading, require_finite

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
        about = "The MDS map's typical error in the distances between {count} heads is {stress}."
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
        "Head {head} finds {accuracy} of {arcs} {relation} "
        + ("arc" if row.arcs == 1 else "arcs")
        + "; a fixed offset of {offset} finds {baseline}. "
        + best,
        head=f"{layer}-{head}",
        accuracy=percent(scores.accuracy[index, layer - 1, head - 1], 1),
        arcs=f"{row.arcs:,}",
        relation=name,
        offset=f"{abs(row.offset)} to the {'left' if row.offset < 0 else 'right'}",
        baseline=percent(row.baseline, 1),
        held_out=percent(np.nan_to_num(row.held_out), 1),
    )


SCORE_DESCRIPTIONS = {
    "induction": "in the repeat, {score} of its attention goes to what followed the same token the first time",
    "previous_token": "{score} of its attention goes to the token just before",
    "duplicate_token": "in the repeat, {score} of its attention goes to the same token's first use",
}


def repeat_score_reading(result: RepeatScores, score: str, layer: int, head: int) -> Reading:
    scores = result.of(score)
    strongest = top_head_names(scores)
    if len(strongest) == scores.numel():
        rank = "All heads score the same." if scores.numel() > 1 else ""
    else:
        rank = "No head scores higher." if f"{layer}-{head}" in strongest else "The highest is {top}, in {strongest}."
    return reading(
        f"Head {{head}}: {SCORE_DESCRIPTIONS[score]} (outlined), against {{even}} for even attention. {rank}".strip(),
        head=f"{layer}-{head}",
        score=percent(float(scores[layer - 1, head - 1]), 1),
        even=percent(result.uniform_baseline(score), 1),
        top=percent(float(scores.max()), 1),
        strongest=listed(strongest),
    )
