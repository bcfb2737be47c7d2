"""Make a handout from links, and read what is in it."""

import base64
import json
import re
import zlib
from urllib.parse import urlencode

from bertviz_core.decks.deck import Deck, DeckStep
from bertviz_core.export.handout import write_handout
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.ui.registry import ROUTES
from tests.views import samples


def step(path, title="A step", notes="", question=None, **query):
    return DeckStep(title, f"/{path}?{urlencode(query)}", notes, question)


def handout(*steps, title="A deck", removed=()):
    return write_handout(Deck(title, steps, removed), Caller(OWNER)).decode()


def every_view(**query):
    paths = [path for path, route in ROUTES.items() if route.group != "Teach"]
    return [step(path, f"/{path} {sample}", **query | sample) for path in paths for sample in samples(path)]


def packed(file):
    """The figures' data, by their numbers."""
    listed = json.loads(re.search(r"window\.bundle = \{ data: (\[.*?\]), sheets:", file)[1])
    return [zlib.decompress(base64.b64decode(content)) for _, content in listed]


def everything_in(file):
    return file + b"".join(packed(file)).decode(errors="replace")
