"""One step in words."""

from collections.abc import Sequence

from bertviz_core.analysis.tasks.generation import Generation, GenerationStep
from bertviz_core.model.sampling import SamplingParams
from bertviz_core.wording import Reading, and_others, argmax_ties, format_prob, joined, percent, reading
from pages.write.step_attention import StepAttention

FILTER_NAMES = {
    "rules": "its own rules",
    "temperature": "the temperature",
    "top-k": "top-k",
    "top-p": "top-p",
}


def token_choice(step: GenerationStep, sampling: SamplingParams) -> Reading:
    chosen, top = step.chosen, step.candidates[0]
    tied = [one for one in step.candidates if one.rank == 1]
    place = f"rank {chosen.rank:,}" if chosen.rank > 1 else "its likeliest" if len(tied) == 1 else "tied for likeliest"
    details = f"(probability {format_prob(chosen.probability)}, {place})"
    if step.picked:
        cut = f", although {FILTER_NAMES[chosen.cut_by]} had cut it" if chosen.cut_by else ""
        return reading(f"You chose “{{token}}” {details}{cut}.", token=chosen.token)
    if step.pool_size > 1:
        template = f"It sampled “{{token}}” {details} from {step.pool_size:,} tokens, with a chance of {{chance}}."
        return reading(template, token=chosen.token, chance=format_prob(chosen.chance))
    if chosen.rank > 1:  # nothing but a rule changes the order
        template = f"Its own rules pass over “{{favourite}}”, so it wrote “{{token}}” {details}."
        return reading(template, token=chosen.token, favourite=top.token)
    why = "no other token was left to sample" if sampling.temperature else "a temperature of 0 is greedy decoding"
    return reading(f"It wrote “{{token}}” {details}: {why}.", token=chosen.token)


def attention_summary(attention: StepAttention, labels: Sequence[str]) -> Reading:
    top = argmax_ties(attention.without_sink)
    seen, share = labels[top[0]], percent(attention.weights[top[0]])
    if len(attention.weights) == 1:
        return reading("It had only “{seen}” to look at.", seen=seen)
    most = f"most at “{{seen}}”{and_others(top, 'token')} ({share}{' each' if len(top) > 1 else ''})."
    if attention.sink is None:
        return reading(f"It looked {most}", seen=seen)
    return reading(f"Apart from “{{sink}}”, it looked {most}", seen=seen, sink=labels[attention.sink])


def step_summary(generation: Generation, index: int, sampling: SamplingParams, attention: StepAttention) -> Reading:
    end = "That is an end token, so it stops." if generation.ended else "Here the length runs out."
    is_last = index == len(generation.steps) - 1
    return joined(
        token_choice(generation.steps[index], sampling),
        attention_summary(attention, generation.trace.encoded.labels),
        reading(end if is_last else ""),
    )
