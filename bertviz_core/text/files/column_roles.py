"""Which columns of a table hold the texts, and which the labels, for every reader. What is unclear is asked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, starmap
from typing import Any, Self

from bertviz_core.errors import quoted
from bertviz_core.text.files.columns import (
    LABEL_NAMES,
    MAX_HEADER_ROW,
    SAMPLE_ROWS,
    TEXT_NAMES,
    Column,
    TableBody,
    TablePreview,
    normalize_label,
    normalize_name,
    read_body,
)
from bertviz_core.text.files.decoding import FileError
from bertviz_core.text.files.tables import RawTable
from bertviz_core.wording import listed

NONE = "none"  # in place of a column
PAIR_NAMES = [
    *(("premise", "hypothesis"), ("text", "text pair"), ("text", "pair"), ("question", "sentence")),
    ("1 string", "2 string"),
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
PAIR_HALF_NAMES = {name for pair in PAIR_NAMES for name in pair if re.search(r"premise|hypothesis|[12]$| [ab]$", name)}
CERTAIN_LABEL_NAMES = {
    "label",
    "labels",
    "gold",
    "gold label",
    "truth",
    "ground truth",
    "true label",
    "y",
    "y true",
    "actual",
}
GOLD_LABEL_NAMES = LABEL_NAMES | CERTAIN_LABEL_NAMES | {"human", "expected", "is duplicate", "tags", "intent"}
NOT_A_LABEL = re.compile(
    r"id|idx|index|row|no|unnamed: 0|.*\b(pred|preds|predicted|predictions?|guess|model|output)\b.*"
)
SCORE_NAMES = {"score", "scores", "similarity", "relatedness score", "value"}
YES_OR_NO = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0}
MAX_SUGGESTIONS = 4

Suggestion = Mapping[str, Any]  # an answer to a question about a file, as keyword arguments of `Model.evaluate`


@dataclass(frozen=True)
class ColumnChoice:
    """The user's choice. None leaves it to the reader; the pair may be NONE, and the labels ()."""

    text: Column = None
    pair: Column = None
    label: tuple[str | int, ...] | None = None
    has_header: bool | None = None

    @classmethod
    def of(cls, text: Column, pair: Column, label: Column | Sequence[str | int], has_header: bool | None) -> Self:
        """`label` is one column, several, NONE, or None."""
        named = [label] if isinstance(label, str | int) else label
        return cls(text, pair, None if named is None else () if NONE in named else tuple(named), has_header)

    @property
    def names_any(self) -> bool:
        return self.text is not None or self.pair not in (None, NONE) or bool(self.label)


def label_key(label: str) -> str:
    """Equal for "Not_Spam" and "not spam"."""
    return re.sub(r"(?<=[^\W\d])[_-](?=\w)", " ", normalize_label(label))


@dataclass(frozen=True)
class ModelLabels:
    """The labels that the model predicts. One that is yet to be trained has none, and needs the file's."""

    labels: tuple[str, ...] = ()
    multi_label: bool = False  # each label has an answer of its own: yes or no, or a number

    @property
    def may_read_pairs(self) -> bool:
        """Whether it looks like a reranker, with one output, or an NLI model, with the label "entailment"."""
        return len(self.labels) == 1 or self.has_label("entailment")

    def has_label(self, label: str) -> bool:
        return label_key(label) in map(label_key, self.labels)


@dataclass(frozen=True)
class ColumnRoles:
    """Which columns hold the texts and the labels, counted from 0."""

    preview: TablePreview
    text: int | None = None  # None if the user must choose, and likewise the labels
    pair: int | None = None
    labels: tuple[int, ...] | None = None
    unclear: str = ""
    offers: tuple[Suggestion, ...] = ()  # each would settle what is unclear
    per_label: tuple[int, ...] = ()  # the columns that could each hold one label's answers

    @property
    def texts(self) -> list[int]:
        return [column for column in (self.text, self.pair) if column is not None]

    @property
    def chosen(self) -> ColumnChoice:
        """The choice that leads any model to these columns."""
        text, pair = (NONE if column is None else _name(self.preview, column) for column in (self.text, self.pair))
        labels = tuple(_name(self.preview, column) for column in self.labels or ())
        return ColumnChoice(text, pair, labels, self.preview.has_header)

    def __str__(self) -> str:
        def named(*columns: int | None) -> str:
            names = self.preview.columns
            spell = (lambda name: quoted(name, 24)) if self.preview.has_header else str
            return listed([spell(names[column]) for column in columns if column is not None], 4)

        against = f", and is scored against {named(*self.labels)}" if self.labels else ""
        return f"It reads {named(self.text, self.pair)}{against}."


class ColumnsError(FileError):
    """The user must choose the columns. `roles` has what is known."""

    def __init__(self, message: str, roles: ColumnRoles) -> None:
        super().__init__(message, roles)
        self.roles = roles

    @property
    def offers(self) -> list[tuple[Suggestion, str]]:
        """Each suggestion with the condition under which it is right."""

        def meaning(role: str, column: str | int) -> str:
            what = {"text": "text", "pair": "second text", "label": "label"}[role]
            if column == NONE:
                return f"there is no {what}"
            return f"the {what} is {f'column {column}' if isinstance(column, int) else quoted(column, 30)}"

        return [(offer, " and ".join(starmap(meaning, offer.items()))) for offer in self.roles.offers]

    def __str__(self) -> str:
        return str(self.args[0])


def has_roles(table: RawTable, expected: ModelLabels) -> bool:
    """Whether lines that might be prose have a header, or at one end a cell that repeats or is a label."""
    split = [row for row in islice(table.rows.values(), SAMPLE_ROWS) if len(row) > 1]
    if not split or len(split) < 0.75 * min(SAMPLE_ROWS, len(table.rows)):
        return False
    ends = [{label_key(row[end]) for row in split} for end in (0, -1)]
    repeats = len(ends[1]) <= min(len(split) / 2, 2 * len(expected.labels) + 3)
    return bool(_known_header(table, expected)) or repeats or any(all(map(expected.has_label, end)) for end in ends)


def has_header_of_roles(table: RawTable, expected: ModelLabels) -> bool:
    return len(_known_header(table, expected)) > 1


def find_roles(
    table: RawTable, columns: ColumnChoice, expected: ModelLabels
) -> tuple[ColumnRoles, dict[int, list[str]]]:
    """The roles, and the rows below the header."""
    chosen = [columns.text, None if columns.pair == NONE else columns.pair, *(columns.label or ())]
    cells = read_body(table, columns.has_header, [*chosen, *_known_header(table, expected)])
    try:
        text, pair, *named = map(cells.index_of, chosen)
    except FileError as error:
        raise ColumnsError(str(error), ColumnRoles(cells.preview)) from error
    labels = tuple(column for column in named if column is not None)
    given = [column for column in (text, pair, *labels) if column is not None]
    if len(set(given)) < len(given):
        message = "One column cannot have two roles. Choose different ones for the texts and the label."
        raise ColumnsError(message, ColumnRoles(cells.preview, text, pair))

    if columns.pair is None and (both := _named_pair(cells, text, labels)):
        text, pair = both
    texts = [text] if text is not None else cells.text_candidates(cells.filled(*given))
    if len(texts) != 1:
        return _ask_for_text(cells, texts, cells.filled(*given), pair, columns.pair is None), cells.body
    if columns.pair is None and pair is None and (asked := _ask_for_pair(cells, texts[0], given, expected)):
        return asked, cells.body

    free = cells.filled(texts[0], pair)
    per_label = tuple(_per_label_columns(cells, free, expected))
    found, unclear = (
        (list(labels), "") if columns.label is not None else _label_columns(cells, free, per_label, expected)
    )
    if not unclear:
        return ColumnRoles(cells.preview, texts[0], pair, tuple(found), per_label=per_label), cells.body
    names = [_name(cells.preview, column) for column in (found or _possible_labels(cells, free))[:MAX_SUGGESTIONS]]
    offers = tuple({"label": name} for name in ([*names, NONE] if expected.labels else names))
    return ColumnRoles(cells.preview, texts[0], pair, None, unclear, offers, per_label), cells.body


def _name(preview: TablePreview, column: int) -> str | int:
    """What a user would type for a column: its name if that is unmistakable, and else its number from 1."""
    name = preview.columns[column]
    alike = [other for other in preview.columns if normalize_name(other) == normalize_name(name)]
    return name if preview.has_header and len(alike) == 1 and name != NONE else column + 1


def _ask_for_text(cells: TableBody, found: list[int], free: list[int], pair: int | None, may_pair: bool) -> ColumnRoles:
    names = [_name(cells.preview, column) for column in (found or free)[:MAX_SUGGESTIONS]]
    offers: list[Suggestion] = [{"text": name} for name in names]
    if may_pair and len(found) == 2:
        offers = [*({"text": name, "pair": NONE} for name in names), {"text": names[0], "pair": names[1]}]
    advice = "Choose the text, and for pairs the second text too." if found else "Choose the text column."
    return ColumnRoles(
        cells.preview, None, pair, None, f"{cells.unclear_message('text', found)} {advice}", tuple(offers)
    )


def _ask_for_pair(cells: TableBody, text: int, given: list[int], expected: ModelLabels) -> ColumnRoles | None:
    """None unless there is a sign that a second text would be dropped."""
    columns = cells.preview.columns
    rest = cells.text_candidates([column for column in cells.filled(text, *given) if " " in cells.values[column][0]])
    is_nli = any("entailment" in map(str.lower, values) for values in cells.values)
    if text not in given and normalize_name(columns[text]) in PAIR_HALF_NAMES and (rest or expected.labels):
        cause = (
            f"The column {quoted(columns[text])} looks like half of a pair, but no other is named as the other half."
        )
    elif rest and (expected.may_read_pairs or is_nli):
        cause = "These rows may be pairs: two columns hold text."
    else:
        return None
    first, seconds = (
        _name(cells.preview, text),
        [*(_name(cells.preview, column) for column in rest[:MAX_SUGGESTIONS]), NONE],
    )
    offers = tuple({"text": first, "pair": second} for second in seconds)
    return ColumnRoles(cells.preview, text, unclear=f"{cause} Choose the second text, or none.", offers=offers)


def _known_header(table: RawTable, expected: ModelLabels) -> list[str]:
    """Names that mark a header although no column is called "label"."""
    for above, row in enumerate(islice(table.rows.values(), MAX_HEADER_ROW)):
        names = set(map(normalize_name, row))
        if pair := next((pair for pair in PAIR_NAMES if set(pair) <= names), None):
            return list(pair)
        answers = names & (GOLD_LABEL_NAMES | SCORE_NAMES) or {name for name in names if expected.has_label(name)}
        if names & TEXT_NAMES and (answers or not above):
            return [*names & TEXT_NAMES, *answers]
    return []


def _named_pair(cells: TableBody, text: int | None, taken: tuple[int, ...]) -> tuple[int, int] | None:
    free = {normalize_name(cells.preview.columns[column]): column for column in cells.filled(*taken)}
    pairs = ((free[first], free[second]) for first, second in PAIR_NAMES if first in free and second in free)
    return next((pair for pair in pairs if text in (None, pair[0])), None)


def _possible_labels(cells: TableBody, free: list[int]) -> list[int]:
    """Neither a row's number nor an earlier prediction."""
    return [column for column in free if not NOT_A_LABEL.fullmatch(normalize_name(cells.preview.columns[column]))]


def _is_yes_or_no(cells: TableBody, column: int) -> bool:
    return set(map(normalize_label, cells.values[column])) - {""} <= YES_OR_NO.keys()


def _per_label_columns(cells: TableBody, free: list[int], expected: ModelLabels) -> list[int]:
    """The columns named as the model's labels, and while a label lacks one, those that may be its column."""
    if not expected.multi_label:
        return []
    free = _possible_labels(cells, free)
    own = [column for column in free if expected.has_label(cells.preview.columns[column])]
    if len(own) >= len(expected.labels) or len(expected.labels) == 1:
        return own
    if all(_is_yes_or_no(cells, column) for column in own):
        return [column for column in free if _is_yes_or_no(cells, column)]
    return [c for c in free if c in own or all(re.fullmatch(r"-?\d*[.,]?\d+", value) for value in cells.values[c])]


def _label_columns(
    cells: TableBody, free: list[int], per_label: tuple[int, ...], expected: ModelLabels
) -> tuple[list[int], str]:
    """The columns that may hold the answers, and the question if that is not sure."""
    names = [normalize_name(name) for name in cells.preview.columns]
    free = _possible_labels(cells, free) or ([] if expected.labels else free)  # one may train on a model's "output"
    sure = [column for column in free if names[column] in CERTAIN_LABEL_NAMES]
    in_one_column = sure or any(names[column] in GOLD_LABEL_NAMES for column in free if column not in per_label)
    if any(expected.has_label(names[column]) for column in per_label) or (len(per_label) > 1 and not in_one_column):
        return list(per_label), ""
    named = sure or cells.named(free, "label", GOLD_LABEL_NAMES | (SCORE_NAMES if expected.multi_label else set()))
    numbers = [
        c for c in free if expected.multi_label and all(re.fullmatch(r"-?\d*[.,]\d+", v) for v in cells.values[c])
    ]
    found = named or sorted({*cells.label_candidates(free), *numbers})
    kinds = {column: set(map(label_key, cells.values[column])) for column in found}
    binary = [column for column in found if kinds[column] <= {"0", "1"}]
    spelled = [c for c in found if any(expected.has_label(kind) and not kind.isdigit() for kind in kinds[c])]
    if len(spelled) == 1 and not binary and not sure:
        return spelled, ""
    if len(found) > 1 or not (found or expected.labels):
        return (
            found,
            f"{cells.unclear_message('label', found)} Choose the label column{', or none' if expected.labels else ''}.",
        )
    if expected.labels and binary and not named and len(free) > 1 and cells.preview.has_header:
        name = quoted(cells.preview.columns[found[0]], 30)  # beside other columns, a 0 or 1 could mean anything
        return (
            found,
            f"The 0 and 1 under {name} may be labels, or mean something else. Choose it as the label, or none.",
        )
    return found, ""
