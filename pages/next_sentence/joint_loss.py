"""BERT's two pre-training tasks share one pass, and their losses are summed."""

from dataclasses import dataclass

import torch
from torch.nn.functional import cross_entropy

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.tasks.next_sentence import encode_pair, segment_tap
from bertviz_core.errors import TextError
from bertviz_core.model.heads import IS_NEXT, NOT_NEXT
from bertviz_core.text.masking import UNTOUCHED, MaskingConfig, MaskVocabulary, mask_batch


@dataclass(frozen=True)
class JointLoss:
    input_ids: list[int]  # the ids that the model sees
    fates: list[int]
    mlm_losses: dict[int, float]  # by chosen position
    nsp_loss: float

    @property
    def mlm_loss(self) -> float:
        return sum(self.mlm_losses.values()) / len(self.mlm_losses)

    @property
    def total(self) -> float:
        return self.mlm_loss + self.nsp_loss


@torch.no_grad()
def joint_loss(
    model: LoadedModel, first: str, second: str, is_next: bool, seed: int, segments: bool = True
) -> JointLoss:
    """The loss of one pre-training example. `is_next` is its true label."""
    ids, segment_ids, _ = model.collate([encode_pair(model, first, second, truncate=True)])
    vocabulary, generator = MaskVocabulary.from_tokenizer(model.tokenizer), torch.Generator().manual_seed(seed)
    input_ids, fates = mask_batch(ids.cpu(), torch.tensor([ids.shape[1]]), vocabulary, MaskingConfig(), generator)
    chosen = (fates[0] != UNTOUCHED).nonzero()[:, 0].tolist()
    if not chosen:
        raise TextError("The pair holds only special tokens, which are never masked. Add a word that the model knows.")

    hidden = model.network(input_ids.to(model.device), segment_ids, tap=segment_tap(segments))  # one pass for both
    mlm_losses = cross_entropy(model.network.lm_logits(hidden[0, chosen]), ids[0, chosen], reduction="none")
    nsp_loss = -model.network.nsp_logits(hidden)[0].cpu().double().log_softmax(dim=-1)[IS_NEXT if is_next else NOT_NEXT]
    by_position = dict(zip(chosen, model.check_finite(mlm_losses).tolist(), strict=True))
    return JointLoss(input_ids[0].tolist(), fates[0].tolist(), by_position, abs(float(model.check_finite(nsp_loss))))
