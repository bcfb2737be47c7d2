"""Giving a deck. The projector, the teacher's second screen and the phones all go by what is stored."""

import hashlib
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from bertviz_core.decks import shelf
from bertviz_core.decks.answers import Place, Round, answers
from bertviz_core.decks.deck import Deck, Step
from bertviz_core.errors import DeckError

DOUBLE_CLICK = 0.9  # seconds within which a second press neither reveals an empty round nor lets answers through


class Shown(NamedTuple):
    """What the projector may show of a round."""

    tally: dict[str, int]
    held: int  # how many further answers wait for the teacher's leave


@dataclass(frozen=True)
class Standing:
    """One step of a deck, and how far its question has come."""

    deck_id: str
    deck: Deck
    index: int
    rounds: list[Round]  # of this question, in this class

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
        commands = by_state.get(self.state, {})
        if self.state == "revealed" and any(one.held for one in self.shown().values()):
            allow = {"allow": "Let all through"}  # a teacher who has picked some answers does not want the others
            return commands | allow if answers().is_moderated(self.rounds[-1].id) else allow | commands
        return commands

    def shown(self) -> dict[int, Shown]:
        """The first round and the latest, by their numbers."""
        store, question, found = answers(), self.step.question, {}
        allowed = store.allowed(self.deck_id, self.step.id) | set(question.choices if question else ())
        numbered = list(enumerate(self.rounds, 1))
        for number, one in dict(numbered[:1] + numbered[-1:]).items():
            tally = store.tally(one.id)
            some = {answer: count for answer, count in tally.items() if answer in allowed}
            found[number] = Shown(some, sum(tally.values()) - sum(some.values()))
        return found


def standing(deck_id: str, step_id: str) -> Standing | None:
    """Nothing if the deck or the step is gone. A file that cannot be read raises."""
    try:
        deck = shelf.load(deck_id)
    except shelf.GoneError:
        return None
    except DeckError as error:
        raise DeckError(f"The lecture's deck is decks/{deck_id}.json in the app's home folder. {error}") from error
    if (index := deck.index_of(step_id)) is None:
        return None
    question = deck.steps[index].question  # its text may have been mended since
    asked = [one for one in answers().rounds(deck_id, step_id) if one.question.is_like(question)]
    return Standing(deck_id, deck, index, asked)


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
        elif name == "allow":
            allow(here, {answer for one in here.rounds for answer in store.tally(one.id)})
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
    if answers().place()[:2] == (deck_id, step_id) and (here := now()):
        skip(1 if here.following else -1)


def turn(direction: int) -> None:
    """A clicker's button. Forward goes through a question's stages before it leaves the step."""
    with (store := answers()).changing():
        if direction > 0 and (here := now()) and here.state not in ("", "done"):
            name = next(iter(here.commands))
            if name != "allow" or not 0 <= time.time() - store.revealed_at(here.rounds[-1].id) < DOUBLE_CLICK:
                command(name)
        else:
            skip(direction)


def try_sentence(sentence: str) -> None:
    """Run a student's sentence in the step's view. That also lets it onto the projector."""
    with (store := answers()).changing():
        if (here := now()) and any(sentence in store.tally(one.id) for one in here.rounds):
            if sentence not in store.allowed(here.deck_id, here.step.id):
                moderate(here, sentence, shown=True)
            if here.state != "open":
                store.set_state(here.rounds[-1].id, "done")
            store.move_to(store.place()._replace(wish=sentence))


def allow(here: Standing, texts: Iterable[str]) -> None:
    with (store := answers()).changing():
        for text in texts:
            store.allow(here.deck_id, here.step.id, text)


def moderate(here: Standing, answer: str, shown: bool) -> None:
    """The teacher shows or hides one answer."""
    with (store := answers()).changing():
        store.allow(here.deck_id, here.step.id, answer, shown)
        if here.rounds:
            store.set_moderated(here.rounds[-1].id)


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
        here.commands,
        store.fault,
    )
    return hashlib.sha256(repr(facts).encode(errors="replace")).hexdigest()[:16]
