"""What whole_model.js draws, as far as it needs no model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from bertviz_core.analysis.overview_values import Link, Outcome, Overview
from bertviz_core.viewer.palette import Palette
from pages.model import readings

LESSONS = {"word": "fill-mask", "next-word": "fill-mask", "next-sentence": "next-sentence"}  # else Fine-tune


def effects_in(found: Overview) -> dict[Link, float]:
    return {one[:3]: one[3] for one in (*found.links, *found.by_layer)}


def colours_of(palette: Palette) -> dict[str, Any]:
    names = ("attention", "chosen", "chosen_ink", "faint", "rule", "panel")
    return {"colours": {name: getattr(palette, name) for name in names}, "signed": palette.signed}


def picture_data(
    found: Overview,
    now: Outcome,
    effects: Mapping[Link, float],
    cuts: Sequence[Link],
    link_to: Callable[..., dict[str, str]],
) -> dict[str, Any]:
    """`now` is what the model says with these cuts. The colours and the chosen link are still to be added."""
    lesson = LESSONS.get(found.task, "finetune")
    return {name: getattr(found, name) for name in ("tokens", "ids", "rows", "strips", "width")} | {
        "position": -1 if found.reads_all else found.position,
        "links": [*effects.items()],
        "cuts": cuts,
        "stages": readings.stages(found, now),
        "guesses": [[guess.name, readings.value(found, guess.value)] for guess in now.guesses],
        "showsValues": found.is_score or len(now.top) == 1,
        "answers": [
            asdict(one) | {"intact": intact, "texts": [readings.value(found, intact), readings.value(found, one.value)]}
            for one, intact in zip(now.top, now.intact, strict=True)
        ],
        "followed": now.followed.number,
        "lessons": [link_to("tokens"), link_to("tokens", view="vectors"), link_to("layer"), link_to(lesson)],
        "heads": None,
        "opened": None,
        "askable": [],
        "live": False,
        "offline": False,
    }
