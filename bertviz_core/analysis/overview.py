"""The whole model at work on one question, as little as one picture needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from bertviz_core.analysis.flow import Flow, Link, flow, read_out, vectors_without
from bertviz_core.analysis.flow_batch import flows, last_vectors_without, read_outs
from bertviz_core.analysis.flow_long import flow_layer_by_layer
from bertviz_core.analysis.layer import Switches, follow, run_layer
from bertviz_core.analysis.outputs import Output
from bertviz_core.analysis.overview_values import Answer as Answer
from bertviz_core.analysis.overview_values import Outcome as Outcome
from bertviz_core.analysis.overview_values import Overview as Overview
from bertviz_core.analysis.overview_values import loudest
from bertviz_core.analysis.question import Question, answer_name, output_of, pose
from bertviz_core.analysis.reader import Reader
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.model.block import Block
from bertviz_core.model.fast_paths import attention_sublayer
from bertviz_core.model.tap import Recorder
from bertviz_core.wording import TIE

MAX_ROWS, MAX_LINKS, MAX_ANSWERS = 16, 45, 5
STRIP = 16  # how many of a vector's numbers are shown
LONG = 200  # tokens, past which there is memory to be saved

Asked = tuple[str, str, str, int | None, int | None]  # text, pair, task, position, answer


def _posed(
    reader: Reader, text: str, pair: str, task: str, token: int | None, target: int | None
) -> tuple[Question, bool]:
    """Only a passage's answer needs a pass of its own to be found. Any other is found on the way."""
    found_on_the_way = target is None and task != "answer"
    return pose(reader, text, pair, task, token, 0 if found_on_the_way else target, True), found_on_the_way


def ask(
    reader: Reader, text: str, pair: str, task: str, token: int | None, target: int | None, save_memory: bool = False
) -> Flow:
    question, follow_top = _posed(reader, text, pair, task, token, target)
    in_layers = save_memory and len(question.encode(reader)) > LONG
    return (flow_layer_by_layer if in_layers else flow)(reader, question, follow_top)


def ask_together(reader: Reader, asked: Sequence[Asked]) -> list[Flow]:
    return flows(reader, *zip(*(_posed(reader, *one) for one in asked), strict=True))


def outcome(reader: Reader, found: Flow, cuts: Sequence[Link] = (), by_layer: bool = True) -> Outcome:
    vectors = vectors_without(reader, found.question, cuts, found.vectors)
    return _outcome(
        reader, found, read_out(reader, found.question, vectors[1:] if by_layer else vectors[-1:]), by_layer
    )


def _outcome(reader: Reader, found: Flow, logits: Tensor, by_layer: bool) -> Outcome:
    question, output = found.question, output_of(reader, found.question)
    shown, intact = output.shown(logits.double()), output.shown(found.logits.double())

    def answer(number: int, layer: int = -1) -> Answer:
        return Answer(number, answer_name(reader, question, number), float(shown[layer, number]))

    top = logits[-1].topk(min(MAX_ANSWERS, int(logits[-1].isfinite().sum()))).indices.tolist()
    top = top if question.target in top else [*top[:-1], question.target]
    guesses = [answer(number, layer) for layer, number in enumerate(logits.argmax(dim=-1).tolist())]
    tied = [layer for layer, row in enumerate(logits, start=1) if by_layer and (row == row.max()).sum() > 1]
    return Outcome(
        answer(question.target), [*map(answer, top)], intact[top].tolist(), guesses if by_layer else [], tied
    )


def strongest(effects: Tensor, count: int) -> list[tuple[int, int, int, float]]:
    """Of (layers, targets, sources) effects, as (layer from 1, source, target, effect)."""
    best = effects.abs().flatten().topk(min(count, effects.numel())).indices
    places = zip(*(index.tolist() for index in torch.unravel_index(best, effects.shape)), strict=True)
    return [(layer + 1, source, target, float(effects[layer, target, source])) for layer, target, source in places]


def rows_to_show(effects: Tensor, always: Sequence[int]) -> list[int]:
    """The tokens on the strongest links. Each run of folded tokens takes a row too."""
    loudness = torch.maximum(effects.abs().amax(dim=(0, 1)), effects.abs().amax(dim=(0, 2)))
    if len(loudness) <= MAX_ROWS:
        return list(range(len(loudness)))
    rows = set(always)
    for position in loudness.argsort(descending=True, stable=True).tolist():
        wider = rows | {position}
        folds = sum(before + 1 not in wider for before in (-1, *wider) if before + 1 < len(loudness))
        rows = wider if len(wider) + folds <= MAX_ROWS else rows
    return sorted(rows)


def _strongest_by_layer(effects: Tensor) -> list[tuple[int, int, int, float]]:
    """Between two different tokens."""
    tokens = effects.shape[-1]
    between_two = (effects * ~torch.eye(tokens, dtype=torch.bool)).flatten(1)
    best = between_two.abs().topk(1).indices
    found = zip(best[:, 0].tolist(), between_two.gather(1, best)[:, 0].tolist(), strict=True)
    return [(layer, at % tokens, at // tokens, effect) for layer, (at, effect) in enumerate(found, start=1)]


def overview(reader: Reader, found: Flow) -> Overview:
    return overviews(reader, [found])[0]


def overviews(reader: Reader, found: Sequence[Flow]) -> list[Overview]:
    """The head reads, for all at once, each layer's output and then the last one's without the featured link."""
    by_layer = [_strongest_by_layer(one.effects) for one in found]
    cut = last_vectors_without(reader, found, [*map(loudest, by_layer)])
    vectors = [torch.cat([one.vectors[1:], last]) for one, last in zip(found, cut, strict=True)]
    logits = read_outs(reader, [one.question for one in found], vectors)
    return [_overview(reader, *each) for each in zip(found, by_layer, logits, strict=True)]


def _overview(reader: Reader, found: Flow, by_layer: list[tuple[int, int, int, float]], logits: Tensor) -> Overview:
    question, encoded = found.question, found.question.encode(reader)
    rows = rows_to_show(found.effects, [question.position, *loudest(by_layer)[1:]])
    among = strongest(found.effects[:, rows][:, :, rows], MAX_LINKS)
    return Overview(
        task=question.task,
        is_score=output_of(reader, question) is Output.REGRESSION,
        width=reader.config.width,
        texts=encoded.texts,
        tokens=encoded.labels,
        ids=encoded.ids,
        position=question.position,
        rows=rows,
        strips=[_strip(vector) for vector in found.vectors[0, rows]],
        links=[(layer, rows[source], rows[target], effect) for layer, source, target, effect in among if effect],
        by_layer=by_layer,
        outcome=_outcome(reader, found, logits[:-1], by_layer=True),
        without_featured=_outcome(reader, found, logits[-1:], by_layer=False),
        reads_all=question.reads_all,
        adds_positions=reader.config.positions == "learned",
    )


def _strip(vector: Tensor) -> list[float]:
    return [float(f"{value:.3g}") for value in vector[:STRIP].tolist()]


@dataclass(frozen=True)
class Step:
    name: str
    strip: list[float]
    length: float


@dataclass(frozen=True)
class OpenLayer:
    """One token's way through one layer, with no link cut."""

    looks_at: list[tuple[int, float]]  # the top three positions by the heads' mean attention, and any that tie
    steps: list[Step]
    best_head: int  # from 1: the one that gives most weight to the source that was asked about


def open_layer(reader: Reader, found: Flow, layer: int, token: int, source: int | None = None) -> OpenLayer:
    run = run_layer(reader, found.vectors, layer, Switches())
    way, mean = follow(reader, run, 1, token), run.seen["weights"][:, token].mean(dim=0)
    first, second = way.after_attention, way.after_feed_forward
    middle = {"attention": first.added, "sum": first.total, "norm": first.result, "feed-forward": second.added}
    before = (
        {"first norm": way.inputs[token]} if reader.config.pre_norm and (layer > 1 or reader.config.first_norm) else {}
    )
    vectors = {"input": first.kept, **before, **middle, "output": second.result}
    third = mean.topk(min(3, len(mean))).values[-1]
    top = mean.topk(int((mean >= third * (1 - TIE)).sum()))
    return OpenLayer(
        [(at, weight) for at, weight in zip(top.indices.tolist(), top.values.tolist(), strict=True) if weight],
        [Step(name, _strip(vector), float(vector.norm())) for name, vector in vectors.items()],
        int(run.seen["weights"][:, token, int(top.indices[0]) if source is None else source].argmax()) + 1,
    )


@torch.no_grad()
def best_head(reader: Reader, found: Flow, link: Link) -> int:
    """From 1: the one that gives this link most weight."""
    (layer, source, target), seen = link, Recorder("weights")
    x = found.vectors[layer - 1 : layer].to(reader.device)
    block = cast(Block, reader.network.layers[layer - 1])
    attention_sublayer(block, x, make_attn_mask(x, None, reader.config.causal), seen, slice(target, target + 1))
    return int(seen["weights"][0, :, 0, source].argmax()) + 1
