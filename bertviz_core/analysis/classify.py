"""A sentence classifier's logits, for one text or for many. `label_logits` is the only route to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.outputs import Output, sentence_output
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import MissingHeadError
from bertviz_core.model.fast_paths import forward_summary
from bertviz_core.text.encoded import Encoded

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 768, 16_384
MAX_TOKENS = 64  # of a text whose words `classify` leaves out, since each costs a pass through the model


def need_classifier(reader: Reader) -> None:
    if reader.network.sequence_head is None:
        usual = f"{reader.name} has no sentence classifier. Fine-tune one, or open one that is."
        raise reader.network.missing_head_error("sequence_head", usual)


def _batches(inputs: Sequence[Encoded], max_tokens: int) -> Iterator[list[int]]:
    """Inputs of like length go together, so that little of a batch is padding."""
    waiting = sorted(range(len(inputs)), key=lambda index: -len(inputs[index]))
    while waiting:
        batch = waiting[: max(1, max_tokens // len(inputs[waiting[0]]))]
        yield batch
        del waiting[: len(batch)]


@torch.inference_mode()
def _batch_logits(reader: Reader, inputs: Sequence[Encoded]) -> Tensor:
    network, batch = reader.network, reader.batch(inputs)
    if not reader.reads_one_token:
        return network.sequence_logits(network(*batch), lengths=batch.lengths)
    if reader.config.causal:
        summaries = network(*batch)[range(len(inputs)), [reader.summary_position(encoded) for encoded in inputs]]
    else:
        summaries = forward_summary(network, *batch)
    return network.sequence_logits(summaries[:, None])


def label_logits(reader: Reader, inputs: Sequence[Encoded], progress: Progress = silent) -> Tensor:
    """(inputs, labels), on the CPU."""
    need_classifier(reader)
    order: list[int] = []
    found = []
    for batch in _batches(inputs, CPU_BATCH_TOKENS if reader.device.type == "cpu" else GPU_BATCH_TOKENS):
        progress(len(order), len(inputs))
        found.append(_batch_logits(reader, [inputs[index] for index in batch]))
        order += batch
    return reader.finite(torch.cat(found).cpu()[torch.tensor(order).argsort()])


def ranked_labels(reader: Reader, encoded: Encoded) -> pd.DataFrame:
    """Highest first: label, logit, probability."""
    logits = label_logits(reader, [encoded])[0]
    probabilities = sentence_output(reader.config).probabilities(logits)
    table = pd.DataFrame({"label": reader.config.labels, "logit": logits.numpy(), "probability": probabilities.numpy()})
    return table.sort_values("logit", ascending=False, kind="stable", ignore_index=True)


def without_each_word(encoded: Encoded) -> Iterator[tuple[int, str, Encoded]]:
    """Each word's first position, its text, and the input without it. Only the ids and segments of that are valid."""
    words = zip(encoded.word_positions, encoded.join_words(encoded.labels), encoded.word_spans, strict=True)
    for positions, word, (start, end) in words:
        first, after = positions[0], positions[-1] + 1
        if start < end and not encoded.special[first]:
            ids, segments = (values[:first] + values[after:] for values in (encoded.ids, encoded.segments))
            yield first, word, replace(encoded, ids=ids, segments=segments)


@dataclass(frozen=True)
class Verdict:
    encoded: Encoded
    probabilities: dict[str, float]  # by label
    without: list[tuple[str, float]]  # each word, and the top label's probability without it; empty for long text

    @property
    def label(self) -> str:
        return max(self.probabilities, key=self.probabilities.__getitem__)

    @property
    def probability(self) -> float:
        return self.probabilities[self.label]


def classify(reader: Reader, text: str, pair: str = "") -> Verdict:
    """The probability of each label, and what leaving out each word does to the likeliest."""
    if (output := sentence_output(reader.config)) is Output.REGRESSION:
        raise MissingHeadError(f"{reader.name} gives a score and chooses no label. Tasks and `Model.classify` show it.")
    encoded = reader.tokenizer.encode(text, pair, truncate=True)
    words = list(without_each_word(encoded)) if len(encoded) <= MAX_TOKENS else []
    words = words if len(words) > 1 else []
    found = output.probabilities(label_logits(reader, [encoded, *(shorter for _, _, shorter in words)]))
    after = found[1:, found[0].argmax()].tolist()
    return Verdict(
        encoded,
        dict(zip(reader.config.labels, found[0].tolist(), strict=True)),
        [(word, probability) for (_, word, _), probability in zip(words, after, strict=True)],
    )
