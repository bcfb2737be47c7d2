"""The functions that the page sends to the work queue. All start from the same cached link attribution."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from bertviz_core.analysis import question
from bertviz_core.analysis.interventions import link_attribution
from bertviz_core.api import Model
from bertviz_core.server import cache, host
from bertviz_core.server.work_queue import BATCHED
from pages.model import overview
from pages.model.overview import Query
from pages.model.overview_types import Outcome, Overview


def _cached_flow(model: Model, query: Query) -> link_attribution.LinkAttribution:
    return cache.cached(overview.query_flow)(model, *query, save_memory=host.is_class())


def compute_overview(model: Model, query: Query) -> Overview:
    return overview.make_overview(model, _cached_flow(model, query))


def _compute_overviews(requests: list[tuple[Any, ...]]) -> Sequence[Overview]:
    model, queries = requests[0][0], [request[1] for request in requests]
    for one, result in zip(queries, flows := overview.query_flows(model, queries), strict=True):
        cache.put(cache.make_key(overview.query_flow, (model, *one)), result)
    return overview.make_overviews(model, flows)


BATCHED[compute_overview] = _compute_overviews


def compute_outcome(model: Model, query: Query, cuts: tuple[link_attribution.Link, ...]) -> Outcome:
    return overview.outcome_with_cuts(model, _cached_flow(model, query), cuts)


def compute_layer(model: Model, query: Query, *place: Any) -> overview.LayerDetail:
    return overview.layer_detail(model, _cached_flow(model, query), *place)


def compute_best_head(model: Model, query: Query, link: link_attribution.Link) -> int:
    return overview.best_head(model, _cached_flow(model, query), link)


def compute_effect(model: Model, query: Query, link: link_attribution.Link) -> float:
    return float(_cached_flow(model, query).effects[link[0] - 1, link[2], link[1]])


def compute_probs(model: Model, query: Query, cuts: tuple[link_attribution.Link, ...]) -> Tensor:
    result = _cached_flow(model, query)
    last = link_attribution.ablated_hidden_states(model, result.question, cuts, result.hidden_states)[-1:]
    return question.output_kind(model, result.question).display_values(
        link_attribution.logit_lens(model, result.question, last)[0].double()
    )
