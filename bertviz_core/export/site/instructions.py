"""Takes out of a lesson's prose the sentences that tell the reader to use a control which the site leaves out."""

import re
from dataclasses import dataclass

# Between two sentences, paragraphs, list items or cells of a table.
BOUNDARY = re.compile(r"(\n\n(?:- )?|^- |\n- |\s*\|\s*|(?:(?<=[.!?])|(?<=[.!?]”)|(?<=[.!?]\*\*))\s+(?=[A-Z“*]))")
EMPTY_ITEM = re.compile(r"^- *$\n?", re.MULTILINE)
OPENING = r"(?:^\W*|[:;] |, (?:and |or |then )?|\b(?:now|then|you can(?: also)?) )"
TYPING_CLAUSE = re.compile(r",\sor\s(?:type|paste)\s[^,.]*")
NEEDS_THE_APP = re.compile(
    rf"{OPENING}(?:type|paste|upload|enter|write your|change the (?:sentence|text|clues)|try your own)\b"
    r"|can be typed|further settings|sidebar|model menu|under export|add to deck|train your own|press \W?train",
    re.IGNORECASE,
)
CLICKING = re.compile(rf"{OPENING}(?:click|tap)\b", re.IGNORECASE)
ADJUSTING = re.compile(r"^\W*(?:Now )?(?:switch|turn|move|raise|lower|slide|choose|pick|set|change)\b", re.IGNORECASE)


@dataclass(frozen=True)
class LeftOut:
    """What one view lacks, besides the boxes for text and files, which all lack."""

    clicks: bool = False  # in a figure
    controls: bool = False  # a slider, a menu, a switch or a box for a number

    def _is_dead(self, sentence: str) -> bool:
        patterns = [NEEDS_THE_APP, *[CLICKING] * self.clicks, *[ADJUSTING] * self.controls]
        return any(pattern.search(" ".join(sentence.split())) for pattern in patterns)

    def prose(self, text: str) -> str:
        """Plain text, Markdown, or a reading's template."""
        pieces = BOUNDARY.split(TYPING_CLAUSE.sub("", text))
        pieces[::2] = ["" if self._is_dead(sentence) else sentence for sentence in pieces[::2]]
        return EMPTY_ITEM.sub("", re.sub(r"\n\s*\n", "\n\n", "".join(pieces))).strip()
