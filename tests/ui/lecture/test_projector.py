"""A tab that presents: when it asks which class this is, and what it says of a fault."""

import time

import pytest

from bertviz_core.decks import deck_store, lecture
from bertviz_core.decks.answers import answer_store
from bertviz_core.decks.deck import Deck, DeckStep, PollQuestion
from bertviz_core.errors import DeckError
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.ui.lecture import presenting
from bertviz_core.ui.lecture.projector import Projector
from bertviz_core.ui.session import Session, parse_url
from tests.decks.conftest import home  # noqa: F401
from tests.rooms import fill_the_disk

pytestmark = pytest.mark.usefixtures("home")
STEPS = DeckStep("Terms", "/glossary"), DeckStep("Ask", "/glossary", question=PollQuestion("Say it.", kind="sentence"))
ASKS = "Is this a new class?"


@pytest.fixture
def deck_id():
    """Its second step's question is open, and has two answers."""
    lecture.go_to(deck_id := deck_store.add(Deck("Week 3", STEPS)), STEPS[1].id)
    lecture.run_command("open")
    for voter in "xy":
        answer_store().vote(lecture.current_step().rounds[0].id, voter, "Yesterday.")
    return deck_id


def drawn(session):
    projector = Projector(session, presenting.presented_step(session.settings))
    shown = projector.question("") + projector.bar(None)
    projector.publish()
    return shown


def tab(deck_id, step, from_decks):
    session, link = Session(Caller(OWNER)), presenting.step_url(deck_id, step)
    session.load_page(*parse_url("./deck" if from_decks else link))
    session.navigate(link) if from_decks else session.handle_event({"room": True})
    return session


@pytest.mark.parametrize("left", [True, False])
@pytest.mark.parametrize(
    ("order", "state"),
    [
        ({"turn": 1}, "waiting"),
        ({"press": "class new"}, "waiting"),
        ({"turn": -1}, "closed"),
        ({"press": "class same"}, "closed"),
    ],
)
def test_present_asks_before_anything_moves(deck_id, left, order, state):
    if left:
        lecture.end()
    before, session = answer_store().position(), tab(deck_id, STEPS[0], from_decks=True)
    for _ in range(2):
        shown = drawn(session)
        assert (ASKS in shown, "2 answers in 1 round" in shown, answer_store().position()) == (True, True, before)
    assert time.strftime("%Y-%m-%d at %H:%M", time.localtime(answer_store().all_rounds(deck_id)[0].opened)) in shown
    session.handle_event(order)
    assert (ASKS in drawn(session), lecture.current_step().index) == (False, 0)
    session.handle_event({"turn": 1})
    assert (ASKS in drawn(session), lecture.current_step().index, lecture.current_step().state) == (False, 1, state)


def test_a_reload_asks_only_after_the_lecture_was_left_or_hours_have_passed(deck_id, monkeypatch):
    assert ASKS not in drawn(tab(deck_id, STEPS[1], from_decks=False))
    tomorrow = time.time() + 24 * 3600
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: tomorrow)
        assert ASKS in drawn(tab(deck_id, STEPS[1], from_decks=False))
    lecture.end()
    assert ASKS in drawn(tab(deck_id, STEPS[1], from_decks=False))


def test_a_deck_that_no_class_has_been_asked_starts_at_once(deck_id):
    answer_store().start_new_class(deck_id)
    assert ASKS not in drawn(tab(deck_id, STEPS[0], from_decks=True))
    assert lecture.current_step().index == 0


def test_a_damaged_deck_is_named_and_only_a_deleted_one_is_gone(deck_id, home):  # noqa: F811
    session = tab(deck_id, STEPS[1], from_decks=False)
    (home / "decks" / f"{deck_id}.json").write_text('{"format": 1, "ti')
    with pytest.raises(DeckError, match=f"decks/{deck_id}.json.*damaged"):
        drawn(session)
    assert not session.settings.notices
    deck_store.delete(deck_id)
    assert presenting.presented_step(session.settings) is None
    assert "no longer in its deck" in session.settings.notices[0]


def test_a_full_disk_is_on_the_projector_until_an_answer_is_saved_again(deck_id):
    session, asked = tab(deck_id, STEPS[1], from_decks=False), lecture.current_step().rounds[0].id
    drawn(session)
    stamp = lecture.fingerprint()
    with fill_the_disk(asked):
        assert ("disk is full" in drawn(session), lecture.fingerprint() == stamp) == (True, False)
    answer_store().vote(asked, "z", "Today.")
    assert ("disk is full" in drawn(session), lecture.fingerprint()) == (False, stamp)
