"""Which files make a checkpoint, and how to read each kind."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bertviz_core.checkpoints.names import USES
from bertviz_core.errors import CheckpointError, NoTokenizerError, quoted

if TYPE_CHECKING:  # the app names its models before it has imported torch
    from torch import Tensor

CONFIG = "config.json"
WEIGHTS = (  # best first; an index lists the shards of a large model
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
VOCAB_FILES = ("tokenizer.json", "vocab.txt", "vocab.json")
# Those that only transformers reads: SentencePiece's, Marian's, and some older ones.
OTHER_VOCAB_FILES = re.compile(
    r"[\w.-]+\.(model|spm|tokenizer)|bpe\.codes|dict\.txt|(target_)?vocab[\w.-]*\.(json|txt)"
)
TOKENIZER_EXTRAS = ("tokenizer_config.json", "added_tokens.json", "special_tokens_map.json")
GENERATION_CONFIG, CHAT_TEMPLATE = "generation_config.json", "chat_template.jinja"
ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", ("adapter_model.safetensors", "adapter_model.bin")
MODULES = "modules.json"  # sentence-transformers' list of what follows the model
SETFIT_HEAD = "model_head.pkl"
ONLY_TENSORS = "Save the model's state_dict() alone."
NO_TOKENIZER = (
    "It has no tokenizer: neither tokenizer.json nor vocab.txt is there. Name the model whose tokenizer it was trained "
    'with, as in bv.load(folder, tokenizer=…) or, on a command line, "NAME|TOKENIZER". Or save that tokenizer into the '
    "folder with save_pretrained()."
)


class ModelOrAdapterError(CheckpointError):
    """A folder holds both a model and an adapter, and the user has not said which to use."""


def is_checkpoint_file(name: str) -> bool:
    """Whether a file of this name may be part of a checkpoint."""
    named = (
        CONFIG,
        *WEIGHTS,
        *VOCAB_FILES,
        *TOKENIZER_EXTRAS,
        "merges.txt",
        GENERATION_CONFIG,
        CHAT_TEMPLATE,
        ADAPTER_CONFIG,
    )
    return name in named or name.endswith((".safetensors", ".bin")) or bool(OTHER_VOCAB_FILES.fullmatch(name))


def fingerprint(folder: Path) -> int:
    """A number that changes when the checkpoint is saved over. It is 0 if the folder cannot be read."""
    try:
        pooling = [*folder.glob(MODULES), *folder.glob("*sentence_*.json"), *folder.glob("[1-9]_*/*")]
        paths = [*(path for path in folder.iterdir() if is_checkpoint_file(path.name)), *pooling]
        found = {path.relative_to(folder): path.stat() for path in paths}
    except OSError:
        return 0
    return hash(frozenset((name, stat.st_size, stat.st_mtime_ns) for name, stat in found.items()))


def check_is_one_model(folder: Path, present: Collection[str]) -> None:
    """Refuse an adapter or a Trainer's output folder, from which training cannot start."""
    if ADAPTER_CONFIG in present and not set(ADAPTER_WEIGHTS).isdisjoint(present):
        raise CheckpointError(
            "It holds a PEFT adapter (adapter_config.json), which is not applied here. Merge it with "
            "model.merge_and_unload(), and save the result and its tokenizer into a new folder."
        )
    if CONFIG not in present and (inside := [path.parent.name for path in folder.glob(f"checkpoint-*/{CONFIG}")]):
        last = max(inside, key=lambda name: (len(name), name))
        raise CheckpointError(f"It has no {CONFIG}. Choose one of the checkpoints in it, such as {quoted(last)}.")


def check_has_config(present: Collection[str]) -> None:
    if CONFIG not in present:
        raise CheckpointError(f"It has no {CONFIG}. Choose a folder that save_pretrained() wrote.")


def uses_adapter(present: Collection[str], use: str = "") -> bool:
    """Whether to open an adapter or a whole model. `use` is the user's choice, which is needed if there are both."""
    model = not set(WEIGHTS).isdisjoint(present)
    adapter = ADAPTER_CONFIG in present and not (model and set(ADAPTER_WEIGHTS).isdisjoint(present))
    if use and use not in USES:
        raise CheckpointError(f"use must be {' or '.join(USES)}, not {quoted(use)}.")
    if use and not (adapter if use == "adapter" else model):
        raise CheckpointError(f"It holds no {'adapter' if use == 'adapter' else 'whole model'}. Leave out use={use}.")
    if model and adapter and not use:
        raise ModelOrAdapterError(
            "It holds both a whole model and a LoRA adapter, which may answer differently. Say which to open: end its "
            'name with “|use=model” or “|use=adapter”, as in --model "NAME|use=model", or give bv.load use="model".'
        )
    return adapter and use != "model"


def weights_file(present: Collection[str], adapter: bool = False) -> str:
    names = ADAPTER_WEIGHTS if adapter else WEIGHTS
    if (weights := next((name for name in names if name in present), None)) is None:
        raise CheckpointError(f"It has no weights: neither {names[0]} nor {names[len(names) // 2]} is there.")
    return weights


def vocab_file(present: Collection[str]) -> str | None:
    """The vocabulary file that the `tokenizers` library can read, if there is one."""
    return next((name for name in VOCAB_FILES if name in present), None)


def has_tokenizer(present: Collection[str]) -> bool:
    return bool(vocab_file(present)) or any(map(OTHER_VOCAB_FILES.fullmatch, present))


def needed_files(present: Collection[str]) -> tuple[str, str]:
    """The names of the vocabulary and the weights among a checkpoint's files."""
    check_has_config(present)
    weights = weights_file(present)
    if (vocabulary := vocab_file(present)) is None:  # training cannot use another model's
        raise NoTokenizerError("It has no tokenizer. Save its tokenizer into the folder with save_pretrained().")
    return vocabulary, weights


def files_in(folder: Path) -> set[str]:
    try:
        return {path.name for path in folder.iterdir() if path.is_file()}
    except OSError as error:
        raise CheckpointError(f"The folder cannot be read: {error.strerror}.") from error


def damaged_file_error(path: Path, detail: str = "") -> CheckpointError:
    return CheckpointError(
        f"{path.name} is cut off or damaged{f' ({detail})' if detail else ''}. Copy or download that file again."
    )


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise damaged_file_error(path, "it is not valid JSON") from error
    if not isinstance(content, dict):
        raise damaged_file_error(path, "it holds no JSON object")
    return content


def shard_names(weights: Path) -> list[str]:
    """The files that hold the tensors: those that an index lists, or else the file itself."""
    if not weights.name.endswith(".index.json"):
        return [weights.name]
    weight_map = read_json(weights).get("weight_map")
    if not isinstance(weight_map, dict) or not all(
        isinstance(n, str) and Path(n).name == n for n in weight_map.values()
    ):
        raise damaged_file_error(weights, "its weight_map must name files in the same folder")
    return sorted(set(weight_map.values()))


def weights_size(weights: Path) -> int:
    return sum(path.stat().st_size for name in shard_names(weights) if (path := weights.with_name(name)).is_file())


def float32_copy(tensor: Tensor) -> Tensor:
    import torch

    return tensor.to(torch.float32 if tensor.is_floating_point() else tensor.dtype, copy=True)


def read_tensors(weights: Path) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for name in shard_names(weights):
        tensors |= _read_shard(weights.with_name(name))
    return tensors


def _read_shard(path: Path) -> dict[str, Tensor]:
    import safetensors.torch
    import torch

    if not path.is_file():
        raise CheckpointError(f"The weights file {quoted(path.name)} is missing. Copy or download it again.")
    if path.stat().st_size < 1000 and path.read_bytes().startswith(b"version https://git-lfs"):
        raise CheckpointError(f"{path.name} is a Git LFS pointer, not the weights. Run “git lfs pull” in that folder.")
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        tensors = torch.load(path, map_location="cpu", weights_only=True)  # never runs code from the file
    except Exception as error:  # both readers raise many kinds
        if "Unsupported global" in str(error):
            raise CheckpointError(
                f"{path.name} holds Python objects, which are never loaded. {ONLY_TENSORS}"
            ) from error
        raise damaged_file_error(path) from error
    if not isinstance(tensors, dict) or not all(
        isinstance(name, str) and isinstance(tensor, torch.Tensor) for name, tensor in tensors.items()
    ):
        raise CheckpointError(f"{path.name} is not a plain table of tensors. {ONLY_TENSORS}")
    return tensors
