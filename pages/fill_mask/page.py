"""Lesson 5: mask words of a sentence, and see what the model would put there."""

from bertviz_core.analysis import fill_mask
from bertviz_core.analysis.fill_mask import CRICKET, FILL_EXAMPLES, NO_CLUE, PARIS, Cloze
from bertviz_core.model.heads import CausalLMHead, MaskedLMHead
from bertviz_core.text.blanks import mask_positions
from bertviz_core.ui.lesson import lead_on, numbered, teach
from bertviz_core.ui.page import Page
from bertviz_core.ui.picker import current_model, need_head
from bertviz_core.ui.sentences import example_buttons, refuse_if_too_long, sentence_pair, text_notices
from bertviz_core.ui.view import View
from pages.fill_mask import choosing, readings, views
from pages.fill_mask.checks import CHECKS

VIEWS = {
    "guesses": "Top guesses",
    "sides": "Both sides or left only",
    "gpt": "Beside GPT-2",
    "layers": "Layer by layer",
}
WHY = {  # the section of prose.md that stands under each view
    "guesses": "From a vector to a guess",
    "sides": "Why reading both sides matters",
    "gpt": "Why GPT-2 reads only one side",
    "layers": "A guess takes shape",
}
OF_BOTH_SIDES = ("sides", "gpt")  # views that say nothing about a model that reads left to right
PLACES = ("hide", "mask", "reveal")  # they count the words and pieces of one text, as one model cuts it
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Take the clue away: where is “cricketer” now?": {"text": NO_CLUE.text},
    "Reveal all but “Cricket”: is “playing” clue enough?": {"text": CRICKET.text, "view": "sides", "reveal": 4},
    "Paris is a beautiful…: follow “city” through the layers": {"text": PARIS.text, "view": "layers"},
}
FOR_ANY_TEXT: dict[str, dict[str, object]] = {
    "Hide the right-hand side: what is left to go on?": {"view": "sides"},
    "In which layer does the guess form?": {"view": "layers"},
}


def show(view: View) -> None:
    text, pair = sentence_pair(view, CRICKET, ending=PLACES)
    example = example_buttons(view, FILL_EXAMPLES, text, pair, ending=[*PLACES, "word"])  # each brings its own word
    sentence, hints = view.group(), view.group()  # in this order, the words stay put when a click brings up a hint
    with view.row() as controls:
        which = view.choices("View", "view", numbered(VIEWS))
    view.try_this(FOR_ANY_TEXT if view.knows_few_words else EXPERIMENTS)
    view.notes("What these guesses do not tell you")

    refuse_if_too_long(text, pair)
    with hints:
        model = current_model(view)
        need_head(view, model, "lm_head")
        typed = Cloze(text, pair).encode(tokenizer := model.mask_tokenizer)
        text_notices(view, model, typed)
        cloze = Cloze(text, pair, choosing.hidden_words(view, model, typed))
        masks = len(mask_positions(tokenizer, encoded := cloze.encode(tokenizer)))
        found = views.in_passes(view, masks if model.writes else 1, fill_mask.guesses, model, cloze)
        choosing.full_stop_hint(view, model, encoded, cloze.hidden)
        if masks > len(found):
            view.notice(
                f"The model reads all {masks} masks, and this page shows its guesses for the first {len(found)}."
            )
        if not found:
            view.notice("Nothing is masked. Click a word to mask it.")
    if not found or view.is_hidden(model, cloze):
        with sentence:
            choosing.word_chips(view, model, typed, cloze.hidden, {}, None)
        return

    suggested = example.word if example and len(fill_mask.pieces_of(tokenizer, example.word)) == 1 else ""
    with controls:
        focus = choosing.chosen_mask(view, list(found))
        hint = f"Rank any word, such as {suggested}" if suggested.isalpha() else "Rank any word"
        word = view.text_box("Word to rank", "word", placeholder=hint, label_visibility="collapsed").strip()
    with sentence:
        choosing.word_chips(view, model, typed, cloze.hidden, found, focus)

    followed = {at: fill_mask.followed_token(tokenizer, typed, at, word, suggested) for at in found}
    if remark := readings.not_one_token(tokenizer, word or suggested, fill_mask.is_spaced(encoded, focus)):
        view.notice(remark)
    if model.config.causal and which in OF_BOTH_SIDES:
        view.notice(
            f"{model.name} was trained left to right, so it never sees the words after a mask. BERT reads both sides."
        )
        which = "guesses"
    view.explain(view.prose["Above a writer's guesses" if model.writes else f"Above {which}"])
    shows = {"guesses": views.top_guesses, "sides": views.both_sides, "gpt": views.beside_gpt, "layers": views.by_layer}
    puzzle = views.Puzzle(model, cloze, encoded, found, focus, followed)
    view.prediction = puzzle.prediction()
    shows[which](view, puzzle)
    teach(view, WHY["gpt" if model.writes else which])
    lead_on(view, {name: VIEWS[name] for name in VIEWS if not (model.config.causal and name in OF_BOTH_SIDES)}, which)
    head = (fill_mask.write, CausalLMHead) if model.writes or which == "gpt" else (MaskedLMHead,)
    formula = readings.formula(model.config, model.writes) if model.is_native else ""
    view.code(fill_mask.predict, *head, fill_mask.by_layer, fill_mask.revealed, formula=formula)


PAGE = Page(
    "Which word is behind the mask?",
    show,
    settings="view word stop writer",
    model_settings=" ".join(PLACES),
    samples="view=sides view=gpt view=layers",
    place="answer",
    checks=CHECKS,
)
