"""The store of a class's answers."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from bertviz_core.decks import answers as module
from bertviz_core.decks.answers import AnswerStore, AnswerStoreError, LecturePosition, PollClosedError, normalize_answer
from bertviz_core.decks.deck import PollQuestion
from bertviz_core.errors import DeckError

CHOICE, WORD, SENTENCE = PollQuestion("?", ("a", "b"), "choice"), PollQuestion("?"), PollQuestion("?", (), "sentence")


@pytest.fixture
def store(tmp_path):
    return AnswerStore(tmp_path / "answers.sqlite")


def opened(store, question=WORD, deck="deck"):
    store.open_round(deck, "step", question)
    return store.rounds(deck, "step")[-1].id


def test_a_voter_has_one_answer_in_each_round(store):
    first = opened(store, CHOICE)
    for voter, answer in ("xa", "ya", "zb", "xb"):
        store.vote(first, voter, answer)
    store.vote(second := opened(store, CHOICE), "x", "a")
    again = AnswerStore(store.path)
    assert list(again.tally(first).items()) == [("b", 2), ("a", 1)]
    assert (again.by_voter(first), again.by_voter(second)) == ({"x": "b", "y": "a", "z": "b"}, {"x": "a"})


def test_a_closed_round_takes_nothing_but_confirms_what_it_has(store):
    store.vote(asked := opened(store), "x", "Crow")
    store.set_position(LecturePosition("deck", "another step"))
    for round_id, voter, answer in ((asked, "x", "jug"), (asked, "x", ""), (asked, "y", "crow"), (99, "x", "crow")):
        with pytest.raises(PollClosedError):
            store.vote(round_id, voter, answer)
    assert store.vote(asked, "x", "Crow") == "crow"
    assert store.tally(asked) == {"crow": 1}


@pytest.mark.parametrize(
    ("question", "given", "counted"),
    [(WORD, " Crow\n", "crow"), (SENTENCE, "It\0is\u202e  <b>", "It is <b>"), (SENTENCE, "🐦" * 300, "🐦" * 300)],
)
def test_answers_are_tidied(question, given, counted):
    assert normalize_answer(question, given) == counted


@pytest.mark.parametrize(("question", "given"), [(CHOICE, "A"), (WORD, " \0"), (WORD, "a" * 41), (SENTENCE, "a" * 301)])
def test_an_answer_must_fit_its_question(question, given):
    with pytest.raises(DeckError):
        normalize_answer(question, given)


def test_a_full_round_still_takes_changes(store, monkeypatch):
    monkeypatch.setattr(module, "MAX_ANSWERS", 1)
    store.vote(asked := opened(store), "x", "a")
    with pytest.raises(DeckError, match="limit"):
        store.vote(asked, "y", "a")
    assert store.vote(asked, "x", "b") == "b"


def test_replicas_start_and_count_together(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        stores = list(pool.map(AnswerStore, [tmp_path / "new" / "answers.sqlite"] * 8))
        asked = opened(stores[0])
        list(pool.map(lambda number: stores[number % 8].vote(asked, str(number // 2), "a"), range(200)))
    assert stores[3].tally(asked) == {"a": 100}


def test_the_version_follows_every_replica(store):
    asked, other = opened(store), AnswerStore(store.path)
    versions = [store.version()]
    for each in (store, other):
        each.vote(asked, "x", f"a{len(versions)}")
        versions += [store.version(), store.version()]
    assert len(set(versions)) == 3


def test_the_file_has_a_format_and_a_newer_one_is_left_alone(store):
    with closing(sqlite3.connect(store.path)) as file:
        assert file.execute("PRAGMA user_version").fetchone() == (1,)
        file.execute("PRAGMA user_version=2")
        with pytest.raises(AnswerStoreError, match="format 2, from a newer"):
            AnswerStore(store.path)
        assert file.execute("PRAGMA user_version").fetchone() == (2,)


@pytest.mark.parametrize("kept", [0, 100, 4096])
def test_a_damaged_file_is_explained_and_left_alone(store, tmp_path, kept):
    store.vote(opened(store), "x", "a")
    whole = store.path.read_bytes()
    (path := tmp_path / "damaged.sqlite").write_bytes(damaged := whole[:kept] + b"\xff" * (len(whole) - kept))
    with pytest.raises(AnswerStoreError, match=r"damaged\.sqlite.*Move that file away"):
        AnswerStore(path).all_rounds("deck")
    assert path.read_bytes() == damaged


def test_a_home_that_is_no_folder_is_explained(tmp_path):
    (tmp_path / "home").touch()
    with pytest.raises(AnswerStoreError, match="cannot be read or saved"):
        AnswerStore(tmp_path / "home" / "answers.sqlite")


def test_deleted_answers_are_gone_from_the_disk(store, tmp_path):
    store.vote(other := opened(store, deck="other"), "x", "stays")
    asked = opened(store, SENTENCE)
    for number in range(100):
        store.vote(asked, str(number % 60), f"private {number} " * (1 + number % 20))
    store.set_approved("deck", "step", "private 0")
    store.delete("deck")
    assert (store.all_rounds("deck"), store.count(asked), store.tally(other)) == ([], 0, {"stays": 1})
    on_disk = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"stays" in on_disk
    assert b"private" not in on_disk
    assert opened(store) > asked  # so a phone's late vote cannot land in a new round


def test_a_file_without_the_table_of_texts_opens_with_its_answers_and_keeps_one_steps_texts(store):
    store.vote(asked := opened(store), "x", "a")
    with closing(sqlite3.connect(store.path)) as earlier:
        earlier.execute("DROP TABLE texts")
    again = AnswerStore(store.path)
    assert (again.tally(asked), again.texts("deck", "step")) == ({"a": 1}, [])
    again.set_texts("deck", "step", ["one"])
    again.set_texts("deck", "next", ["two", "three"])
    assert (again.texts("deck", "step"), again.texts("deck", "next")) == ([], ["two", "three"])
    again.delete("deck")
    assert again.texts("deck", "next") == []
