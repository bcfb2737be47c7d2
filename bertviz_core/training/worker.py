"""A process that trains saved runs for the server: `python -m bertviz_core.training.worker DEVICE`.

It reads commands from standard input and writes events to standard output, one JSON object a line. It ends when its
input does, so it cannot outlive the server.
"""

import gc
import json
import os
import queue
import signal
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from bertviz_core.errors import ExplorerError
from bertviz_core.importing import gc_paused

with gc_paused():
    import torch

    from bertviz_core.model.device import choose_device, is_out_of_memory, release_memory
    from bertviz_core.training import run_files
    from bertviz_core.training.start import make_trainer
    from bertviz_core.training.trainer import DivergenceError

SAVE_EVERY = 5.0  # seconds; longer if saving itself is slow


class Paused(Exception):
    """The command to pause came before training had begun."""


def send(**event: Any) -> None:
    print(json.dumps(event), file=sys.__stdout__, flush=True)


def train(command: dict[str, Any], device: torch.device, pause: threading.Event, note: str = "") -> None:
    def progress(doing: str) -> None:
        if pause.is_set():
            raise Paused
        send(doing=doing)

    folder = Path(command["folder"])
    run, data = run_files.read_run(folder), run_files.read_data(folder)
    run.recipe, run.problem = replace(run.recipe, steps=command["steps"], restarts=tuple(command["restarts"])), ""
    torch.set_num_threads(command["threads"])
    trainer = make_trainer(run, data, device, folder, progress)
    if note:
        run.legend["notes"] = list(dict.fromkeys([*run.legend.get("notes", []), note]))
    send(legend=run.legend, back_to=len(run.frames))
    next_save = 0.0
    try:
        for frame in trainer.frames(command["until"], pause.is_set):
            send(frame=frame)
            if (now := time.monotonic()) > next_save and not run.finished:
                run_files.write_run(folder, run, data, trainer)
                next_save = time.monotonic() + max(SAVE_EVERY, 15 * (time.monotonic() - now))
    except DivergenceError as error:
        run.problem = str(error)
    run_files.write_run(folder, run, data, trainer)


def run_command(command: dict[str, Any], device: torch.device, pause: threading.Event) -> str:
    """What went wrong, if anything. A GPU that runs out of memory hands over to the CPU, from the last save."""
    try:
        try:
            train(command, device, pause)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            train(command, torch.device("cpu"), pause, "The GPU ran out of memory, so the CPU took over.")
    except Paused:
        pass
    except ExplorerError as error:
        return str(error)
    except MemoryError:
        return "Training ran out of memory. Choose a smaller model."
    return ""


def main(device_name: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    sys.stdout = sys.stderr  # what a library prints must not get between the events
    commands: queue.Queue[tuple[dict[str, Any], threading.Event]] = queue.Queue()

    def listen() -> None:
        pause = threading.Event()
        for command in map(json.loads, sys.stdin):
            if "folder" in command:
                commands.put((command, pause := threading.Event()))
            else:
                pause.set()
        os._exit(0)

    torch.optim.AdamW([torch.zeros(1, requires_grad=True)])  # the first optimiser imports for seconds: do it while idle
    threading.Thread(target=listen, daemon=True).start()
    while True:
        command, pause = commands.get()
        send(ended=run_command(command, choose_device(device_name), pause))
        gc.collect()
        release_memory()


if __name__ == "__main__":
    main(sys.argv[1])
