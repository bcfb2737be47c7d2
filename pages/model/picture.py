"""The picture's data, and what a click in it changes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from bertviz_core.analysis.flow import Link
from bertviz_core.analysis.overview import OpenLayer, Outcome, Overview
from bertviz_core.ui.settings import Settings, within
from bertviz_core.ui.view import View
from pages.model import readings
from pages.model.picture_data import colours_of, effects_in, picture_data

SCRIPT = Path(__file__).with_name("whole_model.js")
MAX_CUTS = 200


@dataclass(frozen=True)
class Live:
    """What only a model that is open can work out."""

    effect: Callable[[Link], float]
    outcome: Callable[[tuple[Link, ...]], Outcome]
    layer: Callable[[int, int, int | None], OpenLayer]
    best_head: Callable[[Link], int]
    pre_norm: bool
    askable: Sequence[int]  # the positions at which the model could be asked instead


def _links(settings: Settings, name: str, found: Overview) -> list[Link]:
    def parse(value: str) -> list[Link]:
        layer_of, position_of = within(1, len(found.by_layer)), within(0, len(found.tokens) - 1)
        places = [link.split("-") for link in dict.fromkeys(value.split(",")[:MAX_CUTS])]
        return [(layer_of(layer), position_of(source), position_of(target)) for layer, source, target in places]

    return settings.parsed(name, [], parse, "links of this text, each as layer-source-target, such as 2-1-3")


def _clicked(settings: Settings, drawn_for: str, click: Any) -> None:
    """The next view checks the values, like any link's."""
    if not isinstance(click, dict) or drawn_for != _subject(settings):
        return
    cuts = [cut for cut in settings.values.get("cut", "").split(",") if cut]
    match click:
        case {"cut": str(link)}:
            settings.change(cut=",".join(dict.fromkeys([*cuts, link])), link=link)
        case {"restore": str(link)}:
            settings.change(cut=",".join(cut for cut in cuts if cut != link) or None, link=link)
        case {"mend": "last" | "all" as which}:
            settings.change(cut=",".join(cuts[:-1] if which == "last" else []) or None)
        case _:
            settings.change(
                **{name: click[name] for name in ("link", "open", "token", "ask", "answer") if name in click}
            )


def _subject(settings: Settings) -> str:
    return repr([settings.values.get(name) for name in ("model", "text", "pair", "task", "hide")])


def _opened(view: View, found: Overview, live: Live, link: Link, where: dict[str, str]) -> dict[str, Any] | None:
    if not (layer := view.settings.number("open", 0, 0, len(found.by_layer))):
        return None
    token = view.settings.number("token", link[2] if link[0] == layer else found.position, 0, len(found.tokens) - 1)
    source = link[1] if (layer, token) == (link[0], link[2]) else None
    inside = live.layer(layer, token, source)
    place = where | {"layer": layer, "head": inside.best_head, "token": token}
    place["target"] = inside.looks_at[0][0] if source is None else source
    steps = [asdict(step) | {"name": readings.step_label(step.name, live.pre_norm)} for step in inside.steps]
    view.data(f"Inside layer {layer}", pd.DataFrame(steps).drop(columns="strip"))
    links = {"Its heads": view.screen.link("", **place), "Its arithmetic": view.screen.link("layer", **place)}
    looks = readings.looks(found.tokens, inside.looks_at)
    return {"layer": layer, "token": token, "looks": looks, "steps": steps, "links": links}


def _tables(view: View, found: Overview, now: Outcome, effects: Mapping[Link, float], cuts: Sequence[Link]) -> None:
    links = [(*one, effects[one], found.tokens[one[1]], found.tokens[one[2]], one in cuts) for one in effects]
    about_links = ["layer", "source", "target", "effect", "source token", "target token", "cut"]
    view.data("Links", pd.DataFrame(links, columns=about_links))
    answers = [(one.name, intact, one.value) for one, intact in zip(now.top, now.intact, strict=True)]
    view.data("Answers", pd.DataFrame(answers, columns=["name", "intact", "with the cuts"]))
    guesses = [(layer, one.name, one.value) for layer, one in enumerate(now.guesses, start=1)]
    view.data("The guess after each layer", pd.DataFrame(guesses, columns=["layer", "name", "value"]))


def picture(
    view: View, found: Overview, live: Live | None, expected: str = "", is_theirs: bool = True
) -> tuple[tuple[Link, ...], Outcome]:
    """Returns the links that are cut, and what the model says without them.

    Unless the picture `is_theirs`, the settings are about another text, so it neither reads nor changes them.
    """
    settings = view.settings
    link = [*(_links(settings, "link", found) if is_theirs else ()), found.featured][0]
    cuts = tuple(_links(settings, "cut", found) if live else ())
    now = live.outcome(cuts) if live and cuts else found.outcome
    effects = effects_in(found)
    effects |= {one: live.effect(one) for one in (link, *cuts) if live and one not in effects}
    link = link if link in effects else found.featured
    if link == found.featured and not cuts:
        after: Outcome | None = found.without_featured
    else:
        after = live.outcome((*cuts, link)) if live and link not in cuts else None
    where = dict(zip(("text", "pair"), (*found.texts, ""), strict=False))
    data = picture_data(found, now, effects, cuts, view.screen.link) | colours_of(view.palette)
    data |= {"chosen": link, "card": readings.card(found, effects[link], now, after, link in cuts)}
    data["offline"] = view.screen.offline
    if live:
        head = live.best_head(link)
        data["heads"] = view.screen.link("", **where, layer=link[0], token=link[2], target=link[1], head=head)
        data |= {"opened": _opened(view, found, live, link, where), "askable": live.askable}
        data["live"] = not view.screen.offline
    view.picture(SCRIPT, data, "The whole model", click=partial(_clicked, settings, _subject(settings) * is_theirs))
    view.read(readings.summary(found, now, len(cuts), expected))
    _tables(view, found, now, effects, cuts)
    return cuts, now
