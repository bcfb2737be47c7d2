"""Actions on a whole deck: creating, loading, exporting and deleting it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bertviz_core.decks import deck_store, lecture
from bertviz_core.decks.answers import answer_store
from bertviz_core.decks.deck import MAX_BYTES, MAX_TITLE, Deck, read_deck
from bertviz_core.errors import DeckError, quoted
from bertviz_core.export.handout import write_handout
from bertviz_core.server import downloads
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import View
from bertviz_core.wording import counted

UNTITLED, DAMAGED = "Untitled", "A deck that cannot be read"


def titles() -> dict[str, str]:
    """The decks' titles by id, in alphabetical order. Equal titles are numbered."""
    found, named = {}, dict[str, str]()
    for deck_id in deck_store.ids():
        try:
            found[deck_id] = deck_store.load(deck_id).title.strip() or UNTITLED
        except DeckError:
            found[deck_id] = DAMAGED
    for deck_id in sorted(found, key=lambda one: (found[one].lower(), one)):
        named[deck_id] = _unique_title(found[deck_id], list(named.values()))
    return named


def _unique_title(title: str, taken: Sequence[str]) -> str:
    numbered = (f"{title[: MAX_TITLE - 8]} ({number})" for number in range(2, len(taken) + 2))
    return next(one for one in (title, *numbered) if one not in taken)


def add(settings: Settings, deck: Deck) -> None:
    settings.put(
        open=deck_store.add(replace(deck, title=_unique_title(deck.title, list(titles().values())))), step=None
    )


def _load(settings: Settings, files: Sequence[tuple[str, bytes]]) -> None:
    """A file always becomes a new deck, so it can overwrite none."""
    settings.change()
    for name, content in files:
        try:
            add(settings, read_deck(content))
        except DeckError as error:
            settings.notify(f"{quoted(name)} was not loaded. {error}")


def new_deck_buttons(view: View, first: bool) -> None:
    for name in deck_store.CLASS_NAMES if first else ():
        _copy_shipped(view, name, "primary" if name == "demo" else "tall")
    view.action("New deck", partial(add, view.settings, Deck("My lecture")), "tall")
    for name in () if first else deck_store.CLASS_NAMES:
        _copy_shipped(view, name, "tall")
    if not first:  # on the first visit, each has a card
        with view.popover("Copy a lecture"):
            for name in deck_store.LECTURE_NAMES:
                copy_lecture_button(view, name)
    with view.popover("Load a file"):
        limits = {"accept_multiple_files": True, "max_upload_size": MAX_BYTES // 10**6}
        view.control("upload", "A deck's JSON file", "deck_file", [], partial(_load, view.settings), **limits)


def _copy_shipped(view: View, name: str, look: str) -> None:
    view.action(f"Copy the {name}", lambda: add(view.settings, deck_store.load_shipped(name)), look)


def copy_lecture_button(view: View, name: str) -> None:
    deck = deck_store.load_shipped(name)
    view.action(f"Copy “{deck.title}”", partial(add, view.settings, deck))


def file_stem(deck: Deck) -> str:
    return "-".join(re.findall(r"\w+", deck.title[:60].lower())) or "deck"


def export_handout(view: View, deck: Deck) -> None:
    """The page is written here, where its progress and its faults can show. steps.js then fetches it."""

    def progress(done: int, total: int) -> None:
        view.screen.show_progress(
            f"Writing the page: {done} of {counted(total, 'step')}", done / total, can_cancel=True
        )

    content = write_handout(deck, view.caller, progress)
    view.memory["handout"] = downloads.offer(f"{file_stem(deck)}.html", "text/html", lambda: content)


def delete(settings: Settings, deck_id: str) -> None:
    if answer_store().position().deck == deck_id:
        lecture.end()
    answer_store().delete(deck_id)
    deck_store.delete(deck_id)
    settings.put(open=None, step=None)
