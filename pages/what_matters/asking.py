"""The prediction to explain: its task, the token that it is about, and the answer that is followed."""

from dataclasses import replace

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from bertviz_core.analysis import question as questions
from bertviz_core.analysis import windows
from bertviz_core.analysis.outputs import Output, sentence_output
from bertviz_core.analysis.question import TASKS, TOKEN_TASKS, WINDOW_TASKS, WORD_TASKS, Question
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.errors import ExplorerError
from bertviz_core.text.blanks import word_to_hide
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui import controls, selection, state
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.picker import PageEnds, offer
from bertviz_core.ui.safe import notice
from bertviz_core.ui.sentences import text_notices
from bertviz_core.ui.work import with_progress

pose = remembered(questions.pose)


def _token(model: Model, task: str, encoded: Encoded) -> int:
    usual = questions.usual_position(model, task, encoded)
    if usual is None:  # there is no mask, so one word is hidden
        usual = encoded.word_positions[word_to_hide(encoded) or 0][0]
    token = selection.position("token", encoded.labels, usual)
    token = usual if token is None else token
    masked = task == "word"
    items = [
        Chip(model.tokenizer.special.mask, colour=palette().masked, chosen=True, hover=label)
        if masked and at == token
        else Chip(label, chosen=at == token, hover="Ask about this token")
        for at, label in enumerate(encoded.labels)
    ]
    chips(items, "asked", "The token to ask about", lambda at: state.change(token=at, answer=None), height=70)
    return token


def _followed(model: Model, top: Question, token: int | None) -> tuple[Question, str | None]:
    """The model's top answer, unless the user names another; and that name."""
    look: dict = {"label_visibility": "collapsed", "width": 170}
    if top.task == "answer":
        return top, None
    if top.task not in WORD_TASKS:
        names = {name: f"follow {name}" for name in questions.answer_names(model, top)}
        answer = controls.menu("Answer to follow", "answer", names, questions.answer_name(model, top), **look)
    else:
        answer = controls.text_box("Word to follow", "answer", placeholder="Follow another word", **look).strip()
    try:
        return (pose(model, top.text, top.pair, top.task, token, answer, True), answer) if answer else (top, None)
    except ExplorerError as error:
        state.tell(f"{error} The page follows the top answer instead.")
        return top, None


def ask(model: Model, text: str, pair: str, toolbar: DeltaGenerator) -> Question:
    names = TASKS | {"label": "Sentence score"} if sentence_output(model.config) is Output.REGRESSION else TASKS
    tasks = {task: names[task] for task in questions.tasks_of(model)}
    if not tasks:
        notice(f"{model.name} has no head that chooses a word or a label, so there is nothing to explain.", "warning")
        offer(DEFAULT_MODEL)
        raise PageEnds
    with toolbar:
        st.space("stretch")
        task = controls.menu("Prediction", "task", tasks, label_visibility="collapsed", width=160)
    encoded = questions.read(model, task, text, pair)
    text_notices(model, replace(encoded, dropped=0) if task in WINDOW_TASKS else encoded)
    token = _token(model, task, encoded) if task in TOKEN_TASKS else None
    top = with_progress("Reading the text", questions.pose, model, text, pair, task, token, None, True)
    with toolbar:
        question, named = _followed(model, top, token)
    notes = [questions.target_note(model, question, named)]
    if task in WINDOW_TASKS:
        notes += windows.notes(encoded, questions.windows_of(model, task, encoded), top.window, "This page explains")
    for note in filter(None, notes):
        notice(note)
    return question


def as_python(model: Model, question: Question) -> str:
    position = questions.text_positions(model, question)[question.position]
    token = f", token={position}" * (question.task in TOKEN_TASKS)
    target = position if question.task == "answer" else question.target
    options = f"task={question.task!r}{token}, target={target}, truncate=True"
    return f"question = model.question({question.text!r}, {question.pair or None!r}, {options})"
