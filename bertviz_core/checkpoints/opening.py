"""Open a folder, an adapter or a model in memory: in our own model if possible, and otherwise through the bridge."""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from bertviz_core.checkpoints import custom_classes, files, generation, lora, memory, sources
from bertviz_core.checkpoints.families.config import REMOTE_CODE_NOTE, config_notes, is_token_classifier, parse_config
from bertviz_core.checkpoints.families.family import Family
from bertviz_core.checkpoints.families.weights import build_network
from bertviz_core.checkpoints.hub import cache
from bertviz_core.checkpoints.tokenizers.loading import WRONG_TOKENIZER, read_tokenizer
from bertviz_core.checkpoints.tokenizers.options import TOKENIZER_CONFIG, optional_json, read_options, token_text
from bertviz_core.errors import CheckpointError, NotNativeError, NoTokenizerError, quoted
from bertviz_core.model.config import PROBLEM_TYPES, Config
from bertviz_core.model.sampling import GenerationConfig
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.chat import ChatTemplate
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.wording import counted

Locate = Callable[..., Path]  # the folder of a model's name, as `loading.locate` gives it

HEADS = ("lm_head", "nsp_head", "sequence_head", "token_head", "qa_head", "decoder")
SETFIT = (
    f"It is a SetFit model, whose classifier is in {files.SETFIT_HEAD}. A pickle can run any code, and is never read "
    "here. Its attention and its similarity of two texts can be shown; for its labels, use the setfit library."
)
MISSING_FILE_NOTE = (
    "Whether it has a {name}, which would say {what}, is unknown: the cache lacks it, and the hub did not send it. "
    "Open the model once with a network, outside a class."
)


@dataclass(frozen=True)
class Checkpoint:
    hf_config: dict[str, Any]  # config.json
    generation_config: dict[str, Any]  # generation_config.json
    tensors: Callable[[], dict[str, Tensor]]  # read last, once all else is known to fit
    tokenizer: Any  # a folder, one of transformers, or None
    notes: tuple[str, ...] = ()
    hint: str = ""  # what else to try if its tensors do not make a whole model
    folders: tuple[Path, ...] = ()  # its own, and an adapter's base's
    custom_class: str = ""  # the user's class that it was made by
    disabled_heads: Mapping[str, str] = field(default_factory=dict)  # those that are not run, and why
    unexplained_outputs: int = 0  # of an adapter's classifier, until the user has said what they mean


class OpenedCheckpoint(NamedTuple):
    network: Transformer
    tokenizer: Tokenizer
    generation_config: GenerationConfig
    chat: ChatTemplate | None


def from_folder(given: Path, locate: Locate, use: str = "") -> Checkpoint:
    """`use` is "model" or "adapter", for a folder that holds both."""
    present = files.files_in(folder := sources.model_folder(given))
    notes: tuple[str, ...] = ()
    if folder in sources.checkpoints_in(given):
        notes += (f"It holds no final model, so this is its last, {folder.name}.",)
        if (best := sources.best_checkpoint(given)) not in ("", folder.name):
            notes += (f"The Trainer's best was {best}.",)
    published = present | (cache.hub_listing(folder) or set())
    if files.uses_adapter(published, use):
        return _from_adapter(folder, locate, notes, alone=published.isdisjoint(files.WEIGHTS))
    files.check_has_config(present)
    hf_config = files.read_json(folder / files.CONFIG)

    def tensors() -> dict[str, Tensor]:
        weights = folder / files.weights_file(present)
        memory.check_fits(memory.float32_bytes(files.weights_size(weights), hf_config))
        found = files.read_tensors(weights)
        memory.check_fits(4 * sum(tensor.numel() for tensor in found.values()))
        # Tensors are views of their file, and a user's own file may be saved over while the model is open.
        return found if cache.in_cache(folder) else {name: files.float32_copy(tensor) for name, tensor in found.items()}

    generation_config = generation.read_generation_config(folder, hf_config)
    is_setfit = files.SETFIT_HEAD in published or (given / files.SETFIT_HEAD).is_file()
    return Checkpoint(
        *(hf_config, generation_config, tensors, sources.tokenizer_folder(folder), notes),
        folders=(folder,),
        custom_class=custom_classes.named_in_config(hf_config),
        disabled_heads={"sequence_head": SETFIT} if is_setfit else {},
    )


def _from_adapter(folder: Path, locate: Locate, notes: tuple[str, ...], alone: bool) -> Checkpoint:
    """Unless the adapter is `alone` in its folder, the config.json there is that of a whole model."""
    adapter = lora.read_adapter(folder)
    stored = files.read_tensors(folder / files.weights_file(files.files_in(folder), adapter=True))
    trained = {name: files.float32_copy(tensor) for name, tensor in stored.items()}
    name = adapter["base_model_name_or_path"] + (f"@{adapter['revision']}" if adapter.get("revision") else "")
    try:
        beside = (parent / name for parent in folder.parents[:2] if sources.has_model(parent / name))  # a relative path
        base_folder = next(beside, None) or locate(name)
        is_beside_its_base = not alone and base_folder.resolve() == folder.resolve()
        if (sources.model_folder(base_folder) / files.ADAPTER_CONFIG).is_file() and not is_beside_its_base:
            raise CheckpointError("That is an adapter too. Merge the two with PEFT first.")
        base = from_folder(base_folder, locate, "model" if is_beside_its_base else "")
    except CheckpointError as error:
        cause = f"It is a LoRA adapter for {quoted(name)}, its base_model_name_or_path, which cannot be opened."
        raise type(error)(f"{cause} {error}") from error
    saved = optional_json(folder / files.CONFIG) if alone else {}
    outputs = 0 if saved else lora.num_labels(adapter, trained)
    hf_config = lora.with_num_labels(base.hf_config, outputs) if outputs else saved or base.hf_config
    hf_config = lora.config_for_task(hf_config, adapter, trained)
    own_tokenizer = sources.tokenizer_folder(folder)
    needs_pad = adapter["task_type"] == "SEQ_CLS" and hf_config.get("pad_token_id") is None
    if own_tokenizer and needs_pad and (pad := _pad_id(own_tokenizer)):
        hf_config = hf_config | pad
        notes += (
            "Its base names no padding token, so that of the adapter's tokenizer is passed over at a text's end.",
        )
    return replace(
        base,
        hf_config=hf_config,
        tensors=lambda: lora.merge_adapter(base.tensors(), trained, adapter, hf_config),
        tokenizer=own_tokenizer or base.tokenizer,
        hint=" An adapter must also save each part that training added, such as a pooler: see modules_to_save.",
        notes=(*notes, f"It is a LoRA adapter, merged into {cache.display_name(base_folder)}."),
        folders=(folder, *base.folders),
        custom_class=lora.custom_class(adapter) or base.custom_class,
        disabled_heads={},
        unexplained_outputs=outputs,
    )


def with_outputs(checkpoint: Checkpoint, problem_type: str, labels: Sequence[str]) -> Checkpoint:
    """Apply the user's `problem_type` and `labels`. PEFT saves neither, so its classifier is disabled until then."""
    hf_config, unexplained = checkpoint.hf_config, checkpoint.unexplained_outputs
    if problem_type and problem_type not in PROBLEM_TYPES:
        raise CheckpointError(f"problem_type must be one of {', '.join(PROBLEM_TYPES)}, not {quoted(problem_type)}.")
    if problem_type:
        hf_config = hf_config | {"problem_type": problem_type}
    if labels:
        count = len(hf_config.get("id2label") or ()) or hf_config.get("num_labels", 2)
        if not len(labels) == len(set(labels) - {""}) == count:
            raise CheckpointError(f"It has {counted(count, 'output')}, so labels must give each a name of its own.")
        hf_config = hf_config | {"id2label": dict(zip(map(str, range(count)), labels, strict=True)), "label2id": None}
    checkpoint = replace(checkpoint, hf_config=hf_config, unexplained_outputs=0)
    if not unexplained or checkpoint.custom_class:
        return checkpoint
    if "ForTokenClassification" in hf_config["architectures"]:  # each token gets one tag, whatever they are called
        note = "PEFT saved no names for its tags. End its name with “|labels=O,B-PER,…” to give them in their order."
        return checkpoint if labels else replace(checkpoint, notes=(*checkpoint.notes, note))
    if problem_type:
        return checkpoint
    question = {"sequence_head": lora.problem_type_message(unexplained)}
    return replace(checkpoint, disabled_heads=question, unexplained_outputs=unexplained)


def _pad_id(folder: Path) -> dict[str, int]:
    token, added = token_text(read_options(folder).get("pad_token")), optional_json(folder / "tokenizer.json")
    return next(({"pad_token_id": one["id"]} for one in added.get("added_tokens", []) if one["content"] == token), {})


def from_memory(model: Any) -> Checkpoint:
    from bertviz_core.checkpoints.bridge.in_memory import extract_checkpoint

    hf_config, tensors, generation_config, made_by = extract_checkpoint(model)
    return Checkpoint(hf_config, generation_config, partial(dict, tensors), None, custom_class=made_by)


def check_config(hf_config: dict[str, Any]) -> tuple[Family, Config] | NotNativeError:
    """Its family and our Config, or else the reason why it needs the bridge. Raises if that cannot open it either."""
    try:
        return parse_config(hf_config)
    except NotNativeError as reason:
        from bertviz_core.checkpoints.bridge import models

        try:
            models.choose_class(hf_config)
        except CheckpointError as error:
            has_remote_code = hf_config.get("auto_map") and REMOTE_CODE_NOTE not in str(error)
            raise CheckpointError(f"{error} {REMOTE_CODE_NOTE}" if has_remote_code else str(error)) from error
        return reason


def open_checkpoint(checkpoint: Checkpoint, bridge: bool = True) -> OpenedCheckpoint:
    """Without `bridge`, a model or a tokenizer that would need transformers is refused."""
    try:
        return _open(checkpoint, bridge)
    except CheckpointError as error:
        hint = checkpoint.hint if "weights lack" in str(error) else ""
        raise type(error)(f"{error}{hint}") from error


def _open(checkpoint: Checkpoint, bridge: bool) -> OpenedCheckpoint:
    hf_config, source, disabled = checkpoint.hf_config, checkpoint.tokenizer, checkpoint.disabled_heads
    if checkpoint.custom_class:
        hf_config = hf_config | {"architectures": None}
        disabled = dict.fromkeys(HEADS, custom_classes.head_disabled_note(checkpoint.custom_class))
    found = check_config(hf_config) if bridge else parse_config(hf_config)
    notes = (*checkpoint.notes, *config_notes(hf_config), *dict.fromkeys(disabled.values()))
    if source is None:
        raise NoTokenizerError(files.NO_TOKENIZER)
    if isinstance(found, NotNativeError):
        from bertviz_core.checkpoints.bridge import models, tokenizers

        hf_tokenizer = tokenizers.load_hf_tokenizer(source) if isinstance(source, Path) else source
        network: Transformer = models.build(
            hf_config, checkpoint.tensors(), checkpoint.generation_config, tokenizers.gives_segments(hf_tokenizer)
        )
        tokenizer = tokenizers.convert(hf_tokenizer, network.config)
        if re.search("BertFor(PreTraining|NextSentence)", str(hf_config.get("architectures"))):
            notes += ("Its NSP head cannot be reached through transformers, and is left out.",)
        if found.setting:
            notes += (f"It runs through transformers, as our own model does not follow {found.setting}.",)
    else:
        family, config = found
        if config.decoder_layers:
            start_id = generation.decoder_start_id(checkpoint.generation_config, hf_config)
            config = replace(config, decoder_start_id=start_id)
        tokenizer = _tokenizer(source, family, config, hf_config, bridge)
        is_qa = "QuestionAnswering" in str(hf_config.get("architectures"))
        tensors = checkpoint.tensors()
        if checkpoint.custom_class:
            tensors = custom_classes.backbone_tensors(family, tensors)
        network = build_network(family, config, tensors, is_token_classifier(hf_config, config), is_qa)
    network.refuse_heads(disabled)
    generation_config = generation.parse_generation_config(checkpoint.generation_config)
    chat = _chat_template(source)
    notes += _missing_file_notes(source, TOKENIZER_CONFIG, "how its text is cut")
    if network.decoder or (network.lm_head and network.config.is_causal_lm):
        base_folder = checkpoint.folders[-1] if checkpoint.folders else None
        unknown = _missing_file_notes(base_folder, files.GENERATION_CONFIG, "how it writes")
        generation_config = replace(generation_config, notes=unknown)
        notes += unknown if chat else (*unknown, *_missing_file_notes(source, files.CHAT_TEMPLATE, "how it chats"))
    tokenizer.notes = (*notes, *tokenizer.notes)
    return OpenedCheckpoint(network, tokenizer, generation_config, chat)


def _missing_file_notes(folder: Any, name: str, what: str) -> tuple[str, ...]:
    is_unknown = isinstance(folder, Path) and cache.may_be_missing(folder, name)
    return (MISSING_FILE_NOTE.format(name=name, what=what),) if is_unknown else ()


def _tokenizer(source: Any, family: Family, config: Config, hf_config: Mapping[str, Any], bridge: bool) -> Tokenizer:
    if isinstance(source, Path):
        read_options(source)  # raises for options that the bridge cannot support either
        own_config = optional_json(source / files.CONFIG) or hf_config  # a borrowed tokenizer has its own model_type
        if vocabulary := files.vocab_file(files.files_in(source)):
            try:
                return read_tokenizer(source / vocabulary, config, family.special, own_config)
            except NotNativeError as error:
                if not bridge or "tokenizer_class" not in error.setting:
                    raise
    from bertviz_core.checkpoints.bridge import tokenizers

    found = tokenizers.convert(tokenizers.load_hf_tokenizer(source) if isinstance(source, Path) else source, config)
    if family.special.start and not found.special.start:
        raise CheckpointError(f"This model needs a token before a text and one after it. {WRONG_TOKENIZER}")
    return found


def _chat_template(tokenizer: Any) -> ChatTemplate | None:
    """The chat template of a tokenizer's folder, or of a tokenizer of transformers."""
    if not isinstance(tokenizer, Path):
        copied = copy.deepcopy(tokenizer) if _has_default(tokenizer.chat_template) else None
        return None if copied is None else ChatTemplate(lambda: copied)

    def open_tokenizer() -> Any:
        from bertviz_core.checkpoints.bridge.tokenizers import load_hf_tokenizer

        return load_hf_tokenizer(tokenizer)

    has_one = (tokenizer / files.CHAT_TEMPLATE).is_file() or _has_default(read_options(tokenizer).get("chat_template"))
    return ChatTemplate(open_tokenizer) if has_one else None


def _has_default(source: Any) -> bool:
    """`source` is a template, or several by name."""
    if isinstance(source, list):
        source = {one.get("name"): one.get("template") for one in source if isinstance(one, dict)}
    return bool(source.get("default") if isinstance(source, dict) else source)
