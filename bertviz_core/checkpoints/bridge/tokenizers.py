"""Our tokenizer from one of transformers: for a model in memory, and for files that `tokenizers` cannot read."""

import copy
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tokenizers
import transformers

from bertviz_core.checkpoints.bridge.models import transformers_errors
from bertviz_core.checkpoints.families.config import REMOTE_CODE_NOTE
from bertviz_core.checkpoints.keys import unsupported_value
from bertviz_core.checkpoints.tokenizers.loading import WRONG_TOKENIZER, check_post_processor
from bertviz_core.checkpoints.tokenizers.options import TOKENIZER_CONFIG, read_options
from bertviz_core.errors import CheckpointError, NoInternalsError, quoted
from bertviz_core.model.config import Config
from bertviz_core.text.tokenizer import SpecialTokens, Tokenizer

TEST_TEXTS = (("The owls hunt, 12 times.", None), ("a b", "It was."))


def load_hf_tokenizer(folder: Path) -> Any:
    options = read_options(folder)
    name = str(options.get("tokenizer_class") or "AutoTokenizer")
    if not any(hasattr(transformers, known) for known in (name, name.removesuffix("Fast"))):
        raise unsupported_value(
            TOKENIZER_CONFIG,
            "tokenizer_class",
            name,
            REMOTE_CODE_NOTE if options.get("auto_map") else "No such class is known.",
        )
    with transformers_errors("read its tokenizer"):
        return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False, local_files_only=True)


def gives_segments(hf_tokenizer: Any) -> bool:
    return "token_type_ids" in hf_tokenizer.model_input_names


class SlowPipeline:
    """A `tokenizers` pipeline for a "slow" tokenizer: its Python code splits the text, and a table gives the ids."""

    def __init__(self, hf_tokenizer: Any) -> None:
        self.hf_tokenizer = hf_tokenizer
        self.table = tokenizers.Tokenizer(tokenizers.models.WordLevel(hf_tokenizer.get_vocab(), hf_tokenizer.unk_token))
        self.table.add_special_tokens(hf_tokenizer.all_special_tokens)
        self.table.post_processor = self._post_processor()

    def _post_processor(self) -> Any:
        first, second = (
            self.hf_tokenizer.convert_ids_to_tokens(self.hf_tokenizer(*texts)["input_ids"]) for texts in ("a", "aa")
        )
        size, types = (
            len(self.hf_tokenizer.tokenize("a")),
            self.hf_tokenizer("a", "a", return_token_type_ids=True)["token_type_ids"],
        )

        def template(tokens: list[str], marks: Sequence[int]) -> list[str]:
            texts = iter(["$A", *[""] * (size - 1), "$B", *[""] * (size - 1)])
            parts = (token if token in frame else next(texts) for token in tokens)
            return [f"{part}:{mark}" for part, mark in zip(parts, marks, strict=False) if part]

        frame = set(second) - set(self.hf_tokenizer.tokenize("a")) - {self.hf_tokenizer.unk_token}
        named = [(token, self.table.token_to_id(token)) for token in frame]
        return tokenizers.processors.TemplateProcessing(
            template(first, [0] * len(first)), template(second, types), named
        )

    def __getattr__(self, name: str) -> Any:
        if name == "table":  # while it is being copied
            raise AttributeError(name)
        return getattr(self.table, name)

    def encode(self, text: Any, pair: str | None = None, is_pretokenized: bool = False, **options: Any) -> Any:
        if is_pretokenized:
            raise NoInternalsError("This model's tokenizer cannot keep a treebank's words apart. Choose another model.")
        first, second = [None if part is None else self.hf_tokenizer.tokenize(part) for part in (text, pair)]
        return self.table.encode(first, second, is_pretokenized=True, **options)

    def add_special_tokens(self, tokens: list[Any]) -> None:
        self.hf_tokenizer.add_tokens(tokens, special_tokens=True)
        self.table.add_special_tokens(tokens)

    def decode(self, ids: list[int], skip_special_tokens: bool = True) -> str:
        return self.hf_tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)


class SlowTokenizer(Tokenizer):
    def output_ids(self, text: str) -> list[int]:
        """Marian cuts the target language in another way. Asking for that switches the tokenizer, so a copy is used."""
        pipeline: Any = self.pipeline
        return copy.deepcopy(pipeline.hf_tokenizer)(text_target=text, add_special_tokens=False)["input_ids"]

    def _spans(self, text: str, part: tokenizers.Encoding) -> list[tuple[int, int]]:
        """Each piece is looked for where the last one ended. An unknown one reaches to the next, or its word's end."""
        pieces = [re.sub("^##|@@$|</w>$|␣", "", self.token(token_id)) for token_id in part.ids]
        spans, end = [], 0
        for letters, following in zip(pieces, [*pieces[1:], ""], strict=True):
            start = len(text) - len(text[end:].lstrip())
            unknown = rf"\S+?(?=\s|$|{re.escape(following or ' ')})"
            found = re.compile(f"{re.escape(letters)}|{unknown}|", re.IGNORECASE).match(text, start)
            spans.append((start, end := found.end() if found else start))
        return spans


def convert(hf_tokenizer: Any, config: Config) -> Tokenizer:
    """Our tokenizer, from a copy of `hf_tokenizer`."""
    if not isinstance(hf_tokenizer, transformers.PreTrainedTokenizerBase):
        raise CheckpointError(
            f"The tokenizer must be one of transformers, a hub id or a folder, not {quoted(hf_tokenizer)}."
        )
    with transformers_errors("lend its tokenizer"):
        fast = isinstance(getattr(hf_tokenizer, "backend_tokenizer", None), tokenizers.Tokenizer)
        hf_tokenizer = copy.deepcopy(hf_tokenizer)
        pipeline: Any = hf_tokenizer.backend_tokenizer if fast else SlowPipeline(hf_tokenizer)
        pipeline.no_padding()
        pipeline.no_truncation()
        special = _special_tokens(hf_tokenizer, pipeline, config)
        marks = config.segments > 1 and gives_segments(hf_tokenizer) and check_post_processor(pipeline, special)
        length = int(min(hf_tokenizer.model_max_length, config.max_tokens))
        options = (special, marks, length, hf_tokenizer.truncation_side == "left")
        ours = (Tokenizer if fast else SlowTokenizer)(pipeline, config.max_tokens, *options)
        agrees = all(pipeline.encode(*texts).ids == hf_tokenizer(*texts)["input_ids"] for texts in TEST_TEXTS)
    if not agrees or hf_tokenizer.split_special_tokens or getattr(pipeline.model, "dropout", None):
        raise unsupported_value(
            TOKENIZER_CONFIG,
            "tokenizer_class",
            type(hf_tokenizer).__name__,
            "It frames or cuts a text in a way of its own.",
        )
    spare = set(hf_tokenizer.all_special_ids) - set(hf_tokenizer("a", "a")["input_ids"])
    if (size := max(set(pipeline.get_vocab().values()) - spare) + 1) > config.vocab_size:
        raise CheckpointError(
            f"Its tokenizer has {size:,} tokens, but the model has vectors for {config.vocab_size:,}. {WRONG_TOKENIZER}"
        )
    return ours


def _special_tokens(hf_tokenizer: Any, pipeline: Any, config: Config) -> SpecialTokens:
    if config.is_causal_lm:
        return SpecialTokens("", "", hf_tokenizer.eos_token or "", "", "")
    framed = pipeline.encode("a")
    start, end = (framed.tokens[at] if framed.special_tokens_mask[at] else "" for at in (0, -1))
    has_row = hf_tokenizer.pad_token and hf_tokenizer.pad_token_id < config.vocab_size
    pad = hf_tokenizer.pad_token if has_row else ""
    return SpecialTokens(start if end else "", end, pad, hf_tokenizer.mask_token or "", hf_tokenizer.unk_token or "")
