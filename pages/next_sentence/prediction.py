"""The NSP head's prediction for one pair, its variations, and the attention between the two sentences."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.tasks.next_sentence import encode_pair, is_next_probability, segment_tap
from bertviz_core.analysis.trace import Trace, trace
from bertviz_core.model.heads import IS_NEXT, NOT_NEXT
from bertviz_core.model.tap import Recorder
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.sentences import sentences_in

DEFAULT_SENTENCE_B = "Penguins live in Antarctica."


def complete_pair(model: LoadedModel, text: str, pair: str) -> tuple[Encoded, str]:
    """A pair from whatever was typed, and a remark if B had to be found for it."""
    encoded = model.tokenizer.encode(text, pair, truncate=True)
    if len(encoded.texts) == 2:
        return encoded, ""
    first, *rest = sentences_in(encoded.texts[0]) or encoded.texts
    if rest and len((split := model.tokenizer.encode(first, " ".join(rest), truncate=True)).texts) == 2:
        return split, "One box is empty, so A is your first sentence and B is the rest."
    remark = f"One box is empty, so B is a stand-in: “{DEFAULT_SENTENCE_B}” Type your own."
    return encode_pair(model, encoded.texts[0], DEFAULT_SENTENCE_B, truncate=True), remark


@dataclass(frozen=True)
class NspPrediction:
    cls_vector: Tensor  # (width,): the last layer's vector at [CLS]
    pooled: Tensor  # (width,)
    logits: Tensor  # (2,)

    @property
    def probability(self) -> float:
        return float(is_next_probability(self.logits))


@torch.no_grad()
def predict_nsp(model: LoadedModel, first: str, second: str, segments: bool = True) -> NspPrediction:
    recorder = Recorder("pooled")
    hidden = model.run([encode_pair(model, first, second, truncate=True)], segment_tap(segments))
    logits = model.check_finite(model.network.nsp_logits(hidden, recorder))
    return NspPrediction(hidden[0, 0].cpu().clone(), recorder["pooled"][0].cpu(), logits[0].cpu())


def variations(first: str, second: str, segments: bool) -> dict[str, tuple[str, str, bool]]:
    """Arguments for `predict_nsp` that each change one thing, to show what the answer rests on."""
    typed = first.rstrip(), second.rstrip()
    bare = [text.rstrip(".") or text for text in typed]
    stopped = [text if text.endswith(("!", "?", ".", "。")) else f"{text}." for text in typed]
    found = {"As it is": (first, second, segments), "B before A": (second, first, segments)}
    if tuple(bare) != typed:
        found["No full stops"] = (bare[0], bare[1], segments)
    elif tuple(stopped) != typed:
        found["With full stops"] = (stopped[0], stopped[1], segments)
    return found | {"No segment ids" if segments else "With segment ids": (first, second, not segments)}


def predict_variations(model: LoadedModel, first: str, second: str, segments: bool) -> dict[str, NspPrediction]:
    return {name: predict_nsp(model, *arguments) for name, arguments in variations(first, second, segments).items()}


def variation_table(predictions: Mapping[str, NspPrediction]) -> pd.DataFrame:
    rows = [
        (name, *found.logits[[IS_NEXT, NOT_NEXT]].tolist(), found.probability) for name, found in predictions.items()
    ]
    return pd.DataFrame(rows, columns=["change", "IsNext logit", "NotNext logit", "P(IsNext)"])


@dataclass(frozen=True)
class CrossSegmentAttention:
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


def cross_segment_attention(
    model: LoadedModel, first: str, second: str, segments: bool = True
) -> CrossSegmentAttention:
    """[CLS] and [SEP] count for neither sentence: idle heads attend to them, which would inflate the share."""
    encoded = encode_pair(model, first, second, truncate=True)
    traced = trace(model, encoded, segment_tap(segments))
    side, word = torch.tensor(encoded.segments), ~torch.tensor(encoded.special)
    across = (side[:, None] != side) & word[:, None] & word
    return CrossSegmentAttention(
        traced, traced.attention.flatten(2) @ across.flatten().float() / word.sum().clamp(min=1)
    )
