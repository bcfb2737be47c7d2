"""Running text to sentences. The rules are for English, and also know the stops of Arabic, Hindi and Chinese."""

import re
from collections.abc import Iterable
from itertools import pairwise

# These stand before a name or an example, so they never end a sentence.
TITLE_ABBREVIATION = re.compile(
    r"(?i:mrs?|ms|mx|dr|prof|rev|hon|capt|lt|sgt|col|messrs|mt|vs|cf|e\.g|i\.e|viz)|St|Gen|Sen|Gov"
)
NUMBER_ABBREVIATION = re.compile(
    r"no|nos|figs?|eq|vol|ch|sec|pp?|ca?|approx|jan|feb|mar|apr|ju[nl]|aug|sept?|oct|nov|dec"
)
# These may end a sentence as well. They do when the next word is one that often opens a sentence.
OTHER_ABBREVIATION = re.compile(r"(?i:(?:[a-z]{1,2}\.)+[a-z]|etc|inc|ltd|co|corp|jr|sr|al|ave|dept|ft|lbs?|oz)|[A-Z]")
SENTENCE_OPENER = re.compile(
    r"(?:A|An|The|This|That|These|Those|There|Then|I|You|He|She|It|We|They|My|His|Her|Our|Their|But|And|So|Now"
    r"|In|On|At|After|When|What|Who|Why|How|If|No|Nobody|However)\b(?!\.)"
)
SPEAKER = re.compile(r"(?:[A-Z][\w.]* ){1,2}(?:said|asked|cried|shouted|replied|whispered|called)\b")

OPENING, CLOSING = "\"'“‘«„([", "\"'”’»)\\]"
ENDING = re.compile(rf"(?<![.!?…؟।])(?P<stop>[.!?…؟।]++)(?P<close>[{CLOSING}“]*+)(?= )|[。！？]++[」』”）]*+")
LAST_STOP = re.compile(rf"[.!?…؟।。！？][{CLOSING}」』）]*$")
LINE_END = re.compile(r"\r\n?|[\n\u2028]")

MIN_WRAP_WIDTH = 20  # characters
MAX_LINES_PER_SENTENCE = 8  # wrapped lines, on average
SAMPLE_LINES = 2000  # lines


def sentences_in(text: str, wrapped: bool | None = None) -> list[str]:
    """Text as a user brings it. A line break ends a sentence, unless the text is hard-wrapped prose."""
    lines = LINE_END.split(text)
    if is_wrapped(text) if wrapped is None else wrapped:
        return split_sentences(re.sub(r"(?<=\w-)[^\S\n]*\n[^\S\n]*(?=\w)", "", "\n".join(lines)))  # after "well-"
    return [sentence for line in lines for sentence in split_sentences(line)]


def is_wrapped(text: str) -> bool:
    """Whether sentences run on over the ends of lines: most lines have no stop, and yet the text reads as prose."""
    lines = [line.strip() for line in LINE_END.split(text, SAMPLE_LINES)[:SAMPLE_LINES]]
    breaks = [(line, below) for line, below in pairwise(lines) if line and below]
    unended = [(line, below) for line, below in breaks if not LAST_STOP.search(line)]
    if not unended or 2 * len(unended) < len(breaks):
        return False
    width = sorted(len(line) for line, _ in unended)[len(unended) * 9 // 10]
    stops_inside = sum(len(split_sentences(line)) > 1 for line in lines)
    stops_at_end = sum(bool(LAST_STOP.search(line)) for line in lines)
    if width < MIN_WRAP_WIDTH or (stops_inside + stops_at_end) * MAX_LINES_PER_SENTENCE < len(unended):
        return False

    openings = (line for above, line in pairwise(["", *lines]) if line and not above)
    if _most(line.lstrip(OPENING)[:1].isupper() for line in openings) and _most(b[0].islower() for _, b in unended):
        return True  # a paragraph opens with a capital, and its other lines do not
    full = (len(line) + 1 + len(below.split()[0]) > 0.85 * width for line, below in unended)
    return stops_inside * MAX_LINES_PER_SENTENCE >= len(unended) and _most(full, 0.8)


def _most(answers: Iterable[bool], share: float = 0.5) -> bool:
    given = list(answers)
    return sum(given) >= share * len(given)


def split_sentences(text: str) -> list[str]:
    """A blank line always ends a sentence and a single line break never does. Only white space is changed."""
    sentences = []
    for block in re.split(r"\n[^\S\n]*\n", text):
        paragraph, start = " ".join(block.split()), 0
        for ending in ENDING.finditer(paragraph):
            before = paragraph[max(start, ending.start() - 200) : ending.start()].lstrip()
            if _ends_sentence(before, ending, paragraph[ending.end() + 1 : ending.end() + 50]):
                sentences.append(paragraph[start : ending.end()].strip())
                start = ending.end()
        sentences.append(paragraph[start:].strip())
    return [sentence for sentence in sentences if sentence]


def _ends_sentence(before: str, ending: re.Match[str], after: str) -> bool:
    stop, word, following = ending["stop"], before.rpartition(" ")[2], after.lstrip(OPENING)
    word = re.split(r"[^\w.'’]", word)[-1].lstrip("'_") or word  # without an opening quote, dash or tag
    if stop is None:
        return True
    if not word or after.startswith("."):  # a spaced ellipsis, or a stop that stands alone in tokenized text
        return bool(before) and not after.startswith(".") and not before.endswith(". ")
    if ending["close"]:  # “Stop!” he said. “Why?” Tom asked.
        return not following[:1].islower() and not (stop != "." and SPEAKER.match(after))
    if stop.endswith(("..", "…")):
        return following[:1].isupper()
    if stop != ".":
        return not (following[:1].islower() and re.search(r'“[^”]*$|^"[^"]*$', before))  # “Alas! my friend.”
    if TITLE_ABBREVIATION.fullmatch(word) or (before.isdigit() and len(before) < 3):  # the latter numbers a list
        return False
    if NUMBER_ABBREVIATION.fullmatch(word.lower()) and following[:1].isdigit():
        return False
    return bool(SENTENCE_OPENER.match(following)) if OTHER_ABBREVIATION.fullmatch(word) else True
