"""One prediction to explain: what the model reads, where its answer is taken from, and which answer is followed."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from bertviz_core.analysis.fill_mask import pieces_of
from bertviz_core.analysis.next_sentence import encode_pair
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import EmptyTextError, ExplorerError, MissingHeadError, TextError, quoted
from bertviz_core.text.blanks import SPELLINGS, encode_blanks, mask_positions, swapped
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.typed import checked

TASKS = {
    "label": "Sentence label",
    "tag": "Token label",
    "answer": "Start of the answer",
    "word": "Masked word",
    "next-word": "Next word",
    "next-sentence": "Next sentence",
}
WORD_TASKS = ("word", "next-word")
TOKEN_TASKS = (*WORD_TASKS, "tag")  # these can be asked at any token
MEASURES = ("probability", "log-odds")


class Question(NamedTuple):
    """Small and hashable, so that results can be cached by it. `pose` makes one."""

    task: str
    text: str
    pair: str
    position: int  # the token whose last vector gives the answer
    target: int  # the answer that is followed: a token id, a label's number or a position

    @property
    def rows(self) -> slice:
        """The positions that the task's head reads. An answer's start competes with every other token."""
        return slice(None) if self.task == "answer" else slice(self.position, self.position + 1)

    def encode(self, reader: Reader) -> Encoded:
        encoded = read(reader, self.task, self.text, self.pair)
        if self.task == "word" and reader.tokenizer.mask_id is not None:
            return swapped(reader.tokenizer, encoded, {self.position: reader.tokenizer.mask_id})
        return encoded


def tasks_of(reader: Reader) -> list[str]:
    """What this checkpoint was trained to answer, with a fine-tuned job first."""
    network, choice = reader.network, len(reader.config.labels) > 1
    present = {
        "label": choice and network.sentence_head,
        "tag": choice and network.token_head,
        "answer": network.answer_head,
        "word": not reader.writes and network.word_head,
        "next-word": reader.writes,
        "next-sentence": network.pooler and network.next_head,
    }
    return [task for task in TASKS if present[task]]


def read(reader: Reader, task: str, text: str, pair: str, truncate: bool = True) -> Encoded:
    """The text as the task takes it. A model that writes left to right reads up to the first mask."""
    if task == "word":
        return encode_blanks(reader.tokenizer, text, pair, truncate)
    if task == "next-word":
        before = SPELLINGS.split(f"{checked(text)} {checked(pair)}")[0]
        return reader.tokenizer.encode(before.strip(), truncate=truncate)
    if task == "next-sentence":
        return encode_pair(reader, text, pair, truncate)
    encoded = reader.tokenizer.encode(text, pair, truncate)
    if task == "answer" and len(encoded.texts) < 2:
        raise EmptyTextError("This model needs two texts: a question, and then a passage that holds the answer.")
    return encoded


def head_logits(reader: Reader, question: Question, vectors: Tensor) -> Tensor:
    """The last vectors at `question.rows`, (batch, rows, width), to (batch, answers) scores."""
    network = reader.network
    if question.task == "answer":
        return network.answer_logits(vectors)[..., 0]
    if question.task == "label":
        return network.sentence_logits(vectors)
    if question.task == "next-sentence":
        return network.next_logits(vectors)
    return (network.token_logits if question.task == "tag" else network.word_logits)(vectors[:, 0])


def log_odds(logits: Tensor, target: int) -> Tensor:
    """log(p / (1 − p)) of one answer. Unlike p, it still moves when the model is all but certain."""
    is_target = torch.arange(logits.shape[-1], device=logits.device) == target
    return logits[..., target] - logits.masked_fill(is_target, -math.inf).logsumexp(dim=-1)


def measured(odds: Tensor, measure: str) -> Tensor:
    """Log-odds as one of MEASURES."""
    if measure not in MEASURES:
        raise ExplorerError(f"The measure must be {' or '.join(MEASURES)}, not {quoted(measure)}.")
    return odds.sigmoid() if measure == "probability" else odds


@torch.no_grad()
def intact_logits(reader: Reader, question: Question) -> Tensor:
    """(answers,) scores on the CPU, with nothing switched off."""
    logits = head_logits(reader, question, reader.run([question.encode(reader)])[:, question.rows])[0]
    return reader.finite(logits).cpu()


def answer_names(reader: Reader, question: Question) -> list[str]:
    """Every possible answer of a task that does not choose from the vocabulary."""
    if question.task == "answer":
        return question.encode(reader).labels
    return ["IsNext", "NotNext"] if question.task == "next-sentence" else list(reader.config.labels)


def answer_name(reader: Reader, question: Question, answer: int | None = None) -> str:
    """What an answer is called; by default, the one that is followed."""
    answer = question.target if answer is None else answer
    return reader.tokenizer.token(answer) if question.task in WORD_TASKS else answer_names(reader, question)[answer]


def usual_position(reader: Reader, task: str, encoded: Encoded) -> int | None:
    """Where the answer is read unless a token is chosen. None if a mask is needed and the text has none."""
    if task == "word":
        return next(iter(mask_positions(reader.tokenizer, encoded)), None)
    if task == "tag":
        return next((position for position, special in enumerate(encoded.special) if not special), 0)
    return len(encoded) - 1 if reader.config.causal else 0


def following(question: Question, target: int) -> Question:
    """The same question about another answer."""
    return question._replace(target=target, position=target if question.task == "answer" else question.position)


def pose(
    reader: Reader,
    text: str,
    pair: str | None = None,
    task: str | None = None,
    token: int | None = None,
    target: str | int | None = None,
    truncate: bool = False,
) -> Question:
    """Check what was asked, and fill in the rest: the model's own task, the first mask, and its top answer."""
    tasks = tasks_of(reader)
    if not tasks:
        raise MissingHeadError(f"{reader.name} has no head that chooses a word or a label. bert-base-uncased has one.")
    task = task or ("word" if "word" in tasks and SPELLINGS.search(checked(text)) else tasks[0])
    if task not in tasks:
        raise MissingHeadError(f"{reader.name} has no head for the task {quoted(task)}. It has: {', '.join(tasks)}.")
    encoded = read(reader, task, text, pair or "", truncate)
    if token is not None and task not in TOKEN_TASKS:
        raise ExplorerError(f"The task {quoted(task)} is about the whole text, so it takes no token.")
    position = usual_position(reader, task, encoded) if token is None else token
    if position is None:
        raise TextError(f"The text has no mask. Put {reader.tokenizer.special.mask} where a word should be guessed.")
    if not isinstance(position, int) or not 0 <= position < len(encoded):
        raise ExplorerError(f"The token must be a position from 0 to {len(encoded) - 1}, not {quoted(position)}.")
    question = Question(task, text, pair or "", position, 0)
    if target is None:
        return following(question, int(intact_logits(reader, question).argmax()))
    return following(question, _number_of(reader, question, target))


def _number_of(reader: Reader, question: Question, target: str | int) -> int:
    if question.task not in WORD_TASKS:
        names = answer_names(reader, question)
        if target in names:
            return names.index(str(target))
        if isinstance(target, int) and 0 <= target < len(names):
            return target
        raise ExplorerError(f"The target {quoted(target)} is none of the answers: {quoted(', '.join(names), 200)}.")
    pieces = [target] if isinstance(target, int) else pieces_of(reader.tokenizer, target)
    if len(pieces) != 1 or not 0 <= pieces[0] < reader.config.vocab_size:
        raise ExplorerError(f"The target {quoted(target)} is not one token of this vocabulary. Try a commoner word.")
    return pieces[0]
