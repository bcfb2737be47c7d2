"""The prediction to explain: its task, the token that it is about, and the answer that is followed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from bertviz_core.analysis import question as questions
from bertviz_core.analysis.outputs import OutputKind, classifier_output
from bertviz_core.analysis.progress import Progress
from bertviz_core.analysis.question import TASKS, TOKEN_TASKS, WINDOW_TASKS, WORD_TASKS, Question, Written
from bertviz_core.analysis.tasks import windows
from bertviz_core.api import Model
from bertviz_core.errors import ExplorerError
from bertviz_core.server.cache import cached
from bertviz_core.text.mask_tokens import mask_positions, pick_word_to_mask
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import selection
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.ui.widgets.sentences import text_notices
from bertviz_core.ui.widgets.written import written_token
from bertviz_core.wording import Reading, reading

T = TypeVar("T")
QuestionInput = tuple[str, str, str, int | Written | None]  # the text, its pair, the task and the token


def subject_of(task: str, answer: str, about: str = "") -> Reading:
    """What is followed. `about` is the token that is tagged, or the whole answer whose start is followed."""
    if task == "tag":
        return reading("“{answer}” for “{about}”", answer=answer, about=about)
    if task == "answer" and about != answer:
        return reading("“{answer}” as the start of “{about}”", answer=answer, about=about)
    endings = {"answer": " as the answer's start", "first-word": " as the output's first token"}
    return reading("“{answer}”" + endings.get(task, ""), answer=answer)


def _run_method(
    model: Model,
    inputs: QuestionInput,
    target_name: str,
    default_target: int | None,
    method: Callable[..., Any],
    *options: str,
    **progress: Progress,
) -> tuple[Question, str, Reading, Any]:
    """Returns the question, why `target_name` was refused (or ""), the target in words, and the method's result.

    `progress` is there in a long job alone.
    """
    question, refusal = None, ""
    try:
        question = questions.make_target(model, *inputs, target_name, truncate=True) if target_name else None
    except ExplorerError as error:
        refusal = f"{error} The page follows the {'top answer' if default_target is None else 'written token'} instead."
    question = question or cached(questions.make_target)(model, *inputs, default_target, True, **progress)
    token = question.encode(model).labels[question.position]
    about = cached(questions.answer_span_text)(model, question) if question.task == "answer" else token
    subject = subject_of(
        "next-word" if question.written or question.rest else question.task,
        questions.answer_name(model, question),
        about,
    )
    return question, refusal, subject, method(model, question, *options, **progress)


class QuestionControls:
    """The controls that choose the prediction to explain. The model runs only in `explain`."""

    def __init__(self, view: View, model: Model, text: str, pair: str, toolbar: Box, brief: bool = False) -> None:
        """If `brief`, it offers no measure, and the tokens only where the text leaves a choice."""
        self.view, self.model, self.toolbar, settings = view, model, toolbar, view.settings
        self.brief = brief
        written, target = written_token(view, model) or (None, None)
        self.default_target: int | None = target
        names = (
            TASKS | {"label": "Sentence score"} if classifier_output(model.config) is OutputKind.REGRESSION else TASKS
        )
        names = names | {"first-word": "Word of the output"} if written else names
        if not (tasks := {task: names[task] for task in questions.available_tasks(model)}):
            model.require_native()
            lack = f"{model.name} has no head that chooses a word or a label, so there is nothing to explain."
            raise model.network.missing_head_error("sequence_head", lack)

        def change_task(task: str) -> None:
            settings.change(task=task, answer=None)

        task = settings.choice("task", list(tasks))
        blank_question, self.target_name = Question(task, text, pair, 0, 0), ""
        self.labels = [] if task in (*WORD_TASKS, "answer") else questions.answer_names(model, blank_question)
        with toolbar:
            measures = questions.output_kind(model, blank_question).measures
            self.measure = measures[0]
            if not brief:
                view.spacer()
                self.measure = view.choices("Measure", "measure", {name: name for name in measures})
            options: dict[str, Any] = {"label_visibility": "collapsed", "width": 170}
            view.control("menu", "Prediction", "task", task, change_task, choices=tasks, **options)
            if task in WORD_TASKS:
                self.target_name = view.text_box(
                    "Word to follow", "answer", placeholder="Follow another word", **options
                )
            elif self.labels:
                self.target_name = settings.choice("answer", self.labels, "")
        self.encoded = questions.encode_for_task(model, task, text, pair, written=written)
        text_notices(view, model, replace(self.encoded, dropped=0) if task in WINDOW_TASKS else self.encoded)
        self.inputs = (text, pair, task, written or (self._choose_token(task) if task in TOKEN_TASKS else None))

    def _choose_token(self, task: str) -> int:
        view, encoded = self.view, self.encoded
        default = questions.default_position(self.model, task, encoded)
        if default is None:  # there is no mask, so one word is hidden
            default = encoded.word_text_positions[pick_word_to_mask(encoded) or 0][0]
        token = selection.selected_position(view, "token", encoded.labels, default)
        token = default if token is None else token
        masks = mask_positions(self.model.tokenizer, encoded)
        if self.brief and token == default and (task == "next-word" or (task == "word" and len(masks) == 1)):
            return token
        items = [
            Chip(label, chosen=at == token, hover="Ask about this token") for at, label in enumerate(encoded.labels)
        ]
        if task == "word":
            mask = self.model.tokenizer.special.mask
            items[token] = Chip(mask, colour=view.palette.masked, chosen=True, hover=encoded.labels[token])
        chips(
            view, items, "asked", "The token to ask about", selection.token_click_handler(view, answer=None), height=70
        )
        return token

    def explain(self, progress_label: str, method: Callable[..., T], *options: str) -> tuple[Question, Reading, T]:
        """The question, its subject in words, and `method(model, question, *options, progress=…)`.

        Without a `progress_label` it is a short job, and `method` gets no `progress`.
        """
        view, model, target_name = self.view, self.model, self.target_name if self.labels else self.target_name.strip()
        compute: Callable[..., Any] = partial(view.compute_long, progress_label) if progress_label else view.compute
        asked = (self.inputs, target_name, self.default_target)
        question, refusal, subject, result = compute(_run_method, model, *asked, method, *options)
        if refusal:
            view.settings.notify(refusal)
        if self.labels:
            choices, followed = {name: f"follow {name}" for name in self.labels}, self.labels[question.target]
            with self.toolbar:  # only now is the top answer known
                view.menu("Answer to follow", "answer", choices, followed, label_visibility="collapsed", width=170)
        notes = [questions.target_note(model, question, target_name) if target_name and not refusal else ""]
        if question.task in WINDOW_TASKS:
            every = questions.task_windows(model, question.task, self.encoded)
            notes += windows.window_notes(self.encoded, every, question.window, "This page explains")
        for note in filter(None, notes):
            view.notice(note)
        return question, subject, result


def as_python(model: Model, question: Question) -> str:
    position = questions.text_positions(model, question)[question.position]
    token = f", token={position}" if question.task in TOKEN_TASKS else ""
    if question.written:
        token = f", written={list(question.written.ids)}, chat={question.written.chat}"
    target = position if question.task == "answer" else list(question.target_ids) if question.rest else question.target
    options = f"task={question.task!r}{token}, target={target}, truncate=True"
    return f"question = model.question({question.text!r}, {question.pair or None!r}, {options})"
