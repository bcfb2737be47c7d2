"""Which input caused which output: delete each span of the input, and score the same output again.

A span's effect on an output token is that token's log-probability with the whole input, minus that with the span's
characters deleted and the input tokenized again. The output is held fixed, and a chat template stays whole.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import pandas as pd
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks import generation
from bertviz_core.analysis.tasks.output_scoring import greedy_output, output_log_probs
from bertviz_core.errors import EmptyTextError, ExplorerError, TextError, quoted
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.spans import sentence_spans, word_spans
from bertviz_core.text.user_input import is_visible, validate_text
from bertviz_core.text.words import Span

MAX_INPUT_TOKENS = 2500  # with the template. One layer's attention must still fit, in a model with no fused kernel.
SPLITTERS = {"sentence": sentence_spans, "word": word_spans}


class AttributionRequest(NamedTuple):
    text: str
    output: str | tuple[int, ...] | None = None  # a text or its ids; with None, the model writes it greedily
    by: str = "sentence"
    chat: bool = False
    max_new_tokens: int = 20
    within: Span | None = None  # only this part of the text is cut into spans


@dataclass(frozen=True, eq=False, repr=False)
class Attribution:
    model_name: str
    text: str
    output: str
    by: str
    chat: bool
    spans: list[Span]
    encoded: Encoded  # the output's tokens, with no end token
    log_probs: Tensor  # (output tokens,), with the whole input
    effects: Tensor  # (spans, output tokens). Above zero, the span makes the token likelier.

    def __repr__(self) -> str:
        return f"<Attribution of {self.output!r} to {len(self.spans)} spans, by {self.model_name}>"

    @property
    def ids(self) -> list[int]:
        return self.encoded.ids

    @property
    def tokens(self) -> list[str]:
        return self.encoded.labels

    def table(self, tokens: Sequence[int] | None = None) -> pd.DataFrame:
        """In the text's order: span, start, end, effect. The effect is on the whole output, or on these positions."""
        rows = [(self.text[start:end], start, end) for start, end in self.spans]
        effects = self.effects.double()[:, self._columns(tokens)].sum(dim=1)
        return pd.DataFrame(rows, columns=["span", "start", "end"]).assign(effect=effects.numpy())

    def log_probability(self, tokens: Sequence[int] | None = None, without: int | None = None) -> float:
        """Of the whole output or of these positions, with the whole input or `without` the span of that index."""
        log_probs = self.log_probs.double() - (0 if without is None else self.effects[without])
        return min(0.0, float(log_probs[self._columns(tokens)].sum()))

    def probability(self, tokens: Sequence[int] | None = None, without: int | None = None) -> float:
        return math.exp(self.log_probability(tokens, without))

    def _columns(self, tokens: Sequence[int] | None) -> list[int]:
        return list(range(len(self.ids)) if tokens is None else tokens)


def prompt_ids(model: LoadedModel, text: str, chat: bool) -> list[int]:
    """As `encode_prompt`, but of any length. With no token at all, the model reads that a document has ended."""
    read = generation.chat_template(model).apply(text) if chat else text
    ids = model.tokenizer.pipeline.encode(read, add_special_tokens=not chat).ids
    return ids or [*model.generation_config.eos_ids, model.tokenizer.pad_id][:1]


def input_spans(request: AttributionRequest) -> list[Span]:
    if request.by not in SPLITTERS:
        raise ExplorerError(f"`by` must be “sentence” or “word”, not {quoted(request.by)}.")
    within = request.within or (0, len(request.text))
    is_pair = isinstance(within, Sequence) and len(within) == 2 and all(isinstance(one, Integral) for one in within)
    if not (is_pair and 0 <= within[0] < within[1] <= len(request.text)):
        raise ExplorerError(f"`within` must be a start and an end among the text's characters, not {quoted(within)}.")
    first, last = map(int, within)
    return [(first + start, first + end) for start, end in SPLITTERS[request.by](request.text[first:last])]


def _given_output(model: LoadedModel, output: str | Sequence[int]) -> list[int]:
    if isinstance(output, str):
        ids = model.tokenizer.output_ids(validate_text(output))
    else:
        ids = list(generation.validate_ids(model, output))
    if not ids:
        raise EmptyTextError("The output is empty. Give some words, or leave it to the model to write them.")
    if len(ids) > generation.MAX_NEW_TOKENS:
        raise TextError(
            f"The output has {len(ids):,} tokens, and the limit is {generation.MAX_NEW_TOKENS}. Shorten it."
        )
    return ids


def _check_room(model: LoadedModel, prompt: int, output: int) -> None:
    context = model.config.context_length or model.config.max_tokens
    if prompt > MAX_INPUT_TOKENS:
        raise TextError(f"The input has {prompt:,} tokens, and the limit is {MAX_INPUT_TOKENS:,}. Shorten it.")
    if (max(prompt, output) if model.network.decoder else prompt + output) > context:
        raise TextError(
            f"The input has {prompt:,} tokens and the output {output:,}, but {model.name} has room for {context:,}. "
            "Shorten them, or choose a model with a longer context."
        )


def _written_output(
    model: LoadedModel, prompt: list[int], count: int, lead: list[int], progress: Progress
) -> list[int]:
    ids = greedy_output(model, prompt, count, progress)
    ids = ids[len(lead) : -1 if ids[-1] in model.generation_config.eos_ids else None]
    if not ids:
        raise TextError(f"{model.name} ends at once here, so there is no output to explain. Give one of your own.")
    return ids


def attribute(model: LoadedModel, request: AttributionRequest, progress: Progress = no_progress) -> Attribution:
    generation.require_decoder(model)
    if not is_visible(text := validate_text(request.text)):
        raise EmptyTextError("There is nothing to read yet. Type a sentence.")
    spans, prompt = input_spans(request), prompt_ids(model, text, request.chat)
    forced = model.generation_config.forced_bos_id if model.network.decoder else None
    lead = [] if forced is None else [forced]  # as BART's <s>: every output starts with it, so it is not scored
    if request.output is None:
        _check_room(model, len(prompt), count := generation.check_max_new_tokens(request.max_new_tokens))
        ids = _written_output(model, prompt, count, lead, progress)
    else:
        ids = _given_output(model, request.output)

    prompts = [prompt, *(prompt_ids(model, text[:start] + text[end:], request.chat) for start, end in spans)]
    _check_room(model, max(map(len, prompts)), len(lead) + len(ids))  # a deletion can add a token
    log_probs = output_log_probs(model, prompts, lead + ids, progress)[:, len(lead) :]
    output = request.output if isinstance(request.output, str) else model.tokenizer.pipeline.decode(ids, False)
    encoded, effects = model.tokenizer.as_text(ids), log_probs[0] - log_probs[1:]
    return Attribution(
        model.name, text, output, request.by, request.chat, spans, encoded, log_probs[0].clone(), effects
    )
