"""Takes out of a lesson's prose the sentences that tell the reader to use a control which the site leaves out."""

import re
from collections.abc import Collection
from dataclasses import dataclass

# Between two sentences, paragraphs, list items or cells of a table.
BOUNDARY = re.compile(r"(\n\n(?:- )?|^- |\n- |\s*\|\s*|(?:(?<=[.!?])|(?<=[.!?]”)|(?<=[.!?]\*\*))\s+(?=[A-Z“*]))")
DROPPED = "\0"  # stands for a sentence until the list items and table rows that it leaves empty are found
EMPTIED = re.compile(rf"^(?:- [{DROPPED} ]*|\| {DROPPED}.*)$\n?|{DROPPED}", re.MULTILINE)
OPENING = r"(?:^\W*|[:;] |, (?:and |or |then )?|\b(?:now|then|you can(?: also)?) )"
TYPING_CLAUSE = re.compile(r",\sor\s(?:type|paste)\s[^,.]*")
NEEDS_THE_APP = (
    rf"{OPENING}(?:type|paste|upload|enter|write your|change the (?:sentence|text|clues)|try your own)\b"
    r"|retype|can be typed|click (?:a|another) candidate|of your own|train .* yourself"
    r"|further settings|sidebar|model menu|under export|add to deck|train your own|press \W?train|the page (?-i:[A-Z])"
)
SLIDING, CHOOSING = r"^\W*(?:now )?(?:move|raise|lower|slide)", r"^\W*(?:now )?(?:choose|pick|set|change)"
NEEDS_CONTROL = {  # by its kind
    "click": rf"{OPENING}(?:click|tap)",
    "switch": rf"{OPENING}(?:switch|flip)",
    "slider": f"{SLIDING}|{CHOOSING}",
    "number": f"{SLIDING}|{CHOOSING}",
    "menu": CHOOSING,
}


@dataclass(frozen=True)
class LeftOut:
    """What one view lacks, besides the boxes for text and files, which all lack."""

    kinds: Collection[str] = ()  # "click" for the clicks in a figure, or the kind of a Control

    def _is_dead(self, sentence: str) -> bool:
        patterns = [NEEDS_THE_APP, *(rf"(?:{NEEDS_CONTROL[kind]})\b" for kind in self.kinds)]
        return any(re.search(pattern, " ".join(sentence.split()), re.IGNORECASE) for pattern in patterns)

    def prose(self, text: str) -> str:
        """Plain text, Markdown, or a reading's template."""
        pieces = BOUNDARY.split(TYPING_CLAUSE.sub("", text))
        pieces[::2] = [DROPPED if self._is_dead(sentence) else sentence for sentence in pieces[::2]]
        return re.sub(r"\n\s*\n", "\n\n", EMPTIED.sub("", "".join(pieces))).strip()
