"""A checkpoint's tokenizer, from tokenizer.json, a bare vocab.txt, or vocab.json with merges.txt."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer as Pipeline
from tokenizers.models import BPE

from bertviz_core.checkpoints.families.config import saved_here
from bertviz_core.checkpoints.families.family import GENERIC_TOKENIZER
from bertviz_core.checkpoints.families.tables import FAMILIES
from bertviz_core.checkpoints.files import damaged_file_error, read_json
from bertviz_core.checkpoints.keys import unsupported_value
from bertviz_core.checkpoints.tokenizers.options import TOKENIZER_CONFIG, added_tokens, read_options, token_text
from bertviz_core.checkpoints.tokenizers.pipelines import TOKENIZER_CLASSES, Options, TokenizerClass
from bertviz_core.errors import CheckpointError
from bertviz_core.model.config import Config
from bertviz_core.text.tokenizer import SpecialTokens, Tokenizer

WRONG_TOKENIZER = "Save the tokenizer that belongs to this model."
# Public checkpoints of these classes spell the same steps in many ways, so a difference there means nothing.
UNCOMPARED_CLASSES = ("XLMRobertaTokenizer", "CamembertTokenizer", "T5Tokenizer", "LlamaTokenizer", "Qwen2Tokenizer")

# The share of words with a capital. Cased vocabularies have a quarter or more, and others only some stray ones.
MIN_CASED_SHARE = 0.1


def read_tokenizer(
    path: Path, config: Config, special: SpecialTokens, hf_config: Mapping[str, Any] | None = None
) -> Tokenizer:
    """`special` are the family's default special tokens."""
    options, hf_config = read_options(path.parent), hf_config or {}
    name, spec = _class_of(options, special, hf_config)
    if name.startswith("LlamaTokenizer") and b'"ByteLevel"' in path.read_bytes():  # misnamed, as transformers knows
        name, spec = GENERIC_TOKENIZER, TOKENIZER_CLASSES[GENERIC_TOKENIZER]
    options = spec.defaults | options
    if path.name == "tokenizer.json":
        options |= {"add_bos_token": False, "add_eos_token": False}  # that file's post-processor adds them
        spec = replace(spec, build=None) if saved_here(hf_config) else spec  # a run goes on as it was trained
    try:
        stored = _read_stored(path)
        if spec.model not in ("", _model_type(stored)) or not (spec.build or path.name == "tokenizer.json"):
            raise unsupported_value(
                TOKENIZER_CONFIG, "tokenizer_class", name, f"That class cannot read this {path.name}. {WRONG_TOKENIZER}"
            )
        notes = list(_infer_casing(path, stored, options)) if spec.model == "WordPiece" else []
        pipeline = _build(path, spec, stored, options, config.vocab_size)
        if spec.build and path.name == "tokenizer.json" and name.removesuffix("Fast") not in UNCOMPARED_CLASSES:
            notes += _mismatch_notes(stored, pipeline, name)
        special = _special_tokens(pipeline, options, special)
        marks_segments = check_post_processor(pipeline, special) and "token_type_ids" in options.get(
            "model_input_names", ()
        )
    except CheckpointError:
        raise
    except Exception as error:  # tokenizers raises a plain Exception
        raise damaged_file_error(path, f"or its options are: {error}") from error

    given_segments = "token_type_ids" in options.get("model_input_names", ())
    if given_segments and not special.start and config.positions == "learned":  # GPT-2 would embed them as tokens
        raise unsupported_value(TOKENIZER_CONFIG, "model_input_names", options["model_input_names"])
    side = options.get("truncation_side") or (stored.get("truncation") or {}).get("direction", "right")
    length = options.get("model_max_length", options.get("max_len"))
    cut_at = int(min(length, config.max_tokens)) if isinstance(length, int | float) and length > 0 else None
    return Tokenizer(pipeline, config.max_tokens, special, marks_segments, cut_at, side.lower() == "left", notes)


def _class_of(options: Options, special: SpecialTokens, hf_config: Mapping[str, Any]) -> tuple[str, TokenizerClass]:
    alike = (family for family in FAMILIES.values() if family.special == special)
    family = FAMILIES.get(str(hf_config.get("model_type"))) or next(alike, None)
    default = family.tokenizer if family else GENERIC_TOKENIZER
    named = options.get("tokenizer_class") or hf_config.get("tokenizer_class")
    name = str(named) if named and not (family and family.forces_tokenizer) else default
    if (spec := TOKENIZER_CLASSES.get(name.removesuffix("Fast"))) is None:
        file = TOKENIZER_CONFIG if options.get("tokenizer_class") else "config.json"
        known = ", ".join(TOKENIZER_CLASSES).replace(GENERIC_TOKENIZER, f"{GENERIC_TOKENIZER}Fast")
        raise unsupported_value(file, "tokenizer_class", name, f"Choose a model whose tokenizer is one of {known}.")
    return name, spec


def _read_stored(path: Path) -> Options:
    """Any of the three forms, as tokenizer.json would hold it."""
    if path.name == "tokenizer.json":
        return read_json(path)
    if path.name == "vocab.json":
        vocabulary, merges = BPE.read_file(str(path), str(path.with_name("merges.txt")))
        return {"model": {"vocab": vocabulary, "merges": merges}}
    lines = path.read_text(encoding="utf-8-sig").removesuffix("\n").split("\n")
    if len(lines) < 2:
        raise damaged_file_error(path)
    return {"model": {"type": "WordPiece", "vocab": {token: index for index, token in enumerate(lines)}}}


def _model_type(stored: Options) -> str:
    model = stored["model"]
    return model.get("type") or ("BPE" if "merges" in model else "Unigram" if "unk_id" in model else "WordPiece")


def _infer_casing(path: Path, stored: Options, options: Options) -> Iterator[str]:
    """Our one departure from transformers, which would lower-case, and so never use a word with a capital."""
    tokens = stored["model"]["vocab"] if path.name == "vocab.txt" and "do_lower_case" not in options else ()
    initials = [token[0] for token in tokens if token.isalpha() and token[0].lower() != token[0].upper()]
    if sum(map(str.isupper, initials)) > max(1, MIN_CASED_SHARE * len(initials)):
        options["do_lower_case"] = False
        yield (
            "Its vocabulary has many capitals and nothing sets do_lower_case, so capitals are kept. transformers would "
            f"lower-case. Set do_lower_case in {TOKENIZER_CONFIG} to say how the model was trained."
        )


def _build(path: Path, spec: TokenizerClass, stored: Options, options: Options, vocab_size: int) -> Pipeline:
    """`vocab_size` is the number of the model's token embeddings."""
    if spec.build:
        pipeline = spec.build(stored["model"] | {"normalizer": stored.get("normalizer")}, options)
        if stored.get("post_processor"):
            processor_only = {
                "model": {"type": "BPE", "vocab": {}, "merges": []},
                "post_processor": stored["post_processor"],
            }
            pipeline.post_processor = Pipeline.from_str(json.dumps(processor_only)).post_processor
    elif stored["model"].get("dropout"):
        raise unsupported_value(
            path.name, "dropout", stored["model"]["dropout"], "It splits words at random. Set it to null."
        )
    else:
        pipeline = Pipeline.from_file(str(path))

    present = {token.content for token in pipeline.get_added_tokens_decoder().values()}
    listed = {token_text(token) for token in options.get("added_tokens_decoder", {}).values()}
    for token in added_tokens(path.parent, options, stored.get("added_tokens", [])):
        has_row = pipeline.token_to_id(token.content) is not None or pipeline.get_vocab_size() < vocab_size
        # People often name a pad token and give the model no vector for it. Such a token stays plain text.
        if (has_row or not token.special) and (token.content in listed or token.content not in present):
            pipeline.add_tokens([token])
    if (size := max(pipeline.get_vocab().values()) + 1) > vocab_size:
        raise CheckpointError(
            f"{path.name} has {size:,} tokens, but the model has vectors for {vocab_size:,}. {WRONG_TOKENIZER}"
        )
    for role in ("cls_token", "sep_token", "unk_token") if spec.defaults.get("cls_token") else ():
        if pipeline.token_to_id(token_text(options[role])) is None:
            raise CheckpointError(f"{path.name} has no {token_text(options[role])} token. {WRONG_TOKENIZER}")
    pipeline.post_processor = spec.post_processor(pipeline, options)
    pipeline.no_padding()
    pipeline.no_truncation()
    return pipeline


def _mismatch_notes(stored: Options, pipeline: Pipeline, name: str) -> Iterator[str]:
    for step in ("normalizer", "pre_tokenizer"):
        used = json.loads(made.__getstate__()) if (made := getattr(pipeline, step)) else {}
        steps = (stored.get(step) or {}).get("pretokenizers") or [stored.get(step) or {}]
        wanted = [item for one in steps if one.get("type") != "Digits" for item in one.items()]  # as SmolLM has
        if any(used.get(key) != value for key, value in wanted if key != "trim_offsets"):
            yield (
                f"The {step} in its tokenizer.json is not the one that {name} makes from {TOKENIZER_CONFIG}. As in "
                f"transformers, the latter counts. To use the former, set tokenizer_class to {GENERIC_TOKENIZER}Fast."
            )


def _special_tokens(pipeline: Pipeline, options: Options, defaults: SpecialTokens) -> SpecialTokens:
    registered = {token.content for token in pipeline.get_added_tokens_decoder().values()}

    def named(role: str, otherwise: str) -> str:
        return next((token for token in (token_text(options.get(role)), otherwise) if token in registered), "")

    if defaults.separator and not defaults.start:  # T5 only ends a text
        return defaults
    if not defaults.start:  # a causal LM has no [CLS], [SEP] or [MASK]
        return replace(defaults, pad=named("eos_token", defaults.pad) or defaults.pad)
    if len(frame := pipeline.encode("").tokens) != 2:
        why = "This model needs one token before the text and one after it."
        raise unsupported_value(
            "tokenizer.json", "post_processor", json.loads(pipeline.post_processor.__getstate__()), why
        )
    unknown = token_text(options.get("unk_token")) or getattr(pipeline.model, "unk_token", "") or defaults.unknown
    pad, mask = named("pad_token", defaults.pad) or defaults.pad, named("mask_token", defaults.mask) or defaults.mask
    return SpecialTokens(frame[0], frame[1], pad, mask, unknown)


def check_post_processor(pipeline: Pipeline, special: SpecialTokens) -> bool:
    """Whether a pair's second text gets segment 1. Any other order or numbering is refused."""
    alone, pair = pipeline.encode("a"), pipeline.encode("a", "a")
    first_comes_first = pair.ids[: len(alone)] == alone.ids and not (special.start and alone.sequence_ids[0] == 0)
    marked = pair.type_ids == [int(at >= len(alone)) for at in range(len(pair))]
    if not first_comes_first or (any(pair.type_ids) and not marked and special.start):
        raise unsupported_value("tokenizer.json", "post_processor", json.loads(pipeline.post_processor.__getstate__()))
    return marked
