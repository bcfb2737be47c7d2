"""From a name, a folder or a model in memory to a `Model`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from bertviz_core.api import building
from bertviz_core.api.model import Model
from bertviz_core.checkpoints import opening
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL, repo_id, short_name
from bertviz_core.checkpoints.hub import cache
from bertviz_core.checkpoints.loading import errors_named, local_folder, locate, repair_snapshot
from bertviz_core.checkpoints.names import ModelName, split_labels
from bertviz_core.errors import CheckpointError, NoTokenizerError
from bertviz_core.model.device import choose_device


def load(
    name: Any = DEFAULT_MODEL,
    device: str | torch.device = "auto",
    *,
    progress: cache.DownloadProgress | None = None,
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
            checkpoint = replace(opening.from_memory(name), tokenizer=building.resolve_tokenizer(tokenizer, find))
            if tokenizer is None:
                raise NoTokenizerError("A model in memory needs its tokenizer: bv.load(model, tokenizer=tokenizer).")
            return building.from_checkpoint(Model, str(given), checkpoint, chosen)
        try:
            return building.from_name(Model, given, chosen, find, tokenizer)
        except CheckpointError:
            folder = None if local_folder(given.model) else cache.find_snapshot(repo_id(given.model), tokenizer=False)
            if not (folder and (damaged := cache.verify_checksums(folder).damaged)):
                raise
        repair_snapshot(folder, damaged, progress)
        return building.from_name(Model, given, chosen, find, tokenizer)
