"""A trained encoder-decoder at work on the user's own sequence, one greedy step at a time."""

import base64
import math
import re
from dataclasses import dataclass

import torch
from torch import Tensor

from bertviz_core.errors import EmptyTextError, TextError
from bertviz_core.model.encoder_decoder import EncoderDecoder
from bertviz_core.model.tap import Recorder
from bertviz_core.training.run import TrainingRun
from bertviz_core.training.tasks.sequences import ATTENTION_KINDS, END, START, SYMBOLS, UNKNOWN

MAX_INPUT_SYMBOLS = 20
MAX_OUTPUT_SYMBOLS = 24  # a model that never writes the end symbol is stopped here
SYMBOL_IDS = {SYMBOLS[symbol]: symbol for symbol in range(START + 1, END)}


@dataclass(frozen=True)
class GreedyDecoding:
    source: tuple[str, ...]
    output: tuple[str, ...]
    probabilities: Tensor  # (output, symbols)
    # Each is (layers, heads, rows, columns). Row i of the last two belongs to the step that wrote output[i].
    encoder: Tensor  # source by source
    decoder: Tensor  # output by decoder input
    cross: Tensor  # output by source

    @property
    def decoder_input(self) -> tuple[str, ...]:
        """The decoder's own input: what it has written, one step late."""
        return (SYMBOLS[START], *self.output[:-1])

    @property
    def ended(self) -> bool:
        return self.output[-1] == SYMBOLS[END]

    @property
    def unknown(self) -> list[str]:
        return [symbol for symbol in dict.fromkeys(self.source) if symbol not in SYMBOL_IDS]


def parse_symbols(text: str) -> tuple[str, ...]:
    """Spaces, commas and brackets all separate symbols, so a pasted Python list works too."""
    symbols = re.findall(r"[^\s,;()\[\]\u200b\ufeff]+", text)
    if not symbols:
        raise EmptyTextError("Type some numbers from 1 to 10, with spaces between them.")
    if len(symbols) > MAX_INPUT_SYMBOLS:
        raise TextError(
            f"That is {len(symbols):,} symbols. Type at most {MAX_INPUT_SYMBOLS}, so that the maps can be read."
        )
    return tuple(re.sub("^0+(?=[0-9]+$)", "", symbol) for symbol in symbols)


def target_sequence(task: str, typed: tuple[str, ...]) -> tuple[str, ...]:
    """Whatever is not a number is sorted last."""

    def value(symbol: str) -> float:
        return float(symbol) if re.fullmatch(r"-?\d+(\.\d+)?", symbol) else math.inf

    return (*{"copy": typed, "reverse": typed[::-1], "sort": sorted(typed, key=value)}[task], SYMBOLS[END])


@torch.no_grad()
def greedy_decode(network: EncoderDecoder, typed: tuple[str, ...]) -> GreedyDecoding:
    """Greedy decoding: write the likeliest symbol, feed it back in, and stop at the end symbol."""
    source_ids = torch.tensor([[SYMBOL_IDS.get(symbol, UNKNOWN) for symbol in typed]], device=network.sinusoids.device)
    recorder = Recorder("*.weights")
    memory = network.encode(source_ids, recorder)  # once
    output_ids = [START]
    while output_ids[-1] != END and len(output_ids) <= MAX_OUTPUT_SYMBOLS:
        logits = network.decode(source_ids.new_tensor([output_ids]), memory, recorder)[0]
        output_ids.append(int(logits[-1].argmax()))
    # No step can look to its right, so the last pass holds the rows of all earlier ones, unchanged.
    maps = [torch.cat(recorder.matching(f"{kind.format('*')}.weights")).cpu() for kind in ATTENTION_KINDS]
    return GreedyDecoding(
        typed, tuple(SYMBOLS[symbol] for symbol in output_ids[1:]), logits.softmax(dim=-1).cpu(), *maps
    )


def select_head(weights: Tensor, layer: int, head: int | None) -> Tensor:
    """Layers and heads count from 1. No head means their mean."""
    return weights[layer - 1].mean(dim=0) if head is None else weights[layer - 1, head - 1]


def first_step_reaching(run: TrainingRun, exact_match: float) -> int | None:
    return next((frame["step"] for frame in run.frames if frame["metrics"]["exact_match"] >= exact_match), None)


def share_on_answer(run: TrainingRun) -> tuple[float, float]:
    """The cross-attention that the latest frame gives to the symbol being written, and what an even spread would."""
    about = run.legend["maps"][-1]
    is_answer = torch.tensor([[row == column for column in about["columns"]] for row in about["rows"]]).float()
    weights = (torch.tensor(list(base64.b64decode(run.frames[-1]["maps"][-1]))).view_as(is_answer) / 255) ** 2
    return float((weights * is_answer)[:-1].sum(dim=1).mean()), float(is_answer[:-1].mean())  # "end" is in no input
