"""Every head's attention patterns over many texts. Only running sums are kept, so memory does not grow with them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.batching import streamed_batches
from bertviz_core.analysis.heads.patterns import MEASURES, HeadMeasures, link_features, measure_heads, measure_uniform
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.errors import EmptyTextError
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.files.passages import Passage
from bertviz_core.text.user_input import MAX_CHARACTERS

PREFERRED_LENGTHS = range(8, 31)  # an example of this many tokens is preferred: it says something, and fits on a screen
MAX_ROWS = 64  # of one input, evenly spread, by which heads are compared
OTHER_SEGMENT = MEASURES.index("other_segment")


@dataclass(frozen=True, eq=False)
class HeadProfile(HeadMeasures):
    """A measure that does not apply to the model or the texts is NaN."""

    distances: Tensor  # (all heads, all heads): the Hellinger distance between two heads' attention, from 0 to 1
    examples: Tensor  # (layers, heads, 10): the index of the input on which a head scores highest
    inputs: int
    tokens: int
    cut: int  # inputs that were too long for the model
    unknown: int  # tokens

    @property
    def measures(self) -> list[str]:
        return [name for name in MEASURES if not self.of(name).isnan().all()]

    def of(self, name: str) -> Tensor:
        """(layers, heads) for one of MEASURES."""
        return self.heads[..., MEASURES.index(name)]

    def table(self) -> pd.DataFrame:
        """A row for each head: layer, head, the ten measures, and the pattern that they name."""
        layers, heads = self.heads.shape[:2]
        places = pd.MultiIndex.from_product([range(1, layers + 1), range(1, heads + 1)], names=["layer", "head"])
        table = pd.DataFrame(self.heads.flatten(0, 1).numpy(), places, list(MEASURES)).reset_index()
        return table.assign(pattern=[pattern for layer in self.patterns() for pattern in layer])


def encode_passage(model: LoadedModel, passage: Passage) -> Encoded:
    return model.tokenizer.encode(passage[0][:MAX_CHARACTERS], passage[1][:MAX_CHARACTERS], truncate=True)


def _encode_all(model: LoadedModel, passages: Iterable[Passage]) -> Iterator[tuple[int, Encoded]]:
    for index, passage in enumerate(passages):
        try:
            yield index, encode_passage(model, passage)
        except EmptyTextError:
            continue


def reduce_attention(model: LoadedModel, inputs: list[Encoded], reduce: Callable[[Tensor], Tensor]) -> Tensor:
    """`reduce` of each layer's (batch, heads, tokens, tokens) attention, stacked as (batch, layers, ...)."""
    results = []

    def tap(name: str, tensor: Tensor) -> Tensor:
        if name.endswith(".weights"):
            results.append(reduce(tensor))
        return tensor

    model.check_finite(model.observe(inputs, tap))
    return torch.stack(results, dim=1)


def _measure_batch(model: LoadedModel, inputs: list[Encoded]) -> tuple[Tensor, Tensor, Tensor]:
    """Sums for each input, (batch, layers, heads, 10) and (batch, 10) for uniform attention; and the heads' overlap.

    The overlap of two rows of attention p and q is Σ √p √q: 1 if they are the same, and 0 if they share nothing.
    """
    features = [link_features(encoded, model.tokenizer.special.separator).to(model.device) for encoded in inputs]
    roots = []

    def reduce(attention: Tensor) -> Tensor:
        maps = [attention[row, :, : len(encoded), : len(encoded)] for row, encoded in enumerate(inputs)]
        rows = [found[:, :: math.ceil(found.shape[1] / MAX_ROWS)] for found in maps]
        # Scale up for the rows that were skipped.
        weighted = [found * found.shape[2] / found.shape[1] for found in rows]
        roots.append(torch.cat([found.flatten(1) for found in weighted], dim=1).sqrt())
        return torch.stack(list(map(measure_heads, maps, features)))

    sums = reduce_attention(model, inputs, reduce)
    uniform = torch.stack([measure_uniform(found, model.config.causal) for found in features])
    every_head = torch.cat(roots)
    return sums.cpu(), uniform.cpu(), (every_head @ every_head.T).cpu()


def profile_heads(model: LoadedModel, passages: Iterable[Passage], progress: Progress = no_progress) -> HeadProfile:
    """Means over all tokens; for the other segment, over the tokens of pairs."""
    layers, heads = model.config.layers, model.config.heads
    sums, uniform = torch.zeros(layers, heads, len(MEASURES)).double(), torch.zeros(len(MEASURES)).double()
    overlap = torch.zeros(layers * heads, layers * heads).double()
    highest, examples = torch.full_like(sums, -math.inf), torch.zeros_like(sums, dtype=torch.long)
    tally: Counter[str] = Counter()
    total = len(passages) if isinstance(passages, Sized) else 0

    for batch in streamed_batches(_encode_all(model, passages)):
        progress(tally["inputs"], total)
        measured, baselines, shared = _measure_batch(model, [encoded for _, encoded in batch])
        sums, uniform, overlap = sums + measured.sum(dim=0), uniform + baselines.sum(dim=0), overlap + shared
        for (index, encoded), found in zip(batch, measured, strict=True):
            tokens = len(encoded)
            tally.update(inputs=1, tokens=tokens, paired=tokens * any(encoded.segments))
            tally.update(cut=int(encoded.dropped > 0), unknown=len(encoded.unknown))
            score = found.double() / tokens - (0 if tokens in PREFERRED_LENGTHS else 10_000)
            highest, examples = highest.maximum(score), examples.where(highest >= score, index)
    if not tally["inputs"]:
        raise EmptyTextError("There is nothing to read yet. Type a few sentences.")
    progress(total, total)

    counts = torch.full_like(uniform, tally["tokens"])
    counts[OTHER_SEGMENT] = tally["paired"]
    if not model.tokenizer.special.separator:
        counts[MEASURES.index("sep")] = 0
    distances = (1 - overlap / tally["tokens"]).clamp(0, 1).sqrt().fill_diagonal_(0)
    means = ((found / counts).where(counts > 0, math.nan).float() for found in (sums, uniform))
    facts = {name: tally[name] for name in ("inputs", "tokens", "cut", "unknown")}
    return HeadProfile(next(means), next(means), distances.float(), examples, **facts)
