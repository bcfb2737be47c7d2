"""Sentence pairs for pre-training, as tensors: from the story world, or from the user's documents."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from bertviz_core.errors import TextError
from bertviz_core.model.heads import IS_NEXT, NOT_NEXT
from bertviz_core.text import stories
from bertviz_core.text.nsp_pairs import NspPair, SentenceRange, build_nsp_pairs
from bertviz_core.text.tokenizer import Tokenizer, truncate_longest_first
from bertviz_core.text.wordpiece import train_wordpiece, wordpiece_tokenizer
from bertviz_core.text.words import count_words

MAX_TOKENS = 64
TRAINING_PAIRS, HELD_OUT_PAIRS = 24_000, 600
MIN_WORDS, VOCABULARY_SIZE = 200, 1500

Documents = list[list[str]]


class PairBatch(NamedTuple):
    """Padded inputs, with the next-sentence label of each."""

    ids: Tensor
    segments: Tensor
    lengths: Tensor
    labels: Tensor

    def take(self, chosen: Tensor) -> "PairBatch":
        longest = int(self.lengths[chosen].max())
        return PairBatch(
            self.ids[chosen, :longest], self.segments[chosen, :longest], self.lengths[chosen], self.labels[chosen]
        )

    def trimmed(self) -> "PairBatch":
        return self.take(torch.arange(len(self.ids)))

    def keys(self) -> list[bytes]:
        """Equal for equal inputs, however they are padded."""
        return [ids[:length].tobytes() for ids, length in zip(self.ids.numpy(), self.lengths.tolist(), strict=True)]

    def excluding(self, *reserved: "PairBatch") -> "PairBatch":
        """Rows come in couples, IsNext and NotNext. Both go if either is reserved, so the labels stay balanced."""
        taken = set().union(*(rows.keys() for rows in reserved))
        free = torch.tensor([key not in taken for key in self.keys()]).view(-1, 2).all(dim=1)
        if not free.any():
            raise TextError("Every document says the same, so nothing can be held out. Use more varied text.")
        return self.take(free.repeat_interleave(2).nonzero()[:, 0])


@dataclass(frozen=True)
class CorpusSplit:
    """The training or the held-out documents. `negative_documents(i)` lists the sources of document i's NotNext."""

    documents: Documents
    negative_documents: Callable[[int], Sequence[int]] | None = None
    max_sentences: int = 2  # sentences on each side of a pair


def story_split(held_out: bool) -> CorpusSplit:
    """NotNext has the same pronoun and another hobby. Otherwise the model would only compare pronouns."""
    written = stories.make_stories(held_out)
    groups = defaultdict(list)
    for index, (person, _) in enumerate(written):
        for hobby in set(stories.HOBBIES) - {person.hobby}:
            groups[person.pronoun, hobby].append(index)
    return CorpusSplit(
        [story.sentences for story in written],
        lambda i: groups[written[i].person.pronoun, written[i].person.hobby],
        max_sentences=1,
    )


def split_documents(documents: Documents, rng: random.Random) -> tuple[CorpusSplit, CorpusSplit]:
    """A tenth of the documents are held out. Each side needs two, for NotNext pairs."""
    distinct = [list(document) for document in dict.fromkeys(map(tuple, documents))]
    usable = [document for document in distinct if len(document) > 1]
    words = word_count(distinct)
    if len(usable) < 4 or words < MIN_WORDS:
        raise TextError(
            f"That is too little text: {words:,} words, and {len(usable)} different documents of two sentences or "
            f"more. Pre-training needs {MIN_WORDS} words and 4 such documents. A blank line starts a new one."
        )
    rng.shuffle(usable)
    held = max(2, len(usable) // 10)
    return CorpusSplit(usable[held:] + [document for document in distinct if len(document) == 1]), CorpusSplit(
        usable[:held]
    )


def word_count(documents: Documents) -> int:
    return sum(count_words(sentence) for document in documents for sentence in document)


def train_tokenizer(training: CorpusSplit | None) -> Tokenizer:
    """From the training documents alone. The story world is too small to need pieces, so its words stay whole."""
    if training is None:
        return wordpiece_tokenizer(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *stories.vocabulary()], MAX_TOKENS)
    sentences = (sentence for document in training.documents for sentence in document)
    return wordpiece_tokenizer(train_wordpiece(sentences, VOCABULARY_SIZE), MAX_TOKENS)


class PairEncoder:
    """Encodes pairs of sentences as a PairBatch. Each sentence is tokenized only once."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.ids = cache(lambda text: tokenizer.pipeline.encode(text, add_special_tokens=False).ids)
        self.start, self.end = map(
            tokenizer.pipeline.token_to_id, (tokenizer.special.start, tokenizer.special.separator)
        )
        self.pad = tokenizer.pad_id

    def rows(self, pairs: Sequence[tuple[Sequence[str], Sequence[str], bool]]) -> PairBatch:
        inputs, starts = [], []
        for *sides, _ in pairs:
            first, second = ([token for text in side for token in self.ids(text)][:MAX_TOKENS] for side in sides)
            a, b = truncate_longest_first([len(first), len(second)], MAX_TOKENS - 3)
            inputs.append([self.start, *first[:a], self.end, *second[:b], self.end])
            starts.append(a + 2)
        lengths, positions = torch.tensor([len(ids) for ids in inputs]), torch.arange(MAX_TOKENS)
        return PairBatch(
            torch.tensor([ids + [self.pad] * (MAX_TOKENS - len(ids)) for ids in inputs]),
            ((positions >= torch.tensor(starts)[:, None]) & (positions < lengths[:, None])).long(),
            lengths,
            torch.tensor([IS_NEXT if is_next else NOT_NEXT for *_, is_next in pairs]),
        ).trimmed()

    def pairs(self, split: CorpusSplit, max_pairs: int, rounds: int, rng: random.Random) -> PairBatch:
        """Up to `max_pairs` pairs, half of them IsNext. Each round draws new NotNext sentences."""

        def sentences(passage: SentenceRange) -> list[str]:
            return split.documents[passage.document][passage.start : passage.stop]

        couples: list[tuple[NspPair, NspPair]] = []
        for _ in range(rounds):
            built = build_nsp_pairs(
                split.documents, rng, max_sentences=split.max_sentences, negative_documents=split.negative_documents
            )
            couples += zip(built[::2], built[1::2], strict=True)
            if 2 * len(couples) >= max_pairs:
                break
        rng.shuffle(couples)
        chosen = [pair for couple in couples[: max_pairs // 2] for pair in couple]
        return self.rows([(sentences(pair.first), sentences(pair.second), pair.is_next) for pair in chosen])
