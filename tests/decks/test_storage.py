"""Decks and answers outlast replicas, killed writers and full disks, and each fault's advice works."""

import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pytest
from filelock import FileLock

from bertviz_core.decks import answers as store_module
from bertviz_core.decks import deck_store, edits, lecture
from bertviz_core.decks.answers import AnswerStore, AnswerStoreError, answer_store
from bertviz_core.decks.deck import MAX_BYTES, MAX_STEPS, Deck, DeckStep, PollQuestion
from bertviz_core.errors import DeckError
from tests.rooms import fill_the_disk, present

pytestmark = pytest.mark.usefixtures("home")
REPLICA = """
import sys
from bertviz_core.decks import deck_store
from bertviz_core.decks.deck import DeckStep
print(flush=True)
input()
for number in range(12):
    print(len(deck_store.append(DeckStep(f"{sys.argv[1]}{number}", "/"))[1].steps))
"""


def test_two_replicas_that_add_at_once_keep_every_step(home):
    options = {"env": os.environ | {"BERT_EXPLORER_HOME": str(home)}, "text": True}
    options |= {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ExitStack() as stack:
        replicas = [stack.enter_context(subprocess.Popen([sys.executable, "-c", REPLICA, n], **options)) for n in "ab"]
        for replica in replicas:
            replica.stdout.readline()
        for replica in replicas:
            print(file=replica.stdin, flush=True)
        receipts = [int(line) for replica in replicas for line in replica.stdout]
    (deck_id,) = deck_store.ids()
    assert sorted(receipts) == list(range(1, 25))
    assert {step.title for step in deck_store.load(deck_id).steps} == {
        f"{n}{number}" for n in "ab" for number in range(12)
    }


def test_a_change_that_waits_too_long_can_be_tried_again(home, monkeypatch):
    deck_id = deck_store.add(Deck("A"))
    monkeypatch.setattr(deck_store, "LOCK_TIMEOUT", 0)
    with FileLock(home / "decks.lock"), ThreadPoolExecutor(1) as pool, pytest.raises(DeckError, match="Try again"):
        pool.submit(deck_store.append, DeckStep("a", "/"), deck_id).result()
    assert len(deck_store.append(DeckStep("a", "/"), deck_id)[1].steps) == 1


@pytest.mark.parametrize("then", [deck_store.delete_drafts, lambda: deck_store.append(DeckStep("a", "/"))])
def test_a_killed_writers_draft_is_swept(home, then):
    deck_id = deck_store.add(Deck("A"))
    for name in (
        f"{deck_id}.0123456789ab.draft",
        ".0123456789abcdef.draft",
    ):  # as earlier releases named it, and as now
        (home / "decks" / name).write_text('{"format": 1, "ti')
    then()
    assert [path.name for path in (home / "decks").iterdir()] == [f"{deck_id}.json"]


def test_removed_steps_give_way_to_new_ones():
    def large(title):
        return DeckStep(title, "/?text=" + "a" * 50_000)

    deck_id = deck_store.add(deck := Deck("A", tuple(large(str(number)) for number in range(39))))
    with pytest.raises(DeckError, match=r"2 MB, and this one is full\. Remove a step, or start another deck"):
        deck_store.append(large("new"), deck_id)
    assert deck_store.append(large("new"), deck_store.add(Deck("B")))[1].steps
    for step in deck.steps[:20]:
        deck_store.update(deck_id, lambda deck, step=step: edits.remove_step(deck, step.id))
    now = deck_store.append(large("new"), deck_id)[1]
    assert now == deck_store.load(deck_id)
    assert [step.title for step in now.steps] == [*map(str, range(20, 39)), "new"]
    assert [step.title for step in now.removed] == [*map(str, range(1, 20))]
    assert len(deck_store.read_bytes(deck_id)) <= MAX_BYTES


def test_a_deck_that_is_full_of_steps_takes_one_for_each_that_is_removed():
    deck_id = deck_store.add(deck := Deck("A", tuple(DeckStep("a", "/") for _ in range(MAX_STEPS))))
    with pytest.raises(DeckError, match="Remove one"):
        deck_store.append(DeckStep("b", "/"), deck_id)
    deck_store.update(deck_id, lambda now: edits.remove_step(now, deck.steps[0].id))
    assert deck_store.append(DeckStep("b", "/"), deck_id)[1].steps[-1].title == "b"


def test_a_step_that_was_removed_elsewhere_can_be_changed_once_it_is_back():
    step = DeckStep("a", "/")
    less = edits.remove_step(Deck("A", (step,)), step.id)
    with pytest.raises(DeckError, match="Bring it back"):
        edits.edit_step(less, step.id, lambda step: replace(step, title="b"))
    back = edits.restore_step(less, step.id)
    assert edits.edit_step(back, step.id, lambda step: replace(step, title="b")).steps[0].title == "b"


def test_a_deck_that_cannot_be_read_is_not_called_deleted(home, monkeypatch):
    def refused(path):
        raise PermissionError(13, "Permission denied")

    present()
    deck_id = lecture.current_step().deck_id
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", refused)
        with pytest.raises(DeckError, match=f"{deck_id}.json.*denied. Check its rights"):
            lecture.current_step()
    assert lecture.current_step().state == "open"
    deck_store.delete(deck_id)
    assert lecture.current_step() is None


def test_a_home_that_cannot_be_written_works_once_it_is_mended(home):
    home.touch()
    with pytest.raises(DeckError, match="Check the space and rights of the app's home folder"):
        deck_store.add(Deck("A"))
    with pytest.raises(AnswerStoreError, match="Check that folder's space and rights"):
        answer_store()
    home.unlink()
    assert answer_store().vote(present(), "x", "crow") == "crow"


def test_replicas_take_over_a_write_ahead_log_with_all_that_is_in_it_and_never_use_one(home, tmp_path):
    asked = present(1)
    with closing(sqlite3.connect(answer_store().path, isolation_level=None)) as earlier:
        earlier.execute("PRAGMA journal_mode=WAL")
        earlier.execute("INSERT INTO answers VALUES (?, 'x', 'logged')", (asked,))
        copy = shutil.copytree(home, tmp_path / "killed", ignore=shutil.ignore_patterns("*-shm"))
    assert b"logged" in (copy / "answers.sqlite-wal").read_bytes()
    assert b"logged" not in (copy / "answers.sqlite").read_bytes()
    with ThreadPoolExecutor(4) as pool:
        stores = list(pool.map(AnswerStore, [copy / "answers.sqlite"] * 4))
    assert [store.tally(asked) for store in stores] == [{"logged": 1}] * 4
    stores[0].vote(asked, "y", "later")
    assert not any(log.stat().st_size for log in copy.glob("*-wal"))  # opening together can leave an empty one behind
    assert (copy / "answers.sqlite").read_bytes()[18:20] == b"\1\1"  # the header's versions, which are 2 in WAL mode


def test_a_full_disk_is_remembered_until_an_answer_is_saved_again():
    asked, store = present(2), answer_store()
    with fill_the_disk(asked):
        assert "disk is full. Free some space" in store.last_error
        lecture.run_command("no such command")  # it saves nothing, and so proves nothing
        assert store.last_error
    store.vote(asked, "late", "A sentence.")
    assert (store.last_error, store.answer_of(asked, "late")) == ("", "A sentence.")


def test_a_file_that_another_program_holds_works_once_that_is_closed(home, monkeypatch):
    monkeypatch.setattr(store_module, "BUSY_TIMEOUT", 0)
    asked = present()
    with closing(sqlite3.connect(answer_store().path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        for use in (lambda: answer_store().vote(asked, "x", "crow"), lambda: AnswerStore(answer_store().path)):
            with pytest.raises(AnswerStoreError, match="Close any other program"):
                use()
    assert answer_store().vote(asked, "x", "crow") == "crow"


def test_a_damaged_file_is_replaced_once_it_is_moved_away(home):
    home.mkdir()
    (path := home / "answers.sqlite").write_bytes(b"no database" * 100)
    with pytest.raises(AnswerStoreError, match="Move that file away and restart"):
        answer_store()
    path.rename(home / "damaged")
    answer_store().open_round("deck", "step", PollQuestion("?"))
    assert answer_store().vote(1, "x", "owl") == "owl"
