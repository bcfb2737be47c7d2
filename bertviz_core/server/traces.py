"""Tracing a text, which most pages start from, registered so that the queue can batch it."""

from typing import Any

from bertviz_core.analysis.trace import Trace, trace_batch
from bertviz_core.api import Model
from bertviz_core.server.work_queue import BATCHED


def trace_text(model: Model, text: str, pair: str) -> Trace:
    return model.trace(text, pair, truncate=True)


def _trace_texts(requests: list[tuple[Any, ...]]) -> list[Trace]:
    inputs = [model.tokenizer.encode(text, pair, truncate=True) for model, text, pair in requests]
    return trace_batch(requests[0][0], inputs)


BATCHED[trace_text] = _trace_texts
