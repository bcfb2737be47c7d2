"""A deck as one HTML file, which needs neither a server nor a network."""

from collections.abc import Callable

from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.decks.deck import Deck
from bertviz_core.errors import DeckError
from bertviz_core.server.identity import Caller
from bertviz_core.ui.handout.bundle import AssetBundle
from bertviz_core.ui.handout.document import document, step_page
from bertviz_core.ui.handout.views import check_pages, step_view


def write_handout(
    deck: Deck, caller: Caller, progress: Progress = no_progress, on_status: Callable[[str], object] = str
) -> bytes:
    """`progress` counts the steps, and may raise to stop. `news` hears what a step is waiting for."""
    if not deck.steps:
        raise DeckError("This deck has no steps, so there is nothing to hand out. Add a view to it first.")
    check_pages(deck)
    bundle, total = AssetBundle(), len(deck.steps)
    pages: list[str] = []

    def waiting(text: str) -> None:
        progress(len(pages), total)
        on_status(text)

    for number, step in enumerate(deck.steps, 1):
        waiting("")
        pages.append(step_page(number, step, step_view(number, step, caller, waiting), bundle))
    progress(total, total)
    return document(deck, pages, bundle).encode(errors="replace")
