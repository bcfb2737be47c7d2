"""Edge attribution and attention knockout: which attention links carry an answer?

A link is one token, the target (query), attending to another, the source (key), in one layer. A gate of 1 on each link
multiplies that attention weight in all of the layer's heads. A link's effect is the gradient of the answer's log-odds
with respect to its gate, so one backward pass estimates them all. Ablating a link sets its gate to 0, and is exact.
"""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.interventions.ablation import intact_vs_ablated
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.question import Question, head_logits, intact_logits, output_kind
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.tap import Recorder, Tap, chain

Link = tuple[int, int, int]  # the layer, from 1; then the positions of the source (key) and of the target (query)


def link_gate_tap(gates: Tensor) -> Tap:
    """`gates` is (layers, targets, sources). Nothing is renormalised: what a closed link carried is simply lost."""
    by_name = {f"layers.{layer}.weights": gate for layer, gate in enumerate(gates.unbind())}
    return lambda name, weights: weights * by_name[name] if name in by_name else weights


def gate_effects(outputs: Sequence[Tensor], gradients: Sequence[Tensor]) -> Tensor:
    """(outputs, tokens): the gradient that a gate on each token's vector would have, which is gradient · vector."""
    return torch.stack(
        [(one.detach() * grad).sum(dim=-1).flatten() for one, grad in zip(outputs, gradients, strict=True)]
    )


class LinkAttribution(NamedTuple):
    question: Question
    effects: Tensor  # (layers, targets, sources). Above zero, the link supports the answer.
    hidden_states: Tensor  # (layers + 1, tokens, width): what enters each layer, and what leaves the last
    logits: Tensor  # (answers,)
    mlp_effects: Tensor  # (layers, tokens): the same estimate for a gate on each feed-forward step's output

    def table(self, causal: bool = False) -> pd.DataFrame:
        """A row for each link that the model has, the strongest first, for or against."""
        possible = torch.ones_like(self.effects, dtype=torch.bool)
        layer, target, source = (possible.tril() if causal else possible).nonzero().T
        effect = self.effects[layer, target, source]
        order = effect.abs().argsort(descending=True, stable=True)
        columns = {"layer": layer + 1, "source": source, "target": target, "effect": effect}
        return pd.DataFrame({name: column[order].numpy() for name, column in columns.items()})


@torch.enable_grad()
def attribute_links(model: LoadedModel, question: Question, follow_top: bool = False) -> LinkAttribution:
    """With `follow_top`, the question's target becomes the model's own answer, which spares a pass to find it."""
    encoded, recorder = question.encode(model), Recorder("embeddings.output", "layers.*.output")
    gates = torch.ones(model.config.layers, len(encoded), len(encoded), device=model.device, requires_grad=True)
    mlps = Recorder("layers.*.feed_forward_output")
    hidden = model.network(*model.collate([encoded]), tap=chain(link_gate_tap(gates), recorder, mlps))
    logits = head_logits(model, question, hidden[:, question.rows])[0]
    if follow_top:
        question = question._replace(target=int(logits.argmax()))
    score = output_kind(model, question).target_score(logits, question.target)
    effects, *mlp_gradients = torch.autograd.grad(score, [gates, *mlps.values()])
    mlp_effects = gate_effects([*mlps.values()], mlp_gradients)
    parts = model.check_finite(effects), torch.cat(list(recorder.values())), logits, mlp_effects
    return LinkAttribution(question, *(part.detach().cpu() for part in parts))


def validate_links(model: LoadedModel, links: Iterable[Link], tokens: int) -> list[Link]:
    def is_link(link: object) -> bool:
        match link:
            case (Integral() as layer, Integral() as source, Integral() as target):
                return (
                    1 <= int(layer) <= model.config.layers and 0 <= int(source) < tokens and 0 <= int(target) < tokens
                )
        return False

    links = list(links)
    if wrong := [link for link in links if not is_link(link)]:
        raise ExplorerError(
            f"{quoted(wrong[0])} is no link. Give a list of (layer, source, target) in whole numbers: "
            f"a layer from 1 to {model.config.layers}, and positions from 0 to {tokens - 1}."
        )
    return links


@torch.no_grad()
def ablated_hidden_states(
    model: LoadedModel, question: Question, links: Iterable[Link], intact: Tensor | None = None
) -> Tensor:
    """The hidden states with these links ablated. Given the `intact` ones, it skips the layers before the first."""
    encoded, recorder = question.encode(model), Recorder("embeddings.output", "layers.*.output")
    gates = torch.ones(model.config.layers, len(encoded), len(encoded))
    for layer, source, target in (links := validate_links(model, links, len(encoded))):
        gates[layer - 1, target, source] = 0
    tap = chain(link_gate_tap(gates.to(model.device)), recorder)
    if intact is None:
        model.run([encoded], tap)
        return torch.cat(list(recorder.values())).cpu()
    start = min((layer - 1 for layer, _, _ in links), default=model.config.layers)
    model.network.run_layers(intact[start : start + 1].to(model.device), tap=tap, start=start)
    return torch.cat([intact[: start + 1], *(hidden_states.cpu() for hidden_states in recorder.values())])


@torch.no_grad()
def logit_lens(model: LoadedModel, question: Question, hidden_states: Tensor) -> Tensor:
    """(layers, tokens, width) to (layers, answers): the output head on each layer, as if that were the last."""
    rows = model.network.final_norm(hidden_states[:, question.rows].to(model.device))
    return head_logits(model, question, rows).cpu()


def ablate_links(model: LoadedModel, question: Question, links: Iterable[Link]) -> pd.DataFrame:
    """The top answers, intact and with these links ablated: answer, intact, ablated."""
    after = logit_lens(model, question, ablated_hidden_states(model, question, links)[-1:])[0]
    return intact_vs_ablated(model, question, intact_logits(model, question), after)
