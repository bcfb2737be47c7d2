"""The progress callback of long computations. It may raise, which cancels the work."""

from collections.abc import Callable

Progress = Callable[[int, int], None]  # how much is done, and how much there is in all


def no_progress(done: int, total: int) -> None:
    pass
