"""A deck's answers: how many there are, their CSV, and putting them away."""

from functools import partial

from bertviz_core.decks import lecture
from bertviz_core.decks.answers import answers
from bertviz_core.decks.deck import Deck
from bertviz_core.errors import DeckError
from bertviz_core.ui.view import View
from bertviz_core.wording import counted
from pages.deck.confirming import ask_first, confirmation
from pages.deck.whole import file_stem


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
