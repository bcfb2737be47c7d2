"""The tokenizer classes of transformers that we follow. Each makes its pipeline from a vocabulary and the options."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers, processors
from tokenizers import Tokenizer as Pipeline

from bertviz_core.checkpoints.families.family import GENERIC_TOKENIZER
from bertviz_core.checkpoints.tokenizers.options import token_text

Options = dict[str, Any]

# Qwen's pre-tokenizer: its merges were learned on text that was split by exactly this pattern.
QWEN_SPLIT_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def _wordpiece(model: Options, options: Options) -> Pipeline:
    pipeline = Pipeline(models.WordPiece(model["vocab"], unk_token=token_text(options["unk_token"])))
    pipeline.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=options.get("tokenize_chinese_chars", True),
        strip_accents=options.get("strip_accents"),
        lowercase=options.get("do_lower_case", True),
    )
    pipeline.pre_tokenizer, pipeline.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
    return pipeline


def _merges(model: Options) -> list[Any]:
    return [tuple(merge.split(" ") if isinstance(merge, str) else merge) for merge in model["merges"]]


def _byte_level_bpe(model: Options, options: Options) -> Pipeline:
    pipeline = Pipeline(models.BPE(model["vocab"], _merges(model)))
    pipeline.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=bool(options.get("add_prefix_space")))
    pipeline.decoder = decoders.ByteLevel()
    return pipeline


def _qwen_bpe(model: Options, options: Options) -> Pipeline:
    pipeline = _byte_level_bpe(model, options)
    pipeline.normalizer = normalizers.NFC()
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=bool(options.get("add_prefix_space")), use_regex=False)
    pipeline.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(QWEN_SPLIT_PATTERN), "isolated"), as_bytes]
    )
    return pipeline


def _llama_bpe(model: Options, options: Options) -> Pipeline:
    pipeline = Pipeline(models.BPE(model["vocab"], _merges(model), fuse_unk=True, byte_fallback=True))
    spaced = options.get("add_prefix_space") is not False
    prepend_scheme = "never" if not spaced else "always" if options.get("legacy") else "first"
    pipeline.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=prepend_scheme, split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", int(spaced))]
    pipeline.decoder = decoders.Sequence(steps)
    return pipeline


def _unigram(model: Options, options: Options, unk_id: int = 3) -> Pipeline:
    """SentencePiece. `model` also brings tokenizer.json's normalizer, of which only precompiled_charsmap is used."""
    pipeline = Pipeline(models.Unigram([tuple(entry) for entry in model["vocab"]], unk_id))
    normalizer = model.get("normalizer") or {}
    if tables := [step for step in normalizer.get("normalizers", [normalizer]) if step.get("precompiled_charsmap")]:
        pipeline.normalizer = normalizers.Precompiled(base64.b64decode(tables[0]["precompiled_charsmap"]))
    prepend_scheme = "always" if options.get("add_prefix_space", True) else "never"
    metaspace = pre_tokenizers.Metaspace(prepend_scheme=prepend_scheme)
    pipeline.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), metaspace])
    pipeline.decoder = decoders.Metaspace(prepend_scheme=prepend_scheme)
    return pipeline


def _camembert_unigram(model: Options, options: Options) -> Pipeline:
    unknown = (index for index, (token, _) in enumerate(model["vocab"]) if token == token_text(options["unk_token"]))
    return _unigram(model, options, next(unknown, 0))


def _t5_unigram(model: Options, options: Options) -> Pipeline:
    sentinels = [f"<extra_id_{index}>" for index in range(options.get("extra_ids", 100))]
    options.setdefault("additional_special_tokens", sentinels)
    return _unigram(model, {}, unk_id=2)


def _with_id(pipeline: Pipeline, options: Options, role: str) -> tuple[str, Any]:
    return token_text(options[role]), pipeline.token_to_id(token_text(options[role]))


def _bert_processor(pipeline: Pipeline, options: Options) -> Any:
    return processors.BertProcessing(_with_id(pipeline, options, "sep_token"), _with_id(pipeline, options, "cls_token"))


def _roberta_processor(pipeline: Pipeline, options: Options) -> Any:
    separator, start = _with_id(pipeline, options, "sep_token"), _with_id(pipeline, options, "cls_token")
    trim, space = options.get("trim_offsets", True), bool(options.get("add_prefix_space"))
    return processors.RobertaProcessing(separator, start, trim, space)


def _xlm_roberta_processor(pipeline: Pipeline, options: Options) -> Any:
    end, start = _with_id(pipeline, options, "eos_token"), _with_id(pipeline, options, "bos_token")
    return processors.RobertaProcessing(end, start, trim_offsets=False, add_prefix_space=False)


def _t5_processor(pipeline: Pipeline, options: Options) -> Any:
    end = ("</s>", _with_id(pipeline, options, "eos_token")[1])
    return processors.TemplateProcessing("$A </s>", "$A </s> $B </s>", [end])


def _stored_processor(pipeline: Pipeline, options: Options) -> Any:
    """The post-processor of tokenizer.json, or else one that adds the BOS and EOS tokens that the options ask for."""
    if pipeline.post_processor:
        return pipeline.post_processor
    before, after = (
        [_with_id(pipeline, options, role)] if options.get(f"add_{role}") and options.get(role) else []
        for role in ("bos_token", "eos_token")
    )

    def template(text: str, segment: int) -> list[str]:
        return [f"{part}:{segment}" for part in (*dict(before), text, *dict(after))]

    first = template("$A", 0)
    return processors.TemplateProcessing(first, first + template("$B", 1), before + after)


@dataclass(frozen=True)
class TokenizerClass:
    model: str  # the kind of vocabulary that it reads; "" for any
    build: Callable[[Options, Options], Pipeline] | None  # None takes tokenizer.json as it is
    post_processor: Callable[[Pipeline, Options], Any]
    defaults: Options


BERT_TOKENS = {f"{role}_token": f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")}
ROBERTA_TOKENS = {f"{role}_token": f"<{role}>" for role in ("unk", "pad", "mask")} | {
    **dict.fromkeys(["bos_token", "cls_token"], "<s>"),
    **dict.fromkeys(["eos_token", "sep_token"], "</s>"),
}
GPT2_TOKENS = dict.fromkeys(["unk_token", "bos_token", "eos_token"], "<|endoftext|>")
T5_TOKENS = {"eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"}
LLAMA_TOKENS = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
QWEN_TOKENS = dict.fromkeys(["unk_token", "eos_token", "pad_token"], "<|endoftext|>")
WITH_SEGMENTS = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}


TOKENIZER_CLASSES = {  # each also under its name with "Fast"
    "BertTokenizer": TokenizerClass("WordPiece", _wordpiece, _bert_processor, BERT_TOKENS | WITH_SEGMENTS),
    "DistilBertTokenizer": TokenizerClass("WordPiece", _wordpiece, _bert_processor, BERT_TOKENS),
    "RobertaTokenizer": TokenizerClass("BPE", _byte_level_bpe, _roberta_processor, ROBERTA_TOKENS),
    "GPT2Tokenizer": TokenizerClass("BPE", _byte_level_bpe, _stored_processor, GPT2_TOKENS),
    "XLMRobertaTokenizer": TokenizerClass("Unigram", _unigram, _xlm_roberta_processor, ROBERTA_TOKENS),
    "CamembertTokenizer": TokenizerClass("Unigram", _camembert_unigram, _xlm_roberta_processor, ROBERTA_TOKENS),
    "T5Tokenizer": TokenizerClass("Unigram", _t5_unigram, _t5_processor, T5_TOKENS),
    "LlamaTokenizer": TokenizerClass("BPE", _llama_bpe, _stored_processor, LLAMA_TOKENS),
    "Qwen2Tokenizer": TokenizerClass("BPE", _qwen_bpe, _stored_processor, QWEN_TOKENS),
    **dict.fromkeys([GENERIC_TOKENIZER, "TokenizersBackend"], TokenizerClass("", None, _stored_processor, {})),
}
TOKENIZER_CLASSES["ElectraTokenizer"] = TOKENIZER_CLASSES["BertTokenizer"]
