"""Messages between the checker and its child: JSON, followed by the bytes of its tensors. Nothing is ever unpickled."""

import json
import math
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

DTYPES = {"float": torch.float32, "int": torch.int64, "bool": torch.uint8}
MAX_JSON_BYTES = 20_000_000


def kind_of(tensor: Tensor) -> str:
    return "bool" if tensor.dtype == torch.bool else "float" if tensor.is_floating_point() else "int"


def send(stream: IO[bytes], message: Any) -> None:
    arrays: list[np.ndarray] = []

    def describe(tensor: Tensor) -> dict[str, Any]:
        arrays.append(tensor.detach().to("cpu", DTYPES[kind_of(tensor)]).contiguous().numpy().reshape(-1))
        return {"tensor": kind_of(tensor), "shape": list(tensor.shape)}

    header = json.dumps(message, default=describe).encode()
    stream.write(len(header).to_bytes(4) + header)
    for array in arrays:
        stream.write(array.view(np.uint8).data)
    stream.flush()


def receive(stream: Any, max_numbers: float = math.inf) -> Any:
    """Raises EOFError if the other side has gone. Any other error means that it sent nonsense."""

    def read_tensor(fields: dict[str, Any]) -> Any:
        nonlocal max_numbers
        if "tensor" not in fields:
            return fields
        if not all(type(size) is int and size >= 0 for size in fields["shape"]):
            raise ValueError("not a shape")
        if (max_numbers := max_numbers - math.prod(fields["shape"])) < 0:
            raise ValueError("too many numbers")
        tensor = torch.empty(fields["shape"], dtype=DTYPES[fields["tensor"]], device="cpu")
        if stream.readinto(tensor.numpy().reshape(-1).view(np.uint8)) != tensor.nbytes:
            raise EOFError
        return tensor.bool() if fields["tensor"] == "bool" else tensor

    if len(prefix := stream.read(4)) < 4:
        raise EOFError
    if (size := int.from_bytes(prefix)) > MAX_JSON_BYTES:
        raise ValueError("too long")
    return json.loads(stream.read(size), object_hook=read_tensor)
