"""How BERT turns plain text into questions for itself."""

from bertviz_core.analysis.tasks.masking import MAX_SEED
from bertviz_core.api import Model
from bertviz_core.exercises import bert
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.masking import MaskingConfig
from bertviz_core.ui.lesson import choose_view, show_prose
from bertviz_core.ui.page import Page
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.ui.widgets.sentences import example_buttons, refuse_if_too_long, sentence_pair, text_notices
from pages.masking import views
from pages.masking.checks import CHECKS
from pages.masking.draws import MASKING_EXAMPLES, PIECES, STORY

EXPLANATIONS = {  # the section of prose.md that stands under each view
    "training": "How a model learns, with nobody to teach it",
    "draw": "Which tokens are chosen, and what happens to them",
    "fates": "What a model could get away with",
    "tally": "Chance in one draw, a rule in many",
    "epochs": "One text, many questions",
    "strategies": "The same tokens, hidden in three ways",
}
TOKEN_VIEWS = {"training": views.show_training, "fates": views.show_fates}
DRAW_VIEWS = {
    "draw": views.show_draw,
    "epochs": views.show_epochs,
    "tally": views.show_tally,
    "strategies": views.show_strategies,
}
DRAW_SETTINGS = "rate split seed whole masks epochs draws"
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Mask whole words, so that no piece gives another away": {
        "view": "draw",
        "text": PIECES.text,
        "whole": True,
        "rate": 30,
    },
    "Hide the same tokens every time: which are never asked for?": {"view": "epochs", "masks": "fixed"},
    "Hide 60%: can the model still read it?": {"view": "strategies", "rate": 60},
}
LOSS_FORMULA = r"\text{loss} = \operatorname*{mean}_{i\ \text{chosen}} -\log P(\text{original}_i \mid \text{input})"


def _parse_split(value: str) -> tuple[int, int, int]:
    masked, random, kept = map(int, value.split("-"))
    if masked + random + kept != 100:
        raise ValueError(value)
    return masked, random, kept


def _split_slider(view: View) -> tuple[float, ...]:
    """Two handles cut one bar into three, so the parts cannot fail to sum to 100%."""
    settings, expected = view.settings, "three percentages that sum to 100, such as 80-10-10"
    masked, random, kept = settings.parsed("split", (80, 10, 10), _parse_split, expected)

    def moved(handles: tuple[int, int]) -> None:
        low, high = sorted(handles)
        settings.change(split=f"{low}-{high - low}-{100 - high}")

    label = f"Of those: {masked}% masked, {random}% random, {kept}% kept"
    view.control("slider", label, "split", (masked, masked + random), moved, min_value=0, max_value=100)
    return masked / 100, random / 100, kept / 100


def _draw_controls(view: View, view_name: str) -> tuple[MaskingConfig, int, int]:
    """The rule, the seed and the number of draws."""
    with view.further_settings() if view_name == "strategies" else view.group():  # its bars need the room
        first, second, third = view.columns(3, 5, 3, gap="medium")
    with first:
        rate = view.slider("Tokens chosen", "rate", 15, 0, 100, format="%d%%")
    with second:
        split = _split_slider(view)
    with view.further_settings():
        masking = MaskingConfig(rate / 100, split, view.switch("Whole words", "whole"))
    seed = view.settings.number("seed", 0, 0, MAX_SEED)
    with third:
        if view_name == "epochs":
            count = view.slider("Epochs", "epochs", 10, 1, views.MAX_EPOCHS)
        elif view_name == "tally":
            count = view.slider("Draws", "draws", views.MAX_DRAWS, 1, views.MAX_DRAWS)
        else:
            count = 1
    with third if view_name in ("draw", "strategies") else view.further_settings():
        view.button("Draw again", {"seed": (seed + 1) % (MAX_SEED + 1)})
    view.code(bert.mask_tokens, formula=LOSS_FORMULA)
    return masking, seed, count


def _encode(view: View, text: str, pair: str) -> tuple[Model, Encoded]:
    refuse_if_too_long(text, pair)
    model = current_model(view)
    encoded = model.tokenizer.encode(text, pair, truncate=True)
    text_notices(view, model, encoded)
    return model, encoded


def show(view: View) -> None:
    if "view" not in view.settings and any(name in view.settings for name in DRAW_SETTINGS.split()):
        view.settings.put(view="draw")  # a link that sets up a draw shows it
    text, pair = sentence_pair(view, STORY)
    view_name = choose_view(view, "masking")
    with view.further_settings():
        example_buttons(view, MASKING_EXAMPLES, text, pair)
    view.try_this(EXPERIMENTS)
    view.notes("The fine print, and what tutorials get wrong")
    view.explain(view.prose[f"Above {view_name}"])
    if view_name in TOKEN_VIEWS:
        TOKEN_VIEWS[view_name](view, *_encode(view, text, pair))
    else:
        masking, seed, count = _draw_controls(view, view_name)
        DRAW_VIEWS[view_name](view, views.MaskingSetup(*_encode(view, text, pair), masking, seed), count)
    if view_name == "draw":
        show_prose(view, "Questions for free")
    show_prose(view, EXPLANATIONS[view_name])


PAGE = Page(
    "How does BERT learn by hiding words?",
    show,
    settings=f"view {DRAW_SETTINGS}",
    model_settings="steps",
    sample_queries="steps=3 view=draw view=fates view=epochs view=tally view=strategies",
    minimap="tokens answer",
    checks=CHECKS,
)
