"""A question on the projector, as HTML: while it is asked, and with the room's answers beside the model's."""

from collections.abc import Callable, Mapping
from functools import partial
from html import escape

import segno

from bertviz_core.decks import lecture
from bertviz_core.decks.answers import answers
from bertviz_core.decks.lecture import Standing
from bertviz_core.ui.markup import plain_button, tag
from bertviz_core.ui.presenting import texts_of
from bertviz_core.ui.view import View
from bertviz_core.wording import chance, counted, leaders, percent

MAX_ROWS, MODEL_ROWS = 8, 4
NEWS = {"waiting": "Not open yet", "open": "Open", "closed": "Closed", "revealed": "Closed", "done": "Closed"}
Presses = dict[str, Callable[[], None] | None]  # what each button does, by its key


def _counter(here: Standing) -> str:
    count = answers().count(here.rounds[-1].id) if here.rounds else 0
    round_name = f", round {len(here.rounds)}" * (len(here.rounds) > 1)
    number = ": " + tag("b", counted(count, "answer"), count="true") if here.rounds else ""
    return tag("p", NEWS[here.state] + round_name + number, {"class": "counter", "role": "status"})


def _commands(here: Standing, presses: Presses) -> str:
    presses |= {f"question {name}": partial(lecture.command, name) for name in here.commands}
    looks = ["primary" * (here.state != "done"), "", ""]
    named = zip(here.commands.items(), looks, strict=False)
    return "".join(plain_button(label, look, press=f"question {name}") for (name, label), look in named)


def _code(join_link: str) -> str:
    if not join_link:
        return tag("p", "For answers from phones, start the app with --classroom.", {"class": "code"})
    picture = segno.make(join_link, micro=False).svg_data_uri(border=2, light="#fff")
    image = tag("img", "", {"src": picture, "alt": "A QR code of the link below"})
    return tag("div", [image, tag("p", escape(join_link.partition("//")[2]))], {"class": "code"})


def _question(here: Standing) -> str:
    assert here.step.question
    return tag("p", escape(here.step.question.text), {"class": "question", "dir": "auto"})


def strip(here: Standing, presses: Presses) -> str:
    """One line above a view."""
    buttons = tag("div", _commands(here, presses), {"class": "buttons"})
    return tag("div", [_question(here), _counter(here), buttons], {"class": "poll strip"})


def _texts(view: View | None) -> str:
    return "".join(tag("p", escape(text), {"class": "text", "dir": "auto"}) for text in texts_of(view))


def asking(here: Standing, view: View | None, join_link: str, presses: Presses) -> str:
    """In the view's place."""
    assert here.step.question
    choices = tag("ul", (tag("li", escape(choice)) for choice in here.step.question.choices))
    buttons = tag("div", _commands(here, presses), {"class": "buttons"})
    left = tag("div", [_texts(view), _question(here), choices, _counter(here), buttons])
    return tag("div", [left, _code(join_link)], {"class": "poll asking"})


def _bar(share: float | None, label: str, look: str) -> str:
    bar = tag("i", "", {"style": f"width: {100 * (share or 0):.1f}%"})
    return tag("td", tag("div", [tag("span", bar), escape(label)], {"class": f"bar {look}"}))


def _favourite(values: Mapping[str, float]) -> str:
    """Nothing if there is none, or a tie."""
    top = leaders(list(values.values())) if values else []
    return list(values)[top[0]] if len(top) == 1 else ""


def _verdict(tally: dict[str, int], held: int, model: Mapping[str, float]) -> str:
    """An answer that is held back may be the room's favourite, and then none is named."""
    own, total = _favourite(tally), sum(tally.values()) + held
    if not own or tally[own] <= held:
        return ""
    said = f"The room’s favourite is “<b>{escape(own)}</b>”, with {tally[own]:,} of {total:,}."
    if its := _favourite(model):
        said += " The model agrees." if its.lower() == own.lower() else f" The model’s is “<b>{escape(its)}</b>”."
    return tag("p", said, {"class": "reading"})


def results(here: Standing, view: View | None, presses: Presses) -> str:
    question = here.step.question
    assert question
    prediction = view.prediction if view and question.kind != "sentence" else None
    own = list(prediction.top)[:MODEL_ROWS] if prediction and question.kind == "word" else []
    numbered = list(enumerate(lecture.shown_tallies(here, {word.lower() for word in own}), 1))
    rounds = dict(numbered[:1] + numbered[-1:])  # the first, and the latest beside it
    given = dict.fromkeys(answer for tally, _ in reversed(rounds.values()) for answer in tally)
    guessed = [*given][: MAX_ROWS - sum(word.lower() not in given for word in own)]
    names = question.choices or [*dict.fromkeys([*guessed, *(word.lower() for word in own)])]

    def row(name: str) -> str:
        cells = [tag("th", escape(name), {"scope": "row", "dir": "auto"})]
        for number, (tally, held) in rounds.items():
            share = tally.get(name, 0) / max(1, sum(tally.values()) + held)
            cells.append(_bar(share, f"{tally.get(name, 0):,} · {percent(share)}", "room" + " later" * (number > 1)))
        if prediction:
            value = prediction.value(name)
            cells.append(_bar(value, "no number" if value is None else chance(value), "model"))
        if question.kind == "sentence":
            presses[key := f"try {name}"] = partial(lecture.try_sentence, name)
            cells.append(tag("td", plain_button("Run it", name=f"Run “{name}”", press=key)))
        return tag("tr", cells)

    titles = [f"The room, round {number}" if len(rounds) > 1 else "The room" for number in rounds]
    titles += [f"The model’s {prediction.measure}"] if prediction else []
    last = tag("td", "") * (question.kind == "sentence")
    heading = tag("tr", [tag("td", ""), *(tag("th", title, {"scope": "col"}) for title in titles), last])
    look = {"class": question.kind, "style": f"--rows: {max(3, len(names))}"}
    table = tag("table", [heading, *map(row, names)], look) if names else ""
    held, unlisted = sum(held for _, held in rounds.values()), len(given.keys() - set(names))
    presses["allow all"] = partial(lecture.allow_all, here)
    notes = [f"{counted(held, 'answer')} held back until you let {'it' if held == 1 else 'them'} through."] * bool(held)
    notes += [f"{counted(unlisted, 'rarer answer')} not listed."] * bool(unlisted)
    buttons = [_commands(here, presses), plain_button("Let all through", press="allow all") * bool(held)]
    end = tag("div", [*buttons, tag("span", " ".join(notes))], {"class": "buttons"})
    among = {name: prediction.value(name) or 0 for name in question.choices} or prediction.top if prediction else {}
    verdict = _verdict(*rounds[max(rounds)], among) if question.kind != "sentence" else ""
    return tag("div", [_texts(view), _question(here), table, verdict, end], {"class": "poll results"})
