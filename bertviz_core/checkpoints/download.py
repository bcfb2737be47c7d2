"""Download a checkpoint into the hub's cache: only the files that we read, and only if the model can be opened."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bertviz_core.checkpoints import files
from bertviz_core.checkpoints.hub import cache, client
from bertviz_core.checkpoints.opening import check_config
from bertviz_core.checkpoints.sbert import read_sbert_config
from bertviz_core.errors import CheckpointError, NoTokenizerError

OPTIONAL_FILES = (*files.TOKENIZER_EXTRAS, files.GENERATION_CONFIG, files.CHAT_TEMPLATE, files.ADAPTER_CONFIG)


def latest_snapshot(
    repo: str, progress: client.DownloadProgress | None, on_note: Callable[[str], None], **parts: Any
) -> Path:
    """The snapshot of the hub's current commit, downloaded as far as needed. Without the hub, the cached one."""
    cached = cache.find_snapshot(repo, **parts)
    if (
        cached
        and repo.endswith(f"@{cached.name}")
        and cache.hub_listing(cached)
        and not any(cache.may_be_missing(cached, name) for name in OPTIONAL_FILES)
    ):
        return cached  # a commit never changes
    try:
        listing = client.list_files(repo)
    except CheckpointError:
        if cached is None:
            raise
        on_note(f"{cache.cached_commit_note(cached)} The hub could not be asked for a newer one.")
        return cached
    try:
        return _download(repo, listing, progress, **parts)
    except CheckpointError as error:
        if cached is None or isinstance(error, files.ModelOrAdapterError):
            raise
        if cached.name == listing.commit:  # the model's notes name what could not be fetched
            return cached
        older = f"{cache.repo_of(cached)}@{cached.name}"
        raise type(error)(f"The hub has a newer commit. {error} The cached one opens as “{older}”.") from error


def _download(
    name: str,
    listing: client.RepoListing,
    progress: client.DownloadProgress | None,
    tokenizer: bool = True,
    weights: bool = True,
    use: str = "",
) -> Path:
    """The cache's ref moves last, so that after a broken download the name still opens the earlier commit."""
    (repo, _, revision), present, commit = name.partition("@"), listing.names, listing.commit
    folder, adapter = cache.repo_folder(repo, commit), weights and files.uses_adapter(present, use)
    with client.download_errors():
        hf_config = files.read_json(client.fetch_file(repo, commit, files.CONFIG)) if files.CONFIG in present else {}
        if weights and not adapter:  # refuse what we can before fetching the weights
            files.check_has_config(present)
            check_config(hf_config)
        if tokenizer and not files.has_tokenizer(present) and not adapter:
            raise NoTokenizerError(files.NO_TOKENIZER)
        cache.save_listing(folder, present)
        vocabulary = files.vocab_file(present) or ""
        others = ["merges.txt", *sorted(filter(files.OTHER_VOCAB_FILES.fullmatch, present))]
        for small in dict.fromkeys([*OPTIONAL_FILES, *([] if vocabulary == "tokenizer.json" else others), vocabulary]):
            if small in present:
                client.fetch_file(repo, commit, small)
        if weights and not cache.has_weights(folder, adapter):
            index = files.weights_file(present, adapter)
            shards = files.shard_names(client.fetch_file(repo, commit, index)) if index.endswith(".json") else [index]
            client.fetch_weights(repo, commit, shards, progress, hf_config)
    if revision != commit and (weights or not cache.find_snapshot(name, tokenizer=False)):
        cache.save_ref(repo, revision or "main", commit)
    if weights:
        with suppress(CheckpointError):  # the model works without them, and what needs them asks again
            read_sbert_config(folder, client.file_finder(folder, present=present))
    return folder
