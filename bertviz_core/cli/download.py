"""`bert-explorer download`: fetch models now, to use without a network later."""

import argparse

from bertviz_core.checkpoints import hub
from bertviz_core.checkpoints.catalogue import (
    ANSWER_MODEL,
    CATALOGUE,
    ENTITY_MODEL,
    FINE_TUNED_FROM,
    LESSON_MODELS,
    MULTILINGUAL_MODEL,
    SENTIMENT_MODEL,
    repo_id,
    short_name,
)
from bertviz_core.checkpoints.loading import fetch_again, naming
from bertviz_core.cli.common import MODEL_HELP, download_bar, load_with_progress, tell
from bertviz_core.errors import ExplorerError

NEEDS = {
    "The nine lessons, the atlas and What matters": LESSON_MODELS,
    "Tasks": (SENTIMENT_MODEL, ENTITY_MODEL, ANSWER_MODEL),
    "Compare, before and after fine-tuning": (FINE_TUNED_FROM[SENTIMENT_MODEL], SENTIMENT_MODEL),
    "Text in other languages": (MULTILINGUAL_MODEL,),
}


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("download", help="fetch models for use without a network")
    parser.add_argument("models", metavar="M", nargs="*", help=f"{MODEL_HELP} (default: what the lessons need)")
    parser.add_argument("--all", action="store_true", help="also every model that a page offers")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    names = arguments.models or [short_name(arguments.model), *LESSON_MODELS]
    names += [name for needed in NEEDS.values() for name in needed if arguments.all]
    failures = []
    for name in dict.fromkeys(names):
        try:
            _mend(name)
            print(f"{load_with_progress(name, 'cpu').name} is ready for offline use.", flush=True)
        except ExplorerError as error:
            failures.append(error)
    if not arguments.models:
        print("", *_readiness(), sep="\n")
    if failures:
        raise ExplorerError(f"{failures[0]}" + f" {len(failures) - 1} more failed too." * (len(failures) > 1))


def _mend(name: str) -> None:
    if (folder := hub.cached(repo_id(name))) is None:
        return
    found = hub.check(folder)
    if found.damaged:
        with naming(name), download_bar(name) as progress:
            fetch_again(name, found.damaged, progress)
        tell(f"{name}: the cached {' and '.join(found.damaged)} was damaged, and has been replaced.")
    if found.unchecked:
        tell(f"{name} was not checked for damage: this cache keeps no checksums, and the hub cannot be reached.")


def _readiness() -> list[str]:
    lines = []
    for use, needed in NEEDS.items():
        megabytes = sum(CATALOGUE[name].megabytes for name in needed if not hub.cached(repo_id(name)))
        lines.append(f"{use}: " + (f"not ready; “download --all” fetches {megabytes:,} MB." if megabytes else "ready."))
    return lines
