"""The host's settings. The command line hands them over in the environment."""

import os
from functools import cache
from pathlib import Path

from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL, short_name

PACKAGE = Path(__file__).parents[1]
APP_FOLDER = PACKAGE / "_app" if (PACKAGE / "_app").is_dir() else PACKAGE.parent  # installed, or a checkout
FIRST_PAGE = "model"  # the one that the command opens

_short_name = cache(short_name)  # every run asks for it many times


def start_model() -> str:
    return _short_name(os.environ.get("BERT_EXPLORER_MODEL", DEFAULT_MODEL))


def device_name() -> str:
    return os.environ.get("BERT_EXPLORER_DEVICE", "auto")


def class_models() -> list[str]:
    return os.environ.get("BERT_EXPLORER_CLASS_MODELS", "").splitlines()


def is_class() -> bool:
    return bool(class_models())


def has_class_code() -> bool:
    return bool(os.environ.get("BERT_EXPLORER_HAS_CLASS_CODE"))


def public_url() -> str:
    """Where a proxy serves the app, if the owner has said so."""
    return os.environ.get("BERT_EXPLORER_PUBLIC_URL", "").rstrip("/")
