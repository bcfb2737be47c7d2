"""The classes that a deck was given to, and all their answers as one CSV file."""

import csv
import io
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime

from bertviz_core.decks import shelf
from bertviz_core.decks.answers import UNKNOWN_CLASS, Round, answers
from bertviz_core.wording import spreadsheet_text


def opened_at(one: Round) -> datetime:
    """In this computer's time zone."""
    return datetime.fromtimestamp(one.opened, UTC).astimezone()


@dataclass(frozen=True)
class Class:
    name: str
    rounds: list[Round]  # in order
    count: int  # of the answers in all of them

    @property
    def is_current(self) -> bool:
        return not self.rounds[0].past


def classes_of(deck_id: str) -> list[Class]:
    """In order. Where the file does not tell classes apart, each day is one. A rehearsal, with no answer, is none."""
    grouped, found = defaultdict[tuple[int, date | None], list[Round]](list), list[Class]()
    key: tuple[int, date | None] = (UNKNOWN_CLASS, None)
    with (store := answers()).reading():
        for one in store.all_rounds(deck_id):
            if one.past != UNKNOWN_CLASS:
                key = (one.past, None)
            elif key[0] == UNKNOWN_CLASS:  # or else it lies within a known class, and its choices were reworded
                key = (UNKNOWN_CLASS, opened_at(one).date())
            grouped[key].append(one)
        for (past, _), rounds in grouped.items():
            if (count := sum(store.count(one.id) for one in rounds)) or not past:
                found.append(Class(f"Class {len(found) + 1} ({opened_at(rounds[0]).date()})", rounds, count))
    return found


def current_class(deck_id: str) -> Class | None:
    """Nothing until it has been asked a question."""
    return next((one for one in classes_of(deck_id) if one.is_current), None)


def answers_csv(deck_id: str) -> bytes:
    """A row for each round and different answer, with its count. Nothing tells who gave it."""
    deck, store, file = shelf.load(deck_id), answers(), io.StringIO()
    titles = {step.id: step.title for step in (*deck.steps, *deck.removed)}
    (writer := csv.writer(file)).writerow(["opened", "step", "question", "round", "answer", "count", "class"])
    for taught in classes_of(deck_id):
        numbers = Counter[str]()
        for one in taught.rounds:
            numbers[one.step] += 1
            opened = opened_at(one).isoformat(" ", "seconds")
            asked = [spreadsheet_text(text) for text in (titles.get(one.step, ""), one.question.text)]
            for answer, count in store.tally(one.id).items():
                writer.writerow([opened, *asked, numbers[one.step], spreadsheet_text(answer), count, taught.name])
    return file.getvalue().encode("utf-8-sig")
