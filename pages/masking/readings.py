"""The sentences of the Masking page. Counts follow MASK_ACTIONS: untouched, masked, random, kept."""

import math
from collections.abc import Sequence

import pandas as pd

from bertviz_core.analysis.tasks.fill_mask import TokenPrediction
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.masking import MASK_ACTIONS, MaskingConfig
from bertviz_core.wording import Reading, counted, format_pair, number, operands, percent, reading
from pages.masking.masked_token import GradientDescent


def why_none_chosen(masking: MaskingConfig, ordinary: int) -> str:
    """`ordinary` is how many tokens may be chosen."""
    if not ordinary:
        return "No token was chosen: special tokens never are, and this text has no others. Type a sentence."
    if masking.rate:
        return "No token was chosen: every word has more pieces than the rate allows. Raise the rate."
    return "No token was chosen, so there is no loss and nothing to learn from. Raise the rate."


def context(encoded: Encoded, position: int, shown: str, radius: int) -> str:
    """The tokens on each side of a position, with `shown` in its place."""
    start, end = max(0, position - radius), position + radius + 1
    near = [*encoded.labels[start:position], shown, *encoded.labels[position + 1 : end]]
    return ("… " if start > 0 else "") + " ".join(near) + (" …" if end < len(encoded) else "")


def training(descent: GradientDescent, step: int, original: TokenPrediction) -> Reading:
    first, loss = format_pair(descent.losses[0], descent.losses[step])
    (probability,) = operands(
        loss, lambda p: -math.log(p) if p else math.inf, math.exp(-descent.losses[step]), decimals=3
    )
    values = {"word": original.token, "chance": probability, "loss": loss, "count": f"{descent.n_parameters:,}"}
    if not step:
        return reading(
            "The hidden token is “{word}”. The model gives it probability {chance}, so the loss is {loss}. A gradient "
            "step will update {count} parameters, in a copy of the MLM head.",
            **values,
        )
    before, after = format_pair(descent.watched_parameter[0], descent.watched_parameter[step], 4)
    return reading(
        "After {steps}, “{word}” has probability {chance}, and the loss "
        + ("is still {loss}. " if first == loss else "has gone from {first} to {loss}. ")
        + "One of the {count} parameters, for example, "
        + ("is still {after}." if before == after else "has moved from {before} to {after}."),
        steps=counted(step, "step"),
        first=first,
        before=before,
        after=after,
        **values,
    )


def one_draw(counts: Sequence[int], asked: int, ordinary: int) -> Reading:
    chosen = sum(counts[1:])
    reason = "special tokens are never chosen" if chosen == ordinary else "whole words had to fit"
    return reading(
        "{chosen} of {total} "
        + ("was chosen" if chosen == 1 else "were chosen")
        + (f" (the rate asks for {asked}, but {reason})" if chosen < asked else "")
        + ": {masked} masked, {random} random and {kept} kept. "
        "The model is asked for the original at every chosen position, not only at the masks.",
        chosen=chosen,
        total=counted(sum(counts), "token"),
        **dict(zip(MASK_ACTIONS, counts, strict=True)),
    )


def epochs(count: int, dynamic: bool, covered: int, other: int, ordinary: int) -> Reading:
    """`other` is what the other kind of masks would have covered."""
    return reading(
        "By epoch {count}, {these} masks have asked for {covered} of the {total}; {those} masks would reach "
        + ("just as many." if other == covered else "{other}."),
        count=count,
        these="dynamic" if dynamic else "static",
        those="static" if dynamic else "dynamic",
        covered=covered,
        other=other,
        total=counted(ordinary, "ordinary token"),
    )


def many_draws(totals: Sequence[int], draws: int, rate: float, asked: int, ordinary: int) -> Reading:
    """`asked` and `ordinary` are for one draw. At least one token was chosen."""
    chosen, tokens, why = sum(totals[1:]), sum(totals), ""
    if chosen < draws * asked:
        why = " (special tokens never are)" if chosen == draws * ordinary else " (whole words had to fit)"
    elif abs(chosen / tokens - rate) >= 0.0005:
        why = f" (each draw takes a whole number: {asked} of {tokens // draws})"
    overall, shares = percent(totals[1] / tokens, 1), (chosen / tokens, totals[1] / chosen)
    factors = operands(overall, lambda a, b: a * b / 100, *shares, decimals=1, spell=percent)
    return reading(
        "By draw {count}, {rate} of all tokens were chosen" + why + ". Of those, {masked} were masked, {random} "
        "random and {kept} kept, so {overall} of all became a mask.",
        count=f"{draws:,}",
        rate=factors[0],
        masked=factors[1],
        random=percent(totals[2] / chosen, 1),
        kept=percent(totals[3] / chosen, 1),
        overall=overall,
    )


def strategy_title(name: str, scored: pd.DataFrame) -> str:
    return f"{name} · loss {number(scored['loss'].mean())}"


def strategies(own: pd.DataFrame, masked: pd.DataFrame, random: pd.DataFrame) -> Reading:
    return reading(
        "The model restores {own} of {total} with this split, {masked} when all are masked and {random} when all are "
        "random.",
        own=own["right"].sum(),
        total=len(own),
        masked=masked["right"].sum(),
        random=random["right"].sum(),
    )


def by_sentence(scored: pd.DataFrame) -> Reading:
    return reading(
        "Some tutorials split 80/10/10 by sentence, which BERT does not. That treats this whole text alike: {fate}.",
        fate=scored["fate"][0],
    )
