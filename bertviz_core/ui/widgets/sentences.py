"""The boxes for the user's sentences, the example buttons, and what to say about what was typed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import MULTILINGUAL_MODEL
from bertviz_core.text.encoded import Encoded, unknown_notice
from bertviz_core.text.example import Example
from bertviz_core.text.user_input import validate_text
from bertviz_core.ui.parts import Button, ButtonGroup
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import model_examples, offer_model, vocabulary_popover

PLACEHOLDER = "Type a sentence and press Enter"
NOTATION = "“##” is this app's mark for a piece that continues a word. The model's own tokens mark spaces instead."
HAS_SENTENCE_BOX = "has a sentence box"  # a key of the page's memory


def examples_for_model(view: View, examples: Sequence[Example], with_pair: bool) -> Sequence[Example]:
    """A model that was trained here knows few words, so its own examples take the place of the page's."""
    if own := model_examples(view):
        if "[MASK]" in examples[0].text:
            own = [replace(found, text=found.text.replace(found.word, "[MASK]", 1)) for found in own]
        examples = own if with_pair else [replace(found, pair="") for found in own]
    view.examples |= {text for example in examples for text in (example.text, example.pair)}
    return examples


def _box(view: View, label: str, name: str, both: dict[str, str], hint: str, resets: Sequence[str]) -> None:
    settings = view.settings

    def typed(new: str) -> None:  # both are set, so that the untouched box keeps its default
        both[name] = new
        texts = {key: text if key == "text" else text or None for key, text in both.items()}
        settings.change(**dict.fromkeys(resets) | texts)

    view.memory[HAS_SENTENCE_BOX], view.text_settings = True, resets
    view.control("sentence", label, name, both[name], typed, placeholder=hint, label_visibility="collapsed")
    view.about |= {name: both[name]} if both[name] else {}


def _restore_button(view: View, boxes: Sequence[str], resets: Sequence[str]) -> None:
    """A button that brings back what the user last typed on any page, while another text is in the box."""
    mine = view.screen.user_sentence()
    if "text" in mine and any(view.settings.values.get(name) != mine[name] for name in boxes if name in mine):
        changes = dict.fromkeys([*resets, "pair", "token"]) | dict(mine)
        view.button("↶ Mine", changes, "tall", tooltip="Bring back what you last typed")


def sentence_pair(
    view: View,
    default: Example,
    second_hint: str = "Second sentence (optional)",
    model_examples_first: bool = True,
    resets: Sequence[str] = (),
) -> tuple[str, str]:
    """Two boxes, with `default` until the user types. The settings in `resets` are cleared with each new text."""
    default = examples_for_model(view, [default], with_pair=True)[0] if model_examples_first else default
    view.examples |= {default.text, default.pair}
    pair = view.settings.text("pair", "" if "text" in view.settings else default.pair)
    both = {"text": (text := view.settings.text("text", default.text)), "pair": pair}
    first, second = view.columns(*((1, 1) if pair or default.pair else (5, 2)), gap="xsmall")
    with first:
        _box(view, "Sentence", "text", both, PLACEHOLDER, resets)
    with second, view.row("second_sentence", "top"):
        _box(view, "Second sentence", "pair", both, second_hint, resets)
        _restore_button(view, ["text", "pair"], resets)
    return text, pair


def single_sentence(
    view: View, default: Example, resets: Sequence[str] = (), model_examples_first: bool = True, hint: str = PLACEHOLDER
) -> str:
    """One box, for a page that has no use for a second sentence."""
    default = examples_for_model(view, [default], with_pair=False)[0] if model_examples_first else default
    view.examples.add(default.text)
    text = view.settings.text("text", default.text)
    with view.row("only_sentence", "top"):
        _box(view, "Sentence", "text", {"text": text}, hint, resets)
        _restore_button(view, ["text"], resets)
    return text


def example_buttons(
    view: View, examples: Sequence[Example], text: str, pair: str | None = None, resets: Sequence[str] = ()
) -> Example | None:
    """Returns the example that is in the boxes, if any. A page with one box passes no `pair`."""
    settings, memory = view.settings, view.memory
    examples = examples_for_model(view, examples, with_pair=pair is not None)
    showing = next((example for example in examples if (example.text, example.pair) == (text, pair or "")), None)

    def pick(example: Example) -> None:
        memory.pop("chosen tokens", None)
        settings.change(**dict.fromkeys(["token", *resets]), text=example.text, pair=example.pair or None)

    variants = {example.label: "pill chosen" if example == showing else "pill" for example in examples}
    buttons = [Button(f"example {one.label}", one.label, partial(pick, one), variants[one.label]) for one in examples]
    view.add(ButtonGroup("examples", "Examples", buttons))
    return showing


def refuse_if_too_long(*texts: str) -> None:
    """Call this before waiting for a model, so that the refusal comes at once."""
    for text in texts:
        validate_text(text)


def notation_caption(view: View, model: Model, labels: Iterable[str]) -> None:
    """WordPiece spells "##" itself. For the other tokenizers it is our notation."""
    tokenizer = model.tokenizer
    if (tokenizer.byte_level or tokenizer.sentence_piece) and any(label.startswith("##") for label in labels):
        view.caption(NOTATION)


def text_notices(view: View, model: Model, encoded: Encoded, explains_notation: bool = True) -> None:
    """Say what was cut, what the vocabulary cannot spell, and whose mark “##” is."""
    with view.group():  # always there, so that the picture below keeps its place and its state
        if encoded.dropped:
            view.notice(encoded.truncation_notice, "warning")
        if explains_notation:
            notation_caption(view, model, encoded.labels)
        if encoded.unknown:
            with view.row():
                view.notice(unknown_notice([encoded]))
                if model.examples:
                    vocabulary_popover(view, model)
                elif model.name != MULTILINGUAL_MODEL:
                    offer_model(view, MULTILINGUAL_MODEL, "Try the multilingual model")
