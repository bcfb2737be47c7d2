"""One step in words."""

from collections.abc import Sequence

from bertviz_core.analysis.writing import Step, Written
from bertviz_core.analysis.writing_looks import Look
from bertviz_core.model.sampling import SamplingParams
from bertviz_core.wording import Reading, and_others, chance, joined, leaders, percent, reading

CUTS = {
    "rules": "its own rules",
    "temperature": "the temperature",
    "top-k": "top-k",
    "top-p": "top-p",
}


def choice(step: Step, sampling: SamplingParams) -> Reading:
    chosen, favourite = step.chosen, step.candidates[0]
    tied = [one for one in step.candidates if one.rank == 1]
    place = f"rank {chosen.rank:,}" if chosen.rank > 1 else "its likeliest" if len(tied) == 1 else "tied for likeliest"
    own = f"(probability {chance(chosen.probability)}, {place})"
    if step.picked:
        cut = f", although {CUTS[chosen.cut_by]} had cut it" if chosen.cut_by else ""
        return reading(f"You chose “{{token}}” {own}{cut}.", token=chosen.token)
    if step.in_the_draw > 1:
        template = f"It drew “{{token}}” {own} from {step.in_the_draw:,} tokens, with a chance of {{chance}}."
        return reading(template, token=chosen.token, chance=chance(chosen.chance))
    if chosen.rank > 1:  # nothing but a rule changes the order
        template = f"Its own rules pass over “{{favourite}}”, so it wrote “{{token}}” {own}."
        return reading(template, token=chosen.token, favourite=favourite.token)
    why = "no other token was left in the draw" if sampling.temperature else "at a temperature of 0, nothing is drawn"
    return reading(f"It wrote “{{token}}” {own}: {why}.", token=chosen.token)


def where(look: Look, labels: Sequence[str]) -> Reading:
    top = leaders(look.elsewhere)
    seen, share = labels[top[0]], percent(look.weights[top[0]])
    if len(look.weights) == 1:
        return reading("It had only “{seen}” to look at.", seen=seen)
    most = f"most at “{{seen}}”{and_others(top, 'token')} ({share}{' each' * (len(top) > 1)})."
    if look.sink is None:
        return reading(f"It looked {most}", seen=seen)
    return reading(f"Apart from “{{sink}}”, it looked {most}", seen=seen, sink=labels[look.sink])


def of_step(written: Written, index: int, sampling: SamplingParams, look: Look) -> Reading:
    end = "That is an end token, so it stops." if written.ended else "Here the length runs out."
    return joined(
        choice(written.steps[index], sampling),
        where(look, written.trace.encoded.labels),
        reading(end * (index == len(written.steps) - 1)),
    )
