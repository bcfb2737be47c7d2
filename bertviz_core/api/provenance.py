"""The model and the arguments behind each result of a `Model`, so that `show` can draw it as its page does.

They are kept beside the result and not in it, so that copying or pickling a result does not take a model along.
"""

from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from bertviz_core.errors import ExplorerError

T = TypeVar("T")

_arguments: WeakKeyDictionary[Any, tuple[Any, ...]] = WeakKeyDictionary()


def record_arguments(result: T, *arguments: Any) -> T:
    _arguments[result] = arguments
    return result


def arguments_of(result: object) -> tuple[Any, ...]:
    if result not in _arguments:
        raise ExplorerError("This result is a copy, which has lost its model. Compute it again, and show that one.")
    return _arguments[result]
