"""Importing torch in less time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause the garbage collector, which otherwise takes a quarter of the time of importing torch."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # move them to the oldest generation, or the next two collections scan them
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()
