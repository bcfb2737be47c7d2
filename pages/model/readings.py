"""The sentences that read the whole model's picture. Each holds for ties, zeros and links against the answer."""

from collections.abc import Sequence

from bertviz_core.errors import quoted
from bertviz_core.wording import (
    Reading,
    and_others,
    argmax_ties,
    counted,
    format_pair,
    format_prob,
    format_prob_pair,
    joined,
    number,
    reading,
    require_finite,
)
from pages.model.overview_types import Link, Outcome, Overview, ScoredAnswer


def format_value(overview: Overview, amount: float) -> str:
    return number(amount, 3) if overview.is_score else format_prob(amount)


def _has_rivals(overview: Overview) -> bool:
    """Whether the answers compete. A regression's scores and a single label do not."""
    return len(overview.outcome.top) > 1 and not overview.is_score


def _winners(outcome: Outcome) -> list[ScoredAnswer]:
    return [outcome.top[at] for at in argmax_ties([answer.value for answer in outcome.top])]


def answer(overview: Overview, outcome: Outcome, expected: str = "") -> Reading:
    best, *tied = _winners(outcome)
    if not _has_rivals(overview):
        return reading(
            "It gives {name} {value}.", name=outcome.followed.name, value=format_value(overview, outcome.followed.value)
        )
    rivals = "“{name}”, “{rival}” and more" if len(tied) > 1 else "“{name}” and “{rival}”"
    lead = "It cannot choose between " + rivals + " ({value} each)" if tied else "It answers “{name}” ({value})"
    wrong = bool(expected) and expected.lower() not in [one.name.lower() for one in (best, *tied)]
    following = "" if outcome.followed in (best, *tied) else " The curves are for “{followed}”."
    values = {"name": best.name, "value": format_value(overview, best.value), "rival": tied[0].name if tied else ""}
    template = lead + (", where a person would say “{expected}”." if wrong else ".") + following
    return reading(template, **values, expected=expected, followed=outcome.followed.name)


def _link_values(overview: Overview, link: Link) -> dict[str, object]:
    layer, source, target = link
    return {"layer": layer, "source": overview.tokens[source], "target": overview.tokens[target]}


def strongest_link(overview: Overview) -> Reading:
    require_finite([link[3] for link in overview.by_layer], overview.without_featured.followed.value)
    ranked = sorted(overview.by_layer, key=lambda link: -abs(link[3]))
    if not ranked[0][3]:
        return reading("No link between two tokens moves this answer.")
    which = (
        "One of the strongest links"
        if len(argmax_ties([abs(link[3]) for link in ranked])) > 1
        else "The strongest link"
    )
    rises_without = (
        overview.without_featured.followed.value > overview.outcome.followed.value
    )  # the estimate can mislead
    against = "; it works against the answer" if rises_without else ""
    template = which + " between two tokens is in layer {layer}, where “{target}” looks at “{source}”" + against + "."
    return Reading(template, _link_values(overview, overview.featured))


def cut_effect(overview: Overview, before: Outcome, after: Outcome, subject: str = "“{name}”") -> Reading:
    """What a cut does to the followed answer, and to the winner."""
    old, new = before.followed.value, after.followed.value
    formatted = format_pair(old, new, 3) if overview.is_score else format_prob_pair(old, new)
    moves = (
        "stays at {new}"
        if formatted[0] == formatted[1]
        else f"{'falls' if new < old else 'rises'} from {{old}} to {{new}}"
    )
    winner, *tied = _winners(after)
    takes_over = _has_rivals(overview) and not tied and winner.number not in [one.number for one in _winners(before)]
    template = f"{subject} {moves}" + (", and “{winner}” wins." if takes_over else ".")
    return reading(template, name=before.followed.name, old=formatted[0], new=formatted[1], winner=winner.name)


def summary(overview: Overview, outcome: Outcome, cuts: int, expected: str = "") -> Reading:
    if not cuts:
        return joined(answer(overview, outcome, expected), strongest_link(overview))
    moved = cut_effect(overview, overview.outcome, outcome)
    return Reading(f"With {counted(cuts, 'link')} cut, {moved.template}", moved.values)


def link_card(overview: Overview, effect: float, before: Outcome, after: Outcome | None, is_cut: bool) -> str:
    """`after` is with this link cut too. A recording has that for one link only."""
    side = "supports" if effect > 0 else "works against" if effect else "does not move"
    claim = f"This link {side} “{before.followed.name}”"
    if is_cut or after is None:
        unit = "score" if overview.is_score else "log-odds"
        size = f" (estimated effect on its {unit}: {number(effect)})" if effect else ""
        return f"{claim}{size}. It is cut." if is_cut else f"{claim}{size}."
    misled = (before.followed.value - after.followed.value) * effect < 0 and abs(effect) > 1e-4
    change = cut_effect(overview, before, after, "the score" if overview.is_score else "the probability")
    return f"{claim} by the estimate. Yet without it, {change}" if misled else f"{claim}: without it, {change}"


def top_attended(tokens: Sequence[str], looks_at: Sequence[tuple[int, float]]) -> str:
    """`looks_at` has positions and their weights, the largest first, and all that tie with the last."""
    named, rest = [], list(looks_at)
    while rest:
        tied = argmax_ties([weight for _, weight in rest])
        (at, weight), each = rest[0], " each" if len(tied) > 1 else ""
        named.append(f"{quoted(tokens[at], 14)}{and_others(tied, 'token')} ({number(weight)}{each})")
        rest = rest[len(tied) :]
    return f"On average its heads look most at {', then '.join(named)}."


STEP_LABELS = {
    "input": "input",
    "first norm": "norm: a rescaled copy",
    "attention": "attention output",
    "sum": "input + attention",
    "norm": "norm: rescaled",
    "feed-forward": "MLP output",
}


def step_label(name: str, pre_norm: bool) -> str:
    return STEP_LABELS.get(name, "sum + MLP" if pre_norm else "add, then norm")
