"""From a name, a folder or a model in memory to a `Model`."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from bertviz_core.api.model import Model
from bertviz_core.checkpoints import opening, sources
from bertviz_core.checkpoints.base_model import base_of
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL, repo_id, short_name
from bertviz_core.checkpoints.hub import cache
from bertviz_core.checkpoints.hub.checksums import repair_snapshot, verify_checksums
from bertviz_core.checkpoints.hub.client import DownloadProgress
from bertviz_core.checkpoints.loading import errors_named, local_folder, locate, prepare_for_inference, read_examples
from bertviz_core.checkpoints.names import ModelName, split_labels
from bertviz_core.checkpoints.sbert import SbertFiles
from bertviz_core.errors import CheckpointError, NoTokenizerError, quoted
from bertviz_core.model.device import choose_device, is_out_of_memory


def load(
    name: Any = DEFAULT_MODEL,
    device: str | torch.device = "auto",
    *,
    progress: DownloadProgress | None = None,
    tokenizer: Any = None,
    revision: str | None = None,
    update: bool = True,
    use: str | None = None,
    problem_type: str | None = None,
    labels: Sequence[str] = (),
) -> Model:
    """Open a hub id or address, a short name, a folder, or a model of transformers, which is left as it was.

    Outside the built-in list it asks the hub for the current commit, unless `update` is false and one is cached.
    `tokenizer` is one of transformers, or a model's name. `use` is "model" or "adapter", for a folder that holds both.
    `problem_type` and `labels` say what a classifier's outputs mean, which PEFT does not save.
    """
    chosen, find = choose_device(device), partial(locate, progress=progress, update=update)
    in_memory = not isinstance(name, str | os.PathLike)
    given = ModelName.parse(
        (getattr(name, "name_or_path", "") or type(name).__name__) if in_memory else os.fspath(name)
    )
    given = replace(
        given,
        model=given.model if in_memory else short_name(given.model) + (f"@{revision}" if revision else ""),
        use=use or given.use,
        problem_type=problem_type or given.problem_type,
        labels=(split_labels(labels) if isinstance(labels, str) else tuple(map(str, labels))) or given.labels,
    )
    with errors_named(given.model):
        if in_memory:
            checkpoint = replace(opening.from_memory(name), tokenizer=_resolve_tokenizer(tokenizer, find))
            if tokenizer is None:
                raise NoTokenizerError("A model in memory needs its tokenizer: bv.load(model, tokenizer=tokenizer).")
            return _from_checkpoint(str(given), checkpoint, chosen)
        try:
            return load_by_name(given, chosen, find, tokenizer)
        except CheckpointError:
            folder = None if local_folder(given.model) else cache.find_snapshot(repo_id(given.model), tokenizer=False)
            if not (folder and (damaged := verify_checksums(folder).damaged)):
                raise
        repair_snapshot(folder, damaged, progress)
        return load_by_name(given, chosen, find, tokenizer)


def load_by_name(name: ModelName, device: torch.device, find: opening.Locate, tokenizer: Any = None) -> Model:
    """`find` decides where to look for the model, its tokenizer and an adapter's base, and what may be downloaded."""
    notes: list[str] = []
    find = partial(find, on_note=notes.append)
    tokenizer = _resolve_tokenizer(name.tokenizer or tokenizer, find)
    folder = find(name.model, tokenizer=tokenizer is None, use=name.use)
    checkpoint = opening.from_folder(folder, find, name.use)
    checkpoint = replace(checkpoint, notes=(*checkpoint.notes, *notes))
    if tokenizer is not None:
        checkpoint = replace(checkpoint, tokenizer=tokenizer)
    return replace(
        _from_checkpoint(str(name), checkpoint, device),
        examples=read_examples(folder),
        checkpoints=tuple(map(str, sources.sibling_checkpoints(folder))),
        step=sources.step_of(checkpoint.folders[0]),
        base=base_of(name.model, checkpoint.folders[0]),
        commit=cache.commit_of(folder),
    )


def _resolve_tokenizer(tokenizer: Any, find: opening.Locate) -> Any:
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


def _from_checkpoint(name: str, checkpoint: opening.Checkpoint, device: torch.device) -> Model:
    parsed = ModelName.parse(name)
    checkpoint = opening.with_outputs(checkpoint, parsed.problem_type, parsed.labels)
    network, tokenizer, generation_config, chat = opening.open_checkpoint(checkpoint)
    stacklevel = 4 if checkpoint.folders else 3  # how far up the stack `load` was called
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
    model = Model(name, network, tokenizer, generation_config=generation_config, chat=chat, sentence_files=sbert_files)
    return replace(model, unexplained_outputs=checkpoint.unexplained_outputs)
