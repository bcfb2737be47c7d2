"""`load` and the `Model` that it returns: the short way to everything in `analysis`."""

import os

import torch

from bertviz_core.analysis.reader import Reader
from bertviz_core.analysis.trace import Trace, trace
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL, short_name
from bertviz_core.checkpoints.hub import Progress
from bertviz_core.checkpoints.loading import locate, naming, read_checkpoint
from bertviz_core.model.device import choose_device
from bertviz_core.model.tap import Tap, no_tap


class Model(Reader):
    """A loaded checkpoint. It is never changed, so any number of threads may share it."""

    def trace(self, text: str, pair: str | None = None, truncate: bool = False, *, tap: Tap = no_tap) -> Trace:
        """Every head's attention and every layer's vectors. Text that is too long raises, unless `truncate`."""
        return trace(self, self.tokenizer.encode(text, pair, truncate), tap)


def load(
    name: str | os.PathLike[str] = DEFAULT_MODEL,
    device: str | torch.device = "auto",
    *,
    progress: Progress | None = None,
) -> Model:
    """Open a hub id, a short name or a folder. Only a model that is not cached yet needs the network."""
    name, chosen = os.fspath(name), choose_device(device)
    with naming(name):
        return Model(short_name(name), *read_checkpoint(locate(name, progress), chosen))
