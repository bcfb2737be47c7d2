"""Giving a deck. The projector, the teacher's second screen and the phones all go by what is stored."""

import csv
import hashlib
import io
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from bertviz_core.decks import shelf
from bertviz_core.decks.answers import Place, Round, answers
from bertviz_core.decks.deck import Deck, Step
from bertviz_core.errors import DeckError
from bertviz_core.wording import spreadsheet_text

DOUBLE_CLICK = 0.9  # seconds within which a question that nobody has answered is not revealed


@dataclass(frozen=True)
class Standing:
    """One step of a deck, and how far its question has come."""

    deck_id: str
    deck: Deck
    index: int
    rounds: list[Round]  # of this question, in this lecture

    @property
    def step(self) -> Step:
        return self.deck.steps[self.index]

    @property
    def following(self) -> Step | None:
        return next(iter(self.deck.steps[self.index + 1 :]), None)

    @property
    def state(self) -> str:
        """That of the last round; "waiting" before the first; and nothing for a step without a question."""
        return self.rounds[-1].state if self.rounds else "waiting" if self.step.question else ""

    @property
    def commands(self) -> dict[str, str]:
        """What the teacher can do with the question now, with each button's label. A clicker does the first."""
        by_state = {
            "waiting": {"open": "Open the question"},
            "open": {"reveal": "Reveal", "close": "Close"},
            "closed": {"reveal": "Reveal", "reopen": "Open again", "open": "Second round"},
            "revealed": {"done": "Show the view", "open": "Another round"},
            "done": {"reveal": "Show the answers", "open": "Another round"},
        }
        return by_state.get(self.state, {})


def standing(deck_id: str, step_id: str) -> Standing | None:
    with suppress(DeckError):
        deck = shelf.load(deck_id)
        if (index := deck.index_of(step_id)) is not None:
            question = deck.steps[index].question  # its text may have been mended since
            asked = [one for one in answers().rounds(deck_id, step_id) if one.question.is_like(question)]
            return Standing(deck_id, deck, index, asked)
    return None


def now() -> Standing | None:
    """The step on the projector."""
    place = answers().place()
    return standing(place.deck, place.step)


def go_to(deck_id: str, step_id: str) -> None:
    if answers().place()[:2] != (deck_id, step_id):
        answers().move_to(Place(deck_id, step_id))


def end() -> None:
    answers().move_to(Place())


def command(name: str) -> None:
    """One of `Standing.commands`. Any other comes from a screen that is behind, and does nothing."""
    with (store := answers()).changing():
        if not (here := now()) or name not in here.commands:
            return
        unanswered = name == "reveal" and not store.count(here.rounds[-1].id)
        if unanswered and here.state == "open" and 0 <= time.time() - here.rounds[-1].opened < DOUBLE_CLICK:
            return
        if name == "open":
            assert here.step.question
            store.open_round(here.deck_id, here.step.id, here.step.question)
        elif name == "done" or (name == "reveal" and not any(store.count(one.id) for one in here.rounds)):
            store.set_state(here.rounds[-1].id, "done")
        else:
            store.set_state(
                here.rounds[-1].id, "open" if name == "reopen" else "closed" if name == "close" else "revealed"
            )


def skip(steps: int) -> None:
    """To another step, whatever its question is doing. At either end it stays."""
    if (here := now()) and 0 <= here.index + steps < len(here.deck.steps):
        go_to(here.deck_id, here.deck.steps[here.index + steps].id)


def leave_step(deck_id: str, step_id: str) -> None:
    """Before a step is removed. If it is on the projector, the lecture goes on with a neighbour."""
    if (here := now()) and (here.deck_id, here.step.id) == (deck_id, step_id):
        skip(1 if here.following else -1)


def turn(direction: int) -> None:
    """A clicker's button. Forward goes through a question's stages before it leaves the step."""
    with answers().changing():
        if direction > 0 and (here := now()) and here.state not in ("", "done"):
            command(next(iter(here.commands)))
        else:
            skip(direction)


def try_sentence(sentence: str) -> None:
    """Run a student's sentence in the step's view. That also lets it onto the projector."""
    with (store := answers()).changing():
        if (here := now()) and any(sentence in store.tally(one.id) for one in here.rounds):
            store.allow(here.deck_id, here.step.id, sentence)
            if here.state != "open":
                store.set_state(here.rounds[-1].id, "done")
            store.move_to(store.place()._replace(wish=sentence))


def shown_tallies(here: Standing, harmless: set[str]) -> list[tuple[dict[str, int], int]]:
    """For each round: what may be on the projector, and how many answers are held back. `harmless` need no leave."""
    store, question = answers(), here.step.question
    allowed = store.allowed(here.deck_id, here.step.id) | harmless | set(question.choices if question else ())
    tallies = [store.tally(one.id) for one in here.rounds]
    shown = [{answer: count for answer, count in tally.items() if answer in allowed} for tally in tallies]
    return [(some, sum(tally.values()) - sum(some.values())) for some, tally in zip(shown, tallies, strict=True)]


def allow_all(here: Standing) -> None:
    with (store := answers()).changing():
        for answer in {answer for one in here.rounds for answer in store.tally(one.id)}:
            store.allow(here.deck_id, here.step.id, answer)


def stamp() -> str:
    """It changes whenever the projector must draw again. A new vote alone changes only its counter."""
    store = answers()
    if (here := now()) is None:
        return ""
    states, allowed = [(one.id, one.state) for one in here.rounds], sorted(store.allowed(here.deck_id, here.step.id))
    facts = (
        here.deck_id,
        here.step.id,
        here.step.title,
        here.step.link,
        here.step.question,
        store.place().wish,
        states,
        allowed,
    )
    return hashlib.sha256(repr(facts).encode(errors="replace")).hexdigest()[:16]


def answers_csv(deck_id: str) -> bytes:
    """A row for each round and different answer, with its count. Nothing tells who gave it."""
    deck, store, file = shelf.load(deck_id), answers(), io.StringIO()
    titles, numbers = {step.id: step.title for step in (*deck.steps, *deck.removed)}, Counter[str]()
    (writer := csv.writer(file)).writerow(["opened", "step", "question", "round", "answer", "count"])
    for one in store.all_rounds(deck_id):
        numbers[one.step] += 1
        opened = datetime.fromtimestamp(one.opened, UTC).astimezone().isoformat(" ", "seconds")
        asked = [spreadsheet_text(text) for text in (titles.get(one.step, ""), one.question.text)]
        for answer, count in store.tally(one.id).items():
            writer.writerow([opened, *asked, numbers[one.step], spreadsheet_text(answer), count])
    return file.getvalue().encode("utf-8-sig")
