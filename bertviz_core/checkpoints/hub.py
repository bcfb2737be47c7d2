"""Find a model in the Hugging Face cache, or download it there."""

import errno
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub as hf
from huggingface_hub.constants import HF_HUB_CACHE
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    OfflineModeIsEnabled,
    RevisionNotFoundError,
)
from huggingface_hub.utils import validate_repo_id
from tqdm import tqdm

from bertviz_core.checkpoints import files, memory
from bertviz_core.checkpoints.catalogue import CATALOGUE
from bertviz_core.checkpoints.checksums import is_damaged, recorded_checksum
from bertviz_core.errors import CheckpointError, NoTokenizerError, OfflineError, quoted

Progress = Callable[[int, int], None]  # bytes so far, bytes in all

GATED = "It is gated. Ask for access on its hub page, then run “hf auth login” or set HF_TOKEN, and try again."
PATIENCE_SECONDS = 5  # left to itself, the hub's client retries for minutes when there is no network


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
    return folder.is_relative_to(HF_HUB_CACHE)


def _snapshot(repo: str) -> Path | None:
    """The cached folder of "owner/name" or "owner/name@revision", whatever it holds."""
    repo_id, _, revision = repo.partition("@")
    for name in (files.CONFIG, files.ADAPTER, *files.TOKENIZER_EXTRAS) if is_repo_id(repo) else ():
        if isinstance(found := hf.try_to_load_from_cache(repo_id, name, revision=revision or None), str):
            return Path(found).parent
    return None


def cached(repo: str, tokenizer: bool = True, weights: bool = True) -> Path | None:
    """The folder of a copy that has these two parts whole, if there is one. Never touches the network."""
    if (folder := _snapshot(repo)) is None:
        return None
    try:
        present = files.files_in(folder)
        if weights and not present.issuperset(files.shard_names(folder / files.weights_among(present))):
            return None
    except CheckpointError:
        return None
    described = not weights or not present.isdisjoint([files.CONFIG, files.ADAPTER])
    return folder if described and (files.has_tokenizer(present) or not tokenizer or files.ADAPTER in present) else None


@dataclass(frozen=True)
class Checkup:
    damaged: list[str]
    unchecked: list[str]  # the cache keeps no checksum for these, and the hub could not be asked


def check(folder: Path) -> Checkup:
    """Hold the cached files that we read against their checksums. It changes nothing."""
    names = sorted(filter(files.is_read, files.files_in(folder))) if in_cache(folder) else []
    checksums = {name: recorded_checksum(folder / name) for name in names}
    with suppress(Exception):  # whatever keeps the hub from answering, the rest stays unchecked
        for name in [name for name in names if checksums[name] is None]:
            url = hf.hf_hub_url(_repo_of(folder), name, revision=folder.name)
            checksums[name] = hf.get_hf_file_metadata(url, timeout=PATIENCE_SECONDS).etag
    return Checkup(
        [name for name in names if is_damaged(folder / name, checksums[name])],
        [name for name in names if checksums[name] is None],
    )


def repair(folder: Path, damaged: list[str], progress: Progress | None = None) -> None:
    """Other programs share the cache, so each file stays until its whole replacement is moved into its place."""
    _list_files(repo := _repo_of(folder))
    with _explaining_failure():
        _fetch_weights(repo, damaged, progress, {}, revision=folder.name, force_download=True)


def discard_damaged(folder: Path) -> list[str]:
    """The names of the cached files that did not match their checksum. They are replaced, if the hub can be reached."""
    if damaged := check(folder).damaged:
        with suppress(CheckpointError):
            repair(folder, damaged)
    return damaged


def commit_of(folder: Path) -> str | None:
    """The hub's commit that a cached folder, or a folder within one, is a copy of."""
    return next(
        (path.name for path in (folder, *folder.parents) if path.parent.name == "snapshots" and in_cache(path)), None
    )


def title_of(folder: Path) -> str:
    """What to call a model's folder in front of others: never by its path on this computer."""
    if folder.name == commit_of(folder):
        return f"{_repo_of(folder)}@{folder.name[:7]}"
    return folder.resolve().name


def _repo_of(folder: Path) -> str:
    """A cached folder is models--OWNER--NAME/snapshots/COMMIT."""
    return folder.parent.parent.name.removeprefix("models--").replace("--", "/")


def download(repo: str, progress: Progress | None = None, tokenizer: bool = True, weights: bool = True) -> Path:
    """Fetch only the files that we read. The weights come after all that loading needs, so a copy with them opens."""
    from bertviz_core.checkpoints.opening import check_config
    from bertviz_core.checkpoints.sentence_files import read_folder

    present, (repo, _, revision) = _list_files(repo), repo.partition("@")
    options: dict[str, Any] = {"revision": revision} if revision else {}
    with _explaining_failure():
        settings = files.read_json(_fetch(repo, files.CONFIG, **options)) if files.CONFIG in present else {}
        if weights and files.ADAPTER not in present:  # refuse what we can before fetching the weights
            files.check_has_config(present)
            check_config(settings)
        if tokenizer and not files.has_tokenizer(present) and not (weights and files.ADAPTER in present):
            raise NoTokenizerError(files.NO_TOKENIZER)
        vocabulary = files.vocabulary_among(present)
        others = sorted(filter(files.OTHER_VOCABULARIES.fullmatch, present))
        small = [*files.TOKENIZER_EXTRAS, files.GENERATION, files.CHAT_TEMPLATE, files.ADAPTER]
        small += [] if vocabulary == "tokenizer.json" else ["merges.txt", *others]
        paths = [_fetch(repo, name, **options) for name in dict.fromkeys([*small, vocabulary or ""]) if name in present]
        if not weights:
            return paths[-1].parent
        index = files.weights_among(present)
        shards = files.shard_names(_fetch(repo, index, **options)) if index.endswith(".json") else [index]
        folder = _fetch_weights(repo, shards, progress, settings, **options)
    with suppress(CheckpointError):  # the model works without them, and what needs them asks again
        read_folder(folder, finder(folder, present=present))
    return folder


def finder(folder: Path, fetch: bool = True, present: set[str] | None = None) -> Callable[[str], Path | None]:
    """A way to those files of a model that loading it does not need. `present` is the hub's list of its files.

    The cache may lack a file that the hub has. So the hub is asked, and the cache keeps the answer, be it no.
    """
    repo = _repo_of(folder)
    is_whole = not in_cache(folder) or any(entry.repo == repo and not entry.pools for entry in CATALOGUE.values())

    def find(name: str) -> Path | None:
        nonlocal present
        absent = folder.parent.parent / ".no_exist" / folder.name / name  # where the hub's client notes that
        if (folder / name).is_file():
            return folder / name
        if is_whole or absent.is_file():
            return None
        unknown = f"It was downloaded without looking for its {name}, which may say how it compares texts."
        if not fetch:
            raise OfflineError(f"{unknown} The app's owner fetches that by opening this view once, outside a class.")
        try:
            present = _list_files(f"{repo}@{folder.name}") if present is None else present
        except CheckpointError as error:
            raise type(error)(f"{unknown} {error}") from error
        if name in present:
            with _explaining_failure():
                return _fetch(repo, name, revision=folder.name)
        with suppress(OSError):
            absent.parent.mkdir(parents=True, exist_ok=True)
            absent.touch()
        return None

    return find


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except CheckpointError:
        raise
    except GatedRepoError as error:
        raise CheckpointError(GATED) from error
    except Exception as error:  # in mid-download the HTTP client's own errors come through
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS, errno.ENOTDIR):
            raise CheckpointError(
                f"It cannot be saved in the model cache: {error.strerror}. Make room, or set HF_HOME to another folder."
            ) from error
        raise CheckpointError("The download broke off. Check the connection and try again.") from error


def _list_files(repo: str) -> set[str]:
    """One quick question, which also tells a wrong id from a missing network."""
    way_out = "or choose a model or a folder that is on this computer."
    repo, _, revision = repo.partition("@")
    try:
        found = hf.model_info(repo, revision=revision or None, timeout=PATIENCE_SECONDS)
        return {file.rfilename for file in found.siblings or []}
    except GatedRepoError as error:
        raise CheckpointError(GATED) from error
    except RevisionNotFoundError as error:
        raise CheckpointError(f"It has no revision {quoted(revision)}. Give a branch, a tag or a commit.") from error
    except OfflineModeIsEnabled as error:
        cause = "HF_HUB_OFFLINE forbids the network"
        raise OfflineError(f"It must be downloaded, and {cause}. Unset that, {way_out}") from error
    except HfHubHTTPError as error:
        if error.response.status_code in (401, 403, 404):
            raise CheckpointError(
                "It is not a folder, and the model hub has no public model with that id. "
                "Check the spelling; for a private model, run “hf auth login” first."
            ) from error
        raise CheckpointError(f"The model hub answered with error {error.response.status_code}. Try later.") from error
    except Exception as error:
        cause = "the model hub cannot be reached. Connect to the internet and try again"
        raise OfflineError(f"It must be downloaded, and {cause}, {way_out}") from error


def _fetch_weights(
    repo: str, names: list[str], progress: Progress | None, settings: dict[str, Any], **options: Any
) -> Path:
    urls = [hf.hf_hub_url(repo, name, revision=options.get("revision")) for name in names]
    sizes = [hf.get_hf_file_metadata(url, timeout=PATIENCE_SECONDS).size or 0 for url in urls]
    progress = progress or (lambda done, total: None)
    total, finished = sum(sizes), 0
    memory.check_room(memory.in_float32(total, settings))
    progress(0, total)  # before the first byte, so that the caller can still say no
    for name, size in zip(names, sizes, strict=True):
        path = _fetch(repo, name, lambda done, before=finished: progress(min(before + done, total), total), **options)  # type: ignore[misc]
        finished += size
    progress(total, total)
    return path.parent


def _fetch(repo: str, name: str, report: Callable[[int], None] = lambda done: None, **options: Any) -> Path:
    class SilentBar(tqdm):
        """The hub's client reports progress only to a progress bar."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(total=kwargs.get("total"), initial=kwargs.get("initial", 0), file=io.StringIO())

        def update(self, n: float | None = 1) -> None:
            super().update(n or 0)
            report(int(self.n))

    return Path(hf.hf_hub_download(repo, name, tqdm_class=SilentBar, etag_timeout=PATIENCE_SECONDS, **options))
