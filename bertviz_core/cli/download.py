"""`bert-explorer download`: fetch models now, to use without a network later."""

import argparse
from contextlib import suppress
from pathlib import Path

from bertviz_core.analysis.tasks.default_models import DEFAULT_MODELS
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import (
    CATALOGUE,
    CHAT_MODEL,
    CIRCUIT_MODEL,
    FINE_TUNED_FROM,
    LESSON_MODELS,
    MULTILINGUAL_MODEL,
    ROPE_MODEL,
    SENTIMENT_MODEL,
    TRANSLATION_MODEL,
    repo_id,
    short_name,
)
from bertviz_core.checkpoints.home import RUN_PREFIX, SHIPPED_MODELS
from bertviz_core.checkpoints.hub import cache
from bertviz_core.checkpoints.hub.checksums import repair_snapshot, verify_checksums
from bertviz_core.checkpoints.loading import errors_named
from bertviz_core.checkpoints.sources import split_tokenizer
from bertviz_core.cli.common import MODEL_HELP, download_bar, load_with_progress, log
from bertviz_core.decks import deck_store
from bertviz_core.decks.deck import Deck, read_deck
from bertviz_core.errors import DeckError, ExplorerError, NotNativeError, quoted
from bertviz_core.ui.needed_models import models_of

SHIPPED_DECKS = ", ".join(deck_store.SHIPPED_NAMES)
MODELS_BY_USE = {
    "The course, the atlas and What matters": LESSON_MODELS,
    "Tasks": tuple(DEFAULT_MODELS.values()),
    "Translation, chat and rotary and relative positions": (TRANSLATION_MODEL, CHAT_MODEL, ROPE_MODEL),
    "Your own prompt before and after instruction tuning": (FINE_TUNED_FROM[CHAT_MODEL], CHAT_MODEL),
    "Patching's circuit in GPT-2": (CIRCUIT_MODEL,),
    "Compare, before and after fine-tuning": (FINE_TUNED_FROM[SENTIMENT_MODEL], SENTIMENT_MODEL),
    "Text in other languages": (MULTILINGUAL_MODEL,),
}


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("download", help="fetch models for use without a network")
    parser.add_argument("models", metavar="M", nargs="*", help=f"{MODEL_HELP} (default: what the lessons need)")
    parser.add_argument("--all", action="store_true", help="also every model that a page offers")
    parser.add_argument("--deck", metavar="DECK.json", help=f"the models that a deck needs; also {SHIPPED_DECKS}")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    deck = None if arguments.deck is None else _read_deck(arguments.deck)
    names = arguments.models or ([] if deck else [short_name(arguments.model), *LESSON_MODELS])
    names += [name for needed in MODELS_BY_USE.values() for name in needed if arguments.all]
    tried: dict[str, ExplorerError | None] = {}
    for name in names:
        _fetch(name, tried)
    if deck:
        _fetch_for_deck(deck, arguments.model, tried)
    failures = list(filter(None, tried.values()))
    if not (arguments.models or deck):
        print("", *_readiness(), sep="\n")
    if failures:
        more = f" {len(failures) - 1} more failed too." if len(failures) > 1 else ""
        raise ExplorerError(f"{failures[0]}{more}")


def _fetch(name: str, tried: dict[str, ExplorerError | None]) -> None:
    if name not in tried:
        try:
            _repair(name)
            model = load_with_progress(name, "cpu")
            with errors_named(name), suppress(NotNativeError):
                model.sentence_files.read()  # another program may have left these out
            print(f"{model.name} is ready for offline use.", flush=True)
            tried[name] = None
        except ExplorerError as error:
            tried[name] = error


def _read_deck(name: str) -> Deck:
    if name in deck_store.SHIPPED_NAMES and not Path(name).is_file():
        return deck_store.load_shipped(name)
    try:
        return read_deck(Path(name).expanduser().read_bytes())
    except OSError as error:
        raise DeckError(
            f"{quoted(name, 200)} cannot be read: {error.strerror}. Give a deck's file, or one of {SHIPPED_DECKS}."
        ) from error


def _is_on_the_hub(name: str) -> bool:
    """A deck may be anyone's, so a folder that it names is not opened."""
    parts = filter(None, split_tokenizer(name))
    return all(cache.is_repo_id(repo_id(part)) and not Path(part).is_dir() for part in parts)


def _fetch_for_deck(deck: Deck, start_model: str, tried: dict[str, ExplorerError | None]) -> None:
    def opener(name: str) -> Model | None:
        if not _is_on_the_hub(name):
            return None
        _fetch(name, tried)
        return None if tried[name] else load_with_progress(name, "cpu")

    steps_of: dict[str, list[str]] = {}
    for number, step in enumerate(deck.steps, 1):
        for name in models_of(step, start_model, opener):
            steps_of.setdefault(name, []).append(str(number))
    for name in SHIPPED_MODELS:
        steps_of.pop(name, None)
    for name in filter(_is_on_the_hub, steps_of):
        _fetch(name, tried)
    missing = [name for name in steps_of if name not in tried or tried[name]]
    for name in missing:
        kind = (
            "a run, which stays where it was trained" if name.startswith(RUN_PREFIX) else "a folder; copy it yourself"
        )
        reason = "could not be fetched" if name in tried else f"cannot be fetched: it is {kind}"
        print(f"{quoted(name, 200)}, for step {', '.join(steps_of[name])}, {reason}.")
    if not missing:
        print(f"{quoted(deck.title, 200)} has all that it needs.")


def _repair(name: str) -> None:
    if (folder := cache.find_snapshot(repo_id(split_tokenizer(name)[0]), tokenizer=False)) is None:
        return
    found = verify_checksums(folder)
    if found.damaged:
        with errors_named(name), download_bar(name) as progress:
            repair_snapshot(folder, found.damaged, progress)
        log(f"{name}: the cached {' and '.join(found.damaged)} was damaged, and has been replaced.")
    if found.unchecked:
        log(f"{name} was not checked for damage: this cache keeps no checksums, and the hub cannot be reached.")


def _readiness() -> list[str]:
    lines = []
    for use, needed in MODELS_BY_USE.items():
        megabytes = sum(CATALOGUE[name].megabytes for name in needed if not cache.find_snapshot(repo_id(name)))
        lines.append(f"{use}: " + (f"not ready; “download --all” fetches {megabytes:,} MB." if megabytes else "ready."))
    return lines
