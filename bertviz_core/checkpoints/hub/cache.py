"""Find a model in the Hugging Face cache, or download it there."""

import errno
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub as hf
from huggingface_hub import constants
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    OfflineModeIsEnabled,
    RevisionNotFoundError,
)
from huggingface_hub.utils import validate_repo_id
from tqdm import tqdm

from bertviz_core.atomic import write_atomically
from bertviz_core.checkpoints import files, memory
from bertviz_core.checkpoints.catalogue import CATALOGUE
from bertviz_core.checkpoints.hub.checksums import is_damaged, recorded_checksum
from bertviz_core.errors import CheckpointError, NoTokenizerError, OfflineError, quoted

DownloadProgress = Callable[[int, int], None]  # bytes so far, bytes in all

GATED = "It is gated. Ask for access on its hub page, then run “hf auth login” or set HF_TOKEN, and try again."
OPTIONAL_FILES = (
    *files.TOKENIZER_EXTRAS,
    files.GENERATION_CONFIG,
    files.CHAT_TEMPLATE,
    files.ADAPTER_CONFIG,
)  # fetched if they are there
TIMEOUT_SECONDS = 5  # left to itself, the hub's client retries for minutes when there is no network

# The client has read its environment by now, and may have done so long before this package was imported.
if "HF_HUB_DISABLE_TELEMETRY" not in os.environ:
    constants.HF_HUB_DISABLE_TELEMETRY = True


@dataclass(frozen=True)
class RepoListing:
    commit: str
    names: set[str]


def is_repo_id(name: str) -> bool:
    """With a revision after "@", or without."""
    name, marked, revision = name.partition("@")
    if marked and not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", revision):
        return False
    try:
        validate_repo_id(name)
    except HFValidationError:
        return False
    return True


def in_cache(folder: Path) -> bool:
    return folder.is_relative_to(constants.HF_HUB_CACHE)


def _snapshot(repo: str) -> Path | None:
    """The cached folder of "owner/name" or "owner/name@revision", whatever it holds."""
    repo_id, _, revision = repo.partition("@")
    for name in (files.CONFIG, files.ADAPTER_CONFIG, *files.TOKENIZER_EXTRAS) if is_repo_id(repo) else ():
        if isinstance(found := hf.try_to_load_from_cache(repo_id, name, revision=revision or None), str):
            return Path(found).parent
    return None


def repo_folder(repo: str, commit: str = "") -> Path:
    """Where the cache keeps a model, or one commit of it."""
    top = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}")
    return top / "snapshots" / commit if commit else top


def has_weights(folder: Path, adapter: bool) -> bool:
    try:
        present = files.files_in(folder)
        shards = files.shard_names(folder / files.weights_file(present, adapter))
    except CheckpointError:
        return False
    return present.issuperset([files.ADAPTER_CONFIG if adapter else files.CONFIG, *shards])


def find_snapshot(repo: str, tokenizer: bool = True, weights: bool = True, use: str = "") -> Path | None:
    """The folder of a copy that has these two parts whole, if there is one. Never touches the network."""
    if (folder := _snapshot(repo)) is None:
        return None
    if weights and use != "model" and has_weights(folder, adapter=True):  # it may use its base's tokenizer
        return folder
    lacks_weights = weights and (use == "adapter" or not has_weights(folder, adapter=False))
    return None if lacks_weights or (tokenizer and not files.has_tokenizer(files.files_in(folder))) else folder


def listing_file(folder: Path) -> Path:
    """Ours, beside the client's own notes. The cache alone cannot tell a file that is absent from one not fetched."""
    return folder.parent.parent / ".listed" / folder.name


def hub_listing(folder: Path) -> set[str] | None:
    """All the files that the hub has for a cached folder, if it was ever asked."""
    with suppress(OSError, ValueError):
        return set(listing_file(folder).read_text("utf-8").splitlines()) if in_cache(folder) else None
    return None


def write_if_changed(path: Path, text: str) -> None:
    with suppress(OSError):  # a cache may be read-only
        if not (path.is_file() and path.read_bytes() == text.encode()):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, text.encode())


def may_be_missing(folder: Path, name: str) -> bool:
    """Whether the hub may have a file that this copy lacks, as when another program fetched only what it needed."""
    if (folder / name).is_file() or folder.name != commit_of(folder):
        return False
    if (names := hub_listing(folder)) is not None:
        return name in names
    if any(entry.repo == repo_of(folder) and not entry.has_sbert_files for entry in CATALOGUE.values()):
        return False  # their optional files add nothing
    return not (folder.parent.parent / ".no_exist" / folder.name / name).is_file()  # where the client notes that


@dataclass(frozen=True)
class ChecksumReport:
    damaged: list[str]
    unchecked: list[str]  # the cache keeps no checksum for these, and the hub could not be asked


def verify_checksums(folder: Path) -> ChecksumReport:
    """Hold the cached files that we read against their checksums. It changes nothing."""
    names = sorted(filter(files.is_checkpoint_file, files.files_in(folder))) if in_cache(folder) else []
    checksums = {name: recorded_checksum(folder / name) for name in names}
    with suppress(Exception):  # whatever keeps the hub from answering, the rest stays unchecked
        for name in [name for name in names if checksums[name] is None]:
            url = hf.hf_hub_url(repo_of(folder), name, revision=folder.name)
            checksums[name] = hf.get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS).etag
    return ChecksumReport(
        [name for name in names if is_damaged(folder / name, checksums[name])],
        [name for name in names if checksums[name] is None],
    )


def repair(folder: Path, damaged: list[str], progress: DownloadProgress | None = None) -> None:
    """Other programs share the cache, so each file stays until its whole replacement is moved into its place."""
    list_files(repo := repo_of(folder))
    with download_errors():
        fetch_weights(repo, folder.name, damaged, progress, {}, force=True)


def discard_damaged(folder: Path) -> list[str]:
    """The names of the cached files that did not match their checksum. They are replaced, if the hub can be reached."""
    if damaged := verify_checksums(folder).damaged:
        with suppress(CheckpointError):
            repair(folder, damaged)
    return damaged


def commit_of(folder: Path) -> str | None:
    """The hub's commit that a cached folder, or a folder within one, is a copy of."""
    return next(
        (path.name for path in (folder, *folder.parents) if path.parent.name == "snapshots" and in_cache(path)), None
    )


def display_name(folder: Path) -> str:
    """What to call a model's folder in front of others: never by its path on this computer."""
    if folder.name == commit_of(folder):
        return f"{repo_of(folder)}@{folder.name[:7]}"
    return folder.resolve().name


def repo_of(folder: Path) -> str:
    """A cached folder is models--OWNER--NAME/snapshots/COMMIT."""
    return folder.parent.parent.name.removeprefix("models--").replace("--", "/")


def latest_snapshot(repo: str, progress: DownloadProgress | None, on_note: Callable[[str], None], **parts: Any) -> Path:
    """The folder of the hub's present commit, downloaded as far as needed. Without the hub, the cached one."""
    cached = find_snapshot(repo, **parts)
    if (
        cached
        and repo.endswith(f"@{cached.name}")
        and hub_listing(cached)
        and not any(may_be_missing(cached, name) for name in OPTIONAL_FILES)
    ):
        return cached  # a commit never changes
    try:
        listing = list_files(repo)
    except CheckpointError:
        if cached is None:
            raise
        on_note(f"{cached_commit_note(cached)} The hub could not be asked for a newer one.")
        return cached
    try:
        return _download(repo, listing, progress, **parts)
    except CheckpointError as error:
        if cached is None or isinstance(error, files.ModelOrAdapterError):
            raise
        if cached.name == listing.commit:  # the model's notes name what could not be fetched
            return cached
        older = f"{repo_of(cached)}@{cached.name}"
        raise type(error)(f"The hub has a newer commit. {error} The cached one opens as “{older}”.") from error


def cached_commit_note(folder: Path) -> str:
    return f"This is the cached commit {folder.name[:7]} of {repo_of(folder)}."


def _download(
    name: str,
    listing: RepoListing,
    progress: DownloadProgress | None,
    tokenizer: bool = True,
    weights: bool = True,
    use: str = "",
) -> Path:
    """Fetch only the files that we read. The name goes on to mean its earlier copy until this one is whole."""
    from bertviz_core.checkpoints.opening import check_config
    from bertviz_core.checkpoints.sbert import read_sbert_config

    (repo, _, revision), present, commit = name.partition("@"), listing.names, listing.commit
    folder, adapter = repo_folder(repo, commit), weights and files.uses_adapter(present, use)
    with download_errors():
        hf_config = files.read_json(fetch_file(repo, commit, files.CONFIG)) if files.CONFIG in present else {}
        if weights and not adapter:  # refuse what we can before fetching the weights
            files.check_has_config(present)
            check_config(hf_config)
        if tokenizer and not files.has_tokenizer(present) and not adapter:
            raise NoTokenizerError(files.NO_TOKENIZER)
        write_if_changed(listing_file(folder), "\n".join(sorted(present)))
        vocabulary = files.vocab_file(present) or ""
        others = ["merges.txt", *sorted(filter(files.OTHER_VOCAB_FILES.fullmatch, present))]
        for small in dict.fromkeys([*OPTIONAL_FILES, *([] if vocabulary == "tokenizer.json" else others), vocabulary]):
            if small in present:
                fetch_file(repo, commit, small)
        if weights and not has_weights(folder, adapter):
            index = files.weights_file(present, adapter)
            shards = files.shard_names(fetch_file(repo, commit, index)) if index.endswith(".json") else [index]
            fetch_weights(repo, commit, shards, progress, hf_config)
    if revision != commit and (weights or not find_snapshot(name, tokenizer=False)):
        write_if_changed(repo_folder(repo) / "refs" / (revision or "main"), commit)
    if weights:
        with suppress(CheckpointError):  # the model works without them, and what needs them asks again
            read_sbert_config(folder, file_finder(folder, present=present))
    return folder


def file_finder(folder: Path, fetch: bool = True, present: set[str] | None = None) -> Callable[[str], Path | None]:
    """A way to those files of a model that loading it does not need. `present` is the hub's list of its files."""

    def find(name: str) -> Path | None:
        nonlocal present
        if not may_be_missing(folder, name):
            return folder / name if (folder / name).is_file() else None
        unknown = f"It was downloaded without looking for its {name}, which may say how it compares texts."
        if not fetch:
            raise OfflineError(f"{unknown} “bert-explorer download {repo_of(folder)}” fetches that.")
        try:
            present = present or list_files(f"{repo_of(folder)}@{folder.name}").names
        except CheckpointError as error:
            raise type(error)(f"{unknown} {error}") from error
        write_if_changed(listing_file(folder), "\n".join(sorted(present)))
        with download_errors():
            return fetch_file(repo_of(folder), folder.name, name) if name in present else None

    return find


@contextmanager
def download_errors() -> Iterator[None]:
    try:
        yield
    except CheckpointError:
        raise
    except GatedRepoError as error:
        raise CheckpointError(GATED) from error
    except Exception as error:  # in mid-download the HTTP client's own errors come through
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS, errno.ENOTDIR):
            advice = "Make room, or set HF_HUB_CACHE to another folder."
            raise CheckpointError(f"It cannot be saved in the model cache: {error.strerror}. {advice}") from error
        raise CheckpointError("The download broke off. Check the connection and try again.") from error


def list_files(repo: str) -> RepoListing:
    """One quick question, which also tells a wrong id from a missing network."""
    advice = "or choose a model or a folder that is on this computer."
    repo, _, revision = repo.partition("@")
    try:
        found = hf.model_info(repo, revision=revision or None, timeout=TIMEOUT_SECONDS)
        return RepoListing(str(found.sha), {file.rfilename for file in found.siblings or []})
    except GatedRepoError as error:
        raise CheckpointError(GATED) from error
    except RevisionNotFoundError as error:
        raise CheckpointError(f"It has no revision {quoted(revision)}. Give a branch, a tag or a commit.") from error
    except OfflineModeIsEnabled as error:
        cause = "HF_HUB_OFFLINE forbids the network"
        raise OfflineError(f"It must be downloaded, and {cause}. Unset that, {advice}") from error
    except HfHubHTTPError as error:
        if error.response.status_code in (401, 403, 404):
            raise CheckpointError(
                "It is not a folder, and the model hub has no public model with that id. "
                "Check the spelling; for a private model, run “hf auth login” or set HF_TOKEN first."
            ) from error
        raise CheckpointError(f"The model hub answered with error {error.response.status_code}. Try later.") from error
    except Exception as error:
        cause = "the model hub cannot be reached. Connect to the internet and try again"
        raise OfflineError(f"It must be downloaded, and {cause}, {advice}") from error


def fetch_weights(
    repo: str,
    commit: str,
    names: list[str],
    progress: DownloadProgress | None,
    hf_config: dict[str, Any],
    force: bool = False,
) -> None:
    urls = [hf.hf_hub_url(repo, name, revision=commit) for name in names]
    metadata = [hf.get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS) for url in urls]
    memory.check_fits(memory.float32_bytes(sum(file.size or 0 for file in metadata), hf_config))
    # A commit that changed only the model's card has the weights of the one before.
    has_blob = [not force and (repo_folder(repo) / "blobs" / str(file.etag)).is_file() for file in metadata]
    sizes = [0 if is_cached else file.size or 0 for file, is_cached in zip(metadata, has_blob, strict=True)]
    total, finished = sum(sizes), 0
    report = progress if progress and not all(has_blob) else lambda done, total: None
    report(0, total)  # before the first byte, so that the caller can still say no
    for name, size in zip(names, sizes, strict=True):
        fetch_file(repo, commit, name, lambda done, before=finished: report(min(before + done, total), total), force)  # type: ignore[misc]
        finished += size
    report(total, total)


def fetch_file(
    repo: str, commit: str, name: str, report: Callable[[int], None] = lambda done: None, force: bool = False
) -> Path:
    class SilentBar(tqdm):
        """The hub's client reports progress only to a progress bar."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(total=kwargs.get("total"), initial=kwargs.get("initial", 0), file=io.StringIO())

        def update(self, n: float | None = 1) -> None:
            super().update(n or 0)
            report(int(self.n))

    options: dict[str, Any] = {"tqdm_class": SilentBar, "etag_timeout": TIMEOUT_SECONDS, "force_download": force}
    return Path(hf.hf_hub_download(repo, name, revision=commit, **options))
