"""Hub URLs as model ids, and where the model is within a folder, such as a Trainer's output."""

import filecmp
import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import huggingface_hub as hf
from huggingface_hub.errors import HfUriError

from bertviz_core.checkpoints import files
from bertviz_core.checkpoints.names import ModelName
from bertviz_core.errors import CheckpointError


def from_url(name: str) -> str:
    """A model's address on the hub as "owner/name" or "owner/name@revision". Any other name stays as it is."""
    with suppress(HfUriError, ValueError):
        plain = re.sub(
            r"/(discussions|commits)\b.*", "", name.strip().replace("//www.", "//").replace("/commit/", "/tree/")
        )
        found = hf.parse_hf_uri(plain)
        if found.type == "model" and re.fullmatch(r"([^/]*\.[a-z]+)?", found.path_in_repo):  # not a subfolder's model
            return found.id if found.revision in (None, "main") else f"{found.id}@{found.revision}"
    return name


def split_tokenizer(name: str) -> tuple[str, str]:
    """The model's name, and its tokenizer's if that is another."""
    parsed = ModelName.parse(name)
    return parsed.model, parsed.tokenizer


def has_model(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (*files.WEIGHTS, *files.ADAPTER_WEIGHTS))


def checkpoints_in(folder: Path) -> list[Path]:
    """Those that a Trainer saved there, the highest step last. One that is still being written has no weights yet."""
    found = [path for path in folder.glob("checkpoint-*") if re.fullmatch("checkpoint-[0-9]+", path.name)]
    return sorted(filter(has_model, found), key=lambda path: int(path.name.partition("-")[2]))


def model_folder(folder: Path) -> Path:
    """The folder itself, or else a Trainer's last checkpoint, or an older sentence-transformers model's first part."""
    if has_model(folder):
        return folder
    named = [path.parent for path in folder.glob(f"*/{files.ADAPTER_CONFIG}")]  # where PEFT saves a named adapter
    inside = [*checkpoints_in(folder)[-1:], *sorted(folder.glob("0_*")), *(named if len(named) == 1 else [])]
    return next(filter(has_model, inside), folder)


def best_checkpoint(output: Path) -> str:
    """The name of the checkpoint that the Trainer found best, if it kept score."""
    with suppress(IndexError, CheckpointError):
        best = files.read_json(checkpoints_in(output)[-1] / "trainer_state.json").get("best_model_checkpoint")
        return PureWindowsPath(str(best or "")).name  # that reads both kinds of slash
    return ""


def step_of(folder: Path) -> int | None:
    """The step at which a Trainer saved these weights, if the folder tells.

    A final model may be the last step or the best, whatever trainer_state.json says, so its weights are compared.
    """
    if found := re.fullmatch("checkpoint-([0-9]+)", folder.name):
        return int(found[1])
    with suppress(CheckpointError, OSError):
        if any(folder.glob("rng_state*.pth")):  # a checkpoint under another name
            step = files.read_json(folder / "trainer_state.json").get("global_step")
            return step if isinstance(step, int) else None
        weights = [name for name in files.files_in(folder) if re.fullmatch(r".*model.*\.(safetensors|bin)", name)]
        if weights and (steps := checkpoints_in(folder)):
            for path in [*(path for path in steps if path.name == best_checkpoint(folder)), steps[-1]]:
                if filecmp.cmpfiles(folder, path, weights, shallow=False)[0] == weights:
                    return step_of(path)
    return None


def sibling_checkpoints(folder: Path) -> list[Path]:
    """All the models of the training that this folder holds or belongs to: each checkpoint, then the final one."""
    output = folder.parent if folder in checkpoints_in(folder.parent) else folder
    steps = checkpoints_in(output)
    return [*steps, output] if steps and has_model(output) else steps


def tokenizer_folder(folder: Path) -> Path | None:
    """A Trainer may save the tokenizer with only some of its checkpoints, or only at the end."""
    near = [
        folder,
        *([folder.parent] if folder.name.startswith("checkpoint-") else []),
        *sibling_checkpoints(folder)[::-1],
    ]
    return next((path for path in near if files.has_tokenizer(files.files_in(path))), None)
