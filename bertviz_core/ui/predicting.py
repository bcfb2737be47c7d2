"""A view's result as a question for the class. Neither its text nor the order of its choices tells the answer."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from bertviz_core.analysis.tasks.fill_mask import token_ids_of
from bertviz_core.decks.deck import MAX_CHOICE, MAX_CHOICES, PollQuestion
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.text.tokenizer import Tokenizer
from bertviz_core.ui.prediction import Prediction
from bertviz_core.viewer.maps import MEAN, AttentionMaps, ViewerState, arrange, axes

LABEL_QUESTION = "Which label will the model give this text?"
NSP_QUESTION = "Will the model say that the second sentence follows the first (IsNext), or that it does not (NotNext)?"


def _distinct_choices(names: Sequence[str], marks: Iterable[object]) -> list[str]:
    """The names, cut to fit a choice. Those that differ only in case, or not at all, get their mark in brackets."""
    short = [name.strip()[: MAX_CHOICE - 20] or "␣" for name in names]
    counts = Counter(name.lower() for name in short)
    return [f"{name} ({mark})" if counts[name.lower()] > 1 else name for name, mark in zip(short, marks, strict=False)]


def _multiple_choice(text: str, values: Mapping[str, float], measure: str = "probability") -> Prediction | None:
    """The choices are the largest few, in the order in which they are given."""
    top = dict(sorted(values.items(), key=lambda item: -item[1]))
    offered = list(top)[:MAX_CHOICES]
    choices = tuple(name for name in values if name in offered)
    return Prediction(PollQuestion(text, choices, "choice"), top, measure=measure) if len(choices) > 1 else None


def of_label(text: str, probabilities: Iterable[tuple[str, float]]) -> Prediction | None:
    """The choices are in alphabetical order. With one label there is nothing to guess."""
    pairs = sorted(probabilities, key=lambda pair: (pair[0].lower(), pair[0]))
    names = _distinct_choices([name for name, _ in pairs], range(1, len(pairs) + 1))
    return _multiple_choice(text, {name: float(value) for name, (_, value) in zip(names, pairs, strict=True)})


def of_word(
    text: str,
    top: Iterable[tuple[str, float]],
    tokenizer: Tokenizer,
    probability_of: Callable[[int], float],
    spaced: bool = True,
    texts: Sequence[str] = (),
) -> Prediction:
    """The room's words are counted in lower case, so each gets the number of its likeliest spelling in one token."""

    def other(answer: str) -> float | None:
        try:
            spellings = {
                tuple(token_ids_of(tokenizer, one, spaced)) for one in (answer, answer.title(), answer.upper())
            }
            ids = [ids[0] for ids in spellings if len(ids) == 1]
            return max((probability_of(at) for at in ids if tokenizer.token(at) != unknown), default=None)
        except ExplorerError:
            return None

    unknown, likeliest = tokenizer.special.unknown, dict[str, float]()
    for name, value in sorted(top, key=lambda pair: -pair[1]):
        likeliest.setdefault(name, value)
    return Prediction(PollQuestion(text), likeliest, other, texts=tuple(texts))


def of_attention(maps: AttentionMaps, choice: ViewerState) -> Prediction | None:
    """Which one the pinned token attends to most, among the tokens or words that the picture shows."""
    rows, columns = axes(maps, choice)
    row = next((index for index, unit in enumerate(rows) if choice.token in unit.positions), None)
    if row is None:
        return None
    weights = arrange(choice.select_head(maps.attention), maps, choice)[row].tolist()
    kind = "word" if choice.unit == "words" else "token"
    everything = axes(maps, ViewerState(unit=choice.unit))[0]
    names = _distinct_choices([unit.label for unit in everything], (f"{kind} {unit.index}" for unit in everything))
    head = "on average over its heads" if choice.head == MEAN else f"head {choice.head}"
    text = f"Where will {quoted(names[rows[row].index], 60)} look most in layer {choice.layer}, {head}?"
    values = {names[unit.index]: weight for unit, weight in zip(columns, weights, strict=True)}
    return _multiple_choice(text, values, "attention weight")
