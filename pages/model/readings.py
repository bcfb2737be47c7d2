"""The sentences that read the whole model's picture. Each holds for ties, zeros and links against the answer."""

from collections.abc import Sequence

from bertviz_core.analysis.overview_values import Answer, Link, Outcome, Overview
from bertviz_core.errors import quoted
from bertviz_core.wording import (
    Reading,
    and_others,
    chance,
    chances_told_apart,
    counted,
    joined,
    leaders,
    number,
    reading,
    require_finite,
    told_apart,
)


def value(found: Overview, amount: float) -> str:
    return number(amount, 3) if found.is_score else chance(amount)


def _is_choice(found: Overview) -> bool:
    """A lone score or a lone label has no rival."""
    return len(found.outcome.top) > 1 and not found.is_score


def _winners(outcome: Outcome) -> list[Answer]:
    return [outcome.top[at] for at in leaders([answer.value for answer in outcome.top])]


def answer(found: Overview, outcome: Outcome, expected: str = "") -> Reading:
    best, *tied = _winners(outcome)
    if not _is_choice(found):
        return reading(
            "It gives {name} {value}.", name=outcome.followed.name, value=value(found, outcome.followed.value)
        )
    rivals = "{name}, {rival} and more" if len(tied) > 1 else "{name} and {rival}"
    said = "It cannot choose between " + rivals + " ({value} each)" if tied else "It answers {name} ({value})"
    wrong = bool(expected) and expected.lower() not in [one.name.lower() for one in (best, *tied)]
    following = "" if outcome.followed in (best, *tied) else " The curves are for {followed}."
    values = {"name": best.name, "value": value(found, best.value), "rival": tied[0].name if tied else ""}
    template = said + (", where a person would say {expected}." if wrong else ".") + following
    return reading(template, **values, expected=expected, followed=outcome.followed.name)


def _carrying(found: Overview, link: Link) -> dict[str, object]:
    layer, source, target = link
    return {"layer": layer, "source": found.tokens[source], "target": found.tokens[target]}


def strongest(found: Overview) -> Reading:
    require_finite([link[3] for link in found.by_layer], found.without_featured.followed.value)
    ranked = sorted(found.by_layer, key=lambda link: -abs(link[3]))
    if not ranked[0][3]:
        return reading("No link between two tokens moves this answer.")
    which = (
        "One of the strongest links" if len(leaders([abs(link[3]) for link in ranked])) > 1 else "The strongest link"
    )
    rises_without = found.without_featured.followed.value > found.outcome.followed.value  # the estimate can mislead
    against = ", and speaks against it" * rises_without
    template = which + " between two tokens carries {source} to {target} in layer {layer}" + against + "."
    return Reading(template, _carrying(found, found.featured))


def change(found: Overview, before: Outcome, after: Outcome) -> Reading:
    """What a cut does to the followed answer, and to the winner."""
    old, new = before.followed.value, after.followed.value
    spelled = told_apart(old, new, 3) if found.is_score else chances_told_apart(old, new)
    moves = (
        "stays at {new}" if spelled[0] == spelled[1] else f"{'falls' if new < old else 'rises'} from {{old}} to {{new}}"
    )
    winner, *tied = _winners(after)
    takes_over = _is_choice(found) and not tied and winner.number not in [one.number for one in _winners(before)]
    template = "“{name}” " + moves + (", and “{winner}” wins." if takes_over else ".")
    return reading(template, name=before.followed.name, old=spelled[0], new=spelled[1], winner=winner.name)


def summary(found: Overview, now: Outcome, cuts: int, expected: str = "") -> Reading:
    if not cuts:
        return joined(answer(found, now, expected), strongest(found))
    moved = change(found, found.outcome, now)
    return Reading(f"With {counted(cuts, 'link')} cut, {moved.template}", moved.values)


def card(found: Overview, effect: float, before: Outcome, after: Outcome | None, is_cut: bool) -> str:
    """`after` is with this link cut too. A recording has that for one link only."""
    side = "speaks for" if effect > 0 else "speaks against" if effect else "does not move"
    estimate = f"It {side} “{before.followed.name}”" + f" (estimated effect {number(effect)})." * bool(effect)
    estimate += "." * (not effect)
    if is_cut or after is None:
        return estimate + " It is cut." * is_cut
    misled = (before.followed.value - after.followed.value) * effect < 0 and abs(effect) > 1e-4
    return f"{estimate} {'Yet without' if misled else 'Without'} it, {change(found, before, after)}"


READ_FROM_ALL = {
    "answer": "Every vector is scored as a start",
    "label": "The mean of all vectors is read",
    "first-word": "The decoder looks at all vectors, and writes its first token",
}


def stages(found: Overview, now: Outcome) -> list[str]:
    """One sentence for the tokens, the vectors, each layer and the answer."""
    place = (
        ", and a pattern for its place in the text is added."
        if found.adds_positions
        else ". Its place counts later, in attention."
    )
    told = [
        f"The text is cut into {counted(len(found.tokens), 'token')}. Each has an id, its place in a fixed list.",
        f"Each id picks a vector of {found.width:,} numbers{place}",
    ]
    require_finite([link[3] for link in found.by_layer])
    for (layer, source, target, effect), guess in zip(found.by_layer, now.guesses, strict=True):
        side = "helps" if effect > 0 else "works against"
        link = f"“{found.tokens[target]}” takes from “{found.tokens[source]}”, which {side} the answer"
        says = f"“{guess.name}”" if _is_choice(found) else f"{guess.name} {value(found, guess.value)}"
        link = link if effect else "no link between two tokens moves the answer"
        guessing = "cannot choose" if layer in now.tied_layers and _is_choice(found) else f"would say {says}"
        told.append(f"In layer {layer}, {link}; so far the model {guessing}.")
    one = f"One vector is read, that of “{found.tokens[found.position]}”"
    read = READ_FROM_ALL[found.task] if found.reads_all or found.task == "answer" else one
    return [*told, f"{read}. {answer(found, now)}"]


def looks(tokens: Sequence[str], looks_at: Sequence[tuple[int, float]]) -> str:
    """`looks_at` has positions and their weights, the largest first, and all that tie with the last."""
    named, rest = [], list(looks_at)
    while rest:
        tied = leaders([weight for _, weight in rest])
        (at, weight), each = rest[0], " each" if len(tied) > 1 else ""
        named.append(f"{quoted(tokens[at], 14)}{and_others(tied, 'token')} ({number(weight)}{each})")
        rest = rest[len(tied) :]
    return f"On average its heads look most at {', then '.join(named)}."


STEPS = {
    "input": "comes in",
    "first norm": "norm: a rescaled copy",
    "attention": "attention brings",
    "sum": "input + attention",
    "norm": "norm: rescaled",
    "feed-forward": "feed-forward makes",
}


def step_label(name: str, pre_norm: bool) -> str:
    return STEPS.get(name, "added to the sum" if pre_norm else "added, and rescaled")
