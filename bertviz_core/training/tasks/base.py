"""What the training loop needs from a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import Json, TrainingData

INITIAL_WEIGHTS, BATCHES, HELD_OUT, EPOCHS = range(4)  # separate streams of randomness


@dataclass(frozen=True)
class TaskSetup:
    recipe: Recipe
    data: TrainingData
    device: torch.device
    checkpoint: Path | None = None  # the folder with the weights to go on from
    state: dict[str, Tensor] = field(default_factory=dict)  # tensors that the task wants back when it is resumed
    progress: Callable[[str], None] = lambda doing: None


class TrainingTask(ABC):
    network: nn.Module
    betas = (0.9, 0.98)
    weight_decay = 0.01
    warmup_steps = 50  # steps
    decay_fraction = 0.25  # of the steps, at the end

    def __init__(self, setup: TaskSetup) -> None:
        self.recipe, self.device, self.state = setup.recipe, setup.device, dict(setup.state)

    def generator(self, stream: int, index: int = 0) -> torch.Generator:
        """Each step has its own generator, so a run that was paused draws the same batches as one that was not."""
        return torch.Generator().manual_seed(self.seed(stream, index))

    def seed(self, stream: int, index: int = 0) -> int:
        return int(np.random.SeedSequence([self.recipe.seed, stream, index]).generate_state(1)[0])

    @abstractmethod
    def loss(self, step: int) -> Tensor:
        """The loss on that step's batch. Batches are drawn on the CPU, so they are the same on every device."""

    @abstractmethod
    def evaluate(self, step: int, previous: Json | None) -> Json:
        """A frame's held-out `metrics` and its pictures."""

    @abstractmethod
    def legend(self) -> Json:
        """What all frames share: the names of the scores, their baselines, and the pictures' labels."""

    def report(self) -> Json:
        """Details about the latest weights, for the page."""
        return {}

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the network."""
