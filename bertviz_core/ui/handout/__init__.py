"""A deck as one HTML file, which needs neither a server nor a network."""

from collections.abc import Callable

from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.decks.deck import Deck
from bertviz_core.errors import DeckError
from bertviz_core.server.identity import Caller
from bertviz_core.ui.handout.bundle import Bundle
from bertviz_core.ui.handout.document import document, step_page
from bertviz_core.ui.handout.views import check_pages, make


def write_handout(
    deck: Deck, caller: Caller, progress: Progress = silent, news: Callable[[str], object] = str
) -> bytes:
    """`progress` counts the steps, and may raise to stop. `news` hears what a step is waiting for."""
    if not deck.steps:
        raise DeckError("This deck has no steps, so there is nothing to hand out. Add a view to it first.")
    check_pages(deck)
    bundle, total = Bundle(), len(deck.steps)
    pages: list[str] = []

    def waiting(text: str) -> None:
        progress(len(pages), total)
        news(text)

    for number, step in enumerate(deck.steps, 1):
        waiting("")
        pages.append(step_page(number, step, make(number, step, caller, waiting), bundle))
    progress(total, total)
    return document(deck, pages, bundle).encode(errors="replace")
