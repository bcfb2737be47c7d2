"""One use of an exercise's code. The child performs it with the student's code, and the checker with the solution."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

START_ID = 0
COPY_STEPS = 300  # over which the learning rate falls to 0

Namespace = Mapping[str, Any]


@dataclass(frozen=True)
class Call:
    name: str  # of an exercise
    args: dict[str, Any]  # they are passed by position, and their names are for messages
    sizes: dict[str, int] = field(default_factory=dict)  # of the class, or of the EncoderDecoder that a function gets
    weights: dict[str, Tensor] = field(default_factory=dict)
    seconds: float = 5.0  # of processor time that the student's code may take
    backward: bool = False  # the gradients are returned, in place of the result

    @property
    def leaves(self) -> dict[str, Tensor]:
        """The inputs and weights that have a gradient."""
        tensors = {name: value for name, value in self.args.items() if isinstance(value, Tensor)}
        return {name: value for name, value in tensors.items() if value.is_floating_point()} | self.weights


class BrokenRuleError(Exception):
    """Its text is the whole message for the student."""


def build(namespace: Namespace, name: str, call: Call) -> nn.Module:
    module = namespace[name](*call.sizes.values())
    parameters = dict(module.named_parameters())  # buffers of the student's own are welcome
    for key in {**call.weights, **parameters}:
        if key not in parameters or key not in call.weights or parameters[key].shape != call.weights[key].shape:
            raise BrokenRuleError(
                f"Its layers differ from the given ones at {key}. Keep __init__ as it was, so that the weights load."
            )
        parameters[key].data.copy_(call.weights[key])
    return module.eval()


@torch.enable_grad()
def train(namespace: Namespace, model: nn.Module, sources: Tensor, targets: Tensor, optimizer_name: str) -> Tensor:
    """The loss of each step. `sources` and `targets` are (steps, batch, tokens)."""
    rate = {"SGD": 0.2, "Adam": 0.01}[optimizer_name]
    optimizer, losses = getattr(torch.optim, optimizer_name)(model.parameters(), lr=rate), []
    for step, (source, target) in enumerate(zip(sources, targets, strict=True)):
        optimizer.param_groups[0]["lr"] = rate * (1 - step / COPY_STEPS)
        loss = namespace["train_step"](model, optimizer, source, target, START_ID)
        if not isinstance(loss, float | Tensor):
            raise TypeError(f"train_step must return the loss, and not {type(loss).__name__}")
        losses.append(loss.item() if isinstance(loss, Tensor) else loss)
    return torch.tensor(losses)


@torch.enable_grad()
def _gradients(function: Any, call: Call, args: list[Any]) -> Tensor:
    """Those of a fixed mixture of the results, for each of `call.leaves`, joined into one vector."""
    named = dict(zip(call.args, args, strict=True)) | (dict(function.named_parameters()) if call.sizes else {})
    leaves = [named[name].requires_grad_() for name in call.leaves]
    results = result if isinstance(result := function(*args), tuple | list) else [result]
    results = results[:1] if call.name == "attention" else results  # its weights are returned only to be looked at
    numbers = torch.cat([torch.as_tensor(one).flatten() for one in results])
    if numbers.requires_grad:
        (numbers * torch.arange(len(numbers)).cos()).sum().backward()
    return torch.cat([(torch.zeros_like(leaf) if leaf.grad is None else leaf.grad).flatten() for leaf in leaves])


def _dispatch(namespace: Namespace, call: Call, args: list[Any]) -> Any:
    if call.name == "mask_tokens":
        return namespace[call.name](*args[:-1], torch.Generator().manual_seed(args[-1]))
    if call.name == "greedy_decode":
        return namespace[call.name](build(namespace, "EncoderDecoder", call), *args)
    if call.name == "train_step":
        losses = train(namespace, model := build(namespace, "EncoderDecoder", call), *args)
        return losses, nn.utils.parameters_to_vector(model.parameters())
    if "held_out" in call.args:  # the copy task
        batches, held_out = args
        losses = train(namespace, model := build(namespace, call.name, call), batches, batches, "Adam")
        return losses, namespace["greedy_decode"](model, held_out, START_ID, held_out.shape[1])
    function = build(namespace, call.name, call) if call.sizes else namespace[call.name]
    return _gradients(function, call, args) if call.backward else function(*args)


@torch.no_grad()
def perform(namespace: Namespace, call: Call) -> Any:
    args = [value.clone() if isinstance(value, Tensor) else value for value in call.args.values()]
    result = _dispatch(namespace, call, args)
    for (name, before), after in zip(call.args.items(), args, strict=True):
        if isinstance(before, Tensor) and not before.nan_to_num().equal(after.nan_to_num()):  # NaN equals nothing
            raise BrokenRuleError(
                f"It changes its input {name} in place, which the caller still needs. Make a new tensor: "
                "write x = x + y and not x += y, or work on a .clone()."
            )
    return list(result) if isinstance(result, tuple) else result
