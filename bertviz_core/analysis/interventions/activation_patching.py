"""Activation patching: run the corrupt text with one activation of the clean run, and see how much is restored."""

import warnings
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.interventions.cached_forward import (
    RELATIVE_TOLERANCE,
    CachedForward,
    batch_size,
    map_variants,
)
from bertviz_core.analysis.interventions.patching_pair import PatchingPair, make_patching_pair
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.question import head_logits
from bertviz_core.analysis.tasks.classification import label_logits
from bertviz_core.errors import ExplorerError, TextError, quoted
from bertviz_core.text.encoded import Encoded
from bertviz_core.wording import number

PATCH_SITES = ("head", "residual")
MIN_GAP = 20  # times the rounding error of the logits; the shares of a smaller gap would be mostly that error


class PatchingResult(NamedTuple):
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
        shares, per_layer = self.restored.flatten(), self.patched.shape[1]
        order = shares.argsort(descending=True, stable=True)
        places = (order % per_layer).numpy()
        where = {"position": places, "token": [self.tokens[at] for at in places]} if self.by == "residual" else {}
        found = {"restored": shares[order].numpy(), "logit_difference": self.patched.flatten()[order].numpy()}
        return pd.DataFrame({"layer": (order // per_layer + 1).numpy()} | (where or {"head": places + 1}) | found)


class ActivationPatcher:
    """The clean and the corrupt run, and the patched variants of the latter. Results stay on the model's device."""

    def __init__(self, model: LoadedModel, pair: PatchingPair) -> None:
        question = pair.question
        self.model, self.question = model, question
        self.start_pos = (
            min(pair.changed[0], question.position) if model.config.causal and not question.pools_all_tokens else 0
        )
        self.clean, self.corrupt = (CachedForward(model, text, question.rows, self.start_pos) for text in pair[:2])
        self.answer_ids = torch.tensor([question.target, pair.rival]).to(model.device)

    def logits(self, last: Tensor) -> Tensor:
        """The last vectors at the question's rows to (batch, 2) logits, of the answer and its rival."""
        if self.question.task in ("word", "next-word"):
            return self.model.network.lm_logits(last[:, 0], self.answer_ids)
        return head_logits(self.model, self.question, last)[:, self.answer_ids]

    def patch_heads(self, layer: int, heads: slice) -> Tensor:
        """In each variant, one head has its output from the clean run, at every position."""
        return self.corrupt.replace_each_head(layer, heads, self.clean.head_outputs(layer))

    def patch_residual(self, layer: int, tokens: slice) -> Tensor:
        """In each variant, one token enters the layer with its residual stream from the clean run."""
        clean, corrupt = self.clean.layer_inputs[layer], self.corrupt.layer_inputs[layer]
        positions = torch.arange(clean.shape[1], device=clean.device)
        swapped = positions[tokens, None] == positions  # (variants, tokens)
        return self.corrupt.attention_sublayer(layer, torch.where(swapped[..., None], clean, corrupt))

    @torch.no_grad()
    def logit_differences(self, by: str, progress: Progress = no_progress) -> Tensor:
        """(layers, heads), or (layers, tokens from `start_pos` on): the logit difference with each patch."""
        config, tokens = self.model.config, self.corrupt.layer_inputs[0].shape[1]
        per_layer, branch = (config.heads, self.patch_heads) if by == "head" else (tokens, self.patch_residual)

        def run(variants: range) -> Tensor:
            return self.logits(self.corrupt.run_variants(variants, per_layer, branch))

        logits = map_variants(run, config.layers * per_layer, batch_size(self.model, tokens), progress)
        return (logits[:, 0] - logits[:, 1]).view(config.layers, per_layer)


@torch.no_grad()
def activation_patching(
    model: LoadedModel, pair: PatchingPair, by: str = "head", progress: Progress = no_progress
) -> PatchingResult:
    if by not in PATCH_SITES:
        raise ExplorerError(f"Patching goes by {' or by '.join(map(quoted, PATCH_SITES))}, not by {quoted(by)}.")
    patcher = ActivationPatcher(model, pair)
    ends = model.check_finite(patcher.logits(torch.cat([patcher.clean.last_hidden, patcher.corrupt.last_hidden])))
    (clean, corrupt), rounding = (ends[:, 0] - ends[:, 1]).tolist(), RELATIVE_TOLERANCE * float(ends.abs().max())
    if abs(clean - corrupt) <= MIN_GAP * rounding:
        raise TextError(
            f"The logit of {quoted(pair.names[0])} minus that of {quoted(pair.names[1])} is {number(clean, 3)} in "
            "both texts, so there is no difference to explain. In the corrupt text, change a word that the answer "
            "depends on."
        )
    patched = model.check_finite(patcher.logit_differences(by, progress)).cpu()
    patched = patched.where((patched - corrupt).abs() > rounding, corrupt)
    if by == "residual":  # before the first difference, both texts have the same vectors
        patched = torch.nn.functional.pad(patched, (patcher.start_pos, 0), value=corrupt)
    return PatchingResult(clean, corrupt, patched, by, pair.clean.labels)


def most_contrasting_labels(model: LoadedModel, clean: Encoded, corrupt: Encoded) -> list[str]:
    """A classifier's label that gains most in the clean text, and then the others, from the one that loses most."""
    logits = label_logits(model, [clean, corrupt])
    *others, best = (logits[0] - logits[1]).argsort(stable=True).tolist()
    return [model.config.labels[label] for label in (best, *others)]


def patch(model: LoadedModel, clean: str, corrupt: str, answer: str, rival: str, by: str = "head") -> Tensor:
    """(patched − corrupt) / (clean − corrupt) of the logit difference: (layers, heads), or (layers, tokens)."""
    pair = make_patching_pair(model, clean, corrupt, answer, rival)
    for note in pair.notes:
        warnings.warn(note, stacklevel=2)
    return activation_patching(model, pair, by).restored
