"""What several commands share."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

import bertviz_core as bv
from bertviz_core.checkpoints.catalogue import CATALOGUE
from bertviz_core.decks.deck import MAX_BYTES, Deck, read_deck
from bertviz_core.decks.deck_store import SHIPPED
from bertviz_core.errors import DeckError, quoted

if TYPE_CHECKING:
    from bertviz_core.checkpoints.hub.client import DownloadProgress

LISTED = ", ".join(name for name, entry in CATALOGUE.items() if entry.listed)
MODEL_HELP = f"a hub id or address, a folder, or one of {LISTED}, toy"
DEVICE_HELP = "auto (CUDA, then MPS, then the CPU), cpu, mps, cuda or cuda:N"


def add_model_options(parser: argparse.ArgumentParser, default_model: Any = argparse.SUPPRESS) -> None:
    """By default a sub-command leaves alone what was given before its name."""
    parser.add_argument("--model", metavar="M", default=default_model, help=MODEL_HELP)
    parser.add_argument("--tokenizer", metavar="M", default=argparse.SUPPRESS, help="for a folder that has none")
    parser.add_argument("--device", default=argparse.SUPPRESS, help=DEVICE_HELP)


def log(message: str) -> None:
    print(message, file=sys.stderr)


def read_named_deck(name: str) -> Deck:
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.json"))}
    path = shipped[name] if name in shipped and not Path(name).is_file() else Path(name).expanduser()
    try:
        with path.open("rb") as file:
            return read_deck(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise DeckError(
            f"{quoted(name)} cannot be read: {error.strerror}. Name a deck's JSON file, or one of {', '.join(shipped)}."
        ) from error


@contextmanager
def download_bar(name: str) -> Iterator["DownloadProgress"]:
    """A progress bar that appears only if there is something to download."""
    bars: list[tqdm] = []

    def progress(done: int, total: int) -> None:
        if not bars:
            bars.append(tqdm(desc=f"Downloading {name}", total=total, unit="B", unit_scale=True))
        bars[0].update(done - bars[0].n)

    try:
        yield progress
    finally:
        for bar in bars:
            bar.close()


def load_with_progress(name: str, device: str, update: bool = True) -> "bv.Model":
    with download_bar(name) as progress:
        return bv.load(name, device, progress=progress, update=update)
