"""Which model writes, and the texts that suit it."""

from collections.abc import Sequence
from functools import partial
from pathlib import PurePath

from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import CATALOGUE, CHAT_MODEL, DEFAULT_MODEL, GPT_MODEL, TRANSLATION_MODEL
from bertviz_core.server.permissions import may_use
from bertviz_core.text.example import Example
from bertviz_core.ui.needed_models import ParsedLink
from bertviz_core.ui.parts import Box, Button, ButtonGroup
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import StopPage, View
from bertviz_core.ui.widgets import picker
from bertviz_core.ui.widgets.sentences import single_sentence
from pages.write import passages

TOKEN_SETTINGS = ("token", "target", "zoom")  # the viewer's settings that hold token positions
TEXT_SETTINGS = ("picks", "step", "written", "words", "sentence", *TOKEN_SETTINGS)
SAMPLING_SETTINGS = ("temperature", "top_k", "top_p", "seed")

STORIES = (
    Example("A story", "The old lighthouse keeper opened the door and saw"),
    Example("A fact", "The capital of France is"),
    Example("A list", "Monday, Tuesday, Wednesday,"),
)
MESSAGES = (
    Example("A question", "Why do owls hunt at night?"),
    Example("A poem", "Write two lines about the sea."),
)
SENTENCES = (
    Example("A green book", "The children have found a green book."),
    Example("A red house", "The old man has seen the red house."),
)
GERMAN_PREFIX = "translate English to German: "
T5_PROMPTS = (
    Example("Into German", GERMAN_PREFIX + SENTENCES[0].text),
    Example("Into French", f"translate English to French: {SENTENCES[0].text}"),
    Example("A red house", GERMAN_PREFIX + SENTENCES[1].text),
)
SUGGESTED_MODELS = {
    GPT_MODEL: ("A story, by DistilGPT-2", STORIES),
    TRANSLATION_MODEL: ("A translation, by T5", T5_PROMPTS),
    CHAT_MODEL: ("A chat, with SmolLM2", MESSAGES),
}
PASSAGES: dict[tuple[Example, ...], tuple[passages.Passage, ...]] = {
    STORIES: passages.FOR_STORIES,
    MESSAGES: passages.FOR_MESSAGES,
    SENTENCES: passages.FOR_SENTENCES,
    T5_PROMPTS: passages.FOR_T5,
}
EXAMPLE_TEXTS = {one.text for own in PASSAGES for one in own} | {one.text for own in PASSAGES.values() for one in own}


def examples_for(model: Model) -> tuple[Example, ...]:
    if model.network.decoder is None:
        return MESSAGES if model.chat else STORIES
    takes_task_prefix = model.tokenizer.pipeline.token_to_id("<extra_id_0>") is not None  # it was trained as T5 was
    return T5_PROMPTS if takes_task_prefix else SENTENCES


def passages_for(model: Model) -> tuple[passages.Passage, ...]:
    return PASSAGES[examples_for(model)]


def _switch_model(settings: Settings, model_settings: Sequence[str], name: str, keep_text: bool) -> None:
    """The new model starts with its own example, unless `keep_text` is set and the user typed the text."""
    picker.switch_to(settings, model_settings, name, "writer")
    settings.put(**dict.fromkeys(TEXT_SETTINGS if keep_text else TEXT_SETTINGS + SAMPLING_SETTINGS))
    if not keep_text or settings.text("text") in EXAMPLE_TEXTS:
        settings.put(text=None, output=None)


def _model_menu(view: View, default: str) -> None:
    def label(name: str) -> str:
        if name in CATALOGUE:
            return picker.with_download_size(view, name, name) or name
        return PurePath(name).name if PurePath(name).is_absolute() else name

    chosen = picker.chosen_name(view, "writer", default)
    names = [default, *(name for name in SUGGESTED_MODELS if may_use(view.caller, name)), chosen]
    options = {"choices": {name: label(name) for name in names}, "label_visibility": "collapsed", "width": 210}
    view.caption("Written by")
    switch = partial(_switch_model, view.settings, view.model_settings, keep_text=True)
    view.control("menu", "The model that writes", "writer", chosen, switch, **options)


def current_generator(view: View, place: Box) -> Model:
    """The sidebar's model if it can write, and otherwise one of the page's own. Its menu goes into `place`."""
    name = picker.chosen_name(view)
    needed = "writer" not in view.settings
    sidebar_model = (
        None if name == DEFAULT_MODEL else picker.candidate_model(view, needed)
    )  # nobody need wait for BERT here
    default = name if sidebar_model and sidebar_model.can_generate else _first_allowed(view)
    picker.use_page_model(view, "writer", default, "it cannot write")
    with place:
        _model_menu(view, default)
    model = picker.current_model(view, "writer", default)
    if not model.can_generate:
        view.notice(f"{model.name} reads, but cannot write: it does not predict the next token.", "warning")
        picker.offer_model(view, _first_allowed(view), setting="writer")
        raise StopPage
    return model


def own_models(link: ParsedLink) -> list[str]:
    """The sidebar's model is loaded to see whether it can generate, unless it is the default one, which cannot."""
    if "writer" in link.query or link.sidebar_model == DEFAULT_MODEL:
        return [link.model("writer", GPT_MODEL)]
    model = link.load(link.sidebar_model)
    return [link.sidebar_model, GPT_MODEL] if model and not model.can_generate else [link.sidebar_model]


def _first_allowed(view: View) -> str:
    return next((name for name in SUGGESTED_MODELS if may_use(view.caller, name)), GPT_MODEL)


def text_box(view: View, model: Model) -> str:
    hint = "Type a text and press Enter"
    return single_sentence(view, examples_for(model)[0], TEXT_SETTINGS, model_examples_first=False, hint=hint)


def task_prefix_hint(view: View, model: Model, text: str) -> None:
    with view.row():  # always there, so that the picture below keeps its place and its state
        if examples_for(model) is T5_PROMPTS and text.strip() and ":" not in text:
            view.caption(
                "Models of this kind were trained with a task prefix before the text, and may ramble without one."
            )
            view.button("Ask for German", dict.fromkeys(TEXT_SETTINGS) | {"text": GERMAN_PREFIX + text})


def example_buttons(view: View, model: Model, text: str) -> None:
    """The model's own examples, and one that leads to each other kind of model."""
    own, buttons = examples_for(model), []
    view.examples |= {example.text for example in own}
    for one in own:
        choose = partial(view.settings.change, **dict.fromkeys(TEXT_SETTINGS), text=one.text)
        buttons.append(Button(f"example {one.label}", one.label, choose, "pill chosen" if one.text == text else "pill"))
    for name, (title, examples) in SUGGESTED_MODELS.items():
        if examples is not own and (label := picker.with_download_size(view, title, name)):
            switch = partial(_switch_model, view.settings, view.model_settings, name, keep_text=False)
            buttons.append(Button(f"example {name}", label, switch, "pill"))
    view.add(ButtonGroup("examples", "Examples", buttons))
