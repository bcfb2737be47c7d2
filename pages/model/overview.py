"""Reduces a link attribution to what the picture shows: the strongest links, the answers and the logit lens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor

from bertviz_core.analysis.interventions.link_attribution import (
    Link,
    LinkAttribution,
    ablated_hidden_states,
    attribute_links,
    logit_lens,
)
from bertviz_core.analysis.layer_activations import LayerSwitches, run_layer, token_activations
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.analysis.question import Question, Written, answer_name, make_target, output_kind
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.model.block import Block
from bertviz_core.model.fast_paths import attention_sublayer
from bertviz_core.model.tap import Recorder
from bertviz_core.wording import TIE_TOLERANCE
from pages.model.batched_flow import batched_final_hidden_without, batched_flow, batched_logit_lens
from pages.model.checkpointed_flow import checkpointed_flow
from pages.model.overview_types import Outcome, Overview, ScoredAnswer, strongest_of

MAX_ROWS, MAX_LINKS, MAX_ANSWERS = 16, 45, 5
STRIP_LENGTH = 16  # how many of a vector's numbers are shown
CHECKPOINTING_MIN_TOKENS = 200  # a shorter text needs little memory anyway

Query = tuple[str, str, str, int | Written | None, int | None]  # text, pair, task, position, answer


def _make_question(
    model: LoadedModel, text: str, pair: str, task: str, token: int | Written | None, target: int | None
) -> tuple[Question, bool]:
    """Also returns whether the attribution's own forward pass should pick the top answer, which saves a pass."""
    follow_top = target is None and task != "answer"
    return make_target(model, text, pair, task, token, 0 if follow_top else target, True), follow_top


def query_flow(
    model: LoadedModel,
    text: str,
    pair: str,
    task: str,
    token: int | Written | None,
    target: int | None,
    save_memory: bool = False,
) -> LinkAttribution:
    question, follow_top = _make_question(model, text, pair, task, token, target)
    use_checkpointing = save_memory and len(question.encode(model)) > CHECKPOINTING_MIN_TOKENS
    return (checkpointed_flow if use_checkpointing else attribute_links)(model, question, follow_top)


def query_flows(model: LoadedModel, queries: Sequence[Query]) -> list[LinkAttribution]:
    return batched_flow(model, *zip(*(_make_question(model, *one) for one in queries), strict=True))


def outcome_with_cuts(
    model: LoadedModel, result: LinkAttribution, cuts: Sequence[Link] = (), by_layer: bool = True
) -> Outcome:
    vectors = ablated_hidden_states(model, result.question, cuts, result.hidden_states)
    return _outcome_from_logits(
        model, result, logit_lens(model, result.question, vectors[1:] if by_layer else vectors[-1:]), by_layer
    )


def _outcome_from_logits(model: LoadedModel, result: LinkAttribution, logits: Tensor, by_layer: bool) -> Outcome:
    question, output = result.question, output_kind(model, result.question)
    shown, intact = output.display_values(logits.double()), output.display_values(result.logits.double())

    def answer(number: int, layer: int = -1) -> ScoredAnswer:
        return ScoredAnswer(number, answer_name(model, question, number), float(shown[layer, number]))

    top = logits[-1].topk(min(MAX_ANSWERS, int(logits[-1].isfinite().sum()))).indices.tolist()
    top = top if question.target in top else [*top[:-1], question.target]
    guesses = [answer(number, layer) for layer, number in enumerate(logits.argmax(dim=-1).tolist())]
    return Outcome(answer(question.target), [*map(answer, top)], intact[top].tolist(), guesses if by_layer else [])


def strongest_links(effects: Tensor, count: int) -> list[tuple[int, int, int, float]]:
    """Of (layers, targets, sources) effects, as (layer from 1, source, target, effect)."""
    best = effects.abs().flatten().topk(min(count, effects.numel())).indices
    places = np.transpose(np.unravel_index(best.numpy(), effects.shape)).tolist()  # torch's own would import sympy
    return [(layer + 1, source, target, float(effects[layer, target, source])) for layer, target, source in places]


def rows_to_show(effects: Tensor, always: Sequence[int]) -> list[int]:
    """The tokens on the strongest links, in `MAX_ROWS` rows. Each stretch of omitted tokens takes a row too."""
    strength = torch.maximum(effects.abs().amax(dim=(0, 1)), effects.abs().amax(dim=(0, 2)))
    if len(strength) <= MAX_ROWS:
        return list(range(len(strength)))
    rows = set(always)
    for position in strength.argsort(descending=True, stable=True).tolist():
        wider = rows | {position}
        folds = sum(before + 1 not in wider for before in (-1, *wider) if before + 1 < len(strength))
        rows = wider if len(wider) + folds <= MAX_ROWS else rows
    return sorted(rows)


def _strongest_by_layer(effects: Tensor) -> list[tuple[int, int, int, float]]:
    """Each layer's strongest link between two different tokens."""
    tokens = effects.shape[-1]
    between_two = (effects * ~torch.eye(tokens, dtype=torch.bool)).flatten(1)
    best = between_two.abs().topk(1).indices
    places = zip(best[:, 0].tolist(), between_two.gather(1, best)[:, 0].tolist(), strict=True)
    return [(layer, at % tokens, at // tokens, effect) for layer, (at, effect) in enumerate(places, start=1)]


def make_overview(model: LoadedModel, result: LinkAttribution) -> Overview:
    return make_overviews(model, [result])[0]


def make_overviews(model: LoadedModel, results: Sequence[LinkAttribution]) -> list[Overview]:
    """One batch gives every question's logit lens, and its answer with the strongest link cut."""
    by_layer = [_strongest_by_layer(one.effects) for one in results]
    cut = batched_final_hidden_without(model, results, [*map(strongest_of, by_layer)])
    vectors = [torch.cat([one.hidden_states[1:], last]) for one, last in zip(results, cut, strict=True)]
    logits = batched_logit_lens(model, [one.question for one in results], vectors)
    return [_assemble_overview(model, *each) for each in zip(results, by_layer, logits, strict=True)]


def _assemble_overview(
    model: LoadedModel, result: LinkAttribution, by_layer: list[tuple[int, int, int, float]], logits: Tensor
) -> Overview:
    question, encoded = result.question, result.question.encode(model)
    rows = rows_to_show(result.effects, [question.position, *strongest_of(by_layer)[1:]])
    among = strongest_links(result.effects[:, rows][:, :, rows], MAX_LINKS)
    return Overview(
        task=question.task,
        is_score=output_kind(model, question) is OutputKind.REGRESSION,
        width=model.config.width,
        texts=encoded.texts,
        tokens=encoded.labels,
        ids=encoded.ids,
        position=question.position,
        rows=rows,
        strips=[_strip(vector) for vector in result.hidden_states[0, rows]],
        links=[(layer, rows[source], rows[target], effect) for layer, source, target, effect in among if effect],
        by_layer=by_layer,
        mlp_effects=[*map(_rounded, result.mlp_effects[:, rows])],
        outcome=_outcome_from_logits(model, result, logits[:-1], by_layer=True),
        without_featured=_outcome_from_logits(model, result, logits[-1:], by_layer=False),
        reads_all=question.pools_all_tokens,
        adds_positions=model.config.positions == "learned",
        causal=model.config.causal,
    )


def _rounded(values: Tensor) -> list[float]:
    return [float(f"{value:.3g}") for value in values.tolist()]


def _strip(vector: Tensor) -> list[float]:
    return _rounded(vector[:STRIP_LENGTH])


@dataclass(frozen=True)
class VectorStep:
    name: str
    strip: list[float]
    length: float


@dataclass(frozen=True)
class LayerDetail:
    """One token's activations in one layer, with no link cut."""

    looks_at: list[tuple[int, float]]  # the top three positions by the heads' mean attention, and any that tie
    steps: list[VectorStep]
    best_head: int  # from 1: the one that gives most weight to the source that was asked about


def layer_detail(
    model: LoadedModel, result: LinkAttribution, layer: int, token: int, source: int | None = None
) -> LayerDetail:
    run = run_layer(model, result.hidden_states, layer, LayerSwitches())
    activations, mean = token_activations(model, run, 1, token), run.activations["weights"][:, token].mean(dim=0)
    first, second = activations.after_attention, activations.after_feed_forward
    middle = {"attention": first.added, "sum": first.total, "norm": first.result, "feed-forward": second.added}
    before = (
        {"first norm": activations.attention_input[token]}
        if model.config.pre_norm and (layer > 1 or model.config.first_norm)
        else {}
    )
    vectors = {"input": first.kept, **before, **middle, "output": second.result}
    third = mean.topk(min(3, len(mean))).values[-1]
    top = mean.topk(int((mean >= third * (1 - TIE_TOLERANCE)).sum()))
    return LayerDetail(
        [(at, weight) for at, weight in zip(top.indices.tolist(), top.values.tolist(), strict=True) if weight],
        [VectorStep(name, _strip(vector), float(vector.norm())) for name, vector in vectors.items()],
        int(run.activations["weights"][:, token, int(top.indices[0]) if source is None else source].argmax()) + 1,
    )


@torch.no_grad()
def best_head(model: LoadedModel, result: LinkAttribution, link: Link) -> int:
    """The head, from 1, that gives this link the most attention weight."""
    (layer, source, target), recorder = link, Recorder("weights")
    x = result.hidden_states[layer - 1 : layer].to(model.device)
    block = cast(Block, model.network.layers[layer - 1])
    attention_sublayer(block, x, make_attn_mask(x, None, model.config.causal), recorder, slice(target, target + 1))
    return int(recorder["weights"][0, :, 0, source].argmax()) + 1
