"""What the page asks of the queue. Each starts from the question's links, which are found once."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from bertviz_core.analysis import flow, overview, question
from bertviz_core.analysis.overview import Asked
from bertviz_core.api import Model
from bertviz_core.server import cache, host
from bertviz_core.server.work import BATCHED


def _flow(model: Model, asked: Asked) -> flow.Flow:
    return cache.cached(overview.ask)(model, *asked, save_memory=host.is_class())


def whole(model: Model, asked: Asked) -> overview.Overview:
    return overview.overview(model, _flow(model, asked))


def _wholes(requests: list[tuple[Any, ...]]) -> Sequence[overview.Overview]:
    model, asked = requests[0][0], [request[1] for request in requests]
    for one, found in zip(asked, flows := overview.ask_together(model, asked), strict=True):
        cache.keep(cache.key_of(overview.ask, (model, *one)), found)
    return overview.overviews(model, flows)


BATCHED[whole] = _wholes


def outcome(model: Model, asked: Asked, cuts: tuple[flow.Link, ...]) -> overview.Outcome:
    return overview.outcome(model, _flow(model, asked), cuts)


def layer(model: Model, asked: Asked, *place: Any) -> overview.OpenLayer:
    return overview.open_layer(model, _flow(model, asked), *place)


def best_head(model: Model, asked: Asked, link: flow.Link) -> int:
    return overview.best_head(model, _flow(model, asked), link)


def effect(model: Model, asked: Asked, link: flow.Link) -> float:
    return float(_flow(model, asked).effects[link[0] - 1, link[2], link[1]])


def answers(model: Model, asked: Asked, cuts: tuple[flow.Link, ...]) -> Tensor:
    found = _flow(model, asked)
    last = flow.vectors_without(model, found.question, cuts, found.vectors)[-1:]
    return question.output_of(model, found.question).shown(flow.read_out(model, found.question, last)[0].double())
