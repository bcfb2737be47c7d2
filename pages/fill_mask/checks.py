"""Check yourself, for Fill the mask."""

from torch import Tensor

from bertviz_core.analysis.tasks.fill_mask import prediction_for, token_ids_of, top_predictions
from bertviz_core.api import Model
from bertviz_core.errors import TextError
from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model, require_head
from bertviz_core.wording import counted, format_prob, format_prob_pair, reading
from pages.fill_mask.cloze import Cloze, probs_by_position

WORD, WITHOUT_CLUE, WITH_CLUE = "pianist", "She is a [MASK].", "She is a [MASK]. She plays the piano."
UNFINISHED = "He is a [MASK]"


def _mask_probs(view: View, text: str) -> tuple[Model, Tensor]:
    model = current_model(view)
    require_head(view, model, "lm_head")
    if not (found := view.compute(probs_by_position, model, Cloze(text))):
        raise TextError(f"{model.name} reads too few tokens to reach this question's mask. Choose another model.")
    return model, next(iter(found.values()))


def _judge_right_context(view: View) -> AnswerKey:
    (model, alone), (_, helped) = _mask_probs(view, WITHOUT_CLUE), _mask_probs(view, WITH_CLUE)
    pieces = token_ids_of(model.tokenizer, WORD)
    if [model.tokenizer.token(piece).strip() for piece in pieces] != [WORD]:
        raise TextError(f"{model.name} has no single token for “{WORD}”. Choose another model for this question.")
    before, after = (prediction_for(model.tokenizer, probs, pieces[0]).probability for probs in (alone, helped))
    old, new = format_prob_pair(before, before if model.config.causal else after)  # there, only rounding differs
    explanations = (
        "It rises if the model carries the clue back to the mask.",
        "It stays if the clue changes nothing, as it must in a model that reads only left to right.",
        "It falls if the model takes the new words as a clue to something else.",
    )
    result = f" This model gives “{WORD}” {{before}} without the second sentence, and {{after}} with it."
    reasons = [reading(explanation + result, before=old, after=new) for explanation in explanations]
    return AnswerKey([1 if old == new else 0 if after > before else 2], reasons)


def _judge_no_full_stop(view: View) -> AnswerKey:
    model, probs = _mask_probs(view, UNFINISHED)
    tied = top_predictions(model.tokenizer, probs, int((probs == probs.max()).sum()))
    explanations = (
        "A person would put a word there, but a model predicts what was usual in its training text.",
        "Texts mostly end in punctuation, and a model that reads both sides sees that nothing follows this mask.",
    )
    tie = ", tied with " + counted(len(tied) - 1, "other") if len(tied) > 1 else ""
    result = " This model's top prediction is “{top}”" + tie + ", with probability {chance}."
    reasons = [
        reading(explanation + result, top=tied[0].token, chance=format_prob(tied[0].probability))
        for explanation in explanations
    ]
    return AnswerKey({0 if any(map(str.isalnum, guess.token)) else 1 for guess in tied}, reasons)


CHECKS = (
    Check(
        f"After “{WITHOUT_CLUE}” you add “{WITH_CLUE.removeprefix(WITHOUT_CLUE).strip()}” "
        f"What happens to the probability of “{WORD}”?",
        ("It rises", "It stays", "It falls"),
        _judge_right_context,
    ),
    Check(
        f"The whole text is “{UNFINISHED}”, with no full stop. What is the model's top prediction?",
        ("A word", "A punctuation mark"),
        _judge_no_full_stop,
    ),
    Check(
        "GPT-2 learns by predicting each next token. Why must it not look to the right?",
        ("It would be too slow", "The right side holds no clues", "It would see the answer"),
        AnswerKey(
            [2],
            (
                "Speed is not the reason. Think of what stands just to the right of a token.",
                "It often holds the best clue. But it also holds the very token that is asked for.",
                "It could copy the next token and learn nothing. BERT hides the answer, and so may look both ways.",
            ),
        ),
    ),
)
