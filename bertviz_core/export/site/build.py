"""All the site's files, in the order in which they are made."""

import re
from collections.abc import Callable, Iterator, Sequence

from bertviz_core.decks.deck import Deck
from bertviz_core.export.handout import write_handout
from bertviz_core.export.site.frame import shared_files
from bertviz_core.export.site.lessons import CoursePages
from bertviz_core.export.site.states import Course
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.ui.course import Lesson


def _deck_files(decks: Sequence[Deck]) -> dict[str, Deck]:
    """Named by their titles, so that a link to one outlasts the adding of another."""
    files: dict[str, Deck] = {}
    for deck in decks:
        stem = "-".join(["deck", *re.findall("[a-z0-9]+", deck.title.lower()[:60])])
        names = (f"{stem}-{number}.html" if number > 1 else f"{stem}.html" for number in range(1, len(decks) + 1))
        files[next(name for name in names if name not in files)] = deck
    return files


def course_files(
    lessons: Sequence[Lesson], decks: Sequence[Deck] = (), on_status: Callable[[str], object] = str
) -> Iterator[tuple[str, bytes]]:
    """Everything but live.html. The lessons run the app's start model, and each deck is its handout."""
    yield from shared_files()
    titles = {}
    for file, deck in _deck_files(decks).items():
        titles[file] = deck.title.strip() or "A lecture"
        on_status(titles[file])
        yield file, write_handout(deck, Caller(OWNER))
    yield from CoursePages(Course(lessons, on_status), titles).files()
