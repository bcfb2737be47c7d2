"""Keeps this computer's paths out of an export: each folder is shortened to its last component."""

import json
import os
import re
from collections.abc import Iterable
from html import escape
from pathlib import Path

from bertviz_core.checkpoints.home import home_folder
from bertviz_core.checkpoints.names import SEPARATOR
from bertviz_core.errors import quoted

ROOT = r"~/|/[\w.-]+/|[A-Za-z]:[\\/]|\\\\"
FOLDER = r'(?:[^\s\\/“”"]+ )*?[^\s\\/“”"]+(?<!\()[\\/]'  # its name may hold spaces
DIRECTORY_PREFIX = re.compile(rf"""(?<![^\s“"'(|])(?:{ROOT})(?:{FOLDER})*""")


def without_paths(message: str) -> str:
    """For the app's own messages, which may name a folder that is in no link, such as an adapter's base model."""
    return DIRECTORY_PREFIX.sub("", message)


class PathRedactor:
    def __init__(self, names: Iterable[str]) -> None:
        """`names` are those of models. A hub id, or a folder that is named by one word, stays as it is."""
        self.short: dict[str, str] = {}
        for name in {part.strip() for whole in (*names, str(home_folder())) for part in whole.split(SEPARATOR)}:
            folder = Path(os.path.expanduser(name))  # noqa: PTH111  (Path's own raises for an unknown user)
            if name and (folder.is_absolute() or os.path.exists(folder)):  # noqa: PTH110
                whole = Path(os.path.abspath(folder))  # noqa: PTH100
                for spelling in (one for one in (name, str(whole), os.path.realpath(whole)) if Path(one).parent.parts):
                    self._add(spelling, whole.name)
                    self._add(quoted(spelling)[1:-1], whole.name)
        self.pattern = re.compile("|".join(map(re.escape, sorted(self.short, key=len, reverse=True))) or "(?!)")

    def _add(self, long: str, short: str) -> None:
        safe = re.sub(r"[^\w .-]", "_", short)  # the same in HTML and in JSON
        for spelling in (long, escape(long), escape(long, quote=False), json.dumps(long)[1:-1]):
            self.short[spelling] = safe

    def redact(self, text: str) -> str:
        """Plain text, HTML or JSON."""
        return self.pattern.sub(lambda found: self.short[found[0]], text)
