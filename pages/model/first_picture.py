"""The first example's recording as plain HTML, for the seconds in which the server is still importing torch."""

import json
from html import escape
from pathlib import Path
from urllib.parse import urlencode

from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.ui import markup, prose
from bertviz_core.ui.markup import tag
from bertviz_core.viewer import assets
from bertviz_core.viewer.palette import DARK, LIGHT
from pages.model import readings
from pages.model.picture_data import colours_of, effects_in, picture_data
from pages.model.recording import EXAMPLES, QUESTION, recorded

HERE = Path(__file__).parent


def _link_to(path: str, **settings: str) -> dict[str, str]:
    return {"href": f"./{path}?{urlencode(settings)}".rstrip("?")}


def html() -> str:
    example = EXAMPLES[0]
    now, effects = (found := recorded()[example.text]).outcome, effects_in(found)
    cards = {
        "-".join(map(str, link)): readings.card(
            found, effect, now, found.without_featured if link == found.featured else None, is_cut=False
        )
        for link, effect in effects.items()
    }
    data = picture_data(found, now, effects, (), _link_to) | {"chosen": found.featured}
    given = {"data": data, "cards": cards, "light": colours_of(LIGHT), "dark": colours_of(DARK)}
    news = f"A recording: {DEFAULT_MODEL} is on its way, and then this page goes live and reads your own words."
    parts = [
        tag("h1", escape(QUESTION)),
        tag("p", escape(prose.sections(HERE)["Intro"]), {"class": "intro"}),
        tag("p", [tag("b", escape(example.text)), escape(news)], {"class": "notice", "role": "status"}),
        tag("div", "", {"id": "first-picture"}, given=json.dumps(given), style=assets.text(HERE / "whole_model.css")),
        markup.reading(readings.summary(found, now, 0, example.word)),
    ]
    return tag("main", parts) + markup.script(HERE / "first_picture.js")
