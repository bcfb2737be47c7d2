"""The texts that activate one neuron most, with the user's own beside them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
from torch import Tensor

from bertviz_core.analysis.atlas_samples import sample_passages
from bertviz_core.analysis.batching import streamed_batches
from bertviz_core.analysis.heads.profile import encode_passage
from bertviz_core.analysis.neurons.activations import neuron_activations, ordinary_tokens
from bertviz_core.analysis.neurons.corpus import corpus_sentences, shipped_index
from bertviz_core.analysis.neurons.gates import Neuron
from bertviz_core.analysis.neurons.index import NeuronIndex, index_neurons
from bertviz_core.analysis.progress import Progress
from bertviz_core.analysis.question import Question
from bertviz_core.api import Model
from bertviz_core.errors import EmptyTextError, TextError
from bertviz_core.text.encoded import Encoded, unknown_notice
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.own_texts import OWN_SOURCES, TextSource, own_texts, read_source, source_in_python
from bertviz_core.ui.widgets.scored_text import ColourScale, ScoredWord, scored_text, words_of
from bertviz_core.ui.widgets.uploads import show_notes
from bertviz_core.wording import Reading, number
from pages.neurons import readings

SOURCES = {"sample": "Built-in corpus", **OWN_SOURCES}
SIDES = {"high": "Highest", "low": "Lowest"}
FIRST_OWN_TEXT = "We flew to Lisbon last year. The soup needs more salt. Who won the match?"
MAX_WORDS = 22  # of a longer text, those around its peak are shown


class ActivatedText(NamedTuple):
    encoded: Encoded
    activations: Tensor  # (tokens,); NaN for a token that does not count
    masked: int | None = None  # the position of a typed token that the model reads as [MASK]

    def peak(self, lowest: bool) -> tuple[int, float]:
        """Its position, and the activation there."""
        at = int((-self.activations if lowest else self.activations).nan_to_num(-math.inf).argmax())
        return at, float(self.activations[at])


def activate_texts(model: Model, neuron: Neuron, texts: tuple[str, ...]) -> list[ActivatedText]:
    """As in the index, special tokens do not count."""
    found: dict[str, ActivatedText] = {}
    for batch in streamed_batches((text, encode_passage(model, (text, ""))) for text in texts):
        inputs = [encoded for _, encoded in batch]
        rows = neuron_activations(model, neuron, inputs).where(ordinary_tokens(model, inputs), math.nan)
        found |= {text: ActivatedText(one, row[: len(one)]) for (text, one), row in zip(batch, rows, strict=True)}
    return [found[text] for text in texts]


def activate_own(model: Model, neuron: Neuron, text: str | Question) -> ActivatedText:
    """Every token counts here, since a neuron may do its work at [MASK] or [CLS]."""
    encoded = text.encode(model) if isinstance(text, Question) else model.tokenizer.encode(text, truncate=True)
    masked = text.position if isinstance(text, Question) and text.task == "word" else None
    return ActivatedText(encoded, neuron_activations(model, neuron, [encoded])[0], masked)


def _index(model: Model, source: TextSource | None, progress: Progress) -> tuple[NeuronIndex, Sequence[str]]:
    """Also returns the notes on how a file was read. No source means the built-in corpus."""
    if source is None:
        return index_neurons(model, corpus_sentences(), progress), ()
    read = read_source(source)
    return index_neurons(model, [text for pair in read.pairs for text in pair if text], progress), read.notes


def _load_index(view: View, model: Model, source_box: Box) -> tuple[NeuronIndex, list[str], str]:
    """Also returns, for "The same in Python", the imports and the expression that give its texts."""
    with source_box:
        kind = view.choices("Corpus", "source", SOURCES, label_visible=True)
        source = None if kind == "sample" else own_texts(view, kind, FIRST_OWN_TEXT)
    if source is None and model.examples:  # it was trained here, and cannot spell the corpus
        source = sample_passages(model)
    if source is None:
        imports, texts = [f"from {corpus_sentences.__module__} import corpus_sentences"], "corpus_sentences()"
        if index := view.compute(shipped_index, model):
            return index, imports, texts
    else:
        imports, texts = source_in_python(source)
    index, file_notes = view.compute_long("Finding every neuron's top texts, in one pass", _index, model, source)
    with source_box:
        show_notes(view, file_notes)
        for note in index.notes:
            view.caption(note)
    return index, imports, texts


def _scored_words(text: ActivatedText, lowest: bool, scale: ColourScale, tag: str = "") -> list[ScoredWord]:
    """A word gets the activation of its strongest piece. A token that nobody typed is shown if it holds the peak."""
    encoded, values, peak_at = text.encoded, text.activations.tolist(), text.peak(lowest)[0]
    words, middle = list[ScoredWord](), 0
    for word, pieces in zip(words_of(encoded), encoded.word_positions, strict=True):
        scored = [at for at in pieces if not math.isnan(values[at])]
        strongest = peak_at if peak_at in pieces else max(scored, key=lambda at: abs(values[at]), default=pieces[0])
        details = [f"{encoded.labels[at]}: {scale.format(values[at])}" for at in scored if len(pieces) > 1]
        middle = len(words) if peak_at in pieces else middle
        if word.is_typed or peak_at in pieces:
            shown = word.label if text.masked in pieces else word.text
            words.append(replace(word, text=shown, score=values[strongest], scale=scale, details=details))
    start = max(0, min(middle - MAX_WORDS // 2, len(words) - MAX_WORDS))
    gap = ScoredWord("…", " ", "more of the text", 0, True)
    before, after = [gap] if start else [], [gap] if start + MAX_WORDS < len(words) else []
    *most, last = [*before, *words[start : start + MAX_WORDS], *after]
    return [*most, replace(last, tag=tag)]


def _probe_text(view: View, model: Model, neuron: Neuron) -> ActivatedText | None:
    label = "Try a sentence on this neuron"
    text = view.text_box(label, "probe", placeholder=label, label_visibility="collapsed")
    try:
        found = view.compute(activate_own, model, neuron, text) if text.strip() else None
    except TextError as error:  # the rest of the page does not depend on this box
        view.notice(str(error), "info" if isinstance(error, EmptyTextError) else "error")
        return None
    for note in filter(None, [found.encoded.truncation_notice, unknown_notice([found.encoded])] if found else []):
        view.caption(note)
    return found


def show_top_texts(
    view: View, model: Model, neuron: Neuron, count: int, source_box: Box, question: Question | None = None
) -> tuple[Reading, list[str]]:
    """Add the neuron's `count` top texts and the box to try one more. Returns their reading, and lines of Python."""
    own = {"← your text": view.compute(activate_own, model, neuron, question)} if question else {}
    title = f"What activates {readings.neuron_name(neuron)}"
    with view.row("texts_title"):
        view.heading(title)
        lowest = False
        if model.config.gated:
            falls = any(-text.peak(True)[1] > text.peak(False)[1] for text in own.values())
            lowest = view.choices("Activations", "side", SIDES, "low" if falls else "high") == "low"
    with view.group() as picture:
        index, imports, corpus = _load_index(view, model, source_box)
    tried = _probe_text(view, model, neuron)
    own |= {"← tried": tried} if tried else {}

    texts = index.top_texts(neuron, lowest)[:count]
    top = view.compute(activate_texts, model, neuron, tuple(texts))
    rows = [*(("", text) for text in top), *own.items()]
    scale = ColourScale.signed("activation", [v for _, text in rows for v in text.activations.tolist()], view.palette)
    named = [(number(round(text.peak(lowest)[1], 2)), _scored_words(text, lowest, scale, tag)) for tag, text in rows]
    with picture:
        scored_text(view, named, "activations", title, numbered=0, compact=True)

    peaks = [(one.encoded.tokens[at], value) for one in top for at, value in [one.peak(lowest)]]
    table = pd.DataFrame(
        [(text, *peak) for text, peak in zip(texts, peaks, strict=True)], columns=["text", "token", "activation"]
    )
    view.data("Top texts", table)
    options = f"top_k={len(index.texts)}" + (", lowest=True" if lowest else "")
    lines = [
        *imports,
        f"peaks = model.top_activations({neuron[0]}, {neuron[1]}, {corpus}, {options})",
        "print(peaks.activation.mean())",
        f"top = peaks.head({count})",
    ]
    return readings.top_text(neuron, table, index.mean_peak(neuron, lowest), len(index.texts), lowest), lines
