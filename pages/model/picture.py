"""The picture's data, and what a click in it changes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from bertviz_core.analysis.interventions.link_attribution import Link
from bertviz_core.ui.parts import Precomputed
from bertviz_core.ui.settings import Settings, range_parser
from bertviz_core.ui.view import View
from pages.model import readings
from pages.model.overview import LayerDetail
from pages.model.overview_types import Outcome, Overview
from pages.model.picture_data import link_effects, neuron_settings, picture_colours, picture_data

SCRIPT = Path(__file__).with_name("whole_model.js")
MAX_CUTS = 200
PRECOMPUTED_LINKS = 5


@dataclass(frozen=True)
class LiveModel:
    """What the picture can compute once the model is loaded. A recording has none of this."""

    effect: Callable[[Link], float]
    outcome: Callable[[tuple[Link, ...]], Outcome]
    layer: Callable[[int, int, int | None], LayerDetail]
    best_head: Callable[[Link], int]
    pre_norm: bool
    askable: Sequence[int]  # the positions at which the model could be asked instead
    is_typed: bool  # False if the model wrote some of the tokens, which a page that takes a text cannot show


def _parse_links(settings: Settings, name: str, overview: Overview) -> list[Link]:
    def parse(value: str) -> list[Link]:
        layer_of, position_of = range_parser(1, len(overview.by_layer)), range_parser(0, len(overview.tokens) - 1)
        places = [link.split("-") for link in dict.fromkeys(value.split(",")[:MAX_CUTS])]
        return [(layer_of(layer), position_of(source), position_of(target)) for layer, source, target in places]

    return settings.parsed(name, [], parse, "links of this text, each as layer-source-target, such as 2-1-3")


def _on_click(settings: Settings, drawn_for: str, click: Any) -> None:
    """Put a click into the settings. The next view validates them, as it does those of a URL."""
    if not isinstance(click, dict) or drawn_for != _input_key(settings):
        return
    cuts = [cut for cut in settings.values.get("cut", "").split(",") if cut]
    match click:
        case {"cut": str(link)}:
            settings.change(cut=",".join(dict.fromkeys([*cuts, link])), link=link)
        case {"restore": str(link)}:
            settings.change(cut=",".join(cut for cut in cuts if cut != link) or None, link=link)
        case {"undo": "last" | "all" as which}:
            settings.change(cut=",".join(cuts[:-1] if which == "last" else []) or None)
        case _:
            settings.change(
                **{name: click[name] for name in ("link", "open", "token", "ask", "answer") if name in click}
            )


def _main_clicks(overview: Overview, cuts: Sequence[Link]) -> list[dict[str, object]]:
    """Those that the static site answers, as the script sends them."""
    strongest = [link[:3] for link in overview.links[:PRECOMPUTED_LINKS]]
    clicks: list[dict[str, object]] = [
        {action: "-".join(map(str, link))}
        for link in dict.fromkeys([overview.featured, *strongest])
        for action in ("link", "restore" if link in cuts else "cut")
    ]
    return clicks + [{"open": layer or None, "token": None} for layer in range(len(overview.by_layer) + 1)]


def _input_key(settings: Settings) -> str:
    return repr([settings.values.get(name) for name in ("model", "text", "pair", "task", "hide")])


def _open_layer_data(
    view: View, overview: Overview, live: LiveModel, link: Link, texts: dict[str, str]
) -> dict[str, Any] | None:
    if not (layer := view.settings.number("open", 0, 0, len(overview.by_layer))):
        return None
    token = view.settings.number(
        "token", link[2] if link[0] == layer else overview.position, 0, len(overview.tokens) - 1
    )
    source = link[1] if (layer, token) == (link[0], link[2]) else None
    detail = live.layer(layer, token, source)
    link_settings = texts | {"layer": layer, "head": detail.best_head, "token": token}
    link_settings["target"] = detail.looks_at[0][0] if source is None else source
    steps = [asdict(step) | {"name": readings.step_label(step.name, live.pre_norm)} for step in detail.steps]
    view.data(f"Inside layer {layer}", pd.DataFrame(steps).drop(columns="strip"))
    links = {
        "Its heads": view.screen.link("", **link_settings),
        "Its arithmetic": view.screen.link("layer", **link_settings),
        "Its neurons": view.screen.link("neurons", **neuron_settings(overview), within=layer),
    }
    looks = readings.top_attended(overview.tokens, detail.looks_at)
    return {"layer": layer, "token": token, "looks": looks, "steps": steps, "links": links if live.is_typed else {}}


def _add_tables(
    view: View, overview: Overview, outcome: Outcome, effects: Mapping[Link, float], cuts: Sequence[Link]
) -> None:
    links = [(*one, effects[one], overview.tokens[one[1]], overview.tokens[one[2]], one in cuts) for one in effects]
    columns = ["layer", "source", "target", "effect", "source token", "target token", "cut"]
    view.data("Links", pd.DataFrame(links, columns=columns))
    mlps = [
        (layer, at, overview.tokens[at], effect)
        for layer, own in enumerate(overview.mlp_effects, start=1)
        for at, effect in zip(overview.rows, own, strict=True)
    ]
    view.data("Feed-forward steps", pd.DataFrame(mlps, columns=["layer", "position", "token", "effect"]))
    answers = [(one.name, intact, one.value) for one, intact in zip(outcome.top, outcome.intact, strict=True)]
    view.data("Answers", pd.DataFrame(answers, columns=["name", "intact", "with the cuts"]))
    logit_lens = [(layer, one.name, one.value) for layer, one in enumerate(outcome.guesses, start=1)]
    view.data("Logit lens", pd.DataFrame(logit_lens, columns=["layer", "name", "value"]))


def show_picture(
    view: View, overview: Overview, live: LiveModel | None, expected: str = "", is_users_text: bool = True
) -> tuple[tuple[Link, ...], Outcome]:
    """Returns the links that are cut, and what the model says without them.

    Without `is_users_text` the picture shows a recorded example, so the settings are neither read nor changed.
    """
    settings = view.settings
    link = [*(_parse_links(settings, "link", overview) if is_users_text else ()), overview.featured][0]
    cuts = tuple(_parse_links(settings, "cut", overview) if live else ())
    outcome = live.outcome(cuts) if live and cuts else overview.outcome
    effects = link_effects(overview)
    effects |= {one: live.effect(one) for one in (link, *cuts) if live and one not in effects}
    link = link if link in effects else overview.featured
    if link == overview.featured and not cuts:
        after: Outcome | None = overview.without_featured
    else:
        after = live.outcome((*cuts, link)) if live and link not in cuts else None
    texts = dict(zip(("text", "pair"), (*overview.texts, ""), strict=False))
    data = picture_data(overview, outcome, effects, cuts, view.screen.link) | picture_colours(view.palette)
    data |= {"chosen": link, "card": readings.link_card(overview, effects[link], outcome, after, link in cuts)}
    data["offline"] = view.screen.offline
    if live:
        if live.is_typed:
            head = live.best_head(link)
            data["heads"] = view.screen.link("", **texts, layer=link[0], token=link[2], target=link[1], head=head)
        data |= {"opened": _open_layer_data(view, overview, live, link, texts), "askable": live.askable}
        data["live"] = not view.screen.offline
    on_click = partial(_on_click, settings, _input_key(settings) if is_users_text else "")
    view.picture(SCRIPT, data, "The whole model", click=Precomputed(on_click, _main_clicks(overview, cuts)))
    view.read(readings.summary(overview, outcome, len(cuts), expected))
    _add_tables(view, overview, outcome, effects, cuts)
    return cuts, outcome
