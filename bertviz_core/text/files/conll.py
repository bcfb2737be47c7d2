"""CoNLL's columns: a token and its tags on each line, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from bertviz_core.errors import quoted
from bertviz_core.text.files.annotated import find_column
from bertviz_core.text.files.column_roles import ColumnChoice, label_key
from bertviz_core.text.files.columns import normalize_name
from bertviz_core.text.files.decoding import FileError, normalize_text
from bertviz_core.text.files.notes import FileNotes
from bertviz_core.text.files.parsed_tables import FENCE
from bertviz_core.text.tags import OUTSIDE, PREFIXED, types_of

Lines = dict[int, list[str]]  # each line's cells, by its number. A gap in the numbers ends a sentence.

DOCUMENT_START = "-DOCSTART-"
CHUNK_TYPES = {"np", "vp", "pp", "adjp", "advp", "sbar", "prt"}  # of CoNLL-2003's third column
HEADER_NAMES = {"tag", "tags", "label", "labels", "ner", "ner tag", "ner tags", "entity", "bio", "iob", "upos", "pos"}
COUNTER, PART_OF_WORD = re.compile(r"\d+"), re.compile(r"\d+[-.]\d+")  # in the first column of CoNLL-U
SAMPLE_LINES = 20_000
MAX_USUAL_TOKENS = 500


@dataclass(frozen=True)
class ConllColumns:
    """Columns count from 0."""

    width: int
    tokens: int
    tags: int
    candidates: dict[int, str]  # the columns that could hold the tags, each with some of its types
    prefixed: bool
    counted: bool  # the first column numbers the tokens


def split_lines(text: str) -> Lines:
    """At tabs, so that a token may hold a space. If few lines have one, at any blank."""
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if normalize_text(line)}
    lines = {number: line for number, line in lines.items() if not FENCE.fullmatch(line.strip())}
    has_tabs = 2 * sum("\t" in line.strip() for line in lines.values()) > len(lines)

    def cells(line: str) -> list[str]:
        line = line.rstrip()
        return re.split(r"\t+" if has_tabs and "\t" in line else r"[ \t]+", line)

    found = {number: list(map(normalize_text, cells(line))) for number, line in lines.items()}
    return {number: row[1:] if len(row) > 2 and not row[0] else row for number, row in found.items()}


def is_tag(value: str, known: Collection[str] = ()) -> bool:
    return value.upper() in (OUTSIDE, "B", "I") or bool(PREFIXED.fullmatch(value)) or label_key(value) in known


def tag_columns(columns: Mapping[int, Counter[str]], known: Collection[str]) -> list[int]:
    """Those that hold tags, the likeliest first: with the model's types, which are `known`, and not of chunks."""

    def rank(at: int) -> tuple[bool, ...]:
        types = set(map(label_key, types_of(columns[at])))
        return types.isdisjoint(known), not types.isdisjoint(CHUNK_TYPES), not types

    def holds_tags(values: Counter[str]) -> bool:
        return 2 * sum(count for value, count in values.items() if is_tag(value, known)) > values.total()

    return sorted((at for at, values in columns.items() if holds_tags(values)), key=rank)


def describe_column(values: Counter[str]) -> str:
    return ", ".join(value[:12] for value, _ in values.most_common(3))


def find_columns(name: str, lines: Lines, choice: ColumnChoice, known: Collection[str]) -> ConllColumns | None:
    """None if no column holds tags."""
    rows = [row for row in lines.values() if not row[0].startswith(("#", DOCUMENT_START))][:SAMPLE_LINES]
    if (width := max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(0, 0))[0]) < 2:
        return None
    columns = {at: Counter(row[at] for row in rows if len(row) == width) for at in range(width)}
    names = [str(at + 1) for at in columns]
    if normalize_name(rows[0][-1]) in HEADER_NAMES and len(rows[0]) == width:
        names = list(map(normalize_name, rows[0]))
        columns = {at: values - Counter([rows[0][at]]) for at, values in columns.items()}
    text, label = (find_column(name, names, one, ()) for one in (choice.text, next(iter(choice.label or ()), None)))
    candidates = [at for at in tag_columns(columns, known) if names[at] != text]
    if (tags := names.index(label) if label else next(iter(candidates), None)) is None:
        return None

    def holds_words(at: int) -> bool:
        """Not the token's number, nor the name of its document or sentence."""
        values, total = columns[at], columns[at].total()
        is_constant = total > 5 and 2 * max(values.values()) > total and len(values) <= total / 4
        return not is_constant and not all(COUNTER.fullmatch(one) or PART_OF_WORD.fullmatch(one) for one in values)

    rest = sorted((at for at in columns if at != tags), key=lambda at: (at in candidates, not holds_words(at)))
    most = max(len(columns[at]) for at in rest if at == rest[0] or holds_words(at))  # parts of speech are fewer
    tokens = names.index(text) if text else next(at for at in rest if len(columns[at]) >= 0.7 * most)
    return ConllColumns(
        width,
        tokens,
        tags,
        {at: describe_column(columns[at]) for at in sorted({tags, *candidates})},
        2 * sum(count for value, count in columns[tags].items() if PREFIXED.fullmatch(value))
        >= sum(count for value, count in columns[tags].items() if value != OUTSIDE),
        tokens > 0 and "1" in columns[0],
    )


def _token_and_tag(row: list[str], columns: ConllColumns) -> tuple[str, str] | None:
    """Surplus cells belong to the token, as in "New York B-LOC"."""
    if (surplus := len(row) - columns.width) > 0:
        end = columns.tokens + surplus + 1
        row = [*row[: columns.tokens], " ".join(row[columns.tokens : end]), *row[end:]]
    if len(row) < columns.width:
        return None
    tag = row[columns.tags]
    return (row[columns.tokens], tag) if (is_tag(tag) if columns.prefixed else tag) else None


def _is_no_token(row: list[str], columns: ConllColumns) -> bool:
    """A comment, or CoNLL-U's line for a contraction. "# O" is a token."""
    if row[0].startswith("#"):
        return columns.counted or len(row) != columns.width or not _token_and_tag(row, columns)
    return columns.counted and bool(PART_OF_WORD.fullmatch(row[0]))


def _blocks(lines: Lines) -> Iterator[Lines]:
    numbers = [number for number, row in lines.items() if not row[0].startswith(DOCUMENT_START)]
    for _, run in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        yield {number: lines[number] for _, number in run}


def sentences(lines: Lines, columns: ConllColumns, notes: FileNotes) -> Iterator[Sequence[tuple[str, str]] | None]:
    """Each sentence's tokens with their tags. None for one that is skipped, since it cannot be scored in part."""
    has_started = False
    for block in _blocks(lines):
        read = {at: _token_and_tag(row, columns) for at, row in block.items() if not _is_no_token(row, columns)}
        for number, pair in list(read.items()) if not has_started else ():
            is_header = len(row := block[number]) == columns.width and normalize_name(row[columns.tags]) in HEADER_NAMES
            if has_started := bool(pair) and not is_header:
                break
            notes.add("skipped, a title or a header", number)
            del read[number]
        if broken := [number for number, pair in read.items() if not pair]:
            notes.add(f"skipped with its sentence, no tag in column {columns.tags + 1}", *broken)
            yield None
        elif read:
            if len(read) > MAX_USUAL_TOKENS:
                notes.add("a very long sentence starts here. A blank line ends a sentence", min(read))
            yield [pair for pair in read.values() if pair]


def no_tags_error(name: str) -> FileError:
    return FileError(
        f"No column of {quoted(name)} holds tags. Each line needs a token and a tag, such as “Oslo B-LOC” or “is O”, "
        "with a blank line after each sentence."
    )
