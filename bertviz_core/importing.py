"""Importing torch in less time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_paused() -> Iterator[None]:
    """Importing torch makes very many objects and no garbage. Looking for some would take a quarter of the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # count them as old, or the next two collections would walk through them all
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()
