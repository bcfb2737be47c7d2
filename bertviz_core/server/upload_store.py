"""Holds what is too large or too private for a link: pasted rows, uploads and very long texts.

The link carries only a key. The content stays in memory, for the browser that sent it, so it survives a reload but not
a restart. When memory runs short, the least recently used entries are evicted: first the visitor's own, then anyone's.
"""

import hashlib
import re
import secrets
import threading
from itertools import count
from typing import Any

import cachetools

from bertviz_core.server.cache import size_of
from bertviz_core.server.identity import Caller

TTL_HOURS = 12  # since it was last used
MAX_VISITOR_BYTES, MAX_TOTAL_BYTES = 45_000_000, 400_000_000

_SALT = secrets.token_bytes(16)  # so that a key reveals nothing about its content
_lock, _clock = threading.Lock(), count()
_entries: cachetools.TTLCache = cachetools.TTLCache(MAX_TOTAL_BYTES, TTL_HOURS * 3600, getsizeof=size_of)


def is_key(text: str) -> bool:
    return re.fullmatch("kept-[0-9a-f]{24}", text) is not None


def _touch(caller: Caller, name: str, content: Any) -> None:
    _entries[caller.name, name] = (next(_clock), content)


def put(caller: Caller, content: str | tuple[tuple[str, bytes], ...]) -> str:
    """Store a text, or files as (name, bytes). Equal content gets the same key, so it can serve as a cache key."""
    parts = content if isinstance(content, str) else [(name, hashlib.sha256(data).digest()) for name, data in content]
    name = f"kept-{hashlib.blake2b(ascii((caller.name, parts)).encode(), digest_size=12, key=_SALT).hexdigest()}"
    with _lock:
        _touch(caller, name, content)
        own = (
            []
            if caller.is_owner
            else sorted((_entries[key][0], key) for key in list(_entries) if key[0] == caller.name)
        )
        while len(own) > 1 and sum(size_of(_entries[key]) for _, key in own) > MAX_VISITOR_BYTES:
            del _entries[own.pop(0)[1]]
    return name


def get(caller: Caller, name: str) -> Any:
    """The content, or None if it has expired or belongs to another visitor."""
    with _lock:
        if found := _entries.get((caller.name, name)):
            _touch(caller, name, found[1])
        return found and found[1]
