"""What Play it through tells: the way to the answer in about five stages, with the strongest link as its turn."""

from typing import NamedTuple

from bertviz_core.wording import argmax_ties, counted, require_finite
from pages.model import readings
from pages.model.overview_types import Outcome, Overview

POOLED_READOUTS = {
    "answer": "every vector is scored as a start",
    "label": "the mean of all vectors is read",
    "first-word": "the decoder looks at all vectors, and writes its next token",
}
EARLY_GUESSES = "Early guesses mean little: only the last layer was trained to answer."


class Stage(NamedTuple):
    caption: str
    layers: int  # how many the picture shows by then


def _input(overview: Overview) -> str:
    place = ", plus one for its place" if overview.adds_positions else ""
    return (
        f"The text is cut into {counted(len(overview.tokens), 'token')}. Each picks a vector of {overview.width:,} "
        f"numbers from a table{place}. So far, no vector knows anything of the other words."
    )


def _first_layer(overview: Overview) -> str:
    others = "those before it" if overview.causal else "the others"
    return (
        f"A layer has two steps. In attention (the curves), each token looks at {others} and takes from them. "
        "Then the feed-forward step (the squares) works on each vector alone."
    )


def _further_layers(overview: Overview, first: int, last: int) -> str:
    """It names a feed-forward step, so that these layers do not seem idle."""
    several = f"Layers {first} {'and' if last == first + 1 else 'to'} {last} do the same."
    opening = f"Layer {first} does the same." if first == last else several
    effects = [effect for layer in overview.mlp_effects[first - 1 : last] for effect in layer]
    best, *tied = argmax_ties(effects)
    if effects[best] <= 0:
        return opening
    layer, row = divmod(best, len(overview.rows))
    step = f"works on “{overview.tokens[overview.rows[row]]}”" + (f" in layer {first + layer}" if first < last else "")
    return f"{opening} Of these squares, {'one' if tied else 'the one'} that helps the answer most {step}."


def _strongest_link(overview: Overview) -> str:
    layer, source, target = overview.featured
    strengths = [abs(link[3]) for link in overview.by_layer]
    which = "one of the strongest links" if len(argmax_ties(strengths)) > 1 else "the strongest link"
    cut = readings.cut_effect(overview, overview.outcome, overview.without_featured)
    return (
        f"In layer {layer}, “{overview.tokens[target]}” looks at “{overview.tokens[source]}” and takes from it. "
        f"That is {which} between two tokens: with it alone cut, {cut}"
    )


def stages(overview: Overview, outcome: Outcome) -> list[Stage]:
    require_finite([link[3] for link in overview.by_layer], overview.mlp_effects)
    last, key = len(overview.by_layer), overview.featured[0]
    told = [Stage(_input(overview), 0), Stage(_first_layer(overview), 1)]
    if any(link[3] for link in overview.by_layer):
        if key > 2:
            told.append(Stage(f"{_further_layers(overview, 2, key - 1)} {EARLY_GUESSES}", key - 1))
        told.append(Stage(_strongest_link(overview), key))
    else:
        told.append(Stage(f"No link between two tokens moves this answer. {EARLY_GUESSES}", last))
    if (reached := told[-1].layers) < last:
        remark = f" {EARLY_GUESSES}" if key <= 2 else ""
        told.append(Stage(_further_layers(overview, reached + 1, last) + remark, last))
    one = f"one vector is read, that of “{overview.tokens[overview.position]}”"
    read = POOLED_READOUTS[overview.task] if overview.reads_all or overview.task == "answer" else one
    return [*told, Stage(f"At the end {read}. {readings.answer(overview, outcome)}", last)]
