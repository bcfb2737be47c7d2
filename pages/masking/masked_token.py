"""One hidden token: gradient descent on its loss, and its loss when it is masked, replaced at random, or kept."""

import copy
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
LOSS_REDUCTION = 0.25  # each step is sized to remove about this share of the loss, whatever the model


def _mlm_head(model: LoadedModel) -> MaskedLMHead:
    model.require_native()
    if not isinstance(head := model.network.lm_head, MaskedLMHead):
        raise MissingHeadError(f"{model.name} has no MLM head, so it cannot answer this question.")
    return head


def token_to_hide(model: LoadedModel, encoded: Encoded, easy: bool) -> int | None:
    """A whole word of some length: an easy one is the text's most repeated, and a hard one its rarest."""
    repeats, words = Counter(encoded.ids), encoded.word_positions

    def priority(at: int) -> tuple[int, ...]:
        token, is_whole = encoded.tokens[at], len(words[encoded.words[at]]) == 1
        rarity = encoded.ids[at]  # vocabularies list their common words first
        return token.isalpha(), is_whole, len(token) > 3, repeats[encoded.ids[at]] if easy else 0, rarity, at

    return max((at for at, allowed in enumerate(maskable(model, encoded)) if allowed), key=priority, default=None)


@dataclass(frozen=True)
class GradientDescent:
    """Each has an entry for the start, and one after each training step."""

    probabilities: Tensor  # (steps + 1, vocab_size)
    losses: list[float]
    watched_parameter: list[float]  # the parameter that the first step moves most
    n_parameters: int  # how many are updated


def gradient_descent(model: LoadedModel, encoded: Encoded, position: int) -> GradientDescent:
    """Gradient descent on one masked token. It changes a copy of the MLM head, and nothing of the model."""
    head, table = copy.deepcopy(_mlm_head(model)).requires_grad_(), model.network.output_embeddings.detach()
    masked = replace_tokens(
        model.tokenizer, encoded, {position: MaskVocabulary.from_tokenizer(model.tokenizer).mask_id}
    )
    hidden, parameters = model.run([masked])[0, position], list(head.parameters())
    probs, losses, watched, steepest = [], [], [], 0
    for step in range(TRAINING_STEPS + 1):
        with torch.enable_grad():
            log_probs = model.check_finite(head(hidden, table)).cpu().double().log_softmax(dim=-1)  # 1. predict
            loss = -log_probs[encoded.ids[position]]  # 2. measure the cross-entropy
            gradients = torch.autograd.grad(loss, parameters)
        with torch.no_grad():
            flat_gradient = torch.cat([part.flatten() for part in gradients])
            steepest = steepest if step else int(flat_gradient.abs().argmax())
            probs.append(log_probs.exp().float())
            losses.append(abs(float(loss)))
            watched.append(float(torch.cat([part.flatten() for part in parameters])[steepest]))
            learning_rate = LOSS_REDUCTION * losses[-1] / max(float(flat_gradient @ flat_gradient), 1e-12)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.sub_(learning_rate * gradient)  # 3. take a gradient step
    return GradientDescent(torch.stack(probs), losses, watched, len(flat_gradient))


@dataclass(frozen=True)
class FateLosses:
    """One token masked, swapped for a random one, and kept. Each has an entry for those three, in that order."""

    shown: list[str]
    probabilities: Tensor  # (3, vocab_size)
    losses: list[float]


def fate_losses(model: LoadedModel, encoded: Encoded, position: int) -> FateLosses:
    """The loss at one position in each of the three cases. The rest of the text is left as it is."""
    _mlm_head(model)
    tokenizer, original = model.tokenizer, encoded.ids[position]
    randoms = sample_masks(model, encoded, MaskingConfig(1, (0, 1, 0)), seed=0, count=8).input_ids[:, position].tolist()
    other = max(randoms, key=lambda token: (token != original, tokenizer.token(token).isalpha()))  # a word reads best
    shown = [MaskVocabulary.from_tokenizer(tokenizer).mask_id, other, original]
    hidden = model.run([replace_tokens(tokenizer, encoded, {position: token}) for token in shown])[:, position]
    log_probs = lm_logits(model, hidden).double().log_softmax(dim=-1)
    return FateLosses(list(map(tokenizer.token, shown)), log_probs.exp().float(), log_probs[:, original].abs().tolist())
