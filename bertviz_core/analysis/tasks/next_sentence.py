"""Next-sentence prediction (NSP): does sentence B follow sentence A?"""

from collections.abc import Sequence

import torch
from torch import Tensor

from bertviz_core.analysis.batching import length_sorted_batches
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.errors import EmptyTextError
from bertviz_core.model.heads import IS_NEXT
from bertviz_core.model.tap import Tap, no_tap, replace
from bertviz_core.text.encoded import Encoded

BATCH_TOKENS = 1024


def encode_pair(model: LoadedModel, first: str, second: str, truncate: bool = False) -> Encoded:
    encoded = model.tokenizer.encode(first, second, truncate)
    if len(encoded.texts) < 2:
        raise EmptyTextError("Next-sentence prediction needs two sentences, and one of them is empty. Give both.")
    return encoded


def next_sentence_probability(model: LoadedModel, first: str, second: str, truncate: bool = False) -> float:
    """P(IsNext): the probability that the model gives to `second` following `first`."""
    return float(is_next_probability(nsp_logits(model, [encode_pair(model, first, second, truncate)]))[0])


def is_next_probability(logits: Tensor) -> Tensor:
    """(..., 2) logits to P(IsNext)."""
    return logits.double().softmax(dim=-1)[..., IS_NEXT]


def segment_tap(segments: bool) -> Tap:
    """Without segment ids, every token gets the segment embedding of [CLS], which is A's."""
    return no_tap if segments else replace("embeddings.segments", lambda vectors: vectors[:, :1].expand_as(vectors))


@torch.no_grad()
def nsp_logits(
    model: LoadedModel, inputs: Sequence[Encoded], segments: bool = True, progress: Progress = no_progress
) -> Tensor:
    """(inputs, 2)."""
    logits, done = torch.empty(len(inputs), 2), 0
    for batch in length_sorted_batches(inputs, BATCH_TOKENS):
        progress(done, len(inputs))
        hidden = model.run([inputs[index] for index in batch], segment_tap(segments))
        logits[batch] = model.network.nsp_logits(hidden).cpu()
        done += len(batch)
    return model.check_finite(logits)
