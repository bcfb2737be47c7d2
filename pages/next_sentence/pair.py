"""The views of one pair: the answer, the attention across it, and its pre-training loss."""

import streamlit as st

from bertviz_core.analysis import next_sentence as analysis
from bertviz_core.analysis import next_sentence_readings as readings
from bertviz_core.analysis.joint_loss import joint_loss
from bertviz_core.analysis.next_sentence_examples import PAIR_EXAMPLES, TEA
from bertviz_core.api import Model
from bertviz_core.figures import next_sentence as figures
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.masking import FATES
from bertviz_core.ui import controls, presenter, state
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.picker import current_model, need_head
from bertviz_core.ui.safe import notice, say
from bertviz_core.ui.selection import layer_and_head
from bertviz_core.ui.sentences import example_buttons, refuse_if_too_long, sentence_pair, text_notices

BLANK = "\u00a0"  # a line that keeps its height

verdict = remembered(analysis.verdict)


def ask() -> tuple[Model, Encoded]:
    text, pair = sentence_pair(TEA, "Second sentence")
    example_buttons(PAIR_EXAMPLES, text, pair)
    refuse_if_too_long(text, pair)
    model = current_model()
    need_head(model, "next_head")
    encoded, remark = analysis.complete_pair(model, text, pair)
    if remark:
        notice(remark)
    text_notices(model, encoded)
    return model, encoded


def answer_view(segments: bool) -> None:
    model, encoded = ask()
    (first, second), colours = encoded.texts, palette()
    tokens = [
        Chip(label, below="AB"[side], colour=(colours.segment_a, colours.segment_b)[side], chosen=position == 0)
        for position, label in enumerate(encoded.labels)
        for side in [encoded.segments[position] * segments]
    ]
    chips(tokens, "pair", "The input, with each token's segment", height=110)
    presenter.guess_first(model, encoded, segments)

    found = verdict(model, first, second, segments)
    said = readings.answer(found.probability, encoded.labels[0])
    say(said.template, **said.values)
    steps = {
        "1. The first token's vector": figures.vector(
            found.summary, float(found.summary.abs().quantile(0.98)), colours
        ),
        "2. Pooler: dense, tanh": figures.vector(found.pooled, 1, colours),
        "3. Dense: two logits": figures.logit_columns(found.logits, colours),
        "4. Softmax": figures.probability_columns(found.probability, colours),
    }
    for column, (name, figure) in zip(st.columns(len(steps)), steps.items(), strict=True):
        with column, st.container(gap=None):
            st.html(f"<b>{name}</b>")
            show(figure, f"step_{name[0]}", name)

    changes = analysis.variations(first, second, segments)
    scores = {name: verdict(model, *arguments).probability for name, arguments in changes.items()}
    said = readings.changes(found.probability, scores)
    say(said.template, **said.values)
    show(figures.variation_bars(scores, colours), "variations", "P(IsNext) after each change to the pair")


def attention_view(segments: bool) -> None:
    model, encoded = ask()
    first, second = encoded.texts
    found = remembered(analysis.crossing)(model, first, second, segments)
    best = dict(zip(("layer", "head"), found.strongest, strict=True))
    if not (state.is_set("layer") or state.is_set("head")):
        state.put(**best)
    layer, head = map(int, layer_and_head(model))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        controls.number_box("Layer", "layer", layer, 1, model.config.layers, width=130)
        controls.number_box("Head", "head", head, 1, model.config.heads, width=130)
        st.button("The head that crosses most", on_click=state.change, kwargs=best)
    said = readings.across(found.share, layer, head)
    say(said.template, **said.values)
    left, right = st.columns([3, 2])
    with left:
        show(figures.across_matrix(found, layer, head, palette()), "across", "One head's attention over the pair")
    with right:
        show(figures.across_heads(found, layer, head, palette()), "heads", "How much of each head's attention crosses")


def loss_view(segments: bool) -> None:
    model, encoded = ask()
    need_head(model, "word_head")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        truth = controls.buttons("The true label", "label", {"is-next": "IsNext", "not-next": "NotNext"})
        seed = controls.number_box("Masking seed", "seed", 0, 0, 9999, width=150)
    (first, second), colours = encoded.texts, palette()
    loss = remembered(joint_loss)(model, first, second, truth == "is-next", seed, segments)

    tokens = [Chip(label, BLANK, BLANK) for label in encoded.labels]
    tokens[0] = Chip(encoded.labels[0], "next sentence", f"loss {loss.next_loss:z.3f}", colours.attention)
    for position, value in loss.word_losses.items():
        fate, shown = FATES[loss.fates[position]], model.tokenizer.token(loss.shown[position])
        tokens[position] = Chip(
            shown, f"{fate}: {encoded.labels[position]}", f"loss {value:z.3f}", getattr(colours, fate)
        )
    chips(tokens, "loss", "The input as pre-training shows it, with each loss")
    said = readings.summed_loss(loss.word_loss, loss.next_loss)
    say(said.template, **said.values)
    show(figures.summed_loss(loss, colours), "loss", "The two losses and their sum")
