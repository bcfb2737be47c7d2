"""The room at one moment, and what each kind of screen may know of it."""

import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from bertviz_core.checkpoints.home import home_folder
from bertviz_core.decks import deck_store, lecture
from bertviz_core.decks.answers import MAX_SENTENCE, MAX_WORD, answer_store
from bertviz_core.decks.lecture import StepState
from bertviz_core.errors import DeckError

Payload = dict[str, Any]
NO_STORE = "The server cannot take answers just now. Tell your teacher."


@dataclass(frozen=True)
class RoomSnapshot:
    projector: Payload
    remote: Payload
    phones: Payload  # everyone may read this
    by_voter: dict[str, str] = field(default_factory=dict)  # the last round's answers

    def for_phone(self, voter: str) -> Payload:
        return self.phones | {"answer": self.by_voter.get(voter), "cookie": bool(voter)}


def _question(current_step: StepState) -> Payload | None:
    if not (question := current_step.step.question):
        return None
    return asdict(question) | {
        "texts": answer_store().texts(current_step.deck_id, current_step.step.id),
        "state": current_step.state,
        "round": current_step.rounds[-1].id if current_step.rounds else None,
        "number": len(current_step.rounds),
        "limit": MAX_WORD if question.kind == "word" else MAX_SENTENCE,
    }


def _answer_counts(current_step: StepState) -> list[Payload]:
    """Each choice or different answer, with its count in each round."""
    store, choices = answer_store(), current_step.step.question.choices if current_step.step.question else ()
    tallies, allowed = (
        [store.tally(one.id) for one in current_step.rounds],
        store.approved(current_step.deck_id, current_step.step.id),
    )
    texts = choices or dict.fromkeys(text for tally in reversed(tallies) for text in tally)
    return [
        {"text": text, "counts": [tally.get(text, 0) for tally in tallies], "shown": text in allowed} for text in texts
    ]


def _decks() -> list[Payload]:
    found = []
    with suppress(OSError):  # a deck was deleted meanwhile, so a new snapshot will follow
        for deck_id in deck_store.ids():
            with suppress(DeckError):
                deck = deck_store.load(deck_id)
                found.append({"id": deck_id, "title": deck.title, "steps": len(deck.steps)})
    return found


def _between_lectures(decks: list[Payload], error_message: str = "") -> RoomSnapshot:
    phones = {"lecture": False, "question": None, "link": "", "trouble": error_message and NO_STORE}
    projector = {"stamp": error_message and "trouble", "count": 0}  # it then reruns, and shows the error itself
    return RoomSnapshot(projector, {"step": None, "decks": decks, "trouble": error_message}, phones)


def _take_snapshot() -> RoomSnapshot:
    store = answer_store()
    position = store.position()
    if not (current_step := lecture.step_state(position.deck, position.step)):
        return _between_lectures(_decks())
    question, by_voter = (
        _question(current_step),
        store.by_voter(current_step.rounds[-1].id) if current_step.rounds else {},
    )
    step = {
        "id": f"{current_step.deck_id}-{current_step.step.id}",
        "deck": current_step.deck.title,
        "number": current_step.index + 1,
        "of": len(current_step.deck.steps),
        "title": current_step.step.title,
        "notes": current_step.step.notes,
        "next": current_step.next_step.title if current_step.next_step else None,
        "question": question,
        "commands": current_step.commands,
        "count": len(by_voter),
        "given": _answer_counts(current_step),
        "runs": store.has_text_box(current_step.deck_id, current_step.step.id),
    }
    return RoomSnapshot(
        {"stamp": lecture.fingerprint(), "count": len(by_voter)},
        {"step": step, "decks": [], "trouble": store.last_error},
        {"lecture": True, "question": question, "step": step["id"], "link": position.link, "trouble": ""},
        by_voter,
    )


def _deck_files() -> set[tuple[int, int, int]]:
    with suppress(OSError):
        files = (path.stat() for path in home_folder().glob("decks/*.json"))
        return {(file.st_ino, file.st_mtime_ns, file.st_size) for file in files}
    return set()


_lock = threading.Lock()
_last: tuple[object, RoomSnapshot] | None = None


def current() -> RoomSnapshot:
    """The snapshot, cached until something changes. It reads files, so call it outside the event loop."""
    global _last
    with _lock:
        try:
            with (store := answer_store()).read_transaction():
                # Read before the snapshot, so that no change is missed.
                version = (store, store.version(), store.last_error, _deck_files())
                if not _last or _last[0] != version:
                    _last = (version, _take_snapshot())
        except DeckError as error:
            _last = (None, _between_lectures([], str(error)))
        return _last[1]
