"""Check yourself, for Masking."""

from bertviz_core.errors import TextError
from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.wording import argmax_ties, number, reading
from pages.masking.masked_token import fate_losses

BEFORE, WORD, AFTER = "She plays the", "piano", "at the theatre."
REASONS = (
    "Under a mask the model has only the other words to go on.",
    "A random token misleads: the model must first doubt what it sees.",
    "A kept token is its own answer, if the model trusts it.",
)


def _judge_highest_loss(view: View) -> AnswerKey:
    model = current_model(view)
    encoded = model.tokenizer.encode(f"{BEFORE} {WORD} {AFTER}")
    if not (places := [at for at, token in enumerate(encoded.tokens) if token.strip() == WORD]):
        raise TextError(f"{model.name} has no single token for “{WORD}”. Choose another model for this question.")
    fates = view.compute(fate_losses, model, encoded, places[0])
    losses = {name: number(loss, 3) for name, loss in zip(("masked", "random", "kept"), fates.losses, strict=True)}
    result = " This model's losses are {masked} masked, {random} random (it saw “{other}”) and {kept} kept."
    return AnswerKey(
        argmax_ties(fates.losses), [reading(reason + result, other=fates.shown[1], **losses) for reason in REASONS]
    )


CHECKS = (
    Check(
        "A text has 1,000 tokens. About how many of them does BERT's masking turn into [MASK]?",
        ("120", "150", "800"),
        AnswerKey(
            [0],
            (
                "15% of 1,000 are chosen, which is 150, and 80% of those become [MASK].",
                "150 are chosen, but about 15 of those get a random token and 15 are kept.",
                "The 80% is a share of the chosen tokens, not of all. Most of the text must stay, to give the clues.",
            ),
        ),
    ),
    Check(
        f"After “Why not always [MASK]?”: in “{BEFORE} {WORD} {AFTER}” the token “{WORD}” is chosen. "
        "Which case gives the model the highest loss?",
        ("Masked", "Random", "Kept"),
        _judge_highest_loss,
    ),
    Check(
        "Suppose that every chosen token became [MASK]. What would training never check?",
        ("Its predictions under a mask", "Its predictions for words in view", "Whether it reads the other words"),
        AnswerKey(
            [1],
            (
                "Those would be all that it checks: the loss is measured at the chosen tokens.",
                "No loss would be measured there. Yet in real text every word is in view.",
                "It would still have to read them, since they are the only clues to what a mask hides.",
            ),
        ),
    ),
)
