"""A run's folder as one zip file, and back. What comes back is data only: known names, checked before use."""

import io
import shutil
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import torch

from bertviz_core.checkpoints.families.config import MAX_ATTENTION_WEIGHTS
from bertviz_core.checkpoints.loading import read_checkpoint
from bertviz_core.errors import CheckpointError, RunError
from bertviz_core.training import run_files
from bertviz_core.training.recipe import SEQUENCE_TASKS
from bertviz_core.training.tasks.sequences import read_network


@dataclass(frozen=True)
class ArchiveLimits:
    """How large an uploaded run may be. `file` and `text` are in bytes, unpacked."""

    file: int = 2_000_000_000  # bert-base with all weights trained, and its optimiser's state, is 1.75 GB
    text: int = 100_000_000  # the JSON files together
    links: int = MAX_ATTENTION_WEIGHTS  # attention weights on the longest input; a small file can ask for very many
    characters: int | None = None  # of its training text


def pack(folder: Path) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as zipped:
        for name in run_files.FILES:
            if (folder / name).is_file():  # weights are noise to a compressor
                zipped.write(
                    folder / name, name, zipfile.ZIP_DEFLATED if name.endswith(".json") else zipfile.ZIP_STORED
                )
    return file.getvalue()


def unpack(content: bytes, folder: Path, limits: ArchiveLimits | None = None) -> None:
    """A zip of the folder itself works too. Paths inside are never used, so none can lead out of `folder`."""
    limits = limits or ArchiveLimits()
    with run_files.atomic_folder(folder) as fresh:
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as zipped:
                members = _known_members(zipped)
                _check_size({name: member.file_size for name, member in members.items()}, len(content), limits)
                for name, member in members.items():
                    with zipped.open(member) as source, (fresh / name).open("wb") as target:
                        shutil.copyfileobj(source, target)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError) as error:
            raise RunError("That is not a whole zip file. Choose one that “Download this run” made.") from error
        _check_contents(fresh, limits)


def _known_members(zipped: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    members: dict[str, zipfile.ZipInfo] = {}
    for member in zipped.infolist():
        if (name := PurePosixPath(member.filename.replace("\\", "/")).name) not in run_files.FILES:
            continue
        if name in members:
            raise RunError(f"That zip holds more than one {name}. Load one run at a time.")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise NotImplementedError(member.compress_type)
        members[name] = member
    return members


def _check_size(sizes: dict[str, int], zipped: int, limits: ArchiveLimits) -> None:
    text = sum(size for name, size in sizes.items() if name.endswith(".json"))
    total = sum(sizes.values())
    if total > limits.file:
        raise RunError(f"That file unpacks to {total / 1e6:,.0f} MB, and a run may have {limits.file / 1e6:,.0f} here.")
    if text > limits.text or total > limits.text + 4 * zipped:
        raise RunError(f"That file unpacks to {total / 1e6:,.0f} MB, far more than a run of its size would.")


def _check_contents(folder: Path, limits: ArchiveLimits) -> None:
    run = run_files.read_run(folder)
    if not run.frames:
        raise RunError("That run was never trained, so there is nothing to load.")
    characters = run_files.read_data(folder).characters
    if limits.characters is not None and characters > limits.characters:
        raise RunError(
            f"That run holds {characters:,} characters of training text, and a run may have {limits.characters:,} here."
        )
    run_files.read_training_state(folder)
    try:
        if run.recipe.task in SEQUENCE_TASKS:
            read_network(folder)
        else:
            config = read_checkpoint(folder, torch.device("cpu"))[0].config
            if (
                config.layers * config.max_tokens * (config.heads * config.max_tokens + config.width)
                > 1.2 * limits.links
            ):
                raise RunError("The run's model has so many heads and positions that it could need gigabytes here.")
    except CheckpointError as error:
        raise RunError(f"The run's model cannot be opened. {error}") from error
