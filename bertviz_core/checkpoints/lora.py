"""Merge a LoRA adapter (Hu et al. 2021) into its base: each adapted matrix W becomes W + scale × B A."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from bertviz_core.checkpoints import files
from bertviz_core.checkpoints.keys import KeyPolicy, unsupported_value
from bertviz_core.errors import CheckpointError, quoted
from bertviz_core.model.config import MULTI_LABEL, REGRESSION, SINGLE_LABEL
from bertviz_core.wording import counted

# Any other key is refused unless it is empty or false: each new kind of LoRA adds one.
KEYS = KeyPolicy(
    supported="""base_model_name_or_path revision task_type auto_mapping r lora_alpha
        use_rslora rank_pattern alpha_pattern use_dora""",
    # The adapter's tensors themselves show what was adapted, whether it is transposed, and what else was trained.
    no_effect="""target_modules exclude_modules layers_to_transform layers_pattern modules_to_save bias lora_bias
        fan_in_fan_out lora_dropout inference_mode peft_version megatron_core qalora_group_size
        runtime_config eva_config""",
    # The other initialisations also change the base's weights, which the adapter does not hold.
    allowed_values={"peft_type": ("LORA",), "init_lora_weights": (True, False, "gaussian", "eva", "orthogonal")},
)
TASKS = {  # how the name of each task's architecture ends
    "SEQ_CLS": "ForSequenceClassification",
    "TOKEN_CLS": "ForTokenClassification",
    "QUESTION_ANS": "ForQuestionAnswering",
    "FEATURE_EXTRACTION": "Model",
}
WRAPPERS = r"^base_model\.model\.|\.base_layer|\.modules_to_save"  # what PEFT adds to a name
HEAD = re.compile(r"(classifier|out_proj|score)\.weight")
LOW_RANK = re.compile(r"(.+)\.lora_(A\.weight|embedding_A)")
PRETRAINING_HEADS = re.compile(
    r"(cls|lm_head|lm_predictions|predictions|sop_classifier|vocab_\w+|generator_\w+|discriminator_predictions)\.|"
    r"decoder\.(weight|bias)"
)
FAN_IN_FAN_OUT = ("gpt2", "openai-gpt")  # their layers store a matrix as (inputs, outputs), as every token table does
TOKEN_EMBEDDINGS = re.compile(r"(embed_tokens|word_embeddings|tok_embeddings|wte|shared)\.weight$")


def read_adapter(folder: Path) -> dict[str, Any]:
    adapter = files.read_json(folder / files.ADAPTER_CONFIG)
    if not isinstance(adapter.get("base_model_name_or_path"), str) or not adapter["base_model_name_or_path"]:
        raise CheckpointError(
            f"Its {files.ADAPTER_CONFIG} names no base. Set base_model_name_or_path to a hub id or a folder."
        )
    KEYS.check(files.ADAPTER_CONFIG, adapter)
    for key in sorted(set(adapter) - KEYS.names):
        if adapter[key]:
            why = "Merge it with model.merge_and_unload(), and save the result and its tokenizer into a new folder."
            raise unsupported_value(files.ADAPTER_CONFIG, key, adapter[key], why)
    trained_as = str((adapter.get("auto_mapping") or {}).get("base_model_class")).replace("HeadModel", "")
    named = (task for task, ending in TASKS.items() if trained_as.replace("MTModel", "").endswith(ending))
    return adapter | {"task_type": adapter.get("task_type") or next(named, None)}


def custom_class(adapter: Mapping[str, Any]) -> str:
    """The class that the adapter was trained on, if PEFT noted one that is not of transformers."""
    mapping = adapter.get("auto_mapping") or {}
    is_standard = str(mapping.get("parent_library", "transformers")).partition(".")[0] == "transformers"
    return "" if is_standard else str(mapping.get("base_model_class"))


def num_labels(adapter: Mapping[str, Any], trained: Mapping[str, Tensor]) -> int:
    """How many outputs the classifier has that the adapter brings in place of its base's; 0 if it brings none."""
    heads = [len(tensor) for name, tensor in trained.items() if HEAD.search(re.sub(WRAPPERS, "", name))]
    return min(heads, default=0) if adapter["task_type"] in ("SEQ_CLS", "TOKEN_CLS") else 0


def with_num_labels(hf_config: Mapping[str, Any], outputs: int) -> dict[str, Any]:
    """The base's config.json, for a head that is not the base's."""
    kept = {key: value for key, value in hf_config.items() if key not in ("id2label", "label2id", "problem_type")}
    return kept | {"num_labels": outputs}


def config_for_task(
    hf_config: dict[str, Any], adapter: Mapping[str, Any], trained: Mapping[str, Tensor]
) -> dict[str, Any]:
    """A config.json with the architecture that the adapter was trained in. One that is saved alone has the base's."""
    tables = [len(tensor) for name, tensor in trained.items() if TOKEN_EMBEDDINGS.search(re.sub(WRAPPERS, "", name))]
    hf_config = hf_config | {"vocab_size": tables[0]} if tables else hf_config  # tokens may have been added
    ending = TASKS.get(str(adapter.get("task_type")))
    return hf_config | {"architectures": [ending]} if ending else hf_config


def problem_type_message(outputs: int) -> str:
    names = ",".join("abcde"[:outputs]) if outputs <= 5 else "a,b,…"
    return (
        f"PEFT saved its classifier without saying how to read its {counted(outputs, 'output')}. End its name with "
        f"“|problem_type={SINGLE_LABEL}” if one label is right, “|problem_type={MULTI_LABEL}” if each has its own "
        f"probability, or “|problem_type={REGRESSION}” for scores, all in quotes on a command line. Add "
        f"“|labels={names}” to name the outputs. bv.load also takes both as keywords."
    )


def merge_adapter(
    base: Mapping[str, Tensor], trained: Mapping[str, Tensor], adapter: Mapping[str, Any], hf_config: Mapping[str, Any]
) -> dict[str, Tensor]:
    """The base's tensors, changed. `hf_config` is its config.json."""
    new_head = adapter.get("task_type") in TASKS
    tensors = {name: x for name, x in base.items() if not (new_head and PRETRAINING_HEADS.match(name))}
    if adapter.get("task_type") == "FEATURE_EXTRACTION":
        tensors = {name: x for name, x in tensors.items() if not name.startswith("head.")}  # ModernBERT's
    tensors = {name.replace(".gamma", ".weight").replace(".beta", ".bias"): x for name, x in tensors.items()}
    adapter_tensors = {
        re.sub(WRAPPERS, "", name): x.float() for name, x in trained.items() if ".original_module." not in name
    }

    def in_base(name: str) -> str:
        """The backbone's prefix depends on the head that each of the two was saved with."""
        bare = (other for other in tensors if {name, _without_prefix(name)} & {other, _without_prefix(other)})
        return name if name in tensors or name.count(".") < 2 else next(bare, name)

    changed = {in_base(name): tensor for name, tensor in adapter_tensors.items() if ".lora_" not in name}
    for module, kind in (found.groups() for name in list(adapter_tensors) if (found := LOW_RANK.fullmatch(name))):
        if (name := in_base(f"{module}.weight")) not in (tensors | changed):
            raise CheckpointError(
                f"It adapts {quoted(module)}, which its base does not store. Check base_model_name_or_path, or merge "
                "it with model.merge_and_unload() and save the result."
            )
        transposed = kind == "embedding_A" or (hf_config.get("model_type") in FAN_IN_FAN_OUT and ".c_" in module)
        try:
            changed[name] = _merged_weight(
                (tensors | changed)[name].float(), adapter_tensors, module, kind, adapter, transposed
            )
            if (bias := adapter_tensors.get(f"{module}.lora_B.bias")) is not None:
                name = in_base(f"{module}.bias")
                changed[name] = (tensors | changed)[name] + bias * _scale(
                    module, len(adapter_tensors[f"{module}.lora_{kind}"]), adapter
                )
        except (KeyError, RuntimeError) as error:
            raise CheckpointError(
                f"Its tensors for {quoted(module)} do not fit its base. Check base_model_name_or_path."
            ) from error
    has_output = any(PRETRAINING_HEADS.match(name) and name.endswith("weight") for name in changed)
    tied = hf_config.get("tie_word_embeddings") is not False and "lm_head.weight" not in tensors
    if any(map(TOKEN_EMBEDDINGS.search, changed)) and tied and not new_head and not has_output:
        key = "modules_to_save" if adapter.get("modules_to_save") else "target_modules"
        why = (
            "It changes the token table, which the base also uses to score words. Open it with PEFT, and give that to "
            "bv.load(model, tokenizer=tokenizer)."
        )
        raise unsupported_value(files.ADAPTER_CONFIG, key, adapter.get(key), why)
    return tensors | changed


def _without_prefix(name: str) -> str:
    return name.partition(".")[2] if name.count(".") > 1 else name


def _scale(module: str, rank: int, adapter: Mapping[str, Any]) -> float:
    patterns = (adapter.get("alpha_pattern") or {}).items()
    alphas = (alpha for pattern, alpha in patterns if re.fullmatch(rf"(.*\.)?({pattern})", module))
    return next(alphas, adapter.get("lora_alpha", 8)) / (math.sqrt(rank) if adapter.get("use_rslora") else rank)


def _merged_weight(
    weight: Tensor, tensors: Mapping[str, Tensor], module: str, kind: str, adapter: Mapping[str, Any], transposed: bool
) -> Tensor:
    lora_a, lora_b = tensors[f"{module}.lora_{kind}"], tensors[f"{module}.lora_{kind.replace('A', 'B')}"]
    result = (weight.T if transposed else weight) + _scale(module, len(lora_a), adapter) * lora_b @ lora_a
    if adapter.get("use_dora"):  # Liu et al. 2024: each row's length is learned apart from its direction
        result = tensors[f"{module}.lora_magnitude_vector"][:, None] * result / result.norm(dim=1, keepdim=True)
    return (result.T if transposed else result).contiguous()
