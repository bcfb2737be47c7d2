"""The room at one moment, and what each kind of screen may know of it."""

import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from bertviz_core.checkpoints.home import home_folder
from bertviz_core.decks import lecture, shelf
from bertviz_core.decks.answers import MAX_SENTENCE, MAX_WORD, answers
from bertviz_core.decks.lecture import Standing
from bertviz_core.errors import DeckError

News = dict[str, Any]
NO_STORE = "The server cannot take answers just now. Tell your teacher."


@dataclass(frozen=True)
class Snapshot:
    projector: News
    remote: News
    phones: News  # everyone may read this
    by_voter: dict[str, str] = field(default_factory=dict)  # the last round's answers

    def phone(self, voter: str) -> News:
        return self.phones | {"answer": self.by_voter.get(voter), "cookie": bool(voter)}


def _question(here: Standing) -> News | None:
    if not (question := here.step.question):
        return None
    return asdict(question) | {
        "texts": answers().texts(here.deck_id, here.step.id),
        "state": here.state,
        "round": here.rounds[-1].id if here.rounds else None,
        "number": len(here.rounds),
        "limit": MAX_WORD if question.kind == "word" else MAX_SENTENCE,
    }


def _given(here: Standing) -> list[News]:
    """Each choice or different answer, with its count in each round."""
    store, choices = answers(), here.step.question.choices if here.step.question else ()
    tallies, allowed = [store.tally(one.id) for one in here.rounds], store.allowed(here.deck_id, here.step.id)
    texts = choices or dict.fromkeys(text for tally in reversed(tallies) for text in tally)
    return [
        {"text": text, "counts": [tally.get(text, 0) for tally in tallies], "shown": text in allowed} for text in texts
    ]


def _decks() -> list[News]:
    found = []
    with suppress(OSError):  # one was deleted meanwhile, so another look follows
        for deck_id in shelf.ids():
            with suppress(DeckError):
                deck = shelf.load(deck_id)
                found.append({"id": deck_id, "title": deck.title, "steps": len(deck.steps)})
    return found


def _between_lectures(decks: list[News], trouble: str = "") -> Snapshot:
    phones = {"lecture": False, "question": None, "link": "", "trouble": trouble and NO_STORE}
    projector = {"stamp": trouble and "trouble", "count": 0}  # it then draws again, and meets the fault itself
    return Snapshot(projector, {"step": None, "decks": decks, "trouble": trouble}, phones)


def _take() -> Snapshot:
    store = answers()
    place = store.place()
    if not (here := lecture.standing(place.deck, place.step)):
        return _between_lectures(_decks())
    question, by_voter = _question(here), store.by_voter(here.rounds[-1].id) if here.rounds else {}
    step = {
        "id": f"{here.deck_id}-{here.step.id}",
        "deck": here.deck.title,
        "number": here.index + 1,
        "of": len(here.deck.steps),
        "title": here.step.title,
        "notes": here.step.notes,
        "next": here.following.title if here.following else None,
        "question": question,
        "commands": here.commands,
        "count": len(by_voter),
        "given": _given(here),
        "runs": store.has_box(here.deck_id, here.step.id),
    }
    return Snapshot(
        {"stamp": lecture.stamp(), "count": len(by_voter)},
        {"step": step, "decks": [], "trouble": store.fault},
        {"lecture": True, "question": question, "step": step["id"], "link": place.link, "trouble": ""},
        by_voter,
    )


def _deck_files() -> set[tuple[int, int, int]]:
    with suppress(OSError):
        files = (path.stat() for path in home_folder().glob("decks/*.json"))
        return {(file.st_ino, file.st_mtime_ns, file.st_size) for file in files}
    return set()


_lock = threading.Lock()
_last: tuple[object, Snapshot] | None = None


def current() -> Snapshot:
    """The same object until something changes. It reads files, so call it outside the event loop."""
    global _last
    with _lock:
        try:
            with (store := answers()).reading():
                version = (
                    store,
                    store.version(),
                    store.fault,
                    _deck_files(),
                )  # first, so that no change is missed
                if not _last or _last[0] != version:
                    _last = (version, _take())
        except DeckError as error:
            _last = (None, _between_lectures([], str(error)))
        return _last[1]
