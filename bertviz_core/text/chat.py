"""A chat model only ever goes on with a text. Its template wraps a message in the marks that it was trained with."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from typing import NoReturn

from bertviz_core.errors import CheckpointError, quoted


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


@dataclass(frozen=True)
class ChatTemplate:
    source: str  # in Jinja
    tokens: tuple[tuple[str, str], ...] = ()  # such as ("eos_token", "</s>")

    def around(self, message: str) -> str:
        """The user's message, up to where the model's answer starts. The template runs in Jinja's sandbox."""
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        jinja.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False} | options)
        helpers = {"raise_exception": _refuse, "strftime_now": datetime.now().strftime}
        source = re.sub(r"(?<=\{%)([-+]?\s*)(end)?generation\b", r"\1\2with", self.source)  # marks text for training
        try:
            template = jinja.from_string(source, helpers | dict(self.tokens))
            return template.render(messages=[{"role": "user", "content": message}], add_generation_prompt=True)
        except Exception as error:  # a template is a program, and can fail in any way
            raise CheckpointError(f"This model's chat template fails: {quoted(error)}. Write without it.") from error
