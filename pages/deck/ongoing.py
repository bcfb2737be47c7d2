"""A lecture that is still on, whether or not a projector shows it."""

from bertviz_core.decks import lecture
from bertviz_core.decks.answers import AnswerStoreError, answer_store
from bertviz_core.decks.lecture import StepState
from bertviz_core.errors import DeckError, quoted
from bertviz_core.ui.view import View
from bertviz_core.wording import counted
from pages.deck.deck_actions import UNTITLED


def _describe(current: StepState) -> str:
    title = quoted(current.deck.title.strip() or UNTITLED, 80)
    message = f"A lecture is still on: {title}, at step {current.index + 1} of {len(current.deck.steps)}."
    if current.state == "open":
        count = answer_store().count(current.rounds[-1].id)
        message += f" Its question is open to phones, and has {counted(count, 'answer')}."
    return message


def ongoing_lecture(view: View) -> None:
    try:
        if fault := answer_store().last_error:
            view.settings.notify(fault)
        message = _describe(current) if (current := lecture.current_step()) else ""
    except AnswerStoreError as error:
        view.settings.notify(str(error))
        return
    except DeckError as error:
        message = f"A lecture is still on. {error}"
    if message:
        with view.row():
            view.notice(message, "warning")
            view.action("End the lecture", lecture.end, "tall", "Its question closes, and the answers stay")
