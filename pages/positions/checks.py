"""Check yourself, for Positions."""

from bertviz_core.errors import ExplorerError
from bertviz_core.model.config import Config
from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.wording import argmax_ties, counted, format_pair, reading
from pages.positions.absolute import TOLERANCE, cosines_at_shift, learned_positions
from pages.positions.relative import buckets_away
from pages.positions.rotary import mean_cosine, rope_frequencies
from pages.positions.shuffle import format_change, shuffle_words, window_reveals_order

DOG_BITES_MAN, REVERSING_SEED = "dog bites man", 4  # this seed turns three words round
MAN_BITES_DOG = "man bites dog"
POSITION, NEAR, FAR = 5, 6, 15


def _judge_word_order(view: View) -> AnswerKey:
    model = current_model(view)
    off, on = (
        view.compute(shuffle_words, model, DOG_BITES_MAN, "", REVERSING_SEED, positions).changes.max().item()
        for positions in (False, True)
    )
    if off < TOLERANCE:
        endings = [
            "Attention adds up the same things, and a sum has no order.",
            "The meaning differs, but nothing tells the model where a word stands.",
        ]
    elif model.config.causal:
        endings = [
            "That would hold for BERT. This model looks only to the left, so a word that moves sees other words.",
            "This model looks only to the left, which gives the order away. BERT would not notice.",
        ]
    elif window_reveals_order(model.config, len(model.tokenizer.encode(DOG_BITES_MAN))):
        endings = [
            "That would hold for BERT. This model's local layers see only near tokens, so a moved word sees others.",
            "This model's local layers see only near tokens, which gives the order away. BERT would not notice.",
        ]
    else:
        endings = [f"{start}, but only by rounding that the layers enlarged." for start in ("They differ", "They do")]
    result = "Without positions the outputs change by at most {off}; with them, by up to {on}. "
    if sorted(model.tokenizer.encode(DOG_BITES_MAN).ids) != sorted(model.tokenizer.encode(MAN_BITES_DOG).ids):
        endings = [f"{end} The same tokens were moved: typed anew, the words would get other ones." for end in endings]
    return AnswerKey(
        [int(off >= TOLERANCE)],
        [reading(result + end, off=format_change(off), on=format_change(on)) for end in endings],
    )


def _judge_rotary(config: Config) -> AnswerKey:
    kind, frequencies = next(iter(rope_frequencies(config).items()))
    cosines = [mean_cosine(frequencies.used, other - POSITION) for other in (NEAR, FAR)]
    near, far = format_pair(cosines[0], cosines[1])
    result = (
        f"Its RoPE rotates pairs of numbers, like clock hands. In {kind} layers, the hands at position {POSITION} "
        f"have cosine similarity {{near}} with those at {NEAR}, and {{far}} with those at {FAR}."
    )
    return AnswerKey(argmax_ties(cosines), [reading(result, near=near, far=far)] * 2)


def _judge_relative(config: Config) -> AnswerKey:
    near, far = (buckets_away(config, other - POSITION) for other in (NEAR, FAR))
    result = (
        f"It knows only distances, in buckets. From position {POSITION}, position {NEAR} is {{near}} away, and "
        f"position {FAR} is {{far}} away. Each head learns for itself which it prefers."
    )
    reason = reading(result, near=counted(near, "bucket"), far=counted(far, "bucket"))
    return AnswerKey(argmax_ties([-near, -far]), [reason] * 2)


def _judge_near_or_far(view: View) -> AnswerKey:
    model = current_model(view)
    if model.config.positions != "learned":
        return (_judge_rotary if model.config.positions == "rotary" else _judge_relative)(model.config)
    table = view.compute(learned_positions, model)
    if len(table) <= FAR:
        raise ExplorerError(f"This model has no position {FAR}. Choose a larger model for this question.")
    cosines = [cosines_at_shift(table, other - POSITION)[POSITION].item() for other in (NEAR, FAR)]
    near, far = format_pair(cosines[0], cosines[1])
    right = argmax_ties(cosines)
    if len(right) == 2:
        endings = ["That is a tie."] * 2
    elif right == [0]:
        endings = [
            "The neighbour is more alike, though no formula made it so.",
            "The rows must differ, but they need not differ equally: here the neighbour is more alike.",
        ]
    else:
        endings = [
            "Sinusoids would favour the neighbour, but this table does not.",
            "A learned table follows no formula, and this one does not favour the neighbour.",
        ]
    result = f"Its embedding's cosine similarity is {{near}} with position {NEAR}, and {{far}} with position {FAR}. "
    return AnswerKey(right, [reading(result + ending, near=near, far=far) for ending in endings])


CHECKS = (
    Check(
        f"With positions off, the model reads “{DOG_BITES_MAN}” and “{MAN_BITES_DOG}”. "
        "Does each word get the same output in both?",
        ["Yes, the same", "No, they differ"],
        _judge_word_order,
    ),
    Check(
        "After “The table”: BERT has learned a table with 512 rows. What does it do with a text of 600 tokens?",
        ["It computes 88 more rows", "It cannot read it whole", "It reads it, without any order"],
        AnswerKey(
            [1],
            [
                "Only a formula, such as that of the sinusoids, has a row for any position. BERT's rows are stored.",
                "The last 88 tokens have no position embedding, so the text must be cut, or read in parts.",
                "Every token needs a row of the table, so the lookup fails at the 513th.",
            ],
        ),
    ),
    Check(
        f"Judged by this model's own numbers for positions, which is closer to position {POSITION}?",
        [f"Position {NEAR}", f"Position {FAR}"],
        _judge_near_or_far,
    ),
)
