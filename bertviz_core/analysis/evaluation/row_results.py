"""A model's results on the rows of a file, whatever its task: all that search, slices and comparisons ask for."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bertviz_core.analysis.evaluation.scoring import TextPair
from bertviz_core.wording import counted, percent

Estimate = tuple[float, float, float]  # a value, and the ends of its 95% confidence interval


def wilson_interval(successes: float, count: int, z: float = 1.96) -> tuple[float, float]:
    """Wilson's 95% confidence interval for a proportion."""
    centre = (successes + z**2 / 2) / (count + z**2)
    spread = z * math.sqrt(successes * (1 - successes / count) + z**2 / 4) / (count + z**2)
    return max(0.0, centre - spread), min(1.0, centre + spread)


def estimate_mean(values: np.ndarray, is_proportion: bool = False) -> Estimate:
    """NaN is left out."""
    if not len(own := values[~np.isnan(values)]):
        return math.nan, math.nan, math.nan
    if is_proportion:
        return own.mean(), *wilson_interval(own.sum(), len(own))
    margin = 1.96 * own.std(ddof=1) / math.sqrt(len(own)) if len(own) > 1 else math.nan
    return own.mean(), own.mean() - margin, own.mean() + margin


class RowResults(ABC):
    model: str
    inputs: pd.DataFrame  # row (from 1), text, pair if there is one, tokens, cut, text_tokens and unknown_tokens
    other_columns: pd.DataFrame
    label_map: dict[str, str]
    columns: str
    notes: tuple[str, ...]
    step: int | None
    commit: str | None
    model_notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.inputs)

    def __repr__(self) -> str:
        return f"<{self.model} on {counted(len(self), 'row')}>"

    @abstractmethod
    def subset(self, chosen: np.ndarray | slice) -> Self:
        """The same for some of the rows, given by a mask or by positions."""

    @cached_property
    @abstractmethod
    def labelled(self) -> np.ndarray: ...

    @cached_property
    @abstractmethod
    def errors(self) -> np.ndarray:
        """For each row: 1 if any answer is wrong and else 0, or a score's distance. NaN without a label."""

    @cached_property
    @abstractmethod
    def rows(self) -> pd.DataFrame: ...

    @property
    @abstractmethod
    def metric_name(self) -> str:
        """What `estimate` measures. Without labels, that is the model's own confidence or score."""

    @abstractmethod
    def estimate(self) -> Estimate: ...

    @property
    @abstractmethod
    def baseline(self) -> float:
        """The same metric, without a model."""

    @abstractmethod
    def sort_worst_first(self, chosen: np.ndarray, focus: int | None = None) -> np.ndarray: ...

    @property
    def is_regression(self) -> bool:
        return False

    @property
    def score(self) -> float:
        return float(self.estimate()[0])

    @property
    def trials(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mistakes, and its chances to make one. A regression's is an error above the median."""
        return self.errors > (np.nanmedian(self.errors) if self.is_regression else 0), self.labelled

    @cached_property
    def texts(self) -> list[TextPair]:
        return list(zip(self.inputs["text"], self.inputs.get("pair", [""] * len(self)), strict=True))

    @property
    def unknown_share(self) -> float:
        """Of the texts' tokens, how many the vocabulary cannot spell."""
        return float(self.inputs.unknown_tokens.sum() / max(1, self.inputs.text_tokens.sum()))

    @property
    def unknown_note(self) -> str:
        """A sentence about `unknown_share`, or "" if it is 0."""
        if not (rows := int((self.inputs.unknown_tokens > 0).sum())):
            return ""
        share, among = percent(self.unknown_share), f"{rows:,} of {counted(len(self), 'row')}"
        return f"The model's vocabulary cannot spell {share} of the tokens, in {among}. It reads them all as [UNK]."
