"""What `--classroom` does before the server starts: fix the class's models."""

import os
from collections.abc import Sequence

from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL, short_name
from bertviz_core.checkpoints.home import TOY
from bertviz_core.checkpoints.hub import cache
from bertviz_core.cli.common import load_with_progress, log
from bertviz_core.errors import OfflineError


def prepare(model: str, offered: Sequence[str] | None) -> str:
    """The model to start on. Anything that must be downloaded is, now: the server itself will not."""
    try:
        load_with_progress(model, "cpu", update=False)
    except OfflineError:
        if short_name(model) != DEFAULT_MODEL:
            raise
        log(f"{DEFAULT_MODEL} is not downloaded and the hub cannot be reached, so the class gets the built-in toy.")
        model = TOY
    for name in offered or []:
        load_with_progress(name, "cpu", update=False)
    others = (
        [name for name, entry in CATALOGUE.items() if cache.find_snapshot(entry.repo)] if offered is None else offered
    )
    names = dict.fromkeys(map(short_name, [model, *others, TOY]))
    os.environ["BERT_EXPLORER_CLASS_MODELS"] = "\n".join(names)
    return model
