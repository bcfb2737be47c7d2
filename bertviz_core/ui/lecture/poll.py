"""A question on the projector, as HTML: while it is asked, and with the room's answers beside the model's."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from html import escape

import segno

from bertviz_core.decks import lecture
from bertviz_core.decks.answers import answer_store
from bertviz_core.decks.classes import ClassSession, opened_at
from bertviz_core.decks.deck import PollQuestion
from bertviz_core.decks.lecture import StepState, VisibleTally
from bertviz_core.figures.tags import tag
from bertviz_core.ui.lecture.presenting import sentence_setting, texts_of
from bertviz_core.ui.markup import plain_button
from bertviz_core.ui.prediction import Prediction
from bertviz_core.ui.view import View
from bertviz_core.wording import argmax_ties, counted, format_prob, listed, percent

MAX_ROWS, MODEL_ROWS = 8, 4
STATE_LABELS = {"waiting": "Not open yet", "open": "Open", "closed": "Closed", "revealed": "Closed", "done": "Closed"}
ClickHandlers = dict[str, Callable[[], None] | None]  # what each button does, by its key


def _counter(current: StepState) -> str:
    count = answer_store().count(current.rounds[-1].id) if current.rounds else 0
    round_name = f", round {len(current.rounds)}" if len(current.rounds) > 1 else ""
    number = ": " + tag("b", counted(count, "answer"), count="true") if current.rounds else ""
    return tag("p", STATE_LABELS[current.state] + round_name + number, {"class": "counter", "role": "status"})


def _command_buttons(current: StepState, handlers: ClickHandlers) -> str:
    commands = current.commands
    handlers |= {f"question {name}": partial(lecture.run_command, name) for name in commands}
    variants = ["" if current.state == "done" else "primary", "", ""]
    named = zip(commands.items(), variants, strict=False)
    return "".join(plain_button(label, variant, press=f"question {name}") for (name, label), variant in named)


def _qr_code(join_link: str) -> str:
    if not join_link:
        return tag("p", "For answers from phones, start the app with --classroom.", {"class": "code"})
    picture = segno.make(join_link, micro=False).svg_data_uri(border=2, light="#fff")
    image = tag("img", "", {"src": picture, "alt": "A QR code of the link below"})
    address, _, code = join_link.partition("//")[2].partition("?code=")
    lines = [tag("p", escape(address))]
    if code:
        lines.append(tag("p", "Class code " + tag("b", escape(code))))
    return tag("div", [image, *lines], {"class": "code"})


def _question(current: StepState) -> str:
    assert current.step.question
    return tag("p", escape(current.step.question.text), {"class": "question", "dir": "auto"})


def strip_html(current: StepState, handlers: ClickHandlers) -> str:
    """The question in one line, above the view."""
    buttons = tag("div", _command_buttons(current, handlers), {"class": "buttons"})
    return tag("div", [_question(current), _counter(current), buttons], {"class": "poll strip"})


def _texts(view: View | None) -> str:
    return "".join(tag("p", escape(text), {"class": "text", "dir": "auto"}) for text in texts_of(view))


def question_html(current: StepState, view: View | None, join_link: str, handlers: ClickHandlers) -> str:
    """The question, shown in place of the view."""
    assert current.step.question
    choices = tag("ul", (tag("li", escape(choice)) for choice in current.step.question.choices))
    buttons = tag("div", _command_buttons(current, handlers), {"class": "buttons"})
    left = tag("div", [_texts(view), _question(current), choices, _counter(current), buttons])
    return tag("div", [left, _qr_code(join_link)], {"class": "poll asking"})


def class_choice_html(last: ClassSession, choose: Callable[[bool], None], handlers: ClickHandlers) -> str:
    """In the first step's place, when the deck has been given before. `choose` is told whether a new class begins."""
    handlers |= {"class new": partial(choose, True), "class same": partial(choose, False)}
    told = (
        f"The last class was asked a question on {opened_at(last.rounds[-1]):%Y-%m-%d at %H:%M}, and has given "
        f"{counted(last.count, 'answer')} in {counted(len(last.rounds), 'round')}."
    )
    buttons = [
        plain_button("Start a new class", "primary", press="class new"),
        plain_button("Go on with the last class", press="class same"),
    ]
    parts = [
        tag("p", "Is this a new class?", {"class": "question"}),
        tag("p", f"{told} A new class is asked every question anew. No answer is deleted.", {"class": "counter"}),
        tag("div", [*buttons, tag("span", "Page Down starts a new class. Page Up goes on.")], {"class": "buttons"}),
    ]
    return tag("div", tag("div", parts), {"class": "poll asking"})


def error_html(message: str) -> str:
    return tag("div", tag("p", escape(message), {"class": "question", "role": "alert"}), {"class": "poll strip"})


def _bar(share: float | None, label: str, look: str) -> str:
    bar = tag("i", "", {"style": f"width: {100 * (share or 0):.1f}%"})
    return tag("td", tag("div", [tag("span", bar), escape(label)], {"class": f"bar {look}"}))


def _favourite(values: Mapping[str, float]) -> str:
    """The key of the largest value. Empty if there is none, or a tie."""
    top = argmax_ties(list(values.values())) if values and all(map(math.isfinite, values.values())) else []
    return list(values)[top[0]] if len(top) == 1 else ""


def _model_value(prediction: Prediction, answer: str) -> float | None:
    return value if (value := prediction.value(answer)) is not None and math.isfinite(value) else None


def _model_sentence(question: PollQuestion, prediction: Prediction, rooms: str) -> str:
    """A teacher's own choices may leave the model's favourite out, or be none of its answers at all."""
    its, start = _favourite(prediction.top), "The model"
    numbers = {name: number for name in question.choices if (number := _model_value(prediction, name)) is not None}
    if len(numbers) == len(question.choices) > 0 and its.lower() not in map(str.lower, numbers):
        its, start = _favourite(numbers), "Among these choices, the model"
    if not its:
        return ""
    return f"{start} agrees." if its.lower() == rooms.lower() else f"{start}’s favourite is “<b>{escape(its)}</b>”."


def _summary(question: PollQuestion, latest: VisibleTally, prediction: Prediction | None) -> str:
    """An answer that is held back may be the room's favourite, and then none is named."""
    (tally, held), said = latest, []
    if (own := _favourite(tally)) and tally[own] > held:
        total = sum(tally.values()) + held
        said.append(f"The room’s favourite is “<b>{escape(own)}</b>”, with {tally[own]:,} of {total:,}.")
    if prediction and (models := _model_sentence(question, prediction, own if said else "")):
        said.append(models)
    return tag("p", " ".join(said), {"class": "reading"}) if said else ""


def _held_back_note(current: StepState, rounds: Mapping[int, VisibleTally]) -> str:
    """A student may have answered in each round, so the rounds are never added up."""
    counts = [
        counted(one.unapproved, "answer") + (f" of round {number}" if len(rounds) > 1 else "")
        for number, one in rounds.items()
        if one.unapproved
    ]
    if not counts:
        return ""
    them = "it" if sum(one.unapproved for one in rounds.values()) == 1 else "them"
    does = f"lets {them} through" if next(iter(current.commands)) == "allow" else f"goes on without {them}"
    return f"{listed(counts)} held back. Page Down {does}."


def model_top_words(question: PollQuestion | None, view: View | None) -> list[str]:
    """These are shown anyway, so the same word from a student needs no approval."""
    if not (question and question.kind == "word" and view and view.prediction):
        return []
    return list(dict.fromkeys(word.lower() for word in list(view.prediction.top)[:MODEL_ROWS]))


def results_html(current: StepState, view: View | None, handlers: ClickHandlers) -> str:
    question = current.step.question
    assert question
    prediction = view.prediction if view and question.kind != "sentence" else None
    own, rounds = model_top_words(question, view), current.visible_tallies()
    held = {number: one.unapproved for number, one in rounds.items()}
    given = dict.fromkeys(answer for one in reversed(rounds.values()) for answer in one.tally)
    for_the_room = MAX_ROWS - len(own) - any(held.values())
    listing = {*own, *[answer for answer in given if answer not in own][:for_the_room]}
    names = question.choices or [name for name in dict.fromkeys([*given, *own]) if name in listing]
    numbers = {name: _model_value(prediction, name) for name in names} if prediction else {}
    has_model = any(value is not None for value in numbers.values())
    can_run = question.kind == "sentence" and bool(sentence_setting(view))

    def counts(label: str, by_round: Mapping[int, int]) -> list[str]:
        cells = [tag("th", label, {"scope": "row", "dir": "auto"})]
        for number, count in by_round.items():
            share = count / max(1, sum(rounds[number].tally.values()) + held[number])
            cells.append(_bar(share, f"{count:,} · {percent(share)}", "room later" if number > 1 else "room"))
        return cells

    def row(name: str) -> str:
        cells = counts(escape(name), {number: one.tally.get(name, 0) for number, one in rounds.items()})
        if has_model:
            value = numbers[name]
            cells.append(_bar(value, "no number" if value is None else format_prob(value), "model"))
        if can_run:
            handlers[key := f"try {name}"] = partial(lecture.queue_sentence, name)
            cells.append(tag("td", plain_button("Run it", name=f"Run “{name}”", press=key)))
        return tag("tr", cells)

    rows = list(map(row, names))
    if any(held.values()):
        filler = [tag("td", "")] if has_model or can_run else []
        rows.append(tag("tr", [*counts(tag("i", "Held back"), held), *filler], {"class": "held"}))
    titles = [f"The room, round {number}" if len(rounds) > 1 else "The room" for number in rounds]
    titles += [f"The model’s {prediction.measure}"] if prediction and has_model else []
    last = tag("td", "") if can_run else ""
    heading = tag("tr", [tag("td", ""), *(tag("th", title, {"scope": "col"}) for title in titles), last])
    look = {"class": question.kind, "style": f"--rows: {max(3, len(rows))}"}
    table = tag("table", [heading, *rows], look) if rows else ""
    unlisted = len(given.keys() - set(names))
    notes = [_held_back_note(current, rounds), f"{counted(unlisted, 'other answer')} not listed." if unlisted else ""]
    end = tag("div", [_command_buttons(current, handlers), tag("span", " ".join(notes).strip())], {"class": "buttons"})
    verdict = _summary(question, rounds[max(rounds)], prediction) if question.kind != "sentence" else ""
    return tag("div", [_texts(view), _question(current), table, verdict, end], {"class": "poll results"})
