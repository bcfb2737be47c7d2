"""From a name or a folder to a network and its tokenizer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from bertviz_core.checkpoints import files, home, opening
from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL, repo_id, short_name
from bertviz_core.checkpoints.download import latest_snapshot
from bertviz_core.checkpoints.families.config import parse_config
from bertviz_core.checkpoints.hub import cache
from bertviz_core.checkpoints.hub.client import DownloadProgress
from bertviz_core.errors import COMMAND, CheckpointError, quoted
from bertviz_core.model.device import device_lock
from bertviz_core.model.fast_paths import optimize_for_inference
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.example import Example
from bertviz_core.text.tokenizer import Tokenizer


@contextmanager
def errors_named(name: str, failure: str = "cannot be loaded") -> Iterator[None]:
    """Put the model's name at the start of any `CheckpointError`."""
    try:
        yield
    except CheckpointError as error:
        raise type(error)(f"The model {quoted(name)} {failure}. {error}") from error


def local_folder(name: str) -> Path | None:
    """The user's folder of that name, or None if the name is for the hub."""
    if built_in := home.built_in_folder(name):
        return built_in
    if name not in CATALOGUE and name.strip():
        with suppress(OSError, RuntimeError, ValueError):  # not even a possible path
            path = Path(name).expanduser()
            if path.is_dir():
                return path
            if path.is_file():
                raise CheckpointError("That is a file. Give the folder that holds it, with its config.json.")
    if "://" in repo_id(name):
        raise CheckpointError(
            "That is not the address of a model's main page on the hub. Give that, or its owner/name."
        )
    if not cache.is_repo_id(repo_id(name)):
        raise CheckpointError(f"There is no such folder, and it is not a model id such as {repo_id(DEFAULT_MODEL)}.")
    return None


def locate(name: str, progress: DownloadProgress | None = None, **options: Any) -> Path:
    """The folder that holds a model: the user's own, or else as `resolve_on_hub` finds it."""
    return local_folder(name) or resolve_on_hub(name, progress, **options)


def resolve_on_hub(
    name: str,
    progress: DownloadProgress | None = None,
    download: bool = True,
    update: bool = True,
    on_note: Callable[[str], None] = lambda note: None,
    **parts: Any,
) -> Path:
    """The cache's folder for a model, after a download if it has none or, with `update`, the hub has a newer commit.

    With `tokenizer=False` or `weights=False`, that part need not be there. `on_note` is told if it may be outdated.
    """
    folder = cache.find_snapshot(repo := repo_id(name), **parts)
    if folder and short_name(repo) in CATALOGUE:  # the lessons need no network
        return folder
    if folder and not (download and update):
        on_note(cache.cached_commit_note(folder))
        return folder
    if not download:
        raise CheckpointError(f"It is not on this computer. “{COMMAND} download {name}” fetches it.")
    return latest_snapshot(repo, progress, on_note, **parts)


def read_checkpoint(folder: Path, device: torch.device) -> tuple[Transformer, Tokenizer]:
    """What training starts from: one whole folder, in our own model. Adapters and bridged models are refused."""
    present = files.files_in(folder)
    files.check_is_one_model(folder, present)
    if files.CONFIG in present:  # a foreign architecture is the cause, whatever files it lacks
        parse_config(files.read_json(folder / files.CONFIG))
    files.needed_files(present)
    network, tokenizer, *_ = opening.open_checkpoint(opening.from_folder(folder, locate, use="model"), bridge=False)
    return prepare_for_inference(network, device), tokenizer


def prepare_for_inference(network: Transformer, device: torch.device) -> Transformer:
    """Optimised, frozen, in eval mode and on the device."""
    optimize_for_inference(network)
    with device_lock(device):
        return network.to(device).requires_grad_(False).eval()


def read_examples(folder: Path) -> tuple[Example, ...]:
    """The example sentences that are saved with a model that was pre-trained here, if any."""
    try:
        found = files.read_json(folder / "examples.json")["examples"][:5]
        parts = [[str(example[key])[:300] for key in ("text", "pair", "word")] for example in found]
    except (CheckpointError, KeyError, TypeError):
        return ()
    return tuple(Example(f"Its example {number}", *texts) for number, texts in enumerate(parts, start=1))
