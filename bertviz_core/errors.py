"""Errors that a user can cause. Their text names the cause and the way out, and is fit to show."""

import os
from numbers import Integral

COMMAND = os.environ.get("BERT_EXPLORER_COMMAND", "bert-explorer")  # as this user types it; run.py sets the variable


class ExplorerError(Exception):
    """The base of every error that a user can cause."""


class TextError(ExplorerError):
    """The text cannot be read by the model."""


class EmptyTextError(TextError):
    """The text holds no token."""


class CheckpointError(ExplorerError):
    """A model cannot be found, fetched or understood."""


class OfflineError(CheckpointError):
    """A model is not cached, and the hub cannot be asked for it."""


class NotFiniteError(ExplorerError):
    """A result holds NaN or infinity, so no sentence may read it."""

    def __init__(self, message: str = "This result is not finite, so nothing can be read from it.") -> None:
        super().__init__(message)


class MissingHeadError(ExplorerError):
    """The checkpoint was saved without the head that the question needs."""


class NoInternalsError(MissingHeadError):
    """The model runs through transformers, so only its attention and each layer's output can be seen."""


class NotNativeError(CheckpointError):
    """Our own model does not support a checkpoint's architecture or one of its settings. transformers may."""

    def __init__(self, message: str, setting: str = "") -> None:
        super().__init__(message)
        self.setting = setting


class NoTokenizerError(CheckpointError):
    """A checkpoint was saved without its tokenizer."""


class RunError(ExplorerError):
    """A training run cannot start, go on, be saved or be opened."""


class DeckError(ExplorerError):
    """A deck cannot be read or saved, or an answer cannot be taken."""


class DeviceError(ExplorerError):
    """The device that was asked for is not there."""


def quoted(value: object, limit: int = 80) -> str:
    """A user's value in quotes, shortened so that it cannot drown the message around it."""
    text = str(value)
    return f"“{text if len(text) <= limit else text[: limit // 2] + '…' + text[-limit // 2 :]}”"


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """An argument as an `int`, which it may be in NumPy's form too. `name` starts the error's sentence."""
    if isinstance(value, Integral) and int(value) >= low and (high is None or int(value) <= high):
        return int(value)
    span = f"above {low - 1}" if high is None else f"from {low} to {high:,}"
    raise ExplorerError(f"{name} must be a whole number {span}, not {quoted(value)}.")
