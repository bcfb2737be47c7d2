"""Train the runs that ship with the package again: `.venv/bin/python -m scripts.record_runs [NAME ...]`.

Each is the default recipe of its task, but for the one that always masks. The pre-training run is also the model `toy`.
"""

import sys

from bertviz_core.checkpoints.home import RECORDED, TOY
from bertviz_core.cli import main
from bertviz_core.training import run_files

# For each recording, its arguments and the files that are worth shipping. None can be trained further.
HISTORY = {"run.json", "history.json"}
RECORDINGS = {
    "copy": ("copy", {*HISTORY, "config.json", run_files.WEIGHTS}),
    TOY: ("pretrain", set(run_files.FILES) - {run_files.TRAINING_STATE, "data.json"}),
    "always-mask": ("pretrain --masking always-mask", HISTORY),
    "reviews": ("finetune", HISTORY),
}


def record(name: str) -> None:
    arguments, shipped = RECORDINGS[name]
    if main(["train", *arguments.split(), "--device", "cpu", "--out", str(RECORDED / name)]):
        sys.exit(1)
    for path in (RECORDED / name).iterdir():
        if path.name not in shipped:
            path.unlink()


if __name__ == "__main__":
    for name in sys.argv[1:] or RECORDINGS:
        record(name)
