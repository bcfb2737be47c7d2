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
from typing import Any

import chardet

from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.text.files.notes import FileNotes

File = tuple[str, bytes]

MAX_BYTES = 20 * 2**20  # Streamlit's upload limit counts megabytes this way
MAX_MEMBERS = 5000
ZIP, GZIP = (b"PK\x03\x04", b"PK\x05\x06"), b"\x1f\x8b"
PARQUET = b"PAR1\x15"
OTHER_FORMATS = {
    b"%PDF-": "a PDF",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"{\\rtf": "rich text",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
}
# Given every encoding to choose from, the library reads English with a few accents as Polish or Urdu.
UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
CODE_PAGES = {
    "cp1252": "Windows-1252 (Western European)",
    "cp1250": "Windows-1250 (Central European)",
    "cp1251": "Windows-1251 (Cyrillic)",
    "gb18030": "GBK (Chinese)",
    "cp932": "Shift-JIS (Japanese)",
    "cp949": "Windows-949 (Korean)",
}
CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")  # such as NUL, and the Ctrl-Z that ends an old Windows file
SAVE_AGAIN = "Save it as UTF-8 text, CSV or xlsx."


class FileError(ExplorerError):
    """A file cannot be understood."""


def read_files(*paths: str | os.PathLike[str]) -> list[File]:
    """It stops just past the size limit, so that a huge file is refused at once."""
    files, remaining = [], MAX_BYTES + 1
    for path in paths:
        try:
            with Path(path).open("rb") as file:
                files.append((str(path), data := file.read(remaining)))
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "it is not a path"
            raise FileError(f"{quoted(path)} cannot be read: {cause}. Check the path.") from error
        remaining -= len(data)
    return files


def unpack(files: Sequence[File]) -> tuple[list[File], list[str]]:
    """The files, with each archive replaced by its members, and notes on the members that were left out."""
    if not files:
        raise FileError("There is no file yet. Upload one, or paste some text.")
    notes: list[str] = []
    found, total = [], 0
    for name, data in files:
        _check_size(name, total + len(data))
        with _unpack_errors(name):
            for member, content in _members(name, data, total, notes):
                _refuse_other_formats(member, content)
                total += _unpacked_size(member, content)
                _check_size(name, total)
                found.append((member, content))
    return found, notes


def _members(name: str, data: bytes, total: int, notes: list[str]) -> Iterator[File]:
    if data.startswith(GZIP):
        yield name.removesuffix(".gz"), gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
    elif data.startswith(ZIP) and not _is_office_file(data):
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = [member for member in archive.infolist() if not member.is_dir()]
        _check_size(name, total + sum(member.file_size for member in members))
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


def _refuse_other_formats(name: str, data: bytes) -> None:
    for signature, kind in OTHER_FORMATS.items():
        if data.startswith(signature):
            raise FileError(f"{quoted(name)} is {kind}. {SAVE_AGAIN}")


def _unpacked_size(name: str, data: bytes) -> int:
    if is_parquet(data):
        return sum(batch.nbytes for batch in parquet_batches(name, data))
    if not data.startswith(ZIP):
        return len(data)
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    if not any(member.filename.startswith("xl/") for member in members):
        raise FileError(f"{quoted(name)} is a packed document or an archive in an archive. {SAVE_AGAIN}")
    return sum(member.file_size for member in members)


def is_workbook(data: bytes) -> bool:
    """After `unpack`, no other zip file is left."""
    return data.startswith(ZIP)


def is_parquet(data: bytes) -> bool:
    return data.startswith(PARQUET)


def parquet_batches(name: str, data: bytes) -> Iterator[Any]:
    """A few rows at a time, so that a small file which unpacks to a huge one is refused before it fills the memory."""
    import pyarrow.parquet  # here, because it is slow to import and few runs need it

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
        stored = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
        _check_size(name, max(stored, file.metadata.num_rows * file.metadata.num_columns))
        total = 0
        for batch in file.iter_batches(min(1000, 10 * MAX_BYTES // max(stored, 1)), use_threads=False):
            _check_size(name, total := total + batch.nbytes)
            batch.validate(full=True)
            yield batch
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise FileError(f"{quoted(name)} is a damaged Parquet file. Download or save it again.") from error


def _check_size(name: str, total: int) -> None:
    if total > MAX_BYTES:
        raise FileError(f"With {quoted(name)} the files hold more than 20 MB, unpacked. Use a part of the data.")


@contextmanager
def _unpack_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError, ValueError) as error:
        raise FileError(f"{quoted(name)} cannot be unpacked: it is damaged or has a password. {SAVE_AGAIN}") from error


def decode_text(name: str, data: bytes, notes: FileNotes) -> str:
    """The file's text, with "\\n" for every line end."""
    encoding = chardet.detect(
        data, max_bytes=MAX_BYTES, include_encodings=[*UNICODE, *CODE_PAGES], no_match_encoding=None, compat_names=False
    )["encoding"]
    if encoding is None:
        raise FileError(f"{quoted(name)} is not text, or its encoding is unknown. {SAVE_AGAIN}")
    text = re.sub(r"\r{1,2}\n|\r", "\n", data.decode(encoding, errors="replace")).replace("\ufeff", "")
    if encoding in CODE_PAGES and not text.isascii():
        notes.add(f"not UTF-8, so it was read as {CODE_PAGES[encoding]}. If letters look wrong, save it as UTF-8")
    if CONTROL.search(text):
        lines = enumerate(text.split("\n"), 1)
        notes.add("control characters were removed", *(number for number, line in lines if CONTROL.search(line)))
    return CONTROL.sub("", text)


def normalize_text(text: str) -> str:
    """Remove invisible differences: strip the ends, compose accents (NFC), and replace lone surrogates."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", re.sub("[\ud800-\udfff]", "\ufffd", text)).strip().strip("\u200b").strip()
