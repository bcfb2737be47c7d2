"""From your words to an answer in one picture, and the architecture in one diagram."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from bertviz_core.analysis import question
from bertviz_core.analysis.examples import example_for
from bertviz_core.analysis.interventions import link_attribution
from bertviz_core.analysis.tasks.token_heads import fine_tuned_for
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.errors import EmptyTextError, MissingHeadError
from bertviz_core.server.permissions import get_model
from bertviz_core.text.example import Example
from bertviz_core.text.mask_tokens import MASK_SPELLINGS, mask_positions, mask_word, pick_word_to_mask
from bertviz_core.ui.course import LESSONS
from bertviz_core.ui.lesson import choose_view
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import RerunPage, View
from bertviz_core.ui.widgets import picker
from bertviz_core.ui.widgets.sentences import example_buttons, refuse_if_too_long, sentence_pair, text_notices
from bertviz_core.ui.widgets.written import WRITTEN_SETTINGS, written_token
from pages.model import queued
from pages.model.architecture_view import show_architecture
from pages.model.checks import CHECKS
from pages.model.overview import Query
from pages.model.picture import LiveModel, show_picture
from pages.model.prediction import class_prediction
from pages.model.recording import EXAMPLES, QUESTION, load_recording

T = TypeVar("T")

TEXT_SETTINGS = ("hide", "ask", "answer", "link", "cut", "token")
RESET_BY_A_TEXT = (*TEXT_SETTINGS, "task", *WRITTEN_SETTINGS)
MADRID = "Move her to Madrid: does the same link carry the clue?"
EXPERIMENTS: dict[str, dict[str, object]] = {
    MADRID: {"text": EXAMPLES[0].text.replace("Lisbon", "Madrid")},
    "Look inside the first layer": {"open": 1},
    "Does the second sentence follow the first?": {"text": "The kettle boiled.", "pair": "She made the tea."},
}
FORMULA = (
    r"\text{effect} = \frac{\partial}{\partial g} \log \frac{p}{1 - p} \qquad \text{weight} \to g \cdot \text{weight}"
)


def _text_input(view: View, examples: tuple[Example, ...]) -> tuple[str, str, Example | None, Box]:
    """Returns the two texts, the example that they match, and the examples' row, which has room for a menu."""
    text, pair = sentence_pair(view, examples[0], resets=RESET_BY_A_TEXT)
    with view.row() as row:
        example = example_buttons(view, examples, text, pair, resets=RESET_BY_A_TEXT)
        view.spacer()
        choose_view(view, "model")
    return text, pair, example, row


def _without_mask(text: str) -> str:
    return MASK_SPELLINGS.split(text)[0].rstrip()


def _examples_and_experiments(model: Model) -> tuple[tuple[Example, ...], dict[str, dict[str, object]]]:
    """A model that writes has no [MASK], so its texts end where the mask would stand."""
    experiments = dict([*EXPERIMENTS.items()][bool(model.network.decoder) : 3 if model.network.nsp_head else 2])
    if fine_tuned_for(model) or model.network.decoder:
        return (example_for(model),), experiments
    if not model.is_causal_lm:
        return EXAMPLES, experiments
    examples = tuple(replace(example, text=_without_mask(example.text)) for example in EXAMPLES)
    return examples, experiments | {MADRID: {"text": _without_mask(str(EXPERIMENTS[MADRID]["text"]))}}


def _how_it_differs(model: Model) -> str:
    """The section of prose.md for a model that does not work as BERT does."""
    if model.network.decoder:
        return "An encoder-decoder"
    return "A model that writes" if model.is_causal_lm else ""


def _question_menu(
    view: View, label: str, name: str, choices: Mapping[T, str], default: T | None, width: int = 160
) -> T:
    """A menu that changes the question, and so resets the chosen link and the cuts."""
    settings, value = view.settings, view.settings.choice(name, list(choices), default)

    def changed(new: T) -> None:
        settings.change(**dict.fromkeys(TEXT_SETTINGS) | {name: new})

    return view.control("menu", label, name, value, changed, choices=choices, width=width, label_visibility="collapsed")


def _show_recording(view: View) -> None:
    """Shown while bert-base loads. The text boxes stand where the live page has them, so nothing typed is lost."""
    *_, example, row = _text_input(view, EXAMPLES)
    with row:
        of_example = "" if example else " of an example, until your text can be read"
        view.notice(f"A recording{of_example}: {DEFAULT_MODEL} is on its way, and then this page goes live.")
    view.group()  # where the live page has its notices, so that the picture stays where it is
    is_users_text, example = bool(example), example or EXAMPLES[0]
    view.about = {"text": example.text, "model": f"{DEFAULT_MODEL} (a recording)"}
    show_picture(view, load_recording()[example.text], None, example.word, is_users_text)


def _insert_mask(view: View, model: Model, text: str, pair: str) -> tuple[str, str]:
    """Mask one word of a text that has no [MASK]. The user may choose which."""
    encoded = model.tokenizer.encode(text, pair, truncate=True)
    words, groups = encoded.join_words(encoded.labels), encoded.word_positions
    if not (candidates := {word: words[word] for word, pieces in enumerate(groups) if not encoded.special[pieces[0]]}):
        raise EmptyTextError("There is no word to hide yet. Type a sentence.")
    view.caption("No [MASK] here, so hide")
    hidden = _question_menu(view, "The word to hide", "hide", candidates, pick_word_to_mask(encoded), width=130)
    return mask_word(encoded, hidden, model.tokenizer.special.mask)


def _choose_question(view: View, model: Model, text: str, pair: str, row: Box) -> tuple[Query, list[int]]:
    """The query, and the positions about which the user may ask."""
    settings, tasks = view.settings, question.available_tasks(model)
    model.require_native()
    if not tasks:
        raise MissingHeadError(
            f"{model.name} has no head that turns its vectors into a word or a label, so it gives no answer."
        )
    has_mask, usable = (
        MASK_SPELLINGS.search(f"{text} {pair}"),
        [t for t in tasks if pair.strip() or t != "next-sentence"],
    )
    preferred = "word" if has_mask else "next-sentence" if tasks[0] == "word" else ""
    names, default = {task: question.TASKS[task] for task in usable}, preferred if preferred in usable else None
    with row:
        task = (
            _question_menu(view, "What it is asked", "task", names, default)
            if len(names) > 1
            else settings.choice("task", tasks)
        )
        if task == "word" and not has_mask:
            text, pair = _insert_mask(view, model, text, pair)
    written, target = (task in question.WRITING_TASKS and written_token(view, model)) or (None, None)
    encoded = question.encode_for_task(model, task, text, pair, written=written)
    text_notices(view, model, encoded)
    askable = mask_positions(model.tokenizer, encoded) if task == "word" else []
    if task == "tag" and len(encoded) <= model.tokenizer.max_tokens:
        askable = [at for at, special in enumerate(encoded.special) if not special]
    position = settings.choice("ask", askable) if askable else None
    count = model.config.vocab_size if task in question.WORD_TASKS else len(encoded) if task == "answer" else 0
    count = count or len(model.config.labels if task != "next-sentence" else "AB")
    answer = settings.number("answer", -1, 0, count - 1)
    return (text, pair, task, written or position, target if answer < 0 else answer), askable


def show(view: View) -> None:
    opening = get_model(view.caller, name := picker.chosen_name(view))
    is_story = view.settings.choice("view", list(LESSONS["model"].views)) == "story"
    if is_story and name == DEFAULT_MODEL and opening and not opening.done.is_set():
        _show_recording(view)
        picker.wait_for(view, opening)
        raise RerunPage
    model = picker.current_model(view)
    examples, experiments = _examples_and_experiments(model)
    text, pair, example, row = _text_input(view, examples)
    refuse_if_too_long(text, pair)
    if is_story:
        view.try_this(experiments)
        _show_story(view, model, text, pair, example, row)
    else:
        text_notices(view, model, encoded := model.tokenizer.encode(text, pair, truncate=True))
        show_architecture(view, model, encoded)


def _show_story(view: View, model: Model, text: str, pair: str, example: Example | None, row: Box) -> None:
    query, askable = _choose_question(view, model, text, pair, row)
    overview = view.compute(queued.compute_overview, model, query)
    functions: Sequence[Callable[..., Any]] = (
        queued.compute_effect,
        queued.compute_outcome,
        queued.compute_layer,
        queued.compute_best_head,
    )
    effect, outcome, layer, best_head = (partial(view.compute, step, model, query) for step in functions)
    written = query[3] if isinstance(query[3], question.Written) else None
    live = LiveModel(effect, outcome, layer, best_head, model.config.pre_norm, askable, is_typed=written is None)
    cuts, current = show_picture(view, overview, live, example.word if example and not written else "")
    if section := _how_it_differs(model):
        view.explain(view.prose[section])
    view.prediction = class_prediction(
        model, overview, current, len(cuts), partial(view.compute, queued.compute_probs, model, query, cuts)
    )

    view.code(
        link_attribution.link_gate_tap,
        link_attribution.attribute_links,
        link_attribution.ablated_hidden_states,
        link_attribution.logit_lens,
        formula=FORMULA,
    )
    place = f"written={list(written.ids)}, chat={written.chat}" if written else f"token={query[3]}"
    options = f"task={query[2]!r}, {place}, target={query[4]}, truncate=True"
    view.python(
        model,
        f"question = model.question({query[0]!r}, {query[1] or None!r}, {options})",
        "links = model.flow(question)",
        "print(links.head(10))",
        f"answers = model.cut(question, {list(cuts)})",
    )
    view.notes("How to read the picture")


PAGE = Page(
    QUESTION,
    show,
    settings="view",
    model_settings="task hide ask answer link cut open written chat",
    sample_queries="view=architecture open=1 cut=1-1-2,2-2-1 text=owls+hunt+at+night text=owls+hunt&pair=mice+hide",
    checks=CHECKS,
)
