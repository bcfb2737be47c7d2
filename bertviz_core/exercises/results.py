"""Compares what a student's code returned, which may be anything, with the right result."""

import math
from typing import Any

import torch
from torch import Tensor

from bertviz_core.exercises.calls import Call
from bertviz_core.exercises.sandbox import printable
from bertviz_core.exercises.wire import kind_of

PARTS = {
    "attention": ("output", "weights"),
    "mask_tokens": ("inputs", "labels"),
    "PretrainingHeads": ("mlm_logits", "nsp_logits"),
    "Bert": ("mlm_logits", "nsp_logits"),
    "train_step": ("loss at each step", "model's weights afterwards"),
    "EncoderDecoder": ("loss at each step", "copies"),
}
KINDS = {"bool": "booleans", "int": "whole numbers", "float": "floating-point numbers"}
CONVERSIONS = {"bool": ".bool()", "int": ".long()", "float": ".float()"}
WITH_GELU = ("FeedForward", "Block", "PretrainingHeads", "Bert", "DecoderBlock", "EncoderDecoder")
MAX_PRINTED_NUMBERS = 16


def _paired(name: str, got: Any, right: Any) -> list[tuple[str, Any, Tensor]]:
    return list(zip(PARTS[name], got, right, strict=True)) if isinstance(right, list) else [("result", got, right)]


def _described(value: Any) -> str:
    if isinstance(value, Tensor):
        return "one tensor"
    return (
        f"{len(value)} values" if isinstance(value, list) else printable(value, 80) if isinstance(value, str) else "?"
    )


def wrong_form(name: str, got: Any, right: Any) -> str:
    """Why `got` cannot be compared with `right`, number by number. Empty if it can."""
    if isinstance(got, str) and got == "None":
        return "It returns None. Is the return missing?"
    if isinstance(right, list) and not (isinstance(got, list) and len(got) == len(right)):
        return f"It returns {_described(got)}. It must return two tensors: {' and '.join(PARTS[name])}."
    for part, yours, ours in _paired(name, got, right):
        if not isinstance(yours, Tensor):
            return f"It gives {_described(yours)} for its {part}, which must be a tensor of shape {tuple(ours.shape)}."
        if yours.shape != ours.shape:
            return f"The shape of its {part} is {tuple(yours.shape)}. It must be {tuple(ours.shape)}."
        if (kind := kind_of(ours)) != kind_of(yours):
            return f"Its {part} must hold {KINDS[kind]}, and not {KINDS[kind_of(yours)]}. Try {CONVERSIONS[kind]}."
    return ""


def differs(name: str, yours: Tensor, ours: Tensor) -> Tensor:
    """True at each number that is further off than rounding explains."""
    if not ours.is_floating_point():
        return yours != ours
    tolerance = 3e-3 if name in WITH_GELU else 2e-4  # GELU has two forms, which differ by about that much
    scale = max(1.0, float(ours.nan_to_num(0.0, 0.0, 0.0).abs().max()))
    return ~torch.isclose(yours, ours, rtol=0.0, atol=tolerance * scale, equal_nan=True)


def agrees(name: str, got: Any, right: Any, where_finite: bool = False) -> bool:
    """With `where_finite`, anything may stand where `right` is NaN or infinite."""
    return not wrong_form(name, got, right) and not any(
        (differs(name, yours, ours) & (ours.isfinite() | (not where_finite))).any()
        for _, yours, ours in _paired(name, got, right)
    )


def _spelled(value: Any) -> str:
    if isinstance(value, Tensor):
        return _spelled(value.tolist())
    if isinstance(value, list):
        return f"[{', '.join(map(_spelled, value))}]"
    return f"{round(value, 4):zg}" if isinstance(value, float) and math.isfinite(value) else str(value)


def _argument(name: str, value: Any) -> str:
    if not isinstance(value, Tensor):
        return f"{name} = {value}"
    numbers = f" = {_spelled(value)}" if value.numel() <= MAX_PRINTED_NUMBERS else ""
    return f"{name} of shape {tuple(value.shape)}{numbers}"


def described_input(call: Call) -> str:
    lines = [_argument(name, value) for name, value in call.args.items()]
    sizes = ", ".join(f"{name} {size}" for name, size in call.sizes.items())
    return "\n".join([*lines, f"with {sizes} and random weights"] if sizes else lines)


def difference(name: str, got: Any, right: Any) -> tuple[str, str]:
    """What is wrong with a result that does not agree, and its numbers beside the right ones."""
    if problem := wrong_form(name, got, right):
        return problem, ""
    wrong = [(part, yours, ours) for part, yours, ours in _paired(name, got, right) if differs(name, yours, ours).any()]
    part, yours, ours = wrong[-1] if name == "attention" else wrong[0]  # the weights come before the output
    message = f"There are wrong numbers in its {part}."
    if not yours.isfinite().all():
        message = f"There is NaN or infinity in its {part}. Look for 0 / 0, 0 × ∞, log(0) or a row that is all −∞."
    if ours.numel() > MAX_PRINTED_NUMBERS:
        at = tuple(differs(name, yours, ours).nonzero()[0].tolist())
        part, yours, ours = f"{part} at {list(at)}", yours[at], ours[at]
    return message, f"your {part} = {_spelled(yours)}\nthe right {part} = {_spelled(ours)}"
