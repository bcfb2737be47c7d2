"""A GPU's rules without a GPU. Tensors keep their values on the CPU, and their storage is marked as the card's.

As on a real card, an operation refuses tensors from both places or a random generator from the CPU, and NumPy refuses
a tensor from the card. As on Apple's, there is no float64. It holds in the thread that enters it.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

CARD, CPU = torch.device("cuda:0"), torch.device("cpu")
DEVICE, IS_CPU = Tensor.device.__get__, Tensor.is_cpu.__get__
UNCHECKED = (torch._C._nn._parse_to, torch._has_compatible_shallow_copy_type, Tensor.data.__set__)  # Module.to's own
ACROSS = (Tensor.copy_, Tensor.view_as, Tensor.expand_as, torch.autograd.grad)


def on_card(value):
    return isinstance(value, Tensor) and getattr(value.untyped_storage(), "on_card", False)


def _tensors(*things):
    """Far quicker than torch's `tree_leaves`, and it runs twice for every operation."""
    found = []
    for thing in things:
        if isinstance(thing, (tuple, list)):
            found += _tensors(*thing)
        elif isinstance(thing, Tensor):
            found.append(thing)
    return found


def _place(value):
    """The device that an argument of `to` names, if it names one."""
    if isinstance(value, Tensor):
        return CARD if on_card(value) else value.device
    return torch.device(value) if isinstance(value, str | torch.device) else None


def _marked(result, card):
    for tensor in _tensors(result):
        if card and tensor.dtype == torch.float64:
            raise TypeError("The stand-in has no float64.")
        tensor.untyped_storage().on_card = card
    return result


class StandInGpu(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (DEVICE, IS_CPU) and on_card(args[0]):
            return CARD if function == DEVICE else False
        if function in (Tensor.numpy, Tensor.__array__) and on_card(args[0]):
            raise TypeError("Can't convert a tensor on the stand-in to NumPy. Use .cpu() first.")
        if function in UNCHECKED:
            return function(*args, **kwargs)
        given = _tensors(*args, *kwargs.values())
        asked = self._asked(function, args, kwargs)
        if kwargs.get("generator") and (asked == CARD or any(map(on_card, given))):
            raise RuntimeError(f"Expected the generator to be on the same device, in {function.__name__}.")
        if asked in (CARD, CPU):
            card = asked == CARD
            args, kwargs = tree_map(lambda x: CPU if isinstance(x, torch.device) else x, (args, kwargs))
            result = function(*args, **kwargs)
            moved = given and result is given[0] and on_card(result) != card
            return _marked(result.clone() if moved else result, card)
        card = self._where(function, args, given)
        result = function(*args, **kwargs)
        if function is torch.autograd.grad:
            return tuple(_marked(one, on_card(of)) for one, of in zip(result, _tensors(args[1]), strict=True))
        return _marked(result, card)

    def _asked(self, function, args, kwargs):
        if function is Tensor.cpu:
            return CPU
        named = [kwargs.get("device"), *(args[1:2] if function in (Tensor.to, Tensor.type_as) else ())]
        return next(filter(None, map(_place, named)), None)

    def _where(self, function, args, given):
        """Whether the result is on the card. Single numbers may come from the CPU, and so may indices."""
        if not any(map(on_card, given)):
            return False
        if function in ACROSS:
            return on_card(given[0])
        if function in (Tensor.__getitem__, Tensor.__setitem__):
            if function is Tensor.__setitem__ and not _tensors(args[1]):  # a copy into a slice, from anywhere
                return False
            given = [args[0], *filter(on_card, given), *_tensors(args[2:])]
        if any(tensor.dim() and not on_card(tensor) for tensor in given):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {function.__name__}.")
        return True
