"""The functions that the page sends to the work queue. Each gives every layer at once."""

from collections import Counter
from dataclasses import dataclass

import torch

from bertviz_core.analysis.contexts import Contexts, word_contexts
from bertviz_core.analysis.progress import Progress
from bertviz_core.api import Model
from bertviz_core.server import cache
from bertviz_core.text.words import WORD, find_word, is_letters
from bertviz_core.ui.widgets.own_texts import TextSource, read_source
from pages.context.geometry import Geometry, geometry_of
from pages.context.words import WORDS

MAX_USES, MAX_TYPED_USES = 150, 5  # on the map: from the user's corpus, and from the sentence box
SUGGESTIONS, SAMPLED_SENTENCES = 6, 2000
FUNCTION_WORDS = (  # offered last, since in English they would be all that is offered
    "a about after all also an and any are as at be been but by can could did do each every for from had has have he "
    "her him his how i if in into is it its just me more my no not of on one or our out she so some than that the "
    "their them then there these they this to too up us very was we were what when which who will with would you your"
)


def _shipped_uses(model: Model, word: str) -> Contexts:
    return word_contexts(model, word, WORDS[word].texts)


def compute_senses(model: Model, word: str, text: str) -> Geometry:
    """The shipped uses are cached, so a new sentence costs one pass."""
    shipped, typed = cache.cached(_shipped_uses)(model, word), word_contexts(model, word, [text], MAX_TYPED_USES)
    vectors = torch.cat([shipped.vectors, typed.vectors], dim=1)
    both = Contexts(
        word, shipped.texts + typed.texts, shipped.spans + typed.spans, shipped.tokens + typed.tokens, vectors
    )
    labels = dict(zip(WORDS[word].texts, WORDS[word].labels, strict=True))
    return geometry_of(both, [labels[text] for text in shipped.texts])


@dataclass(frozen=True)
class CorpusSummary:
    sentences: int
    frequent: list[str]  # words to offer, the commonest first
    notes: list[str]


def _sentences(source: TextSource) -> tuple[list[str], list[str]]:
    read = read_source(source)
    return [text for pair in read.pairs for text in pair if text], read.notes


def summarise_corpus(source: TextSource, progress: Progress) -> CorpusSummary:
    sentences, notes = cache.cached(_sentences)(source)
    sample = sentences[:: len(sentences) // SAMPLED_SENTENCES + 1]
    counts = Counter(word.lower() for text in sample for word in WORD.findall(text) if is_letters(word))

    dull = set(FUNCTION_WORDS.split())
    ranked = sorted(counts, key=lambda word: (word in dull, -counts[word]))
    return CorpusSummary(len(sentences), ranked[:SUGGESTIONS], notes)


def compute_own(model: Model, word: str, source: TextSource, progress: Progress) -> tuple[Geometry | None, int]:
    """Also returns how many uses the corpus has in all."""
    sentences, _ = cache.cached(_sentences)(source)
    uses = word_contexts(model, word, sentences, MAX_USES, progress)
    return geometry_of(uses) if uses.texts else None, sum(len(find_word(word, text)) for text in sentences)


def compare_uses(model: Model, word: str, texts: tuple[str, ...]) -> list[list[float]]:
    """For each layer, the first use's cosine with each of the others."""
    return word_contexts(model, word, texts).cosines()[:, 0, 1:].tolist()
