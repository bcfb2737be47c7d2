"""mask_tokens is random, so it is judged by what it does to many tokens.

Each margin is about six standard deviations wide or more, so a right solution fails less than once in a million checks.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from bertviz_core.exercises.calls import Call
from bertviz_core.exercises.results import wrong_form
from bertviz_core.wording import percent

# 15% of 200, and 10% of that, are whole numbers, so a solution with fixed counts has nothing to round.
ROWS, ORDINARY, SPECIAL = 200, 200, 12
VOCAB_SIZE = 1000


def _call(generator: torch.Generator, rows: int, ordinary: int, special_count: int) -> Call:
    """Special tokens stand first, last, and anywhere between."""
    mask_id = int(torch.randint(3, 100, (), generator=generator))
    between = torch.rand(rows, ordinary + special_count - 2, generator=generator).argsort(dim=1) < special_count - 2
    special = torch.nn.functional.pad(between, (1, 1), value=True)
    ids = torch.randint(100, VOCAB_SIZE, special.shape, generator=generator)
    ids = torch.where(special, torch.randint(3, special.shape, generator=generator), ids)
    seed = int(torch.randint(2**31, (), generator=generator))
    args = {"ids": ids, "special": special, "mask_id": mask_id, "vocab_size": VOCAB_SIZE, "generator": seed}
    return Call("mask_tokens", args, seconds=20.0 if rows == ROWS else 5.0)  # a loop over tokens is slow, but right


def _share(flags: Tensor) -> float:
    return float(flags.float().mean()) if flags.numel() else 0.0


def _broken_rule(call: Call, inputs: Tensor, labels: Tensor) -> str:
    ids, special, mask_id = call.args["ids"], call.args["special"], call.args["mask_id"]
    labelled, changed, masked = labels != -100, inputs != ids, inputs == mask_id
    if _share(masked[~special]) > 0.6:
        return (
            f"{percent(_share(masked[~special]))} of all tokens become [MASK]. 80/10/10 splits only the 15% that "
            "were chosen, and not all tokens."
        )
    if labelled.all():
        return "Every token has a label. Those that were not chosen must get -100, so that the loss leaves them out."
    if (changed | labelled)[special].any():
        return "Special tokens are masked, replaced or labelled. Where special is True, a token is never chosen."
    if (labels != ids)[labelled].any():
        return "A label is not the token's original id. Take the labels from ids, and not from the changed inputs."
    if (changed & ~labelled).any():
        if labelled.any() and _share(masked[labelled]) > 0.99:
            return "The loss would be on [MASK] alone. The random and the kept tokens need their labels too."
        return "Some tokens are changed although their label is -100. Only a chosen token may change."
    if inputs.min() < 0 or inputs.max() >= VOCAB_SIZE:
        return "A random id lies outside the vocabulary. Ids run from 0 to vocab_size − 1."
    return ""


def _wrong_share(call: Call, inputs: Tensor, labels: Tensor) -> str:
    ids, ordinary, chosen = call.args["ids"], ~call.args["special"], labels != -100
    masked, kept = inputs == call.args["mask_id"], inputs == ids
    random = ~masked & ~kept
    if abs((rate := _share(chosen[ordinary])) - 0.15) > 0.015:
        return f"{percent(rate, 1)} of the tokens that are not special are chosen. It must be 15%."
    shares = [_share(outcome[chosen]) for outcome in (masked, random, kept)]
    if abs(shares[0] - 0.8) > 0.032 or max(abs(shares[1] - 0.1), abs(shares[2] - 0.1)) > 0.025:
        found = "{} become [MASK], {} become a random id and {} stay".format(*(percent(share) for share in shares))
        advice = ""
        if shares[0] > 0.99:
            advice = " Is the number that chose a token used again to decide what becomes of it?"
        elif abs(shares[0] - 0.8) < 0.032 and 0.005 < shares[1] < 0.04:
            advice = " A second draw among the other 20% must take half of them, and not a tenth."
        return f"Of the chosen tokens, {found}. It must be 80/10/10.{advice}"
    if len(inputs[random].unique()) < 100 or inputs[random].max() < VOCAB_SIZE // 2:
        return "The random ids hardly vary. Draw one for each token, from the whole vocabulary."
    by_position = chosen.sum(dim=0)[1:-1] / ordinary.sum(dim=0)[1:-1]
    if by_position.max() > 0.4 or by_position.min() == 0:
        return "The same positions are chosen in every row. Each token of each row needs the same chance."
    return "Whole rows are chosen at once. Choose among each row's tokens." if chosen.sum(1).max() > 100 else ""


def masking_problem(run: Callable[[Call], Any], seed: int) -> str:
    """What is wrong with the mask_tokens that `run` calls. Empty if nothing is."""
    generator = torch.Generator().manual_seed(seed)
    small, large = _call(generator, ROWS // 10, ORDINARY - 20, 3), _call(generator, ROWS, ORDINARY, SPECIAL)
    reseeded = Call(small.name, small.args | {"generator": small.args["generator"] + 1})
    results = []
    for call in (small, reseeded, small, large):
        results.append(run(call))
        if problem := wrong_form(call.name, results[-1], [call.args["ids"]] * 2):
            return problem
    if problem := _broken_rule(large, *results[-1]) or _wrong_share(large, *results[-1]):
        return problem
    if results[0][1].equal(results[1][1]):
        return "Every call chooses the same tokens. Draw with the generator that is given, and set no seed."
    if not all(map(torch.equal, results[0], results[2])):
        return "The same seed gives another result each time. Give every draw the generator: generator=generator."
    return ""
