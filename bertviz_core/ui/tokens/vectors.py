"""From ids to the vectors that enter the first layer, and a token's neighbours in the table."""

import streamlit as st

from bertviz_core.analysis.input_vectors import input_vectors, neighbours, summand_lengths
from bertviz_core.api import Model
from bertviz_core.figures.base import bars
from bertviz_core.figures.strips import Strip, strips
from bertviz_core.figures.tokens import crowd
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui import controls
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.page import fold, show_code
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.tokens import readings
from bertviz_core.ui.tokens.choosing import token_chips

STEPS = {"tokens": "Token", "positions": "+ Position", "segments": "+ Segment", "sum": "= Sum", "output": "LayerNorm"}
SCALES = {"none": "1, as BERT does", "sqrt": "√d, as in the 2017 paper", "inverse-sqrt": "1/√d, as tutorials say"}


def show_vectors(model: Model, encoded: Encoded, token: int) -> None:
    token_chips(encoded, token)
    left, right = st.columns([3, 1])
    with right:
        dimension = controls.slider("Dimension", "dimension", 0, 0, model.config.width - 1)
        scale = controls.menu("Multiply token vectors by", "scale", SCALES, filter_mode=None)
        vectors = input_vectors(model, encoded, scale)
        lengths = summand_lengths(vectors, token)
        names = [name.removesuffix("s") for name in lengths]
        figure = bars(names, list(lengths.values()), palette().chosen, "length of the vector")
        show(figure.update_layout(margin_r=30), "lengths", "The length of each part of the chosen token's input")
    with left:
        rows = [Strip(label, vectors[name], name == "output") for name, label in STEPS.items() if name in vectors]
        figure = strips(rows, encoded.labels, token, dimension, palette(), height=390)
        show(figure, "vectors", "The vectors that make up each token's input, step by step")

    read_out(readings.vector_sum(vectors, encoded.labels[token], token, dimension, scale, not model.tells_segments))
    show_code(type(model.network.embeddings), formula=readings.vector_formula(vectors, scale))
    with fold("What tutorials often get wrong"):
        st.markdown(
            """
- **Token vectors are not scaled by 1/√d.** The 2017 Transformer *multiplies* them by √d (Vaswani et al. 2017, section
  3.4), where d is the width. BERT does not scale them at all.
- **Segment values are not constants of your choice.** In BERT, the Segment strip holds two learned vectors, one for A
  and one for B, repeated under each token.
- **BERT's positions are not sine waves.** They are a third learned table, which the next lesson opens.
"""
        )


def show_neighbours(model: Model, encoded: Encoded, token: int) -> None:
    token_chips(encoded, token)
    centred = controls.switch("Subtract the average token vector first", "centred")
    found = remembered(neighbours)(model, encoded.ids[token], centred)
    left, right = st.columns(2)
    with left:
        figure = bars(found.tokens, found.similarities, palette().faint, "cosine similarity with the chosen token")
        show(figure, "neighbours", "The tokens whose vectors are nearest to the chosen one")
    with right:
        show(crowd(found, palette()), "crowd", "How similar all other tokens are to the chosen one")
    read_out(readings.nearest(encoded.tokens[token], found))
    show_code(neighbours, formula=r"\cos(a, b) = \frac{a \cdot b}{\lVert a \rVert \, \lVert b \rVert}")
    with fold("How to read this"):
        st.markdown(
            """
- **Near means used alike, not meaning the same.** Opposites are often neighbours.
- **The rows may share a direction**, which lifts every cosine, as the median shows. Subtracting the average removes it.
- Special tokens and unused rows are left out.
"""
        )
