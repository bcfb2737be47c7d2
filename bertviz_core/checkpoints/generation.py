"""How a checkpoint wants to write: its end tokens and rules, and its chat template."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bertviz_core.checkpoints import files
from bertviz_core.checkpoints.keys import UNSET, KeyPolicy
from bertviz_core.checkpoints.tokenizers.options import optional_json, read_options
from bertviz_core.errors import CheckpointError
from bertviz_core.model.sampling import GenerationConfig
from bertviz_core.text.chat import ChatTemplate

# Its wishes for the length, for beams and for sampling give way to the arguments of `generate`.
KEYS = KeyPolicy(
    supported="""eos_token_id decoder_start_token_id bos_token_id repetition_penalty no_repeat_ngram_size bad_words_ids
        suppress_tokens min_length min_new_tokens forced_bos_token_id forced_eos_token_id""",
    allowed_values={
        **dict.fromkeys(["encoder_repetition_penalty", "guidance_scale"], (1,)),
        **dict.fromkeys(["encoder_no_repeat_ngram_size", "token_healing", "penalty_alpha"], (0,)),
        **dict.fromkeys(["sequence_bias", "begin_suppress_tokens", "stop_strings", "force_words_ids"], UNSET),
        **dict.fromkeys(["exponential_decay_length_penalty", "watermarking_config", "dola_layers"], UNSET),
    },
)


def read_generation_config(folder: Path, hf_config: Mapping[str, Any]) -> dict[str, Any]:
    """Older checkpoints keep them in config.json."""
    return optional_json(folder / files.GENERATION_CONFIG) or dict(hf_config)


def decoder_start_id(generation_config: Mapping[str, Any], hf_config: Mapping[str, Any]) -> int:
    """The token that a decoder is given first."""
    named = (
        generation_config.get("decoder_start_token_id"),
        generation_config.get("bos_token_id"),
        hf_config.get("decoder_start_token_id"),
    )
    return next((token for token in named if isinstance(token, int)), 0)


def _ids(value: Any) -> tuple[int, ...]:
    return () if value is None else (value,) if isinstance(value, int) else tuple(map(int, value))


def parse_rules(generation_config: Mapping[str, Any]) -> GenerationConfig:
    """A setting that is not followed stops only the writing."""
    try:
        KEYS.check(files.GENERATION_CONFIG, generation_config)
        end_ids = _ids(generation_config.get("eos_token_id"))
        banned = [
            run for run in map(_ids, generation_config.get("bad_words_ids") or ()) if run[1:] or run[0] not in end_ids
        ]
        return GenerationConfig(
            eos_ids=end_ids,
            repetition_penalty=float(generation_config.get("repetition_penalty") or 1),
            no_repeat_ngram_size=int(generation_config.get("no_repeat_ngram_size") or 0),
            bad_words_ids=(*banned, *((token,) for token in _ids(generation_config.get("suppress_tokens")))),
            min_length=0
            if generation_config.get("min_new_tokens") is not None
            else int(generation_config.get("min_length") or 0),
            min_new_tokens=int(generation_config.get("min_new_tokens") or 0),
            forced_bos_id=next(iter(_ids(generation_config.get("forced_bos_token_id"))), None),
            forced_eos_ids=_ids(generation_config.get("forced_eos_token_id")),
        )
    except CheckpointError as error:
        return GenerationConfig(refusal=str(error))
    except (TypeError, ValueError, IndexError) as error:
        return GenerationConfig(refusal=f"Its {files.GENERATION_CONFIG} has a value of the wrong kind ({error}).")


def chat_template(tokenizer: Any) -> ChatTemplate | None:
    """That of a tokenizer's folder, or of a tokenizer of transformers."""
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
