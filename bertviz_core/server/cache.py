"""One cache for all visitors' results, bounded in bytes. What it returns is shared: never change it."""

import sys
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import cachetools
import numpy as np
import pandas as pd
from torch import Tensor

from bertviz_core.analysis.reader import Reader
from bertviz_core.server import host

T = TypeVar("T")

# Four traces of 512 tokens on base, or the longest one on Large or GPT-2. A class needs the room for its workers.
BUDGET = 250_000_000 if host.is_class() else 700_000_000
KEY_ALLOWANCE = 25_000  # a key may hold a long text
MISSING: Any = object()


@dataclass(frozen=True)
class Keyed(Generic[T]):
    """An argument that is too large to be part of a key, such as a file. Its `key` stands for it."""

    value: T
    key: str


def size_of(value: Any) -> int:
    if isinstance(value, Tensor):
        return value.untyped_storage().nbytes()  # a slice keeps all of its source alive
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, pd.DataFrame):
        return int(value.memory_usage(deep=True).sum())
    if isinstance(value, dict):
        return size_of(list(value.items()))
    if isinstance(value, list | tuple):
        return sys.getsizeof(value) + sum(map(size_of, value))
    return size_of(vars(value)) if hasattr(value, "__dataclass_fields__") else sys.getsizeof(value)


_results: cachetools.LRUCache = cachetools.LRUCache(BUDGET, getsizeof=lambda value: size_of(value) + KEY_ALLOWANCE)
_lock = threading.Lock()


def key_of(function: Callable[..., Any], args: Sequence[Any]) -> Hashable:
    def held(arg: Any) -> Hashable:
        if isinstance(arg, Reader):
            return weakref.ref(arg)  # so that a closed model is freed
        return arg.key if isinstance(arg, Keyed) else arg

    return (function.__module__, function.__qualname__, *map(held, args))


def look_up(key: Hashable) -> Any:
    with _lock:
        return _results.get(key, MISSING)


def keep(key: Hashable, value: Any) -> None:
    with _lock, suppress(ValueError):  # larger than the whole cache
        _results[key] = value


def cached(function: Callable[..., T]) -> Callable[..., T]:
    """For a step inside queued work, which other work may need too. Keyword arguments are no part of the key."""

    def step(*args: Any, **options: Any) -> T:
        if (found := look_up(key := key_of(function, args))) is MISSING:
            keep(key, found := function(*args, **options))
        return found

    return step
