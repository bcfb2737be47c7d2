"""Run the corrupt text with one activation of the clean text's run, and see how much of the answer returns."""

import warnings
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.classify import label_logits
from bertviz_core.analysis.contrast import Contrast, contrast
from bertviz_core.analysis.head_sweep import ROUNDING, Trunk, batch_size, in_batches
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.question import head_logits
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError, TextError, quoted
from bertviz_core.text.encoded import Encoded
from bertviz_core.wording import number

WAYS = ("head", "residual")
LEAST_GAP = 20  # times the rounding error of the logits; the shares of a smaller gap would be mostly that error


class Patching(NamedTuple):
    """Logit differences: the answer's logit minus its rival's."""

    clean: float
    corrupt: float
    patched: Tensor  # (layers, heads) or (layers, tokens)
    by: str
    tokens: list[str]  # of the clean text

    @property
    def restored(self) -> Tensor:
        """0 is the corrupt text's result and 1 the clean text's. A patch can also overshoot, or work against it."""
        return (self.patched - self.corrupt) / (self.clean - self.corrupt) + 0.0  # −0.0 becomes 0.0

    def table(self) -> pd.DataFrame:
        """A row for each patch, the largest share first. Layers and heads count from 1, and positions from 0."""
        shares, each = self.restored.flatten(), self.patched.shape[1]
        order = shares.argsort(descending=True, stable=True)
        places = (order % each).numpy()
        where = {"position": places, "token": [self.tokens[at] for at in places]} if self.by == "residual" else {}
        found = {"restored": shares[order].numpy(), "logit_difference": self.patched.flatten()[order].numpy()}
        return pd.DataFrame({"layer": (order // each + 1).numpy()} | (where or {"head": places + 1}) | found)


class Patcher:
    """The two recorded passes, and the variants of the corrupt one. All that it gives stays on the model's device."""

    def __init__(self, reader: Reader, asked: Contrast) -> None:
        question = asked.question
        self.reader, self.question = reader, question
        self.first = min(asked.changed[0], question.position) if reader.config.causal and not question.reads_all else 0
        self.clean, self.corrupt = (Trunk(reader, text, question.rows, self.first) for text in asked[:2])
        self.pair = torch.tensor([question.target, asked.rival]).to(reader.device)

    def logits(self, last: Tensor) -> Tensor:
        """The last vectors at the question's rows to (batch, 2) logits, of the answer and its rival."""
        if self.question.task in ("word", "next-word"):
            return self.reader.network.lm_logits(last[:, 0], self.pair)
        return head_logits(self.reader, self.question, last)[:, self.pair]

    def by_head(self, layer: int, heads: slice) -> Tensor:
        """In each variant, one head hands on what it did in the clean text, at every position."""
        return self.corrupt.with_each_head(layer, heads, self.clean.head_outputs(layer))

    def by_residual(self, layer: int, tokens: slice) -> Tensor:
        """In each variant, one token enters the layer with the vector that it had in the clean text."""
        clean, corrupt = self.clean.inputs[layer], self.corrupt.inputs[layer]
        positions = torch.arange(clean.shape[1], device=clean.device)
        swapped = positions[tokens, None] == positions  # (variants, tokens)
        return self.corrupt.look_around(layer, torch.where(swapped[..., None], clean, corrupt))

    @torch.no_grad()
    def differences(self, by: str, progress: Progress = silent) -> Tensor:
        """(layers, heads), or (layers, tokens from `first` on): the logit difference with each patch."""
        config, tokens = self.reader.config, self.corrupt.inputs[0].shape[1]
        each, branch = (config.heads, self.by_head) if by == "head" else (tokens, self.by_residual)
        batches = in_batches(config.layers * each, batch_size(self.reader, tokens), progress)
        logits = torch.cat([self.logits(self.corrupt.finish(variants, each, branch)) for variants in batches])
        return (logits[:, 0] - logits[:, 1]).view(config.layers, each)


@torch.no_grad()
def patching(reader: Reader, asked: Contrast, by: str = "head", progress: Progress = silent) -> Patching:
    if by not in WAYS:
        raise ExplorerError(f"Patching goes by {' or by '.join(map(quoted, WAYS))}, not by {quoted(by)}.")
    patcher = Patcher(reader, asked)
    ends = reader.finite(patcher.logits(torch.cat([patcher.clean.last, patcher.corrupt.last])))
    (clean, corrupt), rounding = (ends[:, 0] - ends[:, 1]).tolist(), ROUNDING * float(ends.abs().max())
    if abs(clean - corrupt) <= LEAST_GAP * rounding:
        raise TextError(
            f"The logit of {quoted(asked.names[0])} minus that of {quoted(asked.names[1])} is {number(clean, 3)} in "
            "both texts, so there is no difference to explain. In the corrupt text, change a word that the answer "
            "depends on."
        )
    patched = reader.finite(patcher.differences(by, progress)).cpu()
    patched = patched.where((patched - corrupt).abs() > rounding, corrupt)
    if by == "residual":  # before the first difference, both texts have the same vectors
        patched = torch.nn.functional.pad(patched, (patcher.first, 0), value=corrupt)
    return Patching(clean, corrupt, patched, by, asked.clean.labels)


def labels_apart(reader: Reader, clean: Encoded, corrupt: Encoded) -> list[str]:
    """A classifier's label that gains most in the clean text, and then the others, from the one that loses most."""
    logits = label_logits(reader, [clean, corrupt])
    *others, best = (logits[0] - logits[1]).argsort(stable=True).tolist()
    return [reader.config.labels[label] for label in (best, *others)]


def patch(reader: Reader, clean: str, corrupt: str, answer: str, rival: str, by: str = "head") -> Tensor:
    """(patched − corrupt) / (clean − corrupt) of the logit difference: (layers, heads), or (layers, tokens)."""
    asked = contrast(reader, clean, corrupt, answer, rival)
    for note in asked.notes:
        warnings.warn(note, stacklevel=2)
    return patching(reader, asked, by).restored
