"""A checkpoint's parts put together as a model, on its device."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch

from bertviz_core.analysis.reader import Reader
from bertviz_core.checkpoints import hub, opening, sources
from bertviz_core.checkpoints.loading import locate, read_examples, ready
from bertviz_core.checkpoints.names import ModelName
from bertviz_core.checkpoints.sentence_files import SentenceFiles
from bertviz_core.errors import CheckpointError, NoTokenizerError, quoted
from bertviz_core.model.device import is_out_of_memory

R = TypeVar("R", bound=Reader)


def from_name(kind: type[R], name: ModelName, device: torch.device, find: opening.Find, tokenizer: Any = None) -> R:
    """`find` decides where to look for the model, its tokenizer and an adapter's base, and what may be downloaded."""
    notes: list[str] = []
    find = partial(find, tell=notes.append)
    tokenizer = lent(name.tokenizer or tokenizer, find)
    folder = find(name.model, tokenizer=tokenizer is None, use=name.use)
    return from_folder(kind, str(name), folder, device, tokenizer, find, notes)


def lent(tokenizer: Any, find: opening.Find) -> Any:
    """A tokenizer's folder, if it was given by name."""
    if not isinstance(tokenizer, str | os.PathLike):
        return tokenizer
    try:
        folder = sources.model_folder(find(os.fspath(tokenizer), weights=False))
        if found := sources.tokenizer_folder(folder):
            return found
        raise NoTokenizerError
    except CheckpointError as error:
        cause = "It has none either. Name another model." if isinstance(error, NoTokenizerError) else error
        raise NoTokenizerError(f"The tokenizer of {quoted(tokenizer)} cannot be had. {cause}") from error


def from_folder(
    kind: type[R],
    name: str,
    folder: Path,
    device: torch.device,
    tokenizer: Any,
    find: opening.Find | None,
    notes: Sequence[str] = (),
) -> R:
    checkpoint = opening.in_folder(folder, find or partial(locate, download=False), ModelName.parse(name).use)
    checkpoint = replace(checkpoint, notes=(*checkpoint.notes, *notes))  # finding a base may have added one
    if tokenizer is not None:
        checkpoint = replace(checkpoint, tokenizer=tokenizer)
    return replace(
        from_checkpoint(kind, name, checkpoint, device),
        examples=read_examples(folder),
        checkpoints=tuple(map(str, sources.other_steps(folder))),
        step=sources.step_of(checkpoint.folders[0]),
        commit=hub.commit_of(folder),
    )


def from_checkpoint(kind: type[R], name: str, checkpoint: opening.Checkpoint, device: torch.device) -> R:
    answers = ModelName.parse(name)
    checkpoint = opening.with_outputs(checkpoint, answers.problem_type, answers.labels)
    network, tokenizer, rules, chat = opening.open_checkpoint(checkpoint)
    caller = 5 if checkpoint.folders else 3  # how far up the stack `load` was called
    try:
        ready(network, device)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        warnings.warn(f"The GPU has no room for {name}, so it runs on the CPU.", stacklevel=caller)
        ready(network, torch.device("cpu"))
    for note in tokenizer.notes:
        warnings.warn(f"{name}: {note}", stacklevel=caller)
    beside = SentenceFiles(checkpoint.folders, checkpoint.settings)
    model = kind(name, network, tokenizer, rules=rules, chat=chat, sentence_files=beside)
    return replace(model, unexplained_outputs=checkpoint.unexplained_outputs)
