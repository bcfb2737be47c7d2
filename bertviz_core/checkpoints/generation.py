"""A checkpoint's generation_config.json: its end tokens, penalties and banned tokens."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bertviz_core.checkpoints import files
from bertviz_core.checkpoints.keys import UNSET, KeyPolicy
from bertviz_core.checkpoints.tokenizers.options import optional_json
from bertviz_core.errors import CheckpointError
from bertviz_core.model.sampling import GenerationConfig

# The file's maximum length, beam search and sampling settings are not used: the arguments of `generate` decide.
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
    """Older checkpoints keep these settings in config.json."""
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


def parse_generation_config(stored: Mapping[str, Any]) -> GenerationConfig:
    """An unsupported setting disables generation, and the model still opens."""
    try:
        KEYS.check(files.GENERATION_CONFIG, stored)
        end_ids = _ids(stored.get("eos_token_id"))
        banned = [run for run in map(_ids, stored.get("bad_words_ids") or ()) if run[1:] or run[0] not in end_ids]
        return GenerationConfig(
            eos_ids=end_ids,
            repetition_penalty=float(stored.get("repetition_penalty") or 1),
            no_repeat_ngram_size=int(stored.get("no_repeat_ngram_size") or 0),
            bad_words_ids=(*banned, *((token,) for token in _ids(stored.get("suppress_tokens")))),
            min_length=0 if stored.get("min_new_tokens") is not None else int(stored.get("min_length") or 0),
            min_new_tokens=int(stored.get("min_new_tokens") or 0),
            forced_bos_id=next(iter(_ids(stored.get("forced_bos_token_id"))), None),
            forced_eos_ids=_ids(stored.get("forced_eos_token_id")),
        )
    except CheckpointError as error:
        return GenerationConfig(refusal=str(error))
    except (TypeError, ValueError, IndexError) as error:
        return GenerationConfig(refusal=f"Its {files.GENERATION_CONFIG} has a value of the wrong kind ({error}).")
