"""A chat model only ever continues a text. Its template wraps a message in the tokens that it was trained with."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from bertviz_core.errors import CheckpointError, quoted

_IMPORT_LOCK = threading.Lock()  # transformers imports its parts lazily, which fails in two threads at once


class ChatTemplate:
    def __init__(self, open_tokenizer: Callable[[], Any]) -> None:
        """`open_tokenizer` gives the model's tokenizer of transformers. That is slow, so it is called on first use."""
        self._open_tokenizer = cache(open_tokenizer)

    def apply(self, message: str) -> str:
        """The user's message, up to where the model's answer starts."""
        with _IMPORT_LOCK:
            tokenizer = self._open_tokenizer()
        try:
            chat = [{"role": "user", "content": message}]
            return tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        except Exception as error:  # a template is a program, and can fail in any way
            raise CheckpointError(f"This model's chat template fails: {quoted(error)}. Write without it.") from error
