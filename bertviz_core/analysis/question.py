"""One prediction to explain: the model's input, the position that gives the answer, and the target answer."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import OutputKind, classifier_output
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks import token_heads
from bertviz_core.analysis.tasks.fill_mask import has_leading_space, token_ids_of
from bertviz_core.analysis.tasks.generation import MAX_NEW_TOKENS, encode_prompt, validate_ids
from bertviz_core.analysis.tasks.next_sentence import encode_pair
from bertviz_core.analysis.tasks.windows import (
    Window,
    encode_question_and_passage,
    encode_whole,
    sliding_windows,
    window_of,
)
from bertviz_core.errors import EmptyTextError, ExplorerError, MissingHeadError, TextError, quoted
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.mask_tokens import MASK_SPELLINGS, encode_with_masks, mask_positions, replace_tokens
from bertviz_core.text.user_input import validate_text

TASKS = {
    "label": "Sentence label",
    "tag": "Token label",
    "answer": "Start of the answer",
    "word": "Masked word",
    "next-word": "Next word",
    "next-sentence": "Next sentence",
    "first-word": "First word of the output",
}
WORD_TASKS = ("word", "next-word", "first-word")
WRITING_TASKS = ("next-word", "first-word")  # one token follows another, so a target may have several
TOKEN_TASKS = ("word", "next-word", "tag")  # these can be asked at any token
WINDOW_TASKS = ("tag", "answer")  # these read a text of any length, in windows
MAX_TARGET_TOKENS = 12


class Written(NamedTuple):
    """A place in a model's output: after these tokens, which it wrote for the text."""

    ids: tuple[int, ...] = ()
    chat: bool = False  # the text stood in the chat template


class Question(NamedTuple):
    """Small and hashable, so that results can be cached by it. `make_target` makes one."""

    task: str
    text: str
    pair: str
    position: int  # the token whose last vector gives the answer
    target: int  # the answer that is explained: a token id, a label's number or a position
    window: int = 0  # which window of a long text is read. Positions count within it; see `text_positions`
    untruncated: bool = False  # it is longer than the checkpoint's model_max_length, and nobody asked to cut it
    pools_all_tokens: bool = False  # as a decoder or mean pooling does; `position` is then 0
    written: Written | None = None  # the answer is a token of the model's output
    rest: tuple[int, ...] = ()  # of a target of several tokens: those after `target`

    @property
    def rows(self) -> slice:
        """The positions that the task's head reads. An answer's start competes with the other tokens."""
        if self.task == "answer" or self.pools_all_tokens:
            return slice(None)
        return slice(self.position, self.position + 1 + len(self.rest))

    @property
    def target_ids(self) -> tuple[int, ...]:
        return (self.target, *self.rest)

    def encode(self, model: LoadedModel) -> Encoded:
        encoded = encode_for_task(model, self.task, self.text, self.pair, not self.untruncated, self.written)
        if self.task == "next-word" and self.rest:  # each token of the target is scored after those before it
            return _continued(model, encoded, self.position + 1, self.target_ids[:-1])
        if self.task in WINDOW_TASKS:
            return task_windows(model, self.task, encoded)[self.window].extract(encoded)
        if self.task == "word" and model.tokenizer.mask_id is not None:
            return replace_tokens(model.tokenizer, encoded, {self.position: model.tokenizer.mask_id})
        return encoded


def available_tasks(model: LoadedModel) -> list[str]:
    """What this checkpoint was trained to answer, with a fine-tuned job first."""
    network = model.network
    present = {
        "label": network.sequence_head,
        "tag": len(model.config.labels) > 1 and network.token_head,
        "answer": network.qa_head,
        "word": not model.is_causal_lm and network.lm_head,
        "next-word": model.is_causal_lm,
        "next-sentence": network.pooler and network.nsp_head,
        "first-word": model.is_native and network.decoder,
    }
    return [task for task in TASKS if present[task]]


def _continued(model: LoadedModel, encoded: Encoded, keep: int, ids: Sequence[int]) -> Encoded:
    """The first `keep` tokens, and then these."""
    if (total := keep + len(ids)) > model.config.max_tokens:
        raise TextError(
            f"With what the model writes, the text has {total:,} tokens, and here it reads "
            f"{model.config.max_tokens:,} at most. Shorten it."
        )
    longer = model.tokenizer.as_text([*encoded.ids[:keep], *ids])
    return replace(longer, special=encoded.special[:keep] + longer.special[keep:])


def encode_for_task(
    model: LoadedModel, task: str, text: str, pair: str, truncate: bool | None = True, written: Written | None = None
) -> Encoded:
    """The text as the task takes it. A causal language model reads up to the first mask, or all that was `written`."""
    if written is not None:
        prompt = encode_prompt(model, text, written.chat)
        return _continued(model, prompt, len(prompt), written.ids if task == "next-word" else ())
    if task == "word":
        return encode_with_masks(model.tokenizer, text, pair, truncate)
    if task == "next-word":
        before, *after = MASK_SPELLINGS.split(
            " ".join(part for part in (validate_text(text), validate_text(pair)) if part.strip())
        )
        if after and not before.strip():
            raise EmptyTextError("This model reads only what stands before the mask. Put some words there.")
        left_truncating = copy.copy(model.tokenizer)  # the next word follows the end, so a long text loses its start
        left_truncating.truncates_left = True
        return left_truncating.encode(before.rstrip(" \t"), truncate=truncate)
    if task == "next-sentence":
        return encode_pair(model, text, pair, bool(truncate))
    if task == "tag":
        return encode_whole(model.tokenizer, text, pair)
    if task != "answer":
        return model.tokenizer.encode(text, pair, truncate)
    encoded = encode_question_and_passage(model.tokenizer, text, pair, bool(truncate))
    if len(encoded.texts) < 2:
        raise EmptyTextError("This model needs two texts: a question, and then a passage that holds the answer.")
    return encoded


def task_windows(model: LoadedModel, task: str, encoded: Encoded) -> list[Window]:
    """The sliding windows over the result of `encode_for_task`."""
    return sliding_windows(encoded, model.tokenizer.max_tokens, repeat_first=task == "answer")


def text_positions(model: LoadedModel, question: Question) -> list[int]:
    """For each token of `question.encode`, its position in the whole text."""
    if question.task not in WINDOW_TASKS:
        return list(range(len(question.encode(model))))
    encoded = encode_for_task(model, question.task, question.text, question.pair, not question.untruncated)
    return task_windows(model, question.task, encoded)[question.window].positions


def output_kind(model: LoadedModel, question: Question) -> OutputKind:
    return classifier_output(model.config) if question.task == "label" else OutputKind.SOFTMAX


def _whole_target_logits(question: Question, logits: Tensor) -> Tensor:
    """(batch, target's tokens, vocab_size) to (batch, answers), in which the target stands for all of its tokens.

    Its probability is the product of theirs. What is left of its first token's goes to one more answer at the end.
    """
    if not question.rest:
        return logits[:, 0]
    log_probs = logits.log_softmax(dim=-1)
    steps = torch.stack([log_probs[:, at, token_id] for at, token_id in enumerate(question.target_ids)], dim=1)
    first, rest = steps[:, :1], steps[:, 1:].sum(dim=1, keepdim=True)
    otherwise = first + (-rest.expm1()).clamp(min=1e-30).log()
    before, after = log_probs[:, 0, : question.target], log_probs[:, 0, question.target + 1 :]
    return torch.cat([before, first + rest, after, otherwise], dim=1)


def head_logits(model: LoadedModel, question: Question, vectors: Tensor) -> Tensor:
    """The last vectors at `question.rows`, (batch, rows, width), to (batch, answers) scores."""
    network = model.network
    if question.task == "answer":
        allowed = token_heads.answer_mask(question.encode(model))  # the same softmax as in `answer_scores`
        allowed[question.target] = True
        return network.qa_logits(vectors)[..., 0].masked_fill(~allowed.to(vectors.device), -math.inf)
    if question.task == "label":
        return network.sequence_logits(vectors)
    if question.task == "next-sentence":
        return network.nsp_logits(vectors)
    if question.task == "first-word":
        before = question.written.ids if question.written else ()
        logits = network.decoder_logits(vectors, [*before, *question.target_ids[:-1]], start=len(before))
        return _whole_target_logits(question, logits)
    if question.task == "next-word":
        return _whole_target_logits(question, network.lm_logits(vectors))
    return (network.token_logits if question.task == "tag" else network.lm_logits)(vectors[:, 0])


def target_score(model: LoadedModel, question: Question, vectors: Tensor) -> Tensor:
    """The last hidden states at `question.rows` to (batch,): the target's log-odds, or a regression's score."""
    return output_kind(model, question).target_score(head_logits(model, question, vectors), question.target)


@torch.no_grad()
def intact_logits(model: LoadedModel, question: Question) -> Tensor:
    """(answers,) logits on the CPU, with nothing ablated."""
    logits = head_logits(model, question, model.run([question.encode(model)])[:, question.rows])[0]
    model.check_finite(logits[~logits.isneginf()])  # −∞ marks a token at which no answer can start
    return logits.cpu()


def answer_names(model: LoadedModel, question: Question) -> list[str]:
    """Every possible answer of a task that does not choose from the vocabulary."""
    if question.task == "answer":
        return question.encode(model).labels
    return ["IsNext", "NotNext"] if question.task == "next-sentence" else list(model.config.labels)


def answer_name(model: LoadedModel, question: Question, answer: int | None = None) -> str:
    """What an answer is called; by default, the target."""
    answer = question.target if answer is None else answer
    if question.rest and answer == question.target:
        return model.tokenizer.pipeline.decode(list(question.target_ids), skip_special_tokens=False).strip()
    if question.rest and answer == model.config.vocab_size:
        return f"{model.tokenizer.token(question.target)}… (another ending)"
    return model.tokenizer.token(answer) if question.task in WORD_TASKS else answer_names(model, question)[answer]


def answer_span_text(model: LoadedModel, question: Question) -> str:
    """The answer span that starts at the target."""
    return token_heads.span_from(token_heads.answer_scores(model, question.encode(model)), question.target)


def default_position(model: LoadedModel, task: str, encoded: Encoded) -> int | None:
    """Where the answer is read unless a token is chosen. None if a mask is needed and the text has none."""
    if task == "word":
        return next(iter(mask_positions(model.tokenizer, encoded)), None)
    if task == "tag":
        return next((position for position, special in enumerate(encoded.special) if not special), 0)
    if task == "next-word":  # the last token that was typed, even if a classifier would skip it as padding
        return max((position for position, span in enumerate(encoded.spans) if span != (0, 0)), default=0)
    return model.pooling_position(encoded)


def with_target(question: Question, target: int, *rest: int) -> Question:
    """The same question about another answer."""
    position = target if question.task == "answer" else question.position
    return question._replace(target=target, rest=rest, position=position)


def make_target(
    model: LoadedModel,
    text: str,
    pair: str | None = None,
    task: str | None = None,
    token: int | Written | None = None,
    target: str | int | Sequence[int] | None = None,
    truncate: bool = False,
    progress: Progress = no_progress,
) -> Question:
    """Check what was asked, and fill in the rest: the model's own task, the first mask, and its top answer.

    `token`, and the `target` of an answer's start, are positions in the whole text. `token` can also be a place in
    the model's output.
    """
    tasks = available_tasks(model)
    if not tasks:
        model.require_native()  # a bridged decoder has a head, which cannot be run by itself
        lack = f"{model.name} has no head that chooses a word or a label. bert-base-uncased has one."
        raise model.network.missing_head_error("sequence_head", lack)
    if isinstance(token, Written):
        return _aim(model, _written_question(model, text, pair, task or tasks[0], token), target)
    task = task or ("word" if "word" in tasks and MASK_SPELLINGS.search(validate_text(text)) else tasks[0])
    if task not in tasks:
        raise MissingHeadError(f"{model.name} has no head for the task {quoted(task)}. It has: {', '.join(tasks)}.")
    encoded = encode_for_task(model, task, text, pair or "", truncate)
    if token is not None and task not in TOKEN_TASKS:
        raise ExplorerError(f"The task {quoted(task)} is about the whole text, so it takes no token.")
    if task == "answer":
        start = _answer_start(model, encoded, target, progress)
        question = _move_to_window(model, Question(task, text, pair or "", start, 0), encoded)
        return with_target(question, question.position)
    position = default_position(model, task, encoded) if token is None else token
    if position is None:
        raise TextError(f"The text has no mask. Put {model.tokenizer.special.mask} where a word should be guessed.")
    if not isinstance(position, Integral) or not 0 <= int(position) < len(encoded):
        raise ExplorerError(f"The token must be a position from 0 to {len(encoded) - 1}, not {quoted(position)}.")
    untruncated = task not in WINDOW_TASKS and len(encoded) > model.tokenizer.truncate_at
    pools_all_tokens = task == "first-word" or (task == "label" and model.config.summary_mean)
    question = Question(
        task, text, pair or "", int(position), 0, untruncated=untruncated, pools_all_tokens=pools_all_tokens
    )
    if task == "tag":
        question = _move_to_window(model, question, encoded)
    return _aim(model, question, target)


def _written_question(model: LoadedModel, text: str, pair: str | None, task: str, written: Written) -> Question:
    if task not in WRITING_TASKS or task not in available_tasks(model):
        raise MissingHeadError(
            f"{model.name} writes nothing in the task {quoted(task)}. distilgpt2 and t5-small write."
        )
    if pair:
        raise ExplorerError("A model writes for one text. Leave out the second.")
    if len(written.ids) > MAX_NEW_TOKENS:
        raise ExplorerError(f"At most {MAX_NEW_TOKENS} tokens can have been written, not {len(written.ids):,}.")
    written = Written(validate_ids(model, written.ids), written.chat)
    length, is_causal = len(encode_for_task(model, task, text, "", written=written)), task == "next-word"
    return Question(task, text, "", length - 1 if is_causal else 0, 0, pools_all_tokens=not is_causal, written=written)


def _aim(model: LoadedModel, question: Question, target: str | int | Sequence[int] | None) -> Question:
    if target is None:
        return with_target(question, int(intact_logits(model, question).argmax()))
    question = with_target(question, *_target_ids(model, question, target))
    if question.rest:
        question.encode(model)  # refuses a target that the model has no room for
    return question


def target_note(model: LoadedModel, question: Question, target: object) -> str:
    """What to tell someone who named a word of several tokens for one mask, or nothing."""
    if question.task != "word" or not isinstance(target, str):
        return ""
    count, first = len(_target_token_ids(model, question, target)), quoted(answer_name(model, question))
    note = f"The model guesses one token and {quoted(target, 30)} has {count}, so this follows its first, {first}."
    return note if count > 1 else ""


def _move_to_window(model: LoadedModel, question: Question, whole: Encoded) -> Question:
    """From a position in the whole text to one in the window that it belongs to."""
    all_windows = task_windows(model, question.task, whole)
    index = window_of(all_windows, question.position)
    return question._replace(window=index, position=all_windows[index].positions.index(question.position))


def _answer_start(model: LoadedModel, whole: Encoded, target: object, progress: Progress) -> int:
    """By default, where the best answer starts. A token that is named is looked for in the passage first."""
    allowed = token_heads.answer_mask(whole).tolist()
    if sum(allowed) < 2:
        raise TextError("An answer can start in only one place here, so there is no choice to explain. Type more.")
    if target is None:
        return int(token_heads.answer_spans(token_heads.answer_scores(model, whole, progress), 1).first_token[0])
    named = [position for position, label in enumerate(whole.labels) if label == target]
    return max(named, key=allowed.__getitem__) if named else _index_in(whole.labels, target)


def _index_in(names: list[str], target: object) -> int:
    if target in names:
        return names.index(str(target))
    if isinstance(target, Integral) and 0 <= int(target) < len(names):
        return int(target)
    raise ExplorerError(f"The target {quoted(target)} is none of the answers: {quoted(', '.join(names), 200)}.")


def _target_token_ids(model: LoadedModel, question: Question, word: str) -> list[int]:
    spaced = question.task != "word" or has_leading_space(question.encode(model), question.position)
    if question.written and question.task == "next-word":  # a chat's reply starts on a new line
        spaced = not question.encode(model).texts[0][-1:].isspace()
    return token_ids_of(model.tokenizer, word, spaced)


def _target_ids(model: LoadedModel, question: Question, target: str | int | Sequence[int]) -> Sequence[int]:
    """Several only where the model writes. One mask holds one token, so there a word's first stands for it."""
    if question.task not in WORD_TASKS:
        return [_index_in(answer_names(model, question), target)]
    if isinstance(target, str):
        pieces = _target_token_ids(model, question, target)
    elif isinstance(target, int | Integral):
        pieces = [int(target)]
    else:
        pieces = list(validate_ids(model, target))
    pieces = pieces if question.task in WRITING_TASKS else pieces[:1]
    if not pieces or not all(0 <= piece < model.config.vocab_size for piece in pieces):
        raise ExplorerError(f"The target {quoted(target)} is not one token of this vocabulary. Try a commoner word.")
    if len(pieces) > MAX_TARGET_TOKENS:
        raise ExplorerError(f"The target {quoted(target)} has {len(pieces):,} tokens. Keep to {MAX_TARGET_TOKENS}.")
    unknown = model.tokenizer.special.unknown
    if isinstance(target, str) and unknown != target.strip() and unknown in map(model.tokenizer.token, pieces):
        raise ExplorerError(f"This model's vocabulary cannot spell {quoted(target)}. Try a commoner word.")
    return pieces
