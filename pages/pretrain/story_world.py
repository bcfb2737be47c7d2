"""The built-in corpus, for reading: its stories, and the hobbies that the model is never told about."""

import pandas as pd
import streamlit as st

from bertviz_core.text import stories
from bertviz_core.ui import controls
from bertviz_core.ui.charts import palette
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.safe import say

AT_ONCE = 3


def _chips(story: stories.Story) -> list[Chip]:
    """Each kind of word has the colour that it has among the player's embeddings."""
    kinds = stories.word_kinds()
    colours = dict(zip(sorted(set(kinds.values())), palette().series, strict=False))
    words = [(word, kinds.get(word.lower(), "")) for text in story.sentences for word in stories.words_of(text)]
    return [Chip(word, below=kind, colour=colours.get(kind, "")) for word, kind in words]


def story_world_view() -> None:
    say(
        "It reads {training} stories, written in {words} words, and is scored on {held} others, in which the names "
        "have new hobbies. It sees only the words: nobody tells it their kinds, or which belong together.",
        training=f"{len(stories.library()):,}",
        held=len(stories.library(held_out=True)),
        words=len(stories.vocabulary()),
    )
    left, right = st.columns([5, 3])
    with left:
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            part = controls.buttons("Stories", "stories", {"training": "Training", "held-out": "Held out"})
            shelf = stories.library(held_out=part == "held-out")
            first = controls.number_box("From number", "story", 1, 1, len(shelf), step=AT_ONCE, width=150)
            name = f"{part}-stories.txt"
            st.download_button("Download them", lambda: stories.as_text(shelf), name, "text/plain", on_click="ignore")
        for place, story in enumerate(shelf[first - 1 : first - 1 + AT_ONCE]):
            with st.container(border=True):
                chips(_chips(story), f"story_{place}", f"Story {first + place}", height=400)
    with right:
        st.caption("Each story keeps to one hobby: one row of this table.")
        st.dataframe(pd.DataFrame(stories.HOBBIES), hide_index=True, height="content")
