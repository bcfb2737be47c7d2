"""The views of two documents: the training set that they give, and every sentence against every other."""

from typing import Any

import streamlit as st

from bertviz_core.analysis.next_sentence_examples import CROW, FRIEND
from bertviz_core.analysis.next_sentence_readings import pairs_accepted, pairs_right
from bertviz_core.analysis.next_sentence_sets import Documents, documents_of, sentence_map, training_set
from bertviz_core.api import Model
from bertviz_core.figures import next_sentence as figures
from bertviz_core.ui import controls
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.picker import current_model, need_head
from bertviz_core.ui.safe import notice, say
from bertviz_core.ui.sentences import refuse_if_too_long

# On a phone the map scrolls sideways, because the sentences beside it would leave no room for the cells.
SCROLLS = ".st-key-sentence_map { overflow: auto hidden; } .st-key-sentence_map > * { min-width: 620px; }"


def ask() -> list[str]:
    return [
        controls.text_box(f"Document {number}", f"document{number}", default, tall=True, height=215)
        for number, default in enumerate((CROW, FRIEND), 1)
    ]


def read(texts: list[str]) -> tuple[Model, Documents]:
    refuse_if_too_long(*texts)
    model = current_model()
    need_head(model, "next_head")
    return model, remembered(documents_of)(model, *texts)


def pairs_view(segments: bool) -> None:
    boxes, results = st.columns([1, 3])
    with boxes:
        texts = ask()
        seed = controls.number_box("Seed for the NotNext pairs", "seed", 0, 0, 9999)
    model, documents = read(texts)
    with results:
        with st.spinner("Scoring the pairs…"):
            found = remembered(training_set)(model, documents, seed, segments)
        said = pairs_right(found)
        say(said.template, **said.values)
        for remark in found.remarks:
            notice(remark)
        left, right = st.columns(2)
        with left:
            show(figures.confusion_table(found, palette()), "confusion", "True labels against the model's answers")
        with right:
            show(figures.score_dots(found, palette()), "scores", "Each pair's P(IsNext), by its true label")
        columns: dict[str, Any] = {
            "first": st.column_config.TextColumn("A", width=250),
            "second": st.column_config.TextColumn("B", width=250),
            "label": "Truth",
            "p_is_next": st.column_config.NumberColumn("P(IsNext)", format="%.5f"),
            "prediction": "Model",
        }
        height = min(37 + 35 * len(found.scored), 247)
        st.dataframe(found.scored, hide_index=True, height=height, column_config=columns)
        st.download_button("Download the pairs as CSV", found.csv, "sentence-pairs.csv", "text/csv", on_click="ignore")


def map_view(segments: bool) -> None:
    boxes, results = st.columns([1, 3])
    with boxes:
        texts = ask()
    with results, st.container(horizontal=True, vertical_alignment="bottom"):
        most = controls.number_box("Sentences from each", "sentences", 4, 2, 10, width=160)
        colour = controls.buttons("Colour by", "colour", {"probability": "Probability", "logits": "Logits"})
    model, documents = read(texts)
    with results:
        with st.spinner("Scoring every pair…"):
            found = remembered(sentence_map)(model, documents, most, segments)
        said = pairs_accepted(found)
        say(said.template, **said.values)
        for remark in found.remarks:
            notice(remark)
        st.html(f"<style>{SCROLLS}</style>")
        with st.container(key="sentence_map"):
            figure = figures.every_pair(found, colour == "logits", palette())
            show(figure, "map", "Every sentence as A against each as B")
