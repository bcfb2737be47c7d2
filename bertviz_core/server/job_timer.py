"""How many seconds a job has left: from its own progress, or until then from the last job of its kind."""

import time
from collections.abc import Hashable

import cachetools

GUESSED_SECONDS_PER_TOKEN = 0.02  # for the first job of a kind. A guess that is too low mends itself once the job runs.
MIN_SAMPLE_SECONDS = 0.25  # less work than this says little about the rest

Rates = cachetools.LRUCache[Hashable, float]  # seconds per token, by kind of job


class JobTimer:
    """It starts paused. Pauses do not count as work."""

    def __init__(self, rates: Rates, kind: Hashable, tokens: int) -> None:
        # Time need not grow in step with the text, so only texts within a factor of two share a rate.
        self._rates, self._kind, self._tokens = rates, (kind, tokens.bit_length()), tokens
        self.progress = (0, 0)
        self._worked, self._resumed_at = 0.0, 0.0
        self._stage_start = (0.0, 0)  # the seconds worked and the steps done when the count last began anew
        self._total = 0.0

    @property
    def worked(self) -> float:
        return self._worked + (time.monotonic() - self._resumed_at if self._resumed_at else 0.0)

    @property
    def is_guess(self) -> bool:
        return not self._total and self._kind not in self._rates

    @property
    def seconds_left(self) -> float:
        total = self._total or self._rates.get(self._kind, GUESSED_SECONDS_PER_TOKEN) * self._tokens
        return max(0.0, total - self.worked)

    def resume(self) -> None:
        self._resumed_at = time.monotonic()

    def pause(self) -> None:
        self._worked, self._resumed_at = self.worked, 0.0
        if not self.seconds_left:  # overdue, so it may well be only halfway
            self._expect(2 * self._worked)

    def finish(self) -> None:
        self._expect(self.worked)

    def record(self, done: int, total: int) -> None:
        if done < self.progress[0] or total != self.progress[1]:
            self._stage_start = (self.worked, done)
        self.progress = (done, total)
        seconds, steps = self.worked - self._stage_start[0], done - self._stage_start[1]
        if steps and seconds >= MIN_SAMPLE_SECONDS:
            self._expect(self.worked + seconds / steps * max(1, total - done))

    def _expect(self, total: float) -> None:
        self._total, self._rates[self._kind] = total, total / self._tokens
