"""The code that lets a browser into a class. It is a file, so replicas share it and a restart keeps it."""

import re
import secrets
from pathlib import Path

from bertviz_core.atomic import write_atomically
from bertviz_core.checkpoints.home import home_folder
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.server.identity import read_or_create_secret

PARAMETER = "code"  # in a link
ALPHABET = "CDFHJKMNPQRTVWX23456789"  # no vowels, so no words; no letter that looks like a digit
LENGTH = 8  # nobody is ever locked out, so the code itself must outlast guessing
PATTERN = "(?:[A-Za-z0-9]-?){3,19}[A-Za-z0-9]"

_last_read: dict[Path, str] = {}  # it stays in force if the file cannot be read


def _path() -> Path:
    return home_folder() / "class-code"


def _random() -> str:
    return "".join(secrets.choice(ALPHABET) for _ in range(LENGTH))


def current() -> str:
    """Read each time, since another replica may have changed it."""
    path = _path()
    _last_read[path] = read_or_create_secret(path, PATTERN, _last_read.get(path) or _random())
    return _last_read[path]


def change(code: str = "") -> None:
    """Store this code, or a random one."""
    current()  # creates the file, readable by its owner only
    try:
        write_atomically(_path(), (code or _random()).encode())
    except OSError as error:
        raise ExplorerError(
            f"The class code cannot be stored: {error.strerror}. "
            "Set BERT_EXPLORER_HOME to a folder that has room and can be written to, and start again."
        ) from error


def check(code: str) -> None:
    if not re.fullmatch(PATTERN, code):
        raise ExplorerError(
            f"{quoted(code)} cannot be a class code. Use 4 to 20 of the letters A to Z and digits, as in "
            "--class-code owls-4719, or give --class-code alone for a random one."
        )


def normalize(code: str) -> str:
    """Codes are compared without case, spaces and hyphens."""
    return re.sub(r"[\s-]", "", code).upper()
