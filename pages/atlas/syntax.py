"""Every head against a treebank's relations."""

from collections.abc import Sequence
from functools import partial

import torch

from bertviz_core.analysis.atlas_readings import arcs_found
from bertviz_core.analysis.atlas_samples import sample_treebank
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.shipped_syntax import CREDIT, SHIPPED_MODEL, shipped_scores
from bertviz_core.analysis.syntax import SyntaxScores, favourites, guesses_for, score_syntax, sentences_with
from bertviz_core.api import Model
from bertviz_core.errors import EmptyTextError
from bertviz_core.figures.atlas import best_heads, parse_arcs
from bertviz_core.server.cache import Keyed
from bertviz_core.text.files.opening import File
from bertviz_core.text.files.treebank import Parse, read_treebank
from bertviz_core.ui import selection
from bertviz_core.ui.head_grid import Head, HeadMap, head_chooser, head_grid, top_head
from bertviz_core.ui.parts import Box
from bertviz_core.ui.uploads import show_notes, uploaded
from bertviz_core.ui.view import View

MEANINGS = {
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
CHARTED = 12  # relations
OWN_SENTENCES = "The sentences drawn were written for this page, and their parses are model-labelled."
ORIGINS = {
    "ewt": f"{CREDIT} {OWN_SENTENCES}",
    "sample": f"{OWN_SENTENCES} So few arcs give only a rough score: upload a treebank for a real one.",
    "file": "The method is that of Clark et al. 2019.",
}

Scored = tuple[SyntaxScores, dict[str, list[Parse]], Sequence[str]]  # also each relation's examples, and notes


def _scored(model: Model, source: str, files: Keyed[Sequence[File]] | None, progress: Progress = silent) -> Scored:
    treebank = read_treebank(files.value) if files else None
    parses = treebank.sentences if treebank else sample_treebank()
    scores = shipped_scores() if source == "ewt" else score_syntax(model, parses, progress)
    examples = {relation: sentences_with(model, parses, relation) for relation in scores.relations}
    return scores, examples, treebank.notes if treebank else ()


def _arcs(view: View, model: Model, parses: Sequence[Parse], relation: str, at: Head, toolbar: Box) -> None:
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
    guesses = view.compute(guesses_for, model, parse)[at[0] - 1, at[1] - 1].tolist()
    with view.group("wide_arcs"):
        view.chart(parse_arcs(parse, guesses, relation, view.palette), "arcs", "The true arcs, and the chosen head's")


def show(view: View, model: Model, inputs: Box, toolbar: Box) -> None:
    settings, sources = view.settings, {"ewt": "English Web Treebank"} if model.name == SHIPPED_MODEL else {}
    with inputs:
        source = view.choices("Treebank", "treebank", sources | {"sample": "Built-in sample", "file": "My treebank"})
        files = uploaded(view, "A treebank in CoNLL-U", "parses", ["sentence"]) if source == "file" else None
    if source == "file" and not files:
        raise EmptyTextError("Upload a .conllu file, such as one from Universal Dependencies.")
    file_names = [name for name, _ in files.value] if files else ["en_ewt-ud-dev.conllu"]
    view.about["treebank"] = "Built-in sample" if source == "sample" else ", ".join(file_names)
    queued = view.compute if source == "ewt" else partial(view.work, "Reading sentences")
    scores, examples, notes = queued(_scored, model, source, files)
    show_notes(view, notes)
    if scores.too_long:
        view.notice(f"Sentences that are too long for the model, and were left out: {scores.too_long:,}.", "warning")
    if scores.unknown > 0.05:
        unknown = f"{scores.unknown:.0%} of the words"
        view.notice(f"The vocabulary cannot spell {unknown}, so these scores say little.", "warning")

    def change_relation(name: str) -> None:
        settings.change(relation=name, layer=None, head=None, sentence=None)

    names = {name: f"{MEANINGS[name]} ({name})" for name in MEANINGS if name in scores.relations}
    names |= {name: name for name in scores.relations if name not in names}
    relation, look = settings.choice("relation", list(names)), {"label_visibility": "collapsed", "width": 220}
    with toolbar:
        view.control("menu", "Relation", "relation", relation, change_relation, choices=names, **look)
    accuracy, best = torch.from_numpy(scores.accuracy[scores.relations.index(relation)]), scores.best()
    at = selection.one_head(view, model, top_head(accuracy))
    _arcs(view, model, examples[relation], relation, at, toolbar)
    view.read(arcs_found(scores, relation, names[relation], *at))
    grid, ranking = view.columns(4, 5)
    with grid:
        head_grid(view, HeadMap("arcs found", accuracy, ".0%"), head_chooser(view), at, height=235)
    with ranking:
        charted = best.set_index("relation").loc[list(names)[:CHARTED]].reset_index()
        view.chart(best_heads(charted, view.palette, 310), "relations", "Each relation's best head")
    view.caption(ORIGINS[source])
    view.data("Best heads", best)
    view.data("Every head and relation", scores.table())
    view.python(model, *_snippet(source, file_names))
    view.code(favourites)


def _snippet(source: str, names: list[str]) -> list[str]:
    ending = ["print(scores.best())", "table = scores.table()"]
    if source == "ewt":
        return [
            "from bertviz_core.analysis.shipped_syntax import shipped_scores",
            f"scores = shipped_scores()  # with the treebank at hand, model.syntax_heads({names[0]!r}) counts afresh",
            *ending,
        ]
    start = ["from bertviz_core.analysis.syntax import score_syntax"]
    if source == "sample":
        start += ["from bertviz_core.analysis.atlas_samples import sample_treebank"]
        return [*start, "scores = score_syntax(model, sample_treebank())", *ending]
    return [
        *start,
        "from bertviz_core.text.files.opening import files_at",
        "from bertviz_core.text.files.treebank import read_treebank",
        f"treebank = read_treebank(files_at({', '.join(map(repr, names))}))",
        "scores = score_syntax(model, treebank.sentences)",
        *ending,
    ]
