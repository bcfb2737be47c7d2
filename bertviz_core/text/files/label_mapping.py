"""Map a file's labels to a model's, by name or by number, or to classes for training. If unclear, ask the user."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.text.files.column_roles import MAX_SUGGESTIONS, NONE, Suggestion, label_key
from bertviz_core.text.files.columns import normalize_label
from bertviz_core.wording import listed

LEFT_OUT = ""  # the meaning of a label whose rows count as unlabelled
DASHES = {"-", "--", "–", "—"}
FIRST_LABEL_NUMBERS = (0, 1, -1)  # where people start to count


@dataclass(frozen=True)
class LabelMapping:
    """What the user has said about the file's labels."""

    pairs: tuple[tuple[str, str], ...] = ()  # the file's label, and the model's or LEFT_OUT
    first: int | None = None  # the number that the file gives the model's first label


class LabelsError(ExplorerError):
    """The user must say what some labels mean. Nothing that it offers gives two of them one meaning."""

    def __init__(
        self,
        message: str,
        unclear: Sequence[str] = (),
        free: Sequence[str] = (),
        firsts: Mapping[int, Mapping[str, str]] | None = None,
        for_training: bool = False,
    ) -> None:
        super().__init__(message)
        self.unclear, self.for_training = list(unclear), for_training
        self.free = list(free)  # the meanings that no label has yet
        self.firsts = dict(firsts or {})  # each way of counting that would fit, and what the labels then mean

    @property
    def offers(self) -> list[tuple[Suggestion, str]]:
        """Each suggestion with the condition under which it is right: a numbering, or a meaning for one label."""
        if not self.unclear:
            return []
        own, shown = self.unclear[0], quoted(self.unclear[0], 30)
        closest = sorted(self.free, key=lambda label: -SequenceMatcher(None, own, label_key(label)).ratio())
        return [
            *(({"first_label": first}, describe_numbering(meant)) for first, meant in self.firsts.items()),
            *(({"labels": {own: one}}, f"{shown} is the class {quoted(one, 30)}") for one in closest[:MAX_SUGGESTIONS]),
            ({"labels": {own: None}}, f"{shown} is to count as no label"),
            *([] if self.for_training else [({"label": NONE}, "no row is to be scored")]),
        ]


def names_of(labels: Iterable[str]) -> str:
    return listed([quoted(label, 30) for label in labels], 6)


def describe_numbering(meant: Mapping[str, str]) -> str:
    """One of a `LabelsError`'s `firsts` in words: "1 is Bad, 2 is So_so…"."""
    shown = ", ".join(f"{own[:30]} is {label[:30]}" for own, label in list(meant.items())[:2])
    return f"{shown}…" if len(meant) > 2 else shown


def number_in(label: str) -> int | None:
    found = re.fullmatch(r"(?:label )?(-?\d{1,6})", label)
    return int(found[1]) if found else None


def has_only_numbers(labels: Sequence[str]) -> bool:
    return all(number_in(label_key(label)) == at for at, label in enumerate(labels))


def index_of(name: str, labels: Sequence[str]) -> int | None:
    """Where the model has a label of this name, if it has exactly one."""
    alike = [at for at, label in enumerate(labels) if label_key(label) == label_key(name)]
    exact = [at for at in alike if labels[at] == name]
    return (exact or alike)[0] if len(exact or alike) == 1 else None


def _no_consensus_labels(found: Collection[str]) -> set[str]:
    """A dash stands where annotators did not agree, as in SNLI. Beside a plus it is a label."""
    return set() if "+" in found else DASHES.intersection(found)


def _lone_negative(found: Collection[str]) -> str | None:
    """Beside two classes or more, a single number such as -1 often stands for no label."""
    negative = [label for label in found if (number_in(label) or 0) < 0]
    return negative[0] if len(negative) == 1 and len(found) > 2 else None


def training_classes(found: Iterable[str], mapping: LabelMapping) -> dict[str, str]:
    """With no model to match, the class of each of the file's labels, or LEFT_OUT. A class takes its first spelling."""
    explicit = {label_key(own): normalize_label(meant) for own, meant in mapping.pairs}
    keys = {label: label_key(label) for label in found}
    kinds = set(keys.values()) - {""}
    explicit = dict.fromkeys(_no_consensus_labels(kinds), LEFT_OUT) | explicit
    if (
        doubtful := _lone_negative({kind for kind in kinds if explicit.get(kind) != LEFT_OUT})
    ) and doubtful not in explicit:
        question = f"The label {quoted(doubtful)} may be a class, or may mean that a row has no label."
        raise LabelsError(question, [doubtful], [doubtful], for_training=True)
    spellings: dict[str, str] = {}
    meant = {label: explicit.get(key, normalize_label(label)) for label, key in keys.items()}
    return {label: spellings.setdefault(label_key(name), name) for label, name in meant.items()}


def match_labels(
    found: Sequence[str], labels: Sequence[str], mapping: LabelMapping, numbered: Mapping[str, int] | None = None
) -> dict[str, int | None]:
    """The model's index for each of the file's labels, which are `label_key`s. None leaves one out.

    `numbered` has the file's own order of its names. That is offered, and taken only if `meanings` says so.
    """
    keys, numbered = [label_key(label) for label in labels], numbered or {}
    explicit: dict[str, int | None] = dict.fromkeys(_no_consensus_labels(found) - set(keys))
    stored = {str(number): name for name, number in numbered.items() if str(number) not in found}
    for typed, meant in {label_key(own): meant for own, meant in mapping.pairs}.items():
        own = stored.get(typed, typed)
        explicit[own] = None if meant == LEFT_OUT else index_of(meant, labels)
        if explicit[own] is None and meant != LEFT_OUT:
            raise LabelsError(f"The model has no label {quoted(meant)}. It has {names_of(labels)}.", [own], labels)
    named = {label: keys.index(label) for label in found if label not in explicit and keys.count(label) == 1}

    kept = [label for label in found if explicit.get(label, 0) is not None]
    every = {label: number for label in kept if (number := number_in(label)) is not None}
    if by_order := len(numbered) == len(labels):
        every = {label: numbered[label] for label in kept if label in numbered and label not in named}
    if (stray := _lone_negative(every)) and 0 in every.values() and not _fitting_offsets(every, labels):
        del every[stray]
    numbers = {label: number for label, number in every.items() if label not in explicit}
    firsts = [first for first in _fitting_offsets(every, labels) if numbers and not (by_order and first)]

    # A file of 0 and 1 may not mean the first two of three labels, and one of 1 and 2 may count from 1.
    spans_all_labels = has_only_numbers(labels) or len(labels) == 2 or len(labels) - 1 in every.values()
    sure = not by_order and 0 in firsts and 0 in every.values() and spans_all_labels
    first = mapping.first if mapping.first in firsts else 0 if sure else None
    counted = {} if first is None else {label: number - first for label, number in numbers.items()}
    conflict = any(numbers.get(label, at) != at for label, at in named.items())  # a name that is another label's number
    if conflict and 0 in firsts and mapping.first is None:
        named, counted = {label: named[label] for label in named.keys() - numbers.keys()}, {}

    known = named | counted | explicit
    # An answer about one number must not quietly merge another with it.
    if mapping.pairs and mapping.first is None and _is_ambiguous(found, labels, numbered):
        doubtful = {label for label in numbers if known.get(label) in {explicit.get(own) for own in found}}
        known = {label: at for label, at in known.items() if label not in doubtful}
    if unclear := [label for label in found if label not in known]:
        taken = {known[label] for label in found if label in known}
        ways = {first: {label: number - first for label, number in numbers.items()} for first in firsts}
        offered = {
            first: {label: labels[at] for label, at in way.items()}
            for first, way in ways.items()
            if way.keys() & set(unclear) and not any(known.get(own) in way.values() for own in found if own not in way)
        }
        asked = f"labels {names_of(unclear)} mean" if len(unclear) > 1 else f"label {names_of(unclear)} means"
        free = [label for at, label in enumerate(labels) if at not in taken]
        message = f"It is not clear what the file's {asked}: the model has {names_of(labels)}."
        raise LabelsError(message, unclear, free, offered)
    return {label: known[label] for label in found}


def _is_ambiguous(found: Sequence[str], labels: Sequence[str], numbered: Mapping[str, int]) -> bool:
    try:
        match_labels(found, labels, LabelMapping(), numbered)
    except LabelsError:
        return True
    return False


def _fitting_offsets(numbers: Mapping[str, int], labels: Sequence[str]) -> list[int]:
    """The first numbers with which every number is one of the labels. -1 counts only if it occurs."""
    firsts = [first for first in FIRST_LABEL_NUMBERS if first >= 0 or first in numbers.values() or str(first) in labels]
    return [first for first in firsts if all(0 <= number - first < len(labels) for number in numbers.values())]
