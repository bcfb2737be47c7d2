"""Streamlit's reruns take turns, first come, first served.

The GIL lets only one thread run anyway. But thirty reruns that compete for it all finish late, and starve the model,
which needs the GIL briefly after each operation. This is not a lock: a rerun that uses up its time slice goes on, and
the next one starts beside it.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

TIME_SLICE = 0.05  # seconds


class RerunScheduler:
    def __init__(self) -> None:
        self._lock, self._local = threading.Lock(), threading.local()
        self._queue: deque[threading.Event] = deque()  # the first has the turn
        self._slice_start = 0.0

    def __len__(self) -> int:
        """How many pages are running or about to."""
        return len(self._queue)

    @contextmanager
    def running(self) -> Iterator[None]:
        self._acquire()
        try:
            yield
        finally:
            self._release()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Give up the turn during a wait, and queue up again afterwards."""
        was_running = self._release()
        yield
        if was_running:
            self._acquire()

    def _acquire(self) -> None:
        self._local.turn = turn = threading.Event()
        with self._lock:
            self._queue.append(turn)
            if len(self._queue) == 1:
                self._start_slice()
        while not turn.wait(TIME_SLICE):
            with self._lock:
                if not turn.is_set() and time.monotonic() - self._slice_start > TIME_SLICE:
                    self._end_slice()

    def _release(self) -> bool:
        turn, self._local.turn = getattr(self._local, "turn", None), None
        with self._lock:
            if self._queue and self._queue[0] is turn:
                self._end_slice()
        return turn is not None

    def _start_slice(self) -> None:
        self._slice_start = time.monotonic()
        self._queue[0].set()

    def _end_slice(self) -> None:
        self._queue.popleft()
        if self._queue:
            self._start_slice()


SCHEDULER = RerunScheduler()
