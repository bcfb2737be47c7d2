"""The model's guesses for masks: at the end, after each layer, and as the right-hand words come into view."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.examples import Example
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError, TextError, quoted
from bertviz_core.model.tap import Recorder
from bertviz_core.text.blanks import encode_blanks, mask_positions, swapped
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.text.typed import checked

CRICKET = Example("A clue on the right", "I am a [MASK]. I like playing Cricket.", word="cricketer")
NO_CLUE = Example("No clue", "I am a [MASK].", word="cricketer")
NO_STOP = Example("No full stop", "I am a [MASK]", word="cricketer")
PARIS = Example("Paris", "Paris is a beautiful [MASK]. I love Paris", word="city")
TWO_MASKS = Example("Two masks", "The [MASK] flew to the jug because it was [MASK].")
FILL_EXAMPLES = (CRICKET, NO_CLUE, NO_STOP, PARIS, TWO_MASKS)

OPENING_MARKS = "([{\"'“‘«-/"
MOST_MASKS = 48  # each keeps a probability for the whole vocabulary
MOST_STEPS = 14
STEPS_AT_ONCE = 7
TOKEN_BUDGET = 1_500  # for all the steps of one reveal together


class Cloze(NamedTuple):
    """A text with masks: those typed in it, and those over the words whose numbers are in `hidden`."""

    text: str
    pair: str = ""
    hidden: tuple[int, ...] = ()

    def encode(self, tokenizer: Tokenizer) -> Encoded:
        encoded = encode_blanks(tokenizer, self.text, self.pair, truncate=True)
        assert tokenizer.mask_id is not None
        pieces = [position for position, word in enumerate(encoded.words) if word in self.hidden]
        return swapped(tokenizer, encoded, dict.fromkeys(pieces, tokenizer.mask_id))


class Guess(NamedTuple):
    token_id: int
    token: str
    probability: float
    rank: int  # from 1


@torch.no_grad()
def word_scores(reader: Reader, vectors: Tensor) -> Tensor:
    """(..., width) vectors to (..., vocab_size) logits, on the CPU."""
    logits = reader.network.lm_logits(vectors)
    return reader.finite(logits).cpu()


def predict(reader: Reader, encoded: Encoded, positions: Sequence[int], progress: Progress = silent) -> Tensor:
    """(positions, vocab_size) probabilities. One pass answers every mask, and no mask sees another's answer."""
    if reader.writes:
        return torch.stack([probabilities for _, probabilities in write(reader, encoded, positions, progress)])
    vectors = reader.run([encoded])[0, list(positions)]
    return word_scores(reader, vectors).softmax(dim=-1)


def write(
    reader: Reader, encoded: Encoded, positions: Sequence[int], progress: Progress = silent
) -> Iterator[tuple[Encoded, Tensor]]:
    """GPT-2's way: read up to a mask, guess the next token, put it in, and go on. Yields each input and its guess."""
    ids = list(encoded.ids)
    for done, position in enumerate(positions):
        progress(done, len(positions))
        before = ids[:position] or [reader.tokenizer.pad_id]  # <|endoftext|>, which stands before every text
        seen = replace(encoded, ids=before, segments=[0] * len(before))
        probabilities = word_scores(reader, reader.run([seen])[0, -1]).softmax(dim=-1)
        ids[position] = int(probabilities.argmax())
        yield seen, probabilities


def next_after(reader: Reader, text: str, progress: Progress = silent) -> Tensor:
    """(vocab_size,): what a model that writes would put after the text."""
    encoded = encode_blanks(reader.mask_tokenizer, f"{text[-2_000:]} ___", truncate=True)
    return predict(reader, encoded, mask_positions(reader.mask_tokenizer, encoded)[-MOST_MASKS:], progress)[-1]


def text_before(encoded: Encoded, position: int, hidden: Collection[int]) -> str:
    """What was typed before a mask, with the hidden words as blanks."""
    segment = encoded.segments[position]
    texts = [*encoded.texts[:segment], encoded.texts[segment][: encoded.spans[position][0]]]
    for pieces in (encoded.word_positions[word] for word in sorted(hidden, reverse=True)):
        if pieces[-1] < position:
            at, start, end = encoded.segments[pieces[0]], encoded.spans[pieces[0]][0], encoded.spans[pieces[-1]][1]
            texts[at] = f"{texts[at][:start]}___{texts[at][end:]}"
    return " ".join(texts).strip()


def best(tokenizer: Tokenizer, probabilities: Tensor, count: int) -> list[Guess]:
    values, ids = probabilities.topk(min(count, len(probabilities)))
    ranked = enumerate(zip(ids.tolist(), values.tolist(), strict=True), start=1)
    return [Guess(token_id, tokenizer.token(token_id), value, rank) for rank, (token_id, value) in ranked]


def standing(tokenizer: Tokenizer, probabilities: Tensor, token_id: int) -> Guess:
    """Where one token stands among all of them."""
    value = probabilities[token_id]
    return Guess(token_id, tokenizer.token(token_id), float(value), 1 + int((probabilities > value).sum()))


def ranked(tokenizer: Tokenizer, probabilities: Tensor, count: int) -> list[Guess]:
    """As `best`, but guesses that tie share a rank."""
    return [standing(tokenizer, probabilities, guess.token_id) for guess in best(tokenizer, probabilities, count)]


def guess_table(column: str, groups: Mapping[Any, Iterable[Guess | None]]) -> pd.DataFrame:
    """A row for each different guess of each group. The groups' names go in `column`."""
    rows = [(name, *guess) for name, group in groups.items() for guess in dict.fromkeys(group) if guess]
    return pd.DataFrame(rows, columns=[column, *Guess._fields])


def pieces_of(tokenizer: Tokenizer, word: str, spaced: bool = True) -> list[int]:
    """The ids that spell a word which the user names. "##ing" names that piece itself.

    RoBERTa and GPT-2 have one token for a word after a space, and another for the same word without. See `is_spaced`.
    """
    word = checked(word).strip()
    if word.startswith("##") and (piece := tokenizer.pipeline.token_to_id(word)) is not None:
        return [piece]
    return tokenizer.pipeline.encode(" " * spaced + word, add_special_tokens=False).ids if word else []


def is_spaced(encoded: Encoded, position: int) -> bool:
    """Whether a word in this place brings a space along. None does at the start of a text, or after a bracket."""
    text, (start, end) = encoded.texts[min(encoded.segments[position], len(encoded.texts) - 1)], encoded.spans[position]
    if text[start:end].startswith(" "):
        return True
    space_is_a_token = text[start - 1 : start].isspace() and encoded.spans[position - 1][1] == start
    return start > 0 and text[start - 1] not in OPENING_MARKS and not space_is_a_token


def followed_token(tokenizer: Tokenizer, typed: Encoded, position: int, word: str, usual: str = "") -> int | None:
    """The token to follow at a mask: the first piece of `word`, else the token that it hides, else that of `usual`."""
    if not word and typed.ids[position] != tokenizer.mask_id:
        return typed.ids[position]
    pieces = pieces_of(tokenizer, word or usual, is_spaced(typed, position))
    return pieces[0] if pieces and tokenizer.token(pieces[0]) != tokenizer.special.unknown else None


def fill_mask(reader: Reader, encoded: Encoded, top_k: int) -> pd.DataFrame:
    if not isinstance(top_k, Integral) or top_k < 1:
        raise ExplorerError(f"top_k must be a whole number above 0, not {quoted(top_k)}.")
    positions, mask = mask_positions(reader.mask_tokenizer, encoded), reader.mask_tokenizer.special.mask
    if not positions:
        raise TextError(f"The text has no mask. Put {mask} where a word should be guessed.")
    rows = [
        (position, guess.rank, guess.token, guess.probability)
        for position, probabilities in zip(positions, predict(reader, encoded, positions), strict=True)
        for guess in best(reader.tokenizer, probabilities, top_k)
    ]
    return pd.DataFrame(rows, columns=["position", "rank", "token", "probability"])


def guesses(reader: Reader, cloze: Cloze, progress: Progress = silent) -> dict[int, Tensor]:
    """The probabilities at each of the first MOST_MASKS masks, by position."""
    encoded = cloze.encode(reader.mask_tokenizer)
    positions = mask_positions(reader.mask_tokenizer, encoded)[:MOST_MASKS]
    if not positions:
        return {}
    rows = predict(reader, encoded, positions, progress)
    return {position: row.clone() for position, row in zip(positions, rows, strict=True)}


def by_layer(reader: Reader, cloze: Cloze, position: int, written: tuple[int, ...] = ()) -> Tensor:
    """(layers + 1, vocab_size): what the masked-word head makes of the embeddings, and of each layer's output.

    A model that writes is spared a pass for each earlier mask whose top guess is in `written`.
    """
    seen = Recorder("embeddings.output", "layers.*.output")
    encoded = cloze.encode(reader.mask_tokenizer)
    if reader.writes:  # the guess is made at the token before
        masks = [at for at in mask_positions(reader.mask_tokenizer, encoded) if at <= position]
        known = dict(zip(masks[:-1], written, strict=False))
        (*_, (encoded, _)), position = write(reader, swapped(reader.tokenizer, encoded, known), masks[len(known) :]), -1
    reader.run([encoded], seen)
    vectors = torch.stack([output[0, position] for output in seen.values()])
    return word_scores(reader, reader.network.final_norm(vectors)).softmax(dim=-1)


def leads_from(probabilities: Tensor) -> int:
    """The first row from which the last row's favourite stays on top."""
    tops = probabilities.argmax(dim=-1).tolist()
    return max((row + 1 for row, top in enumerate(tops) if top != tops[-1]), default=0)


def words_after(encoded: Encoded, position: int) -> list[list[int]]:
    """The positions of each word to the right of a mask."""
    later = encoded.word_positions[encoded.words[position] + 1 :]
    return [pieces for pieces in later if not encoded.special[pieces[0]]]


def cut_after(tokenizer: Tokenizer, encoded: Encoded, position: int, count: int, stop: bool) -> Encoded:
    """The input up to `count` words after a mask. `stop` adds a full stop, unless the cut falls after one."""
    right = words_after(encoded, position)
    if count >= len(right):
        return encoded
    end = (right[count - 1] if count else encoded.word_positions[encoded.words[position]])[-1] + 1
    full_stop = tokenizer.pipeline.token_to_id(".")
    if stop and full_stop is not None and encoded.tokens[end - 1] not in (".", "!", "?"):
        encoded, end = swapped(tokenizer, encoded, {end: full_stop}), end + 1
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
    affordable = max(1, TOKEN_BUDGET // (position + MOST_STEPS))
    return tuple(range(min(len(words_after(encoded, position)), MOST_STEPS, affordable)))


def revealed(
    reader: Reader, cloze: Cloze, position: int, counts: tuple[int, ...], stop: bool, progress: Progress = silent
) -> Tensor:
    """(counts, vocab_size): the probabilities at a mask when only that many words follow it."""
    encoded = cloze.encode(reader.tokenizer)
    inputs = [cut_after(reader.tokenizer, encoded, position, count, stop) for count in counts]
    vectors = []
    for done in range(0, len(inputs), STEPS_AT_ONCE):
        progress(done, len(inputs))
        vectors.append(reader.run(inputs[done : done + STEPS_AT_ONCE])[:, position])
    return word_scores(reader, torch.cat(vectors)).softmax(dim=-1)
