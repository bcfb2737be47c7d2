"""The sentence under the three charts."""

import numpy as np
from torch import Tensor

from bertviz_core.exercises.results import differs
from bertviz_core.wording import Reading, counted, format_pair, joined, listed, number, percent, reading
from pages.build.comparisons import Comparison
from pages.build.samples import Axes


def _place(axes: Axes, shape: tuple[int, ...], index: int) -> str:
    named = [(axes.y, axes.rows), (axes.x, axes.columns)][-len(shape) :]
    pairs = zip(named, map(int, np.unravel_index(index, shape)), strict=True)
    return " and ".join(f"{name} “{labels[at]}”" if labels else f"{name} {at}" for (name, labels), at in pairs)


def _read_outcomes(yours: Tensor, right: Tensor) -> Reading:
    masked, random, kept, unlabelled = (percent(share, 1) for share in yours.mean(dim=1).tolist())
    ours = listed([percent(share, 1) for share in right.mean(dim=1).tolist()[:3]])
    more = " It also changes {unlabelled} that have no label." if yours[-1].any() else ""
    template = (
        "Of all tokens, special ones included, yours masks {masked}, replaces {random} and keeps {kept} with a label. "
        f"Ours gives {{ours}}.{more} Two right ones differ a little by chance."
    )
    return reading(template, masked=masked, random=random, kept=kept, unlabelled=unlabelled, ours=ours)


def read_comparison(name: str, comparison: Comparison) -> Reading:
    yours, right, axes = comparison.yours, comparison.right, comparison.axes
    if yours is None:
        return reading("This is what your code must give.")
    if count := int((~yours.isfinite()).sum()):
        return reading("Yours has {count} that cannot be drawn: NaN or infinity.", count=counted(count, "number"))
    if name == "mask_tokens":
        return _read_outcomes(yours, right)
    if axes.kind == "curve":
        template = "At step {step} your loss is {yours}, and ours is {right}."
        return reading(template, step=len(right), yours=number(float(yours[-1]), 3), right=number(float(right[-1]), 3))
    if not (count := int(differs(name, yours, right).sum())):
        return reading("On this input, yours equals the right one, up to rounding.")
    at, decimals = int((yours - right).abs().argmax()), 3 if right.frac().any() or yours.frac().any() else 0
    got, expected = format_pair(float(yours.flatten()[at]), float(right.flatten()[at]), decimals)
    return joined(
        reading("Yours differs in {count} of {total}.", count=f"{count:,}", total=counted(right.numel(), "number")),
        reading(
            "The gap is largest at {place}: you have {got}, and the right one is {expected}.",
            place=_place(axes, tuple(right.shape), at),
            got=got,
            expected=expected,
        ),
    )
