"""What a sentence classifier says: about one text, and about held-out rows whose labels are known."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.outputs import Output, sentence_output
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import EmptyTextError, MissingHeadError
from bertviz_core.text.encoded import Encoded

MOST_WORDS = 30  # leaving each one out costs a pass through the model
MOST_TOKENS = 64


@torch.no_grad()
def label_probabilities(reader: Reader, inputs: Sequence[Encoded]) -> Tensor:
    """(inputs, labels), in the order of `reader.config.labels`."""
    summaries = reader.run(inputs)[range(len(inputs)), [reader.summary_position(encoded) for encoded in inputs]]
    logits = reader.network.sentence_logits(summaries[:, None])
    return sentence_output(reader.config).probabilities(logits).cpu()


@dataclass(frozen=True)
class Verdict:
    encoded: Encoded
    probabilities: dict[str, float]  # by label
    without: list[tuple[str, float]]  # each word, and the top label's probability without it; empty for long text

    @property
    def label(self) -> str:
        return max(self.probabilities, key=self.probabilities.__getitem__)

    @property
    def probability(self) -> float:
        return self.probabilities[self.label]


def classify(reader: Reader, text: str) -> Verdict:
    """The probability of each label, and what leaving out each word does to the likeliest."""
    if sentence_output(reader.config) is Output.REGRESSION:
        raise MissingHeadError(f"{reader.name} gives a score and chooses no label. Tasks and `Model.classify` show it.")
    encoded = reader.tokenizer.encode(text, truncate=True)
    probabilities = label_probabilities(reader, [encoded])[0]
    words, shorter = text.split(), {}
    if len(words) <= MOST_WORDS and len(encoded) <= MOST_TOKENS:
        for index in range(len(words)):
            with suppress(EmptyTextError):  # it was the only word
                shorter[index] = reader.tokenizer.encode(" ".join(words[:index] + words[index + 1 :]), truncate=True)
    after = label_probabilities(reader, list(shorter.values()))[:, probabilities.argmax()].tolist() if shorter else []
    return Verdict(
        encoded,
        dict(zip(reader.config.labels, probabilities.tolist(), strict=True)),
        [(words[index], probability) for index, probability in zip(shorter, after, strict=True)],
    )


class Marks:
    """A classifier's answers on held-out rows, marked against the truth."""

    def __init__(self, labels: list[str], texts: list[str], truth: list[int], probabilities: list[list[float]]) -> None:
        self.labels, self.texts = labels, texts
        self.truth, self.probabilities = torch.tensor(truth), torch.tensor(probabilities, dtype=torch.float64)
        self.guesses = self.probabilities.argmax(dim=-1)
        self.right, self.count = int((self.guesses == self.truth).sum()), len(truth)

    def confusion(self) -> Tensor:
        """Counts, with a row for each true label and a column for each answer."""
        size = len(self.labels)
        return (self.truth * size + self.guesses).bincount(minlength=size * size).view(size, size)

    def mistakes(self) -> pd.DataFrame:
        """Every wrong answer, worst first: the one that left the least probability for the true label."""
        for_truth = self.probabilities[torch.arange(self.count), self.truth]
        wrong = [row for row in for_truth.argsort(stable=True).tolist() if self.guesses[row] != self.truth[row]]
        rows = [
            (
                self.texts[row],
                self.labels[self.truth[row]],
                self.labels[self.guesses[row]],
                self.probabilities[row].max().item(),
            )
            for row in wrong
        ]
        return pd.DataFrame(rows, columns=["text", "truth", "answer", "probability"])

    def interval(self, z: float = 1.96) -> tuple[float, float]:
        """Wilson's 95% interval for the accuracy: how much the score owes to which rows were held out."""
        centre = (self.right + z**2 / 2) / (self.count + z**2)
        spread = z * math.sqrt(self.right * (1 - self.right / self.count) + z**2 / 4) / (self.count + z**2)
        return max(0.0, centre - spread), min(1.0, centre + spread)
