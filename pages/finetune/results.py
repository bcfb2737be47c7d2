"""What a finished or paused run shows: its mistakes, how far its weights moved, and its answer to a new sentence."""

from collections.abc import Sequence

import pandas as pd

from bertviz_core.analysis.evaluation import metrics
from bertviz_core.analysis.evaluation.predictions import held_out_predictions
from bertviz_core.analysis.tasks.classification import label_logits
from bertviz_core.api import Model
from bertviz_core.errors import EmptyTextError, RunError
from bertviz_core.figures.base import signed
from bertviz_core.model.heads import ClassificationHead, Pooler
from bertviz_core.server.runs import access
from bertviz_core.text.encoded import unknown_notice
from bertviz_core.text.example import Example
from bertviz_core.training.job import TrainingJob
from bertviz_core.training.tasks.finetune import FinetuneTask, relative_weight_change, set_trainable
from bertviz_core.ui import predicting
from bertviz_core.ui.lesson import jump_button
from bertviz_core.ui.parts import Box
from bertviz_core.ui.training.player import run_titles
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.ui.widgets.picker import acquire
from bertviz_core.ui.widgets.sentences import refuse_if_too_long, sentence_pair, single_sentence
from pages.finetune import figures
from pages.finetune.classification import MAX_LEAVE_ONE_OUT_TOKENS, Classification, classify
from pages.finetune.readings import read_accuracy, read_classification, read_weight_change

SENTENCES = {
    "Plain": "The pasta was wonderful and the staff were kind.",
    "Negation": "The pasta was not wonderful.",
    "Double negative": "The pasta was not bad at all.",
    "Contrast": "The room was ugly, but the food was superb.",
    "Sarcasm": "Oh great, another cold dinner.",
}
PAIR = Example("", "A man plays a guitar on the street.", "A man is making music.")
MIN_FULL_TINT = 0.05  # the least change of probability that gets the full tint
CLASSIFIER_FORMULA = r"P(\text{label}) = \mathrm{softmax}\big(W_2 \tanh(W_1 h_{\text{[CLS]}} + b_1) + b_2\big)"
LOSS_FORMULA = r"\qquad L = -\log P(\text{true label})"
CHANGE_FORMULA = (
    r"\text{moved} = \frac{\lVert \theta - \theta_{\text{start}} \rVert}{\lVert \theta_{\text{start}} \rVert}"
)


def _side_by_side(view: View, runs: Sequence[TrainingJob]) -> list[tuple[Box, TrainingJob, str]]:
    """Each run's column, and a suffix that tells its figures from the others'."""
    columns = view.columns(*[1] * len(runs))
    for column, job, title in zip(columns, runs, run_titles(view, runs), strict=True):
        with column:
            (view.heading if len(runs) > 1 else view.caption)(f"{title}, at step {job.run.step:,}")
    suffixes = [f" of run {number}" if len(runs) > 1 else "" for number in range(1, len(runs) + 1)]
    return list(zip(columns, runs, suffixes, strict=True))


def _halves(view: View, narrow: bool) -> list[Box]:
    return [view.group(), view.group()] if narrow else view.columns(1, 2)


def show_mistakes(view: View, runs: Sequence[TrainingJob]) -> None:
    view.code(
        Pooler, ClassificationHead, FinetuneTask.loss, metrics.confusion, formula=CLASSIFIER_FORMULA + LOSS_FORMULA
    )
    for index, (column, job, suffix) in enumerate(_side_by_side(view, runs)):
        predictions = held_out_predictions(
            *(job.run.report[name] for name in ("labels", "texts", "truth", "probabilities"))
        )
        with column:
            view.read(read_accuracy(predictions, job.run.legend["scores"][0]["baseline"]))
            left, right = _halves(view, len(runs) > 1)
        with left:
            title = f"True labels against the answers{suffix}"
            found = metrics.confusion(predictions)
            view.chart(figures.confusion_matrix(found, view.palette), f"confusion_{index}", title)
            view.data(title, found.table().add_prefix("says ").rename_axis("truth").reset_index())
        with right:
            if not access(view.caller).can_read_text(job):
                view.plain("The rows that it got wrong are private to whoever trained it.")
            elif predictions.accuracy == 1:
                view.plain("It made no mistakes on these rows.")
            else:
                names = {"text": "mistakes, worst first", "label": "truth", "predicted": "answer"}
                mistakes = predictions.worst_first[: int(predictions.errors.sum())]
                wrong = predictions.rows.iloc[mistakes].reset_index(drop=True)
                worst = wrong[[*names, "probability"]].rename(columns=names)
                worst = worst.iloc[:, [2, 0, 1, 3]] if suffix else worst  # a narrow table must show the answer
                view.table(f"Mistakes{suffix}", worst, height=250, formats={"probability": "%.2f"})


def show_weight_change(view: View, runs: Sequence[TrainingJob]) -> None:
    view.code(set_trainable, relative_weight_change, formula=CHANGE_FORMULA)
    for column, job, _ in _side_by_side(view, runs):
        with column:
            frozen = job.run.recipe.weights == "frozen"
            view.read(read_weight_change(job.run.report["moved"], job.run.legend["parameters"], frozen))
    distances = [(title, job.run.report["moved"]) for title, job in zip(run_titles(view, runs), runs, strict=True)]
    title = "How far each part's weights moved from their start"
    view.chart(figures.weight_change_bars(distances, view.palette), "moved", title)
    view.data(title, pd.DataFrame({"run": name, **parts} for name, parts in distances))


def show_sentence(view: View, runs: Sequence[TrainingJob]) -> None:
    view.code(label_logits, classify, formula=CLASSIFIER_FORMULA)
    if not all(job.model_name for job in runs):
        view.notice(
            "This run has no trained weights to ask: a recording keeps only its results. Train one of your own."
        )
        jump_button(view, "Go to Train your own", {"part": "train", "run": None, "view": None}, "primary")
        return
    text, pair = _texts(view, any(job.run.legend.get("pairs") for job in runs))
    refuse_if_too_long(text, pair)
    verdicts = [
        view.compute(classify, _model(view, job), text, pair if job.run.legend.get("pairs") else "") for job in runs
    ]
    view.guess_first(text, pair, *(job.id for job in runs))
    asked = predicting.LABEL_QUESTION if len(runs) == 1 else "Which label will the first run give this text?"
    view.prediction = predicting.of_label(asked, verdicts[0].probabilities.items())
    for cut in dict.fromkeys(found.encoded.truncation_notice for found in verdicts if found.encoded.dropped):
        view.notice(cut, "warning")
    for index, (column, _, suffix) in enumerate(_side_by_side(view, runs)):
        with column:
            _show_classification(view, verdicts[index], index, suffix)
    if any(verdict.leave_one_out for verdict in verdicts):
        view.caption("Under each word is how much it adds to the answer's probability: with it, minus without it.")
    elif len(verdicts[0].encoded) > MAX_LEAVE_ONE_OUT_TOKENS:
        view.caption(f"With up to {MAX_LEAVE_ONE_OUT_TOKENS} tokens, you also see how much each word counts.")


def _texts(view: View, takes_pairs: bool) -> tuple[str, str]:
    if takes_pairs:
        return sentence_pair(view, PAIR, "Second text", model_examples_first=False)
    text = single_sentence(view, Example("", SENTENCES["Negation"]), model_examples_first=False)
    view.examples |= set(SENTENCES.values())
    with view.row():
        for label, example in SENTENCES.items():
            view.button(label, {"text": example, "pair": None}, "pill chosen" if example == text else "pill")
    return text, ""


def _model(view: View, job: TrainingJob) -> Model:
    opening = acquire(view, str(job.model_name))
    if opening is None:
        raise EmptyTextError("This model is private to whoever trained it, because it began from their own text.")
    if opening.model is None:
        raise RunError(opening.error)
    return opening.model


def _show_classification(view: View, verdict: Classification, index: int, suffix: str) -> None:
    view.read(read_classification(verdict))
    left, right = _halves(view, bool(suffix))
    with left:
        title = f"Each label's probability{suffix}"
        view.chart(figures.probability_bars(verdict.probabilities, view.palette), f"verdict_{index}", title)
        view.data(title, pd.DataFrame(verdict.probabilities.items(), columns=["label", "probability"]))
    with right:
        if effects := [(word, verdict.probability - after) for word, after in verdict.leave_one_out]:
            full, colours = 2 * max(MIN_FULL_TINT, *(abs(effect) for _, effect in effects)), view.palette.signed
            row = [
                Chip(word[:40], below=signed(effect), colour=colours[-1 if effect > 0 else 0], tint=abs(effect) / full)
                for word, effect in effects
            ]
            chips(view, row, f"pulls_{index}", title := f"How much each word adds to the answer{suffix}", height=200)
            view.data(title, pd.DataFrame(effects, columns=["word", "adds"]))
        if unknown := unknown_notice([verdict.encoded]):
            view.caption(unknown)
