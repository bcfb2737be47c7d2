"""Runs a student's code in a child process, under limits of time and memory.

The limits guard against mistakes. They are no defence against malice: the child has the rights of whoever runs this.
"""

import math
import re
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import psutil

from bertviz_core.errors import ExplorerError
from bertviz_core.exercises import wire
from bertviz_core.exercises.calls import BrokenRuleError, Call
from bertviz_core.exercises.submission import FLAGGED_PACKAGES, Submission

MAX_BYTES = 2_000_000_000  # for the whole process, besides the weights that it is sent
MAX_REPLY_NUMBERS = 40_000_000
START_SECONDS, LOAD_SECONDS = 120.0, 15.0
WAITING_FACTOR = 4  # on the clock a call may take so many times its processor time, since the computer may be busy
POLL_SECONDS, LIST_SECONDS = 0.02, 1.0  # between looks at the processes, and between searches for new ones
START = (
    "import gc, sys; gc.disable(); sys.path.insert(0, sys.argv.pop()); from bertviz_core.exercises import child; "
    "del sys.path[0]; gc.freeze(); gc.enable(); child.main()"
)


class CodeError(ExplorerError):
    """The student's code gave no result."""


class NotStartedError(CodeError):
    """It is still a stub, or it is not there."""


class StoppedError(CodeError):
    """Its process passed a limit, or ended."""


class Reply(msgspec.Struct):
    running: bool = False  # the real reply is still to come
    line: int = 0
    outer_line: int = 0  # in the exercise's own code, if `line` is in something that it called
    value: Any = None
    missing: bool = False
    error: str = ""
    text: str = ""
    inside: str = ""  # the part of the solution that raised the error, while it stood in
    printed: str = ""
    imported: list[str] = []


def printable(text: str, limit: int = 2000) -> str:
    """Without what a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "", text[:limit]).strip()


def _family(process: subprocess.Popen) -> list[psutil.Process]:
    """With all that it started. On Windows, a virtual environment's python only starts the real one."""
    with suppress(psutil.Error):
        if process.poll() is None:
            first = psutil.Process(process.pid)
            return [first, *first.children(recursive=True)]
    return []


def _usage(family: list[psutil.Process]) -> tuple[float, int]:
    """Seconds of processor time, and bytes of memory."""
    seconds, memory = 0.0, 0
    for process in family:
        with suppress(psutil.Error):
            seconds, memory = seconds + sum(process.cpu_times()[:2]), memory + process.memory_info().rss
    return seconds, memory


def _end(process: subprocess.Popen, folder: tempfile.TemporaryDirectory) -> None:
    for member in _family(process):
        with suppress(psutil.Error):
            member.kill()
    process.wait()
    folder.cleanup()


class Sandbox:
    """One student's. Its child starts at once and is kept, so that a check does not wait for an import of torch."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.imported: set[str] = set()  # the flagged packages that the loaded code has imported
        self.printed = ""  # in the last call
        self._start()

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _start(self) -> None:
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # for the files that the code writes
        command = [sys.executable, "-B", "-P", "-c", START, str(Path(__file__).parents[2])]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder.name)
        self.close: Callable[[], object] = weakref.finalize(self, _end, self.process, folder)
        self._ready, self._listed_at = False, -math.inf
        self._family: list[psutil.Process] = []
        self._loaded: Submission | None = None

    def _restart(self) -> None:
        self.close()
        self._start()

    def _exchange(self, request: Any, submission: Submission, seconds: float, on_wait: Callable[[], object]) -> Reply:
        """Send a request, and watch the child until it replies. A thread does the talking, since a pipe can block."""
        process, latest, done = self.process, [Reply(running=True)], threading.Event()

        def talk() -> None:
            with suppress(Exception):  # whatever the child sent or did, no reply came
                assert process.stdin
                wire.send(process.stdin, request | {"flagged": FLAGGED_PACKAGES})
                while latest[0].running:
                    reply = msgspec.convert(wire.receive(process.stdout, MAX_REPLY_NUMBERS), Reply)
                    latest[0] = reply if reply.line or not reply.running else latest[0]
            done.set()

        def stopped(what: str, advice: str) -> StoppedError:
            place = submission.locate(latest[0].line)
            return StoppedError(f"{what}{f' in {place}' if place else ''}. {advice}")

        weights = request.get("call", {}).get("weights", {}).values()
        max_bytes, began, used = MAX_BYTES + 2 * sum(one.nbytes for one in weights), time.monotonic(), math.inf
        threading.Thread(target=talk, daemon=True).start()
        try:
            while not done.wait(POLL_SECONDS):
                if time.monotonic() - self._listed_at > LIST_SECONDS:
                    self._family, self._listed_at = _family(process), time.monotonic()
                total, memory = _usage(self._family)
                used = min(used, total)
                if memory > max_bytes:
                    what = f"It took more than {max_bytes / 1e9:.0f} GB of memory, and was stopped"
                    raise stopped(what, "Is a tensor or a list far too large?")
                if total - used > seconds or time.monotonic() - began > WAITING_FACTOR * seconds:
                    raise stopped(
                        f"It ran for more than {seconds:g} seconds, and was stopped", "Does a loop never end?"
                    )
                on_wait()
            if latest[0].running:
                raise stopped("Its process ended with no result", "Does it exit, crash or run out of memory?")
        except BaseException:
            self._restart()
            raise
        self.imported |= set(latest[0].imported).intersection(FLAGGED_PACKAGES)
        self.printed = printable(latest[0].printed)
        return latest[0]

    def load(self, submission: Submission, on_wait: Callable[[], object] = tuple) -> None:
        """Run the file's top level, unless the child holds it already."""
        with self.lock:
            if self.process.poll() is not None or (self.imported and self._loaded is not submission):
                self._restart()  # an import cannot be undone
            if self._loaded is submission:
                return
            if not self._ready:
                try:
                    self._exchange({}, submission, START_SECONDS, on_wait)
                except StoppedError as error:
                    raise ExplorerError("The checker's own process did not start. Is there enough memory?") from error
            self._ready, self._loaded, self.imported = True, None, set()
            request = {"source": submission.source, "folder": submission.folder}
            if (reply := self._exchange(request, submission, LOAD_SECONDS, on_wait)).error:
                advice = 'Experiments of your own belong under “if __name__ == "__main__":”.'
                raise CodeError(f"The file stops before any exercise can run. {_error(reply, submission)} {advice}")
            self._loaded = submission

    def run(
        self, submission: Submission, call: Call, lent: Collection[str] = (), on_wait: Callable[[], object] = tuple
    ) -> Any:
        """What the student's code returns, which may be anything. The solution stands in for the names in `lent`."""
        with self.lock:
            self.load(submission, on_wait)
            reply = self._exchange({"call": vars(call), "lent": list(lent)}, submission, call.seconds, on_wait)
        if reply.missing:
            raise NotStartedError(f"Not started: the file does not define {call.name}.")
        if reply.error == "NotImplementedError" and "raise NotImplementedError" in submission.line(reply.line):
            raise NotStartedError("Not started.")
        if reply.error:
            raise CodeError(_error(reply, submission))
        return reply.value


def _error(reply: Reply, submission: Submission) -> str:
    text, place = " ".join(printable(reply.text, 400).split()).rstrip("."), submission.locate(reply.line)
    if reply.error == BrokenRuleError.__name__:
        return f"{text}."
    where = f" in {place}" if place else ""
    if reply.error == "MemoryError" or "DefaultCPUAllocator" in text:
        return f"It asked for more memory than there is{where}. Is a tensor or a list far too large?"
    if "modified by an inplace operation" in text:
        return (
            f"The gradients cannot be computed{where}, because a tensor that they need was changed in place. "
            "Look in all the code that ran before it for an operation such as x /= y or x.mul_(y), and write x = x / y."
        )
    said = f"{printable(reply.error, 60)}{where}{f': {text}' if text else ''}."
    if place and reply.inside:
        said += f" That happened inside our {printable(reply.inside, 60)}, so look at what this line gives it."
    elif reply.error == "RuntimeError" and re.search(r"\b[qkv]\.T\b", submission.line(reply.line)):
        said += " .T reverses all axes, and .transpose(-2, -1) swaps only the last two."
    if reply.outer_line != reply.line and (caller := submission.locate(reply.outer_line)):
        said += f" That code was called from {caller}, where the mistake may lie."
    return said
