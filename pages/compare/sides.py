"""What is compared: two sentences in one model, or one sentence in two."""

from dataclasses import dataclass

import streamlit as st

from bertviz_core.analysis.compare import Comparison, compare, stand_in
from bertviz_core.api import Model
from bertviz_core.checkpoints import hub
from bertviz_core.checkpoints.catalogue import CATALOGUE, FINE_TUNED_FROM, SENTIMENT_MODEL, repo_id
from bertviz_core.checkpoints.home import RUN_PREFIX, TOY, is_built_in
from bertviz_core.text.example import Example
from bertviz_core.ui import classroom, controls, state
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.picker import chosen_name, current_model, model_picker, switch_to, with_cost
from bertviz_core.ui.sentences import in_own_words, refuse_if_too_long, single_sentence, text_notices
from bertviz_core.ui.training.service import own_runs

BANK, FLOODED = Example("Bank", "The bank closed."), "The bank flooded."


@remembered
def _compare(first: Model, text: str, pair: str, second: Model, other: str) -> Comparison:
    inputs = first.tokenizer.encode(text, pair, truncate=True), second.tokenizer.encode(other, pair, truncate=True)
    return compare(first, inputs[0], second, inputs[1])


@dataclass(frozen=True)
class Sides:
    models: tuple[Model, Model]
    texts: tuple[str, str]
    names: tuple[str, str]  # what tells them apart
    pair: str = ""

    def compare(self) -> Comparison:
        found = _compare(self.models[0], self.texts[0], self.pair, self.models[1], self.texts[1])
        worse = max((0, 1), key=lambda at: (found.traces[at].encoded.dropped, len(found.traces[at].encoded.unknown)))
        text_notices(self.models[worse], found.traces[worse].encoded)
        return found

    def as_python(self) -> str:
        first, second = self.models
        other = repr(self.texts[1]) if first is second else f"bv.load({second.name!r})"
        return f"found = model.compare({self.texts[0]!r}, {other}, pair={self.pair or None!r}, truncate=True)"


def two_sentences() -> Sides:
    left, right = st.columns(2, gap="xsmall")
    with left:
        text = single_sentence(BANK)
    with right:
        usual = FLOODED if text == BANK.text else stand_in(text)
        other = controls.text_box("Sentence B", "other", usual, label_visibility="collapsed", autocomplete="off")
    if text != BANK.text and not state.is_set("other") and len(text.split()) > 1:
        st.caption("Sentence B is yours without its last word, until you type another.", text_alignment="right")
    refuse_if_too_long(text, other)
    model = current_model()
    return Sides((model, model), (text, other), (text, other))


def _tuned_here() -> dict[str, str]:
    """The user's fine-tuned models, each with the model that it started from."""
    runs = [job for job in own_runs() if job.run.recipe.task == "finetune"]
    return {job.model_name: job.run.recipe.base for job in runs if job.model_name}


def _relative(name: str) -> str:
    """A model to hold against this one: its parent or its child if one is at hand, or else a small one."""
    parents = FINE_TUNED_FROM | _tuned_here()
    kin = [*(parents[child] for child in parents if child == name), *(c for c in parents if parents[c] == name)]
    for other in [*kin, "distilbert-base-uncased", "bert-tiny"]:
        if other != name and classroom.allows(other) and (is_built_in(other) or hub.cached(repo_id(other))):
            return other
    return TOY


def two_models() -> Sides:
    usual = _relative(chosen_name())
    left, right = st.columns(2, gap="xsmall")
    with left:
        text = single_sentence(in_own_words([BANK], with_pair=False)[0])
    with right:
        model_picker("against", usual, "Model B", label_visibility="collapsed")
    pair = state.text("pair")
    refuse_if_too_long(text, pair)
    first, second = current_model(), current_model("against", usual)
    names = ["a model trained here" if one.name.startswith(RUN_PREFIX) else one.name for one in (first, second)]
    return Sides((first, second), (text, text), (names[0], names[1]), pair)


def before_and_after_button() -> None:
    """For the sidebar's model if it was fine-tuned here, and otherwise for a public one."""
    own = _tuned_here().get(chosen_name())
    before, after = (own, chosen_name()) if own else (FINE_TUNED_FROM[SENTIMENT_MODEL], SENTIMENT_MODEL)

    def start() -> None:
        switch_to(before)
        switch_to(after, setting="against")
        state.change(sides="models", layer=None, head=None, token=None)
        if not state.is_set("text"):
            state.change(text="The film was not bad at all.")

    if label := with_cost("Before and after fine-tuning", *(name for name in (before, after) if name in CATALOGUE)):
        st.button(label, on_click=start)
