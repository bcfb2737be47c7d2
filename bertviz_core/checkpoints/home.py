"""Models that need no download: those that ship with the package, and those that were trained in the app."""

import os
import re
from pathlib import Path

import platformdirs

from bertviz_core.errors import CheckpointError

TOY = "toy"
EXAMPLE, EXAMPLE_FIXED = "example-classifier", "example-classifier-mended"  # scripts/record_example.py makes them
EXAMPLE_MISLABELLED = "example-mislabelled"  # scripts/record_mislabelled.py fine-tunes it from EXAMPLE_FIXED
SHIPPED_MODELS = (TOY, EXAMPLE, EXAMPLE_FIXED, EXAMPLE_MISLABELLED)
RECORDED = Path(__file__).with_name("recorded")  # runs that ship with the package; scripts/record_runs.py makes them
RUN_PREFIX = "run:"  # "run:ID" names a run's model; no hub id has a colon


def home_folder() -> Path:
    """Where runs, decks and answers are kept."""
    home = os.environ.get("BERT_EXPLORER_HOME") or platformdirs.user_data_dir("bert-explorer", appauthor=False)
    return Path(home).expanduser()


def runs_folder() -> Path:
    return home_folder() / "runs"


def is_run_id(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{32}", text) is not None


def is_built_in(name: str) -> bool:
    return name in SHIPPED_MODELS or name.startswith(RUN_PREFIX)


def default_comparison(name: str) -> str:
    """Each example classifier is compared with the other. For any other model, the user must choose."""
    return {EXAMPLE: EXAMPLE_FIXED, EXAMPLE_FIXED: EXAMPLE}.get(name, name)


def built_in_folder(name: str) -> Path | None:
    if not is_built_in(name):
        return None
    if name in SHIPPED_MODELS:
        return RECORDED / name
    run_id = name.removeprefix(RUN_PREFIX)
    if not (is_run_id(run_id) and (runs_folder() / run_id).is_dir()):
        raise CheckpointError("There is no such run on this computer. It may have been deleted; choose another model.")
    return runs_folder() / run_id
