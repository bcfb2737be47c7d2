"""Of one pair: the answer, the attention across it and its loss. Of two documents: a training set and every pair."""

from functools import partial

import pandas as pd

from bertviz_core.analysis.tasks import next_sentence
from bertviz_core.api import Model
from bertviz_core.exercises import bert
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.masking import MASK_ACTIONS
from bertviz_core.text.nsp_pairs import build_nsp_pairs
from bertviz_core.ui import predicting
from bertviz_core.ui.export_menu import file_name
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.ui.widgets.picker import require_head
from bertviz_core.ui.widgets.selection import selected_head
from pages.next_sentence import figures, prediction, readings
from pages.next_sentence.documents import Documents, pair_matrix, training_set
from pages.next_sentence.joint_loss import joint_loss

BLANK = "\N{NO-BREAK SPACE}"  # a line that keeps its height
COLUMNS = {"first": "A", "second": "B", "label": "Truth", "p_is_next": "P(IsNext)", "prediction": "Model"}
MAX_SEED = 9999
NSP_FORMULA = r"P(\text{IsNext}) = \mathrm{softmax}\big(W_2 \tanh(W_1 h_{\text{[CLS]}} + b_1) + b_2\big)_0"
LOSS_FORMULA = (
    r"L = \underbrace{\operatorname*{mean}_{i\ \text{chosen}} -\log P(w_i)}_{\text{MLM}} \;"
    r"\underbrace{-\log P(\text{label})}_{\text{NSP}}"
)
MAX_DRAWN_TOKENS = 40
PHONE_COLUMNS = 8  # of Every pair: with more, it scrolls sideways on a phone


def show_answer(view: View, model: Model, encoded: Encoded, segments: bool) -> None:
    colours, sides = view.palette, [side if segments else 0 for side in encoded.segments]
    row = [
        Chip(label, below="AB"[side], colour=(colours.segment_a, colours.segment_b)[side], chosen=at == 0)
        for at, (label, side) in enumerate(zip(encoded.labels, sides, strict=True))
    ]
    chips(view, row, "pair", "The input, with each token's segment", height=110)
    view.guess_first(model, encoded, segments)

    predictions = view.compute(prediction.predict_variations, model, *encoded.texts, segments)
    result, scores = predictions["As it is"], {name: one.probability for name, one in predictions.items()}
    probs = {"IsNext": result.probability, "NotNext": 1 - result.probability}
    view.prediction = predicting.of_label(predicting.NSP_QUESTION, probs.items())
    steps = {
        "1. The first token's vector": figures.vector_heatmap(
            result.cls_vector, float(result.cls_vector.abs().quantile(0.98)), colours
        ),
        "2. The pooler's output": figures.vector_heatmap(result.pooled, 1, colours),
        "3. The NSP head's logits": figures.logit_columns(result.logits, colours),
        "4. Softmax: probabilities": figures.probability_columns(result.probability, colours),
    }
    for column, (name, figure) in zip(view.columns(1, 1, 1, 1), steps.items(), strict=True):
        with column, view.group():
            view.heading(name)
            view.chart(figure, f"step_{name[0]}", name)
    view.read(readings.answer(result.probability, encoded.labels[0]))
    left, right = view.columns(3, 1)
    with left:
        view.chart(figures.variation_bars(scores, colours), "variations", "P(IsNext) after each change to the pair")
    with right:
        view.read(readings.variations(result.probability, scores))
    vectors = pd.DataFrame({"first token": result.cls_vector.numpy(), "pooled": result.pooled.numpy()})
    view.data("The two vectors", vectors.rename_axis("dimension").reset_index())
    view.data("The answer after each change", prediction.variation_table(predictions))
    view.code(bert.PretrainingHeads, formula=NSP_FORMULA)


def show_attention(view: View, model: Model, encoded: Encoded, segments: bool) -> None:
    crossing = view.compute(prediction.cross_segment_attention, model, *encoded.texts, segments)
    go_to_strongest = partial(view.settings.put, layer=crossing.strongest[0], head=crossing.strongest[1])
    if "layer" not in view.settings and "head" not in view.settings:
        go_to_strongest()
    layer, head = selected_head(view, model)
    start = max(0, min(encoded.segments.count(0) - MAX_DRAWN_TOKENS // 2, len(encoded) - MAX_DRAWN_TOKENS))
    left, right = view.columns(3, 2)
    with left:
        view.chart(
            figures.cross_sentence_matrix(crossing, layer, head, slice(start, start + MAX_DRAWN_TOKENS), view.palette),
            "across",
            "One head's attention over the pair",
        )
        if len(encoded) > MAX_DRAWN_TOKENS:
            view.caption(
                f"The map shows the {MAX_DRAWN_TOKENS} of {len(encoded):,} tokens around the start of sentence B. "
                "Export has them all."
            )
    with right:
        with view.row(align="bottom"):
            view.number_box("Layer", "layer", layer, 1, model.config.layers, width=130)
            view.number_box("Head", "head", head, 1, model.config.heads, width=130)
            look = "tall disabled" if (layer, head) == crossing.strongest else "tall"
            view.action("Crosses most", go_to_strongest, look, "Go to the head that crosses most")
        figure = figures.cross_sentence_heads(crossing, layer, head, view.palette)
        view.chart(figure, "heads", "How much of each head's attention crosses")
    view.read(readings.cross_sentence_attention(crossing.share, layer, head))
    view.data("This head's attention", crossing.weights(layer, head))
    view.data("The share that crosses in each head", crossing.shares())
    view.code(prediction.cross_segment_attention, next_sentence.segment_tap)


def _seed_button(view: View) -> int:
    """The seed, and the button that moves it on."""
    seed = view.settings.number("seed", 0, 0, MAX_SEED)
    view.button("Draw again", {"seed": (seed + 1) % (MAX_SEED + 1)})
    return seed


def show_loss(view: View, model: Model, encoded: Encoded, segments: bool) -> None:
    require_head(view, model, "lm_head")
    with view.row(align="bottom"):
        truth = view.choices(
            "The true label", "label", {"is-next": "IsNext", "not-next": "NotNext"}, label_visible=True
        )
        seed = _seed_button(view)
    joint = view.compute(joint_loss, model, *encoded.texts, truth == "is-next", seed, segments)
    row = [Chip(label, BLANK, BLANK) for label in encoded.labels]
    row[0] = Chip(encoded.labels[0], "next sentence", f"loss {joint.nsp_loss:z.3f}", view.palette.attention)
    for at, value in joint.mlm_losses.items():
        fate, shown = MASK_ACTIONS[joint.fates[at]], model.tokenizer.token(joint.input_ids[at])
        row[at] = Chip(shown, f"{fate}: {encoded.labels[at]}", f"loss {value:z.3f}", getattr(view.palette, fate))
    chips(view, row, "loss", "The input as pre-training shows it, with each loss")
    view.chart(figures.summed_loss(joint, view.palette), "loss", "The two losses and their sum")
    view.read(readings.summed_loss(joint.mlm_loss, joint.nsp_loss))
    losses = [(at, row[at].above, value) for at, value in {0: joint.nsp_loss, **joint.mlm_losses}.items()]
    view.data("Each loss", pd.DataFrame(losses, columns=["position", "task", "loss"]))
    view.code(bert.pretraining_loss, formula=LOSS_FORMULA)


def show_training_set(view: View, model: Model, documents: Documents, segments: bool) -> None:
    with view.further_settings():
        seed = _seed_button(view)
    pairs = view.compute_long("Scoring the pairs", training_set, model, documents, seed, segments)
    left, right = view.columns(1, 1)
    with left:
        view.chart(
            figures.confusion_matrix(pairs, view.palette), "confusion", "True labels against the model's answers"
        )
    with right:
        view.chart(figures.score_dots(pairs, view.palette), "scores", "Each pair's P(IsNext), by its true label")
    view.read(readings.accuracy(pairs))
    for remark in pairs.notices:
        view.notice(remark)
    view.file(
        "Download the pairs as CSV", f"{file_name(view, 'sentence pairs')}.csv", "text/csv", pairs.csv, button=True
    )
    height = min(37 + 35 * len(pairs.scored), 247)
    view.table("The scored pairs", pairs.scored.rename(columns=COLUMNS), height=height, formats={"P(IsNext)": "%.5f"})
    view.code(build_nsp_pairs)


def show_pair_matrix(view: View, model: Model, documents: Documents, segments: bool) -> None:
    with view.further_settings():
        max_sentences = view.number_box("Sentences from each", "sentences", 4, 2, 10, width=200)
        colour = view.choices(
            "Colour by", "colour", {"probability": "Probability", "logits": "Logits"}, label_visible=True
        )
    matrix = view.compute_long("Scoring every pair", pair_matrix, model, documents, max_sentences, segments)
    with view.group("wide_map" if sum(map(len, matrix.documents)) > PHONE_COLUMNS else ""):
        view.chart(
            figures.pair_heatmap(matrix, colour == "logits", view.palette),
            "map",
            "Every sentence as A against each as B",
        )
    view.read(readings.pairs_accepted(matrix))
    for remark in matrix.notices:
        view.notice(remark)
    view.data("Every pair", matrix.table())
    view.code(pair_matrix, formula=NSP_FORMULA)
