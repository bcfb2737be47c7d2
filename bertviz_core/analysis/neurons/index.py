"""The top texts of all neurons at once, from one pass over a corpus."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.neurons.activations import ordinary_tokens, tally_notes, text_batches
from bertviz_core.analysis.neurons.gates import Neuron
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.errors import TextError
from bertviz_core.text.encoded import Encoded

TOP_TEXTS = 10


@dataclass(frozen=True, eq=False)
class NeuronIndex:
    """A text's peak is a neuron's highest activation on any of its tokens, special ones aside.

    A gated MLP's neurons swing as far below zero as above, so there a second side holds the lowest activations.
    """

    texts: Sequence[str]
    top: Tensor  # (sides, layers, ffn_width, TOP_TEXTS or fewer): the numbers of the texts with the highest peaks
    mean_peaks: Tensor  # (sides, layers, ffn_width), over all texts
    notes: Sequence[str] = ()

    def top_texts(self, neuron: Neuron, lowest: bool = False) -> list[str]:
        return [self.texts[number] for number in self.top[int(lowest), neuron[0] - 1, neuron[1]].tolist()]

    def mean_peak(self, neuron: Neuron, lowest: bool = False) -> float:
        return float(self.mean_peaks[int(lowest), neuron[0] - 1, neuron[1]])


def _peaks(model: LoadedModel, inputs: Sequence[Encoded], signs: Sequence[int]) -> Tensor:
    """(batch, sides, layers, ffn_width), each side times its sign."""
    left_out, layers = ~ordinary_tokens(model, inputs).to(model.device)[..., None], []

    def tap(name: str, tensor: Tensor) -> Tensor:
        if name.endswith(".neurons"):
            sides = [(sign * tensor).masked_fill_(left_out, -math.inf).amax(dim=1) for sign in signs]
            layers.append(torch.stack(sides, dim=1))
        return tensor

    model.check_finite(model.run(inputs, tap))
    return torch.stack(layers, dim=2).cpu()


def index_neurons(model: LoadedModel, texts: Sequence[str], progress: Progress = no_progress) -> NeuronIndex:
    model.require_native()
    texts, config, tally = list(dict.fromkeys(texts)), model.config, Counter[str]()
    signs = [1, -1] if config.gated else [1]
    sums, count = torch.zeros(len(signs), config.layers, config.ffn_width), 0
    best, top = torch.empty(*sums.shape, 0), torch.empty(*sums.shape, 0, dtype=torch.int32)
    for numbered, inputs in text_batches(model, texts, tally):
        progress(tally["texts"] - len(inputs), len(texts))
        has_peak = ordinary_tokens(model, inputs).any(dim=1)
        peaks = _peaks(model, inputs, signs)[has_peak].movedim(0, -1)
        numbers = torch.tensor([number for number, _ in numbered], dtype=torch.int32)[has_peak]
        sums, count = sums + peaks.sum(dim=-1), count + len(numbers)
        best, kept = torch.cat([best, peaks], dim=-1).topk(min(TOP_TEXTS, count))
        top = torch.cat([top, numbers.expand_as(peaks)], dim=-1).gather(-1, kept)
    if not count:
        raise TextError("This model's vocabulary can spell nothing in these texts. Try other texts, or another model.")
    progress(len(texts), len(texts))
    return NeuronIndex(texts, top, torch.tensor(signs)[:, None, None] * sums / count, tally_notes(tally))
