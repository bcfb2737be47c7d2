"""One cache for all visitors' results, bounded in bytes. What it returns is shared: never change it."""

import sys
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, TypeVar

import cachetools
import numpy as np
import pandas as pd
from torch import Tensor

from bertviz_core.analysis.reader import Reader
from bertviz_core.analysis.trace import Trace
from bertviz_core.api import Model
from bertviz_core.ui import classroom

P = ParamSpec("P")
T = TypeVar("T")

# Four traces of 512 tokens on base, or the longest one on Large or GPT-2. A class needs the room for its workers.
BUDGET = 350_000_000 if classroom.is_on() else 700_000_000


@dataclass(frozen=True)
class Bulky(Generic[T]):
    """An argument that is too large to be part of a key, such as a file. Its name stands for it."""

    value: T
    name: str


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


KEY_ALLOWANCE = 25_000  # a key may hold a long text
_results: cachetools.LRUCache = cachetools.LRUCache(BUDGET, getsizeof=lambda value: size_of(value) + KEY_ALLOWANCE)
_turns = threading.Condition()  # visitors who ask the same thing at once wait for one computation


def key_of(function: Callable[..., Any], args: Sequence[Any]) -> Hashable:
    def held(arg: Any) -> Hashable:
        if isinstance(arg, Reader):
            return weakref.ref(arg)  # so that a closed model is freed
        return arg.name if isinstance(arg, Bulky) else arg

    return (function.__code__.co_filename, function.__qualname__, *map(held, args))


def look_up(key: Hashable) -> Any:
    with _turns:
        return _results.get(key)


def keep(key: Hashable, value: Any) -> None:
    with _turns, suppress(ValueError):  # larger than the whole cache
        _results[key] = value


def remembered(function: Callable[P, T]) -> Callable[P, T]:
    """`function`, with its results cached by its arguments, which must be hashable."""

    def key(*args: Any, **kwargs: Any) -> Hashable:
        return key_of(function, [*args, *sorted(kwargs.items())])

    return cachetools.cached(_results, key, condition=_turns)(function)


@remembered
def traced(model: Model, text: str, pair: str) -> Trace:
    return model.trace(text, pair, truncate=True)
