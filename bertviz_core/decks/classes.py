"""The classes that a deck was given to, and all their answers as one CSV file."""

import csv
import io
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime

from bertviz_core.decks import deck_store
from bertviz_core.decks.answers import UNKNOWN_CLASS, PollRound, answer_store
from bertviz_core.wording import spreadsheet_text


def opened_at(poll: PollRound) -> datetime:
    """In this computer's time zone."""
    return datetime.fromtimestamp(poll.opened, UTC).astimezone()


@dataclass(frozen=True)
class ClassSession:
    name: str
    rounds: list[PollRound]  # in order
    count: int  # of the answers in all of them

    @property
    def is_current(self) -> bool:
        return not self.rounds[0].past


def classes_of(deck_id: str) -> list[ClassSession]:
    """The deck's classes, in order. Where the file does not tell them apart, each day counts as one.

    A past class with no answers was a rehearsal, and is left out.
    """
    grouped, found = defaultdict[tuple[int, date | None], list[PollRound]](list), list[ClassSession]()
    key: tuple[int, date | None] = (UNKNOWN_CLASS, None)
    with (store := answer_store()).read_transaction():
        for poll in store.all_rounds(deck_id):
            if poll.past != UNKNOWN_CLASS:
                key = (poll.past, None)
            elif key[0] == UNKNOWN_CLASS:  # or else it lies within a known class, and its choices were reworded
                key = (UNKNOWN_CLASS, opened_at(poll).date())
            grouped[key].append(poll)
        for (past, _), rounds in grouped.items():
            if (count := sum(store.count(poll.id) for poll in rounds)) or not past:
                found.append(ClassSession(f"Class {len(found) + 1} ({opened_at(rounds[0]).date()})", rounds, count))
    return found


def current_class(deck_id: str) -> ClassSession | None:
    """None until the class has been asked a question."""
    return next((poll for poll in classes_of(deck_id) if poll.is_current), None)


def answers_csv(deck_id: str) -> bytes:
    """A row for each round and different answer, with its count. Nothing tells who gave it."""
    deck, store, file = deck_store.load(deck_id), answer_store(), io.StringIO()
    titles = {step.id: step.title for step in (*deck.steps, *deck.removed)}
    (writer := csv.writer(file)).writerow(["opened", "step", "question", "round", "answer", "count", "class"])
    for session in classes_of(deck_id):
        numbers = Counter[str]()
        for poll in session.rounds:
            numbers[poll.step] += 1
            opened = opened_at(poll).isoformat(" ", "seconds")
            asked = [spreadsheet_text(text) for text in (titles.get(poll.step, ""), poll.question.text)]
            for answer, count in store.tally(poll.id).items():
                writer.writerow([opened, *asked, numbers[poll.step], spreadsheet_text(answer), count, session.name])
    return file.getvalue().encode("utf-8-sig")
