"""What can be trained. Each task is a `base.TrainingTask`."""

from bertviz_core.training.tasks.base import TaskSetup, TrainingTask
from bertviz_core.training.tasks.finetune import FinetuneTask
from bertviz_core.training.tasks.pretrain import PretrainTask
from bertviz_core.training.tasks.sequences import SequenceTask


def build_task(setup: TaskSetup) -> TrainingTask:
    kinds: dict[str, type[TrainingTask]] = {"pretrain": PretrainTask, "finetune": FinetuneTask}
    return kinds.get(setup.recipe.task, SequenceTask)(setup)
