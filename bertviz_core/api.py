"""`load` and the `Model` that it returns: the short way to everything in `analysis`."""

import os

import pandas as pd
import torch

from bertviz_core.analysis.fill_mask import fill_mask
from bertviz_core.analysis.head_sweep import sweep_heads
from bertviz_core.analysis.masking import mask_table
from bertviz_core.analysis.next_sentence import next_sentence
from bertviz_core.analysis.question import Question, pose
from bertviz_core.analysis.reader import Reader
from bertviz_core.analysis.trace import Trace, trace
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL, short_name
from bertviz_core.checkpoints.hub import Progress
from bertviz_core.checkpoints.loading import locate, naming, read_checkpoint, read_examples
from bertviz_core.model.device import choose_device
from bertviz_core.model.tap import Tap, no_tap
from bertviz_core.text.blanks import encode_blanks
from bertviz_core.text.masking import Masking


class Model(Reader):
    """A loaded checkpoint. It is never changed, so any number of threads may share it."""

    def trace(self, text: str, pair: str | None = None, truncate: bool = False, *, tap: Tap = no_tap) -> Trace:
        """Every head's attention and every layer's vectors. Text that is too long raises, unless `truncate`."""
        return trace(self, self.tokenizer.encode(text, pair, truncate), tap)

    def fill_mask(self, text: str, pair: str | None = None, top_k: int = 5) -> pd.DataFrame:
        """The likeliest tokens for each mask: position, rank (from 1), token, probability."""
        return fill_mask(self, encode_blanks(self.tokenizer, text, pair), top_k)

    def next_sentence(self, first: str, second: str) -> float:
        """P(IsNext): how sure the model is that `second` follows `first`."""
        return next_sentence(self, first, second)

    def question(
        self,
        text: str,
        pair: str | None = None,
        *,
        task: str | None = None,
        token: int | None = None,
        target: str | int | None = None,
        truncate: bool = False,
    ) -> Question:
        """One prediction to explain. By default: the model's own task, the first mask, and its top answer."""
        return pose(self, text, pair, task, token, target, truncate)

    def head_importance(
        self, text: str | Question, pair: str | None = None, *, measure: str = "probability"
    ) -> torch.Tensor:
        """(layers, heads): how far the top word for the first mask, or a `question`, falls without each head."""
        return sweep_heads(self, text if isinstance(text, Question) else self.question(text, pair)).falls(measure)

    def mask(
        self,
        text: str,
        rate: float = 0.15,
        split: tuple[float, float, float] = (0.8, 0.1, 0.1),
        whole_word: bool = False,
        seed: int = 0,
        *,
        pair: str | None = None,
    ) -> pd.DataFrame:
        """One draw of BERT's masking, a row per token: token, shown, fate. `split` is (masked, random, kept)."""
        return mask_table(self, self.tokenizer.encode(text, pair), Masking(rate, split, whole_word), seed)


def load(
    name: str | os.PathLike[str] = DEFAULT_MODEL,
    device: str | torch.device = "auto",
    *,
    progress: Progress | None = None,
) -> Model:
    """Open a hub id, a short name or a folder. Only a model that is not cached yet needs the network."""
    name, chosen = os.fspath(name), choose_device(device)
    with naming(name):
        folder = locate(name, progress)
        return Model(short_name(name), *read_checkpoint(folder, chosen), read_examples(folder))
