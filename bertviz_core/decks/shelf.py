"""The teacher's decks: a file for each, under BERT_EXPLORER_HOME. A change is saved whole or not at all."""

import os
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bertviz_core.checkpoints.home import home_folder
from bertviz_core.decks.deck import MAX_STEPS, Deck, Step, new_id, read_deck, write_deck
from bertviz_core.errors import DeckError

SHIPPED = Path(__file__).with_name("shipped")
SHIPPED_NAMES = ("demo", "lab")
GONE = "There is no such deck on this computer. It may have been deleted."

_changing = threading.Lock()


def _path(deck_id: str) -> Path:
    if not re.fullmatch("[0-9a-f]{12}", deck_id):
        raise DeckError(GONE)
    return home_folder() / "decks" / f"{deck_id}.json"


def ids() -> list[str]:
    """The last changed comes first."""
    paths = (home_folder() / "decks").glob(f"{'[0-9a-f]' * 12}.json")
    return [path.stem for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns)]


def shipped(name: str) -> Deck:
    return read_deck((SHIPPED / f"{name}.json").read_bytes())


def stored(deck_id: str) -> bytes:
    try:
        return _path(deck_id).read_bytes()
    except OSError as error:
        raise DeckError(GONE) from error


def load(deck_id: str) -> Deck:
    return read_deck(stored(deck_id))


def _save(deck_id: str, deck: Deck) -> None:
    if len(deck.steps) > MAX_STEPS:
        raise DeckError(f"A deck may have {MAX_STEPS} steps, and this one is full. Remove one, or start another deck.")
    read_deck(content := write_deck(deck, with_removed=True))  # never store what could not be read again
    path = _path(deck_id)
    draft = path.with_suffix(f".{new_id()}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise DeckError(f"The deck could not be saved, and is as it was: {error.strerror}.") from error


def add(deck: Deck) -> str:
    _save(deck_id := new_id(), deck)
    return deck_id


def change(deck_id: str, how: Callable[[Deck], Deck]) -> Deck:
    """`how` gets the deck as it is now, so a change from another window is not undone."""
    with _changing:
        _save(deck_id, deck := how(load(deck_id)))
    return deck


def append(step: Step, deck_id: str = "") -> tuple[str, Deck]:
    """To that deck, or else to the last changed, or to a first one."""
    deck_id = deck_id or next(iter(ids()), "") or add(Deck("My lecture"))
    return deck_id, change(deck_id, lambda deck: replace(deck, steps=(*deck.steps, step)))


def delete(deck_id: str) -> None:
    with _changing:  # or a change that is under way would bring it back
        try:
            _path(deck_id).unlink(missing_ok=True)
        except OSError as error:
            raise DeckError(f"The deck could not be deleted: {error.strerror}.") from error
