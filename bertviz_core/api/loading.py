"""From a name, a folder or a model in memory to a `Model`."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from bertviz_core.api.building import from_checkpoint
from bertviz_core.api.model import Model
from bertviz_core.checkpoints import opening, sources
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL, short_name
from bertviz_core.checkpoints.hub import Progress, check
from bertviz_core.checkpoints.loading import fetch_again, locate, naming
from bertviz_core.errors import CheckpointError, NoTokenizerError, quoted
from bertviz_core.model.device import choose_device


def load(
    name: Any = DEFAULT_MODEL,
    device: str | torch.device = "auto",
    *,
    progress: Progress | None = None,
    tokenizer: Any = None,
    revision: str | None = None,
) -> Model:
    """Open a hub id or address, a short name, a folder, or a model of transformers, which is left as it was.

    It needs the network only if the cache lacks a whole copy. `tokenizer` is one of transformers, or a model's name.
    """
    chosen, find = choose_device(device), partial(locate, progress=progress)
    if not isinstance(name, str | os.PathLike):
        with naming(title := getattr(name, "name_or_path", "") or type(name).__name__):
            checkpoint = replace(opening.in_memory(name), tokenizer=_lent(tokenizer, progress))
            if tokenizer is None:
                raise NoTokenizerError("A model in memory needs its tokenizer: bv.load(model, tokenizer=tokenizer).")
            return from_checkpoint(Model, title, checkpoint, chosen)
    title = short_name(os.fspath(name)) + f"@{revision}" * bool(revision)
    name, lender = sources.split_tokenizer(title)
    with naming(name):
        tokenizer = _lent(lender or tokenizer, progress)
        folder = find(name, tokenizer=tokenizer is None)
        try:
            return Model.from_folder(title, folder, chosen, tokenizer, find)
        except CheckpointError:
            if not (damaged := check(folder).damaged):
                raise
        return Model.from_folder(title, fetch_again(name, damaged, progress), chosen, tokenizer, find)


def _lent(tokenizer: Any, progress: Progress | None) -> Any:
    """A tokenizer's folder, if it was given by name."""
    if not isinstance(tokenizer, str | os.PathLike):
        return tokenizer
    try:
        folder = sources.model_folder(locate(os.fspath(tokenizer), progress, weights=False))
        if found := sources.tokenizer_folder(folder):
            return found
        raise CheckpointError("It has none either.")
    except CheckpointError as error:
        raise NoTokenizerError(f"The tokenizer of {quoted(tokenizer)} cannot be had. {error}") from error
