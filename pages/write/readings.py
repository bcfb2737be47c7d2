"""The sentences that read this page's pictures."""

import math
from collections.abc import Sequence
from itertools import pairwise

import pandas as pd

from bertviz_core.analysis.interventions.input_attribution import Attribution
from bertviz_core.analysis.tasks.generation import Generation, GenerationStep
from bertviz_core.errors import quoted
from bertviz_core.model.sampling import SamplingParams
from bertviz_core.ui.widgets.scored_text import ScoredWord
from bertviz_core.wording import (
    TIE_TOLERANCE,
    Reading,
    and_others,
    argmax_ties,
    counted,
    format_prob,
    format_prob_pair,
    joined,
    number,
    percent,
    reading,
)
from pages.write.step_attention import StepAttention
from pages.write.twins import Twins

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


def training_loss(table: pd.DataFrame, even_loss: float) -> Reading:
    """`even_loss` is that of a model which gives every token the same probability."""
    hardest = argmax_ties(table.loss)
    template = (
        f"One pass makes {counted(len(table), 'prediction')}, with a mean loss of {number(table.loss.mean())}. "
        f"Guessing evenly would give {number(even_loss)}."
    )
    if len(table) > 1:
        template += f" The hardest to predict: “{{token}}”{and_others(hardest, 'token')}, at {{probability}}."
    return reading(template, token=table.token[hardest[0]], probability=format_prob(table.probability[hardest[0]]))


def cache_saving(table: pd.DataFrame) -> Reading:
    gap = (table.probability_with_cache - table.probability_without).abs().max()
    agreement = f"differ by {number(gap, 0)} at most" if gap else "are the same"
    cached, uncached = table.computed_with_cache.sum(), table.computed_without.sum()
    return reading(
        f"To write {counted(len(table), 'token')}, the layers compute {counted(cached, 'token')} "
        f"with the cache and {uncached:,} without. The probabilities {agreement}."
    )


def tuning_effect(twins: Twins) -> Reading:
    gains = [tuned - base for base, tuned in zip(twins.base_probs, twins.tuned_probs, strict=True)]
    top = argmax_ties(gains)
    if gains[at := top[0]] <= TIE_TOLERANCE:
        return reading("The base model finds every token of the tuned reply at least as likely as its twin does.")
    before, after = format_prob_pair(twins.base_probs[at], twins.tuned_probs[at])
    subject = "the end token" if twins.tuned.ended and at == len(gains) - 1 else "“{token}”"
    expected = sum(probability > 0.5 for probability in twins.base_probs)
    return reading(
        f"The base model already gives more than half its probability to {expected} of the tuned reply's "
        f"{counted(len(gains), 'token')}. The twin gains most on {subject}{and_others(top, 'token')}: "
        f"from {before} to {after}.",
        token=twins.tuned.tokens[at],
    )


def selection_text(words: Sequence[ScoredWord], selected: Sequence[int]) -> str:
    """With an ellipsis where words between them are left out."""
    gaps = ["", *(words[at].before if at == before + 1 else " … " for before, at in pairwise(selected))]
    return "".join(gap + words[at].text for gap, at in zip(gaps, selected, strict=True))


def _from_log(log_probability: float) -> str:
    """A long output's probability is too small for a float."""
    return format_prob(math.exp(log_probability)) if log_probability > -700 else f"e^{number(log_probability, 0)}"


def strongest_cause(found: Attribution, tokens: Sequence[int], selection: str) -> Reading:
    table, unit = found.table(tokens), found.by
    top, halving = argmax_ties(table.effect), int((table.effect >= math.log(2)).sum())
    opening = reading(
        "With the whole input, {selection} has a probability of {whole}.",
        selection=quoted(selection, 60),
        whole=_from_log(found.log_probability(tokens)),
    )
    if not halving:
        return joined(opening, reading(f"Deleting no single {unit} halves that, so it depends on none alone."))
    tie = f", and as far without {counted(len(top) - 1, f'other {unit}')}" if len(top) > 1 else ""
    others = max(0, halving - len(top))
    ending = f"It also falls by half or more without any one of {others:,} others." if others > 1 else ""
    ending = ending or (
        f"It also falls by half or more without 1 other {unit}." if others else f"No other {unit} halves it."
    )
    fall = reading(
        f"Without {{span}} it falls to {{without}}{tie}. {ending}",
        span=quoted(table.span[top[0]].strip(), 60),
        without=_from_log(found.log_probability(tokens, top[0])),
    )
    return joined(opening, fall)
