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

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.server import host

T = TypeVar("T")

# Enough for four 512-token traces of BERT-base. A class gets one, to leave memory for its training workers.
MAX_BYTES = 200_000_000 if host.is_class() else 700_000_000
KEY_BYTES = 25_000  # a key may hold a long text
MISSING: Any = object()


@dataclass(frozen=True)
class KeyedArgument(Generic[T]):
    """An argument that is too large for a cache key, such as a file. `key` is used in its place."""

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


_results: cachetools.LRUCache = cachetools.LRUCache(MAX_BYTES, getsizeof=lambda value: size_of(value) + KEY_BYTES)
_lock = threading.Lock()


def make_key(function: Callable[..., Any], args: Sequence[Any]) -> Hashable:
    def key_part(arg: Any) -> Hashable:
        if isinstance(arg, LoadedModel):
            return weakref.ref(arg)  # so that a closed model is freed
        return arg.key if isinstance(arg, KeyedArgument) else arg

    return (function.__module__, function.__qualname__, *map(key_part, args))


def get(key: Hashable) -> Any:
    with _lock:
        return _results.get(key, MISSING)


def put(key: Hashable, value: Any) -> None:
    with _lock, suppress(ValueError):  # larger than the whole cache
        _results[key] = value


def cached(function: Callable[..., T]) -> Callable[..., T]:
    """Cache a step of queued work that other work may need too. Keyword arguments are not part of the key."""

    def wrapper(*args: Any, **options: Any) -> T:
        if (found := get(key := make_key(function, args))) is MISSING:
            put(key, found := function(*args, **options))
        return found

    return wrapper
