"""BERT's two pre-training tasks share one pass, and their losses are summed."""

from dataclasses import dataclass

import torch
from torch.nn.functional import cross_entropy

from bertviz_core.analysis.next_sentence import encode_pair, segment_tap
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import TextError
from bertviz_core.model.heads import IS_NEXT, NOT_NEXT
from bertviz_core.text.masking import UNTOUCHED, Masking, MaskVocabulary, mask_batch


@dataclass(frozen=True)
class JointLoss:
    shown: list[int]  # the ids that the model sees
    fates: list[int]
    word_losses: dict[int, float]  # by chosen position
    next_loss: float

    @property
    def word_loss(self) -> float:
        return sum(self.word_losses.values()) / len(self.word_losses)

    @property
    def total(self) -> float:
        return self.word_loss + self.next_loss


@torch.no_grad()
def joint_loss(reader: Reader, first: str, second: str, follows: bool, seed: int, segments: bool = True) -> JointLoss:
    """The loss of one pre-training example. `follows` is its true label."""
    ids, segment_ids, _ = reader.batch([encode_pair(reader, first, second, truncate=True)])
    vocabulary, generator = MaskVocabulary.of(reader.tokenizer), torch.Generator().manual_seed(seed)
    shown, fates = mask_batch(ids.cpu(), torch.tensor([ids.shape[1]]), vocabulary, Masking(), generator)
    chosen = (fates[0] != UNTOUCHED).nonzero()[:, 0].tolist()
    if not chosen:
        raise TextError("The pair holds only special tokens, which are never masked. Add a word that the model knows.")

    hidden = reader.network(shown.to(reader.device), segment_ids, tap=segment_tap(segments))  # one pass for both
    word_losses = cross_entropy(reader.network.lm_logits(hidden[0, chosen]), ids[0, chosen], reduction="none")
    next_loss = (
        -reader.network.nsp_logits(hidden)[0].cpu().double().log_softmax(dim=-1)[IS_NEXT if follows else NOT_NEXT]
    )
    by_position = dict(zip(chosen, reader.finite(word_losses).tolist(), strict=True))
    return JointLoss(shown[0].tolist(), fates[0].tolist(), by_position, abs(float(reader.finite(next_loss))))
