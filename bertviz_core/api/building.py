"""A checkpoint's parts put together as a model, on its device."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.checkpoints import opening, sources
from bertviz_core.checkpoints.hub import cache
from bertviz_core.checkpoints.loading import locate, prepare_for_inference, read_examples
from bertviz_core.checkpoints.names import ModelName
from bertviz_core.checkpoints.sbert import SbertFiles
from bertviz_core.errors import CheckpointError, NoTokenizerError, quoted
from bertviz_core.model.device import is_out_of_memory

R = TypeVar("R", bound=LoadedModel)


def from_name(
    model_class: type[R], name: ModelName, device: torch.device, find: opening.Locate, tokenizer: Any = None
) -> R:
    """`find` decides where to look for the model, its tokenizer and an adapter's base, and what may be downloaded."""
    notes: list[str] = []
    find = partial(find, on_note=notes.append)
    tokenizer = resolve_tokenizer(name.tokenizer or tokenizer, find)
    folder = find(name.model, tokenizer=tokenizer is None, use=name.use)
    return from_folder(model_class, str(name), folder, device, tokenizer, find, notes)


def resolve_tokenizer(tokenizer: Any, find: opening.Locate) -> Any:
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
    model_class: type[R],
    name: str,
    folder: Path,
    device: torch.device,
    tokenizer: Any,
    find: opening.Locate | None,
    notes: Sequence[str] = (),
) -> R:
    checkpoint = opening.from_folder(folder, find or partial(locate, download=False), ModelName.parse(name).use)
    checkpoint = replace(checkpoint, notes=(*checkpoint.notes, *notes))  # finding a base may have added one
    if tokenizer is not None:
        checkpoint = replace(checkpoint, tokenizer=tokenizer)
    return replace(
        from_checkpoint(model_class, name, checkpoint, device),
        examples=read_examples(folder),
        checkpoints=tuple(map(str, sources.sibling_checkpoints(folder))),
        step=sources.step_of(checkpoint.folders[0]),
        commit=cache.commit_of(folder),
    )


def from_checkpoint(model_class: type[R], name: str, checkpoint: opening.Checkpoint, device: torch.device) -> R:
    parsed = ModelName.parse(name)
    checkpoint = opening.with_outputs(checkpoint, parsed.problem_type, parsed.labels)
    network, tokenizer, rules, chat = opening.open_checkpoint(checkpoint)
    stacklevel = 5 if checkpoint.folders else 3  # how far up the stack `load` was called
    try:
        prepare_for_inference(network, device)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        warnings.warn(f"The GPU has no room for {name}, so it runs on the CPU.", stacklevel=stacklevel)
        prepare_for_inference(network, torch.device("cpu"))
    for note in tokenizer.notes:
        warnings.warn(f"{name}: {note}", stacklevel=stacklevel)
    sbert_files = SbertFiles(checkpoint.folders, checkpoint.hf_config)
    model = model_class(name, network, tokenizer, generation_config=rules, chat=chat, sentence_files=sbert_files)
    return replace(model, unexplained_outputs=checkpoint.unexplained_outputs)
