"""A model saved from a user's own class. Its backbone is standard, but its head may compute anything."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from bertviz_core.checkpoints.families.family import Family
from bertviz_core.checkpoints.families.tables import FAMILIES
from bertviz_core.errors import quoted

TASKS = """PreTraining MaskedLM CausalLM ConditionalGeneration NextSentencePrediction MultipleChoice
    SequenceClassification TokenClassification QuestionAnswering"""
ENDINGS = "|".join(["(Encoder|(With)?LMHead)?Model", *(f"For{task}" for task in TASKS.split())])
BACKBONE = ("embeddings.", "layers.", "final_norm")  # our names


def named_in_config(hf_config: Mapping[str, Any]) -> str:
    """The class that config.json names, if it is not one of transformers, nor was in an earlier version."""
    listed = hf_config.get("architectures")
    name = str(listed[0]) if listed and isinstance(listed, list) else ""
    kinds = "|".join(re.sub(r"[\W_]", "", str(kind)) for kind in (*FAMILIES, hf_config.get("model_type", "bert")))
    if not name or re.fullmatch(f"(TF|Flax)?({kinds})({ENDINGS})", name, re.IGNORECASE):  # this spares a slow import
        return ""
    from bertviz_core.checkpoints.bridge.models import is_standard

    return "" if is_standard(name) else name


def head_disabled_note(name: str) -> str:
    return (
        f"It was made by the class {quoted(name)}, which is not one of transformers and may compute its answer in a "
        "way of its own. So its head is not run, and its backbone is read as the standard one. If the class computes "
        "as a standard one does, save the model, and set architectures in its config.json to that one's name."
    )


def backbone_tensors(family: Family, stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The backbone's tensors, whatever the class calls it. One that was added inside it is refused later."""
    modules = {theirs: ours for theirs, ours in family.modules.items() if ours.startswith(BACKBONE)}
    table = next(f"{theirs}.weight" for theirs, ours in modules.items() if ours == "embeddings.tokens")
    prefixes = [name.removesuffix(table) for name in stored if f".{name}".endswith(f".{table}")]
    if len(prefixes) != 1:  # such as two encoders side by side
        return dict(stored)
    inside = tuple(f"{prefixes[0]}{theirs.partition('.')[0]}." for theirs in modules)
    return {name.removeprefix(prefixes[0]): tensor for name, tensor in stored.items() if name.startswith(inside)}
