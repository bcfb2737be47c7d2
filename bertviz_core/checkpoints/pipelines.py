"""The tokenizer classes of transformers that we follow. Each makes its pipeline from a vocabulary and the options."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tokenizers import Tokenizer as Pipeline
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

from bertviz_core.checkpoints.tokenizer_options import spelling

Options = dict[str, Any]


def _word_pieces(model: Options, options: Options) -> Pipeline:
    pipeline = Pipeline(models.WordPiece(model["vocab"], unk_token=spelling(options["unk_token"])))
    pipeline.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=options.get("tokenize_chinese_chars", True),
        strip_accents=options.get("strip_accents"),
        lowercase=options.get("do_lower_case", True),
    )
    pipeline.pre_tokenizer, pipeline.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
    return pipeline


def _byte_pairs(model: Options, options: Options) -> Pipeline:
    merges: list[Any] = [tuple(merge.split(" ") if isinstance(merge, str) else merge) for merge in model["merges"]]
    pipeline = Pipeline(models.BPE(model["vocab"], merges))
    pipeline.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=bool(options.get("add_prefix_space")))
    pipeline.decoder = decoders.ByteLevel()
    return pipeline


def _with_id(pipeline: Pipeline, options: Options, role: str) -> tuple[str, Any]:
    return spelling(options[role]), pipeline.token_to_id(spelling(options[role]))


def _bert_frame(pipeline: Pipeline, options: Options) -> Any:
    return processors.BertProcessing(_with_id(pipeline, options, "sep_token"), _with_id(pipeline, options, "cls_token"))


def _roberta_frame(pipeline: Pipeline, options: Options) -> Any:
    separator, start = _with_id(pipeline, options, "sep_token"), _with_id(pipeline, options, "cls_token")
    trim, space = options.get("trim_offsets", True), bool(options.get("add_prefix_space"))
    return processors.RobertaProcessing(separator, start, trim, space)


def _stored_frame(pipeline: Pipeline, options: Options) -> Any:
    """That of tokenizer.json, or else each text between the tokens that the options ask for."""
    if pipeline.post_processor:
        return pipeline.post_processor
    before, after = (
        [_with_id(pipeline, options, role)] if options.get(f"add_{role}") and options.get(role) else []
        for role in ("bos_token", "eos_token")
    )

    def framed(text: str, segment: int) -> list[str]:
        return [f"{part}:{segment}" for part in (*dict(before), text, *dict(after))]

    first = framed("$A", 0)
    return processors.TemplateProcessing(first, first + framed("$B", 1), before + after)


@dataclass(frozen=True)
class TokenizerClass:
    model: str  # the kind of vocabulary that it reads; "" for any
    build: Callable[[Options, Options], Pipeline] | None  # None takes tokenizer.json as it is
    frame: Callable[[Pipeline, Options], Any]
    defaults: Options


BERT_TOKENS = {f"{role}_token": f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")}
ROBERTA_TOKENS = {f"{role}_token": f"<{role}>" for role in ("unk", "pad", "mask")} | {
    **dict.fromkeys(["bos_token", "cls_token"], "<s>"),
    **dict.fromkeys(["eos_token", "sep_token"], "</s>"),
}
GPT2_TOKENS = dict.fromkeys(["unk_token", "bos_token", "eos_token"], "<|endoftext|>")
WITH_SEGMENTS = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
AS_STORED = "PreTrainedTokenizer"

TOKENIZER_CLASSES = {  # each also under its name with "Fast"
    "BertTokenizer": TokenizerClass("WordPiece", _word_pieces, _bert_frame, BERT_TOKENS | WITH_SEGMENTS),
    "DistilBertTokenizer": TokenizerClass("WordPiece", _word_pieces, _bert_frame, BERT_TOKENS),
    "RobertaTokenizer": TokenizerClass("BPE", _byte_pairs, _roberta_frame, ROBERTA_TOKENS),
    "GPT2Tokenizer": TokenizerClass("BPE", _byte_pairs, _stored_frame, GPT2_TOKENS),
    **dict.fromkeys([AS_STORED, "TokenizersBackend"], TokenizerClass("", None, _stored_frame, {})),
}
TOKENIZER_CLASSES["ElectraTokenizer"] = TOKENIZER_CLASSES["BertTokenizer"]
