"""Whether a file in the Hugging Face cache is the one that the hub sent."""

import hashlib
import re
from pathlib import Path


def recorded_checksum(path: Path) -> str | None:
    """A cached file is a link to a blob that is named by its checksum. Without links, as on Windows, none is kept.

    Only the first link counts: the blob may link on to a shared store, whose names are not checksums of the file.
    """
    blob = path.readlink() if path.is_symlink() else path
    return blob.name if blob.parent.name == "blobs" else None


def is_damaged(path: Path, checksum: str | None) -> bool:
    """The hub gives a large file's SHA-256, and a small one's hash as git makes it. Anything else proves nothing."""
    if not (checksum and re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", checksum)):
        return False
    hasher = hashlib.sha256() if len(checksum) == 64 else hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hasher).hexdigest() != checksum
