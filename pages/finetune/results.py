"""What a finished or paused run shows: its mistakes, how far its weights moved, and its answer to a new sentence."""

from collections.abc import Sequence

import pandas as pd

from bertviz_core.analysis.classify import MOST_WORDS, Marks, Verdict, classify, label_probabilities
from bertviz_core.api import Model
from bertviz_core.errors import EmptyTextError, RunError
from bertviz_core.figures import finetune as figures
from bertviz_core.figures.worksheet import signed
from bertviz_core.model.heads import LabelHead, Pooler
from bertviz_core.server.runs import access
from bertviz_core.text.typed import checked
from bertviz_core.training.job import Job
from bertviz_core.training.tasks.finetune import FinetuneTask, choose_what_learns, distance_moved
from bertviz_core.ui import predicting
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.parts import Box
from bertviz_core.ui.picker import opened
from bertviz_core.ui.training.player import titles
from bertviz_core.ui.view import View
from pages.finetune.readings import read_marks, read_moved, read_verdict

SENTENCES = {
    "Plain": "The pasta was wonderful and the staff were kind.",
    "Negation": "The pasta was not wonderful.",
    "Double negative": "The pasta was not bad at all.",
    "Contrast": "The room was ugly, but the food was superb.",
    "Sarcasm": "Oh great, another cold dinner.",
}
FAINT_PULL = 0.05  # the least change of probability that gets the full tint
ANSWER = r"P(\text{label}) = \mathrm{softmax}\big(W_2 \tanh(W_1 h_{\text{[CLS]}} + b_1) + b_2\big)"
LOSS = r"\qquad L = -\log P(\text{true label})"
MOVED = r"\text{moved} = \frac{\lVert \theta - \theta_{\text{start}} \rVert}{\lVert \theta_{\text{start}} \rVert}"


def _side_by_side(view: View, runs: Sequence[Job]) -> list[tuple[Box, Job, str]]:
    """Each run's column, and a suffix that tells its figures from the others'."""
    columns = view.columns(*[1] * len(runs))
    for column, job, title in zip(columns, runs, titles(view, runs), strict=True):
        with column:
            view.caption(f"{title}, at step {job.run.step:,}")
    suffixes = [f" of run {number}" * (len(runs) > 1) for number in range(1, len(runs) + 1)]
    return list(zip(columns, runs, suffixes, strict=True))


def _halves(view: View, narrow: bool) -> list[Box]:
    return [view.group(), view.group()] if narrow else view.columns(1, 2)


def mistakes(view: View, runs: Sequence[Job]) -> None:
    view.code(Pooler, LabelHead, FinetuneTask.loss, Marks.mistakes, formula=ANSWER + LOSS)
    for index, (column, job, suffix) in enumerate(_side_by_side(view, runs)):
        marks = Marks(*(job.run.report[name] for name in ("labels", "texts", "truth", "probabilities")))
        with column:
            view.read(read_marks(marks, job.run.legend["scores"][0]["baseline"]))
            left, right = _halves(view, len(runs) > 1)
        with left:
            title = f"True labels against the answers{suffix}"
            view.chart(figures.confusion_table(marks, view.palette), f"confusion_{index}", title)
            answers = [f"says {label}" for label in marks.labels]
            counts = pd.DataFrame(marks.confusion().tolist(), pd.Index(marks.labels, name="truth"), answers)
            view.data(title, counts.reset_index())
        with right:
            if not access(view.caller).reads_rows(job):
                view.caption("The rows that it got wrong are private to whoever trained it.")
            elif marks.right == marks.count:
                view.caption("It made no mistakes on these rows.")
            else:
                worst = marks.mistakes().rename(columns={"text": "mistakes, worst first"})
                worst = worst.iloc[:, [2, 0, 1, 3]] if suffix else worst  # a narrow table must show the answer
                view.table(f"Mistakes{suffix}", worst, height=250, formats={"probability": "%.2f"})


def moved(view: View, runs: Sequence[Job]) -> None:
    view.code(choose_what_learns, distance_moved, formula=MOVED)
    for column, job, _ in _side_by_side(view, runs):
        with column:
            frozen = job.run.recipe.weights == "frozen"
            view.read(read_moved(job.run.report["moved"], job.run.legend["parameters"], frozen))
    distances = [(title, job.run.report["moved"]) for title, job in zip(titles(view, runs), runs, strict=True)]
    title = "How far each part's weights moved from their start"
    view.chart(figures.moved_bars(distances, view.palette), "moved", title)
    view.data(title, pd.DataFrame({"run": name, **parts} for name, parts in distances))


def sentence(view: View, runs: Sequence[Job]) -> None:
    view.code(label_probabilities, classify, formula=ANSWER)
    if not all(job.model_name for job in runs):
        view.notice(
            "This run has no trained weights to ask: a recording keeps only its results. Train one of your own."
        )
        view.button("Go to Train your own", {"part": "train", "run": None}, "primary")
        return
    text = view.text_box("Sentence", "text", SENTENCES["Negation"], "sentence", label_visibility="collapsed")
    view.examples |= set(SENTENCES.values())
    with view.row():
        for label, example in SENTENCES.items():
            view.button(label, {"text": example, "pair": None}, "pill" + " chosen" * (example == text))
    checked(text)
    verdicts = [view.compute(classify, _model(view, job, job is runs[0]), text) for job in runs]
    view.guess_first(text, *(job.id for job in runs))
    view.about["text"] = text
    asked = predicting.LABEL if len(runs) == 1 else "Which label will the first run give this text?"
    view.prediction = predicting.label(asked, verdicts[0].probabilities.items())
    for cut in dict.fromkeys(found.encoded.cut_notice for found in verdicts if found.encoded.dropped):
        view.notice(cut, "warning")
    for index, (column, _, suffix) in enumerate(_side_by_side(view, runs)):
        with column:
            _verdict(view, verdicts[index], index, suffix)
    if any(verdict.without for verdict in verdicts):
        view.caption("Under each word is how much it adds to the answer's probability: with it, minus without it.")
    elif len(text.split()) > 1:
        view.caption(f"With up to {MOST_WORDS} plain words, you also see how much each word counts.")


def _model(view: View, job: Job, first: bool) -> Model:
    named = view.about.pop("model") if first else view.about["model"]  # a view's first model waits for room in memory
    opening, view.about["model"] = opened(view, str(job.model_name)), named
    if opening is None:
        raise EmptyTextError("This model is private to whoever trained it, because it began from their own text.")
    if opening.model is None:
        raise RunError(opening.error)
    return opening.model


def _verdict(view: View, verdict: Verdict, index: int, suffix: str) -> None:
    view.read(read_verdict(verdict))
    left, right = _halves(view, bool(suffix))
    with left:
        title = f"Each label's probability{suffix}"
        view.chart(figures.probability_bars(verdict.probabilities, view.palette), f"verdict_{index}", title)
        view.data(title, pd.DataFrame(verdict.probabilities.items(), columns=["label", "probability"]))
    with right:
        if pulls := [(word, verdict.probability - after) for word, after in verdict.without]:
            full, colours = 2 * max(FAINT_PULL, *(abs(pull) for _, pull in pulls)), view.palette.signed
            row = [
                Chip(word[:40], below=signed(pull), colour=colours[-1 if pull > 0 else 0], tint=abs(pull) / full)
                for word, pull in pulls
            ]
            chips(view, row, f"pulls_{index}", title := f"How much each word adds to the answer{suffix}", height=200)
            view.data(title, pd.DataFrame(pulls, columns=["word", "adds"]))
        if unknown := verdict.encoded.unknown:
            view.caption(f"Its vocabulary cannot spell: {' '.join(dict.fromkeys(unknown))[:200]}")
