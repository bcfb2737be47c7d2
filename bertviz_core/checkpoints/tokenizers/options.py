"""A tokenizer's options, gathered from its small files in the order in which transformers lets them win."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokenizers import AddedToken

from bertviz_core.checkpoints.files import read_json
from bertviz_core.checkpoints.keys import TOKENIZER_KEYS

TOKENIZER_CONFIG = "tokenizer_config.json"
ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


def optional_json(path: Path) -> dict[str, Any]:
    return read_json(path) if path.is_file() else {}


def read_options(folder: Path) -> dict[str, Any]:
    options = optional_json(folder / TOKENIZER_CONFIG)
    TOKENIZER_KEYS.check(TOKENIZER_CONFIG, options)
    if "added_tokens_decoder" not in options:  # that key took the place of the older files
        options |= optional_json(folder / "special_tokens_map.json")
    return options


def token_text(token: Any) -> str:
    """A token is stored as its text, or as an object that also says how it is matched."""
    return str(token["content"] if isinstance(token, dict) else token or "")


def _token(stored: Any, **forced: bool) -> AddedToken:
    flags = {flag: stored[flag] for flag in FLAGS if flag in stored} if isinstance(stored, dict) else {}
    return AddedToken(token_text(stored), **flags | forced)


def _special_tokens(options: dict[str, Any]) -> Iterator[Any]:
    yield from (options.get(role) for role in ROLES)
    yield from (value for key, value in options.items() if key.endswith("_token") and isinstance(value, str | dict))
    extra = options.get("extra_special_tokens") or options.get("additional_special_tokens")
    for more in (options.get("model_specific_special_tokens"), extra):
        yield from more.values() if isinstance(more, dict) else more or ()


def added_tokens(folder: Path, options: dict[str, Any], in_tokenizer_json: list[dict[str, Any]]) -> list[AddedToken]:
    """The tokens that are never split, in the order that gives each its id."""
    special = {token_text(token): token for token in _special_tokens(options) if token}
    if "added_tokens_decoder" in options:
        by_id = {int(index): token for index, token in options["added_tokens_decoder"].items()}
    else:
        by_id = {
            index: {"content": text, "special": text in special, "normalized": text not in special}
            for text, index in optional_json(folder / "added_tokens.json").items()
        }
        by_id |= {token["id"]: token for token in in_tokenizer_json}
    listed = [_token(token) for _, token in sorted(by_id.items())]
    known = {token.content for token in listed}
    return listed + [_token(token, special=True) for text, token in special.items() if text not in known]
