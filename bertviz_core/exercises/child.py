"""The process in which a student's code runs. It gets inputs and returns results, and never sees the right ones."""

import io
import math
import os
import sys
import threading
import time
import traceback
from contextlib import redirect_stderr, redirect_stdout
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from bertviz_core.exercises import bert, wire
from bertviz_core.exercises.calls import Call, perform

FILE_NAME = "<my_bert>"
MAX_PRINTED, MAX_NUMBERS = 2000, 10_000_000
LIBRARIES = {module: dict(vars(module)) for module in (math, torch, nn, nn.functional)}


class Printed(io.StringIO):
    """The start of what the student's code prints."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, MAX_PRINTED - self.tell())])
        return len(text)


def _sendable(value: Any, nested: bool = False) -> Any:
    """Tensors and a tuple of them. Anything else becomes a description of itself."""
    if isinstance(value, Tensor):
        return value.to_dense() if value.numel() <= MAX_NUMBERS else f"a tensor of shape {tuple(value.shape)}"
    if isinstance(value, list) and len(value) <= 4 and not nested:
        return [_sendable(item, nested=True) for item in value]
    if isinstance(value, float):
        return torch.tensor(value)
    return "None" if value is None else f"an object of type {type(value).__name__}"


class Child:
    def __init__(self) -> None:
        self.requests, self.replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):  # so that input() and a library's prints leave the pipes alone
            os.dup2(nowhere, descriptor)
        self.sending, self.busy = threading.Lock(), threading.Event()
        self.namespace: dict[str, Any] = {}
        self.modules, self.path = set(sys.modules), list(sys.path)

    def report_lines(self) -> None:
        """The checker may kill this process at any moment, and then names the last line that it heard of."""
        while self.busy.wait():
            time.sleep(0.03)
            frames = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident or 0])
            line = next((line for frame, line in frames if frame.f_code.co_filename == FILE_NAME), 0)
            try:
                with self.sending:
                    if self.busy.is_set():
                        wire.send(self.replies, {"running": True, "line": line or 0})
            except OSError:  # the checker has gone, and nobody else would end an endless loop
                os._exit(1)

    def load(self, source: str, folder: str) -> None:
        """The process is kept from one save to the next, so first undo what the last version of the file did."""
        for module, attributes in LIBRARIES.items():
            vars(module).update(attributes)
        for name in set(sys.modules) - self.modules:
            path = str(vars(sys.modules[name]).get("__file__"))
            if folder and path.startswith(os.path.join(folder, name.partition(".")[0])):  # noqa: PTH118
                del sys.modules[name]
        sys.path[:] = [*self.path, folder] if folder else self.path
        sys.modules["my_bert"] = module = ModuleType("my_bert")
        self.namespace = vars(module)
        self.namespace["__file__"] = os.path.join(folder, "my_bert.py")  # noqa: PTH118
        try:
            exec(compile(source, FILE_NAME, "exec"), self.namespace)
        finally:
            torch.set_default_dtype(torch.float32)
            torch.set_default_device(None)

    def call(self, call: Call, lent: list[str]) -> dict[str, Any]:
        if call.name not in self.namespace:
            return {"missing": True}
        own = {name: self.namespace[name] for name in lent if name in self.namespace}
        self.namespace.update({name: getattr(bert, name) for name in lent})
        try:
            return {"value": _sendable(perform(self.namespace, call))}
        finally:
            for name in lent:
                self.namespace.pop(name, None)
            self.namespace.update(own)

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        reply: dict[str, Any] = {}
        with redirect_stdout(printed := Printed()), redirect_stderr(printed):
            try:
                if "source" in request:
                    self.load(request["source"], request["folder"])
                elif "call" in request:
                    reply = self.call(Call(**request["call"]), request["lent"])
            except BaseException as error:  # sys.exit() too
                frames = list(traceback.walk_tb(error.__traceback__))
                lines = [line for frame, line in frames if frame.f_code.co_filename == FILE_NAME]
                lines += [error.lineno or 0] if isinstance(error, SyntaxError) and error.filename == FILE_NAME else []
                reply = {"error": type(error).__name__, "text": str(error)[:MAX_PRINTED], "line": [0, *lines][-1] or 0}
                reply["outer_line"] = [*lines, 0][0] or 0
                ours = [frame.f_code.co_qualname for frame, _ in frames if frame.f_code.co_filename == bert.__file__]
                reply["inside"] = ours[0].partition(".")[0] if ours else ""
        packages = [name for name in request.get("flagged", []) if name in sys.modules]
        return reply | {"printed": printed.getvalue(), "imported": packages}

    def serve(self) -> None:
        threading.Thread(target=self.report_lines, daemon=True).start()
        try:
            while True:
                request = wire.receive(self.requests)
                self.busy.set()
                reply = self.answer(request)
                with self.sending:
                    self.busy.clear()
                    wire.send(self.replies, reply)
                del request, reply  # they may hold all of BERT's weights
        finally:
            os._exit(0)  # without waiting for threads that the student's code started


def main() -> None:
    torch.set_num_threads(1)  # so that processor time means the same on every computer
    torch.optim.SGD([torch.zeros(1)]).step()  # the first optimizer imports much, which is not the student's time
    for name in [name for name in sys.modules if name.partition(".")[0] == "bertviz_core"]:
        del sys.modules[name]  # if it comes back, the student's code has imported it
    Child().serve()
