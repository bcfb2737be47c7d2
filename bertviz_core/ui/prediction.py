"""What a view predicts, so that a class can guess it first, and see its guesses beside the model's numbers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bertviz_core.decks.deck import PollQuestion


@dataclass(frozen=True)
class Prediction:
    question: PollQuestion  # what one click asks the room
    top: Mapping[str, float]  # the model's likeliest answers
    value_of_other: Callable[[str], float | None] = lambda answer: None  # for an answer that is not in `top`
    measure: str = "probability"
    texts: tuple[str, ...] = ()  # shown in place of the typed text, if that would give the answer away

    def value(self, answer: str) -> float | None:
        found = (value for name, value in self.top.items() if name.lower() == answer.lower())
        return value if (value := next(found, None)) is not None else self.value_of_other(answer)
