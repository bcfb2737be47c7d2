"""The editor of one step. Each box saves only its own field, so two windows do not undo each other."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from bertviz_core.decks import deck_store, edits, lecture
from bertviz_core.decks.answers import answer_store
from bertviz_core.decks.deck import (
    MAX_CHOICE,
    MAX_CHOICES,
    MAX_LINK,
    MAX_NOTES,
    MAX_QUESTION,
    MAX_TITLE,
    Deck,
    DeckStep,
    PollQuestion,
)
from bertviz_core.errors import DeckError, quoted
from bertviz_core.ui.lecture import presenting
from bertviz_core.ui.parts import Button, ButtonGroup, Control
from bertviz_core.ui.view import View
from bertviz_core.wording import counted
from pages.deck import links

KINDS = {"none": "No question", "choice": "A choice", "word": "A word", "sentence": "A sentence"}
PAGES_WITH_PREDICTIONS = (
    "",
    "model",
    "write",
    "fill-mask",
    "next-sentence",
    "tasks",
    "finetune",
)  # in some of their views
DEFAULT_QUESTION = PollQuestion("What do you expect?", ("Yes", "No"), "choice")


def check_length(text: str, limit: int, what: str) -> str:
    if len(text) > limit:
        raise DeckError(f"{what} may have {limit:,} characters, and this has {len(text):,}.")
    return text


def autosave_box(
    view: View, kind: str, label: str, name: str, value: str, save: Callable[[str], object], **options: Any
) -> None:
    """A text that `save` refuses stays in the box, with the reason under it. See also `report_unsaved`."""
    refused = view.memory.setdefault("refused", {})

    def typed(text: str) -> None:
        refused.pop(name, None)
        try:
            save(text)
        except DeckError as error:
            refused[name] = (text, f"{label}: not saved. {error}")

    text, reason = refused.get(name, (value, ""))
    view.control(kind, label, name, text, typed, **options)
    with view.group():
        if reason:
            view.notice(reason, "error")


def report_unsaved(view: View) -> None:
    """Report refused texts whose box is no longer on the screen, so that they are not lost."""
    refused = view.memory.get("refused", {})
    for name in refused.keys() - {control.name for control in view.all(Control)}:
        text, reason = refused.pop(name)
        view.settings.notify(f"{reason} You typed {quoted(text, MAX_NOTES)}.")


def _with_text(step: DeckStep, text: str) -> DeckStep:
    if not text.strip():
        raise DeckError("Type the question, or choose “No question”.")
    text = check_length(text.strip(), MAX_QUESTION, "A question")
    return replace(step, question=replace(step.question, text=text) if step.question else PollQuestion(text))


def _with_choices(step: DeckStep, lines: str) -> DeckStep:
    choices = [check_length(line.strip(), MAX_CHOICE, "A choice") for line in lines.splitlines() if line.strip()]
    if not 2 <= len(choices) <= MAX_CHOICES or len(set(choices)) < len(choices):
        raise DeckError(f"Give from 2 to {MAX_CHOICES} choices, all different, each on its own line.")
    return replace(step, question=PollQuestion((step.question or DEFAULT_QUESTION).text, tuple(choices), "choice"))


def _with_kind(earlier: dict[str, PollQuestion], kind: Any, step: DeckStep) -> DeckStep:
    """`earlier` keeps the text and the choices, in case the teacher clicks back."""
    last = earlier.get(step.id, DEFAULT_QUESTION)
    if step.question:
        last = earlier[step.id] = replace(step.question, choices=step.question.choices or last.choices)
    question = None if kind == "none" else PollQuestion(last.text, last.choices if kind == "choice" else (), kind)
    return replace(step, question=question)


def _with_hiding(hide: bool, step: DeckStep) -> DeckStep:
    query = {name: value for name, value in presenting.query_of(step).items() if name != "guess"}
    link = presenting.view_link(step.path, query | ({"guess": "true"} if hide else {}), keep=("guess",))
    return replace(step, link=check_length(link, MAX_LINK, "A link"))


FIELDS: dict[str, Callable[[DeckStep, str], DeckStep]] = {
    "title": lambda step, text: replace(step, title=check_length(text, MAX_TITLE, "A title")),
    "link": lambda step, text: replace(step, link=links.parse_pasted(text)),
    "notes": lambda step, text: replace(step, notes=check_length(text, MAX_NOTES, "Notes")),
    "question": _with_text,
    "choices": _with_choices,
}


def _step_toolbar(view: View, deck_id: str, deck: Deck, index: int) -> None:
    step, settings = deck.steps[index], view.settings

    def move(by: int) -> None:
        deck_store.update(deck_id, lambda deck: edits.move_step(deck, step.id, by))
        settings.change(step=step.id)

    def remove() -> None:
        lecture.leave_step(deck_id, step.id)
        left = deck_store.update(deck_id, lambda deck: edits.remove_step(deck, step.id)).steps
        settings.put(step=left[min(index, len(left) - 1)].id if left else None)

    with view.row():
        view.heading(f"Step {index + 1} of {len(deck.steps)}")
        view.spacer()
        for label, by, end in (("Move up", -1, 0), ("Move down", 1, len(deck.steps) - 1)):
            view.add(Button(f"{label} {step.id}", label, partial(move, by), "disabled" if index == end else ""))
        view.action("Remove", remove, key=f"remove {step.id}")


def _answer_count(deck_id: str, step: DeckStep) -> int:
    """How many the current class has given to the step's question, in all rounds."""
    state = lecture.step_state(deck_id, step.id)
    return sum(answer_store().count(one.id) for one in state.rounds) if state else 0


def _unconfirmed(view: View, step: DeckStep) -> PollQuestion | None:
    step_id, question = view.memory.get("unconfirmed", ("", None))
    return question if step_id == step.id else None


def _confirm_question(
    view: View, deck_id: str, step: DeckStep, store: Callable[[Callable[[DeckStep], DeckStep]], None]
) -> None:
    step_id, question = view.memory.get("unconfirmed", ("", None))
    if step_id != step.id:
        if view.memory.pop("unconfirmed", None):
            view.settings.notify("The question that the class has answered was not changed, since you did not confirm.")
        return

    def change() -> None:
        store(lambda step: replace(step, question=question))
        del view.memory["unconfirmed"]

    with view.row("confirmation_of_question"):
        view.plain(
            f"The class has given {counted(_answer_count(deck_id, step), 'answer')} to this question. "
            "If you change what can be answered, the projector starts again from none, and only the CSV keeps them."
        )
        view.action("Yes, change it", change, "primary", key=f"change {step.id}")
        view.action("No, keep it", partial(view.memory.pop, "unconfirmed"), "tall", key=f"keep {step.id}")


def edit_step(view: View, deck_id: str, deck: Deck, index: int, problem: str) -> None:
    step, question, memory = deck.steps[index], deck.steps[index].question, view.memory

    def store(edit: Callable[[DeckStep], DeckStep]) -> None:
        deck_store.update(deck_id, lambda deck: edits.edit_step(deck, step.id, edit))

    def save(edit: Callable[[DeckStep], DeckStep]) -> None:
        """A change that would take the class's answers off the projector waits for `_confirm_question`."""
        changed = edit(step).question
        if question and not question.takes_same_answers(changed) and _answer_count(deck_id, step):
            memory["unconfirmed"] = (step.id, changed)
        else:
            store(edit)

    def box(kind: str, label: str, field: str, value: str, **options: Any) -> None:
        def save_text(text: str) -> None:
            if field == "notes":
                memory["shows notes of"] = deck_id
            if field in ("question", "choices"):
                memory.pop("unconfirmed", None)
            save(lambda step: FIELDS[field](step, text))

        autosave_box(view, kind, label, f"{field}_{deck_id}_{step.id}", value, save_text, **options)

    def change_question(edit: Callable[[DeckStep], DeckStep]) -> None:
        memory.pop("unconfirmed", None)
        save(edit)
        for field in ("question", "choices"):
            memory["refused"].pop(f"{field}_{deck_id}_{step.id}", None)
        view.settings.change()

    def ask_prediction() -> None:
        made = presenting.view_of(step, view.caller)
        if not (made and (found := made.prediction)):
            reason = (made and made.notices) or "It needs one answer: a masked word, a label, or a pinned token."
            raise DeckError(f"This step's view makes no prediction to ask for. {reason}")
        change_question(lambda step: replace(step, question=found.question))

    _step_toolbar(view, deck_id, deck, index)
    with view.group():
        if problem:
            view.notice(problem, "warning")
    left, right = view.columns(1, 1, gap="xsmall")
    with left, view.group():
        box("line", "Title", "title", step.title)
    with right, view.group():
        box("line", "Link", "link", step.link)
    with view.group():
        if view.settings.flag("present"):
            view.plain("Your private notes are hidden while Presenter is on.")
        elif any(one.notes for one in deck.steps) and memory.get("shows notes of") != deck_id:
            view.action("Show my private notes", partial(memory.update, {"shows notes of": deck_id}))
        else:
            box("text", "Private notes", "notes", step.notes, placeholder="Only your second window shows them")
    chosen, earlier = question.kind if question else "none", memory.setdefault("earlier questions", {})
    with view.row():
        kinds = [
            Button(
                f"{kind} {step.id}",
                label,
                partial(change_question, partial(_with_kind, earlier, kind)),
                "chosen" if kind == chosen else "",
            )
            for kind, label in KINDS.items()
        ]
        view.add(ButtonGroup("kind", "What the class answers", kinds, segmented=True))
        if step.path in PAGES_WITH_PREDICTIONS and not problem:
            hint = "The class guesses what the model will say"
            view.action("Ask for its prediction", ask_prediction, tooltip=hint, key=f"predict {step.id}")
    with view.group():
        _confirm_question(view, deck_id, step, store)
    if question:
        columns = view.columns(*((1, 1) if question.choices else (1,)), gap="xsmall")
        with columns[0], view.group():
            box("sentence", "Question for the class", "question", question.text)
        if question.choices:
            with columns[1], view.group():
                typed = (_unconfirmed(view, step) or question).choices or question.choices
                box("text", "Choices, one on each line", "choices", "\n".join(typed), height="content")
        label = "Hide the view until the reveal"
        if step.path in PAGES_WITH_PREDICTIONS and question.kind != "sentence":
            label += ", even if it makes no prediction"
        name, hidden = f"hide_{deck_id}_{step.id}", presenting.guesses_first(step)
        view.control("switch", label, name, hidden, lambda hide: save(partial(_with_hiding, hide)))
