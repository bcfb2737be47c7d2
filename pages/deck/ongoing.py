"""A lecture that is still on, whether or not a projector shows it."""

from bertviz_core.decks import lecture
from bertviz_core.decks.answers import StoreError, answers
from bertviz_core.decks.lecture import Standing
from bertviz_core.errors import DeckError, quoted
from bertviz_core.ui.view import View
from bertviz_core.wording import counted
from pages.deck.whole import UNTITLED


def _news(here: Standing) -> str:
    title = quoted(here.deck.title.strip() or UNTITLED, 80)
    said = f"A lecture is still on: {title}, at step {here.index + 1} of {len(here.deck.steps)}."
    if here.state == "open":
        said += f" Its question is open to phones, and has {counted(answers().count(here.rounds[-1].id), 'answer')}."
    return said


def ongoing_lecture(view: View) -> None:
    try:
        if fault := answers().fault:
            view.settings.tell(fault)
        said = _news(here) if (here := lecture.now()) else ""
    except StoreError as error:
        view.settings.tell(str(error))
        return
    except DeckError as error:
        said = f"A lecture is still on. {error}"
    if said:
        with view.row():
            view.notice(said, "warning")
            view.action("End the lecture", lecture.end, "tall", "Its question closes, and the answers stay")
