"""A page's settings. They are exactly what its URL holds, so every view is a link."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar
from urllib.parse import quote_plus

from bertviz_core.errors import quoted
from bertviz_core.server import upload_store
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.server.identity import Caller
from bertviz_core.text.files.decoding import File

T = TypeVar("T")
Number = TypeVar("Number", int, float)

SCREEN_SETTINGS = frozenset(["present", "guess", "checked", "deck"])  # they do not change what a view computes
COMMON_SETTINGS = SCREEN_SETTINGS | {"model", "text", "pair", "layer", "head", "token"}
MAX_URL_VALUE_BYTES = 25_000  # bytes for one value; the server refuses a request of 64 KB


def range_parser(low: Number, high: Number) -> Callable[[str], Any]:
    """A parser for numbers of the type of `low`, in a closed range."""

    def parse(value: str) -> Number:
        found = type(low)(value)
        if not (low <= found <= high and math.isfinite(found)):
            raise ValueError(value)
        return found

    return parse


def format_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


@dataclass
class Settings:
    names: frozenset[str]  # that the page may read
    caller: Caller
    values: dict[str, str] = field(default_factory=dict)
    from_link: set[str] = field(default_factory=set)  # names that a link brought, and the user has not changed
    read: set[str] = field(default_factory=set)  # names that the page has asked for
    notices: list[str] = field(default_factory=list)  # shown until the user's next change
    change_count: int = 0  # how many the user has made

    @classmethod
    def from_query(cls, link: Mapping[str, str], names: frozenset[str], caller: Caller) -> Self:
        settings = cls(names | COMMON_SETTINGS, caller)
        settings.values = {name: value for name, value in link.items() if name in settings.names}
        settings.from_link = set(settings.values)
        for name in sorted(set(link) - settings.names):
            settings.notify(f"The link has a setting {quoted(name)}, which this page does not use.")
        return settings

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def notify(self, notice: str) -> None:
        """Show a notice at the top of the page."""
        if notice not in self.notices:
            self.notices.append(notice)

    def put(self, **values: object) -> None:
        """Set values on the page's behalf. None goes back to the default."""
        for name, value in values.items():
            self.from_link.discard(name)
            if value is None:
                self.values.pop(name, None)
            elif len(quote_plus(text := format_value(value), errors="replace")) > MAX_URL_VALUE_BYTES:
                self.values[name] = upload_store.put(self.caller, text)
                self.notify(
                    f"The {name} is too long for a link. It is kept for this browser, and others will not get it."
                )
            else:
                self.values[name] = text

    def change(self, **values: object) -> None:
        """Set values because the user asked. That dismisses the notices, and adds to the browser's history."""
        self.change_count += 1
        self.notices.clear()
        self.put(**values)

    def change_privately(self, name: str, content: str | Sequence[File]) -> None:
        """For the user's own text or files, which stay on the server: the URL holds only a key."""
        own = content if isinstance(content, str) else tuple(content)
        self.change(**{name: upload_store.put(self.caller, own) if own or own == "" else None})

    def parsed(self, name: str, default: T, parse: Callable[[str], T], expected: str) -> T:
        """A setting of any kind. `parse` raises ValueError for nonsense; then the user is told what was `expected`."""
        assert name in self.names, f"the page must declare the setting {name}"
        self.read.add(name)
        if name not in self.values:
            return default
        try:
            return parse(self.values[name])
        except ValueError:
            self.reject(name, expected)
            return default

    def reject(self, name: str, expected: str) -> None:
        if name in self.from_link:
            self.notify(f"The link's {name}, {quoted(self.values[name])}, was ignored: it must be {expected}.")
        self.put(**{name: None})

    def _stored(self, name: str, kind: type[T]) -> T | None:
        if isinstance(content := upload_store.get(self.caller, self.values[name]), kind):
            return content
        self.put(**{name: None})
        self.notify(
            "The link names a file or a pasted text that is not here. Those are kept only for the browser that gave "
            f"them, for {upload_store.TTL_HOURS} hours, while the app runs."
        )
        return None

    def text(self, name: str, default: str = "") -> str:
        if upload_store.is_key(value := self.parsed(name, default, str, "text")):
            return default if (content := self._stored(name, str)) is None else content
        return value

    def files(self, name: str) -> KeyedArgument[Sequence[File]] | None:
        key = self.parsed(name, "", str, "")
        return KeyedArgument(files, key) if key and (files := self._stored(name, tuple)) else None

    def number(self, name: str, default: Number, low: Number, high: Number) -> Number:
        kind = "whole number" if isinstance(low, int) else "number"
        return self.parsed(name, default, range_parser(low, high), f"a {kind} from {low:g} to {high:g}")

    def choice(self, name: str, options: Sequence[T], default: T | None = None) -> T:
        """One of `options`, by its `str`. The default is the first."""
        known = [str(option) for option in options]
        first = options[0] if default is None else default
        return self.parsed(name, first, lambda value: options[known.index(value)], f"one of {', '.join(known)}")

    def flag(self, name: str, default: bool = False) -> bool:
        known = ["false", "true", "0", "1"]
        return self.parsed(name, default, lambda value: known.index(value.lower()) % 2 == 1, "true or false")
