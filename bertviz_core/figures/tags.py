"""HTML in which users' text is always escaped."""

import re
from collections.abc import Iterable, Mapping
from html import escape

from bertviz_core.wording import Reading

PUNCTUATION = r"[.,;:!?'()-]+"  # as a token it is quoted, or it would read as the sentence's own


def tag(
    name: str, inside: str | Iterable[str], attributes: Mapping[str, object] | None = None, /, **data: object
) -> str:
    """`inside` is HTML already. An attribute without a value is left out."""
    named = {**(attributes or {}), **{f"data-{key}": value for key, value in data.items()}}
    written = "".join(f' {key}="{escape(str(value))}"' for key, value in named.items() if value not in (None, ""))
    return f"<{name}{written}>{''.join(inside)}</{name}>"


def reading_html(sentence: Reading, css_class: str = "reading") -> str:
    """The template is ours; the values may be anyone's, and come out bold."""
    bold = {name: f"<b><bdi>{escape(str(value))}</bdi></b>" for name, value in sentence.values.items()}
    for name, value in sentence.values.items():
        if re.fullmatch(PUNCTUATION, str(value)) and f"“{{{name}}}" not in sentence.template:
            bold[name] = f"“{bold[name]}”"
    return tag("p", sentence.template.format(**bold), {"class": css_class})
