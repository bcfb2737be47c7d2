"""A run's folder as one zip file, and back. What comes back is data only: known names, checked before use."""

import io
import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import torch

from bertviz_core.checkpoints.loading import read_checkpoint
from bertviz_core.errors import CheckpointError, RunError
from bertviz_core.training import saved
from bertviz_core.training.recipe import SEQUENCE_TASKS
from bertviz_core.training.tasks.sequences import read_network

MOST_BYTES = 2_000_000_000  # bert-base with all weights trained, and its optimiser's state, is 1.75 GB
MOST_JSON_BYTES = 100_000_000


def pack(folder: Path) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as zipped:
        for name in saved.FILES:
            if (folder / name).is_file():  # weights are noise to a compressor
                zipped.write(
                    folder / name, name, zipfile.ZIP_DEFLATED if name.endswith(".json") else zipfile.ZIP_STORED
                )
    return file.getvalue()


def unpack(content: bytes, folder: Path) -> None:
    """A zip of the folder itself works too. Paths inside are never used, so none can lead out of `folder`."""
    with saved.replacing(folder) as fresh:
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as zipped:
                members = _known_members(zipped)
                _check_size({name: member.file_size for name, member in members.items()}, len(content))
                for name, member in members.items():
                    with zipped.open(member) as source, (fresh / name).open("wb") as target:
                        shutil.copyfileobj(source, target)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError) as error:
            raise RunError("That is not a whole zip file. Choose one that “Download” made.") from error
        _check_contents(fresh)


def _known_members(zipped: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    members: dict[str, zipfile.ZipInfo] = {}
    for member in zipped.infolist():
        if (name := PurePosixPath(member.filename.replace("\\", "/")).name) not in saved.FILES:
            continue
        if name in members:
            raise RunError(f"That zip holds more than one {name}. Load one run at a time.")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise NotImplementedError(member.compress_type)
        members[name] = member
    return members


def _check_size(sizes: dict[str, int], zipped: int) -> None:
    text = sum(size for name, size in sizes.items() if name.endswith(".json"))
    if text > MOST_JSON_BYTES or sum(sizes.values()) > min(MOST_BYTES, MOST_JSON_BYTES + 4 * zipped):
        raise RunError(
            f"That file unpacks to {sum(sizes.values()) / 1e6:,.0f} MB, far more than a run of its size would."
        )


def _check_contents(folder: Path) -> None:
    run = saved.read_run(folder)
    if not run.frames:
        raise RunError("That run was never trained, so there is nothing to load.")
    saved.read_data(folder)
    saved.read_state(folder)
    try:
        if run.recipe.task in SEQUENCE_TASKS:
            read_network(folder)
        else:
            read_checkpoint(folder, torch.device("cpu"))
    except CheckpointError as error:
        raise RunError(f"The run's model cannot be opened. {error}") from error
