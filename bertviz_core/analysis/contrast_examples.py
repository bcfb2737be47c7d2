"""The pairs of texts that patching offers, for each kind of model."""

from contextlib import suppress
from typing import NamedTuple

from bertviz_core.analysis.contrast import contrast, lined_up
from bertviz_core.analysis.reader import Reader
from bertviz_core.errors import ExplorerError


class Case(NamedTuple):
    """A classifier's labels are its own, so its cases name no answer."""

    clean: str
    corrupt: str
    answer: str = ""
    rival: str = ""

    def framed(self, frame: str) -> "Case":
        return self._replace(clean=frame.format(self.clean), corrupt=frame.format(self.corrupt))


MILK_LABEL, END_OF_TEXT = "Who gets the milk?", "<|endoftext|>"
_GIVING = "After John and Mary went to the store, {} gave a bottle of milk to"
_TRANSLATING = "translate English to German: The {} is asleep."
MILK = Case(_GIVING.format("Mary"), _GIVING.format("John"), "John", "Mary")
CAPITAL = Case("The capital of France is", "The capital of Italy is", "Paris", "Rome")
HOBBY = Case(
    "I am a [MASK]. I like playing cricket.", "I am a [MASK]. I like playing violin.", "cricketer", "violinist"
)
CASES = {
    "word": {"Two capitals": CAPITAL.framed("{} [MASK]."), MILK_LABEL: MILK.framed("{} [MASK].")},
    "next-word": {MILK_LABEL: MILK, "Two capitals": CAPITAL},
    "first-word": {"Der or Die?": Case(_TRANSLATING.format("dog"), _TRANSLATING.format("cat"), "Der", "Die")},
    "label": {"Two reviews": Case("The acting is wonderful.", "The acting is terrible.")},
}


def _fits(reader: Reader, task: str, case: Case) -> bool:
    with suppress(ExplorerError):
        return not contrast(reader, *case).notes if case.answer else bool(lined_up(reader, task, *case[:2]))
    return False


def cases_for(reader: Reader, task: str) -> dict[str, Case]:
    """By label, those that this vocabulary lines up. If there is none, one to start from."""
    cases = {"Two hobbies": HOBBY} if reader.examples and task == "word" else CASES[task]
    if task == "next-word" and reader.tokenizer.encode_as_typed("a").special[0] is False:
        has_end = reader.tokenizer.pipeline.token_to_id(END_OF_TEXT) is not None  # the literature puts it in front
        cases = {label: case.framed(END_OF_TEXT * has_end + "{}") for label, case in cases.items()}
    fitting = {label: case for label, case in cases.items() if _fits(reader, task, case)}
    return fitting or dict([next(iter(cases.items()))])
