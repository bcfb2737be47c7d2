"""Pages run one at a time, in the order in which they came.

Python runs one thread at a time anyway. But thirty that take it from each other all finish last, and starve the model,
which needs it for a moment after each of its steps. A turn guards nothing: one that lasts too long is simply over.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

LONGEST = 0.05  # seconds


class Turns:
    def __init__(self) -> None:
        self._lock, self._own = threading.Lock(), threading.local()
        self._line: deque[threading.Event] = deque()  # the first has the turn
        self._since = 0.0

    def __len__(self) -> int:
        """How many pages are running or about to."""
        return len(self._line)

    @contextmanager
    def taken(self) -> Iterator[None]:
        self._take()
        try:
            yield
        finally:
            self._leave()

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """For a wait. Whoever had a turn lines up again after it."""
        had_one = self._leave()
        yield
        if had_one:
            self._take()

    def _take(self) -> None:
        self._own.turn = turn = threading.Event()
        with self._lock:
            self._line.append(turn)
            if len(self._line) == 1:
                self._begin()
        while not turn.wait(LONGEST):
            with self._lock:
                if not turn.is_set() and time.monotonic() - self._since > LONGEST:
                    self._end()

    def _leave(self) -> bool:
        turn, self._own.turn = getattr(self._own, "turn", None), None
        with self._lock:
            if self._line and self._line[0] is turn:
                self._end()
        return turn is not None

    def _begin(self) -> None:
        self._since = time.monotonic()
        self._line[0].set()

    def _end(self) -> None:
        self._line.popleft()
        if self._line:
            self._begin()


TURNS = Turns()
