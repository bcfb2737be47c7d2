"""What fine-tuning takes from a pre-trained model, what it adds, and which of it may learn."""

from collections import Counter
from dataclasses import dataclass, replace

import torch

from bertviz_core.analysis.reader import Reader
from bertviz_core.model.transformer import Transformer
from bertviz_core.training.tasks.finetune import choose_what_learns

OLD_TOP, NEW_TOP = "MLM and NSP parts", "Classifier"
NAMES = {"embeddings": "Embeddings", "layers": "Layers", "pooler": "Pooler", "sequence_head": NEW_TOP}


@dataclass(frozen=True)
class Part:
    name: str
    weights: int
    copied: bool  # otherwise it starts from random numbers
    learns: bool


@dataclass(frozen=True)
class Transfer:
    before: dict[str, int]  # the weights in each part of the pre-trained model, from the input to the answer
    after: list[Part]

    @property
    def total(self) -> int:
        return sum(part.weights for part in self.after)

    @property
    def copied(self) -> int:
        return sum(part.weights for part in self.after if part.copied)

    @property
    def learning(self) -> int:
        return sum(part.weights for part in self.after if part.learns)


def _count(network: Transformer) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for name, weight in network.named_parameters():
        counts[NAMES.get(name.partition(".")[0], OLD_TOP)] += weight.numel()
    return dict(counts)


def plan_transfer(model: Reader, labels: tuple[str, ...], weights: str) -> Transfer:
    """`weights` is a recipe's "all", "frozen" or "random"."""
    with torch.device("meta"):  # shapes alone
        network = Transformer(replace(model.config, labels=labels), parts=["pooler", "sequence_head"])
    choose_what_learns(network, frozen=weights == "frozen")
    learning = {NAMES[name.partition(".")[0]] for name, weight in network.named_parameters() if weight.requires_grad}
    before = _count(model.network)
    kept = set() if weights == "random" else before.keys() - {NEW_TOP}
    return Transfer(before, [Part(name, n, name in kept, name in learning) for name, n in _count(network).items()])
