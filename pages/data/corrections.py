"""The user's corrections to a file, on the disk: HOME/corrections/OWNER/DIGEST/TIME-RANDOM.json.

DIGEST is that of the file's bytes, so the same file finds its corrections under any name. Each click is a file of its
own, which is written once and never changed. So two tabs cannot overwrite each other, and damage stays in one file.
"""

import hashlib
import json
import re
import secrets
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec

from bertviz_core.atomic import write_atomically
from bertviz_core.checkpoints.home import home_folder
from bertviz_core.errors import ExplorerError
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.text.files.decoding import File

FORMAT = 1
STEP_NAME = re.compile(r"\d{20}-[0-9a-f]{8}\.json")
MAX_VISITOR_BYTES, MAX_CLASS_BYTES = 5_000_000, 500_000_000
KEPT_DAYS = 30  # at least, for a visitor's corrections to a file, from the last one on
BLOCK_BYTES = 4096  # the least that a file takes on a disk

Cells = dict[str, str]  # a row's labels as the file spells them, by the columns of `FileRows.labels`


class CorrectionsError(ExplorerError):
    """A correction cannot be made or saved."""


@dataclass(frozen=True)
class Change:
    row: int
    text: str
    pair: str
    was: Cells  # in the original file
    now: Cells | None  # None if the row is dropped

    def __post_init__(self) -> None:
        if self.now is not None and self.now.keys() != self.was.keys():
            raise ValueError("a correction keeps a row's columns")


@dataclass(frozen=True)
class Step:
    """One click."""

    file: str  # its name at that time
    action: str  # in words
    changes: list[Change]


@dataclass(frozen=True)
class History:
    steps: dict[str, Step]  # by their files' names, oldest first
    damaged: tuple[str, ...] = ()  # the names of those that cannot be read
    newer_format: int = 0  # if a later version wrote any. Then there are no steps, as they may depend on that one.


def digest_of(files: Sequence[File]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(content).digest() for _, content in files)).hexdigest()[:32]


def read_history(paths: Iterable[Path]) -> History:
    steps, damaged = {}, []
    for path in paths:
        try:
            stored = json.loads(path.read_bytes())
            if (version := msgspec.convert(stored["format"], int)) > FORMAT:
                return History({}, newer_format=version)
            steps[path.name] = msgspec.convert(stored, Step)
        except FileNotFoundError:  # another tab has just undone it
            continue
        except (OSError, ValueError, TypeError, KeyError, RecursionError):
            damaged.append(path.name)
    return History(steps, tuple(damaged))


def _bytes_used(paths: Iterable[Path]) -> int:
    total = 0
    for path in paths:
        with suppress(OSError):
            total += max(BLOCK_BYTES, path.stat().st_size)
    return total


def _last_change(folder: Path) -> float:
    with suppress(OSError):
        return folder.stat().st_mtime
    return time.time()


def _folder_of(caller: Caller) -> Path:
    return home_folder() / "corrections" / (OWNER if caller.can_teach else caller.name)


def has_corrections(caller: Caller) -> bool:
    return any(_folder_of(caller).glob("*/*.json"))


@dataclass(frozen=True)
class CorrectionStore:
    """One person's corrections to one file."""

    caller: Caller
    digest: str

    @property
    def folder(self) -> Path:
        return _folder_of(self.caller) / self.digest

    def paths(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("*.json") if STEP_NAME.fullmatch(path.name))

    def add(self, step: Step) -> None:
        content = json.dumps({"format": FORMAT, **asdict(step)}, indent=1).encode()
        if not self.caller.can_teach:
            self._check_quota(len(content))
        latest = max((int(path.name[:20]) for path in self.paths()), default=0)  # a clock may be set back
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(
                self.folder / f"{max(time.time_ns(), latest + 1):020}-{secrets.token_hex(4)}.json", content
            )
        except OSError as error:
            raise CorrectionsError(
                f"That correction was not made, as it could not be saved: {error.strerror}. The earlier ones are kept."
            ) from error

    def undo(self, name: str) -> None:
        try:
            (self.folder / name).unlink(missing_ok=True)
        except OSError as error:
            raise CorrectionsError(f"That correction could not be undone: {error.strerror}.") from error

    def _check_quota(self, more: int) -> None:
        own = self.folder.parent
        if _bytes_used(own.glob("*/*")) + more > MAX_VISITOR_BYTES:
            limit = f"Each visitor may keep {MAX_VISITOR_BYTES / 1e6:g} MB of corrections."
            raise CorrectionsError(f"That correction was not made. {limit} Download the corrected file, and undo some.")
        used = {one: _bytes_used(one.glob("*")) for one in own.parent.glob("*/*") if one.parent.name != OWNER}
        excess = sum(used.values()) + more - MAX_CLASS_BYTES
        for changed, folder in sorted((_last_change(one), one) for one in used if one != self.folder):
            if excess > 0 and time.time() - changed > KEPT_DAYS * 24 * 3600:
                shutil.rmtree(folder, ignore_errors=True)
                excess -= used[folder]
        if excess > 0:
            raise CorrectionsError("That correction was not made: the class has no room for more. Tell your teacher.")
