"""One prompt through a base model and through its instruction-tuned twin. The examples are recorded."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec

from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks.generation import chat_template, encode_prompt
from bertviz_core.analysis.tasks.output_scoring import greedy_output, output_log_probs
from bertviz_core.api import Model
from bertviz_core.errors import ExplorerError
from bertviz_core.text.example import Example

RECORDING_FILE = Path(__file__).with_name("twins.json")
MAX_NEW_TOKENS = 40
EXAMPLES = (
    Example("A question", "What is the capital of Portugal?"),
    Example("A greeting", "Hello, who are you?"),
    Example("A sum", "What is 17 times 23? Answer in one sentence."),
)


@dataclass(frozen=True)
class Reply:
    text: str  # without the end token
    tokens: list[str]  # with it
    ended: bool  # by an end token, and not at the length limit


@dataclass(frozen=True)
class Twins:
    prompt: str
    templated: str  # the prompt in the chat template
    base: Reply  # to the prompt as typed
    base_templated: Reply  # the control: the template without the tuning
    tuned: Reply
    tuned_probs: list[float]  # of each token of the tuned model's reply
    base_probs: list[float]  # of the same tokens on a new line after the prompt, with its own end token


def _reply(model: Model, prompt: Sequence[int], ids: Sequence[int]) -> Reply:
    ended, tokenizer = ids[-1] in model.generation_config.eos_ids, model.tokenizer
    text = tokenizer.pipeline.decode(list(ids[:-1] if ended else ids), skip_special_tokens=False)
    return Reply(text, list(map(tokenizer.label, ids, [prompt[-1], *ids])), ended)


def run_twins(base: Model, tuned: Model, text: str, count: int, progress: Progress = no_progress) -> Twins:
    """Each writes greedily. Then the base model scores the tuned one's reply, which shows what the tuning changed."""
    if not (base.is_causal_lm and tuned.is_causal_lm) or (
        base.tokenizer.pipeline.get_vocab() != tuned.tokenizer.pipeline.get_vocab()
    ):
        raise ExplorerError(f"{base.name} and {tuned.name} are no twins: they must be decoders with one vocabulary.")
    typed, templated = (encode_prompt(tuned, text, chat).ids for chat in (False, True))
    replies = list[Reply]()
    for model, prompt in ((base, typed), (base, templated), (tuned, templated)):
        ids = greedy_output(model, prompt, count, lambda done, _: progress(len(replies) * count + done, 3 * count))
        replies.append(_reply(model, prompt, ids))
    # The base model has not learned the template's tokens, so it gets the reply as a part of a plain document.
    plain_ids = [*ids[:-1], *(base.generation_config.eos_ids[:1] or ids[-1:])] if replies[2].ended else ids
    tuned_probs = output_log_probs(tuned, [templated], ids)[0].double().exp().tolist()
    base_probs = (
        output_log_probs(base, [encode_prompt(base, f"{text}\n", False).ids], plain_ids)[0].double().exp().tolist()
    )
    return Twins(text, chat_template(tuned).apply(text), replies[0], replies[1], replies[2], tuned_probs, base_probs)


@cache
def load_recording() -> dict[str, Twins]:
    """By prompt. scripts/record_twins.py makes it."""
    return {one.prompt: one for one in msgspec.json.decode(RECORDING_FILE.read_bytes(), type=list[Twins])}
