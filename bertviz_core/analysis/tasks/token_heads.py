"""Fine-tuned heads at every token: token classification (NER), and extractive question answering."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.batching import batch_tokens, length_sorted_batches
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import OutputKind, classifier_output
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks.windows import Window, sliding_windows
from bertviz_core.errors import TextError, whole_number
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.tags import OUTSIDE, has_bio_prefixes, tag_runs

MAX_ANSWER_TOKENS = 30


@dataclass(frozen=True, eq=False)
class TokenScores:
    """A head's output at every token."""

    encoded: Encoded
    names: tuple[str, ...]
    logits: Tensor  # (tokens, names)
    probabilities: Tensor  # (tokens, names); NaN for a regression
    output: OutputKind = OutputKind.SOFTMAX
    by_window: tuple[tuple[Window, "TokenScores"], ...] = ()  # for tags and answers: each window, and its own scores

    def table(self) -> pd.DataFrame:
        """A row for each token and name: position, token, label, logit, probability."""
        tokens = pd.DataFrame({"position": range(len(self.encoded)), "token": self.encoded.labels})
        return tokens.merge(pd.DataFrame({"label": self.names}), "cross").assign(
            logit=self.logits.flatten().numpy(), probability=self.probabilities.flatten().numpy()
        )


def fine_tuned_for(model: LoadedModel) -> str | None:
    network = model.network
    heads = {"label": network.sequence_head, "tag": network.token_head, "answer": network.qa_head}
    return next((task for task, head in heads.items() if head), None)


@torch.no_grad()
def _logits(model: LoadedModel, encoded: Encoded, head: Callable[[Tensor], Tensor]) -> Tensor:
    logits = head(model.run([encoded])[0]).cpu()
    return model.check_finite(logits)


def _join_windows(whole: Encoded, parts: Sequence[tuple[Window, TokenScores]]) -> TokenScores:
    """Give each token the scores from the window that it belongs to."""
    logits, probabilities = [], []
    for window, part in parts:
        own = torch.tensor([position in window.owned for position in window.positions])
        logits.append(part.logits[own])
        probabilities.append(part.probabilities[own])
    return TokenScores(whole, parts[0][1].names, torch.cat(logits), torch.cat(probabilities), by_window=tuple(parts))


def _score_windows(
    model: LoadedModel,
    wholes: Sequence[Encoded],
    head: Callable[[Tensor], Tensor],
    as_scores: Callable[[Encoded, Tensor], TokenScores],
    progress: Progress,
    repeat_first: bool = False,
) -> list[TokenScores]:
    """Each text's scores. Windows of similar length share a batch, whichever text they come from."""
    windows = [sliding_windows(whole, model.tokenizer.max_tokens, repeat_first) for whole in wholes]
    inputs = [window.extract(whole) for whole, own in zip(wholes, windows, strict=True) for window in own]
    scores: dict[int, TokenScores] = {}
    for batch in length_sorted_batches(inputs, batch_tokens(model), min_tokens=batch_tokens(model) // 3):
        progress(len(scores), len(inputs))
        with torch.no_grad():
            logits = head(model.run([inputs[at] for at in batch])).cpu()
        for at, own in zip(batch, logits, strict=True):
            scores[at] = as_scores(inputs[at], model.check_finite(own[: len(inputs[at])]))
    in_order = (scores[at] for at in range(len(inputs)))
    return [
        _join_windows(whole, [(window, next(in_order)) for window in own])
        for whole, own in zip(wholes, windows, strict=True)
    ]


def sentence_scores(model: LoadedModel, encoded: Encoded) -> TokenScores:
    """The sentence head, applied at every token. Only the row at `pooling_position` is the model's answer."""
    logits = _logits(model, encoded, lambda hidden: model.network.sequence_logits(hidden[:, None]))
    output = classifier_output(model.config)
    return TokenScores(encoded, model.config.labels, logits, output.probabilities(logits), output)


def token_scores(model: LoadedModel, encoded: Encoded, progress: Progress = no_progress) -> TokenScores:
    """One head for all tokens, and a softmax over the labels at each. The text may have any length."""
    return batch_token_scores(model, [encoded], progress)[0]


def batch_token_scores(model: LoadedModel, texts: Sequence[Encoded], progress: Progress) -> list[TokenScores]:
    def as_scores(window_input: Encoded, logits: Tensor) -> TokenScores:
        return TokenScores(window_input, model.config.labels, logits, OutputKind.SOFTMAX.probabilities(logits))

    return _score_windows(model, texts, model.network.token_logits, as_scores, progress)


def _tagged_words(encoded: Encoded, tags: list[str]) -> Iterator[list[int]]:
    """Each word's positions. A lone space is left out, unless the tagger has put the word's tag on it."""
    for word, text in zip(encoded.word_positions, encoded.word_text_positions, strict=True):
        if encoded.tokens[text[0]] != "␣":
            yield text if tags[word[0]] == OUTSIDE else word


def entities(scores: TokenScores) -> pd.DataFrame:
    """A word takes its first piece's tag, and an I tag continues the entity before it if that is of the same kind.

    If no label has a BIO prefix, each word stands alone.
    Columns: text, label, probability (the mean over its words), first_token, last_token.
    """
    encoded, (best, tags) = scores.encoded, scores.probabilities.max(dim=-1)
    names = [scores.names[tag] for tag in tags.tolist()]
    found: list[tuple[str, list[list[int]]]] = []
    for _, group in groupby(_tagged_words(encoded, names), lambda word: encoded.segments[word[0]]):
        text = list(group)
        own = (OUTSIDE if encoded.special[word[0]] else names[word[0]] for word in text)
        found += [(kind, text[first : last + 1]) for first, last, kind in tag_runs(own, has_bio_prefixes(scores.names))]
    rows = [
        (encoded.source_text(first, last), kind, float(best[[word[0] for word in words]].mean()), first, last)
        for kind, words in found
        for first, last in [(words[0][0], words[-1][-1])]
    ]
    return pd.DataFrame(rows, columns=["text", "label", "probability", "first_token", "last_token"])


def answer_mask(encoded: Encoded) -> Tensor:
    """(tokens,): what an answer's start and end are chosen from. That is the passage, and [CLS] for "no answer"."""
    allowed = _passage_mask(encoded)
    allowed[0] = encoded.special[0]
    return allowed


def answer_scores(model: LoadedModel, encoded: Encoded, progress: Progress = no_progress) -> TokenScores:
    """A start and an end logit at each token. Each softmax runs over one window's `answer_mask`."""
    if not has_passage(encoded):
        raise TextError("This task needs a question and a passage that holds its answer. Fill in both.")
    return batch_answer_scores(model, [encoded], progress)[0]


def has_passage(encoded: Encoded) -> bool:
    return len(encoded.texts) == 2 and bool(_passage_mask(encoded).any())


def batch_answer_scores(model: LoadedModel, pairs: Sequence[Encoded], progress: Progress) -> list[TokenScores]:
    def as_scores(window_input: Encoded, logits: Tensor) -> TokenScores:
        return TokenScores(window_input, ("start", "end"), logits, _mask_logits(window_input, logits).softmax(dim=0))

    return _score_windows(model, pairs, model.network.qa_logits, as_scores, progress, repeat_first=True)


def answer_spans(scores: TokenScores, top_k: int = 5) -> pd.DataFrame:
    """The spans of the passage with the highest P(start) × P(end): text, probability, first_token, last_token.

    A span is scored in the window that its first token belongs to.
    """
    top_k = whole_number("top_k", top_k, 1)
    spans: list[tuple[float, int, int]] = []
    for window, part in scores.by_window or [(sliding_windows(scores.encoded, len(scores.encoded))[0], scores)]:
        places, passage = torch.tensor(window.positions), _passage_mask(part.encoded)
        start, end = _mask_logits(part.encoded, part.logits.double()).log_softmax(dim=0).T
        own = (window.owned.start <= places) & (places < window.owned.stop)
        first, last = ((passage & own)[:, None] & passage).triu().tril(MAX_ANSWER_TOKENS - 1).nonzero().T
        joint = start[first] + end[last]
        best = joint.argsort(descending=True, stable=True)[:top_k]
        spans += zip(joint[best].tolist(), places[first[best]].tolist(), places[last[best]].tolist(), strict=True)
    spans.sort(key=lambda span: -span[0])
    rows = [(scores.encoded.source_text(start, end), math.exp(log), start, end) for log, start, end in spans[:top_k]]
    return pd.DataFrame(rows, columns=["text", "probability", "first_token", "last_token"])


def span_from(scores: TokenScores, first: int) -> str:
    """The likeliest answer of one window that starts at a given token."""
    ends = _passage_mask(scores.encoded)[first : first + MAX_ANSWER_TOKENS]
    if not ends[0]:
        return scores.encoded.labels[first]
    logits = scores.logits[first : first + MAX_ANSWER_TOKENS, 1].masked_fill(~ends, -math.inf)
    return scores.encoded.source_text(first, first + int(logits.argmax()))


def no_answer_probability(scores: TokenScores) -> float:
    """P(start) × P(end) at [CLS], where a model that was taught to abstain points. Of several windows, the least."""
    return min(
        (no_answer_probability(part) for _, part in scores.by_window), default=float(scores.probabilities[0].prod())
    )


def _mask_logits(encoded: Encoded, logits: Tensor) -> Tensor:
    return logits.masked_fill(~answer_mask(encoded)[:, None], -math.inf)


def _passage_mask(encoded: Encoded) -> Tensor:
    return torch.tensor(encoded.segments).bool() & ~torch.tensor(encoded.special)
