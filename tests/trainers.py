"""What the tests of the trainer share."""

import time

import torch

from bertviz_core.checkpoints.files import read_tensors
from bertviz_core.training import run_files
from bertviz_core.training.run import TrainingData, TrainingRun
from bertviz_core.training.start import make_trainer
from tests.browser.driving import PATIENCE

CPU = torch.device("cpu")
CORRECTED_ROWS = TrainingData(  # as Train again gives them: here in pairs, with the test rows at the end
    texts=[f"i like {'cricket ' * (row % 4)}{'chess ' * (row // 4)}" for row in range(40)],
    labels=["yes", "no"] * 20,
    pairs=["i am a teacher"] * 40,
    held_out=10,
)


def train(recipe, folder=None, until=None):
    """An unbroken run in this process, on one thread like a worker. Returns its trainer."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads if recipe.is_heavy else 1)
    try:
        trainer = make_trainer(TrainingRun(recipe), TrainingData(), CPU)
        list(trainer.frames(recipe.steps if until is None else until))
    finally:
        torch.set_num_threads(threads)
    if folder:
        run_files.write_run(folder, trainer.run, TrainingData(), trainer)
    return trainer


def curves(run):
    """Each step's frame, without its timing."""
    return {frame["step"]: frame | {"seconds": None} for frame in run.frames}


def assert_same_weights(folder, trainer):
    torch.testing.assert_close(
        read_tensors(folder / run_files.WEIGHTS), trainer.task.network.state_dict(), rtol=0, atol=0
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE / 1000
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
