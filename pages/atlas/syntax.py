"""Every head against a treebank's relations."""

from collections.abc import Sequence
from functools import partial

import torch

from bertviz_core.analysis.atlas_samples import sample_treebank
from bertviz_core.analysis.heads.shipped_syntax import CREDIT, SHIPPED_MODEL, shipped_scores
from bertviz_core.analysis.heads.syntax import (
    SyntaxScores,
    most_attended_words,
    predict_sentence_parents,
    score_syntax,
    sentences_with,
)
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.api import Model
from bertviz_core.errors import EmptyTextError
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.text.files.decoding import File
from bertviz_core.text.files.treebank import ParsedSentence, read_treebank
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import selection
from bertviz_core.ui.widgets.head_grid import Head, HeadScores, head_click_handler, head_grid, top_head
from bertviz_core.ui.widgets.uploads import show_notes, upload_box
from pages.atlas.figures import best_head_bars, parse_arcs
from pages.atlas.readings import relation_accuracy

RELATION_NAMES = {
    "obj": "direct object",
    "det": "determiner",
    "nsubj": "subject",
    "nmod:poss": "possessive",
    "amod": "adjective",
    "case": "preposition",
    "aux": "auxiliary",
    "compound:prt": "verb particle",
    "ccomp": "clause as object",
}
MAX_CHARTED_RELATIONS = 12  # relations
OWN_SENTENCES = "The sentences drawn were written for this page, and their parses are model-labelled."
CREDITS = {
    "ewt": f"{CREDIT} {OWN_SENTENCES}",
    "sample": f"{OWN_SENTENCES} So few arcs give only a rough score: upload a treebank for a real one.",
    "file": "The method is that of Clark et al. 2019.",
}

TreebankResult = tuple[
    SyntaxScores, dict[str, list[ParsedSentence]], Sequence[str]
]  # also each relation's examples, and notes


def _score_treebank(
    model: Model, source: str, files: KeyedArgument[Sequence[File]] | None, progress: Progress = no_progress
) -> TreebankResult:
    treebank = read_treebank(files.value) if files else None
    parses = treebank.sentences if treebank else sample_treebank()
    scores = shipped_scores() if source == "ewt" else score_syntax(model, parses, progress)
    examples = {relation: sentences_with(model, parses, relation) for relation in scores.relations}
    return scores, examples, treebank.notes if treebank else ()


def _show_arcs(
    view: View, model: Model, parses: Sequence[ParsedSentence], relation: str, at: Head, toolbar: Box
) -> None:
    if not parses:
        view.settings.put(sentence=None)
        view.notice(
            "No sentence at hand has this relation and is short enough to draw. Upload a treebank to see its arcs."
        )
        return
    with toolbar:
        texts = {number: parse.text for number, parse in enumerate(parses, 1)}
        parse = parses[view.menu("Example", "sentence", texts, label_visibility="collapsed", width=300) - 1]
        view.examples.add(parse.text)
        view.link("Open", "", text=parse.text, layer=at[0], head=at[1])
    predicted_parents = view.compute(predict_sentence_parents, model, parse)[at[0] - 1, at[1] - 1].tolist()
    with view.group("wide_arcs"):
        view.chart(
            parse_arcs(parse, predicted_parents, relation, view.palette), "arcs", "The true arcs, and the chosen head's"
        )


def show(view: View, model: Model, inputs: Box, toolbar: Box) -> None:
    settings, sources = view.settings, {"ewt": "English Web Treebank"} if model.name == SHIPPED_MODEL else {}
    with inputs:
        source = view.choices("Treebank", "treebank", sources | {"sample": "Built-in sample", "file": "My treebank"})
        files = upload_box(view, "A treebank in CoNLL-U", "parses", ["sentence"]) if source == "file" else None
    if source == "file" and not files:
        raise EmptyTextError("Upload a .conllu file, such as one from Universal Dependencies.")
    file_names = [name for name, _ in files.value] if files else ["en_ewt-ud-dev.conllu"]
    view.about["treebank"] = "Built-in sample" if source == "sample" else ", ".join(file_names)
    compute = view.compute if source == "ewt" else partial(view.compute_long, "Reading sentences")
    scores, examples, notes = compute(_score_treebank, model, source, files)
    show_notes(view, notes)
    if scores.too_long:
        view.notice(f"Sentences that are too long for the model, and were left out: {scores.too_long:,}.", "warning")
    if scores.unknown > 0.05:
        unknown = f"{scores.unknown:.0%} of the words"
        view.notice(f"The vocabulary cannot spell {unknown}, so these scores say little.", "warning")

    def change_relation(name: str) -> None:
        settings.change(relation=name, layer=None, head=None, sentence=None)

    names = {name: f"{RELATION_NAMES[name]} ({name})" for name in RELATION_NAMES if name in scores.relations}
    names |= {name: name for name in scores.relations if name not in names}
    relation, options = settings.choice("relation", list(names)), {"label_visibility": "collapsed", "width": 220}
    with toolbar:
        view.control("menu", "Relation", "relation", relation, change_relation, choices=names, **options)
    accuracy, best = torch.from_numpy(scores.accuracy[scores.relations.index(relation)]), scores.best()
    at = selection.selected_head(view, model, top_head(accuracy))
    _show_arcs(view, model, examples[relation], relation, at, toolbar)
    view.read(relation_accuracy(scores, relation, names[relation], *at))
    grid, ranking = view.columns(4, 5)
    with grid:
        head_grid(view, HeadScores("arcs found", accuracy, ".0%"), head_click_handler(view), at, height=235)
    with ranking:
        charted = best.set_index("relation").loc[list(names)[:MAX_CHARTED_RELATIONS]].reset_index()
        view.chart(best_head_bars(charted, view.palette, 310), "relations", "Each relation's best head")
    view.caption(CREDITS[source])
    view.data("Best heads", best)
    view.data("Every head and relation", scores.table())
    view.python(model, *_snippet(source, file_names))
    view.code(most_attended_words)


def _snippet(source: str, names: list[str]) -> list[str]:
    ending = ["print(scores.best())", "table = scores.table()"]
    if source == "ewt":
        return [
            "from bertviz_core.analysis.heads.shipped_syntax import shipped_scores",
            f"scores = shipped_scores()  # with the treebank at hand, model.syntax_heads({names[0]!r}) counts afresh",
            *ending,
        ]
    start = ["from bertviz_core.analysis.heads.syntax import score_syntax"]
    if source == "sample":
        start += ["from bertviz_core.analysis.atlas_samples import sample_treebank"]
        return [*start, "scores = score_syntax(model, sample_treebank())", *ending]
    return [
        *start,
        "from bertviz_core.text.files.decoding import read_files",
        "from bertviz_core.text.files.treebank import read_treebank",
        f"treebank = read_treebank(read_files({', '.join(map(repr, names))}))",
        "scores = score_syntax(model, treebank.sentences)",
        *ending,
    ]
