"""A checkpoint's parts put together as a model, on its device."""

import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch

from bertviz_core.analysis.reader import Reader
from bertviz_core.checkpoints import hub, opening, sources
from bertviz_core.checkpoints.loading import locate, read_examples, ready
from bertviz_core.checkpoints.sentence_files import SentenceFiles
from bertviz_core.model.device import gpu_is_full

R = TypeVar("R", bound=Reader)


def from_folder(
    kind: type[R], name: str, folder: Path, device: torch.device, tokenizer: Any, find: opening.Find | None
) -> R:
    checkpoint = opening.in_folder(folder, find or partial(locate, download=False))
    if tokenizer is not None:
        checkpoint = replace(checkpoint, tokenizer=tokenizer)
    model = from_checkpoint(kind, name, checkpoint, device)
    return replace(
        model,
        examples=read_examples(folder),
        checkpoints=tuple(map(str, sources.other_steps(folder))),
        step=sources.step_of(checkpoint.folders[0]),
        commit=hub.commit_of(folder),
    )


def from_checkpoint(kind: type[R], name: str, checkpoint: opening.Checkpoint, device: torch.device) -> R:
    network, tokenizer, rules, chat = opening.open_checkpoint(checkpoint)
    caller = 5 if checkpoint.folders else 3  # how far up the stack `load` was called
    try:
        ready(network, device)
    except RuntimeError as error:
        if not gpu_is_full(error):
            raise
        warnings.warn(f"The GPU has no room for {name}, so it runs on the CPU.", stacklevel=caller)
        ready(network, torch.device("cpu"))
    for note in tokenizer.notes:
        warnings.warn(f"{name}: {note}", stacklevel=caller)
    beside = SentenceFiles(checkpoint.folders, checkpoint.settings)
    return kind(name, network, tokenizer, rules=rules, chat=chat, sentence_files=beside)
