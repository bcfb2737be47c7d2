"""The teacher's folders stay on the teacher's computer: in a handout, each goes by its last name."""

import json
import os
import re
from collections.abc import Iterable
from html import escape
from pathlib import Path

from bertviz_core.checkpoints.home import home_folder
from bertviz_core.checkpoints.sources import split_tokenizer
from bertviz_core.errors import quoted


class Folders:
    def __init__(self, names: Iterable[str]) -> None:
        """`names` may be anything that could name a model. Those that are no folder are ignored."""
        self.short: dict[str, str] = {}
        for name in {part.strip() for whole in (*names, str(home_folder())) for part in split_tokenizer(whole)}:
            if len(Path(name).parts) > 1 and os.path.exists(os.path.expanduser(name)):  # noqa: PTH110, PTH111
                folder = Path(name).expanduser()
                for spelling in (name, str(folder), str(folder.resolve())):
                    self._add(spelling, folder.resolve().name)
                    self._add(quoted(spelling)[1:-1], folder.resolve().name)
        self.pattern = re.compile("|".join(map(re.escape, sorted(self.short, key=len, reverse=True))) or "(?!)")

    def _add(self, long: str, short: str) -> None:
        safe = re.sub(r"[^\w .-]", "_", short)  # the same in HTML and in JSON
        for spelling in (long, escape(long), escape(long, quote=False), json.dumps(long)[1:-1]):
            self.short[spelling] = safe

    def hidden(self, text: str) -> str:
        """Plain text, HTML or JSON."""
        return self.pattern.sub(lambda found: self.short[found[0]], text)
