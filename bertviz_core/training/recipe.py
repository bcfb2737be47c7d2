"""Everything that decides a run, apart from the user's own data."""

import math
import os
from dataclasses import dataclass, fields, replace
from pathlib import PureWindowsPath
from typing import Any

from bertviz_core.checkpoints.catalogue import short_name
from bertviz_core.checkpoints.home import SHIPPED_MODELS
from bertviz_core.checkpoints.hub.cache import is_repo_id
from bertviz_core.checkpoints.sources import split_tokenizer
from bertviz_core.errors import RunError, quoted
from bertviz_core.model.encoder_decoder import POSITION_KINDS

SEQUENCE_TASKS = ("copy", "reverse", "sort")
TASKS = (*SEQUENCE_TASKS, "pretrain", "finetune")
MAX_STEPS = 100_000
ENCODERS = (  # the catalogue's pre-trained ones, to fine-tune
    *("bert-tiny", "bert-base-uncased", "bert-base-cased", "bert-base-multilingual-cased", "distilbert-base-uncased"),
    *("roberta-base", "xlm-roberta-base", "ModernBERT-base"),
)

CHOICES = {
    "task": TASKS,
    "size": ("small", "medium", "full"),
    "positions": POSITION_KINDS,
    "direction": ("both", "left-to-right"),
    "masking": ("80-10-10", "always-mask"),
    "schedule": ("joint", "mlm-first"),
    "weights": ("all", "frozen", "random"),
}


@dataclass(frozen=True)
class Recipe:
    task: str
    steps: int
    lr: float
    seed: int = 0
    size: str = "small"  # for all but fine-tuning
    positions: str = "sinusoidal"  # for the sequence tasks
    direction: str = "both"  # for pre-training, as are the next two
    masking: str = "80-10-10"
    schedule: str = "joint"
    base: str = "bert-tiny"  # for fine-tuning: the model to start from, and which of its weights learn
    weights: str = "all"
    restarts: tuple[int, ...] = ()  # the steps at which the run had finished, and was given more

    def __post_init__(self) -> None:
        for name, options in CHOICES.items():
            if getattr(self, name) not in options:
                raise RunError(f"The {name} must be one of {', '.join(options)}, not {quoted(getattr(self, name))}.")
        for name, low, high in (("steps", 1, MAX_STEPS), ("seed", 0, 2**32 - 1)):
            if type(value := getattr(self, name)) is not int or not low <= value <= high:
                raise RunError(f"The {name} must be a whole number from {low} to {high:,}, not {quoted(value)}.")
        if not isinstance(self.lr, int | float) or not 0 < self.lr < math.inf:
            raise RunError(f"The learning rate must be a number above 0, such as 0.001, not {quoted(self.lr)}.")
        if not isinstance(self.base, str) or not all(type(at) is int and 0 < at < self.steps for at in self.restarts):
            raise RunError("The recipe's base or restarts make no sense.")

    @classmethod
    def preset(cls, task: str, **changes: Any) -> "Recipe":
        """The steps and the learning rate that were measured to work, unless `changes` names others."""
        recipe = cls(task, 1, 1.0, **{name: value for name, value in changes.items() if name not in ("steps", "lr")})
        steps, lr = recipe._default_steps_and_lr()
        return replace(recipe, steps=changes.get("steps", steps), lr=changes.get("lr", lr))

    def _default_steps_and_lr(self) -> tuple[int, float]:
        if self.task == "finetune":
            if self.weights == "frozen":
                return (240 if self.has_small_base else 600), 1e-3
            if self.has_small_base:
                return 240, 3e-4
            return 120, (1e-4 if self.weights == "random" else 3e-5)
        if self.task == "pretrain":
            return {"small": (1200, 3e-3), "medium": (1200, 2e-3), "full": (2000, 5e-4)}[self.size]
        sorting = self.task == "sort"
        return {
            "small": (800 if sorting else 240, 1e-2),
            "medium": (1000 if sorting else 300, 3e-3),
            "full": (2000 if sorting else 400, 1e-4),
        }[self.size]

    @property
    def has_small_base(self) -> bool:
        trained_here = self.base.startswith("run:") or os.path.isfile(f"{self.base}/run.json")  # noqa: PTH113
        return trained_here or short_name(self.base) in ("bert-tiny", *SHIPPED_MODELS)

    @property
    def is_heavy(self) -> bool:
        """Whether more than one CPU thread would pay."""
        return not self.has_small_base if self.task == "finetune" else self.size == "full"

    def extended(self, more: int) -> "Recipe":
        return replace(self, steps=self.steps + more, restarts=(*self.restarts, self.steps))

    def stage_bounds(self, step: int) -> tuple[int, int]:
        """The first and the last step of the stage that `step` (from 0) lies in. Each restart begins a stage."""
        edges = (0, *self.restarts, self.steps)
        return max(edge for edge in edges if edge <= step), min(edge for edge in edges if edge > step)

    @property
    def frame_every(self) -> int:
        """Steps between two frames: about sixty frames, or fewer where a frame costs as much as many steps."""
        frames = 24 if self.task == "finetune" and self.weights != "frozen" else 60
        return max(1, self.stage_bounds(0)[1] // frames, self.steps // 400)

    @property
    def base_name(self) -> str:
        """Other people may see a run, so a folder is shown by its name, without its path."""
        if self.base.startswith("run:"):
            return "own BERT"
        model = split_tokenizer(self.base)[0]
        return model if is_repo_id(model) else PureWindowsPath(model).name  # this splits at both kinds of slash

    @property
    def title(self) -> str:
        """The task, and whatever differs from its defaults."""
        plain, words = (
            Recipe(self.task, 1, 1.0),
            {"positions": "{} positions", "weights": "{} weights", "seed": "seed {}"},
        )
        names = [field.name for field in fields(self) if field.name not in ("task", "steps", "lr", "restarts", "base")]
        notes = [words.get(n, "{}").format(getattr(self, n)) for n in names if getattr(self, n) != getattr(plain, n)]
        if self.task == "finetune":
            notes = [self.base_name, *(["all weights"] if self.weights == "all" else []), *notes]
        if self.lr != self._default_steps_and_lr()[1]:
            notes.append(f"rate {self.lr:g}")
        name = {"pretrain": "Pre-train", "finetune": "Fine-tune"}.get(self.task, self.task.capitalize())
        return ", ".join([name, *notes]).replace("none positions", "no positions")
