"""Presenting a deck. The projector, the remote and the phones all follow the state in the answer store."""

import hashlib
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from bertviz_core.decks import deck_store
from bertviz_core.decks.answers import LecturePosition, PollRound, answer_store
from bertviz_core.decks.deck import Deck, DeckStep
from bertviz_core.errors import DeckError

DOUBLE_CLICK_SECONDS = 0.9  # a second press within this time neither reveals an empty round nor approves answers


class VisibleTally(NamedTuple):
    """What the projector may show of a round."""

    tally: dict[str, int]
    unapproved: int  # how many further answers wait for the teacher's approval


@dataclass(frozen=True)
class StepState:
    """One step of a deck, and how far its question has come."""

    deck_id: str
    deck: Deck
    index: int
    rounds: list[PollRound]  # of this question, in this class

    @property
    def step(self) -> DeckStep:
        return self.deck.steps[self.index]

    @property
    def next_step(self) -> DeckStep | None:
        return next(iter(self.deck.steps[self.index + 1 :]), None)

    @property
    def state(self) -> str:
        """The last round's state, "waiting" before the first round, or "" for a step without a question."""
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
        if self.state == "revealed" and any(poll.unapproved for poll in self.visible_tallies().values()):
            allow = {"allow": "Let all through"}  # a teacher who has picked some answers does not want the others
            return commands | allow if answer_store().is_moderated(self.rounds[-1].id) else allow | commands
        return commands

    def visible_tallies(self) -> dict[int, VisibleTally]:
        """The tallies of the first and the latest round, by round number."""
        store, question, found = answer_store(), self.step.question, {}
        allowed = store.approved(self.deck_id, self.step.id) | set(question.choices if question else ())
        numbered = list(enumerate(self.rounds, 1))
        for number, poll in dict(numbered[:1] + numbered[-1:]).items():
            tally = store.tally(poll.id)
            some = {answer: count for answer, count in tally.items() if answer in allowed}
            found[number] = VisibleTally(some, sum(tally.values()) - sum(some.values()))
        return found


def step_state(deck_id: str, step_id: str) -> StepState | None:
    """None if the deck or the step is gone. A file that cannot be read raises."""
    try:
        deck = deck_store.load(deck_id)
    except deck_store.DeckNotFoundError:
        return None
    except DeckError as error:
        raise DeckError(f"The lecture's deck is decks/{deck_id}.json in the app's home folder. {error}") from error
    if (index := deck.index_of(step_id)) is None:
        return None
    question = deck.steps[index].question  # its text may have been edited since
    asked = [poll for poll in answer_store().rounds(deck_id, step_id) if poll.question.takes_same_answers(question)]
    return StepState(deck_id, deck, index, asked)


def current_step() -> StepState | None:
    """The step on the projector."""
    place = answer_store().position()
    return step_state(place.deck, place.step)


def go_to(deck_id: str, step_id: str) -> None:
    if answer_store().position()[:2] != (deck_id, step_id):
        answer_store().set_position(LecturePosition(deck_id, step_id))


def end() -> None:
    answer_store().set_position(LecturePosition())


def run_command(name: str) -> None:
    """Run one of `StepState.commands`. Any other name comes from an outdated screen, and is ignored."""
    with (store := answer_store()).write_transaction():
        if not (current := current_step()) or name not in current.commands:
            return
        unanswered = name == "reveal" and not store.count(current.rounds[-1].id)
        if (
            unanswered
            and current.state == "open"
            and 0 <= time.time() - current.rounds[-1].opened < DOUBLE_CLICK_SECONDS
        ):
            return
        if name == "open":
            assert current.step.question
            store.open_round(current.deck_id, current.step.id, current.step.question)
        elif name == "allow":
            approve(current, {answer for poll in current.rounds for answer in store.tally(poll.id)})
        elif name == "done" or (name == "reveal" and not any(store.count(poll.id) for poll in current.rounds)):
            store.set_state(current.rounds[-1].id, "done")
        else:
            store.set_state(
                current.rounds[-1].id, "open" if name == "reopen" else "closed" if name == "close" else "revealed"
            )


def skip(steps: int) -> None:
    """Go to another step, whatever the question's state. It stops at either end."""
    if (current := current_step()) and 0 <= current.index + steps < len(current.deck.steps):
        go_to(current.deck_id, current.deck.steps[current.index + steps].id)


def leave_step(deck_id: str, step_id: str) -> None:
    """Before a step is removed. If it is on the projector, the lecture goes on with a neighbour."""
    if answer_store().position()[:2] == (deck_id, step_id) and (current := current_step()):
        skip(1 if current.next_step else -1)


def advance(direction: int) -> None:
    """A clicker's button. Forward goes through a question's stages before it leaves the step."""
    with (store := answer_store()).write_transaction():
        if direction > 0 and (current := current_step()) and current.state not in ("", "done"):
            name = next(iter(current.commands))
            if (
                name != "allow"
                or not 0 <= time.time() - store.revealed_at(current.rounds[-1].id) < DOUBLE_CLICK_SECONDS
            ):
                run_command(name)
        else:
            skip(direction)


def queue_sentence(sentence: str) -> None:
    """Run a student's sentence in the step's view. That also lets it onto the projector."""
    with (store := answer_store()).write_transaction():
        if (current := current_step()) and any(sentence in store.tally(poll.id) for poll in current.rounds):
            if sentence not in store.approved(current.deck_id, current.step.id):
                moderate(current, sentence, shown=True)
            if current.state != "open":
                store.set_state(current.rounds[-1].id, "done")
            store.set_position(store.position()._replace(queued_sentence=sentence))


def approve(current: StepState, texts: Iterable[str]) -> None:
    with (store := answer_store()).write_transaction():
        for text in texts:
            store.set_approved(current.deck_id, current.step.id, text)


def moderate(current: StepState, answer: str, shown: bool) -> None:
    """The teacher shows or hides one answer."""
    with (store := answer_store()).write_transaction():
        store.set_approved(current.deck_id, current.step.id, answer, shown)
        if current.rounds:
            store.set_moderated(current.rounds[-1].id)


def fingerprint() -> str:
    """A hash that changes whenever the projector must rerun. A new vote changes only its counter, not this."""
    store = answer_store()
    if (current := current_step()) is None:
        return ""
    states, allowed = (
        [(poll.id, poll.state) for poll in current.rounds],
        sorted(store.approved(current.deck_id, current.step.id)),
    )
    facts = (
        current.deck_id,
        current.step.id,
        current.step.title,
        current.step.link,
        current.step.question,
        store.position().queued_sentence,
        states,
        allowed,
        current.commands,
        store.last_error,
    )
    return hashlib.sha256(repr(facts).encode(errors="replace")).hexdigest()[:16]
