"""A sentence classifier's logits, for one text or for many. `label_logits` is the only route to them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.batching import batch_tokens, length_sorted_batches
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import classifier_output
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.model.fast_paths import forward_summary
from bertviz_core.text.encoded import Encoded


def require_classifier(model: LoadedModel) -> None:
    if model.network.sequence_head is None:
        usual = f"{model.name} has no sentence classifier. Fine-tune one, or open one that is."
        raise model.network.missing_head_error("sequence_head", usual)


def batch_logits(model: LoadedModel, inputs: Sequence[Encoded]) -> Tensor:
    network, batch = model.network, model.collate(inputs)
    if not model.pools_one_token:
        return network.sequence_logits(network(*batch), lengths=batch.lengths)
    if model.config.causal:
        pooled = network(*batch)[range(len(inputs)), [model.pooling_position(encoded) for encoded in inputs]]
    else:
        pooled = forward_summary(network, *batch)
    return network.sequence_logits(pooled[:, None])


def label_logits(model: LoadedModel, inputs: Sequence[Encoded], progress: Progress = no_progress) -> Tensor:
    """(inputs, labels), on the CPU."""
    require_classifier(model)
    order: list[int] = []
    logits = []
    for batch in length_sorted_batches(inputs, batch_tokens(model)):
        progress(len(order), len(inputs))
        with torch.inference_mode():
            logits.append(batch_logits(model, [inputs[index] for index in batch]))
        order += batch
    return model.check_finite(torch.cat(logits).cpu()[torch.tensor(order).argsort()])


def label_table(model: LoadedModel, encoded: Encoded) -> pd.DataFrame:
    """Highest first: label, logit, probability."""
    logits = label_logits(model, [encoded])[0]
    probabilities = classifier_output(model.config).probabilities(logits)
    table = pd.DataFrame({"label": model.config.labels, "logit": logits.numpy(), "probability": probabilities.numpy()})
    return table.sort_values("logit", ascending=False, kind="stable", ignore_index=True)


def leave_one_word_out(encoded: Encoded) -> Iterator[tuple[int, str, Encoded]]:
    """Each word's first position, its text, and the input without it. Only the ids and segments of that are valid."""
    words = zip(encoded.word_positions, encoded.join_words(encoded.labels), encoded.word_spans, strict=True)
    for positions, word, (start, end) in words:
        first, after = positions[0], positions[-1] + 1
        if start < end and not encoded.special[first]:
            ids, segments = (values[:first] + values[after:] for values in (encoded.ids, encoded.segments))
            yield first, word, replace(encoded, ids=ids, segments=segments)
