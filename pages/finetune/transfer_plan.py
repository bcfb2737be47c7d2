"""What fine-tuning takes from a pre-trained model, what it adds, and which of it may learn."""

from collections import Counter
from dataclasses import dataclass, replace

import torch

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.model.transformer import Transformer
from bertviz_core.training.tasks.finetune import set_trainable

PRETRAINING_HEADS, CLASSIFIER_HEAD = "MLM and NSP heads", "Classifier"
PART_NAMES = {"embeddings": "Embeddings", "layers": "Layers", "pooler": "Pooler", "sequence_head": CLASSIFIER_HEAD}


@dataclass(frozen=True)
class TransferPart:
    name: str
    weights: int
    copied: bool  # otherwise it starts from random numbers
    learns: bool


@dataclass(frozen=True)
class TransferPlan:
    before: dict[str, int]  # the weights in each part of the pre-trained model, from the input to the answer
    after: list[TransferPart]

    @property
    def total(self) -> int:
        return sum(part.weights for part in self.after)

    @property
    def copied(self) -> int:
        return sum(part.weights for part in self.after if part.copied)

    @property
    def trainable(self) -> int:
        return sum(part.weights for part in self.after if part.learns)


def _count_parameters(network: Transformer) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for name, weight in network.named_parameters():
        counts[PART_NAMES.get(name.partition(".")[0], PRETRAINING_HEADS)] += weight.numel()
    return dict(counts)


def plan_transfer(model: LoadedModel, labels: tuple[str, ...], weights: str) -> TransferPlan:
    """`weights` is a recipe's "all", "frozen" or "random"."""
    with torch.device("meta"):  # shapes alone
        network = Transformer(replace(model.config, labels=labels), parts=["pooler", "sequence_head"])
    set_trainable(network, frozen=weights == "frozen")
    trainable = {
        PART_NAMES[name.partition(".")[0]] for name, weight in network.named_parameters() if weight.requires_grad
    }
    before = _count_parameters(model.network)
    kept = set() if weights == "random" else before.keys() - {CLASSIFIER_HEAD}
    return TransferPlan(
        before,
        [TransferPart(name, n, name in kept, name in trainable) for name, n in _count_parameters(network).items()],
    )
