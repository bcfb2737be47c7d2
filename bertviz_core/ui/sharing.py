"""One model for a room full of visitors.

A short text costs little more than reading the weights, so those that arrive together go through in one batch. Large
passes take turns in a lane of their own, which bounds their memory and never holds up the short ones.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from torch import Tensor

from bertviz_core.analysis.reader import Reader
from bertviz_core.analysis.trace import Trace, trace, trace_batch
from bertviz_core.api import Model
from bertviz_core.model.device import give_memory_back
from bertviz_core.model.tap import Tap, no_tap
from bertviz_core.text.encoded import Encoded

T = TypeVar("T")

SHORT = 64  # tokens
BATCH_TOKENS = 320  # with the padding; larger batches were no quicker for each text
LARGE_PASSES = threading.BoundedSemaphore(2)  # two, so that one visitor cannot fill the lane


class Batcher(Generic[T]):
    """Nobody waits for company. Whoever finds the model free takes along all who queued while it was busy."""

    def __init__(self, run: Callable[[Reader, list[Encoded]], list[T]]) -> None:
        self.run = run
        self.queue: list[tuple[Encoded, Future[T]]] = []
        self.turn, self.busy = threading.Condition(), False

    def __call__(self, reader: Reader, encoded: Encoded) -> T:
        own: Future[T] = Future()
        with self.turn:
            self.queue.append((encoded, own))
        while batch := self._wait_for_turn(own):
            try:
                results = self.run(reader, [encoded for encoded, _ in batch])
                for (_, future), result in zip(batch, results, strict=True):
                    future.set_result(result)
            except BaseException as error:
                for _, future in batch:
                    future.set_exception(error)
            with self.turn:
                self.busy = False
                self.turn.notify_all()
        return own.result()

    def _wait_for_turn(self, own: Future[T]) -> list[tuple[Encoded, Future[T]]]:
        """Nothing, if another's batch has answered. Else the oldest request, and those nearest to it in length."""
        with self.turn:
            self.turn.wait_for(lambda: own.done() or not self.busy)
            if own.done():
                return []
            length = len(self.queue[0][0])
            batch = sorted(self.queue, key=lambda request: abs(len(request[0]) - length))
            while len(batch) * max(len(encoded) for encoded, _ in batch) > BATCH_TOKENS:
                batch.pop()
            taken = {future for _, future in batch}
            self.queue, self.busy = [request for request in self.queue if request[1] not in taken], True
            return batch


def _last_vectors(reader: Reader, inputs: list[Encoded]) -> list[Tensor]:
    rows = Reader.run(reader, inputs)
    return [rows[row : row + 1, : len(encoded)].clone() for row, encoded in enumerate(inputs)]


def _traces(reader: Reader, inputs: list[Encoded]) -> list[Trace]:
    return trace_batch(Reader(reader.name, reader.network, reader.tokenizer), inputs)  # a batch skips the large lane


@dataclass(frozen=True, eq=False, repr=False)
class SharedModel(Model):
    traces: Batcher[Trace] = field(default_factory=lambda: Batcher(_traces))
    passes: Batcher[Tensor] = field(default_factory=lambda: Batcher(_last_vectors))

    @classmethod
    def of(cls, model: Model) -> "SharedModel":
        return cls(model.name, model.network, model.tokenizer, model.examples)

    def trace(self, text: str, pair: str | None = None, truncate: bool = False, *, tap: Tap = no_tap) -> Trace:
        encoded = self.tokenizer.encode(text, pair, truncate)
        return self.traces(self, encoded) if tap is no_tap and len(encoded) <= SHORT else trace(self, encoded, tap)

    def run(self, inputs: Sequence[Encoded], tap: Tap = no_tap) -> Tensor:
        tokens = len(inputs) * max(map(len, inputs))
        if tap is no_tap and len(inputs) == 1 and tokens <= SHORT:
            return self.passes(self, inputs[0])
        with LARGE_PASSES if tokens > 2 * SHORT else nullcontext():
            hidden = super().run(inputs, tap)
        if len(inputs) == 1 and tokens > 2 * SHORT:  # a sweep's batches are left to reuse each other's memory
            give_memory_back()
        return hidden
