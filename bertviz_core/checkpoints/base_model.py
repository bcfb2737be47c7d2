"""The model that a checkpoint was fine-tuned from, if its files say so."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import metadata_load

from bertviz_core.checkpoints import files
from bertviz_core.checkpoints.catalogue import CATALOGUE, FINE_TUNED_FROM, short_name
from bertviz_core.checkpoints.home import EXAMPLE_FIXED, EXAMPLE_MISLABELLED
from bertviz_core.checkpoints.loading import local_folder

RECORDS: tuple[Callable[[Path], Any], ...] = (  # the most trustworthy first
    lambda folder: files.read_json(folder / "run.json")["recipe"]["base"],
    lambda folder: files.read_json(folder / files.ADAPTER_CONFIG)["base_model_name_or_path"],
    lambda folder: (metadata_load(folder / "README.md") or {})["base_model"],  # the model card that a Trainer writes
    lambda folder: files.read_json(folder / files.CONFIG)["_name_or_path"],  # transformers 4 saved it
)


def base_of(name: str, folder: Path) -> str:
    """A name that `load` takes, or "". A folder on another computer is no base, and nor is the model itself."""
    if name in CATALOGUE:
        return FINE_TUNED_FROM.get(name, "")
    if name == EXAMPLE_MISLABELLED:
        return EXAMPLE_FIXED
    for record in RECORDS:
        with suppress(Exception):  # each record is optional, and may be anything
            found = record(folder)
            (base,) = found if isinstance(found, list) else [found]  # a merge has several bases
            own = local_folder(base := short_name(base))
            if base != name and not (own and own.samefile(folder)):
                return base
    return ""
