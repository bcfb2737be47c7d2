"""Writes the site into a folder that may hold the user's own files, and an earlier build.

A manifest lists each file that a build wrote, with its checksum. Only a file that still matches is replaced or deleted.
"""

import hashlib
import json
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from bertviz_core.atomic import write_atomically
from bertviz_core.errors import ExplorerError, quoted

MANIFEST = "bert-explorer-files.json"
Checksums = dict[str, list[str]]  # by relative path. A build that was interrupted leaves the old one and the new.


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class SiteFolder:
    def __init__(self, path: Path) -> None:
        """Raises at once if the site cannot go there, since a build takes minutes."""
        self.path = path
        try:
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()
            manifest = path / MANIFEST
            self.written = msgspec.json.decode(manifest.read_bytes(), type=Checksums) if manifest.exists() else {}
            self._require_free("index.html")
        except OSError as error:
            raise self._unwritable(error) from error
        except msgspec.DecodeError as error:
            raise ExplorerError(
                f"{quoted(MANIFEST)} in {quoted(path, 200)} is damaged, so the site's files cannot be told from yours. "
                "Choose another folder."
            ) from error

    def _unwritable(self, error: OSError) -> ExplorerError:
        reason = "it is a file" if self.path.is_file() else error.strerror
        return ExplorerError(f"The site cannot be written to {quoted(self.path, 200)}: {reason}. Choose another place.")

    def _is_ours(self, name: str) -> bool:
        file = self.path / name
        is_inside = file.resolve() == self.path.resolve() / name and file.resolve().is_relative_to(self.path.resolve())
        return is_inside and file.is_file() and _checksum(file) in self.written.get(name, ())

    def _require_free(self, name: str) -> None:
        file, *folders = (self.path / part for part in (Path(name), *Path(name).parents[:-1]))
        in_the_way = [one for one in folders if one.is_symlink() or one.is_file()]
        if not in_the_way and (file.is_symlink() or file.exists()) and not self._is_ours(name):
            in_the_way = [file]
        if in_the_way:
            whose = "has been changed since the last build" if name in self.written else "is not from an earlier build"
            raise ExplorerError(
                f"{quoted(in_the_way[0], 200)} {whose}, and the site needs its name. Nothing was changed. "
                "Move it away, or choose another folder."
            )

    def write(self, files: Iterable[tuple[str, bytes]]) -> tuple[int, int]:
        """The folder stays as it is until all `files` have been made. Returns their number and their bytes."""
        with tempfile.TemporaryDirectory() as scratch:
            made: dict[str, Path] = {}  # each is named by its checksum
            for name, content in files:
                made[name] = Path(scratch, hashlib.sha256(content).hexdigest())
                try:
                    made[name].write_bytes(content)
                except OSError as error:
                    raise ExplorerError(f"A temporary file cannot be written: {error.strerror}.") from error
            try:
                self._replace(made)
            except OSError as error:
                raise self._unwritable(error) from error
            return len(made), sum(file.stat().st_size for file in made.values())

    def _replace(self, made: dict[str, Path]) -> None:
        for name in made:
            self._require_free(name)
        both = {name: [*self.written.get(name, ()), file.name] for name, file in made.items()}
        self._record(self.written | both)
        for name in sorted(made, key=lambda name: name.endswith(".html")):  # a page comes after what it loads
            if not (file := self.path / name).exists() or _checksum(file) != made[name].name:
                file.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(file, made[name].read_bytes())
        for name in filter(self._is_ours, self.written.keys() - made.keys()):
            (self.path / name).unlink()
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):  # it is not empty
                    (self.path / folder).rmdir()
        self._record({name: [file.name] for name, file in made.items()})

    def _record(self, written: Checksums) -> None:
        write_atomically(self.path / MANIFEST, json.dumps(written, indent=0, sort_keys=True).encode())
        self.written = written
