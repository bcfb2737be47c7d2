"""Lines that have a label and then a space, and no other separator: fastText's, and those of SST and TREC."""

import re
from collections import Counter

from bertviz_core.text.files.notes import FileNotes

KEYS = ["label", "text"]
FASTTEXT = re.compile(r"(?<!\S)__label__([^\s,;|]+)(?: ,)?(?:\s+|$)")
FIRST_WORD = re.compile(r"\s*([\w:.+-]+)(?:[^\S\t]+|$)")
LABEL_CODE = re.compile(r"[+-]?\d{1,3}(?:\.0)?|[A-Z]+:[a-z]+")  # such as 1 or DESC:manner
# What follows a number that opens a sentence: a unit, or a plural that is not also a way to begin one.
COUNTED_NOUN = re.compile(
    r"(?i:stars?|out of|of|percent|point|word|thing|chance|hour|minute|day|week|month|year|time)\b|[%/]"
    r"|(?!(?:this|his|its|as|is|was|has|does|yes|always|perhaps|sometimes)\b)[a-z]+[^\Wsu]s\b"
)
SENTENCE_STARTERS = {"the", "i", "it", "this", "that", "we", "he", "she", "they", "you", "my", "our", "there", "what"}
SAMPLE_LINES = 5000


def is_fasttext(lines: list[str]) -> bool:
    sample = [line for line in lines[:SAMPLE_LINES] if line.strip()]
    return 2 * sum(bool(FASTTEXT.search(line)) for line in sample) > len(sample)


def fasttext_rows(lines: list[str], notes: FileNotes, multi_label: bool = False) -> dict[int, list[str]]:
    rows = {}
    for place, line in enumerate(lines, 1):
        if len(labels := sorted(set(FASTTEXT.findall(line)))) > 1 and not multi_label:
            notes.add("skipped, several labels. A row may have one", place)
        else:
            rows[place] = [",".join(labels), FASTTEXT.sub("", line)]
    return rows


def starts_with_labels(lines: list[str], word_labels: bool) -> bool:
    """Nearly every line's first word also opens another line. In prose, many do not."""
    sample = _split_sample(lines)
    if not sample or (sample[0][0].isalpha() and not sample[0][1]):  # one word on the first line names the only column
        return False
    labels = Counter(label.lower() for label, text in sample if label and text)
    odd = len(sample) - sum(count for count in labels.values() if count > 1)
    if 10 * sum(bool(text and LABEL_CODE.fullmatch(label)) for label, text in sample) >= 9 * len(sample):
        return len(sample) > 1 and odd <= max(2, len(sample) / 4)
    return word_labels and len(labels) > 1 and odd <= len(sample) / 10 and not SENTENCE_STARTERS & labels.keys()


def ambiguous_line(lines: list[str]) -> str:
    """If many lines read as a sentence with their first word, as "1 star" and "Good film" do, one of them."""

    def reads_as_sentence(label: str, text: str) -> bool:
        return (
            bool(COUNTED_NOUN.match(text))
            if label.isdigit()
            else label.istitle() and label.isalpha() and text[:1].islower()
        )

    sample = _split_sample(lines)
    doubtful = [f"{label} {text}" for label, text in sample if reads_as_sentence(label, text)]
    return doubtful[0] if doubtful and 4 * len(doubtful) >= len(sample) else ""


def _split_sample(lines: list[str]) -> list[list[str]]:
    return [_label_and_text(line) for line in lines[:SAMPLE_LINES] if line.strip() and line.lower().split() != KEYS]


def label_first_rows(lines: list[str], notes: FileNotes) -> dict[int, list[str]]:
    notes.add("the first word of each line was read as its label")
    return {place: _label_and_text(line) for place, line in enumerate(lines, 1)}


def _label_and_text(line: str) -> list[str]:
    return [found[1], line[found.end() :]] if (found := FIRST_WORD.match(line)) else ["", line]
