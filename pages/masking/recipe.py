"""The controls of the masking recipe."""

import streamlit as st

from bertviz_core.analysis.masking import LARGEST_SEED
from bertviz_core.text.masking import Masking
from bertviz_core.ui import controls, state

BERT_SPLIT: tuple[int, ...] = (80, 10, 10)


def _parse_split(value: str) -> tuple[int, ...]:
    percents = tuple(map(int, value.split("-")))
    if len(percents) != 3 or sum(percents) != 100:
        raise ValueError(value)
    return percents


def split_slider() -> tuple[float, ...]:
    """Two handles cut one bar into three, so the parts cannot fail to sum to 100%."""
    percents = state.parsed("split", BERT_SPLIT, _parse_split, "three percentages that sum to 100, such as 80-10-10")
    masked, random, kept = percents

    def moved(handles: tuple[int, int]) -> None:
        low, high = sorted(handles)
        state.change(split=f"{low}-{high - low}-{100 - high}")

    label = f"Of those: {masked}% masked, {random}% random, {kept}% kept"
    st.slider(label, 0, 100, format="%d", **controls.bound("split", (masked, masked + random), moved))
    return tuple(percent / 100 for percent in percents)


def recipe() -> tuple[Masking, int]:
    """The recipe and the seed."""
    first, second, third, fourth = st.columns([4, 7, 3, 3.4], gap="medium", vertical_alignment="center")
    with first:
        rate = controls.slider("Tokens chosen", "rate", 15, 0, 100, format="%d%%")
    with second:
        split = split_slider()
    with third:
        seed = controls.number_box("Seed", "seed", 0, 0, LARGEST_SEED)
    with fourth:
        whole_word = controls.switch("Whole words", "whole")
    return Masking(rate / 100, split, whole_word), seed
