"""The pairs of texts that patching offers, for each kind of model."""

from contextlib import suppress
from typing import NamedTuple

from bertviz_core.analysis.interventions.patching_pair import encode_aligned, make_patching_pair
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.errors import ExplorerError


class PatchingExample(NamedTuple):
    """An example for a classifier names no answer, since each classifier has its own labels."""

    clean: str
    corrupt: str
    answer: str = ""
    rival: str = ""

    def with_template(self, template: str) -> "PatchingExample":
        return self._replace(clean=template.format(self.clean), corrupt=template.format(self.corrupt))


MILK_LABEL, END_OF_TEXT = "Who gets the milk?", "<|endoftext|>"
_GIVING = "After John and Mary went to the store, {} gave a bottle of milk to"
_TRANSLATING = "translate English to German: The {} is asleep."
MILK = PatchingExample(_GIVING.format("Mary"), _GIVING.format("John"), "John", "Mary")
CAPITAL = PatchingExample("The capital of France is", "The capital of Italy is", "Paris", "Rome")
HOBBY = PatchingExample(
    "I am a [MASK]. I like playing cricket.", "I am a [MASK]. I like playing violin.", "cricketer", "violinist"
)
EXAMPLES = {
    "word": {"Two capitals": CAPITAL.with_template("{} [MASK]."), MILK_LABEL: MILK.with_template("{} [MASK].")},
    "next-word": {MILK_LABEL: MILK, "Two capitals": CAPITAL},
    "first-word": {
        "Der or Die?": PatchingExample(_TRANSLATING.format("dog"), _TRANSLATING.format("cat"), "Der", "Die")
    },
    "label": {"Two reviews": PatchingExample("The acting is wonderful.", "The acting is terrible.")},
}


def _fits(model: LoadedModel, task: str, case: PatchingExample) -> bool:
    with suppress(ExplorerError):
        return (
            not make_patching_pair(model, *case).notes if case.answer else bool(encode_aligned(model, task, *case[:2]))
        )
    return False


def patching_examples(model: LoadedModel, task: str) -> dict[str, PatchingExample]:
    """The examples whose two texts have equally many tokens in this model, by label. If none has, the first."""
    cases = {"Two hobbies": HOBBY} if model.examples and task == "word" else EXAMPLES[task]
    if task == "next-word" and model.tokenizer.encode_as_typed("a").special[0] is False:
        has_end = model.tokenizer.pipeline.token_to_id(END_OF_TEXT) is not None  # the literature puts it in front
        if has_end:
            cases = {label: case.with_template(END_OF_TEXT + "{}") for label, case in cases.items()}
    fitting = {label: case for label, case in cases.items() if _fits(model, task, case)}
    return fitting or dict([next(iter(cases.items()))])
