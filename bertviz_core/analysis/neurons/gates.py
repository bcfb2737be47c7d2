"""Neuron attribution and ablation: which neurons of the feed-forward layers carry an answer?

A neuron is one number of the tap `layers.N.neurons`. A gate of 1 multiplies it at every token. Its effect is the
gradient of the answer's log-odds with respect to that gate, so one backward pass estimates them all. Ablating a neuron
sets its gate to 0, and is exact. In an encoder-decoder, these are the encoder's neurons.
"""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.interventions.ablation import intact_vs_ablated
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.question import Question, head_logits, output_kind
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.tap import Tap

Neuron = tuple[int, int]  # the layer, from 1; and the neuron's index in it, from 0


def validate_neuron(model: LoadedModel, neuron: Any) -> Neuron:
    layers, width = model.config.layers, model.config.ffn_width
    match tuple(neuron) if isinstance(neuron, Iterable) else neuron:
        case (Integral() as layer, Integral() as index) if 1 <= int(layer) <= layers and 0 <= int(index) < width:
            return int(layer), int(index)
    raise ExplorerError(
        f"{quoted(neuron)} is no neuron. Name one as (layer, neuron) in whole numbers: "
        f"a layer from 1 to {layers}, and a neuron from 0 to {width - 1}."
    )


def neuron_gate_tap(gates: Tensor) -> Tap:
    """`gates` is (batch, layers, ffn_width). All tokens of an input share them."""
    by_name = {f"layers.{layer}.neurons": gate[:, None] for layer, gate in enumerate(gates.unbind(1))}
    return lambda name, neurons: neurons * by_name[name] if name in by_name else neurons


class NeuronAttribution(NamedTuple):
    effects: Tensor  # (layers, ffn_width). Above zero, the neuron supports the answer.
    logits: Tensor  # (answers,)

    def table(self) -> pd.DataFrame:
        """A row for each neuron, from the strongest support to the strongest opposition."""
        effects, width = self.effects.flatten(), self.effects.shape[1]
        order = effects.argsort(descending=True, stable=True)
        columns = {"layer": order // width + 1, "neuron": order % width, "effect": effects[order]}
        return pd.DataFrame({name: column.numpy() for name, column in columns.items()})


@torch.enable_grad()
def attribute_neurons(model: LoadedModel, question: Question, follow_top: bool = False) -> NeuronAttribution:
    """With `follow_top`, the model's own answer takes the place of the target, which spares a pass to find it."""
    gates = torch.ones(1, model.config.layers, model.config.ffn_width, device=model.device, requires_grad=True)
    hidden = model.network(*model.collate([question.encode(model)]), tap=neuron_gate_tap(gates))
    logits = head_logits(model, question, hidden[:, question.rows])[0]
    target = int(logits.argmax()) if follow_top else question.target
    (effects,) = torch.autograd.grad(output_kind(model, question).target_score(logits, target), gates)
    model.check_finite(logits[~logits.isneginf()])  # −∞ marks a token at which no answer can start
    return NeuronAttribution(model.check_finite(effects[0]).cpu(), logits.detach().cpu())


@torch.no_grad()
def gated_logits(model: LoadedModel, question: Question, gates: Tensor) -> Tensor:
    """(variants, answers) logits on the CPU, for (variants, layers, ffn_width) gates."""
    hidden = model.run([question.encode(model)] * len(gates), neuron_gate_tap(gates.to(model.device)))
    logits = head_logits(model, question, hidden[:, question.rows])
    model.check_finite(logits[~logits.isneginf()])
    return logits.cpu()


def gates_without(model: LoadedModel, neurons: Iterable[Neuron]) -> Tensor:
    """(layers, ffn_width): 0 for these neurons, and 1 for the others."""
    places = torch.tensor([validate_neuron(model, neuron) for neuron in neurons], dtype=torch.long).view(-1, 2)
    gates = torch.ones(model.config.layers, model.config.ffn_width)
    gates[places[:, 0] - 1, places[:, 1]] = 0
    return gates


def random_neurons(model: LoadedModel, count: int, seed: int = 0, avoid: Iterable[Neuron] = ()) -> list[Neuron]:
    """For a control: neurons drawn from all layers. Those to `avoid` are taken only if too few others are left."""
    width, allowed = model.config.ffn_width, gates_without(model, avoid).flatten()
    order = torch.randperm(len(allowed), generator=torch.Generator().manual_seed(seed))
    order = order[allowed[order].argsort(descending=True, stable=True)]
    return [(place // width + 1, place % width) for place in order[:count].tolist()]


def ablate_neurons(model: LoadedModel, question: Question, neurons: Iterable[Neuron]) -> pd.DataFrame:
    """The top answers, intact and with these neurons ablated: answer, intact, ablated."""
    gates = gates_without(model, neurons)
    before, after = gated_logits(model, question, torch.stack([torch.ones_like(gates), gates]))
    return intact_vs_ablated(model, question, before, after)
