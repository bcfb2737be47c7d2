"""From bytes to text: the size limit, archives and encodings."""

import gzip
import io
import lzma
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import charset_normalizer

from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.text.files.notes import Notes

File = tuple[str, bytes]

MAX_BYTES = 20 * 2**20  # Streamlit's upload limit counts megabytes this way
MAX_MEMBERS = 5000
ZIP, GZIP = (b"PK\x03\x04", b"PK\x05\x06"), b"\x1f\x8b"
OTHER_FORMATS = {
    b"%PDF-": "a PDF",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"{\\rtf": "rich text",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
}
# Given every encoding to choose from, the library reads English with a few accents as Polish or Urdu.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")  # text has few of these, and other files many
SAVE_AGAIN = "Save it as UTF-8 text, CSV or xlsx."


class FileError(ExplorerError):
    """A file cannot be understood."""


def files_at(*paths: str | os.PathLike[str]) -> list[File]:
    """It stops just past the size limit, so that a huge file is refused at once."""
    files, room = [], MAX_BYTES + 1
    for path in paths:
        try:
            with Path(path).open("rb") as file:
                files.append((str(path), data := file.read(room)))
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "it is not a path"
            raise FileError(f"{quoted(path)} cannot be read: {cause}. Check the path.") from error
        room -= len(data)
    return files


def unpacked(files: Sequence[File]) -> tuple[list[File], list[str]]:
    """The files, with each archive replaced by its members, and notes on the members that were left out."""
    if not files:
        raise FileError("There is no file yet. Upload one, or paste some text.")
    notes: list[str] = []
    found, total = [], 0
    for name, data in files:
        _within_limit(name, total + len(data))
        with _unpacking(name):
            for member, content in _members(name, data, total, notes):
                total += _unpacked_size(member, content)
                _within_limit(name, total)
                found.append((member, content))
    return found, notes


def _members(name: str, data: bytes, total: int, notes: list[str]) -> Iterator[File]:
    if data.startswith(GZIP):
        yield name.removesuffix(".gz"), gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
    elif data.startswith(ZIP) and not _is_office_file(data):
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = [member for member in archive.infolist() if not member.is_dir()]
        _within_limit(name, total + sum(member.file_size for member in members))
        if not 0 < len(members) <= MAX_MEMBERS:
            raise FileError(f"{quoted(name)} holds {len(members):,} files. An archive may hold 1 to {MAX_MEMBERS:,}.")
        for member in sorted(members, key=lambda member: member.filename):
            if any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(member.filename).parts):
                notes.append(f"{name}/{member.filename}: skipped, a hidden file.")
            else:
                yield f"{name}/{member.filename}", archive.open(member).read(member.file_size)
    else:
        yield name, data


def _is_office_file(data: bytes) -> bool:
    return bool({"[Content_Types].xml", "mimetype"} & set(zipfile.ZipFile(io.BytesIO(data)).namelist()))


def _unpacked_size(name: str, data: bytes) -> int:
    if not data.startswith(ZIP):
        return len(data)
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    if not any(member.filename.startswith("xl/") for member in members):
        raise FileError(f"{quoted(name)} is a packed document or an archive in an archive. {SAVE_AGAIN}")
    return sum(member.file_size for member in members)


def is_workbook(data: bytes) -> bool:
    """After `unpacked`, no other zip file is left."""
    return data.startswith(ZIP)


def _within_limit(name: str, total: int) -> None:
    if total > MAX_BYTES:
        raise FileError(f"With {quoted(name)} the files hold more than 20 MB, unpacked. Use a part of the data.")


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError, ValueError) as error:
        raise FileError(f"{quoted(name)} cannot be unpacked: it is damaged or has a password. {SAVE_AGAIN}") from error


def decoded(name: str, data: bytes, notes: Notes) -> str:
    """The file's text, with "\\n" for every line end."""
    for signature, kind in OTHER_FORMATS.items():
        if data.startswith(signature):
            raise FileError(f"{quoted(name)} is {kind}. {SAVE_AGAIN}")
    match = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False).best()
    text = "" if match is None else str(match).rstrip("\x00\x1a")
    if match is None or len(CONTROL.findall(text[:10_000])) > 2 + min(len(text), 10_000) / 50:
        raise FileError(f"{quoted(name)} is not text, or its encoding is unknown. {SAVE_AGAIN}")
    if "\x00" in text:
        notes.add("NUL characters were removed", *(n for n, line in enumerate(text.split("\n"), 1) if "\x00" in line))
    if match.encoding == "cp1252" and not text.isascii():
        notes.add("not UTF-8, so it was read as Windows-1252. If letters look wrong, save it as UTF-8")
    return re.sub(r"\r{1,2}\n|\r", "\n", re.sub("[\ufeff\x00]", "", text))


def tidy(text: str) -> str:
    """Without the differences that nobody can see: space at the ends, split accents, and half characters."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", re.sub("[\ud800-\udfff]", "\ufffd", text)).strip().strip("\u200b").strip()
