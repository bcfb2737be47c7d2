"""Find and replace the files in the Hugging Face cache that differ from what the hub sent."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub as hf

from bertviz_core.checkpoints import files
from bertviz_core.checkpoints.hub import cache, client
from bertviz_core.errors import CheckpointError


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


@dataclass(frozen=True)
class ChecksumReport:
    damaged: list[str]
    unchecked: list[str]  # the cache keeps no checksum for these, and the hub could not be asked


def verify_checksums(folder: Path) -> ChecksumReport:
    """Compare the cached files that we read with their checksums. It changes nothing."""
    names = sorted(filter(files.is_checkpoint_file, files.files_in(folder))) if cache.in_cache(folder) else []
    checksums = {name: recorded_checksum(folder / name) for name in names}
    with suppress(Exception):  # whatever keeps the hub from answering, the rest stays unchecked
        for name in [name for name in names if checksums[name] is None]:
            url = hf.hf_hub_url(cache.repo_of(folder), name, revision=folder.name)
            checksums[name] = hf.get_hf_file_metadata(url, timeout=client.TIMEOUT_SECONDS).etag
    return ChecksumReport(
        [name for name in names if is_damaged(folder / name, checksums[name])],
        [name for name in names if checksums[name] is None],
    )


def repair_snapshot(folder: Path, damaged: list[str], progress: client.DownloadProgress | None = None) -> None:
    """Download these files again. Other programs share the cache, so each stays until its replacement is whole."""
    try:
        client.list_files(repo := cache.repo_of(folder))  # fails quickly if there is no network
        with client.download_errors():
            client.fetch_weights(repo, folder.name, damaged, progress, {}, force=True)
    except CheckpointError as error:
        raise type(error)(f"Its cached {' and '.join(damaged)} was damaged, and is left as it is. {error}") from error
