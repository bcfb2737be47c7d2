"""A file's tags in a tagger's terms: which tag a number stands for, and which of the model's types each type is."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bertviz_core.analysis.evaluation.entities import RIGHT, WRONG_TYPE, TaggedRow
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.text.files.annotated import AnnotatedRows
from bertviz_core.text.files.column_roles import label_key
from bertviz_core.text.files.label_mapping import (
    LEFT_OUT,
    LabelMapping,
    LabelsError,
    has_only_numbers,
    index_of,
    names_of,
    number_in,
)
from bertviz_core.text.files.tagged import TaggedText
from bertviz_core.text.tags import OUTSIDE, Entity, standard_tags, tag_runs, types_of
from bertviz_core.wording import listed

IGNORED = "-100"  # what a training set has on tokens that count for nothing


@dataclass(frozen=True, eq=False)
class MatchedTags:
    tags: tuple[str, ...]  # the model's, as `standard_tags` spells them
    expected: list[tuple[Entity, ...] | None]  # for each row, with the model's names for the types
    numbers: dict[str, str]  # the tag for each of the file's numbers
    types: dict[str, str]  # for each of the file's types: the model's, itself if the model has none such, or LEFT_OUT
    left_out: frozenset[str]  # the model's types that are not scored
    is_order_assumed: bool  # some number was read by the model's order, which nothing confirms


def _said_of_numbers(mapping: LabelMapping) -> dict[int, str]:
    numbered = ((number_in(label_key(own)), meant) for own, meant in mapping.pairs)
    return {number: meant or OUTSIDE for number, meant in numbered if number is not None}


def model_tags(name: str, labels: Sequence[str], rows: AnnotatedRows, mapping: LabelMapping) -> tuple[str, ...]:
    """A model that knows only LABEL_0 and so on takes its tags' names from the user, or from the file's own list."""
    if has_only_numbers(labels):
        names = dict(enumerate(rows.tag_names if len(rows.tag_names) == len(labels) else ())) | _said_of_numbers(
            mapping
        )
        if not names.keys() >= set(range(len(labels))):
            raise ExplorerError(
                f"{name} does not say what its {len(labels):,} tags mean: they are {names_of(labels)}. "
                "Write their names, such as O and B-PER, under id2label in its config.json."
            )
        labels = [names[at] for at in range(len(labels))]
    return tuple(map(standard_tags(labels).__getitem__, labels))


def _numbers(found: Sequence[str], tags: Sequence[str], mapping: LabelMapping) -> dict[str, str]:
    by_order = dict(enumerate(tags, mapping.first or 0)) | {int(IGNORED): OUTSIDE} | _said_of_numbers(mapping)
    numbers = dict(sorted((number, tag) for tag in found if (number := number_in(tag)) is not None))
    if unclear := [tag for number, tag in numbers.items() if number not in by_order]:
        message = f"The file's tags are numbers, and it is not clear what {names_of(unclear)} would mean: "
        raise LabelsError(f"{message}the model has {len(tags):,} tags, {names_of(tags)}.", unclear, tags)
    return {tag: by_order[number] for number, tag in numbers.items()}


def _entities(row: TaggedText, standard: Mapping[str, str]) -> tuple[Entity, ...] | None:
    if row.tags is None:
        return row.entities
    runs = tag_runs(standard[tag] for tag in row.tags)
    return tuple(Entity(row.words[first][0], row.words[last][1], kind) for first, last, kind in runs)


def _types(found: Sequence[str], known: Sequence[str], said: Mapping[str, str]) -> dict[str, str]:
    """A type that the model lacks stays, so that its entities count as missed."""
    types = {}
    for own in found:
        meant = said.get(label_key(own), own)
        if (at := index_of(meant, known)) is None and meant != LEFT_OUT and label_key(meant) != label_key(own):
            raise LabelsError(f"The model has no type {quoted(meant)}. It has {names_of(known)}.", [own], known)
        types[own] = known[at] if at is not None else meant and own
    unclear = [own for own in found if label_key(own) not in said]
    if unclear and set(types.values()).isdisjoint(known):
        message = f"The file's entities have the types {names_of(found)}, and the model has none of them: "
        raise LabelsError(f"{message}it has {names_of(known)}.", unclear, known)
    return types


def match_tags(tags: tuple[str, ...], rows: AnnotatedRows[TaggedText], mapping: LabelMapping) -> MatchedTags:
    """`tags` are those of `model_tags`."""
    typed = list(dict.fromkeys(tag for row in rows.annotations for tag in row.tags or ()))
    numbers = _numbers(typed, tags, mapping)
    spellings = standard_tags(numbers.get(tag, tag) for tag in typed)
    standard = {tag: spellings[numbers.get(tag, tag)] for tag in typed}
    entities = [_entities(row, standard) for row in rows.annotations]
    found, known = Counter(entity.type for own in entities for entity in own or ()), types_of(tags)
    said = {label_key(own): meant for own, meant in mapping.pairs if not (numbers and number_in(own) is not None)}
    types = _types([kind for kind, _ in found.most_common()], known, said)
    expected = [
        own and tuple(dict.fromkeys(one._replace(type=types[one.type]) for one in own if types[one.type]))
        for own in entities
    ]
    left_out = frozenset(kind for kind in known if said.get(label_key(kind)) == LEFT_OUT and kind not in types.values())
    is_assumed = any(int(number) not in _said_of_numbers(mapping) for number in numbers if number.isdecimal())
    return MatchedTags(tags, expected, numbers, types, left_out, is_assumed)


def caveats(matched: MatchedTags, rows: Sequence[TaggedRow]) -> Iterator[str]:
    """What lowers the score for a reason that need not be the model's."""
    known, used = types_of(matched.tags), Counter(entity.type for row in rows for entity in row.expected or ())
    if lacking := [kind for kind, _ in used.most_common() if kind not in known]:
        yield (
            f"The model has no type {names_of(lacking)}, so it cannot get {sum(used[kind] for kind in lacking):,} of "
            f"the file's {used.total():,} entities right. You can say which of its types is meant, or leave one out."
        )
    outcomes = [outcome for row in rows for outcome in row.outcomes] if matched.is_order_assumed else []
    pairs = Counter((one.entity.type, one.found[0].type) for one in outcomes if one.kind in (RIGHT, WRONG_TYPE))
    usual = {own: meant for (own, meant), _ in reversed(pairs.most_common())}
    if swapped := [f"{meant} where the file then has {own}" for own, meant in usual.items() if own != meant]:
        yield (
            "The file's tags are numbers, which were read in the model's order. That may not be the file's: "
            f"the model mostly says {listed(swapped)}. If so, say which tag each number stands for."
        )


def unused_types(matched: MatchedTags, rows: Sequence[TaggedRow]) -> tuple[str, ...]:
    found = (entity.type for row in rows if row.expected is not None for entity in row.found)
    return tuple(kind for kind in dict.fromkeys(found) if kind not in matched.types.values())
