"""Which columns of a table a classifier reads, and which hold the right answers. What is unclear is asked."""

import re
from dataclasses import dataclass
from itertools import islice

from bertviz_core.errors import quoted
from bertviz_core.text.files.columns import (
    LABEL_NAMES,
    SAMPLE,
    TEXT_NAMES,
    TOP,
    Column,
    ColumnsError,
    Grid,
    Preview,
    grid,
    plain_label,
    plain_name,
)
from bertviz_core.text.files.opening import FileError
from bertviz_core.text.files.tables import Table
from bertviz_core.wording import listed

NONE = "none"  # in place of a column
PAIRS = [
    *(("premise", "hypothesis"), ("text", "text pair"), ("text", "pair"), ("question", "sentence")),
    *(
        (asked, found)
        for asked in ("query", "question")
        for found in ("passage", "document", "answer", "context", "text")
    ),
    *(
        (stem + first, stem + second)
        for stem in ("sentence", "text", "question", "sent", "string")
        for first, second in (("1", "2"), (" 1", " 2"), (" a", " b"))
    ),
]
HALVES = {name for pair in PAIRS for name in pair if re.search(r"premise|hypothesis|[12]$| [ab]$", name)}
SURE_NAMES = {"label", "labels", "gold", "gold label", "truth", "ground truth", "true label", "y", "y true", "actual"}
TRUTH_NAMES = LABEL_NAMES | SURE_NAMES | {"human", "expected", "is duplicate", "tags", "intent"}
NO_TRUTH = re.compile(r"id|idx|index|row|no|unnamed: 0|.*\b(pred|preds|predicted|predictions?|guess|model|output)\b.*")
SCORE_NAMES = {"score", "scores", "similarity", "relatedness score", "value"}


@dataclass(frozen=True)
class Columns:
    """The user's choice. None leaves it to the reader; the pair may be NONE, and the labels ()."""

    text: Column = None
    pair: Column = None
    label: tuple[str | int, ...] | None = None
    has_header: bool | None = None

    @property
    def names_any(self) -> bool:
        return self.text is not None or self.pair not in (None, NONE) or bool(self.label)


def label_key(label: str) -> str:
    """Equal for "Not_Spam" and "not spam"."""
    return re.sub(r"(?<=[^\W\d])[_-](?=\w)", " ", plain_label(label))


@dataclass(frozen=True)
class Expected:
    """What the model answers with."""

    labels: tuple[str, ...]
    several: bool = False  # each label has an answer of its own: yes or no, or a number

    @property
    def may_read_pairs(self) -> bool:
        """Rerankers have one output, and models of inference a label for it."""
        return len(self.labels) == 1 or self.knows("entailment")

    def knows(self, label: str) -> bool:
        return label_key(label) in map(label_key, self.labels)


@dataclass(frozen=True)
class Roles:
    """Columns from 0."""

    preview: Preview
    text: int | None = None  # None if the user must choose, and likewise the labels
    pair: int | None = None
    labels: tuple[int, ...] | None = None
    unclear: str = ""

    def __str__(self) -> str:
        def named(*columns: int | None) -> str:
            names = self.preview.columns
            spell = (lambda name: quoted(name, 24)) if self.preview.has_header else str
            return listed([spell(names[column]) for column in columns if column is not None], 4)

        return (
            f"It reads {named(self.text, self.pair)}"
            + f", and is marked against {named(*self.labels or ())}" * bool(self.labels)
            + "."
        )


class RolesError(FileError):
    """The user must choose the columns. `roles` has what is known."""

    def __init__(self, message: str, roles: Roles) -> None:
        super().__init__(message, roles)
        self.roles = roles

    def __str__(self) -> str:
        return str(self.args[0])


def has_roles(table: Table, expected: Expected) -> bool:
    """Whether lines that might be prose have a header, or at one end a cell that repeats or is a label."""
    split = [row for row in islice(table.rows.values(), SAMPLE) if len(row) > 1]
    if not split or len(split) < 0.75 * min(SAMPLE, len(table.rows)):
        return False
    ends = [{label_key(row[end]) for row in split} for end in (0, -1)]
    repeats = len(ends[1]) <= min(len(split) / 2, 2 * len(expected.labels) + 3)
    return bool(_known_header(table, expected)) or repeats or any(all(map(expected.knows, end)) for end in ends)


def find_roles(table: Table, columns: Columns, expected: Expected) -> tuple[Roles, dict[int, list[str]]]:
    """The roles, and the rows below the header."""
    chosen = [columns.text, None if columns.pair == NONE else columns.pair, *(columns.label or ())]
    cells = grid(table, columns.has_header, [*chosen, *_known_header(table, expected)])
    try:
        text, pair, *labels = map(cells.number_of, chosen)
    except ColumnsError as error:
        raise RolesError(str(error), Roles(cells.preview)) from error
    given = [column for column in (text, pair, *labels) if column is not None]
    if len(set(given)) < len(given):
        message = "One column cannot have two roles. Choose different ones for the texts and the label."
        raise RolesError(message, Roles(cells.preview, text, pair))

    if columns.pair is None and (both := _named_pair(cells, text, labels)):
        text, pair = both
    texts = [text] if text is not None else cells.like_texts(cells.filled(*given))
    if len(texts) != 1:
        unclear = cells.unclear("text", texts) + " If the model reads pairs, choose the second text too." * bool(texts)
        return Roles(cells.preview, None, pair, unclear=unclear), cells.body
    if text is None and pair is None and (name := plain_name(cells.preview.columns[texts[0]])) in HALVES:
        unclear = (
            f"The column {quoted(name)} looks like half of a pair, but no other column is named as the other half."
        )
        return Roles(cells.preview, unclear=f"{unclear} Choose the text, and the second text if any."), cells.body
    rest = [column for column in cells.filled(texts[0], *given) if " " in cells.values[column][0]]
    if columns.pair is None and pair is None and expected.may_read_pairs and cells.like_texts(rest):
        unclear = "This model may read pairs, and two columns hold text. Choose the text, and the second text or none."
        return Roles(cells.preview, text, unclear=unclear), cells.body
    if columns.label is not None:
        return Roles(cells.preview, texts[0], pair, tuple(given[len(given) - len(labels) :])), cells.body
    found, sure = _labels(cells, cells.filled(texts[0], pair), expected)
    unclear = "" if sure else cells.unclear("label", found).removesuffix(".") + ", or none."
    return Roles(cells.preview, texts[0], pair, tuple(found) if sure else None, unclear), cells.body


def _known_header(table: Table, expected: Expected) -> list[str]:
    """Names that mark a header although no column is called "label"."""
    for above, row in enumerate(islice(table.rows.values(), TOP)):
        names = set(map(plain_name, row))
        if pair := next((pair for pair in PAIRS if set(pair) <= names), None):
            return list(pair)
        answers = names & (TRUTH_NAMES | SCORE_NAMES) or {name for name in names if expected.knows(name)}
        if names & TEXT_NAMES and (answers or not above):
            return [*names & TEXT_NAMES, *answers]
    return []


def _named_pair(cells: Grid, text: int | None, taken: list[int | None]) -> tuple[int, int] | None:
    free = {plain_name(cells.preview.columns[column]): column for column in cells.filled(*taken)}
    pairs = ((free[first], free[second]) for first, second in PAIRS if first in free and second in free)
    return next((pair for pair in pairs if text in (None, pair[0])), None)


def _labels(cells: Grid, free: list[int], expected: Expected) -> tuple[list[int], bool]:
    """The columns that may hold the answers, and whether that is sure. Earlier predictions are never among them."""
    names = [plain_name(name) for name in cells.preview.columns]
    free = [column for column in free if not NO_TRUTH.fullmatch(names[column])]
    if expected.several and (own := [column for column in free if expected.knows(names[column])]):
        return own, True
    if sure := [column for column in free if names[column] in SURE_NAMES]:
        return sure, len(sure) == 1
    named = cells.named(free, "label", TRUTH_NAMES | (SCORE_NAMES if expected.several else set()))
    numbers = [c for c in free if expected.several and all(re.fullmatch(r"-?\d*[.,]\d+", v) for v in cells.values[c])]
    found = named or sorted({*cells.like_labels(free), *numbers})
    kinds = {column: set(map(label_key, cells.values[column])) for column in found}
    spelled = [c for c in found if any(expected.knows(kind) and not kind.isdigit() for kind in kinds[c])]
    if len(spelled) == 1 and not any(kinds[column] <= {"0", "1"} for column in found):
        return spelled, True
    return found, not found or len(named) == 1 or len(free) == 1  # beside other columns, a 0 or 1 could mean anything
