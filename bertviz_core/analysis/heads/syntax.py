"""Syntactic heads: does a word attend most to its parent in the dependency tree? After Clark et al. 2019."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.batching import streamed_batches
from bertviz_core.analysis.heads.profile import reduce_attention
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.errors import TextError
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.files.treebank import ParsedSentence
from bertviz_core.text.tokenizer import Tokenizer

NO_WORD = -1
MAX_DRAWN_WORDS = 16


@dataclass(frozen=True, eq=False)
class SyntaxScores:
    """Counts, for the relations from the most frequent down. The halves are the odd and the even sentences."""

    relations: list[str]
    hits: np.ndarray  # (halves, relations, layers, heads): the arcs that a head found
    arcs: np.ndarray  # (relations,)
    offsets: np.ndarray  # (relations,): the commonest step from a word to its parent
    offset_hits: np.ndarray  # (relations,): the arcs that this step finds
    sentences: int
    too_long: int  # sentences that were left out
    unknown: float  # the share of words that the vocabulary cannot spell

    @property
    def accuracy(self) -> np.ndarray:
        """(relations, layers, heads)"""
        return self.hits.sum(axis=0) / self.arcs[:, None, None]

    def table(self) -> pd.DataFrame:
        """A row for each relation and head."""
        relation, layer, head = np.indices(self.hits.shape[1:]).reshape(3, -1)
        columns = {"relation": np.array(self.relations)[relation], "layer": layer + 1, "head": head + 1}
        baseline = (self.offset_hits / self.arcs)[relation]
        return pd.DataFrame({**columns, "accuracy": self.accuracy.ravel(), "baseline": baseline})

    def best(self) -> pd.DataFrame:
        """Each relation's best head. `held_out` picks a head on one half and scores it on the other, both ways.

        It is NaN if arcs were found in one half alone, since the other then has nothing to pick a head by.
        """
        table = self.table()
        best = table.loc[table.groupby("relation", sort=False)["accuracy"].idxmax()].reset_index(drop=True)
        halves, rows = self.hits.reshape(2, len(self.relations), -1), np.arange(len(self.relations))
        held_out = sum(scored[rows, picked.argmax(axis=1)] for picked, scored in (halves, halves[::-1]))
        odd, even = (half.any(axis=1) for half in halves)
        held_out = np.where(odd == even, held_out / self.arcs, np.nan)
        return best.assign(offset=self.offsets, held_out=held_out, arcs=self.arcs)


def encode_words(tokenizer: Tokenizer, words: Sequence[str]) -> Encoded:
    """Tokenize the treebank's own words. In the result, `words` is NO_WORD for special tokens."""
    spaced = [f" {word}" if index and tokenizer.byte_level else word for index, word in enumerate(words)]
    found = tokenizer.pipeline.encode(spaced, is_pretokenized=True)
    word_ids = [NO_WORD if word is None else word for word in found.word_ids]
    frame, tokens = [word == NO_WORD for word in word_ids], found.tokens
    return Encoded((" ".join(words),), found.ids, tokens, tokens, [0] * len(found), word_ids, frame, found.offsets, [])


def most_attended_words(attention: Tensor, token_to_word: Tensor) -> Tensor:
    """(batch, heads, words): the other word that each attends to most. The map is (batch, 1, tokens, words)."""
    # A mean over a word's queries has the same argmax as this sum.
    between = token_to_word.mT @ attention @ token_to_word
    between.diagonal(dim1=-2, dim2=-1).zero_()
    weight, word = between.max(dim=-1)
    return word.where(weight > 0, NO_WORD)  # the first word in a causal model sees no other


def predict_parents(model: LoadedModel, inputs: list[Encoded], words: int) -> Tensor:
    """(batch, layers, heads, words), on the CPU."""
    longest = max(map(len, inputs))
    word_ids = torch.tensor([found.words + [NO_WORD] * (longest - len(found)) for found in inputs])
    token_to_word = (word_ids[:, None, :, None] == torch.arange(words)).float().to(model.device)
    return reduce_attention(model, inputs, lambda attention: most_attended_words(attention, token_to_word)).cpu()


def fits(model: LoadedModel, encoded: Encoded) -> bool:
    return 0 < len(encoded) <= model.tokenizer.max_tokens


def sentences_with(
    model: LoadedModel, sentences: Sequence[ParsedSentence], relation: str, max_sentences: int = 30
) -> list[ParsedSentence]:
    """The first sentences that have the relation and are short enough to draw, whether or not a head is right."""
    short = (parse for parse in sentences if len(parse.words) <= MAX_DRAWN_WORDS)
    found = (parse for parse in short if any(arc.relation == relation for arc in parse.arcs))
    return list(
        islice((parse for parse in found if fits(model, encode_words(model.tokenizer, parse.words))), max_sentences)
    )


def predict_sentence_parents(model: LoadedModel, parse: ParsedSentence) -> Tensor:
    """(layers, heads, words) for one sentence."""
    encoded = encode_words(model.tokenizer, parse.words)
    if not fits(model, encoded):
        raise TextError(f"This sentence has {len(encoded):,} tokens, which the model cannot read. Choose another.")
    return predict_parents(model, [encoded], len(parse.words))[0]


def score_syntax(
    model: LoadedModel, sentences: Sequence[ParsedSentence], progress: Progress = no_progress
) -> SyntaxScores:
    """Every head on every relation. Only counts are kept, so memory does not grow with the treebank."""
    shape = (2, model.config.layers, model.config.heads)
    hits: dict[str, np.ndarray] = {}
    offset_counts: dict[str, Counter[int]] = {}
    tally: Counter[str] = Counter()

    def readable() -> Iterator[tuple[int, Encoded]]:
        for index, parse in enumerate(sentences):
            if not parse.arcs:
                tally["no arcs"] += 1
            elif fits(model, encoded := encode_words(model.tokenizer, parse.words)):
                yield index, encoded
            else:
                tally["too long"] += 1

    for batch in streamed_batches(readable()):
        progress(tally["read"] + tally["no arcs"] + tally["too long"], len(sentences))
        words = max(len(sentences[index].words) for index, _ in batch)
        guessed = predict_parents(model, [encoded for _, encoded in batch], words).numpy()
        for (index, encoded), guesses in zip(batch, guessed, strict=True):
            unknown = encoded.tokens.count(model.tokenizer.special.unknown)
            tally.update(read=1, words=len(sentences[index].words), unknown=unknown)
            for word, parent, relation in sentences[index].arcs:
                hits.setdefault(relation, np.zeros(shape, dtype=int))[index % 2] += guesses[..., word] == parent
                offset_counts.setdefault(relation, Counter())[parent - word] += 1
    if not hits:
        limit = model.tokenizer.max_tokens
        raise TextError(f"No parsed sentence fits the model's {limit:,} tokens. Use more sentences, or shorter ones.")
    progress(len(sentences), len(sentences))

    relations = sorted(hits, key=lambda relation: (-offset_counts[relation].total(), relation))
    offsets, offset_hits = np.array([offset_counts[relation].most_common(1)[0] for relation in relations]).T
    return SyntaxScores(
        relations,
        np.stack([hits[relation] for relation in relations], axis=1),
        np.array([offset_counts[relation].total() for relation in relations]),
        offsets,
        offset_hits,
        sentences=tally["read"] + tally["no arcs"],
        too_long=tally["too long"],
        unknown=min(1.0, tally["unknown"] / tally["words"]),
    )
