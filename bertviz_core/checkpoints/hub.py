"""Find a model in the Hugging Face cache, or download it there."""

import errno
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub as hf
from huggingface_hub.constants import HF_HUB_CACHE
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import validate_repo_id
from tqdm import tqdm

from bertviz_core.checkpoints import files
from bertviz_core.checkpoints.checksums import is_damaged, recorded_checksum
from bertviz_core.checkpoints.settings import interpret_config
from bertviz_core.errors import CheckpointError, OfflineError

Progress = Callable[[int, int], None]  # bytes so far, bytes in all

PATIENCE_SECONDS = 5  # left to itself, the hub's client retries for minutes when there is no network


def is_repo_id(name: str) -> bool:
    try:
        validate_repo_id(name)
    except HFValidationError:
        return False
    return True


def in_cache(folder: Path) -> bool:
    return folder.is_relative_to(HF_HUB_CACHE)


def cached(repo: str) -> Path | None:
    """The folder of a complete copy, if there is one. Never touches the network."""
    config = hf.try_to_load_from_cache(repo, files.CONFIG) if is_repo_id(repo) else None
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    try:
        present = files.files_in(folder)
        _, weights = files.needed_files(present)
        return folder if present.issuperset(files.shard_names(folder / weights)) else None
    except CheckpointError:
        return None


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
        _fetch_weights(repo, damaged, progress, revision=folder.name, force_download=True)


def discard_damaged(folder: Path) -> list[str]:
    """The names of the cached files that did not match their checksum. They are replaced, if the hub can be reached."""
    if damaged := check(folder).damaged:
        with suppress(CheckpointError):
            repair(folder, damaged)
    return damaged


def _repo_of(folder: Path) -> str:
    """A cached folder is models--OWNER--NAME/snapshots/COMMIT."""
    return folder.parent.parent.name.removeprefix("models--").replace("--", "/")


def download(repo: str, progress: Progress | None = None) -> Path:
    """Fetch only the files that we read. The weights come last, so a copy that has them is complete."""
    present = _list_files(repo)
    with _explaining_failure():
        if files.CONFIG in present:  # refuse a foreign architecture before fetching its weights
            interpret_config(files.read_json(_fetch(repo, files.CONFIG)))
        vocabulary, weights = files.needed_files(present)
        for name in (*files.TOKENIZER_EXTRAS, *["merges.txt"] * (vocabulary == "vocab.json"), vocabulary):
            if name in present:
                _fetch(repo, name)
        shards = files.shard_names(_fetch(repo, weights)) if weights.endswith(".json") else [weights]
        return _fetch_weights(repo, shards, progress)


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except CheckpointError:
        raise
    except GatedRepoError as error:
        raise CheckpointError("It is gated. Ask for access on its hub page, then run “hf auth login”.") from error
    except Exception as error:  # in mid-download the HTTP client's own errors come through
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS, errno.ENOTDIR):
            raise CheckpointError(
                f"It cannot be saved in the model cache: {error.strerror}. Make room, or set HF_HOME to another folder."
            ) from error
        raise CheckpointError("The download broke off. Check the connection and try again.") from error


def _list_files(repo: str) -> set[str]:
    """One quick question, which also tells a wrong id from a missing network."""
    way_out = "or choose a model or a folder that is on this computer."
    try:
        return {file.rfilename for file in hf.model_info(repo, timeout=PATIENCE_SECONDS).siblings or []}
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


def _fetch_weights(repo: str, names: list[str], progress: Progress | None, **options: Any) -> Path:
    urls = [hf.hf_hub_url(repo, name, revision=options.get("revision")) for name in names]
    sizes = [hf.get_hf_file_metadata(url, timeout=PATIENCE_SECONDS).size or 0 for url in urls]
    progress = progress or (lambda done, total: None)
    total, finished = sum(sizes), 0
    progress(0, total)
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
