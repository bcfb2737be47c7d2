"""Where the lecture stands, and what the class answered. It is one SQLite file, which replicas share."""

import json
import random
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from bertviz_core.checkpoints.home import home_folder
from bertviz_core.decks.deck import Question
from bertviz_core.errors import DeckError

FORMAT = 1
MAX_WORD, MAX_SENTENCE = 40, 300  # characters
PUNCTUATION = ' .,;:!?"“”'  # around a word, it makes no other answer
MAX_ANSWERS = 2_000  # in one round
PATIENCE = 10  # seconds for which another process may hold the file
CLOSED = "The question had closed."
TABLES = """
CREATE TABLE IF NOT EXISTS place (one INTEGER PRIMARY KEY CHECK (one = 1), deck TEXT, step TEXT, link TEXT, wish TEXT);
CREATE TABLE IF NOT EXISTS rounds (
    id INTEGER PRIMARY KEY AUTOINCREMENT, deck TEXT, step TEXT, question TEXT, state TEXT, opened REAL, past INTEGER
);
CREATE TABLE IF NOT EXISTS answers (round INTEGER, voter TEXT, answer TEXT, PRIMARY KEY (round, voter));
CREATE TABLE IF NOT EXISTS allowed (deck TEXT, step TEXT, answer TEXT, PRIMARY KEY (deck, step, answer));
"""
OPTIONAL_TABLES = """
CREATE TABLE IF NOT EXISTS texts (deck TEXT, step TEXT, texts TEXT);
CREATE TABLE IF NOT EXISTS without_box (deck TEXT, step TEXT, PRIMARY KEY (deck, step));
CREATE TABLE IF NOT EXISTS reveals (round INTEGER PRIMARY KEY, at REAL);
CREATE TABLE IF NOT EXISTS moderated (round INTEGER PRIMARY KEY);
"""  # a file of format 1 may lack them
UNKNOWN_CLASS = 1  # as a round's `past`: its class has ended, and the file does not say which rounds belonged to it
ADVICE = {
    sqlite3.SQLITE_CORRUPT: "Move that file away and restart the app",
    sqlite3.SQLITE_NOTADB: "Move that file away and restart the app",
    sqlite3.SQLITE_BUSY: "Close any other program that has that file open",
    sqlite3.SQLITE_FULL: "Free some space on that disk",
}

State = Literal["open", "closed", "revealed", "done"]  # in the last, the projector has gone back to the view


class Place(NamedTuple):
    """The step on the projector, and the link to the view that it shows now. All are empty between lectures."""

    deck: str = ""
    step: str = ""
    link: str = ""  # empty too while the view would give a question's answer away
    wish: str = ""  # a student's sentence that the teacher wants to run, until the projector has taken it


@dataclass(frozen=True)
class Round:
    id: int
    deck: str
    step: str
    question: Question  # as it was asked
    state: State
    opened: float
    past: int  # 0 in the current class. The rounds of a class that has ended share a number, and are only downloaded.


class ClosedError(DeckError):
    """The question takes no more answers."""


class StoreError(DeckError):
    """The file is at fault, and not what was asked of it."""


def tidied(question: Question, answer: str) -> str:
    """The answer as it is counted."""
    if question.kind == "choice":
        if answer not in question.choices:
            raise DeckError("That is none of the choices.")
        return answer
    text = " ".join(
        "".join(letter if letter.isprintable() or letter in "\u200c\u200d" else " " for letter in answer).split()
    )
    if question.kind == "word" and not 0 < len(text) <= MAX_WORD:
        raise DeckError(f"Type a word, of at most {MAX_WORD} characters.")
    if not 0 < len(text) <= MAX_SENTENCE:
        raise DeckError(f"Type a sentence, of at most {MAX_SENTENCE} characters.")
    return (text.strip(PUNCTUATION) or text).lower() if question.kind == "word" else text


def _code(error: Exception) -> int:
    """SQLite's primary result code."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


class Answers:
    """One connection for all threads. When a method returns, its change is in the file."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.RLock()
        self.fault = ""  # why the last change was not saved, until one is
        with self._explaining():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connect()

    def _connect(self) -> None:
        """Leaving WAL mode takes the only connection to a file, so replicas that start together must let go in turn."""
        deadline = time.monotonic() + PATIENCE
        while True:
            self._db = sqlite3.connect(self.path, timeout=PATIENCE, check_same_thread=False, isolation_level=None)
            try:
                return self._prepare()
            except (sqlite3.Error, StoreError) as error:
                self._db.close()
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(random.uniform(0.01, 0.1))

    def _prepare(self) -> None:
        if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise StoreError(f"{self.path.name} has format {version}, from a newer BERT Explorer. Update this one.")
        # Not WAL: before SQLite 3.51.3, a checkpoint beside another replica's commit can lose commits.
        self._db.execute("PRAGMA journal_mode=DELETE")
        self._db.execute("PRAGMA secure_delete=ON")  # also for an answer that is changed
        tables = f"{TABLES} PRAGMA user_version={FORMAT};" if version < FORMAT else ""
        self._db.executescript(f"BEGIN IMMEDIATE; {tables} {OPTIONAL_TABLES} COMMIT")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            advice = ADVICE.get(_code(error), "Check that folder's space and rights")
            raise StoreError(
                f"The class's answers, in {self.path.name} in the app's home folder, cannot be read or saved: "
                f"{getattr(error, 'strerror', None) or error}. {advice}."
            ) from error

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[None]:
        with self._lock, self._explaining():
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._db.execute(f"BEGIN {kind}")
                yield

    @contextmanager
    def changing(self) -> Iterator[None]:
        """All that is done inside happens together, also for other replicas."""
        with self._lock:
            before = self._db.total_changes
            try:
                with self._transaction("IMMEDIATE"):
                    yield
            except StoreError as error:
                self.fault = str(error)
                raise
            if self._db.total_changes != before:
                self.fault = ""

    def reading(self) -> AbstractContextManager[None]:
        """Several reads wait for their turn once, and not each behind a hall's votes."""
        return self._transaction("DEFERRED")

    def _run(self, query: str, *values: object) -> list[tuple]:
        with self._lock, self._explaining():
            return self._db.execute(query, values).fetchall()

    def version(self) -> tuple[int, int]:
        """It changes with every change, this replica's or another's."""
        return self._run("PRAGMA data_version")[0][0], self._db.total_changes

    def place(self) -> Place:
        return Place(*next(iter(self._run("SELECT deck, step, link, wish FROM place")), ()))

    def move_to(self, place: Place) -> None:
        """A question that is left behind closes."""
        with self.changing():
            if place != self.place():
                self._run("INSERT OR REPLACE INTO place VALUES (1, ?, ?, ?, ?)", *place)
                self._run(
                    "UPDATE rounds SET state = 'closed' WHERE state = 'open' AND (deck, step) != (?, ?)", *place[:2]
                )

    def texts(self, deck: str, step: str) -> list[str]:
        """What a step's question is about. Only those of the last step on the projector are kept."""
        rows = self._run("SELECT texts FROM texts WHERE deck = ? AND step = ?", deck, step)
        return json.loads(rows[0][0]) if rows else []

    def set_texts(self, deck: str, step: str, texts: list[str]) -> None:
        with self.changing():
            if texts != self.texts(deck, step):
                self._run("DELETE FROM texts")
                self._run("INSERT INTO texts VALUES (?, ?, ?)", deck, step, json.dumps(texts))

    def has_box(self, deck: str, step: str) -> bool:
        """Whether a student's sentence can be run in the step's view, as far as a projector has told."""
        return not self._run("SELECT 1 FROM without_box WHERE deck = ? AND step = ?", deck, step)

    def set_has_box(self, deck: str, step: str, has_box: bool) -> None:
        forget = "DELETE FROM without_box WHERE deck = ? AND step = ?"
        with self.changing():
            self._run(forget if has_box else "INSERT OR IGNORE INTO without_box VALUES (?, ?)", deck, step)

    def _rounds(self, where: str, *values: object) -> list[Round]:
        def question(stored: str) -> Question:
            found = json.loads(stored)
            return Question(found["text"], tuple(found["choices"]), found["kind"])

        rows = self._run(f"SELECT * FROM rounds WHERE {where} ORDER BY id", *values)
        return [Round(number, deck, step, question(asked), *rest) for number, deck, step, asked, *rest in rows]

    def rounds(self, deck: str, step: str) -> list[Round]:
        """The current class's, in order."""
        return self._rounds("deck = ? AND step = ? AND NOT past", deck, step)

    def all_rounds(self, deck: str) -> list[Round]:
        return self._rounds("deck = ?", deck)

    def open_round(self, deck: str, step: str, question: Question) -> None:
        asked = json.dumps(asdict(question))
        with self.changing():
            self._run("UPDATE rounds SET state = 'closed' WHERE state = 'open'")
            self._run("INSERT INTO rounds VALUES (NULL, ?, ?, ?, 'open', ?, 0)", deck, step, asked, time.time())

    def set_state(self, round_id: int, state: State) -> None:
        with self.changing():
            self._run("UPDATE rounds SET state = ? WHERE id = ?", state, round_id)
            if state == "revealed":
                self._run("INSERT OR REPLACE INTO reveals VALUES (?, ?)", round_id, time.time())

    def revealed_at(self, round_id: int) -> float:
        return self._run("SELECT total(at) FROM reveals WHERE round = ?", round_id)[0][0]

    def is_moderated(self, round_id: int) -> bool:
        """Whether the teacher has picked among its answers, one by one."""
        return bool(self._run("SELECT 1 FROM moderated WHERE round = ?", round_id))

    def set_moderated(self, round_id: int) -> None:
        with self.changing():
            self._run("INSERT OR IGNORE INTO moderated VALUES (?)", round_id)

    def start_afresh(self, deck: str) -> None:
        """For a new class. The answers so far are kept for download."""
        with self.changing():
            number = 1 + max([UNKNOWN_CLASS, *(one.past for one in self.all_rounds(deck))])
            ending = "UPDATE rounds SET past = ?, state = replace(state, 'open', 'closed') WHERE deck = ? AND NOT past"
            self._run(ending, number, deck)
            self._run("DELETE FROM allowed WHERE deck = ?", deck)
            self._run("UPDATE place SET wish = '' WHERE deck = ?", deck)

    def vote(self, round_id: int, voter: str, answer: str) -> str:
        """A browser has one answer in a round. Returns it as it is counted."""
        with self.changing():
            if not (found := self._rounds("id = ?", round_id)):
                raise ClosedError(CLOSED)
            before = self.answer_of(round_id, voter)
            if found[0].state != "open":
                with suppress(DeckError):
                    if before == tidied(found[0].question, answer):  # sent again, as its receipt was lost
                        return before
                raise ClosedError(CLOSED)
            answer = tidied(found[0].question, answer)
            if before is None and self.count(round_id) >= MAX_ANSWERS:
                raise DeckError(f"This question already has {MAX_ANSWERS:,} answers, which is the limit.")
            self._run("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", round_id, voter, answer)
        return answer

    def answer_of(self, round_id: int, voter: str) -> str | None:
        rows = self._run("SELECT answer FROM answers WHERE round = ? AND voter = ?", round_id, voter)
        return rows[0][0] if rows else None

    def by_voter(self, round_id: int) -> dict[str, str]:
        """As one row: between rows, a busy server's other threads would each take their turn."""
        return json.loads(
            self._run("SELECT json_group_object(voter, answer) FROM answers WHERE round = ?", round_id)[0][0]
        )

    def count(self, round_id: int) -> int:
        return self._run("SELECT count(*) FROM answers WHERE round = ?", round_id)[0][0]

    def tally(self, round_id: int) -> dict[str, int]:
        """The commonest first."""
        query = "SELECT answer, count(*) FROM answers WHERE round = ? GROUP BY answer ORDER BY 2 DESC, min(rowid)"
        return dict(self._run(query, round_id))

    def allowed(self, deck: str, step: str) -> set[str]:
        """The free answers that the teacher has let onto the projector."""
        return {answer for (answer,) in self._run("SELECT answer FROM allowed WHERE deck = ? AND step = ?", deck, step)}

    def allow(self, deck: str, step: str, answer: str, shown: bool = True) -> None:
        hide = "DELETE FROM allowed WHERE deck = ? AND step = ? AND answer = ?"
        with self.changing():
            self._run("INSERT OR IGNORE INTO allowed VALUES (?, ?, ?)" if shown else hide, deck, step, answer)

    def delete(self, deck: str) -> None:
        """All of a deck's answers, for good."""
        with self.changing():
            for table in ("answers", "reveals", "moderated"):
                self._run(f"DELETE FROM {table} WHERE round IN (SELECT id FROM rounds WHERE deck = ?)", deck)
            for table in ("rounds", "allowed", "texts", "without_box"):
                self._run(f"DELETE FROM {table} WHERE deck = ?", deck)
            self._run("UPDATE place SET wish = '' WHERE deck = ?", deck)


_at = cache(Answers)


def answers() -> Answers:
    """This computer's."""
    return _at(home_folder() / "answers.sqlite")
