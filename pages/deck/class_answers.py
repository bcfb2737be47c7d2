"""A deck's answers: how many each class gave, their CSV, starting a new class, and deleting them."""

from functools import partial

from bertviz_core.decks.answers import answer_store
from bertviz_core.decks.classes import answers_csv, classes_of
from bertviz_core.decks.deck import Deck
from bertviz_core.errors import DeckError
from bertviz_core.ui.view import View
from bertviz_core.wording import counted
from pages.deck.deck_actions import file_stem
from pages.deck.delete_dialog import confirm_delete, delete_button


def class_answers(view: View, deck_id: str, deck: Deck) -> None:
    try:
        store, classes = answer_store(), classes_of(deck_id)
    except DeckError as error:
        view.settings.notify(str(error))
        return
    view.heading("The class's answers")
    if not classes:
        view.caption("None yet. Phones answer a step's question while you present it.")
        return
    for session in classes:
        ended = "" if session.is_current else " It has ended."
        view.plain(
            f"{session.name}: {counted(session.count, 'answer')} in {counted(len(session.rounds), 'round')}.{ended}"
        )
    with view.row():
        name, write = f"{file_stem(deck)}-answers.csv", partial(answers_csv, deck_id)
        view.file("Answers as CSV", name, "text/csv", write, button=True)
        look, hint = (
            "" if any(session.is_current for session in classes) else "disabled",
            "Every question can be asked anew",
        )
        view.action(
            "Start afresh for a new class", partial(store.start_new_class, deck_id), look, hint, f"anew {deck_id}"
        )
        delete_button(view, "Delete the answers", deck_id)
    question = f"Delete {counted(sum(session.count for session in classes), 'answer')} for good? The deck stays."
    confirm_delete(view, "Delete the answers", deck_id, question, partial(store.delete, deck_id))
