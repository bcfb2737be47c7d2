"""Who is asking: the server's owner, or a visitor. It is decided from the request alone.

The owner is whoever has come through the private link, or sits at this computer. A proxy also connects from this
computer, so a request counts as local only if nothing in it points elsewhere. A class has no owner, but a
teacher: whoever has come through the private link, wherever they sit.
"""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from bertviz_core.checkpoints.home import home_folder
from bertviz_core.server.host import is_class, public_url

TOKEN = secrets.token_hex(24)  # in the private link; it lasts until the server stops
VISITOR_COOKIE = "bert_explorer_visitor"
YEAR_SECONDS = 365 * 24 * 3600  # in seconds, for a cookie
CALLER_HEADER = "x-bert-explorer-caller"  # the middleware puts the caller's name here, for pages and routes
OWNER, TEACHER = "owner", "teacher"
LOCAL_NAMES = ("localhost", "127.0.0.1", "::1", "::ffff:127.0.0.1")
PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip", "via")


@dataclass(frozen=True)
class Caller:
    name: str  # OWNER, TEACHER, or a hash of a visitor's cookie, so that our files never hold the cookie itself

    @property
    def is_owner(self) -> bool:
        return self.name == OWNER

    @property
    def can_teach(self) -> bool:
        """Whether they may edit decks, run questions, and see and clear everyone's runs."""
        return self.name in (OWNER, TEACHER)


def read_or_create_secret(path: Path, pattern: str, default: str) -> str:
    """The secret in the file. The first replica to ask stores `default`, which is also used if the file fails."""
    with suppress(OSError):  # a home that cannot be written to has no decks either
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary = path.with_suffix(f".{os.getpid()}")
            temporary.touch(0o600)
            temporary.write_text(default)
            with suppress(FileExistsError):  # another replica was quicker
                path.hardlink_to(temporary)
            temporary.unlink()
        if re.fullmatch(pattern, stored := path.read_text(errors="replace").strip()):
            return stored
    return default


@cache
def token() -> str:
    """The private link's token. A class stores it, so that it survives a restart and works on every replica."""
    return read_or_create_secret(home_folder() / "teacher-key", "[0-9a-f]{48}", TOKEN) if is_class() else TOKEN


def constant_time_equal(given: str, expected: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), expected.encode())


def is_token(text: str) -> bool:
    return constant_time_equal(text, token())


def owner_cookie_name(request: HTTPConnection) -> str:
    """Browsers share cookies among ports, so each server needs its own name."""
    if is_class():  # its replicas have different ports
        return f"bert_explorer_teacher_{hashlib.sha256(token().encode()).hexdigest()[:8]}"
    return f"bert_explorer_owner_{(request.scope.get('server') or ('', 0))[1]}"


def is_local_url(url: str) -> bool:
    with suppress(ValueError):
        return urlsplit(url).hostname in LOCAL_NAMES
    return False


def has_local_host_header(request: HTTPConnection) -> bool:
    return is_local_url(f"//{request.headers.get('host', '')}")


def is_proxied(request: HTTPConnection) -> bool:
    return any(name in request.headers for name in PROXY_HEADERS)


def is_local(request: HTTPConnection) -> bool:
    return (
        bool(request.client and request.client.host in LOCAL_NAMES)
        and has_local_host_header(request)
        and is_local_url(request.headers.get("origin", "//localhost"))
        and not (is_proxied(request) or public_url())
    )


def new_visitor_cookie() -> str:
    return secrets.token_hex(16)


def visitor(cookie: str = "") -> Caller:
    """A browser that keeps no cookies is a new visitor each time."""
    cookie = cookie if re.fullmatch("[0-9a-f]{32}", cookie) else new_visitor_cookie()
    return Caller(hashlib.sha256(cookie.encode()).hexdigest()[:32])


def identify(request: HTTPConnection, in_class: bool) -> Caller:
    if is_token(request.cookies.get(owner_cookie_name(request), "")) or (not in_class and is_local(request)):
        return Caller(TEACHER if in_class else OWNER)
    return visitor(request.cookies.get(VISITOR_COOKIE, ""))
