"""Check yourself, for Fill the mask."""

from torch import Tensor

from bertviz_core.analysis.fill_mask import Cloze, best, guesses, pieces_of, standing
from bertviz_core.api import Model
from bertviz_core.errors import TextError
from bertviz_core.ui.checks import Check, Verdict
from bertviz_core.ui.picker import current_model, need_head
from bertviz_core.ui.view import View
from bertviz_core.wording import chance, chances_told_apart, counted, reading

WORD, LEFT, WHOLE = "pianist", "She is a [MASK].", "She is a [MASK]. She plays the piano."
UNFINISHED = "He is a [MASK]"


def _row(view: View, text: str) -> tuple[Model, Tensor]:
    model = current_model(view)
    need_head(view, model, "lm_head")
    if not (found := view.compute(guesses, model, Cloze(text))):
        raise TextError(f"{model.name} reads too few tokens to reach this question's mask. Choose another model.")
    return model, next(iter(found.values()))


def _clue_on_the_right(view: View) -> Verdict:
    (model, alone), (_, helped) = _row(view, LEFT), _row(view, WHOLE)
    pieces = pieces_of(model.tokenizer, WORD)
    if [model.tokenizer.token(piece).strip() for piece in pieces] != [WORD]:
        raise TextError(f"{model.name} has no single token for “{WORD}”. Choose another model for this question.")
    before, after = (standing(model.tokenizer, row, pieces[0]).probability for row in (alone, helped))
    old, new = chances_told_apart(before, before if model.config.causal else after)  # there, only rounding differs
    whys = (
        "It rises if the model carries the clue back to the mask.",
        "It stays if the clue changes nothing, as it must in a model that reads only left to right.",
        "It falls if the model takes the new words as a clue to something else.",
    )
    result = f" This model gives “{WORD}” {{before}} without the second sentence, and {{after}} with it."
    reasons = [reading(why + result, before=old, after=new) for why in whys]
    return Verdict([1 if old == new else 0 if after > before else 2], reasons)


def _no_full_stop(view: View) -> Verdict:
    model, row = _row(view, UNFINISHED)
    tied = best(model.tokenizer, row, int((row == row.max()).sum()))
    whys = (
        "A person would put a word there, but a model guesses what was usual in its training text.",
        "Texts mostly end in punctuation, and a model that reads both sides sees that nothing follows this mask.",
    )
    level = ", tied with " + counted(len(tied) - 1, "other") if len(tied) > 1 else ""
    result = " This model's top guess is “{top}”" + level + ", with probability {chance}."
    reasons = [reading(why + result, top=tied[0].token, chance=chance(tied[0].probability)) for why in whys]
    return Verdict({0 if any(map(str.isalnum, guess.token)) else 1 for guess in tied}, reasons)


CHECKS = (
    Check(
        f"After “{LEFT}” you add “{WHOLE.removeprefix(LEFT).strip()}” What happens to the probability of “{WORD}”?",
        ("It rises", "It stays", "It falls"),
        _clue_on_the_right,
    ),
    Check(
        f"The whole text is “{UNFINISHED}”, with no full stop. What is the model's top guess?",
        ("A word", "A punctuation mark"),
        _no_full_stop,
    ),
    Check(
        "After “Beside GPT-2”: GPT-2 learns by guessing each next token. Why must it not look to the right?",
        ("It would be too slow", "The right side holds no clues", "It would see the answer"),
        Verdict(
            [2],
            (
                "Speed is not the reason. Think of what stands just to the right of a token.",
                "It often holds the best clue. But it also holds the very token that is asked for.",
                "It could copy the next token and learn nothing. BERT hides the answer, and so may look both ways.",
            ),
        ),
    ),
)
