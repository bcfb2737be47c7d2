"""Run a tagger over a file's sentences, and set its entities beside the file's."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from bertviz_core.analysis.evaluation.entities import TaggedRow, TaggerEvaluation
from bertviz_core.analysis.evaluation.scoring import Cached, in_chunks, uncached
from bertviz_core.analysis.evaluation.span_results import TokenCounts
from bertviz_core.analysis.evaluation.tag_mapping import caveats, match_tags, model_tags, unused_types
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks import token_heads
from bertviz_core.analysis.tasks.windows import encode_whole, for_documents
from bertviz_core.errors import EmptyTextError
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.files.annotated import AnnotatedRows
from bertviz_core.text.files.label_mapping import LEFT_OUT, LabelMapping, names_of
from bertviz_core.text.files.tagged import TaggedText
from bertviz_core.text.tags import OUTSIDE, Entity, tag_runs
from bertviz_core.text.words import WORD, Span, strip_span

Sentence = tuple[str, tuple[Span, ...]]  # a text, and the file's own tokens if it has any


class Tagged(NamedTuple):
    entities: tuple[Entity, ...] = ()
    probability: float = 0.0
    counts: TokenCounts = TokenCounts()


def first_pieces(encoded: Encoded, words: Sequence[Span]) -> dict[Span, int]:
    """The position of each word's first token, which is the one that a tagger is trained on. A word may have none."""
    firsts, at = dict[Span, int](), 0
    for position, (start, end) in enumerate(encoded.spans):
        if end or not encoded.special[position]:
            while at < len(words) - 1 and words[at][1] <= start:
                at += 1
            firsts.setdefault(words[at], position)
    return firsts


def _tagged(scores: token_heads.TokenScores, words: Sequence[Span]) -> Tagged:
    """Without the file's own tokens, the entities are those of `Model.entities`."""
    encoded, (best, tags) = scores.encoded, (one.tolist() for one in scores.probabilities.max(dim=-1))
    if words:
        words, firsts = zip(*first_pieces(encoded, words).items(), strict=True)
        runs = tag_runs(scores.names[tags[position]] for position in firsts)
        found = [Entity(words[first][0], words[last][1], kind) for first, last, kind in runs]
    else:
        firsts = tuple(word[0] for word in encoded.word_text_positions if not encoded.special[word[0]])
        found = [
            Entity(*strip_span(encoded.texts[0], encoded.spans[first][0], encoded.spans[last][1]), kind)
            for _, kind, _, first, last in token_heads.entities(scores).itertuples(index=False)
        ]
    least = min((best[position] for position in firsts), default=1.0)
    return Tagged(tuple(one for one in found if one.start < one.end), least, TokenCounts.of(encoded))


def _tag_chunk(
    model: LoadedModel, tags: tuple[str, ...], sentences: tuple[Sentence, ...], *, report: Callable[[int], None]
) -> list[Tagged]:
    tokenizer, encoded, results = for_documents(model.tokenizer), {}, [Tagged()] * len(sentences)
    for at, (text, _) in enumerate(sentences):
        with suppress(EmptyTextError):
            encoded[at] = encode_whole(tokenizer, text)

    def progress(done: int, total: int) -> None:
        report(done * len(sentences) // total)

    for at, scores in zip(encoded, token_heads.batch_token_scores(model, [*encoded.values()], progress), strict=True):
        results[at] = _tagged(replace(scores, names=tags), sentences[at][1])
    return results


def _guess(row: TaggedText, kind: str, every_word: bool) -> Iterator[Entity]:
    words = row.words or [word.span() for word in WORD.finditer(row.text)]
    tags = (
        f"S-{kind}" if every_word else f"I-{kind}" if at and row.text[start].isupper() else OUTSIDE
        for at, (start, _) in enumerate(words)
    )
    return (Entity(words[first][0], words[last][1], kind) for first, last, _ in tag_runs(tags))


def evaluate_tagger(
    model: LoadedModel,
    rows: AnnotatedRows[TaggedText],
    mapping: LabelMapping,
    progress: Progress = no_progress,
    cached: Cached = uncached,
) -> TaggerEvaluation:
    """The baseline reads no more than capital letters. For parts of speech, it gives every word the commonest."""
    tags = model_tags(model.name, model.config.labels, rows, mapping)
    matched, step = match_tags(tags, rows, mapping), cached(_tag_chunk)
    sentences = [(row.text, row.words) for row in rows.annotations]
    chunks, back = in_chunks(
        lambda chunk, report: step(model, tags, chunk, report=report), sentences, lambda one: len(one[0]), progress
    )
    every = [one for chunk in chunks for one in chunk]
    results = [every[at] for at in back]

    counts = Counter(entity.type for own in matched.expected for entity in own or ())
    usual, every_word = max(counts, key=counts.__getitem__, default=""), OUTSIDE not in tags
    marked = [
        TaggedRow(
            expected,
            tuple(entity for entity in one.entities if entity.type not in matched.left_out),
            tuple(_guess(row, usual, every_word)) if usual else (),
            one.probability,
        )
        for row, expected, one in zip(rows.annotations, matched.expected, results, strict=True)
    ]
    result = TaggerEvaluation.of(model, rows, marked, [one.counts for one in results])
    warned, unused = tuple(caveats(matched, result.marked)), unused_types(matched, result.marked)
    note = f"The file never uses the model's {names_of(unused)}, so each such entity counts as a mistake."
    return replace(
        result,
        label_map=matched.numbers | matched.types | dict.fromkeys(sorted(matched.left_out), LEFT_OUT),
        caveats=warned,
        notes=(*warned, *([note] if unused else []), *result.notes),
        unused_types=unused,
        baseline_rule=f"Tagging every {'word' if every_word else 'capitalised phrase after the first word'} as {usual}",
    )
