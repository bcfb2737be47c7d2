"""Does B follow A? The model's answer, and the way from [CLS] to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.reader import Reader
from bertviz_core.analysis.trace import Trace, trace
from bertviz_core.errors import EmptyTextError
from bertviz_core.model.heads import IS_NEXT, NOT_NEXT
from bertviz_core.model.tap import Recorder, Tap, no_tap, replace
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.sentences import sentences_in

STAND_IN = "Penguins live in Antarctica."
BATCH_TOKENS = 1024


def encode_pair(reader: Reader, first: str, second: str, truncate: bool = False) -> Encoded:
    encoded = reader.tokenizer.encode(first, second, truncate)
    if len(encoded.texts) < 2:
        raise EmptyTextError("Next-sentence prediction needs two sentences, and one of them is empty. Give both.")
    return encoded


def next_sentence(reader: Reader, first: str, second: str, truncate: bool = False) -> float:
    """P(IsNext): the probability that the model gives to `second` following `first`."""
    return float(is_next(pair_logits(reader, [encode_pair(reader, first, second, truncate)]))[0])


def is_next(logits: Tensor) -> Tensor:
    """(..., 2) logits to P(IsNext)."""
    return logits.double().softmax(dim=-1)[..., IS_NEXT]


def segment_tap(segments: bool) -> Tap:
    """Without segment ids, every token gets the segment vector of [CLS], which is A's."""
    return no_tap if segments else replace("embeddings.segments", lambda vectors: vectors[:, :1].expand_as(vectors))


@torch.no_grad()
def pair_logits(
    reader: Reader, inputs: Sequence[Encoded], segments: bool = True, progress: Progress = silent
) -> Tensor:
    """(inputs, 2). Inputs of like length share a batch, so that little of the work is padding."""
    order = sorted(range(len(inputs)), key=lambda index: -len(inputs[index]))
    logits = torch.empty(len(inputs), 2)
    while order:
        progress(len(inputs) - len(order), len(inputs))
        size = max(1, BATCH_TOKENS // len(inputs[order[0]]))
        batch, order = order[:size], order[size:]
        hidden = reader.run([inputs[index] for index in batch], segment_tap(segments))
        logits[batch] = reader.network.nsp_logits(hidden).cpu()
    return reader.finite(logits)


def complete_pair(reader: Reader, text: str, pair: str) -> tuple[Encoded, str]:
    """A pair from whatever was typed, and a remark if B had to be found for it."""
    encoded = reader.tokenizer.encode(text, pair, truncate=True)
    if len(encoded.texts) == 2:
        return encoded, ""
    first, *rest = sentences_in(encoded.texts[0]) or encoded.texts
    if rest and len((split := reader.tokenizer.encode(first, " ".join(rest), truncate=True)).texts) == 2:
        return split, "One box is empty, so A is your first sentence and B is the rest."
    remark = f"One box is empty, so B is a stand-in: “{STAND_IN}” Type your own."
    return encode_pair(reader, encoded.texts[0], STAND_IN, truncate=True), remark


@dataclass(frozen=True)
class Verdict:
    summary: Tensor  # (width,): the last layer's vector at [CLS]
    pooled: Tensor  # (width,)
    logits: Tensor  # (2,)

    @property
    def probability(self) -> float:
        return float(is_next(self.logits))


@torch.no_grad()
def verdict(reader: Reader, first: str, second: str, segments: bool = True) -> Verdict:
    seen = Recorder("pooled")
    hidden = reader.run([encode_pair(reader, first, second, truncate=True)], segment_tap(segments))
    logits = reader.finite(reader.network.nsp_logits(hidden, seen))
    return Verdict(hidden[0, 0].cpu().clone(), seen["pooled"][0].cpu(), logits[0].cpu())


def variations(first: str, second: str, segments: bool) -> dict[str, tuple[str, str, bool]]:
    """Arguments for `verdict` that each change one thing, to show what the answer rests on."""
    typed = first.rstrip(), second.rstrip()
    bare = [text.rstrip(".") or text for text in typed]
    stopped = [text if text.endswith(("!", "?", ".", "。")) else f"{text}." for text in typed]
    found = {"As it is": (first, second, segments), "B before A": (second, first, segments)}
    if tuple(bare) != typed:
        found["No full stops"] = (bare[0], bare[1], segments)
    elif tuple(stopped) != typed:
        found["With full stops"] = (stopped[0], stopped[1], segments)
    return found | {"No segment ids" if segments else "With segment ids": (first, second, not segments)}


def varied_verdicts(reader: Reader, first: str, second: str, segments: bool) -> dict[str, Verdict]:
    return {name: verdict(reader, *arguments) for name, arguments in variations(first, second, segments).items()}


def verdict_table(verdicts: Mapping[str, Verdict]) -> pd.DataFrame:
    rows = [(name, *found.logits[[IS_NEXT, NOT_NEXT]].tolist(), found.probability) for name, found in verdicts.items()]
    return pd.DataFrame(rows, columns=["change", "IsNext logit", "NotNext logit", "P(IsNext)"])


@dataclass(frozen=True)
class Crossing:
    trace: Trace
    share: Tensor  # (layers, heads): how much of a word's attention goes to the other sentence's words, on average

    @property
    def strongest(self) -> tuple[int, int]:
        """The layer and head, counted from 1."""
        layer, head = divmod(int(self.share.argmax()), self.share.shape[1])
        return layer + 1, head + 1

    def weights(self, layer: int, head: int) -> pd.DataFrame:
        """One head's attention, with a row for each token that looks. Both count from 1."""
        names = [f"{label} ({position})" for position, label in enumerate(self.trace.encoded.labels)]
        weights = self.trace.attention[layer - 1, head - 1].numpy()
        return pd.DataFrame(weights, pd.Index(names, name="token"), names).reset_index()

    def shares(self) -> pd.DataFrame:
        rows = [(layer, *cell) for layer, row in enumerate(self.share.tolist(), 1) for cell in enumerate(row, 1)]
        return pd.DataFrame(rows, columns=["layer", "head", "share"])


def crossing(reader: Reader, first: str, second: str, segments: bool = True) -> Crossing:
    """[CLS] and [SEP] count for neither sentence: heads rest on them, which would pass for reading across."""
    encoded = encode_pair(reader, first, second, truncate=True)
    traced = trace(reader, encoded, segment_tap(segments))
    side, word = torch.tensor(encoded.segments), ~torch.tensor(encoded.special)
    across = (side[:, None] != side) & word[:, None] & word
    return Crossing(traced, traced.attention.flatten(2) @ across.flatten().float() / word.sum().clamp(min=1))
