"""What a fine-tuned head makes of the core's vectors: a label, named entities, or the answer to a question."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.outputs import Output, sentence_output
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.reader import Reader
from bertviz_core.analysis.windows import Window, windows
from bertviz_core.errors import ExplorerError, TextError, quoted
from bertviz_core.text.encoded import Encoded

OUTSIDE = "O"  # the tag of a word that is in no entity
MARKS = ("B-", "I-", "E-", "S-", "L-", "U-")  # where in an entity a word stands
LONGEST_ANSWER = 30  # tokens


@dataclass(frozen=True, eq=False)
class Scores:
    """A head's output at every token."""

    encoded: Encoded
    names: tuple[str, ...]
    logits: Tensor  # (tokens, names)
    probabilities: Tensor  # (tokens, names); NaN for a regression
    output: Output = Output.SOFTMAX
    parts: tuple[tuple[Window, "Scores"], ...] = ()  # for tags and answers: each window, and its own scores

    def table(self) -> pd.DataFrame:
        """A row for each token and name: position, token, label, logit, probability."""
        tokens = pd.DataFrame({"position": range(len(self.encoded)), "token": self.encoded.labels})
        return tokens.merge(pd.DataFrame({"label": self.names}), "cross").assign(
            logit=self.logits.flatten().numpy(), probability=self.probabilities.flatten().numpy()
        )


def fine_tuned_for(reader: Reader) -> str | None:
    network = reader.network
    heads = {"label": network.sequence_head, "tag": network.token_head, "answer": network.qa_head}
    return next((task for task, head in heads.items() if head), None)


@torch.no_grad()
def _logits(reader: Reader, encoded: Encoded, head: Callable[[Tensor], Tensor]) -> Tensor:
    logits = head(reader.run([encoded])[0]).cpu()
    return reader.finite(logits)


def _in_windows(whole: Encoded, found: list[Window], score: Callable[[Encoded], Scores], progress: Progress) -> Scores:
    """Score each window, and give each token the scores from the window that it belongs to."""
    parts, logits, probabilities = [], [], []
    for done, window in enumerate(found):
        progress(done, len(found))
        part = score(window.of(whole))
        own = torch.tensor([position in window.own for position in window.positions])
        parts.append((window, part))
        logits.append(part.logits[own])
        probabilities.append(part.probabilities[own])
    return Scores(whole, part.names, torch.cat(logits), torch.cat(probabilities), parts=tuple(parts))


def sentence_scores(reader: Reader, encoded: Encoded) -> Scores:
    """The sentence head, tried on every token's vector. Only the row at `summary_position` is the model's answer."""
    logits = _logits(reader, encoded, lambda hidden: reader.network.sequence_logits(hidden[:, None]))
    output = sentence_output(reader.config)
    return Scores(encoded, reader.config.labels, logits, output.probabilities(logits), output)


def token_scores(reader: Reader, encoded: Encoded, progress: Progress = silent) -> Scores:
    """One head for all tokens, and a softmax over the labels at each. The text may have any length."""

    def score(seen: Encoded) -> Scores:
        logits = _logits(reader, seen, reader.network.token_logits)
        return Scores(seen, reader.config.labels, logits, Output.SOFTMAX.probabilities(logits))

    return _in_windows(encoded, windows(encoded, reader.tokenizer.max_tokens), score, progress)


def has_marks(tags: Iterable[str]) -> bool:
    """Whether the tags say where entities begin. Parts of speech do not."""
    return any(tag.startswith(MARKS) for tag in tags)


def split_tag(tag: str) -> tuple[str, str]:
    """B-PER is ("B", "PER"). B begins an entity and I is inside one; a tag without such a mark counts as I."""
    return (tag[0], tag[2:]) if tag.startswith(MARKS) else ("I", tag)


def _tagged_words(encoded: Encoded, tags: list[str]) -> Iterator[list[int]]:
    """Each word's positions. A lone space is none, but a tagger may have learned to tag the next word on it."""
    space: list[int] = []
    for word in encoded.word_positions:
        if encoded.tokens[word[0]] == "␣":
            space = [] if tags[word[0]] == OUTSIDE else word
        else:
            yield word if encoded.special[word[0]] else space + word
            space = []


def entities(scores: Scores) -> pd.DataFrame:
    """A word takes its first piece's tag, and an I tag continues the entity before it if that is of the same kind.

    If no label has such a mark, each word stands alone.
    Columns: text, label, probability (the mean over its words), first_token, last_token.
    """
    encoded, (best, tags) = scores.encoded, scores.probabilities.max(dim=-1)
    found: list[tuple[str, list[list[int]]]] = []
    open_kind, joining = OUTSIDE, has_marks(scores.names)
    for word in _tagged_words(encoded, [scores.names[tag] for tag in tags.tolist()]):
        mark, kind = split_tag(OUTSIDE if encoded.special[word[0]] else scores.names[tags[word[0]]])
        if kind != OUTSIDE:
            same_text = encoded.segments[word[0]] == encoded.segments[word[0] - 1]
            if not (joining and same_text) or kind != open_kind or mark in "BSU":
                found.append((kind, []))
            found[-1][1].append(word)
        open_kind = kind if mark in "BI" else OUTSIDE
    rows = [
        (_typed(encoded, first, last), kind, float(best[[word[0] for word in words]].mean()), first, last)
        for kind, words in found
        for first, last in [(words[0][0], words[-1][-1])]
    ]
    return pd.DataFrame(rows, columns=["text", "label", "probability", "first_token", "last_token"])


def may_answer(encoded: Encoded) -> Tensor:
    """(tokens,): what an answer's start and end are chosen from. That is the passage, and [CLS] for "no answer"."""
    allowed = _passage(encoded)
    allowed[0] = encoded.special[0]
    return allowed


def answer_scores(reader: Reader, encoded: Encoded, progress: Progress = silent) -> Scores:
    """A start and an end logit at each token. Each softmax runs over one window's `may_answer`."""
    if len(encoded.texts) < 2 or not _passage(encoded).any():
        raise TextError("This task needs a question and a passage that holds its answer. Fill in both.")

    def score(seen: Encoded) -> Scores:
        logits = _logits(reader, seen, reader.network.qa_logits)
        return Scores(seen, ("start", "end"), logits, _competing(seen, logits).softmax(dim=0))

    return _in_windows(encoded, windows(encoded, reader.tokenizer.max_tokens, repeat_first=True), score, progress)


def answers(scores: Scores, top_k: int = 5) -> pd.DataFrame:
    """The stretches of the passage with the highest P(start) × P(end): text, probability, first_token, last_token.

    A stretch is judged in the window that its first token belongs to.
    """
    if not isinstance(top_k, Integral) or top_k < 1:
        raise ExplorerError(f"top_k must be a whole number above 0, not {quoted(top_k)}.")
    found: list[tuple[float, int, int]] = []
    for window, part in scores.parts or [(windows(scores.encoded, len(scores.encoded))[0], scores)]:
        places, passage = torch.tensor(window.positions), _passage(part.encoded)
        start, end = _competing(part.encoded, part.logits.double()).log_softmax(dim=0).T
        own = (window.own.start <= places) & (places < window.own.stop)
        first, last = ((passage & own)[:, None] & passage).triu().tril(LONGEST_ANSWER - 1).nonzero().T
        joint = start[first] + end[last]
        best = joint.argsort(descending=True, stable=True)[:top_k]
        found += zip(joint[best].tolist(), places[first[best]].tolist(), places[last[best]].tolist(), strict=True)
    found.sort(key=lambda stretch: -stretch[0])
    rows = [(_typed(scores.encoded, start, end), math.exp(log), start, end) for log, start, end in found[:top_k]]
    return pd.DataFrame(rows, columns=["text", "probability", "first_token", "last_token"])


def answer_from(scores: Scores, first: int) -> str:
    """The likeliest answer of one window that starts at a given token."""
    ends = _passage(scores.encoded)[first : first + LONGEST_ANSWER]
    if not ends[0]:
        return scores.encoded.labels[first]
    logits = scores.logits[first : first + LONGEST_ANSWER, 1].masked_fill(~ends, -math.inf)
    return _typed(scores.encoded, first, first + int(logits.argmax()))


def no_answer(scores: Scores) -> float:
    """P(start) × P(end) at [CLS], where a model that was taught to abstain points. Of several windows, the least."""
    return min((no_answer(part) for _, part in scores.parts), default=float(scores.probabilities[0].prod()))


def _competing(encoded: Encoded, logits: Tensor) -> Tensor:
    return logits.masked_fill(~may_answer(encoded)[:, None], -math.inf)


def _passage(encoded: Encoded) -> Tensor:
    return torch.tensor(encoded.segments).bool() & ~torch.tensor(encoded.special)


def _typed(encoded: Encoded, first: int, last: int) -> str:
    return encoded.texts[encoded.segments[first]][encoded.spans[first][0] : encoded.spans[last][1]].strip()
