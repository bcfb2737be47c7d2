"""What sentence-transformers saves beside a model: how its tokens are pooled, and how a cross-encoder's score is read.

Every setting is supported, or changes no result, or is refused by name. A refusal does not keep the model from opening.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from bertviz_core.checkpoints import files
from bertviz_core.checkpoints.hub import cache, client
from bertviz_core.checkpoints.keys import UNSET, KeyPolicy, unsupported_value
from bertviz_core.checkpoints.pooling import ACTIVATIONS, MODES, Dense, Normalize, Pooling
from bertviz_core.errors import CheckpointError, quoted

FindFile = Callable[[str], Path | None]  # a file by its name in the folder, if there is one

MODEL_CONFIG = "config_sentence_transformers.json"
TRANSFORMER_CONFIGS = [
    f"sentence_{name}_config.json"
    for name in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
]
SIMILARITY_FUNCTIONS = ("cosine", "dot", "euclidean", "manhattan")
LEGACY_MODES = {  # in the order in which their vectors are joined
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
OUTPUTS = ("last_hidden_state", "logits")
TRANSFORMER_KEYS = KeyPolicy(
    supported="max_seq_length do_lower_case",
    no_effect="unpad_inputs backend",
    allowed_values={
        "transformer_task": ("feature-extraction", "sequence-classification"),
        "module_output_name": ("token_embeddings", "scores"),
        "modality_config": tuple({"text": {"method": "forward", "method_output_name": name}} for name in OUTPUTS),
    },
)
POOLING_KEYS = KeyPolicy(
    f"pooling_mode include_prompt {' '.join(LEGACY_MODES)}", "word_embedding_dimension embedding_dimension"
)
STEP_KEYS = KeyPolicy(
    allowed_values=dict.fromkeys(["module_input_name", "module_output_name"], ("sentence_embedding",))
)
DENSE_KEYS = STEP_KEYS | KeyPolicy("bias activation_function use_residual", "in_features out_features")


@dataclass(frozen=True)
class SbertConfig:
    """What the files say. The defaults are those of a folder that has none."""

    pooling: Pooling | None = None
    max_seq_length: int | None = None  # tokens
    lower_case: bool = False
    prompt: str = ""  # it goes before every text
    other_prompts: tuple[str, ...] = ()  # those that its users may ask for
    similarity_fn: str = "cosine"
    activation: str = ""  # a cross-encoder's, as the path of a class in torch


class SbertFiles:
    """One model's files. A user's folder is read at once, since it may be overwritten while the model is open."""

    def __init__(self, folders: Sequence[Path] = (), config: Mapping[str, Any] | None = None) -> None:
        self.folders, self.config = (
            tuple(map(_root_folder, folders)),
            config or {},
        )  # an adapter's folder, then its base's
        self._sbert_config: SbertConfig | None = None
        if not any(map(cache.in_cache, self.folders)):
            with suppress(CheckpointError):
                self.read()

    @property
    def lists_pooling(self) -> bool:
        """As far as this computer knows, without the network."""
        return any(any(folder.glob("[0-9]*_Pooling")) for folder in self.folders)

    def read(self, fetch: bool = True) -> SbertConfig:
        """A copy in the hub's cache may lack these files. They are fetched, or without `fetch` that is an error."""
        if self._sbert_config is None:
            found = (read_sbert_config(folder, client.file_finder(folder, fetch)) for folder in self.folders)
            sbert_config = next(filter(None, found), SbertConfig())
            newer = self.config.get("sentence_transformers")
            named = newer.get("activation_fn") if isinstance(newer, dict) else None
            activation = sbert_config.activation or named or self.config.get("sbert_ce_default_activation_function")
            self._sbert_config = replace(sbert_config, activation=str(activation or ""))
        return self._sbert_config


def _root_folder(folder: Path) -> Path:
    """Older versions kept the model itself one level down."""
    return folder.parent if folder.name.startswith("0_") and (folder.parent / files.MODULES).is_file() else folder


def read_sbert_config(folder: Path, find: FindFile) -> SbertConfig | None:
    if not (modules := _modules(folder, find)):
        return None
    (kind, subfolder), *later = modules
    kinds = [kind for kind, _ in later]
    expected = ["Transformer", "Pooling", *(kind if kind == "Dense" else "Normalize" for kind in kinds[1:])]
    for found, wanted in zip([kind, *kinds], expected, strict=False):
        if found != wanted:
            why = "Only a Transformer, its Pooling, and then Dense and Normalize are followed."
            raise unsupported_value(files.MODULES, "a module", found, why)
    name = next(filter(find, (_within(subfolder, name) for name in TRANSFORMER_CONFIGS)), TRANSFORMER_CONFIGS[0])
    text, general = _read_module_config(find, name, TRANSFORMER_KEYS), _read_module_config(find, MODEL_CONFIG)
    KeyPolicy(allowed_values={"similarity_fn_name": SIMILARITY_FUNCTIONS}).check(MODEL_CONFIG, general)
    prompts, default = general.get("prompts") or {}, general.get("default_prompt_name")
    if not isinstance(prompts, dict) or not all(isinstance(prompt, str | None) for prompt in prompts.values()):
        raise unsupported_value(MODEL_CONFIG, "prompts", prompts, "They must be texts, by name.")
    if default is not None and default not in list(prompts):
        raise unsupported_value(MODEL_CONFIG, "default_prompt_name", default, "It names none of the file's prompts.")
    prompt = prompts.get(default) or ""
    return SbertConfig(
        _pooling(find, later, _positive_int(MODEL_CONFIG, general, "truncate_dim")) if later else None,
        _positive_int(name, text, "max_seq_length"),
        bool(text.get("do_lower_case")),
        prompt,
        tuple(dict.fromkeys(other for other in prompts.values() if other and other != prompt)),
        general.get("similarity_fn_name") or "cosine",
        general.get("activation_fn") or "",
    )


def _modules(folder: Path, find: FindFile) -> list[tuple[str, str]]:
    """Each step's kind and subfolder. If the list of them was left behind, the subfolders' names tell."""
    if not (path := find(files.MODULES)):
        numbered = sorted(path.name for path in folder.glob("[1-9]_*") if path.is_dir())
        later = [(name.partition("_")[2], name) for name in numbered]
        return [("Transformer", ""), *later] if "Pooling" in dict(later) else []
    try:
        listed = [(module["type"], module["path"]) for module in json.loads(path.read_bytes())]
        if not all(re.fullmatch(r"(\w[\w.-]*)?", subfolder) for _, subfolder in listed):
            raise ValueError
        return [(re.sub(r"^sentence_transformers\.(\w+\.)*", "", kind), subfolder) for kind, subfolder in listed]
    except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise files.damaged_file_error(path, "it must list each module's type and subfolder") from error


def _within(subfolder: str, name: str) -> str:
    return str(PurePosixPath(subfolder, name))


def _read_module_config(
    find: FindFile, name: str, keys: KeyPolicy | None = None, needed: bool = False
) -> dict[str, Any]:
    if not (path := find(name)):
        if needed:
            raise CheckpointError(f"Its {name} is missing. Copy the model's whole folder.")
        return {}
    settings = files.read_json(path)
    if keys:
        (keys | KeyPolicy(allowed_values=dict.fromkeys(settings.keys() - keys.names, (*UNSET, False)))).check(
            name, settings
        )
    return settings


def _positive_int(name: str, settings: Mapping[str, Any], key: str) -> int | None:
    if (value := settings.get(key)) is not None and not (type(value) is int and value > 0):
        raise unsupported_value(name, key, value, "It must be a whole number above 0.")
    return value


def _pooling(find: FindFile, modules: list[tuple[str, str]], width: int | None) -> Pooling:
    settings = _read_module_config(find, name := _within(modules[0][1], files.CONFIG), POOLING_KEYS, needed=True)
    named = settings.get("pooling_mode") or [mode for key, mode in LEGACY_MODES.items() if settings.get(key)] or "mean"
    modes = named if isinstance(named, list) else [named]
    if any(mode not in list(MODES) for mode in modes):
        raise unsupported_value(name, "pooling_mode", named)
    steps = [
        _dense(find, subfolder) if kind == "Dense" else _normalize(find, subfolder) for kind, subfolder in modules[1:]
    ]
    return Pooling(tuple(modes), bool(settings.get("include_prompt", True)), tuple(steps), width)


def _normalize(find: FindFile, subfolder: str) -> Normalize:
    _read_module_config(find, _within(subfolder, files.CONFIG), STEP_KEYS)
    return Normalize()


def activation_name(path: object) -> str:
    """“Tanh” for torch.nn.modules.activation.Tanh. Nothing is imported by a name that a file gives."""
    return str(path).rpartition(".")[2] if str(path).startswith("torch.nn.") else quoted(path)


def _dense(find: FindFile, subfolder: str) -> Dense:
    settings = _read_module_config(find, name := _within(subfolder, files.CONFIG), DENSE_KEYS, needed=True)
    if (activation := activation_name(settings.get("activation_function", "torch.nn.Tanh"))) not in ACTIVATIONS:
        raise unsupported_value(name, "activation_function", settings["activation_function"])
    if not (path := next(filter(None, (find(_within(subfolder, one)) for one in files.WEIGHTS[::2])), None)):
        raise CheckpointError(f"Its {subfolder} has no weights. Copy the model's whole folder.")
    tensors = {key: files.float32_copy(tensor) for key, tensor in files.read_tensors(path).items()}
    weight, bias, shortcut = (tensors.get(key) for key in ("linear.weight", "linear.bias", "residual.weight"))
    residual = bool(settings.get("use_residual"))
    if (
        weight is None
        or weight.dim() != 2
        or (bias is None) == bool(settings.get("bias", True))
        or (bias is not None and bias.shape != weight.shape[:1])
        or (shortcut is not None) != (residual and len(weight) != weight.shape[1])
        or (shortcut is not None and shortcut.shape != weight.shape)
    ):
        raise CheckpointError(f"The weights in its {subfolder} do not fit {name}. Copy both again.")
    return Dense(weight, bias, activation, residual, shortcut)
