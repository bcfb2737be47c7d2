"""Requests to the hub, through huggingface_hub, with errors that say what to do."""

import errno
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub as hf
from huggingface_hub import constants
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, OfflineModeIsEnabled, RevisionNotFoundError
from tqdm import tqdm

from bertviz_core.checkpoints import memory
from bertviz_core.checkpoints.hub import cache
from bertviz_core.errors import COMMAND, CheckpointError, OfflineError, quoted

DownloadProgress = Callable[[int, int], None]  # bytes so far, bytes in all

GATED = "It is gated. Ask for access on its hub page, then run “hf auth login” or set HF_TOKEN, and try again."
TIMEOUT_SECONDS = 5  # left to itself, the hub's client retries for minutes when there is no network

# huggingface_hub reads this variable on import, which may have been long ago, so setting it would be too late.
if "HF_HUB_DISABLE_TELEMETRY" not in os.environ:
    constants.HF_HUB_DISABLE_TELEMETRY = True


@dataclass(frozen=True)
class RepoListing:
    commit: str
    names: set[str]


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
    """One quick request, which also tells a wrong id from a missing network."""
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
    has_blob = [not force and (cache.repo_folder(repo) / "blobs" / str(file.etag)).is_file() for file in metadata]
    sizes = [0 if is_cached else file.size or 0 for file, is_cached in zip(metadata, has_blob, strict=True)]
    total, finished = sum(sizes), 0
    report = progress if progress and not all(has_blob) else lambda done, total: None
    report(0, total)  # before the first byte, so that the caller can still say no
    for name, size in zip(names, sizes, strict=True):
        fetch_file(repo, commit, name, lambda done, before=finished: report(min(before + done, total), total), force)  # type: ignore[misc]
        finished += size
    report(total, total)


def file_finder(folder: Path, fetch: bool = True, present: set[str] | None = None) -> Callable[[str], Path | None]:
    """A function that finds a snapshot's file, and fetches it if need be. `present` is the hub's listing, if known."""

    def find(name: str) -> Path | None:
        nonlocal present
        if not cache.may_be_missing(folder, name):
            return folder / name if (folder / name).is_file() else None
        unknown = f"It was downloaded without looking for its {name}, which may say how it compares texts."
        if not fetch:
            raise OfflineError(f"{unknown} “{COMMAND} download {cache.repo_of(folder)}” fetches that.")
        try:
            present = present or list_files(f"{cache.repo_of(folder)}@{folder.name}").names
        except CheckpointError as error:
            raise type(error)(f"{unknown} {error}") from error
        cache.save_listing(folder, present)
        with download_errors():
            return fetch_file(cache.repo_of(folder), folder.name, name) if name in present else None

    return find
