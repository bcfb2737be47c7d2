"""Which neurons are switched off, as a link spells it, and the answer without them."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd
import torch

from bertviz_core.analysis.interventions.ablation import intact_vs_ablated
from bertviz_core.analysis.interventions.cached_forward import batch_size
from bertviz_core.analysis.neurons.gates import Neuron, gated_logits, gates_without, random_neurons
from bertviz_core.analysis.progress import Progress
from bertviz_core.analysis.question import Question, output_kind
from bertviz_core.api import Model
from bertviz_core.model.config import Config
from bertviz_core.ui.settings import Settings, range_parser

NOTHING = "none"  # as the setting `off`: every neuron is on, although the page would switch one off by default


def neuron_key(neuron: Neuron) -> str:
    return f"{neuron[0]}-{neuron[1]}"


def parse_neuron(config: Config, key: str) -> Neuron:
    layer, index = key.split("-")
    return range_parser(1, config.layers)(layer), range_parser(0, config.ffn_width - 1)(index)


def chosen_neuron(settings: Settings, config: Config, default: Neuron) -> Neuron:
    expected = f"a layer and a neuron, from 1-0 to {config.layers}-{config.ffn_width - 1}"
    return settings.parsed("neuron", default, lambda key: parse_neuron(config, key), expected)


class SwitchedOff(NamedTuple):
    """A link spells it as in "8-842,10": neuron 842 of layer 8, and all of layer 10."""

    neurons: frozenset[Neuron] = frozenset()
    layers: frozenset[int] = frozenset()

    def __str__(self) -> str:
        return ",".join([*map(neuron_key, sorted(self.neurons)), *map(str, sorted(self.layers))]) or NOTHING

    def holds(self, neuron: Neuron) -> bool:
        return neuron in self.neurons or neuron[0] in self.layers

    def toggled(self, neuron: Neuron) -> "SwitchedOff":
        """A neuron that is off with its whole layer brings that layer back."""
        if neuron[0] in self.layers:
            return self._replace(layers=self.layers - {neuron[0]})
        return self._replace(neurons=self.neurons ^ {neuron})

    def every_neuron(self, config: Config) -> list[Neuron]:
        whole = ((layer, index) for layer in sorted(self.layers) for index in range(config.ffn_width))
        return [*sorted(self.neurons), *whole]

    def in_python(self, config: Config) -> str:
        whole = (f"*(({layer}, n) for n in range({config.ffn_width}))" for layer in sorted(self.layers))
        return f"[{', '.join([*map(str, sorted(self.neurons)), *whole])}]"


def switched_off(settings: Settings, config: Config, default: Collection[Neuron]) -> SwitchedOff:
    def parse(value: str) -> SwitchedOff:
        keys = [] if value == NOTHING else value.split(",")
        layers = frozenset(range_parser(1, config.layers)(key) for key in keys if "-" not in key)
        neurons = (parse_neuron(config, key) for key in keys if "-" in key)
        return SwitchedOff(frozenset(neuron for neuron in neurons if neuron[0] not in layers), layers)

    expected = "neurons or whole layers of this model, such as 1-5,2"
    return settings.parsed("off", SwitchedOff(frozenset(default)), parse, expected)


def answers_without(model: Model, question: Question, off: SwitchedOff, seed: int) -> pd.DataFrame:
    """The top answers: intact, with `off` ablated, and with as many random neurons ablated in their place."""
    neurons = off.every_neuron(model.config)
    variants = [[], neurons, random_neurons(model, len(neurons), seed, avoid=neurons)]
    gates = torch.stack([gates_without(model, variant) for variant in variants])
    intact, ablated, random = gated_logits(model, question, gates)
    return intact_vs_ablated(model, question, intact, ablated, random=random)


def answer_without_each_layer(model: Model, question: Question, seed: str, progress: Progress) -> pd.Series:
    """The target's probability or score: "intact", without each layer by its number, and "random" as the control."""
    layers, width = model.config.layers, model.config.ffn_width
    without_one = (1 - torch.eye(layers))[..., None].expand(-1, -1, width)
    random = gates_without(model, random_neurons(model, width, int(seed)))
    gates = torch.cat([torch.ones(1, layers, width), without_one, random[None]])
    values: list[float] = []
    for batch in gates.split(batch_size(model, len(question.encode(model)))):
        progress(len(values), len(gates))
        logits = gated_logits(model, question, batch).double()
        values += output_kind(model, question).display_values(logits)[:, question.target].tolist()
    return pd.Series(values, ["intact", *range(1, layers + 1), "random"])
