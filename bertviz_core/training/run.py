"""A run as a value: its recipe, its data, and what has happened so far."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from bertviz_core.training.recipe import Recipe

Json = dict[str, Any]

DROPPED = ""  # the label of a row that keeps its place in the batches, but is not trained on
DIVERGED = "Training blew up"  # how such a run's problem begins


@dataclass(frozen=True)
class TrainingData:
    """The user's own text. If it is empty, a task uses its built-in data."""

    documents: list[list[str]] = field(default_factory=list)  # of sentences, for pre-training
    texts: list[str] = field(default_factory=list)  # with a label each, for fine-tuning
    labels: list[str] = field(default_factory=list)
    pairs: list[str] = field(default_factory=list)  # each row's second text, if the rows are pairs
    held_out: int = 0  # so many rows at the end are for scoring alone. With none, the seed chooses some.

    @property
    def characters(self) -> int:
        return sum(len(text) for texts in (*self.documents, self.texts, self.labels, self.pairs) for text in texts)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.as_json()).encode()).hexdigest()

    def as_json(self) -> Json:
        stored = {"documents": self.documents, "texts": self.texts, "labels": self.labels}
        return stored | {name: value for name, value in (("pairs", self.pairs), ("held_out", self.held_out)) if value}


@dataclass
class TrainingRun:
    """docs/training.md describes `legend`, `frames` and `report`."""

    recipe: Recipe
    legend: Json = field(default_factory=dict)  # what the frames' numbers and pictures are of
    frames: list[Json] = field(default_factory=list)  # the history, from step 0
    report: Json = field(default_factory=dict)  # the task's details about the latest weights
    problem: str = ""  # why it stopped early

    @property
    def step(self) -> int:
        return self.frames[-1]["step"] if self.frames else 0

    @property
    def finished(self) -> bool:
        return self.step >= self.recipe.steps

    @property
    def diverged(self) -> bool:
        """Then resuming it would take the same steps to the same end."""
        return self.problem.startswith(DIVERGED)

    def summary(self) -> Json:
        last = self.frames[-1]
        return {
            "steps": last["step"],
            "loss": last["loss"],
            "train_seconds": last["seconds"],
            "metrics": last["metrics"],
        }


def latest_metric(run: TrainingRun, key: str) -> float:
    return run.frames[-1]["metrics"][key]


def baseline_scores(run: TrainingRun) -> dict[str, float]:
    return {score["key"]: score["baseline"] for score in run.legend.get("scores", [])}
