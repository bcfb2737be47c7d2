"""A model that is already in memory, as the files that saving it would make. It is left as it was."""

import copy
from typing import Any

import transformers
from torch import Tensor

from bertviz_core.errors import CheckpointError, quoted


def take_apart(model: Any) -> tuple[dict[str, Any], dict[str, Tensor], dict[str, Any]]:
    """Its config.json, copies of its tensors, and its generation_config.json."""
    if hasattr(model, "merge_and_unload"):  # PEFT's
        model = copy.deepcopy(model).merge_and_unload()
    model = getattr(model, "_orig_mod", model)  # torch.compile's
    if not isinstance(model, transformers.PreTrainedModel) or not type(model).__module__.startswith("transformers."):
        raise CheckpointError(
            f"{quoted(type(model).__name__)} is no class of transformers, so its arithmetic may be its own. Pass the "
            "standard model inside it, such as model.bert, or give its attention to bv.view."
        )
    if any(weight.is_meta for weight in model.parameters()):
        raise CheckpointError("Some of its weights are not in memory. Open its folder instead.")
    settings = model.config.to_dict() | {"architectures": [type(model).__name__]}
    settings["id2label"] = {str(index): name for index, name in (settings.get("id2label") or {}).items()}
    copies: dict[tuple[int, object], Tensor] = {}  # tied tensors stay tied
    tensors = {}
    for name, tensor in model.state_dict().items():
        if (place := (tensor.data_ptr(), tensor.shape)) not in copies:
            copies[place] = tensor.to("cpu", copy=True)
        tensors[name] = copies[place]
    wishes = getattr(model, "generation_config", None)
    return settings, tensors, wishes.to_dict() if wishes else settings
