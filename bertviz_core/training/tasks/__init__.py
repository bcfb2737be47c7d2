"""What can be trained. Each task is a `base.Task`."""

from bertviz_core.training.tasks.base import Setup, Task
from bertviz_core.training.tasks.finetune import FinetuneTask
from bertviz_core.training.tasks.pretrain import PretrainTask
from bertviz_core.training.tasks.sequences import SequenceTask


def build_task(setup: Setup) -> Task:
    kinds: dict[str, type[Task]] = {"pretrain": PretrainTask, "finetune": FinetuneTask}
    return kinds.get(setup.recipe.task, SequenceTask)(setup)
