"""The lesson's example sentences."""

from bertviz_core.analysis.examples import TEA, example_for
from bertviz_core.api import Model
from bertviz_core.text.example import Example

LISBON = Example("A city's language", "She moved to Lisbon, so she learned to speak [MASK].", word="portuguese")
WORD_EXAMPLES = (
    LISBON,
    Example("Counting", "One, two, three, four, [MASK]."),
    Example("An accident", "He broke his leg, so they took him to the [MASK]."),
)


def examples_for(model: Model) -> tuple[Example, ...]:
    """A model that predicts no word gets an example of its own task."""
    own = example_for(model)
    return WORD_EXAMPLES if own is TEA else (own,)
