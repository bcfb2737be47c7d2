"""Which model writes, and the texts that suit it."""

from collections.abc import Sequence
from functools import partial
from pathlib import PurePath

from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import CATALOGUE, CHAT_MODEL, DEFAULT_MODEL, GPT_MODEL, TRANSLATING_MODEL
from bertviz_core.server.rights import may_use
from bertviz_core.text.example import Example
from bertviz_core.ui import picker
from bertviz_core.ui.parts import Box, Button, Buttons
from bertviz_core.ui.sentences import single_sentence
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import PageEnds, View

OF_THE_TOKENS = ("token", "target", "zoom")  # the viewer's settings that count them
OF_THE_TEXT = ("picks", "step", *OF_THE_TOKENS)
OF_THE_DRAW = ("temperature", "top_k", "top_p", "seed")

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
INTO_GERMAN = "translate English to German: "
ORDERS = (
    Example("Into German", INTO_GERMAN + SENTENCES[0].text),
    Example("Into French", f"translate English to French: {SENTENCES[0].text}"),
    Example("A red house", INTO_GERMAN + SENTENCES[1].text),
)
LEADS = {
    GPT_MODEL: ("A story, by DistilGPT-2", STORIES),
    TRANSLATING_MODEL: ("A translation, by T5", ORDERS),
    CHAT_MODEL: ("A chat, with SmolLM2", MESSAGES),
}


def examples_for(model: Model) -> tuple[Example, ...]:
    if model.network.decoder is None:
        return MESSAGES if model.chat else STORIES
    takes_orders = model.tokenizer.pipeline.token_to_id("<extra_id_0>") is not None  # it was trained as T5 was
    return ORDERS if takes_orders else SENTENCES


def _switch(settings: Settings, model_settings: Sequence[str], name: str, keep_text: bool) -> None:
    """The new writer opens on its own example, unless the text is the user's and is to be kept."""
    offered = [example.text for example in (*STORIES, *MESSAGES, *SENTENCES, *ORDERS)]
    picker.switch_to(settings, model_settings, name, "writer")
    settings.put(**dict.fromkeys(OF_THE_TEXT + OF_THE_DRAW * (not keep_text)))
    if not keep_text or settings.text("text") in offered:
        settings.put(text=None)


def _menu(view: View, usual: str) -> None:
    def label(name: str) -> str:
        if name in CATALOGUE:
            return picker.with_cost(view, name, name) or name
        return PurePath(name).name if PurePath(name).is_absolute() else name

    chosen = picker.chosen_name(view, "writer", usual)
    names = [usual, *(name for name in LEADS if may_use(view.caller, name)), chosen]
    options = {"choices": {name: label(name) for name in names}, "label_visibility": "collapsed", "width": 210}
    view.caption("Written by")
    switch = partial(_switch, view.settings, view.model_settings, keep_text=True)
    view.control("menu", "The model that writes", "writer", chosen, switch, **options)


def current_writer(view: View, place: Box) -> Model:
    """The sidebar's model if it can write, and otherwise one of the page's own. Its menu goes into `place`."""
    name = picker.chosen_name(view)
    needed = "writer" not in view.settings
    own = None if name == DEFAULT_MODEL else picker.candidate(view, needed)  # nobody need wait for BERT here
    usual = name if own and own.generates else _first_allowed(view)
    picker.use_own_model(view, "writer", usual, "it cannot write")
    with place:
        _menu(view, usual)
    model = picker.current_model(view, "writer", usual)
    if not model.generates:
        view.notice(f"{model.name} reads, but cannot write: it does not guess the next token.", "warning")
        picker.offer(view, _first_allowed(view), setting="writer")
        raise PageEnds
    return model


def _first_allowed(view: View) -> str:
    return next((name for name in LEADS if may_use(view.caller, name)), GPT_MODEL)


def text_box(view: View, model: Model) -> str:
    hint = "Type a text and press Enter"
    return single_sentence(view, examples_for(model)[0], OF_THE_TEXT, own_words=False, hint=hint)


def order_hint(view: View, model: Model, text: str) -> None:
    with view.row():  # always there, so that the picture below keeps its place and its state
        if examples_for(model) is ORDERS and text.strip() and ":" not in text:
            view.caption("Models of this kind were trained with an order before the text, and may ramble without one.")
            view.button("Ask for German", dict.fromkeys(OF_THE_TEXT) | {"text": INTO_GERMAN + text})


def example_buttons(view: View, model: Model, text: str) -> None:
    """The model's own examples, and one that leads to each other kind of writer."""
    own, buttons = examples_for(model), []
    view.examples |= {example.text for example in own}
    for one in own:
        choose = partial(view.settings.change, **dict.fromkeys(OF_THE_TEXT), text=one.text)
        buttons.append(Button(f"example {one.label}", one.label, choose, "pill" + " chosen" * (one.text == text)))
    for name, (title, examples) in LEADS.items():
        if examples is not own and (label := picker.with_cost(view, title, name)):
            switch = partial(_switch, view.settings, view.model_settings, name, keep_text=False)
            buttons.append(Button(f"example {name}", label, switch, "pill"))
    view.add(Buttons("examples", "Examples", buttons))
