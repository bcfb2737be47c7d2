"""The sentences of Tasks. Each holds for a negative, tied, zero or saturated result too."""

import operator

import pandas as pd

from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.analysis.tasks.relevance import Relevance
from bertviz_core.analysis.tasks.similarity import Similarity
from bertviz_core.wording import (
    TIE_TOLERANCE,
    Reading,
    argmax_ties,
    counted,
    format_pair,
    format_prob,
    joined,
    listed,
    number,
    operands,
    reading,
    require_finite,
)

NOISE = 1e-4  # a logit moves this much when the same text is padded in a batch


def classification(table: pd.DataFrame, output: OutputKind) -> Reading:
    """`table` is `classification.label_table`."""
    require_finite(table.logit)
    label, logit = table.label[0], number(table.logit[0], 3)
    if output is OutputKind.REGRESSION:
        if len(table) == 1:
            return reading("The model gives the score {score}.", score=logit)
        rows = zip(table.label, table.logit, strict=True)
        scores = listed([f"{name} ({number(score, 3)})" for name, score in rows], 4)
        return reading("The model gives {count}: {scores}.", count=counted(len(table), "score"), scores=scores)
    top = format_prob(table.probability[0])
    if len(table) == 1:
        return reading("The model gives one logit, {logit}. Its sigmoid is {top}.", logit=logit, top=top)
    if output is OutputKind.SIGMOID:
        likely = table[table.logit > 0]
        shown = likely if len(likely) else table[table.logit == table.logit[0]]
        found = listed(
            [f"{name} ({format_prob(p)})" for name, p in zip(shown.label, shown.probability, strict=True)], 4
        )
        lead = "Above 0.5: {found}." if len(likely) else "None is above 0.5. Highest: {found}."
        return reading(f"Each label has a probability of its own, so they need not sum to 1. {lead}", found=found)
    tied = table.label[table.logit == table.logit[0]].tolist()
    if len(tied) > 1:
        return reading("The model cannot choose: {tied} tie, with probability {top} each.", tied=listed(tied), top=top)
    return reading("The model says {label}, with probability {top}.", label=label, top=top)


def readout_token(token: str) -> Reading:
    return reading(
        "The head reads only the vector of “{token}”. The map tries it on every token, which it was never trained for.",
        token=token,
    )


def entities_found(table: pd.DataFrame, marked: bool) -> Reading:
    """`table` is `token_heads.entities`. Without B and I marks, its rows are single words."""
    if table.empty:
        return reading("The model finds no entity." if marked else "The model labels every word O, for none.")
    rows = zip(table.text, table.label, table.probability, strict=True)
    found = listed([f"{text} ({label}, {format_prob(p)})" for text, label, p in rows], 6)
    if marked:
        return reading("The model finds {found}. B marks where an entity begins, and I its inside.", found=found)
    return reading("The model labels each word on its own: {found}.", found=found)


def best_answer(table: pd.DataFrame, start: float, end: float, no_answer: float | None) -> Reading:
    """`table` is `token_heads.answer_spans`, and `start` and `end` are its best row's. `no_answer` needs a [CLS]."""
    best = table.probability[0]
    factors = operands(format_prob(best), operator.mul, start, end, decimals=3)
    lead = reading(
        "The model answers “{answer}”, with probability {best}: {start} for its start × {end} for its end.",
        answer=table.text[0],
        best=format_prob(best),
        start=factors[0],
        end=factors[1],
    )
    if len(table) > 1:
        tied = table.probability[1] == best > 0
        second = "“{second}” is just as likely." if tied else "Next comes “{second}”, with {its}."
        lead = joined(lead, reading(second, second=table.text[1], its=format_prob(table.probability[1])))
    if no_answer is None:
        return joined(lead, reading("It always points at the passage."))
    points = "It always points at the passage; its probability for no answer is "
    return joined(
        lead,
        reading(points + ("higher still, {none}." if no_answer > best else "{none}."), none=format_prob(no_answer)),
    )


def _against_unrelated(score: float, unrelated: pd.Series) -> Reading:
    require_finite(score, unrelated)
    beaten = int((score - unrelated > TIE_TOLERANCE * max(1.0, abs(score))).sum())
    count = {len(unrelated): "all", 0: "none of"}.get(beaten, f"{beaten} of")
    low, high = format_pair(unrelated.min(), unrelated.max())
    return reading(
        "That is above {count} {total} unrelated sentences, which get {spread}.",
        count=count,
        total=len(unrelated),
        spread=low if low == high else f"{low} to {high}",
    )


def cosine(result: Similarity, unrelated: pd.Series) -> Reading:
    lead = joined(
        reading("The cosine is {cosine}.", cosine=number(result.score, 3)), _against_unrelated(result.score, unrelated)
    )
    if result.measure == "cosine":
        return lead
    name = "the dot product" if result.measure == "dot" else f"minus the {result.measure.title()} distance"
    own = reading("Its own measure is {name}: {own}.", name=name, own=number(result.own_score, 3))
    return joined(lead, own)


def largest_pair(result: Similarity) -> Reading:
    """By size, whatever its sign."""
    if not (used := int(result.pairs.count_nonzero())):
        return reading("Every pair of tokens adds 0.")
    tied = argmax_ties(result.pairs.abs().flatten())
    row, column = divmod(tied[0], result.pairs.shape[1])
    if used == 1:
        template = "One pair of tokens holds it all: “{a}” with “{b}”."
    else:
        template = "The {pairs} of tokens add up to the cosine. The largest, “{a}” with “{b}”, adds {part}"
        template += ", and others are as large." if len(tied) > 1 else "."
    return reading(
        template,
        pairs=counted(result.pairs.numel(), "pair"),
        a=result.texts[0].labels[row],
        b=result.texts[1].labels[column],
        part=number(result.pairs[row, column].item(), 3),
    )


def relevance(result: Relevance, unrelated: pd.Series) -> Reading:
    raw = result.activation == "Identity"
    lead = reading(
        "The score is {score}, " + ("its logit, which has no bounds." if raw else "the {how} of its logit, {logit}."),
        score=format_prob(result.score) if result.activation == "Sigmoid" else number(result.score, 3),
        how=result.activation.replace("Sigmoid", "sigmoid").replace("Tanh", "tanh"),
        logit=number(result.logit, 3),
    )
    return joined(lead, _against_unrelated(result.score, unrelated))


def occlusion(words: pd.DataFrame) -> Reading:
    """`words` is `Relevance.words`."""
    require_finite(words.fall)
    parts = []
    for sign, verb in ((1, "falls"), (-1, "rises")):
        if (sign * words.fall > NOISE).any():
            tied = argmax_ties(sign * words.fall)
            word = words.iloc[tied[0]]
            others = f", or without {counted(len(tied) - 1, 'other word')}" if len(tied) > 1 else ""
            template = f"The logit {verb} most, by {{{verb}_by}}, without “{{{verb}}}” in the {{{verb}_in}}{others}."
            values = {verb: word.word, f"{verb}_by": number(abs(word.fall)), f"{verb}_in": word.text}
            parts.append(Reading(template, values))  # in the template, “query” would be explained as attention's
    return joined(*parts) if parts else reading("Leaving out any one word does not move the logit.")


def zero_shot_labels(table: pd.DataFrame, each_alone: bool) -> Reading:
    """`table` is from `zero_shot`."""
    tied = argmax_ties(table.probability)
    values = {"labels": listed([f"“{label}”" for label in table.label[tied]]), "top": format_prob(table.probability[0])}
    verdict = "{labels} fits best, at {top}." if len(tied) == 1 else "{labels} tie, at {top} each."
    if each_alone:
        above = int((table.probability > 0.5).sum())
        return reading(f"{verdict} Each label is judged by itself: {above} of {len(table)} above one half.", **values)
    return reading(f"{verdict} The labels share a probability of 1, so one leads even if none fits.", **values)
