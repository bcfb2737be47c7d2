"""How a model writes: score every token, choose one, add it to the text, and do the same again."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from bertviz_core.analysis.pens import BridgedPen, Pen
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.reader import Reader
from bertviz_core.analysis.trace import Trace, trace
from bertviz_core.errors import CheckpointError, ExplorerError, MissingHeadError, TextError, quoted
from bertviz_core.model.sampling import SamplingParams, greedy_token, sample_token
from bertviz_core.text.encoded import Encoded

if TYPE_CHECKING:
    import pandas as pd

MAX_NEW_TOKENS = 256
CANDIDATES = 8


class Request(NamedTuple):
    text: str
    max_new_tokens: int = 20
    sampling: SamplingParams = SamplingParams()
    chat: bool = False
    picks: tuple[tuple[int, int], ...] = ()  # (step from 0, token id): where the user chose in the model's place


class Candidate(NamedTuple):
    token_id: int
    token: str
    rank: int  # from 1
    probability: float  # the model's own
    tempered: float  # after the checkpoint's rules and the temperature
    chance: float  # of being written, after top-k and top-p too
    ruled_out: bool  # by the checkpoint's rules
    cut_by: str  # if it has no chance: "rules", "temperature", "top-k" or "top-p"


class Step(NamedTuple):
    chosen: Candidate
    candidates: list[Candidate]  # the likeliest, and the chosen one
    in_the_draw: int  # how many tokens had a chance
    picked: bool  # by the user

    def rest(self) -> list[float]:
        """The probability, the tempered one and the chance of all tokens that are not among the candidates."""
        shares = zip(*((one.probability, one.tempered, one.chance) for one in self.candidates), strict=True)
        return [max(0.0, 1 - sum(column)) for column in shares]


@dataclass(frozen=True, eq=False, repr=False)
class Written:
    """`text` and `ids` are the new tokens alone, with the end token if it came. `plain` has no such marks."""

    text: str
    plain: str
    ids: list[int]
    trace: Trace  # of the whole. An encoder-decoder's is of the input, and has `decoder` and `cross_attention`.
    prompt: Encoded
    steps: list[Step]
    ended: bool  # by its end token, and not for want of room
    notes: tuple[str, ...] = ()  # what is unknown about how the model should write

    def __repr__(self) -> str:
        return f"<{len(self.ids)} tokens by {self.trace.model_name}: {self.text!r}>"

    def looks(self) -> Tensor:
        """(layers, heads, steps, tokens): where it looked to write each token; with a decoder, in the input."""
        if self.trace.cross_attention is not None:
            return self.trace.cross_attention
        return self.trace.attention[:, :, len(self.prompt) - 1 : -1]

    def table(self) -> "pd.DataFrame":
        """A row for each step (from 1) and candidate: token, rank, probability, tempered, chance, written."""
        import pandas as pd

        rows = [(at, *one, one == step.chosen) for at, step in enumerate(self.steps, 1) for one in step.candidates]
        return pd.DataFrame(rows, columns=["step", *Candidate._fields, "written"])


def read_prompt(reader: Reader, text: str, chat: bool) -> Encoded:
    """The tokens that the model is given. A template's own are marked as special."""
    tokenizer = reader.tokenizer
    typed = tokenizer.encode_as_typed(text)
    if not chat:
        return typed
    if reader.chat is None:
        raise MissingHeadError(f"{reader.name} has no chat template. SmolLM2-135M-Instruct has one.")
    wrapped = reader.chat.around(text)
    found = tokenizer.pipeline.encode(wrapped, add_special_tokens=False)
    before = reader.chat.around("\0").partition("\0")[0]
    start = max(wrapped.find(text.strip(), len(before)), 0)
    added = [not (end > start and begin < start + len(text.strip())) for begin, end in found.offsets]
    return replace(tokenizer.describe(found.ids), special=added)


def _room(reader: Reader, request: Request, prompt: Encoded) -> int:
    count, limit = request.max_new_tokens, reader.config.max_tokens
    if not isinstance(count, Integral) or not 1 <= count <= MAX_NEW_TOKENS:
        raise ExplorerError(f"max_new_tokens must be a whole number from 1 to {MAX_NEW_TOKENS}, not {quoted(count)}.")
    used = len(prompt) + (0 if reader.network.decoder else count)
    if max(used, count) > limit:
        raise TextError(
            f"The text has {len(prompt):,} tokens and {count} more are asked for, but the model has room for "
            f"{limit:,}. Shorten the text, or ask for fewer."
        )
    return int(count)


def _cut_by(sampling: SamplingParams, ruled: Tensor, tempered: Tensor, chances: Tensor, ids: list[int]) -> list[str]:
    """For each id, the first stage that leaves it no chance, if one does."""
    after_k = chances if sampling.top_p in (None, 1) else replace(sampling, top_p=None).apply_top_k_top_p(tempered)
    left = torch.stack([~ruled[ids].isneginf(), tempered[ids] > 0, after_k[ids] > 0, chances[ids] > 0], dim=1)
    return [("rules", "temperature", "top-k", "top-p", "")[[*stages, False].index(False)] for stages in left.tolist()]


def choose(
    reader: Reader, logits: Tensor, ruled: Tensor, sampling: SamplingParams, lot: float, pick: int | None, before: int
) -> Step:
    """One step: the scores become chances, and the lot falls on a token, unless the user has picked one."""
    if pick is not None and not 0 <= pick < len(logits):
        raise ExplorerError(f"{reader.name} writes the ids from 0 to {len(logits) - 1:,}, so {pick} cannot be picked.")
    tempered = sampling.apply_temperature(ruled)
    chances = sampling.apply_top_k_top_p(tempered)
    chosen = pick if pick is not None else sample_token(chances, lot) if sampling.temperature else greedy_token(ruled)
    ids = list(dict.fromkeys([*logits.topk(min(CANDIDATES, len(logits))).indices.tolist(), chosen]))
    top = logits[ids].tolist()
    ranks = [1 + sum(other > own for other in top) for own in top[:CANDIDATES]]
    ranks += [1 + int((logits > own).sum()) for own in top[CANDIDATES:]]
    columns = (logits.softmax(dim=0)[ids], tempered[ids], chances[ids], ruled[ids].isneginf())
    names = [reader.tokenizer.label(token_id, before) for token_id in ids]
    cuts = _cut_by(sampling, ruled, tempered, chances, ids)
    candidates = list(map(Candidate, ids, names, ranks, *(column.tolist() for column in columns), cuts))
    return Step(candidates[ids.index(chosen)], candidates, int(chances.count_nonzero()), pick is not None)


@torch.no_grad()
def write(reader: Reader, request: Request, progress: Progress = silent) -> Written:
    if not reader.generates:
        raise reader.network.missing_head_error(
            "decoder", f"{reader.name} reads, but cannot write: it has no decoder. distilgpt2 and t5-small can."
        )
    if (rules := reader.rules).refusal:
        raise CheckpointError(f"{reader.name} cannot write here. {rules.refusal}")
    prompt, picks = read_prompt(reader, request.text, request.chat), dict(request.picks)
    count = _room(reader, request, prompt)
    source = trace(reader, prompt) if reader.network.decoder else None
    pen = (Pen if reader.is_native else BridgedPen)(reader, source.hidden[-1:].to(reader.device) if source else None)

    new, steps = [reader.config.decoder_start_id] if source else prompt.ids, list[Step]()
    for done, lot in enumerate(request.sampling.uniform_draws(count)):
        progress(done, count)
        logits = reader.finite(pen.read(new)).cpu()
        ruled = rules.process_logits(logits, pen.ids, done, is_last=done == count - 1)
        steps.append(choose(reader, logits, ruled, request.sampling, lot, picks.get(done), pen.ids[-1]))
        new = [steps[-1].chosen.token_id]
        if new[0] in rules.eos_ids:
            break
    return _written(reader, prompt, source, pen, steps)


def _written(reader: Reader, prompt: Encoded, source: Trace | None, pen: Pen, steps: list[Step]) -> Written:
    ids, tokenizer = [step.chosen.token_id for step in steps], reader.tokenizer
    if source is None:
        pen.read(ids[-1:], score=False)  # so that the last token has its row too
    whole = Trace(reader.name, tokenizer.describe(pen.ids), pen.attention(), pen.hidden())
    if source:
        whole = replace(source, decoder=whole, output=tokenizer.describe(ids), cross_attention=pen.cross_attention())
    text, plain = (tokenizer.pipeline.decode(ids, skip_special_tokens=skip) for skip in (False, True))
    return Written(text, plain, ids, whole, prompt, steps, ids[-1] in reader.rules.eos_ids, reader.rules.notes)
