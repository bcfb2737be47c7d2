"""Training on one hidden token, small enough to watch, and what each of its three fates asks of a model."""

import copy
import math
from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from bertviz_core.analysis.fill_mask import word_scores
from bertviz_core.analysis.masking import choosable, draw
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import MissingHeadError
from bertviz_core.model.heads import MaskedLMHead
from bertviz_core.text.blanks import swapped
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.masking import Masking, MaskVocabulary

TRAINING_STEPS = 12
SHARE_OF_LOSS = 0.25  # each nudge is sized to take off about this much, so that one rule suits every model
SPLITS = {"always [MASK]": (1.0, 0.0, 0.0), "80/10/10": Masking().split}


def _guessing_part(reader: Reader) -> MaskedLMHead:
    reader.need_inside()
    if not isinstance(head := reader.network.lm_head, MaskedLMHead):
        raise MissingHeadError(f"{reader.name} has no masked-word head, so it cannot answer this question.")
    return head


def token_to_hide(reader: Reader, encoded: Encoded, easy: bool) -> int | None:
    """A whole word of some length: an easy one is the text's most repeated, and a hard one its rarest."""
    repeats, words = Counter(encoded.ids), encoded.word_positions

    def merit(at: int) -> tuple[int, ...]:
        token, is_whole = encoded.tokens[at], len(words[encoded.words[at]]) == 1
        rarity = encoded.ids[at]  # vocabularies list their common words first
        return token.isalpha(), is_whole, len(token) > 3, repeats[encoded.ids[at]] * easy, rarity, at

    return max((at for at, free in enumerate(choosable(reader, encoded)) if free), key=merit, default=None)


@dataclass(frozen=True)
class Practice:
    """Each has an entry for the start, and one after each training step."""

    probabilities: Tensor  # (steps + 1, vocab_size)
    losses: list[float]
    watched: list[float]  # the parameter that the first step moves most
    parameters: int  # how many are nudged


def practise(reader: Reader, encoded: Encoded, position: int) -> Practice:
    """Gradient descent on one masked token. It changes a copy of the masked-word head, and nothing of the model."""
    head, table = copy.deepcopy(_guessing_part(reader)).requires_grad_(), reader.network.output_embeddings.detach()
    masked = swapped(reader.tokenizer, encoded, {position: MaskVocabulary.of(reader.tokenizer).mask_id})
    vector, parameters = reader.run([masked])[0, position], list(head.parameters())
    rows, losses, watched, steepest = [], [], [], 0
    for step in range(TRAINING_STEPS + 1):
        with torch.enable_grad():
            guess = reader.finite(head(vector, table)).cpu().double().log_softmax(dim=-1)  # 1. guess
            loss = -guess[encoded.ids[position]]  # 2. measure
            slopes = torch.autograd.grad(loss, parameters)
        with torch.no_grad():
            slope = torch.cat([part.flatten() for part in slopes])
            steepest = steepest if step else int(slope.abs().argmax())
            rows.append(guess.exp().float())
            losses.append(abs(float(loss)))
            watched.append(float(torch.cat([part.flatten() for part in parameters])[steepest]))
            size = SHARE_OF_LOSS * losses[-1] / max(float(slope @ slope), 1e-12)
            for parameter, its_slope in zip(parameters, slopes, strict=True):
                parameter.sub_(size * its_slope)  # 3. nudge, downhill
    return Practice(torch.stack(rows), losses, watched, len(slope))


@dataclass(frozen=True)
class ThreeFates:
    """One token masked, swapped for a random one, and kept. Each has an entry for those three, in that order."""

    shown: list[str]
    probabilities: Tensor  # (3, vocab_size)
    losses: list[float]

    @property
    def lazy_losses(self) -> list[float]:
        """Of a model that is as good under a mask, and elsewhere gives every token the same probability."""
        blind = math.log(self.probabilities.shape[1])
        return [self.losses[0], blind, blind]

    def mean_loss(self, split: tuple[float, ...], lazy: bool) -> float:
        """Over many draws of this token's fate."""
        return sum(share * loss for share, loss in zip(split, self.lazy_losses if lazy else self.losses, strict=True))


def three_fates(reader: Reader, encoded: Encoded, position: int) -> ThreeFates:
    """The rest of the text stays in view."""
    _guessing_part(reader)
    tokenizer, original = reader.tokenizer, encoded.ids[position]
    randoms = draw(reader, encoded, Masking(1, (0, 1, 0)), seed=0, count=8).shown[:, position].tolist()
    other = max(randoms, key=lambda token: (token != original, tokenizer.token(token).isalpha()))  # a word reads best
    shown = [MaskVocabulary.of(tokenizer).mask_id, other, original]
    vectors = reader.run([swapped(tokenizer, encoded, {position: token}) for token in shown])[:, position]
    guesses = word_scores(reader, vectors).double().log_softmax(dim=-1)
    return ThreeFates(list(map(tokenizer.token, shown)), guesses.exp().float(), guesses[:, original].abs().tolist())
