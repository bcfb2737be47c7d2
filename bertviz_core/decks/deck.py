"""A deck is a lecture: links to views, in order. Its file is JSON, in format 1."""

import json
import re
import secrets
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Annotated, Any, Literal, get_args

import msgspec

from bertviz_core.errors import DeckError, quoted

FORMAT = 1
MAX_BYTES, MAX_STEPS, MAX_CHOICES = 2_000_000, 200, 8
MAX_TITLE, MAX_NOTES, MAX_QUESTION, MAX_CHOICE, MAX_LINK = 200, 5_000, 500, 100, 60_000  # characters
LINK = re.compile(r"/(?P<path>[a-z-]*)(\?(?P<query>[^#\x00-\x1f]*))?")  # no scheme and no host: it stays in the app

AnswerKind = Literal["choice", "word", "sentence"]
VALIDATION_MESSAGES = {  # keyed by the start of msgspec's message
    r"Expected `str` of length >= 1": "is empty. Fill it in, or remove it",
    r"Expected `str` of length <= (\d+)": r"has more than \1 characters. Shorten it",
    r"Expected `array` of length <= (\d+)": r"has more than \1 entries. Remove some",
    r"Expected `str": 'must be a text in "double quotes"',
    r"Expected `array": "must be a list in [square brackets]",
    r"Expected `object \| null": 'must look like {"text": "Who?", "choices": ["crow", "jug"]}',
    r"Expected `object": 'must look like {"title": "Tokens", "link": "/tokens"}',
    r"Object missing required field `(\w+)`": r'has no "\1". Add it',
    r"Invalid enum value": 'must be "choice", "word" or "sentence"',
}


@dataclass(frozen=True)
class PollQuestion:
    text: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_QUESTION)]
    choices: Annotated[
        tuple[Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_CHOICE)], ...],
        msgspec.Meta(max_length=MAX_CHOICES),
    ] = ()
    kind: AnswerKind = "word"  # one with choices is always a "choice"

    def takes_same_answers(self, other: "PollQuestion | None") -> bool:
        return other is not None and (self.kind, set(self.choices)) == (other.kind, set(other.choices))


def new_id() -> str:
    return secrets.token_hex(6)


@dataclass(frozen=True)
class DeckStep:
    title: Annotated[str, msgspec.Meta(max_length=MAX_TITLE)]
    link: Annotated[str, msgspec.Meta(max_length=MAX_LINK)]
    notes: Annotated[str, msgspec.Meta(max_length=MAX_NOTES)] = ""  # for the teacher alone
    question: PollQuestion | None = None
    id: str = field(default_factory=new_id)  # its answers stay with it when it is moved
    extra: dict[str, Any] = field(default_factory=dict, hash=False)  # keys that we do not know are kept

    @property
    def path(self) -> str:
        return self.link[1:].partition("?")[0]

    @property
    def query(self) -> str:
        return self.link.partition("?")[2]


@dataclass(frozen=True)
class Deck:
    title: Annotated[str, msgspec.Meta(max_length=MAX_TITLE)]
    steps: tuple[DeckStep, ...] = ()
    removed: tuple[DeckStep, ...] = ()  # kept so that they can be restored; the last removed comes last

    def index_of(self, step_id: str) -> int | None:
        return next((index for index, step in enumerate(self.steps) if step.id == step_id), None)


def _split_unknown_keys(step: Any) -> Any:
    if not isinstance(step, dict):
        return step
    known = {key: step[key] for key in ("title", "link", "notes", "question", "id") if step.get(key) is not None}
    if not re.fullmatch("[0-9a-f]{12}", str(known.get("id"))):
        known.pop("id", None)
    return known | {"extra": {key: value for key, value in step.items() if key not in known and value is not None}}


def _validate_step(step: DeckStep, number: int, used_ids: set[str]) -> DeckStep:
    if not LINK.fullmatch(step.link):
        raise DeckError(
            f"The link of step {number}, {quoted(step.link)}, does not lead into the app. "
            "It must start with a page's path, as in /fill-mask?text=…"
        )
    if question := step.question:
        choices = tuple(dict.fromkeys(question.choices))
        if len(choices) < 2 and (choices or question.kind == "choice"):
            raise DeckError(f"The question of step {number} needs at least two different choices.")
        step = replace(step, question=PollQuestion(question.text, choices, "choice" if choices else question.kind))
    step = replace(step, id=new_id()) if step.id in used_ids else step
    used_ids.add(step.id)
    return step


def _check_keys(found: dict[str, Any]) -> None:
    """Unknown keys do no harm, unless one looks like a wrong name for a key that is missing."""

    def misnamed_key(fields: dict[str, Any], known: tuple[str, ...]) -> str | None:
        unknown = ((key, value) for key, value in fields.items() if key not in known)
        return next(
            (
                key
                for key, value in unknown
                if isinstance(value, list | dict)
                or value in get_args(AnswerKind)
                or get_close_matches(key.lower(), known)
            ),
            None,
        )

    if "steps" not in found and (key := misnamed_key(found, ("format", "title", "steps", "removed"))):
        raise DeckError(f'That deck has {quoted(key)} and no "steps". Its list of steps must be named "steps".')
    for number, step in enumerate(found["steps"] if isinstance(found.get("steps"), list) else [], 1):
        question = step.get("question") if isinstance(step, dict) else None
        if isinstance(question, dict) and (
            not question.get("choices") and (key := misnamed_key(question, ("text", "choices", "kind")))
        ):
            raise DeckError(
                f"The question of step {number} has {quoted(key)}, which is unknown. "
                'A question has "text", and "choices" or "kind". Rename it, or remove it.'
            )


def _describe_error(error: msgspec.ValidationError) -> str:
    """As in: "title" of step 3 has more than 200 characters. Shorten it."""
    problem, _, path = str(error).partition(" - at `$")
    names = {"steps": "step", "removed": "removed step", "choices": "choice"}
    parts = [
        f"{names[key]} {int(index) + 1}" if index else f'"{key}"'
        for key, index in re.findall(r"\.(\w+)(?:\[(\d+)\])?", path)
    ]
    told = (match.expand(words) for start, words in VALIDATION_MESSAGES.items() if (match := re.match(start, problem)))
    return f"{' of '.join(reversed(parts)) or 'it'} {next(told, f'is wrong ({problem})')}"


def read_deck(content: bytes | str) -> Deck:
    if len(content) > MAX_BYTES:
        raise DeckError(f"A deck may have {MAX_BYTES // 10**6} MB, and this has more. Split it in two.")
    try:
        found = json.loads(content)
    except (ValueError, RecursionError) as error:
        if isinstance(error, UnicodeDecodeError) and error.end < len(error.object):  # or else it is cut off
            line = error.object.count(b"\n", 0, error.start) + 1
            raise DeckError(f"That deck is not in UTF-8, as line {line} shows. Save it as UTF-8.") from error
        raise DeckError(f"That is not a whole deck: its JSON is cut off or damaged ({error}).") from error
    if not isinstance(found, dict) or type(version := found.get("format")) is not int or version < 1:
        raise DeckError('That is no deck: it must start like {"format": 1, "title": …, "steps": […]}.')
    if version > FORMAT:
        raise DeckError(
            f"That deck has format {version}, from a newer BERT Explorer. This one reads {FORMAT}: update it."
        )
    _check_keys(found)
    for key in {"steps", "removed"} & {key for key, value in found.items() if isinstance(value, list)}:
        found[key] = list(map(_split_unknown_keys, found[key]))
    try:
        deck = msgspec.convert(found, Deck)
    except msgspec.ValidationError as error:
        raise DeckError(f"That deck cannot be read: {_describe_error(error)}.") from error
    if len(deck.steps) > MAX_STEPS:
        raise DeckError(f"A deck may have {MAX_STEPS} steps, and this has {len(deck.steps):,}. Split it in two.")
    used_ids: set[str] = set()
    steps, removed = (
        tuple(_validate_step(step, number, used_ids) for number, step in enumerate(some, 1))
        for some in (deck.steps, deck.removed)
    )
    return Deck(deck.title, steps, removed)


def write_deck(deck: Deck, with_removed: bool = False) -> bytes:
    def to_json(step: DeckStep) -> dict[str, Any]:
        own = {key: value for key, value in msgspec.to_builtins(step).items() if value or key == "title"}
        return own.pop("extra", {}) | own

    content = {"format": FORMAT, "title": deck.title, "steps": list(map(to_json, deck.steps))}
    content |= {"removed": list(map(to_json, deck.removed))} if with_removed else {}
    return json.dumps(content, indent=1, ensure_ascii=False).encode(errors="replace") + b"\n"
