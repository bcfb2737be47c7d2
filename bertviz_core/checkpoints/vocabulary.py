"""A checkpoint's tokenizer, from tokenizer.json, a bare vocab.txt, or vocab.json with merges.txt."""

from dataclasses import astuple
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import processors
from tokenizers.implementations import BertWordPieceTokenizer, ByteLevelBPETokenizer

from bertviz_core.checkpoints.files import damaged, read_json
from bertviz_core.errors import CheckpointError
from bertviz_core.model.config import Config
from bertviz_core.text.tokenizer import SpecialTokens, Tokenizer


def read_tokenizer(path: Path, config: Config, special: SpecialTokens) -> Tokenizer:
    options = _optional(path.with_name("tokenizer_config.json"))
    added = _optional(path.with_name("added_tokens.json"))
    try:
        if path.name == "tokenizer.json":
            pipeline = tokenizers.Tokenizer.from_file(str(path))
        elif path.name == "vocab.json":
            pipeline = _byte_pairs(path, options, added)
        else:
            pipeline = _word_piece(path, options, added)
    except Exception as error:  # tokenizers raises the bare class
        raise damaged(path, str(error)) from error

    for token in (special.start, special.separator, special.unknown):
        if token and pipeline.token_to_id(token) is None:
            raise CheckpointError(f"{path.name} has no {token} token. Save the tokenizer that belongs to this model.")
    if (size := max(pipeline.get_vocab().values()) + 1) > config.vocab_size:
        raise CheckpointError(
            f"{path.name} has {size:,} tokens, but the model has vectors for {config.vocab_size:,}. "
            "Save the tokenizer that belongs to this model."
        )
    # Unless they are registered, a typed [MASK] is split into "[", "mask" and "]".
    registered = {token.content for token in pipeline.get_added_tokens_decoder().values()}
    for token in set(astuple(special)) - registered:
        if pipeline.token_to_id(token) is not None:  # RoBERTa's mask stands for a word with its leading space
            pipeline.add_special_tokens([tokenizers.AddedToken(token, lstrip=token == "<mask>", special=True)])
    if special.start and not pipeline.num_special_tokens_to_add(False):
        frame = [(token, pipeline.get_vocab()[token]) for token in (special.separator, special.start)]
        kind = processors.RobertaProcessing if special.start == "<s>" else processors.BertProcessing
        pipeline.post_processor = kind(frame[0], frame[1])
    return Tokenizer(pipeline, config.max_tokens, special)


def _optional(path: Path) -> dict[str, Any]:
    return read_json(path) if path.is_file() else {}


def _word_piece(path: Path, options: dict[str, Any], added: dict[str, int]) -> tokenizers.Tokenizer:
    lines = path.read_text(encoding="utf-8-sig").removesuffix("\n").split("\n")
    vocabulary = {token: index for index, token in enumerate(lines)}
    # With no flag, the vocabulary itself tells: only a cased one has words with capitals.
    has_capitals = any(token.isascii() and token.istitle() and token.isalpha() for token in vocabulary)
    built = BertWordPieceTokenizer(
        vocabulary,
        lowercase=options.get("do_lower_case", not has_capitals),
        strip_accents=options.get("strip_accents"),
        handle_chinese_chars=options.get("tokenize_chinese_chars", True),
    )
    return _with_added(built.to_str(), added)


def _byte_pairs(path: Path, options: dict[str, Any], added: dict[str, int]) -> tokenizers.Tokenizer:
    merges = path.with_name("merges.txt")
    built = ByteLevelBPETokenizer(str(path), str(merges), add_prefix_space=options.get("add_prefix_space", False))
    return _with_added(built.to_str(), added)


def _with_added(description: str, added: dict[str, int]) -> tokenizers.Tokenizer:
    pipeline = tokenizers.Tokenizer.from_str(description)
    pipeline.add_tokens([token for token, _ in sorted(added.items(), key=lambda item: item[1])])
    return pipeline
