"""Check yourself, for Positions."""

from bertviz_core.analysis.clocks import LAPS, degrees
from bertviz_core.analysis.positions import (
    ROUNDING,
    learned_positions,
    shuffle_words,
    similarity_apart,
    windows_tell_order,
)
from bertviz_core.analysis.relative import buckets_away
from bertviz_core.analysis.rotary import hands_alike, pair_speeds
from bertviz_core.errors import ExplorerError
from bertviz_core.model.config import Config
from bertviz_core.ui.checks import Check, Verdict
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.view import View
from bertviz_core.wording import counted, leaders, reading, told_apart
from pages.positions.readings import change

BITES, REVERSING_SEED = "dog bites man", 4  # this seed turns three words round
BITTEN = "man bites dog"
PLACE, NEAR, FAR = 5, 6, 15


def dog_bites_man(view: View) -> Verdict:
    model = current_model(view)
    off, on = (
        view.compute(shuffle_words, model, BITES, "", REVERSING_SEED, positions).changes.max().item()
        for positions in (False, True)
    )
    if off < ROUNDING:
        endings = [
            "Attention adds up the same things, and a sum has no order.",
            "The meaning differs, but nothing tells the model where a word stands.",
        ]
    elif model.config.causal:
        endings = [
            "That would hold for BERT. This model looks only to the left, so a word that moves sees other words.",
            "This model looks only to the left, which gives the order away. BERT would not notice.",
        ]
    elif windows_tell_order(model.config, len(model.tokenizer.encode(BITES))):
        endings = [
            "That would hold for BERT. This model's local layers see only near tokens, so a moved word sees others.",
            "This model's local layers see only near tokens, which gives the order away. BERT would not notice.",
        ]
    else:
        endings = [f"{start}, but only by rounding that the layers enlarged." for start in ("They differ", "They do")]
    found = "Without positions the outputs change by at most {off}; with them, by up to {on}. "
    if sorted(model.tokenizer.encode(BITES).ids) != sorted(model.tokenizer.encode(BITTEN).ids):
        endings = [f"{end} The same tokens were moved: typed anew, the words would get other ones." for end in endings]
    return Verdict([int(off >= ROUNDING)], [reading(found + end, off=change(off), on=change(on)) for end in endings])


def _by_clocks(config: Config) -> Verdict:
    kind, speeds = next(iter(pair_speeds(config).items()))
    cosines = [hands_alike(speeds.used, other - PLACE) for other in (NEAR, FAR)]
    near, far = told_apart(cosines[0], cosines[1])
    found = (
        f"It turns pairs of numbers, like clock hands. In {kind} layers, the hands at position {PLACE} have cosine "
        f"similarity {{near}} with those at {NEAR}, and {{far}} with those at {FAR}."
    )
    return Verdict(leaders(cosines), [reading(found, near=near, far=far)] * 2)


def _by_buckets(config: Config) -> Verdict:
    near, far = (buckets_away(config, other - PLACE) for other in (NEAR, FAR))
    found = (
        f"It knows only distances, in buckets. From position {PLACE}, position {NEAR} is {{near}} away, and position "
        f"{FAR} is {{far}} away. Each head learns for itself which it prefers."
    )
    reason = reading(found, near=counted(near, "bucket"), far=counted(far, "bucket"))
    return Verdict(leaders([-near, -far]), [reason] * 2)


def near_or_far(view: View) -> Verdict:
    model = current_model(view)
    if model.config.positions != "learned":
        return (_by_clocks if model.config.positions == "rotary" else _by_buckets)(model.config)
    table = view.compute(learned_positions, model)
    if len(table) <= FAR:
        raise ExplorerError(f"This model has no position {FAR}. Choose a larger model for this question.")
    cosines = [similarity_apart(table, other - PLACE)[PLACE].item() for other in (NEAR, FAR)]
    near, far = told_apart(cosines[0], cosines[1])
    right = leaders(cosines)
    if len(right) == 2:
        endings = ["That is a tie."] * 2
    elif right == [0]:
        endings = [
            "The neighbour is more alike, though no formula made it so.",
            "The rows must differ, but they need not differ equally: here the neighbour is more alike.",
        ]
    else:
        endings = [
            "Waves would favour the neighbour, but this table does not.",
            "A learned table follows no formula, and this one does not favour the neighbour.",
        ]
    found = f"Its vector's cosine similarity is {{near}} with position {NEAR}, and {{far}} with position {FAR}. "
    return Verdict(right, [reading(found + ending, near=near, far=far) for ending in endings])


TURN = f"{degrees(3, LAPS['fast']):g}°"
CHECKS = (
    Check(
        f"With positions off, the model reads “{BITES}” and “{BITTEN}”. Does each word get the same output in both?",
        ["Yes, the same", "No, they differ"],
        dog_bites_man,
    ),
    Check(
        f"After “Why waves”: the fast hand turns by {TURN} from position 2 to 5. How far does it turn from 52 to 55?",
        ["Less", "Just as far", "Further"],
        Verdict(
            [1],
            [
                "A hand never slows down. Other hands are slower, but each keeps its own speed.",
                f"Three places on is {TURN} everywhere, so one rule for “three words on” serves the whole text.",
                "It has gone round more often by then, but each place still adds the same angle.",
            ],
        ),
    ),
    Check(
        f"Judged by this model's own numbers for positions, which is closer to position {PLACE}?",
        [f"Position {NEAR}", f"Position {FAR}"],
        near_or_far,
    ),
)
