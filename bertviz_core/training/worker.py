"""A process that trains saved runs for the server: `python -m bertviz_core.training.worker DEVICE`.

It reads orders from standard input and writes events to standard output, one JSON object a line. It ends when its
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
from bertviz_core.importing import without_collecting

with without_collecting():
    import torch

    from bertviz_core.model.device import choose_device, is_out_of_memory, release_memory
    from bertviz_core.training import saved
    from bertviz_core.training.loop import BlownUp
    from bertviz_core.training.start import make_trainer

SAVE_EVERY = 5.0  # seconds; longer if saving itself is slow


class Paused(Exception):
    """The order to pause came before training had begun."""


def send(**event: Any) -> None:
    print(json.dumps(event), file=sys.__stdout__, flush=True)


def train(order: dict[str, Any], device: torch.device, pause: threading.Event, note: str = "") -> None:
    def progress(doing: str) -> None:
        if pause.is_set():
            raise Paused
        send(doing=doing)

    folder = Path(order["folder"])
    run, data = saved.read_run(folder), saved.read_data(folder)
    run.recipe, run.problem = replace(run.recipe, steps=order["steps"], restarts=tuple(order["restarts"])), ""
    torch.set_num_threads(order["threads"])
    trainer = make_trainer(run, data, device, folder, progress)
    if note:
        run.legend["notes"] = list(dict.fromkeys([*run.legend.get("notes", []), note]))
    send(legend=run.legend, back_to=len(run.frames))
    due = 0.0
    try:
        for frame in trainer.frames(order["until"], pause.is_set):
            send(frame=frame)
            if (now := time.monotonic()) > due and not run.finished:
                saved.write_run(folder, run, data, trainer)
                due = time.monotonic() + max(SAVE_EVERY, 15 * (time.monotonic() - now))
    except BlownUp as error:
        run.problem = str(error)
    saved.write_run(folder, run, data, trainer)


def carry_out(order: dict[str, Any], device: torch.device, pause: threading.Event) -> str:
    """What went wrong, if anything. A GPU that runs out of memory hands over to the CPU, from the last save."""
    try:
        try:
            train(order, device, pause)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            train(order, torch.device("cpu"), pause, "The GPU ran out of memory, so the CPU took over.")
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
    orders: queue.Queue[tuple[dict[str, Any], threading.Event]] = queue.Queue()

    def listen() -> None:
        pause = threading.Event()
        for order in map(json.loads, sys.stdin):
            if "folder" in order:
                orders.put((order, pause := threading.Event()))
            else:
                pause.set()
        os._exit(0)

    torch.optim.AdamW([torch.zeros(1, requires_grad=True)])  # the first optimiser imports for seconds: do it while idle
    threading.Thread(target=listen, daemon=True).start()
    while True:
        order, pause = orders.get()
        send(ended=carry_out(order, choose_device(device_name), pause))
        gc.collect()
        release_memory()


if __name__ == "__main__":
    main(sys.argv[1])
