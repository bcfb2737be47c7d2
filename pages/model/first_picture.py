"""The first example's recording as plain HTML, for the seconds in which the server is still importing torch."""

import json
from html import escape
from pathlib import Path
from urllib.parse import urlencode

from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.figures.tags import reading_html, tag
from bertviz_core.ui import markup, prose
from bertviz_core.viewer import assets
from bertviz_core.viewer.palette import DARK, LIGHT
from pages.model import readings
from pages.model.picture_data import link_effects, picture_colours, picture_data
from pages.model.recording import EXAMPLES, QUESTION, load_recording

HERE = Path(__file__).parent


def _link_to(path: str, **settings: str) -> dict[str, str]:
    return {"href": f"./{path}?{urlencode(settings)}".rstrip("?")}


def html() -> str:
    example = EXAMPLES[0]
    outcome, effects = (overview := load_recording()[example.text]).outcome, link_effects(overview)
    cards = {
        "-".join(map(str, link)): readings.link_card(
            overview, effect, outcome, overview.without_featured if link == overview.featured else None, is_cut=False
        )
        for link, effect in effects.items()
    }
    data = picture_data(overview, outcome, effects, (), _link_to) | {"chosen": overview.featured}
    props = {"data": data, "cards": cards, "light": picture_colours(LIGHT), "dark": picture_colours(DARK)}
    status = f"A recording: {DEFAULT_MODEL} is on its way, and then this page goes live and reads your own words."
    parts = [
        tag("h1", escape(QUESTION)),
        tag("p", escape(prose.sections(HERE)["Intro"]), {"class": "intro"}),
        tag("p", [tag("b", escape(example.text)), escape(status)], {"class": "notice", "role": "status"}),
        tag(
            "div",
            "",
            {"id": "first-picture"},
            given=json.dumps(props),
            style=assets.read_text(HERE / "whole_model.css"),
        ),
        reading_html(readings.summary(overview, outcome, 0, example.word)),
    ]
    return tag("main", parts) + markup.script_tag(HERE / "first_picture.js")
