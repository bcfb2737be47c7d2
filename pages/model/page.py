"""From your words to an answer, in one picture."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from bertviz_core.analysis import flow, question
from bertviz_core.analysis.examples import example_for
from bertviz_core.analysis.overview import Asked
from bertviz_core.analysis.task_heads import fine_tuned_for
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.errors import EmptyTextError, MissingHeadError
from bertviz_core.server.rights import opening_for
from bertviz_core.text.blanks import SPELLINGS, mask_positions, with_word_hidden, word_to_hide
from bertviz_core.text.example import Example
from bertviz_core.ui import picker
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Box
from bertviz_core.ui.sentences import example_buttons, refuse_if_too_long, sentence_pair, text_notices
from bertviz_core.ui.view import Restart, View
from pages.model import works
from pages.model.picture import Live, picture
from pages.model.prediction import prediction
from pages.model.recording import EXAMPLES, QUESTION, recorded

T = TypeVar("T")

OF_THE_TEXT = ("hide", "ask", "answer", "link", "cut", "token")
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Move her to Madrid: does the same link carry the clue?": {"text": EXAMPLES[0].text.replace("Lisbon", "Madrid")},
    "Look inside the first layer": {"open": 1},
    "Does the second sentence follow the first?": {"text": "The kettle boiled.", "pair": "She made the tea."},
}
FORMULA = (
    r"\text{effect} = \frac{\partial}{\partial g} \log \frac{p}{1 - p} \qquad \text{weight} \to g \cdot \text{weight}"
)


def _input(view: View, examples: tuple[Example, ...]) -> tuple[str, str, Example | None, Box]:
    """Also returns the examples' row, which has room for a menu or a remark."""
    text, pair = sentence_pair(view, examples[0], ending=(*OF_THE_TEXT, "task"))
    with view.row() as row:
        example = example_buttons(view, examples, text, pair, ending=(*OF_THE_TEXT, "task"))
        view.spacer()
    return text, pair, example, row


def _menu(view: View, label: str, name: str, choices: Mapping[T, str], default: T | None) -> T:
    """One whose change makes another question, with other links."""
    settings, value = view.settings, view.settings.choice(name, list(choices), default)

    def changed(new: T) -> None:
        settings.change(**dict.fromkeys(OF_THE_TEXT) | {name: new})

    return view.control("menu", label, name, value, changed, choices=choices, width=160, label_visibility="collapsed")


def _recording(view: View) -> None:
    """While bert-base is on its way. The boxes stand where they will stay, so nothing typed is lost."""
    *_, example, row = _input(view, EXAMPLES)
    with row:
        mine = "" if example else " of an example, until your text can be read"
        view.notice(f"A recording{mine}: {DEFAULT_MODEL} is on its way, and then this page goes live.")
    view.group()  # where the live page has its notices, so that the picture stays where it is
    is_theirs, example = bool(example), example or EXAMPLES[0]
    view.about = {"text": example.text, "model": f"{DEFAULT_MODEL} (a recording)"}
    picture(view, recorded()[example.text], None, example.word, is_theirs)


def _with_a_mask(view: View, model: Model, text: str, pair: str) -> tuple[str, str]:
    """A text that has none gets one, and the user may choose where."""
    encoded = model.tokenizer.encode(text, pair, truncate=True)
    words, groups = encoded.join_words(encoded.labels), encoded.word_positions
    if not (own := {word: words[word] for word, pieces in enumerate(groups) if not encoded.special[pieces[0]]}):
        raise EmptyTextError("There is no word to hide yet. Type a sentence.")
    view.caption("No [MASK] here, so hide")
    hidden = _menu(view, "The word to hide", "hide", own, word_to_hide(encoded))
    return with_word_hidden(encoded, hidden, model.tokenizer.special.mask)


def _ask(view: View, model: Model, text: str, pair: str, row: Box) -> tuple[Asked, list[int]]:
    """What the model is asked, and the other positions at which it could be."""
    settings, tasks = view.settings, question.tasks_of(model)
    model.need_inside()
    if not tasks:
        raise MissingHeadError(
            f"{model.name} has no head that turns its vectors into a word or a label, so it gives no answer."
        )
    has_mask, usable = SPELLINGS.search(f"{text} {pair}"), [t for t in tasks if pair.strip() or t != "next-sentence"]
    usual = "word" if has_mask else "next-sentence" if tasks[0] == "word" else ""
    names, default = {task: question.TASKS[task] for task in usable}, usual if usual in usable else None
    with row:
        task = (
            _menu(view, "What it is asked", "task", names, default)
            if len(names) > 1
            else settings.choice("task", tasks)
        )
        if task == "word" and not has_mask:
            text, pair = _with_a_mask(view, model, text, pair)
    encoded = question.read(model, task, text, pair)
    text_notices(view, model, encoded)
    askable = mask_positions(model.tokenizer, encoded) if task == "word" else []
    if task == "tag" and len(encoded) <= model.tokenizer.max_tokens:
        askable = [at for at, special in enumerate(encoded.special) if not special]
    position = settings.choice("ask", askable) if askable else None
    count = model.config.vocab_size if task in question.WORD_TASKS else len(encoded) if task == "answer" else 0
    count = count or len(model.config.labels if task != "next-sentence" else "AB")
    answer = settings.number("answer", -1, 0, count - 1)
    return (text, pair, task, position, None if answer < 0 else answer), askable


def show(view: View) -> None:
    opening = opening_for(view.caller, name := picker.chosen_name(view))
    if name == DEFAULT_MODEL and opening and not opening.done.is_set():
        _recording(view)
        picker.wait_for(view, opening)
        raise Restart
    model = picker.current_model(view)
    own_job = fine_tuned_for(model) or model.network.decoder
    text, pair, example, row = _input(view, (example_for(model),) if own_job else EXAMPLES)
    view.try_this(dict([*EXPERIMENTS.items()][bool(model.network.decoder) : 3 if model.network.nsp_head else 2]))
    refuse_if_too_long(text, pair)
    asked, askable = _ask(view, model, text, pair, row)
    found = view.compute(works.whole, model, asked)
    steps: Sequence[Callable[..., Any]] = (works.effect, works.outcome, works.layer, works.best_head)
    effect, outcome, layer, best_head = (partial(view.compute, step, model, asked) for step in steps)
    live = Live(effect, outcome, layer, best_head, model.config.pre_norm, askable)
    cuts, now = picture(view, found, live, example.word if example else "")
    view.prediction = prediction(model, found, now, len(cuts), partial(view.compute, works.answers, model, asked, cuts))

    view.code(flow.gating, flow.flow, flow.vectors_without, flow.read_out, formula=FORMULA)
    options = f"task={asked[2]!r}, token={asked[3]}, target={asked[4]}, truncate=True"
    view.python(
        model,
        f"question = model.question({asked[0]!r}, {asked[1] or None!r}, {options})",
        "links = model.flow(question)",
    )
    view.notes("How to read the picture")


PAGE = Page(
    QUESTION,
    show,
    model_settings="task hide ask answer link cut open",
    samples="open=1 cut=1-1-2,2-2-1 text=owls+hunt+at+night text=owls+hunt&pair=mice+hide",
)
