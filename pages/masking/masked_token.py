"""Training on one hidden token, small enough to watch, and what each of its three fates asks of a model."""

import copy
import math
from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.tasks.fill_mask import lm_logits
from bertviz_core.analysis.tasks.masking import sample_masks
from bertviz_core.errors import MissingHeadError
from bertviz_core.model.heads import MaskedLMHead
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.mask_tokens import replace_tokens
from bertviz_core.text.masking import MaskingConfig, MaskVocabulary
from pages.masking.draws import maskable

TRAINING_STEPS = 12
LOSS_REDUCTION = 0.25  # each nudge is sized to take off about this much, so that one rule suits every model
SPLITS = {"always [MASK]": (1.0, 0.0, 0.0), "80/10/10": MaskingConfig().split}


def _mlm_head(reader: LoadedModel) -> MaskedLMHead:
    reader.require_native()
    if not isinstance(head := reader.network.lm_head, MaskedLMHead):
        raise MissingHeadError(f"{reader.name} has no masked-word head, so it cannot answer this question.")
    return head


def token_to_hide(reader: LoadedModel, encoded: Encoded, easy: bool) -> int | None:
    """A whole word of some length: an easy one is the text's most repeated, and a hard one its rarest."""
    repeats, words = Counter(encoded.ids), encoded.word_positions

    def priority(at: int) -> tuple[int, ...]:
        token, is_whole = encoded.tokens[at], len(words[encoded.words[at]]) == 1
        rarity = encoded.ids[at]  # vocabularies list their common words first
        return token.isalpha(), is_whole, len(token) > 3, repeats[encoded.ids[at]] * easy, rarity, at

    return max((at for at, maskable in enumerate(maskable(reader, encoded)) if maskable), key=priority, default=None)


@dataclass(frozen=True)
class GradientDescent:
    """Each has an entry for the start, and one after each training step."""

    probabilities: Tensor  # (steps + 1, vocab_size)
    losses: list[float]
    watched_parameter: list[float]  # the parameter that the first step moves most
    n_parameters: int  # how many are nudged


def gradient_descent(reader: LoadedModel, encoded: Encoded, position: int) -> GradientDescent:
    """Gradient descent on one masked token. It changes a copy of the masked-word head, and nothing of the model."""
    head, table = copy.deepcopy(_mlm_head(reader)).requires_grad_(), reader.network.output_embeddings.detach()
    masked = replace_tokens(
        reader.tokenizer, encoded, {position: MaskVocabulary.from_tokenizer(reader.tokenizer).mask_id}
    )
    hidden, parameters = reader.run([masked])[0, position], list(head.parameters())
    probs, losses, watched, steepest = [], [], [], 0
    for step in range(TRAINING_STEPS + 1):
        with torch.enable_grad():
            log_probs = reader.check_finite(head(hidden, table)).cpu().double().log_softmax(dim=-1)  # 1. guess
            loss = -log_probs[encoded.ids[position]]  # 2. measure
            gradients = torch.autograd.grad(loss, parameters)
        with torch.no_grad():
            flat_gradient = torch.cat([part.flatten() for part in gradients])
            steepest = steepest if step else int(flat_gradient.abs().argmax())
            probs.append(log_probs.exp().float())
            losses.append(abs(float(loss)))
            watched.append(float(torch.cat([part.flatten() for part in parameters])[steepest]))
            learning_rate = LOSS_REDUCTION * losses[-1] / max(float(flat_gradient @ flat_gradient), 1e-12)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.sub_(learning_rate * gradient)  # 3. nudge, downhill
    return GradientDescent(torch.stack(probs), losses, watched, len(flat_gradient))


@dataclass(frozen=True)
class FateLosses:
    """One token masked, swapped for a random one, and kept. Each has an entry for those three, in that order."""

    shown: list[str]
    probabilities: Tensor  # (3, vocab_size)
    losses: list[float]

    @property
    def lazy_losses(self) -> list[float]:
        """Of a model that is as good under a mask, and elsewhere gives every token the same probability."""
        uniform_loss = math.log(self.probabilities.shape[1])
        return [self.losses[0], uniform_loss, uniform_loss]

    def mean_loss(self, split: tuple[float, ...], lazy: bool) -> float:
        """Over many draws of this token's fate."""
        return sum(share * loss for share, loss in zip(split, self.lazy_losses if lazy else self.losses, strict=True))


def fate_losses(reader: LoadedModel, encoded: Encoded, position: int) -> FateLosses:
    """The rest of the text stays in view."""
    _mlm_head(reader)
    tokenizer, original = reader.tokenizer, encoded.ids[position]
    randoms = (
        sample_masks(reader, encoded, MaskingConfig(1, (0, 1, 0)), seed=0, count=8).input_ids[:, position].tolist()
    )
    other = max(randoms, key=lambda token: (token != original, tokenizer.token(token).isalpha()))  # a word reads best
    shown = [MaskVocabulary.from_tokenizer(tokenizer).mask_id, other, original]
    hidden = reader.run([replace_tokens(tokenizer, encoded, {position: token}) for token in shown])[:, position]
    log_probs = lm_logits(reader, hidden).double().log_softmax(dim=-1)
    return FateLosses(list(map(tokenizer.token, shown)), log_probs.exp().float(), log_probs[:, original].abs().tolist())
