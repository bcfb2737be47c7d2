"""Check yourself, for Tokens."""

from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.wording import counted, reading

LONG_WORD, SHORT_WORD = "information", "yurts"
REASONS = (
    "Length alone does not decide: a long word that was common enough has its own token.",
    "A word that was too rare for its own token is cut up, however short it is.",
    "Two words tie only if the vocabulary happens to cover them with as many pieces.",
)


def _judge_token_counts(view: View) -> AnswerKey:
    tokenizer = current_model(view).tokenizer
    long, short = (
        [token for token, special in zip(encoded.tokens, encoded.special, strict=True) if not special]
        for encoded in map(tokenizer.encode, (LONG_WORD, SHORT_WORD))
    )
    result = f"This model reads “{LONG_WORD}” as {{long}} and “{SHORT_WORD}” as {{short}}. "
    tokenized = {
        name: f"{counted(len(pieces), 'token')} ({' + '.join(pieces)})"
        for name, pieces in (("long", long), ("short", short))
    }
    unknown = tokenizer.special.unknown in long + short
    reasons = (
        ["A word that its vocabulary cannot spell becomes the one token for unknown words."] * 3 if unknown else REASONS
    )
    right = 0 if len(long) > len(short) else 1 if len(long) < len(short) else 2
    return AnswerKey([right], [reading(result + reason, **tokenized) for reason in reasons])


CHECKS = (
    Check(
        f"Which takes more tokens: the long, common word “{LONG_WORD}”, or the short, rare word “{SHORT_WORD}”?",
        (LONG_WORD, SHORT_WORD, "They take as many"),
        _judge_token_counts,
    ),
    Check(
        "Two tokens have the ids 5,000 and 5,001. What does that say about their meanings?",
        ("They are alike", "The second means a little more", "Nothing"),
        AnswerKey(
            [2],
            (
                "They are only neighbours in a list. Similarity is in the embeddings that the ids pick.",
                "An id is no amount. The model never calculates with it: it only uses it to pick a row.",
                "An id is a row number. All that the model knows about a token is in that row's vector.",
            ),
        ),
    ),
    Check(
        "After “Embeddings”: “bank” stands in “the river bank” and in “the savings bank”. Where do its two vectors "
        "first differ?",
        ("In the table of embeddings", "In the layers", "Never"),
        AnswerKey(
            [1],
            (
                "The table has one row for “bank”, whatever stands around it.",
                "Both start from the same row, at the same place. Then attention mixes in “river” or “savings”.",
                "They start alike, but every layer adds to a token's vector from the tokens around it.",
            ),
        ),
    ),
)
