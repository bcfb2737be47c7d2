"""A deck's classes are told apart, in the store and in the CSV."""

import csv
import io
import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from bertviz_core.decks import deck_store, lecture
from bertviz_core.decks.answers import PollClosedError, answer_store
from bertviz_core.decks.classes import answers_csv, classes_of, current_class
from bertviz_core.decks.deck import Deck, DeckStep, PollQuestion

pytestmark = pytest.mark.usefixtures("home")
STEP = DeckStep("Thirst", "/", question=PollQuestion("Which?"))


def ask(deck_id, *words):
    answer_store().open_round(deck_id, STEP.id, STEP.question)
    asked = answer_store().rounds(deck_id, STEP.id)[-1].id
    for voter, word in enumerate(words):
        answer_store().vote(asked, str(voter), word)
    return asked


def table(deck_id):
    rows = list(csv.DictReader(io.StringIO(answers_csv(deck_id).decode("utf-8-sig"))))
    assert list(rows[0]) == ["opened", "step", "question", "round", "answer", "count", "class"]
    return [(row["class"].partition(" (")[0], int(row["round"]), row["answer"], int(row["count"])) for row in rows]


def test_the_csv_names_each_class_and_counts_its_rounds_from_one():
    deck_id, other = deck_store.add(Deck("A", (STEP,))), deck_store.add(Deck("B", (STEP,)))
    for rounds in ([], [[]], [["owl", "owl"], ["crow"]], [["jug"]], [["wax"], ["bee"]]):  # the first two are rehearsals
        answer_store().start_new_class(deck_id)
        for words in rounds:
            ask(deck_id, *words)
            ask(other, "elsewhere")
    assert table(deck_id) == [
        ("Class 1", 1, "owl", 2),
        ("Class 1", 2, "crow", 1),
        ("Class 2", 1, "jug", 1),
        ("Class 3", 1, "wax", 1),
        ("Class 3", 2, "bee", 1),
    ]
    assert [(one.count, one.is_current) for one in classes_of(deck_id)] == [(3, False), (1, False), (2, True)]
    assert {name for name, *_ in table(other)} == {"Class 1"}


def test_a_new_class_inherits_no_open_question_no_leave_and_no_sentence():
    lecture.go_to(deck_id := deck_store.add(Deck("A", (STEP,))), STEP.id)
    asked = ask(deck_id, "owl")
    lecture.queue_sentence("owl")
    answer_store().start_new_class(deck_id)
    assert (current_class(deck_id), lecture.current_step().state, answer_store().position().queued_sentence) == (
        None,
        "waiting",
        "",
    )
    with pytest.raises(PollClosedError):
        answer_store().vote(asked, "late", "crow")
    ask(deck_id, "owl")
    assert lecture.current_step().visible_tallies() == {1: ({}, 1)}


def test_a_file_that_only_marks_rounds_as_past_has_a_class_for_each_day():
    deck_id = deck_store.add(Deck("A", (STEP,)))
    stored = [(1, 1, "a"), (1, 1, "b"), (8, 1, "c"), (15, 0, "d"), (15, 1, "reworded"), (15, 0, "e")]
    for day, past, word in stored:
        asked, opened = ask(deck_id, word), datetime(2026, 3, day, 12).timestamp()
        with closing(sqlite3.connect(answer_store().path)) as file, file:
            file.execute("UPDATE rounds SET opened = ?, past = ? WHERE id = ?", (opened, past, asked))
    for _ in range(2):
        assert [(one.name, one.count) for one in classes_of(deck_id)] == [
            ("Class 1 (2026-03-01)", 2),
            ("Class 2 (2026-03-08)", 1),
            ("Class 3 (2026-03-15)", 3),
        ]
        answer_store().start_new_class(deck_id)
