"""A cloze text's predictions: at the end, after each layer (the logit lens), and as the right context is revealed."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from bertviz_core.analysis.examples import Example
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks.fill_mask import (
    fill_left_to_right,
    has_leading_space,
    lm_logits,
    mask_probs,
    token_ids_of,
)
from bertviz_core.analysis.tasks.output_scoring import output_log_probs
from bertviz_core.model.tap import Recorder
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.mask_tokens import encode_with_masks, mask_positions, replace_tokens
from bertviz_core.text.tokenizer import Tokenizer

CRICKET = Example("A clue on the right", "I am a [MASK]. I like playing Cricket.", word="cricketer")
NO_CLUE = Example("No clue", "I am a [MASK].", word="cricketer")
NO_STOP = Example("No full stop", "I am a [MASK]", word="cricketer")
PARIS = Example("Paris", "Paris is a beautiful [MASK]. I love Paris", word="city")
TWO_MASKS = Example("Two masks", "The [MASK] flew to the jug because it was [MASK].")
FILL_MASK_EXAMPLES = (CRICKET, NO_CLUE, NO_STOP, PARIS, TWO_MASKS)
MAX_MASKS = 48  # each keeps a probability for the whole vocabulary
MAX_REVEAL_STEPS = 14
REVEAL_BATCH_SIZE = 7
MAX_REVEAL_TOKENS = 1_500  # for all the steps of one reveal together


class Cloze(NamedTuple):
    """A text with masks: those typed in it, and those over the words whose numbers are in `masked_words`."""

    text: str
    pair: str = ""
    masked_words: tuple[int, ...] = ()

    def encode(self, tokenizer: Tokenizer) -> Encoded:
        encoded = encode_with_masks(tokenizer, self.text, self.pair, truncate=True)
        assert tokenizer.mask_id is not None
        pieces = [position for position, word in enumerate(encoded.words) if word in self.masked_words]
        return replace_tokens(tokenizer, encoded, dict.fromkeys(pieces, tokenizer.mask_id))


def next_token_probs(model: LoadedModel, text: str, progress: Progress = no_progress) -> Tensor:
    """(vocab_size,): a causal language model's probabilities for the token after the text."""
    encoded = encode_with_masks(model.mask_tokenizer, f"{text[-2_000:]} ___", truncate=True)
    return mask_probs(model, encoded, mask_positions(model.mask_tokenizer, encoded)[-MAX_MASKS:], progress)[-1]


def continuation_prob(model: LoadedModel, text: str, ids: tuple[int, ...], progress: Progress = no_progress) -> float:
    """The probability that a text goes on with these tokens: the product of each one's, given all before it."""
    encoded = encode_with_masks(model.mask_tokenizer, f"{text[-2_000:]} ___", truncate=True)
    masks = mask_positions(model.mask_tokenizer, encoded)[-MAX_MASKS:]
    *_, (prefix, _) = fill_left_to_right(model, encoded, masks, progress)
    prompt = prefix.ids[len(ids) - model.tokenizer.max_tokens :]
    return float(output_log_probs(model, [prompt], ids).double().sum().exp())


def text_before(encoded: Encoded, position: int, masked_words: Collection[int]) -> str:
    """What was typed before a mask, with the hidden words as blanks."""
    segment = encoded.segments[position]
    texts = [*encoded.texts[:segment], encoded.texts[segment][: encoded.spans[position][0]]]
    for pieces in (encoded.word_positions[word] for word in sorted(masked_words, reverse=True)):
        if pieces[-1] < position:
            at, start, end = encoded.segments[pieces[0]], encoded.spans[pieces[0]][0], encoded.spans[pieces[-1]][1]
            texts[at] = f"{texts[at][:start]}___{texts[at][end:]}"
    return " ".join(texts).strip()


def tracked_token(tokenizer: Tokenizer, typed: Encoded, position: int, word: str, usual: str = "") -> int | None:
    """The token to follow at a mask: the first piece of `word`, else the token that it hides, else that of `usual`."""
    if not word and typed.ids[position] != tokenizer.mask_id:
        return typed.ids[position]
    pieces = token_ids_of(tokenizer, word or usual, has_leading_space(typed, position))
    return pieces[0] if pieces and tokenizer.token(pieces[0]) != tokenizer.special.unknown else None


def probs_by_position(model: LoadedModel, cloze: Cloze, progress: Progress = no_progress) -> dict[int, Tensor]:
    """The probabilities at each of the first MAX_MASKS masks, by position."""
    encoded = cloze.encode(model.mask_tokenizer)
    positions = mask_positions(model.mask_tokenizer, encoded)[:MAX_MASKS]
    if not positions:
        return {}
    rows = mask_probs(model, encoded, positions, progress)
    return {position: row.clone() for position, row in zip(positions, rows, strict=True)}


def logit_lens(model: LoadedModel, cloze: Cloze, position: int, filled: tuple[int, ...] = ()) -> Tensor:
    """(layers + 1, vocab_size): the LM head's probabilities, from the embeddings and from each layer's output.

    For a causal model, `filled` holds the top predictions of earlier masks, which saves a forward pass for each.
    """
    recorder = Recorder("embeddings.output", "layers.*.output")
    encoded = cloze.encode(model.mask_tokenizer)
    if model.is_causal_lm:  # it predicts a token from the position before it
        masks = [at for at in mask_positions(model.mask_tokenizer, encoded) if at <= position]
        known = dict(zip(masks[:-1], filled, strict=False))
        partly_filled = replace_tokens(model.tokenizer, encoded, known)
        *_, (encoded, _) = fill_left_to_right(model, partly_filled, masks[len(known) :])
        position = -1
    model.run([encoded], recorder)
    vectors = torch.stack([output[0, position] for output in recorder.values()])
    return lm_logits(model, model.network.final_norm(vectors)).softmax(dim=-1)


def words_after(encoded: Encoded, position: int) -> list[list[int]]:
    """The positions of each word to the right of a mask."""
    later = encoded.word_positions[encoded.words[position] + 1 :]
    return [pieces for pieces in later if not encoded.special[pieces[0]]]


def truncate_after(tokenizer: Tokenizer, encoded: Encoded, position: int, count: int, stop: bool) -> Encoded:
    """The input up to `count` words after a mask. `stop` adds a full stop, unless the cut falls after one."""
    right = words_after(encoded, position)
    if count >= len(right):
        return encoded
    end = (right[count - 1] if count else encoded.word_positions[encoded.words[position]])[-1] + 1
    full_stop = tokenizer.pipeline.token_to_id(".")
    if stop and full_stop is not None and encoded.tokens[end - 1] not in (".", "!", "?"):
        encoded, end = replace_tokens(tokenizer, encoded, {end: full_stop}), end + 1
    return replace(
        encoded,
        ids=[*encoded.ids[:end], encoded.ids[-1]],
        tokens=[*encoded.tokens[:end], encoded.tokens[-1]],
        labels=[*encoded.labels[:end], encoded.labels[-1]],
        segments=[*encoded.segments[:end], encoded.segments[end - 1]],
        words=[*encoded.words[:end], encoded.words[end - 1] + 1],
        special=[*encoded.special[: end - 1], False, True],
        spans=[*encoded.spans[:end], (0, 0)],
    )


def reveal_steps(encoded: Encoded, position: int) -> tuple[int, ...]:
    """How many right-hand words each step shows: none, one, two… as far as the budget goes, but never all."""
    affordable = max(1, MAX_REVEAL_TOKENS // (position + MAX_REVEAL_STEPS))
    return tuple(range(min(len(words_after(encoded, position)), MAX_REVEAL_STEPS, affordable)))


def probs_by_context(
    model: LoadedModel,
    cloze: Cloze,
    position: int,
    counts: tuple[int, ...],
    stop: bool,
    progress: Progress = no_progress,
) -> Tensor:
    """(counts, vocab_size): the probabilities at a mask when only that many words follow it."""
    encoded = cloze.encode(model.tokenizer)
    inputs = [truncate_after(model.tokenizer, encoded, position, count, stop) for count in counts]
    vectors = []
    for done in range(0, len(inputs), REVEAL_BATCH_SIZE):
        progress(done, len(inputs))
        vectors.append(model.run(inputs[done : done + REVEAL_BATCH_SIZE])[:, position])
    return lm_logits(model, torch.cat(vectors)).softmax(dim=-1)
