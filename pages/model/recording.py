"""The page's examples, and bert-base on them, recorded by scripts/record_overviews.py for the first minute."""

from functools import cache
from pathlib import Path

import msgspec

from bertviz_core.text.example import Example
from pages.model.overview_types import Overview

QUESTION = "How does a model get from your words to an answer?"
RECORDING_FILE = Path(__file__).with_name("recording.json")
EXAMPLES = (
    Example("A clue far away", "She moved to Lisbon, so she learned to speak [MASK].", word="portuguese"),
    Example("Singular or plural", "The keys to the cabinet [MASK] on the table."),
    Example("A hard one", "A whale is not a fish. It is a [MASK].", word="mammal"),
)


@cache
def load_recording() -> dict[str, Overview]:
    """Each example's overview, by its text."""
    return msgspec.json.decode(RECORDING_FILE.read_bytes(), type=dict[str, Overview])
