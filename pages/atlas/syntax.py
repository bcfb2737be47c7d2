"""Every head against a treebank's relations."""

from collections.abc import Sequence

import streamlit as st
import torch
from streamlit.delta_generator import DeltaGenerator

from bertviz_core.analysis.atlas_readings import arcs_found
from bertviz_core.analysis.atlas_samples import sample_treebank
from bertviz_core.analysis.progress import Progress
from bertviz_core.analysis.shipped_syntax import CREDIT, SHIPPED_MODEL, shipped_scores
from bertviz_core.analysis.syntax import SyntaxScores, guesses_for, score_syntax, sentences_with
from bertviz_core.api import Model
from bertviz_core.errors import EmptyTextError
from bertviz_core.figures.atlas import best_heads, parse_arcs
from bertviz_core.text.files.opening import File
from bertviz_core.text.files.treebank import Parse, Treebank, read_treebank
from bertviz_core.ui import controls, selection, state
from bertviz_core.ui.cache import Bulky, remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.head_grid import HeadMap, head_grid, top_head
from bertviz_core.ui.lesson import link_to
from bertviz_core.ui.page import show_notes
from bertviz_core.ui.safe import notice, say
from bertviz_core.ui.takeaway import csv_buttons, python_for
from bertviz_core.ui.uploads import file_names, uploaded
from bertviz_core.ui.work import with_progress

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


@remembered
def _read(files: Bulky[Sequence[File]]) -> Treebank:
    return read_treebank(files.value)


def _score(model: Model, sentences: Bulky[Sequence[Parse]], progress: Progress) -> SyntaxScores:
    return score_syntax(model, sentences.value, progress)


def _scores(model: Model, source: str) -> tuple[SyntaxScores, Sequence[Parse], str]:
    """The scores, the sentences to draw, and where both come from."""
    sample = "The sentences drawn were written for this page, and their parses are model-labelled."
    if source == "ewt":
        return shipped_scores(), sample_treebank(), f"{CREDIT} {sample}"
    if source == "sample":
        sentences: Bulky[Sequence[Parse]] = Bulky(sample_treebank(), "the sample")
        origin = f"{sample} So few arcs give only a rough score: upload a treebank for a real one."
    elif files := uploaded("A treebank in CoNLL-U", "atlas_treebank"):
        treebank = _read(files)
        show_notes(treebank.notes)
        sentences, origin = Bulky(treebank.sentences, files.name), "The method is that of Clark et al. 2019."
    else:
        raise EmptyTextError("Upload a .conllu file, such as one from Universal Dependencies.")
    scores = with_progress("Reading sentences", _score, model, sentences)
    if scores.too_long:
        notice(f"Sentences that are too long for the model, and were left out: {scores.too_long:,}.", "warning")
    if scores.unknown > 0.05:
        notice(f"The vocabulary cannot spell {scores.unknown:.0%} of the words, so these scores say little.", "warning")
    return scores, sentences.value, origin


def _arcs(model: Model, parses: Sequence[Parse], relation: str, layer: int, head: int, toolbar: DeltaGenerator) -> None:
    found = sentences_with(model, parses, relation)
    if not found:
        state.put(sentence=None)
        notice("No sentence at hand has this relation and is short enough to draw. Upload a treebank to see its arcs.")
        return
    with toolbar:
        options = {number: parse.text for number, parse in enumerate(found, 1)}
        parse = found[controls.menu("Example", "sentence", options, label_visibility="collapsed", width=210) - 1]
    guesses = remembered(guesses_for)(model, parse)[layer - 1, head - 1].tolist()
    with st.container(key="wide_arcs"):
        show(parse_arcs(parse, guesses, relation, palette()), "arcs", "The true arcs, and those of the chosen head")
    with toolbar:
        link_to("", "Open", text=parse.text, layer=layer, head=head)


def syntax_view(model: Model, toolbar: DeltaGenerator) -> None:
    sources = {"ewt": "English Web Treebank"} if model.name == SHIPPED_MODEL else {}
    sources |= {"sample": "Built-in sample", "file": "My treebank"}
    with toolbar:
        source = controls.menu("Treebank", "treebank", sources, label_visibility="collapsed", width=195)
    scores, parses, origin = _scores(model, source)

    names = {name: f"{MEANINGS[name]} ({name})" for name in MEANINGS if name in scores.relations}
    names |= {name: name for name in scores.relations if name not in names}
    relation = state.choice("relation", list(names))
    with toolbar:
        options = controls.bound_menu(
            "relation", relation, lambda name: state.change(relation=name, layer=None, head=None, sentence=None)
        )
        st.selectbox(
            "Relation", names, format_func=names.__getitem__, label_visibility="collapsed", width=175, **options
        )

    index, best = scores.relations.index(relation), scores.best()
    accuracy = torch.from_numpy(scores.accuracy[index])
    layer, head = selection.one_head(model, top_head(accuracy))
    _arcs(model, parses, relation, layer, head, toolbar)
    said = arcs_found(scores, relation, names[relation], layer, head)
    say(said.template, **said.values)
    grid, ranking = st.columns([4, 5])
    with grid:
        found = HeadMap("arcs found", accuracy, ".0%")
        head_grid(found, lambda layer, head: state.change(layer=layer, head=head), (layer, head), height=255)
    with ranking:
        charted = best.set_index("relation").loc[list(names)[:CHARTED]].reset_index()
        show(best_heads(charted, palette(), 330), "relations", "Each relation's best head, against a fixed offset")
    st.caption(origin)
    csv_buttons({"Best heads": best, "Every head and relation": scores.table()})
    python_for(model, *_snippet(source))


def _snippet(source: str) -> list[str]:
    if source == "sample":
        imports = "from bertviz_core.analysis.atlas_samples import SAMPLE_TREEBANK"
        return [imports, "table = model.syntax_heads(SAMPLE_TREEBANK)"]
    names = file_names("atlas_treebank") if source == "file" else ["en_ewt-ud-dev.conllu"]
    if len(names) == 1:
        return [f"table = model.syntax_heads({names[0]!r})"]
    return [
        "from bertviz_core.analysis.syntax import score_syntax",
        "from bertviz_core.text.files.opening import files_at",
        "from bertviz_core.text.files.treebank import read_treebank",
        f"treebank = read_treebank(files_at({', '.join(map(repr, names))}))",
        "table = score_syntax(model, treebank.sentences).table()",
    ]
