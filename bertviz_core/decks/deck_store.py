"""The teacher's decks: a file for each, under BERT_EXPLORER_HOME. A change is saved whole or not at all."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from bertviz_core.atomic import DRAFT_SUFFIX, write_atomically
from bertviz_core.checkpoints.home import home_folder
from bertviz_core.decks.deck import MAX_BYTES, MAX_STEPS, Deck, DeckStep, new_id, read_deck, write_deck
from bertviz_core.errors import DeckError

SHIPPED = Path(__file__).with_name("shipped")
CLASS_NAMES, LECTURE_NAMES = ("demo", "lab"), ("attention", "training", "chat")
SHIPPED_NAMES = (*CLASS_NAMES, *LECTURE_NAMES)
NOT_FOUND = "There is no such deck on this computer. It may have been deleted."
LOCK_TIMEOUT = 20  # seconds for which a change waits for another


class DeckNotFoundError(DeckError):
    """There is no such file, as opposed to one that cannot be read."""


def _path(deck_id: str) -> Path:
    if not re.fullmatch("[0-9a-f]{12}", deck_id):
        raise DeckNotFoundError(NOT_FOUND)
    return home_folder() / "decks" / f"{deck_id}.json"


def ids() -> list[str]:
    """The decks' ids, the most recently changed first."""
    paths = (home_folder() / "decks").glob(f"{'[0-9a-f]' * 12}.json")
    return [path.stem for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns)]


def load_shipped(name: str) -> Deck:
    return read_deck((SHIPPED / f"{name}.json").read_bytes())


def read_bytes(deck_id: str) -> bytes:
    try:
        return _path(deck_id).read_bytes()
    except (FileNotFoundError, NotADirectoryError) as error:
        raise DeckNotFoundError(NOT_FOUND) from error
    except OSError as error:
        raise DeckError(f"That deck's file cannot be opened: {error.strerror}. Check its rights.") from error


def load(deck_id: str) -> Deck:
    return read_deck(read_bytes(deck_id))


@contextmanager
def _write_lock(verb: str = "saved") -> Iterator[None]:
    """One change at a time, among threads and replicas. So any draft file was left by a writer that was killed."""
    try:
        (folder := home_folder() / "decks").mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock"), timeout=LOCK_TIMEOUT):
            for draft in folder.glob(f"*{DRAFT_SUFFIX}"):
                with suppress(OSError):
                    draft.unlink()
            yield
    except Timeout as error:
        raise DeckError(f"The deck could not be {verb}: another replica is still changing one. Try again.") from error
    except OSError as error:
        raise DeckError(
            f"The deck could not be {verb}, and is as it was: {error.strerror}. "
            "Check the space and rights of the app's home folder."
        ) from error


def delete_drafts() -> None:
    if any(home_folder().glob(f"decks/*{DRAFT_SUFFIX}")):
        with suppress(DeckError), _write_lock():
            pass


def _save(deck_id: str, deck: Deck) -> Deck:
    """If the file would be too large, removed steps are dropped from it, the oldest first."""
    if len(deck.steps) > MAX_STEPS:
        raise DeckError(f"A deck may have {MAX_STEPS} steps, and this one is full. Remove one, or start another deck.")
    while len(content := write_deck(deck, with_removed=True)) > MAX_BYTES:
        if not deck.removed:
            raise DeckError(
                f"A deck may have {MAX_BYTES // 10**6} MB, and this one is full. Remove a step, or start another deck."
            )
        deck = replace(deck, removed=deck.removed[1:])
    read_deck(content)  # never store what could not be read again
    write_atomically(_path(deck_id), content)
    return deck


def add(deck: Deck) -> str:
    with _write_lock():
        _save(deck_id := new_id(), deck)
    return deck_id


def update(deck_id: str, edit: Callable[[Deck], Deck]) -> Deck:
    """`edit` gets the deck as it is on disk, so a change from another window or replica is not undone."""
    with _write_lock():
        return _save(deck_id, edit(load(deck_id)))


def append(step: DeckStep, deck_id: str = "") -> tuple[str, Deck]:
    """Add a step to that deck, or else to the most recently changed one, or to a new one if there is none."""
    with _write_lock():
        deck_id = deck_id or next(iter(ids()), "")
        deck_id, deck = (deck_id, load(deck_id)) if deck_id else (new_id(), Deck("My lecture"))
        return deck_id, _save(deck_id, replace(deck, steps=(*deck.steps, step)))


def delete(deck_id: str) -> None:
    with _write_lock("deleted"):  # or a change that is under way would bring it back
        _path(deck_id).unlink(missing_ok=True)
