"""The links that carry an answer.

A link is one token, the target, looking at another, the source, in one layer. Put a gate of 1 on each: it multiplies
that attention weight in all of the layer's heads. A link's effect is the gradient of the answer's log-odds with respect
to its gate, so one backward pass gives them all. That is an estimate. A cut sets the gate to 0, and is exact.
"""

from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.ablation import side_by_side
from bertviz_core.analysis.overview_values import Link as Link
from bertviz_core.analysis.question import Question, head_logits, intact_logits, output_of
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.tap import Recorder, Tap, chain


def gating(gates: Tensor) -> Tap:
    """`gates` is (layers, targets, sources). Nothing is renormalised: what a closed link carried is simply lost."""
    by_name = {f"layers.{layer}.weights": gate for layer, gate in enumerate(gates.unbind())}
    return lambda name, weights: weights * by_name[name] if name in by_name else weights


class Flow(NamedTuple):
    question: Question
    effects: Tensor  # (layers, targets, sources). Above zero, the link speaks for the answer.
    vectors: Tensor  # (layers + 1, tokens, width): what enters each layer, and what leaves the last
    logits: Tensor  # (answers,)

    def table(self, causal: bool = False) -> pd.DataFrame:
        """A row for each link that the model has, the strongest first, for or against."""
        possible = torch.ones_like(self.effects, dtype=torch.bool)
        layer, target, source = (possible.tril() if causal else possible).nonzero().T
        effect = self.effects[layer, target, source]
        order = effect.abs().argsort(descending=True, stable=True)
        columns = {"layer": layer + 1, "source": source, "target": target, "effect": effect}
        return pd.DataFrame({name: column[order].numpy() for name, column in columns.items()})


@torch.enable_grad()
def flow(reader: Reader, question: Question, follow_top: bool = False) -> Flow:
    """With `follow_top`, the question's target becomes the model's own answer, which spares a pass to find it."""
    encoded, seen = question.encode(reader), Recorder("embeddings.output", "layers.*.output")
    gates = torch.ones(reader.config.layers, len(encoded), len(encoded), device=reader.device, requires_grad=True)
    hidden = reader.network(*reader.batch([encoded]), tap=chain(gating(gates), seen))
    logits = head_logits(reader, question, hidden[:, question.rows])[0]
    if follow_top:
        question = question._replace(target=int(logits.argmax()))
    (effects,) = torch.autograd.grad(output_of(reader, question).followed(logits, question.target), gates)
    vectors = torch.cat(list(seen.values())).detach()
    return Flow(question, reader.finite(effects).cpu(), vectors.cpu(), logits.detach().cpu())


def checked_links(reader: Reader, links: Iterable[Link], tokens: int) -> list[Link]:
    def is_link(link: object) -> bool:
        match link:
            case (Integral() as layer, Integral() as source, Integral() as target):
                return (
                    1 <= int(layer) <= reader.config.layers and 0 <= int(source) < tokens and 0 <= int(target) < tokens
                )
        return False

    links = list(links)
    if wrong := [link for link in links if not is_link(link)]:
        raise ExplorerError(
            f"{quoted(wrong[0])} is no link. Give a list of (layer, source, target) in whole numbers: "
            f"a layer from 1 to {reader.config.layers}, and positions from 0 to {tokens - 1}."
        )
    return links


@torch.no_grad()
def vectors_without(reader: Reader, question: Question, links: Iterable[Link], intact: Tensor | None = None) -> Tensor:
    """`Flow.vectors` with these links cut. Given the `intact` ones, it starts at the first layer that has a cut."""
    encoded, seen = question.encode(reader), Recorder("embeddings.output", "layers.*.output")
    gates = torch.ones(reader.config.layers, len(encoded), len(encoded))
    for layer, source, target in (links := checked_links(reader, links, len(encoded))):
        gates[layer - 1, target, source] = 0
    tap = chain(gating(gates.to(reader.device)), seen)
    if intact is None:
        reader.run([encoded], tap)
        return torch.cat(list(seen.values())).cpu()
    start = min((layer - 1 for layer, _, _ in links), default=reader.config.layers)
    reader.network.run_layers(intact[start : start + 1].to(reader.device), tap=tap, start=start)
    return torch.cat([intact[: start + 1], *(vectors.cpu() for vectors in seen.values())])


@torch.no_grad()
def read_out(reader: Reader, question: Question, vectors: Tensor) -> Tensor:
    """(layers, tokens, width) to (layers, answers): the model's head on each, as if that layer were the last."""
    rows = reader.network.final_norm(vectors[:, question.rows].to(reader.device))
    return head_logits(reader, question, rows).cpu()


def cut(reader: Reader, question: Question, links: Iterable[Link]) -> pd.DataFrame:
    """The top answers, intact and with these links closed: answer, intact, ablated."""
    after = read_out(reader, question, vectors_without(reader, question, links)[-1:])[0]
    return side_by_side(reader, question, intact_logits(reader, question), after)
