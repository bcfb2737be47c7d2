"""Read the Hugging Face cache, without the network. A snapshot is the folder of one commit of a model."""

import re
from contextlib import suppress
from pathlib import Path

import huggingface_hub as hf
from huggingface_hub import constants
from huggingface_hub.errors import (
    HFValidationError,
)
from huggingface_hub.utils import validate_repo_id

from bertviz_core.atomic import write_atomically
from bertviz_core.checkpoints import files
from bertviz_core.checkpoints.catalogue import CATALOGUE
from bertviz_core.errors import CheckpointError


def is_repo_id(name: str) -> bool:
    """Whether this is a valid "owner/name" or "owner/name@revision"."""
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
    """The snapshot, if it has the whole tokenizer and the whole weights, as far as each is asked for."""
    if (folder := _snapshot(repo)) is None:
        return None
    if weights and use != "model" and has_weights(folder, adapter=True):  # it may use its base's tokenizer
        return folder
    lacks_weights = weights and (use == "adapter" or not has_weights(folder, adapter=False))
    return None if lacks_weights or (tokenizer and not files.has_tokenizer(files.files_in(folder))) else folder


def _listing_file(folder: Path) -> Path:
    """Our addition to the cache, which alone cannot tell a file that the hub lacks from one not fetched."""
    return folder.parent.parent / ".listed" / folder.name


def hub_listing(folder: Path) -> set[str] | None:
    """All the files that the hub has for a cached folder, if it was ever asked."""
    with suppress(OSError, ValueError):
        return set(_listing_file(folder).read_text("utf-8").splitlines()) if in_cache(folder) else None
    return None


def _write_if_changed(path: Path, text: str) -> None:
    with suppress(OSError):  # a cache may be read-only
        if not (path.is_file() and path.read_bytes() == text.encode()):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, text.encode())


def save_listing(folder: Path, names: set[str]) -> None:
    _write_if_changed(_listing_file(folder), "\n".join(sorted(names)))


def save_ref(repo: str, revision: str, commit: str) -> None:
    """Point a branch or a tag at a commit, as huggingface_hub does."""
    _write_if_changed(repo_folder(repo) / "refs" / revision, commit)


def may_be_missing(folder: Path, name: str) -> bool:
    """Whether the hub may have a file that this copy lacks, as when another program fetched only what it needed."""
    if (folder / name).is_file() or folder.name != commit_of(folder):
        return False
    if (names := hub_listing(folder)) is not None:
        return name in names
    if any(entry.repo == repo_of(folder) and not entry.has_sbert_files for entry in CATALOGUE.values()):
        return False  # their optional files add nothing
    return not (folder.parent.parent / ".no_exist" / folder.name / name).is_file()  # huggingface_hub's record


def commit_of(folder: Path) -> str | None:
    """The hub's commit that a cached folder, or a folder within one, is a copy of."""
    return next(
        (path.name for path in (folder, *folder.parents) if path.parent.name == "snapshots" and in_cache(path)), None
    )


def display_name(folder: Path) -> str:
    """A model's name for others to read, which never shows its path on this computer."""
    if folder.name == commit_of(folder):
        return f"{repo_of(folder)}@{folder.name[:7]}"
    return folder.resolve().name


def repo_of(folder: Path) -> str:
    """A cached folder is models--OWNER--NAME/snapshots/COMMIT."""
    return folder.parent.parent.name.removeprefix("models--").replace("--", "/")


def cached_commit_note(folder: Path) -> str:
    return f"This is the cached commit {folder.name[:7]} of {repo_of(folder)}."
