"""Next-sentence prediction over whole documents: the training set, and every sentence against every other."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks.next_sentence import encode_pair, is_next_probability, nsp_logits
from bertviz_core.errors import TextError
from bertviz_core.model.heads import IS_NEXT, NOT_NEXT
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.nsp_pairs import build_nsp_pairs
from bertviz_core.text.sentences import sentences_in
from bertviz_core.text.user_input import validate_text
from bertviz_core.wording import spreadsheet_text

Documents = tuple[tuple[str, ...], ...]

LABELS = {True: "IsNext", False: "NotNext"}
BERT_BASE_BUDGET = 3600  # what one request may ask of a model of BERT-Base's size
MAX_TOKENS = 20_000  # however small the model is


def token_budget(model: LoadedModel) -> int:
    cost = model.config.layers * model.config.width**2 / (12 * 768**2)
    return min(MAX_TOKENS, round(BERT_BASE_BUDGET / cost))


def split_documents(model: LoadedModel, *texts: str) -> Documents:
    """Each text's sentences. One that holds no word for the model is no sentence."""
    tokenizer = model.tokenizer
    special_tokens = {tokenizer.special.start, tokenizer.special.separator}

    def readable(sentence: str) -> bool:
        ids = tokenizer.pipeline.encode(sentence, add_special_tokens=False).ids
        return any(tokenizer.token(token_id) not in special_tokens for token_id in ids)

    def without_special_tokens(text: str) -> str:
        return text.replace(tokenizer.special.start, " ").replace(tokenizer.special.separator, "\n\n")

    return tuple(tuple(filter(readable, sentences_in(without_special_tokens(validate_text(text))))) for text in texts)


def input_notices(model: LoadedModel, inputs: Sequence[Encoded]) -> list[str]:
    """What the model could not take in."""
    notices = []
    if cut := sum(bool(encoded.dropped) for encoded in inputs):
        notices.append(f"Pairs over {model.tokenizer.max_tokens} tokens were cut to fit: {cut} of them.")
    if unknown := sum(bool(encoded.unknown) for encoded in inputs):
        token = model.tokenizer.special.unknown
        notices.append(f"In {unknown} of the pairs the vocabulary cannot spell a word, so the model sees {token}.")
    return notices


@dataclass(frozen=True)
class NspTrainingSet:
    pairs: pd.DataFrame  # first, second, label, p_is_next, prediction; the last two are missing beyond the budget
    notices: list[str]

    @property
    def scored(self) -> pd.DataFrame:
        return self.pairs.dropna(subset="p_is_next")

    @property
    def confusion(self) -> list[list[int]]:
        """Rows are the truth and columns the model's answer, IsNext first."""
        truth, answer = self.scored["label"], self.scored["prediction"]
        return [[int(((truth == a) & (answer == b)).sum()) for b in LABELS.values()] for a in LABELS.values()]

    def csv(self) -> bytes:
        safe = {side: self.pairs[side].map(spreadsheet_text) for side in ("first", "second")}
        return self.pairs.assign(**safe).to_csv(index=False).encode("utf-8-sig")


def training_set(
    model: LoadedModel, documents: Documents, seed: int = 0, segments: bool = True, progress: Progress = no_progress
) -> NspTrainingSet:
    """Balanced pairs. If they exceed the budget, a balanced random sample of them is scored."""
    rng = random.Random(seed)
    rows = [
        (pair.first.text(documents), pair.second.text(documents), LABELS[pair.is_next])
        for pair in build_nsp_pairs(documents, rng)
    ]
    inputs: dict[int, Encoded] = {}
    budget = token_budget(model)
    for start in rng.sample(range(0, len(rows), 2), len(rows) // 2):  # an IsNext pair, and the NotNext with its A
        couple = {row: encode_pair(model, *rows[row][:2], truncate=True) for row in (start, start + 1)}
        budget -= sum(map(len, couple.values()))
        if budget < 0 and inputs:
            break
        inputs |= couple

    logits = nsp_logits(model, list(inputs.values()), segments, progress)
    scores = pd.Series(is_next_probability(logits).tolist(), index=list(inputs))
    table = pd.DataFrame(rows, columns=["first", "second", "label"])
    table = table.assign(p_is_next=scores, prediction=(scores >= 0.5).map(LABELS))
    notices = input_notices(model, list(inputs.values()))
    if len(inputs) < len(rows):
        notices.append(f"To keep the wait short, {len(inputs)} of the {len(rows):,} pairs were scored, at random.")
    return NspTrainingSet(table, notices)


@dataclass(frozen=True)
class PairMatrix:
    documents: Documents  # the sentences that were used
    logits: Tensor  # (A, B, 2); NaN where a sentence would meet itself
    notices: list[str]

    @property
    def probability(self) -> Tensor:
        return is_next_probability(self.logits)

    @property
    def logit_gap(self) -> Tensor:
        """IsNext's logit minus NotNext's. It still tells pairs apart when all their probabilities round to 1."""
        return self.logits[..., IS_NEXT] - self.logits[..., NOT_NEXT]

    @property
    def kinds(self) -> dict[str, Tensor]:
        """Which cells hold the true next sentence, another of A's document, and one of another document."""
        document_ids = torch.tensor([index for index, document in enumerate(self.documents) for _ in document])
        same, index = document_ids[:, None] == document_ids, torch.arange(len(document_ids))
        step = index - index[:, None]
        return {"next": same & (step == 1), "same": same & (step != 1) & (step != 0), "other": ~same}

    @property
    def accepted(self) -> dict[str, tuple[int, int]]:
        """For each kind of pair: how many the model calls IsNext, and how many there are."""
        return {kind: (int((self.logit_gap[cells] >= 0).sum()), int(cells.sum())) for kind, cells in self.kinds.items()}

    def table(self) -> pd.DataFrame:
        sentences = [sentence for document in self.documents for sentence in document]
        probability, gap = self.probability.tolist(), self.logit_gap.tolist()
        rows = [
            (sentences[a], sentences[b], kind, probability[a][b], gap[a][b])
            for kind, cells in self.kinds.items()
            for a, b in cells.nonzero().tolist()
        ]
        return pd.DataFrame(rows, columns=["first", "second", "kind", "p_is_next", "logit_gap"])


def pair_matrix(
    model: LoadedModel,
    documents: Documents,
    max_sentences: int,
    segments: bool = True,
    progress: Progress = no_progress,
) -> PairMatrix:
    """Every ordered pair of each document's first `max_sentences` sentences, or fewer to fit the token budget."""
    if sum(map(bool, documents)) < 2:
        raise TextError("The map compares pairs within and between documents, so two are needed. Add a second one.")
    sizes = [
        [len(model.tokenizer.encode(text, truncate=True)) for text in document[:max_sentences]]
        for document in documents
    ]

    def cost(count: int) -> int:
        used = [size for document in sizes for size in document[:count]]
        return 2 * (len(used) - 1) * sum(used)  # each sentence is A, and B, for every other

    count = max((count for count in range(2, max_sentences + 1) if cost(count) <= token_budget(model)), default=1)
    used = tuple(document[:count] for document in documents)
    sentences = [sentence for document in used for sentence in document]
    cells = list(permutations(range(len(sentences)), 2))
    inputs = [encode_pair(model, sentences[a], sentences[b], truncate=True) for a, b in cells]
    logits = torch.full((len(sentences), len(sentences), 2), torch.nan)
    logits[tuple(torch.tensor(cells).T)] = nsp_logits(model, inputs, segments, progress)

    notices = input_notices(model, inputs)
    if count < min(max_sentences, max(map(len, documents))):
        notices.append(f"To keep the wait short, the map stops after sentence {count}. A smaller model goes further.")
    return PairMatrix(used, logits, notices)
