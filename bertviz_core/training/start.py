"""Make a trainer: for a new run, or for a saved one that is to go on."""

from collections.abc import Callable
from pathlib import Path

import torch

from bertviz_core.training import run_files
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.tasks import TaskSetup, build_task
from bertviz_core.training.trainer import Trainer


def make_trainer(
    run: TrainingRun,
    data: TrainingData,
    device: torch.device,
    folder: Path | None = None,
    progress: Callable[[str], None] = lambda doing: None,
) -> Trainer:
    """A run that has frames goes on from the weights and the optimiser state in `folder`."""
    state = run_files.read_training_state(folder) if folder and run.frames else {}
    task_state = {name: tensor for name, tensor in state.items() if not name.startswith("adam/")}
    task = build_task(TaskSetup(run.recipe, data, device, folder if run.frames else None, task_state, progress))
    run.legend = run.legend or task.legend()
    trainer = Trainer(task, run)
    trainer.load_optimizer_state(state)
    return trainer
