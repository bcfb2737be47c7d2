"""A model that is already in memory, as the files that saving it would make. It is left as it was."""

import copy
from typing import Any

import transformers
from torch import Tensor, nn

from bertviz_core.errors import CheckpointError, quoted


def _merge_peft(model: Any) -> Any:
    """A merged float32 copy of a PEFT model. Tied matrices are untied first, since an adapter may change only one."""
    if not hasattr(model, "merge_and_unload"):
        kinds = ", ".join(str(config.peft_type.value) for config in model.peft_config.values())
        raise CheckpointError(
            f"Its adapter, of type {kinds}, cannot be merged in memory. Save a LoRA adapter and open its folder; "
            "prompt and prefix tuning are not supported."
        )
    model, seen = copy.deepcopy(model).float(), set()
    for module in model.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            if id(weight) in seen:
                setattr(module, name, nn.Parameter(weight.detach().clone()))
            seen.add(id(weight))
    model.config.tie_word_embeddings = False
    disabled = any(getattr(module, "disable_adapters", None) is True for module in model.modules())
    return model.unload() if disabled else model.merge_and_unload()


def _is_standard(model: Any) -> bool:
    return isinstance(model, transformers.PreTrainedModel) and type(model).__module__.startswith("transformers.")


def extract_checkpoint(model: Any) -> tuple[dict[str, Any], dict[str, Tensor], dict[str, Any], str]:
    """Its config.json, copies of its tensors, its generation_config.json, and its class if that is the user's own."""
    model = getattr(model, "_orig_mod", model)  # torch.compile's
    if hasattr(model, "peft_config"):
        model = _merge_peft(model)
    custom_class = "" if _is_standard(model) else type(model).__name__
    if custom_class and isinstance(model, transformers.PreTrainedModel):
        backbones = [part for part in model.children() if _is_standard(part)]
        model = backbones[0].base_model if len(backbones) == 1 else model
    if not _is_standard(model):
        raise CheckpointError(
            f"{quoted(type(model).__name__)} is no class of transformers, so its arithmetic may be its own. Pass the "
            "standard model inside it, such as model.bert, or give its attention to bv.view."
        )
    if any(weight.is_meta for weight in model.parameters()):
        raise CheckpointError("Some of its weights are not in memory. Open its folder instead.")
    if not all(isinstance(tensor, Tensor) and not tensor.is_quantized for tensor in model.state_dict().values()):
        raise CheckpointError("It is quantized, and all arithmetic here is in float32. Pass it as it was before.")
    hf_config = model.config.to_dict() | {"architectures": [type(model).__name__]}
    hf_config["id2label"] = {str(index): name for index, name in (hf_config.get("id2label") or {}).items()}
    copies: dict[tuple[int, object], Tensor] = {}  # tied tensors stay tied
    tensors = {}
    for name, tensor in model.state_dict().items():
        if (place := (tensor.data_ptr(), tensor.shape)) not in copies:
            copies[place] = tensor.to("cpu", copy=True)
        tensors[name] = copies[place]
    generation_config = getattr(model, "generation_config", None)
    return hf_config, tensors, generation_config.to_dict() if generation_config else hf_config, custom_class
