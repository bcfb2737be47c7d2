"""Words in context: the uses of one word start as one embedding, and part into senses in the layers."""

from functools import partial

import torch

from bertviz_core.analysis.contexts import Contexts, word_contexts
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.decks.deck import PollQuestion
from bertviz_core.errors import EmptyTextError, TextError, quoted
from bertviz_core.text.example import Example
from bertviz_core.text.words import find_word
from bertviz_core.ui.lesson import choose_view, show_prose
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Box, Button, ButtonGroup
from bertviz_core.ui.prediction import Prediction
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.own_texts import OWN_SOURCES, own_texts, source_in_python
from bertviz_core.ui.widgets.picker import current_model, offer_model, vocabulary_popover
from bertviz_core.ui.widgets.sentences import refuse_if_too_long, single_sentence
from bertviz_core.ui.widgets.uploads import show_notes
from bertviz_core.wording import counted, joined
from pages.context import geometry, queued, readings
from pages.context.checks import CHECKS
from pages.context.picture import show_map
from pages.context.words import WORDS

MAP_STATE = {"after": None, "use": None}
MAX_WORD_CHARACTERS = 100
OWN_SAMPLE = (
    "They run a small hotel by the sea. I run five miles every morning. Who will run the company now? "
    "The children run across the field. Can this laptop run the program? She had to run to catch the bus. "
    "The tests run every night on the server. Two sisters run the bakery."
)
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Go back to before the first layer": {"after": 0},
    "Both senses in one sentence": {"text": "The bank would not lend us money for a hut on the river bank."},
    "A sentence that gives no clue": {"text": "I saw the bat.", "word": "bat"},
    "A sense that is not on the map": {"text": "Cats spring at anything that moves.", "word": "spring"},
}
FORMULA = r"\cos(u, v) = \frac{u \cdot v}{\lVert u \rVert \, \lVert v \rVert}"
MEAN_COSINE = "Mean cosine between two uses"


def _unknown_word_notice(view: View, model: Model, uses: Contexts) -> None:
    """Above the map, which is then not about this word."""
    if model.tokenizer.special.unknown in (pieces := uses.tokens[0]):
        with view.row():
            view.notice(f"This model's vocabulary cannot spell {quoted(uses.word)}, so it sees {' '.join(pieces)}.")
            if model.examples:
                vocabulary_popover(view, model)
                offer_model(view, DEFAULT_MODEL)


def _model_remarks(view: View, model: Model, uses: Contexts) -> None:
    """Why this model's map may differ from BERT's."""
    pieces = uses.tokens[0]
    if len(pieces) > 1 and model.tokenizer.special.unknown not in pieces:
        view.caption(f"This model cuts the word into {quoted(' '.join(pieces))}. A use is the mean of its pieces.")
    if model.config.causal:
        view.caption("This model reads left to right, so only the words before a use can change it.")


def _word_buttons(view: View, current: str) -> None:
    def button(word: str) -> Button:
        changes = MAP_STATE | {"word": word, "text": None, "pair": None}
        variant = "pill chosen" if word == current else "pill"
        return Button(f"word={word}", word, partial(view.settings.change, **changes), variant)

    view.add(ButtonGroup("examples", "Words", [*map(button, WORDS)]))


def _show_senses(view: View, inputs: Box, toolbar: Box) -> None:
    chosen = view.settings.choice("word", list(WORDS))
    with inputs:
        text = single_sentence(view, Example(chosen, WORDS[chosen].example), ["use"], model_examples_first=False)
    refuse_if_too_long(text)
    word = next((word for word in (chosen, *WORDS) if find_word(word, text)), chosen)
    with toolbar:
        _word_buttons(view, word)
    view.examples |= {one.example for one in WORDS.values()}
    view.try_this(EXPERIMENTS, keep=["word"])
    model = current_model(view)
    found = view.compute(queued.compute_senses, model, word, text)
    labelled = len(found.senses)
    typed = len(found.uses.texts) - labelled
    with view.group():  # always there, so that the picture keeps its place and its state
        _unknown_word_notice(view, model, found.uses)
        if not typed:
            with view.row():
                view.notice(f"Your sentence has no {quoted(word)}, so it is not on the map.")
                view.button("Show the example", MAP_STATE | {"text": None})
        elif len(find_word(word, text)) > typed:
            view.notice(f"The map has the first {typed} uses in your sentence.")
    layer = show_map(view, found, found.means, MEAN_COSINE)
    said, widest = readings.senses(found.means), readings.telling_layer(found.means, model.config.layers)
    if typed and "layer" in said.values:
        said = joined(said, readings.typed_use(found.cosine_to_senses(widest, labelled), typed > 1))
    view.read(said)
    _model_remarks(view, model, found.uses)
    if typed:
        question = f"Which sense will the model's {quoted(word)} be nearest to, {readings.place(layer)}?"
        poll = PollQuestion(question, tuple(sorted(WORDS[word].senses)), "choice")
        ranked = sorted(found.cosine_to_senses(layer, labelled).items(), key=lambda item: -item[1])
        view.prediction = Prediction(poll, dict(ranked), measure="mean cosine")
    show_prose(view, "One row in the table, a new vector in every sentence")
    senses = "".join(f"    {one!r}: {sense!r},\n" for one, sense in zip(found.uses.texts, found.senses, strict=False))
    yours = f"pd.Series(uses.cosines()[{widest}, {labelled}, :{labelled}]).groupby([*senses.values()]).mean()"
    view.python(
        model,
        *(["import pandas as pd"] if typed else []),
        f"senses = {{  # model-labelled\n{senses}}}",
        f"uses = model.contexts({word!r}, [*senses, {text!r}])",
        *([f"print({yours})  # your use, after layer {widest}"] if typed else []),
        "means = uses.mean_cosines([*senses.values()])",
    )


def _show_own(view: View, inputs: Box, toolbar: Box) -> None:
    with toolbar:
        kind = view.choices("Text", "source", OWN_SOURCES)
    with inputs:
        source = own_texts(view, kind, OWN_SAMPLE)
    corpus = view.compute_long("Reading the text", queued.summarise_corpus, source)
    show_notes(view, corpus.notes)
    if not corpus.sentences:
        raise EmptyTextError("There is nothing to read yet. Type a few sentences.")
    settings = view.settings
    word = settings.text("find").strip() or next(iter(corpus.frequent), "")
    with toolbar:
        view.control(
            "line",
            "The word to follow",
            "find",
            word,
            lambda new: settings.change(find=new, **MAP_STATE),
            width=150,
            placeholder="A word",
            label_visibility="collapsed",
        )
        for other in corpus.frequent:
            variant = "pill chosen" if other == word.lower() else "pill"
            view.add(Button(f"find={other}", other, partial(settings.change, find=other, **MAP_STATE), variant))
    if len(word) > MAX_WORD_CHARACTERS:
        raise TextError(f"A word can have {MAX_WORD_CHARACTERS} characters at most. Type one word, or a short phrase.")
    model = current_model(view)
    found, total = view.compute_long("Reading its uses", queued.compute_own, model, word, source)
    if found is None:
        raise EmptyTextError(
            f"{quoted(word)} does not stand as a whole word in {counted(corpus.sentences, 'sentence')} of this text. "
            "Other forms, such as a plural, count as other words. Try one of those that are offered."
        )
    count = len(found.uses.texts)
    with view.group():
        _unknown_word_notice(view, model, found.uses)
        if total > count:
            view.notice(f"The map has the first {count:,} of {total:,} uses. In Python, model.contexts gives them all.")
    if count > 1:
        show_map(view, found, found.means, MEAN_COSINE)
        view.read(readings.own_corpus(word, count, found.means))
        result = "means = uses.mean_cosines()"
    else:
        vectors = found.uses.vectors[:, 0]
        to_start = torch.cosine_similarity(vectors, vectors[:1], dim=-1).tolist()
        show_map(view, found, {"this use": to_start}, "Cosine with its own embedding")
        view.read(readings.single_use(word, to_start))
        result = "to_start = torch.cosine_similarity(uses.vectors[:, 0], uses.vectors[:1, 0])"
    _model_remarks(view, model, found.uses)
    show_prose(view, "Senses without labels")
    imports, texts = source_in_python(source)
    imports += ["import torch"] if count == 1 else []
    limit = f", limit={count}" if total > count else ""
    view.python(model, *imports, f"uses = model.contexts({word!r}, {texts}{limit})", result)


def show(view: View) -> None:
    inputs = view.group()
    with view.row() as toolbar:
        name = choose_view(view, "context")
    view.notes("How far to trust the map")
    view.code(word_contexts, Contexts.cosines, geometry.layer_maps, formula=FORMULA)
    (_show_senses if name == "senses" else _show_own)(view, inputs, toolbar)


PAGE = Page(
    "What does a word mean here?",
    show,
    settings="view word use source sentences files find",
    model_settings="after",
    resumed_settings="source sentences files find",
    sample_queries="word=spring&after=0 view=own view=own&find=hotel",
    minimap="vectors layers",
    checks=CHECKS,
)
