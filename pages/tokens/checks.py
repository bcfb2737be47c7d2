"""Check yourself, for Tokens."""

from bertviz_core.ui.checks import Check, Verdict
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.view import View
from bertviz_core.wording import counted, reading

LONG, SHORT = "information", "yurts"
WHY = (
    "Length alone does not decide: a long word that was common enough has its own token.",
    "A word that was too rare for its own token is cut up, however short it is.",
    "Two words tie only if the vocabulary happens to cover them with as many pieces.",
)


def _more_tokens(view: View) -> Verdict:
    tokenizer = current_model(view).tokenizer
    long, short = (
        [token for token, special in zip(found.tokens, found.special, strict=True) if not special]
        for found in map(tokenizer.encode, (LONG, SHORT))
    )
    result = f"This model reads “{LONG}” as {{long}} and “{SHORT}” as {{short}}. "
    cuts = {
        name: f"{counted(len(pieces), 'token')} ({' + '.join(pieces)})"
        for name, pieces in (("long", long), ("short", short))
    }
    unknown = tokenizer.special.unknown in long + short
    whys = ["A word that its vocabulary cannot spell becomes the one token for unknown words."] * 3 if unknown else WHY
    right = 0 if len(long) > len(short) else 1 if len(long) < len(short) else 2
    return Verdict([right], [reading(result + why, **cuts) for why in whys])


CHECKS = (
    Check(
        f"Which takes more tokens: the long, common word “{LONG}”, or the short, rare word “{SHORT}”?",
        (LONG, SHORT, "They take as many"),
        _more_tokens,
    ),
    Check(
        "Two tokens have the ids 5,000 and 5,001. What does that say about their meanings?",
        ("They are alike", "The second means a little more", "Nothing"),
        Verdict(
            [2],
            (
                "They are only neighbours in a list. Likeness is in the vectors that the ids pick.",
                "An id is no amount. The model never calculates with it: it only uses it to pick a row.",
                "An id is a row number. All that the model knows about a token is in that row's vector.",
            ),
        ),
    ),
    Check(
        "After “Neighbours”: “bank” stands in “the river bank” and in “the savings bank”. Where do its two vectors "
        "first differ?",
        ("In the table of embeddings", "In the layers", "Never"),
        Verdict(
            [1],
            (
                "The table has one row for “bank”, whatever stands around it.",
                "Both start from the same row, at the same place. Then attention mixes in “river” or “savings”.",
                "They start alike, but every layer adds to a token's vector from the tokens around it.",
            ),
        ),
    ),
)
