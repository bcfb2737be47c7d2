"""From whatever a user has to a network and its tokenizer: our own model if it can, and otherwise the bridge."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from bertviz_core.checkpoints import files, generation, hub, lora, memory, own_class, sources
from bertviz_core.checkpoints.families import Family
from bertviz_core.checkpoints.settings import OWN_CODE, config_notes, interpret_config, labels_tokens
from bertviz_core.checkpoints.tokenizer_options import OPTIONS, optional_json, read_options, spelling
from bertviz_core.checkpoints.vocabulary import WRONG_TOKENIZER, read_tokenizer
from bertviz_core.checkpoints.weights import assemble
from bertviz_core.errors import CheckpointError, NoTokenizerError, UnfollowedError, quoted
from bertviz_core.model.config import PROBLEM_TYPES, Config
from bertviz_core.model.sampling import GenerationConfig
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.chat import ChatTemplate
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.wording import counted

Find = Callable[..., Path]  # the folder of a model's name, as `loading.locate` gives it

HEADS = ("lm_head", "nsp_head", "sequence_head", "token_head", "qa_head", "decoder")
SETFIT = (
    f"It is a SetFit model, whose classifier is in {files.SETFIT_HEAD}. A pickle can run any code, and is never read "
    "here. Its attention and its similarity of two texts can be shown; for its labels, use the setfit library."
)
UNKNOWN = (
    "Whether it has a {name}, which would say {what}, is unknown: the cache lacks it, and the hub did not send it. "
    "Open the model once with a network, outside a class."
)


@dataclass(frozen=True)
class Checkpoint:
    settings: dict[str, Any]  # config.json
    wishes: dict[str, Any]  # generation_config.json
    tensors: Callable[[], dict[str, Tensor]]  # read last, once all else is known to fit
    tokenizer: Any  # a folder, one of transformers, or None
    notes: tuple[str, ...] = ()
    hint: str = ""  # what else to try if its tensors do not make a whole model
    folders: tuple[Path, ...] = ()  # its own, and an adapter's base's
    own_class: str = ""  # the user's class that it was made by
    refused_heads: Mapping[str, str] = field(default_factory=dict)  # those that are not run, and why
    unexplained_outputs: int = 0  # of an adapter's classifier, until the user has said what they mean


class Opened(NamedTuple):
    network: Transformer
    tokenizer: Tokenizer
    rules: GenerationConfig
    chat: ChatTemplate | None


def in_folder(given: Path, find: Find, use: str = "") -> Checkpoint:
    """`use` is "model" or "adapter", for a folder that holds both."""
    present = files.files_in(folder := sources.model_folder(given))
    last = folder in sources.checkpoints_in(given)
    notes = (f"It holds no final model, so this is its last, {folder.name}.",) * last
    if last and (best := sources.best_step(given)) not in ("", folder.name):
        notes += (f"The Trainer's best was {best}.",)
    published = present | (hub.listed(folder) or set())
    if files.uses_adapter(published, use):
        return _adapted(folder, find, notes, alone=published.isdisjoint(files.WEIGHTS))
    files.check_has_config(present)
    settings = files.read_json(folder / files.CONFIG)

    def tensors() -> dict[str, Tensor]:
        weights = folder / files.weights_among(present)
        memory.check_room(memory.in_float32(files.size_of(weights), settings))
        found = files.read_tensors(weights)
        memory.check_room(4 * sum(tensor.numel() for tensor in found.values()))
        # Tensors are views of their file, and a user's own file may be saved over while the model is open.
        return found if hub.in_cache(folder) else {name: files.own_copy(tensor) for name, tensor in found.items()}

    wishes = generation.read_wishes(folder, settings)
    is_setfit = files.SETFIT_HEAD in published or (given / files.SETFIT_HEAD).is_file()
    return Checkpoint(
        *(settings, wishes, tensors, sources.tokenizer_folder(folder), notes),
        folders=(folder,),
        own_class=own_class.named_in(settings),
        refused_heads={"sequence_head": SETFIT} if is_setfit else {},
    )


def _adapted(folder: Path, find: Find, notes: tuple[str, ...], alone: bool) -> Checkpoint:
    """Unless the adapter is `alone` in its folder, the config.json there is that of a whole model."""
    adapter = lora.read_adapter(folder)
    stored = files.read_tensors(folder / files.weights_among(files.files_in(folder), adapter=True))
    trained = {name: files.own_copy(tensor) for name, tensor in stored.items()}
    name = adapter["base_model_name_or_path"] + f"@{adapter.get('revision')}" * bool(adapter.get("revision"))
    try:
        beside = (parent / name for parent in folder.parents[:2] if sources.has_model(parent / name))  # as it was typed
        place = next(beside, None) or find(name)
        is_beside_its_base = not alone and place.resolve() == folder.resolve()
        if (sources.model_folder(place) / files.ADAPTER).is_file() and not is_beside_its_base:
            raise CheckpointError("That is an adapter too. Merge the two with PEFT first.")
        base = in_folder(place, find, "model" if is_beside_its_base else "")
    except CheckpointError as error:
        cause = f"It is a LoRA adapter for {quoted(name)}, its base_model_name_or_path, which cannot be opened."
        raise type(error)(f"{cause} {error}") from error
    saved = optional_json(folder / files.CONFIG) if alone else {}
    outputs = 0 if saved else lora.head_outputs(adapter, trained)
    settings = lora.without_labels(base.settings, outputs) if outputs else saved or base.settings
    settings = lora.for_task(settings, adapter, trained)
    own = sources.tokenizer_folder(folder)
    if own and adapter["task_type"] == "SEQ_CLS" and settings.get("pad_token_id") is None and (pad := _pad_id(own)):
        settings = settings | pad
        notes += (
            "Its base names no padding token, so that of the adapter's tokenizer is passed over at a text's end.",
        )
    return replace(
        base,
        settings=settings,
        tensors=lambda: lora.merged(base.tensors(), trained, adapter, settings),
        tokenizer=own or base.tokenizer,
        hint=" An adapter must also save each part that training added, such as a pooler: see modules_to_save.",
        notes=(*notes, f"It is a LoRA adapter, merged into {hub.title_of(place)}."),
        folders=(folder, *base.folders),
        own_class=lora.own_class(adapter) or base.own_class,
        refused_heads={},
        unexplained_outputs=outputs,
    )


def with_outputs(checkpoint: Checkpoint, problem_type: str, labels: Sequence[str]) -> Checkpoint:
    """With what the user says about the classifier's outputs. Where PEFT saved no problem type, one must be said."""
    settings, unexplained = checkpoint.settings, checkpoint.unexplained_outputs
    if problem_type and problem_type not in PROBLEM_TYPES:
        raise CheckpointError(f"problem_type must be one of {', '.join(PROBLEM_TYPES)}, not {quoted(problem_type)}.")
    if problem_type:
        settings = settings | {"problem_type": problem_type}
    if labels:
        count = len(settings.get("id2label") or ()) or settings.get("num_labels", 2)
        if not len(labels) == len(set(labels) - {""}) == count:
            raise CheckpointError(f"It has {counted(count, 'output')}, so labels must give each a name of its own.")
        settings = settings | {"id2label": dict(zip(map(str, range(count)), labels, strict=True)), "label2id": None}
    checkpoint = replace(checkpoint, settings=settings, unexplained_outputs=0)
    if not unexplained or checkpoint.own_class:
        return checkpoint
    if "ForTokenClassification" in settings["architectures"]:  # each token gets one tag, whatever they are called
        note = "PEFT saved no names for its tags. End its name with “|labels=O,B-PER,…” to give them in their order."
        return checkpoint if labels else replace(checkpoint, notes=(*checkpoint.notes, note))
    if problem_type:
        return checkpoint
    question = {"sequence_head": lora.outputs_question(unexplained)}
    return replace(checkpoint, refused_heads=question, unexplained_outputs=unexplained)


def _pad_id(folder: Path) -> dict[str, int]:
    token, added = spelling(read_options(folder).get("pad_token")), optional_json(folder / "tokenizer.json")
    return next(({"pad_token_id": one["id"]} for one in added.get("added_tokens", []) if one["content"] == token), {})


def in_memory(model: Any) -> Checkpoint:
    from bertviz_core.checkpoints.bridge.in_memory import take_apart

    settings, tensors, wishes, made_by = take_apart(model)
    return Checkpoint(settings, wishes, partial(dict, tensors), None, own_class=made_by)


def check_config(settings: dict[str, Any]) -> tuple[Family, Config] | UnfollowedError:
    """How our own model reads it, or why the bridge must. It raises if neither can."""
    try:
        return interpret_config(settings)
    except UnfollowedError as reason:
        from bertviz_core.checkpoints.bridge import models

        try:
            models.choose(settings)
        except CheckpointError as error:
            own_code = settings.get("auto_map") and OWN_CODE not in str(error)
            raise CheckpointError(f"{error} {OWN_CODE}" if own_code else str(error)) from error
        return reason


def open_checkpoint(checkpoint: Checkpoint, bridge: bool = True) -> Opened:
    """Without `bridge`, a model or a tokenizer that would need transformers is refused."""
    try:
        return _open(checkpoint, bridge)
    except CheckpointError as error:
        raise type(error)(str(error) + checkpoint.hint * ("weights lack" in str(error))) from error


def _open(checkpoint: Checkpoint, bridge: bool) -> Opened:
    settings, source, refused = checkpoint.settings, checkpoint.tokenizer, checkpoint.refused_heads
    if checkpoint.own_class:
        settings = settings | {"architectures": None}
        refused = dict.fromkeys(HEADS, own_class.refusal(checkpoint.own_class))
    found = check_config(settings) if bridge else interpret_config(settings)
    notes = (*checkpoint.notes, *config_notes(settings), *dict.fromkeys(refused.values()))
    if source is None:
        raise NoTokenizerError(files.NO_TOKENIZER)
    if isinstance(found, UnfollowedError):
        from bertviz_core.checkpoints.bridge import models, tokenizers

        theirs = tokenizers.open_theirs(source) if isinstance(source, Path) else source
        network: Transformer = models.build(
            settings, checkpoint.tensors(), checkpoint.wishes, tokenizers.gives_segments(theirs)
        )
        tokenizer = tokenizers.convert(theirs, network.config)
        if re.search("BertFor(PreTraining|NextSentence)", str(settings.get("architectures"))):
            notes += ("Its next-sentence head cannot be reached through transformers, and is left out.",)
        notes += (f"It runs through transformers, as our own model does not follow {found.setting}.",) * bool(
            found.setting
        )
    else:
        family, config = found
        if config.decoder_layers:
            config = replace(config, decoder_start_id=generation.start_id(checkpoint.wishes, settings))
        tokenizer = _tokenizer(source, family, config, settings, bridge)
        answers = "QuestionAnswering" in str(settings.get("architectures"))
        tensors = own_class.core_of(family, checkpoint.tensors()) if checkpoint.own_class else checkpoint.tensors()
        network = assemble(family, config, tensors, labels_tokens(settings, config), answers)
    network.refuse_heads(refused)
    rules, chat = generation.rules_of(checkpoint.wishes), generation.chat_template(source)
    notes += _unknown(source, OPTIONS, "how its text is cut")
    if network.decoder or (network.lm_head and network.config.is_causal_lm):
        unknown = _unknown(checkpoint.folders[-1], files.GENERATION, "how it writes") if checkpoint.folders else ()
        rules = replace(rules, notes=unknown)
        notes += unknown if chat else (*unknown, *_unknown(source, files.CHAT_TEMPLATE, "how it chats"))
    tokenizer.notes = (*notes, *tokenizer.notes)
    return Opened(network, tokenizer, rules, chat)


def _unknown(folder: Any, name: str, what: str) -> tuple[str, ...]:
    return (UNKNOWN.format(name=name, what=what),) if isinstance(folder, Path) and hub.may_lack(folder, name) else ()


def _tokenizer(source: Any, family: Family, config: Config, settings: Mapping[str, Any], bridge: bool) -> Tokenizer:
    if isinstance(source, Path):
        read_options(source)  # what this refuses, transformers cannot mend
        own = optional_json(source / files.CONFIG) or settings  # a borrowed tokenizer goes by its own model's type
        if vocabulary := files.vocabulary_among(files.files_in(source)):
            try:
                return read_tokenizer(source / vocabulary, config, family.special, own)
            except UnfollowedError as error:
                if not bridge or "tokenizer_class" not in error.setting:
                    raise
    from bertviz_core.checkpoints.bridge import tokenizers

    found = tokenizers.convert(tokenizers.open_theirs(source) if isinstance(source, Path) else source, config)
    if family.special.start and not found.special.start:
        raise CheckpointError(f"This model needs a token before a text and one after it. {WRONG_TOKENIZER}")
    return found
