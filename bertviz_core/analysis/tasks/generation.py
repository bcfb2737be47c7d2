"""Autoregressive generation: compute the next token's logits, sample a token, append it, and repeat."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks.incremental_decoding import BridgedDecoder, IncrementalDecoder
from bertviz_core.analysis.trace import Trace, trace
from bertviz_core.errors import CheckpointError, ExplorerError, MissingHeadError, TextError, quoted, whole_number
from bertviz_core.model.sampling import GenerationConfig, SamplingParams, greedy_token, sample_token
from bertviz_core.text.chat import ChatTemplate
from bertviz_core.text.encoded import Encoded

if TYPE_CHECKING:
    import pandas as pd

MAX_NEW_TOKENS = 256
MAX_CANDIDATES = 8


class GenerationRequest(NamedTuple):
    text: str
    max_new_tokens: int = 20
    sampling: SamplingParams = SamplingParams()
    chat: bool = False
    picks: tuple[tuple[int, int], ...] = ()  # (step from 0, token id): where the user chose in the model's place


class TokenCandidate(NamedTuple):
    token_id: int
    token: str
    rank: int  # from 1
    probability: float  # the model's own
    tempered: float  # after the checkpoint's logits processors and the temperature
    chance: float  # of being sampled, after top-k and top-p too
    ruled_out: bool  # by the checkpoint's generation config
    cut_by: str  # if it has no chance: "rules", "temperature", "top-k" or "top-p"


class GenerationStep(NamedTuple):
    chosen: TokenCandidate
    candidates: list[TokenCandidate]  # the likeliest, and the chosen one
    pool_size: int  # how many tokens could be sampled
    picked: bool  # by the user

    def remaining_mass(self) -> list[float]:
        """The probability, the tempered one and the chance of all tokens that are not among the candidates."""
        shares = zip(*((one.probability, one.tempered, one.chance) for one in self.candidates), strict=True)
        return [max(0.0, 1 - sum(column)) for column in shares]


@dataclass(frozen=True, eq=False, repr=False)
class Generation:
    """`text` and `ids` are the new tokens alone, with the end token if it came. `plain` has no such marks."""

    text: str
    plain: str
    ids: list[int]
    trace: Trace  # of the whole. An encoder-decoder's is of the input, and has `decoder` and `cross_attention`.
    prompt: Encoded
    steps: list[GenerationStep]
    ended: bool  # by its end token, and not at max_new_tokens
    notes: tuple[str, ...] = ()  # caveats about the checkpoint's generation config

    def __repr__(self) -> str:
        return f"<{len(self.ids)} tokens by {self.trace.model_name}: {self.text!r}>"

    def step_attention(self) -> Tensor:
        """(layers, heads, steps, tokens): the attention at each step; in an encoder-decoder, the cross-attention."""
        if self.trace.cross_attention is not None:
            return self.trace.cross_attention
        return self.trace.attention[:, :, len(self.prompt) - 1 : -1]

    def table(self) -> "pd.DataFrame":
        """A row for each step (from 1) and candidate: token, rank, probability, tempered, chance, written."""
        import pandas as pd

        rows = [(at, *one, one == step.chosen) for at, step in enumerate(self.steps, 1) for one in step.candidates]
        return pd.DataFrame(rows, columns=["step", *TokenCandidate._fields, "written"])


def chat_template(model: LoadedModel) -> ChatTemplate:
    if model.chat is None:
        raise MissingHeadError(f"{model.name} has no chat template. SmolLM2-135M-Instruct has one.")
    return model.chat


def require_decoder(model: LoadedModel) -> None:
    if not model.can_generate:
        raise model.network.missing_head_error(
            "decoder", f"{model.name} reads, but cannot write: it has no decoder. distilgpt2 and t5-small can."
        )


def checked_generation_config(model: LoadedModel) -> GenerationConfig:
    require_decoder(model)
    if model.generation_config.refusal:
        raise CheckpointError(f"{model.name} cannot write here. {model.generation_config.refusal}")
    return model.generation_config


def check_max_new_tokens(count: int) -> int:
    return whole_number("max_new_tokens", count, 1, MAX_NEW_TOKENS)


def validate_ids(model: LoadedModel, ids: Iterable[int]) -> tuple[int, ...]:
    given, last = list(ids) if isinstance(ids, Iterable) else [ids], model.config.vocab_size - 1
    if wrong := [one for one in given if not (isinstance(one, Integral) and 0 <= int(one) <= last)]:
        raise ExplorerError(f"{quoted(wrong[0])} is no token's id: {model.name} has those from 0 to {last:,}.")
    return tuple(map(int, given))


def encode_prompt(model: LoadedModel, text: str, chat: bool) -> Encoded:
    """The tokens that the model is given. A template's own are marked as special."""
    tokenizer = model.tokenizer
    typed = tokenizer.encode_as_typed(text)
    if not chat:
        return typed
    template = chat_template(model)
    wrapped = template.apply(text)
    encoding = tokenizer.pipeline.encode(wrapped, add_special_tokens=False)
    before = template.apply("\0").partition("\0")[0]
    start = max(wrapped.find(text.strip(), len(before)), 0)
    added = [not (end > start and begin < start + len(text.strip())) for begin, end in encoding.offsets]
    return replace(tokenizer.from_ids(encoding.ids), special=added)


def _check_length(model: LoadedModel, request: GenerationRequest, prompt: Encoded) -> int:
    count, limit = check_max_new_tokens(request.max_new_tokens), model.config.max_tokens
    used = len(prompt) + (0 if model.network.decoder else count)
    if max(used, count) > limit:
        raise TextError(
            f"The text has {len(prompt):,} tokens and {count} more are asked for, but the model has room for "
            f"{limit:,}. Shorten the text, or ask for fewer."
        )
    return count


def _filtered_by(
    sampling: SamplingParams, processed: Tensor, tempered: Tensor, probs: Tensor, ids: list[int]
) -> list[str]:
    """For each id, the first stage that sets its probability to 0, if one does."""
    after_k = probs if sampling.top_p in (None, 1) else replace(sampling, top_p=None).apply_top_k_top_p(tempered)
    left = torch.stack([~processed[ids].isneginf(), tempered[ids] > 0, after_k[ids] > 0, probs[ids] > 0], dim=1)
    return [("rules", "temperature", "top-k", "top-p", "")[[*stages, False].index(False)] for stages in left.tolist()]


def sample_step(
    model: LoadedModel,
    logits: Tensor,
    processed: Tensor,
    sampling: SamplingParams,
    uniform_draw: float,
    pick: int | None,
    previous_id: int,
) -> GenerationStep:
    """One step: apply the temperature, top-k and top-p, and sample a token, unless the user has picked one."""
    if pick is not None and not 0 <= pick < len(logits):
        raise ExplorerError(f"{model.name} writes the ids from 0 to {len(logits) - 1:,}, so {pick} cannot be picked.")
    tempered = sampling.apply_temperature(processed)
    probs = sampling.apply_top_k_top_p(tempered)
    chosen = (
        pick
        if pick is not None
        else sample_token(probs, uniform_draw)
        if sampling.temperature
        else greedy_token(processed)
    )
    ids = list(dict.fromkeys([*logits.topk(min(MAX_CANDIDATES, len(logits))).indices.tolist(), chosen]))
    top = logits[ids].tolist()
    ranks = [1 + sum(other > own for other in top) for own in top[:MAX_CANDIDATES]]
    ranks += [1 + int((logits > own).sum()) for own in top[MAX_CANDIDATES:]]
    columns = (logits.softmax(dim=0)[ids], tempered[ids], probs[ids], processed[ids].isneginf())
    names = [model.tokenizer.label(token_id, previous_id) for token_id in ids]
    cuts = _filtered_by(sampling, processed, tempered, probs, ids)
    candidates = list(map(TokenCandidate, ids, names, ranks, *(column.tolist() for column in columns), cuts))
    return GenerationStep(candidates[ids.index(chosen)], candidates, int(probs.count_nonzero()), pick is not None)


@torch.no_grad()
def generate(model: LoadedModel, request: GenerationRequest, progress: Progress = no_progress) -> Generation:
    generation_config = checked_generation_config(model)
    prompt, picks = encode_prompt(model, request.text, request.chat), dict(request.picks)
    count = _check_length(model, request, prompt)
    source = trace(model, prompt) if model.network.decoder else None
    decoder = (IncrementalDecoder if model.is_native else BridgedDecoder)(
        model, source.hidden[-1:].to(model.device) if source else None
    )

    new, steps = [model.config.decoder_start_id] if source else prompt.ids, list[GenerationStep]()
    for done, uniform_draw in enumerate(request.sampling.uniform_draws(count)):
        progress(done, count)
        logits = model.check_finite(decoder.step(new)).cpu()
        processed = generation_config.process_logits(logits, decoder.ids, done, is_last=done == count - 1)
        steps.append(
            sample_step(model, logits, processed, request.sampling, uniform_draw, picks.get(done), decoder.ids[-1])
        )
        new = [steps[-1].chosen.token_id]
        if new[0] in generation_config.eos_ids:
            break
    return _make_generation(model, prompt, source, decoder, steps)


def _make_generation(
    model: LoadedModel, prompt: Encoded, source: Trace | None, decoder: IncrementalDecoder, steps: list[GenerationStep]
) -> Generation:
    ids, tokenizer = [step.chosen.token_id for step in steps], model.tokenizer
    if source is None:
        decoder.step(ids[-1:], return_logits=False)  # so that the last token has its row too
    whole = Trace(model.name, tokenizer.from_ids(decoder.ids), decoder.attention(), decoder.hidden())
    if source:
        whole = replace(
            source, decoder=whole, output=tokenizer.from_ids(ids), cross_attention=decoder.cross_attention()
        )
    text, plain = (tokenizer.pipeline.decode(ids, skip_special_tokens=skip) for skip in (False, True))
    return Generation(
        text,
        plain,
        ids,
        whole,
        prompt,
        steps,
        ids[-1] in model.generation_config.eos_ids,
        model.generation_config.notes,
    )
