"""`bert-explorer site`: the course and live.html as a folder for any static host."""

import argparse
import os
from functools import partial
from itertools import chain
from pathlib import Path
from urllib.parse import urlencode

from tqdm import tqdm

from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL
from bertviz_core.checkpoints.hub import cache
from bertviz_core.cli.common import add_model_options, load_with_progress, log, read_named_deck
from bertviz_core.decks.deck import DeckStep
from bertviz_core.decks.deck_store import SHIPPED_NAMES
from bertviz_core.ui.course import LESSONS
from bertviz_core.ui.needed_models import models_of
from bertviz_core.wording import counted


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "site",
        help="write the course as a folder for any static host",
        description="live.html runs --model in the visitor's browser. The lessons use it too, if it has both of "
        "BERT's pre-training heads.",
    )
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="your own files in it are left alone")
    add_model_options(parser)
    decks = f"a deck's JSON file, or one of {', '.join(SHIPPED_NAMES)}; may be repeated. Its notes are left out."
    parser.add_argument("--deck", metavar="D", action="append", default=[], help=decks)
    parser.set_defaults(run=run)


def _course_model(name: str, model: Model) -> str:
    if model.network.lm_head and model.network.nsp_head:
        return name
    log(f"The lessons need the MLM and NSP heads, so they use {DEFAULT_MODEL}.")
    return DEFAULT_MODEL


def _download_for_lessons(course_model: str) -> None:
    """In the app, a lesson asks before it downloads a model of its own."""
    load = partial(load_with_progress, device="cpu")
    links = [f"/{path}?{urlencode(lesson.query(name))}" for path, lesson in LESSONS.items() for name in lesson.views]
    needed = [name for link in links for name in models_of(DeckStep("", link), course_model, load)]
    for name in dict.fromkeys(needed):
        if name in CATALOGUE and not cache.find_snapshot(CATALOGUE[name].repo):
            load(name)


def run(arguments: argparse.Namespace) -> None:
    from bertviz_core.export.site import live  # here, so that the other commands work without streamlit
    from bertviz_core.export.site.build import course_files
    from bertviz_core.export.site.folder import SiteFolder

    decks = [read_named_deck(name) for name in arguments.deck]
    folder = SiteFolder(arguments.out)
    model = load_with_progress(arguments.model, "cpu")
    live.check_live(model)
    course_model = _course_model(arguments.model, model)
    os.environ.update(BERT_EXPLORER_MODEL=course_model, BERT_EXPLORER_DEVICE=arguments.device)
    _download_for_lessons(course_model)

    with tqdm(desc="Building", bar_format="{desc} [{elapsed}]{postfix}", miniters=0, leave=False) as bar:

        def news(text: str) -> None:
            if text:
                bar.set_postfix_str(text, refresh=False)
                bar.update(0)

        files = chain(live.live_files(model, news), course_files([*LESSONS.values()], decks, news))
        del model  # the lessons open their own
        count, size = folder.write(files)
    log(f"Wrote {arguments.out}: {counted(count, 'file')}, {size / 1e6:,.0f} MB. To look at it, run:")
    log(f'  python -m http.server --bind 127.0.0.1 --directory "{arguments.out}"')
