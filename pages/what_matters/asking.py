"""The prediction to explain: its task, the token that it is about, and the answer that is followed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from bertviz_core.analysis import question as questions
from bertviz_core.analysis import windows
from bertviz_core.analysis.outputs import Output, sentence_output
from bertviz_core.analysis.progress import Progress
from bertviz_core.analysis.question import TASKS, TOKEN_TASKS, WINDOW_TASKS, WORD_TASKS, Question
from bertviz_core.api import Model
from bertviz_core.errors import ExplorerError
from bertviz_core.server.cache import cached
from bertviz_core.text.blanks import word_to_hide
from bertviz_core.ui import selection
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.parts import Box
from bertviz_core.ui.sentences import text_notices
from bertviz_core.ui.view import View
from bertviz_core.wording import Reading
from pages.what_matters import readings

T = TypeVar("T")
Asked = tuple[str, str, str, int | None]  # the text, its pair, the task and the token


def _explained(
    model: Model, asked: Asked, named: str, method: Callable[..., Any], *options: str, progress: Progress
) -> tuple[Question, str, Reading, Any]:
    """A view's one long job: the question, why it does not follow `named`, what it does follow, and the result."""
    question, refusal = None, ""
    try:
        question = questions.pose(model, *asked, named, truncate=True) if named else None
    except ExplorerError as error:
        refusal = f"{error} The page follows the top answer instead."
    question = question or cached(questions.pose)(model, *asked, None, True, progress=progress)
    token = question.encode(model).labels[question.position]
    about = cached(questions.whole_answer)(model, question) if question.task == "answer" else token
    subject = readings.subject(question.task, questions.answer_name(model, question), about)
    return question, refusal, subject, method(model, question, *options, progress=progress)


class Asking:
    """The controls that ask the question. They run no model: that waits for `explain`."""

    def __init__(self, view: View, model: Model, text: str, pair: str, toolbar: Box) -> None:
        self.view, self.model, self.toolbar, settings = view, model, toolbar, view.settings
        model.need_inside()
        names = TASKS | {"label": "Sentence score"} if sentence_output(model.config) is Output.REGRESSION else TASKS
        if not (tasks := {task: names[task] for task in questions.tasks_of(model)}):
            lack = f"{model.name} has no head that chooses a word or a label, so there is nothing to explain."
            raise model.network.missing_head_error("sequence_head", lack)

        def change_task(task: str) -> None:
            settings.change(task=task, answer=None)

        task = settings.choice("task", list(tasks))
        unposed, self.named = Question(task, text, pair, 0, 0), ""
        self.labels = [] if task in (*WORD_TASKS, "answer") else questions.answer_names(model, unposed)
        with toolbar:
            view.spacer()
            measures = questions.output_of(model, unposed).measures
            self.measure = view.choices("Measure", "measure", {name: name for name in measures})
            look: dict[str, Any] = {"label_visibility": "collapsed", "width": 170}
            view.control("menu", "Prediction", "task", task, change_task, choices=tasks, **look)
            if task in WORD_TASKS:
                self.named = view.text_box("Word to follow", "answer", placeholder="Follow another word", **look)
            elif self.labels:
                self.named = settings.choice("answer", self.labels, "")
        self.encoded = questions.read(model, task, text, pair)
        text_notices(view, model, replace(self.encoded, dropped=0) if task in WINDOW_TASKS else self.encoded)
        self.asked = (text, pair, task, self._token(task) if task in TOKEN_TASKS else None)

    def _token(self, task: str) -> int:
        view, encoded = self.view, self.encoded
        usual = questions.usual_position(self.model, task, encoded)
        if usual is None:  # there is no mask, so one word is hidden
            usual = encoded.word_positions[word_to_hide(encoded) or 0][0]
        token = selection.position(view, "token", encoded.labels, usual)
        token = usual if token is None else token
        items = [
            Chip(label, chosen=at == token, hover="Ask about this token") for at, label in enumerate(encoded.labels)
        ]
        if task == "word":
            mask = self.model.tokenizer.special.mask
            items[token] = Chip(mask, colour=view.palette.masked, chosen=True, hover=encoded.labels[token])
        chips(view, items, "asked", "The token to ask about", selection.chooser(view, answer=None), height=70)
        return token

    def explain(self, doing: str, method: Callable[..., T], *options: str) -> tuple[Question, Reading, T]:
        """The question, its subject in words, and `method(model, question, *options, progress=…)`."""
        view, model, named = self.view, self.model, self.named if self.labels else self.named.strip()
        question, refusal, subject, found = view.work(doing, _explained, model, self.asked, named, method, *options)
        if refusal:
            view.settings.tell(refusal)
        if self.labels:
            choices, followed = {name: f"follow {name}" for name in self.labels}, self.labels[question.target]
            with self.toolbar:  # only now is the top answer known
                view.menu("Answer to follow", "answer", choices, followed, label_visibility="collapsed", width=170)
        notes = [questions.target_note(model, question, named) if named and not refusal else ""]
        if question.task in WINDOW_TASKS:
            every = questions.windows_of(model, question.task, self.encoded)
            notes += windows.notes(self.encoded, every, question.window, "This page explains")
        for note in filter(None, notes):
            view.notice(note)
        return question, subject, found


def as_python(model: Model, question: Question) -> str:
    position = questions.text_positions(model, question)[question.position]
    token = f", token={position}" if question.task in TOKEN_TASKS else ""
    target = position if question.task == "answer" else question.target
    options = f"task={question.task!r}{token}, target={target}, truncate=True"
    return f"question = model.question({question.text!r}, {question.pair or None!r}, {options})"
