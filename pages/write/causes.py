"""Which input caused which output: the controls, and the limits of a visitor."""

from functools import partial
from typing import Any

from bertviz_core.analysis.interventions import input_attribution
from bertviz_core.analysis.interventions.input_attribution import (
    MAX_INPUT_TOKENS,
    Attribution,
    AttributionRequest,
    attribute,
)
from bertviz_core.analysis.tasks.generation import MAX_NEW_TOKENS
from bertviz_core.analysis.tasks.output_scoring import output_log_probs
from bertviz_core.api import Model
from bertviz_core.errors import TextError
from bertviz_core.text.user_input import is_visible
from bertviz_core.text.words import is_unspaced
from bertviz_core.ui.lesson import choose_view, show_prose
from bertviz_core.ui.parts import Button, ButtonGroup
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.sentences import HAS_SENTENCE_BOX, refuse_if_too_long
from bertviz_core.ui.widgets.written import token_links, written_ids
from pages.write import controls, models
from pages.write.causes_picture import selected_words, show_effects, token_positions
from pages.write.passages import Passage

VISITOR_TOKENS, VISITOR_SPANS = 300, 40  # each span costs a pass, on a server that others share
OUTPUT_SETTINGS = ("written", "words")
FORMULA = (
    r"\text{effect} = \sum_{t \in \text{selected}} \ln p(y_t \mid \text{input}, y_{<t})"
    r" - \ln p(y_t \mid \text{input without the span}, y_{<t})"
)


def _examples(view: View, passages: tuple[Passage, ...], text: str) -> None:
    choose = partial(view.settings.change, **dict.fromkeys([*models.TEXT_SETTINGS, "output", "length", "chat"]))
    variants = {one: "pill chosen" if one.text == text else "pill" for one in passages}
    buttons = [
        Button(f"example {one.label}", one.label, partial(choose, text=one.text), variants[one]) for one in passages
    ]
    view.examples |= {one.text for one in passages}
    view.add(ButtonGroup("examples", "Examples", buttons))


def _on_typed(settings: Settings, name: str, resets: tuple[str, ...], value: str) -> None:
    settings.change(**dict.fromkeys(resets) | {name: value})


def _spaced(model: Model, text: str, chat: bool, output: str) -> str:
    """Nobody types the space between a text and its continuation, and a byte-level tokenizer needs it."""
    continues = model.is_causal_lm and model.tokenizer.byte_level and not chat and not text[-1:].isspace()
    return f" {output}" if continues and output[0].isalnum() and not is_unspaced(output[0]) else output


def _request(view: View) -> tuple[Model, AttributionRequest]:
    settings = view.settings
    boxes, toolbar = view.group("cause_boxes"), view.row("cause_toolbar")
    with toolbar:
        menu = view.row("writer")
    model = models.current_generator(view, menu)
    passages, ids = models.passages_for(model), written_ids(settings, model)
    text = settings.text("text", passages[0].text)
    example = next((one for one in passages if one.text == text), Passage("", text))
    output = model.tokenizer.pipeline.decode(list(ids), False) if ids else settings.text("output", example.output)
    with toolbar:
        _examples(view, passages, text)
        chat = controls.chat_switch(view, model)
        view.spacer()
        choose_view(view, "write")
    with boxes:
        left, right = view.columns(3, 2, gap="xsmall")
        options: dict[str, Any] = {"label_visibility": "collapsed", "height": 76}
        with left:
            typed = partial(_on_typed, settings, "text", models.TEXT_SETTINGS)
            view.control("text", "Input", "text", text, typed, placeholder="A passage, and then a question", **options)
        with right:
            typed = partial(_on_typed, settings, "output", OUTPUT_SETTINGS)
            hint = "The output to explain. If this is empty, the model writes one."
            view.control("text", "Output", "output", output, typed, placeholder=hint, **options)
    with view.further_settings():
        length = settings.number("length", example.length, 1, controls.MAX_LENGTH)
        changed = partial(_on_typed, settings, "length", ("words",))
        view.control(
            "slider",
            "Tokens to write",
            "length",
            length,
            changed,
            min_value=1,
            max_value=controls.MAX_LENGTH,
            width=400,
        )
    view.memory[HAS_SENTENCE_BOX], view.about["text"] = True, text
    refuse_if_too_long(text, output)
    given = ids or (_spaced(model, text, chat, output) if is_visible(output) else None)
    return model, AttributionRequest(text, given, "sentence", chat, length)


def _check_visitor(model: Model, request: AttributionRequest) -> None:
    output = model.tokenizer.output_ids(request.output) if isinstance(request.output, str) else request.output or ()
    counts = {
        "tokens in the input": (len(input_attribution.prompt_ids(model, request.text, request.chat)), VISITOR_TOKENS),
        "tokens in the output": (len(output), controls.MAX_LENGTH),
        f"{request.by}s to delete": (len(input_attribution.input_spans(request)), VISITOR_SPANS),
    }
    for what, (count, limit) in counts.items():
        if count > limit:
            raise TextError(
                f"There are {count:,} {what}, and on a shared server the limit is {limit}. "
                "Shorten it, or run BERT Explorer on your own computer."
            )


def _attribute(view: View, model: Model, request: AttributionRequest) -> Attribution:
    if not view.caller.is_owner and is_visible(request.text):
        _check_visitor(model, request)
    doing = "Deleting" if request.output else "Writing, and then deleting"
    return view.compute_long(f"{doing} each {request.by}", attribute, model, request)


def _show_python(
    view: View, model: Model, request: AttributionRequest, found: Attribution, inner: Attribution | None
) -> None:
    output = list(request.output) if isinstance(request.output, tuple) else request.output
    given = f"max_new_tokens={request.max_new_tokens}" if output is None else repr(output)
    tokens = token_positions(found, selected_words(view, found))
    lines = [
        f"text = {found.text!r}",
        f"found = model.attribute(text, {given}, chat={found.chat})",
        f"tokens = {tokens}",
    ]
    if inner:
        within = (inner.spans[0][0], inner.spans[-1][1])
        lines += [f'print(model.attribute(text, found.ids, "word", {found.chat}, within={within}).table(tokens))']
    lines += [
        "print(found.probability(tokens))",
        "print([found.probability(tokens, without=span) for span in range(len(found.spans))])",
    ]
    view.python(model, *lines, "table = found.table(tokens)")


def show_causes(view: View) -> None:
    limits = {"owner": f"{MAX_INPUT_TOKENS:,}", "output": MAX_NEW_TOKENS, "visitor": VISITOR_TOKENS}
    view.notes("The limits of deleting", **limits, spans=VISITOR_SPANS, longest=controls.MAX_LENGTH)
    model, request = _request(view)
    found, inner = _attribute(view, model, request), None
    view.guess_first(model, request.text)
    if number := view.settings.number("sentence", 0, 1, len(found.spans)):
        try:
            inner = _attribute(
                view, model, request._replace(output=tuple(found.ids), by="word", within=found.spans[number - 1])
            )
        except TextError as error:  # the sentences are still worth seeing
            view.settings.notify(str(error))
    is_typed = isinstance(request.output, str)
    heading = "The typed output" if is_typed else "The model's output"
    view.explain(view.prose["Causes"])
    show_effects(view, found, heading, inner, can_open=True)

    first = token_positions(found, selected_words(view, found))[0]
    if len(input_attribution.prompt_ids(model, found.text, found.chat)) + first <= model.config.max_tokens:
        with view.row():
            token_links(view, model, found.text, found.chat, found.ids[: first + 1], found.tokens[first])
    show_prose(view, "From the passage, or from memory?")
    view.code(attribute, output_log_probs, formula=FORMULA)
    _show_python(view, model, request, found, inner)


def show_result(view: View, found: Attribution) -> None:
    view.about |= {"model": found.model_name, "text": found.text}
    show_effects(view, found, "The output")
