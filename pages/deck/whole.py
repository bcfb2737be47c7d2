"""What is done with a whole deck: making, loading, taking away and deleting it, and the same for its answers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from bertviz_core.decks import lecture, shelf
from bertviz_core.decks.answers import answers
from bertviz_core.decks.deck import MAX_BYTES, MAX_TITLE, Deck, read_deck
from bertviz_core.errors import DeckError, quoted
from bertviz_core.server import downloads
from bertviz_core.ui.handout import write_handout
from bertviz_core.ui.parts import Button
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import View
from bertviz_core.wording import counted

UNTITLED, DAMAGED = "Untitled", "A deck that cannot be read"


def titles() -> dict[str, str]:
    """By id, in alphabetical order, and all different."""
    found, named = {}, dict[str, str]()
    for deck_id in shelf.ids():
        try:
            found[deck_id] = shelf.load(deck_id).title.strip() or UNTITLED
        except DeckError:
            found[deck_id] = DAMAGED
    for deck_id in sorted(found, key=lambda one: (found[one].lower(), one)):
        named[deck_id] = _unlike(found[deck_id], list(named.values()))
    return named


def _unlike(title: str, taken: Sequence[str]) -> str:
    numbered = (f"{title[: MAX_TITLE - 8]} ({number})" for number in range(2, len(taken) + 2))
    return next(one for one in (title, *numbered) if one not in taken)


def add(settings: Settings, deck: Deck) -> None:
    settings.put(open=shelf.add(replace(deck, title=_unlike(deck.title, list(titles().values())))), step=None)


def _load(settings: Settings, files: Sequence[tuple[str, bytes]]) -> None:
    """A file always becomes a new deck, so it can overwrite none."""
    settings.change()
    for name, content in files:
        try:
            add(settings, read_deck(content))
        except DeckError as error:
            settings.tell(f"{quoted(name)} was not loaded. {error}")


def ways_to_start(view: View, first: bool) -> None:
    for name in shelf.SHIPPED_NAMES if first else ():
        _copy_shipped(view, name, "primary" if name == "demo" else "tall")
    view.action("New deck", partial(add, view.settings, Deck("My lecture")), "tall")
    for name in () if first else shelf.SHIPPED_NAMES:
        _copy_shipped(view, name, "tall")
    with view.popover("Load a file"):
        limits = {"accept_multiple_files": True, "max_upload_size": MAX_BYTES // 10**6}
        view.control("upload", "A deck's JSON file", "deck_file", [], partial(_load, view.settings), **limits)


def _copy_shipped(view: View, name: str, look: str) -> None:
    view.action(f"Copy the {name}", lambda: add(view.settings, shelf.shipped(name)), look)


def file_stem(deck: Deck) -> str:
    return "-".join(re.findall(r"\w+", deck.title[:60].lower())) or "deck"


def hand_out(view: View, deck: Deck) -> None:
    """The page is written here, where its progress and its faults can show. steps.js then fetches it."""

    def progress(done: int, total: int) -> None:
        view.screen.waiting(f"Writing the page: {done} of {counted(total, 'step')}", done / total, can_cancel=True)

    content = write_handout(deck, view.caller, progress)
    view.memory["handout"] = downloads.offer(f"{file_stem(deck)}.html", "text/html", lambda: content)


def ask_first(view: View, label: str, deck_id: str) -> None:
    """A button that only brings up `confirmation`."""
    view.add(Button(f"{label} {deck_id}", label, partial(view.memory.update, confirming=(label, deck_id))))


def confirmation(view: View, label: str, deck_id: str, question: str, do: Callable[[], None]) -> None:
    def confirmed() -> None:
        view.memory.pop("confirming")
        do()

    with view.group():
        if view.memory.get("confirming") == (label, deck_id):
            with view.row("confirmation"):
                view.plain(question)
                view.action("Yes, delete", confirmed, "primary", key=f"yes {label} {deck_id}")
                view.add(Button("keep", "No, keep", partial(view.memory.update, confirming=None), "tall"))


def delete(settings: Settings, deck_id: str) -> None:
    if answers().place().deck == deck_id:
        lecture.end()
    answers().delete(deck_id)
    shelf.delete(deck_id)
    settings.put(open=None, step=None)


def class_answers(view: View, deck_id: str, deck: Deck) -> None:
    view.heading("The class's answers")
    try:
        store = answers()
        rounds = [(one, store.count(one.id)) for one in store.all_rounds(deck_id)]
    except DeckError as error:
        view.notice(str(error), "error")
        return
    if not rounds:
        view.caption("None yet. Phones answer a step's question while you present it.")
        return
    total, earlier = sum(count for _, count in rounds), sum(count for one, count in rounds if one.past)
    said = f"{counted(total, 'answer')} in {counted(len(rounds), 'round')}."
    with view.row():
        view.plain(said + f" {earlier:,} from earlier classes or questions, kept for the CSV." * bool(earlier))
        name, write = f"{file_stem(deck)}-answers.csv", partial(lecture.answers_csv, deck_id)
        view.file("Answers as CSV", name, "text/csv", write, button=True)
        look, hint = "disabled" * all(one.past for one, _ in rounds), "Every question can be asked anew"
        view.action("Start afresh for a new class", partial(store.start_afresh, deck_id), look, hint, f"anew {deck_id}")
        ask_first(view, "Delete the answers", deck_id)
    question = f"Delete {counted(total, 'answer')} for good? The deck stays."
    confirmation(view, "Delete the answers", deck_id, question, partial(store.delete, deck_id))
