"""From whatever a user has to a network and its tokenizer: our own model if it can, and otherwise the bridge."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from bertviz_core.checkpoints import files, generation, hub, lora, memory, sources
from bertviz_core.checkpoints.families import Family
from bertviz_core.checkpoints.settings import OWN_CODE, config_notes, interpret_config, labels_tokens
from bertviz_core.checkpoints.tokenizer_options import ROLES, optional_json, read_options, spelling
from bertviz_core.checkpoints.vocabulary import WRONG_TOKENIZER, read_tokenizer
from bertviz_core.checkpoints.weights import assemble
from bertviz_core.errors import CheckpointError, NoTokenizerError, UnfollowedError, quoted
from bertviz_core.model.bert import Bert
from bertviz_core.model.config import Config
from bertviz_core.model.sampling import Rules
from bertviz_core.text.chat import ChatTemplate
from bertviz_core.text.tokenizer import Tokenizer

Find = Callable[[str], Path]  # the folder of a model's name: how an adapter gets its base


@dataclass(frozen=True)
class Checkpoint:
    settings: dict[str, Any]  # config.json
    wishes: dict[str, Any]  # generation_config.json
    tensors: Callable[[], dict[str, Tensor]]  # read last, once all else is known to fit
    tokenizer: Any  # a folder, one of transformers, or None
    notes: tuple[str, ...] = ()
    hint: str = ""  # what else to try if its tensors do not make a whole model
    folders: tuple[Path, ...] = ()  # its own, and an adapter's base's


class Opened(NamedTuple):
    network: Bert
    tokenizer: Tokenizer
    rules: Rules
    chat: ChatTemplate | None


def in_folder(given: Path, find: Find) -> Checkpoint:
    present = files.files_in(folder := sources.model_folder(given))
    last = folder in sources.checkpoints_in(given)
    notes = (f"It holds no final model, so this is its last, {folder.name}.",) * last
    if last and (best := sources.best_step(given)) not in ("", folder.name):
        notes += (f"The Trainer's best was {best}.",)
    if files.ADAPTER in present:
        return _adapted(folder, find, notes)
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
    return Checkpoint(settings, wishes, tensors, sources.tokenizer_folder(folder), notes, folders=(folder,))


def _adapted(folder: Path, find: Find, notes: tuple[str, ...]) -> Checkpoint:
    adapter = lora.read_adapter(folder)
    stored = files.read_tensors(folder / files.weights_among(files.files_in(folder)))
    trained = {name: files.own_copy(tensor) for name, tensor in stored.items()}
    name = adapter["base_model_name_or_path"] + f"@{adapter.get('revision')}" * bool(adapter.get("revision"))
    try:
        beside = (parent / name for parent in folder.parents[:2] if sources.has_model(parent / name))  # as it was typed
        place = next(beside, None) or find(name)
        if (sources.model_folder(place) / files.ADAPTER).is_file():
            raise CheckpointError("That is an adapter too. Merge the two with PEFT first.")
        base = in_folder(place, find)
    except CheckpointError as error:
        cause = f"It is a LoRA adapter for {quoted(name)}, its base_model_name_or_path, which cannot be opened."
        raise type(error)(f"{cause} {error}") from error
    settings = optional_json(folder / files.CONFIG) or lora.for_task(base.settings, adapter, trained)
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
    )


def _pad_id(folder: Path) -> dict[str, int]:
    token, added = spelling(read_options(folder).get("pad_token")), optional_json(folder / "tokenizer.json")
    return next(({"pad_token_id": one["id"]} for one in added.get("added_tokens", []) if one["content"] == token), {})


def in_memory(model: Any) -> Checkpoint:
    from bertviz_core.checkpoints.bridge.in_memory import take_apart

    settings, tensors, wishes = take_apart(model)
    return Checkpoint(settings, wishes, partial(dict, tensors), None)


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
    settings, source = checkpoint.settings, checkpoint.tokenizer
    found = check_config(settings) if bridge else interpret_config(settings)
    notes = (*checkpoint.notes, *config_notes(settings))
    if source is None:
        raise NoTokenizerError(files.NO_TOKENIZER)
    if isinstance(found, UnfollowedError):
        from bertviz_core.checkpoints.bridge import models, tokenizers

        theirs = tokenizers.open_theirs(source) if isinstance(source, Path) else source
        network: Bert = models.build(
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
            config = replace(config, start_id=generation.start_id(checkpoint.wishes, settings))
        tokenizer = _tokenizer(source, family, config, settings, bridge)
        answers = "QuestionAnswering" in str(settings.get("architectures"))
        network = assemble(family, config, checkpoint.tensors(), labels_tokens(settings, config), answers)
    tokenizer.notes = (*notes, *tokenizer.notes)
    return Opened(network, tokenizer, generation.rules_of(checkpoint.wishes), _chat(source))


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


def _chat(source: Any) -> ChatTemplate | None:
    if isinstance(source, Path):
        return generation.read_chat_template(source)
    return generation.chat_template(source.chat_template, {role: getattr(source, role) for role in ROLES})
