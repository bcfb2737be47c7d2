"""The lecture's position and the class's answers, in one SQLite file that replicas share."""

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
from bertviz_core.decks.deck import PollQuestion
from bertviz_core.errors import DeckError

FORMAT = 1
MAX_WORD, MAX_SENTENCE = 40, 300  # characters
PUNCTUATION = ' .,;:!?"“”'  # stripped from a one-word answer
MAX_ANSWERS = 2_000  # in one round
BUSY_TIMEOUT = 10  # seconds for which another process may hold the file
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

RoundState = Literal["open", "closed", "revealed", "done"]  # in the last, the projector has gone back to the view


class LecturePosition(NamedTuple):
    """The step on the projector, and the link to the view that it shows now. All are empty between lectures."""

    deck: str = ""
    step: str = ""
    link: str = ""  # empty too while the view would give a question's answer away
    queued_sentence: str = ""  # a student's sentence for the projector to run; the column `wish`


@dataclass(frozen=True)
class PollRound:
    id: int
    deck: str
    step: str
    question: PollQuestion  # as it was asked
    state: RoundState
    opened: float
    past: int  # 0 in the current class. The rounds of a class that has ended share a number, and are only downloaded.


class PollClosedError(DeckError):
    """The question takes no more answers."""


class AnswerStoreError(DeckError):
    """The SQLite file cannot be read or written."""


def normalize_answer(question: PollQuestion, answer: str) -> str:
    """The answer in the form in which it is counted."""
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


def _sqlite_code(error: Exception) -> int:
    """SQLite's primary result code."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


class AnswerStore:
    """One connection for all threads. When a method returns, its change is in the file."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.RLock()
        self.last_error = ""  # why the last write failed, until one succeeds
        with self._translate_errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connect()

    def _connect(self) -> None:
        """Leaving WAL mode needs the only connection to the file, so replicas that start together close and retry."""
        deadline = time.monotonic() + BUSY_TIMEOUT
        while True:
            self._db = sqlite3.connect(self.path, timeout=BUSY_TIMEOUT, check_same_thread=False, isolation_level=None)
            try:
                return self._prepare()
            except (sqlite3.Error, AnswerStoreError) as error:
                self._db.close()
                if _sqlite_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(random.uniform(0.01, 0.1))

    def _prepare(self) -> None:
        if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise AnswerStoreError(
                f"{self.path.name} has format {version}, from a newer BERT Explorer. Update this one."
            )
        # Not WAL: before SQLite 3.51.3, a checkpoint beside another replica's commit can lose commits.
        self._db.execute("PRAGMA journal_mode=DELETE")
        self._db.execute("PRAGMA secure_delete=ON")  # also for an answer that is changed
        tables = f"{TABLES} PRAGMA user_version={FORMAT};" if version < FORMAT else ""
        self._db.executescript(f"BEGIN IMMEDIATE; {tables} {OPTIONAL_TABLES} COMMIT")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            advice = ADVICE.get(_sqlite_code(error), "Check that folder's space and rights")
            raise AnswerStoreError(
                f"The class's answers, in {self.path.name} in the app's home folder, cannot be read or saved: "
                f"{getattr(error, 'strerror', None) or error}. {advice}."
            ) from error

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[None]:
        with self._lock, self._translate_errors():
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._db.execute(f"BEGIN {kind}")
                yield

    @contextmanager
    def write_transaction(self) -> Iterator[None]:
        """Everything inside is one atomic change, also for other replicas."""
        with self._lock:
            before = self._db.total_changes
            try:
                with self._transaction("IMMEDIATE"):
                    yield
            except AnswerStoreError as error:
                self.last_error = str(error)
                raise
            if self._db.total_changes != before:
                self.last_error = ""

    def read_transaction(self) -> AbstractContextManager[None]:
        """Several reads then wait for the lock once, and not each behind a whole hall's votes."""
        return self._transaction("DEFERRED")

    def _execute(self, query: str, *values: object) -> list[tuple]:
        with self._lock, self._translate_errors():
            return self._db.execute(query, values).fetchall()

    def version(self) -> tuple[int, int]:
        """A value that changes with every write, by this replica or another."""
        return self._execute("PRAGMA data_version")[0][0], self._db.total_changes

    def position(self) -> LecturePosition:
        return LecturePosition(*next(iter(self._execute("SELECT deck, step, link, wish FROM place")), ()))

    def set_position(self, position: LecturePosition) -> None:
        """Move the lecture. An open question on any other step closes."""
        with self.write_transaction():
            if position != self.position():
                self._execute("INSERT OR REPLACE INTO place VALUES (1, ?, ?, ?, ?)", *position)
                self._execute(
                    "UPDATE rounds SET state = 'closed' WHERE state = 'open' AND (deck, step) != (?, ?)", *position[:2]
                )

    def texts(self, deck: str, step: str) -> list[str]:
        """The texts that a step's question is about. They are kept only for the projector's latest step."""
        rows = self._execute("SELECT texts FROM texts WHERE deck = ? AND step = ?", deck, step)
        return json.loads(rows[0][0]) if rows else []

    def set_texts(self, deck: str, step: str, texts: list[str]) -> None:
        with self.write_transaction():
            if texts != self.texts(deck, step):
                self._execute("DELETE FROM texts")
                self._execute("INSERT INTO texts VALUES (?, ?, ?)", deck, step, json.dumps(texts))

    def has_text_box(self, deck: str, step: str) -> bool:
        """Whether the step's view has a box to run a student's sentence in. True until a projector says otherwise."""
        return not self._execute("SELECT 1 FROM without_box WHERE deck = ? AND step = ?", deck, step)

    def set_has_text_box(self, deck: str, step: str, has_text_box: bool) -> None:
        forget = "DELETE FROM without_box WHERE deck = ? AND step = ?"
        with self.write_transaction():
            self._execute(forget if has_text_box else "INSERT OR IGNORE INTO without_box VALUES (?, ?)", deck, step)

    def _rounds(self, where: str, *values: object) -> list[PollRound]:
        def question(stored: str) -> PollQuestion:
            found = json.loads(stored)
            return PollQuestion(found["text"], tuple(found["choices"]), found["kind"])

        rows = self._execute(f"SELECT * FROM rounds WHERE {where} ORDER BY id", *values)
        return [PollRound(number, deck, step, question(asked), *rest) for number, deck, step, asked, *rest in rows]

    def rounds(self, deck: str, step: str) -> list[PollRound]:
        """The current class's rounds of this step, in order."""
        return self._rounds("deck = ? AND step = ? AND NOT past", deck, step)

    def all_rounds(self, deck: str) -> list[PollRound]:
        return self._rounds("deck = ?", deck)

    def open_round(self, deck: str, step: str, question: PollQuestion) -> None:
        asked = json.dumps(asdict(question))
        with self.write_transaction():
            self._execute("UPDATE rounds SET state = 'closed' WHERE state = 'open'")
            self._execute("INSERT INTO rounds VALUES (NULL, ?, ?, ?, 'open', ?, 0)", deck, step, asked, time.time())

    def set_state(self, round_id: int, state: RoundState) -> None:
        with self.write_transaction():
            self._execute("UPDATE rounds SET state = ? WHERE id = ?", state, round_id)
            if state == "revealed":
                self._execute("INSERT OR REPLACE INTO reveals VALUES (?, ?)", round_id, time.time())

    def revealed_at(self, round_id: int) -> float:
        return self._execute("SELECT total(at) FROM reveals WHERE round = ?", round_id)[0][0]

    def is_moderated(self, round_id: int) -> bool:
        """Whether the teacher has picked among its answers, one by one."""
        return bool(self._execute("SELECT 1 FROM moderated WHERE round = ?", round_id))

    def set_moderated(self, round_id: int) -> None:
        with self.write_transaction():
            self._execute("INSERT OR IGNORE INTO moderated VALUES (?)", round_id)

    def start_new_class(self, deck: str) -> None:
        """End the current class. Its answers are kept for download."""
        with self.write_transaction():
            number = 1 + max([UNKNOWN_CLASS, *(poll.past for poll in self.all_rounds(deck))])
            ending = "UPDATE rounds SET past = ?, state = replace(state, 'open', 'closed') WHERE deck = ? AND NOT past"
            self._execute(ending, number, deck)
            self._execute("DELETE FROM allowed WHERE deck = ?", deck)
            self._execute("UPDATE place SET wish = '' WHERE deck = ?", deck)

    def vote(self, round_id: int, voter: str, answer: str) -> str:
        """A browser has one answer in a round. Returns it as it is counted."""
        with self.write_transaction():
            if not (found := self._rounds("id = ?", round_id)):
                raise PollClosedError(CLOSED)
            before = self.answer_of(round_id, voter)
            if found[0].state != "open":
                with suppress(DeckError):
                    if before == normalize_answer(found[0].question, answer):  # a retry, because the response was lost
                        return before
                raise PollClosedError(CLOSED)
            answer = normalize_answer(found[0].question, answer)
            if before is None and self.count(round_id) >= MAX_ANSWERS:
                raise DeckError(f"This question already has {MAX_ANSWERS:,} answers, which is the limit.")
            self._execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", round_id, voter, answer)
        return answer

    def answer_of(self, round_id: int, voter: str) -> str | None:
        rows = self._execute("SELECT answer FROM answers WHERE round = ? AND voter = ?", round_id, voter)
        return rows[0][0] if rows else None

    def by_voter(self, round_id: int) -> dict[str, str]:
        """Each voter's answer. It is read as one row, since SQLite gives up the GIL for every row."""
        return json.loads(
            self._execute("SELECT json_group_object(voter, answer) FROM answers WHERE round = ?", round_id)[0][0]
        )

    def count(self, round_id: int) -> int:
        return self._execute("SELECT count(*) FROM answers WHERE round = ?", round_id)[0][0]

    def tally(self, round_id: int) -> dict[str, int]:
        """Each answer's count, the commonest first."""
        query = "SELECT answer, count(*) FROM answers WHERE round = ? GROUP BY answer ORDER BY 2 DESC, min(rowid)"
        return dict(self._execute(query, round_id))

    def approved(self, deck: str, step: str) -> set[str]:
        """The typed answers that the teacher has approved for the projector."""
        return {
            answer for (answer,) in self._execute("SELECT answer FROM allowed WHERE deck = ? AND step = ?", deck, step)
        }

    def set_approved(self, deck: str, step: str, answer: str, shown: bool = True) -> None:
        hide = "DELETE FROM allowed WHERE deck = ? AND step = ? AND answer = ?"
        with self.write_transaction():
            self._execute("INSERT OR IGNORE INTO allowed VALUES (?, ?, ?)" if shown else hide, deck, step, answer)

    def delete(self, deck: str) -> None:
        """Delete all of a deck's answers for good."""
        with self.write_transaction():
            for table in ("answers", "reveals", "moderated"):
                self._execute(f"DELETE FROM {table} WHERE round IN (SELECT id FROM rounds WHERE deck = ?)", deck)
            for table in ("rounds", "allowed", "texts", "without_box"):
                self._execute(f"DELETE FROM {table} WHERE deck = ?", deck)
            self._execute("UPDATE place SET wish = '' WHERE deck = ?", deck)


_store_at = cache(AnswerStore)


def answer_store() -> AnswerStore:
    """The store in the app's home folder."""
    return _store_at(home_folder() / "answers.sqlite")
