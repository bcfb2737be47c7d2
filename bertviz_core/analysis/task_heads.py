"""What a fine-tuned head makes of the core's vectors: a label, named entities, or the answer to a question."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError, TextError
from bertviz_core.text.encoded import Encoded

OUTSIDE = "O"  # the tag of a word that is in no entity
LONGEST_ANSWER = 30  # tokens


@dataclass(frozen=True, eq=False)
class Scores:
    """A head's output at every token."""

    encoded: Encoded
    names: tuple[str, ...]
    logits: Tensor  # (tokens, names)
    probabilities: Tensor  # (tokens, names)

    def table(self) -> pd.DataFrame:
        """A row for each token and name: position, token, label, logit, probability."""
        tokens = pd.DataFrame({"position": range(len(self.encoded)), "token": self.encoded.labels})
        return tokens.merge(pd.DataFrame({"label": self.names}), "cross").assign(
            logit=self.logits.flatten().numpy(), probability=self.probabilities.flatten().numpy()
        )


def fine_tuned_for(reader: Reader) -> str | None:
    network = reader.network
    heads = {"label": network.sentence_head, "tag": network.token_head, "answer": network.answer_head}
    return next((task for task, head in heads.items() if head), None)


@torch.no_grad()
def _logits(reader: Reader, encoded: Encoded, head: Callable[[Tensor], Tensor]) -> Tensor:
    logits = head(reader.run([encoded])[0]).cpu()
    return reader.finite(logits)


def sentence_scores(reader: Reader, encoded: Encoded) -> Scores:
    """The sentence head, tried on every token's vector. Only the row at `summary_position` is the model's answer."""
    logits = _logits(reader, encoded, lambda hidden: reader.network.sentence_logits(hidden[:, None]))
    probabilities = logits.softmax(dim=-1) if logits.shape[-1] > 1 else logits.sigmoid()
    return Scores(encoded, reader.config.labels, logits, probabilities)


def summary_position(reader: Reader, encoded: Encoded) -> int:
    return len(encoded) - 1 if reader.config.causal else 0


def ranked_labels(scores: Scores, position: int) -> pd.DataFrame:
    """Likeliest first: label, logit, probability."""
    columns = {"logit": scores.logits[position].numpy(), "probability": scores.probabilities[position].numpy()}
    return pd.DataFrame({"label": scores.names, **columns}).sort_values("logit", ascending=False, ignore_index=True)


def token_scores(reader: Reader, encoded: Encoded) -> Scores:
    """One head for all tokens, and a softmax over the labels at each."""
    logits = _logits(reader, encoded, reader.network.token_logits)
    return Scores(encoded, reader.config.labels, logits, logits.softmax(dim=-1))


def split_tag(tag: str) -> tuple[str, str]:
    """B-PER is ("B", "PER"). B begins an entity and I is inside one; a tag without such a mark counts as I."""
    return (tag[0], tag[2:]) if tag[:2] in ("B-", "I-", "E-", "S-", "L-", "U-") else ("I", tag)


def entities(scores: Scores) -> pd.DataFrame:
    """A word takes its first piece's tag, and an I tag continues the entity before it if that is of the same kind.

    Columns: text, label, probability (the mean over its words), first_token, last_token.
    """
    encoded, (best, tags) = scores.encoded, scores.probabilities.max(dim=-1)
    found: list[tuple[str, list[list[int]]]] = []
    open_kind = OUTSIDE
    for word in encoded.word_positions:
        mark, kind = split_tag(OUTSIDE if encoded.special[word[0]] else scores.names[tags[word[0]]])
        if kind != OUTSIDE:
            if kind != open_kind or mark in "BSU":
                found.append((kind, []))
            found[-1][1].append(word)
        open_kind = kind if mark in "BI" else OUTSIDE
    rows = [
        (_typed(encoded, first, last), kind, float(best[[word[0] for word in words]].mean()), first, last)
        for kind, words in found
        for first, last in [(words[0][0], words[-1][-1])]
    ]
    return pd.DataFrame(rows, columns=["text", "label", "probability", "first_token", "last_token"])


def answer_scores(reader: Reader, encoded: Encoded) -> Scores:
    """A start and an end logit at each token. Each softmax runs over the passage and [CLS], which means "no answer"."""
    if len(encoded.texts) < 2 or not _passage(encoded).any():
        raise TextError("This task needs a question and a passage that holds its answer. Fill in both.")
    logits, allowed = _logits(reader, encoded, reader.network.answer_logits), _passage(encoded)
    allowed[0] = encoded.special[0]
    return Scores(encoded, ("start", "end"), logits, logits.masked_fill(~allowed[:, None], -torch.inf).softmax(dim=0))


def answers(scores: Scores, top_k: int = 5) -> pd.DataFrame:
    """The stretches of the passage with the highest P(start) × P(end): text, probability, first_token, last_token."""
    if top_k < 1:
        raise ExplorerError(f"top_k must be 1 or more, not {top_k}.")
    passage, (start, end) = _passage(scores.encoded), scores.probabilities.double().T
    possible = (passage[:, None] & passage).triu().tril(LONGEST_ANSWER - 1)  # (first token, last token)
    best = start.outer(end).masked_fill(~possible, -1).flatten().topk(min(top_k, int(possible.sum())))
    rows = [
        (_typed(scores.encoded, first, last), probability, first, last)
        for probability, index in zip(best.values.tolist(), best.indices.tolist(), strict=True)
        for first, last in [divmod(index, len(passage))]
    ]
    return pd.DataFrame(rows, columns=["text", "probability", "first_token", "last_token"])


def no_answer(scores: Scores) -> float:
    """P(start) × P(end) at [CLS], where a model that was taught to abstain points."""
    return float(scores.probabilities[0].prod())


def _passage(encoded: Encoded) -> Tensor:
    return torch.tensor(encoded.segments).bool() & ~torch.tensor(encoded.special)


def _typed(encoded: Encoded, first: int, last: int) -> str:
    return encoded.texts[encoded.segments[first]][encoded.spans[first][0] : encoded.spans[last][1]].strip()
