"""Mask words of a sentence, and see what the model would put there."""

from bertviz_core.analysis.tasks import fill_mask
from bertviz_core.checkpoints.catalogue import GPT_MODEL
from bertviz_core.model.heads import CausalLMHead, MaskedLMHead
from bertviz_core.text.mask_tokens import mask_positions
from bertviz_core.ui.lesson import choose_view, show_prose
from bertviz_core.ui.lesson_code import readable_code
from bertviz_core.ui.page import Page
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model, require_head
from bertviz_core.ui.widgets.sentences import example_buttons, refuse_if_too_long, sentence_pair, text_notices
from pages.fill_mask import controls, readings, views
from pages.fill_mask.checks import CHECKS
from pages.fill_mask.cloze import (
    CRICKET,
    FILL_MASK_EXAMPLES,
    NO_CLUE,
    PARIS,
    Cloze,
    logit_lens,
    probs_by_context,
    probs_by_position,
    tracked_token,
)

EXPLANATIONS = {  # the section of prose.md that stands under each view
    "guesses": "From a vector to a prediction",
    "sides": "Why reading both sides matters",
    "gpt": "Why GPT-2 reads only one side",
    "layers": "A prediction takes shape",
}
BIDIRECTIONAL_VIEWS = ("sides", "gpt")  # views that say nothing about a model that reads left to right
POSITION_SETTINGS = ("hide", "mask", "reveal")  # they count the words and pieces of one text, as one model cuts it
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Take the clue away: where is “cricketer” now?": {"text": NO_CLUE.text},
    "Reveal all but “Cricket”: is “playing” clue enough?": {"text": CRICKET.text, "view": "sides", "reveal": 4},
    "Paris is a beautiful…: follow “city” through the layers": {"text": PARIS.text, "view": "layers"},
}
GENERIC_EXPERIMENTS: dict[str, dict[str, object]] = {
    "Hide the right-hand side: what is left to go on?": {"view": "sides"},
    "In which layer does the prediction form?": {"view": "layers"},
}


def show(view: View) -> None:
    text, pair = sentence_pair(view, CRICKET, resets=POSITION_SETTINGS)
    # Each example brings its own word to rank.
    example = example_buttons(view, FILL_MASK_EXAMPLES, text, pair, resets=[*POSITION_SETTINGS, "word"])
    sentence, hints = view.group(), view.group()  # in this order, the words stay put when a click brings up a hint
    with view.row() as control_row:
        view_name = choose_view(view, "fill-mask")
    view.try_this(GENERIC_EXPERIMENTS if view.has_small_vocabulary else EXPERIMENTS)
    view.notes("What these predictions do not tell you")

    refuse_if_too_long(text, pair)
    with hints:
        model = current_model(view)
        require_head(view, model, "lm_head")
        typed = Cloze(text, pair).encode(tokenizer := model.mask_tokenizer)
        text_notices(view, model, typed)
        cloze = Cloze(text, pair, controls.masked_words(view, model, typed))
        masks = len(mask_positions(tokenizer, encoded := cloze.encode(tokenizer)))
        probs_by_mask = views.compute_or_queue(
            view, masks if model.is_causal_lm else 1, probs_by_position, model, cloze
        )
        controls.full_stop_hint(view, model, encoded, cloze.masked_words)
        if masks > len(probs_by_mask):
            view.notice(f"The model reads all {masks} masks, and this page shows the first {len(probs_by_mask)}.")
        if not probs_by_mask:
            view.notice("Nothing is masked. Click a word to mask it.")
    if not probs_by_mask or view.hidden_for_guess(model, cloze):
        with sentence:
            controls.word_chips(view, model, typed, cloze.masked_words, {}, None)
        return

    suggested = example.word if example and len(fill_mask.token_ids_of(tokenizer, example.word)) == 1 else ""
    with control_row:
        focus = controls.chosen_mask(view, list(probs_by_mask))
        hint = f"Rank any word, such as {suggested}" if suggested.isalpha() else "Rank any word"
        word = view.text_box("Word to rank", "word", placeholder=hint, label_visibility="collapsed").strip()
    with sentence:
        controls.word_chips(view, model, typed, cloze.masked_words, probs_by_mask, focus)

    tracked = {at: tracked_token(tokenizer, typed, at, word, suggested) for at in probs_by_mask}
    if remark := readings.multi_token_notice(tokenizer, word or suggested, fill_mask.has_leading_space(encoded, focus)):
        view.notice(remark)
    if model.config.causal and view_name in BIDIRECTIONAL_VIEWS:
        view.notice(
            f"{model.name} was trained left to right, so it never sees the words after a mask. BERT reads both sides."
        )
        view_name = "guesses"
    view.explain(view.prose["Above a decoder's predictions" if model.is_causal_lm else f"Above {view_name}"])
    shows = {
        "guesses": views.show_top_predictions,
        "sides": views.show_both_sides,
        "gpt": views.show_beside_gpt,
        "layers": views.show_logit_lens,
    }
    masked = views.MaskedInput(model, cloze, encoded, probs_by_mask, focus, tracked)
    view.prediction = masked.prediction()
    shows[view_name](view, masked)
    show_prose(view, EXPLANATIONS["gpt" if model.is_causal_lm else view_name])
    is_causal = model.is_causal_lm or view_name == "gpt"
    head: list[object] = [fill_mask.fill_left_to_right, CausalLMHead] if is_causal else [MaskedLMHead]
    formula = readings.formula(model.config, model.is_causal_lm) if model.is_native else ""
    own = [probs_by_context] if view_name == "sides" else [logit_lens] if view_name == "layers" else []
    view.code(*readable_code(model, *head), *own, formula=formula)


PAGE = Page(
    "Which word is behind the mask?",
    show,
    settings="view word stop writer",
    model_settings=" ".join(POSITION_SETTINGS),
    sample_queries="view=sides view=gpt view=layers",
    minimap="answer",
    checks=CHECKS,
    own_models=lambda link: [link.model("writer", GPT_MODEL)] if link.query.get("view") == "gpt" else [],
)
