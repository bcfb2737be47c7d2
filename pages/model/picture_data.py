"""The part of whole_model.js's data that needs no model, so that a recording can be drawn too."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from bertviz_core.viewer.palette import Palette
from pages.model import readings, story
from pages.model.overview_types import Link, Outcome, Overview

LESSONS = {"word": "fill-mask", "next-word": "write", "next-sentence": "next-sentence"}  # else Fine-tune


def link_effects(overview: Overview) -> dict[Link, float]:
    return {one[:3]: one[3] for one in (*overview.links, *overview.by_layer)}


def picture_colours(palette: Palette) -> dict[str, Any]:
    names = ("attention", "chosen", "chosen_ink", "faint", "rule", "panel")
    colours = {name: getattr(palette, name) for name in names} | {"mlp": palette.series[2]}
    return {"colours": colours, "signed": palette.signed}


def neuron_settings(overview: Overview) -> dict[str, object]:
    """The same question, as Neurons takes it."""
    settings: dict[str, object] = dict(zip(("text", "pair"), overview.texts, strict=False))
    settings["task"] = overview.task
    if overview.task in ("word", "tag"):
        settings["token"] = overview.position
    if overview.outcome.followed != overview.outcome.top[0]:
        settings["answer"] = overview.outcome.followed.name
    return settings


def picture_data(
    overview: Overview,
    outcome: Outcome,
    effects: Mapping[Link, float],
    cuts: Sequence[Link],
    link_to: Callable[..., dict[str, str]],
) -> dict[str, Any]:
    """`outcome` is the model's answer with these cuts. The caller adds the colours and the chosen link."""
    lesson = LESSONS.get(overview.task, "finetune")
    neurons = link_to("neurons", **neuron_settings(overview))
    return {name: getattr(overview, name) for name in ("tokens", "ids", "rows", "strips", "width")} | {
        "position": -1 if overview.reads_all else overview.position,
        "links": [*effects.items()],
        "mlpEffects": overview.mlp_effects,
        "cuts": cuts,
        "stages": story.stages(overview, outcome),
        "guesses": [[guess.name, readings.format_value(overview, guess.value)] for guess in outcome.guesses],
        "showsValues": overview.is_score or len(outcome.top) == 1,
        "answers": [
            asdict(one)
            | {
                "intact": intact,
                "texts": [readings.format_value(overview, intact), readings.format_value(overview, one.value)],
            }
            for one, intact in zip(outcome.top, outcome.intact, strict=True)
        ],
        "followed": outcome.followed.number,
        "lessons": [link_to("tokens"), link_to("tokens", view="vectors"), link_to("layer"), neurons, link_to(lesson)],
        "heads": None,
        "opened": None,
        "askable": [],
        "live": False,
        "offline": False,
    }
