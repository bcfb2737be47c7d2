"""Running text to sentences. The rules are for English, and also know the stops of Arabic, Hindi and Chinese."""

import re

# These stand before a name or an example, so they never end a sentence.
LEADING = re.compile(r"(?i:mrs?|ms|mx|dr|prof|rev|hon|capt|lt|sgt|col|messrs|mt|vs|cf|e\.g|i\.e|viz)|St|Gen|Sen|Gov")
BEFORE_NUMBER = re.compile(r"no|nos|figs?|eq|vol|ch|sec|pp?|ca?|approx|jan|feb|mar|apr|ju[nl]|aug|sept?|oct|nov|dec")
# These may end a sentence as well. They do when the next word is one that often opens a sentence.
SHORTENED = re.compile(r"(?i:(?:[a-z]{1,2}\.)+[a-z]|etc|inc|ltd|co|corp|jr|sr|al|ave|dept|ft|lbs?|oz)|[A-Z]")
OPENER = re.compile(
    r"(?:A|An|The|This|That|These|Those|There|Then|I|You|He|She|It|We|They|My|His|Her|Our|Their|But|And|So|Now"
    r"|In|On|At|After|When|What|Who|Why|How|If|No|Nobody|However)\b(?!\.)"
)
SPEAKER = re.compile(r"(?:[A-Z][\w.]* ){1,2}(?:said|asked|cried|shouted|replied|whispered|called)\b")

OPENING, CLOSING = "\"'“‘«„([", "\"'”’»)\\]"
ENDING = re.compile(rf"(?<![.!?…؟।])(?P<stop>[.!?…؟।]++)(?P<close>[{CLOSING}“]*+)(?= )|[。！？]++[」』”）]*+")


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
    if LEADING.fullmatch(word) or (before.isdigit() and len(before) < 3):  # the latter numbers a list
        return False
    if BEFORE_NUMBER.fullmatch(word.lower()) and following[:1].isdigit():
        return False
    return bool(OPENER.match(following)) if SHORTENED.fullmatch(word) else True
